//! The flat form, in which values cross between the client library and an engine's language.
//!
//! It is whole bytes with no deltas, so that generated code is simple and the wire form is free to change.
//! Numbers are little-endian, and nothing is aligned or padded.
//!
//! | Type | Form |
//! |---|---|
//! | An integer | Its own width |
//! | `bool` | A byte, 0 or 1 |
//! | `char` | A `u32` |
//! | `String` | A `u32` count of bytes, then UTF-8 |
//! | `EntityId` | Two `u64`: the high half, which is 0 for a player, then the low half |
//! | A list, a set or a map | A `u32` count, then the items, or each key and its value |
//! | An array, a tuple or a struct | Its members in order |
//! | `Option` | A `bool`, then the value if there is one |
//! | An enum | The variant's index as a `u32`, then its fields |

use super::{DecodeError, Decoded, MAX_READ_DEPTH, State};

/// How many more items than bytes a value may have. Items such as `()` take no bytes.
const MAX_EMPTY_ITEMS: usize = 1 << 16;

/// Reads the flat form.
#[derive(Debug)]
pub struct FlatReader<'a> {
    rest: &'a [u8],
    levels_left: u32,
    items_left: usize,
}

impl<'a> FlatReader<'a> {
    /// Starts at the first byte.
    pub fn new(bytes: &'a [u8]) -> Self {
        let items_left = bytes.len() + MAX_EMPTY_ITEMS;
        FlatReader { rest: bytes, levels_left: MAX_READ_DEPTH, items_left }
    }

    /// What has not been read.
    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }

    /// The next `len` bytes.
    #[inline]
    pub fn bytes(&mut self, len: usize) -> Decoded<&'a [u8]> {
        self.rest.split_off(..len).ok_or(DecodeError::Short)
    }

    /// The next `N` bytes.
    #[inline]
    pub fn array<const N: usize>(&mut self) -> Decoded<[u8; N]> {
        let (array, rest) = self.rest.split_first_chunk().ok_or(DecodeError::Short)?;
        self.rest = rest;
        Ok(*array)
    }

    /// The count of a list, a set or a map.
    pub fn count(&mut self) -> Decoded<usize> {
        let count = u32::unflatten(self)? as usize;
        self.items_left = self.items_left.checked_sub(count).ok_or(DecodeError::TooLarge)?;
        Ok(count)
    }

    /// Reads one level further down.
    pub fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Decoded<T>) -> Decoded<T> {
        self.levels_left = self.levels_left.checked_sub(1).ok_or(DecodeError::TooLarge)?;
        let value = read(self);
        self.levels_left += 1;
        value
    }

    pub(crate) fn items<T: State>(&mut self) -> Decoded<Vec<T>> {
        self.nested(|input| {
            let mut items = Vec::new();
            for _ in 0..input.count()? {
                items.push(T::unflatten(input)?);
            }
            Ok(items)
        })
    }

    /// Reads the items of a set or a map, in any order, and refuses a key that comes twice.
    pub(crate) fn keyed<T: State, C: FromIterator<T>>(
        &mut self,
        len: fn(&C) -> usize,
    ) -> Decoded<C> {
        let items = self.items::<T>()?;
        let (count, collection) = (items.len(), items.into_iter().collect());
        if len(&collection) == count {
            Ok(collection)
        } else {
            Err(DecodeError::Invalid("repeated key"))
        }
    }
}

pub(crate) fn write_count(count: usize, out: &mut Vec<u8>) {
    (count as u32).flatten(out);
}

pub(crate) fn write_items<'a, T: State>(
    items: impl ExactSizeIterator<Item = &'a T>,
    out: &mut Vec<u8>,
) {
    write_count(items.len(), out);
    for item in items {
        item.flatten(out);
    }
}

/// A value's flat form.
pub fn to_flat<T: State>(value: &T) -> Vec<u8> {
    let mut out = Vec::new();
    value.flatten(&mut out);
    out
}

/// Reads what [`to_flat`] wrote, and refuses anything after it.
pub fn from_flat<T: State>(bytes: &[u8]) -> Decoded<T> {
    let mut input = FlatReader::new(bytes);
    let value = T::unflatten(&mut input)?;
    if input.rest.is_empty() { Ok(value) } else { Err(DecodeError::Invalid("ending")) }
}

/// Writes the three methods of the flat form for an integer.
macro_rules! flat_integer {
    () => {
        fn shape(_: &mut $crate::Types) -> $crate::Shape {
            $crate::Shape::Int { bits: Self::BITS, is_signed: Self::MIN != 0 }
        }

        #[inline]
        fn flatten(&self, out: &mut Vec<u8>) {
            out.extend_from_slice(&self.to_le_bytes());
        }

        #[inline]
        fn unflatten(input: &mut $crate::FlatReader<'_>) -> Decoded<Self> {
            input.array().map(Self::from_le_bytes)
        }
    };
}
pub(crate) use flat_integer;

/// Writes the three methods of the flat form for a type that crosses as another. `from` gives a `Decoded`.
#[macro_export]
macro_rules! flat_by_stand_in {
    ($plain:ty, to: $to:expr, from: $from:expr $(,)?) => {
        fn shape(types: &mut $crate::Types) -> $crate::Shape {
            <$plain as $crate::State>::shape(types)
        }

        fn flatten(&self, out: &mut Vec<u8>) {
            let to: fn(&Self) -> $plain = $to;
            $crate::State::flatten(&to(self), out);
        }

        fn unflatten(input: &mut $crate::FlatReader<'_>) -> $crate::Decoded<Self> {
            let from: fn($plain) -> $crate::Decoded<Self> = $from;
            from($crate::State::unflatten(input)?)
        }
    };
}
