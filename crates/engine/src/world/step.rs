//! One tick of a world, in the order in which a zone makes the calls. This file chooses which hooks
//! run, and `hooks.rs` runs them.

use std::sync::Arc;

use zoneweave::internal::{BodyExt, EntityAccess, Life, spawn_fields};
use zoneweave::{Body, Entity, EntityId, Game, LimitError, Login, Rect, Tick, Vec3};

use super::World;
use super::rides::published_body;
use crate::dirty::Dirty;
use crate::effects::ConcealedSpawns;
use crate::hook::{Hook, HookCall, PlainHook};
use crate::op_log::Op;
use crate::quota::{Holder, Quota};
use crate::residents::Key;
use crate::sync_test::assert_same;
use crate::{Backlog, Delivery, EntityExt, Letter, SubTick, Work, timers};

/// The most ticks that an entity which is not a player makes up for after a handoff.
const MAX_CATCH_UP_TICKS: u64 = 8;

/// Stops a body where it was before, if it has left the world. Says whether it had stayed inside.
#[inline]
pub(super) fn confine(bounds: Rect, before: Body, body: &mut Body) -> bool {
    let inside = bounds.contains(body.pos);
    if !inside {
        *body = before;
        body.vel = Vec3::ZERO;
    }
    inside
}

impl<G: Game> World<G> {
    /// Starts a tick, in which at most `room` letters may be sent. Ghosts are updated next, and
    /// then [`deliver_queue`](World::deliver_queue) is called.
    pub fn begin(&mut self, tick: Tick, room: usize) {
        self.begin_server_only(tick, room);
        self.log(Op::Begin { gap: tick.since(self.tick()), room: room as u64 });
        // Skipped ticks are not game time.
        let skipped = tick.since(self.tick() + 1);
        if skipped > 0 && self.counts_game_time() {
            for key in self.residents.keys() {
                if timers::delay_game_time(
                    &mut self.residents[key].data_mut().fields.timers,
                    skipped,
                ) {
                    self.set_dirty(key, Dirty::Changed);
                    self.update_timers(key);
                }
            }
        }
        self.throttle.advance(skipped + 1);
        self.solids.begin(&*self.game, &self.public_world);
        self.public_world.begin(tick);
        self.effects.begin(room.saturating_sub(self.queue.len()));
        self.effects.telemetry.begin(tick.0 / u64::from(self.setting.info.tick_rate_hz()));
    }

    /// After [`begin`](World::begin), and in place of its `room`: shares out what is left of the
    /// zone's room for mail and for calls, given what the zone has yet to deliver.
    pub fn share_outbox(&mut self, mail: Backlog, calls: Backlog) {
        let (mail, calls) = self.share_server_only_outbox(mail, calls);
        let holder = |id| Holder { id, founder: self.founder_of(id) };
        let mut outbox = Quota::of_backlog(&mail, &holder);
        for letter in &self.queue {
            if letter.delivery == Delivery::Sent {
                outbox.charge(holder(letter.from), 0);
            }
        }
        let for_calls = Quota::of_backlog(&calls, &holder);
        self.effects.budget.share_outbox(outbox, for_calls);
        self.log(Op::Outbox { mail, calls });
    }

    /// After each [`begin`](World::begin) in a zone of the grid, says how far hooks see, and how far
    /// past its border the zone has ghosts.
    pub fn limit_reach(&mut self, reach_mm: i32, band_mm: i32) {
        self.log(Op::Reach { reach_mm, band_mm });
        if self.public_world.reach_mut().limit(&self.setting, reach_mm, band_mm) {
            for key in self.residents.keys() {
                self.update_bounds(key);
            }
        }
    }

    /// Lets an entity's hooks run in this tick, even where it would be suspended.
    pub fn exempt_from_suspension(&mut self, id: EntityId) {
        self.log(Op::Exempt(id));
        self.public_world.reach_mut().exempt(id);
    }

    /// After [`begin`](World::begin), keeps this tick's concealed spawns from changing others' ids.
    pub fn conceal_spawns(&mut self) {
        self.log(Op::ConcealSpawns);
        self.effects.conceal_spawns(self.tick(), ConcealedSpawns::ByGame(Arc::clone(&self.game)));
    }

    /// Makes a player's entity, which is then to be admitted.
    pub fn create(&mut self, login: &Login) -> Entity<G> {
        let (id, stepped) = (login.player.into(), self.tick() - 1);
        self.public_world.hook_monitor().watch(id, || {
            let mut fields = spawn_fields(self.game.create(login));
            if let Some(sync_test) = &self.sync_test {
                assert_same(
                    "create",
                    Some(id),
                    &fields,
                    &spawn_fields(sync_test.game().create(login)),
                );
            }
            (fields.life, fields.stepped) = (Life::Durable, stepped);
            self.effects.make(id, fields)
        })
    }

    /// Takes in an entity that is not here. An entity that is not `visible` only gets mail.
    ///
    /// If it is at most `max_behind` ticks behind, it makes them up: a player by the inputs given next,
    /// and any other entity now.
    pub fn admit(&mut self, mut entity: Entity<G>, visible: bool, max_behind: u64) {
        if let Some(avatar) = entity.data_mut().avatar.take() {
            return self.admit_with_avatar(entity, *avatar, visible, max_behind);
        }
        let (id, last) = (entity.id(), self.tick() - 1);
        let fields = &mut entity.data_mut().fields;
        if self.op_log.is_on() {
            self.log(Op::Admit { id, fields: Box::new(fields.clone()), visible, max_behind });
        }
        let is_player = id.player().is_some();
        let max_behind = if is_player { max_behind } else { max_behind.min(MAX_CATCH_UP_TICKS) };
        let mut delayed = false;
        if !(last - max_behind..=last).contains(&fields.stepped) {
            delayed = timers::delay_game_time(&mut fields.timers, last.since(fields.stepped));
            fields.stepped = last;
        }
        let first = fields.stepped + 1;
        if let Some(lineage) = entity.lineage() {
            self.population.add(lineage);
        }
        let key = self.insert(entity, visible);
        if delayed {
            self.set_dirty(key, Dirty::Changed);
        }
        self.run_overdue_timers(id);
        if !is_player {
            for tick in first.0..=last.0 {
                self.drift(key, Tick(tick));
                self.wake(key, Tick(tick));
                self.publish(key);
            }
            self.drifting.push(id);
        }
    }

    /// Tells the game that a player's body has entered the world.
    pub fn joined(&mut self, id: EntityId) {
        self.log(Op::Joined(id));
        self.run_plain(id, PlainHook::Joined);
    }

    /// Tells the game that a player has a client, or no longer has one.
    pub fn set_connected(&mut self, id: EntityId, connected: bool) {
        if let Some(server_only) = self.server_only_with(id) {
            return server_only.set_connected(id, connected);
        }
        self.log(Op::Presence(id, connected));
        self.run_plain(id, if connected { PlainHook::Connected } else { PlainHook::Disconnected });
    }

    /// Delivers the letters that entities here sent each other in the last tick.
    pub fn deliver_queue(&mut self) {
        self.log(Op::Queue);
        let mut queue = std::mem::take(&mut self.queue);
        for letter in queue.drain(..) {
            if let Some(undelivered) = self.deliver_here(letter) {
                self.effects.letters.push(undelivered);
            }
        }
        self.queue = queue;
    }

    /// Delivers a letter, or gives it back if its entity is not here or is suspended.
    pub fn deliver(&mut self, letter: Letter<G::Mail>) -> Option<Letter<G::Mail>> {
        match self.server_only_with(letter.to) {
            Some(server_only) => server_only.deliver(letter),
            None => self.log_and_deliver_here(letter),
        }
    }

    pub(super) fn log_and_deliver_here(
        &mut self,
        letter: Letter<G::Mail>,
    ) -> Option<Letter<G::Mail>> {
        if self.op_log.is_on() {
            self.log(Op::Deliver(letter.clone()));
        }
        self.deliver_here(letter)
    }

    /// Carries out a command, if the player is here. An error says why it was undone.
    pub fn command(
        &mut self,
        id: EntityId,
        command: G::Command,
    ) -> Option<Result<G::Reply, LimitError>> {
        if !self.is_for_avatar(id, &command)
            && let Some(server_only) = self.server_only_with(id)
        {
            return server_only.command(id, command);
        }
        if self.op_log.is_on() {
            self.log(Op::Command(id, command.clone()));
        }
        self.run_command(id, Hook::Command(command))
    }

    /// Applies a player's input for this tick, or for one that they have yet to make up. `seen` is the
    /// time at which their client drew the others, for lag compensation.
    pub fn input(&mut self, id: EntityId, tick: Tick, input: &G::Input, seen: Option<SubTick>) {
        let Some(key) = self.residents.living(id) else { return };
        if self.op_log.is_on() {
            let lag = seen.map(|seen| SubTick::of(tick).0.saturating_sub(seen.0));
            self.log(Op::Input { id, behind: self.tick().since(tick), input: input.clone(), lag });
        }
        let before = *self.residents[key].body();
        self.move_player(key, (tick, seen), input);
        // `act` cannot wait for a handoff, so after a teleport it looks around the old position.
        let body = self.residents[key].body();
        let origin = if body.warps == before.warps { body.pos } else { before.pos };
        _ = self.run(&HookCall { origin, seen, ..self.prepare(key, tick) }, Hook::Act(input));
        if tick < self.tick() {
            self.publish(key);
        }
    }

    /// Carries out a command from the studio's backend, if the entity is here.
    pub fn backend_command(
        &mut self,
        id: EntityId,
        command: G::Command,
    ) -> Option<Result<G::Reply, LimitError>> {
        if let Some(server_only) = self.server_only_with(id) {
            return server_only.backend_command(id, command);
        }
        if self.op_log.is_on() {
            self.log(Op::BackendCommand(id, command.clone()));
        }
        self.run_command(id, Hook::BackendCommand(command))
    }

    /// Teleports an entity for an operator. Says whether the entity is here and the position is inside
    /// the world.
    pub fn teleport(&mut self, id: EntityId, pos: Vec3) -> bool {
        self.log(Op::Teleport(id, pos));
        self.setting.info.layout().bounds().contains(pos)
            && self.run_for(id, Hook::Plain(PlainHook::Teleport(pos))).is_some()
    }

    /// Tells the game that a player's body is about to leave the world.
    pub fn left(&mut self, id: EntityId) {
        self.log(Op::Left(id));
        self.run_plain(id, PlainHook::Left);
    }

    /// Ends the tick: drift, timers, spawns and despawns. The public world then shows the result, and
    /// letters between entities here are queued for the next tick.
    pub fn finish(&mut self) {
        self.log(Op::Finish);
        self.finish_without_queue();
        let mut letters = std::mem::take(&mut self.effects.letters);
        let mut queue = std::mem::take(&mut self.queue);
        for letter in letters.extract_if(.., |letter| self.is_local(letter)) {
            queue.push(letter);
        }
        (self.effects.letters, self.queue) = (letters, queue);
        self.op_log.insert_refusals(self.effects.budget.refusal_log().refused());
    }

    /// As [`finish`](World::finish), but every letter stays in the effects, in the order of sending, for
    /// the caller to deliver. It is not logged, so only a world with no op log may call it directly.
    pub fn finish_without_queue(&mut self) {
        let tick = self.tick();
        while let Some(id) = self.drifting.pop() {
            // An entity that left and came straight back is listed twice.
            if let Some(key) = self.residents.living(id)
                && self.residents[key].stepped() < tick
            {
                self.drift(key, tick);
            }
        }
        self.wake_sleepers(tick);
        self.run_timers(tick);
        self.insert_spawned();
        while let Some(key) = self.touched.pop() {
            self.settle(key, tick);
        }
        self.carry_riders(tick);
        // An entity that sleeps while it waits for its handoff is still in a running zone. Without this,
        // its next zone would take the wait for time away, and delay its timers.
        for id in self.out_of_bounds.ids() {
            if id.player().is_none() {
                let key = self.residents.key_of(id).expect("only residents are out of bounds");
                self.residents[key].ran_until(tick);
            }
        }
        sort_ids(&mut self.effects.despawned);
        self.public_world.finish();
        self.solids.finish(&*self.game, &self.public_world);
    }

    /// Makes residents of what has been spawned in this tick so far.
    pub(super) fn insert_spawned(&mut self) {
        let mut spawned = std::mem::take(&mut self.effects.spawned);
        for mut entity in spawned.drain(..) {
            entity.data_mut().fields.stepped = self.tick();
            let key = self.insert(entity, true);
            self.set_dirty(key, Dirty::Changed);
        }
        self.effects.spawned = spawned;
    }

    /// Whether a letter can wait in this world's queue, rather than go to the zone for routing.
    fn is_local(&self, letter: &Letter<G::Mail>) -> bool {
        if letter.delivery == Delivery::Call || letter.to.is_named() || self.is_spectator(letter.to)
        {
            return false;
        }
        let Some(key) = self.residents.key_of(letter.to) else { return false };
        // A tell arrives on the next tick or never, so it cannot wait for a suspended entity.
        letter.delivery != Delivery::Told || !self.suspends(key)
    }

    fn run_timers(&mut self, tick: Tick) {
        while let Some((due, id)) = self.timers.pop_due(tick) {
            // A cancelled entry must not decide the order of waking: a restored world lacks it.
            if let Some(key) = self.residents.living(id)
                && self.timers.due(key) == Some(due)
            {
                if self.suspends(key) || self.is_throttled(id, Work::Timers) {
                    self.timers.postpone(due, id);
                } else {
                    self.wake(key, tick);
                }
            }
        }
        self.timers.finish_tick(self.residents.count());
    }

    fn drift(&mut self, key: Key, tick: Tick) {
        if self.halt_for_ground(key, tick) {
            return;
        }
        if self.residents[key].data().carrier().is_some() {
            return self.drift_aboard(key, tick);
        }
        let fields = &mut self.residents[key].data_mut().fields;
        let before = fields.body;
        (fields.body, fields.stepped) = (before.after(1), tick);
        let inside = confine(self.setting.info.layout().bounds(), before, &mut fields.body);
        if fields.body != before {
            // See `save_drift_in_sight`.
            self.set_dirty(key, if inside { Dirty::Unsaved } else { Dirty::Moved });
        }
        self.touched.touch(key);
    }

    /// Records a resident's body and public state in the public world.
    pub(super) fn publish(&mut self, key: Key) {
        let (slot, entity) = (self.residents.slot(key), &mut self.residents[key]);
        let body = slot.map(|_| {
            published_body((&*self.game, &self.setting), &self.public_world, entity, slot)
        });
        let entity = entity.data_mut();
        let public = std::mem::take(&mut entity.marks.public).then_some(&entity.fields.public);
        if let Some((slot, body)) = slot.zip(body) {
            self.public_world.update(slot, entity.fields.stepped, body, public);
        }
    }

    /// Ends the tick for a resident that has moved or run a hook in it.
    fn settle(&mut self, key: Key, tick: Tick) {
        let entity = self.residents[key].data_mut();
        let (id, despawn) = (entity.id, entity.marks.despawn);
        if id.player().is_none() {
            entity.fields.stepped = tick;
            if entity.fields.body.vel != Vec3::ZERO {
                self.drifting.push(id);
            }
        }
        self.note_ride(key);
        self.update_bounds(key);
        self.update_sleeper(key);
        self.publish(key);
        if despawn {
            self.remove(id, false);
            self.effects.despawned.push(id);
        }
    }
}

/// Not generic, so that the sort is not compiled again for each game.
fn sort_ids(ids: &mut [EntityId]) {
    ids.sort_unstable();
}
