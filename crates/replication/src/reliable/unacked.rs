//! One view's numbered parcels, from when they are sent until the client acknowledges them.

use std::collections::VecDeque;

use bytes::Bytes;
use zoneweave::WorldInfo;
use zoneweave_wire::MAX_RELIABLE_BYTES;

use crate::snapshots::StateVersion;

/// A client that acknowledges no parcel for this long is not reading. It has longer while much is on
/// its way, as a link of half of 64 kbit/s would need.
const ACK_TIMEOUT_MS: u64 = 30_000;
const MIN_BYTES_PER_MS: u64 = 4;

/// The parcels to hand to the gateway.
#[derive(Debug, Default)]
pub struct ReliableBatch {
    /// How many of the view's parcels the client has acknowledged.
    pub acked: u64,
    /// How many come before `bodies`.
    pub first: u64,
    /// Those not handed over before.
    pub bodies: Vec<Bytes>,
}

/// What depends on a parcel's arrival.
pub enum OnAck {
    Nothing,
    /// The client then has this state.
    State(StateVersion),
    /// It is an event or a notice, which the next view sends again unless it is acknowledged.
    Event,
    /// It is the last piece of this event.
    LongEvent(Bytes),
}

#[derive(Default)]
pub struct ReliableQueue {
    reliables: VecDeque<(Bytes, OnAck)>,
    acked: u64,
    handed_over: usize,
    bytes: usize,
    /// For how many written ticks the oldest parcel has been the oldest.
    stalled_ticks: u64,
}

impl ReliableQueue {
    pub fn push(&mut self, body: Bytes, on_ack: OnAck) {
        self.bytes += body.len();
        self.reliables.push_back((body, on_ack));
    }

    /// How much is not acknowledged.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// How many parcels there have been, if some are not acknowledged.
    #[inline]
    pub fn outstanding(&self) -> Option<u64> {
        (!self.reliables.is_empty()).then(|| self.acked + self.reliables.len() as u64)
    }

    /// Whether the client has stopped acknowledging parcels.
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

    pub fn rewind(&mut self) {
        self.handed_over = 0;
    }

    /// Takes the parcels that are due, but no more than fit one message. Call it once a tick.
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
