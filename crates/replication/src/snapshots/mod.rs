//! The zone's side of snapshots: who sees what, and what each client still needs.
//!
//! After each tick of the world, call [`Replicator::find_concealed`], [`Replicator::track`] and
//! [`Replicator::conceal`], then [`Replicator::show`] for each event, then [`Replicator::sweep`], then
//! [`Replicator::write`] for each viewer. Acks may be handled at any time between.

mod aoi;
mod baselines;
mod event_messages;
mod large_states;
mod own_states;
mod packet;
mod prefetch;
mod priority;
mod scheduler;
mod update_cache;
mod view_table;
mod writer;

use std::collections::{BTreeSet, VecDeque};

use bytes::Bytes;
use slab::Slab;
use zoneweave::{EntityId, Game, Other, Tick, ZoneId};
use zoneweave_engine::{Audience, PublicWorld, Slot, World};
use zoneweave_wire::{Ack, EventId, Missed, reliable};

use self::aoi::Aoi;
use self::baselines::Baselines;
pub(crate) use self::baselines::StateVersion;
use self::event_messages::EventMessages;
use self::own_states::OwnStates;
use self::prefetch::Prefetcher;
use self::scheduler::UpdateScheduler;
use self::writer::Writer;
pub use self::writer::{Frame, Written};
use crate::reliable::fair_queue::RemovalHold;
use crate::reliable::outbox::Outbox;

/// For how many ticks an event is kept for players who were crossing a border when it happened.
const RECENT_TICKS: u64 = 32;

const CHANGES_AT_ONCE: usize = 64;

/// A viewer's key in its replicator.
pub type ViewerId = usize;

/// One client's view.
struct Viewer<G: Game> {
    view: u8,
    zone: ZoneId,
    slot: Slot,
    baselines: Baselines,
    outbox: Outbox,
    own: Option<OwnStates<G>>,
    scheduler: UpdateScheduler,
    /// Bits that it was sent beyond its budget, which the next ticks make up for.
    debt: usize,
    /// Whether its last tick had more news than room.
    pressed: bool,
    /// What its datagrams took in the last tick that was not thinned.
    datagram_bytes: usize,
}

impl<G: Game> Viewer<G> {
    /// Takes an ack that was put off, if there is one.
    #[inline]
    fn settle(&mut self, ack: &mut Option<Ack>) {
        let Some(ack) = ack.take().filter(|ack| ack.view == self.view) else { return };
        self.baselines.acknowledge(ack.number, ack.earlier);
        self.outbox.reliable_queue.acknowledge(ack.reliables, |version: StateVersion| {
            self.baselines.reliable_arrived(version)
        });
    }
}

/// Whether an event is for all who now see its entity. A secret may be shown late, when the entity
/// has left its concealment and everyone sees it.
fn is_shared(audience: Audience, concealed: bool) -> bool {
    audience == Audience::Observers || (audience == Audience::RevealedTo && concealed)
}

fn is_player<P>(public_world: &PublicWorld<P>, slot: Slot) -> bool {
    public_world[slot].id.player().is_some()
}

/// Replicates one scene to its viewers.
pub struct Replicator<G: Game> {
    viewers: Slab<Viewer<G>>,
    /// Each viewer's last ack, which waits until its view is next in the processor's cache.
    acks: Vec<Option<Ack>>,
    aoi: Aoi,
    /// The viewers that gain or lose a slot in this tick.
    changes: Vec<(u32, u32, bool)>,
    prefetcher: Prefetcher,
    writer: Writer,
    recent: VecDeque<(EventId, Audience, Bytes)>,
    concealed: BTreeSet<Slot>,
    /// The figures that have left their concealment in this tick.
    unconcealed: Vec<Slot>,
}

impl<G: Game> Replicator<G> {
    /// Viewers see all that is within `radius_mm`, and nothing that is 5 m beyond it.
    pub fn new(radius_mm: i32) -> Self {
        Replicator {
            viewers: Slab::new(),
            acks: Vec::new(),
            aoi: Aoi::new(radius_mm),
            changes: Vec::new(),
            prefetcher: Prefetcher::default(),
            writer: Writer::default(),
            recent: VecDeque::new(),
            concealed: BTreeSet::new(),
            unconcealed: Vec::new(),
        }
    }

    /// Asks the game which figures are concealed. It comes before any is given a place in a view, as
    /// a place that was taken and given back would be a gap, which says that something is there.
    pub fn find_concealed(&mut self, game: &G, public_world: &PublicWorld<G::Public>) {
        for &slot in public_world.touched() {
            if public_world
                .watch(slot, || game.concealed(public_world[slot].history.latest().state))
            {
                self.concealed.insert(slot);
            } else if self.concealed.remove(&slot) {
                self.unconcealed.push(slot);
            }
        }
    }

    /// Brings every view up to date with the scene. Call it once after every tick.
    pub fn track(&mut self, public_world: &PublicWorld<G::Public>) {
        self.writer.begin_tick(public_world);
        for &slot in public_world.touched() {
            let first = self.changes.len();
            self.aoi.shift(slot, public_world[slot].pos, |viewer, slot, sees| {
                self.changes.push((viewer as u32, slot as u32, sees));
            });
            // Places are given in this order, and the grid's own depends on concealed figures.
            if self.changes.len() > first + 1 && self.aoi.viewer_at(slot).is_some() {
                self.changes[first..]
                    .sort_unstable_by_key(|(_, slot, _)| public_world[*slot as Slot].id);
            }
            if self.changes.len() >= CHANGES_AT_ONCE {
                self.apply_changes(public_world);
            }
        }
        self.apply_changes(public_world);
        while self
            .recent
            .front()
            .is_some_and(|(id, ..)| id.tick + RECENT_TICKS < public_world.tick())
        {
            self.recent.pop_front();
        }
    }

    /// It goes over them twice, so that the waits for memory overlap.
    fn apply_changes(&mut self, public_world: &PublicWorld<G::Public>) {
        for &(viewer, slot, _) in &self.changes {
            self.viewers[viewer as ViewerId].baselines.table.prefetch(slot as Slot);
        }
        for (viewer, slot, sees) in self.changes.drain(..) {
            let (table, slot) =
                (&mut self.viewers[viewer as ViewerId].baselines.table, slot as Slot);
            if !sees {
                table.leave(slot);
            } else if !self.concealed.contains(&slot) {
                table.enter(slot, || is_player(public_world, slot));
            }
        }
    }

    /// Takes concealed figures out of the views that are not to have them, and puts back those that
    /// are. It comes after views are opened, and before anything is shown or written.
    pub fn conceal(&mut self, game: &G, world: &World<G>) {
        let (public_world, Replicator { aoi, viewers, concealed, unconcealed, .. }) =
            (world.public_world(), self);
        for slot in unconcealed.drain(..) {
            let player = is_player(public_world, slot);
            aoi.observers(slot, |id| viewers[id].baselines.table.set(slot, true, player));
        }
        // Which slot a figure has depends on figures that a viewer may not see.
        let mut by_id = Vec::from_iter(concealed.iter().copied());
        by_id.sort_unstable_by_key(|slot| public_world[*slot].id);
        for slot in by_id {
            let (replica, latest) = (&public_world[slot], public_world[slot].history.latest());
            let other = Other::new(replica.id, replica.pos, latest.body.vel, latest.state);
            aoi.observers(slot, |viewer| {
                let viewer = &mut viewers[viewer];
                let reveals = |me| public_world.watch(slot, || game.reveals(me, other));
                let sees = viewer.slot == slot || world.entity_at(viewer.slot).is_some_and(reveals);
                viewer.baselines.table.set(slot, sees, is_player(public_world, slot));
            });
        }
    }

    /// Whether an entity was concealed at the last [`conceal`](Self::conceal).
    pub fn is_concealed(&self, public_world: &PublicWorld<G::Public>, id: EntityId) -> bool {
        public_world.slot_of(id).is_some_and(|slot| self.concealed.contains(&slot))
    }

    /// Takes the figures that left the scene out of the views. It comes after the tick's events,
    /// since an entity may emit one as it despawns. Call it again if more are removed.
    pub fn sweep(&mut self, public_world: &PublicWorld<G::Public>) {
        for &slot in public_world.touched().iter().filter(|slot| public_world[**slot].removed) {
            self.concealed.remove(&slot);
            self.aoi.remove(slot, |viewer| self.viewers[viewer].baselines.table.leave(slot));
        }
    }

    /// Starts a view from a figure that has none, after [`track`](Self::history). The viewer must be
    /// closed before its figure leaves the scene.
    pub fn open(
        &mut self,
        public_world: &PublicWorld<G::Public>,
        slot: Slot,
        view: u8,
        zone: ZoneId,
    ) -> ViewerId {
        // Any start will do. This one has real runs meet the wrap of the number early and often.
        let mut baselines = Baselines::new(public_world.tick().0 as u16);
        let mut seen = Vec::new();
        self.aoi.watch(slot, self.viewers.vacant_key(), |other| {
            seen.extend((other == slot || !self.concealed.contains(&other)).then_some(other));
        });
        seen.sort_unstable_by_key(|other| (*other != slot, public_world[*other].id));
        seen.into_iter()
            .for_each(|other| baselines.table.enter(other, || is_player(public_world, other)));
        self.acks.resize(self.acks.len().max(self.viewers.vacant_key() + 1), None);
        self.viewers.insert(Viewer {
            view,
            zone,
            slot,
            baselines,
            outbox: Outbox::new(public_world[slot].id),
            scheduler: UpdateScheduler::default(),
            own: None,
            debt: 0,
            pressed: false,
            datagram_bytes: 0,
        })
    }

    /// Gives a new viewer the events that it may have missed while it changed zones: those that
    /// its last view left unacknowledged, and those here since a tick.
    pub fn catch_up(
        &mut self,
        id: ViewerId,
        public_world: &PublicWorld<G::Public>,
        missed: &Missed,
    ) {
        let (viewer, mut recent) = (&mut self.viewers[id], Vec::new());
        for (id, audience, event) in self.recent.iter().filter(|e| missed.covers(e.0, e.1)) {
            let mut reliables = EventMessages::new(public_world, *id, event);
            let place = reliables.net_id(viewer);
            let entitled = place.is_some_and(|(_, slot)| {
                slot == viewer.slot || is_shared(*audience, self.concealed.contains(&slot))
            });
            if entitled || *audience == Audience::World {
                recent.push((
                    *id,
                    reliables.reliable((viewer, place), &mut self.writer.large_states),
                ));
            }
        }
        let Viewer { baselines, outbox, .. } = viewer;
        let place =
            |id| public_world.slot_of(id).and_then(|slot| Some((baselines.table.of(slot)?, slot)));
        outbox.catch_up((&missed.events, missed.arrived), recent.into_iter(), place);
    }

    /// The same for a player who leaves before they have had a view: their own events and broadcasts.
    pub fn missed_by(&self, me: EntityId, missed: &Missed) -> Vec<Bytes> {
        let wanted = self.recent.iter().filter(|(id, audience, _)| {
            missed.covers(*id, *audience) && (*audience == Audience::World || id.entity == me)
        });
        let reliables =
            wanted.map(|(id, _, event)| reliable::event::<()>(*id, None, event, id.tick));
        missed.events.iter().cloned().chain(reliables).collect()
    }

    /// Ends a view, and returns the events that its client has not acknowledged, with any notices
    /// of dropped ones.
    pub fn close(&mut self, id: ViewerId, now: Tick) -> Vec<Bytes> {
        self.settle(id);
        let viewer = self.viewers.remove(id);
        self.aoi.unwatch(viewer.slot);
        viewer.outbox.close(now)
    }

    /// How many figures are in view, over all viewers.
    pub fn visible(&self) -> usize {
        self.viewers.iter().map(|(_, viewer)| viewer.baselines.table.visible()).sum()
    }

    /// How many figures it has looked at, in all, to find who sees whom.
    pub fn search_work(&self) -> u64 {
        self.aoi.work()
    }

    /// A viewer's view number.
    pub fn view(&self, id: ViewerId) -> u8 {
        self.viewers[id].view
    }

    /// Gives a view another number if its client has acknowledged nothing of it, and says so.
    pub fn renumber(&mut self, id: ViewerId, view: u8) -> bool {
        self.settle(id);
        let viewer = &mut self.viewers[id];
        let unseen = !viewer.baselines.is_opened();
        if unseen {
            viewer.view = view;
        }
        unseen
    }

    /// Posts an event, in its wire form, to the clients that are to see it.
    pub fn show(
        &mut self,
        public_world: &PublicWorld<G::Public>,
        id: EventId,
        audience: Audience,
        event: Bytes,
    ) {
        let mut reliables = EventMessages::new(public_world, id, &event);
        let slot = reliables.slot();
        let mut post = |key: ViewerId, viewer: &mut Viewer<G>| {
            viewer.settle(&mut self.acks[key]);
            let place = reliables.net_id(viewer);
            if place.is_some() || audience == Audience::World {
                let body = reliables.reliable((viewer, place), &mut self.writer.large_states);
                let hold = place
                    .map_or(RemovalHold::Nothing, |(place, slot)| RemovalHold::Entity(place, slot));
                viewer.outbox.push_event(id, body, hold);
            }
        };
        let (aoi, viewers) = (&self.aoi, &mut self.viewers);
        match (audience, slot) {
            (Audience::World, _) => viewers.iter_mut().for_each(|(key, viewer)| post(key, viewer)),
            (_, Some(slot)) if is_shared(audience, self.concealed.contains(&slot)) => {
                aoi.observers(slot, |id| post(id, &mut viewers[id]))
            }
            (_, Some(slot)) => {
                aoi.viewer_at(slot).into_iter().for_each(|id| post(id, &mut viewers[id]))
            }
            (_, None) => return,
        }
        self.recent.push_back((id, audience, event));
    }

    /// Whether an ack shows that the client will take no more of this view: it has asked for a new
    /// one, or has gone on to a later one from another zone, and this one can no longer open.
    #[inline]
    pub fn is_given_up(&mut self, id: ViewerId, ack: &Ack) -> bool {
        match ack.view.wrapping_sub(self.view(id)).cast_signed() {
            0 => ack.reset,
            1.. => {
                self.settle(id);
                self.viewers[id].baselines.is_opened()
            }
            _ => false,
        }
    }

    /// Takes note of what a client has received. An ack for another view is ignored.
    pub fn handle_ack(&mut self, id: ViewerId, ack: &Ack) {
        self.settle(id);
        self.acks[id] = Some(*ack);
    }

    #[inline]
    fn settle(&mut self, id: ViewerId) {
        if self.acks[id].is_some() {
            self.viewers[id].settle(&mut self.acks[id]);
        }
    }

    /// Has a viewer's unacknowledged parcels posted again, as the path to its client has changed.
    pub fn resend_reliables(&mut self, id: ViewerId) {
        self.settle(id);
        self.viewers[id].outbox.reliable_queue.rewind();
    }

    /// Makes a viewer's datagrams for this tick and hands each to `send` with its number.
    pub fn write(
        &mut self,
        id: ViewerId,
        (game, world): (&G, &World<G>),
        frame: Frame,
        send: impl FnMut(u16, &[u8]),
    ) -> Written {
        self.prefetcher.advance(id, &self.viewers, world);
        self.settle(id);
        let viewer = &mut self.viewers[id];
        let Some(me) = world.entity_at(viewer.slot) else { return Written::default() };
        self.writer.write(
            viewer,
            (game, world.public_world(), me),
            (&world.setting().info, frame),
            send,
        )
    }
}
