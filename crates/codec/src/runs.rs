//! The runs of a list's delta, and the search for them in two lists whose items can only be compared.
//!
//! Nothing here knows the items' type, so it is compiled once.

/// Up to this many unchanged items between two changes stay in one run. Each then costs a bit, which is
/// less than a new run does.
const MAX_GAP: usize = 8;
/// One search looks for the best alignment that has up to this many edits.
const MAX_EDITS: usize = 16;
/// A search is made only if a sample of the next so many items shows that the lists are alike. If they are
/// not, so many count as rewritten.
const WINDOW_ITEMS: usize = 2 * MAX_EDITS;
/// So many equal items in a row show where two lists line up again after a long edit.
const ANCHOR_ITEMS: usize = 16;
/// A scan for an anchor that finds none has read both lists, so it is allowed only so often.
const MAX_FAILED_SCANS: u32 = 8;
/// The most comparisons for each item of the two lists. When they are spent, the rest is one run.
const WORK_PER_ITEM: usize = 32;

/// One stretch of a delta: `kept` items of the base stay, and its next `dropped` give way to `count` others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Run {
    pub kept: usize,
    pub dropped: usize,
    pub count: usize,
}

/// The runs of one delta, gathered from the start of the list. There is at least one. What follows the
/// last is kept.
#[derive(Default)]
pub(super) struct Runs {
    earlier: Vec<Run>,
    /// Kept apart, so that a delta of one run allocates nothing.
    last: Run,
    /// How many items have been kept since `last`.
    kept: usize,
}

impl Runs {
    #[inline]
    pub fn one(run: Run) -> Runs {
        Runs { last: run, ..Runs::default() }
    }

    /// Keeps the next items.
    #[inline]
    pub fn keep(&mut self, count: usize) {
        self.kept += count;
    }

    /// Replaces the next `dropped` items by `count` others.
    pub fn replace(&mut self, dropped: usize, count: usize) {
        if dropped + count > 0 {
            self.add(dropped, count, self.kept == 0);
        }
    }

    /// Changes the next item, and makes sure that it is sent against its own old value.
    pub fn change(&mut self) {
        self.add(1, 1, false);
    }

    fn add(&mut self, dropped: usize, count: usize, joins: bool) {
        let (kept, last) = (std::mem::take(&mut self.kept), &mut self.last);
        if last.dropped + last.count == 0 {
            *last = Run { kept, dropped, count };
        } else if joins || (last.dropped == last.count && kept <= MAX_GAP) {
            last.dropped += kept + dropped;
            last.count += kept + count;
        } else {
            self.earlier.push(std::mem::replace(last, Run { kept, dropped, count }));
        }
    }

    #[inline]
    pub fn count(&self) -> usize {
        self.earlier.len() + 1
    }

    #[inline]
    pub fn get(&self, index: usize) -> Run {
        *self.earlier.get(index).unwrap_or(&self.last)
    }
}

/// A place in both lists.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Place {
    pub old: usize,
    pub new: usize,
}

impl Place {
    fn after(self, old: usize, new: usize) -> Place {
        Place { old: self.old + old, new: self.new + new }
    }
}

/// One edit of one item, and the equal items after it.
#[derive(Clone, Copy, Default)]
struct Step {
    dropped: usize,
    count: usize,
    kept: usize,
}

/// The best alignment that one search found.
#[derive(Default)]
struct Path {
    steps: [Step; MAX_EDITS],
    kept: usize,
    is_complete: bool,
}

struct Matcher<'a> {
    /// Whether an item of the old list equals one of the new.
    same: &'a dyn Fn(usize, usize) -> bool,
    at: Place,
    end: Place,
    work_left: usize,
    failed_scans: u32,
    runs: Runs,
}

/// Finds the runs between two lists that are equal before `head` and from `end` on, in linear time.
pub(super) fn find(head: usize, end: Place, same: &dyn Fn(usize, usize) -> bool) -> Runs {
    let work_left = (end.old + end.new - 2 * head) * WORK_PER_ITEM;
    let at = Place { old: head, new: head };
    let mut matcher = Matcher { same, at, end, work_left, failed_scans: 0, runs: Runs::default() };
    matcher.runs.keep(head);
    matcher.align();
    matcher.runs
}

impl Matcher<'_> {
    fn align(&mut self) {
        let mut stride = WINDOW_ITEMS;
        loop {
            let kept = self.common(self.at, usize::MAX);
            self.take(Step { kept, ..Step::default() });
            let (old, new) = (self.end.old - self.at.old, self.end.new - self.at.new);
            if old == 0 || new == 0 || self.work_left == 0 {
                return self.runs.replace(old, new);
            }
            let path = if self.is_alike(new) { self.search() } else { Path::default() };
            // Lists of few distinct values match here and there by chance, so a poor path proves nothing.
            let is_good = path.is_complete || path.kept >= 4 * MAX_EDITS;
            if !is_good && let Some(step) = self.scan(old.max(new)) {
                self.take(step);
            } else if is_good || path.kept >= MAX_EDITS {
                path.steps.into_iter().for_each(|step| self.take(step));
            } else {
                // This part was rewritten. Passing ever more of it keeps a whole rewrite cheap.
                let count = stride.min(old).min(new);
                self.take(Step { dropped: count, count, kept: 0 });
                stride *= 2;
                continue;
            }
            stride = WINDOW_ITEMS;
        }
    }

    fn take(&mut self, Step { dropped, count, kept }: Step) {
        self.runs.replace(dropped, count);
        self.runs.keep(kept);
        self.at = self.at.after(dropped + kept, count + kept);
    }

    /// How many items are equal from a place on, up to `limit`.
    fn common(&mut self, from: Place, limit: usize) -> usize {
        let room = self.end.old.saturating_sub(from.old).min(self.end.new.saturating_sub(from.new));
        let (limit, mut count) = (limit.min(room).min(self.work_left), 0);
        while count < limit && (self.same)(from.old + count, from.new + count) {
            count += 1;
        }
        self.work_left -= limit.min(count + 1);
        count
    }

    /// Whether any of four of the next new items is in the old list, near enough for a search to find it.
    fn is_alike(&mut self, new_left: usize) -> bool {
        for quarter in 1..=4 {
            let offset = (new_left.min(WINDOW_ITEMS) - 1) * quarter / 4;
            let first = self.at.old + offset.saturating_sub(MAX_EDITS);
            let near = first..self.end.old.min(self.at.old + offset + MAX_EDITS + 1);
            let Some(work_left) = self.work_left.checked_sub(near.len()) else { break };
            self.work_left = work_left;
            if near.into_iter().any(|old| (self.same)(old, self.at.new + offset)) {
                return true;
            }
        }
        false
    }

    /// Ukkonen's search for the edit distance, cut off at [`MAX_EDITS`]. For each number of edits and each
    /// shift between the lists, it keeps the alignment that gets furthest.
    fn search(&mut self) -> Path {
        // The column is the shift plus `MAX_EDITS + 1`, which leaves an empty one on each side.
        const CENTER: usize = MAX_EDITS + 1;
        let mut furthest = [[None::<(Place, Step)>; 2 * CENTER + 1]; MAX_EDITS + 1];
        furthest[0][CENTER] = Some((self.at, Step::default()));
        let (mut best, mut best_place) = ((0, CENTER), self.at);
        for edits in 1..=MAX_EDITS {
            for column in CENTER - edits..=CENTER + edits {
                let mut chosen: Option<(Place, Step)> = None;
                for (dropped, count) in [(1, 1), (1, 0), (0, 1)] {
                    let Some((from, _)) = furthest[edits - 1][column + dropped - count] else {
                        continue;
                    };
                    let to = from.after(dropped, count);
                    let fits = to.old <= self.end.old && to.new <= self.end.new;
                    if fits && chosen.is_none_or(|(other, _)| to.old > other.old) {
                        chosen = Some((to, Step { dropped, count, kept: 0 }));
                    }
                }
                let Some((place, step)) = chosen else { continue };
                let kept = self.common(place, usize::MAX);
                let place = place.after(kept, kept);
                furthest[edits][column] = Some((place, Step { kept, ..step }));
                if place.old + place.new > best_place.old + best_place.new {
                    (best, best_place) = ((edits, column), place);
                }
            }
            if best_place == self.end {
                break;
            }
        }
        let is_complete = best_place == self.end;
        let mut path = Path { is_complete, ..Path::default() };
        let (mut edits, mut column) = best;
        while edits > 0
            && let Some((_, step)) = furthest[edits][column]
        {
            (edits, column) = (edits - 1, column + step.dropped - step.count);
            path.steps[edits] = step;
            path.kept += step.kept;
        }
        path
    }

    /// Looks for the shortest removal or insertion after which the lists line up.
    fn scan(&mut self, reach: usize) -> Option<Step> {
        if self.failed_scans == MAX_FAILED_SCANS {
            return None;
        }
        for distance in 1..=reach.saturating_sub(ANCHOR_ITEMS) {
            for (dropped, count) in [(distance, 0), (0, distance)] {
                if self.common(self.at.after(dropped, count), ANCHOR_ITEMS) == ANCHOR_ITEMS {
                    return Some(Step { dropped, count, kept: ANCHOR_ITEMS });
                }
            }
        }
        self.failed_scans += 1;
        None
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    /// How many items the delta sends, and how many comparisons it took to find.
    fn cost(old: &[u64], new: &[u64]) -> (usize, usize) {
        let comparisons = Cell::new(0);
        let same = |a: usize, b: usize| {
            comparisons.set(comparisons.get() + 1);
            old[a] == new[b]
        };
        let runs = find(0, Place { old: old.len(), new: new.len() }, &same);
        ((0..runs.count()).map(|index| runs.get(index).count).sum(), comparisons.get())
    }

    fn noise(seed: u64, values: u64) -> Vec<u64> {
        let hash = |n: u64| xxhash_rust::xxh3::xxh3_64_with_seed(&n.to_le_bytes(), seed);
        (0..5000).map(|n| hash(n) % values).collect()
    }

    #[test]
    fn a_log_that_has_rolled_any_distance_sends_only_its_new_items() {
        for values in [4, u64::MAX] {
            let items = noise(1, values);
            for shift in [1, 7, 8, 9, 16, 17, 300, 1500] {
                let (old, new) = (&items[..3000], &items[shift..3000 + shift]);
                for (sent, comparisons) in [cost(old, new), cost(new, old)] {
                    assert!(sent <= shift + MAX_EDITS, "{sent} items for a shift of {shift}");
                    assert!(comparisons < 4 * 3000, "{comparisons} for a shift of {shift}");
                }
            }
        }
    }

    #[test]
    fn a_rewritten_list_takes_few_comparisons() {
        let (old, new) = (noise(1, u64::MAX), noise(2, u64::MAX));
        for (len, most) in [(8, 32), (32, 150), (5000, 75_000)] {
            let (sent, comparisons) = cost(&old[..len], &new[..len]);
            assert!(sent == len && comparisons <= most + 1, "{comparisons} for {len} items");
        }
    }

    #[test]
    fn no_pair_of_lists_takes_more_than_linear_work() {
        let periodic = |period: u64| Vec::from_iter((0..5000).map(|n| u64::from(n % period == 0)));
        let lists = [noise(1, u64::MAX), noise(2, u64::MAX), noise(3, 2), noise(4, 2)];
        let lists = [&lists[..], &[2, 15, 16, 17, 200, 5000].map(periodic)].concat();
        for old in &lists {
            for new in &lists {
                assert!(cost(old, new).1 <= WORK_PER_ITEM * 10_000);
            }
        }
    }
}
