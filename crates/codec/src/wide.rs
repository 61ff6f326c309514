//! [`State`] for `u128` and `i128`.
//!
//! Each is saved as a plain CBOR integer if that can hold it, so a narrower integer can be widened to one.
//! Otherwise it is a bignum (RFC 8949, section 3.4.3) of 16 bytes.

use minicbor::data::{Int, Tag, Type};
use minicbor::decode::Error;
use minicbor::{Decode, Decoder, Encode, Encoder, encode};

use super::{BitReader, BitWriter, Decoded, Loaded, Loader, SaveError, Saver, Schema, State, flat};

const POSITIVE: Tag = Tag::new(2);
const NEGATIVE: Tag = Tag::new(3);

/// An integer as CBOR has it: `magnitude`, or else `-1 - magnitude`.
struct Saved {
    is_negative: bool,
    magnitude: u128,
}

impl Saved {
    fn of(value: i128) -> Saved {
        let is_negative = value < 0;
        Saved { is_negative, magnitude: if is_negative { !value } else { value }.cast_unsigned() }
    }

    fn signed(&self) -> Option<i128> {
        let magnitude = i128::try_from(self.magnitude).ok()?;
        Some(if self.is_negative { !magnitude } else { magnitude })
    }
}

impl Encode<()> for Saved {
    fn encode<W: encode::Write>(
        &self,
        out: &mut Encoder<W>,
        (): &mut (),
    ) -> Result<(), encode::Error<W::Error>> {
        if let Some(small) = self.signed().and_then(|value| Int::try_from(value).ok()) {
            return out.int(small)?.ok();
        }
        let tag = if self.is_negative { NEGATIVE } else { POSITIVE };
        out.tag(tag)?.bytes(&self.magnitude.to_be_bytes())?.ok()
    }
}

impl<'a> Decode<'a, ()> for Saved {
    fn decode(input: &mut Decoder<'a>, (): &mut ()) -> Result<Saved, Error> {
        let invalid = || Error::message("expected an integer of up to 128 bits");
        if input.datatype()? == Type::String {
            // JSON has no exact numbers this large, so a backend's command gives them as text.
            let text = input.str()?;
            let positive = text.parse().map(|magnitude| Saved { is_negative: false, magnitude });
            return positive.or_else(|_| text.parse().map(Saved::of)).map_err(|_| invalid());
        }
        if input.datatype()? != Type::Tag {
            return Ok(Saved::of(input.int()?.into()));
        }
        match (input.tag()?, input.bytes()?.try_into()) {
            (tag, Ok(bytes)) if tag == POSITIVE || tag == NEGATIVE => {
                Ok(Saved { is_negative: tag == NEGATIVE, magnitude: u128::from_be_bytes(bytes) })
            }
            _ => Err(invalid()),
        }
    }
}

fn write_unsigned(value: u128, order: u32, out: &mut BitWriter) {
    out.number(value as u64, order);
    out.number((value >> 64) as u64, 0);
}

fn read_unsigned(order: u32, input: &mut BitReader<'_>) -> Decoded<u128> {
    Ok(input.number::<u128>(order)? | input.number::<u128>(0)? << 64)
}

fn write_signed(value: i128, order: u32, out: &mut BitWriter) {
    write_unsigned((value << 1 ^ value >> 127).cast_unsigned(), order, out);
}

fn read_signed(order: u32, input: &mut BitReader<'_>) -> Decoded<i128> {
    let zigzag = read_unsigned(order, input)?;
    Ok((zigzag >> 1).cast_signed() ^ -(zigzag & 1).cast_signed())
}

impl State for u128 {
    flat::flat_integer!();

    fn zero() -> u128 {
        0
    }

    fn describe(schema: &mut Schema) {
        schema.word("u128");
    }

    fn encode(&self, out: &mut BitWriter) {
        write_unsigned(*self, 4, out);
    }

    fn decode(input: &mut BitReader<'_>) -> Decoded<u128> {
        read_unsigned(4, input)
    }

    fn encode_delta(&self, base: &u128, out: &mut BitWriter) {
        write_signed(self.wrapping_sub(*base).cast_signed(), 3, out);
    }

    fn decode_delta(base: &u128, input: &mut BitReader<'_>) -> Decoded<u128> {
        Ok(base.wrapping_add_signed(read_signed(3, input)?))
    }

    fn save(&self, out: &mut Saver) {
        out.scalar(Saved { is_negative: false, magnitude: *self });
    }

    fn load(input: &mut Loader<'_>) -> Loaded<u128> {
        match input.scalar()? {
            Saved { is_negative: false, magnitude } => Ok(magnitude),
            _ => Err(SaveError("a negative number does not fit u128".into())),
        }
    }
}

impl State for i128 {
    flat::flat_integer!();

    fn zero() -> i128 {
        0
    }

    fn describe(schema: &mut Schema) {
        schema.word("i128");
    }

    fn encode(&self, out: &mut BitWriter) {
        write_signed(*self, 4, out);
    }

    fn decode(input: &mut BitReader<'_>) -> Decoded<i128> {
        read_signed(4, input)
    }

    fn encode_delta(&self, base: &i128, out: &mut BitWriter) {
        write_signed(self.wrapping_sub(*base), 3, out);
    }

    fn decode_delta(base: &i128, input: &mut BitReader<'_>) -> Decoded<i128> {
        Ok(base.wrapping_add(read_signed(3, input)?))
    }

    fn save(&self, out: &mut Saver) {
        out.scalar(Saved::of(*self));
    }

    fn load(input: &mut Loader<'_>) -> Loaded<i128> {
        let saved: Saved = input.scalar()?;
        saved.signed().ok_or_else(|| SaveError("the number does not fit i128".into()))
    }
}
