//! [`State`] for `BTreeMap` and `BTreeSet`.
//!
//! Each is sent and saved as a list, in order of key. The runs of a delta come from one walk over both
//! values, so an entry is always sent against the old entry with its key.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};

use super::runs::Runs;
use super::{
    BitReader, BitWriter, ClientVersion, Decoded, Detached, FlatReader, Loaded, Loader, SaveError,
    Saver, Schema, Shape, State, Types, flat, items, lists,
};

/// `compare` gives the order of an old entry and a new one, and is `None` for an entry that is unchanged.
fn find_runs<I: Iterator<Item: Copy>>(
    mut old: I,
    mut new: I,
    compare: impl Fn(I::Item, I::Item) -> Option<Ordering>,
) -> Runs {
    let (mut runs, mut before, mut after) = (Runs::default(), old.next(), new.next());
    loop {
        let order = match (before, after) {
            (Some(before), Some(after)) => compare(before, after),
            (Some(_), None) => Some(Ordering::Less),
            (None, Some(_)) => Some(Ordering::Greater),
            (None, None) => return runs,
        };
        match order {
            None => runs.keep(1),
            Some(Ordering::Equal) => runs.change(),
            Some(Ordering::Less) => runs.replace(1, 0),
            Some(Ordering::Greater) => runs.replace(0, 1),
        }
        if order != Some(Ordering::Greater) {
            before = old.next();
        }
        if order != Some(Ordering::Less) {
            after = new.next();
        }
    }
}

impl<K: State + Ord, V: State> State for BTreeMap<K, V> {
    fn zero() -> Self {
        BTreeMap::new()
    }

    fn state_eq(&self, other: &Self) -> bool {
        self.len() == other.len()
            && self.iter().zip(other).all(|(a, b)| a.0.state_eq(b.0) && a.1.state_eq(b.1))
    }

    fn nests_within(&self, levels: u32) -> bool {
        levels > 0
            && self.iter().all(|(k, v)| k.nests_within(levels - 1) && v.nests_within(levels - 1))
    }

    fn detach(&mut self, into: &mut Detached) {
        into.push(std::mem::take(self));
    }

    fn downgrade(&mut self, version: ClientVersion) -> bool {
        for (mut key, mut value) in std::mem::take(self) {
            if key.downgrade(version) && value.downgrade(version) {
                self.entry(key).or_insert(value);
            }
        }
        true
    }

    fn describe(schema: &mut Schema) {
        Vec::<(K, V)>::describe(schema);
    }

    fn encode(&self, out: &mut BitWriter) {
        items::encode(self.iter(), out);
    }

    fn decode(input: &mut BitReader<'_>) -> Decoded<Self> {
        Ok(items::decode::<(K, V)>(input)?.into_iter().collect())
    }

    fn encode_delta(&self, base: &Self, out: &mut BitWriter) {
        let runs = find_runs(base.iter(), self.iter(), |old, new| {
            (!(old.0.state_eq(new.0) && old.1.state_eq(new.1))).then(|| old.0.cmp(new.0))
        });
        items::encode_delta(&runs, self.iter(), base.iter(), out);
    }

    fn decode_delta(base: &Self, input: &mut BitReader<'_>) -> Decoded<Self> {
        Ok(items::decode_delta(base.iter(), input)?.into_iter().collect())
    }

    fn save(&self, out: &mut Saver) {
        out.list(self.len());
        for (key, value) in self {
            out.list(2);
            key.save(out);
            value.save(out);
        }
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

    fn shape(types: &mut Types) -> Shape {
        Shape::Map(Box::new(K::shape(types)), Box::new(V::shape(types)))
    }

    fn flatten(&self, out: &mut Vec<u8>) {
        flat::write_count(self.len(), out);
        for (key, value) in self {
            key.flatten(out);
            value.flatten(out);
        }
    }

    fn unflatten(input: &mut FlatReader<'_>) -> Decoded<Self> {
        input.keyed::<(K, V), _>(BTreeMap::len)
    }
}

impl<T: State + Ord> State for BTreeSet<T> {
    fn zero() -> Self {
        BTreeSet::new()
    }

    fn state_eq(&self, other: &Self) -> bool {
        lists::state_eq(self.iter(), other.iter())
    }

    fn nests_within(&self, levels: u32) -> bool {
        lists::nests_within(self, levels)
    }

    fn detach(&mut self, into: &mut Detached) {
        into.push(std::mem::take(self));
    }

    fn downgrade(&mut self, version: ClientVersion) -> bool {
        for mut item in std::mem::take(self) {
            if item.downgrade(version) {
                self.insert(item);
            }
        }
        true
    }

    /// It is not described as a list, since a client that has a set cannot hold every list.
    fn describe(schema: &mut Schema) {
        schema.word("set");
        T::describe(schema);
    }

    fn encode(&self, out: &mut BitWriter) {
        items::encode(self.iter(), out);
    }

    fn decode(input: &mut BitReader<'_>) -> Decoded<Self> {
        Ok(items::decode::<T>(input)?.into_iter().collect())
    }

    fn encode_delta(&self, base: &Self, out: &mut BitWriter) {
        let compare = |old: &T, new: &T| (!old.state_eq(new)).then(|| old.cmp(new));
        let runs = find_runs(base.iter(), self.iter(), compare);
        items::encode_delta(&runs, self.iter(), base.iter(), out);
    }

    fn decode_delta(base: &Self, input: &mut BitReader<'_>) -> Decoded<Self> {
        Ok(items::decode_delta(base.iter(), input)?.into_iter().collect())
    }

    fn save(&self, out: &mut Saver) {
        lists::save(self.iter(), out);
    }

    fn load(input: &mut Loader<'_>) -> Loaded<Self> {
        let mut set = BTreeSet::new();
        // A save of a list may have an item twice, and dropping one could lose something of value.
        for item in Vec::<T>::load(input)? {
            if !set.insert(item) {
                return Err(SaveError("a set has the same item twice".into()));
            }
        }
        Ok(set)
    }

    fn shape(types: &mut Types) -> Shape {
        Shape::Set(Box::new(T::shape(types)))
    }

    fn flatten(&self, out: &mut Vec<u8>) {
        flat::write_items(self.iter(), out);
    }

    fn unflatten(input: &mut FlatReader<'_>) -> Decoded<Self> {
        input.keyed::<T, _>(BTreeSet::len)
    }
}
