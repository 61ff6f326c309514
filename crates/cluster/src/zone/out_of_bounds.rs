//! The entities that stand past the border and have yet to be handed off.
//!
//! The world suspends one that is too far out for its hooks to see what is around it. That lasts until
//! the handoff, which is a few ticks. This decides who runs all the same if the handoff takes longer.

use std::collections::BTreeMap;

use zoneweave::{EntityId, Game, ZoneId};

use super::ZoneMachine;
use crate::{Count, MS, Tuning};

/// How much farther than clients and hooks see ghosts reach: view slack, handoff margin and overshoot.
const BAND_SLACK_MM: i32 = 20_000;
/// An entity that walked over the border plays on after this long, as through an outage of the store.
const WALKED_US: u64 = 250 * MS;
/// So does a player who teleported and has a client. Any other entity that jumped waits for its zone.
const JUMPED_US: u64 = 500 * MS;

/// How far past its border a zone has ghosts.
pub fn band_mm<G: Game>(tuning: &Tuning) -> i32 {
    const { assert!(G::REACH_MM >= 0 && G::REACH_MM <= 1_000_000, "REACH_MM is 0 to 1,000,000") };
    tuning.view_radius_mm.max(G::REACH_MM) + BAND_SLACK_MM
}

struct Wait {
    since_us: u64,
    /// The body's count of teleports. Another one starts another wait.
    warps: u8,
    /// It was outside the covered ground from the start.
    jumped: bool,
    excused: bool,
}

#[derive(Default)]
pub struct OutOfBounds(BTreeMap<EntityId, Wait>);

impl<G: Game> ZoneMachine<G> {
    /// Sets the reach for the tick that has just begun, and excuses the strays that are to play on.
    pub(super) fn limit_reach(&mut self) {
        if self.lodge.is_some() {
            return;
        }
        self.world.limit_reach(G::REACH_MM, band_mm::<G>(&self.tuning));
        let mut waits = std::mem::take(&mut self.out_of_bounds.0);
        for (id, to) in self.world.out_of_bounds().collect::<Vec<_>>() {
            let body = *self.world.entity(id).expect("a stray is in the world").body();
            let (warps, jumped) = (body.warps, !self.world.covers(body.pos));
            let new = Wait { since_us: self.now_us, warps, jumped, excused: false };
            let mut wait = waits.remove(&id).filter(|wait| wait.warps == warps).unwrap_or(new);
            let waited_us = self.now_us - wait.since_us;
            let playing = id.player().is_some_and(|player| self.seats.contains_key(&player));
            let overdue = match wait.jumped {
                true => playing && waited_us >= JUMPED_US,
                false => waited_us >= WALKED_US,
            };
            wait.excused |= overdue || self.bulky.contains_key(&id) || self.runs_older_build(to);
            if wait.excused {
                self.world.excuse(id);
            }
            self.out_of_bounds.0.insert(id, wait);
        }
    }

    /// Whether a zone takes no handoff from this one until a deploy reaches it.
    pub(super) fn runs_older_build(&self, zone: ZoneId) -> bool {
        self.peers.is_older(self.now_us, zone, self.rank)
    }

    pub(super) fn count_cut_searches(&mut self) {
        let cut = self.world.take_cut_searches();
        self.counts.add(Count::PastReach, cut.past_reach);
        self.counts.add(Count::PastGhosts, cut.past_ghosts);
    }
}
