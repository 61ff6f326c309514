//! The logins that a gateway makes again after the store has rolled back.
//!
//! The store may have forgotten a login, and would then refuse its ticket. So the gateway repeats
//! the login of each session that it had. Until that is done, a client whose ticket is refused is
//! told to try again later, and not that it has been replaced.

use std::collections::BTreeMap;

use zoneweave::PlayerId;
use zoneweave_store::Request;

use crate::SECOND;

/// Leaves the store room for the requests of the clients that are reconnecting.
const MAX_IN_FLIGHT: usize = 256;
/// How long other gateways get to repeat their logins, after this one has finished.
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
    /// Whether a ticket that the store refuses may yet become valid.
    pub fn are_unsettled(&self, now_us: u64) -> bool {
        self.is_busy() || now_us < self.grace_until_us
    }

    /// Adds logins to repeat. Those in flight will not be answered, and so are sent again too.
    pub fn restart(&mut self, logins: impl Iterator<Item = (PlayerId, Request)>) {
        self.waiting.append(&mut self.in_flight);
        self.waiting.extend(logins);
        self.restarting = true;
    }

    /// The logins to send now. Call it whenever the store has shown that it answers.
    pub fn poll(&mut self, now_us: u64) -> Vec<(PlayerId, Request)> {
        if self.is_busy() {
            (self.restarting, self.grace_until_us) = (false, now_us + GRACE_US);
        }
        let mut logins = Vec::new();
        while self.in_flight.len() < MAX_IN_FLIGHT
            && let Some((player, login)) = self.waiting.pop_first()
        {
            self.in_flight.insert(player, login.clone());
            logins.push((player, login));
        }
        logins
    }

    /// Takes the outcome of a login, and returns whether to [`poll`](Self::poll) for more. One that
    /// the store did not answer waits for a later poll.
    pub fn handle_outcome(&mut self, player: PlayerId, answered: bool) -> bool {
        let Some(login) = self.in_flight.remove(&player) else { return false };
        if !answered {
            self.waiting.insert(player, login);
        }
        answered
    }

    fn is_busy(&self) -> bool {
        self.restarting || !self.waiting.is_empty() || !self.in_flight.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn restarted(players: usize) -> Relogins {
        let mut relogins = Relogins::default();
        let login = |player| (player, Request::Resume(player, [0; 16]));
        relogins.restart((0..players as u64).map(PlayerId).map(login));
        relogins
    }

    #[test]
    fn logins_go_a_few_at_a_time_and_an_unanswered_one_goes_again() {
        let mut relogins = restarted(MAX_IN_FLIGHT + 1);
        assert_eq!([0, 0].map(|now_us| relogins.poll(now_us).len()), [MAX_IN_FLIGHT, 0]);
        assert!(!relogins.handle_outcome(PlayerId(5), false));
        assert!(matches!(relogins.poll(0)[..], [(PlayerId(5), _)]));
    }

    #[test]
    fn a_gateway_with_no_logins_to_repeat_still_gives_the_others_time() {
        let mut relogins = restarted(0);
        assert!(relogins.are_unsettled(10 * GRACE_US));
        relogins.poll(SECOND);
        assert!(relogins.are_unsettled(GRACE_US) && !relogins.are_unsettled(SECOND + GRACE_US));
    }
}
