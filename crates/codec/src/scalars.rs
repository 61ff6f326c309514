//! [`State`] for integers up to 64 bits, `bool`, `char`, `String` and `()`.

use super::{
    BitReader, BitWriter, DecodeError, Decoded, FlatReader, Loaded, Loader, SaveError, Saver,
    Schema, Shape, State, Types, flat,
};

/// The parts that are alike for every type that CBOR has itself.
macro_rules! cbor_scalar {
    ($ty:ty) => {
        fn zero() -> Self {
            Self::default()
        }

        #[inline]
        fn slice_state_eq(items: &[Self], others: &[Self]) -> bool {
            items == others
        }

        fn describe(schema: &mut Schema) {
            schema.word(stringify!($ty));
        }

        fn save(&self, out: &mut Saver) {
            out.scalar(self);
        }

        fn load(input: &mut Loader<'_>) -> Loaded<Self> {
            input.scalar()
        }
    };
}

/// A delta is the wrapping difference, so a counter or an angle that wraps stays cheap.
macro_rules! integer {
    ($($ty:ty, $signed:ty, $method:ident;)*) => {$(
        impl State for $ty {
            cbor_scalar!($ty);
            flat::flat_integer!();

            #[inline]
            fn encode(&self, out: &mut BitWriter) {
                match Self::BITS {
                    8 => out.bits(*self as u64, 8),
                    _ => out.$method((*self).into(), 4),
                }
            }

            #[inline]
            fn decode(input: &mut BitReader<'_>) -> Decoded<Self> {
                match Self::BITS {
                    8 => Ok(input.bits(8)? as Self),
                    _ => input.$method(4),
                }
            }

            #[inline]
            fn encode_delta(&self, base: &Self, out: &mut BitWriter) {
                out.signed((self.wrapping_sub(*base) as $signed).into(), 3);
            }

            #[inline]
            fn decode_delta(base: &Self, input: &mut BitReader<'_>) -> Decoded<Self> {
                Ok(base.wrapping_add(input.signed::<$signed>(3)? as Self))
            }
        }
    )*};
}

integer! {
    u8, i8, number; u16, i16, number; u32, i32, number; u64, i64, number;
    i8, i8, signed; i16, i16, signed; i32, i32, signed; i64, i64, signed;
}

impl State for bool {
    cbor_scalar!(bool);

    fn encode(&self, out: &mut BitWriter) {
        out.flag(*self);
    }

    fn decode(input: &mut BitReader<'_>) -> Decoded<Self> {
        input.flag()
    }

    fn encode_delta(&self, _: &Self, _: &mut BitWriter) {}

    fn decode_delta(base: &Self, _: &mut BitReader<'_>) -> Decoded<Self> {
        Ok(!base)
    }

    fn shape(_: &mut Types) -> Shape {
        Shape::Bool
    }

    fn flatten(&self, out: &mut Vec<u8>) {
        out.push(u8::from(*self));
    }

    fn unflatten(input: &mut FlatReader<'_>) -> Decoded<Self> {
        match input.array()? {
            [0] => Ok(false),
            [1] => Ok(true),
            _ => Err(DecodeError::Invalid("boolean")),
        }
    }
}

impl State for String {
    cbor_scalar!(String);

    fn encode(&self, out: &mut BitWriter) {
        out.blob(self.as_bytes());
    }

    fn decode(input: &mut BitReader<'_>) -> Decoded<Self> {
        String::from_utf8(input.blob()?).map_err(|_| DecodeError::Invalid("text"))
    }

    fn shape(_: &mut Types) -> Shape {
        Shape::Text
    }

    fn flatten(&self, out: &mut Vec<u8>) {
        flat::write_count(self.len(), out);
        out.extend_from_slice(self.as_bytes());
    }

    fn unflatten(input: &mut FlatReader<'_>) -> Decoded<Self> {
        let len = u32::unflatten(input)? as usize;
        String::from_utf8(input.bytes(len)?.to_vec())
            .map_err(|_| DecodeError::Invalid("UTF-8 text"))
    }
}

/// Saved as text, so a game can grow it into a `String`.
impl State for char {
    fn zero() -> char {
        '\0'
    }

    fn describe(schema: &mut Schema) {
        schema.word("char");
    }

    fn encode(&self, out: &mut BitWriter) {
        out.number((*self).into(), 7);
    }

    fn decode(input: &mut BitReader<'_>) -> Decoded<char> {
        char::from_u32(input.number(7)?).ok_or(DecodeError::Invalid("character"))
    }

    fn save(&self, out: &mut Saver) {
        out.scalar(&*self.encode_utf8(&mut [0; 4]));
    }

    fn load(input: &mut Loader<'_>) -> Loaded<char> {
        input.scalar::<&str>()?.parse().map_err(|_| SaveError("expected one character".into()))
    }

    fn shape(_: &mut Types) -> Shape {
        Shape::Char
    }

    fn flatten(&self, out: &mut Vec<u8>) {
        u32::from(*self).flatten(out);
    }

    fn unflatten(input: &mut FlatReader<'_>) -> Decoded<Self> {
        char::from_u32(u32::unflatten(input)?).ok_or(DecodeError::Invalid("character"))
    }
}

/// Saved as a struct with no fields, so a game can grow it into one.
impl State for () {
    fn zero() {}

    fn describe(schema: &mut Schema) {
        schema.word("()");
    }

    fn encode(&self, _: &mut BitWriter) {}

    fn decode(_: &mut BitReader<'_>) -> Decoded<()> {
        Ok(())
    }

    fn save(&self, out: &mut Saver) {
        out.fields(0);
    }

    fn load(input: &mut Loader<'_>) -> Loaded<()> {
        input.fields(|_, input| input.unknown())
    }

    fn shape(_: &mut Types) -> Shape {
        Shape::Unit
    }

    fn flatten(&self, _: &mut Vec<u8>) {}

    fn unflatten(_: &mut FlatReader<'_>) -> Decoded<Self> {
        Ok(())
    }
}
