//! Adds up the time spent in the game's hooks. The clock is lent by a shell, and only the throttle of
//! named entities decides anything by it.

#[derive(Default)]
pub(crate) struct Stopwatch {
    now_ns: Option<fn() -> u64>,
    total_ns: u64,
}

impl Stopwatch {
    pub fn set_clock(&mut self, now_ns: fn() -> u64) {
        self.now_ns = Some(now_ns);
    }

    /// The time to give to [`add_since`](Stopwatch::add_since). With no clock it stays 0.
    #[inline]
    pub fn now_ns(&self) -> u64 {
        self.now_ns.map_or(0, |now_ns| now_ns())
    }

    /// Returns the time that it adds.
    #[inline]
    pub fn add_since(&mut self, began_ns: u64) -> u64 {
        let took_ns = self.now_ns() - began_ns;
        self.total_ns += took_ns;
        took_ns
    }

    pub fn take_total_ns(&mut self) -> u64 {
        std::mem::take(&mut self.total_ns)
    }
}
