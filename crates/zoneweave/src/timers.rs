//! Mail that an entity sends to its own future. It is saved with the entity, so it goes where that goes.

use crate::{Entity, Game, State, Tick, Zone};

const MAX_TIMERS: usize = 256;

/// Which time a timer counts.
#[derive(State, Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Clock {
    /// Time in which the entity is in a running zone. It stops while its player is offline and while
    /// the world is down. Use it for a buff that prediction need not follow.
    Game,
    /// Real time. A timer that fell due while its entity was away fires when that is back. Use it for
    /// a daily reward.
    Wall,
}

/// The entity has 256 timers already, so this one was not set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("an entity has {MAX_TIMERS} timers at most")]
#[non_exhaustive]
pub struct TooManyTimers;

/// The field names are part of the stored format.
#[derive(State, Clone, Debug, PartialEq)]
pub(crate) struct Timer<M> {
    due: Tick,
    clock: Clock,
    pub mail: M,
}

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
        if me.fields.timers.len() >= MAX_TIMERS {
            return Err(TooManyTimers);
        }
        me.add_timer(self.tick() + self.world().ticks(millis).max(1), clock, mail);
        Ok(())
    }
}

impl<G: Game> Entity<G> {
    /// Its timers, soonest first, each with the tick at which it is now expected.
    pub fn timers(&self) -> impl Iterator<Item = (Tick, &G::Mail)> {
        self.fields.timers.iter().map(|timer| (timer.due, &timer.mail))
    }

    /// Cancels the timers whose mail is chosen.
    pub fn cancel_timers(&mut self, mut chosen: impl FnMut(&G::Mail) -> bool) {
        let cancelled = self.timers_mut().extract_if(.., |timer| chosen(&timer.mail)).count();
        self.marks.changed |= cancelled > 0;
    }

    fn timers_mut(&mut self) -> &mut Vec<Timer<G::Mail>> {
        if let Some(undo) = &mut self.undo {
            undo.timers.get_or_insert_with(|| self.fields.timers.clone());
        }
        &mut self.fields.timers
    }

    pub(crate) fn add_timer(&mut self, due: Tick, clock: Clock, mail: G::Mail) {
        let timers = self.timers_mut();
        timers.insert(timers.partition_point(|timer| timer.due <= due), Timer { due, clock, mail });
        self.marks.changed = true;
    }

    /// Notes that its zone ran until this tick, though it may have had no cause to save the entity.
    #[doc(hidden)]
    pub fn ran_until(&mut self, tick: Tick) {
        self.fields.stepped = self.fields.stepped.max(tick);
    }

    pub(crate) fn next_due(&self) -> Option<Tick> {
        self.fields.timers.first().map(|timer| timer.due).into_iter().chain(self.fields.wake).min()
    }

    pub(crate) fn game_time_until(&self) -> Tick {
        self.fields
            .timers
            .iter()
            .rfind(|timer| timer.clock == Clock::Game)
            .map_or(Tick(0), |timer| timer.due)
    }

    pub(crate) fn take_due_timer(&mut self, tick: Tick) -> Option<(Clock, G::Mail)> {
        let due = !self.marks.despawn && self.fields.timers.first()?.due <= tick;
        self.marks.changed |= due;
        due.then(|| self.fields.timers.remove(0)).map(|timer| (timer.clock, timer.mail))
    }

    /// Adds another's timers to its own, even past the limit, as they may carry something of value.
    pub(crate) fn adopt_timers(&mut self, other: &Entity<G>) {
        self.timers_mut().extend_from_slice(&other.fields.timers);
        self.fields.timers.sort_by_key(|timer| timer.due);
    }

    /// Allows for ticks in which it did not run, and says whether that changed it.
    pub(crate) fn delay_game_timers(&mut self, ticks: u64) -> bool {
        let timers = self.fields.timers.iter_mut().filter(|timer| timer.clock == Clock::Game);
        let delayed = timers.map(|timer| timer.due = timer.due + ticks).count() > 0;
        self.fields.timers.sort_by_key(|timer| timer.due);
        delayed
    }
}
