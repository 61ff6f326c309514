//! Numbers a world's commands, so that a reply that is given later can find its command.
//!
//! A ticket is the tick and the command's place in it. An entity runs each tick in one zone only, so none
//! of its tickets is used twice, and a copy of the world gives the same ones.

use zoneweave::Tick;

const PLACE_BITS: u32 = 24;

#[derive(Default)]
pub(crate) struct Tickets {
    last: u64,
    /// A player and their avatar have one id, so the server-only world takes the odd tickets.
    is_odd: bool,
    deferred: Option<u64>,
}

impl Tickets {
    pub fn of_server_only_world() -> Tickets {
        Tickets { is_odd: true, ..Tickets::default() }
    }

    /// Never 0.
    pub fn next(&mut self, tick: Tick) -> u64 {
        self.last = self.last.max(tick.0 << PLACE_BITS).wrapping_add(2);
        self.last | u64::from(self.is_odd)
    }

    pub fn set_deferred(&mut self, ticket: Option<u64>) {
        self.deferred = ticket;
    }

    pub fn take_deferred(&mut self) -> Option<u64> {
        self.deferred.take()
    }
}
