//! Hands entities to other zones. A handoff is mail that carries an entity's record.
//!
//! An entity is in no zone while it is in the mail. So it stays and goes on running here while the store
//! or the other zone is down, while that zone is not taking mail, or while the entity is too large.
//!
//! A carrier's riders follow it in the same commit. An entity that has boarded a ghost goes to that one's zone.

use std::collections::BTreeMap;

use prost::Message;
use zoneweave::{EntityId, Return, ZoneId, codec};
use zoneweave_engine::MAX_ENTITY_BYTES;
use zoneweave_proto::{Continuity, EntityRecord, mail};

use super::{Player, ResidentDeps, Residents, entity_record};
use crate::zone::world::AnyEntity;
use crate::{Count, SECOND};

/// How often an entity that is too large for a message is measured again.
const REMEASURE_US: u64 = SECOND;

/// The entities that were too large to hand off, and when to measure each again. Entries expire by
/// themselves, whether or not their entities are still here.
#[derive(Default)]
pub struct Oversized(BTreeMap<EntityId, u64>);

impl Oversized {
    pub fn contains(&self, id: EntityId) -> bool {
        self.0.contains_key(&id)
    }

    fn expire(&mut self, now_us: u64) {
        self.0.retain(|_, again_us| now_us < *again_us);
    }
}

impl Residents {
    /// The entities to hand off in this tick: those past the margin, and those on their way to or from
    /// an instance. Ask [`leaving_with`](Self::leaving_with) for each, just before its handoff.
    pub fn plan_handoffs(&mut self, deps: &mut ResidentDeps<'_>) -> Vec<(EntityId, ZoneId)> {
        let mut planned = self.instance_entry.destinations(deps.peers.instances(), deps.world);
        // A player comes back to the zone that they set out from, so that must be the one under them.
        planned.retain(|(id, _)| !deps.world.is_suspended(*id));
        let home = |id| self.table.handoff_meta(id).map(|meta| meta.home).unwrap_or_default();
        if deps.cx.is_instance() {
            // A player who switches plays on here until the other instance is up.
            planned.retain_mut(|(id, to)| {
                let next = std::mem::replace(to, home(*id));
                next == deps.cx.zone || deps.peers.can_take_entities(next, deps.cx)
            });
        }
        for member in deps.world.members().into_iter().filter(|member| member.is_leaving) {
            planned.push((member.id, home(member.id)));
        }
        planned.extend(grid_handoffs(deps));
        self.oversized.expire(deps.cx.now_us());
        planned.retain(|&(id, to)| {
            !self.is_catching_up(id)
                && !self.oversized.contains(id)
                && deps.peers.can_take_entities(to, deps.cx)
                && has_room(id, to, deps)
        });
        if !planned.is_empty() && !deps.journal.confirm_store_is_up(deps.cx.now_us()) {
            // At a slow tick rate, news of these zones would be stale by the time the store answers.
            for (_, to) in planned.drain(..) {
                deps.peers.ping(to);
            }
        }
        planned
    }

    fn is_catching_up(&self, id: EntityId) -> bool {
        id.player().and_then(|player| self.table.player(player)).is_some_and(Player::is_catching_up)
    }

    /// Who goes in a planned handoff: the entity and then its riders, or nobody if it cannot go after all.
    /// Those before it may have filled the outbox. A rider that is too large stays, and rides the ghost.
    pub fn leaving_with(
        &mut self,
        id: EntityId,
        to: ZoneId,
        deps: &mut ResidentDeps<'_>,
    ) -> Vec<EntityId> {
        let mut group = deps.world.riders_of(id);
        let must_wait = |rider: &EntityId| {
            self.is_catching_up(*rider) || (rider.player().is_some() && !has_room(*rider, to, deps))
        };
        if !deps.world.contains(id)
            || !has_room(id, to, deps)
            || group.iter().any(must_wait)
            || !self.fits_in_mail(id, deps)
        {
            return Vec::new();
        }
        group.retain(|rider| self.fits_in_mail(*rider, deps));
        group.insert(0, id);
        group
    }

    /// Measures an entity that is in the world, and notes it if it is too large.
    fn fits_in_mail(&mut self, id: EntityId, deps: &mut ResidentDeps<'_>) -> bool {
        let entity = deps.world.entity(id).expect("the entity is in the world");
        let bytes = entity_record(entity, &self.table, deps.world, deps.cx).encoded_len();
        if bytes > MAX_ENTITY_BYTES {
            deps.cx.counts.bump(Count::TooLarge);
            self.oversized.0.insert(id, deps.cx.now_us() + REMEASURE_US);
        }
        bytes <= MAX_ENTITY_BYTES
    }

    /// Hands off an entity that [is leaving](Self::leaving_with), and that so many `riders` are to follow.
    /// A player who is or was online has `continuity`.
    pub fn hand_off(
        &mut self,
        id: EntityId,
        to: ZoneId,
        riders: usize,
        mut continuity: Option<Continuity>,
        deps: &mut ResidentDeps<'_>,
    ) {
        let same_map = !deps.cx.is_instance() && to.instance().is_none();
        if let Some(continuity) = &mut continuity {
            continuity.events_only |= !same_map;
        }
        let moves = self.table.moves(id).saturating_add(1);
        let mut instance_status = Default::default();
        let onward =
            self.instance_entry.destination(id, deps.world).filter(|_| deps.cx.is_instance());
        if let Some(player) = id.player() {
            let last_move = moves.saturating_add(onward.is_some().into());
            deps.sessions.redirect(player, onward.unwrap_or(to), last_move, deps.cx);
            if same_map && let Some(player) = self.table.player(player) {
                instance_status = player.instance_status().clone();
            }
        }
        let pos = deps.world.anchor(id).expect("the entity may leave");
        let keep_ghost = same_map && deps.ghosts.as_ref().is_some_and(|g| g.band().contains(pos));
        let mut record = self.release(id, keep_ghost, deps).expect("the entity may leave");
        if same_map && let Some(ghosts) = &mut deps.ghosts {
            ghosts.owners_mut().announce_handoff(id, to);
            if keep_ghost {
                ghosts.owners_mut().expect(id, to, record.moves, deps.cx.now_us());
            }
        }
        if id.player().is_none() {
            if !record.trail.contains(&deps.cx.zone.0) {
                record.trail.push(deps.cx.zone.0);
            }
            deps.mail.forwarding_mut().insert(id, to, deps.journal);
        }
        if let Some(next) = onward {
            // That reason stands if the other instance closes before it has let them in or refused them.
            (record.onward, record.entry_refusal) = (next.0, codec::to_save(&Return::Left).into());
        }
        let riders = u32::try_from(riders).unwrap_or(u32::MAX);
        let record = EntityRecord { moves, continuity, instance_status, riders, ..record };
        deps.mail.send_handoff(to, record, deps.cx, deps.journal);
    }

    /// Mails to the open world what a named entity has spawned, or in full sync a player's own entity. An
    /// instance can reach only its relay.
    pub fn send_spawn(&self, entity: &dyn AnyEntity, deps: &mut ResidentDeps<'_>) {
        let cx = &*deps.cx;
        let mut record =
            EntityRecord { moves: 1, ..entity_record(entity, &self.table, deps.world, cx) };
        let to = if cx.is_instance() {
            cx.relay()
        } else {
            record.trail.push(cx.zone.0);
            cx.info.layout().zone_at(entity.body().pos)
        };
        deps.mail.forwarding_mut().insert(entity.id(), to, deps.journal);
        deps.mail.send(to, mail::Kind::Handoff(record), cx, deps.journal);
    }

    /// Empties the world of an instance that goes to rest. Its durable entities stay in the store.
    pub fn put_to_rest(&mut self, deps: &mut ResidentDeps<'_>) {
        deps.world.mark_unsaved_dirty();
        self.stage_dirty(true, deps.world, deps.journal, deps.cx);
        for id in deps.world.entity_ids() {
            if deps.world.entity(id).is_some_and(|entity| entity.is_durable()) {
                self.table.forget(id);
            } else {
                self.table.remove(id, deps.journal);
            }
            deps.world.release(id, false);
        }
    }

    /// Empties the world, and returns the records of its durable entities. One that is too large for a
    /// message stays.
    pub fn release_all(&mut self, deps: &mut ResidentDeps<'_>) -> Vec<EntityRecord> {
        self.oversized.expire(deps.cx.now_us());
        let mut durable_records = Vec::new();
        for id in deps.world.entity_ids() {
            let durable = deps.world.entity(id).is_some_and(|entity| entity.is_durable());
            if !self.oversized.contains(id) && (!durable || self.fits_in_mail(id, deps)) {
                durable_records.extend(self.release(id, false, deps).filter(|_| durable));
            }
        }
        durable_records
    }
}

/// The entities past the margin, each with the zone under it, and the riders of ghosts, each with its
/// carrier's zone. A rider whose carrier is on its way here waits for it.
fn grid_handoffs(deps: &ResidentDeps<'_>) -> Vec<(EntityId, ZoneId)> {
    let mut planned = deps.world.out_of_bounds();
    let joining = BTreeMap::from_iter(deps.world.riders_of_ghosts());
    planned.retain(|(id, _)| !joining.contains_key(id));
    for (rider, carrier) in joining {
        let owner = deps.ghosts.as_ref().and_then(|ghosts| ghosts.owners().owner(carrier));
        planned.extend(owner.filter(|owner| *owner != deps.cx.zone).map(|owner| (rider, owner)));
    }
    planned
}

/// Whether a zone is taking mail, and has room for this entity.
fn has_room(id: EntityId, to: ZoneId, deps: &ResidentDeps<'_>) -> bool {
    let (channels, now_us) = (deps.mail.channels(), deps.cx.now_us());
    if id.player().is_some() {
        return channels.is_prompt(to, now_us);
    }
    let lineage = deps.world.entity(id).and_then(|entity| entity.lineage());
    channels.is_flowing(to, deps.cx.tuning.outbox_letters, now_us)
        && !lineage.is_some_and(|lineage| deps.peers.full_families(to).contains(&lineage.founder))
}
