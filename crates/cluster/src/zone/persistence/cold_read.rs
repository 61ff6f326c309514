//! One read of a zone's cold records.
//!
//! The read starts only while none of its records has an unconfirmed write. Whoever writes one of them
//! later must [void](ColdRead::void) the read, so that a stale answer is never used.

use bytes::Bytes;
use zoneweave_store::{Answer, Request, Response};

use super::Journal;
use crate::records::Key;
use crate::zone::context::Context;
use crate::zone::output::StoreCall;

#[derive(Default)]
pub struct ColdRead(State);

#[derive(Default)]
enum State {
    #[default]
    Due,
    Reading,
    /// The answer that is on its way is stale.
    Void,
    Read(Vec<Option<Bytes>>),
}

impl ColdRead {
    /// Gives the records once they have been read. Call it on every tick until then.
    pub fn poll(
        &mut self,
        keys: &[Key],
        call: StoreCall,
        cx: &mut Context,
        journal: &mut Journal,
    ) -> Option<Vec<Option<Bytes>>> {
        match &mut self.0 {
            State::Due if keys.iter().any(|key| journal.is_unconfirmed(*key)) => {
                journal.request_commit();
            }
            State::Due => {
                self.0 = State::Reading;
                let keys = keys.iter().map(|key| key.text()).collect();
                cx.ask_store(call, Request::ReadCold(cx.zone, keys));
            }
            State::Reading | State::Void => {}
            State::Read(found) => return Some(std::mem::take(found)),
        }
        None
    }

    pub fn handle_answer(&mut self, answer: &Answer) {
        self.0 = match (&self.0, answer) {
            (State::Reading, Ok(Response::Records(found))) => State::Read(found.clone()),
            _ => State::Due,
        };
    }

    /// Has the records read again.
    pub fn void(&mut self) {
        let in_flight = matches!(self.0, State::Reading | State::Void);
        self.0 = if in_flight { State::Void } else { State::Due };
    }
}
