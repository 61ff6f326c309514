//! Delivers or drops a dead letter for an operator.
//!
//! The letter's record is deleted in the same commit that holds its delivery, or holds it as mail. So it
//! is delivered once, however often the request comes.

use bytes::Bytes;
use zoneweave::EntityId;
use zoneweave_proto::record::Kind;
use zoneweave_proto::refusal::Cause;
use zoneweave_proto::{DeadLetter, Letter, Refusal};

use super::request::DeadLetterAction;
use crate::admin_router::refusal;
use crate::records::{self, Key};
use crate::zone::output::{AdminRequestId, StoreCall};
use crate::zone::persistence::ColdRead;
use crate::zone::residents::ResidentDeps;
use crate::zone::world::AnyWorld;

/// Once the record has been read, deletes it, and gives the letter to deliver, if there is a recipient.
pub fn take(
    id: AdminRequestId,
    action: &DeadLetterAction,
    read: &mut ColdRead,
    deps: &mut ResidentDeps<'_>,
) -> Option<Result<Option<Letter>, Refusal>> {
    let mut found = read.poll(&[action.key], StoreCall::AdminRead(id), deps.cx, deps.journal)?;
    let Some(record) = found.pop().flatten() else {
        let why = "there is no such dead letter; it may have been delivered or dropped already";
        return Some(Err(refusal(Cause::NotFound, why)));
    };
    let reopen = |recipient| Ok(readdress(decode(action.key, &record, deps.world)?, recipient));
    let letter = action.recipient.map(reopen).transpose();
    if letter.is_ok() {
        deps.journal.delete(action.key);
    }
    Some(letter.map_err(|why: String| {
        refusal(Cause::Unfit, format!("this build cannot read the letter: {why}"))
    }))
}

fn decode(key: Key, record: &Bytes, world: &dyn AnyWorld) -> Result<Letter, String> {
    let Kind::DeadLetter(DeadLetter { letter: Some(letter), .. }) =
        records::decode_at(&key.text(), record)?
    else {
        return Err("its record is empty".into());
    };
    world.check_letter(&letter)?;
    Ok(letter)
}

/// The letter as `recipient` is to get it.
fn readdress(letter: Letter, recipient: EntityId) -> Letter {
    let (sender, addressee) =
        if letter.returned { (letter.to, letter.from) } else { (letter.from, letter.to) };
    let to = records::id_to_proto(recipient);
    let (from, returned) = if sender == addressee {
        // A game recognises the answer to a call by its sender, which is the recipient itself.
        (to, false)
    } else if to == sender {
        (addressee, true)
    } else {
        (sender, false)
    };
    Letter { to, from, returned, traced: false, name: None, ..letter }
}

#[cfg(test)]
mod tests {
    use zoneweave::PlayerId;

    use super::*;

    #[test]
    fn a_letter_comes_back_to_its_sender_and_is_mail_for_anyone_else() {
        let id = |number| records::id_to_proto(PlayerId(number).into());
        // Player 1 sent it to player 2, and it was on its way back.
        let dead = Letter { to: id(1), from: id(2), returned: true, ..Letter::default() };
        for (recipient, from, returned) in [(1, 2, true), (2, 1, false), (3, 1, false)] {
            let letter = readdress(dead.clone(), PlayerId(recipient).into());
            assert_eq!(
                (letter.to, letter.from, letter.returned),
                (id(recipient), id(from), returned)
            );
        }
    }
}
