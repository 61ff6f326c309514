//! The map that the player is on: the world's, or an instance's.
//!
//! The server first announces a change, and the client makes it with the first snapshot from there.
//! So the map, the player and the others all change in one poll.

use std::sync::Arc;

use zoneweave::{Game, Mode, Return, Tick, Visit, WorldInfo, ZoneId};
use zoneweave_wire::{DisconnectReason, InstanceInfo, InstanceStatus, full_sync};

use crate::ClientEvent;
use crate::events::Events;

pub struct LoadedMap<G: Game> {
    pub game: Arc<G>,
    pub info: WorldInfo,
    inside: Option<InstanceInfo>,
}

impl<G: Game> LoadedMap<G> {
    pub fn visit(&self) -> Option<Visit> {
        self.inside.map(|inside| inside.visit)
    }

    pub fn mode(&self) -> Mode {
        self.visit().map_or(Mode::State, |visit| visit.mode)
    }

    pub fn has_avatar(&self) -> bool {
        self.visit().is_some_and(|visit| visit.mode != Mode::State && visit.slot.is_some())
    }

    pub fn instance(&self) -> Option<ZoneId> {
        self.inside.map(|inside| inside.zone)
    }
}

pub struct Maps<G: Game> {
    /// The open world's.
    pub map: (Arc<G>, WorldInfo),
    pub here: LoadedMap<G>,
    /// One that is announced and not yet reached.
    next: Option<LoadedMap<G>>,
    /// When the player last changed maps, as far as is known. Earlier events are of another map.
    pub arrived: Tick,
    /// The last return that was announced, and whether the game has been told.
    back: (Tick, Return, bool),
}

impl<G: Game> Maps<G> {
    pub fn new(game: G, info: WorldInfo) -> Self {
        let game = Arc::new(game);
        let here = LoadedMap { game: game.clone(), info, inside: None };
        Maps {
            map: (game, info),
            here,
            next: None,
            arrived: Tick(0),
            back: (Tick(0), Return::Lost, true),
        }
    }

    /// The one that new views are of.
    pub fn announced(&self) -> &LoadedMap<G> {
        self.next.as_ref().unwrap_or(&self.here)
    }

    pub fn handle_instance_status(
        &mut self,
        instance_status: InstanceStatus,
        events: &mut Events<G>,
    ) -> Result<(), DisconnectReason> {
        let inside = match instance_status {
            InstanceStatus::Inside(inside) => Some(inside),
            InstanceStatus::Back(tick, why) if tick != self.back.0 => {
                self.back = (tick, why, false);
                None
            }
            _ => None,
        };
        let zone = inside.map(|inside| inside.zone);
        if zone == self.here.instance() {
            let start = self.here.visit().and_then(|visit| visit.start);
            (self.here.inside, self.next) = (inside, None);
            self.tell_start(start, events);
            if zone.is_none() && !self.back.2 {
                self.tell_return(events);
            }
        } else if let Some(next) = self.next.as_mut().filter(|next| next.instance() == zone) {
            next.inside = inside;
        } else {
            self.next = Some(self.load(inside)?);
        }
        Ok(())
    }

    fn load(&self, inside: Option<InstanceInfo>) -> Result<LoadedMap<G>, DisconnectReason> {
        let Some(InstanceInfo { kind, size_m, visit, map_hash, whole_fingerprint: theirs, .. }) =
            inside
        else {
            return Ok(LoadedMap { game: self.map.0.clone(), info: self.map.1, inside });
        };
        if visit.mode != Mode::State && theirs != full_sync::fingerprint::<G>() {
            return Err(DisconnectReason::UpdateRequired);
        }
        let info = self
            .map
            .1
            .of_instance(kind, visit.seed, size_m)
            .map_err(|_| DisconnectReason::Malformed)?;
        let game = G::load(&info).ok().filter(|game| game.map_hash() == map_hash);
        Ok(LoadedMap { game: Arc::new(game.ok_or(DisconnectReason::MapMismatch)?), info, inside })
    }

    pub fn is_moving(&self) -> bool {
        self.next.is_some()
    }

    /// Goes to the one that is announced.
    pub fn arrive(&mut self, events: &mut Events<G>) {
        let Some(next) = self.next.take() else { return };
        if std::mem::replace(&mut self.here, next).inside.is_some() || !self.back.2 {
            self.tell_return(events);
        }
        self.here
            .visit()
            .into_iter()
            .for_each(|visit| events.push(ClientEvent::EnteredInstance(visit)));
        self.tell_start(None, events);
    }

    /// A zone that restarts at that very moment no longer knows the reason.
    fn tell_return(&mut self, events: &mut Events<G>) {
        let told = std::mem::replace(&mut self.back.2, true);
        events.push(ClientEvent::Returned(if told { Return::Lost } else { self.back.1 }));
    }

    fn tell_start(&self, known: Option<Tick>, events: &mut Events<G>) {
        if let Some(visit) =
            self.here.visit().filter(|visit| visit.start.is_some() && known.is_none())
        {
            events.push(ClientEvent::MatchStarting(visit));
        }
    }
}
