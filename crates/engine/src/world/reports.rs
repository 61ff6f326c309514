//! What hooks report to the studio: entries for the ledger, log lines and metrics.
//!
//! A world keeps none of it until its owner asks, so a client's copy or a replay reports nothing twice.

use zoneweave::Game;

use super::World;
use crate::{LedgerEntry, Telemetry};

impl<G: Game> World<G> {
    /// After each [`begin`](World::begin), says how much room this tick has for entries.
    /// From the first call on, entries are kept until they are taken.
    pub fn limit_entries(&mut self, room_bytes: usize) {
        if let Some(server_only) = &mut self.server_only {
            server_only.limit_entries(room_bytes);
        }
        self.effects.entries.turn_on();
        self.effects.budget.limit_entries(room_bytes);
    }

    /// All that hooks have recorded since the last call, in order.
    pub fn take_entries(&mut self) -> Vec<LedgerEntry> {
        let others = self.server_only.as_mut().map(|world| world.take_entries());
        self.effects.entries.take_with(others.unwrap_or_default())
    }

    /// From now on, keeps log lines and metrics until they are taken. Call it after [`share`](World::share).
    pub fn keep_telemetry(&mut self) {
        if let Some(server_only) = &mut self.server_only {
            server_only.keep_telemetry();
        }
        self.effects.telemetry.turn_on();
    }

    /// What hooks have logged and measured since the last call.
    pub fn take_telemetry(&mut self) -> Telemetry {
        let mut telemetry = self.effects.telemetry.take();
        if let Some(server_only) = &mut self.server_only {
            telemetry.append(server_only.take_telemetry());
        }
        telemetry
    }
}
