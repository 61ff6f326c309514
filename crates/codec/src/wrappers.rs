//! [`State`] for `Option` and `Box`.

use super::{
    BitReader, BitWriter, ClientVersion, Decoded, Detached, FlatReader, Loaded, Loader, SaveError,
    Saver, Schema, Shape, State, Types, lists,
};

/// Saved as a list of none or one, which keeps `Some(None)` apart from `None`.
impl<T: State> State for Option<T> {
    fn zero() -> Self {
        None
    }

    #[inline]
    fn state_eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Some(mine), Some(theirs)) => mine.state_eq(theirs),
            _ => self.is_none() && other.is_none(),
        }
    }

    fn copy_from(&mut self, other: &Self) {
        match (self, other) {
            (Some(mine), Some(theirs)) => mine.copy_from(theirs),
            (mine, _) => *mine = other.clone(),
        }
    }

    fn nests_within(&self, levels: u32) -> bool {
        lists::nests_within(self.as_slice(), levels)
    }

    fn detach(&mut self, into: &mut Detached) {
        into.push(self.take());
    }

    fn downgrade(&mut self, version: ClientVersion) -> bool {
        self.take_if(|value| !value.downgrade(version));
        true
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
        lists::save(self.as_slice().iter(), out);
    }

    fn load(input: &mut Loader<'_>) -> Loaded<Self> {
        let mut items = Vec::<T>::load(input)?;
        match items.len() {
            0 | 1 => Ok(items.pop()),
            _ => Err(SaveError("expected one item at most".into())),
        }
    }

    fn shape(types: &mut Types) -> Shape {
        Shape::Option(Box::new(T::shape(types)))
    }

    fn flatten(&self, out: &mut Vec<u8>) {
        self.is_some().flatten(out);
        if let Some(value) = self {
            value.flatten(out);
        }
    }

    fn unflatten(input: &mut FlatReader<'_>) -> Decoded<Self> {
        if bool::unflatten(input)? { Ok(Some(input.nested(T::unflatten)?)) } else { Ok(None) }
    }
}

impl<T: State> State for Box<T> {
    fn zero() -> Self {
        Box::new(T::zero())
    }

    fn state_eq(&self, other: &Self) -> bool {
        T::state_eq(self, other)
    }

    fn copy_from(&mut self, other: &Self) {
        T::copy_from(self, other);
    }

    fn nests_within(&self, levels: u32) -> bool {
        levels > 0 && T::nests_within(self, levels - 1)
    }

    fn detach(&mut self, into: &mut Detached) {
        into.push([std::mem::replace(&mut **self, T::zero())]);
    }

    fn downgrade(&mut self, version: ClientVersion) -> bool {
        T::downgrade(self, version)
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

    fn shape(types: &mut Types) -> Shape {
        T::shape(types)
    }

    fn flatten(&self, out: &mut Vec<u8>) {
        T::flatten(self, out);
    }

    fn unflatten(input: &mut FlatReader<'_>) -> Decoded<Self> {
        input.nested(T::unflatten).map(Box::new)
    }
}
