//! [`State`] for `Vec`, `VecDeque` and arrays.

use std::collections::VecDeque;
use std::ops::Index;

use super::runs::{self, Place, Run, Runs};
use super::{
    BitReader, BitWriter, ClientVersion, Decoded, Detached, FlatReader, Loaded, Loader, SaveError,
    Saver, Schema, Shape, State, Types, flat, items,
};

/// Where fewer items than this lie between the first difference and the last, a search for several runs
/// would cost more time than it could save bytes.
const MIN_SEARCHED_ITEMS: usize = 8;

pub(super) fn nests_within<'a, T: State>(
    items: impl IntoIterator<Item = &'a T>,
    levels: u32,
) -> bool {
    for item in items {
        if levels == 0 || !item.nests_within(levels - 1) {
            return false;
        }
    }
    levels > 0
}

pub(super) fn state_eq<'a, T: State, I: ExactSizeIterator<Item = &'a T>>(a: I, mut b: I) -> bool {
    if a.len() != b.len() {
        return false;
    }
    for item in a {
        if !b.next().is_some_and(|other| item.state_eq(other)) {
            return false;
        }
    }
    true
}

pub(super) fn save<'a, T: State>(items: impl ExactSizeIterator<Item = &'a T>, out: &mut Saver) {
    out.list(items.len());
    for item in items {
        item.save(out);
    }
}

fn find_runs<L: Index<usize, Output: State>>(old: &L, new: &L, mut end: Place) -> Runs {
    let (shorter, mut head) = (end.old.min(end.new), 0);
    while head < shorter && old[head].state_eq(&new[head]) {
        head += 1;
    }
    while end.old.min(end.new) > head && old[end.old - 1].state_eq(&new[end.new - 1]) {
        end = Place { old: end.old - 1, new: end.new - 1 };
    }
    if end.old.min(end.new) - head >= MIN_SEARCHED_ITEMS {
        return runs::find(head, end, &|a, b| old[a].state_eq(&new[b]));
    }
    Runs::one(Run { kept: head, dropped: end.old - head, count: end.new - head })
}

/// The two have the same forms, so a game can change one into the other. A delta sends only the items that
/// were changed or inserted, wherever they are.
macro_rules! list {
    ($list:ident, $($state_eq:tt)*) => {
        impl<T: State> State for $list<T> {
            fn zero() -> Self {
                $list::new()
            }

            $($state_eq)*

            fn copy_from(&mut self, other: &Self) {
                self.truncate(other.len());
                for index in 0..self.len() {
                    self[index].copy_from(&other[index]);
                }
                self.extend(other.iter().skip(self.len()).cloned());
            }

            fn nests_within(&self, levels: u32) -> bool {
                nests_within(self, levels)
            }

            fn detach(&mut self, into: &mut Detached) {
                into.push(std::mem::take(self));
            }

            fn downgrade(&mut self, version: ClientVersion) -> bool {
                self.retain_mut(|item| item.downgrade(version));
                true
            }

            fn describe(schema: &mut Schema) {
                schema.word("list");
                T::describe(schema);
            }

            fn encode(&self, out: &mut BitWriter) {
                items::encode(self.iter(), out);
            }

            fn decode(input: &mut BitReader<'_>) -> Decoded<Self> {
                Ok(items::decode::<T>(input)?.into())
            }

            fn encode_delta(&self, base: &Self, out: &mut BitWriter) {
                let runs = find_runs(base, self, Place { old: base.len(), new: self.len() });
                items::encode_delta(&runs, self.iter(), base.iter(), out);
            }

            fn decode_delta(base: &Self, input: &mut BitReader<'_>) -> Decoded<Self> {
                Ok(items::decode_delta(base.iter(), input)?.into())
            }

            fn save(&self, out: &mut Saver) {
                save(self.iter(), out);
            }

            fn load(input: &mut Loader<'_>) -> Loaded<Self> {
                input.nested(|input| {
                    // A loop takes less stack for each level than `collect` does.
                    let mut items = Vec::new();
                    for _ in 0..input.list()? {
                        items.push(T::load(input)?);
                    }
                    Ok(items.into())
                })
            }

            fn shape(types: &mut Types) -> Shape {
                Shape::List(Box::new(T::shape(types)))
            }

            fn flatten(&self, out: &mut Vec<u8>) {
                flat::write_items(self.iter(), out);
            }

            fn unflatten(input: &mut FlatReader<'_>) -> Decoded<Self> {
                Ok(input.items::<T>()?.into())
            }
        }
    };
}

list! {
    Vec,
    #[inline]
    fn state_eq(&self, other: &Self) -> bool {
        T::slice_state_eq(self, other)
    }
}

list! {
    VecDeque,
    fn state_eq(&self, other: &Self) -> bool {
        state_eq(self.iter(), other.iter())
    }
}

/// A save with fewer items is filled up with zeros. One with more is refused.
impl<T: State, const N: usize> State for [T; N] {
    fn zero() -> Self {
        std::array::from_fn(|_| T::zero())
    }

    #[inline]
    fn state_eq(&self, other: &Self) -> bool {
        T::slice_state_eq(self, other)
    }

    fn nests_within(&self, levels: u32) -> bool {
        nests_within(self, levels)
    }

    fn detach(&mut self, into: &mut Detached) {
        for item in self {
            item.detach(into);
        }
    }

    fn downgrade(&mut self, version: ClientVersion) -> bool {
        self.iter_mut().all(|item| item.downgrade(version))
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
            self[index].encode_change(&base[index], out);
        }
    }

    fn decode_delta(base: &Self, input: &mut BitReader<'_>) -> Decoded<Self> {
        let mut items = Self::zero();
        for index in 0..N {
            items[index] = T::decode_change(&base[index], input)?;
        }
        Ok(items)
    }

    fn save(&self, out: &mut Saver) {
        save(self.iter(), out);
    }

    fn load(input: &mut Loader<'_>) -> Loaded<Self> {
        let mut items = Vec::<T>::load(input)?;
        items.resize_with(N.max(items.len()), T::zero);
        items.try_into().map_err(|_| SaveError(format!("more than {N} items")))
    }

    fn shape(types: &mut Types) -> Shape {
        Shape::Array(Box::new(T::shape(types)), N)
    }

    fn flatten(&self, out: &mut Vec<u8>) {
        for item in self {
            item.flatten(out);
        }
    }

    fn unflatten(input: &mut FlatReader<'_>) -> Decoded<Self> {
        let mut items = Self::zero();
        for item in &mut items {
            *item = T::unflatten(input)?;
        }
        Ok(items)
    }
}
