//! What a zone keeps for each of its entities, beside the game's state: one row for each entity.
//!
//! Players' rows are in a map of their own, so that a tick walks them without passing other entities.
//! An entity with nothing to keep has no row.

use std::collections::BTreeMap;

use bytes::Bytes;
use zoneweave::{EntityId, PlayerId, Tick, ZoneId};
use zoneweave_proto::record::Kind;
use zoneweave_proto::{EntityRecord, IdempotencyRecord, Trail};

use super::player::Player;
use crate::SECOND;
use crate::records::Key;
use crate::zone::index_pool::IndexPool;
use crate::zone::persistence::Journal;
use crate::zone::sessions::Sessions;
use crate::zone::world::AnyWorld;

/// How long an idempotency record is kept. Payment providers repeat a webhook for days, so it is a week
/// and a day to spare.
pub const KEY_LIFE_DAYS: u64 = 8;
const KEY_LIFE_US: u64 = KEY_LIFE_DAYS * 24 * 3600 * SECOND;

/// What is known of an entity that has changed zones.
#[derive(Clone, Default)]
pub struct HandoffMeta {
    pub moves: u64,
    /// The zones that hold a forwarding address for it.
    pub trail: Vec<u32>,
    /// The trail has a record of its own, because its entity is transient and has none.
    pub trail_is_stored: bool,
    /// For a player in an instance: the zone that they came from.
    pub home: ZoneId,
}

impl HandoffMeta {
    /// A transient entity's trail is stored, so that its forwarding addresses can go if a crash ends it.
    pub fn of_arrival(
        id: EntityId,
        record: &EntityRecord,
        durable: bool,
        journal: &mut Journal,
    ) -> HandoffMeta {
        let trail = record.trail.clone();
        if !durable {
            journal.put(Key::Trail(id), Kind::Trail(Trail { id: record.id, zones: trail.clone() }));
        }
        HandoffMeta {
            moves: record.moves,
            trail,
            trail_is_stored: !durable,
            home: ZoneId(record.home),
        }
    }
}

#[derive(Default)]
struct Row {
    /// The entity has a record, committed or staged.
    stored: bool,
    handoff: Option<Box<HandoffMeta>>,
    /// The backend's recent commands, once it has sent any.
    idempotency_records: Option<Vec<IdempotencyRecord>>,
}

impl Row {
    fn is_empty(&self) -> bool {
        !self.stored && self.handoff.is_none() && self.idempotency_records.is_none()
    }
}

#[derive(Default)]
pub struct ResidentTable {
    players: BTreeMap<PlayerId, (Row, Player)>,
    /// All other rows. Until the first tick, these include the rows of the players who were loaded.
    others: BTreeMap<EntityId, Row>,
    input_indices: IndexPool,
}

impl ResidentTable {
    /// How much an entity keeps of its replies to the backend. It is half of what a handoff may carry, so
    /// that replies alone never keep an entity in its zone.
    pub const MAX_REPLY_BYTES: usize = 4 << 20;

    fn row(&self, id: EntityId) -> Option<&Row> {
        let player = id.player().and_then(|player| self.players.get(&player));
        player.map(|(row, _)| row).or_else(|| self.others.get(&id))
    }

    fn row_or_new(&mut self, id: EntityId) -> &mut Row {
        match id.player().and_then(|player| self.players.get_mut(&player)) {
            Some((row, _)) => row,
            None => self.others.entry(id).or_default(),
        }
    }

    fn rows(&self) -> impl Iterator<Item = &Row> {
        self.players.values().map(|(row, _)| row).chain(self.others.values())
    }

    /// How many players are here, online or lingering.
    pub fn player_count(&self) -> usize {
        self.players.len()
    }

    pub fn has_player(&self, player: PlayerId) -> bool {
        self.players.contains_key(&player)
    }

    pub fn player(&self, player: PlayerId) -> Option<&Player> {
        self.players.get(&player).map(|(_, player)| player)
    }

    pub fn player_mut(&mut self, player: PlayerId) -> Option<&mut Player> {
        self.players.get_mut(&player).map(|(_, player)| player)
    }

    /// Whether a player has a client: it is attached, or is following their handoff here.
    pub fn is_online(&self, player: PlayerId, sessions: &Sessions) -> bool {
        sessions.contains(player) || self.player(player).is_some_and(Player::is_catching_up)
    }

    /// In order of id.
    pub fn players(&self) -> impl Iterator<Item = (&PlayerId, &Player)> {
        self.players.iter().map(|(id, (_, player))| (id, player))
    }

    pub fn players_mut(&mut self) -> impl Iterator<Item = (&PlayerId, &mut Player)> {
        self.players.iter_mut().map(|(id, (_, player))| (id, player))
    }

    /// `new` is given an index for the player's input state.
    pub(super) fn insert_player(
        &mut self,
        id: PlayerId,
        new: impl FnOnce(usize) -> Player,
    ) -> &Player {
        let row = self.take_row(id.into());
        let player = new(self.input_indices.take());
        &self.players.entry(id).or_insert((row, player)).1
    }

    fn take_row(&mut self, id: EntityId) -> Row {
        match id.player().and_then(|player| self.players.remove(&player)) {
            Some((row, player)) => {
                self.input_indices.give_back(player.inputs().index());
                row
            }
            None => self.others.remove(&id).unwrap_or_default(),
        }
    }

    /// Removes an entity's row, and deletes its records. Returns its trail.
    pub(super) fn remove(&mut self, id: EntityId, journal: &mut Journal) -> Vec<u32> {
        let Row { stored, handoff, .. } = self.take_row(id);
        if stored {
            delete_record(id, journal);
        }
        let Some(meta) = handoff else { return Vec::new() };
        if meta.trail_is_stored {
            journal.delete(Key::Trail(id));
        }
        meta.trail
    }

    /// Removes the row of a named entity that goes to rest. Its record stays.
    pub(super) fn forget(&mut self, id: EntityId) {
        self.take_row(id);
    }

    /// The idempotency records of an entity that is in the world, apart from those that have expired.
    pub fn idempotency_records(
        &mut self,
        id: EntityId,
        now_us: u64,
    ) -> &mut Vec<IdempotencyRecord> {
        let records = self.row_or_new(id).idempotency_records.get_or_insert_default();
        records.retain(|record| is_live(record, now_us));
        records
    }

    pub(super) fn copy_idempotency_records(
        &self,
        id: EntityId,
        now_us: u64,
    ) -> Vec<IdempotencyRecord> {
        let records =
            self.row(id).into_iter().flat_map(|row| row.idempotency_records.iter().flatten());
        records.filter(|record| is_live(record, now_us)).cloned().collect()
    }

    /// Keeps the deferred reply to a backend's command, and says whether one waited under that ticket.
    pub(super) fn give_backend_reply(&mut self, id: EntityId, ticket: u64, saved: Bytes) -> bool {
        if self.row(id).is_none() {
            return false;
        }
        let Some(records) = &mut self.row_or_new(id).idempotency_records else { return false };
        let kept_bytes: usize = records.iter().map(|record| record.reply.len()).sum();
        let Some(record) = records.iter_mut().find(|record| record.reply_ticket == ticket) else {
            return false;
        };
        // Many commands may have been let in while there was room. An empty reply stands for one too large.
        let reply = if kept_bytes < Self::MAX_REPLY_BYTES { saved } else { Bytes::new() };
        (record.reply, record.reply_ticket) = (reply, 0);
        true
    }

    pub(super) fn handoff_meta(&self, id: EntityId) -> Option<&HandoffMeta> {
        self.row(id)?.handoff.as_deref()
    }

    pub(super) fn set_handoff_meta(&mut self, id: EntityId, meta: HandoffMeta) {
        self.row_or_new(id).handoff = Some(Box::new(meta));
    }

    /// How many times an entity has been handed off.
    pub fn moves(&self, id: EntityId) -> u64 {
        self.handoff_meta(id).map_or(0, |meta| meta.moves)
    }

    /// The entities that have a trail here, and are not in the world.
    pub(super) fn absent_with_trail(&self, world: &dyn AnyWorld) -> Vec<EntityId> {
        let moved = self.others.iter().filter(|(_, row)| row.handoff.is_some());
        moved.map(|(id, _)| *id).filter(|id| !world.contains(*id)).collect()
    }

    /// Stages an entity's record. A named entity's is cold even while it is awake, so that a partition
    /// starts without reading any.
    pub(super) fn store(&mut self, id: EntityId, record: EntityRecord, journal: &mut Journal) {
        if id.is_named() {
            journal.set_due(Key::Named(id), (record.due > 0).then_some(Tick(record.due)));
            journal.put(Key::Named(id), Kind::Named(record));
        } else {
            journal.put(Key::Entity(id), Kind::Entity(record));
        }
        self.note_stored(id);
    }

    /// Notes that an entity has a record, and says whether that is news.
    pub(super) fn note_stored(&mut self, id: EntityId) -> bool {
        !std::mem::replace(&mut self.row_or_new(id).stored, true)
    }

    /// Deletes an entity's record, if it has one.
    pub(super) fn unstore(&mut self, id: EntityId, journal: &mut Journal) {
        let row = self.row_or_new(id);
        if std::mem::take(&mut row.stored) {
            delete_record(id, journal);
        }
        if row.is_empty() {
            self.others.remove(&id);
        }
    }

    pub fn stored_count(&self) -> usize {
        self.rows().filter(|row| row.stored).count()
    }

    pub fn handoff_meta_count(&self) -> usize {
        self.rows().filter(|row| row.handoff.is_some()).count()
    }

    pub(super) fn check_invariants(&self, world: &dyn AnyWorld) {
        assert_eq!(
            self.input_indices.in_use(),
            self.players.len(),
            "each player has one input state"
        );
        for &player in self.players.keys() {
            assert!(world.contains(player.into()), "player {player} has a row but no entity");
        }
        for (&id, row) in &self.others {
            assert!(world.contains(id), "{id} has a row but no entity");
            assert!(!row.is_empty(), "{id} has an empty row");
        }
        for id in world.players_and_transients() {
            let has_row = id.player().is_none_or(|player| self.has_player(player));
            assert!(has_row, "{id} is in the world but has no player's row");
        }
    }
}

pub(super) fn delete_record(id: EntityId, journal: &mut Journal) {
    if id.is_named() {
        journal.set_due(Key::Named(id), None);
        journal.delete(Key::Named(id));
    } else {
        journal.delete(Key::Entity(id));
    }
}

fn is_live(record: &IdempotencyRecord, now_us: u64) -> bool {
    now_us.saturating_sub(record.made_us) < KEY_LIFE_US
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn deferred_replies_are_kept_only_while_there_is_room() {
        let (id, mut table) = (EntityId::from(PlayerId(7)), ResidentTable::default());
        let waiting = |reply_ticket| IdempotencyRecord { reply_ticket, ..Default::default() };
        table.idempotency_records(id, 0).extend((1..=5).map(waiting));
        for ticket in 1..=6 {
            assert_eq!(table.give_backend_reply(id, ticket, vec![0; 1 << 20].into()), ticket <= 5);
        }
        let kept = table.idempotency_records(id, 0).iter().map(|record| record.reply.len() >> 20);
        assert_eq!(Vec::from_iter(kept), [1, 1, 1, 1, 0]);
    }
}
