//! One view's numbered reliable messages, from when they are sent until the client acknowledges
//! them.

use std::collections::VecDeque;

use bytes::Bytes;
use zoneweave::WorldInfo;
use zoneweave_wire::MAX_RELIABLE_BYTES;

use crate::version::StateVersion;

/// A client that acknowledges no message for this long is not reading. The timeout grows with the
/// unacknowledged bytes, by the time that they would take on half of a 64 kbit/s link.
const ACK_TIMEOUT_MS: u64 = 30_000;
const MIN_BYTES_PER_MS: u64 = 4;

/// The reliable messages to hand to the gateway.
#[derive(Debug, Default)]
pub struct ReliableBatch {
    /// How many of the view's messages the client has acknowledged.
    pub acked: u64,
    /// How many of the view's messages come before `bodies`.
    pub first: u64,
    /// The messages that the gateway has not been given yet.
    pub bodies: Vec<Bytes>,
}

/// What depends on a message's ack.
pub enum OnAck {
    Nothing,
    /// With the ack, this version becomes the client's baseline.
    State(StateVersion),
    /// An event or a notice of dropped ones. Without an ack, the player's next view sends it again.
    Event,
    /// The last piece of this event. Without an ack, the next view sends the whole event again.
    LongEvent(Bytes),
}

#[derive(Default)]
pub struct ReliableQueue {
    reliables: VecDeque<(Bytes, OnAck)>,
    acked: u64,
    handed_over: usize,
    bytes: usize,
    /// For how many ticks messages have been with the gateway and none was acknowledged.
    stalled_ticks: u64,
}

impl ReliableQueue {
    pub fn push(&mut self, body: Bytes, on_ack: OnAck) {
        self.bytes += body.len();
        self.reliables.push_back((body, on_ack));
    }

    /// How many bytes are not acknowledged.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// How many messages there have been, if some are not acknowledged.
    #[inline]
    pub fn outstanding(&self) -> Option<u64> {
        (!self.reliables.is_empty()).then(|| self.acked + self.reliables.len() as u64)
    }

    /// Whether the client has stopped acknowledging messages.
    #[inline]
    pub fn is_unread(&self, world: &WorldInfo) -> bool {
        let timeout = || world.ticks(ACK_TIMEOUT_MS + self.bytes as u64 / MIN_BYTES_PER_MS);
        self.stalled_ticks > 0 && self.stalled_ticks > timeout()
    }

    #[inline]
    pub fn acknowledge(&mut self, count: u64, mut arrived: impl FnMut(StateVersion)) {
        while self.acked < count
            && let Some((body, on_ack)) = self.reliables.pop_front()
        {
            (self.acked, self.stalled_ticks) = (self.acked + 1, 0);
            self.bytes -= body.len();
            self.handed_over = self.handed_over.saturating_sub(1);
            if let OnAck::State(version) = on_ack {
                arrived(version);
            }
        }
    }

    /// Has all unacknowledged messages handed over again.
    pub fn rewind(&mut self) {
        self.handed_over = 0;
    }

    /// Takes the messages that the gateway lacks, up to the size limit of one batch. Call it once a
    /// tick.
    #[inline]
    pub fn hand_over(&mut self) -> ReliableBatch {
        let first = self.acked + self.handed_over as u64;
        self.stalled_ticks += u64::from(self.handed_over > 0);
        if self.handed_over == self.reliables.len() {
            return ReliableBatch { acked: self.acked, first, bodies: Vec::new() };
        }
        let mut room = MAX_RELIABLE_BYTES;
        let due = self.reliables.range(self.handed_over..).map_while(|(body, _)| {
            room = room.checked_sub(body.len())?;
            Some(body.clone())
        });
        let bodies: Vec<_> = due.collect();
        self.handed_over += bodies.len();
        ReliableBatch { acked: self.acked, first, bodies }
    }

    /// The events and notices that are not acknowledged.
    pub fn into_events(self) -> impl Iterator<Item = Bytes> {
        self.reliables.into_iter().filter_map(|(body, on_ack)| match on_ack {
            OnAck::Event => Some(body),
            OnAck::LongEvent(event) => Some(event),
            OnAck::Nothing | OnAck::State(_) => None,
        })
    }
}
