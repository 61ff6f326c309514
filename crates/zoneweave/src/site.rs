//! What the hooks of a whole zone can do.

use std::fmt::Display;

use crate::internal::SiteHost;
use crate::ledger::save_entry;
use crate::{Entity, EntityId, Game, LogLevel, Rect, Rng, SendError, Spawn, State, Tick, ZoneId};

/// A zone or an instance, as [`Game::populate`], [`Game::patch`] and [`Game::loaded`] see it.
pub struct Site<'a, G: Game> {
    pub(crate) host: &'a mut (dyn SiteHost<G> + 'a),
    pub(crate) entities: &'a [&'a Entity<G>],
    pub(crate) zone: ZoneId,
    pub(crate) rect: Rect,
    pub(crate) tick: Tick,
    pub(crate) rng: Rng,
}

impl<'a, G: Game> Site<'a, G> {
    /// Which zone it is.
    pub fn zone(&self) -> ZoneId {
        self.zone
    }

    /// Its ground.
    pub fn rect(&self) -> Rect {
        self.rect
    }

    /// The tick that is being run.
    pub fn tick(&self) -> Tick {
        self.tick
    }

    /// Random numbers that clients cannot foresee, except in rollback and lockstep. They depend only on
    /// the world, the zone, the hook and a patch's version. So `loaded` draws the same ones each time.
    pub fn rng(&mut self) -> &mut Rng {
        &mut self.rng
    }

    /// The zone's entities, other than players, as they were when this hook began. Those that have walked
    /// in from other zones are among them, and those that have walked out are not.
    pub fn entities(&self) -> impl Iterator<Item = &'a Entity<G>> + use<'a, G> {
        self.entities.iter().copied()
    }

    /// Makes an entity.
    ///
    /// In [`Game::loaded`], and for a transient entity in [`Game::patch`], the position is its *spawn point*.
    /// While the entity that this zone last made there lives, in any zone, none is made and its id is given.
    /// Several spawns at one position are told apart by their order in the hook.
    pub fn spawn(&mut self, spawn: Spawn<G>) -> EntityId {
        self.host.spawn(spawn).unwrap_or(EntityId::NOBODY)
    }

    /// Sends mail to one of the zone's entities, so that it changes or despawns itself. The mail comes as if
    /// from that entity, as soon as this hook returns, and so before the next patch.
    pub fn send(&mut self, to: EntityId, mail: G::Mail) -> Result<(), SendError> {
        self.host.send(to, mail)
    }

    /// As [`Zone::record`](crate::Zone::record), for no entity. It is never refused for lack of room.
    pub fn record(&mut self, entry: impl State) {
        self.host.record(self.tick, save_entry(entry));
    }

    /// See [`Zone::log`](crate::Zone::log).
    pub fn log(&mut self, level: LogLevel, text: impl Display) {
        self.host.log(self.tick, level, &text);
    }
}
