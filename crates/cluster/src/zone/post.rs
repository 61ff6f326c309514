//! Exactly-once mail between zones.
//!
//! Mail is numbered for each pair of zones. It leaves only after the commit that holds it, and is
//! repeated until acknowledged. The receiver applies it in order and once, commits, writes the
//! directory if it owes that, and only then acknowledges.
//!
//! Between zones of the grid, whose records may be on different Redis masters, every message says how
//! far the mail has got each way, and none is sent before the receiver has said so. That shows a zone
//! whose commits were lost before any mail is taken for a repeat.

use std::collections::{BTreeMap, VecDeque};

use prost::Message;
use zoneweave::{EntityId, PlayerId, ZoneId};
use zoneweave_proto::record::Kind;
use zoneweave_proto::{self as proto, DirectoryWrite, Mail, Outgoing, Peer, mail};
use zoneweave_store::{Place, Request};

use super::journal::Journal;
use super::peers::Peers;
use crate::records::{Key, id_to_proto};
use crate::{MS, SECOND};

const REPEAT_US: u64 = 200 * MS;
/// A zone that leaves the next mail unacknowledged for this long is not taking any.
const STALLED_US: u64 = SECOND;

/// The most unacknowledged mail on its way to one zone. An inbox holds as much.
const WINDOW: usize = 8192;
/// A player is in no zone until the mail ahead of theirs has gone. With more than this ahead that would
/// be felt, so they play on where they are. One family cannot hold this many letters.
const PROMPT_MAIL: usize = 3 * WINDOW;
const PROMPT_LETTER_BYTES: usize = 4 << 20;
/// About the most mail in one message.
const BATCH_BYTES: usize = 256 << 10;

#[derive(Default)]
struct Pair {
    sent: u64,
    /// By number, each with the commit that holds it.
    outbox: BTreeMap<u64, (Mail, u64)>,
    /// The size of the letters among those.
    letter_bytes: usize,
    /// The number of the first in the outbox, and since when it has been the first.
    first: (u64, u64),
    transmitted: u64,
    /// The last number that the other zone can have seen.
    released: u64,
    repeat_us: u64,
    inbox: VecDeque<Mail>,
    received: u64,
    /// When the latest of that mail was sent.
    latest_us: u64,
    /// How much will have been received once each of these commits is stored.
    committing: VecDeque<(u64, u64)>,
    committed: u64,
    /// The last acknowledgement, or 0 if it is to be given again.
    acknowledged: u64,
}

struct Debt {
    owed: DirectoryWrite,
    commit: u64,
    /// When to write it, or `None` while that is in flight.
    write_us: Option<u64>,
}

#[derive(Default)]
pub struct Post {
    pairs: BTreeMap<ZoneId, Pair>,
    debts: BTreeMap<(ZoneId, u64), Debt>,
    /// The world's age, which goes on mail.
    pub now_us: u64,
}

impl Post {
    pub fn restore_pair(&mut self, record: proto::Pair) {
        let pair = self.pairs.entry(ZoneId(record.zone)).or_default();
        (pair.sent, pair.received, pair.committed) =
            (record.sent, record.received, record.received);
        (pair.released, pair.latest_us) = (record.sent, record.latest_us);
    }

    pub fn restore_outgoing(&mut self, Outgoing { zone, mail }: Outgoing) {
        let pair = self.pairs.entry(ZoneId(zone)).or_default();
        if let Some(mail) = mail {
            pair.queue(mail, 0);
        }
    }

    pub fn restore_owed(&mut self, owed: DirectoryWrite) {
        self.debts
            .insert((ZoneId(owed.from), owed.number), Debt { owed, commit: 0, write_us: Some(0) });
    }

    /// How much mail is unacknowledged.
    pub fn len(&self) -> usize {
        self.pairs.values().map(|pair| pair.outbox.len()).sum()
    }

    /// Whether there is nothing to send, apply, acknowledge or write.
    pub fn is_settled(&self) -> bool {
        let settled = |pair: &Pair| {
            pair.outbox.is_empty() && pair.inbox.is_empty() && pair.acknowledged == pair.received
        };
        self.debts.is_empty() && self.pairs.values().all(settled)
    }

    /// The letters among that mail.
    pub fn letters(&self) -> impl Iterator<Item = &proto::Letter> {
        let unacknowledged = self.pairs.values().flat_map(|pair| pair.outbox.values());
        unacknowledged.filter_map(|(mail, _)| match &mail.kind {
            Some(mail::Kind::Letter(letter)) => Some(letter),
            _ => None,
        })
    }

    /// Whether an entity is among that mail.
    pub fn carries(&self, id: EntityId) -> bool {
        let mut unacknowledged = self.pairs.values().flat_map(|pair| pair.outbox.values());
        unacknowledged.any(|(mail, _)| match &mail.kind {
            Some(mail::Kind::Handoff(entity_record)) => entity_record.id == id_to_proto(id),
            _ => false,
        })
    }

    /// Whether more mail would get through to a zone, which may have `most` on its way.
    pub fn is_flowing(&self, now_us: u64, to: ZoneId, most: usize) -> bool {
        self.pairs.get(&to).is_none_or(|Pair { outbox, first: (number, since_us), .. }| {
            outbox.len() < most && !(outbox.contains_key(number) && now_us - since_us > STALLED_US)
        })
    }

    /// Whether a player's handoff would get through to a zone without a long wait.
    pub fn is_prompt(&self, now_us: u64, to: ZoneId) -> bool {
        self.is_flowing(now_us, to, PROMPT_MAIL)
            && self.pairs.get(&to).is_none_or(|pair| pair.letter_bytes < PROMPT_LETTER_BYTES)
    }

    pub fn is_acknowledged(&self, by: ZoneId, number: u64) -> bool {
        self.pairs.get(&by).is_none_or(|pair| !pair.outbox.contains_key(&number))
    }

    /// Returns the mail's number.
    pub fn send(&mut self, to: ZoneId, kind: mail::Kind, journal: &mut Journal) -> u64 {
        let pair = self.pairs.entry(to).or_default();
        pair.sent = pair.sent.saturating_add(1);
        let mail = Mail { number: pair.sent, kind: Some(kind), sent_us: self.now_us };
        let outgoing = Outgoing { zone: to.0, mail: Some(mail.clone()) };
        journal.put(Key::Outgoing(to, mail.number), Kind::Outgoing(outgoing));
        pair.queue(mail, journal.hurry());
        pair.stage(to, journal);
        pair.sent
    }

    /// Whether a message shows that this zone once sent or stored more mail than it knows of.
    pub fn is_behind(&self, peer: &Peer) -> bool {
        let pair = self.pairs.get(&ZoneId(peer.from));
        let (released, received) = pair.map_or((0, 0), |pair| (pair.released, pair.received));
        let ahead = peer.mail_ack > released || peer.mail_acked > received;
        ahead && both_of_grid(ZoneId(peer.from), ZoneId(peer.to))
    }

    /// Takes mail and an acknowledgement from another zone.
    pub fn handle(&mut self, from: ZoneId, mail: Vec<Mail>, ack: u64, journal: &mut Journal) {
        if mail.is_empty() && ack == 0 {
            return;
        }
        let pair = self.pairs.entry(from).or_default();
        while let Some(entry) = pair.outbox.first_entry().filter(|entry| *entry.key() <= ack) {
            let (mail, _) = entry.remove();
            pair.letter_bytes -= letter_bytes(&mail);
            journal.delete(Key::Outgoing(from, mail.number));
        }
        for mail in mail {
            let place = mail.number.checked_sub(pair.received.saturating_add(1));
            if place.is_none() {
                pair.acknowledged = 0;
            } else if place == Some(pair.inbox.len() as u64) && pair.inbox.len() < WINDOW {
                pair.inbox.push_back(mail);
            }
        }
    }

    /// The zones that it has dealt with.
    pub fn zones(&self) -> impl Iterator<Item = ZoneId> {
        self.pairs.keys().copied()
    }

    /// Drops the mail that is not yet applied, and gives how much was applied from each zone.
    pub fn close_inboxes(&mut self) -> Vec<(ZoneId, u64)> {
        self.pairs.values_mut().for_each(|pair| pair.inbox.clear());
        self.pairs.iter().map(|(zone, pair)| (*zone, pair.received)).collect()
    }

    /// Forgets a zone, and gives back the mail that it never acknowledged.
    pub fn dissolve(&mut self, zone: ZoneId, journal: &mut Journal) -> Vec<Mail> {
        let outbox = self.pairs.remove(&zone).unwrap_or_default().outbox;
        journal.delete(Key::Pair(zone));
        outbox.keys().for_each(|number| journal.delete(Key::Outgoing(zone, *number)));
        outbox.into_values().map(|(mail, _)| mail).collect()
    }

    /// The zone has started anew, so it has none of what was on its way.
    pub fn rewind(&mut self, zone: ZoneId) {
        if let Some(pair) = self.pairs.get_mut(&zone) {
            pair.transmitted = 0;
        }
    }

    pub fn senders(&self) -> Vec<ZoneId> {
        self.pairs
            .iter()
            .filter(|(_, pair)| !pair.inbox.is_empty())
            .map(|(zone, _)| *zone)
            .collect()
    }

    /// The next mail from a zone. It stays next until it is accepted.
    pub fn peek(&self, from: ZoneId) -> Option<&Mail> {
        self.pairs.get(&from)?.inbox.front()
    }

    pub fn accept(&mut self, from: ZoneId, journal: &mut Journal) -> Option<Mail> {
        let pair = self.pairs.get_mut(&from)?;
        let (mail, commit) = (pair.inbox.pop_front()?, journal.hurry());
        pair.received = mail.number;
        // Mail that was stored without a time says nothing of when the rest was sent.
        pair.latest_us = if mail.sent_us == 0 { 0 } else { pair.latest_us.max(mail.sent_us) };
        pair.committing.pop_back_if(|(last, _)| *last == commit);
        pair.committing.push_back((commit, mail.number));
        pair.stage(from, journal);
        Some(mail)
    }

    pub fn owe(&mut self, owed: DirectoryWrite, journal: &mut Journal) {
        let from = ZoneId(owed.from);
        journal.put(Key::DirectoryWrite(from, owed.number), Kind::DirectoryWrite(owed));
        self.debts
            .insert((from, owed.number), Debt { owed, commit: journal.hurry(), write_us: Some(0) });
    }

    pub fn placed(&mut self, now_us: u64, debt: (ZoneId, u64), done: bool, journal: &mut Journal) {
        if done {
            self.debts.remove(&debt);
            journal.delete(Key::DirectoryWrite(debt.0, debt.1));
        } else if let Some(debt) = self.debts.get_mut(&debt) {
            debt.write_us = Some(now_us + REPEAT_US);
        }
    }

    /// Sends the mail and acknowledgements that the confirmed commits allow, and returns the
    /// directory writes that they allow.
    pub fn flush(
        &mut self,
        now_us: u64,
        (home, confirmed): (ZoneId, u64),
        peers: &mut Peers,
    ) -> Vec<((ZoneId, u64), Request)> {
        for (zone, pair) in &mut self.pairs {
            let checked = both_of_grid(home, *zone);
            if !checked || peers.has_heard(*zone) {
                pair.transmit(now_us, confirmed, |mail| peers.to(*zone).mail.push(mail));
            } else if pair.is_due_to_ping(now_us) {
                peers.to(*zone).ping = true;
            }
            while let Some((_, received)) = pair.committing.pop_front_if(|(c, _)| *c <= confirmed) {
                pair.committed = received;
            }
            let first_debt = self.debts.range((*zone, 0)..=(*zone, u64::MAX)).next();
            let settled = first_debt.map_or(u64::MAX, |((_, number), _)| number.saturating_sub(1));
            let ack = pair.committed.min(settled);
            if ack > pair.acknowledged {
                (pair.acknowledged, peers.to(*zone).mail_ack) = (ack, ack);
            }
            if let Some(peer) = peers.gathering(*zone).filter(|_| checked) {
                let unacknowledged = pair.outbox.keys().next();
                peer.mail_acked = unacknowledged.map_or(pair.sent, |first| first.saturating_sub(1));
                peer.mail_ack = ack;
            }
        }
        let due = self.debts.iter_mut().filter(|(_, debt)| debt.commit <= confirmed);
        let writes = due.filter_map(|(key, debt)| {
            debt.write_us.take_if(|due| *due <= now_us)?;
            let place = Place { zone: home, moves: debt.owed.moves };
            Some((*key, Request::Place(PlayerId(debt.owed.player), place)))
        });
        writes.collect()
    }
}

fn letter_bytes(mail: &Mail) -> usize {
    if let Some(mail::Kind::Letter(letter)) = &mail.kind { letter.mail.len() } else { 0 }
}

impl Pair {
    fn queue(&mut self, mail: Mail, commit: u64) {
        self.letter_bytes += letter_bytes(&mail);
        self.outbox.insert(mail.number, (mail, commit));
    }

    fn stage(&self, zone: ZoneId, journal: &mut Journal) {
        let Pair { sent, received, latest_us, .. } = *self;
        let record = proto::Pair { zone: zone.0, sent, received, latest_us };
        journal.put(Key::Pair(zone), Kind::Pair(record));
    }

    /// The first unacknowledged number, noting since when it has been that.
    fn oldest(&mut self, now_us: u64) -> Option<u64> {
        let oldest = *self.outbox.keys().next()?;
        if self.first.0 != oldest {
            self.first = (oldest, now_us);
        }
        Some(oldest)
    }

    fn is_due_to_ping(&mut self, now_us: u64) -> bool {
        let due = self.oldest(now_us).is_some() && now_us >= self.repeat_us;
        if due {
            self.repeat_us = now_us + REPEAT_US;
        }
        due
    }

    fn transmit(&mut self, now_us: u64, confirmed: u64, mut send: impl FnMut(Mail)) {
        let Some(oldest) = self.oldest(now_us) else { return };
        if self.transmitted < oldest || now_us >= self.repeat_us {
            (self.transmitted, self.repeat_us) = (oldest.saturating_sub(1), now_us + REPEAT_US);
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

fn both_of_grid(one: ZoneId, other: ZoneId) -> bool {
    one.instance().is_none() && other.instance().is_none()
}
