//! Finds what a stored record holds of a player, other than their own entity.

use zoneweave::EntityId;
use zoneweave_proto::record::Kind;
use zoneweave_proto::{Letter, Mail, Outgoing, mail};

use crate::records::{author, id_from_proto};

/// In order of how firmly an erasure waits for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trace {
    /// Another's letter to the player. Others may go on writing, so it is not waited for long.
    LetterTo,
    Letter,
    /// A copy of their entity, which its sender has yet to delete.
    Handoff,
    Call,
}

impl Trace {
    pub fn describe(self) -> &'static str {
        match self {
            Trace::LetterTo => "a letter to them",
            Trace::Letter => "a letter of theirs",
            Trace::Handoff => "a handoff of theirs",
            Trace::Call => "an unanswered call of theirs to an outside service",
        }
    }
}

pub fn of_letter(letter: &Letter, player: EntityId) -> Option<Trace> {
    if author(letter) == player {
        return Some(Trace::Letter);
    }
    [letter.to, letter.from].map(id_from_proto).contains(&player).then_some(Trace::LetterTo)
}

/// For a live record.
pub fn of_record(record: &Kind, player: EntityId) -> Option<Trace> {
    let of_call =
        |request: &Option<Letter>| of_letter(request.as_ref()?, player).map(|_| Trace::Call);
    match record {
        Kind::Outgoing(Outgoing { mail: Some(Mail { kind: Some(kind), .. }), .. }) => match kind {
            mail::Kind::Letter(letter) => of_letter(letter, player),
            mail::Kind::Handoff(entity) => {
                (id_from_proto(entity.id) == player).then_some(Trace::Handoff)
            }
            mail::Kind::Call(call) => of_call(&call.request),
            _ => None,
        },
        Kind::Waiting(waiting) => {
            waiting.letters.iter().filter_map(|one| of_letter(one, player)).max()
        }
        Kind::Queued(queued) => of_letter(queued.letter.as_ref()?, player),
        Kind::Call(call) => of_call(&call.request),
        _ => None,
    }
}
