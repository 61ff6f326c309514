//! The connections whose sessions have ended with a farewell.
//!
//! A close can overtake a message, and nothing is sent again after it. So such a connection stays open
//! until its client, which has then read the farewell, closes it.

use std::collections::BTreeMap;

use zoneweave_wire::DisconnectReason;

use super::ConnectionId;
use crate::SECOND;

/// How long a client has to close its connection.
const WAIT_US: u64 = 3 * SECOND;

/// Each with when the gateway closes it.
#[derive(Default)]
pub struct Farewells(BTreeMap<ConnectionId, (u64, DisconnectReason)>);

impl Farewells {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn insert(&mut self, now_us: u64, id: ConnectionId, reason: DisconnectReason) {
        self.0.insert(id, (now_us + WAIT_US, reason));
    }

    pub fn remove(&mut self, id: ConnectionId) {
        self.0.remove(&id);
    }

    /// Takes the connections that are now to be closed.
    pub fn take_overdue(&mut self, now_us: u64) -> Vec<(ConnectionId, DisconnectReason)> {
        let overdue = self.0.extract_if(.., |_, (due_us, _)| *due_us <= now_us);
        overdue.map(|(id, (_, reason))| (id, reason)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_connection_that_its_client_leaves_open_is_closed_and_only_once() {
        let mut farewells = Farewells::default();
        farewells.insert(0, 1, DisconnectReason::Banned);
        farewells.insert(0, 2, DisconnectReason::Ended);
        farewells.remove(2);
        assert_eq!(farewells.take_overdue(WAIT_US - 1), []);
        assert_eq!(farewells.take_overdue(WAIT_US), [(1, DisconnectReason::Banned)]);
        assert_eq!(farewells.len(), 0);
    }
}
