//! A client that has been welcomed. [`InGame`] owns the parts, and passes each arrival through them:
//!
//! 1. The `view` decodes it against its baselines, and detects a desync.
//! 2. The `local_player` steers its clocks by it, and reconciles its prediction among the `solids`.
//! 3. The `visible_world` queues what has changed for interpolation, and tells the game.
//!
//! The `maps` say which map and sync mode all that is for.
//!
//! Only a game with an [`AVATAR`](Game::AVATAR) can be in rollback or lockstep. Every way into that code tests it
//! in a `const` block, so the client of any other game is compiled without the server's hooks.

mod held;
mod local_player;
mod maps;
mod own_state;
mod view;
mod visible_world;

use bytes::Bytes;
use zoneweave::{EntityId, Game, Mode, Own, Ride, Sight, Tick, Vec3, WorldInfo, ZoneId};
use zoneweave_engine::SubTick;
use zoneweave_mirror::ReceiveError;
use zoneweave_wire::forms::{ClientRange, FormWriter};
use zoneweave_wire::full_sync::{self, SyncMessage};
use zoneweave_wire::{
    ClientMessage, DELTA_RESUME_MS, DisconnectReason, EventId, InstanceStatus, ReliableMessage,
    Resume, Welcome, reliable,
};

use self::held::HeldReliables;
use self::local_player::{Carriers, InputChooser, LocalPlayer};
use self::maps::{LoadedMap, Maps};
use self::view::{Snapshot, View};
use self::visible_world::VisibleWorld;
use crate::clocks::{Arrival, Clocks, Newest};
use crate::events::Events;
use crate::input_sender::InputSender;
use crate::interpolation::{Incoming, Interpolator};
use crate::loader::Loader;
use crate::prediction::{Motion, Predictor};
use crate::solids::KnownSolids;
use crate::{ClientEvent, MS, Stats};

pub struct InGame<G: Game> {
    welcome: Welcome,
    /// How long the first hello took to be answered, which is the first guess at the round trip.
    welcome_us: u64,
    maps: Maps<G>,
    /// While an instance's map is loading.
    held: Option<HeldReliables>,
    view: View<G>,
    world: VisibleWorld<G>,
    solids: KnownSolids<G>,
    /// From the first snapshot that has the player's motion.
    player: Option<LocalPlayer<G>>,
    inputs: InputSender,
    input_forms: FormWriter,
    /// The tick of the last notice of dropped events.
    last_notice: Tick,
    stats: Stats,
}

impl<G: Game> InGame<G> {
    /// `map` is the open world's, with its hash.
    pub fn new(map: (G, u64), welcome: Welcome, welcome_us: u64) -> Self {
        InGame {
            welcome,
            welcome_us,
            maps: Maps::new(map, welcome.world),
            held: None,
            view: View::new(),
            world: VisibleWorld::new(&welcome),
            solids: KnownSolids::new(&welcome),
            player: None,
            inputs: InputSender::new(welcome.world),
            input_forms: FormWriter::of::<G::Input>(ClientRange::of::<G>()),
            last_notice: Tick(0),
            stats: Stats::default(),
        }
    }

    /// What a hello on another connection is to say.
    pub fn resume(&self) -> Resume {
        Resume { ticket: self.welcome.ticket, view: self.view.base_ack().map_or(0, |ack| ack.view) }
    }

    pub fn map(&self) -> &LoadedMap<G> {
        self.maps.current()
    }

    pub fn is_loading(&self) -> bool {
        self.maps.loading().is_some()
    }

    pub fn has_joined(&self) -> bool {
        self.world.own().has_joined()
    }

    pub fn me(&self) -> Option<Own<'_, G>> {
        self.player.as_ref()?.entity(&self.world, &self.solids)
    }

    pub fn drawn_position(&self, now_us: u64) -> Option<Vec3> {
        self.player.as_ref()?.drawn_position(now_us, &self.carriers())
    }

    pub fn drawn_ride(&self, now_us: u64) -> Option<Ride> {
        self.player.as_ref()?.drawn_ride(now_us, &self.carriers())
    }

    fn carriers(&self) -> Carriers<'_, G> {
        Carriers { others: self.others(), solids: &self.solids }
    }

    pub fn others(&self) -> &Interpolator<G> {
        self.world.others()
    }

    pub fn server_position_of(&self, id: EntityId) -> Option<Vec3> {
        self.others().position_at(id, self.view.tick())
    }

    pub fn newest(&self) -> Option<Newest> {
        Some(self.player.as_ref()?.clocks().newest())
    }

    pub fn checked(&self) -> Option<(Tick, u64)> {
        Some(self.view.receiver()?.checked())
    }

    pub fn stats(&self, now_us: u64) -> Stats {
        let mut stats = self.stats;
        (stats.visible, stats.flickers) = (self.others().visible(), self.others().flickers());
        if let Some(player) = &self.player {
            stats.pending_inputs = player.pending_inputs();
            player.clocks().add_stats(now_us, &mut stats);
        }
        stats
    }

    /// Call it first in a poll, so that datagrams which waited in a buffer through a long pause are not
    /// taken as fresh.
    pub fn begin_poll(&mut self, now_us: u64) {
        if self.newest().is_some_and(|newest| now_us - newest.arrived_us > DELTA_RESUME_MS * MS) {
            self.view.abandon_as_too_old();
            self.world.request_resync();
        }
    }

    pub fn handle_new_connection(
        &mut self,
        now_us: u64,
        welcome: &Welcome,
        loader: &Loader,
    ) -> Result<(), DisconnectReason> {
        let origin = |world: &WorldInfo| (world.seed(), world.first_layout(), world.tick_rate_hz());
        if origin(&welcome.world) != origin(&self.welcome.world) {
            return Err(DisconnectReason::MapMismatch);
        }
        let layout = welcome.world.layout();
        self.handle_size(now_us, (layout.columns(), layout.rows()), loader);
        self.inputs.handle_new_connection();
        self.solids.set_rewind(welcome);
        if let Some(player) = &mut self.player {
            player.clocks_mut().handle_new_connection();
        }
        Ok(())
    }

    /// See [`Maps::handle_size`].
    pub fn handle_size(&mut self, now_us: u64, size: (u32, u32), loader: &Loader) {
        self.maps.handle_size(now_us, size, loader);
    }

    /// See [`Maps::finish_growth`].
    pub fn finish_growth(
        &mut self,
        now_us: u64,
        loader: &mut Loader,
    ) -> Result<Option<(WorldInfo, u64)>, DisconnectReason> {
        self.maps.finish_growth(now_us, loader)
    }

    /// Whether the client plays with a zone that has another map of the open world.
    pub fn accepts_map(&self, map_hash: u64) -> bool {
        self.maps.open_world().game().accepts_map(map_hash)
    }

    /// See [`Maps::poll_question`].
    pub fn poll_map_question(&mut self, now_us: u64) -> Option<ClientMessage> {
        self.maps.poll_question(now_us)
    }

    pub fn handle_instance_map_accepted(&mut self, zone: ZoneId) {
        self.maps.handle_accepted(zone);
    }

    pub fn handle_arrived(&mut self, tick: Tick) {
        self.maps.set_arrived(tick);
    }

    pub fn handle_instance_status(
        &mut self,
        now_us: u64,
        status: InstanceStatus,
        loader: &Loader,
        events: &mut Events<G>,
    ) -> Result<(), DisconnectReason> {
        let before = self.maps.loading();
        self.maps.handle_instance_status(now_us, status, loader, events)?;
        if self.maps.loading() != before {
            self.held = None;
        }
        Ok(())
    }

    /// Takes an instance's map if it has loaded, and then what has waited for it.
    pub fn finish_load(
        &mut self,
        now_us: u64,
        loader: &mut Loader,
        events: &mut Events<G>,
    ) -> Result<(), DisconnectReason> {
        self.maps.finish_load(now_us, loader)?;
        if let Some(held) = self.held.take_if(|_| self.maps.loading().is_none()) {
            for (view, first, bodies) in held.into_batches() {
                self.handle_reliables(now_us, view, first, bodies, events);
            }
        }
        Ok(())
    }

    pub fn handle_datagram(&mut self, now_us: u64, bytes: &[u8], events: &mut Events<G>) {
        if self.is_loading() {
            return;
        }
        let is_sync = bytes.first() == Some(&full_sync::KIND);
        let outcome = if !is_sync {
            self.handle_snapshot(now_us, bytes, events)
        } else if const { G::AVATAR.is_some() } {
            self.handle_sync_datagram(now_us, bytes, events)
        } else {
            Err(ReceiveError::Stale)
        };
        if outcome.is_err_and(|error| error != ReceiveError::Stale) {
            self.stats.hash_mismatches += 1;
            if is_sync && let Some(receiver) = self.view.receiver() {
                self.view.abandon_as_desynced(receiver.view());
            }
        }
    }

    pub fn handle_reliables(
        &mut self,
        now_us: u64,
        view: u8,
        first: u64,
        bodies: Vec<Bytes>,
        events: &mut Events<G>,
    ) {
        if self.is_loading() {
            return HeldReliables::push(&mut self.held, now_us, view, first, bodies);
        }
        for body in &self.view.handle_reliables(view, first, bodies) {
            if self.maps.announced().mode() == Mode::State {
                self.handle_reliable(view, body, events);
            } else if const { G::AVATAR.is_some() }
                && !self.maps.is_in_doubt()
                && self.handle_sync_message(view, body, events).is_err()
            {
                self.stats.hash_mismatches += 1;
                self.view.abandon_as_desynced(view);
            }
        }
    }

    /// Moves the clocks on, and tells the game what has come due.
    pub fn handle_time(&mut self, now_us: u64, elapsed_us: u64, events: &mut Events<G>) {
        if !self.maps.is_changing() {
            self.world.release_early_events();
        }
        let Some(player) = &mut self.player else { return };
        let (mode, clocks) = (self.maps.current().mode(), player.clocks_mut());
        let newest = match self.view.receiver() {
            Some(receiver) if mode != Mode::State => receiver.world().tick(),
            _ => self.view.tick(),
        };
        clocks.advance(now_us, elapsed_us, newest);
        let drawn = match mode {
            // The others are predicted too, so they are drawn as the player is: between the last two inputs.
            Mode::Rollback => {
                SubTick(((clocks.input_time(now_us) - 1.0) * SubTick::TICK as f64) as u64)
            }
            _ => clocks.render_time(),
        };
        let viewpoint = (&**self.maps.current().game(), clocks.newest().pos);
        self.world.play(now_us, drawn, self.view.barrier(), viewpoint, events);
    }

    /// Asks the game for the inputs that are due, and returns a packet if one is to be sent.
    pub fn make_packet(
        &mut self,
        now_us: u64,
        callback: &mut dyn FnMut(&Sight<'_, G>) -> G::Input,
    ) -> Option<Bytes> {
        if self.is_loading() {
            // Inputs would move the player on a map that they cannot see, and would start a match.
            self.inputs.forget();
            let reset = self.held.as_ref().and_then(|held| held.reset(now_us));
            return self.inputs.poll_packet(now_us, reset.or(self.view.ack(now_us)));
        }
        let InGame { maps, view, world, solids, player, inputs, input_forms, stats, .. } = self;
        if let Some(player) = player {
            let (game, version) = (&**maps.current().game(), view.version());
            let chooser = InputChooser { game, forms: input_forms, version, callback };
            let predictor = &mut predictor(maps.current(), view, solids, world.me());
            player.make_inputs(now_us, chooser, predictor, (world, solids), inputs, stats);
        }
        inputs.poll_packet(now_us, view.ack(now_us))
    }

    fn handle_snapshot(
        &mut self,
        now_us: u64,
        bytes: &[u8],
        events: &mut Events<G>,
    ) -> Result<(), ReceiveError> {
        if self.maps.is_changing() && self.view.awaits_reliables(bytes) {
            return Ok(());
        }
        let snapshot =
            self.view.handle_snapshot(now_us, bytes, self.maps.announced().instance())?;
        let tick = snapshot.arrival.header.tick;
        if snapshot.opened {
            if self.maps.is_changing() {
                self.solids.clear();
            }
            self.solids.begin_view(tick);
            self.world.change_map(&mut self.maps, events);
        }
        self.solids.follow(self.maps.current().game(), self.view.changes());
        self.solids.end_snapshot(tick, snapshot.applied.complete);
        let truth = self.motion_in(&snapshot);
        let is_new_tick = self.handle_arrival(now_us, &snapshot.arrival, truth.as_ref(), events);
        if is_new_tick && let Some(truth) = truth {
            self.reconcile(now_us, truth, snapshot.arrival.header.input_ack.applied);
        }
        self.world.handle_snapshot(now_us, &snapshot, &mut self.view, events);
        if self.player.as_ref().is_some_and(|player| player.clocks().has_just_resumed(now_us)) {
            self.stats.resume_bytes += bytes.len() as u64;
        }
        Ok(())
    }

    /// The player's motion at a snapshot's tick, if the mirror has it, and their carrier too.
    fn motion_in(&self, snapshot: &Snapshot) -> Option<Motion<G::Predicted>> {
        let own = self.view.mirror()?.motion().filter(|_| snapshot.applied.own_known)?.latest();
        let tick = snapshot.arrival.header.tick;
        let motion = Motion { tick, body: own.body_at(tick), predicted: own.state.clone() };
        self.position_in_world(&motion).map(|_| motion)
    }

    /// Where the server has the player, who may be riding.
    fn position_in_world(&self, truth: &Motion<G::Predicted>) -> Option<Vec3> {
        let Some(carrier) = truth.body.frame.carrier() else { return Some(truth.body.pos) };
        match self.view.mirror() {
            Some(_) => Some(self.solids.pose(carrier, truth.tick)?.to_world(truth.body).pos),
            None => Some(self.view.receiver()?.world().entity(self.world.me())?.body().pos),
        }
    }

    fn handle_sync_datagram(
        &mut self,
        now_us: u64,
        bytes: &[u8],
        events: &mut Events<G>,
    ) -> Result<(), ReceiveError> {
        let instance = self.maps.announced().instance();
        let (arrival, opened) = self.view.handle_sync_datagram(now_us, bytes, instance)?;
        let receiver = self.view.running_receiver().expect("it has taken a datagram");
        if opened {
            self.solids.clear();
            self.world.change_map(&mut self.maps, events);
            self.world.begin_sync_view(receiver.world().tick(), events);
        }
        let truth = self.world.apply_confirmed(receiver, opened, self.maps.current())?;
        self.handle_arrival(now_us, &arrival, truth.as_ref(), events);
        self.world.end_sync_datagram(events);
        if let Some(truth) = truth {
            // The input ack counts back from the datagram's tick, and the confirmed tick may be earlier.
            // Ticks that are shifted in from beyond the ack count as applied.
            let age = arrival.header.tick.since(truth.tick).min(32) as u32;
            self.reconcile(now_us, truth, !(!arrival.header.input_ack.applied).unbounded_shr(age));
        }
        if self.maps.current().mode() == Mode::Rollback
            && let Some(receiver) = self.view.receiver()
        {
            self.world.follow(receiver);
        }
        Ok(())
    }

    /// Steers the clocks by a datagram of any mode, and says whether it is of a new tick.
    fn handle_arrival(
        &mut self,
        now_us: u64,
        arrival: &Arrival,
        truth: Option<&Motion<G::Predicted>>,
        events: &mut Events<G>,
    ) -> bool {
        if let Some(truth) = truth {
            self.world.handle_motion();
            if self.player.is_none() {
                let clocks = Clocks::new(
                    self.welcome.world,
                    now_us,
                    arrival,
                    self.position_in_world(truth).unwrap_or(truth.body.pos),
                    self.welcome_us,
                );
                self.player = Some(LocalPlayer::new(clocks, truth.clone()));
            }
        }
        let Some(player) = &mut self.player else { return false };
        let (resync, clocks) = (self.world.wants_resync(), player.clocks_mut());
        let new_tick =
            clocks.handle_arrival(now_us, arrival, resync, &mut self.inputs, &mut self.stats);
        let Some(new_tick) = new_tick else { return false };
        if resync {
            self.world.begin_resync(now_us, arrival.header.tick);
        }
        if new_tick.resumed {
            events.push(ClientEvent::Resumed);
        }
        if new_tick.handoff {
            events.push(ClientEvent::Handoff(arrival.zone));
        }
        true
    }

    fn reconcile(&mut self, now_us: u64, truth: Motion<G::Predicted>, applied: u32) {
        let pos = self.position_in_world(&truth);
        let InGame { maps, view, world, solids, player, stats, .. } = self;
        let player = player.as_mut().expect("the first motion creates the player");
        if let Some(pos) = pos {
            player.clocks_mut().set_server_position(pos);
        }
        let predictor = &mut predictor(maps.current(), view, solids, world.me());
        let carriers = Carriers { others: world.others(), solids };
        player.reconcile(now_us, predictor, truth, applied, &carriers, stats);
    }

    fn handle_reliable(&mut self, view: u8, body: &[u8], events: &mut Events<G>) {
        // Another view's states are of no use, and may be of another client version.
        if reliable::is_state(body) && self.view.mirror().is_none_or(|mirror| mirror.view() != view)
        {
            return;
        }
        match ReliableMessage::<G>::decode(body, self.view.version()) {
            Ok((sent, ReliableMessage::Event { id, source, event })) => {
                let source = source.map(|source| (source, sent));
                self.world.handle_event(Incoming { id, event, source }, &self.maps);
            }
            // A notice that was not acknowledged in time comes again in the next view.
            Ok((tick, ReliableMessage::Missed(counts))) if tick > self.last_notice => {
                self.last_notice = tick;
                for &(entity, count) in &counts {
                    self.report_missed(entity, count, events);
                }
            }
            Ok((_, message)) => self.view.apply_reliable(view, message),
            Err(_) => {
                self.stats.hash_mismatches += 1;
                // No baseline depends on an event, so the view can go on without one.
                match EventId::of_reliable(body) {
                    Some(id) => self.report_missed(Some(id.entity), 1, events),
                    None => self.view.abandon_mirror_of(view),
                }
            }
        }
        self.solids.follow(self.maps.current().game(), self.view.changes());
        self.world.apply_changes(&mut self.view, events);
    }

    fn report_missed(&mut self, entity: Option<EntityId>, count: u64, events: &mut Events<G>) {
        self.stats.events_missed = self.stats.events_missed.saturating_add(count);
        events.push(ClientEvent::EventsMissed { entity, count });
    }

    fn handle_sync_message(
        &mut self,
        view: u8,
        body: &[u8],
        events: &mut Events<G>,
    ) -> Result<(), ReceiveError> {
        match (SyncMessage::<G>::decode(body)?, self.view.receiver_of(view)) {
            (SyncMessage::Opening, _) => self.view.open_sync(view, self.maps.announced(), body)?,
            (SyncMessage::TickLog, Some(receiver)) => receiver.handle_tick_log(body)?,
            (SyncMessage::Checkpoint, Some(receiver)) => receiver.handle_checkpoint(body)?,
            (SyncMessage::TickLog | SyncMessage::Checkpoint, None) => {}
            (SyncMessage::Event, _) => self.handle_reliable(view, body, events),
            (SyncMessage::Spectator(state), _) => self.world.handle_spectator(state, events),
        }
        Ok(())
    }
}

/// What predicts the player's entity on a map.
fn predictor<'a, G: Game>(
    map: &'a LoadedMap<G>,
    view: &'a mut View<G>,
    solids: &'a KnownSolids<G>,
    me: EntityId,
) -> Predictor<'a, G> {
    match (map.mode(), view.running_receiver()) {
        (Mode::Lockstep, _) if map.is_spectating() => Predictor::Still,
        (Mode::Rollback, Some(receiver)) => Predictor::World(receiver, me),
        (Mode::Lockstep, Some(receiver)) => Predictor::Lockstep(receiver.world(), me),
        _ => Predictor::Map(map.game(), map.info().layout().bounds(), solids),
    }
}
