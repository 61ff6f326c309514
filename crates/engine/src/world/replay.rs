//! How a copy of a world goes on exactly as the original: it is restored from a world snapshot, and then
//! given the original's tick logs.
//!
//! Both come from the network or a file, so an impossible one is refused and never panics.

use std::sync::Arc;

use zoneweave::codec::{self, BitWriter, DecodeError, Decoded, Loaded, SaveError};
use zoneweave::internal::EntityAccess;
use zoneweave::{Entity, EntityId, Game, Login, Tick, Vec3};

use super::World;
use crate::framed_body::FramedBody;
use crate::op_log::{ExtraOp, MoreOp, Op, OpLog, OpOf};
use crate::public_world::GhostOp;
use crate::snapshot::{SavedVersion, SnapshotData, SnapshotDataOf};
use crate::{Delivery, Setting, SubTick, TickLog, WorldSnapshot};

/// No real world reaches this tick.
const IMPOSSIBLE_TICK: u64 = 1 << 40;
/// No real world counts its ids up to this.
const IMPOSSIBLE_COUNTER: u64 = 1 << 60;

/// The op log.
impl<G: Game> World<G> {
    /// Turns the op log on or off, between two ticks.
    pub fn set_op_logging(&mut self, on: bool) {
        if on != self.op_log.is_on() {
            self.op_log = OpLog::new(on);
            self.public_world.set_ghost_logging(on);
        }
    }

    /// The ops that were logged since the last time. Take them after [`finish`](World::finish).
    pub fn take_tick_log(&mut self) -> TickLog<G> {
        self.op_log.take()
    }

    /// Logs a call, if the op log is on. A caller whose op is costly to make checks that first.
    pub(super) fn log(&mut self, op: OpOf<G>) {
        if self.op_log.is_on() && !op.possible_spectator().is_some_and(|id| self.is_spectator(id)) {
            self.op_log.push(self.public_world.take_ghost_ops(), op);
        }
    }

    /// Makes another world's calls, unless no world in this state could have been given them.
    pub fn apply(&mut self, tick_log: &TickLog<G>) -> Decoded<()> {
        for op in tick_log.ops() {
            if !self.is_possible(op) {
                return Err(DecodeError::Invalid("tick log"));
            }
            self.apply_op(op.clone());
        }
        self.take_dirty(true);
        Ok(())
    }

    fn is_possible(&self, op: &OpOf<G>) -> bool {
        let is_visible_resident =
            |id| self.residents.key_of(id).is_some_and(|key| self.residents.slot(key).is_some());
        match *op {
            Op::Begin { gap, .. } => (self.tick() + gap).0 < IMPOSSIBLE_TICK,
            Op::Ghost(GhostOp::Show { id, .. }) => !is_visible_resident(id),
            Op::Ghost(GhostOp::Remove(id)) => {
                !is_visible_resident(id) && self.public_world.slot_of(id).is_some()
            }
            Op::Admit { id, .. } => self.is_free(id),
            _ => true,
        }
    }

    /// Whether an id is neither a resident's, nor one that this world has yet to give to a resident.
    fn is_free(&self, id: EntityId) -> bool {
        let ids = &self.effects.ids;
        let is_being_spawned = ids.is_own(id) && self.effects.spawned.iter().any(|e| e.id() == id);
        self.residents.key_of(id).is_none() && !ids.is_still_to_come(id) && !is_being_spawned
    }

    fn apply_op(&mut self, op: OpOf<G>) {
        let size = |count: u64| usize::try_from(count).unwrap_or(usize::MAX);
        match op {
            Op::Begin { gap, room } => self.begin(self.tick() + gap, size(room)),
            Op::Limit { quota, mut senders } => {
                for letter in &self.queue {
                    if letter.delivery == Delivery::Sent {
                        senders.push(letter.from);
                    }
                }
                self.effects.budget.set_outbox_share(size(quota), &senders);
            }
            Op::Ghost(GhostOp::Show { id, tick, body, public }) => {
                self.public_world.show(id, false, tick, body.0, &public);
            }
            Op::Ghost(GhostOp::Remove(id)) => {
                let slot = self.public_world.slot_of(id).expect("`is_possible` found the ghost");
                self.public_world.remove(slot);
            }
            Op::Populate => self.populate(),
            Op::Queue => self.deliver_queue(),
            Op::Admit { id, fields, visible, max_behind } => {
                self.admit(Entity::from_fields(id, *fields), visible, max_behind);
            }
            Op::Joined(id) => self.joined(id),
            Op::Presence(id, connected) => self.set_connected(id, connected),
            Op::Left(id) => self.left(id),
            Op::Command(id, command) => _ = self.command(id, command),
            Op::BackendCommand(id, command) => _ = self.backend_command(id, command),
            Op::Teleport(id, pos) => _ = self.teleport(id, pos),
            Op::Deliver(letter) => _ = self.deliver(letter),
            Op::Input { id, behind, input, lag } => {
                let tick = self.tick() - behind;
                self.input(id, tick, &input, lag.map(|lag| SubTick::of(tick).before(lag)));
            }
            Op::Finish => self.finish(),
            Op::Release { id, keep_ghost } => _ = self.release(id, keep_ghost),
            Op::RequestEntry(id, request) => self.request_entry(id, &request),
            Op::Entered(id) => self.entered(id),
            Op::Schedule(start) => self.schedule(start),
            Op::Start => self.start_if_due(),
            Op::Dismiss(id, why) => self.dismiss(id, why),
            Op::Returned(id, why) => self.returned(id, why),
            Op::Reach { reach_mm, band_mm } => self.limit_reach(reach_mm, band_mm),
            Op::Exempt(id) => self.exempt_from_suspension(id),
            Op::Origin(unix_ms) => self.set_origin(unix_ms),
            Op::BringBack(id, fields) => self.bring_back(&Entity::from_fields(id, *fields)),
            Op::LeftBehind(id) => self.left_behind(id),
            Op::ConcealSpawns => self.conceal_spawns(),
            Op::Outbox { mail, calls } => self.share_outbox(mail, calls),
            Op::Refusals(refused) => self.effects.budget.dictate_refusals(refused),
            Op::Extra(ExtraOp::Site(hook, away)) => self.run_site_hook(&hook, &away),
            Op::Extra(ExtraOp::LoggedIn(login, claims)) => {
                let add =
                    |login: Login, (name, value): (String, String)| login.with_claim(name, value);
                self.logged_in(&claims.into_iter().fold(*login, add));
            }
            Op::Extra(ExtraOp::Erasing(id)) => _ = self.erasing(id),
            Op::Extra(ExtraOp::Erased(id)) => _ = self.erased(id),
            Op::More(MoreOp::MissingGround(areas)) => self.set_missing_ground(areas),
        }
    }
}

/// World snapshots.
impl<G: Game> World<G> {
    /// With as much state history as a hook of the next tick can look back on.
    pub fn snapshot(&self) -> WorldSnapshot<G> {
        self.snapshot_since(SubTick::of(self.tick()).before(self.setting.rewind).tick())
    }

    /// With all the state history that is remembered, which a player who makes up ticks may look back on.
    pub fn long_snapshot(&self) -> WorldSnapshot<G> {
        self.snapshot_since(self.public_world.horizon())
    }

    fn snapshot_since(&self, oldest: Tick) -> WorldSnapshot<G> {
        let (mut entities, mut offline) = (Vec::with_capacity(self.residents.count()), Vec::new());
        for key in self.residents.keys_by_id().sorted_indices() {
            let entity = self.residents[key].data();
            if !self.is_spectator(entity.id) {
                entities.push((entity.id, entity.fields.clone()));
                if self.residents.slot(key).is_none() {
                    offline.push(entity.id);
                }
            }
        }
        let slots = self.public_world.sorted_slots();
        let mut histories = Vec::with_capacity(slots.len());
        for slot in slots {
            let replica = &self.public_world[slot];
            if replica.removed {
                continue;
            }
            let first = replica.history.at(oldest).map_or(Tick(0), |version| version.since);
            let mut versions = Vec::new();
            for version in replica.history.versions() {
                if version.since >= first {
                    let public = version.state.clone();
                    versions.push(SavedVersion {
                        since: version.since,
                        body: FramedBody(version.body),
                        public,
                    });
                }
            }
            histories.push((replica.id, versions));
        }
        WorldSnapshot(SnapshotData {
            tick: self.tick(),
            next_counter: self.effects.ids.next_counter(),
            entities,
            offline,
            queue: self.queue.clone(),
            histories,
        })
    }

    /// The whole world between two ticks, transient entities and ghosts included.
    pub fn save(&self) -> Vec<u8> {
        codec::to_save(&self.snapshot().0)
    }

    /// A hash of all that [`save`](World::save) holds.
    pub fn hash(&self) -> u64 {
        codec::hash(&self.snapshot().0, &mut BitWriter::default())
    }

    /// A world that goes on exactly as the saved one would have.
    pub fn restore(game: Arc<G>, setting: Setting, saved: &[u8]) -> Loaded<Self> {
        World::from_snapshot(game, setting, codec::from_save(saved)?)
    }

    pub(crate) fn from_snapshot(
        game: Arc<G>,
        setting: Setting,
        snapshot: SnapshotDataOf<G>,
    ) -> Loaded<Self> {
        if snapshot.tick.0 >= IMPOSSIBLE_TICK || snapshot.next_counter >= IMPOSSIBLE_COUNTER {
            return Err(SaveError("it is older than any world".into()));
        }
        let mut world = World::new(game, setting, snapshot.tick);
        world.effects.ids.resume_at(snapshot.next_counter);
        for (id, versions) in snapshot.histories {
            for SavedVersion { since, body, public } in versions {
                world.public_world.restore_version(id, since, body.0, public);
            }
        }
        for (id, fields) in snapshot.entities {
            if !world.is_free(id) {
                return Err(SaveError(format!("{id} is saved twice")));
            }
            if id.player().is_none() && fields.body.vel != Vec3::ZERO {
                world.drifting.push(id);
            }
            let visible = snapshot.offline.binary_search(&id).is_err();
            let key = world.insert(Entity::from_fields(id, fields), visible);
            world.update_bounds(key);
        }
        world.touched.clear();
        // A rider may have been inserted before its carrier.
        for id in Vec::from_iter(world.riders.values().flatten().copied()) {
            world.update_bounds(
                world.residents.key_of(id).expect("the rider has just been inserted"),
            );
        }
        world.public_world.finish();
        world.solids.rebuild(&*world.game, &world.public_world);
        world.queue = snapshot.queue;
        Ok(world)
    }
}
