//! Turns a gateway's or a zone's measured lag into the pace at which it takes new players.
//!
//! The lag is the median of the last second's samples, so one stall does not stop logins. Taking it to
//! grow in step with the players gives the number that would bring it to its limit. Each second, half
//! of that room is given out, so the load of those who were let in shows before the room is used up.

use std::collections::VecDeque;

use crate::{MS, SECOND};

const WINDOW_US: u64 = SECOND;
/// The lag of a nearly empty process is mostly that of its timers, so it counts as this many players'.
/// Up to this many are let in unless the lag is twice its limit, as it is hardly theirs.
const MIN_PLAYERS: usize = 16;
/// Logins a second, however little room is left.
const MIN_RATE: f64 = 8.0;
/// Unused allowance is saved up for this long.
const BURST_SECONDS: f64 = 0.25;

/// How late a good timer can be, and the worst that is common, which is that of Windows.
const FINE_TIMER_US: u64 = 2 * MS;
const COARSE_TIMER_US: u64 = 16 * MS;
/// How many samples in a row show how late the timer is.
const TIMER_SAMPLES: usize = 10;

/// The part of a gateway's lag that comes of a coarse timer. Keeping players out would not lessen it.
#[derive(Default)]
pub struct TimerLag {
    /// The latest samples that were taken with no players.
    idle_us: Vec<u64>,
    /// The least median of those so far.
    min_median_us: Option<u64>,
}

impl TimerLag {
    /// Takes a sample of the lag, and gives it back without that part.
    pub fn discount(&mut self, lag_us: u64, players: usize) -> u64 {
        self.idle_us.extend((players == 0).then_some(lag_us));
        if self.idle_us.len() == TIMER_SAMPLES {
            let median_us = *self.idle_us.select_nth_unstable(TIMER_SAMPLES / 2).1;
            self.min_median_us = Some(self.min_median_us.unwrap_or(COARSE_TIMER_US).min(median_us));
            self.idle_us.clear();
        }
        lag_us.saturating_sub(self.min_median_us.unwrap_or(0).saturating_sub(FINE_TIMER_US))
    }
}

/// How far behind a gateway or a zone is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lag {
    /// The median over the last second.
    pub lag_us: u64,
    /// The lag at which it admits nobody new.
    pub limit_us: u64,
}

impl Lag {
    /// The lag as a share of its limit.
    pub fn ratio(self) -> f64 {
        self.lag_us as f64 / self.limit_us as f64
    }
}

#[derive(Clone, Copy)]
struct Sample {
    at_us: u64,
    lag_us: u64,
    players: usize,
}

pub struct Throttle {
    lag: Lag,
    samples: VecDeque<Sample>,
    /// How many may be admitted now. It is negative after more were admitted than it allowed.
    credit: f64,
}

impl Throttle {
    pub fn new(limit_us: u64) -> Throttle {
        Throttle {
            lag: Lag { lag_us: 0, limit_us },
            samples: VecDeque::new(),
            credit: f64::INFINITY,
        }
    }

    pub fn lag(&self) -> Lag {
        self.lag
    }

    pub fn is_behind(&self) -> bool {
        self.lag.lag_us >= self.lag.limit_us
    }

    /// Takes a sample of the lag, and how many players there were.
    pub fn record(&mut self, now_us: u64, lag_us: u64, players: usize) {
        let elapsed_us = self.samples.back().map_or(0, |last| now_us.saturating_sub(last.at_us));
        while self.samples.pop_front_if(|old| old.at_us + WINDOW_US <= now_us).is_some() {}
        self.samples.push_back(Sample { at_us: now_us, lag_us, players });
        let mut sorted = Vec::from(self.samples.clone());
        let middle = (sorted.len() - 1) / 2;
        let (_, median, _) = sorted.select_nth_unstable_by_key(middle, |s| (s.lag_us, s.at_us));
        self.lag.lag_us = median.lag_us;
        if self.is_behind() {
            self.credit = 0.0;
            return;
        }
        let headroom = self.lag.limit_us as f64 / median.lag_us.max(1) as f64;
        let capacity = median.players.max(MIN_PLAYERS) as f64 * headroom;
        let rate = ((capacity - players as f64) / 2.0).max(MIN_RATE);
        self.credit =
            (self.credit + rate * elapsed_us as f64 / SECOND as f64).min(rate * BURST_SECONDS);
    }

    /// How many may be admitted now. With no players to protect, one always may.
    pub fn allowance(&self, players: usize) -> usize {
        let is_few = players < MIN_PLAYERS && self.is_behind() && self.lag.ratio() < 2.0;
        (self.credit as usize).max(usize::from(players == 0 || is_few))
    }

    /// One was admitted.
    pub fn spend(&mut self) {
        self.credit -= 1.0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMIT_US: u64 = 12 * MS;

    /// How many get in from an endless queue in 30 s, if `lag_us` gives the lag of so many players.
    fn fill(lag_us: impl Fn(u64) -> u64) -> u64 {
        let (mut throttle, mut history) = (Throttle::new(LIMIT_US), vec![0; 5]);
        for step in 0..600 {
            // A player's load shows 250 ms after they were let in.
            let mut players = history[history.len() - 1];
            throttle.record(step * 50 * MS, lag_us(history[history.len() - 5]), players as usize);
            while throttle.allowance(players as usize) > 0 {
                throttle.spend();
                players += 1;
            }
            history.push(players);
        }
        history[history.len() - 1]
    }

    #[test]
    fn it_fills_up_to_the_limit_and_little_past_it_whatever_a_player_costs() {
        for capacity in [50, 500, 5000] {
            let linear = fill(|players| 2 * MS + 10 * MS * players / capacity);
            let crowded =
                fill(|players| 2 * MS + 10 * MS * players * players / (capacity * capacity));
            for admitted in [linear, crowded] {
                let most = capacity + capacity / 5;
                assert!((capacity..=most).contains(&admitted), "{admitted} for {capacity}");
            }
        }
    }

    #[test]
    fn one_long_stall_does_not_stop_logins() {
        let mut throttle = Throttle::new(LIMIT_US);
        (0..20).for_each(|step| throttle.record(step * 50 * MS, MS, 100));
        throttle.record(1300 * MS, 300 * MS, 100);
        assert!(!throttle.is_behind() && throttle.allowance(100) > 0);
    }

    #[test]
    fn a_process_that_is_behind_admits_only_its_first_few_players_and_far_behind_only_one() {
        for (lag_us, allowances) in [(LIMIT_US, [1, 1, 0]), (2 * LIMIT_US, [1, 0, 0])] {
            let mut throttle = Throttle::new(LIMIT_US);
            throttle.record(0, lag_us, 0);
            assert_eq!([0, 15, 16].map(|players| throttle.allowance(players)), allowances);
        }
    }

    #[test]
    fn a_coarse_timer_is_not_counted_as_lag_but_a_busy_start_is() {
        let after = |idle_us: &[u64]| {
            let mut timer = TimerLag::default();
            for lag_us in idle_us.iter().flat_map(|lag_us| [*lag_us; TIMER_SAMPLES]) {
                timer.discount(lag_us, 0);
            }
            timer.discount(20 * MS, 100)
        };
        assert_eq!(
            [after(&[15 * MS]), after(&[MS]), after(&[MS, 15 * MS])],
            [7 * MS, 20 * MS, 20 * MS]
        );
    }
}
