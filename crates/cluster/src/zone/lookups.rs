//! Reads the cold records that an order needs.
//!
//! A read starts only while none of its records has an unconfirmed write. Whoever writes one of them
//! later must see to it that the answer is not used.

use bytes::Bytes;
use zoneweave::Game;
use zoneweave_store::{Answer, Request, Response};

use super::orders::{AdminRequestId, Stage};
use super::release::Lookup;
use super::{Call, ZoneMachine};
use crate::records::Key;

impl Lookup {
    /// Has the records read again.
    pub(super) fn void(&mut self) {
        let in_flight = matches!(self, Lookup::Reading | Lookup::Void);
        *self = if in_flight { Lookup::Void } else { Lookup::Due };
    }
}

impl<G: Game> ZoneMachine<G> {
    /// Gives an order's records once they have been read. Call it on every tick until then.
    pub(super) fn look_up(&mut self, index: usize, keys: &[Key]) -> Option<Vec<Option<Bytes>>> {
        let order = &mut self.orders[index];
        let (Stage::Disposing(_, lookup) | Stage::Seeking(_, lookup)) = &mut order.stage else {
            return None;
        };
        match lookup {
            Lookup::Due if keys.iter().any(|key| self.journal.is_unconfirmed(*key)) => {
                self.journal.hurry();
            }
            Lookup::Due => {
                *lookup = Lookup::Reading;
                let (call, keys) = (Call::Lookup(order.id), keys.iter().map(|key| key.text()));
                self.ask(call, Request::ReadCold(self.zone, keys.collect()));
            }
            Lookup::Reading | Lookup::Void => {}
            Lookup::Read(found) => return Some(std::mem::take(found)),
        }
        None
    }

    pub(super) fn lookup_read(&mut self, id: AdminRequestId, answer: Answer) {
        let Some(order) = self.orders.iter_mut().find(|order| order.id == id) else { return };
        if let Stage::Disposing(_, lookup) | Stage::Seeking(_, lookup) = &mut order.stage {
            *lookup = match (&lookup, answer) {
                (Lookup::Reading, Ok(Response::Records(found))) => Lookup::Read(found),
                _ => Lookup::Due,
            };
        }
    }
}
