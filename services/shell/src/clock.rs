//! The process's monotonic clock, in the microseconds that the machines take.

use std::pin::Pin;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use tokio::time::Sleep;

static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);

/// Microseconds since this process first read the clock.
pub fn now_us() -> u64 {
    ORIGIN.elapsed().as_micros() as u64
}

/// [`now_us`] in nanoseconds.
pub fn now_ns() -> u64 {
    ORIGIN.elapsed().as_nanos() as u64
}

/// A reusable timer. It stays registered with the runtime between waits, which is cheaper than a
/// new timer for each: a busy actor waits for the same deadline many times.
pub struct Alarm {
    at_us: u64,
    sleep: Pin<Box<Sleep>>,
}

impl Default for Alarm {
    fn default() -> Alarm {
        Alarm { at_us: 0, sleep: Box::pin(tokio::time::sleep_until((*ORIGIN).into())) }
    }
}

impl Alarm {
    /// Waits until [`now_us`] has reached `at_us`, rounded up to the runtime's next millisecond.
    pub async fn until(&mut self, at_us: u64) {
        if self.at_us != at_us {
            self.at_us = at_us;
            self.sleep.as_mut().reset((*ORIGIN + Duration::from_micros(at_us)).into());
        }
        self.sleep.as_mut().await;
    }
}
