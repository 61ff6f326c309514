//! The error for passing a limit on what game code makes.

use crate::codec::MAX_DEPTH;

/// A limit that a hook has passed. [`Zone::check_limits`](crate::Zone::check_limits) and
/// [`Zone::try_spawn`](crate::Zone::try_spawn) give it while the hook can still act on it.
///
/// A hook that returns with a value that is too deep, or whose [`spawn`](crate::Zone::spawn),
/// [`post`](crate::Zone::post), [`reply`](crate::Zone::reply) or [`record`](crate::Zone::record) was refused,
/// is **undone**: `me` is as it was before, and nothing is sent, shown, spawned or recorded.
///
/// | The hook that was undone | What follows |
/// |---|---|
/// | A command | Its client or your backend is told that it failed. |
/// | Mail from `send` or `call` | It goes back to [`Game::undeliverable`](crate::Game::undeliverable). If that is undone too, it is kept as a dead letter. |
/// | A wake or a timer | It comes again in a second. |
/// | Any other | Nothing |
#[derive(crate::State, Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LimitError {
    /// Lists, arrays, maps, options and boxes nest over 256 deep.
    #[error("a value nests over {MAX_DEPTH} deep")]
    TooDeep,
    /// A tell, an event, or the public, private or predicted state is over 1 MiB, or the whole entity
    /// or an entry for the ledger is over 8 MiB.
    #[error("a value is too large")]
    TooLarge,
    /// The zone has had its limit of tells, events or broadcasts in this tick, and `me` has had its share.
    #[error("too many tells or events in one tick")]
    TooManyMessages,
    /// The zone has too many spawned entities of `me`'s family, or too many in all.
    #[error("too many spawned entities")]
    TooManySpawns,
    /// So much of `me`'s mail is undelivered that not even [`post`](crate::Zone::post) takes more. Or
    /// so many entries wait for the ledger that [`record`](crate::Zone::record) takes no more.
    #[error("too much mail is undelivered, or too many entries wait for the ledger")]
    TooMuchMail,
    /// A far tell was dropped for its [name](crate::SendError::InvalidName).
    #[error("{}", crate::SendError::InvalidName)]
    InvalidName,
}
