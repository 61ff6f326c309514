//! Where some players who are not here were a moment ago. It saves a read of the directory for each
//! far tell, and for each letter with which a named entity answers a player. An entry may be wrong.

use std::collections::BTreeMap;

use zoneweave::{PlayerId, ZoneId};
use zoneweave_store::{Answer, Request, Response};

use crate::SECOND;
use crate::zone::context::Context;
use crate::zone::output::StoreCall;

const LIFE_US: u64 = SECOND;
const MAX_READS: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Whereabouts {
    Unknown,
    /// The player has never logged in.
    Nowhere,
    In(ZoneId),
}

#[derive(Default)]
pub struct RecentPlaces {
    /// Each with the time at which it was learnt.
    known: BTreeMap<PlayerId, (Whereabouts, u64)>,
    reading: Vec<PlayerId>,
}

impl RecentPlaces {
    pub(super) fn get(&self, player: PlayerId) -> Whereabouts {
        self.known.get(&player).map_or(Whereabouts::Unknown, |(whereabouts, _)| *whereabouts)
    }

    pub(super) fn note(&mut self, player: PlayerId, zone: ZoneId, now_us: u64) {
        self.known.insert(player, (Whereabouts::In(zone), now_us));
    }

    /// Reads the directory, unless that is under way or too many reads are.
    pub(super) fn look_up(&mut self, player: PlayerId, cx: &mut Context) {
        if self.reading.len() < MAX_READS && !self.reading.contains(&player) {
            self.reading.push(player);
            cx.ask_store(StoreCall::LocatePlayer(player), Request::Locate(player));
        }
    }

    pub fn handle_answer(&mut self, player: PlayerId, answer: &Answer, now_us: u64) {
        self.reading.retain(|other| *other != player);
        if let Ok(Response::Located(place)) = answer {
            let whereabouts =
                place.map_or(Whereabouts::Nowhere, |place| Whereabouts::In(place.zone));
            self.known.insert(player, (whereabouts, now_us));
        }
    }

    pub(super) fn expire(&mut self, now_us: u64) {
        self.known.retain(|_, (_, learnt_us)| now_us - *learnt_us < LIFE_US);
    }
}
