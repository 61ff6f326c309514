//! Brings a player out of a cold record, or makes one, in the zone under them.
//!
//! A resting player may stand in another zone: `create` put them there, or they were teleported while
//! resting. Such a record is handed off as it is, before any hook runs. It is a resting player in
//! every commit on the way, so `joined` runs once, in the zone that wakes them.

use prost::Message;
use zoneweave::{Entity, EntityId, Game, Login, PlayerId, ZoneId};
use zoneweave_engine::MAX_ENTITY_BYTES;
use zoneweave_proto::record::Kind;
use zoneweave_proto::{Birth, EntityRecord, Moved, down};
use zoneweave_wire::DisconnectReason;

use super::ZoneMachine;
use crate::Count;
use crate::records::{self, Key};

impl<G: Game> ZoneMachine<G> {
    /// The zone that must run an entity's hooks, unless this one can.
    fn rightful_zone(&self, entity: &Entity<G>) -> Option<ZoneId> {
        // The position of one who was in an instance is not on the grid.
        let pos = Some(entity.body().pos).filter(|_| entity.visit().is_none())?;
        (!self.world.covers(pos)).then(|| self.info.layout().zone_at(pos))
    }

    /// Acts on a resting player's record. Returns the player if they are here for this tick alone.
    pub(super) fn wake(
        &mut self,
        player: PlayerId,
        entity_record: EntityRecord,
    ) -> Option<PlayerId> {
        let id = EntityId::from(player);
        let entity = match records::entity_from_proto(&*self.game, &entity_record) {
            Ok(entity) if entity.id() == id => entity,
            other => {
                let why = other.err().unwrap_or_else(|| "the record is another's".into());
                self.counts.bump(Count::Unreadable);
                self.bar(player, &format!("cannot be read by this build: {why}"));
                return None;
            }
        };
        let kicked = 1..=entity_record.kicked;
        if self.seats.get(&player).is_some_and(|seat| kicked.contains(&seat.attach.login)) {
            self.refuse(player, DisconnectReason::Kicked);
        }
        if self.seats.get(&player).is_some_and(|seat| seat.session < entity_record.session) {
            self.refuse(player, DisconnectReason::Moved);
        }
        let mut elsewhere = self.rightful_zone(&entity);
        let too_large = || entity_record.encoded_len() > MAX_ENTITY_BYTES;
        if elsewhere.take_if(|zone| self.runs_older_build(*zone) || too_large()).is_some() {
            self.world.excuse(id);
        }
        if let Some(zone) = elsewhere {
            let orders = || self.orders.iter().filter(|o| o.awaited_player() == Some(player));
            let hook_is_due = self.seats.contains_key(&player)
                || orders().any(|order| order.runs_a_hook())
                || self.letters.awaited_players().any(|awaited| awaited == player);
            // An operator can look at them, or teleport them back, while the other zone is down.
            let operator_waits = orders().any(|order| !order.runs_a_hook());
            if hook_is_due && self.may_hand_off_to(zone) {
                self.hand_off_resting(player, zone, entity_record);
                return None;
            }
            if !operator_waits {
                self.searches.keep_found(player, entity_record);
                return None;
            }
        } else if self.turn_away(player, entity_record.commands.as_ref().map(|cursor| cursor.login))
        {
            return None;
        }
        self.journal.delete(Key::Resting(player));
        if elsewhere.is_none() && self.seats.contains_key(&player) {
            self.enter(entity, entity_record);
            return None;
        }
        self.admit(entity, entity_record, false);
        Some(player)
    }

    /// Makes the body of a player who has a seat here. `entity_record` is all that is kept of them so far.
    pub(super) fn create(&mut self, player: PlayerId, birth: Birth, entity_record: EntityRecord) {
        let entity = self.world.create(&Login::new(player, birth.name, birth.data));
        let elsewhere = self.rightful_zone(&entity);
        if (elsewhere.is_none() && self.turn_away(player, None))
            || !self.seats.contains_key(&player)
        {
            return;
        }
        self.journal.put(Key::Born(player), Kind::Born(player.0));
        let Some(zone) = elsewhere else {
            if entity_record.vacant {
                self.journal.delete(Key::Resting(player));
            }
            return self.enter(entity, entity_record);
        };
        let entity_record = EntityRecord {
            id: records::id_to_proto(player.into()),
            state: entity.save().into(),
            save_version: G::SAVE_VERSION,
            vacant: false,
            ..entity_record
        };
        self.journal.put(Key::Resting(player), Kind::Resting(entity_record.clone()));
        self.searches.void(player);
        if self.may_hand_off_to(zone) {
            self.hand_off_resting(player, zone, entity_record);
        } else {
            self.searches.keep_found(player, entity_record);
        }
    }

    fn enter(&mut self, entity: Entity<G>, entity_record: EntityRecord) {
        let id = entity.id();
        self.admit(entity, entity_record, true);
        self.world.joined(id);
    }

    fn may_hand_off_to(&mut self, zone: ZoneId) -> bool {
        // Both are asked at once, so that their answers are fresh in the same tick.
        self.peers.to(zone).ping = true;
        let zone_is_up = self.peers.can_take(self.now_us, zone, self.rank);
        let store_is_up = self.journal.probe_store(self.now_us);
        zone_is_up && store_is_up && self.post.is_prompt(self.now_us, zone)
    }

    fn hand_off_resting(&mut self, player: PlayerId, to: ZoneId, entity_record: EntityRecord) {
        self.searches.void(player);
        let moves = entity_record.moves.saturating_add(1);
        self.unseat(player, Some(down::Kind::Moved(Moved { zone: to.0, moves })));
        self.journal.delete(Key::Resting(player));
        self.post_handoff(to, EntityRecord { moves, resting: true, ..entity_record });
    }

    /// Takes in a record that [`hand_off_resting`](Self::hand_off_resting) sent.
    pub(super) fn receive_resting(&mut self, player: PlayerId, entity_record: EntityRecord) {
        let entity_record = EntityRecord { resting: false, ..entity_record };
        // They can only be here already if the store has lost writes. Neither copy is thrown away.
        if self.players.contains_key(&player) {
            self.counts.bump(Count::Quarantined);
            return self
                .journal
                .put(Key::Quarantined(player.into()), Kind::Quarantined(entity_record));
        }
        self.journal.put(Key::Resting(player), Kind::Resting(entity_record.clone()));
        self.searches.keep_found(player, entity_record);
    }
}
