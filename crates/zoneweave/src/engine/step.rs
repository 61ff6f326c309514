//! One tick of a world. Each hook of the game is chosen here, and run by `hook.rs`.

use std::cmp::Reverse;

use super::effects::{Mark, Quotas};
use super::op_log::Op;
use super::sync_test::assert_same;
use super::world::Dirty;
use super::{Backlog, Delivery, Holder, Letter, Quota, SubTick, World};
use crate::codec::{self, MAX_DEPTH};
use crate::entity::Life;
use crate::{Body, Entity, EntityId, Game, LimitError, Login, Rect, Rng, Site, State, Tick, Vec3};

/// The most ticks that an entity which is not a player makes up for after a handoff.
const MAX_CATCH_UP_TICKS: u64 = 8;
/// How long a wake or a timer that was undone waits before it comes again.
const RETRY_MS: u64 = 1000;

/// Moves a player by one input, as the server and the client both must. Returns false if the game
/// left the world and was put back.
pub fn advance<G: Game>(
    (game, bounds): (&G, Rect),
    tick: Tick,
    (body, predicted): (&mut Body, &mut G::Predicted),
    input: &G::Input,
) -> bool {
    let before = *body;
    game.predict(tick, body, predicted, input);
    confine(bounds, before, body)
}

pub(super) fn confine(bounds: Rect, before: Body, body: &mut Body) -> bool {
    let inside = bounds.contains(body.pos);
    if !inside {
        *body = Body { vel: Vec3::ZERO, ..before };
    }
    inside
}

impl<G: Game> World<G> {
    /// Starts a tick, in which at most `room` letters may be sent. Ghosts are updated next, and
    /// then [`deliver_queue`](World::deliver_queue) is called.
    pub fn begin(&mut self, tick: Tick, room: usize) {
        let gap = tick.since(self.tick());
        self.begin_outside(tick, room);
        self.log(|| Op::Begin { gap, room: room as u64 });
        // Skipped ticks are not game time.
        let skipped = tick.since(self.tick() + 1);
        if skipped > 0 && self.counts_game_time() {
            for key in self.residents.iter().map(|(key, _)| key).collect::<Vec<_>>() {
                if self.residents[key].entity.delay_game_timers(skipped) {
                    self.note(key, Dirty::Changed);
                    self.queue_timer(key);
                }
            }
        }
        self.public_world.begin(tick);
        self.effects.quotas = Quotas::new(room.saturating_sub(self.queue.len()));
        self.effects.refusal_log = Default::default();
        self.effects.letters.clear();
        self.effects.events.clear();
        self.effects.despawned.clear();
        self.effects.parents.clear();
        self.effects.dead_letters.clear();
    }

    /// After [`begin`](World::begin), and in place of its `room`: shares out what is left of the
    /// zone's room for mail and for calls, given what is held outside the world.
    pub fn share_outbox(&mut self, mail: Backlog, calls: Backlog) {
        let (mail, calls) = self.share_outbox_outside(mail, calls);
        let holder = |id| Holder { id, founder: self.founder_of(id) };
        let (mut outbox, for_calls) =
            (Quota::of_backlog(&mail, holder), Quota::of_backlog(&calls, holder));
        self.queued_senders().for_each(|sender| outbox.charge(holder(sender), 0));
        (self.effects.quotas.outbox, self.effects.quotas.calls) = (outbox, Some(for_calls));
        self.log(|| Op::Outbox { mail, calls });
    }

    pub(super) fn queued_senders(&self) -> impl Iterator<Item = EntityId> {
        self.queue
            .iter()
            .filter(|letter| letter.delivery == Delivery::Sent)
            .map(|letter| letter.from)
    }

    /// Delivers the letters that entities here sent each other in the last tick.
    pub fn deliver_queue(&mut self) {
        self.log(|| Op::Queue);
        let mut queue = std::mem::take(&mut self.queue);
        for letter in queue.drain(..) {
            let undelivered = self.hand_over(letter);
            self.effects.letters.extend(undelivered);
        }
        self.queue = queue;
    }

    /// Makes the zone's first entities.
    pub fn populate(&mut self) {
        self.log(|| Op::Populate);
        let (setting, tick) = (&self.setting, self.public_world.tick());
        let rng = Rng::of(&[setting.salt, setting.zone.0.into()]);
        let populate = |game: &G, effects: &mut _| {
            game.populate(&mut Site { setting, effects, tick, rng: rng.clone() });
        };
        let again = self.sync_test.as_deref().map(|sync_test| {
            let mut effects = self.effects.fork();
            populate(sync_test, &mut effects);
            effects.since(Mark::default())
        });
        let mark = self.effects.mark();
        populate(&self.game, &mut self.effects);
        again
            .iter()
            .for_each(|again| assert_same("populate", None, &self.effects.since(mark), again));
    }

    /// Makes a player's entity, which is then to be admitted.
    pub fn create(&mut self, login: &Login) -> Entity<G> {
        let id = login.player.into();
        let mut entity = self.public_world.hook_monitor().watch(id, || {
            let spawn = self.game.create(login);
            if let Some(sync_test) = &self.sync_test {
                assert_same("create", Some(id), &spawn.0, &sync_test.create(login).0);
            }
            self.effects.make(&self.setting, id, spawn)
        });
        (entity.fields.life, entity.fields.stepped) = (Life::Durable, self.tick() - 1);
        entity
    }

    /// Takes in an entity that is not here. One that is not `visible` only gets mail.
    ///
    /// If it is only a few ticks behind, it makes them up: a player by the inputs given next, and
    /// any other entity now.
    pub fn admit(&mut self, mut entity: Entity<G>, visible: bool, max_behind: u64) {
        if let Some(avatar) = entity.avatar.take() {
            return self.admit_with_avatar((entity, *avatar), visible, max_behind);
        }
        self.log(|| Op::Admit {
            id: entity.id,
            fields: Box::new(entity.fields.clone()),
            visible,
            max_behind,
        });
        let last = self.tick() - 1;
        let player = entity.id.player().is_some();
        let max_behind = if player { max_behind } else { max_behind.min(MAX_CATCH_UP_TICKS) };
        let mut delayed = false;
        if !(last - max_behind..=last).contains(&entity.fields.stepped) {
            delayed = entity.delay_game_timers(last.since(entity.fields.stepped));
            entity.fields.stepped = last;
        }
        let (id, first) = (entity.id, entity.fields.stepped + 1);
        if let Some(lineage) = entity.lineage {
            self.population.add(lineage);
        }
        let key = self.insert(entity, visible);
        if delayed {
            self.note(key, Dirty::Changed);
        }
        if !player {
            for tick in (first.0..=last.0).map(Tick) {
                self.drift(key, tick);
                self.wake(key, tick);
                self.publish(key);
            }
            self.drifting.push(id);
        }
    }

    /// Tells the game that a player's body has entered the world.
    pub fn joined(&mut self, id: EntityId) {
        self.log(|| Op::Joined(id));
        self.hook((id, "joined"), |game, zone, me| game.joined(zone, me));
    }

    /// Tells the game that a player's body is about to leave the world.
    pub fn left(&mut self, id: EntityId) {
        self.log(|| Op::Left(id));
        self.hook((id, "left"), |game, zone, me| {
            me.marks.resting = true;
            game.left(zone, me);
        });
    }

    /// Carries out a command, if the player is here. An error says why it was undone.
    pub fn command(
        &mut self,
        id: EntityId,
        command: G::Command,
    ) -> Option<Result<G::Reply, LimitError>> {
        if let Some(outside) = self.outside_for(id, &command) {
            return outside.command(id, command);
        }
        self.log(|| Op::Command(id, command.clone()));
        self.hook((id, "command"), |game, zone, me| game.command(zone, me, command))
    }

    /// Carries out a command from the studio's backend, if the player is here.
    pub fn backend_command(
        &mut self,
        id: EntityId,
        command: G::Command,
    ) -> Option<Result<G::Reply, LimitError>> {
        if let Some(outside) = self.outside_with(id) {
            return outside.backend_command(id, command);
        }
        self.log(|| Op::BackendCommand(id, command.clone()));
        self.hook((id, "backend_command"), |game, zone, me| game.backend_command(zone, me, command))
    }

    /// Teleports an entity at an operator's wish, and says whether it is here and the place exists.
    pub fn teleport(&mut self, id: EntityId, pos: Vec3) -> bool {
        self.log(|| Op::Teleport(id, pos));
        self.setting.info.layout().bounds().contains(pos)
            && self.hook((id, "teleport"), |_, _, me| me.body_mut().teleport(pos)).is_some()
    }

    /// Delivers a letter, or gives it back if its entity is not here or is suspended.
    pub fn deliver(&mut self, letter: Letter<G::Mail>) -> Option<Letter<G::Mail>> {
        if let Some(outside) = self.outside_with(letter.to) {
            return outside.deliver(letter);
        }
        self.log(|| Op::Deliver(letter.clone()));
        self.hand_over(letter)
    }

    pub(super) fn hand_over(&mut self, letter: Letter<G::Mail>) -> Option<Letter<G::Mail>> {
        let Some(key) = self.living(letter.to).filter(|key| !self.suspends(*key)) else {
            return Some(letter);
        };
        let spare =
            (letter.delivery != Delivery::Told && self.may_undo(key)).then(|| letter.clone());
        let Letter { to, from, mail, delivery } = letter;
        let outcome = self.hook((to, "mail"), |game, zone, me| match delivery {
            Delivery::Returned => game.undeliverable(zone, me, from, mail),
            _ => game.mail(zone, me, from, mail),
        });
        if let (Some(Err(_)), Some(letter)) = (outcome, spare) {
            if delivery == Delivery::Returned {
                self.effects.dead_letters.push(letter);
            } else {
                let back = Letter { to: from, from: to, delivery: Delivery::Returned, ..letter };
                self.effects.letters.push(back);
            }
        }
        None
    }

    /// Applies a player's input for this tick, or for one that they have yet to make up.
    pub fn input(&mut self, id: EntityId, tick: Tick, input: &G::Input, seen: Option<SubTick>) {
        let Some(key) = self.living(id) else { return };
        let behind = self.tick().since(tick);
        self.log(|| {
            let lag = seen.map(|seen| SubTick::of(tick).0.saturating_sub(seen.0));
            Op::Input { id, behind, input: input.clone(), lag }
        });
        let fields = &mut self.residents[key].entity.fields;
        let before = fields.body;
        self.scratch.copy_from(&fields.predicted);
        let map = (&*self.game, self.setting.info.layout().bounds());
        let own = (&mut fields.body, &mut fields.predicted);
        let predict = || self.stopwatch.time(|| advance(map, tick, own, input));
        let inside = self.public_world.hook_monitor().watch(id, predict);
        self.effects.refused.positions += u64::from(!inside);
        if let Some(sync_test) = &self.sync_test {
            let mut again = (before, self.scratch.clone());
            advance((&**sync_test, map.1), tick, (&mut again.0, &mut again.1), input);
            assert_same("predict", Some(id), &(fields.body, fields.predicted.clone()), &again);
        }
        if self.recursive && !fields.predicted.nests_within(MAX_DEPTH) {
            codec::discard(std::mem::replace(&mut fields.predicted, self.scratch.clone()));
            self.effects.refused.note_undone(id, LimitError::TooDeep);
        }
        fields.stepped = tick;
        // `act` cannot wait for a handoff, so after a teleport it still sees what `predict` left behind.
        let origin = if fields.body.warps == before.warps { fields.body.pos } else { before.pos };
        if fields.body != before || fields.predicted != self.scratch {
            self.note(key, Dirty::Moved);
        }
        _ = self.run_from(origin, (key, "act"), (tick, seen), |game, zone, me| {
            game.act(zone, me, input)
        });
        if tick < self.tick() {
            self.publish(key);
        }
    }

    /// Ends the tick: drift, timers, spawns and despawns. Then the scene shows its result.
    pub fn finish(&mut self) {
        self.log(|| Op::Finish);
        let tick = self.tick();
        while let Some(id) = self.drifting.pop() {
            // An entity that left and came straight back is listed twice.
            if let Some(key) = self.living(id)
                && self.residents[key].entity.fields.stepped < tick
            {
                self.drift(key, tick);
            }
        }
        self.run_timers(tick);
        let mut spawned = std::mem::take(&mut self.effects.spawned);
        for mut entity in spawned.drain(..) {
            entity.fields.stepped = tick;
            let key = self.insert(entity, true);
            self.note(key, Dirty::Changed);
        }
        self.effects.spawned = spawned;
        while let Some(key) = self.touched.pop() {
            self.settle(key, tick);
        }
        // One that sleeps while it waits for its handoff must not arrive as if it had been away.
        for id in self.out_of_bounds.iter().filter(|id| id.player().is_none()) {
            self.residents[self.keys[id]].entity.ran_until(tick);
        }
        self.effects.despawned.sort_unstable();
        let mut letters = std::mem::take(&mut self.effects.letters);
        let mut queue = std::mem::take(&mut self.queue);
        queue.extend(letters.extract_if(.., |letter| match letter.delivery {
            Delivery::Call => false,
            _ if self.is_unshared(letter.to) => false,
            // A tell arrives on the next tick or never.
            Delivery::Told => self.keys.get(&letter.to).is_some_and(|key| !self.suspends(*key)),
            Delivery::Sent | Delivery::Returned => self.keys.contains_key(&letter.to),
        }));
        (self.effects.letters, self.queue) = (letters, queue);
        self.public_world.finish();
        self.log_refusals();
    }

    fn run_timers(&mut self, tick: Tick) {
        let mut put_off = Vec::new();
        while let Some(&Reverse((due, id))) = self.timers.peek()
            && due <= tick
        {
            self.timers.pop();
            // A cancelled entry must not decide the order of waking: a restored world lacks it.
            if let Some(key) = self.living(id)
                && self.residents[key].queued == Some(due)
            {
                if self.suspends(key) {
                    put_off.push(Reverse((due, id)));
                } else {
                    self.wake(key, tick);
                }
            }
        }
        self.timers.extend(put_off);
        if self.timers.len() > 2 * self.residents.len() + 64 {
            let queued =
                self.residents.iter().map(|(_, r)| Some(Reverse((r.queued?, r.entity.id))));
            self.timers = queued.flatten().collect();
        }
    }

    fn wake(&mut self, key: usize, tick: Tick) {
        if self.suspends(key) {
            return;
        }
        let resident = &mut self.residents[key];
        let entity = &mut resident.entity;
        resident.queued.take_if(|due| *due <= tick);
        if !entity.marks.despawn && entity.fields.wake.is_some_and(|due| due <= tick) {
            entity.fields.wake = None;
            match self.run((key, "wake"), (tick, None), |game, zone, me| game.wake(zone, me)) {
                Ok(()) => self.note(key, Dirty::Changed),
                // The store still has the wake as due, so there is nothing to save.
                Err(_) => {
                    self.residents[key].entity.fields.wake = Some(self.retry_tick(tick));
                    self.queue_timer(key);
                }
            }
        }
        while !self.suspends(key)
            && let Some((clock, mail)) = self.residents[key].entity.take_due_timer(tick)
        {
            let spare = self.may_undo(key).then(|| mail.clone());
            let outcome = self.run((key, "mail"), (tick, None), |game, zone, me| {
                game.mail(zone, me, me.id, mail)
            });
            if let (Err(_), Some(mail)) = (outcome, spare) {
                let due = self.retry_tick(tick);
                self.residents[key].entity.add_timer(due, clock, mail);
                self.queue_timer(key);
            }
        }
    }

    fn retry_tick(&self, now: Tick) -> Tick {
        now + self.setting.info.ticks(RETRY_MS)
    }

    fn drift(&mut self, key: usize, tick: Tick) {
        let fields = &mut self.residents[key].entity.fields;
        let before = fields.body;
        (fields.body, fields.stepped) = (before.after(1), tick);
        confine(self.setting.info.layout().bounds(), before, &mut fields.body);
        if fields.body != before {
            self.note(key, Dirty::Moved);
        }
        self.touch(key);
    }

    fn publish(&mut self, key: usize) {
        let resident = &mut self.residents[key];
        let Entity { fields, marks, .. } = &mut resident.entity;
        let public = std::mem::take(&mut marks.public).then_some(&fields.public);
        if let Some(slot) = resident.slot {
            self.public_world.update(slot, fields.stepped, fields.body, public);
        }
    }

    fn settle(&mut self, key: usize, tick: Tick) {
        let resident = &mut self.residents[key];
        resident.touched = false;
        let Entity { id, fields, marks, .. } = &mut resident.entity;
        let (id, despawn) = (*id, marks.despawn);
        if id.player().is_none() {
            fields.stepped = tick;
            self.drifting.extend((fields.body.vel != Vec3::ZERO).then_some(id));
        }
        self.update_bounds(key);
        self.publish(key);
        if despawn {
            self.remove(id, false);
            self.effects.despawned.push(id);
        }
    }

    pub(super) fn update_bounds(&mut self, key: usize) {
        let resident = &mut self.residents[key];
        let (id, fields) = (resident.entity.id, &resident.entity.fields);
        let kept = match fields.life {
            Life::Fleeting => self.public_world.reach.keeps_fleeting(fields.body.pos),
            Life::Durable | Life::Transient => self.keep.contains(fields.body.pos),
        };
        let out_of_bounds = !kept && resident.slot.is_some();
        if std::mem::replace(&mut resident.out_of_bounds, out_of_bounds) != out_of_bounds {
            if out_of_bounds {
                self.out_of_bounds.insert(id)
            } else {
                self.out_of_bounds.remove(&id)
            };
        }
    }
}
