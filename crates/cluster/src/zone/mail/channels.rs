//! Exactly-once mail between zones.
//!
//! Mail is numbered for each pair of zones. It leaves only after the commit that holds it, and is
//! repeated until acknowledged. The receiver applies it in order and once, commits, makes any directory
//! write that it needs, and only then acknowledges.
//!
//! Zones of the grid and partitions may have their records on different Redis masters, and one master can lose commits
//! alone. So every message between them says how far the mail has got each way, and no mail is sent
//! before the receiver has said so. A zone whose commits were lost finds that out before any new mail is
//! mistaken for a repeat.

use std::collections::{BTreeMap, VecDeque};

use prost::Message;
use zoneweave::{EntityId, ZoneId};
use zoneweave_proto::record::Kind;
use zoneweave_proto::{Letter, Mail, Outgoing, Pair, Peer, mail};

use super::directory::DirectoryWrites;
use crate::records::{Key, id_to_proto};
use crate::zone::context::Context;
use crate::zone::peers::Peers;
use crate::zone::persistence::{CommitNumber, Journal};
use crate::{MS, SECOND};

/// Mail that has not been acknowledged is resent after this long.
const RESEND_US: u64 = 200 * MS;
/// A zone that leaves the next mail unacknowledged for this long is not taking any.
const STALLED_US: u64 = SECOND;
/// The most unacknowledged mail on its way to one zone. An inbox holds as much.
const WINDOW: usize = 8192;
/// A player is in no zone until the mail ahead of their handoff has gone. With more than this ahead they
/// would feel the wait, so they play on where they are. One family cannot hold this many letters.
const PROMPT_MAIL: usize = 3 * WINDOW;
const PROMPT_LETTER_BYTES: usize = 4 << 20;
/// About the most mail in one message.
const BATCH_BYTES: usize = 256 << 10;

/// The mail between this zone and one other, both ways.
#[derive(Default)]
struct Channel {
    sent: u64,
    /// By number, each with the commit that holds it.
    outbox: BTreeMap<u64, (Mail, CommitNumber)>,
    /// How many of those are letters, and their size.
    letter_count: usize,
    letter_bytes: usize,
    /// The number of the first mail in the outbox, and since when it has been the first.
    oldest: u64,
    oldest_since_us: u64,
    transmitted: u64,
    /// The last number that the other zone can have seen.
    released: u64,
    resend_us: u64,
    inbox: VecDeque<Mail>,
    received: u64,
    /// When the latest of the received mail was sent.
    latest_us: u64,
    /// How much will have been received once each of these commits is stored.
    committing: VecDeque<(CommitNumber, u64)>,
    committed: u64,
    /// The last acknowledgement, or 0 if it is to be given again.
    acknowledged: u64,
    /// It was read from the store, and has yet to be flushed.
    is_restored: bool,
}

/// All that is kept of a channel in which nothing is on its way.
#[derive(Clone, Copy, Default)]
struct Cursors {
    sent: u64,
    received: u64,
    latest_us: u64,
}

#[derive(Default)]
pub struct MailChannels {
    open: BTreeMap<ZoneId, Channel>,
    /// In a world that unloads, a zone may have dealt with thousands of others. No tick looks through these.
    quiet: BTreeMap<ZoneId, Cursors>,
}

impl MailChannels {
    pub(super) fn restore_cursors(&mut self, record: Pair) {
        let channel = self.open.entry(ZoneId(record.zone)).or_default();
        (channel.sent, channel.released) = (record.sent, record.sent);
        (channel.received, channel.committed) = (record.received, record.received);
        (channel.latest_us, channel.is_restored) = (record.latest_us, true);
    }

    fn open_to(&mut self, zone: ZoneId) -> &mut Channel {
        self.open.entry(zone).or_insert_with(|| {
            let Cursors { sent, received, latest_us } =
                self.quiet.remove(&zone).unwrap_or_default();
            let (released, committed, acknowledged) = (sent, received, received);
            Channel {
                sent,
                released,
                received,
                committed,
                acknowledged,
                latest_us,
                ..Channel::default()
            }
        })
    }

    pub(super) fn restore_outgoing(&mut self, Outgoing { zone, mail }: Outgoing) {
        let channel = self.open.entry(ZoneId(zone)).or_default();
        if let Some(mail) = mail {
            channel.queue(mail, CommitNumber::default());
        }
    }

    /// How much mail is unacknowledged.
    pub fn len(&self) -> usize {
        self.open.values().map(|channel| channel.outbox.len()).sum()
    }

    /// How much of that is letters.
    pub(super) fn letter_count(&self) -> usize {
        self.open.values().map(|channel| channel.letter_count).sum()
    }

    pub(super) fn letters(&self) -> impl Iterator<Item = &Letter> {
        self.unacknowledged().filter_map(as_letter)
    }

    /// Whether an entity is among the unacknowledged mail.
    pub fn carries(&self, id: EntityId) -> bool {
        self.unacknowledged().any(|mail| match &mail.kind {
            Some(mail::Kind::Handoff(record)) => record.id == id_to_proto(id),
            _ => false,
        })
    }

    fn unacknowledged(&self) -> impl Iterator<Item = &Mail> {
        self.open.values().flat_map(|channel| channel.outbox.values()).map(|(mail, _)| mail)
    }

    /// Whether more mail would get through to a zone, which may have `limit` on its way.
    pub fn is_flowing(&self, to: ZoneId, limit: usize, now_us: u64) -> bool {
        self.open.get(&to).is_none_or(|channel| {
            let stalled = channel.outbox.contains_key(&channel.oldest)
                && now_us - channel.oldest_since_us > STALLED_US;
            channel.outbox.len() < limit && !stalled
        })
    }

    /// Whether a player's handoff would get through to a zone without a long wait.
    pub fn is_prompt(&self, to: ZoneId, now_us: u64) -> bool {
        self.is_flowing(to, PROMPT_MAIL, now_us)
            && self.open.get(&to).is_none_or(|channel| channel.letter_bytes < PROMPT_LETTER_BYTES)
    }

    pub(super) fn is_acknowledged(&self, by: ZoneId, number: u64) -> bool {
        self.open.get(&by).is_none_or(|channel| !channel.outbox.contains_key(&number))
    }

    /// Returns the mail's number.
    pub(super) fn send(
        &mut self,
        to: ZoneId,
        kind: mail::Kind,
        now_us: u64,
        journal: &mut Journal,
    ) -> u64 {
        let channel = self.open_to(to);
        channel.sent = channel.sent.saturating_add(1);
        let mail = Mail { number: channel.sent, kind: Some(kind), sent_us: now_us };
        let outgoing = Outgoing { zone: to.0, mail: Some(mail.clone()) };
        journal.put(Key::Outgoing(to, mail.number), Kind::Outgoing(outgoing));
        channel.queue(mail, journal.request_commit());
        channel.stage_cursors(to, journal);
        channel.sent
    }

    /// Whether a message shows that this zone once sent or stored more mail than it knows of.
    pub fn shows_lost_commits(&self, peer: &Peer) -> bool {
        let (released, received) = match self.open.get(&ZoneId(peer.from)) {
            Some(channel) => (channel.released, channel.received),
            None => self.quiet.get(&ZoneId(peer.from)).map_or((0, 0), |at| (at.sent, at.received)),
        };
        let ahead = peer.mail_ack > released || peer.mail_acked > received;
        ahead && both_permanent(ZoneId(peer.from), ZoneId(peer.to))
    }

    /// Takes mail and an acknowledgement from another zone.
    pub fn handle(&mut self, from: ZoneId, mail: Vec<Mail>, ack: u64, journal: &mut Journal) {
        if mail.is_empty() && (ack == 0 || self.quiet.contains_key(&from)) {
            return;
        }
        let channel = self.open_to(from);
        while let Some(entry) = channel.outbox.first_entry().filter(|entry| *entry.key() <= ack) {
            let (mail, _) = entry.remove();
            if let Some(letter) = as_letter(&mail) {
                channel.letter_count -= 1;
                channel.letter_bytes -= letter.mail.len();
            }
            journal.delete(Key::Outgoing(from, mail.number));
        }
        for mail in mail {
            let position = mail.number.checked_sub(channel.received.saturating_add(1));
            if position.is_none() {
                // A repeat means that the sender has missed the acknowledgement.
                channel.acknowledged = 0;
            } else if position == Some(channel.inbox.len() as u64) && channel.inbox.len() < WINDOW {
                channel.inbox.push_back(mail);
            }
        }
    }

    /// The zones whose channels are open. Those of instances always are.
    pub fn zones(&self) -> impl Iterator<Item = ZoneId> {
        self.open.keys().copied()
    }

    /// How many of those are instances.
    pub fn instance_count(&self) -> usize {
        self.zones().filter_map(ZoneId::instance).count()
    }

    pub(super) fn has_dealt_with(&self, zone: ZoneId) -> bool {
        self.open.contains_key(&zone)
    }

    /// Drops the mail that is not yet applied, and gives how much was applied from each zone.
    pub fn close_inboxes(&mut self) -> Vec<(ZoneId, u64)> {
        for channel in self.open.values_mut() {
            channel.inbox.clear();
        }
        self.open.iter().map(|(zone, channel)| (*zone, channel.received)).collect()
    }

    /// Forgets a zone, and gives back the mail that it never acknowledged.
    pub fn remove(&mut self, zone: ZoneId, journal: &mut Journal) -> Vec<Mail> {
        let outbox = self.open.remove(&zone).unwrap_or_default().outbox;
        journal.delete(Key::Pair(zone));
        for number in outbox.keys() {
            journal.delete(Key::Outgoing(zone, *number));
        }
        outbox.into_values().map(|(mail, _)| mail).collect()
    }

    /// The zone has started anew, so it has none of the mail that was on its way.
    pub fn rewind(&mut self, zone: ZoneId) {
        if let Some(channel) = self.open.get_mut(&zone) {
            channel.transmitted = 0;
        }
    }

    /// The zones whose mail waits to be applied.
    pub fn senders(&self) -> Vec<ZoneId> {
        let waiting = self.open.iter().filter(|(_, channel)| !channel.inbox.is_empty());
        waiting.map(|(zone, _)| *zone).collect()
    }

    /// The next mail from a zone. It stays next until it is accepted.
    pub(super) fn peek(&self, from: ZoneId) -> Option<&Mail> {
        self.open.get(&from)?.inbox.front()
    }

    /// Whether so much more mail has come behind the next, or as much as a sender's window is sure to allow.
    pub(super) fn has_behind_next(&self, from: ZoneId, count: usize) -> bool {
        self.open.get(&from).is_some_and(|channel| channel.inbox.len() > count.min(WINDOW / 2))
    }

    /// Counts the mail that [`peek`](Self::peek) gave as applied.
    pub(super) fn accept(&mut self, from: ZoneId, journal: &mut Journal) -> Mail {
        let channel = self.open.get_mut(&from).expect("the mail was peeked at");
        let mail = channel.inbox.pop_front().expect("the mail was peeked at");
        let commit = journal.request_commit();
        channel.received = mail.number;
        // Mail that was stored without a time says nothing of when the rest was sent.
        channel.latest_us = if mail.sent_us == 0 { 0 } else { channel.latest_us.max(mail.sent_us) };
        channel.committing.pop_back_if(|(last, _)| *last == commit);
        channel.committing.push_back((commit, mail.number));
        channel.stage_cursors(from, journal);
        mail
    }

    /// Sends the mail and acknowledgements that the confirmed commits allow.
    pub(super) fn flush(
        &mut self,
        confirmed: CommitNumber,
        directory: &DirectoryWrites,
        peers: &mut Peers,
        cx: &Context,
    ) {
        for (&zone, channel) in &mut self.open {
            let compares_cursors = both_permanent(cx.zone, zone);
            // A sender that lacks the acknowledgement repeats its mail, and most will have unloaded.
            if std::mem::take(&mut channel.is_restored) && compares_cursors && cx.unloads() {
                channel.acknowledged = channel.committed;
            }
            if !compares_cursors || peers.has_heard(zone) {
                channel.transmit(cx.now_us(), confirmed, |mail| {
                    peers.message_to(zone).mail.push(mail)
                });
            } else if channel.is_due_to_ping(cx.now_us()) {
                peers.ping(zone);
            }
            while let Some((_, received)) =
                channel.committing.pop_front_if(|(commit, _)| *commit <= confirmed)
            {
                channel.committed = received;
            }
            let ack = channel.committed.min(directory.ack_limit(zone));
            if ack > channel.acknowledged {
                (channel.acknowledged, peers.message_to(zone).mail_ack) = (ack, ack);
            }
            if compares_cursors && let Some(peer) = peers.pending_message(zone) {
                let first = channel.outbox.keys().next();
                peer.mail_acked = first.map_or(channel.sent, |first| first.saturating_sub(1));
                peer.mail_ack = ack;
            }
        }
        if cx.unloads() {
            self.flush_quiet(directory, peers, cx);
        }
    }

    fn flush_quiet(&mut self, directory: &DirectoryWrites, peers: &mut Peers, cx: &Context) {
        let is_quiet = |zone: &ZoneId, channel: &mut Channel| {
            both_permanent(cx.zone, *zone) && channel.is_idle()
        };
        for (zone, Channel { sent, received, latest_us, .. }) in self.open.extract_if(.., is_quiet)
        {
            self.quiet.insert(zone, Cursors { sent, received, latest_us });
        }
        for zone in peers.addressees() {
            if let Some(cursors) = self.quiet.get(&zone) {
                let peer = peers.message_to(zone);
                peer.mail_acked = cursors.sent;
                peer.mail_ack = cursors.received.min(directory.ack_limit(zone));
            }
        }
    }

    /// Whether there is nothing to send, apply or acknowledge.
    pub(super) fn is_idle(&self) -> bool {
        self.open.values().all(Channel::is_idle)
    }

    pub(super) fn check_invariants(&self) {
        assert_eq!(self.letters().count(), self.letter_count(), "the outbox's letters are counted");
        for channel in self.open.values() {
            assert!(channel.acknowledged <= channel.committed, "only stored mail is acknowledged");
            assert!(channel.committed <= channel.received, "only applied mail is stored");
            let follows = |(mail, place): (&Mail, u64)| mail.number - place == channel.received;
            assert!(channel.inbox.iter().zip(1..).all(follows), "an inbox has no gaps");
        }
    }
}

impl Channel {
    fn is_idle(&self) -> bool {
        self.outbox.is_empty() && self.inbox.is_empty() && self.acknowledged == self.received
    }

    fn queue(&mut self, mail: Mail, commit: CommitNumber) {
        if let Some(letter) = as_letter(&mail) {
            self.letter_count += 1;
            self.letter_bytes += letter.mail.len();
        }
        // A number is used twice only if the stored cursor is damaged.
        if let Some((replaced, _)) = self.outbox.insert(mail.number, (mail, commit)) {
            self.letter_count -= usize::from(as_letter(&replaced).is_some());
        }
    }

    fn stage_cursors(&self, zone: ZoneId, journal: &mut Journal) {
        let Channel { sent, received, latest_us, .. } = *self;
        journal.put(Key::Pair(zone), Kind::Pair(Pair { zone: zone.0, sent, received, latest_us }));
    }

    /// The first unacknowledged number. It notes since when that has been the first.
    fn note_oldest(&mut self, now_us: u64) -> Option<u64> {
        let oldest = *self.outbox.keys().next()?;
        if self.oldest != oldest {
            (self.oldest, self.oldest_since_us) = (oldest, now_us);
        }
        Some(oldest)
    }

    fn is_due_to_ping(&mut self, now_us: u64) -> bool {
        let due = self.note_oldest(now_us).is_some() && now_us >= self.resend_us;
        if due {
            self.resend_us = now_us + RESEND_US;
        }
        due
    }

    fn transmit(&mut self, now_us: u64, confirmed: CommitNumber, mut send: impl FnMut(Mail)) {
        let Some(oldest) = self.note_oldest(now_us) else { return };
        if self.transmitted < oldest || now_us >= self.resend_us {
            (self.transmitted, self.resend_us) = (oldest.saturating_sub(1), now_us + RESEND_US);
        }
        let mut bytes = 0;
        for (number, (mail, commit)) in self.outbox.range(self.transmitted.saturating_add(1)..) {
            if *commit > confirmed || number - oldest >= WINDOW as u64 || bytes > BATCH_BYTES {
                break;
            }
            (self.transmitted, bytes) = (*number, bytes + mail.encoded_len());
            self.released = self.released.max(*number);
            send(mail.clone());
        }
    }
}

fn as_letter(mail: &Mail) -> Option<&Letter> {
    if let Some(mail::Kind::Letter(letter)) = &mail.kind { Some(letter) } else { None }
}

fn both_permanent(one: ZoneId, other: ZoneId) -> bool {
    one.instance().is_none() && other.instance().is_none()
}
