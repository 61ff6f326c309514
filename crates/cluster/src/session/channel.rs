//! One end of the channel between a gateway and a partition. It delivers each item once and in order,
//! although the messages that carry them may be lost, repeated or reordered.

use std::collections::{BTreeMap, VecDeque};

use prost::Message;

use crate::MS;

/// Items are sent while fewer bytes than this are unacknowledged. That bounds what one partition can put
/// ahead of the snapshots, which share the stream.
const WINDOW_BYTES: usize = 1 << 20;
/// What an item counts for beside its encoded size. So a window holds a bounded number of items.
const ITEM_BYTES: usize = 64;
const MAX_AHEAD: u64 = (WINDOW_BYTES / ITEM_BYTES) as u64;
const FIRST_RESEND_US: u64 = 150 * MS;
const MAX_RESEND_US: u64 = 600 * MS;

/// What one message carries for a channel.
#[derive(Clone, Debug, PartialEq)]
pub struct Segment<T> {
    /// How many of the other end's items have arrived.
    pub received: u64,
    /// How many items come before these.
    pub first: u64,
    pub items: Vec<T>,
}

#[derive(Default)]
pub struct Channel<Out, In> {
    /// Each with its size. The first `sent` of them are in flight.
    unacked: VecDeque<(Out, usize)>,
    unacked_bytes: usize,
    acked: u64,
    sent: usize,
    sent_bytes: usize,
    /// Since when the items in flight have waited for an ack, and how often they were sent again.
    waiting_since_us: u64,
    resends: u32,
    received: u64,
    /// The items that have overtaken the next one.
    early: BTreeMap<u64, In>,
    owes_ack: bool,
}

impl<Out: Message + Clone, In> Channel<Out, In> {
    /// Whether an item that is pushed now would have to wait.
    pub fn is_full(&self) -> bool {
        self.unacked_bytes >= WINDOW_BYTES
    }

    /// Whether there is nothing to send, now or again.
    pub fn is_idle(&self) -> bool {
        self.unacked.is_empty() && !self.owes_ack
    }

    pub fn push(&mut self, item: Out) {
        let bytes = item.encoded_len() + ITEM_BYTES;
        self.unacked_bytes += bytes;
        self.unacked.push_back((item, bytes));
    }

    /// Has the next poll give a segment, even an empty one.
    pub fn request_segment(&mut self) {
        self.owes_ack = true;
    }

    /// Has the next poll send the items in flight again.
    pub fn rewind(&mut self) {
        (self.sent, self.sent_bytes) = (0, 0);
    }

    /// Takes a segment, and returns the items that are now in order.
    pub fn handle(&mut self, now_us: u64, segment: Segment<In>) -> Vec<In> {
        while self.acked < segment.received && self.sent > 0 {
            let (_, bytes) = self.unacked.pop_front().expect("it was sent");
            (self.acked, self.sent) = (self.acked + 1, self.sent - 1);
            self.unacked_bytes -= bytes;
            self.sent_bytes -= bytes;
            (self.waiting_since_us, self.resends) = (now_us, 0);
        }
        self.owes_ack |= !segment.items.is_empty();
        let mut arrived = Vec::new();
        for (number, item) in (segment.first..=self.received + MAX_AHEAD).zip(segment.items) {
            if number == self.received + arrived.len() as u64 {
                self.early.remove(&number);
                arrived.push(item);
            } else if number > self.received {
                self.early.insert(number, item);
            }
        }
        self.received += arrived.len() as u64;
        while let Some(item) = self.early.remove(&self.received) {
            arrived.push(item);
            self.received += 1;
        }
        arrived
    }

    /// The segment to send now, if any.
    pub fn poll(&mut self, now_us: u64) -> Option<Segment<Out>> {
        let patience_us = MAX_RESEND_US.min(FIRST_RESEND_US << self.resends.min(8));
        if self.sent > 0 && now_us >= self.waiting_since_us + patience_us {
            self.resends += 1;
            self.rewind();
        }
        if self.sent == 0 {
            self.waiting_since_us = now_us;
        }
        let (first, mut items) = (self.acked + self.sent as u64, Vec::new());
        while self.sent_bytes < WINDOW_BYTES
            && let Some((item, bytes)) = self.unacked.get(self.sent)
        {
            items.push(item.clone());
            (self.sent, self.sent_bytes) = (self.sent + 1, self.sent_bytes + bytes);
        }
        let is_due = std::mem::take(&mut self.owes_ack) || !items.is_empty();
        is_due.then_some(Segment { received: self.received, first, items })
    }
}

#[cfg(test)]
mod tests {
    use zoneweave::Rng;

    use super::*;

    #[test]
    fn every_item_arrives_once_and_in_order_through_loss_repeats_and_reordering() {
        for seed in 0..20 {
            let (mut rng, mut ends) = (Rng::new(seed), <[Channel<u64, u64>; 2]>::default());
            let (mut in_flight, mut arrived) = (Vec::new(), [Vec::new(), Vec::new()]);
            for step in 0..2000 {
                let now_us = step * 10 * MS;
                for (from, end) in ends.iter_mut().enumerate() {
                    (3 * step..3 * step + 3).filter(|_| step < 100).for_each(|item| end.push(item));
                    let segment = end.poll(now_us);
                    for segment in segment.iter().cycle().take(rng.below(3) as usize) {
                        in_flight.push((
                            step + u64::from(rng.below(30)),
                            1 - from,
                            segment.clone(),
                        ));
                    }
                }
                for (_, to, segment) in in_flight.extract_if(.., |(due, ..)| *due == step) {
                    arrived[to].extend(ends[to].handle(now_us, segment));
                }
            }
            assert_eq!(arrived, [Vec::from_iter(0..300), Vec::from_iter(0..300)], "seed {seed}");
            assert!(ends.iter().all(|end| end.is_idle() && end.early.is_empty()));
        }
    }

    #[test]
    fn no_more_than_a_window_is_in_flight() {
        let mut channel = Channel::<Vec<u8>, ()>::default();
        (0..5).for_each(|_| channel.push(vec![0; WINDOW_BYTES / 2]));
        assert_eq!(channel.poll(0).unwrap().items.len(), 2);
        assert!(channel.poll(1).is_none() && channel.is_full());
        channel.handle(2, Segment { received: 1, first: 0, items: Vec::new() });
        let next = channel.poll(2).unwrap();
        assert_eq!((next.first, next.items.len()), (2, 1));
    }
}
