//! The difference between two versions of a record, as bytes to copy and bytes to insert.
//!
//! Its encoding is part of the store format, and docs/stored-format.md describes it. How matches are
//! found is not.

mod search;
#[cfg(test)]
mod tests;

use std::ops::Range;

use bytes::Bytes;
use prost::Message;

#[derive(Clone, PartialEq, Message)]
struct Diff {
    /// Three numbers for each step: how many bytes to take from `inserted`, and then the offset and
    /// the length of a part of the old version to copy.
    #[prost(uint64, repeated, tag = "1")]
    steps: Vec<u64>,
    #[prost(bytes = "bytes", tag = "2")]
    inserted: Bytes,
}

/// Encodes how to make `new` from `old`, in time linear in their sizes.
pub(crate) fn between(old: &[u8], new: &[u8]) -> Vec<u8> {
    let (mut steps, mut inserted, mut done) = (Vec::new(), Vec::new(), 0);
    for copy in search::matches(old, new) {
        inserted.extend_from_slice(&new[done..copy.to]);
        steps.extend([copy.to - done, copy.from, copy.len].map(|number| number as u64));
        done = copy.to + copy.len;
    }
    if done < new.len() {
        inserted.extend_from_slice(&new[done..]);
        steps.extend([(new.len() - done) as u64, 0, 0]);
    }
    Diff { steps, inserted: inserted.into() }.encode_to_vec()
}

/// Applies diffs in order. It gives `None` if one is malformed, or makes more than `max_len` bytes.
///
/// The diffs are combined first, so the record is copied once however many there are.
pub(crate) fn apply(base: &[u8], diffs: &[Bytes], max_len: usize) -> Option<Vec<u8>> {
    let diffs = diffs.iter().map(|diff| Diff::decode(diff.clone()).ok());
    let diffs: Vec<Diff> = diffs.collect::<Option<_>>()?;
    let (mut versions, mut old_len) = (Vec::new(), base.len());
    for diff in &diffs {
        let version = Version::of(diff, old_len, max_len)?;
        old_len = version.len();
        versions.push(version);
    }
    // Combining in pairs handles each piece a logarithmic number of times.
    while versions.len() > 1 {
        let combine = |pair: &[_]| match pair {
            [older, newer] => Version::then(older, newer),
            _ => Version::clone(&pair[0]),
        };
        versions = versions.chunks(2).map(combine).collect();
    }
    let Some(version) = versions.pop() else { return Some(base.to_vec()) };
    let mut record = Vec::with_capacity(version.len());
    for (_, piece) in version.pieces {
        record.extend_from_slice(match piece {
            Piece::Old(range) => &base[range],
            Piece::New(bytes) => bytes,
        });
    }
    Some(record)
}

#[derive(Clone)]
enum Piece<'a> {
    /// A part of the version before.
    Old(Range<usize>),
    New(&'a [u8]),
}

impl Piece<'_> {
    fn len(&self) -> usize {
        match self {
            Piece::Old(range) => range.len(),
            Piece::New(bytes) => bytes.len(),
        }
    }

    fn part(&self, part: Range<usize>) -> Self {
        match self {
            Piece::Old(range) => Piece::Old(range.start + part.start..range.start + part.end),
            Piece::New(bytes) => Piece::New(&bytes[part]),
        }
    }
}

/// A version of a record, in terms of an earlier version.
#[derive(Clone, Default)]
struct Version<'a> {
    /// Each piece follows its offset in this version. None is empty.
    pieces: Vec<(usize, Piece<'a>)>,
}

impl<'a> Version<'a> {
    /// Checks every number in a diff, so that nothing after it can index out of bounds.
    fn of(diff: &'a Diff, old_len: usize, max_len: usize) -> Option<Version<'a>> {
        let (mut version, mut inserted) = (Version::default(), &diff.inserted[..]);
        for step in diff.steps.chunks(3) {
            let [count, from, len] = <[u64; 3]>::try_from(step).ok()?.map(usize::try_from);
            let (new, rest) = inserted.split_at_checked(count.ok()?)?;
            let end = from.ok()?.checked_add(len.ok()?).filter(|end| *end <= old_len)?;
            version.push(Piece::New(new));
            version.push(Piece::Old(from.ok()?..end));
            inserted = rest;
            if version.len() > max_len {
                return None;
            }
        }
        Some(version)
    }

    fn len(&self) -> usize {
        self.pieces.last().map_or(0, |(at, piece)| at + piece.len())
    }

    fn push(&mut self, piece: Piece<'a>) {
        if piece.len() > 0 {
            self.pieces.push((self.len(), piece));
        }
    }

    /// Restates `newer`, which refers to this version, in terms of what this version refers to.
    fn then(&self, newer: &Version<'a>) -> Version<'a> {
        let mut both = Version::default();
        for (_, piece) in &newer.pieces {
            let Piece::Old(wanted) = piece else {
                both.push(piece.clone());
                continue;
            };
            let first = self.pieces.partition_point(|(at, old)| at + old.len() <= wanted.start);
            for (at, old) in self.pieces[first..].iter().take_while(|(at, _)| *at < wanted.end) {
                both.push(
                    old.part(wanted.start.saturating_sub(*at)..old.len().min(wanted.end - at)),
                );
            }
        }
        both
    }
}
