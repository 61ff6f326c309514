//! The share of a gateway's time that handshakes and token checks may take.
//!
//! They run after the players' packets, for about a millisecond at a time. The budget counts
//! elapsed time rather than CPU time, so it shrinks when other processes compete for the core.

use zoneweave_cluster::Lag;

/// The share when the gateway has no lag. It falls as the lag nears its limit.
const MAX_SHARE: f64 = 0.5;
/// The share when the gateway is overloaded. It must still take some handshakes, to tell new
/// clients their place in the login queue.
const MIN_SHARE: f64 = 0.15;
/// The most time spent between two reads of the socket. The last handshake may overrun it.
const MAX_SLICE_US: f64 = 1000.0;

#[derive(Default)]
pub struct LoginBudget {
    /// The time that may still be spent. It is negative after a step that overran.
    credit_us: f64,
    refilled_us: u64,
}

impl LoginBudget {
    /// Calls `work` until the budget is spent, or until it returns false because there is nothing
    /// to do. `clock` gives microseconds.
    pub fn run(&mut self, lag: Lag, clock: impl Fn() -> u64, mut work: impl FnMut() -> bool) {
        let (share, mut now_us) = ((MAX_SHARE * (1.0 - lag.ratio())).max(MIN_SHARE), clock());
        let elapsed_us = now_us - std::mem::replace(&mut self.refilled_us, now_us);
        self.credit_us = (self.credit_us + share * elapsed_us as f64).min(MAX_SLICE_US);
        while self.credit_us > 0.0 && work() {
            let began_us = std::mem::replace(&mut now_us, clock());
            self.credit_us -= (now_us - began_us) as f64;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    /// Offers endless steps of `step_us` for one second. Returns the share of the time that they
    /// got, and the longest that they delayed a read.
    fn storm(lag_us: u64, step_us: u64) -> (f64, u64) {
        let (now_us, mut budget) = (Cell::new(0), LoginBudget::default());
        let (mut spent_us, mut longest_us) = (0, 0);
        while now_us.get() < 1_000_000 {
            now_us.set(now_us.get() + 1000);
            let began_us = now_us.get();
            let step = || {
                now_us.set(now_us.get() + step_us);
                true
            };
            budget.run(Lag { lag_us, limit_us: 10_000 }, || now_us.get(), step);
            spent_us += now_us.get() - began_us;
            longest_us = longest_us.max(now_us.get() - began_us);
        }
        (spent_us as f64 / now_us.get() as f64, longest_us)
    }

    #[test]
    fn a_storm_gets_its_share_in_short_slices_however_slow_a_handshake_is() {
        for step_us in [100, 400, 1500] {
            for (lag_us, wanted) in [(0, MAX_SHARE), (50_000, MIN_SHARE)] {
                let (share, longest_us) = storm(lag_us, step_us);
                assert!((0.7 * wanted..1.05 * wanted).contains(&share), "{share} for {wanted}");
                assert!(longest_us <= MAX_SLICE_US as u64 + step_us);
            }
        }
    }
}
