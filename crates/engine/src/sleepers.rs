//! The residents that wake when a player is near, by position.
//!
//! Players search for sleepers, so a sleeper with no player around costs nothing. Like the timer queue,
//! this is only an index: the radii are saved in their entities.

use zoneweave::Vec3;

use crate::Grid;
use crate::residents::{Key, make_room};

/// The radii up to this share the first grid.
const FIRST_CLASS_MM: u32 = 1 << 13;

#[derive(Default)]
pub(crate) struct Sleepers {
    /// Each grid has radii up to twice those of the one before. So one sleeper with a long radius does
    /// not widen the search for all the others.
    grids: Vec<Grid>,
    /// By key.
    radii_mm: Vec<Option<i32>>,
}

fn class_of(radius_mm: i32) -> usize {
    radius_mm.unsigned_abs().div_ceil(FIRST_CLASS_MM).next_power_of_two().ilog2() as usize
}

impl Sleepers {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.grids.iter().all(Grid::is_empty)
    }

    /// Adds or moves a resident, or with no radius takes it out. A radius is from 0 to `REACH_MM`.
    #[inline]
    pub fn update(&mut self, key: Key, pos: Vec3, radius_mm: Option<i32>) {
        match radius_mm {
            Some(radius_mm) => self.place(key, pos, radius_mm),
            None => self.remove(key),
        }
    }

    fn place(&mut self, key: Key, pos: Vec3, radius_mm: i32) {
        make_room(&mut self.radii_mm, key);
        if self.radii_mm[key] != Some(radius_mm) {
            self.remove(key);
            self.radii_mm[key] = Some(radius_mm);
        }
        while self.grids.len() <= class_of(radius_mm) {
            self.grids.push(Grid::new(FIRST_CLASS_MM << self.grids.len()));
        }
        self.grids[class_of(radius_mm)].place(key, pos);
    }

    #[inline]
    pub fn remove(&mut self, key: Key) {
        if let Some(radius_mm) = self.radii_mm.get_mut(key).and_then(Option::take) {
            self.grids[class_of(radius_mm)].remove(key);
        }
    }

    /// Visits the sleepers that have a position within their radius, each with its own position, in no
    /// particular order. Returns how many it looked at.
    pub fn around(&self, pos: Vec3, visit: &mut dyn FnMut(Key, Vec3)) -> usize {
        let mut looked_at = 0;
        for (class, grid) in self.grids.iter().enumerate().filter(|(_, grid)| !grid.is_empty()) {
            looked_at += grid.visit_ring(pos, 0..(FIRST_CLASS_MM << class) as i32, |key, at| {
                if self.radii_mm[key].is_some_and(|radius_mm| at.within(radius_mm, pos)) {
                    visit(key, at);
                }
            });
        }
        looked_at
    }
}

#[cfg(test)]
mod tests {
    use zoneweave::Rng;

    use super::*;

    #[test]
    fn a_search_finds_exactly_the_sleepers_in_range() {
        let (mut rng, mut sleepers, mut model) = (Rng::new(1), Sleepers::default(), [None; 40]);
        for _ in 0..2000 {
            let [pos, player] =
                [(); 2].map(|()| Vec3::new(rng.below(90_000) as i32, rng.below(90_000) as i32, 0));
            let (key, longest_mm) = (rng.below(40) as usize, 1 << rng.below(20));
            let radius_mm = rng.chance(3, 4).then(|| rng.below(longest_mm) as i32);
            sleepers.update(key, pos, radius_mm);
            model[key] = radius_mm.map(|radius_mm| (pos, radius_mm));
            let mut found = Vec::new();
            sleepers.around(player, &mut |key, _| found.push(key));
            found.sort_unstable();
            let is_near = |key: &Key| model[*key].is_some_and(|(pos, mm)| pos.within(mm, player));
            assert_eq!(found, Vec::from_iter((0..40).filter(is_near)));
        }
    }

    #[test]
    fn a_search_looks_only_at_the_sleepers_close_by() {
        let mut sleepers = Sleepers::default();
        for key in 0..10_000 {
            let pos = Vec3::new(key % 100 * 5000, key / 100 * 5000, 0);
            sleepers.update(key as Key, pos, Some(if key == 0 { 1_000_000 } else { 5000 }));
        }
        let mut found = 0;
        let looked_at = sleepers.around(Vec3::new(250_000, 250_000, 0), &mut |_, _| found += 1);
        assert_eq!(found, 6);
        assert!(looked_at < 40, "{looked_at}");
    }
}
