//! Lets a zone in which nothing can happen leave its ticks out, so that empty ground costs little.
//!
//! It runs one when a timer is due, and one now and then for its neighbours to hear from it.
//! Anything that arrives for it to act on rouses it. The ticks left out count as game time.

use zoneweave::Game;

use super::ZoneMachine;
use super::saving::Stop;

/// A neighbour's ghosts last three times this.
const DOZE_MS: u64 = 2000;

impl<G: Game> ZoneMachine<G> {
    /// Whether its next tick is being put off.
    pub fn is_dormant(&self) -> bool {
        self.doze_until.is_some()
    }

    /// Comes after each tick.
    pub(super) fn doze_if_quiet(&mut self) {
        if !self.is_quiet() {
            return;
        }
        // Each zone has a turn of its own, so that they do not all wake together.
        let (now, period) = (self.world.tick(), self.info.ticks(DOZE_MS));
        let turn = now + (period - (now.0 + u64::from(self.zone.0)) % period);
        let noting = self.game_time_due_us().map(|due_us| self.info.tick_at(due_us) + 1);
        let until = [self.world.next_timer(), noting].into_iter().flatten().fold(turn, Ord::min);
        self.doze_until = Some(until).filter(|until| *until > now + 1);
    }

    /// Goes on as if it had run every tick until now.
    pub(super) fn rouse(&mut self) {
        if let Some(until) = self.doze_until.take() {
            self.world.idle_through(self.info.tick_at(self.now_us).min(until - 1));
            self.clean_us = self.now_us;
        }
    }

    pub(super) fn rouse_if_needed(&mut self) {
        if self.is_dormant() && !self.is_quiet() {
            self.rouse();
        }
    }

    /// Whether a tick would do nothing, timers aside.
    fn is_quiet(&self) -> bool {
        self.players.is_empty()
            && self.seats.is_empty()
            && self.world.is_at_rest()
            && self.stop == Stop::Running
            && self.orders.is_empty()
            && self.lodge.is_none()
            && self.recorder.is_none()
            && self.broadcasts.is_empty()
            && self.underway.is_empty()
            && self.searches.len() + self.calls.len() == 0
            && self.letters.is_settled()
            && self.journal.is_settled()
            && self.post.is_settled()
            && self.ghost_feeds.have_begun()
            && self.ghosts.are_settled()
    }
}
