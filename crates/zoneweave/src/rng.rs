//! Random numbers that are the same on every platform and in every release.

use rand_core::Rng as _;
use rand_pcg::Pcg32;

use crate::{Rect, State, Vec3, codec};

/// A seeded generator (PCG32). It is not for secrets.
///
/// Kept in an entity's state, it goes on where it was. Whoever is sent that state can foresee its numbers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rng(Pcg32);

/// What an [`Rng`] is sent and saved as. The field's name is part of the stored format.
#[derive(State, Clone, Debug, PartialEq)]
struct PlainRng {
    pcg32: u64,
}

codec::state_by_stand_in! {
    Rng as PlainRng, "generator",
    zero: Rng::new(0),
    to: |rng| PlainRng { pcg32: rng.0.state() },
    from: |plain| Some(Rng(Pcg32::from_state(plain.pcg32, 0))),
}

impl Rng {
    /// The sequence of a seed.
    pub fn new(seed: u64) -> Rng {
        Rng::of(&[seed])
    }

    /// The sequence of several numbers together, such as the world's seed and a map cell.
    pub fn of(seeds: &[u64]) -> Rng {
        let mix =
            |state, seed: &u64| xxhash_rust::xxh3::xxh3_64_with_seed(&seed.to_le_bytes(), state);
        Rng(Pcg32::new(seeds.iter().fold(0, mix), 0))
    }

    /// 64 random bits.
    pub fn bits(&mut self) -> u64 {
        self.0.next_u64()
    }

    /// A number from 0 up to but not including `limit`. Zero if `limit` is.
    pub fn below(&mut self, limit: u32) -> u32 {
        ((u128::from(self.bits()) * u128::from(limit)) >> 64) as u32
    }

    /// A number from `low` up to but not including `high`. `low` if there is none.
    pub fn between(&mut self, low: i32, high: i32) -> i32 {
        low.wrapping_add_unsigned(self.below(high.max(low).abs_diff(low)))
    }

    /// A position on some ground, at height 0.
    pub fn inside(&mut self, Rect { min, max }: Rect) -> Vec3 {
        Vec3::new(self.between(min.x, max.x), self.between(min.y, max.y), 0)
    }

    /// One of some items, unless there are none.
    pub fn pick<'a, T>(&mut self, items: &'a [T]) -> Option<&'a T> {
        items.get(self.below(items.len() as u32) as usize)
    }

    /// True `times` times in `out_of`.
    pub fn chance(&mut self, times: u32, out_of: u32) -> bool {
        self.below(out_of) < times
    }
}
