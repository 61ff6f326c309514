//! Calls to outside services.
//!
//! A call is a record of the zone. It starts after the commit that holds it and is repeated until it
//! succeeds. Its record goes in the same commit that takes in its answer, so the answer counts once.

use std::collections::BTreeMap;

use zoneweave::engine::{Letter, MAX_MAIL_BYTES, Postage};
use zoneweave::{Call, Epoch, Game, codec};
use zoneweave_proto::record::Kind;
use zoneweave_proto::{self as proto, OutsideCall};

use super::Shard;
use crate::records::{self, Key};
use crate::{Count, MS};

/// How long a shell lets one attempt run.
pub const CALL_TIMEOUT_MS: u64 = 30_000;

/// The most attempts that a zone has in flight.
const MOST_IN_FLIGHT: usize = 64;
const FIRST_RETRY_US: u64 = 250 * MS;
const LAST_RETRY_US: u64 = 30_000 * MS;

/// Says which call an answer is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CallId(Epoch, u64);

struct Pending {
    request: proto::Letter,
    retry_us: u64,
}

#[derive(Default)]
pub struct Calls {
    pending: BTreeMap<CallId, Pending>,
    /// Those not in flight or answered: when each may start, and the commit that must be stored.
    due: BTreeMap<(u64, CallId), u64>,
    in_flight: usize,
    answers: Vec<(CallId, proto::Letter)>,
    made: u64,
}

impl Calls {
    pub fn len(&self) -> usize {
        self.pending.len()
    }

    pub fn requests(&self) -> impl Iterator<Item = &proto::Letter> {
        self.pending.values().map(|pending| &pending.request)
    }

    pub fn restore(&mut self, call: OutsideCall) {
        self.add(CallId(Epoch(call.epoch), call.index), call.request.unwrap_or_default(), (0, 0));
    }

    fn add(&mut self, id: CallId, request: proto::Letter, (now_us, commit): (u64, u64)) {
        self.pending.insert(id, Pending { request, retry_us: FIRST_RETRY_US });
        self.due.insert((now_us, id), commit);
    }
}

impl<G: Game> Shard<G> {
    pub(super) fn place_call(&mut self, letter: &Letter<G::Mail>) {
        // A world that is restored from a backup repeats its epochs, and must not repeat its keys.
        self.calls.made = (self.calls.made + 1).max(self.world.tick().0 << 8);
        let (epoch, index, request) =
            (self.epoch, self.calls.made, records::letter_to_proto::<G>(letter));
        let record = OutsideCall { epoch: epoch.0, index, request: Some(request.clone()) };
        self.journal.put(Key::Call(epoch, index), Kind::Call(record));
        self.calls.add(CallId(epoch, index), request, (self.now_us, self.journal.hurry()));
    }

    /// The next request for [`Game::serve`]. Each must be answered, if only with `None`.
    pub fn poll_call(&mut self) -> Option<(CallId, Call, G::Mail)> {
        while self.calls.in_flight < MOST_IN_FLIGHT {
            let ready =
                |due_us, commit| due_us <= self.now_us && commit <= self.journal.confirmed();
            let entry =
                self.calls.due.first_entry().filter(|entry| ready(entry.key().0, *entry.get()))?;
            let ((_, id @ CallId(epoch, index)), _) = entry.remove_entry();
            self.calls.in_flight += 1;
            match records::letter_from_proto(&*self.game, &self.calls.pending.get(&id)?.request) {
                Ok(Letter { from, mail, .. }) => {
                    // Worlds may share a seed and a service, as a test world and a live one do.
                    let (seed, made) = (self.info.seed(), self.world.setting().made_unix_ms);
                    let key =
                        format!("{seed:x}-{made:x}-{:x}-{:x}-{index:x}", self.zone.0, epoch.0);
                    return Some((id, Call::new(key, from), mail));
                }
                Err(_) => {
                    self.counts.bump(Count::Unreadable);
                    self.handle_answer(self.now_us, id, None);
                }
            }
        }
        None
    }

    /// Takes what came of a call: its answer, or `None` if it is to be tried again.
    pub fn handle_answer(&mut self, now_us: u64, id: CallId, answer: Option<G::Mail>) {
        self.now_us = self.now_us.max(now_us);
        let Some(pending) = self.calls.pending.get_mut(&id) else { return };
        self.calls.in_flight -= 1;
        let too_large = answer.as_ref().is_some_and(|m| codec::to_save(m).len() > MAX_MAIL_BYTES);
        self.counts.add(Count::TooLarge, too_large.into());
        let Some(mail) = answer.filter(|_| !too_large) else {
            self.counts.bump(Count::CallError);
            self.calls.due.insert((self.now_us + pending.retry_us, id), 0);
            pending.retry_us = (pending.retry_us * 2).min(LAST_RETRY_US);
            return;
        };
        let caller = records::id_from_proto(pending.request.from);
        let letter = Letter { to: caller, from: caller, mail, postage: Postage::Sent };
        self.calls.answers.push((id, records::letter_to_proto::<G>(&letter)));
    }

    pub(super) fn deliver_answers(&mut self) {
        for (id @ CallId(epoch, index), letter) in std::mem::take(&mut self.calls.answers) {
            self.calls.pending.remove(&id);
            self.journal.delete(Key::Call(epoch, index));
            self.journal.hurry();
            self.receive(letter);
        }
    }
}
