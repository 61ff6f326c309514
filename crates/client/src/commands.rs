//! Commands from when the game gives them until they are answered, over any number of connections.

use std::collections::VecDeque;

use bytes::Bytes;
use zoneweave::State;
use zoneweave::codec::MAX_CLIENT_DEPTH;
use zoneweave_wire::forms::{FormWriter, Unsendable};
use zoneweave_wire::{COMMAND_WINDOW, ClientMessage, MAX_COMMAND};

const MAX_UNANSWERED: usize = 1024;

/// Matches a reply to its command. Commands count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CommandId(pub u64);

/// Why a command or a query was not taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CommandError {
    /// It is over 4 KiB on the wire, or nests over 32 deep.
    #[error("a command is at most {MAX_COMMAND} bytes, and nests {MAX_CLIENT_DEPTH} deep at most")]
    TooLarge,
    /// 1,024 commands, or 256 queries, are unanswered.
    #[error("too many commands or queries are already waiting for an answer")]
    Busy,
    /// No entity can have the name that a query is for, for this reason.
    #[error("the name is invalid: {0}")]
    InvalidName(&'static str),
    /// The session is over.
    #[error("the client is disconnected")]
    Disconnected,
    /// None of the client's versions has all of it, as with a variant that is `#[state(backend)]`.
    #[error("the command is not one that a client can send")]
    NotForClients,
}

/// Encodes a command, unless the zone could not decode it: the zone would end the session for that.
pub fn encode<C: State>(forms: &FormWriter, command: &C) -> Result<Vec<u8>, CommandError> {
    forms.command(command).map_err(|why| match why {
        Unsendable::TooLarge => CommandError::TooLarge,
        Unsendable::NoForm => CommandError::NotForClients,
    })
}

#[derive(Default)]
pub struct Commands {
    /// How many commands have been answered.
    confirmed: u64,
    /// How many of those got no reply.
    failed: u64,
    unanswered: VecDeque<Bytes>,
    /// How many of the unanswered ones have been sent on the present connection.
    sent: usize,
}

impl Commands {
    pub fn confirmed(&self) -> u64 {
        self.confirmed
    }

    pub fn failed(&self) -> u64 {
        self.failed
    }

    /// As [`confirm`](Self::confirm), for a failure.
    pub fn fail(&mut self, number: u64) -> Option<CommandId> {
        self.confirm(number).inspect(|_| self.failed += 1)
    }

    pub fn push(&mut self, body: Vec<u8>) -> Result<CommandId, CommandError> {
        if self.unanswered.len() == MAX_UNANSWERED {
            return Err(CommandError::Busy);
        }
        self.unanswered.push_back(body.into());
        Ok(CommandId(self.confirmed + self.unanswered.len() as u64))
    }

    pub fn poll_message(&mut self) -> Option<ClientMessage> {
        let body =
            self.unanswered.get(self.sent).filter(|_| self.sent < COMMAND_WINDOW as usize)?;
        self.sent += 1;
        let (number, confirmed) = (self.confirmed + self.sent as u64, self.confirmed);
        Some(ClientMessage::Command { number, confirmed, body: body.clone() })
    }

    /// Has every unanswered command sent again, on a new connection.
    pub fn rewind(&mut self) {
        self.sent = 0;
    }

    /// Takes an answer, and returns its command if that was the next to be answered.
    pub fn confirm(&mut self, number: u64) -> Option<CommandId> {
        let due = self.sent > 0 && number == self.confirmed + 1;
        if due {
            self.unanswered.pop_front();
            (self.confirmed, self.sent) = (number, self.sent - 1);
        }
        due.then_some(CommandId(number))
    }
}
