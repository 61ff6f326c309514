//! Tells between zones. A tell is never stored or repeated. It goes to the owner of its entity's ghost,
//! and is delivered on the tick after its own, as one within a zone is.

use std::collections::{BTreeMap, VecDeque};

use zoneweave::{EntityId, Tick};
use zoneweave_engine::{QUOTA_CEILING, QUOTA_RESERVE};
use zoneweave_proto::{Letter, Tell};

use super::MailDeps;
use crate::zone::world::Offer;
use crate::{Count, Counts, records};

/// Past this many queued tells, each sender may add only its reserve.
const MAX_TELLS: usize = 1 << 16;
/// A tell follows an entity that is changing zones for this many ticks.
const MAX_HOPS: u32 = 8;
/// A tell whose tick is farther than this from the zone's is dropped.
const LIFE_MS: u64 = 1000;

#[derive(Default)]
pub struct Tells(VecDeque<Tell>);

impl Tells {
    pub fn queue(&mut self, tells: impl IntoIterator<Item = Tell>, counts: &mut Counts) {
        let mut over_limit = BTreeMap::<EntityId, usize>::new();
        for tell in tells {
            if self.0.len() >= MAX_TELLS {
                let count = over_limit.entry(records::tell_author(&tell)).or_default();
                *count += 1;
                if *count > QUOTA_RESERVE || self.0.len() >= QUOTA_CEILING * MAX_TELLS {
                    counts.bump(Count::Tell);
                    continue;
                }
            }
            self.0.push_back(tell);
        }
    }

    /// Sends a tell to the zone that owns its entity's ghost, or drops it. It keeps one whose entity is here,
    /// and waits for missing ground.
    pub fn relay(&mut self, letter: Letter, hops: u32, deps: &mut MailDeps<'_>) {
        let to = records::id_from_proto(letter.to);
        let owner = deps.ghosts.and_then(|ghosts| ghosts.owners().owner(to));
        let tell = Tell { tick: deps.world.tick().0, hops, letter: Some(letter), far: false };
        if deps.world.waits_for_ground(to) {
            return self.queue([Tell { hops: 0, ..tell }], &mut deps.cx.counts);
        }
        match owner.filter(|_| hops <= MAX_HOPS) {
            Some(zone) if zone == deps.cx.zone => self.queue([tell], &mut deps.cx.counts),
            Some(zone) => deps.peers.message_to(zone).tells.push(tell),
            None => deps.cx.counts.bump(Count::Tell),
        }
    }

    pub fn deliver(&mut self, deps: &mut MailDeps<'_>) {
        let (now, life) = (deps.world.tick(), deps.cx.info.ticks(LIFE_MS));
        for _ in 0..self.0.len() {
            let tell = self.0.pop_front().expect("the loop takes no more than were queued");
            let is_current = tell.tick.abs_diff(now.0) <= life;
            match tell.letter {
                Some(_) if is_current && Tick(tell.tick) >= now => self.0.push_back(tell),
                Some(letter) if is_current => match deps.world.deliver_tell(&letter) {
                    Offer::Taken => {}
                    Offer::Declined => self.relay(letter, tell.hops.saturating_add(1), deps),
                    Offer::Unreadable => {
                        deps.peers.note_unreadable_tell(deps.cx);
                        deps.cx.counts.bump(Count::Tell);
                    }
                },
                _ => deps.cx.counts.bump(Count::Tell),
            }
        }
    }

    pub fn take(&mut self) -> VecDeque<Tell> {
        std::mem::take(&mut self.0)
    }

    pub fn is_idle(&self) -> bool {
        self.0.is_empty()
    }
}
