//! The limits on the values that game code makes, and the error for passing one.

use crate::codec::{self, MAX_DEPTH};
use crate::{SendError, State};

/// The most that one piece of mail takes when saved, or one event, reply or part of an entity's state
/// takes on the wire.
pub const MAX_VALUE_BYTES: usize = 1 << 20;

/// Of that, what is kept for the message around an event or a state.
const HEADER_BYTES: usize = 1024;

/// The most that an entity takes when saved, if it is to change zones. It is half of what a message
/// between zones holds, as a handoff that did not fit would hold up all mail behind it.
pub const MAX_ENTITY_BYTES: usize = 8 << 20;

/// A limit that a hook has passed. [`Zone::check_limits`](crate::Zone::check_limits) and
/// [`Zone::try_spawn`](crate::Zone::try_spawn) give it while the hook can still act on it.
///
/// A hook that returns with a value that is too deep, or whose [`spawn`](crate::Zone::spawn) was
/// refused, is **undone**: `me` is as it was before, and nothing is sent, shown or spawned.
///
/// | The hook that was undone | What follows |
/// |---|---|
/// | A command | Its client or your backend is told that it failed. |
/// | Mail from `send` or `call` | It goes back to [`Game::undeliverable`](crate::Game::undeliverable). If that is undone too, it is kept as a dead letter. |
/// | A wake or a timer | It comes again in a second. |
/// | Any other | Nothing |
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LimitError {
    /// Lists, arrays, maps, options and boxes nest over 256 deep.
    #[error("a value nests over {MAX_DEPTH} deep")]
    TooDeep,
    /// A tell, an event, or the public, private or predicted state is over 1 MiB, or the whole entity
    /// is over 8 MiB.
    #[error("a value is too large")]
    TooLarge,
    /// The zone has had its limit of tells, events or broadcasts in this tick, and `me` has had its share.
    #[error("too many tells or events in one tick")]
    TooManyMessages,
    /// The zone has too many spawned entities of `me`'s family, or too many in all.
    #[error("too many spawned entities")]
    TooManySpawns,
}

/// The size of a piece of mail as saved, unless it is past a limit.
pub fn mail_bytes<M: State>(mail: &M) -> Result<usize, SendError> {
    if !mail.nests_within(MAX_DEPTH) {
        return Err(SendError::TooDeep);
    }
    Some(codec::to_save(mail).len())
        .filter(|bytes| *bytes <= MAX_VALUE_BYTES)
        .ok_or(SendError::TooLarge)
}

/// The size of a value on the wire, unless it is past a limit.
pub(crate) fn wire_bytes<T: State>(
    value: &T,
    scratch: &mut codec::BitWriter,
) -> Result<usize, LimitError> {
    if !value.nests_within(MAX_DEPTH) {
        return Err(LimitError::TooDeep);
    }
    scratch.clear();
    value.encode(scratch);
    Some(scratch.bytes().len())
        .filter(|bytes| *bytes + HEADER_BYTES <= MAX_VALUE_BYTES)
        .ok_or(LimitError::TooLarge)
}
