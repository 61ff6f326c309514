//! Turns a gateway's or a zone's measured lag into the rate at which it admits new players.
//!
//! The lag is the median of the last second's samples, so one stall does not stop logins. Assuming
//! that lag is proportional to the number of players gives the number at which it would reach its
//! limit. Each second, half of the remaining room is given out, so that the load of the new players
//! shows before the room is used up.

use crate::{MS, SECOND};

const WINDOW_US: u64 = SECOND;
/// The lag of a nearly empty process comes mostly from its timers, not from its players. So the
/// estimate assumes at least this many players, and up to this many are admitted unless the lag is
/// twice its limit.
const MIN_PLAYERS: usize = 16;
/// The lowest rate of logins a second while the lag is under its limit.
const MIN_RATE: f64 = 8.0;
/// Unused allowance is saved up for this long.
const BURST_SECONDS: f64 = 0.25;

/// How late a precise timer can fire, and how late the coarsest common one can, which is Windows'.
const FINE_TIMER_US: u64 = 2 * MS;
const COARSE_TIMER_US: u64 = 16 * MS;
/// How many samples in a row show how late the timer is.
const TIMER_SAMPLES: usize = 10;

/// The part of a gateway's lag that a coarse timer causes. Keeping players out would not reduce it.
#[derive(Default)]
pub struct TimerLag {
    /// The latest samples that were taken with no players.
    idle_us: Vec<u64>,
    /// The lowest median of such samples so far.
    min_median_us: Option<u64>,
}

impl TimerLag {
    /// Takes a sample of the lag, and returns it without the timer's part.
    pub fn discount(&mut self, lag_us: u64, players: usize) -> u64 {
        if players == 0 {
            self.idle_us.push(lag_us);
        }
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
    /// The lag at which it admits no new players.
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
    /// The samples of the last [`WINDOW_US`], sorted by lag and then by time.
    samples: Vec<Sample>,
    last_sample_us: Option<u64>,
    /// How many players may be admitted now. It is negative after more were admitted than it
    /// allowed.
    credit: f64,
}

impl Throttle {
    pub fn new(limit_us: u64) -> Throttle {
        Throttle {
            lag: Lag { lag_us: 0, limit_us },
            samples: Vec::new(),
            last_sample_us: None,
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
        let last_us = self.last_sample_us.replace(now_us);
        let elapsed_us = last_us.map_or(0, |last_us| now_us.saturating_sub(last_us));
        self.samples.retain(|old| now_us < old.at_us + WINDOW_US);
        let index = self.samples.partition_point(|old| (old.lag_us, old.at_us) <= (lag_us, now_us));
        self.samples.insert(index, Sample { at_us: now_us, lag_us, players });
        let median = self.samples[(self.samples.len() - 1) / 2];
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

    /// How many players may be admitted now. With no players to protect, one always may be.
    pub fn allowance(&self, players: usize) -> usize {
        let is_few = players < MIN_PLAYERS && self.is_behind() && self.lag.ratio() < 2.0;
        (self.credit as usize).max(usize::from(players == 0 || is_few))
    }

    /// A player was admitted.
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
