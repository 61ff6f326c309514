//! What a named entity can do while it answers a client's query.

use std::fmt::Display;

use crate::{Game, LogLevel, PlayerId, Tick, WorldInfo, Zone};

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

    /// See [`Zone::log`].
    pub fn log(&mut self, level: LogLevel, text: impl Display) {
        self.zone.log(level, text);
    }

    /// See [`Zone::count`].
    pub fn count(&mut self, name: &'static str, amount: u64) {
        self.zone.count(name, amount);
    }

    /// See [`Zone::observe`].
    pub fn observe(&mut self, name: &'static str, value: u64) {
        self.zone.observe(name, value);
    }
}
