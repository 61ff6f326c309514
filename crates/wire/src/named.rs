//! Subscriptions to named entities, and queries.
//!
//! The gateway sends a client *items* on *lanes*: one lane for each subscription, and one for the answers
//! to queries. It cuts a long item into [`Part`]s, so that no lane holds up another.

use bytes::Bytes;
use zoneweave::codec::{BitReader, BitWriter, DecodeError, Decoded};
use zoneweave::internal::is_kind;
use zoneweave::{Name, State, Tick};

use crate::MAX_COMMAND_FORMS;

/// The most subscriptions of one client.
pub const MAX_SUBSCRIPTIONS: usize = 64;
/// The most queries that a client may have sent and not had answered.
pub const QUERY_WINDOW: usize = 32;
/// The lane of the answers to queries. Subscriptions are numbered from 1.
pub const ANSWER_LANE: u64 = 0;

/// How far a client has got in a named entity's feed.
#[derive(State, Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cursor {
    /// Which feed. An entity has a new one whenever its partition has started afresh with it.
    pub feed: u64,
    /// The number of the next entry.
    pub next: u64,
}

/// What a client asks about named entities.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NamedMessage {
    /// Begins a subscription, or goes on with it on a new connection.
    Subscribe {
        /// Its lane. The numbers rise on each connection.
        lane: u64,
        /// The entity.
        name: Name,
        /// How far the client has got, if it has had anything.
        cursor: Option<Cursor>,
    },
    /// Ends the subscription of this lane.
    Unsubscribe(u64),
    /// A query.
    Query {
        /// Counts the login's queries, from 1. There may be gaps.
        number: u64,
        /// The entity.
        name: Name,
        /// If it was sent on an earlier connection: the tick of a snapshot that had come by then.
        sent_since: Option<Tick>,
        /// The [forms](crate::forms) of the game's command.
        body: Bytes,
    },
    /// So many `Parts` messages have come on this connection.
    Received(u64),
}

impl NamedMessage {
    pub(crate) fn encode(&self, out: &mut BitWriter) {
        match self {
            Self::Subscribe { lane, name, cursor } => {
                (4u8, *lane).encode(out);
                name.encode(out);
                cursor.encode(out);
            }
            Self::Unsubscribe(lane) => (5u8, *lane).encode(out),
            Self::Query { number, name, sent_since, body } => {
                (6u8, *number).encode(out);
                name.encode(out);
                sent_since.encode(out);
                out.blob(body);
            }
            Self::Received(count) => (7u8, *count).encode(out),
        }
    }

    /// Decodes what follows a message's kind.
    pub(crate) fn decode(kind: u64, input: &mut BitReader<'_>) -> Decoded<Self> {
        Ok(match kind {
            4 => Self::Subscribe {
                lane: State::decode(input)?,
                name: decode_name(input)?,
                cursor: State::decode(input)?,
            },
            5 => Self::Unsubscribe(State::decode(input)?),
            6 => {
                let (number, name) = (State::decode(input)?, decode_name(input)?);
                let (sent_since, body): (_, Bytes) = (State::decode(input)?, input.blob()?);
                if body.len() > MAX_COMMAND_FORMS {
                    return Err(DecodeError::TooLarge);
                }
                Self::Query { number, name, sent_since, body }
            }
            7 => Self::Received(State::decode(input)?),
            _ => return Err(DecodeError::Invalid("kind")),
        })
    }
}

fn decode_name(input: &mut BitReader<'_>) -> Decoded<Name> {
    let name = Name::decode(input)?;
    let is_valid = is_kind(name.kind()) && (1..=Name::MAX_KEY_BYTES).contains(&name.key().len());
    is_valid.then_some(name).ok_or(DecodeError::Invalid("name"))
}

/// Why a query has no reply.
#[derive(State, Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum QueryFailure {
    /// The game gave no reply, or there is no such entity. The two are not told apart.
    #[error("the query was refused")]
    Refused,
    /// The answer did not come in time, or was lost in a crash. The query ran once or not at all.
    #[error("the query's answer did not come")]
    Unavailable,
    /// Too many queries wait for the entity. This one did not run.
    #[error("too many queries are waiting for the entity")]
    Busy,
    /// It ran, but its reply is over 1 MiB.
    #[error("the query's reply is too large to send")]
    ReplyTooLarge,
    /// The entity's node runs another build of the game, which lacks part of the query or has no client
    /// version in common with the client. The query did not run.
    #[error("the entity is run by another build of the game")]
    Incompatible,
    /// It ran, but the client version in use lacks its reply.
    #[error("this client version has no form for the query's reply")]
    ReplyIncompatible,
}

/// What an item is. `Skipped` and the five from `Event` to `Missed` are entries, and each moves the cursor on by one.
#[derive(State, Clone, Copy, Debug, PartialEq, Eq)]
pub enum Item {
    /// The game's event.
    Event,
    /// A change to the public state.
    Delta,
    /// The public state, whole.
    Whole,
    /// The public state has become too large to send.
    TooLarge,
    /// Events were dropped, as they were too large or too many for one tick.
    Missed,
    /// The public state, whole, as it is at a new cursor.
    Start {
        /// Where the lane's entries go on.
        cursor: Cursor,
        /// Events may lie between the client's cursor and this one.
        missed: bool,
        /// The state is left out, as it is too large.
        too_large: bool,
        /// The client version of the state, and of the lane's entries from now on.
        version: u32,
    },
    /// The subscription is refused or over.
    Ended,
    /// The game's reply to the query of this number.
    Reply(u64),
    /// The query of this number has no reply.
    Failed(u64, QueryFailure),
    /// An entry that shows nothing in the lane's client version.
    Skipped,
}

/// An item, or a piece of one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Part {
    /// The item's lane.
    pub lane: u64,
    /// It is absent if more of the item is to come.
    pub item: Option<Item>,
    /// They follow the bytes of the item's earlier parts.
    pub bytes: Bytes,
}

impl Part {
    pub(crate) fn encode(&self, out: &mut BitWriter) {
        (self.lane, self.item).encode(out);
        out.blob(&self.bytes);
    }

    pub(crate) fn decode(input: &mut BitReader<'_>) -> Decoded<Part> {
        let (lane, item) = State::decode(input)?;
        Ok(Part { lane, item, bytes: input.blob()? })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ClientMessage;

    #[test]
    fn a_query_with_an_invalid_name_or_a_long_body_is_refused() {
        let is_taken = |kind: &str, key_bytes, body_bytes| {
            let (name, body) = (Name::new(kind, "k".repeat(key_bytes)), vec![0; body_bytes].into());
            let query = NamedMessage::Query { number: 1, name, sent_since: None, body };
            ClientMessage::decode(&ClientMessage::Named(query).encode()).is_ok()
        };
        assert!(
            is_taken("guild", 256, MAX_COMMAND_FORMS)
                && !is_taken("guild", 1, MAX_COMMAND_FORMS + 1)
        );
        assert!(!is_taken("guild", 257, 0) && !is_taken("guild", 0, 0) && !is_taken("Guild", 1, 0));
    }
}
