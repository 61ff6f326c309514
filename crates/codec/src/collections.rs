//! [`State`] for types that hold other states.
//!
//! Every list type of every game compiles this code again, so it uses plain loops: a chain of
//! iterator adaptors costs several times as much to compile.

use std::collections::BTreeMap;

use super::{
    BitReader, BitWriter, DecodeError, Decoded, Detached, Loaded, Loader, MAX_FREE_ITEMS,
    SaveError, Saver, Schema, State, decode_change, encode_change,
};

fn list_nests_within<T: State>(items: &[T], levels: u32) -> bool {
    for item in items {
        if levels == 0 || !item.nests_within(levels - 1) {
            return false;
        }
    }
    levels > 0
}

fn encode_items<T: State>(items: &[T], out: &mut BitWriter) {
    let before = out.len();
    for item in items {
        item.encode(out);
    }
    if items.len() > MAX_FREE_ITEMS && out.len() == before {
        write_padding(items.len(), out);
    }
}

/// A long list of a type that takes no bits, such as `()`, has one zero bit for each item.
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

/// Reads how many items a list's delta keeps of its base: at the start, and at the end.
fn read_kept(base_len: usize, input: &mut BitReader<'_>) -> Decoded<(usize, usize)> {
    const INVALID: DecodeError = DecodeError::Invalid("list delta");
    let head: usize = input.number(1)?;
    let rest = base_len.checked_sub(head).ok_or(INVALID)?;
    let tail: usize = input.number(1)?;
    if tail > rest { Err(INVALID) } else { Ok((head, tail)) }
}

fn decode_items<T: State>(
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

fn save_list<T: State>(items: &[T], out: &mut Saver) {
    out.list(items.len());
    for item in items {
        item.save(out);
    }
}

/// A delta keeps the common start and end, and sends the middle item by item against the old
/// middle. So one edit, insertion or removal costs about one item, however long the list.
impl<T: State> State for Vec<T> {
    fn zero() -> Self {
        Vec::new()
    }

    fn copy_from(&mut self, other: &Self) {
        self.truncate(other.len());
        for index in 0..self.len() {
            self[index].copy_from(&other[index]);
        }
        self.extend_from_slice(&other[self.len()..]);
    }

    fn nests_within(&self, levels: u32) -> bool {
        list_nests_within(self, levels)
    }

    fn detach(&mut self, into: &mut Detached) {
        into.push(std::mem::take(self));
    }

    fn describe(schema: &mut Schema) {
        schema.word("list");
        T::describe(schema);
    }

    fn encode(&self, out: &mut BitWriter) {
        out.number(self.len() as u64, 1);
        encode_items(self, out);
    }

    fn decode(input: &mut BitReader<'_>) -> Decoded<Self> {
        let mut items = Vec::new();
        input.nested(|input| decode_items(input.count()?, &mut items, input))?;
        Ok(items)
    }

    fn encode_delta(&self, base: &Self, out: &mut BitWriter) {
        let shorter = self.len().min(base.len());
        let (mut head, mut tail) = (0, 0);
        while head < shorter && self[head] == base[head] {
            head += 1;
        }
        while head + tail < shorter && self[self.len() - 1 - tail] == base[base.len() - 1 - tail] {
            tail += 1;
        }
        out.number(head as u64, 1);
        out.number(tail as u64, 1);
        out.number((self.len() - head - tail) as u64, 1);
        for index in head..shorter - tail {
            encode_change(&self[index], &base[index], out);
        }
        encode_items(&self[shorter - tail..self.len() - tail], out);
    }

    fn decode_delta(base: &Self, input: &mut BitReader<'_>) -> Decoded<Self> {
        let (head, tail) = read_kept(base.len(), input)?;
        input.nested(|input| {
            let (mut items, count) = (base[..head].to_vec(), input.count()?);
            let changed = count.min(base.len() - head - tail);
            for old in &base[head..head + changed] {
                items.push(decode_change(old, input)?);
            }
            decode_items(count - changed, &mut items, input)?;
            items.extend_from_slice(&base[base.len() - tail..]);
            Ok(items)
        })
    }

    fn save(&self, out: &mut Saver) {
        save_list(self, out);
    }

    fn load(input: &mut Loader<'_>) -> Loaded<Self> {
        input.nested(|input| {
            // A loop takes less stack for each level than `collect` does.
            let mut items = Vec::new();
            for _ in 0..input.list()? {
                items.push(T::load(input)?);
            }
            Ok(items)
        })
    }
}

/// A save with fewer items is filled up with zeros. One with more is refused.
impl<T: State, const N: usize> State for [T; N] {
    fn zero() -> Self {
        std::array::from_fn(|_| T::zero())
    }

    fn nests_within(&self, levels: u32) -> bool {
        list_nests_within(self, levels)
    }

    fn detach(&mut self, into: &mut Detached) {
        for item in self {
            item.detach(into);
        }
    }

    fn describe(schema: &mut Schema) {
        schema.word(&format!("array{N}"));
        T::describe(schema);
    }

    fn encode(&self, out: &mut BitWriter) {
        for item in self {
            item.encode(out);
        }
    }

    fn decode(input: &mut BitReader<'_>) -> Decoded<Self> {
        let mut items = Self::zero();
        for item in &mut items {
            *item = T::decode(input)?;
        }
        Ok(items)
    }

    fn encode_delta(&self, base: &Self, out: &mut BitWriter) {
        for index in 0..N {
            encode_change(&self[index], &base[index], out);
        }
    }

    fn decode_delta(base: &Self, input: &mut BitReader<'_>) -> Decoded<Self> {
        let mut items = Self::zero();
        for index in 0..N {
            items[index] = decode_change(&base[index], input)?;
        }
        Ok(items)
    }

    fn save(&self, out: &mut Saver) {
        save_list(self, out);
    }

    fn load(input: &mut Loader<'_>) -> Loaded<Self> {
        let mut items = Vec::<T>::load(input)?;
        items.resize_with(N.max(items.len()), T::zero);
        items.try_into().map_err(|_| SaveError(format!("more than {N} items")))
    }
}

/// Sent and saved as a list of pairs.
impl<K: State + Ord, V: State> State for BTreeMap<K, V> {
    fn zero() -> Self {
        BTreeMap::new()
    }

    fn nests_within(&self, levels: u32) -> bool {
        levels > 0
            && self.iter().all(|(k, v)| k.nests_within(levels - 1) && v.nests_within(levels - 1))
    }

    fn detach(&mut self, into: &mut Detached) {
        into.push(std::mem::take(self));
    }

    fn describe(schema: &mut Schema) {
        Vec::<(K, V)>::describe(schema);
    }

    fn encode(&self, out: &mut BitWriter) {
        pairs(self).encode(out);
    }

    fn decode(input: &mut BitReader<'_>) -> Decoded<Self> {
        Ok(Vec::decode(input)?.into_iter().collect())
    }

    fn encode_delta(&self, base: &Self, out: &mut BitWriter) {
        pairs(self).encode_delta(&pairs(base), out);
    }

    fn decode_delta(base: &Self, input: &mut BitReader<'_>) -> Decoded<Self> {
        Ok(Vec::decode_delta(&pairs(base), input)?.into_iter().collect())
    }

    fn save(&self, out: &mut Saver) {
        pairs(self).save(out);
    }

    fn load(input: &mut Loader<'_>) -> Loaded<Self> {
        let mut map = BTreeMap::new();
        // Keys that differed only in a field that is now removed would overwrite each other.
        for (key, value) in Vec::<(K, V)>::load(input)? {
            if map.insert(key, value).is_some() {
                return Err(SaveError("two entries have the same key".into()));
            }
        }
        Ok(map)
    }
}

fn pairs<K: Clone, V: Clone>(map: &BTreeMap<K, V>) -> Vec<(K, V)> {
    map.iter().map(|(key, value)| (key.clone(), value.clone())).collect()
}

impl<A: State, B: State> State for (A, B) {
    fn zero() -> Self {
        (A::zero(), B::zero())
    }

    fn nests_within(&self, levels: u32) -> bool {
        self.0.nests_within(levels) && self.1.nests_within(levels)
    }

    fn detach(&mut self, into: &mut Detached) {
        self.0.detach(into);
        self.1.detach(into);
    }

    fn describe(schema: &mut Schema) {
        schema.word("pair");
        A::describe(schema);
        B::describe(schema);
    }

    fn encode(&self, out: &mut BitWriter) {
        self.0.encode(out);
        self.1.encode(out);
    }

    fn decode(input: &mut BitReader<'_>) -> Decoded<Self> {
        Ok((A::decode(input)?, B::decode(input)?))
    }

    fn encode_delta(&self, base: &Self, out: &mut BitWriter) {
        encode_change(&self.0, &base.0, out);
        encode_change(&self.1, &base.1, out);
    }

    fn decode_delta(base: &Self, input: &mut BitReader<'_>) -> Decoded<Self> {
        Ok((decode_change(&base.0, input)?, decode_change(&base.1, input)?))
    }

    fn save(&self, out: &mut Saver) {
        out.list(2);
        self.0.save(out);
        self.1.save(out);
    }

    fn load(input: &mut Loader<'_>) -> Loaded<Self> {
        match input.list()? {
            2 => Ok((A::load(input)?, B::load(input)?)),
            _ => Err(SaveError("expected a pair".into())),
        }
    }
}

/// Saved as a list of none or one, which keeps `Some(None)` apart from `None`.
impl<T: State> State for Option<T> {
    fn zero() -> Self {
        None
    }

    fn nests_within(&self, levels: u32) -> bool {
        list_nests_within(self.as_slice(), levels)
    }

    fn detach(&mut self, into: &mut Detached) {
        into.push(self.take());
    }

    fn describe(schema: &mut Schema) {
        schema.word("option");
        T::describe(schema);
    }

    fn encode(&self, out: &mut BitWriter) {
        out.flag(self.is_some());
        if let Some(value) = self {
            value.encode(out);
        }
    }

    fn decode(input: &mut BitReader<'_>) -> Decoded<Self> {
        if input.flag()? { Ok(Some(input.nested(T::decode)?)) } else { Ok(None) }
    }

    fn encode_delta(&self, base: &Self, out: &mut BitWriter) {
        match (self, base) {
            (Some(new), Some(old)) => {
                out.flag(true);
                new.encode_delta(old, out);
            }
            _ => self.encode(out),
        }
    }

    fn decode_delta(base: &Self, input: &mut BitReader<'_>) -> Decoded<Self> {
        let Some(old) = base else { return Self::decode(input) };
        if input.flag()? {
            Ok(Some(input.nested(|input| T::decode_delta(old, input))?))
        } else {
            Ok(None)
        }
    }

    fn save(&self, out: &mut Saver) {
        save_list(self.as_slice(), out);
    }

    fn load(input: &mut Loader<'_>) -> Loaded<Self> {
        let mut items = Vec::<T>::load(input)?;
        match items.len() {
            0 | 1 => Ok(items.pop()),
            _ => Err(SaveError("expected one item at most".into())),
        }
    }
}

impl<T: State> State for Box<T> {
    fn zero() -> Self {
        Box::new(T::zero())
    }

    fn nests_within(&self, levels: u32) -> bool {
        levels > 0 && T::nests_within(self, levels - 1)
    }

    fn detach(&mut self, into: &mut Detached) {
        into.push([std::mem::replace(&mut **self, T::zero())]);
    }

    fn describe(schema: &mut Schema) {
        T::describe(schema);
    }

    fn encode(&self, out: &mut BitWriter) {
        T::encode(self, out);
    }

    fn decode(input: &mut BitReader<'_>) -> Decoded<Self> {
        input.nested(T::decode).map(Box::new)
    }

    fn encode_delta(&self, base: &Self, out: &mut BitWriter) {
        T::encode_delta(self, base, out);
    }

    fn decode_delta(base: &Self, input: &mut BitReader<'_>) -> Decoded<Self> {
        input.nested(|input| T::decode_delta(base, input)).map(Box::new)
    }

    fn save(&self, out: &mut Saver) {
        T::save(self, out);
    }

    fn load(input: &mut Loader<'_>) -> Loaded<Self> {
        input.nested(T::load).map(Box::new)
    }
}
