//! Averages of noisy samples, and the smoothing that hides a correction.

use zoneweave::Vec3;

use crate::MS;

/// A running mean and mean deviation. Early samples count for more, so it settles quickly.
#[derive(Clone, Copy, Debug)]
pub struct Average {
    pub mean: f64,
    pub deviation: f64,
    weight: f64,
    memory: f64,
}

impl Average {
    /// From a guess that counts as `weight` samples. It remembers about `memory` samples.
    pub fn new(guess: f64, weight: f64, memory: f64) -> Average {
        Average { mean: guess, deviation: 0.0, weight, memory }
    }

    pub fn add(&mut self, sample: f64) {
        let error = if self.weight == 0.0 { 0.0 } else { (sample - self.mean).abs() };
        self.weight = (self.weight + 1.0).min(self.memory);
        self.deviation += (error - self.deviation) / self.weight;
        self.mean += (sample - self.mean) / self.weight;
    }

    /// Adds `count` trials, of which `hits` came out as 1 and the rest as 0.
    pub fn add_share(&mut self, hits: u32, count: u32) {
        (0..count).for_each(|_| self.add(f64::from(hits.min(count)) / f64::from(count)));
    }
}

/// Under 1% of an error is left after 100 ms, whatever the frame rate.
const FADE_US: f64 = (20 * MS) as f64;
/// A larger error is shown as a jump, not smoothed.
const SNAP_MM: i32 = 8000;

/// The gap between where something is and where it is drawn.
#[derive(Clone, Copy, Debug, Default)]
pub struct ErrorSmoothing {
    error: Vec3,
    since_us: u64,
}

impl ErrorSmoothing {
    /// Keeps the drawn position where it is, although the true one has jumped from `was` to `is`.
    pub fn absorb(&mut self, now_us: u64, was: Vec3, is: Vec3) {
        let error = self.at(now_us) + (was - is);
        *self = ErrorSmoothing {
            error: if error.length() > SNAP_MM { Vec3::ZERO } else { error },
            since_us: now_us,
        };
    }

    pub fn at(&self, now_us: u64) -> Vec3 {
        if self.error == Vec3::ZERO {
            return Vec3::ZERO;
        }
        let left = (-(now_us.saturating_sub(self.since_us) as f64) / FADE_US).exp();
        self.error.scaled((left * 65_536.0) as i32, 65_536)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_fades_within_100_ms_without_a_jump() {
        let mut smoothing = ErrorSmoothing::default();
        smoothing.absorb(5 * MS, Vec3::new(1000, 0, 0), Vec3::ZERO);
        assert_eq!(smoothing.at(5 * MS).x, 1000);
        assert!((300..400).contains(&smoothing.at(25 * MS).x));
        assert!(smoothing.at(105 * MS).x < 10);
    }
}
