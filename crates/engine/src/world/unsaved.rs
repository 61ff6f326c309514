//! The changes that commits leave out, and when they are saved after all.

use zoneweave::internal::EntityAccess;
use zoneweave::{Clock, Game, Rect, Vec3};

use super::World;
use crate::dirty::Dirty;
use crate::sight_mm;

/// The players on one square of this size count as one, so that a crowd costs no more than its ground.
const SQUARE_MM: i32 = 1 << 14;

impl<G: Game> World<G> {
    /// After [`finish`](World::finish), has the drift saved that a player may see, so that a crash moves
    /// nothing back far before their eyes. `is_watched` says that there are players within
    /// [`Game::SIGHT_MM`] of this zone. `onlookers` is ground that may have players of whom it has no ghosts.
    pub fn save_drift_in_sight(
        &mut self,
        view_radius_mm: i32,
        is_watched: bool,
        onlookers: &[Rect],
    ) {
        self.save_timed_drift();
        if !is_watched && onlookers.is_empty() && self.public_world.players().next().is_none() {
            return;
        }
        let mut squares = None;
        for index in 0..self.drifting.len() {
            let Some(key) = self.residents.key_of(self.drifting[index]) else { continue };
            if self.dirty.level(key) != Dirty::Unsaved {
                continue;
            }
            let public_world = &self.public_world;
            let is_far_seen = G::SIGHT_MM > view_radius_mm
                && self.residents.slot(key).is_some_and(|slot| {
                    let ask = || sight_mm(&*self.game, public_world, slot, view_radius_mm);
                    public_world.watch(slot, ask) > view_radius_mm
                });
            let squares = squares.get_or_insert_with(|| {
                let slots = public_world.players().filter_map(|one| public_world.slot_of(one.id));
                distinct_squares(slots.map(|slot| public_world.anchor(slot)).collect())
            });
            let pos = self.residents[self.carrier_key(key).unwrap_or(key)].body().pos;
            let range_mm = view_radius_mm.saturating_add(SQUARE_MM);
            if is_far_seen
                || onlookers.iter().any(|ground| ground.clamp(pos).within(range_mm, pos))
                || squares.iter().any(|middle| middle.within(range_mm, pos))
            {
                self.set_dirty(key, Dirty::Moved);
            }
        }
    }

    /// Has the drift saved of those with a timer in game time. The store knows how far that time got, so a
    /// crash would otherwise take back the way but not the time, and the timer would fire short of its place.
    fn save_timed_drift(&mut self) {
        if !self.counts_game_time() {
            return;
        }
        for index in 0..self.drifting.len() {
            if let Some(key) = self.residents.key_of(self.drifting[index])
                && self.dirty.level(key) == Dirty::Unsaved
                && self.residents[key].data().fields.timers.iter().any(|it| it.clock == Clock::Game)
            {
                self.set_dirty(key, Dirty::Moved);
            }
        }
    }

    /// Has all that commits have left out saved by the next. Call it before a zone's last commit.
    pub fn mark_unsaved_dirty(&mut self) {
        for key in self.residents.keys() {
            if self.dirty.level(key) == Dirty::Unsaved {
                self.set_dirty(key, Dirty::Changed);
            }
        }
    }
}

/// The middle of each square that has any of these positions.
fn distinct_squares(mut positions: Vec<Vec3>) -> Vec<Vec3> {
    let middle = |mm: i32| mm & -SQUARE_MM | (SQUARE_MM / 2);
    for pos in &mut positions {
        *pos = Vec3::new(middle(pos.x), middle(pos.y), 0);
    }
    positions.sort_unstable_by_key(|pos| (pos.x, pos.y));
    positions.dedup();
    positions
}
