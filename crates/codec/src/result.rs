//! [`State`] for `Result`, so that a game can refuse a command with `?`.

use zoneweave_derive::State;

use super::{
    BitReader, BitWriter, ClientVersion, Declaration, Decoded, Detached, FlatReader, Loaded,
    Loader, Saver, Schema, Shape, State, Types,
};

/// What a `Result` is sent and saved as. The variant names are part of the stored format.
#[derive(State, Clone, Debug, PartialEq)]
enum Plain<T, E> {
    Ok(T),
    Err(E),
}

impl<T: State, E: State> Plain<T, E> {
    fn of(result: &Result<T, E>) -> Self {
        result.clone().map_or_else(Plain::Err, Plain::Ok)
    }

    fn into_result(self) -> Result<T, E> {
        match self {
            Plain::Ok(value) => Ok(value),
            Plain::Err(error) => Err(error),
        }
    }
}

/// As an enum of `Ok` and `Err`, so its zero is `Ok`.
impl<T: State, E: State> State for Result<T, E> {
    fn zero() -> Self {
        Ok(T::zero())
    }

    fn state_eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Ok(mine), Ok(theirs)) => mine.state_eq(theirs),
            (Err(mine), Err(theirs)) => mine.state_eq(theirs),
            _ => false,
        }
    }

    fn nests_within(&self, levels: u32) -> bool {
        match self {
            Ok(value) => value.nests_within(levels),
            Err(error) => error.nests_within(levels),
        }
    }

    fn detach(&mut self, into: &mut Detached) {
        match self {
            Ok(value) => value.detach(into),
            Err(error) => error.detach(into),
        }
    }

    fn downgrade(&mut self, version: ClientVersion) -> bool {
        match self {
            Ok(value) => value.downgrade(version),
            Err(error) => error.downgrade(version),
        }
    }

    fn describe(schema: &mut Schema) {
        Plain::<T, E>::describe(schema);
    }

    fn encode(&self, out: &mut BitWriter) {
        Plain::of(self).encode(out);
    }

    fn decode(input: &mut BitReader<'_>) -> Decoded<Self> {
        Plain::decode(input).map(Plain::into_result)
    }

    fn encode_delta(&self, base: &Self, out: &mut BitWriter) {
        Plain::of(self).encode_delta(&Plain::of(base), out);
    }

    fn decode_delta(base: &Self, input: &mut BitReader<'_>) -> Decoded<Self> {
        Plain::decode_delta(&Plain::of(base), input).map(Plain::into_result)
    }

    fn save(&self, out: &mut Saver) {
        Plain::of(self).save(out);
    }

    fn load(input: &mut Loader<'_>) -> Loaded<Self> {
        Plain::load(input).map(Plain::into_result)
    }

    fn shape(types: &mut Types) -> Shape {
        types.declare(std::any::TypeId::of::<Self>(), |types| {
            Declaration::result(T::shape(types), E::shape(types))
        })
    }

    fn flatten(&self, out: &mut Vec<u8>) {
        u32::from(self.is_err()).flatten(out);
        match self {
            Ok(value) => value.flatten(out),
            Err(error) => error.flatten(out),
        }
    }

    fn unflatten(input: &mut FlatReader<'_>) -> Decoded<Self> {
        Plain::unflatten(input).map(Plain::into_result)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{decode_change, encode_change, from_save, from_wire, to_save, to_wire};

    #[test]
    fn a_result_survives_the_wire_a_delta_and_a_save() {
        let results: [Result<u8, String>; 3] = [Ok(1), Ok(2), Err("no".into())];
        for result in &results {
            assert_eq!(from_wire(&to_wire(result)).ok().as_ref(), Some(result));
            assert_eq!(from_save(&to_save(result)).ok().as_ref(), Some(result));
            for base in &results {
                let mut out = BitWriter::default();
                encode_change(result, base, &mut out);
                let decoded = decode_change(base, &mut BitReader::new(out.bytes()));
                assert_eq!(decoded.ok().as_ref(), Some(result));
            }
        }
    }
}
