//! Where some players who are not here were a moment ago. It saves a read of the directory for each
//! far tell, and for each letter with which a named entity answers a player. An entry may be wrong.

use std::collections::BTreeMap;

use zoneweave::{EntityId, PlayerId, ZoneId};
use zoneweave_store::{Answer, Request, Response};

use crate::SECOND;
use crate::zone::context::Context;
use crate::zone::output::StoreCall;

const LIFE_US: u64 = SECOND;
const MAX_READS: usize = 256;
/// Only so many of one entity's waiting tells start reads, which leaves room for those of others.
const MAX_READS_EACH: usize = MAX_READS / 2;
/// Each waiting tell is tried on every tick, and few more could have their reads before they expire.
const MAX_WAITING_EACH: usize = 8192;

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
    /// How many of each entity's tells have had to wait in this tick.
    waiting: BTreeMap<EntityId, usize>,
}

impl RecentPlaces {
    pub(super) fn get(&self, player: PlayerId) -> Whereabouts {
        self.known.get(&player).map_or(Whereabouts::Unknown, |(whereabouts, _)| *whereabouts)
    }

    pub(super) fn note(&mut self, player: PlayerId, zone: ZoneId, now_us: u64) {
        self.known.insert(player, (Whereabouts::In(zone), now_us));
    }

    /// Reads the directory for a tell, unless that is under way or too many reads are. Says whether the
    /// tell may wait for the next tick.
    pub(super) fn look_up(&mut self, player: PlayerId, author: EntityId, cx: &mut Context) -> bool {
        let waiting = self.waiting.entry(author).or_default();
        *waiting += 1;
        let has_room = *waiting <= MAX_READS_EACH && self.reading.len() < MAX_READS;
        if has_room && !self.reading.contains(&player) {
            self.reading.push(player);
            cx.ask_store(StoreCall::LocatePlayer(player), Request::Locate(player));
        }
        *waiting <= MAX_WAITING_EACH
    }

    pub fn handle_answer(&mut self, player: PlayerId, answer: &Answer, now_us: u64) {
        self.reading.retain(|other| *other != player);
        if let Ok(Response::Located(place)) = answer {
            let whereabouts =
                place.map_or(Whereabouts::Nowhere, |place| Whereabouts::In(place.zone));
            self.known.insert(player, (whereabouts, now_us));
        }
    }

    pub(super) fn begin_tick(&mut self, now_us: u64) {
        self.known.retain(|_, (_, learnt_us)| now_us - *learnt_us < LIFE_US);
        self.waiting.clear();
    }
}

#[cfg(test)]
mod tests {
    use zoneweave::Name;

    use super::*;
    use crate::zone::tests::{ANN, Bench, WEST};

    #[test]
    fn one_entitys_tells_take_neither_all_the_reads_nor_memory_without_end() {
        let (mut bench, mut places) = (Bench::new(WEST), RecentPlaces::default());
        let [hot, quiet] = ["hot", "quiet"].map(|key| Name::new("guild", key).id());
        let waiting = (100..10_000).filter(|n| places.look_up(PlayerId(*n), hot, &mut bench.cx));
        assert_eq!(waiting.count(), MAX_WAITING_EACH);
        assert!(places.look_up(ANN, quiet, &mut bench.cx));
        assert!(matches!(bench.requests().last(), Some(Request::Locate(ANN))));
        places.begin_tick(0);
        assert!(places.look_up(PlayerId(100), hot, &mut bench.cx));
    }
}
