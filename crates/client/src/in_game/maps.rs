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

pub struct Maps<G: Game> {
    /// The open world's map, which stays loaded.
    open_world: LoadedMap<G>,
    current: LoadedMap<G>,
    /// A map that is announced and not yet reached.
    next: Option<LoadedMap<G>>,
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
        self.next.is_some()
    }

    pub fn arrived(&self) -> Tick {
        self.arrived
    }

    pub fn set_arrived(&mut self, tick: Tick) {
        self.arrived = tick;
    }

    pub fn handle_instance_status(
        &mut self,
        status: InstanceStatus,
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
        } else {
            self.next = Some(self.load(instance)?);
        }
        Ok(())
    }

    fn load(&self, instance: Option<InstanceInfo>) -> Result<LoadedMap<G>, DisconnectReason> {
        let LoadedMap { game, info, .. } = &self.open_world;
        let Some(InstanceInfo {
            kind, size_m, visit, map_hash, whole_fingerprint, ref data, ..
        }) = instance
        else {
            return Ok(LoadedMap { game: game.clone(), info: *info, instance });
        };
        if visit.mode != Mode::State && whole_fingerprint != full_sync::fingerprint::<G>() {
            return Err(DisconnectReason::UpdateRequired);
        }
        let info = info.of_instance(kind, visit.seed, size_m).ok();
        let info = info.and_then(|info| info.with_saved_data(data));
        let info = info.ok_or(DisconnectReason::Malformed)?;
        match G::load(&info) {
            Ok(game) if game.map_hash() == map_hash => {
                Ok(LoadedMap { game: Arc::new(game), info, instance })
            }
            _ => Err(DisconnectReason::MapMismatch),
        }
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
