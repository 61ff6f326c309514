//! Calls to outside services.
//!
//! A call is a record of the zone. It starts after the commit that holds it and is repeated until it
//! succeeds. Its record goes in the same commit that takes in its answer, so the answer counts once.
//! An instance that has ended mails its calls to a zone of the grid, so that it can close.

use std::collections::BTreeMap;

use zoneweave::{Call, Entity, EntityId, Epoch, Game, codec};
use zoneweave_engine::{Delivery, Letter, mail_bytes};
use zoneweave_proto::record::Kind;
use zoneweave_proto::{self as proto, OutsideCall, mail};

use super::ZoneMachine;
use crate::records::{self, Key};
use crate::{Count, MS};

/// How long a shell lets one attempt run.
pub const CALL_TIMEOUT_MS: u64 = 30_000;

/// The most attempts that a zone has in flight.
const MAX_IN_FLIGHT: usize = 64;
/// Past this many, an attempt starts only if its caller's family has none in flight. So one player's slow
/// calls, or those of their spawns, do not keep another's waiting.
const MAX_UNSHARED: usize = 48;
/// A search for such a call goes over every call, so one that found none is not repeated at once.
const SEARCH_US: u64 = 30 * MS;
const FIRST_RETRY_US: u64 = 250 * MS;
const LAST_RETRY_US: u64 = 30_000 * MS;

/// Says which call an answer is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CallId(Epoch, u64);

struct Pending {
    request: proto::Letter,
    /// The key that an instance gave it, or empty.
    key: String,
    /// The founder of its caller's family. Callers that are not players and were not there to ask share one.
    founder: EntityId,
    retry_us: u64,
}

#[derive(Default)]
pub struct Calls {
    pending: BTreeMap<CallId, Pending>,
    /// Those not in flight or answered: when each may start, and the commit that must be stored.
    due: BTreeMap<(u64, CallId), u64>,
    /// The founder for each attempt.
    in_flight: BTreeMap<CallId, EntityId>,
    search_us: u64,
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
        self.add(call, |_| None, (0, 0));
    }

    fn add(
        &mut self,
        call: OutsideCall,
        founder_of: impl Fn(EntityId) -> Option<EntityId>,
        (now_us, commit): (u64, u64),
    ) {
        let (id, request) =
            (CallId(Epoch(call.epoch), call.index), call.request.unwrap_or_default());
        let caller = records::id_from_proto(request.from);
        let founder =
            caller.player().map(EntityId::from).or(founder_of(caller)).unwrap_or_default();
        self.pending
            .insert(id, Pending { request, key: call.key, founder, retry_us: FIRST_RETRY_US });
        self.due.insert((now_us, id), commit);
    }

    /// Takes the next call that may start, and counts it as in flight.
    fn start_next(&mut self, now_us: u64, confirmed: u64) -> Option<CallId> {
        let busy = self.in_flight.len() >= MAX_UNSHARED;
        if self.in_flight.len() >= MAX_IN_FLIGHT || (busy && now_us < self.search_us) {
            return None;
        }
        let is_idle = |id: &CallId| {
            let founder = self.pending[id].founder;
            !self.in_flight.values().any(|other| *other == founder)
        };
        let due = self.due.iter();
        let mut ready =
            due.take_while(|((due_us, _), commit)| *due_us <= now_us && **commit <= confirmed);
        let Some((&(due_us, id), _)) = ready.find(|((_, id), _)| !busy || is_idle(id)) else {
            self.search_us = if busy { now_us + SEARCH_US } else { 0 };
            return None;
        };
        self.due.remove(&(due_us, id));
        self.in_flight.insert(id, self.pending[&id].founder);
        Some(id)
    }
}

impl<G: Game> ZoneMachine<G> {
    pub(super) fn place_call(&mut self, letter: &Letter<G::Mail>) {
        let request = Some(records::letter_to_proto::<G>(letter));
        self.adopt_call(OutsideCall { request, ..OutsideCall::default() });
    }

    /// Stores a call as this zone's own. It keeps its key, if it has one.
    pub(super) fn adopt_call(&mut self, call: OutsideCall) {
        // A world that is restored from a backup repeats its epochs, and must not repeat its keys.
        self.calls.made = (self.calls.made + 1).max(self.world.tick().0 << 8);
        let record = OutsideCall { epoch: self.epoch.0, index: self.calls.made, ..call };
        self.journal.put(Key::Call(self.epoch, record.index), Kind::Call(record.clone()));
        let founder_of = |caller| self.world.entity(caller).map(Entity::founder);
        self.calls.add(record, founder_of, (self.now_us, self.journal.hurry()));
    }

    /// In an instance that has ended: mails its calls to the grid, but for those that are in flight.
    pub(super) fn pass_calls_on(&mut self) {
        for (_, id @ CallId(epoch, index)) in std::mem::take(&mut self.calls.due).into_keys() {
            let key = self.call_key(id);
            let request = self.calls.pending.remove(&id).map(|pending| pending.request);
            self.journal.delete(Key::Call(epoch, index));
            let call = OutsideCall { epoch: epoch.0, index, request, key };
            self.post.send(self.relay_zone(), mail::Kind::Call(call), &mut self.journal);
        }
    }

    fn call_key(&self, id @ CallId(epoch, index): CallId) -> String {
        match &self.calls.pending[&id].key {
            key if !key.is_empty() => key.clone(),
            _ => {
                // Worlds may share a seed and a service, as a test world and a live one do.
                let (seed, made) = (self.info.seed(), self.world.setting().made_unix_ms);
                format!("{seed:x}-{made:x}-{:x}-{:x}-{index:x}", self.zone.0, epoch.0)
            }
        }
    }

    /// The next request for [`Game::serve`]. Each must be answered, if only with `None`.
    pub fn poll_call(&mut self) -> Option<(CallId, Call, G::Mail)> {
        loop {
            let id = self.calls.start_next(self.now_us, self.journal.confirmed())?;
            match records::letter_from_proto(&*self.game, &self.calls.pending[&id].request) {
                Ok(Letter { from, mail, .. }) => {
                    return Some((id, Call::new(self.call_key(id), from), mail));
                }
                Err(_) => {
                    self.counts.bump(Count::Unreadable);
                    self.handle_answer(self.now_us, id, None);
                }
            }
        }
    }

    /// Takes what came of a call: its answer, or `None` if it is to be tried again.
    pub fn handle_answer(&mut self, now_us: u64, id: CallId, mut answer: Option<G::Mail>) {
        self.now_us = self.now_us.max(now_us);
        let Some(pending) = self.calls.in_flight.remove(&id).and(self.calls.pending.get_mut(&id))
        else {
            return;
        };
        if let Some(refused) = answer.take_if(|mail| mail_bytes(mail).is_err()) {
            self.counts.bump(Count::TooLarge);
            codec::discard(refused);
        }
        let Some(mail) = answer else {
            self.counts.bump(Count::CallError);
            self.calls.due.insert((self.now_us + pending.retry_us, id), 0);
            pending.retry_us = (pending.retry_us * 2).min(LAST_RETRY_US);
            return;
        };
        let caller = records::id_from_proto(pending.request.from);
        let letter = Letter { to: caller, from: caller, mail, delivery: Delivery::Sent };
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
