//! An instance's lifecycle.
//!
//! 1. It is *open* until its last player leaves, or until it is lost in a crash.
//! 2. It is then *over*. It frees its name, sends home every player who is in it or comes, and mails its
//!    calls and its durable entities to its relay. That runs no game code, so a lost instance can do it.
//! 3. With nothing left in it, it is *closing*. It takes no more mail, and sends each zone that it has
//!    dealt with a close notice, which says how much of that zone's mail it took.
//! 4. When all have acknowledged their notices, the store deletes it.

use prost::Message;
use zoneweave::{Instance, Mode, PlayerId, Return};
use zoneweave_proto::instance_head::Phase;
use zoneweave_proto::{EntityRecord, InstanceHead, mail};
use zoneweave_store::Request;

use super::recipe::InstanceRecipe;
use super::slots::{Slots, send_home};
use crate::records::{self, Key};
use crate::zone::context::Context;
use crate::zone::mail::Arrival;
use crate::zone::output::{Ending, StoreCall};
use crate::zone::persistence::{Journal, Persistence};
use crate::zone::residents::{ResidentDeps, ResidentTable, Residents};
use crate::zone::world::AnyWorld;
use crate::{Count, MS};

const RETRY_US: u64 = 200 * MS;

pub struct InstanceState {
    slots: Slots,
    phase: Phase,
    /// Its map did not load, or the game has lately panicked in it.
    recently_panicked: bool,
    /// The entities that it had stored when it was lost, until the first tick sends them out.
    stranded: Vec<EntityRecord>,
    /// When to ask the store to free its name. It is `None` while that is being asked, and once it is done.
    free_name_us: Option<u64>,
    /// When to ask the store to delete it, or `None` while that is being asked.
    delete_us: Option<u64>,
}

impl InstanceState {
    pub fn new(recipe: InstanceRecipe, recently_panicked: bool) -> InstanceState {
        InstanceState {
            recently_panicked: recently_panicked || recipe.map_hash.is_none(),
            slots: Slots::new(recipe),
            phase: Phase::Open,
            stranded: Vec::new(),
            free_name_us: Some(0),
            delete_us: Some(0),
        }
    }

    pub fn recipe(&self) -> &Instance {
        self.slots.recipe()
    }

    pub fn is_open(&self) -> bool {
        self.phase == Phase::Open
    }

    pub fn takes_mail(&self) -> bool {
        self.phase != Phase::Closing
    }

    /// Whether the store has been asked to delete the instance. The deletion may overtake a commit,
    /// which is then refused.
    pub fn is_being_deleted(&self) -> bool {
        self.delete_us.is_none()
    }

    pub fn has_secrets(&self) -> bool {
        self.slots.has_secrets()
    }

    /// `whole` says that the commit holds all of the instance, for another node to go on from.
    pub fn head(&self, whole: bool) -> InstanceHead {
        InstanceHead {
            phase: self.phase.into(),
            visited: self.slots.visited(),
            whole,
            ..InstanceHead::default()
        }
    }

    /// Goes on from the last commit. If players have been in it and that commit is not whole, it is lost.
    pub fn restore(&mut self, head: InstanceHead, cx: &mut Context, journal: &mut Journal) {
        let lost = head.phase() == Phase::Open
            && (self.recently_panicked || (head.visited && !head.whole));
        self.phase = if lost { Phase::Over } else { head.phase() };
        self.slots.restore(head.visited);
        cx.counts.add(Count::InstanceLost, lost.into());
        // Commit now to clear `whole`, so that a later crash is counted as a loss.
        journal.request_commit();
    }

    pub fn restore_stranded(&mut self, record: EntityRecord) {
        self.stranded.push(record);
    }

    pub fn send_out_stranded(&mut self, deps: &mut ResidentDeps<'_>) {
        // Send small handoffs first, so that an oversized one does not block the queue.
        self.stranded.sort_by_key(EntityRecord::encoded_len);
        for record in std::mem::take(&mut self.stranded) {
            let id = records::id_from_proto(record.id);
            deps.journal.delete(Key::Entity(id));
            if id.player().is_some() {
                send_home(record, None, deps)
            } else {
                leave_behind(record, deps)
            }
        }
    }

    /// In full sync, what players' own entities spawn goes to the relay. So the relay's limits apply to it.
    pub fn limit_server_only_spawns(&self, deps: &mut ResidentDeps<'_>) {
        if self.recipe().mode == Mode::State {
            return;
        }
        let relay = deps.cx.relay();
        deps.world.block_spawns(deps.peers.full_families(relay));
        if !deps.peers.full_families(relay).is_empty() {
            // Only the relay's next message says whether it has room again.
            deps.peers.ping(relay);
        }
    }

    /// Takes in a player whom a zone has sent, or sends them back.
    pub fn receive(
        &mut self,
        arrival: Arrival,
        residents: &mut Residents,
        deps: &mut ResidentDeps<'_>,
    ) {
        self.slots.receive(arrival, self.phase == Phase::Open, residents, deps);
    }

    /// Has players sent home on the next tick, because the world cannot be sent to them.
    pub fn note_unserved(&mut self, players: Vec<PlayerId>) {
        self.slots.note_unserved(players);
    }

    /// Inside a tick, before the players run. Returns the spectators.
    pub fn update_members(
        &mut self,
        table: &mut ResidentTable,
        world: &mut dyn AnyWorld,
        cx: &Context,
    ) -> Vec<PlayerId> {
        let dismissal = (!self.is_open()).then_some(Return::Left);
        self.slots.update(dismissal, table, world, cx)
    }

    /// After each tick, takes the next step towards closing. A `recording` keeps the instance from being
    /// deleted. Says whether the store has deleted it.
    pub fn wind_down(
        &mut self,
        recording: bool,
        residents: &mut Residents,
        deps: &mut ResidentDeps<'_>,
    ) -> bool {
        let (zone, epoch, now_us) = (deps.cx.zone, deps.cx.epoch, deps.cx.now_us());
        if deps.peers.instances().is_gone(zone) {
            // Unless this node asked for that, another node had taken the instance over, and counts it.
            deps.cx.counts.add(Count::InstanceClosed, self.is_being_deleted().into());
            return true;
        }
        // Closing takes long if a zone is down or an outside call is slow, so the name is freed first.
        if !self.is_open() && self.free_name_us.take_if(|due_us| *due_us <= now_us).is_some() {
            let request = Request::FreeName(zone, epoch, self.recipe().name.clone());
            deps.cx.ask_store(StoreCall::FreeName, request);
        }
        match self.phase {
            Phase::Open => {
                let waited = now_us - deps.cx.started_us > self.recipe().timeout_ms * MS;
                if (self.slots.visited() || waited) && !Slots::any_taken(deps.world) {
                    self.phase = Phase::Over;
                    deps.journal.request_commit();
                }
            }
            Phase::Over => self.empty_out(residents, deps),
            Phase::Closing | Phase::Resting => {
                let is_done = deps.mail.channels().len() == 0 && !recording;
                if is_done && self.delete_us.take_if(|due_us| *due_us <= now_us).is_some() {
                    let request = Request::CloseInstance(zone, epoch, self.recipe().name.clone());
                    deps.cx.ask_store(StoreCall::CloseInstance, request);
                }
            }
        }
        false
    }

    /// An entity that is too large for a message keeps the instance from closing until it is smaller.
    fn empty_out(&mut self, residents: &mut Residents, deps: &mut ResidentDeps<'_>) {
        deps.mail.pass_calls_to_relay(deps.cx, deps.journal);
        if residents.table().player_count() > 0 {
            return;
        }
        if deps.world.entity_count() > 0 {
            for record in residents.release_all(deps) {
                leave_behind(record, deps);
            }
        } else if !deps.world.has_queued_mail() && deps.mail.held() == 0 {
            self.phase = Phase::Closing;
            deps.journal.request_commit();
            for (zone, taken) in deps.mail.channels_mut().close_inboxes() {
                deps.mail.send(zone, mail::Kind::CloseNotice(taken), deps.cx, deps.journal);
            }
        }
    }

    pub fn on_name_freed(&mut self, freed: bool, cx: &Context) {
        self.free_name_us = (!freed).then_some(cx.now_us() + RETRY_US);
    }

    pub fn on_deleted(&mut self, deleted: bool, persistence: &mut Persistence, cx: &mut Context) {
        if deleted {
            cx.counts.add(Count::InstanceClosed, (!persistence.has_ended()).into());
            persistence.end(Ending::Closed, cx);
        } else {
            self.delete_us = Some(cx.now_us() + RETRY_US);
        }
    }

    pub(super) fn check_invariants(&self) {
        assert!(
            !self.is_being_deleted() || !self.takes_mail(),
            "only a closing instance is deleted"
        );
        assert!(self.stranded.is_empty() || !self.is_open(), "an open instance runs its entities");
    }
}

/// Mails an entity to the relay. That zone gives the game one tick to dispose of it.
fn leave_behind(record: EntityRecord, deps: &mut ResidentDeps<'_>) {
    let handoff = mail::Kind::Handoff(EntityRecord { left_behind: true, ..record });
    deps.mail.send(deps.cx.relay(), handoff, deps.cx, deps.journal);
}
