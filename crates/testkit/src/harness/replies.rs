//! The commands that have been run and not yet answered. As in a cluster, a client's replies keep their order.

use std::collections::BTreeSet;

use zoneweave::{EntityId, LimitError, State, Tick, codec};
use zoneweave_engine::MAX_VALUE_BYTES;
use zoneweave_wire::CommandFailure;

/// A deferred reply is given up after this long.
pub(super) const DEFERRED_REPLY_MS: u64 = 30_000;

/// Who has sent a command.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sender {
    Client,
    Backend,
}

/// What has come of a command.
pub(super) enum Answer<R> {
    Reply(R),
    Undone(LimitError),
    TooLarge,
    Unanswered,
}

impl<R: State> Answer<R> {
    pub fn of(reply: R) -> Answer<R> {
        let fits = codec::to_wire(&reply).len() <= MAX_VALUE_BYTES;
        if fits { Answer::Reply(reply) } else { Answer::TooLarge }
    }

    pub fn as_told_to_client(&self) -> Result<R, CommandFailure> {
        match self {
            Answer::Reply(reply) => Ok(reply.clone()),
            Answer::Undone(_) => Err(CommandFailure::Undone),
            Answer::TooLarge => Err(CommandFailure::ReplyTooLarge),
            Answer::Unanswered => Err(CommandFailure::Unanswered),
        }
    }
}

pub(super) struct Command<R> {
    pub number: u64,
    pub entity: EntityId,
    pub sender: Sender,
    /// It is `Unanswered` for as long as the reply is deferred.
    pub answer: Answer<R>,
    /// The ticket of a deferred reply, and the tick at which that is given up.
    deferred: Option<(u64, Tick)>,
}

pub(super) struct Replies<R> {
    commands: Vec<Command<R>>,
    last_number: u64,
}

impl<R: State> Replies<R> {
    pub fn new() -> Self {
        Replies { commands: Vec::new(), last_number: 0 }
    }

    /// Adds a command that has just run, and returns its number.
    pub fn add(
        &mut self,
        entity: EntityId,
        sender: Sender,
        result: Result<R, LimitError>,
        deferred: Option<(u64, Tick)>,
    ) -> u64 {
        let answer = match result {
            Ok(_) if deferred.is_some() => Answer::Unanswered,
            Ok(reply) => Answer::of(reply),
            Err(why) => Answer::Undone(why),
        };
        self.last_number += 1;
        self.commands.push(Command { number: self.last_number, entity, sender, answer, deferred });
        self.last_number
    }

    /// Gives a deferred reply, which is `None` if it is too large. It is dropped if no command waits for it.
    pub fn give(&mut self, entity: EntityId, ticket: u64, reply: Option<R>) {
        for command in self.commands.iter_mut().filter(|command| command.entity == entity) {
            if command.deferred.take_if(|(waiting, _)| *waiting == ticket).is_some() {
                command.answer = reply.map_or(Answer::TooLarge, Answer::of);
                return;
            }
        }
    }

    /// Forgets the commands of a client that has gone.
    pub fn forget_client(&mut self, player: EntityId) {
        self.commands
            .retain(|command| (command.entity, command.sender) != (player, Sender::Client));
    }

    /// Takes the commands whose answers can be sent at this tick.
    pub fn take_answered(&mut self, now: Tick) -> Vec<Command<R>> {
        let mut held_up = BTreeSet::new();
        let answered = self.commands.extract_if(.., |command| {
            let waits = command.deferred.is_some_and(|(_, until)| now < until);
            if command.sender == Sender::Backend {
                return !waits;
            }
            if waits {
                held_up.insert(command.entity);
            }
            !held_up.contains(&command.entity)
        });
        answered.collect()
    }
}
