//! Keeps clients in step with the world. Each attached player gets a *view*, and a frame of it on every
//! tick. What a view is depends on the zone's [`SyncMode`].
//!
//! When a view ends, its player carries the events that the client has not acknowledged. The next view
//! sends them, here or in another zone.

mod full_sync;
mod recorder;
mod snapshots;
#[cfg(test)]
mod tests;

use zoneweave::{EntityId, Game, Mode, PlayerId};
use zoneweave_engine::Audience;
use zoneweave_proto::{self as proto, Continuity, Frame, InstanceMap, down};
use zoneweave_replication::{ReliableBatch, Replicator, trim_carried};
use zoneweave_wire::{Ack, DisconnectReason};

use self::full_sync::FullSync;
use self::recorder::Recorder;
use self::snapshots::Snapshots;
use super::context::{Context, accepts_map};
use super::events::EncodedEvent;
use super::residents::ResidentTable;
use super::sessions::{InputBuffers, Sessions};
use super::world::{AnyWorld, GameWorld};
use crate::Count;

enum SyncMode<G: Game> {
    /// Each client is sent deltas of the entities in its AOI.
    Snapshots(Snapshots),
    /// Each client is sent the whole world's state, and guesses ahead of it.
    Rollback(FullSync<G>),
    /// Each client is sent every tick's log, and runs it.
    Lockstep(FullSync<G>),
}

/// The lower parts that opening a view or writing a frame involves.
pub struct SyncDeps<'a, G: Game> {
    pub cx: &'a mut Context,
    pub world: &'a GameWorld<G>,
    pub sessions: &'a mut Sessions,
    pub inputs: &'a mut InputBuffers<G>,
    pub table: &'a mut ResidentTable,
}

/// What to publish of a tick.
pub struct TickReport<'a> {
    pub events: &'a mut [EncodedEvent],
    /// The events from this index on were emitted in this world. Full sync's clients emit those themselves.
    pub first_own: usize,
    /// The zone is late, so snapshots are to be thin.
    pub thin: bool,
    /// The world holds state that no client may see, so it must not be sent whole.
    pub has_secrets: bool,
}

pub struct ClientSync<G: Game> {
    mode: SyncMode<G>,
    /// It tracks the AOI and concealment in every mode, but has viewers only for snapshots.
    replicator: Replicator<G>,
    recorder: Recorder<G>,
}

impl<G: Game> ClientSync<G> {
    pub fn new(mode: Mode, cx: &Context) -> Self {
        let mode = match mode {
            Mode::Rollback => SyncMode::Rollback(FullSync::new(mode)),
            Mode::Lockstep => SyncMode::Lockstep(FullSync::new(mode)),
            _ => SyncMode::Snapshots(Snapshots::default()),
        };
        let replicator = Replicator::new(cx.tuning.view_radius_mm);
        ClientSync { mode, replicator, recorder: Recorder::new() }
    }

    pub fn is_full_sync(&self) -> bool {
        !matches!(self.mode, SyncMode::Snapshots(_))
    }

    pub fn is_lockstep(&self) -> bool {
        matches!(self.mode, SyncMode::Lockstep(_))
    }

    pub fn recorder(&self) -> &Recorder<G> {
        &self.recorder
    }

    pub fn recorder_mut(&mut self) -> &mut Recorder<G> {
        &mut self.recorder
    }

    /// Gives the finished tick's log to the recorder and to full sync. It comes before [`publish`](Self::publish).
    pub fn take_tick_log(&mut self, world: &mut GameWorld<G>, now_us: u64) {
        let log = world.engine_mut().take_tick_log();
        let recording = self.recorder.on_tick(world, &log, now_us);
        world.engine_mut().set_op_logging(recording || self.is_full_sync());
        if let SyncMode::Rollback(full) | SyncMode::Lockstep(full) = &mut self.mode {
            full.push(world.engine(), log);
        }
    }

    /// Opens views, and sends every client its frame. It narrows the audience of concealed entities'
    /// events. Returns the players to whom a full-sync world cannot be sent.
    pub fn publish(&mut self, report: TickReport<'_>, deps: &mut SyncDeps<'_, G>) -> Vec<PlayerId> {
        self.close_abandoned_views(deps);
        if let SyncMode::Rollback(full) | SyncMode::Lockstep(full) = &mut self.mode
            && full.take_missed_tick()
        {
            self.close_all_views(deps);
        }
        let (game, world) = (deps.world.game(), deps.world.engine());
        let (replicator, public_world) = (&mut self.replicator, world.public_world());
        replicator.find_concealed(game, public_world);
        replicator.track(public_world);
        match &mut self.mode {
            SyncMode::Snapshots(snapshots) => {
                snapshots::open_views(replicator, deps);
                replicator.conceal(game, world);
                snapshots::catch_up_views(replicator, deps);
                show_events(replicator, report.events, deps.world);
                snapshots.write_frames(replicator, report.thin, deps);
                Vec::new()
            }
            SyncMode::Rollback(full) | SyncMode::Lockstep(full) => {
                let unserved = full.write_frames(&report, deps);
                replicator.conceal(game, world);
                show_events(replicator, report.events, deps.world);
                unserved
            }
        }
    }

    /// Takes the entities that were handed off after [`publish`](Self::publish) out of every view.
    pub fn forget_departed(&mut self, deps: &mut SyncDeps<'_, G>) {
        self.close_abandoned_views(deps);
        self.replicator.sweep(deps.world.engine().public_world());
    }

    /// A session has attached again, so its client may lack what it was sent. `resumed` says that it is a
    /// later session of the same login.
    pub fn on_reattach(&mut self, player: PlayerId, resumed: bool, deps: &mut SyncDeps<'_, G>) {
        let session = deps.sessions.get_mut(player).expect("the session has just attached");
        let Some(view) = session.view() else { return };
        // If this zone has been deposed, a resumed client may hold its successor's view of the same number.
        // So a view that the client has yet to acknowledge gets a new number.
        match &mut self.mode {
            SyncMode::Snapshots(_) => {
                let number = session.next_view_number();
                if resumed && self.replicator.renumber(view.0, number) {
                    session.skip_view_number(number);
                }
                self.replicator.resend_reliables(view.0);
            }
            SyncMode::Rollback(full) | SyncMode::Lockstep(full) => {
                let acknowledged = full.resend_reliables(view);
                if resumed && !acknowledged {
                    self.close_view(player, deps);
                }
            }
        }
    }

    pub fn handle_ack(&mut self, player: PlayerId, ack: proto::Ack, deps: &mut SyncDeps<'_, G>) {
        let session = deps.sessions.get_mut(player).expect("only an attached session is heard");
        let Some(view) = session.view() else { return };
        let proto::Ack { earlier, reliables, reset, .. } = ack;
        let (view_number, number) = (ack.view as u8, ack.number as u16);
        let ack = Ack { view: view_number, number, earlier, reliables, reset, delay_ms: 0 };
        if deps.cx.is_instance()
            && !reset
            && view_number.wrapping_add(1) == session.next_view_number()
            && let Some(player) = deps.table.player_mut(player)
        {
            player.note_view_acknowledged();
        }
        let given_up = match &mut self.mode {
            SyncMode::Snapshots(_) if self.replicator.is_given_up(view.0, &ack) => true,
            SyncMode::Snapshots(_) => return self.replicator.handle_ack(view.0, &ack),
            SyncMode::Rollback(full) | SyncMode::Lockstep(full) => {
                full.handle_ack(view, &ack, session, deps.world.tick(), deps.cx)
            }
        };
        if given_up {
            deps.cx.counts.bump(Count::ViewReset);
            self.close_view(player, deps);
        }
    }

    /// The time of day has jumped. A rollback client is sent states and not calls, and would go on guessing
    /// by the old time. So full sync's clients are sent the world anew.
    pub fn on_clock_step(&mut self, deps: &mut SyncDeps<'_, G>) {
        if self.is_full_sync() {
            self.close_all_views(deps);
        }
    }

    /// A client's map of this instance is another. It plays if either game accepts the other's map, but not
    /// in rollback or lockstep, where it would step a different world.
    pub fn handle_instance_map(
        &self,
        player: PlayerId,
        map: InstanceMap,
        deps: &mut SyncDeps<'_, G>,
    ) {
        let monitor = deps.world.engine().public_world().hook_monitor();
        let accepts = || accepts_map(deps.world.game(), map.map_hash);
        if !(map.accepts || monitor.watch(player.into(), accepts)) {
            return deps.sessions.refuse(player, DisconnectReason::MapMismatch, deps.cx);
        }
        let session = deps.sessions.get_mut(player).expect("only an attached session is heard");
        session.note_other_map();
        if !self.is_full_sync() {
            session.send(down::Kind::InstanceMapAccepted(true), deps.cx);
        }
    }

    fn close_all_views(&mut self, deps: &mut SyncDeps<'_, G>) {
        for player in deps.sessions.viewers() {
            self.close_view(player, deps);
        }
    }

    /// Ends a player's view, and returns what another zone or node needs to go on seamlessly. Gives `None`
    /// for any other entity, and for a player with nothing to go on from.
    pub fn continuity(
        &mut self,
        entity: EntityId,
        deps: &mut SyncDeps<'_, G>,
    ) -> Option<Continuity> {
        let id = entity.player()?;
        let online = deps.table.is_online(id, deps.sessions);
        if !online && !deps.table.player(id)?.carries_events() {
            return None;
        }
        self.close_view(id, deps);
        let (player, now) = (deps.table.player_mut(id)?, deps.world.tick());
        let mut events = player.take_carried_events();
        deps.cx.counts.add(Count::EventBacklog, trim_carried(&mut events, id.into(), now));
        // The player may stay after all, if this is for a last commit that stalls.
        player.carry_events(now, events.clone());
        let mut continuity = deps.inputs.continuity(player.inputs_mut());
        (continuity.events, continuity.events_only) = (events, !online);
        Some(continuity)
    }

    /// Ends a player's view, if they have one, and has them carry the events that their client may lack.
    fn close_view(&mut self, id: PlayerId, deps: &mut SyncDeps<'_, G>) {
        self.close_abandoned_views(deps);
        let Some(player) = deps.table.player_mut(id) else { return };
        let (view, now) =
            (deps.sessions.get_mut(id).and_then(|s| s.take_view()), deps.world.tick());
        let events = match (&mut self.mode, view, player.missed()) {
            (_, None, None) => Vec::new(),
            (SyncMode::Snapshots(_), Some(view), _) => self.replicator.close(view.0, now),
            (SyncMode::Snapshots(_), None, Some(missed)) => match player.link(deps.cx) {
                Some(link) => self.replicator.missed_by(id.into(), &missed, link.version()),
                None => missed.events,
            },
            (SyncMode::Rollback(full) | SyncMode::Lockstep(full), Some(view), _) => {
                full.close(view, now)
            }
            (SyncMode::Rollback(full) | SyncMode::Lockstep(full), None, Some(missed)) => {
                // The instance's events are in its own version only, which an older client cannot read.
                let version = player.link(deps.cx).map(|link| link.version());
                if version == Some(deps.cx.build.versions.newest()) {
                    full.missed_by(id, &missed)
                } else {
                    missed.events
                }
            }
        };
        player.carry_events(now, events);
    }

    /// Closes the views of detached sessions. Call it before opening or closing any other view, so
    /// that viewer ids are freed in the order in which their sessions ended.
    fn close_abandoned_views(&mut self, deps: &mut SyncDeps<'_, G>) {
        let now = deps.world.tick();
        for view in deps.sessions.take_abandoned_views() {
            match &mut self.mode {
                SyncMode::Snapshots(_) => _ = self.replicator.close(view.0, now),
                SyncMode::Rollback(full) | SyncMode::Lockstep(full) => _ = full.remove(view),
            }
        }
    }

    pub fn is_idle(&self) -> bool {
        self.recorder.is_idle()
    }

    pub fn check_invariants(&self, sessions: &Sessions, table: &ResidentTable) {
        for player in sessions.viewers() {
            assert!(table.has_player(player), "player {player} has a view but is not here");
        }
        if let SyncMode::Rollback(full) | SyncMode::Lockstep(full) = &self.mode {
            assert_eq!(full.open_views(), sessions.open_views(), "each sender has a session");
        }
    }
}

/// Gives the replicator the tick's events, and then the entities that have gone.
fn show_events<G: Game>(
    replicator: &mut Replicator<G>,
    events: &mut [EncodedEvent],
    world: &GameWorld<G>,
) {
    let public_world = world.engine().public_world();
    for EncodedEvent { id, audience, body } in events {
        let own = *audience == Audience::Observers && id.tick == public_world.tick();
        if own && replicator.is_concealed(public_world, id.entity) {
            *audience = Audience::RevealedTo;
        }
        replicator.show(public_world, *id, *audience, body.clone());
    }
    replicator.sweep(public_world);
}

#[inline]
fn add_reliables(frame: &mut Frame, batch: ReliableBatch) {
    (frame.reliables_acked, frame.first_reliable) = (batch.acked, batch.first);
    frame.reliables = batch.bodies;
}

/// Disconnects the clients that have stopped reading their reliable messages.
fn drop_as_too_slow(players: Vec<PlayerId>, sessions: &mut Sessions, cx: &mut Context) {
    for player in players {
        cx.counts.bump(Count::ReliableBacklog);
        sessions.refuse(player, DisconnectReason::TooSlow, cx);
    }
}
