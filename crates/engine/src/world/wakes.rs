//! Runs `wake`: when its tick has come or a player is near. It also decides whether a wake is saved.

use zoneweave::internal::{EntityAccess, Life, Wake};
use zoneweave::{EntityId, Game, Tick};

use super::World;
use crate::dirty::Dirty;
use crate::hook::{Cause, Hook, HookCall, PlainHook};
use crate::residents::Key;

/// A wake that is farther off than this is saved, so a crash brings none forward by more.
const MAX_UNSAVED_WAIT_MS: u64 = 60_000;

impl<G: Game> World<G> {
    /// Follows a resident's radius and position. Offline players and named entities are near nobody.
    #[inline]
    pub(super) fn update_sleeper(&mut self, key: Key) {
        let fields = &self.residents[key].data().fields;
        let radius_mm = fields.wake.near_mm.filter(|_| self.residents.slot(key).is_some());
        self.sleepers.update(key, fields.body.pos, radius_mm.map(within_reach::<G>));
    }

    /// Wakes the sleepers that had a player near at the end of the last tick, in order of id. That is
    /// the time that their hooks see, for local players and ghosts alike.
    pub(super) fn wake_sleepers(&mut self, tick: Tick) {
        if self.sleepers.is_empty() {
            return;
        }
        let mut woken = Vec::new();
        for player in self.public_world.players() {
            let first = woken.len();
            self.sleepers.around(player.pos, &mut |key, pos| {
                let entity = self.residents[key].data();
                // A hook in this tick may have changed the radius.
                if entity.fields.wake.near_mm.is_some_and(|mm| pos.within(mm.max(0), player.pos))
                    && entity.id != player.id
                    && !self.suspends(key)
                {
                    woken.push((entity.id, key));
                }
            });
            // So the rest of a crowd does not find them again.
            for (_, key) in &woken[first..] {
                self.sleepers.remove(*key);
            }
        }
        sort(&mut woken);
        for (id, key) in woken {
            if self.residents.living(id).is_some() {
                self.run_wake(key, tick);
            }
        }
    }

    /// Runs a resident's wake, which ends both its parts.
    pub(super) fn run_wake(&mut self, key: Key, tick: Tick) {
        let entity = self.residents[key].data_mut();
        let (id, before) = (entity.id, std::mem::take(&mut entity.fields.wake));
        let call = HookCall {
            cause: Cause::Timer,
            // A named entity's record is also its entry in the due index, so it is always saved.
            compares_edits: entity.fields.life == Life::Durable
                && !id.is_named()
                && self.dirty.level(key) < Dirty::Moved,
            ..self.prepare(key, tick)
        };
        let letters_before = self.effects.letters.len() + self.effects.remote.len();
        if self.run(&call, Hook::Plain(PlainHook::Wake)).is_ok() {
            // What a tell does to its receiver is saved, so a wake that came again would do it twice.
            let has_told = self.effects.letters.len() + self.effects.remote.len() > letters_before;
            let next = self.residents[key].data().fields.wake;
            let may_lag = call.compares_edits
                && !has_told
                && stands_in_for(before, next, tick)
                && next
                    .at
                    .is_none_or(|at| at <= tick + self.setting.info.ticks(MAX_UNSAVED_WAIT_MS));
            self.set_dirty(key, if may_lag { Dirty::Unsaved } else { Dirty::Changed });
        } else {
            self.residents[key].data_mut().fields.wake.at = Some(self.retry_tick(tick));
            self.update_timers(key);
            // If the store still has the wake as due, there is nothing to save.
            if before.at.is_none_or(|at| at > tick) {
                self.set_dirty(key, Dirty::Changed);
            }
        }
    }
}

fn within_reach<G: Game>(radius_mm: i32) -> i32 {
    radius_mm.min(G::REACH_MM).max(0)
}

/// Whether an entity that a crash puts back to one wake is sure to wake no later than by the next. The
/// relation is transitive, so it holds for the stored wake however many are left out after it.
///
/// No wake stands in for sleeping for good, since the last would otherwise come again at any later crash.
fn stands_in_for(before: Wake, next: Wake, now: Tick) -> bool {
    let comes_by = |tick| before.at.is_some_and(|at| at <= tick);
    next != Wake::default()
        && (comes_by(now) || (next.at.is_none_or(comes_by) && before.near_mm >= next.near_mm))
}

/// Not generic, so that the sort is not compiled again for each game.
fn sort(woken: &mut [(EntityId, Key)]) {
    woken.sort_unstable();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wake_stands_in_only_for_one_that_cannot_come_sooner() {
        let wake = |at: Option<u64>, near_mm| Wake { at: at.map(Tick), near_mm };
        for (before, next, expected) in [
            (wake(Some(10), None), wake(Some(11), None), true),
            (wake(Some(10), None), wake(None, Some(5)), true),
            (wake(Some(10), None), wake(None, None), false),
            (wake(None, Some(5)), wake(None, Some(5)), true),
            (wake(None, Some(5)), wake(None, Some(6)), false),
            (wake(None, Some(5)), wake(Some(99), Some(5)), false),
            (wake(Some(20), Some(5)), wake(Some(30), Some(4)), true),
            (wake(Some(20), Some(5)), wake(Some(19), None), false),
        ] {
            assert_eq!(stands_in_for(before, next, Tick(10)), expected, "{before:?}, {next:?}");
        }
    }
}
