//! Calls to outside services.
//!
//! A call is a record of the zone. It starts after the commit that holds it, and is repeated until it
//! succeeds. Its record is deleted in the commit that takes in its answer, so the answer counts once.
//! An instance that has ended mails its calls to its relay, so that it can close.

use std::collections::BTreeMap;

use zoneweave::EntityId;
use zoneweave::internal::Epoch;
use zoneweave_proto::record::Kind;
use zoneweave_proto::{Letter, OutsideCall};

use super::MailDeps;
use crate::records::{self, Key};
use crate::zone::context::Context;
use crate::zone::persistence::{CommitNumber, Journal};
use crate::{Count, MS};

/// How long a shell lets one attempt run.
pub const CALL_TIMEOUT_MS: u64 = 30_000;

/// The most attempts that a zone has in flight.
const MAX_IN_FLIGHT: usize = 64;
/// Past this many, an attempt starts only if its caller's family has none in flight. So one player's slow
/// calls, or those of their spawns, do not keep another player's waiting.
const MAX_UNSHARED: usize = 48;
/// Looking for such a call scans every call, so a scan that found none is not repeated for this long.
const RESCAN_US: u64 = 30 * MS;
const FIRST_RETRY_US: u64 = 250 * MS;
const LAST_RETRY_US: u64 = 30_000 * MS;

/// Says which call an answer is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CallId(Epoch, u64);

struct Pending {
    request: Letter,
    /// The key that an instance gave the call, or empty.
    key: String,
    /// The founder of the caller's family. Callers that are not players, and were not in the world when
    /// the call was added, share the default.
    founder: EntityId,
    retry_us: u64,
}

#[derive(Default)]
pub struct OutsideCalls {
    pending: BTreeMap<CallId, Pending>,
    /// The calls that are neither in flight nor answered, by when each may start. Each has the commit
    /// that must be stored first.
    due: BTreeMap<(u64, CallId), CommitNumber>,
    /// The founder for each attempt.
    in_flight: BTreeMap<CallId, EntityId>,
    rescan_us: u64,
    answers: Vec<(CallId, Letter)>,
    last_index: u64,
}

impl OutsideCalls {
    pub(super) fn len(&self) -> usize {
        self.pending.len()
    }

    pub(super) fn requests(&self) -> impl Iterator<Item = &Letter> {
        self.pending.values().map(|pending| &pending.request)
    }

    pub(super) fn restore(&mut self, call: OutsideCall) {
        self.add(call, |_| None, 0, CommitNumber::default());
    }

    /// Stores a call as this zone's own. It keeps its key, if it has one.
    pub(super) fn adopt(&mut self, call: OutsideCall, deps: &mut MailDeps<'_>) {
        let MailDeps { cx, world, journal, .. } = deps;
        // A world that is restored from a backup repeats its epochs. The tick keeps its keys unique.
        self.last_index = (self.last_index + 1).max(world.tick().0 << 8);
        let record = OutsideCall { epoch: cx.epoch.0, index: self.last_index, ..call };
        journal.put(Key::Call(cx.epoch, record.index), Kind::Call(record.clone()));
        let founder_of = |caller| Some(world.entity(caller)?.founder());
        self.add(record, founder_of, cx.now_us(), journal.request_commit());
    }

    fn add(
        &mut self,
        call: OutsideCall,
        founder_of: impl Fn(EntityId) -> Option<EntityId>,
        due_us: u64,
        commit: CommitNumber,
    ) {
        let (id, request) =
            (CallId(Epoch(call.epoch), call.index), call.request.unwrap_or_default());
        let caller = records::id_from_proto(request.from);
        let founder =
            caller.player().map(EntityId::from).or(founder_of(caller)).unwrap_or_default();
        self.pending
            .insert(id, Pending { request, key: call.key, founder, retry_us: FIRST_RETRY_US });
        self.due.insert((due_us, id), commit);
    }

    /// Takes the next call that may start, and counts it as in flight.
    pub fn start_next(
        &mut self,
        confirmed: CommitNumber,
        now_us: u64,
    ) -> Option<(CallId, &Letter)> {
        let busy = self.in_flight.len() >= MAX_UNSHARED;
        if self.in_flight.len() >= MAX_IN_FLIGHT || (busy && now_us < self.rescan_us) {
            return None;
        }
        let family_is_idle = |id: &CallId| {
            let founder = self.pending[id].founder;
            !self.in_flight.values().any(|other| *other == founder)
        };
        let due = self.due.iter();
        let mut ready =
            due.take_while(|((due_us, _), commit)| *due_us <= now_us && **commit <= confirmed);
        let Some((&(due_us, id), _)) = ready.find(|((_, id), _)| !busy || family_is_idle(id))
        else {
            self.rescan_us = if busy { now_us + RESCAN_US } else { 0 };
            return None;
        };
        self.due.remove(&(due_us, id));
        let pending = &self.pending[&id];
        self.in_flight.insert(id, pending.founder);
        Some((id, &pending.request))
    }

    /// The idempotency key that the service sees on every attempt.
    pub fn key(&self, id @ CallId(epoch, index): CallId, cx: &Context) -> String {
        let inherited = &self.pending[&id].key;
        if !inherited.is_empty() {
            return inherited.clone();
        }
        // Two worlds may share a seed and a service, as a test world and a live one do.
        let (seed, made) = (cx.info.seed(), cx.made_unix_ms);
        format!("{seed:x}-{made:x}-{:x}-{:x}-{index:x}", cx.zone.0, epoch.0)
    }

    /// The entity that made a call, if an attempt at the call is in flight.
    pub fn caller_in_flight(&self, id: CallId) -> Option<EntityId> {
        let pending = self.in_flight.get(&id).and(self.pending.get(&id))?;
        Some(records::id_from_proto(pending.request.from))
    }

    /// Ends the attempt in flight. With no answer, the call is tried again later.
    pub fn end_attempt(&mut self, id: CallId, answer: Option<Letter>, cx: &mut Context) {
        self.in_flight.remove(&id).expect("the attempt is in flight");
        if let Some(letter) = answer {
            return self.answers.push((id, letter));
        }
        cx.counts.bump(Count::CallError);
        let pending = self.pending.get_mut(&id).expect("a call in flight is pending");
        self.due.insert((cx.now_us() + pending.retry_us, id), CommitNumber::default());
        pending.retry_us = (pending.retry_us * 2).min(LAST_RETRY_US);
    }

    /// The caller must [`complete`](Self::complete) each.
    pub(super) fn take_answers(&mut self) -> Vec<(CallId, Letter)> {
        std::mem::take(&mut self.answers)
    }

    pub(super) fn complete(&mut self, id @ CallId(epoch, index): CallId, journal: &mut Journal) {
        self.pending.remove(&id);
        journal.delete(Key::Call(epoch, index));
        journal.request_commit();
    }

    /// Gives up the calls that are neither in flight nor answered, for another zone to adopt.
    pub(super) fn take_unstarted(
        &mut self,
        cx: &Context,
        journal: &mut Journal,
    ) -> Vec<OutsideCall> {
        let mut calls = Vec::new();
        for (_, id @ CallId(epoch, index)) in std::mem::take(&mut self.due).into_keys() {
            let key = self.key(id, cx);
            let request = self.pending.remove(&id).map(|pending| pending.request);
            journal.delete(Key::Call(epoch, index));
            calls.push(OutsideCall { epoch: epoch.0, index, request, key });
        }
        calls
    }

    pub(super) fn check_invariants(&self) {
        let tracked = self.due.len() + self.in_flight.len() + self.answers.len();
        assert_eq!(tracked, self.pending.len(), "each call is due, in flight or answered");
    }
}
