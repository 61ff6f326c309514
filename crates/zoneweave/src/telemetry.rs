//! Logs and metrics from game code. Only a server keeps them, and only on a hook's first run.

use std::fmt::Display;

use crate::{Game, Zone};

/// How much a line of the log matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LogLevel {
    /// Left out unless the operator asks for it.
    Debug,
    /// An ordinary event.
    Info,
    /// Something that the game did not expect.
    Warn,
    /// Something that an operator must look at.
    Error,
}

impl<G: Game> Zone<'_, G> {
    /// Writes a line to the node's log, with the zone, the tick and `me`'s id. Pass `format_args!(..)`, which
    /// costs nothing when the line is dropped. A zone keeps 50 lines of each level a second, of 1 KiB each.
    #[doc(alias("tracing", "print"))]
    pub fn log(&mut self, level: LogLevel, text: impl Display) {
        self.host.log(self.context.tick, level, &text);
    }

    /// Adds to the counter `zoneweave_game_NAME_total`. A name has 1 to 64 of the characters `a-z`, `0-9`
    /// and `_`. A hook that is undone counts nothing, but one that a crash makes run again counts twice.
    /// For exact figures use [`record`](Zone::record).
    #[doc(alias("metric", "counter"))]
    pub fn count(&mut self, name: &'static str, amount: u64) {
        self.host.count(name, amount);
    }

    /// Adds a value to the histogram `zoneweave_game_NAME`. See [`count`](Zone::count).
    #[doc(alias("metric", "histogram"))]
    pub fn observe(&mut self, name: &'static str, value: u64) {
        self.host.observe(name, value);
    }
}
