//! An instance's lifecycle.
//!
//! 1. It is *open* until its last player leaves, or until it is lost in a crash.
//! 2. It is then *over*. It frees its name, sends home every player who is in it or comes, and mails its
//!    calls and its durable entities to its relay. That runs no game code, so a lost instance can do it.
//! 3. With nothing left in it, it is *closing*. It takes no more mail, and sends each zone that it has
//!    dealt with a close notice, which says how much of that zone's mail it took.
//! 4. When all have acknowledged their notices, the store deletes it.
//!
//! A persistent instance stays open through a crash, and is over only when the game ends it. Each time that
//! it falls idle, it goes from open to closing with its entities left in the store. It then deletes its records
//! of other zones and is *resting*. To those zones it has closed, and its next *run* is a new instance.
//!
//! One that cannot run is over, but keeps its name and its entities. It sends its players home, keeps the
//! letters that come, and then rests too.

use prost::Message;
use zoneweave::{Instance, Mode, PlayerId, Return, Tick};
use zoneweave_engine::MAX_ENTITY_BYTES;
use zoneweave_proto::instance_head::Phase;
use zoneweave_proto::{EntityRecord, InstanceHead, mail};
use zoneweave_store::Request;

use super::recipe::InstanceRecipe;
use super::rest::Rest;
use super::slots::{Slots, send_home};
use crate::records::{self, Key};
use crate::zone::context::Context;
use crate::zone::mail::Arrival;
use crate::zone::output::{Ending, StoreCall};
use crate::zone::persistence::{CommitNumber, Journal, Persistence};
use crate::zone::residents::{ResidentDeps, ResidentTable, Residents};
use crate::zone::world::AnyWorld;
use crate::{Count, MS};

const RETRY_US: u64 = 200 * MS;
/// A persistent instance stops running after this many panics in a minute. Taking out the entities that are
/// blamed has then not helped, or would soon leave nothing.
const MAX_PANICS: usize = 8;

pub struct InstanceState {
    slots: Slots,
    phase: Phase,
    /// The commit that stores the phase.
    phase_commit: CommitNumber,
    /// Only a persistent instance has it, until the game ends the instance.
    rest: Option<Rest>,
    has_map: bool,
    recent_panics: usize,
    /// The stored entities that it does not run, until they are sent out.
    stranded: Vec<EntityRecord>,
    /// When to ask the store to free its name. It is `None` while that is being asked, and once it is done.
    free_name_us: Option<u64>,
    /// When to ask the store to delete it or put it to rest, or `None` while that is being asked.
    delete_us: Option<u64>,
}

impl InstanceState {
    pub fn new(recipe: InstanceRecipe, recent_panics: usize) -> InstanceState {
        InstanceState {
            has_map: recipe.map_hash.is_some(),
            slots: Slots::new(recipe),
            phase: Phase::Open,
            phase_commit: CommitNumber::default(),
            rest: None,
            recent_panics,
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
        matches!(self.phase, Phase::Open | Phase::Over)
    }

    /// Once its entities rest: the last tick that they ran, which its commits are to state.
    pub fn rests_since(&self) -> Option<Tick> {
        self.rest.as_ref()?.last_tick()
    }

    /// Mail or an admin request has come, so a persistent instance is not idle.
    pub fn note_activity(&mut self, cx: &Context) {
        if let Some(rest) = &mut self.rest {
            rest.note_activity(cx.now_us());
        }
    }

    /// Whether the store has been asked to delete the instance or put it to rest. That may overtake a
    /// commit, which is then refused.
    pub fn is_being_deleted(&self) -> bool {
        self.delete_us.is_none()
    }

    pub fn has_secrets(&self) -> bool {
        self.slots.has_secrets()
    }

    /// `whole` says that the commit holds all of the instance, for another node to go on from.
    pub fn head(&self, whole: bool, cx: &Context) -> InstanceHead {
        InstanceHead {
            phase: self.phase.into(),
            visited: self.slots.visited(),
            whole,
            rests: self.rests_since().is_some(),
            run: if self.recipe().is_persistent { cx.zone.0 } else { 0 },
        }
    }

    /// Starts an instance that has never been committed.
    pub fn begin(&mut self, deps: &mut ResidentDeps<'_>) {
        self.restore_unless_lost(InstanceHead::default(), deps);
        self.rest = (self.is_open() && self.recipe().is_persistent).then(|| self.new_rest(deps.cx));
    }

    /// Goes on from the last commit, which was made at `tick`.
    pub fn restore(&mut self, head: InstanceHead, tick: Tick, deps: &mut ResidentDeps<'_>) {
        if !self.recipe().is_persistent {
            return self.restore_unless_lost(head, deps);
        }
        let is_new_run = head.phase() == Phase::Resting && head.run != deps.cx.zone.0;
        let head = if is_new_run { InstanceHead::default() } else { head };
        let is_open = head.phase() == Phase::Open;
        let fails = is_open && (!self.has_map || self.recent_panics >= MAX_PANICS);
        deps.cx.counts.add(Count::InstanceLost, fails.into());
        self.slots.restore(head.visited);
        self.set_phase(if fails { Phase::Over } else { head.phase() }, deps.journal);
        if is_open || head.rests {
            let mut rest = self.new_rest(deps.cx);
            if fails || head.rests {
                rest.begin(tick, deps);
            }
            if fails || head.rests || head.visited {
                rest.note_activity(deps.cx.now_us());
            }
            self.rest = Some(rest);
        }
    }

    /// If players have been in it and the last commit is not whole, it is lost.
    fn restore_unless_lost(&mut self, head: InstanceHead, deps: &mut ResidentDeps<'_>) {
        let has_failed = !self.has_map || self.recent_panics > 0;
        let lost = head.phase() == Phase::Open && (has_failed || (head.visited && !head.whole));
        self.slots.restore(head.visited);
        deps.cx.counts.add(Count::InstanceLost, lost.into());
        // The commit also clears `whole`, so that a later crash is counted as a loss.
        self.set_phase(if lost { Phase::Over } else { head.phase() }, deps.journal);
    }

    fn new_rest(&self, cx: &Context) -> Rest {
        Rest::new(cx.started_us + self.recipe().timeout_ms * MS)
    }

    fn set_phase(&mut self, phase: Phase, journal: &mut Journal) {
        (self.phase, self.phase_commit) = (phase, journal.request_commit());
    }

    /// Takes a stored entity that is not to run: it is blamed for panics, or the instance is not open.
    pub fn restore_stranded(&mut self, record: EntityRecord) {
        self.stranded.push(record);
    }

    /// Sends players home, and other entities to the relay. Those of an instance that rests stay stored.
    pub fn send_out_stranded(&mut self, deps: &mut ResidentDeps<'_>) {
        // Send small handoffs first, so that an oversized one does not block the queue.
        self.stranded.sort_by_key(EntityRecord::encoded_len);
        for record in std::mem::take(&mut self.stranded) {
            let id = records::id_from_proto(record.id);
            if id.player().is_some() {
                send_home(record, None, deps);
            } else if self.rests_since().is_some() {
                continue;
            } else if self.is_open() && record.encoded_len() > MAX_ENTITY_BYTES {
                // It would block the mail of an instance that is still in use.
                self.stranded.push(record);
                continue;
            } else {
                leave_behind(EntityRecord { suspect: self.is_open(), ..record }, deps);
            }
            deps.journal.delete(Key::Entity(id));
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

    /// Takes in a player whom a zone has sent, or an entity that is back from quarantine, or sends them back.
    pub fn receive(
        &mut self,
        arrival: Arrival,
        residents: &mut Residents,
        deps: &mut ResidentDeps<'_>,
    ) {
        if !arrival.record.suspect {
            return self.slots.receive(arrival, self.is_open(), residents, deps);
        }
        let id = records::id_from_proto(arrival.record.id);
        let may_run = self.is_open() && !residents.is_blamed(id) && !deps.world.contains(id);
        let Some(entity) = arrival.entity.filter(|_| may_run) else {
            return leave_behind(
                EntityRecord { suspect: self.rest.is_some(), ..arrival.record },
                deps,
            );
        };
        residents.admit(entity, EntityRecord { left_behind: false, ..arrival.record }, true, deps);
        deps.world.mark_dirty(id);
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
    /// deleted, and unsent ledger entries also keep it from resting. Says whether the store has deleted it,
    /// or put it to rest.
    pub fn wind_down(
        &mut self,
        recording: bool,
        has_entries: bool,
        residents: &mut Residents,
        deps: &mut ResidentDeps<'_>,
    ) -> bool {
        let (zone, epoch, now_us) = (deps.cx.zone, deps.cx.epoch, deps.cx.now_us());
        if deps.peers.instances().is_gone(zone) {
            // Unless this node asked for that, another node had taken the instance over, and counts it.
            deps.cx.counts.add(Count::InstanceClosed, self.is_being_deleted().into());
            return true;
        }
        if self.is_open() && deps.world.is_instance_ended() {
            self.rest = None;
            self.set_phase(Phase::Over, deps.journal);
            return false;
        }
        // Until its phase is stored, a crash would have a persistent instance go on.
        let is_final =
            !self.recipe().is_persistent || self.phase_commit <= deps.journal.confirmed();
        // Closing takes long if a zone is down or an outside call is slow, so the name is freed first.
        let has_ended = !self.is_open() && self.rest.is_none() && is_final;
        if has_ended && self.free_name_us.take_if(|due_us| *due_us <= now_us).is_some() {
            let request = Request::FreeName(zone, epoch, self.recipe().name.clone());
            deps.cx.ask_store(StoreCall::FreeName, request);
        }
        match (self.phase, &mut self.rest) {
            (Phase::Open | Phase::Over, Some(rest)) => {
                if rest.try_begin(residents, deps) {
                    self.send_close_notices(deps);
                }
            }
            (Phase::Open, None) => {
                let waited = now_us - deps.cx.started_us > self.recipe().timeout_ms * MS;
                if (self.slots.visited() || waited) && !Slots::any_taken(deps.world) {
                    self.set_phase(Phase::Over, deps.journal);
                }
            }
            (Phase::Over, None) => self.empty_out(residents, deps),
            (Phase::Closing | Phase::Resting, _) if has_entries => {}
            (Phase::Closing, Some(_)) => {
                if deps.mail.is_settled() {
                    // The next run has another id, so its mail is numbered anew.
                    for zone in deps.mail.channels().zones().collect::<Vec<_>>() {
                        deps.mail.channels_mut().remove(zone, deps.journal);
                    }
                    self.set_phase(Phase::Resting, deps.journal);
                }
            }
            (Phase::Closing, None) => {
                if deps.mail.channels().len() == 0 && !recording && is_final {
                    let request = Request::CloseInstance(zone, epoch, self.recipe().name.clone());
                    self.ask_to_unlist(request, deps.cx);
                }
            }
            (Phase::Resting, _) => {
                if is_final {
                    self.ask_to_unlist(Request::RestInstance(zone, epoch), deps.cx);
                }
            }
        }
        false
    }

    fn ask_to_unlist(&mut self, request: Request, cx: &mut Context) {
        if self.delete_us.take_if(|due_us| *due_us <= cx.now_us()).is_some() {
            cx.ask_store(StoreCall::CloseInstance, request);
        }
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
            self.send_close_notices(deps);
        }
    }

    fn send_close_notices(&mut self, deps: &mut ResidentDeps<'_>) {
        self.set_phase(Phase::Closing, deps.journal);
        for (zone, taken) in deps.mail.channels_mut().close_inboxes() {
            deps.mail.send(zone, mail::Kind::CloseNotice(taken), deps.cx, deps.journal);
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
        assert!(self.rests_since().is_none() || !self.is_open(), "an open instance does not rest");
    }
}

/// Mails an entity to the relay. That zone gives the game one tick to dispose of it, or quarantines a suspect.
fn leave_behind(record: EntityRecord, deps: &mut ResidentDeps<'_>) {
    let handoff = mail::Kind::Handoff(EntityRecord { left_behind: true, ..record });
    deps.mail.send(deps.cx.relay(), handoff, deps.cx, deps.journal);
}
