//! The game's events in wire form, and how they travel between zones.

use bytes::Bytes;
use zoneweave::Tick;
use zoneweave_engine::Audience;
use zoneweave_proto::GhostEvent;
use zoneweave_replication::keep_fair_share;
use zoneweave_wire::EventId;

use crate::{Count, Counts, records};

/// The most bytes of events in one ghost frame, which must fit in a message between zones with
/// everything else. It is far more than a client is sent.
const MAX_FRAME_EVENT_BYTES: usize = 2 << 20;
/// About what an event takes in a ghost frame, beside its body.
const EVENT_OVERHEAD_BYTES: usize = 32;

pub struct EncodedEvent {
    pub id: EventId,
    pub audience: Audience,
    pub body: Bytes,
}

impl EncodedEvent {
    pub fn from_proto(tick: Tick, audience: Audience, event: GhostEvent) -> EncodedEvent {
        let entity = records::id_from_proto(event.entity);
        let audience = if event.secret { Audience::RevealedTo } else { audience };
        EncodedEvent {
            id: EventId { tick, index: event.index, entity },
            audience,
            body: event.event,
        }
    }

    fn to_proto(&self) -> GhostEvent {
        GhostEvent {
            entity: records::id_to_proto(self.id.entity),
            index: self.id.index,
            event: self.body.clone(),
            secret: self.audience == Audience::RevealedTo,
        }
    }
}

/// Encodes events for one ghost frame. If they do not fit, the entities that emitted most lose some.
pub fn pack_events(mut events: Vec<&EncodedEvent>, counts: &mut Counts) -> Vec<GhostEvent> {
    let size = |event: &&EncodedEvent| (event.id.entity, event.body.len() + EVENT_OVERHEAD_BYTES);
    let dropped = keep_fair_share(&mut events, MAX_FRAME_EVENT_BYTES, None, size);
    counts.add(Count::Event, dropped.len() as u64);
    events.into_iter().map(EncodedEvent::to_proto).collect()
}
