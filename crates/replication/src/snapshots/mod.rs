//! State sync, on the zone's side: who sees what, and what each client still needs.
//!
//! After each tick of the world, call these in order:
//!
//! 1. [`Replicator::find_concealed`] and [`Replicator::track`] update each viewer's AOI (`aoi`).
//! 2. [`Replicator::open`] starts any new views, and [`Replicator::conceal`] applies concealment.
//! 3. [`Replicator::show`] queues each event (`events`), and [`Replicator::sweep`] removes what has gone.
//! 4. [`Replicator::write`] makes each viewer's datagrams (`writer`). It finds the entities that differ
//!    from the client's `baselines` (`scheduler`), encodes them (`update_cache`), keeps those that fit
//!    the budget (`priority`) and packs them (`packet`). What is too large for that goes as reliable
//!    messages (`large_states` and `chains`).
//!
//! Each view has a client version (`version_groups`), and is sent states as that version has them
//! (`downgrades`). Acks may be handled at any time between.

mod aoi;
mod baselines;
mod chains;
mod downgrades;
mod events;
mod large_states;
mod own_states;
mod packet;
mod prefetch;
mod priority;
mod scheduler;
mod update_cache;
mod version_groups;
mod view_table;
mod viewer;
mod views;
mod writer;

use bytes::Bytes;
use zoneweave::codec::ClientVersion;
use zoneweave::internal::OtherExt;
use zoneweave::{EntityId, Game, Other, Tick, ZoneId};
use zoneweave_engine::{Audience, PublicWorld, Slot, SubTick, World, sight_mm};
use zoneweave_wire::{Ack, EventId, Missed};

use self::events::EventRouter;
use self::own_states::OwnStates;
use self::prefetch::{Prefetcher, prefetch_value};
pub(crate) use self::version_groups::EventForms;
use self::version_groups::VersionGroups;
use self::views::Views;
pub use self::writer::{Frame, Written};

/// A viewer's key in its replicator.
pub type ViewerId = usize;

/// Replicates one zone's public world to its viewers.
pub struct Replicator<G: Game> {
    views: Views,
    /// By viewer, from its first write. They are apart from `views`, which then needs no game type.
    own_states: Vec<Option<OwnStates<G>>>,
    events: EventRouter,
    groups: VersionGroups,
    prefetcher: Prefetcher,
    /// Scratch space for the viewers of one concealed entity.
    observers: Vec<ViewerId>,
}

impl<G: Game> Replicator<G> {
    /// Viewers see all that is within `radius_mm`, and nothing that is 5 m beyond it.
    pub fn new(radius_mm: i32) -> Self {
        Replicator {
            views: Views::new(radius_mm),
            own_states: Vec::new(),
            events: EventRouter::default(),
            groups: VersionGroups::default(),
            prefetcher: Prefetcher::default(),
            observers: Vec::new(),
        }
    }

    /// Asks the game which entities are concealed, and from how far each is seen. A rider is concealed
    /// with its carrier. Call it before [`track`](Self::track), so that a concealed entity is never given
    /// a net id: the gap in the ids would reveal it.
    pub fn find_concealed(&mut self, game: &G, public_world: &PublicWorld<G::Public>) {
        let radius_mm = self.views.radius_mm();
        let conceals = |slot: Slot| game.concealed(public_world[slot].history.latest().state);
        for &slot in public_world.touched() {
            let (is_concealed, sight_mm) = public_world.watch(slot, || {
                let is_concealed =
                    conceals(slot) || public_world.carrier_of(slot).is_some_and(conceals);
                (is_concealed, sight_mm(game, public_world, slot, radius_mm))
            });
            self.views.set_concealed(slot, is_concealed);
            self.views.set_sight(slot, sight_mm);
        }
    }

    /// Brings every viewer's AOI up to date with the public world. Call it once after every tick.
    pub fn track(&mut self, public_world: &PublicWorld<G::Public>) {
        self.groups.begin_tick(public_world, &mut self.views);
        let mut riders = Vec::new();
        for &slot in public_world.touched() {
            let replica = &public_world[slot];
            match public_world.carrier_of(slot) {
                Some(carrier) => riders.push((slot, carrier)),
                None => self.views.handle_position(slot, replica.id, replica.pos),
            }
        }
        for (slot, carrier) in riders {
            let id = public_world[slot].id;
            self.views.handle_rider(slot, id, carrier, public_world[carrier].pos);
        }
        self.views.apply_aoi_changes();
        self.views.apply_form_changes();
        self.events.forget_old(public_world.tick());
    }

    /// Takes concealed entities out of the views that may not see them, and puts them into those that
    /// may. Call it after views are opened, and before anything is shown or written.
    pub fn conceal(&mut self, game: &G, world: &World<G>) {
        let public_world = world.public_world();
        self.views.restore_unconcealed();
        // An entity as `reveals` gets it, if it is concealed by its own state.
        let concealed = |slot: Slot| {
            let (replica, latest) = (&public_world[slot], public_world[slot].history.latest());
            let unplaced = || Other::new(replica.id, replica.pos, latest.body.vel, latest.state);
            let other =
                public_world.other(slot, SubTick::of(world.tick())).unwrap_or_else(unplaced);
            public_world.watch(slot, || game.concealed(latest.state)).then_some((slot, other))
        };
        for slot in self.views.concealed_by_id() {
            let to_reveal = [concealed(slot), public_world.carrier_of(slot).and_then(concealed)];
            self.views.observers(slot, &mut self.observers);
            for &viewer in &self.observers {
                let own = self.views.get(viewer).slot;
                let is_revealed = |&(slot, other): &(Slot, Other<'_, G>)| {
                    let reveals = |me| public_world.watch(slot, || game.reveals(me, other));
                    public_world.carrier_of(own) == Some(slot)
                        || world.entity_at(own).is_some_and(reveals)
                };
                let sees = own == slot || to_reveal.iter().flatten().all(is_revealed);
                self.views.set_visible(viewer, slot, sees);
            }
        }
    }

    /// Whether an entity was concealed at the last [`conceal`](Self::conceal).
    pub fn is_concealed(&self, public_world: &PublicWorld<G::Public>, id: EntityId) -> bool {
        public_world.slot_of(id).is_some_and(|slot| self.views.is_concealed(slot))
    }

    /// Takes removed entities out of the views. Call it after the tick's events, since an entity may
    /// emit one as it despawns, and again if more entities are removed.
    pub fn sweep(&mut self, public_world: &PublicWorld<G::Public>) {
        for &slot in public_world.touched() {
            if public_world[slot].removed {
                self.views.remove_entity(slot);
            }
        }
    }

    /// Starts a view from an entity that has none, after [`track`](Self::track). Close the view before
    /// its entity is removed.
    pub fn open(
        &mut self,
        public_world: &PublicWorld<G::Public>,
        slot: Slot,
        view: u8,
        zone: ZoneId,
        version: ClientVersion,
    ) -> ViewerId {
        self.groups.add_viewer::<G>(version, public_world, &mut self.views);
        let id = self.views.open(slot, view, (zone, version), public_world.tick());
        if id == self.own_states.len() {
            self.own_states.push(None);
        }
        id
    }

    /// Gives a new viewer the events that it may have missed while it changed zones: those that its
    /// last view left unacknowledged, and this zone's recent ones.
    pub fn catch_up(
        &mut self,
        id: ViewerId,
        public_world: &PublicWorld<G::Public>,
        missed: &Missed,
    ) {
        let group = self.groups.get_mut(self.views.get(id).version);
        self.events.catch_up(&mut self.views, group, public_world, id, missed);
    }

    /// What a player who leaves before they have had a view must carry on: the events that they came
    /// with, their own recent ones and recent broadcasts.
    pub fn missed_by(&self, me: EntityId, missed: &Missed, version: ClientVersion) -> Vec<Bytes> {
        self.events.missed_by(me, missed, &|| EventForms::of::<G::Event>(version))
    }

    /// Ends a view, and returns the events that its client has not acknowledged, with any notices of
    /// dropped ones.
    pub fn close(&mut self, id: ViewerId, now: Tick) -> Vec<Bytes> {
        self.own_states[id] = None;
        self.groups.remove_viewer(self.views.get(id).version);
        self.views.close(id, now)
    }

    /// How many entities are in view, summed over all viewers.
    pub fn visible(&self) -> usize {
        self.views.visible()
    }

    /// How many entities all AOI searches have looked at so far.
    pub fn search_work(&self) -> u64 {
        self.views.search_work()
    }

    /// A viewer's view number.
    pub fn view(&self, id: ViewerId) -> u8 {
        self.views.get(id).view
    }

    /// Gives a view another number if its client has acknowledged nothing of it, and says whether it did.
    pub fn renumber(&mut self, id: ViewerId, view: u8) -> bool {
        let viewer = self.views.acked_mut(id);
        let unseen = !viewer.baselines.is_opened();
        if unseen {
            viewer.view = view;
        }
        unseen
    }

    /// Queues an event, in its wire form, for the clients that are to see it.
    pub fn show(
        &mut self,
        public_world: &PublicWorld<G::Public>,
        id: EventId,
        audience: Audience,
        event: Bytes,
    ) {
        self.events.show(&mut self.views, &mut self.groups, public_world, id, audience, event);
    }

    /// Whether an ack shows that the client will take no more of this view. Either it has asked for a
    /// new one, or it has gone on to a later view from another zone and this one can no longer open.
    #[inline]
    pub fn is_given_up(&mut self, id: ViewerId, ack: &Ack) -> bool {
        match ack.view.wrapping_sub(self.view(id)).cast_signed() {
            0 => ack.reset,
            1.. => self.views.acked_mut(id).baselines.is_opened(),
            _ => false,
        }
    }

    /// Takes note of what a client has received. An ack for another view is ignored.
    pub fn handle_ack(&mut self, id: ViewerId, ack: &Ack) {
        self.views.handle_ack(id, ack);
    }

    /// Sends a viewer's unacknowledged reliable messages again, as the path to its client has changed.
    pub fn resend_reliables(&mut self, id: ViewerId) {
        self.views.acked_mut(id).outbox.reliable_queue.rewind();
    }

    /// Makes a viewer's datagrams for this tick and hands each to `send` with its number.
    pub fn write(
        &mut self,
        id: ViewerId,
        game: &G,
        world: &World<G>,
        frame: Frame,
        send: impl FnMut(u16, &[u8]),
    ) -> Written {
        let upcoming = self.prefetcher.advance(id, &self.views, world.tick());
        if let Some(own) = self.own_states.get(upcoming.viewer) {
            prefetch_value(own);
        }
        if let Some(entity) = upcoming.slot.and_then(|slot| world.entity_at(slot)) {
            prefetch_value(entity);
        }
        if self.views.is_own_entity_formless(id) {
            return Written::without_own_form();
        }
        let (viewer, own) = (self.views.acked_mut(id), &mut self.own_states[id]);
        self.groups.get_mut(viewer.version).writer.write(viewer, own, game, world, frame, send)
    }
}
