//! The gateway's end of a client's link: QUIC's buffers and window, and the link's rate, which
//! datagrams and the reliable stream share. Delay and random loss come after it.
//!
//! What is queued at one instant is sent together, as in one pass of a real gateway.

use std::collections::{BTreeMap, VecDeque};

use bytes::Bytes;
use zoneweave_cluster::ConnectionId;
use zoneweave_connection::TransportEvent;
use zoneweave_quic::limits::{
    DATAGRAM_SEND_BUFFER_BYTES, MIN_CONGESTION_WINDOW_BYTES, SEND_WINDOW_BYTES,
};
use zoneweave_quic::{Impairment, MAX_BACKLOG_BYTES, Pipe};

use super::{OVERHEAD_BYTES, PACKET_BYTES};
use crate::{MS, micros};

/// The length that comes before each message.
const PREFIX_BYTES: usize = 4;
/// The header of a stream frame.
const FRAME_BYTES: usize = 8;
/// How long the stream waits after the link's full queue has dropped one of its packets.
const RETRY_US: u64 = 50 * MS;

/// An event that has passed the link's bottleneck, and when it did.
pub type Departure = (u64, ConnectionId, TransportEvent);

struct Packet {
    id: ConnectionId,
    stream_bytes: usize,
    /// The packet's datagram, and the messages whose last byte is in this packet.
    events: Vec<TransportEvent>,
}

/// What one connection has yet to send.
#[derive(Default)]
struct Outgoing {
    datagrams: VecDeque<Bytes>,
    stream: VecDeque<TransportEvent>,
    /// How much of the first message has been sent.
    offset: usize,
    unsent_bytes: usize,
    unacked_bytes: usize,
    /// Held back by flow control, because the client has stopped reading.
    unread_bytes: usize,
}

fn framed_bytes(event: &TransportEvent) -> usize {
    match event {
        TransportEvent::Message(bytes) => PREFIX_BYTES + bytes.len(),
        _ => 0,
    }
}

impl Outgoing {
    /// Sends all that the window allows. Returns false if some of the stream must be tried again.
    fn flush(&mut self, now_us: u64, id: ConnectionId, link: &mut Pipe<Packet>) -> bool {
        loop {
            let datagram = self.datagrams.pop_front();
            let used = OVERHEAD_BYTES + datagram.as_ref().map_or(0, Bytes::len);
            let window = MIN_CONGESTION_WINDOW_BYTES - self.unacked_bytes;
            if window == 0 && matches!(self.stream.back(), Some(TransportEvent::Closed(_))) {
                // A close does not wait for what is queued before it.
                self.stream.drain(..self.stream.len() - 1);
                (self.offset, self.unsent_bytes) = (0, 0);
            }
            let room = if self.datagrams.is_empty() { PACKET_BYTES - FRAME_BYTES } else { 0 };
            let stream_bytes = self.unsent_bytes.min(window).min(room.saturating_sub(used));
            let mut offset = self.offset + stream_bytes;
            let ended = self.stream.iter().map_while(|event| {
                offset = offset.checked_sub(framed_bytes(event))?;
                Some(event.clone())
            });
            let mut events = Vec::from_iter(ended);
            let count = events.len();
            events.extend(datagram.map(TransportEvent::Datagram));
            if events.is_empty() && stream_bytes == 0 {
                return true;
            }
            let size = used + if stream_bytes > 0 { FRAME_BYTES + stream_bytes } else { 0 };
            let dropped = link.overflowed();
            link.push(now_us, size, Packet { id, stream_bytes, events });
            if link.overflowed() > dropped {
                self.datagrams.clear();
                return self.stream.is_empty();
            }
            self.stream.drain(..count);
            self.offset = offset;
            self.unsent_bytes -= stream_bytes;
            self.unacked_bytes += stream_bytes;
        }
    }
}

pub struct Sender {
    bottleneck: Pipe<Packet>,
    rtt_us: u64,
    connections: BTreeMap<ConnectionId, Outgoing>,
    /// When each part of a stream is acknowledged, and its length.
    acks: VecDeque<(u64, ConnectionId, usize)>,
    /// When there is next something to send.
    flush_us: Option<u64>,
}

fn rate_alone(impairment: Impairment) -> Impairment {
    Impairment { rate_bits_per_s: impairment.rate_bits_per_s, ..Impairment::default() }
}

impl Sender {
    pub fn new(impairment: Impairment) -> Sender {
        Sender {
            bottleneck: Pipe::new(rate_alone(impairment), 0),
            rtt_us: micros(impairment.rtt),
            connections: BTreeMap::new(),
            acks: VecDeque::new(),
            flush_us: None,
        }
    }

    pub fn set_impairment(&mut self, impairment: Impairment) {
        self.bottleneck.set_impairment(rate_alone(impairment));
        self.rtt_us = micros(impairment.rtt);
    }

    /// Whether a real connection would take a message of this length.
    pub fn has_room(&self, id: ConnectionId, bytes: usize) -> bool {
        let held = |out: &Outgoing| out.unsent_bytes + out.unacked_bytes + out.unread_bytes;
        let held_bytes = self.connections.get(&id).map_or(0, held);
        held_bytes + PREFIX_BYTES + bytes <= MAX_BACKLOG_BYTES + SEND_WINDOW_BYTES
    }

    /// Counts a message against the backlog for good, because its client has stopped reading.
    pub fn hold(&mut self, id: ConnectionId, bytes: usize) {
        self.connections.entry(id).or_default().unread_bytes += PREFIX_BYTES + bytes;
    }

    /// Queues an event. Call [`pop`](Sender::pop) first, for everything that was due before now.
    pub fn push(&mut self, now_us: u64, id: ConnectionId, event: TransportEvent) {
        let out = self.connections.entry(id).or_default();
        if let TransportEvent::Datagram(bytes) = event {
            out.datagrams.push_back(bytes);
            // quinn charges each datagram for its handle too.
            let charged = |bytes: &Bytes| bytes.len() + size_of::<Bytes>();
            while out.datagrams.iter().map(charged).sum::<usize>() > DATAGRAM_SEND_BUFFER_BYTES {
                out.datagrams.pop_front();
            }
        } else {
            out.unsent_bytes += framed_bytes(&event);
            out.stream.push_back(event);
        }
        self.flush_us = Some(now_us);
    }

    /// Runs up to a time, and returns what has left by then. No ack comes back during a cut.
    pub fn pop(&mut self, until_us: u64, cut_until_us: u64) -> Vec<Departure> {
        let mut departures = Vec::new();
        loop {
            let due = [self.bottleneck.next_due_us(), self.acks.front().map(|ack| ack.0)];
            let next_us = due.into_iter().chain([self.flush_us]).flatten().min();
            let Some(now_us) = next_us.filter(|next_us| *next_us <= until_us) else {
                return departures;
            };
            if let Some(Packet { id, stream_bytes, events }) = self.bottleneck.pop(now_us) {
                departures.extend(events.into_iter().map(|event| (now_us, id, event)));
                if stream_bytes > 0 {
                    let ack_us = now_us.max(cut_until_us) + self.rtt_us;
                    let ack_us = self.acks.back().map_or(ack_us, |last| last.0.max(ack_us));
                    self.acks.push_back((ack_us, id, stream_bytes));
                }
            } else if let Some((_, id, bytes)) = self.acks.pop_front_if(|ack| ack.0 <= now_us) {
                let out = self.connections.entry(id).or_default();
                out.unacked_bytes -= bytes;
                self.flush_us = (!out.stream.is_empty()).then_some(now_us).or(self.flush_us);
            } else {
                self.flush(now_us);
            }
        }
    }

    fn flush(&mut self, now_us: u64) {
        self.flush_us = None;
        self.connections.retain(|id, out| {
            if !out.flush(now_us, *id, &mut self.bottleneck) {
                self.flush_us = Some(now_us + RETRY_US);
            }
            !out.stream.is_empty() || out.unacked_bytes + out.unread_bytes > 0
        });
    }
}
