//! The priority accumulator: chooses which updates to send when they do not all fit the budget.
//!
//! On each such tick, every entity with an update gains priority, more if it is near or the game ranks
//! it highly. The updates with the highest sums are sent, which resets those sums, so no entity
//! starves. Sums are grouped into grades, so that the choice takes no sort.

use zoneweave::Game;
use zoneweave::internal::SOLID_MARGIN_MM;
use zoneweave_engine::{Replica, World};
use zoneweave_wire::snapshot::skip_bits;

use super::update_cache::EncodedUpdate;
use super::viewer::Viewer;
use crate::version::VersionTag;

/// Sums within about a tenth of each other share a grade.
const GRADES: usize = 32 * 8 + 1;
/// The grade of updates that are sent whatever their size.
const MUST_SEND: usize = GRADES - 1;
/// The least priority of a solid that the viewer is about to meet. A late update would cause a correction.
const SOLID_PRIORITY: u8 = 128;

#[inline]
fn grade(priority_sum: u32) -> u16 {
    ((priority_sum as f32).to_bits() >> 20).saturating_sub(1f32.to_bits() >> 20) as u16
}

/// The size of a list of updates when packed.
#[derive(Clone, Copy)]
pub struct Demand {
    record_bits: usize,
    skip_bits: usize,
    /// One more than the highest net id.
    end: usize,
}

impl Demand {
    #[inline]
    pub fn of(updates: &[EncodedUpdate]) -> Demand {
        let mut demand = Demand { record_bits: 0, skip_bits: 0, end: 0 };
        for update in updates {
            let end = usize::from(update.net_id()) + 1;
            demand.record_bits += update.bits() as usize;
            demand.skip_bits += skip_bits(end - demand.end);
            demand.end = end;
        }
        demand
    }

    #[inline]
    pub fn bits(self) -> usize {
        self.record_bits + self.skip_bits
    }
}

/// An entity's position and game priority, cached by the first view that needs them in a tick.
#[derive(Clone, Copy, Default)]
struct Cached {
    round: u32,
    x: i32,
    y: i32,
    priority: u8,
    /// For a solid, the distance in metres within which a viewer is about to meet it. Otherwise 0.
    solid_m: u16,
}

/// The sums themselves are in each view's table. This is the scratch space that all views share.
#[derive(Default)]
pub struct PriorityAccumulator {
    /// Counts ticks, and is never 0 during one, so that a default `Cached` is stale.
    round: u32,
    /// By slot.
    cached: Vec<Cached>,
    /// The grade of each update that was last accumulated.
    grades: Vec<u16>,
}

impl PriorityAccumulator {
    pub fn begin_tick(&mut self) {
        self.round = self.round.wrapping_add(1).max(1);
    }

    fn prepare(&mut self, slots: usize, updates: usize) {
        self.cached.resize(slots, Cached::default());
        self.grades.resize(updates, 0);
    }

    /// Adds to the priority of each entity that has an update, and grades the sums. The viewer's own
    /// entity and the highest other must be sent, so that a tight budget cannot shut a large record out.
    #[inline(never)]
    pub fn accumulate<G: Game>(
        &mut self,
        updates: &[EncodedUpdate],
        Viewer { baselines, scheduler, slot: own, .. }: &mut Viewer,
        game: &G,
        world: &World<G>,
    ) {
        let public_world = world.public_world();
        // In a staggered view, an entity that loses waits many ticks for its next chance, so it must not
        // lose often. Its sum therefore triples. The growth is capped, so that the sums of the longest
        // waits do not saturate and tie.
        let (max_growth, removal_weight) =
            if scheduler.is_staggered() { (1 << 18, 1 << 30) } else { (0, 1 << 12) };
        let (own, round, mut highest) = (*own, self.round, 0);
        let center = public_world[own].pos;
        self.prepare(public_world.latest_numbers().len(), updates.len());
        let (entries, cache) = (&mut baselines.table.entries[..], &mut self.cached[..]);
        for (index, (update, graded)) in updates.iter().zip(&mut self.grades).enumerate() {
            let entry = &mut entries[usize::from(update.net_id())];
            let weight = if entry.baseline == VersionTag::LEAVING {
                removal_weight
            } else if entry.slot() == own {
                *graded = MUST_SEND as u16;
                continue;
            } else {
                let cached = &mut cache[entry.slot()];
                if cached.round != round {
                    let Replica { pos, history, .. } = &public_world[entry.slot()];
                    let priority = || game.priority(history.latest().state).max(1);
                    let priority = public_world.watch(entry.slot(), priority);
                    let extent_mm = world.solid_extent_mm(entry.slot());
                    let solid_m =
                        extent_mm.map_or(0, |mm| (mm / 1000 + SOLID_MARGIN_MM / 1000 + 1) as u16);
                    *cached = Cached { round, x: pos.x, y: pos.y, priority, solid_m };
                }
                let away_mm = cached.x.abs_diff(center.x).max(cached.y.abs_diff(center.y));
                // A large solid is as near as its edge.
                let (priority, away_mm) = match away_mm < u32::from(cached.solid_m) * 1000 {
                    true => {
                        (cached.priority.max(SOLID_PRIORITY), away_mm.min(SOLID_MARGIN_MM as u32))
                    }
                    false => (cached.priority, away_mm),
                };
                if priority > 1 {
                    scheduler.promote(entry.slot(), update.net_id(), priority, away_mm);
                }
                let novelty = if entry.baseline == VersionTag::UNSENT { 4 } else { 1 };
                u32::from(priority) * novelty * (16 + 4096 / (away_mm / 1024 + 2))
            };
            let growth = entry.priority_sum.saturating_mul(2).min(max_growth);
            entry.priority_sum = entry.priority_sum.saturating_add(growth + weight);
            highest = highest.max(u64::from(entry.priority_sum) << 32 | index as u64);
            *graded = grade(entry.priority_sum).min(MUST_SEND as u16 - 1);
        }
        if highest > 0 {
            self.grades[highest as u32 as usize] = MUST_SEND as u16;
        }
    }

    /// Keeps the updates of the highest grades that fit `room` bits, in their order. Call it after
    /// [`accumulate`](Self::accumulate), with the same updates.
    pub fn select(&self, updates: &mut Vec<EncodedUpdate>, demand: Demand, room: usize) {
        if room < 8 {
            return updates.clear();
        }
        // An upper bound on the skips of `count` updates. Leaving records out never adds to the skips,
        // and skips cost most when they are evenly spaced.
        let skips = |count: usize| {
            demand.skip_bits.min(count * (skip_bits(demand.end / count.max(1) + 1) + 2))
        };
        let (mut totals, mut lowest) = ([(0u32, 0u32); GRADES], MUST_SEND);
        for (update, grade) in updates.iter().zip(&self.grades) {
            let (count, bits) = &mut totals[usize::from(*grade)];
            (*count, *bits) = (*count + 1, *bits + update.bits());
            lowest = lowest.min((*grade).into());
        }
        let (mut count, mut bits) = (totals[MUST_SEND].0 as usize, totals[MUST_SEND].1 as usize);
        let mut grades = (lowest..MUST_SEND).rev().filter(|grade| totals[*grade].0 > 0);
        let cutoff = grades.find(|grade| {
            let (more, more_bits) = (totals[*grade].0 as usize, totals[*grade].1 as usize);
            let over = bits + more_bits + skips(count + more) > room;
            (count, bits) = if over { (count, bits) } else { (count + more, bits + more_bits) };
            over
        });
        // All above the cutoff are kept, and those of the cutoff's grade while there is room.
        let Some(cutoff) = cutoff else { return };
        let mut kept = 0;
        for (index, grade) in self.grades.iter().enumerate() {
            let (update, grade) = (updates[index], usize::from(*grade));
            let mut keep = grade > cutoff;
            if grade == cutoff && bits + update.bits() as usize + skips(count + 1) <= room {
                (count, bits, keep) = (count + 1, bits + update.bits() as usize, true);
            }
            updates[kept] = update;
            kept += usize::from(keep);
        }
        updates.truncate(kept);
    }
}
