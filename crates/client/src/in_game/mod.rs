//! A client that has been welcomed. [`InGame`] owns the parts, and `arrivals.rs` passes each arrival through them:
//!
//! 1. The `view` decodes it against its baselines, and detects a desync.
//! 2. The `local_player` steers its clocks by it, and reconciles its prediction among the `solids`.
//! 3. The `visible_world` queues what has changed for interpolation, and tells the game.
//!
//! The `maps` say which map and sync mode all that is for.
//!
//! Only a game with an [`AVATAR`](Game::AVATAR) can be in rollback or lockstep. Every way into that code tests it
//! in a `const` block, so the client of any other game is compiled without the server's hooks.

mod arrivals;
mod held;
mod local_player;
mod maps;
mod own_state;
mod view;
mod visible_world;

use bytes::Bytes;
use zoneweave::{EntityId, Game, Mode, Own, Ride, Sight, Tick, Vec3, WorldInfo, ZoneId};
use zoneweave_engine::SubTick;
use zoneweave_wire::forms::{ClientRange, FormWriter};
use zoneweave_wire::{
    ClientMessage, DELTA_RESUME_MS, DisconnectReason, InstanceStatus, Resume, Welcome,
};

use self::held::HeldReliables;
use self::local_player::{Carriers, InputChooser, LocalPlayer};
use self::maps::{LoadedMap, Maps};
use self::view::View;
use self::visible_world::VisibleWorld;
use crate::clocks::Newest;
use crate::events::Events;
use crate::input_sender::InputSender;
use crate::interpolation::Interpolator;
use crate::loader::Loader;
use crate::prediction::Predictor;
use crate::solids::KnownSolids;
use crate::{MS, Stats};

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
