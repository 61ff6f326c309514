//! Makes each sender's mail count agree with its receiver's.
//!
//! Only the sender changes: it drops the mail that was delivered, and renumbers the rest to follow
//! what the receiver has. So a pair of zones is repaired in one commit. The exception is an empty
//! sender, which must get no commit. Its receiver's count is reset to 0 instead.

use std::collections::{BTreeMap, BTreeSet};

use zoneweave::ZoneId;
use zoneweave_cluster::records::Key;
use zoneweave_proto::record::Kind;
use zoneweave_proto::{Mail, Outgoing, Pair, mail};

use super::FindingKind;
use super::working_copy::{Address, WorkingCopy};

/// A sender's outbox for one receiver, in order, for every direction that has had mail.
fn channels(world: &WorkingCopy) -> BTreeMap<(ZoneId, ZoneId), Vec<Mail>> {
    let mut channels = BTreeMap::<_, Vec<Mail>>::new();
    for ((zone, key), record) in world.records() {
        match (key, record) {
            (Key::Pair(other), _) => {
                channels.entry((zone, other)).or_default();
                channels.entry((other, zone)).or_default();
            }
            (Key::Outgoing(to, _), Kind::Outgoing(outgoing)) => {
                channels.entry((zone, to)).or_default().extend(outgoing.mail.clone());
            }
            _ => {}
        }
    }
    // A zone takes back its mail for an instance that has closed or rested, whatever the counts.
    channels.retain(|(from, to), _| world.counts_mail(*from) && world.counts_mail(*to));
    channels
}

fn counts(world: &WorkingCopy, zone: ZoneId, other: ZoneId) -> Pair {
    match world.get((zone, Key::Pair(other))) {
        Some(Kind::Pair(pair)) => *pair,
        _ => Pair { zone: other.0, ..Pair::default() },
    }
}

/// Reports the counts that disagree, and returns the outgoing mail that its receiver has applied.
pub fn compare_counts(world: &mut WorkingCopy) -> BTreeSet<Address> {
    let mut delivered = BTreeSet::new();
    for ((from, to), outbox) in channels(world) {
        let (sent, receiver) = (counts(world, from, to).sent, counts(world, to, from));
        let (mut pending, mut reused) = (0, 0);
        for Mail { number, sent_us, .. } in outbox {
            if number > receiver.received {
                pending += 1;
            } else if (1..sent_us).contains(&receiver.latest_us) {
                // This mail was sent after all that the receiver has, so the sender has used its
                // number twice.
                reused += 1;
            } else {
                delivered.insert((from, Key::Outgoing(to, number)));
            }
        }
        let (pair, found) =
            (format!("from zone {from} to zone {to}"), receiver.received.saturating_add(pending));
        if sent > found {
            let (lost, received) = (sent - found, receiver.received);
            let text = format!(
                "{lost} pieces of mail {pair} are lost: {sent} were sent, and {received} received"
            );
            world.violation(FindingKind::MailLost, text);
        } else if sent < found {
            let text = format!(
                "the sender has forgotten {} of {found} pieces of mail {pair}, so what they \
                 carried may exist twice",
                found - sent
            );
            world.violation(FindingKind::MailForgotten, text);
        }
        if reused > 0 {
            let text = format!("{reused} pieces of mail {pair} had used numbers, and get new ones");
            world.note(FindingKind::MailRenumbered, text);
        }
    }
    delivered
}

pub fn renumber(world: &mut WorkingCopy, delivered: &BTreeSet<Address>) {
    for ((from, to), outbox) in channels(world) {
        if !world.is_writable(from) {
            let old = counts(world, to, from);
            if old.received > 0 {
                set_counts(world, to, Pair { received: 0, latest_us: 0, ..old });
            }
            continue;
        }
        let mut pending = Vec::new();
        for mail in outbox {
            let address = (from, Key::Outgoing(to, mail.number));
            if delivered.contains(&address) {
                world.discard(address, "delivered");
            } else {
                world.set(address, None);
                pending.push(mail);
            }
        }
        let mut sent = counts(world, to, from).received;
        for mut mail in pending {
            sent = sent.saturating_add(1);
            mail.number = sent;
            if let Some(mail::Kind::CloseNotice(taken)) = &mut mail.kind
                && !world.is_writable(to)
            {
                *taken = 0;
            }
            let outgoing = Kind::Outgoing(Outgoing { zone: to.0, mail: Some(mail) });
            world.set((from, Key::Outgoing(to, sent)), Some(outgoing));
        }
        let old = counts(world, from, to);
        if old.sent != sent {
            set_counts(world, from, Pair { sent, ..old });
        }
    }
}

fn set_counts(world: &mut WorkingCopy, zone: ZoneId, pair: Pair) {
    world.set((zone, Key::Pair(ZoneId(pair.zone))), Some(Kind::Pair(pair)));
}
