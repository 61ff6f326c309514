//! Applies the mail that other zones have sent, in order. Handoffs are given to the caller.
//!
//! Mail that only a newer build can read stays with its sender, and holds up what is behind it, while
//! this zone moves to a newer node. So does a letter for a named kind that only the newer build has.
//! Waiting would not help other unreadable mail. So such a letter goes back, and such an entity is given
//! to the caller as a record alone.

use zoneweave::ZoneId;
use zoneweave_proto::{EntityRecord, mail};

use super::{Mail, MailDeps, MailRouter};
use crate::zone::context::Context;
use crate::zone::world::LooseEntity;
use crate::{Count, records};

/// An entity that has come in the mail.
pub struct Arrival {
    pub from: ZoneId,
    /// The number of its mail.
    pub number: u64,
    /// `None` if this build cannot read it.
    pub entity: Option<LooseEntity>,
    pub record: EntityRecord,
}

impl Arrival {
    /// How far behind an arriving player may be, and still make up every tick.
    pub const CATCH_UP_MS: u64 = 500;
}

impl Mail {
    /// Applies a zone's mail up to its next handoff, and returns that.
    pub fn next_arrival(&mut self, from: ZoneId, deps: MailDeps<'_>) -> Option<Arrival> {
        let mut router = MailRouter::new(self, deps);
        loop {
            if router.must_leave_with_sender(from) {
                return None;
            }
            let MailRouter { mail: Mail { channels, forwarding, calls, .. }, deps } = &mut router;
            let kind = &channels.peek(from)?.kind;
            // A carrier waits for its riders, so that one commit takes them all in.
            if let Some(mail::Kind::Handoff(record)) = kind
                && !channels.has_behind_next(from, record.riders as usize)
            {
                return None;
            }
            let (entity, readable) = match kind {
                Some(mail::Kind::Handoff(record)) => {
                    let entity = deps.world.read_entity(record).ok();
                    let readable = entity.is_some();
                    (entity, readable)
                }
                Some(mail::Kind::Letter(letter)) => (None, deps.world.check_letter(letter).is_ok()),
                other => (None, other.is_some()),
            };
            if (!readable && deps.peers.runs_newer_build(from, deps.cx))
                || (is_for_unknown_kind(kind, deps.cx) && deps.peers.has_more_kinds(from, deps.cx))
            {
                deps.peers.ask_for_newer_build(deps.cx);
                return None;
            }
            if !readable {
                deps.cx.counts.bump(Count::Unreadable);
                if kind.is_none() {
                    return None;
                }
            }
            // The sender may be a little ahead of this zone. The entity must not run a tick twice.
            let now = deps.world.tick();
            let not_yet_run = now..now + deps.cx.info.ticks(Arrival::CATCH_UP_MS);
            if entity.as_ref().is_some_and(|entity| not_yet_run.contains(&entity.stepped())) {
                return None;
            }
            if let Some(mail::Kind::Handoff(record)) = kind
                && from.instance().is_some()
                && returns_to_missing_ground(record, deps)
            {
                return None;
            }
            let accepted = channels.accept(from, deps.journal);
            match accepted.kind.expect("mail of an unknown kind is never accepted") {
                mail::Kind::Handoff(record) => {
                    return Some(Arrival { from, number: accepted.number, entity, record });
                }
                mail::Kind::Letter(letter) if readable => router.receive_from(from, letter),
                mail::Kind::Letter(letter) => router.bounce(letter),
                mail::Kind::CloseNotice(taken) => {
                    channels.handle(from, Vec::new(), taken, deps.journal);
                }
                mail::Kind::Call(call) => calls.adopt(call, deps),
                mail::Kind::Lost(id) => {
                    forwarding.note_lost(records::id_from_proto(Some(id)), deps.journal);
                }
                mail::Kind::Forget(id) => {
                    forwarding.remove(records::id_from_proto(Some(id)), deps.journal);
                }
            }
        }
    }
}

/// A player's `returned` runs as they arrive, so they wait in the mail until it could see around them.
fn returns_to_missing_ground(record: &EntityRecord, deps: &MailDeps<'_>) -> bool {
    deps.cx.unloads()
        && record.onward == 0
        && deps.world.read_entity(record).is_ok_and(|mut entity| {
            entity.prepare_to_return().is_some() && deps.world.awaits_ground(entity.body().pos)
        })
}

fn is_for_unknown_kind(mail: &Option<mail::Kind>, cx: &Context) -> bool {
    let Some(mail::Kind::Letter(letter)) = mail else { return false };
    letter.name.as_ref().is_some_and(|name| !cx.build.named_kinds.contains(&name.kind.as_str()))
}
