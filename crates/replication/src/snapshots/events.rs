//! Routes each event to the viewers that are to see it, and keeps recent events for players who were
//! changing zones when they happened.

use std::collections::VecDeque;

use bytes::Bytes;
use zoneweave::codec::ClientVersion;
use zoneweave::{EntityId, State, Tick};
use zoneweave_engine::{Audience, PublicWorld, Slot};
use zoneweave_wire::{EventId, MAX_RELIABLE_BYTES, Missed, reliable};

use super::ViewerId;
use super::large_states::{LargeStates, MAX_RECORD_BYTES};
use super::version_groups::{EventForms, VersionGroup, VersionGroups};
use super::viewer::Viewer;
use super::views::Views;
use crate::reliable::RemovalHold;

/// For how many ticks an event is kept.
const RECENT_TICKS: u64 = 32;

/// The public world, without the game's type. Each method is called about once for an event, however
/// many viewers get it.
pub trait EventSources {
    fn now(&self) -> Tick;
    fn find(&self, id: EntityId) -> Option<Slot>;
    /// The encoded size of an entity's public state, unless it is too large to send.
    fn state_size(&self, slot: Slot, large_states: &mut LargeStates) -> Option<usize>;
    /// Encodes an event together with its entity's public state, unless that has no form.
    fn encode_with_source(
        &self,
        slot: Slot,
        id: EventId,
        event: &[u8],
        large_states: &mut LargeStates,
    ) -> Option<Bytes>;
}

impl<P: State> EventSources for PublicWorld<P> {
    fn now(&self) -> Tick {
        self.tick()
    }

    fn find(&self, id: EntityId) -> Option<Slot> {
        self.slot_of(id)
    }

    fn state_size(&self, slot: Slot, large_states: &mut LargeStates) -> Option<usize> {
        large_states.size(&self[slot].history.latest())
    }

    fn encode_with_source(
        &self,
        slot: Slot,
        id: EventId,
        event: &[u8],
        large_states: &mut LargeStates,
    ) -> Option<Bytes> {
        let downgrades = large_states.downgrades();
        let source = downgrades.show(&self[slot].history.latest())?;
        Some(reliable::event_with_source(
            id,
            &source.get(),
            event,
            self.tick(),
            downgrades.version(),
        ))
    }
}

/// Whether an event is for every viewer that now has its entity in view. An event of a concealed
/// entity may be routed late, when the entity is no longer concealed and everyone sees it. It is then
/// only for the entity's owner.
fn is_for_observers(audience: Audience, concealed: bool) -> bool {
    audience == Audience::Observers || (audience == Audience::RevealedTo && concealed)
}

#[derive(Default)]
pub struct EventRouter {
    recent: VecDeque<(EventId, Audience, Bytes)>,
    /// Scratch space for the viewers of one event.
    recipients: Vec<ViewerId>,
}

impl EventRouter {
    pub fn forget_old(&mut self, now: Tick) {
        while self.recent.pop_front_if(|(id, ..)| id.tick + RECENT_TICKS < now).is_some() {}
    }

    pub fn show(
        &mut self,
        views: &mut Views,
        groups: &mut VersionGroups,
        sources: &dyn EventSources,
        id: EventId,
        audience: Audience,
        event: Bytes,
    ) {
        let slot = sources.find(id.entity);
        self.recipients.clear();
        match (audience, slot) {
            (Audience::World, _) => self.recipients.extend(views.ids()),
            (_, Some(slot)) if is_for_observers(audience, views.is_concealed(slot)) => {
                views.observers(slot, &mut self.recipients)
            }
            (_, Some(slot)) => self.recipients.extend(views.viewer_at(slot)),
            (_, None) => return,
        }
        for group in groups.iter_mut() {
            let version = group.version();
            let first = self.recipients.iter().position(|id| views.get(*id).version == version);
            let Some(first) = first else { continue };
            let Some(form) = group.events.get(&event) else { continue };
            let mut messages = EventMessages::new(sources, (id, slot), &form, version);
            for &recipient in &self.recipients[first..] {
                if views.get(recipient).version != version {
                    continue;
                }
                let viewer = views.acked_mut(recipient);
                let source = messages.source_in(viewer);
                let hold = match source {
                    Some((net_id, slot)) => RemovalHold::Entity(net_id, slot),
                    None if audience == Audience::World => RemovalHold::Nothing,
                    None => continue,
                };
                let body = messages.message_for(viewer, source, group.writer.large_states());
                viewer.outbox.push_event(id, body, hold);
            }
        }
        self.recent.push_back((id, audience, event));
    }

    pub fn catch_up(
        &self,
        views: &mut Views,
        group: &mut VersionGroup,
        sources: &dyn EventSources,
        viewer: ViewerId,
        missed: &Missed,
    ) {
        let mut recent = Vec::new();
        for (id, audience, event) in &self.recent {
            if !missed.covers(*id, *audience) {
                continue;
            }
            let Some(form) = group.events.get(event) else { continue };
            let slot = sources.find(id.entity);
            let mut messages = EventMessages::new(sources, (*id, slot), &form, group.version());
            let source = messages.source_in(views.get(viewer));
            let may_see = source.is_some_and(|(_, slot)| {
                slot == views.get(viewer).slot
                    || is_for_observers(*audience, views.is_concealed(slot))
            });
            if may_see || *audience == Audience::World {
                recent.push((
                    *id,
                    messages.message_for(
                        views.acked_mut(viewer),
                        source,
                        group.writer.large_states(),
                    ),
                ));
            }
        }
        let Viewer { baselines, outbox, .. } = views.acked_mut(viewer);
        let find =
            |id| sources.find(id).and_then(|slot| Some((baselines.table.net_id(slot)?, slot)));
        outbox.catch_up(&missed.events, recent, missed.arrived, find);
    }

    /// `forms` is slow, so it is called only if there is an event.
    pub fn missed_by(
        &self,
        me: EntityId,
        missed: &Missed,
        forms: &dyn Fn() -> EventForms,
    ) -> Vec<Bytes> {
        let forms = std::cell::LazyCell::new(forms);
        let wanted = self.recent.iter().filter(|(id, audience, _)| {
            missed.covers(*id, *audience) && (*audience == Audience::World || id.entity == me)
        });
        let messages = wanted.filter_map(|(id, _, event)| {
            Some(reliable::event(*id, &forms.get(event)?, id.tick, forms.version()))
        });
        missed.events.iter().cloned().chain(messages).collect()
    }
}

/// The two reliable messages for one event in one client version. Each is encoded when it is first needed,
/// and then shared.
struct EventMessages<'a> {
    sources: &'a dyn EventSources,
    now: Tick,
    id: EventId,
    event: &'a [u8],
    version: ClientVersion,
    /// The slot of the event's entity.
    slot: Option<Slot>,
    bare: Option<Bytes>,
    /// With the entity's state, for a client that may not have the entity yet.
    with_source: Option<Bytes>,
    /// The size of that state, once it has been measured.
    source_bytes: Option<Option<usize>>,
}

impl<'a> EventMessages<'a> {
    fn new(
        sources: &'a dyn EventSources,
        (id, slot): (EventId, Option<Slot>),
        event: &'a [u8],
        version: ClientVersion,
    ) -> Self {
        let (now, bare, with_source, source_bytes) = (sources.now(), None, None, None);
        EventMessages { sources, now, id, event, version, slot, bare, with_source, source_bytes }
    }

    /// The net id and slot of the event's entity, if it is in a view.
    fn source_in(&self, viewer: &Viewer) -> Option<(u16, Slot)> {
        let slot = self.slot?;
        Some((viewer.baselines.table.net_id(slot)?, slot))
    }

    fn message_for(
        &mut self,
        viewer: &mut Viewer,
        source: Option<(u16, Slot)>,
        large_states: &mut LargeStates,
    ) -> Bytes {
        let EventMessages { sources, now, id, event, version, .. } = *self;
        if let Some((net_id, slot)) = source
            && slot != viewer.slot
            && viewer.baselines.table[net_id].baseline.is_missing()
            && let Some(bytes) =
                *self.source_bytes.get_or_insert_with(|| sources.state_size(slot, large_states))
            && bytes + event.len() + reliable::MAX_HEADER_BYTES <= MAX_RELIABLE_BYTES
            && (bytes <= MAX_RECORD_BYTES || viewer.outbox.introduce(id.entity, now))
        {
            let encode = || sources.encode_with_source(slot, id, event, large_states);
            self.with_source = self.with_source.take().or_else(encode);
            if let Some(message) = &self.with_source {
                return message.clone();
            }
        }
        self.bare.get_or_insert_with(|| reliable::event(id, event, now, version)).clone()
    }
}
