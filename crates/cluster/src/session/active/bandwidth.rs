//! Estimates how many bytes a tick a client's link can carry.
//!
//! The estimate uses delay and ignores loss, because a full link queues packets and a lossy one
//! does not. So random loss cannot starve a client, and a slow link gets fresh, thin snapshots
//! rather than stale, full ones.
//!
//! While packets queue, the link delivers all that it can, so the delivery rate is its capacity.
//! The budget is then set below that capacity, and the longer the queue, the further below. With no
//! queue the budget grows, and more slowly near the last known capacity.

use std::collections::VecDeque;

use zoneweave_wire::Ack;

use crate::{MS, SECOND};

/// Enough for the client's own state and an entity or two.
const MIN_BYTES: f64 = 64.0;
/// Enough for the client's own state alone, while a long queue empties.
const DRAINING_BYTES: f64 = 32.0;
/// About what a link of 64 kbit/s carries in a tick at 30 Hz, after headers.
const INITIAL_BYTES: f64 = 160.0;
/// What IP, UDP and QUIC add to a datagram. On a slow link it is a quarter of all that is sent.
const HEADER_BYTES: f64 = 58.0;
/// A queueing delay above this, plus twice the jitter, means congestion.
const QUEUE_LIMIT_US: u64 = 45 * MS;
/// The budget aims to empty a queue in about this long. The delivery rate is averaged over as long.
const DRAIN_US: u64 = 500 * MS;
/// The share of a full link's capacity that is used once its queue has gone.
const SAFE_SHARE: f64 = 0.9;
/// The lowest round trip is forgotten after one or two such windows, in case the path has changed.
const RTT_WINDOW_US: u64 = 10 * SECOND;
const MAX_REMEMBERED: usize = 256;
/// A delay counts as queueing only if this many round trips in a row have it.
const QUEUE_SAMPLES: usize = 4;

struct Sent {
    view: u8,
    number: u16,
    at_us: u64,
    bytes: f64,
    /// All bytes sent up to and including this datagram, with headers.
    total: f64,
}

#[derive(Clone, Copy)]
struct Acked {
    at_us: u64,
    total: f64,
    rtt_us: u64,
}

/// A period in which packets queue on the link.
struct Congestion {
    /// The budget and capacity to restore if sending less turns out not to shorten the delay.
    budget_before: f64,
    capacity_before: Option<f64>,
    /// When the lower budget will have had time to show in the delay.
    review_us: u64,
    /// The shortest and the longest queueing delay since the last review.
    range_us: (u64, u64),
    /// The longest queueing delay of the whole period.
    longest_us: u64,
}

pub struct BandwidthEstimator {
    /// The bytes a tick that the client may be sent, without headers.
    budget: f64,
    initial_budget: f64,
    max_budget: f64,
    tick_us: f64,
    sent: VecDeque<Sent>,
    total: f64,
    acks: VecDeque<Acked>,
    /// The lowest round trip of the current window, and of the one before.
    min_rtts_us: [u64; 2],
    rtt_window_ends_us: u64,
    jitter_us: u64,
    /// The bytes a tick, headers included, that got through when the link was last full.
    capacity: Option<f64>,
    congestion: Option<Congestion>,
}

impl BandwidthEstimator {
    pub fn new(max_bytes: u32, tick_rate_hz: u32) -> BandwidthEstimator {
        let max_budget = f64::from(max_bytes);
        let initial_budget =
            (INITIAL_BYTES * 30.0 / f64::from(tick_rate_hz)).max(MIN_BYTES).min(max_budget);
        BandwidthEstimator {
            budget: initial_budget,
            initial_budget,
            max_budget,
            tick_us: 1e6 / f64::from(tick_rate_hz),
            sent: VecDeque::new(),
            total: 0.0,
            acks: VecDeque::new(),
            min_rtts_us: [u64::MAX; 2],
            rtt_window_ends_us: 0,
            jitter_us: 0,
            capacity: None,
            congestion: None,
        }
    }

    pub fn budget_bytes(&self) -> u32 {
        self.budget as u32
    }

    pub fn handle_sent(&mut self, now_us: u64, view: u8, number: u16, bytes: usize) {
        if self.sent.len() == MAX_REMEMBERED {
            self.sent.pop_front();
        }
        let bytes = bytes as f64;
        self.total += bytes + HEADER_BYTES;
        self.sent.push_back(Sent { view, number, at_us: now_us, bytes, total: self.total });
    }

    pub fn handle_ack(&mut self, now_us: u64, ack: &Ack) {
        let acked = |sent: &Sent| (sent.view, sent.number) == (ack.view, ack.number);
        let Some(index) = self.sent.iter().position(acked) else { return };
        let Some(sent) = self.sent.drain(..=index).next_back() else { return };
        if ack.delay_ms == u8::MAX {
            return;
        }
        let at_us = now_us.saturating_sub(u64::from(ack.delay_ms) * MS);
        let acked = Acked { at_us, total: sent.total, rtt_us: at_us.saturating_sub(sent.at_us) };
        let elapsed_us = self.acks.back().map_or(0, |last| at_us.saturating_sub(last.at_us));
        let queue_us = self.observe(now_us, acked);
        let limit_us = QUEUE_LIMIT_US + 2 * self.jitter_us;
        if queue_us > limit_us {
            // A datagram of the minimum size is unlikely to have caused the delay, so it does not
            // begin a period of congestion.
            if self.congestion.is_some() || sent.bytes > MIN_BYTES {
                self.drain(now_us, queue_us, acked.rtt_us);
            }
        } else if let Some((congestion, capacity)) = self.congestion.take().zip(self.capacity) {
            if congestion.longest_us > DRAIN_US {
                // The link has narrowed, so even with no queue a datagram takes longer than it did.
                self.min_rtts_us = [acked.rtt_us; 2];
            }
            self.budget = capacity * SAFE_SHARE - HEADER_BYTES;
        } else if queue_us < limit_us / 2 {
            self.grow(elapsed_us, acked.rtt_us);
        }
        let min_budget = if self.congestion.is_some() { DRAINING_BYTES } else { MIN_BYTES };
        self.budget = self.budget.max(min_budget).min(self.max_budget);
    }

    fn drain(&mut self, now_us: u64, queue_us: u64, rtt_us: u64) {
        let (delivered, review_us) = (self.delivered(), now_us + rtt_us + DRAIN_US);
        let range_us = (queue_us, queue_us);
        let congestion = self.congestion.get_or_insert(Congestion {
            budget_before: self.budget,
            capacity_before: self.capacity,
            review_us,
            range_us,
            longest_us: 0,
        });
        congestion.longest_us = congestion.longest_us.max(queue_us);
        congestion.range_us =
            (congestion.range_us.0.min(queue_us), congestion.range_us.1.max(queue_us));
        if now_us >= congestion.review_us {
            if congestion.range_us.1 - congestion.range_us.0 < QUEUE_LIMIT_US / 2 + self.jitter_us {
                // Sending less changed nothing, so the path itself has become longer.
                (self.budget, self.capacity) =
                    (congestion.budget_before, congestion.capacity_before);
                let longer_us = congestion.range_us.0;
                (self.min_rtts_us, self.congestion) = ([self.min_rtt_us() + longer_us; 2], None);
                return;
            }
            (congestion.review_us, congestion.range_us) = (review_us, range_us);
        }
        let capacity = delivered.min(congestion.budget_before + HEADER_BYTES);
        self.capacity = Some(capacity);
        self.budget = capacity * (SAFE_SHARE - queue_us as f64 / DRAIN_US as f64) - HEADER_BYTES;
    }

    fn grow(&mut self, elapsed_us: u64, rtt_us: u64) {
        let sending = self.budget + HEADER_BYTES;
        // Once the link has been full, grow only while it really delivers most of the current
        // budget.
        if self.capacity.is_some()
            && self.budget >= self.initial_budget
            && self.delivered() < 0.7 * sending
        {
            return;
        }
        // Growth is slower on a long path, where its effects take longer to show.
        let ticks = (elapsed_us as f64 / self.tick_us).min(4.0);
        let quick = 0.15 * ticks / (rtt_us as f64 / self.tick_us + 4.0);
        self.capacity.take_if(|capacity| sending > 1.25 * *capacity);
        let near = self.capacity.is_some_and(|capacity| sending > 0.8 * capacity);
        self.budget *= 1.0 + if near { quick / 8.0 } else { quick };
    }

    /// The bytes a tick, headers included, that have lately got past the narrowest part of the
    /// link.
    fn delivered(&self) -> f64 {
        let Some((first, last)) = self.acks.front().zip(self.acks.back()) else { return 0.0 };
        (last.total - first.total) * self.tick_us / last.at_us.abs_diff(first.at_us).max(1) as f64
    }

    fn min_rtt_us(&self) -> u64 {
        self.min_rtts_us[0].min(self.min_rtts_us[1])
    }

    /// Takes a round trip. Returns the queueing delay: how far the quickest of the latest round
    /// trips is above the lowest known.
    fn observe(&mut self, now_us: u64, acked: Acked) -> u64 {
        let rtt_us = acked.rtt_us;
        if now_us >= self.rtt_window_ends_us {
            (self.min_rtts_us, self.rtt_window_ends_us) =
                ([rtt_us, self.min_rtts_us[0]], now_us + RTT_WINDOW_US);
        }
        self.min_rtts_us[0] = self.min_rtts_us[0].min(rtt_us);
        // During congestion the round trip changes because of the queue, which is not jitter.
        if let (Some(last), None) = (self.acks.back(), &self.congestion) {
            let change_us = rtt_us.abs_diff(last.rtt_us).min(100 * MS);
            self.jitter_us = (self.jitter_us * 15 + change_us) / 16;
        }
        self.acks.push_back(acked);
        while self.acks.len() > MAX_REMEMBERED
            || (self.acks.len() > QUEUE_SAMPLES && self.acks[0].at_us + DRAIN_US < acked.at_us)
        {
            self.acks.pop_front();
        }
        let recent = self.acks.iter().rev().take(QUEUE_SAMPLES).map(|acked| acked.rtt_us);
        recent.min().unwrap_or(rtt_us).saturating_sub(self.min_rtt_us())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TICK_US: u64 = 40 * MS;

    /// The mean budget over the last 10 of 30 s, on a link that carries `capacity` bytes a tick and
    /// loses the acks for which `is_lost` holds.
    fn settled_budget(capacity: f64, is_lost: fn(u16) -> bool) -> u32 {
        let mut estimator = BandwidthEstimator::new(1100, 25);
        let (mut free_us, mut acks, mut sum) = (0, VecDeque::new(), 0);
        for number in 0..750 {
            let now_us = u64::from(number) * TICK_US;
            while let Some((at_us, number)) = acks.pop_front_if(|(at_us, _)| *at_us <= now_us) {
                estimator.handle_ack(at_us, &Ack { number, ..Ack::default() });
            }
            let bytes = estimator.budget_bytes();
            estimator.handle_sent(now_us, 0, number, bytes as usize);
            let sending_us = (f64::from(bytes) + HEADER_BYTES) / capacity * TICK_US as f64;
            free_us = now_us.max(free_us) + sending_us as u64;
            if !is_lost(number) {
                acks.push_back((free_us + 50 * MS, number));
            }
            sum += if number >= 500 { bytes } else { 0 };
        }
        sum / 250
    }

    #[test]
    fn loss_does_not_lower_the_budget() {
        assert_eq!(settled_budget(1e6, |number| number % 3 == 0), 1100);
    }

    #[test]
    fn a_narrow_link_is_nearly_filled_and_not_overfilled() {
        let sent = settled_budget(500.0, |_| false) + HEADER_BYTES as u32;
        assert!((400..=510).contains(&sent), "{sent}");
    }
}
