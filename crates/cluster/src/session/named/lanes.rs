//! What waits to be sent to one client, and how fast it goes.
//!
//! The lanes take turns, so that a large state or a busy entity holds up no other. The client acknowledges
//! what it gets, so little is ever ahead of its replies and reliable messages on the stream.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Bound;

use bytes::Bytes;
use zoneweave_wire::named::{Item, Part};

use crate::SECOND;

/// The most bytes of one part, and about the most of one message.
const PART_BYTES: usize = 1024;
const MESSAGE_BYTES: usize = 4096;
/// Messages are sent while fewer bytes than this are unacknowledged.
const WINDOW_BYTES: usize = 32 << 10;
/// About what a part's header takes on the link.
const HEADER_BYTES: usize = 4;
/// About what a waiting item takes in memory, beside its bytes.
const ITEM_BYTES: usize = 64;
/// A paced client that has been sent nothing for a while may be sent this long's worth at once.
const BURST_US: u64 = SECOND / 10;

#[derive(Default)]
struct Lane {
    /// What is left of each item.
    items: VecDeque<(Item, Bytes)>,
    bytes: usize,
}

#[derive(Default)]
pub struct Lanes {
    /// None of them is empty.
    lanes: BTreeMap<u64, Lane>,
    bytes: usize,
    last_served: u64,
    /// The sizes of the messages that the client has yet to acknowledge.
    unacked: VecDeque<usize>,
    unacked_bytes: usize,
    acked: u64,
    /// The time up to which a paced client has used its rate.
    spent_until_us: u64,
}

impl Lanes {
    /// How many lanes hold something.
    pub fn len(&self) -> usize {
        self.lanes.len()
    }

    /// How many bytes wait in all.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn bytes_in(&self, lane: u64) -> usize {
        self.lanes.get(&lane).map_or(0, |lane| lane.bytes)
    }

    /// How many bytes wait behind a lane's first item, which may be a large state.
    pub fn backlog_in(&self, lane: u64) -> usize {
        self.lanes.get(&lane).map_or(0, |lane| lane.bytes - lane.items[0].1.len())
    }

    pub fn items_in(&self, lane: u64) -> usize {
        self.lanes.get(&lane).map_or(0, |lane| lane.items.len())
    }

    pub fn push(&mut self, lane: u64, item: Item, body: Bytes) {
        let (lane, bytes) = (self.lanes.entry(lane).or_default(), body.len() + ITEM_BYTES);
        lane.items.push_back((item, body));
        lane.bytes += bytes;
        self.bytes += bytes;
    }

    pub fn clear(&mut self, lane: u64) {
        self.bytes -= self.lanes.remove(&lane).map_or(0, |lane| lane.bytes);
    }

    /// The client has had so many messages.
    pub fn handle_received(&mut self, count: u64) {
        while self.acked < count
            && let Some(bytes) = self.unacked.pop_front()
        {
            self.acked += 1;
            self.unacked_bytes -= bytes;
        }
    }

    /// The parts of the next message, if one may be sent. `rate` is in bytes a second, if there is a limit.
    pub fn poll_message(&mut self, now_us: u64, rate: Option<u64>) -> Option<Vec<Part>> {
        let is_early = rate.is_some() && self.spent_until_us > now_us;
        if self.lanes.is_empty() || self.unacked_bytes >= WINDOW_BYTES || is_early {
            return None;
        }
        let limit = if rate.is_some() { PART_BYTES } else { MESSAGE_BYTES };
        let (mut parts, mut bytes) = (Vec::new(), 0);
        while bytes < limit
            && let Some(part) = self.next_part()
        {
            bytes += part.bytes.len() + HEADER_BYTES;
            parts.push(part);
        }
        self.unacked.push_back(bytes);
        self.unacked_bytes += bytes;
        if let Some(rate) = rate {
            let from_us = self.spent_until_us.max(now_us.saturating_sub(BURST_US));
            self.spent_until_us = from_us + bytes as u64 * SECOND / rate.max(1);
        }
        Some(parts)
    }

    fn next_part(&mut self) -> Option<Part> {
        let later = self.lanes.range((Bound::Excluded(self.last_served), Bound::Unbounded));
        self.last_served = *later.chain(self.lanes.range(..)).next()?.0;
        let lane = self.lanes.get_mut(&self.last_served)?;
        let (_, rest) = lane.items.front_mut()?;
        let bytes = rest.split_to(rest.len().min(PART_BYTES));
        let item =
            if rest.is_empty() { lane.items.pop_front().map(|(item, _)| item) } else { None };
        let freed = bytes.len() + item.map_or(0, |_| ITEM_BYTES);
        lane.bytes -= freed;
        self.bytes -= freed;
        if lane.items.is_empty() {
            self.lanes.remove(&self.last_served);
        }
        Some(Part { lane: self.last_served, item, bytes })
    }
}
