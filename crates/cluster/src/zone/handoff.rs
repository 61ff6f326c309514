//! Entities coming into a zone and going out of it. A handoff is mail that carries an entity, so
//! this is also where all other mail is taken in, in order with it.

use prost::Message;
use zoneweave::{Entity, EntityId, Game, ZoneId, codec};
use zoneweave_engine::MAX_ENTITY_BYTES;
use zoneweave_proto::record::Kind;
use zoneweave_proto::{DirectoryWrite, EntityRecord, ForwardingAddress, Moved, Trail, down, mail};

use super::players::Player;
use super::timing::Until;
use super::{ZoneMachine, idempotency_records};
use crate::records::{self, Key};
use crate::{Count, SECOND, SpanKind, TraceKey};

/// How far behind an arriving player may be and still make up every tick.
pub const CATCH_UP_MS: u64 = 500;

/// What is known of an entity that has changed zones.
#[derive(Clone, Default)]
pub struct Passport {
    pub moves: u64,
    pub trail: Vec<u32>,
    /// Whether the trail has a record of its own, as its entity has none.
    pub apart: bool,
    /// For a player in an instance: the zone that they came from.
    pub home: u32,
}

impl<G: Game> ZoneMachine<G> {
    /// An entity's record, without what only a seamless move needs.
    pub(super) fn entity_record(&self, entity: &Entity<G>) -> EntityRecord {
        let Passport { moves, trail, home, .. } =
            self.passports.get(&entity.id()).cloned().unwrap_or_default();
        let player = entity.id().player().and_then(|player| self.players.get(&player));
        let idempotency_records = player.into_iter().flat_map(|player| &player.idempotency_records);
        let outside = self.world.entity_outside(entity.id());
        EntityRecord {
            id: records::id_to_proto(entity.id()),
            state: outside.unwrap_or(entity).save().into(),
            avatar: outside.map(|_| entity.save().into()).unwrap_or_default(),
            left_behind: false,
            save_version: G::SAVE_VERSION,
            moves,
            trail,
            session: player.map_or(0, |player| player.session),
            commands: player.map(|player| player.cursor.clone()),
            continuity: None,
            idempotency_records: idempotency_records
                .filter(|r| idempotency_records::is_live(r, self.now_us))
                .cloned()
                .collect(),
            kicked: player.map_or(0, |player| player.kicked),
            held: Vec::new(),
            owes_left: false,
            home: if self.lodge.is_some() { home } else { 0 },
            turned_away: Default::default(),
            instance_status: Default::default(),
            resting: false,
            vacant: false,
            founder: entity.lineage().and_then(|lineage| records::id_to_proto(lineage.founder)),
            descendant: entity.lineage().is_some_and(|lineage| lineage.descendant),
            maker: entity
                .lineage()
                .filter(|lineage| lineage.maker != lineage.founder)
                .and_then(|lineage| records::id_to_proto(lineage.maker)),
        }
    }

    /// Takes an entity into the tick that is running.
    pub(super) fn admit(
        &mut self,
        mut entity: Entity<G>,
        mut entity_record: EntityRecord,
        visible: bool,
    ) {
        let (id, owes_left) = (entity.id(), entity_record.owes_left);
        let left_behind = entity_record.left_behind;
        let back = match self.lodge {
            Some(_) => None,
            None => entity.come_out().or_else(|| codec::from_save(&entity_record.turned_away).ok()),
        };
        self.letters.take_back(std::mem::take(&mut entity_record.held));
        if entity_record.moves > 0 {
            let (trail, apart) = (entity_record.trail.clone(), !entity.is_durable());
            if apart {
                self.journal.put(
                    Key::Trail(id),
                    Kind::Trail(Trail { id: entity_record.id, zones: trail.clone() }),
                );
            }
            self.passports.insert(
                id,
                Passport { moves: entity_record.moves, trail, apart, home: entity_record.home },
            );
        }
        let mut most_behind = self.info.ticks(CATCH_UP_MS);
        if let Some(player) = id.player() {
            let recent = self.world.tick().since(entity.stepped()) <= most_behind;
            let context = (self.now_us, &self.tuning, self.build.0);
            let state = Player::new(context, entity_record, entity.stepped(), recent);
            most_behind *= u64::from(state.is_catching_up());
            self.players.insert(player, state);
            self.searches.void(player);
        }
        self.ghosts.forget(id);
        self.world.admit(entity, visible, most_behind);
        if let Some(why) = back {
            self.welcome_back(id, why);
        }
        if left_behind {
            self.world.left_behind(id);
        }
        if owes_left {
            self.world.left(id);
        }
    }

    /// Deletes an entity's live record, if it has one.
    pub(super) fn unstore(&mut self, id: EntityId) {
        if self.stored.remove(&id) {
            self.journal.delete(Key::Entity(id));
        }
    }

    /// Takes an entity out of the zone, between ticks, and returns its record.
    pub(super) fn release(&mut self, id: EntityId, keep_ghost: bool) -> Option<EntityRecord> {
        let entity_record = self.entity_record(self.world.entity(id)?);
        self.world.release(id, keep_ghost);
        self.unstore(id);
        self.take_passport(id);
        id.player().and_then(|player| self.players.remove(&player));
        Some(entity_record)
    }

    fn take_passport(&mut self, id: EntityId) -> Passport {
        let passport = self.passports.remove(&id).unwrap_or_default();
        if passport.apart {
            self.journal.delete(Key::Trail(id));
        }
        passport
    }

    /// Clears up after an entity that has despawned, or was lost in a crash.
    pub(super) fn bury(&mut self, id: EntityId) {
        self.unstore(id);
        let trail = self.take_passport(id).trail;
        for zone in trail.into_iter().map(ZoneId).filter(|zone| *zone != self.zone) {
            let forget = mail::Kind::Forget(records::id_to_proto(id).unwrap_or_default());
            self.post.send(zone, forget, &mut self.journal);
        }
    }

    /// Hands off what is past the margin or on its way to or from an instance, and says whether there
    /// was any. While the store or the other zone is down, or that is not taking mail, an entity stays
    /// and goes on running here. So does one that is too large.
    pub(super) fn hand_off_strays(&mut self) -> bool {
        let now_us = self.now_us;
        // A player comes back to the zone that they set out from, so that must be the one under them.
        let trips = self.bound_for_instances().filter(|(id, _)| !self.world.is_suspended(*id));
        let trips = trips.chain(self.homeward());
        let mut out_of_bounds: Vec<_> = trips.chain(self.world.out_of_bounds()).collect();
        self.bulky.retain(|_, again_us| now_us < *again_us);
        out_of_bounds.retain(|(id, to)| {
            let behind =
                id.player().and_then(|p| self.players.get(&p)).is_some_and(Player::is_catching_up);
            !behind
                && !self.bulky.contains_key(id)
                && self.peers.can_take(now_us, *to, self.rank)
                && self.has_room_for(*id, *to)
        });
        // An entity is in no zone until its handoff is committed, so the store must prove itself.
        if out_of_bounds.is_empty() || !self.journal.probe_store(self.now_us) {
            // At a slow tick rate, word of these zones would be stale by the time the store answers.
            out_of_bounds.into_iter().for_each(|(_, to)| self.peers.to(to).ping = true);
            return false;
        }
        for (id, to) in out_of_bounds {
            let entity = self.world.entity(id).filter(|_| self.has_room_for(id, to));
            match entity.map(|entity| self.entity_record(entity).encoded_len() <= MAX_ENTITY_BYTES)
            {
                Some(true) => self.hand_off(id, to),
                Some(false) => {
                    self.counts.bump(Count::TooLarge);
                    self.bulky.insert(id, now_us + SECOND);
                }
                None => {}
            }
        }
        true
    }

    /// Whether a zone is taking mail, and has room for this entity.
    pub(super) fn has_room_for(&self, id: EntityId, to: ZoneId) -> bool {
        if id.player().is_some() {
            return self.post.is_prompt(self.now_us, to);
        }
        let lineage = self.world.entity(id).and_then(Entity::lineage);
        self.post.is_flowing(self.now_us, to, self.tuning.outbox_letters)
            && !lineage
                .is_some_and(|lineage| self.peers.full_families(to).contains(&lineage.founder))
    }

    fn hand_off(&mut self, id: EntityId, to: ZoneId) {
        let seamless = self.lodge.is_none() && to.instance().is_none();
        let mut continuity = id.player().and_then(|player| self.continuity(player));
        continuity.iter_mut().for_each(|continuity| continuity.events_only |= !seamless);
        let moves = self.passports.get(&id).map_or(0, |passport| passport.moves).saturating_add(1);
        if let Some(player) = id.player() {
            self.unseat(player, Some(down::Kind::Moved(Moved { zone: to.0, moves })));
        }
        let keep_ghost = seamless
            && self.world.entity(id).is_some_and(|e| self.ghosts.band.contains(e.body().pos));
        let state = id.player().and_then(|player| self.players.get(&player)).filter(|_| seamless);
        let instance_status = state.map(|state| state.instance_status.clone()).unwrap_or_default();
        let Some(mut entity_record) = self.release(id, keep_ghost) else { return };
        if keep_ghost {
            self.ghosts.expect(id, to, entity_record.moves, self.now_us);
        }
        (entity_record.moves, entity_record.continuity, entity_record.instance_status) =
            (moves, continuity, instance_status);
        if id.player().is_none() {
            if !entity_record.trail.contains(&self.zone.0) {
                entity_record.trail.push(self.zone.0);
            }
            self.letters.forwarding_addresses.insert(id, to);
            self.journal.put(
                Key::ForwardingAddress(id),
                Kind::ForwardingAddress(ForwardingAddress { id: entity_record.id, zone: to.0 }),
            );
        }
        self.ghost_feeds.handed.extend(seamless.then_some((id, to)));
        self.post_handoff(to, entity_record);
    }

    pub(super) fn post_handoff(&mut self, to: ZoneId, entity_record: EntityRecord) {
        let trace_key =
            TraceKey::Handoff(records::id_from_proto(entity_record.id), entity_record.moves);
        let number = self.post.send(to, mail::Kind::Handoff(entity_record), &mut self.journal);
        let commit = self.journal.hurry();
        self.time(trace_key, SpanKind::Depart, Until::Stored(commit));
        self.time(trace_key, SpanKind::Handoff, Until::Acknowledged(to, number));
    }

    /// Applies the mail that other zones have sent. What only a newer build can read stays with
    /// its sender, and holds up what is behind it. Waiting would not help other unreadable mail, so
    /// an entity is quarantined and a letter goes back.
    pub(super) fn take_in_mail(&mut self) {
        for from in self.post.senders() {
            while let Some(mail) = self.post.peek(from) {
                let read = match &mail.kind {
                    Some(mail::Kind::Handoff(entity_record)) => {
                        records::entity_from_proto(&*self.game, entity_record).map(Some)
                    }
                    Some(mail::Kind::Letter(letter)) => {
                        records::letter_from_proto(&*self.game, letter).map(|_| None)
                    }
                    Some(
                        mail::Kind::Forget(_) | mail::Kind::CloseNotice(_) | mail::Kind::Call(_),
                    ) => Ok(None),
                    None => Err(String::new()),
                };
                let unreadable = read.is_err();
                self.counts.add(Count::Unreadable, unreadable.into());
                if unreadable && (mail.kind.is_none() || self.peers.is_newer(from, self.rank)) {
                    break;
                }
                let entity = read.ok().flatten();
                // The sender may be a little ahead, and no tick is to be run twice.
                let (now, near) = (self.world.tick(), self.info.ticks(CATCH_UP_MS));
                if entity.as_ref().is_some_and(|e| (now..now + near).contains(&e.stepped())) {
                    break;
                }
                let Some(mail) = self.post.accept(from, &mut self.journal) else { break };
                match mail.kind {
                    Some(mail::Kind::Handoff(entity_record)) if self.lodge.is_some() => {
                        self.receive_visitor((from, mail.number), entity, entity_record);
                    }
                    Some(mail::Kind::CloseNotice(taken)) => {
                        self.post.handle(from, Vec::new(), taken, &mut self.journal)
                    }
                    Some(mail::Kind::Handoff(entity_record)) => {
                        self.arrive((from, mail.number), entity, entity_record);
                    }
                    Some(mail::Kind::Letter(letter)) if unreadable => self.bounce(letter),
                    Some(mail::Kind::Letter(letter)) => self.receive(letter),
                    Some(mail::Kind::Call(call)) => self.adopt_call(call),
                    Some(mail::Kind::Forget(id)) => {
                        self.drop_forwarding_address(records::id_from_proto(Some(id)))
                    }
                    None => {}
                }
            }
        }
    }

    pub(super) fn arrive(
        &mut self,
        (from, number): (ZoneId, u64),
        entity: Option<Entity<G>>,
        entity_record: EntityRecord,
    ) {
        let id = records::id_from_proto(entity_record.id);
        self.counts.bump(Count::Handoff);
        let commit = self.journal.hurry();
        self.time(
            TraceKey::Handoff(id, entity_record.moves),
            SpanKind::Arrive,
            Until::Stored(commit),
        );
        self.drop_forwarding_address(id);
        if let Some(player) = id.player() {
            let owed = DirectoryWrite {
                from: from.0,
                number,
                player: player.0,
                moves: entity_record.moves,
            };
            self.post.owe(owed, &mut self.journal);
            self.searches.void(player);
        }
        if let Some(player) = id.player().filter(|_| entity_record.resting) {
            return self.receive_resting(player, entity_record);
        }
        // It can only be here already if the store has lost writes. Neither copy is thrown away.
        let barred = self.searches.suspects.contains(&id) || self.world.entity(id).is_some();
        let Some(entity) = entity.filter(|_| !barred) else {
            return self.quarantine(id, entity_record);
        };
        if self.is_barred_spawn(&entity) {
            self.counts.bump(Count::Spawn);
            self.passports
                .insert(id, Passport { trail: entity_record.trail, ..Passport::default() });
            return self.bury(id);
        }
        if entity_record.left_behind {
            return self.receive_leftover(entity, entity_record);
        }
        self.admit(entity, entity_record, true);
        self.world.mark_dirty(id);
        id.player().into_iter().for_each(|player| self.finish_kick(player));
    }

    fn drop_forwarding_address(&mut self, id: EntityId) {
        if self.letters.forwarding_addresses.remove(&id).is_some() {
            self.journal.delete(Key::ForwardingAddress(id));
        }
    }
}
