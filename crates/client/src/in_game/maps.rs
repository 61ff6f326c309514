//! The map that the player is on: the open world's, or an instance's.
//!
//! The server first announces a change of map, and the client makes it with the first snapshot from
//! there. So the map, the player and the other entities all change in one poll.

use std::sync::Arc;

use zoneweave::internal::WorldInfoExt;
use zoneweave::{Game, Mode, Return, Tick, Visit, WorldInfo, ZoneId};
use zoneweave_wire::{DisconnectReason, InstanceInfo, InstanceStatus, full_sync};

use crate::ClientEvent;
use crate::events::Events;
use crate::loader::{Load, Loader};

pub struct LoadedMap<G: Game> {
    game: Arc<G>,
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
    current: LoadedMap<G>,
    /// A map that is announced and not yet reached.
    next: Option<LoadedMap<G>>,
    /// A map that is to become the next one.
    loading: Option<LoadingMap<G>>,
    /// When the player last changed maps, as far as is known. Earlier events are of another map.
    arrived: Tick,
    /// The tick of the last return to the open world that was announced, by which a repeat is known.
    returned: Tick,
    /// The reason for that return, until the game has been told.
    unreported_return: Option<Return>,
}

impl<G: Game> Maps<G> {
    pub fn new(game: G, info: WorldInfo) -> Self {
        let game = Arc::new(game);
        Maps {
            open_world: LoadedMap { game: game.clone(), info, instance: None },
            current: LoadedMap { game, info, instance: None },
            next: None,
            loading: None,
            arrived: Tick(0),
            returned: Tick(0),
            unreported_return: None,
        }
    }

    pub fn current(&self) -> &LoadedMap<G> {
        &self.current
    }

    /// The map that new views are of.
    pub fn announced(&self) -> &LoadedMap<G> {
        self.next.as_ref().unwrap_or(&self.current)
    }

    /// Whether a change of map is announced and not yet made.
    pub fn is_changing(&self) -> bool {
        self.next.is_some() || self.loading.is_some()
    }

    /// The instance whose map is loading.
    pub fn loading(&self) -> Option<ZoneId> {
        Some(self.loading.as_ref()?.instance.zone)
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
        if instance.as_ref().is_some_and(|instance| self.has_other_map_of(instance)) {
            return Err(DisconnectReason::MapMismatch);
        }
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
        } else if let Some(instance) = instance {
            let info = self.shape_of(&instance)?;
            let load = loading.map_or_else(|| loader.start(now_us, info), |loading| loading.load);
            self.loading = Some(LoadingMap { info, instance, load });
        } else {
            let LoadedMap { game, info, .. } = &self.open_world;
            self.next = Some(LoadedMap { game: game.clone(), info: *info, instance: None });
        }
        Ok(())
    }

    /// An instance that moves to another node is loaded again, perhaps from other content. If that fails, its
    /// hash is 0 and its players are about to be sent home.
    fn has_other_map_of(&self, new: &InstanceInfo) -> bool {
        let maps = [Some(&self.current), self.next.as_ref()].into_iter().flatten();
        maps.filter_map(|map| map.instance.as_ref())
            .any(|old| old.zone == new.zone && new.map_hash != 0 && old.map_hash != new.map_hash)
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

    /// Makes a map that has loaded the announced one.
    pub fn finish_load(
        &mut self,
        now_us: u64,
        loader: &mut Loader,
    ) -> Result<(), DisconnectReason> {
        if let Some(LoadingMap { info, instance, load }) =
            self.loading.take_if(|loading| loading.load.is_done(now_us))
        {
            let (game, map_hash) = loader.finish(load)?;
            if map_hash != instance.map_hash {
                return Err(DisconnectReason::MapMismatch);
            }
            self.next = Some(LoadedMap { game: Arc::new(game), info, instance: Some(instance) });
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
