//! Between JSON and the saved form, which is CBOR of the same shape.

use minicbor::Decoder;
use minicbor::data::{IanaTag, Type};
use minicbor::decode::Error;
use serde_json::Value;
use tonic::Status;

pub const MAX_COMMAND_BYTES: usize = 64 << 10;

/// Converts a command from JSON to CBOR. Fields are sorted, so a retry with another field order or
/// spacing gives the same bytes and counts as the same command.
pub fn to_saved(json: &str) -> Result<Vec<u8>, Status> {
    if json.len() > MAX_COMMAND_BYTES {
        let why = format!("a command has at most {MAX_COMMAND_BYTES} bytes");
        return Err(Status::invalid_argument(why));
    }
    let mut value: Value = serde_json::from_str(json.trim_start_matches('\u{feff}'))
        .map_err(|error| Status::invalid_argument(format!("the command is not JSON: {error}")))?;
    value.sort_all_objects();
    minicbor_serde::to_vec(&value).map_err(|error| Status::internal(error.to_string()))
}

pub fn from_saved(saved: &[u8]) -> Result<String, Status> {
    read_json(&mut Decoder::new(saved))
        .map_err(|error| Status::internal(format!("cannot show the result as JSON: {error}")))
}

/// Serde cannot do this, as it has no form for the bignums in which `u128` and `i128` are saved. It does
/// not recurse, so no depth of nesting can overflow the stack.
fn read_json(input: &mut Decoder<'_>) -> Result<String, Error> {
    let no_length = || Error::message("a list or a map has no length");
    // The closing bracket of each list and map that has begun, and how many of its items are left.
    let (mut json, mut open) = (String::new(), Vec::<(char, u64)>::new());
    loop {
        match input.datatype()? {
            Type::Array => {
                json.push('[');
                open.push((']', input.array()?.ok_or_else(no_length)?));
            }
            Type::Map => {
                json.push('{');
                open.push(('}', input.map()?.ok_or_else(no_length)?));
            }
            _ => json += &read_scalar(input)?.to_string(),
        }
        while let Some((bracket, _)) = open.pop_if(|(_, left)| *left == 0) {
            json.push(bracket);
        }
        let Some((bracket, left)) = open.last_mut() else { return Ok(json) };
        *left -= 1;
        if !json.ends_with(['[', '{']) {
            json.push(',');
        }
        if *bracket == '}' {
            json += &Value::from(input.str()?).to_string();
            json.push(':');
        }
    }
}

fn read_scalar(input: &mut Decoder<'_>) -> Result<Value, Error> {
    Ok(match input.datatype()? {
        Type::Null => input.null().map(|()| Value::Null)?,
        Type::Bool => input.bool()?.into(),
        Type::F32 | Type::F64 => input.f64()?.into(),
        Type::String => input.str()?.into(),
        Type::Bytes => input.bytes()?.into(),
        _ => read_integer(input)?,
    })
}

/// An integer that does not fit 64 bits is given as text, because few JSON readers would keep it whole.
fn read_integer(input: &mut Decoder<'_>) -> Result<Value, Error> {
    if input.datatype()? != Type::Tag {
        let number = i128::from(input.int()?);
        let small =
            u64::try_from(number).map(Value::from).or(i64::try_from(number).map(Value::from));
        return Ok(small.unwrap_or_else(|_| number.to_string().into()));
    }
    let (tag, bytes) = (input.tag()?, input.bytes()?.try_into());
    let magnitude =
        u128::from_be_bytes(bytes.map_err(|_| Error::message("a bignum has 16 bytes"))?);
    match i128::try_from(magnitude) {
        _ if tag == IanaTag::PosBignum.tag() => Ok(magnitude.to_string().into()),
        Ok(magnitude) if tag == IanaTag::NegBignum.tag() => Ok((-1 - magnitude).to_string().into()),
        _ => Err(Error::tag_mismatch(tag)),
    }
}

#[cfg(test)]
mod tests {
    use zoneweave::{State, codec};

    use super::*;

    #[derive(State, Clone, Debug, PartialEq)]
    enum Command {
        Grant { item: String, count: u64, shift: i64, note: Option<bool> },
    }

    #[test]
    fn a_command_is_the_same_after_a_trip_through_json() {
        let grant = Command::Grant {
            item: "é\"".into(),
            count: u64::MAX,
            shift: i64::MIN,
            note: Some(true),
        };
        let json = from_saved(&codec::to_save(&grant)).unwrap();
        assert_eq!(codec::from_whole_save(&to_saved(&json).unwrap()), Ok(grant));
    }

    #[test]
    fn an_integer_past_64_bits_is_shown_as_text() {
        let bignum = |tag: u8, top: u8| [&[tag, 0x50, top][..], &[0xff; 15]].concat();
        assert_eq!(from_saved(&bignum(0xc2, 0xff)).unwrap(), format!("\"{}\"", u128::MAX));
        assert_eq!(from_saved(&bignum(0xc3, 0x7f)).unwrap(), format!("\"{}\"", i128::MIN));
        let least_plain = [&[0x3b][..], &[0xff; 8]].concat();
        assert_eq!(from_saved(&least_plain).unwrap(), format!("\"{}\"", -(1i128 << 64)));
    }

    #[test]
    fn lists_and_maps_are_shown_however_they_nest() {
        let json = r#"{"a":[[],{},["[",{"\"":1.5}],-1],"b":{"c":true}}"#;
        assert_eq!(from_saved(&to_saved(json).unwrap()).unwrap(), json);
        let deep = [vec![0x81; 9999], vec![0x80]].concat();
        assert!(from_saved(&deep).unwrap() == "[".repeat(10_000) + &"]".repeat(10_000));
    }

    #[test]
    fn a_damaged_save_is_an_error() {
        for saved in [vec![], vec![0x81; 100_000], vec![0x9b; 9], vec![0xc2, 0x41, 1], vec![0xff]] {
            assert_eq!(from_saved(&saved).unwrap_err().code(), tonic::Code::Internal);
        }
    }

    #[test]
    fn null_is_none() {
        let saved = to_saved(r#"{"Grant":{"note":null}}"#).unwrap();
        assert_eq!(codec::from_whole_save(&saved), Ok(Command::zero()));
    }

    #[test]
    fn spacing_and_the_order_of_fields_do_not_count() {
        let [one, other] = [r#"{"a":1,"b":2}"#, r#"{ "b": 2, "a": 1 }"#].map(to_saved);
        assert_eq!(one.unwrap(), other.unwrap());
    }

    #[test]
    fn what_is_too_long_too_deep_or_not_json_is_refused() {
        for json in ["Grant".into(), "[".repeat(9000), format!("{:?}", "x".repeat(70_000))] {
            assert_eq!(to_saved(&json).unwrap_err().code(), tonic::Code::InvalidArgument);
        }
    }
}
