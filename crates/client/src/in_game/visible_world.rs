//! The world as the game is shown it: the player's own state, and the interpolated other entities.
//!
//! It is fed by whichever view is current, and outlasts that view. It is replaced only on a change of
//! map, and on a *resync* after a long gap between snapshots.

use zoneweave::internal::EntityAccess;
use zoneweave::{Body, EntityId, Game, Mode, State, Tick, Vec3};
use zoneweave_engine::{Audience, SubTick};
use zoneweave_mirror::{Change, Mirror, ReceiveError, SyncReceiver};
use zoneweave_wire::{EventId, Subject, Welcome};

use super::maps::{LoadedMap, Maps};
use super::own_state::OwnState;
use super::view::{Snapshot, View};
use crate::events::Events;
use crate::interpolation::{Incoming, Interpolator};
use crate::prediction::Motion;
use crate::{ClientEvent, SECOND};

/// The old world is replaced after this long, even if the new view is still not complete.
const RESYNC_TIMEOUT_US: u64 = 3 * SECOND;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Resync {
    No,
    /// The view is too old to go on from, and a new one has been asked for.
    Wanted,
    /// The new view is filling up, while the game is still shown the old world.
    Filling {
        tick: Tick,
        since_us: u64,
    },
}

pub struct VisibleWorld<G: Game> {
    me: EntityId,
    own: OwnState<G>,
    others: Interpolator<G>,
    resync: Resync,
    /// Events of the announced map, which wait until the player is on it.
    early: Vec<Incoming<G>>,
}

impl<G: Game> VisibleWorld<G> {
    pub fn new(welcome: &Welcome) -> Self {
        VisibleWorld {
            me: welcome.player.into(),
            own: OwnState::new(),
            others: Interpolator::new(welcome.world, welcome.view_radius_mm),
            resync: Resync::No,
            early: Vec::new(),
        }
    }

    pub fn me(&self) -> EntityId {
        self.me
    }

    pub fn own(&self) -> &OwnState<G> {
        &self.own
    }

    pub fn others(&self) -> &Interpolator<G> {
        &self.others
    }

    /// The server's version of the player's body and predicted state has come.
    pub fn handle_motion(&mut self) {
        self.own.set_has_motion(true);
    }

    pub fn request_resync(&mut self) {
        self.resync = Resync::Wanted;
    }

    pub fn wants_resync(&self) -> bool {
        self.resync == Resync::Wanted
    }

    /// The view that is to replace the world has begun.
    pub fn begin_resync(&mut self, now_us: u64, tick: Tick) {
        self.resync = Resync::Filling { tick, since_us: now_us };
    }

    /// Makes the change of map that was announced, if any. The previous map's events play first.
    pub fn change_map(&mut self, maps: &mut Maps<G>, events: &mut Events<G>) {
        if !maps.is_changing() {
            return;
        }
        // The player may have passed through a third map, whose events are among the early ones.
        for event in std::mem::take(&mut self.early) {
            if event.id.tick < maps.arrived() {
                self.others.queue(event);
            } else {
                self.early.push(event);
            }
        }
        self.others.flush(events);
        // The avatar's private state is not the player's, which has yet to come.
        if maps.current().has_avatar() && maps.announced().mode() == Mode::State {
            self.own.set_private(None);
        }
        maps.arrive(events);
        self.others.set_predicted(maps.current().mode() == Mode::Rollback);
        self.release_early_events();
    }

    pub fn release_early_events(&mut self) {
        for event in std::mem::take(&mut self.early) {
            self.others.queue(event);
        }
    }

    pub fn handle_event(&mut self, mut event: Incoming<G>, maps: &Maps<G>) {
        if self.resync != Resync::No || event.id.entity.player() == self.me.player() {
            event.source = None;
        }
        if maps.is_changing() && event.id.tick >= maps.arrived() {
            self.early.push(event);
        } else {
            self.others.queue(event);
        }
    }

    /// Takes what a snapshot has changed, and finishes a resync once its view is complete.
    pub fn handle_snapshot(
        &mut self,
        now_us: u64,
        snapshot: &Snapshot,
        view: &mut View<G>,
        events: &mut Events<G>,
    ) {
        if snapshot.opened {
            self.others.begin_view(snapshot.arrival.header.tick);
        }
        self.apply_changes(view, events);
        let mirror = view.mirror().expect("a snapshot was applied");
        let complete = snapshot.applied.complete;
        match self.resync {
            Resync::No => self.others.check_against(mirror, complete),
            Resync::Filling { tick, since_us }
                if complete || now_us - since_us > RESYNC_TIMEOUT_US =>
            {
                self.resync = Resync::No;
                self.others.clear(tick, events);
                events.push(ClientEvent::Resynced);
                for (net_id, id, history) in mirror.entities() {
                    if id != self.me {
                        self.others.update(net_id, id, history.latest().into(), mirror.tick());
                    }
                }
                self.others.enter_all(events);
            }
            _ => {}
        }
    }

    /// Takes what has changed in the view's mirror.
    pub fn apply_changes(&mut self, view: &mut View<G>, events: &mut Events<G>) {
        let Some((mirror, changes)) = view.take_changes() else { return };
        let follows_others = self.resync == Resync::No;
        for change in changes {
            match change {
                Change::Shown(net_id) => match mirror.entity(net_id) {
                    Some((id, history)) if id == self.me => {
                        self.own.set_public(Some(history.latest().state))
                    }
                    Some((id, history)) if follows_others => {
                        self.others.update(net_id, id, history.latest().into(), mirror.tick())
                    }
                    _ => {}
                },
                Change::Removed(net_id, id) if follows_others => {
                    self.others.remove(net_id, id, mirror.tick())
                }
                Change::Removed(..) => {}
                Change::Private => {
                    self.own.set_private(mirror.private().map(|history| history.latest().state))
                }
                Change::TooLarge(subject) => self.handle_too_large(subject, mirror, events),
            }
        }
        self.own.report(self.me, events);
    }

    fn handle_too_large(&mut self, subject: Subject, mirror: &Mirror<G>, events: &mut Events<G>) {
        match subject {
            // A later, smaller version may have overtaken the notice.
            Subject::Entity(net_id, _) if mirror.entity(net_id).is_some() => return,
            Subject::Motion if mirror.motion().is_some() => return,
            Subject::Private if mirror.private().is_some() => return,
            Subject::Entity(_, id) if id != self.me => {
                return self.others.withdraw(id, mirror.tick());
            }
            Subject::Entity(..) => self.own.set_public(None),
            Subject::Motion => self.own.set_has_motion(false),
            Subject::Private => self.own.set_private(None),
        }
        self.own.handle_too_large(events);
    }

    /// Takes a spectator's own state, or `None` if that is too large to send.
    pub fn handle_spectator(
        &mut self,
        state: Option<(G::Public, G::Private)>,
        events: &mut Events<G>,
    ) {
        self.own.set_public(state.as_ref().map(|(public, _)| public));
        self.own.set_private(state.as_ref().map(|(_, private)| private));
        if state.is_none() {
            self.own.handle_too_large(events);
        }
    }

    /// A rollback or lockstep view has opened at `tick`. It is complete at once, so a resync need not wait.
    pub fn begin_sync_view(&mut self, tick: Tick, events: &mut Events<G>) {
        if self.resync != Resync::No {
            self.others.clear(tick, events);
        }
    }

    /// In rollback and lockstep: applies all that the server has confirmed. Returns the player's motion
    /// if there was anything, or if the view has just `opened`.
    pub fn apply_confirmed(
        &mut self,
        receiver: &mut SyncReceiver<G>,
        opened: bool,
        map: &LoadedMap<G>,
    ) -> Result<Option<Motion<G::Predicted>>, ReceiveError> {
        let (lockstep, mut advanced) = (map.mode() == Mode::Lockstep, opened);
        if opened && lockstep {
            self.follow(receiver);
        }
        while receiver.advance()? {
            advanced = true;
            if lockstep {
                self.follow(receiver);
                self.queue_stepped_events(receiver);
            }
        }
        if !advanced {
            return Ok(None);
        }
        let tick = receiver.world().tick();
        if !map.has_avatar() {
            // A spectator is not in the world, and looks on from its middle.
            let body = Body::new(map.info().layout().bounds().center(), Vec3::ZERO);
            return Ok(Some(Motion { tick, body, predicted: State::zero() }));
        }
        let Some(own) = receiver.world().entity(self.me) else { return Ok(None) };
        self.own.set_public(Some(own.public()));
        self.own.set_private(Some(own.private()));
        Ok(Some(Motion { tick, body: own.data().motion(), predicted: own.predicted().clone() }))
    }

    /// In lockstep: queues the events that the last stepped tick emitted for this player.
    fn queue_stepped_events(&mut self, receiver: &mut SyncReceiver<G>) {
        let world = receiver.world_mut();
        let (tick, emitted) = (world.tick(), &mut world.effects().events);
        let ids = EventId::of_all(tick, emitted, false);
        for (index, emitted) in emitted.drain(..).enumerate() {
            if emitted.audience != Audience::Owner || emitted.entity == self.me {
                self.others.queue(Incoming { id: ids[index], event: emitted.event, source: None });
            }
        }
    }

    /// Tells the game what a rollback or lockstep datagram has changed, and ends any resync.
    pub fn end_sync_datagram(&mut self, events: &mut Events<G>) {
        self.own.report(self.me, events);
        if std::mem::replace(&mut self.resync, Resync::No) != Resync::No {
            events.push(ClientEvent::Resynced);
        }
    }

    /// Takes the other entities from the world that the client steps.
    pub fn follow(&mut self, receiver: &SyncReceiver<G>) {
        self.others.follow(receiver.world().public_world(), self.me);
    }

    /// See [`Interpolator::play`]. During a resync the old world stands still.
    pub fn play(
        &mut self,
        now_us: u64,
        sub_tick: SubTick,
        barrier: Option<Tick>,
        (game, center): (&G, Vec3),
        events: &mut Events<G>,
    ) {
        if self.resync == Resync::No {
            self.others.play(now_us, sub_tick, barrier, (game, center), events);
        }
    }
}
