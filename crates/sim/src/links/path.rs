//! The packets in flight between one client and the gateways.
//!
//! Datagrams go through the same impairment as `bots --link` uses. All else is reliable and in order,
//! and each loss of it costs a round trip. What a gateway sends first passes the [`Sender`].

use std::collections::VecDeque;

use bytes::Bytes;
use zoneweave::Rng;
use zoneweave_cluster::ConnectionId;
use zoneweave_connection::TransportEvent;
use zoneweave_quic::{Impairment, Pipe};

use super::sender::Sender;
use super::{OVERHEAD_BYTES, PACKET_BYTES, wire_bytes};
use crate::queue::Way;
use crate::{MS, micros};

/// What is in flight in one direction.
struct OneWay {
    datagrams: Pipe<(ConnectionId, Bytes)>,
    /// Each with the time at which it arrives.
    reliable: VecDeque<(u64, ConnectionId, TransportEvent)>,
}

impl OneWay {
    fn pop(&mut self, now_us: u64) -> Option<(ConnectionId, TransportEvent)> {
        if let Some((_, id, event)) = self.reliable.pop_front_if(|(due_us, ..)| *due_us <= now_us) {
            return Some((id, event));
        }
        self.datagrams.pop(now_us).map(|(id, bytes)| (id, TransportEvent::Datagram(bytes)))
    }

    fn next_due_us(&self) -> Option<u64> {
        let reliable_us = self.reliable.front().map(|(due_us, ..)| *due_us);
        [reliable_us, self.datagrams.next_due_us()].into_iter().flatten().min()
    }
}

pub struct Path {
    impairment: Impairment,
    sender: Sender,
    /// Indexed by [`Way`].
    ways: [OneWay; 2],
    cut_until_us: u64,
    rng: Rng,
}

fn parse(link: &str) -> Impairment {
    link.parse().expect("a valid link")
}

/// The way down has no rate limit of its own, because the [`Sender`] has already applied it.
fn per_way(impairment: Impairment) -> [Impairment; 2] {
    [impairment, Impairment { rate_bits_per_s: None, ..impairment }]
}

impl Path {
    pub fn new(link: &str, rng: &mut Rng) -> Path {
        let impairment = parse(link);
        let ways = per_way(impairment).map(|impairment| OneWay {
            datagrams: Pipe::new(impairment, rng.bits()),
            reliable: VecDeque::new(),
        });
        let (sender, rng) = (Sender::new(impairment), Rng::new(rng.bits()));
        Path { impairment, sender, ways, cut_until_us: 0, rng }
    }

    pub fn set_impairment(&mut self, link: &str) {
        self.impairment = parse(link);
        self.sender.set_impairment(self.impairment);
        for (way, impairment) in self.ways.iter_mut().zip(per_way(self.impairment)) {
            way.datagrams.set_impairment(impairment);
        }
    }

    pub fn cut(&mut self, until_us: u64) {
        self.cut_until_us = until_us;
    }

    pub fn is_cut(&self, now_us: u64) -> bool {
        now_us < self.cut_until_us
    }

    /// See [`Sender::has_room`].
    pub fn has_room(&self, id: ConnectionId, bytes: usize) -> bool {
        self.sender.has_room(id, bytes)
    }

    /// See [`Sender::hold`].
    pub fn hold(&mut self, id: ConnectionId, bytes: usize) {
        self.sender.hold(id, bytes);
    }

    pub fn send(&mut self, now_us: u64, way: Way, id: ConnectionId, event: TransportEvent) {
        // Stop short of now, so that all that a gateway queues in this instant is sent together.
        self.run_sender(now_us.saturating_sub(1));
        match way {
            Way::Down => self.sender.push(now_us, id, event),
            Way::Up => self.push(now_us, way, id, event),
        }
    }

    /// Moves what has left the sender by this time onto the way down.
    pub fn run_sender(&mut self, until_us: u64) {
        for (left_us, id, event) in self.sender.pop(until_us, self.cut_until_us) {
            self.push(left_us, Way::Down, id, event);
        }
    }

    /// Takes the next event that has arrived by now.
    pub fn pop(&mut self, now_us: u64, way: Way) -> Option<(ConnectionId, TransportEvent)> {
        self.ways[way as usize].pop(now_us)
    }

    /// When something next reaches a gateway.
    pub fn next_up_us(&self) -> Option<u64> {
        self.ways[Way::Up as usize].next_due_us()
    }

    fn push(&mut self, now_us: u64, way: Way, id: ConnectionId, event: TransportEvent) {
        if let TransportEvent::Datagram(bytes) = event {
            let size = bytes.len() + OVERHEAD_BYTES;
            self.ways[way as usize].datagrams.push(now_us, size, (id, bytes));
        } else {
            let due_us = now_us.max(self.cut_until_us) + self.draw_reliable_delay_us(&event);
            self.ways[way as usize].reliable.push_back((due_us, id, event));
        }
    }

    /// A message waits for whichever of its packets is lost most often.
    fn draw_reliable_delay_us(&mut self, event: &TransportEvent) -> u64 {
        let (rtt_us, loss) = (micros(self.impairment.rtt), (self.impairment.loss * 1000.0) as u32);
        let losses = |_| (0..20).take_while(|_| self.rng.chance(loss, 1000)).count() as u64;
        let losses = (0..=wire_bytes(event) / PACKET_BYTES as u64).map(losses).fold(0, u64::max);
        rtt_us / 2 + losses * (rtt_us + 50 * MS)
    }
}
