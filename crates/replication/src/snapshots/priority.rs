//! Cuts a view's news down to the most urgent that fits its budget, without sorting it.

use zoneweave::Game;
use zoneweave_engine::{PublicWorld, Replica, Slot};

use super::packet::skip_bits;
use super::scheduler::UpdateScheduler;
use super::update_cache::EncodedUpdate;
use super::view_table::{VersionTag, ViewTable};

/// Urgencies within about a tenth of each other share a grade. The last is for what must be sent.
const GRADES: usize = 32 * 8 + 1;

#[inline]
fn grade(priority_sum: u32) -> u16 {
    ((priority_sum as f32).to_bits() >> 20).saturating_sub(1f32.to_bits() >> 20) as u16
}

/// What weighs on a figure, as found by the first view to ask in a tick.
#[derive(Clone, Copy, Default)]
struct Sight {
    round: u32,
    x: i32,
    y: i32,
    priority: u8,
}

#[derive(Default)]
pub struct PriorityAccumulator {
    /// Counts ticks, and is never 0 during one.
    round: u32,
    sights: Vec<Sight>,
    grades: Vec<u16>,
}

impl PriorityAccumulator {
    pub fn begin_tick(&mut self) {
        self.round = self.round.wrapping_add(1).max(1);
    }

    /// Keeps the order. If there is any room, the viewer's own entity and the most urgent other are
    /// kept, so that a tight budget cannot shut a large record out. Returns the bits that it all needed.
    #[inline]
    pub fn cut<G: Game>(
        &mut self,
        news: &mut Vec<EncodedUpdate>,
        viewer: (&mut ViewTable, &mut UpdateScheduler, Slot),
        world: (&G, &PublicWorld<G::Public>),
        room: usize,
    ) -> usize {
        let (mut bits, mut skips, mut next) = (0, 0, 0);
        for news in news.iter() {
            let after = usize::from(news.net_id()) + 1;
            (bits, skips, next) =
                (bits + news.bits() as usize, skips + skip_bits(after - next), after);
        }
        if bits + skips > room {
            self.weigh(news, viewer, world);
            self.keep_most_urgent(news, (skips, next), room);
        }
        bits + skips
    }

    /// `skips` is what they all take in skips, up to the place `next`.
    fn keep_most_urgent(
        &self,
        news: &mut Vec<EncodedUpdate>,
        (skips, next): (usize, usize),
        room: usize,
    ) {
        if room < 8 {
            return news.clear();
        }
        // Leaving records out never adds to the skips, and skips cost most when they are even.
        let skips = |count: usize| skips.min(count * (skip_bits(next / count.max(1) + 1) + 2));
        let mut sums = [(0u32, 0u32); GRADES];
        let mut least = GRADES - 1;
        for (news, grade) in news.iter().zip(&self.grades) {
            let (count, bits) = &mut sums[usize::from(*grade)];
            (*count, *bits, least) = (*count + 1, *bits + news.bits(), least.min((*grade).into()));
        }
        let (mut count, mut bits) = (sums[GRADES - 1].0 as usize, sums[GRADES - 1].1 as usize);
        let mut grades = (least..GRADES - 1).rev().filter(|grade| sums[*grade].0 > 0);
        let last = grades.find(|grade| {
            let (more, more_bits) = (sums[*grade].0 as usize, sums[*grade].1 as usize);
            let over = bits + more_bits + skips(count + more) > room;
            (count, bits) = if over { (count, bits) } else { (count + more, bits + more_bits) };
            over
        });
        let Some(last) = last else { return };
        let mut kept = 0;
        for (index, grade) in self.grades.iter().enumerate() {
            let (one, mut keep) = (news[index], usize::from(*grade) > last);
            if usize::from(*grade) == last && bits + one.bits() as usize + skips(count + 1) <= room
            {
                (count, bits, keep) = (count + 1, bits + one.bits() as usize, true);
            }
            news[kept] = one;
            kept += usize::from(keep);
        }
        news.truncate(kept);
    }

    /// Makes each place that has news more urgent, by its nearness and priority, and grades it.
    #[inline(never)]
    fn weigh<G: Game>(
        &mut self,
        news: &[EncodedUpdate],
        (table, scheduler, own): (&mut ViewTable, &mut UpdateScheduler, Slot),
        (game, public_world): (&G, &PublicWorld<G::Public>),
    ) {
        // A lane that is passed over has long to wait for its next turn, so it must not miss many.
        // Urgency triples, but by so little at most that the longest waits still differ.
        let (most_growth, removal) =
            if scheduler.is_staggered() { (1 << 18, 1 << 30) } else { (0, 1 << 12) };
        let (center, round, mut most) = (public_world[own].pos, self.round, 0);
        self.sights.resize(public_world.latest_numbers().len(), Sight::default());
        self.grades.resize(news.len(), 0);
        let (table, sights) = (&mut table.all[..], &mut self.sights[..]);
        for (index, (news, graded)) in news.iter().zip(&mut self.grades).enumerate() {
            let place = &mut table[usize::from(news.net_id())];
            let weight = if place.baseline == VersionTag::LEAVING {
                removal
            } else if place.slot() == own {
                *graded = GRADES as u16 - 1;
                continue;
            } else {
                let sight = &mut sights[place.slot()];
                if sight.round != round {
                    let Replica { pos, history, .. } = &public_world[place.slot()];
                    let priority = || game.priority(history.latest().state).max(1);
                    let priority = public_world.watch(place.slot(), priority);
                    *sight = Sight { round, x: pos.x, y: pos.y, priority };
                }
                let away_mm = sight.x.abs_diff(center.x).max(sight.y.abs_diff(center.y));
                if sight.priority > 1 {
                    scheduler.promote(place.slot(), news.net_id(), sight.priority, away_mm);
                }
                let novelty = if place.baseline == VersionTag::UNSENT { 4 } else { 1 };
                u32::from(sight.priority) * novelty * (16 + 4096 / (away_mm / 1024 + 2))
            };
            let growth = place.priority_sum.saturating_mul(2).min(most_growth);
            place.priority_sum = place.priority_sum.saturating_add(growth + weight);
            most = most.max(u64::from(place.priority_sum) << 32 | index as u64);
            *graded = grade(place.priority_sum).min(GRADES as u16 - 2);
        }
        if most > 0 {
            self.grades[most as u32 as usize] = GRADES as u16 - 1;
        }
    }
}
