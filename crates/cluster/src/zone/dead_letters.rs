//! Delivers or drops a dead letter at an operator's wish.
//!
//! Its record is deleted in the commit that holds the letter in the mail, or what its delivery did.
//! So it is delivered once, however often the order comes.

use zoneweave::{EntityId, Epoch, Game};
use zoneweave_proto::record::Kind;
use zoneweave_proto::refusal::Cause;
use zoneweave_proto::{AdminResult, DeadLetter, DeadLetterAction, Letter, Refusal};

use super::ZoneMachine;
use super::orders::Stage;
use crate::admin_router::refusal;
use crate::records::{self, Key};

fn key(disposal: &DeadLetterAction) -> Key {
    Key::DeadLetter(Epoch(disposal.epoch), disposal.index)
}

/// The letter as `recipient` is to get it.
fn readdress(letter: Letter, recipient: EntityId) -> Letter {
    let (sender, addressee) =
        if letter.returned { (letter.to, letter.from) } else { (letter.from, letter.to) };
    let to = records::id_to_proto(recipient);
    let (from, returned) = if sender == addressee {
        // A game knows the answer to a call by its coming from `me`.
        (to, false)
    } else if to == sender {
        (addressee, true)
    } else {
        (sender, false)
    };
    Letter { to, from, returned, traced: false, ..letter }
}

impl<G: Game> ZoneMachine<G> {
    pub(super) fn advance_disposal(
        &mut self,
        index: usize,
        disposal: DeadLetterAction,
    ) -> Option<Result<AdminResult, Refusal>> {
        let found = self.look_up(index, &[key(&disposal)])?.pop().flatten();
        let Some(record) = found else {
            let why = "there is no such dead letter; it may have been delivered or dropped already";
            return Some(Err(refusal(Cause::NotFound, why)));
        };
        let letter = match disposal.to.map(|to| self.reopen(key(&disposal), &record, to)) {
            Some(Err(why)) => {
                let why = format!("this build cannot read the letter: {why}");
                return Some(Err(refusal(Cause::Unfit, why)));
            }
            letter => letter.and_then(Result::ok),
        };
        self.journal.delete(key(&disposal));
        for order in &mut self.orders {
            if let Stage::Disposing(other, lookup) = &mut order.stage
                && key(other) == key(&disposal)
            {
                lookup.void();
            }
        }
        if let Some(letter) = letter {
            self.obeying = true;
            self.receive(letter);
            self.obeying = false;
        }
        Some(Ok(AdminResult::default()))
    }

    fn reopen(
        &self,
        key: Key,
        record: &bytes::Bytes,
        to: zoneweave_proto::Id,
    ) -> Result<Letter, String> {
        let Kind::DeadLetter(DeadLetter { letter: Some(letter), .. }) =
            records::decode_at(&key.text(), record)?
        else {
            return Err("its record is empty".into());
        };
        records::letter_from_proto(&*self.game, &letter)?;
        Ok(readdress(letter, records::id_from_proto(Some(to))))
    }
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
