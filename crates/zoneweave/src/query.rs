//! What a named entity can do while it answers a client's query.

use crate::{Game, PlayerId, Tick, WorldInfo, Zone};

/// What [`Game::query`] has in place of a [`Zone`]. Nothing that it can do is stored.
pub struct Query<'a, G: Game> {
    pub(crate) zone: Zone<'a, G>,
    pub(crate) player: PlayerId,
}

impl<'a, G: Game> Query<'a, G> {
    /// Whose client asks.
    pub fn player(&self) -> PlayerId {
        self.player
    }

    /// See [`Zone::tick`].
    pub fn tick(&self) -> Tick {
        self.zone.tick()
    }

    /// See [`Zone::world`].
    pub fn world(&self) -> &'a WorldInfo {
        self.zone.world()
    }

    /// See [`Zone::unix_time_ms`].
    pub fn unix_time_ms(&self) -> u64 {
        self.zone.unix_time_ms()
    }

    /// Shows an event to the entity's subscribers, such as a line of chat.
    #[doc(alias = "publish")]
    pub fn emit(&mut self, event: G::Event) {
        self.zone.emit(event);
    }
}
