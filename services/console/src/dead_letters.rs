//! Names dead letters, and reads them from the store.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fmt;

use tonic::Status;
use zoneweave::internal::Epoch;
use zoneweave::{EntityId, ZoneId};
use zoneweave_cluster::records::{self, Key};
use zoneweave_proto::record::Kind;
use zoneweave_proto::{
    DeadLetter, DeadLetterAction, DeadLetterSummary, Letter, ListDeadLettersResponse, admin_request,
};
use zoneweave_store::{Request, Response, Store};

use crate::entities::{keepers, name_of, read_cold};
use crate::json;
use crate::lists::{ask, unexpected_response, world};

/// A page ends at this many letters, or once its mail reaches `PAGE_BYTES`.
const PAGE_LETTERS: usize = 1000;
const PAGE_BYTES: usize = 1 << 20;

/// Names a dead letter. Listings are sorted by it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LetterId {
    pub zone: ZoneId,
    epoch: u32,
    index: u64,
}

impl fmt::Display for LetterId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "d{}.{}.{}", self.zone.0, self.epoch, self.index)
    }
}

impl LetterId {
    pub fn parse(text: &str) -> Result<LetterId, Status> {
        let read = || {
            let mut parts = text.trim().strip_prefix(['d', 'D'])?.splitn(3, '.');
            let (zone, epoch) = (ZoneId(parts.next()?.parse().ok()?), parts.next()?.parse().ok()?);
            Some(LetterId { zone, epoch, index: parts.next()?.parse().ok()? })
        };
        read().ok_or_else(|| Status::invalid_argument("a dead letter is named like d0.1.3"))
    }

    /// The admin request that delivers the letter to `to`, or drops it if `to` is `None`.
    pub fn action(self, to: Option<EntityId>) -> admin_request::Kind {
        let to = to.and_then(records::id_to_proto);
        admin_request::Kind::DeadLetter(DeadLetterAction {
            epoch: self.epoch,
            index: self.index,
            to,
        })
    }
}

/// A letter's original sender and addressee. A returned letter stores the two swapped.
pub fn sender_and_addressee(letter: &Letter) -> (EntityId, EntityId) {
    let (from, to) = (records::id_from_proto(letter.from), records::id_from_proto(letter.to));
    if letter.returned { (to, from) } else { (from, to) }
}

pub async fn read(store: &dyn Store, id: LetterId) -> Result<Letter, Status> {
    let stored = read_cold(store, id.zone, Key::DeadLetter(Epoch(id.epoch), id.index)).await?;
    match stored.as_ref().map(records::decode) {
        Some(Ok(Kind::DeadLetter(dead))) => Ok(dead.letter.unwrap_or_default()),
        Some(_) => Ok(Letter::default()),
        None => Err(Status::not_found(format!(
            "there is no dead letter {id}; it may have been delivered or dropped already"
        ))),
    }
}

/// One page of dead letters. It begins at `first`, or at the next letter if `first` is gone.
pub async fn list(
    store: &dyn Store,
    first: Option<LetterId>,
) -> Result<ListDeadLettersResponse, Status> {
    let (world, mut names) = (world(store).await?, BTreeMap::new());
    let (mut letters, mut bytes) = (Vec::new(), 0);
    for zone in keepers(store, &world).await? {
        if first.is_some_and(|first| zone < first.zone) {
            continue;
        }
        for (id, letter) in dead_letters_in(store, zone).await? {
            if first.is_some_and(|first| id < first) {
                continue;
            }
            if letters.len() == PAGE_LETTERS || bytes >= PAGE_BYTES {
                return Ok(ListDeadLettersResponse { letters, next: id.to_string() });
            }
            let ((from, to), mail_json) =
                (sender_and_addressee(&letter), json::from_saved(&letter.mail).unwrap_or_default());
            bytes += mail_json.len();
            for entity in [from, to] {
                if let Entry::Vacant(unknown) = names.entry(entity) {
                    unknown.insert(name_of(store, &world, entity).await?);
                }
            }
            let (from_name, to_name) = (names[&from].clone(), names[&to].clone());
            let (id, from, to) = (id.to_string(), from.to_string(), to.to_string());
            letters.push(DeadLetterSummary { id, from, to, mail_json, from_name, to_name });
        }
    }
    Ok(ListDeadLettersResponse { letters, next: String::new() })
}

async fn dead_letters_in(
    store: &dyn Store,
    zone: ZoneId,
) -> Result<Vec<(LetterId, Letter)>, Status> {
    let Response::Cold(cold) = ask(store, Request::ScanCold(zone)).await? else {
        return Err(unexpected_response());
    };
    let dead = cold.iter().filter_map(|(_, record)| match records::decode(record) {
        Ok(Kind::DeadLetter(DeadLetter { epoch, index, letter })) => {
            Some((LetterId { zone, epoch, index }, letter.unwrap_or_default()))
        }
        _ => None,
    });
    let mut dead: Vec<_> = dead.collect();
    dead.sort_unstable_by_key(|(id, _)| *id);
    Ok(dead)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_is_read_as_it_is_displayed() {
        let id = LetterId { zone: ZoneId(4097), epoch: 2, index: u64::MAX };
        assert_eq!(LetterId::parse(&format!(" {id}\r\n")).unwrap(), id);
        for text in ["", "d", "d1.2", "e1.2.3", "d1.2.3.4", "d-1.2.3"] {
            assert!(LetterId::parse(text).is_err(), "{text}");
        }
    }
}
