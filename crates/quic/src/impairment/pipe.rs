//! One direction of an impaired network. Pure: the same seed and calls give the same deliveries.

use std::collections::BTreeMap;

use rand_core::{Rng, SeedableRng};
use rand_pcg::Pcg32;

use super::Impairment;

/// The IPv4 and UDP headers, which take up a real link too.
const HEADER_BYTES: u64 = 28;
/// How long a packet may wait for a rate-limited link before the router drops it.
const QUEUE_US: u64 = 1_000_000;
const MAX_PACKETS: usize = 65_536;

/// Delays, reorders, loses and rate-limits packets. Time is microseconds from any origin.
///
/// A new packet is dropped and counted if a second's worth is already waiting for the rate limit,
/// or if the pipe holds 65,536 packets.
#[derive(Clone, Debug)]
pub struct Pipe<T> {
    impairment: Impairment,
    rng: Pcg32,
    /// Keyed by due time and then by order of entry.
    packets: BTreeMap<(u64, u64), T>,
    entered: u64,
    busy_until_us: u64,
    lost: u64,
    overflowed: u64,
}

impl<T> Pipe<T> {
    /// An empty pipe. Give each direction a seed of its own.
    pub fn new(impairment: Impairment, seed: u64) -> Self {
        Self {
            impairment,
            rng: Pcg32::seed_from_u64(seed),
            packets: BTreeMap::new(),
            entered: 0,
            busy_until_us: 0,
            lost: 0,
            overflowed: 0,
        }
    }

    /// Changes the impairment for later packets. Packets already in the pipe keep their due times.
    pub fn set_impairment(&mut self, impairment: Impairment) {
        self.impairment = impairment;
    }

    /// Sends a packet whose UDP payload is `size_bytes` long.
    pub fn push(&mut self, now_us: u64, size_bytes: usize, packet: T) {
        let Some(sent_us) = self.serialise(now_us, size_bytes) else {
            self.overflowed += 1;
            return;
        };
        if self.uniform() < self.impairment.loss {
            self.lost += 1;
            return;
        }
        let jitter_us = (self.uniform() - 0.5) * self.impairment.jitter.as_micros() as f64;
        let delay_us = (self.impairment.rtt.as_micros() as f64 / 2.0 + jitter_us).max(0.0);
        self.packets.insert((sent_us.saturating_add(delay_us as u64), self.entered), packet);
        self.entered += 1;
    }

    /// The next packet that has arrived by `now_us`.
    pub fn pop(&mut self, now_us: u64) -> Option<T> {
        self.packets.first_entry().filter(|first| first.key().0 <= now_us).map(|due| due.remove())
    }

    /// When the next packet arrives, if any is inside.
    pub fn next_due_us(&self) -> Option<u64> {
        self.packets.first_key_value().map(|((due_us, _), _)| *due_us)
    }

    /// Packets lost at random.
    pub fn lost(&self) -> u64 {
        self.lost
    }

    /// Packets dropped because the pipe was full.
    pub fn overflowed(&self) -> u64 {
        self.overflowed
    }

    /// When the packet's last bit is on the link, or `None` if there is no room for it.
    fn serialise(&mut self, now_us: u64, size_bytes: usize) -> Option<u64> {
        if self.packets.len() >= MAX_PACKETS {
            return None;
        }
        let Some(rate) = self.impairment.rate_bits_per_s else { return Some(now_us) };
        let start_us = self.busy_until_us.max(now_us);
        if start_us - now_us >= QUEUE_US {
            return None;
        }
        let bits = (size_bytes as u64 + HEADER_BYTES) * 8;
        self.busy_until_us = start_us.saturating_add((bits * 1_000_000).div_ceil(rate.max(1)));
        Some(self.busy_until_us)
    }

    fn uniform(&mut self) -> f64 {
        f64::from(self.rng.next_u32()) / (f64::from(u32::MAX) + 1.0)
    }
}
