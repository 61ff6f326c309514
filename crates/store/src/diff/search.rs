//! Finds the parts of a record's new version that its old version also has.

/// The shortest match, and the spacing of the old version's index.
const BLOCK: usize = 16;
/// A match this long is taken to be the same data, and not a pattern that happens to repeat.
const LONG: usize = 512;
/// How far from where it was expected a match is also looked for.
const NEARBY: usize = 128;

#[derive(Clone, Copy)]
pub(super) struct Match {
    /// The offset in the old version.
    pub from: usize,
    /// The offset in the new version.
    pub to: usize,
    pub len: usize,
}

/// Gives matches in the order of the new version, where they do not overlap.
pub(super) fn matches(old: &[u8], new: &[u8]) -> Vec<Match> {
    let index = Index::of(old);
    // `shift` is how far the data lay in the old version from where it lies in the new.
    let (mut found, mut at, mut shift) = (Vec::new(), 0, 0);
    while let Some(block) = new[at..].first_chunk::<BLOCK>() {
        let expected = at.saturating_add_signed(shift);
        let has_block = |from: &usize| old.get(*from..from + BLOCK) == Some(block);
        let Some(from) = [expected, index.find(block)].into_iter().find(has_block) else {
            at += 1;
            continue;
        };
        let (from, len) = longest(old, &new[at..], from, expected);
        if len >= LONG || from.abs_diff(expected) <= NEARBY {
            shift = from as isize - at as isize;
        }
        push_extended(&mut found, Match { from, to: at, len }, old, new);
        at += len;
    }
    found
}

/// The offset and length of the longest match for the start of `rest`, at `from` or near `expected`.
/// In data that repeats, the index often gives a match that soon ends, while the right one has only
/// moved by an item.
fn longest(old: &[u8], rest: &[u8], from: usize, expected: usize) -> (usize, usize) {
    let mut best = (from, common_prefix(&old[from..], rest));
    for other in expected.saturating_sub(NEARBY)..old.len().min(expected + NEARBY) {
        let (len, candidate) = (best.1, &old[other..]);
        if len >= LONG || len == rest.len() {
            break;
        }
        if candidate.get(len) == rest.get(len) && candidate.starts_with(&rest[..len]) {
            best = (other, common_prefix(candidate, rest));
        }
    }
    best
}

/// Extends a match backwards, since it was found only at an indexed block, and adds it. It replaces
/// the short matches that it then covers.
fn push_extended(found: &mut Vec<Match>, next: Match, old: &[u8], new: &[u8]) {
    let before = old[..next.from].iter().rev().zip(new[..next.to].iter().rev());
    let mut start = next.to - before.take(LONG).take_while(|(a, b)| a == b).count();
    while found.pop_if(|last| last.to >= start).is_some() {}
    start = start.max(found.last().map_or(0, |last| last.to + last.len));
    let back = next.to - start;
    found.push(Match { from: next.from - back, to: start, len: next.len + back });
}

fn common_prefix(a: &[u8], b: &[u8]) -> usize {
    const STEP: usize = 64;
    let chunks = a.chunks_exact(STEP).zip(b.chunks_exact(STEP));
    let same = STEP * chunks.take_while(|(a, b)| a == b).count();
    same + a[same..].iter().zip(&b[same..]).take_while(|(a, b)| a == b).count()
}

/// Where blocks of the old version are, by their hash. A collision only makes a diff longer.
struct Index {
    offsets: Vec<u32>,
}

impl Index {
    fn of(old: &[u8]) -> Index {
        let (blocks, _) = old.as_chunks::<BLOCK>();
        let mut index = Index { offsets: vec![0; (2 * blocks.len()).next_power_of_two()] };
        // Going backwards keeps the first of equal blocks, which has the most data after it.
        for (number, block) in blocks.iter().enumerate().rev() {
            let slot = index.slot(block);
            index.offsets[slot] = (number * BLOCK) as u32;
        }
        index
    }

    fn find(&self, block: &[u8; BLOCK]) -> usize {
        self.offsets[self.slot(block)] as usize
    }

    fn slot(&self, block: &[u8; BLOCK]) -> usize {
        xxhash_rust::xxh3::xxh3_64(block) as usize & (self.offsets.len() - 1)
    }
}
