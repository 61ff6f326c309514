//! The deadlines by which a gateway sends its clients to other gateways.
//!
//! It does so when it drains, after which it exits, and while it cannot reach the nodes. Players
//! move first. The login queue follows later, so that newcomers do not take the players' room at
//! the next gateway.

use crate::{MS, SECOND};

/// How long the clients have to move. A draining gateway then closes the rest, and exits.
const DRAIN_US: u64 = 4500 * MS;
/// The login queue is sent away between these two times before the deadline.
const QUEUE_FROM_US: u64 = 3 * SECOND;
const QUEUE_BY_US: u64 = SECOND;
/// About how often [`Drain::queue_share`] is called.
const TIMER_US: u64 = 50 * MS;

#[derive(Default)]
pub struct Drain {
    exit_by_us: Option<u64>,
    /// The deadline while the gateway cannot reach the nodes, and another gateway can.
    evacuate_by_us: Option<u64>,
    exited: bool,
}

impl Drain {
    /// Begins to drain, and returns whether the gateway was not draining already.
    pub fn begin(&mut self, now_us: u64) -> bool {
        let is_new = self.exit_by_us.is_none();
        self.exit_by_us.get_or_insert(now_us + DRAIN_US);
        is_new
    }

    /// Begins, continues or ends an evacuation, and returns whether one has just begun.
    pub fn set_evacuating(&mut self, now_us: u64, evacuating: bool) -> bool {
        let is_new = evacuating && self.evacuate_by_us.is_none();
        self.evacuate_by_us = evacuating.then(|| self.evacuate_by_us.unwrap_or(now_us + DRAIN_US));
        is_new
    }

    /// Whether the gateway is draining or evacuating, and so takes no logins.
    pub fn is_sending_away(&self) -> bool {
        self.deadline_us().is_some()
    }

    /// Whether a drain has run out of time, so that all remaining sessions are to be closed.
    pub fn is_overdue(&self, now_us: u64) -> bool {
        self.exit_by_us.is_some_and(|deadline_us| now_us >= deadline_us)
    }

    /// How many of the `queued` connections to send away now. They go a few at a time, so that they
    /// reach the next gateway in their order here.
    pub fn queue_share(&self, now_us: u64, queued: usize) -> usize {
        match self.deadline_us().map(|deadline_us| deadline_us.saturating_sub(now_us)) {
            Some(left_us @ ..=QUEUE_FROM_US) => {
                let calls_left = left_us.saturating_sub(QUEUE_BY_US) / TIMER_US + 1;
                queued.div_ceil(calls_left as usize)
            }
            _ => 0,
        }
    }

    /// Call it when the gateway has no sessions. Returns `true` once, if the gateway is to exit.
    pub fn poll_exit(&mut self) -> bool {
        self.exit_by_us.is_some() && !std::mem::replace(&mut self.exited, true)
    }

    fn deadline_us(&self) -> Option<u64> {
        self.exit_by_us.or(self.evacuate_by_us)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_queue_leaves_evenly_after_the_players_and_before_the_deadline() {
        let (mut drain, mut queued) = (Drain::default(), 410);
        assert!(drain.begin(0) && !drain.begin(SECOND));
        for now_us in (0..=DRAIN_US - QUEUE_BY_US).step_by(TIMER_US as usize) {
            let share = drain.queue_share(now_us, queued);
            assert_eq!(share, if now_us < DRAIN_US - QUEUE_FROM_US { 0 } else { 10 });
            queued -= share;
        }
        assert_eq!(queued, 0);
        assert!(drain.poll_exit() && !drain.poll_exit());
    }

    #[test]
    fn an_evacuation_can_end_and_never_makes_the_gateway_exit() {
        let mut drain = Drain::default();
        assert!(drain.set_evacuating(0, true) && !drain.set_evacuating(1, true));
        assert!(drain.is_sending_away() && !drain.is_overdue(u64::MAX) && !drain.poll_exit());
        drain.set_evacuating(2, false);
        assert!(!drain.is_sending_away());
    }
}
