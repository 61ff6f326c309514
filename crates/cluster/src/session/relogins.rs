//! What a gateway does when its guard has failed: its routes and its sessions' numbers may be ones
//! that the store has forgotten, so every client connects again.
//!
//! The store may have forgotten logins too, and would then refuse their tickets. So the gateway makes
//! each again, and meanwhile tells a client whose ticket is refused to try later.

use std::collections::BTreeMap;

use zoneweave::PlayerId;
use zoneweave_store::Request;
use zoneweave_wire::DisconnectReason;

use super::{Gateway, SessionState, StoreCall};
use crate::SECOND;
use crate::repair::home_zone;

/// Leaves the store room for the clients that come back.
const MAX_IN_FLIGHT: usize = 256;
/// How long other gateways get to make their logins again, after this one has.
const GRACE_US: u64 = 5 * SECOND;

#[derive(Default)]
pub struct Relogins {
    waiting: BTreeMap<PlayerId, Request>,
    in_flight: BTreeMap<PlayerId, Request>,
    /// The store has not answered since the restart.
    restarting: bool,
    grace_until_us: u64,
}

impl Relogins {
    /// Whether a ticket that the store refuses may yet become good.
    pub fn are_unsettled(&self, now_us: u64) -> bool {
        self.is_busy() || now_us < self.grace_until_us
    }

    fn is_busy(&self) -> bool {
        self.restarting || !self.waiting.is_empty() || !self.in_flight.is_empty()
    }
}

impl Gateway {
    /// Forgets all that it has heard from the store and the nodes, but for the time. Requests that are
    /// in flight must not be answered.
    pub fn restart(&mut self) {
        self.cluster_view = self.cluster_view.with_clock_only();
        (self.node_list_us, self.node_list_read_us) = (Some(0), None);
        let Relogins { waiting, in_flight, restarting, .. } = &mut self.relogins;
        waiting.append(in_flight);
        *restarting = true;
        for session in self.sessions.values() {
            let SessionState::Active(active) = &session.state else { continue };
            let (player, ticket) = (active.login.player, active.ticket);
            let home = home_zone(player, self.world.layout());
            let issued_us = self.cluster_view.clock().world_us(session.opened_us);
            waiting.insert(player, Request::Login { player, home, ticket, issued_us });
        }
        // The store knows nothing of those who wait for room here, so they keep their places.
        let known =
            self.sessions.iter().filter(|(_, s)| !matches!(s.state, SessionState::Queued(_)));
        for id in Vec::from_iter(known.map(|(id, _)| *id)) {
            self.close(id, DisconnectReason::Moved);
        }
    }

    /// Sends more of the logins. Call it whenever the store has shown that it answers.
    pub(super) fn log_in_again(&mut self, now_us: u64) {
        if self.relogins.is_busy() {
            (self.relogins.restarting, self.relogins.grace_until_us) = (false, now_us + GRACE_US);
        }
        while self.relogins.in_flight.len() < MAX_IN_FLIGHT
            && let Some((player, login)) = self.relogins.waiting.pop_first()
        {
            self.relogins.in_flight.insert(player, login.clone());
            self.ask(StoreCall::Relogin(player), login);
        }
    }

    pub(super) fn relogin_answered(&mut self, now_us: u64, player: PlayerId, answered: bool) {
        let Some(login) = self.relogins.in_flight.remove(&player) else { return };
        if answered {
            self.log_in_again(now_us);
        } else {
            self.relogins.waiting.insert(player, login);
        }
    }
}
