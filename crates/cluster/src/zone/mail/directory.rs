//! The directory writes that a zone must make for the players who have arrived.
//!
//! Each is stored with the arrival, made after that commit, and repeated until it succeeds. The mail
//! that brought the player is not acknowledged before then.

use std::collections::BTreeMap;

use zoneweave::{PlayerId, ZoneId};
use zoneweave_proto::DirectoryWrite;
use zoneweave_proto::record::Kind;
use zoneweave_store::{Place, Request};

use crate::MS;
use crate::records::Key;
use crate::zone::context::Context;
use crate::zone::output::StoreCall;
use crate::zone::persistence::{CommitNumber, Journal};

const RETRY_US: u64 = 200 * MS;

struct Pending {
    write: DirectoryWrite,
    commit: CommitNumber,
    /// When to make it, or `None` while it is in flight.
    due_us: Option<u64>,
}

/// By the sender and the number of the mail that brought the player.
#[derive(Default)]
pub struct DirectoryWrites(BTreeMap<(ZoneId, u64), Pending>);

impl DirectoryWrites {
    pub(super) fn restore(&mut self, write: DirectoryWrite) {
        self.insert(write, CommitNumber::default());
    }

    pub(super) fn add(&mut self, write: DirectoryWrite, journal: &mut Journal) {
        let key = Key::DirectoryWrite(ZoneId(write.from), write.number);
        journal.put(key, Kind::DirectoryWrite(write));
        self.insert(write, journal.request_commit());
    }

    fn insert(&mut self, write: DirectoryWrite, commit: CommitNumber) {
        self.0
            .insert((ZoneId(write.from), write.number), Pending { write, commit, due_us: Some(0) });
    }

    /// The highest number of a zone's mail that no pending write keeps from being acknowledged.
    pub(super) fn ack_limit(&self, from: ZoneId) -> u64 {
        let first = self.0.range((from, 0)..=(from, u64::MAX)).next();
        first.map_or(u64::MAX, |((_, number), _)| number.saturating_sub(1))
    }

    pub(super) fn flush(&mut self, confirmed: CommitNumber, cx: &mut Context) {
        for (&(from, number), Pending { write, commit, due_us }) in &mut self.0 {
            if *commit <= confirmed && due_us.take_if(|due_us| *due_us <= cx.now_us()).is_some() {
                let place = Place { zone: cx.zone, moves: write.moves };
                let request = Request::Place(PlayerId(write.player), place);
                cx.ask_store(StoreCall::DirectoryWrite { from, number }, request);
            }
        }
    }

    pub fn handle_answer(
        &mut self,
        from: ZoneId,
        number: u64,
        written: bool,
        cx: &Context,
        journal: &mut Journal,
    ) {
        if written {
            self.0.remove(&(from, number));
            journal.delete(Key::DirectoryWrite(from, number));
        } else if let Some(pending) = self.0.get_mut(&(from, number)) {
            pending.due_us = Some(cx.now_us() + RETRY_US);
        }
    }

    pub(super) fn is_idle(&self) -> bool {
        self.0.is_empty()
    }
}
