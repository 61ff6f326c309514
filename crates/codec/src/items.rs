//! The wire form of the items of a list, deque, set or map, whole and as a delta.
//!
//! A delta is a series of [runs](crate::runs). A delta of one run says how many items it keeps at the head
//! and at the tail. One of several starts with a head that is one more than the base's length.
//!
//! Every collection type of every game compiles this code again, so it uses plain loops: a chain of
//! iterator adaptors costs several times as much to compile.

use super::runs::{Run, Runs};
use super::{BitReader, BitWriter, DecodeError, Decoded, MAX_FREE_ITEMS, State};

const INVALID: DecodeError = DecodeError::Invalid("list delta");
/// A delta that leaves this many items alone is [counted](BitWriter::sparse_edits) as sparse.
const SPARSE_KEPT_ITEMS: usize = 128;
/// The order of the code for the items that are kept before one of several runs.
const KEPT_ORDER: u32 = 6;

/// A borrowed item, or a borrowed entry of a map.
pub(super) trait Item: Copy {
    type Owned: State;

    fn owned(self) -> Self::Owned;
    fn write(self, out: &mut BitWriter);
    fn write_change(self, base: Self, out: &mut BitWriter);
    fn read_change(base: Self, input: &mut BitReader<'_>) -> Decoded<Self::Owned>;
}

impl<T: State> Item for &T {
    type Owned = T;

    fn owned(self) -> T {
        T::clone(self)
    }

    #[inline]
    fn write(self, out: &mut BitWriter) {
        T::encode(self, out);
    }

    fn write_change(self, base: Self, out: &mut BitWriter) {
        T::encode_change(self, base, out);
    }

    fn read_change(base: Self, input: &mut BitReader<'_>) -> Decoded<T> {
        T::decode_change(base, input)
    }
}

/// An entry has the wire form of a pair.
impl<K: State, V: State> Item for (&K, &V) {
    type Owned = (K, V);

    fn owned(self) -> (K, V) {
        (self.0.clone(), self.1.clone())
    }

    #[inline]
    fn write(self, out: &mut BitWriter) {
        self.0.encode(out);
        self.1.encode(out);
    }

    fn write_change(self, base: Self, out: &mut BitWriter) {
        if out.flag(!(self.0.state_eq(base.0) && self.1.state_eq(base.1))) {
            self.0.encode_change(base.0, out);
            self.1.encode_change(base.1, out);
        }
    }

    fn read_change(base: Self, input: &mut BitReader<'_>) -> Decoded<(K, V)> {
        if !input.flag()? {
            return Ok(base.owned());
        }
        Ok((K::decode_change(base.0, input)?, V::decode_change(base.1, input)?))
    }
}

/// Writes a count and the items.
pub(super) fn encode(items: impl ExactSizeIterator<Item: Item>, out: &mut BitWriter) {
    let count = items.len();
    out.number(count as u64, 1);
    let before = out.len();
    for item in items {
        item.write(out);
    }
    pad(count, before, out);
}

/// Reads what [`encode`] wrote.
pub(super) fn decode<T: State>(input: &mut BitReader<'_>) -> Decoded<Vec<T>> {
    let mut items = Vec::new();
    input.nested(|input| read_whole(input.count()?, &mut items, input))?;
    Ok(items)
}

fn write_whole(count: usize, items: &mut impl Iterator<Item: Item>, out: &mut BitWriter) {
    let before = out.len();
    for _ in 0..count {
        if let Some(item) = items.next() {
            item.write(out);
        }
    }
    pad(count, before, out);
}

fn read_whole<T: State>(
    count: usize,
    items: &mut Vec<T>,
    input: &mut BitReader<'_>,
) -> Decoded<()> {
    let before = input.left();
    for _ in 0..count {
        items.push(T::decode(input)?);
    }
    if count > MAX_FREE_ITEMS && input.left() == before {
        return read_padding(count, input);
    }
    Ok(())
}

/// A long list of a type that takes no bits, such as `()`, has one zero bit for each item.
#[inline]
fn pad(count: usize, len_before: usize, out: &mut BitWriter) {
    if count > MAX_FREE_ITEMS && out.len() == len_before {
        write_padding(count, out);
    }
}

#[cold]
fn write_padding(count: usize, out: &mut BitWriter) {
    for _ in 0..count {
        out.bits(0, 1);
    }
}

fn read_padding(count: usize, input: &mut BitReader<'_>) -> Decoded<()> {
    for _ in 0..count {
        if input.flag()? {
            return Err(DecodeError::Invalid("padding"));
        }
    }
    Ok(())
}

/// Writes the delta that `runs` describe.
pub(super) fn encode_delta<I>(runs: &Runs, mut new: I, mut old: I, out: &mut BitWriter)
where
    I: ExactSizeIterator<Item: Item>,
{
    write_start(runs, old.len(), out);
    for index in 0..runs.count() {
        let run = write_run(runs, index, out);
        skip(&mut new, run.kept);
        skip(&mut old, run.kept);
        let changed = run.count.min(run.dropped);
        for _ in 0..changed {
            if let (Some(item), Some(base)) = (new.next(), old.next()) {
                item.write_change(base, out);
            }
        }
        write_whole(run.count - changed, &mut new, out);
        skip(&mut old, run.dropped - changed);
    }
}

/// Reads what [`encode_delta`] wrote. Each item of the base is used once at most, so the result grows
/// only by what the message itself holds.
pub(super) fn decode_delta<I>(
    mut old: I,
    input: &mut BitReader<'_>,
) -> Decoded<Vec<<I::Item as Item>::Owned>>
where
    I: ExactSizeIterator<Item: Item>,
{
    let (count, only) = read_start(old.len(), input)?;
    input.nested(|input| {
        let mut items = Vec::with_capacity(old.len());
        for _ in 0..count {
            let run = read_run(only, old.len(), input)?;
            copy(run.kept, &mut old, &mut items);
            let changed = run.count.min(run.dropped);
            for _ in 0..changed {
                items.push(Item::read_change(old.next().ok_or(INVALID)?, input)?);
            }
            read_whole(run.count - changed, &mut items, input)?;
            skip(&mut old, run.dropped - changed);
        }
        copy(old.len(), &mut old, &mut items);
        Ok(items)
    })
}

fn skip(items: &mut impl Iterator, count: usize) {
    if count > 0 {
        items.nth(count - 1);
    }
}

fn copy<T: Item>(count: usize, from: &mut impl Iterator<Item = T>, to: &mut Vec<T::Owned>) {
    to.reserve_exact(count);
    for _ in 0..count {
        if let Some(item) = from.next() {
            to.push(item.owned());
        }
    }
}

#[inline]
fn write_start(runs: &Runs, base_len: usize, out: &mut BitWriter) {
    let (mut kept, mut sent) = (base_len, 0);
    for index in 0..runs.count() {
        kept -= runs.get(index).dropped;
        sent += runs.get(index).count;
    }
    if kept >= SPARSE_KEPT_ITEMS {
        out.count_sparse_edits(sent);
    }
    if runs.count() == 1 {
        let head = runs.get(0).kept;
        out.number(head as u64, 1);
        out.number((kept - head) as u64, 1);
    } else {
        out.number(base_len as u64 + 1, 1);
        out.number(runs.count() as u64, 1);
    }
}

/// Returns how many runs follow. If the delta has the form for one, also its `kept` and `dropped`.
#[inline]
fn read_start(
    base_len: usize,
    input: &mut BitReader<'_>,
) -> Decoded<(usize, Option<(usize, usize)>)> {
    let head: usize = input.number(1)?;
    if head == base_len + 1 {
        return Ok((input.count()?, None));
    }
    let rest = base_len.checked_sub(head).ok_or(INVALID)?;
    let dropped = rest.checked_sub(input.number(1)?).ok_or(INVALID)?;
    Ok((1, Some((head, dropped))))
}

#[inline]
fn write_run(runs: &Runs, index: usize, out: &mut BitWriter) -> Run {
    let run = runs.get(index);
    if runs.count() > 1 {
        out.number(run.kept as u64, KEPT_ORDER);
        out.number(run.dropped as u64, 0);
    }
    out.number(run.count as u64, 1);
    run
}

#[inline]
fn read_run(
    only: Option<(usize, usize)>,
    base_left: usize,
    input: &mut BitReader<'_>,
) -> Decoded<Run> {
    let (kept, dropped) = match only {
        Some(only) => only,
        None => (input.number(KEPT_ORDER)?, input.number(0)?),
    };
    if kept.saturating_add(dropped) > base_left {
        return Err(INVALID);
    }
    Ok(Run { kept, dropped, count: input.count()? })
}
