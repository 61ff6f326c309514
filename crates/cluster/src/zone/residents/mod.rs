//! The entities that a zone owns: how they come in, how they are saved, and how they leave.
//!
//! The world holds the game's state of each entity. The [`ResidentTable`] holds all else that the zone
//! keeps for it. [`Residents::admit`] and [`Residents::release`] change both together.

mod account;
mod arrival;
mod eviction;
mod handoff;
mod instance_entry;
mod loader;
mod login_checks;
mod named;
mod out_of_bounds;
mod player;
mod player_tick;
mod presence;
mod quarantine;
mod replies;
mod restore;
mod saving;
mod table;
#[cfg(test)]
mod tests;

use zoneweave::{EntityId, Return, codec};
use zoneweave_proto::EntityRecord;
use zoneweave_wire::InstanceStatus;

pub use self::account::{Account, admitted_login, erased_record, refusal_of};
use self::handoff::Oversized;
use self::instance_entry::InstanceEntry;
pub use self::loader::{Found, PlayerLoader, Wanted};
pub use self::login_checks::{LoginChecks, PendingCheck};
pub use self::named::{quarantine_name, rest_named, wake_named};
use self::out_of_bounds::OutOfBoundsWaits;
pub use self::player::Player;
pub use self::player_tick::{
    dismiss_lingerers, run_commands, run_inputs, run_spectator_inputs, settle_sessions,
};
pub use self::presence::update_presence;
pub use self::quarantine::{Suspects, quarantine_offline};
pub use self::replies::apply_replies;
use self::restore::Restored;
use self::saving::entity_record;
pub use self::saving::{in_last_commit, stage_for_last_commit};
use self::table::HandoffMeta;
pub use self::table::{KEY_LIFE_DAYS, ResidentTable};
use super::context::Context;
use super::ghosts::Ghosts;
use super::mail::{Arrival, Mail, MailDeps, MailRouter};
use super::peers::Peers;
use super::persistence::Journal;
use super::sessions::Sessions;
use super::world::{AnyWorld, LooseEntity};

/// The lower parts that an entity's coming or going involves.
pub struct ResidentDeps<'a> {
    pub cx: &'a mut Context,
    pub world: &'a mut dyn AnyWorld,
    pub journal: &'a mut Journal,
    pub peers: &'a mut Peers,
    /// `None` in an instance.
    pub ghosts: Option<&'a mut Ghosts>,
    pub mail: &'a mut Mail,
    pub sessions: &'a mut Sessions,
}

impl ResidentDeps<'_> {
    /// The mail part, and the parts that it needs.
    pub fn mail_and_deps(&mut self) -> (&mut Mail, MailDeps<'_>) {
        let ResidentDeps { cx, world, journal, peers, ghosts, mail, .. } = self;
        (mail, MailDeps { cx, world: *world, journal, peers, ghosts: ghosts.as_deref() })
    }

    pub fn router(&mut self) -> MailRouter<'_> {
        let (mail, deps) = self.mail_and_deps();
        MailRouter::new(mail, deps)
    }
}

#[derive(Default)]
pub struct Residents {
    table: ResidentTable,
    /// What was loaded, until the first tick admits it.
    restored: Option<Restored>,
    loader: PlayerLoader,
    login_checks: LoginChecks,
    suspects: Suspects,
    out_of_bounds: OutOfBoundsWaits,
    oversized: Oversized,
    instance_entry: InstanceEntry,
    /// What ended instances have left behind, for the one tick in which it is here.
    leftovers: Vec<EntityId>,
}

impl Residents {
    pub fn table(&self) -> &ResidentTable {
        &self.table
    }

    pub fn table_mut(&mut self) -> &mut ResidentTable {
        &mut self.table
    }

    pub fn loader(&self) -> &PlayerLoader {
        &self.loader
    }

    pub fn loader_mut(&mut self) -> &mut PlayerLoader {
        &mut self.loader
    }

    pub fn login_checks(&self) -> &LoginChecks {
        &self.login_checks
    }

    pub fn login_checks_mut(&mut self) -> &mut LoginChecks {
        &mut self.login_checks
    }

    pub fn suspects(&self) -> &Suspects {
        &self.suspects
    }

    pub fn suspects_mut(&mut self) -> &mut Suspects {
        &mut self.suspects
    }

    pub fn instance_entry(&self) -> &InstanceEntry {
        &self.instance_entry
    }

    pub fn instance_entry_mut(&mut self) -> &mut InstanceEntry {
        &mut self.instance_entry
    }

    /// Takes an entity into the tick that is running. One that is not `visible`, or is named, gets no replica.
    pub fn admit(
        &mut self,
        mut entity: LooseEntity,
        mut record: EntityRecord,
        visible: bool,
        deps: &mut ResidentDeps<'_>,
    ) {
        let (id, left_hook_pending, left_behind) =
            (entity.id(), record.left_hook_pending, record.left_behind);
        let (mut back_from_instance, mut unfinished_switch) = (None, None);
        if !deps.cx.is_instance() {
            let refusal = codec::from_save(&record.entry_refusal).ok();
            back_from_instance = refusal.or(entity.prepare_to_return());
            // The instance that they were switching to has closed, so they ask for its name from here.
            unfinished_switch =
                entity.enter_request().filter(|_| refusal == Some(Return::Left)).cloned();
        }
        deps.mail.waiting_mut().extend(std::mem::take(&mut record.held));
        if !record.idempotency_records.is_empty() {
            *self.table.idempotency_records(id, 0) =
                std::mem::take(&mut record.idempotency_records);
        }
        if record.moves > 0 {
            let meta = HandoffMeta::of_arrival(id, &record, entity.is_durable(), deps.journal);
            self.table.set_handoff_meta(id, meta);
        }
        let mut most_behind =
            if id.is_named() { 0 } else { deps.cx.info.ticks(Arrival::CATCH_UP_MS) };
        if let Some(player) = id.player() {
            let (stepped, cx) = (entity.stepped(), &*deps.cx);
            let recent = deps.world.tick().since(stepped) <= most_behind;
            let new = |input_index| Player::new(record, input_index, stepped, recent, cx);
            if !self.table.insert_player(player, new).is_catching_up() {
                most_behind = 0;
            }
            self.loader.void(player);
        }
        if let Some(ghosts) = &mut deps.ghosts {
            ghosts.owners_mut().forget(id);
        }
        deps.world.admit(entity, visible && !id.is_named(), most_behind);
        if let Some(why) = back_from_instance {
            self.welcome_back(id, why, deps.world);
        }
        if let Some(request) = unfinished_switch {
            // It is refused if `returned` has sent the player elsewhere.
            _ = deps.world.try_request_entry(id, request);
        }
        if left_behind {
            deps.world.left_behind(id);
        }
        // Quarantine and repair take a player offline without running any hook.
        if let Some(player_id) = id.player()
            && (left_hook_pending || !(visible || deps.cx.is_instance()))
        {
            let player = self.table.player_mut(player_id).expect("the player has just been added");
            presence::disconnect(player_id, player, deps.world);
        }
        if left_hook_pending {
            deps.world.left(id);
        }
    }

    /// Tells the game and the client that a player is back from an instance, or could not enter it.
    fn welcome_back(&mut self, id: EntityId, why: Return, world: &mut dyn AnyWorld) {
        let was_inside = world.entity(id).is_some_and(|entity| entity.visit().is_some());
        world.returned(id, why);
        if let Some(player) = id.player().and_then(|player| self.table.player_mut(player)) {
            player.set_instance_status(InstanceStatus::Back(world.tick(), why));
            if was_inside {
                player.note_map_change(world.tick());
            }
        }
    }

    /// Looks up the instances that players want to enter, and tells the players who cannot go.
    pub fn pursue_enter_requests(&mut self, world: &mut dyn AnyWorld, cx: &mut Context) {
        for id in self.instance_entry.update(world, cx) {
            if cx.is_instance() {
                world.dismiss(id, Return::Unavailable);
            } else {
                self.welcome_back(id, Return::Unavailable, world);
            }
        }
    }

    /// Lets those out-of-bounds entities run whose handoffs are taking too long.
    pub fn exempt_out_of_bounds(&mut self, deps: &mut ResidentDeps<'_>) {
        let ResidentDeps { cx, world, peers, sessions, .. } = deps;
        let cannot_leave = |id, to| self.oversized.contains(id) || peers.runs_older_build(to, cx);
        self.out_of_bounds.update(*world, sessions, cannot_leave, cx.now_us());
    }

    /// Stages the records of the entities that have changed.
    pub fn stage_dirty(
        &mut self,
        include_movement: bool,
        world: &mut dyn AnyWorld,
        journal: &mut Journal,
        cx: &Context,
    ) {
        for id in world.take_dirty(include_movement) {
            let entity = world.entity(id).expect("a dirty entity is in the world");
            let record = entity_record(entity, &self.table, world, cx);
            if id.is_named() {
                world.charge_for_save(id, record.state.len());
            }
            self.suspects.check_save_size(id, &record, cx);
            self.table.store(id, record, journal);
        }
    }

    /// No players are here or being loaded. Whether other entities are at rest is for the world to say.
    pub fn is_idle(&self) -> bool {
        self.table.player_count() == 0 && self.loader.len() == 0 && self.login_checks.len() == 0
    }

    pub fn check_invariants(&self, world: &dyn AnyWorld) {
        assert!(self.leftovers.is_empty(), "a leftover is here for one tick");
        // Until the first tick, the table has rows for entities that the world has yet to admit.
        if !self.is_restoring() {
            self.table.check_invariants(world);
        }
    }
}
