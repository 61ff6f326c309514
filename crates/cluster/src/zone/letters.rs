//! Finds the entity that a letter is for.
//!
//! A player is found through the directory. Any other entity is found from the zone that made it,
//! by the stubs that it left behind. A ghost is only a short cut. A letter that finds nobody goes
//! back, and if its sender is gone too it is kept as a dead letter.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, VecDeque};

use prost::Message;
use zoneweave::{EntityId, Game, PlayerId, Tick, ZoneId};
use zoneweave_engine::{Backlog, CEILING, Delivery, Letter, RESERVE, World};
use zoneweave_proto::record::Kind;
use zoneweave_proto::{self as proto, DeadLetter, Tell, Waiting, mail};
use zoneweave_replication::keep_fair_share;

use super::journal::Journal;
use super::{ZoneMachine, relay_of};
use crate::records::{self, Key};
use crate::{Count, Counts};

/// Past this many waiting letters, a sender may have only its reserve, and the rest go back. Past twice
/// as many, the same goes for those that are going back, and the rest become dead letters.
const MAX_WAITING: usize = 4096;
/// Past this many tells from other zones, each sender may add only its reserve.
const MAX_TELLS: usize = 1 << 16;
/// The most that the tells in one message take. It is dropped whole if it is too large.
const MAX_TELL_BYTES: usize = 2 << 20;
/// A tell chases an entity that is changing zones for this many ticks.
const MAX_HOPS: u32 = 8;

#[derive(Default)]
pub struct Letters {
    pub forwarding_addresses: BTreeMap<EntityId, ZoneId>,
    /// Letters for players who are being searched for, and those that were loaded.
    waiting: Vec<proto::Letter>,
    /// How many of those each entity wrote.
    authors: BTreeMap<EntityId, usize>,
    /// Whether `waiting` differs from what was last staged.
    pub changed: bool,
    /// Whether the last staged record had any letters.
    staged_some: bool,
    tells: VecDeque<Tell>,
    dead: u64,
}

impl Letters {
    pub fn len(&self) -> usize {
        self.waiting.len()
    }

    pub fn is_settled(&self) -> bool {
        self.waiting.is_empty() && self.tells.is_empty() && !self.changed
    }

    pub fn restore_waiting(&mut self, record: Waiting) {
        record.letters.into_iter().for_each(|letter| self.push(letter));
        (self.changed, self.staged_some) = (false, true);
    }

    fn push(&mut self, letter: proto::Letter) {
        *self.authors.entry(author(&letter)).or_default() += 1;
        self.waiting.push(letter);
        self.changed = true;
    }

    /// Takes out the waiting letters whose addressee is chosen.
    fn take(&mut self, chosen: impl Fn(EntityId) -> bool) -> Vec<proto::Letter> {
        let is_chosen = |letter: &mut proto::Letter| chosen(records::id_from_proto(letter.to));
        let taken: Vec<_> = self.waiting.extract_if(.., is_chosen).collect();
        for letter in &taken {
            if let Entry::Occupied(mut count) = self.authors.entry(author(letter)) {
                *count.get_mut() -= 1;
                if *count.get() == 0 {
                    count.remove();
                }
            }
        }
        self.changed |= !taken.is_empty();
        taken
    }

    /// Stages the letters that wait here, with those that the world will deliver on its next tick.
    pub fn stage_waiting<G: Game>(&mut self, queue: &[Letter<G::Mail>], journal: &mut Journal) {
        let queued = queue.iter().filter(|letter| letter.delivery != Delivery::Told);
        let record = |l| proto::Letter { queued: true, ..records::letter_to_proto::<G>(l) };
        let mut letters: Vec<_> = queued.map(record).collect();
        letters.extend_from_slice(&self.waiting);
        let staged_some = std::mem::replace(&mut self.staged_some, !letters.is_empty());
        self.changed = false;
        if !letters.is_empty() {
            journal.put(Key::Waiting, Kind::Waiting(Waiting { letters }));
        } else if staged_some {
            journal.delete(Key::Waiting);
        }
    }

    pub fn awaited_players(&self) -> impl Iterator<Item = PlayerId> {
        self.waiting.iter().filter_map(|letter| records::id_from_proto(letter.to).player())
    }

    pub fn take_for(&mut self, player: PlayerId) -> Vec<proto::Letter> {
        self.take(|to| to == player.into())
    }

    /// Has letters that were kept with a quarantined player delivered to them.
    pub fn take_back(&mut self, letters: Vec<proto::Letter>) {
        letters.into_iter().for_each(|letter| self.push(letter));
    }

    pub fn queue_tells(&mut self, tells: Vec<Tell>, counts: &mut Counts) {
        let mut extra = BTreeMap::<EntityId, usize>::new();
        for tell in tells {
            if self.tells.len() >= MAX_TELLS {
                let count = extra.entry(tell_author(&tell)).or_default();
                *count += 1;
                if *count > RESERVE || self.tells.len() >= CEILING * MAX_TELLS {
                    counts.bump(Count::Tell);
                    continue;
                }
            }
            self.tells.push_back(tell);
        }
    }

    fn has_room_for(&self, letter: &proto::Letter) -> bool {
        let most = MAX_WAITING * (1 + usize::from(letter.returned));
        let theirs = self.authors.get(&author(letter)).copied().unwrap_or(0);
        self.waiting.len() < most
            || (self.waiting.len() < CEILING * MAX_WAITING && theirs < RESERVE)
    }
}

/// Cuts one message's tells down to their limit, from those who sent most, and says how many were dropped.
pub fn trim_tells(tells: &mut Vec<Tell>) -> u64 {
    let describe = |tell: &Tell| (tell_author(tell), tell.encoded_len());
    keep_fair_share(tells, (MAX_TELL_BYTES, None), describe).len() as u64
}

fn tell_author(tell: &Tell) -> EntityId {
    tell.letter.as_ref().map(author).unwrap_or_default()
}

/// The entity that wrote a letter, whichever way it is going.
fn author(letter: &proto::Letter) -> EntityId {
    records::id_from_proto(if letter.returned { letter.to } else { letter.from })
}

impl<G: Game> ZoneMachine<G> {
    /// Tells the world who holds how much of the outbox, for the tick that has just begun.
    pub(super) fn share_outbox(&mut self) {
        let capacity = self.tuning.outbox_letters;
        let mut mail = Backlog::new(capacity, self.post.len() - self.post.letters().count());
        for letter in self.post.letters().chain(&self.letters.waiting) {
            mail.add(author(letter), letter.mail.len());
        }
        let mut calls = Backlog::new(capacity, 0);
        self.calls.requests().for_each(|request| calls.add(author(request), request.mail.len()));
        self.world.share_outbox(mail, calls);
    }

    /// Sends on a letter that was written here for an entity that is not here.
    pub(super) fn pass_letter(&mut self, letter: &Letter<G::Mail>) {
        let record = records::letter_to_proto::<G>(letter);
        match self.ghosts.owner(letter.to) {
            Some(zone) => self.forward(zone, record),
            None => self.route(record),
        }
    }

    /// Delivers a letter in the tick that is running, or routes it if its entity is not here.
    pub(super) fn receive(&mut self, record: proto::Letter) {
        if self.world.entity(records::id_from_proto(record.to)).is_none() {
            return self.route(record);
        }
        match records::letter_from_proto(&*self.game, &record) {
            // An entity that has despawned in this tick is gone by the next.
            Ok(letter) => {
                let deliver = if record.queued { World::deliver_queued } else { World::deliver };
                if deliver(&mut self.world, letter).is_some() {
                    self.hold(record);
                }
            }
            Err(_) => {
                self.counts.bump(Count::Unreadable);
                self.hold(record);
            }
        }
    }

    pub(super) fn retry_waiting_letters(&mut self) {
        let ready =
            self.letters.take(|to| to.player().is_none() || self.world.entity(to).is_some());
        ready.into_iter().for_each(|letter| self.receive(letter));
    }

    fn route(&mut self, mut letter: proto::Letter) {
        let to = records::id_from_proto(letter.to);
        if self.world.entity(to).is_some() {
            return self.hold(letter);
        }
        let (home, ..) = to.parts();
        if self.lodge.is_some() && home != self.zone {
            return self.forward(home, letter);
        }
        if to.player().is_some() {
            return match self.ghosts.owner(to).filter(|_| !letter.traced) {
                Some(zone) => self.forward(zone, proto::Letter { traced: true, ..letter }),
                None => self.hold(letter),
            };
        }
        let closed = home.instance().is_some() && home != self.zone && !self.is_known(home);
        let home = if closed { relay_of(home, self.info.layout()) } else { home };
        letter.traced |= home == self.zone;
        match self.letters.forwarding_addresses.get(&to) {
            Some(&zone) => self.forward(zone, letter),
            None if !letter.traced && self.is_known(home) => self.forward(home, letter),
            None => self.bounce(letter),
        }
    }

    /// An id may come from a client, so it can name a zone that there will never be.
    fn is_known(&self, zone: ZoneId) -> bool {
        let heard_of = || {
            self.doors.open_instances.is_open(zone) || self.post.zones().any(|other| other == zone)
        };
        self.info.layout().has(zone) || (heard_of() && !self.doors.open_instances.is_gone(zone))
    }

    fn hold(&mut self, letter: proto::Letter) {
        if !self.letters.has_room_for(&letter) {
            self.counts.bump(Count::WaitingFull);
            return self.bounce(letter);
        }
        self.letters.push(letter);
    }

    pub(super) fn forward(&mut self, zone: ZoneId, letter: proto::Letter) {
        // A ghost's owner is this zone itself while the entity is on its way here.
        if zone == self.zone {
            return self.hold(letter);
        }
        let zone = if self.lodge.is_some() { self.relay_zone() } else { zone };
        let letter = proto::Letter { queued: false, ..letter };
        self.post.send(zone, mail::Kind::Letter(letter), &mut self.journal);
    }

    pub(super) fn bounce(&mut self, letter: proto::Letter) {
        if !letter.returned {
            let (to, from) = (letter.from, letter.to);
            return self.route(proto::Letter { to, from, returned: true, traced: false, ..letter });
        }
        self.keep_dead_letter(letter);
    }

    /// Stores a letter that is on its way back, and that its sender cannot take either.
    pub(super) fn keep_dead_letter(&mut self, letter: proto::Letter) {
        if self.lodge.is_some() {
            // Here it would be deleted with the instance.
            return self.forward(self.relay_zone(), proto::Letter { traced: true, ..letter });
        }
        self.counts.bump(Count::DeadLetter);
        self.letters.dead += 1;
        let (epoch, index) = (self.epoch, self.letters.dead);
        let record = DeadLetter { epoch: epoch.0, index, letter: Some(letter) };
        self.journal.put(Key::DeadLetter(epoch, index), Kind::DeadLetter(record));
    }

    pub(super) fn pass_tell(&mut self, letter: &Letter<G::Mail>) {
        self.relay(letter.to, 0, records::letter_to_proto::<G>(letter));
    }

    fn relay(&mut self, to: EntityId, hops: u32, letter: proto::Letter) {
        let tell = Tell { tick: self.world.tick().0, hops, letter: Some(letter) };
        match self.ghosts.owner(to).filter(|_| hops <= MAX_HOPS) {
            Some(zone) if zone == self.zone => {
                self.letters.queue_tells(vec![tell], &mut self.counts)
            }
            Some(zone) => self.peers.to(zone).tells.push(tell),
            None => self.counts.bump(Count::Tell),
        }
    }

    /// A tell waits for the tick after its own, just as one within a zone does.
    pub(super) fn deliver_tells(&mut self) {
        let (now, life) = (self.world.tick(), self.info.ticks(1000));
        for _ in 0..self.letters.tells.len() {
            let Some(tell) = self.letters.tells.pop_front() else { break };
            let record = tell.letter.as_ref().filter(|_| tell.tick.abs_diff(now.0) <= life);
            if record.is_some() && Tick(tell.tick) >= now {
                self.letters.tells.push_back(tell);
                continue;
            }
            let Some(Ok(letter)) = record.map(|r| records::letter_from_proto(&*self.game, r))
            else {
                self.counts.bump(Count::Tell);
                continue;
            };
            // A resting player who is here for a moment to get mail is not there to be hit.
            let present = self.world.public_world().slot_of(letter.to).is_some();
            let (to, letter) = (letter.to, Letter { delivery: Delivery::Told, ..letter });
            if !present || self.world.deliver(letter).is_some() {
                self.relay(to, tell.hops.saturating_add(1), tell.letter.unwrap_or_default());
            }
        }
    }
}
