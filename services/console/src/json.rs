//! Between JSON and the saved form, which is CBOR of the same shape.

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
    let value: Value = minicbor_serde::from_slice(saved)
        .map_err(|error| Status::internal(format!("cannot show the result as JSON: {error}")))?;
    Ok(value.to_string())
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
