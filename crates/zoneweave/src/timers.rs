//! Mail that an entity sends to its own future. It is saved with the entity, so it goes where that goes.

use crate::internal::Timer;
use crate::{Entity, Game, State, Zone};

const MAX_TIMERS: usize = 256;

/// Which time a timer counts.
#[derive(State, Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Clock {
    /// Time in which the entity is in a running zone. It stops while its player is offline and while
    /// the world is down. Use it for a buff that prediction need not follow. For a named entity it is
    /// the same as `Wall`.
    Game,
    /// Real time. A timer that fell due while its entity was away fires when that is back. Use it for
    /// a daily reward. A named entity is never away: its timers fire while it rests.
    Wall,
}

/// The entity has 256 timers already, so this one was not set.
#[derive(State, Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("an entity has {MAX_TIMERS} timers at most")]
#[non_exhaustive]
pub struct TooManyTimers;

impl<G: Game> Zone<'_, G> {
    /// Has `mail` come to [`Game::mail`], from `me`, once so many milliseconds have passed on a clock.
    /// It fires exactly once, whatever handoffs and restarts come between. A crash that undoes its
    /// effects has it fire anew, and a crash can lengthen a timer in game time by up to 5 s.
    pub fn set_timer(
        &self,
        me: &mut Entity<G>,
        clock: Clock,
        millis: u64,
        mail: G::Mail,
    ) -> Result<(), TooManyTimers> {
        if me.data.fields.timers.len() >= MAX_TIMERS {
            return Err(TooManyTimers);
        }
        let due = self.tick() + self.world().ticks(millis).max(1);
        let clock = if me.id().is_named() { Clock::Wall } else { clock };
        me.data.add_timer(Timer { due, clock, mail });
        Ok(())
    }
}
