//! Measures the values that game code makes against the limits on their size and depth.

use zoneweave::codec::{self, BitWriter, MAX_DEPTH};
use zoneweave::internal::{FieldsOf, MAX_VALUE_BYTES, Timer};
use zoneweave::{Game, LimitError, SendError, State};

/// How much of [`MAX_VALUE_BYTES`] is kept for the message around an event or a state.
const HEADER_BYTES: usize = 1024;

/// The most that an entity takes when saved, if it is to change zones. It is half of what a message
/// between zones holds, as a handoff that did not fit would hold up all mail behind it.
pub const MAX_ENTITY_BYTES: usize = 8 << 20;

/// The size of a piece of mail as saved, unless it is past a limit.
pub fn mail_bytes<M: State>(mail: &M) -> Result<usize, SendError> {
    if !mail.nests_within(MAX_DEPTH) {
        return Err(SendError::TooDeep);
    }
    let bytes = codec::to_save(mail).len();
    if bytes <= MAX_VALUE_BYTES { Ok(bytes) } else { Err(SendError::TooLarge) }
}

/// The size of a value on the wire, unless it is past a limit.
pub(crate) fn wire_bytes<T: State>(
    value: &T,
    scratch: &mut BitWriter,
) -> Result<usize, LimitError> {
    if !value.nests_within(MAX_DEPTH) {
        return Err(LimitError::TooDeep);
    }
    scratch.clear();
    value.encode(scratch);
    let bytes = scratch.bytes().len();
    if bytes + HEADER_BYTES <= MAX_VALUE_BYTES { Ok(bytes) } else { Err(LimitError::TooLarge) }
}

/// Whether none of the game's values in an entity is too deep.
pub(crate) fn is_shallow<G: Game>(fields: &FieldsOf<G>) -> bool {
    fields.predicted.nests_within(MAX_DEPTH)
        && fields.public.nests_within(MAX_DEPTH)
        && fields.private.nests_within(MAX_DEPTH)
        && fields.hidden.nests_within(MAX_DEPTH)
        && are_timers_shallow(&fields.timers)
}

pub(crate) fn are_timers_shallow<M: State>(timers: &[Timer<M>]) -> bool {
    timers.iter().all(|timer| timer.mail.nests_within(MAX_DEPTH))
}

/// As many whole characters from the start of a text as fit in so many bytes.
pub(crate) fn cut(text: &str, max_bytes: usize) -> &str {
    let end = (0..=max_bytes.min(text.len())).rfind(|end| text.is_char_boundary(*end));
    &text[..end.unwrap_or(0)]
}
