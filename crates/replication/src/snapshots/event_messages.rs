//! The parcels of one event, which all who are shown it share.

use bytes::Bytes;
use zoneweave::{Game, State};
use zoneweave_engine::{PublicWorld, Slot};
use zoneweave_wire::{EventId, MAX_RELIABLE_BYTES, reliable};

use super::Viewer;
use super::large_states::{LargeStates, MAX_RECORD_BYTES};

pub struct EventMessages<'a, P> {
    public_world: &'a PublicWorld<P>,
    id: EventId,
    event: &'a [u8],
    slot: Option<Slot>,
    bare: Option<Bytes>,
    /// With a record of its entity, for a client that may lack one.
    with_source: Option<Bytes>,
    source_bytes: Option<Option<usize>>,
}

impl<'a, P: State> EventMessages<'a, P> {
    pub fn new(public_world: &'a PublicWorld<P>, id: EventId, event: &'a [u8]) -> Self {
        let slot = public_world.slot_of(id.entity);
        EventMessages {
            public_world,
            id,
            event,
            slot,
            bare: None,
            with_source: None,
            source_bytes: None,
        }
    }

    /// The slot of the event's entity.
    pub fn slot(&self) -> Option<Slot> {
        self.slot
    }

    /// The entity's place in a view, and its slot.
    pub(super) fn net_id<G: Game>(&self, viewer: &Viewer<G>) -> Option<(u16, Slot)> {
        self.slot.and_then(|slot| Some((viewer.baselines.table.of(slot)?, slot)))
    }

    /// The parcel for a view that has the entity at `net_id`.
    pub(super) fn reliable<G: Game>(
        &mut self,
        (viewer, net_id): (&mut Viewer<G>, Option<(u16, Slot)>),
        large: &mut LargeStates,
    ) -> Bytes {
        let (id, now) = (self.id, self.public_world.tick());
        if let Some((net_id, slot)) = net_id
            && slot != viewer.slot
            && viewer.baselines.table[net_id].baseline.is_missing()
        {
            let source = self.public_world[slot].history.latest();
            let bytes = *self.source_bytes.get_or_insert_with(|| large.size(&source));
            let fits = |bytes: &usize| {
                bytes + self.event.len() + reliable::MAX_HEADER_BYTES <= MAX_RELIABLE_BYTES
            };
            if let Some(bytes) = bytes.filter(fits)
                && (bytes <= MAX_RECORD_BYTES || viewer.outbox.introduce(id.entity, now))
            {
                let encode = || reliable::event(id, Some(&source), self.event, now);
                return self.with_source.get_or_insert_with(encode).clone();
            }
        }
        self.bare.get_or_insert_with(|| reliable::event::<()>(id, None, self.event, now)).clone()
    }
}
