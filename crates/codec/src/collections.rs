//! [`State`] for types that hold other states.

use std::collections::BTreeMap;

use super::{
    BitReader, BitWriter, DecodeError, Decoded, Detached, Loaded, Loader, MAX_FREE_ITEMS,
    SaveError, Saver, Schema, State, decode_change, encode_change,
};

fn list_nests_within<T: State>(items: &[T], levels: u32) -> bool {
    levels > 0 && items.iter().all(|item| item.nests_within(levels - 1))
}

/// Many items of a type that takes no bits, such as `()`, are written as one zero bit each.
fn encode_items<T: State>(items: &[T], out: &mut BitWriter) {
    let before = out.len();
    items.iter().for_each(|item| item.encode(out));
    if items.len() > MAX_FREE_ITEMS && out.len() == before {
        items.iter().for_each(|_| out.bits(0, 1));
    }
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
        for _ in 0..count {
            if input.flag()? {
                return Err(DecodeError::Invalid("padding"));
            }
        }
    }
    Ok(())
}

fn save_list<T: State>(items: &[T], out: &mut Saver) {
    out.list(items.len());
    items.iter().for_each(|item| item.save(out));
}

/// A delta keeps the common start and end, and sends the middle item by item against the old
/// middle. So one edit, insertion or removal costs about one item, however long the list.
impl<T: State> State for Vec<T> {
    fn zero() -> Self {
        Vec::new()
    }

    fn copy_from(&mut self, other: &Self) {
        self.truncate(other.len());
        self.iter_mut().zip(other).for_each(|(mine, theirs)| mine.copy_from(theirs));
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
        let same = |(new, old): &(&T, &T)| new == old;
        let head = self.iter().zip(base).take_while(same).count();
        let (new, old) = (&self[head..], &base[head..]);
        let tail = new.iter().rev().zip(old.iter().rev()).take_while(same).count();
        let (new, old) = (&new[..new.len() - tail], &old[..old.len() - tail]);
        for count in [head, tail, new.len()] {
            out.number(count as u64, 1);
        }
        new.iter().zip(old).for_each(|(new, old)| encode_change(new, old, out));
        encode_items(new.get(old.len()..).unwrap_or_default(), out);
    }

    fn decode_delta(base: &Self, input: &mut BitReader<'_>) -> Decoded<Self> {
        const INVALID: DecodeError = DecodeError::Invalid("list delta");
        let (head, rest) = base.split_at_checked(input.number(1)?).ok_or(INVALID)?;
        let (old, tail) = rest.split_at(rest.len().checked_sub(input.number(1)?).ok_or(INVALID)?);
        input.nested(|input| {
            let (mut items, count) = (head.to_vec(), input.count()?);
            for old in old.iter().take(count) {
                items.push(decode_change(old, input)?);
            }
            decode_items(count.saturating_sub(old.len()), &mut items, input)?;
            items.extend_from_slice(tail);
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
        self.iter_mut().for_each(|item| item.detach(into));
    }

    fn describe(schema: &mut Schema) {
        schema.word(&format!("array{N}"));
        T::describe(schema);
    }

    fn encode(&self, out: &mut BitWriter) {
        self.iter().for_each(|item| item.encode(out));
    }

    fn decode(input: &mut BitReader<'_>) -> Decoded<Self> {
        let mut items = Self::zero();
        for item in &mut items {
            *item = T::decode(input)?;
        }
        Ok(items)
    }

    fn encode_delta(&self, base: &Self, out: &mut BitWriter) {
        self.iter().zip(base).for_each(|(new, old)| encode_change(new, old, out));
    }

    fn decode_delta(base: &Self, input: &mut BitReader<'_>) -> Decoded<Self> {
        let mut items = Self::zero();
        for (item, old) in items.iter_mut().zip(base) {
            *item = decode_change(old, input)?;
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
        self.iter().for_each(|value| value.encode(out));
    }

    fn decode(input: &mut BitReader<'_>) -> Decoded<Self> {
        input.flag()?.then(|| input.nested(T::decode)).transpose()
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
        input.flag()?.then(|| input.nested(|input| T::decode_delta(old, input))).transpose()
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
