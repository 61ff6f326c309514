//! Runs one hook for one resident, and then notes what it did in every part of the world, or undoes it.
//!
//! Undoing a hook never loses what it was given: a letter goes back, and a wake or a timer comes again.

use zoneweave::codec::{self, MAX_DEPTH};
use zoneweave::internal::{EntityAccess, Timer};
use zoneweave::{Body, Entity, EntityId, Game, LimitError, State, Tick};

use super::World;
use super::step::confine;
use crate::dirty::Dirty;
use crate::hook::{Cause, Hook, HookCall, PlainHook, Scope};
use crate::population::{lineage_of_children, maker_if_lost};
use crate::residents::Key;
use crate::sync_test::{assert_same, outcome};
use crate::undo::Undo;
use crate::{Delivery, EntityExt, Letter, Work, timers};

/// How long a wake or a timer that was undone waits before it comes again.
const RETRY_MS: u64 = 1000;

/// The reply, if the hook was a command, or why the hook was undone.
pub(super) type HookResult<G> = Result<Option<<G as Game>::Reply>, LimitError>;

impl<G: Game> World<G> {
    /// Works out the limits of a resident's next hook. Run that hook before any other.
    #[inline]
    pub(super) fn prepare(&self, key: Key, tick: Tick) -> HookCall {
        let entity = &self.residents[key];
        let spawn_room = self.population.room(entity.id(), entity.lineage());
        let may_undo = self.has_recursive_types
            || self.effects.budget.refusal_log().has_dictated_refusals()
            || spawn_room == 0
            || !self.effects.budget.has_room_to_record()
            || !self.effects.budget.has_room_to_post(entity.id());
        let (origin, cause) = (entity.body().pos, Cause::Other);
        HookCall {
            key,
            tick,
            origin,
            seen: None,
            spawn_room,
            may_undo,
            compares_edits: false,
            cause,
        }
    }

    /// As [`run_for`](World::run_for), for a command. See [`World::take_deferred_reply`].
    pub(super) fn run_command(
        &mut self,
        id: EntityId,
        hook: Hook<'_, G>,
    ) -> Option<Result<G::Reply, LimitError>> {
        let (key, tick) = (self.residents.living(id)?, self.tick());
        self.set_dirty(key, Dirty::Changed);
        let ticket = self.tickets.next(tick);
        let call = HookCall { cause: Cause::Command(ticket), ..self.prepare(key, tick) };
        let result = self.run(&call, hook);
        self.tickets
            .set_deferred((result.is_ok() && self.effects.budget.defers_reply()).then_some(ticket));
        result.transpose()
    }

    /// Runs a hook that the zone has asked for, if the entity is here. The entity is saved even if the
    /// hook changes nothing, because its record also says that the request was handled.
    pub(super) fn run_for(&mut self, id: EntityId, hook: Hook<'_, G>) -> Option<HookResult<G>> {
        let key = self.residents.living(id)?;
        self.set_dirty(key, Dirty::Changed);
        Some(self.run(&self.prepare(key, self.tick()), hook))
    }

    pub(super) fn run_plain(&mut self, id: EntityId, hook: PlainHook<'_>) {
        self.run_for(id, Hook::Plain(hook));
    }

    /// Runs the hook for a letter, or gives the letter back if its entity cannot take it now.
    pub(super) fn deliver_here(&mut self, letter: Letter<G::Mail>) -> Option<Letter<G::Mail>> {
        self.run_overdue_timers(letter.to);
        let Some(key) = self.residents.living(letter.to).filter(|key| !self.suspends(*key)) else {
            return Some(letter);
        };
        let Letter { to, from, mail, delivery } = letter;
        let cause = if delivery == Delivery::Told { Cause::Tell } else { Cause::Other };
        let call = HookCall { cause, ..self.prepare(key, self.tick()) };
        // If the hook is undone, the mail must not be lost with it. A tell may be.
        let copy = (delivery != Delivery::Told && call.may_undo).then(|| mail.clone());
        let hook = match delivery {
            Delivery::Returned => Hook::Undeliverable { to: from, mail },
            _ => Hook::Mail { from, mail },
        };
        if !(cause == Cause::Tell && to.is_named()) {
            self.set_dirty(key, Dirty::Changed);
        }
        if self.run(&call, hook).is_err()
            && let Some(mail) = copy
        {
            if delivery == Delivery::Returned {
                self.effects.dead_letters.push(Letter { to, from, mail, delivery });
            } else {
                let back = Letter { to: from, from: to, mail, delivery: Delivery::Returned };
                self.effects.letters.push(back);
            }
        }
        None
    }

    /// Runs what fell due while a named entity's partition was down or late. Timers otherwise run last in a
    /// tick, so a bid that came after an auction's end would be read before that end.
    pub(super) fn run_overdue_timers(&mut self, id: EntityId) {
        if id.is_named()
            && let Some(key) = self.residents.living(id)
            && self.timers.due(key).is_some_and(|due| due < self.tick())
            && !self.is_throttled(id, Work::Timers)
        {
            self.wake(key, self.tick());
        }
    }

    /// Runs a resident's wake and timers, as far as they are due and a named entity has time left.
    pub(super) fn wake(&mut self, key: Key, tick: Tick) {
        if self.suspends(key) {
            return;
        }
        self.timers.start_running(key, tick);
        let entity = self.residents[key].data_mut();
        let id = entity.id;
        if !entity.marks.despawn && entity.fields.wake.at.is_some_and(|due| due <= tick) {
            self.run_wake(key, tick);
        }
        while !self.suspends(key)
            && !self.is_throttled(id, Work::Timers)
            && let Some(timer) = timers::take_due(self.residents[key].data_mut(), tick)
        {
            let call = HookCall { cause: Cause::Timer, ..self.prepare(key, tick) };
            let copy = call.may_undo.then(|| timer.mail.clone());
            if self.run(&call, Hook::Mail { from: id, mail: timer.mail }).is_err()
                && let Some(mail) = copy
            {
                let retry = Timer { due: self.retry_tick(tick), clock: timer.clock, mail };
                self.residents[key].data_mut().add_timer(retry);
                self.update_timers(key);
            }
        }
    }

    pub(super) fn retry_tick(&self, now: Tick) -> Tick {
        now + self.setting.info.ticks(RETRY_MS)
    }

    pub(super) fn run(&mut self, call: &HookCall, hook: Hook<'_, G>) -> HookResult<G> {
        self.place_on_carrier(call.key);
        let is_offline = self.residents.slot(call.key).is_none();
        let entity = &mut self.residents[call.key];
        entity.data_mut().marks.offline = is_offline;
        let (id, body_before, wake_before) =
            (entity.id(), *entity.body(), entity.data().fields.wake.at);
        let scope = Scope { setting: &self.setting, public_world: &self.public_world, call };
        let (mark, monitor) = (self.effects.mark(), self.public_world.hook_monitor());

        let call_number = monitor.enter(id, maker_if_lost(entity, &self.setting));
        let expected = self.sync_test.as_ref().map(|sync_test| {
            (hook.name(), sync_test.rehearse(&hook, &scope, entity, &self.effects))
        });
        let undo = (call.may_undo || call.compares_edits).then(|| Undo::begin(entity.data_mut()));
        let began_ns = self.stopwatch.now_ns();
        let reply = hook.run(&self.game, &scope, entity, &mut self.effects);
        let took_ns = self.stopwatch.add_since(began_ns);
        monitor.leave(call_number);
        if id.is_named() {
            let work = if call.cause == Cause::Timer { Work::Timers } else { Work::Mail };
            self.throttle.charge(id, work, took_ns);
        }

        if let Some((name, expected)) = expected {
            let actual = outcome(reply.clone(), Some(entity), &self.effects, mark);
            assert_same(name, Some(id), &actual, &*expected);
        }
        let mut undo_reason = self.effects.budget.undo_reason();
        if let Some(undo) = undo {
            let is_reply_shallow = reply.as_ref().is_none_or(|reply| reply.nests_within(MAX_DEPTH));
            if call.may_undo && !(undo.are_changes_shallow(entity.data()) && is_reply_shallow) {
                undo_reason = Some(LimitError::TooDeep);
            }
            if let Some(why) = undo_reason {
                undo.roll_back(entity.data_mut());
                self.effects.truncate(mark);
                self.effects.note_undone(id, why);
            } else {
                if call.compares_edits && !undo.are_edits_real(entity.data()) {
                    entity.data_mut().marks.edited = false;
                }
                undo.commit(entity.data_mut());
            }
        }
        for child in &mut self.effects.spawned[mark.spawned..] {
            let lineage = lineage_of_children(entity);
            child.data_mut().lineage = Some(lineage);
            self.population.add(lineage);
        }
        self.note_changes(call, body_before, wake_before);
        let Some(why) = undo_reason else { return Ok(reply) };
        if let Some(reply) = reply {
            codec::discard(reply);
        }
        Err(why)
    }

    /// Changes an entity in the running tick, for a test, and says whether it is here. A wake or a timer
    /// that this makes due runs in the same tick. It is not logged, so the op log must be off.
    pub fn edit(&mut self, id: EntityId, edit: impl FnOnce(&mut Entity<G>)) -> bool {
        assert!(!self.op_log.is_on(), "a copy of this world could not repeat the edit");
        let Some(key) = self.residents.living(id) else { return false };
        let body_before = *self.residents[key].body();
        edit(&mut self.residents[key]);
        let wake = self.residents[key].data().fields.wake.at;
        self.note_changes(&self.prepare(key, self.tick()), body_before, wake);
        true
    }

    /// Corrects what a hook may not do to its entity, and brings the indexes up to date.
    #[inline]
    fn note_changes(&mut self, call: &HookCall, body_before: Body, wake_before: Option<Tick>) {
        let entity = self.residents[call.key].data_mut();
        let (fields, is_named) = (&mut entity.fields, entity.id.is_named());
        if is_named {
            fields.body = body_before;
        }
        if fields.instance_link.is_some() {
            self.members.insert(entity.id);
        }
        let inside = confine(self.setting.info.layout().bounds(), body_before, &mut fields.body);
        self.effects.refused.positions += u64::from(!inside);
        if fields.wake.at != wake_before {
            // A wake set for now or earlier would otherwise let one entity hold up the tick.
            fields.wake.at = fields.wake.at.map(|due| due.max(call.tick + 1));
        }
        if std::mem::take(&mut entity.marks.changed) | std::mem::take(&mut entity.marks.edited) {
            if is_named {
                self.effects.named_changed.push(entity.id);
            }
            // A tell may be lost anyway, so what it does to a named entity can wait for a later commit.
            let may_lag = is_named && call.cause == Cause::Tell && !self.effects.budget.must_save();
            self.set_dirty(call.key, if may_lag { Dirty::Moved } else { Dirty::Changed });
        }
        self.update_timers(call.key);
        self.touched.touch(call.key);
    }
}
