//! Keeps a zone's time of day at the store's clock. Ticks never go back, so they cannot follow it.

use zoneweave::Game;

use super::ZoneMachine;
use crate::{Clock, MS};

/// Drift is followed in steps of this much. It is less than a tick, so time still goes forward.
const DRIFT_MS: u64 = 5;
/// The clients of a match are sent its world anew after a step this large.
const STEP_MS: u64 = 1000;

impl<G: Game> ZoneMachine<G> {
    /// Takes the node's clock. Call it before each tick.
    pub fn handle_clock(&mut self, clock: Clock) {
        let Some(origin_ms) = clock.origin_us().map(|origin_us| origin_us / MS) else { return };
        let error_ms = origin_ms.abs_diff(self.world.setting().origin_unix_ms());
        if error_ms >= DRIFT_MS {
            self.world.set_origin(origin_ms);
        }
        // In rollback they get states and not calls, and would go on guessing by the old time.
        if error_ms >= STEP_MS {
            let fed = self.seats.iter().filter(|(_, seat)| seat.feed.is_some());
            for player in fed.map(|(player, _)| *player).collect::<Vec<_>>() {
                self.close_view(player);
            }
        }
    }
}
