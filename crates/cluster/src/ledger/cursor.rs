//! A reader's place in the ledger, and its text. Backends store that text, so it must stay readable.

use std::fmt;
use std::str::FromStr;

use zoneweave_store::{LEDGER_SHARDS, Position};

const CHECK_DIGITS: usize = 16;

/// A position in each shard.
///
/// Its text is `c`, and then the positions with dots between them. Each is `0` for a shard's very start, or
/// else the index and the 16 digits of the check, in hex.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cursor(pub(super) [Position; LEDGER_SHARDS as usize]);

/// A text is not a cursor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("that is not a cursor; give one whole, as the ledger gave it, or `now`")]
pub struct BadCursor;

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (shard, position @ Position { index, check }) in self.0.iter().enumerate() {
            f.write_str(if shard == 0 { "c" } else { "." })?;
            if *position == Position::default() {
                f.write_str("0")?;
            } else {
                write!(f, "{index:x}{check:0CHECK_DIGITS$x}")?;
            }
        }
        Ok(())
    }
}

impl FromStr for Cursor {
    type Err = BadCursor;

    fn from_str(text: &str) -> Result<Cursor, BadCursor> {
        let position = |part: &str| {
            if part == "0" {
                return Some(Position::default());
            }
            let (index, check) = part.split_at_checked(part.len().checked_sub(CHECK_DIGITS)?)?;
            let [index, check] = [index, check].map(|hex| u64::from_str_radix(hex, 16).ok());
            Some(Position { index: index?, check: check? })
        };
        let parts = text.strip_prefix('c').ok_or(BadCursor)?.split('.');
        let positions = parts.map(position).collect::<Option<Vec<_>>>().ok_or(BadCursor)?;
        positions.try_into().map(Cursor).map_err(|_| BadCursor)
    }
}
