//! The map that the player is on: the open world's, or an instance's.
//!
//! The server first announces a change of map, and the client makes it with the first snapshot from
//! there. So the map, the player and the other entities all change in one poll.
//!
//! An instance's map may differ from the client's. Unless the client's game settles that by accepting it, the
//! map is *in doubt*, and the client asks the instance until that accepts, ends the session or puts it out.
//!
//! When the world grows, its map is loaded again, and the player plays on the old one meanwhile.

use std::sync::Arc;

use zoneweave::internal::WorldInfoExt;
use zoneweave::{Game, Mode, Return, Tick, Visit, WorldInfo, ZoneId};
use zoneweave_wire::{ClientMessage, DisconnectReason, InstanceInfo, InstanceStatus, full_sync};

use crate::events::Events;
use crate::loader::{Load, Loader};
use crate::{ClientEvent, MS};

/// The question about a map in doubt, or its answer, can be lost between the gateway and the instance.
const ASK_AGAIN_US: u64 = 500 * MS;

pub struct LoadedMap<G: Game> {
    game: Arc<G>,
    map_hash: u64,
    info: WorldInfo,
    /// `None` in the open world.
    instance: Option<InstanceInfo>,
}

impl<G: Game> LoadedMap<G> {
    pub fn game(&self) -> &Arc<G> {
        &self.game
    }

    pub fn info(&self) -> &WorldInfo {
        &self.info
    }

    pub fn visit(&self) -> Option<Visit> {
        Some(self.instance.as_ref()?.visit)
    }

    pub fn mode(&self) -> Mode {
        self.visit().map_or(Mode::State, |visit| visit.mode)
    }

    pub fn is_spectating(&self) -> bool {
        self.visit().is_some_and(|visit| visit.slot.is_none())
    }

    pub fn has_avatar(&self) -> bool {
        self.mode() != Mode::State && !self.is_spectating()
    }

    /// The instance's zone.
    pub fn instance(&self) -> Option<ZoneId> {
        Some(self.instance.as_ref()?.zone)
    }
}

struct LoadingMap<G> {
    info: WorldInfo,
    instance: InstanceInfo,
    load: Load<G>,
}

pub struct Maps<G: Game> {
    /// The open world's map, which stays loaded.
    open_world: LoadedMap<G>,
    /// The open world's map at a larger size, while that loads.
    growing: Option<(WorldInfo, Load<G>)>,
    current: LoadedMap<G>,
    /// A map that is announced and not yet reached.
    next: Option<LoadedMap<G>>,
    /// A map that is to become the next one.
    loading: Option<LoadingMap<G>>,
    /// The same, once it has loaded and for as long as it is in doubt.
    loaded: Option<LoadedMap<G>>,
    /// An instance that has accepted the client's map, and the hash of its own at the time.
    accepted: Option<(ZoneId, u64)>,
    /// When to ask about a map in doubt.
    ask_us: u64,
    /// When the player last changed maps, as far as is known. Earlier events are of another map.
    arrived: Tick,
    /// The tick of the last return to the open world that was announced, by which a repeat is known.
    returned: Tick,
    /// The reason for that return, until the game has been told.
    unreported_return: Option<Return>,
}

impl<G: Game> Maps<G> {
    pub fn new((game, map_hash): (G, u64), info: WorldInfo) -> Self {
        let game = Arc::new(game);
        Maps {
            open_world: LoadedMap { game: game.clone(), map_hash, info, instance: None },
            current: LoadedMap { game, map_hash, info, instance: None },
            growing: None,
            next: None,
            loading: None,
            loaded: None,
            accepted: None,
            ask_us: 0,
            arrived: Tick(0),
            returned: Tick(0),
            unreported_return: None,
        }
    }

    pub fn current(&self) -> &LoadedMap<G> {
        &self.current
    }

    pub fn open_world(&self) -> &LoadedMap<G> {
        &self.open_world
    }

    /// The map that new views are of.
    pub fn announced(&self) -> &LoadedMap<G> {
        self.next.as_ref().unwrap_or(&self.current)
    }

    /// Whether a change of map is announced and not yet made.
    pub fn is_changing(&self) -> bool {
        self.next.is_some() || self.loading().is_some()
    }

    /// The instance whose map is loading, or has loaded and is in doubt.
    pub fn loading(&self) -> Option<ZoneId> {
        let loading = self.loading.as_ref().map(|loading| loading.instance.zone);
        loading.or_else(|| self.loaded.as_ref()?.instance())
    }

    pub fn arrived(&self) -> Tick {
        self.arrived
    }

    pub fn set_arrived(&mut self, tick: Tick) {
        self.arrived = tick;
    }

    pub fn handle_instance_status(
        &mut self,
        now_us: u64,
        status: InstanceStatus,
        loader: &Loader,
        events: &mut Events<G>,
    ) -> Result<(), DisconnectReason> {
        let instance = match status {
            InstanceStatus::Inside(instance) => Some(instance),
            InstanceStatus::Back(tick, why) if tick != self.returned => {
                (self.returned, self.unreported_return) = (tick, Some(why));
                None
            }
            _ => None,
        };
        let zone = instance.as_ref().map(|instance| instance.zone);
        self.loaded.take_if(|loaded| loaded.instance() != zone);
        let loading = self.loading.take().filter(|loading| Some(loading.instance.zone) == zone);
        if zone == self.current.instance() {
            let was_starting = self.current.visit().is_some_and(|visit| visit.start.is_some());
            (self.current.instance, self.next) = (instance, None);
            if !was_starting {
                self.report_start(events);
            }
            if zone.is_none() && self.unreported_return.is_some() {
                self.report_return(events);
            }
        } else if let Some(next) = self.next.as_mut().filter(|next| next.instance() == zone) {
            next.instance = instance;
        } else if let Some(loaded) = &mut self.loaded {
            loaded.instance = instance;
        } else if let Some(instance) = instance {
            let info = self.shape_of(&instance)?;
            let load = loading.map_or_else(|| loader.start(now_us, info), |loading| loading.load);
            self.loading = Some(LoadingMap { info, instance, load });
        } else {
            let LoadedMap { ref game, map_hash, info, .. } = self.open_world;
            self.next = Some(LoadedMap { game: game.clone(), map_hash, info, instance: None });
        }
        Ok(())
    }

    /// The open world at the largest size that the client has been told of.
    fn latest_world(&self) -> WorldInfo {
        self.growing.as_ref().map_or(self.open_world.info, |(info, _)| *info)
    }

    /// Starts to load the open world at this size, unless that is no larger. A gateway may be behind.
    pub fn handle_size(&mut self, now_us: u64, (columns, rows): (u32, u32), loader: &Loader) {
        let known = self.latest_world();
        if let Some(grown) = known.grown_to(columns, rows).ok().filter(|grown| *grown != known) {
            self.growing = Some((grown, loader.start(now_us, grown)));
        }
    }

    /// Puts the larger map in use if it has loaded, and returns its world and its hash.
    pub fn finish_growth(
        &mut self,
        now_us: u64,
        loader: &mut Loader,
    ) -> Result<Option<(WorldInfo, u64)>, DisconnectReason> {
        let Some((info, load)) = self.growing.take_if(|(_, load)| load.is_done(now_us)) else {
            return Ok(None);
        };
        let (game, map_hash) = loader.finish(load)?;
        let game = Arc::new(game);
        let maps = [&mut self.open_world, &mut self.current].into_iter().chain(&mut self.next);
        for map in maps.filter(|map| map.instance.is_none()) {
            *map = LoadedMap { game: game.clone(), map_hash, info, instance: None };
        }
        Ok(Some((info, map_hash)))
    }

    pub fn is_in_doubt(&self) -> bool {
        self.doubt().is_some()
    }

    /// What to send the instance whose map is in doubt, if that is due.
    pub fn poll_question(&mut self, now_us: u64) -> Option<ClientMessage> {
        let question = self.doubt().filter(|_| now_us >= self.ask_us)?;
        self.ask_us = now_us + ASK_AGAIN_US;
        Some(question)
    }

    pub fn handle_accepted(&mut self, zone: ZoneId) {
        if let Some(instance) = self.latest().instance.as_ref().filter(|latest| latest.zone == zone)
        {
            self.accepted = Some((zone, instance.map_hash));
        }
    }

    /// The last map that was announced, of those that have loaded.
    fn latest(&self) -> &LoadedMap<G> {
        self.loaded.as_ref().unwrap_or_else(|| self.announced())
    }

    /// The question about the latest map, if it is in doubt.
    fn doubt(&self) -> Option<ClientMessage> {
        let LoadedMap { game, map_hash, instance, .. } = self.latest();
        let InstanceInfo { zone, map_hash: theirs, visit, .. } = instance.as_ref()?;
        // An instance that moves to another node is loaded again, perhaps from other content. If that fails,
        // its hash is 0 and its players are about to be sent home.
        let has_failed = *theirs == 0 && self.loaded.is_none();
        if theirs == map_hash || has_failed || self.accepted == Some((*zone, *theirs)) {
            return None;
        }
        let accepts = game.accepts_map(*theirs);
        let question = ClientMessage::InstanceMap { zone: *zone, map_hash: *map_hash, accepts };
        (!accepts || visit.mode != Mode::State).then_some(question)
    }

    /// Fails if this client cannot play in the instance.
    fn shape_of(&self, instance: &InstanceInfo) -> Result<WorldInfo, DisconnectReason> {
        let InstanceInfo { kind, size_m, visit, whole_fingerprint, data, .. } = instance;
        let has_same_rules = || {
            (const { G::AVATAR.is_some() }) && *whole_fingerprint == full_sync::fingerprint::<G>()
        };
        if visit.mode != Mode::State && !has_same_rules() {
            return Err(DisconnectReason::UpdateRequired);
        }
        let info = self.open_world.info.of_instance(*kind, visit.seed, *size_m).ok();
        info.and_then(|info| info.with_saved_data(data)).ok_or(DisconnectReason::Malformed)
    }

    /// Makes a map that has loaded the announced one, unless it is in doubt.
    pub fn finish_load(
        &mut self,
        now_us: u64,
        loader: &mut Loader,
    ) -> Result<(), DisconnectReason> {
        if let Some(LoadingMap { info, instance, load }) =
            self.loading.take_if(|loading| loading.load.is_done(now_us))
        {
            let (game, map_hash) = loader.finish(load)?;
            let (game, instance) = (Arc::new(game), Some(instance));
            self.loaded = Some(LoadedMap { game, map_hash, info, instance });
        }
        if self.loaded.is_some() && !self.is_in_doubt() {
            self.next = self.loaded.take();
        }
        Ok(())
    }

    /// Makes the announced map the current one.
    pub fn arrive(&mut self, events: &mut Events<G>) {
        let Some(next) = self.next.take() else { return };
        let left = std::mem::replace(&mut self.current, next);
        let is_back = left.instance.is_some() && self.current.instance.is_none();
        if is_back || self.unreported_return.is_some() {
            self.report_return(events);
        }
        if let Some(visit) = self.current.visit() {
            events.push(ClientEvent::EnteredInstance(visit));
        }
        self.report_start(events);
    }

    /// A zone that restarts just as the player returns to it does not know the reason, and gives none.
    fn report_return(&mut self, events: &mut Events<G>) {
        events.push(ClientEvent::Returned(self.unreported_return.take().unwrap_or(Return::Lost)));
    }

    fn report_start(&self, events: &mut Events<G>) {
        if let Some(visit) = self.current.visit().filter(|visit| visit.start.is_some()) {
            events.push(ClientEvent::MatchStarting(visit));
        }
    }
}
