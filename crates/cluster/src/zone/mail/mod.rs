//! Everything that a zone sends to other zones or to outside services, apart from ghosts.
//!
//! [`MailChannels`] carry letters and handoffs exactly once. The [`MailRouter`] decides where a letter
//! goes. Tells and broadcasts are best effort, and calls are repeated until they are answered.

mod broadcasts;
mod calls;
mod channels;
mod directory;
mod far_tells;
mod forwarding;
mod handoff_spans;
mod inbox;
mod mailboxes;
mod places;
mod router;
mod tells;
#[cfg(test)]
mod tests;
mod waiting;

use zoneweave::{EntityId, ZoneId};
use zoneweave_engine::Backlog;
use zoneweave_proto::record::Kind;
use zoneweave_proto::{DirectoryWrite, EntityRecord, Letter, Tell, mail};

use self::broadcasts::Broadcasts;
pub use self::broadcasts::send_broadcast;
use self::calls::OutsideCalls;
pub use self::calls::{CALL_TIMEOUT_MS, CallId};
use self::channels::MailChannels;
use self::directory::DirectoryWrites;
use self::forwarding::ForwardingAddresses;
use self::handoff_spans::{HandoffSpans, Until};
pub use self::inbox::Arrival;
use self::mailboxes::Mailboxes;
use self::places::RecentPlaces;
pub use self::router::MailRouter;
use self::tells::Tells;
use self::waiting::WaitingLetters;
use super::context::Context;
use super::ghosts::Ghosts;
use super::peers::Peers;
use super::persistence::Journal;
use super::world::AnyWorld;
use crate::{SpanKind, TraceKey, records};

/// The lower parts that delivering or routing a letter involves.
pub struct MailDeps<'a> {
    pub cx: &'a mut Context,
    pub world: &'a mut dyn AnyWorld,
    pub journal: &'a mut Journal,
    pub peers: &'a mut Peers,
    /// `None` in an instance.
    pub ghosts: Option<&'a Ghosts>,
}

#[derive(Default)]
pub struct Mail {
    channels: MailChannels,
    directory: DirectoryWrites,
    forwarding: ForwardingAddresses,
    waiting: WaitingLetters,
    mailboxes: Mailboxes,
    /// The deferred replies that have come for entities here, in the tick that is running.
    replies: Vec<Letter>,
    tells: Tells,
    far_tells: Tells,
    places: RecentPlaces,
    broadcasts: Broadcasts,
    calls: OutsideCalls,
    spans: HandoffSpans,
    /// How many dead letters the zone has stored in this epoch.
    dead_letters: u64,
    /// This is an instance whose entities rest, so the letters for them wait for its next run.
    entities_rest: bool,
}

impl Mail {
    pub fn channels(&self) -> &MailChannels {
        &self.channels
    }

    pub fn channels_mut(&mut self) -> &mut MailChannels {
        &mut self.channels
    }

    pub fn forwarding(&self) -> &ForwardingAddresses {
        &self.forwarding
    }

    pub fn forwarding_mut(&mut self) -> &mut ForwardingAddresses {
        &mut self.forwarding
    }

    pub fn waiting(&self) -> &WaitingLetters {
        &self.waiting
    }

    pub fn waiting_mut(&mut self) -> &mut WaitingLetters {
        &mut self.waiting
    }

    pub fn mailboxes(&self) -> &Mailboxes {
        &self.mailboxes
    }

    pub fn mailboxes_mut(&mut self) -> &mut Mailboxes {
        &mut self.mailboxes
    }

    pub fn places_mut(&mut self) -> &mut RecentPlaces {
        &mut self.places
    }

    /// Call it in every tick, after the last letter is received and before any entity leaves.
    pub fn take_replies(&mut self) -> Vec<Letter> {
        std::mem::take(&mut self.replies)
    }

    pub fn calls_mut(&mut self) -> &mut OutsideCalls {
        &mut self.calls
    }

    pub fn broadcasts_mut(&mut self) -> &mut Broadcasts {
        &mut self.broadcasts
    }

    pub fn directory_mut(&mut self) -> &mut DirectoryWrites {
        &mut self.directory
    }

    /// Takes a stored record, and says whether it is one of this part's.
    pub fn restore(&mut self, record: Kind) -> bool {
        match record {
            Kind::Pair(pair) => self.channels.restore_cursors(pair),
            Kind::Outgoing(outgoing) => self.channels.restore_outgoing(outgoing),
            Kind::DirectoryWrite(write) => self.directory.restore(write),
            Kind::Call(call) => self.calls.restore(call),
            Kind::Waiting(waiting) => self.waiting.restore(waiting),
            Kind::Queued(queued) => self.mailboxes.restore(queued),
            Kind::ForwardingAddress(address) => self.forwarding.restore(address),
            _ => return false,
        }
        true
    }

    /// Puts mail in the outbox for a zone, and returns its number.
    pub fn send(
        &mut self,
        to: ZoneId,
        kind: mail::Kind,
        cx: &Context,
        journal: &mut Journal,
    ) -> u64 {
        self.channels.send(to, kind, cx.now_us(), journal)
    }

    /// Sends an entity to a zone, and times the handoff.
    pub fn send_handoff(
        &mut self,
        to: ZoneId,
        record: EntityRecord,
        cx: &Context,
        journal: &mut Journal,
    ) {
        let trace_key = TraceKey::Handoff(records::id_from_proto(record.id), record.moves);
        let number = self.send(to, mail::Kind::Handoff(record), cx, journal);
        self.spans.begin(trace_key, SpanKind::Depart, Until::Stored(journal.request_commit()), cx);
        self.spans.begin(trace_key, SpanKind::Handoff, Until::Acknowledged(to, number), cx);
    }

    /// Times an entity's arrival, which ends with the next commit.
    pub fn time_arrival(&mut self, id: EntityId, moves: u64, cx: &Context, journal: &mut Journal) {
        let until = Until::Stored(journal.request_commit());
        self.spans.begin(TraceKey::Handoff(id, moves), SpanKind::Arrive, until, cx);
    }

    /// Has the directory point to this zone for a player, after the next commit.
    pub fn write_directory(&mut self, write: DirectoryWrite, journal: &mut Journal) {
        self.directory.add(write, journal);
    }

    pub fn queue_tells(&mut self, tells: Vec<Tell>, cx: &mut Context) {
        let (far, near): (Vec<_>, Vec<_>) = tells.into_iter().partition(|tell| tell.far);
        self.tells.queue(near, &mut cx.counts);
        self.far_tells.queue(far, &mut cx.counts);
    }

    /// Tells the world who holds how much of the outbox, for the tick that has just begun.
    pub fn share_outbox(&self, world: &mut dyn AnyWorld, cx: &Context) {
        let capacity = cx.tuning.outbox_letters;
        let mut letters =
            Backlog::new(capacity, self.channels.len() - self.channels.letter_count());
        let is_own = |letter: &&Letter| cx.is_partition_of(records::author(letter));
        let in_mailboxes = self.mailboxes.letters().filter(is_own);
        for letter in self.channels.letters().chain(self.waiting.letters()).chain(in_mailboxes) {
            letters.add(records::author(letter), letter.mail.len());
        }
        let mut calls = Backlog::new(capacity, 0);
        for request in self.calls.requests() {
            calls.add(records::author(request), request.mail.len());
        }
        world.share_outbox(letters, calls);
    }

    /// In an instance that has ended or is to rest: mails its calls to its relay, apart from those in flight.
    pub fn pass_calls_to_relay(&mut self, cx: &Context, journal: &mut Journal) {
        for call in self.calls.take_unstarted(cx, journal) {
            self.send(cx.relay(), mail::Kind::Call(call), cx, journal);
        }
    }

    /// In an instance whose entities have gone to rest: keeps the letters for them from now on.
    pub fn keep_letters_for_next_run(&mut self) {
        self.entities_rest = true;
    }

    /// Whether a call is unanswered, or a letter waits for a player. Neither can wait while an instance rests.
    pub fn has_business_outside(&self) -> bool {
        self.calls.len() > 0 || self.waiting.awaited_players().next().is_some()
    }

    /// Whether all mail has been acknowledged, and all directory writes made.
    pub fn is_settled(&self) -> bool {
        self.channels.len() == 0 && self.directory.is_idle()
    }

    /// Ends the spans of the handoff steps that are done.
    pub fn end_spans(&mut self, journal: &Journal, cx: &mut Context) {
        self.spans.end_finished(&self.channels, journal, cx);
    }

    /// Sends the mail, acknowledgements and directory writes that the confirmed commits allow.
    pub fn flush(&mut self, journal: &Journal, peers: &mut Peers, cx: &mut Context) {
        self.channels.flush(journal.confirmed(), &self.directory, peers, cx);
        self.directory.flush(journal.confirmed(), cx);
    }

    /// How many letters wait here, and how many calls are unanswered.
    pub fn held(&self) -> usize {
        self.waiting.len() + self.mailboxes.letters().count() + self.calls.len()
    }

    /// How much mail is not yet delivered or acknowledged, unanswered calls included.
    pub fn undelivered(&self) -> usize {
        self.channels.len() + self.held()
    }

    pub fn open_spans(&self) -> usize {
        self.spans.len()
    }

    pub fn is_idle(&self) -> bool {
        self.channels.is_idle()
            && self.directory.is_idle()
            && self.waiting.is_idle()
            && self.mailboxes.is_idle()
            && self.tells.is_idle()
            && self.far_tells.is_idle()
            && self.calls.len() == 0
            && self.spans.len() == 0
    }

    pub fn check_invariants(&self) {
        self.channels.check_invariants();
        self.waiting.check_invariants();
        self.mailboxes.check_invariants();
        assert!(self.replies.is_empty(), "a reply is applied in the tick in which it comes");
        self.calls.check_invariants();
    }
}
