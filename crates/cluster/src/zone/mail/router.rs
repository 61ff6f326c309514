//! Finds the entity that a letter is for.
//!
//! A player is found through the directory. Any other entity is found from the zone that made it, by
//! the forwarding addresses that it left behind. A ghost is only a short cut. A named entity's id gives its
//! partition. Once an instance's first run is over, its relay asks the store where it runs. A letter that finds
//! nobody goes back, and if its sender is gone too it is kept as a dead letter.

use zoneweave::internal::{EntityIdExt, LayoutExt, ZoneIdExt};
use zoneweave::{EntityId, PlayerId, ZoneId};
use zoneweave_engine::Delivery;
use zoneweave_proto::record::Kind;
use zoneweave_proto::{DeadLetter, Letter, OutsideCall, mail};

use super::places::Whereabouts;
use super::{Mail, MailDeps, far_tells};
use crate::Count;
use crate::records::{self, Key};
use crate::zone::context::relay_of;
use crate::zone::peers::Run;
use crate::zone::world::Offer;

/// Routes letters during a tick.
pub struct MailRouter<'a> {
    pub(super) mail: &'a mut Mail,
    pub(super) deps: MailDeps<'a>,
}

impl<'a> MailRouter<'a> {
    pub fn new<'d: 'a>(mail: &'a mut Mail, deps: MailDeps<'d>) -> Self {
        let MailDeps { cx, world, journal, peers, ghosts } = deps;
        MailRouter { mail, deps: MailDeps { cx, world, journal, peers, ghosts } }
    }

    /// Sends on what this tick's hooks wrote for entities that are not here, and for outside services.
    pub fn dispatch(&mut self, letters: Vec<(Delivery, Letter)>, dead_letters: Vec<Letter>) {
        for letter in dead_letters {
            self.keep_dead_letter(letter);
        }
        for (delivery, letter) in letters {
            match delivery {
                Delivery::Call => {
                    let call = OutsideCall { request: Some(letter), ..OutsideCall::default() };
                    self.mail.calls.adopt(call, &mut self.deps);
                }
                Delivery::Told => self.mail.tells.relay(letter, 0, &mut self.deps),
                Delivery::Sent | Delivery::Returned => self.send(letter),
            }
        }
    }

    pub fn send_far_tells(&mut self, tells: Vec<Letter>) {
        for letter in tells {
            far_tells::send(letter, self.mail, &mut self.deps);
        }
    }

    /// Delivers the answers to outside calls. Each call's record is deleted in the same commit.
    pub fn deliver_answers(&mut self) {
        for (id, letter) in self.mail.calls.take_answers() {
            self.mail.calls.complete(id, self.deps.journal);
            let is_named = self.deps.cx.is_partition_of(records::id_from_proto(letter.to));
            if is_named && self.mail.mailboxes.has_room_for_own(&letter) {
                self.mail.mailboxes.push_letter(letter, self.deps.journal);
            } else {
                self.receive(letter);
            }
        }
    }

    pub fn deliver_tells(&mut self) {
        self.mail.tells.deliver(&mut self.deps);
        far_tells::deliver(self.mail, &mut self.deps);
    }

    fn send(&mut self, letter: Letter) {
        match self.ghost_owner(records::id_from_proto(letter.to)) {
            Some(zone) => self.forward(zone, letter),
            None => self.route(letter),
        }
    }

    /// Whether a zone's next letter must stay in its channel for now, for lack of room here. Only partitions
    /// are made to wait or make others wait, because no player's handoff is ever behind such a letter. The
    /// wait for missing ground is the exception, as it is short.
    pub(super) fn must_leave_with_sender(&self, from: ZoneId) -> bool {
        let next = self.mail.channels.peek(from).and_then(|mail| mail.kind.as_ref());
        let Some(mail::Kind::Letter(letter)) = next else { return false };
        let to = records::id_from_proto(letter.to);
        if to.is_named() {
            return self.mail.mailboxes.is_full();
        }
        let is_absent = from.partition().is_some() && !self.deps.world.contains(to);
        !self.mail.waiting.has_room_for(letter)
            && (is_absent || self.deps.world.waits_for_ground(to))
    }

    /// As [`receive`](Self::receive), for a letter out of a zone's channel.
    pub(super) fn receive_from(&mut self, zone: ZoneId, letter: Letter) {
        if self.deps.cx.is_partition()
            && !letter.returned
            && let Some(player) = records::id_from_proto(letter.from).player()
        {
            self.mail.places.note(player, zone, self.deps.cx.now_us());
        }
        self.receive(letter);
    }

    /// Takes a reply for an entity that is here.
    pub fn receive_reply(&mut self, letter: Letter) {
        self.mail.replies.push(letter);
    }

    /// Delivers a letter in the tick that is running, or routes it if its entity is not here.
    pub fn receive(&mut self, letter: Letter) {
        let to = records::id_from_proto(letter.to);
        if to.is_named() || !self.deps.world.contains(to) {
            return self.route(letter);
        }
        if letter.reply_ticket != 0 {
            return self.receive_reply(letter);
        }
        match self.deps.world.deliver(&letter) {
            Offer::Taken => {}
            // The next tick tries again, and routes the letter if the entity has despawned.
            Offer::Declined => self.hold(letter),
            // Waiting would not help: a zone never loads or accepts a newer build's letters.
            Offer::Unreadable => {
                self.deps.cx.counts.bump(Count::Unreadable);
                self.bounce(letter);
            }
        }
    }

    /// Tries again the waiting letters for entities that are here. Call it before any other letter is
    /// delivered, which could otherwise overtake one that waited for missing ground.
    pub fn retry_for_residents(&mut self) {
        let world = &*self.deps.world;
        for letter in self.mail.waiting.take(|to| world.contains(to)) {
            self.receive(letter);
        }
    }

    /// Tries the waiting letters again, apart from those for players who are still being looked for.
    pub fn retry_waiting(&mut self) {
        if self.mail.entities_rest {
            return;
        }
        self.deps.peers.use_wake_answers(self.deps.cx.now_us());
        let world = &*self.deps.world;
        for letter in self.mail.waiting.take(|to| to.player().is_none() || world.contains(to)) {
            self.receive(letter);
        }
    }

    /// Sends a player's waiting letters to the zone that the directory names.
    pub fn forward_waiting(&mut self, player: PlayerId, zone: ZoneId) {
        for letter in self.mail.waiting.take_for(player) {
            self.forward(zone, Letter { traced: true, ..letter });
        }
    }

    /// Sends a player's waiting letters back.
    pub fn bounce_waiting(&mut self, player: PlayerId) {
        for letter in self.mail.waiting.take_for(player) {
            self.bounce(letter);
        }
    }

    /// Sends a letter back. One that was already going back becomes a dead letter, and a reply is dropped.
    pub fn bounce(&mut self, letter: Letter) {
        if letter.reply_ticket != 0 {
            return;
        }
        if letter.returned {
            return self.keep_dead_letter(letter);
        }
        let (to, from) = (letter.from, letter.to);
        self.route(Letter { to, from, returned: true, traced: false, name: None, ..letter });
    }

    /// Stores a letter that is on its way back, and that its sender cannot take either.
    fn keep_dead_letter(&mut self, letter: Letter) {
        let cx = &mut *self.deps.cx;
        if cx.is_instance() {
            // An instance's records are deleted when it closes, so its relay keeps the letter.
            let relay = cx.relay();
            return self.forward(relay, Letter { traced: true, ..letter });
        }
        cx.counts.bump(Count::DeadLetter);
        self.mail.dead_letters += 1;
        let index = self.mail.dead_letters;
        let record = DeadLetter { epoch: cx.epoch.0, index, letter: Some(letter) };
        self.deps.journal.put(Key::DeadLetter(cx.epoch, index), Kind::DeadLetter(record));
    }

    fn route(&mut self, mut letter: Letter) {
        let (to, here) = (records::id_from_proto(letter.to), self.deps.cx.zone);
        if to.is_named() {
            return self.route_to_named(to, letter);
        }
        if self.deps.world.contains(to) {
            return self.hold(letter);
        }
        let (maker, ..) = to.parts();
        if self.deps.cx.is_instance() {
            return self.route_in_instance(to, letter);
        }
        if let Some(player) = to.player() {
            let short_cut = self.ghost_owner(to).or_else(|| self.recent_place(player));
            return match short_cut.filter(|_| !letter.traced) {
                Some(zone) => self.forward(zone, Letter { traced: true, ..letter }),
                None => self.hold(letter),
            };
        }
        let closed = maker.instance().is_some() && !self.exists(maker);
        let trail_start =
            if closed { relay_of(maker, self.deps.cx.info.first_layout()) } else { maker };
        let address = self.mail.forwarding.get(to);
        if closed && trail_start == here && address.is_none() && !letter.traced {
            return self.route_to_run(maker, letter);
        }
        letter.traced |= trail_start == here;
        match address {
            Some(zone) => self.forward(zone, letter),
            None if !letter.traced && self.exists(trail_start) => self.forward(trail_start, letter),
            None => self.bounce(letter),
        }
    }

    fn route_in_instance(&mut self, to: EntityId, letter: Letter) {
        let (maker, ..) = to.parts();
        // No entity has the id of a later run, but the relay would send a letter for one back here.
        if maker != self.deps.cx.home && maker != self.deps.cx.zone {
            return self.forward(maker, letter);
        }
        match self.mail.forwarding.get(to) {
            Some(zone) => self.forward(zone, Letter { traced: true, ..letter }),
            None if self.mail.entities_rest => self.hold(letter),
            None => self.bounce(letter),
        }
    }

    /// In an instance's relay. If the run closes without taking the letter, the letter is routed again.
    fn route_to_run(&mut self, home: ZoneId, letter: Letter) {
        match self.deps.peers.wakes_mut().find(home, self.deps.cx) {
            Some(Run::Open(run)) if self.deps.peers.instances().accepts(run) => {
                self.forward(run, letter);
            }
            Some(Run::Gone) => self.bounce(letter),
            _ => self.hold(letter),
        }
    }

    fn route_to_named(&mut self, to: EntityId, letter: Letter) {
        let cx = &mut *self.deps.cx;
        let partition = cx.partitions.of(to);
        if partition != cx.zone {
            return if cx.has_partitions() {
                self.forward(partition, letter)
            } else {
                self.bounce(letter)
            };
        }
        if !self.mail.mailboxes.has_room_for(&letter) {
            cx.counts.bump(Count::MailboxFull);
            return self.bounce(letter);
        }
        self.mail.mailboxes.push_letter(letter, self.deps.journal);
    }

    /// In a partition: the zone that a player has just written from. It is not used while earlier letters
    /// wait for the directory, as it would let later ones overtake them.
    fn recent_place(&self, player: PlayerId) -> Option<ZoneId> {
        let Whereabouts::In(zone) = self.mail.places.get(player) else { return None };
        let cx = &*self.deps.cx;
        (cx.is_partition() && cx.info.layout().has(zone) && !self.mail.waiting.awaits(player))
            .then_some(zone)
    }

    fn ghost_owner(&self, id: EntityId) -> Option<ZoneId> {
        self.deps.ghosts?.owners().owner(id)
    }

    /// An id may come from a client, so it can name a zone that there will never be.
    fn exists(&self, zone: ZoneId) -> bool {
        let instances = self.deps.peers.instances();
        let heard_of = || instances.is_open(zone) || self.mail.channels.has_dealt_with(zone);
        let cx = &*self.deps.cx;
        match zone.instance() {
            Some(_) => heard_of() && !instances.is_gone(zone),
            None => cx.is_permanent(zone) && (zone.is_of_grid() || cx.has_partitions()),
        }
    }

    fn hold(&mut self, letter: Letter) {
        // What an entity here has sent is limited by its share of the outbox, which a post may pass.
        // That holds even for a named entity that has despawned, as one does that pays out and ends.
        let author = records::author(&letter);
        let is_own = !letter.returned
            && (self.deps.world.contains(author) || self.deps.cx.is_partition_of(author));
        // An instance's resting entities can neither send more nor take any back.
        let is_resting = self.mail.entities_rest && author.parts().0 == self.deps.cx.home;
        if !is_own && !is_resting && !self.mail.waiting.has_room_for(&letter) {
            self.deps.cx.counts.bump(Count::WaitingFull);
            return self.bounce(letter);
        }
        self.mail.waiting.push(letter);
    }

    fn forward(&mut self, zone: ZoneId, letter: Letter) {
        let cx = &*self.deps.cx;
        // A ghost's owner is this zone itself while the entity is on its way here.
        if zone == cx.zone {
            return self.hold(letter);
        }
        let zone = if cx.is_instance() { cx.relay() } else { zone };
        let letter = Letter { queued: false, ..letter };
        self.mail.send(zone, mail::Kind::Letter(letter), cx, self.deps.journal);
    }
}
