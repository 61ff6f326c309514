//! What a hook can do beyond its own entity.

use crate::codec;
use crate::engine::{
    Audience, Delivery, Effects, Emitted, Holder, Letter, PublicWorld, Setting, SubTick,
};
use crate::limits::{self, MAX_ENTITY_BYTES, MAX_VALUE_BYTES};
use crate::{
    Entity, EntityId, Game, LimitError, Other, Rect, Rng, Spawn, Surroundings, Tick, Vec3,
    WorldInfo, ZoneId, undo,
};

/// The fastest that an entity may move, in millimetres a millisecond, and still be found in the past.
const MAX_SPEED_MM_PER_MS: u64 = 50;

/// A hook that spawns more than this is taken to be in an endless loop.
const MAX_SPAWNS_PER_HOOK: usize = 1 << 20;

/// Why mail was not sent. Refuse the action.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SendError {
    /// Too much of this entity's mail is undelivered: 1,024 letters by default, or 4 while the zone holds
    /// 8,192. A letter counts once more for each 16 KiB. Calls are counted apart, with the same limits.
    /// Goods that came by mail cannot be refused: keep them in `me`, and send them from a later hook.
    #[error("the zone's outbox is full")]
    OutboxFull,
    /// It would take over 1 MiB when saved.
    #[error("mail is at most {MAX_VALUE_BYTES} bytes")]
    TooLarge,
    /// Its lists, arrays, maps, options and boxes nest over 256 deep.
    #[error("{}", LimitError::TooDeep)]
    TooDeep,
}

/// What one hook may spawn, and which limits it has passed.
#[derive(Clone, Copy)]
pub(crate) struct Budget {
    /// How many it could spawn when it began.
    spawn_room: usize,
    spawned: usize,
    /// Why it is to be undone.
    pub fatal: Option<LimitError>,
    /// Why a tell or an event was dropped, until the hook has been told.
    dropped: Option<LimitError>,
}

impl Budget {
    pub fn new(spawn_room: usize) -> Budget {
        Budget { spawn_room, spawned: 0, fatal: None, dropped: None }
    }
}

/// A hook's window on the world.
///
/// Other entities appear as they were at the end of the previous tick, so the order in which hooks
/// run does not change what they see, and neither does a border. A hook sees those within
/// [`Game::REACH_MM`] of where `me` stood when the hook began, and in an instance it sees all.
pub struct Zone<'a, G: Game> {
    pub(crate) setting: &'a Setting,
    pub(crate) public_world: &'a PublicWorld<G::Public>,
    pub(crate) effects: &'a mut Effects<G>,
    pub(crate) tick: Tick,
    pub(crate) me: EntityId,
    pub(crate) founder: EntityId,
    /// Where the hook's reach is measured from.
    pub(crate) origin: Vec3,
    /// What the player saw when they gave the input that is being applied.
    pub(crate) seen: Option<SubTick>,
    pub(crate) rolls: u64,
    pub(crate) rng: Option<Rng>,
    /// Whether the hook did something that must be saved together with its entity.
    pub(crate) binding: bool,
    pub(crate) budget: Budget,
}

impl<'a, G: Game> Zone<'a, G> {
    /// The tick that is being run.
    pub fn tick(&self) -> Tick {
        self.tick
    }

    /// The world's shape.
    pub fn world(&self) -> &'a WorldInfo {
        &self.setting.info
    }

    /// The time of day, in milliseconds since 1970. It follows the store's clock, so it goes back
    /// if that is set back. Measure a length of time in ticks, or with a timer.
    pub fn unix_time_ms(&self) -> u64 {
        self.setting.origin_unix_ms().saturating_add(self.setting.info.due_us(self.tick) / 1000)
    }

    /// Random numbers that clients cannot foresee, except in rollback and lockstep.
    pub fn rng(&mut self) -> &mut Rng {
        self.rng.get_or_insert_with(|| {
            let (zone, epoch, counter) = self.me.parts();
            let origin = u64::from(zone.0) << 32 | u64::from(epoch.0);
            Rng::of(&[self.setting.salt, origin, counter, self.tick.0, self.rolls])
        })
    }

    /// Another entity, if it is within [`Game::REACH_MM`].
    pub fn get(&self, id: EntityId) -> Option<Other<'a, G>> {
        self.at(None).get(id)
    }

    /// The other entities within a radius over the ground, nearest first.
    ///
    /// A circle that goes past [`Game::REACH_MM`] is cut off there, which is logged and counted.
    pub fn near(
        &self,
        center: Vec3,
        radius_mm: i32,
    ) -> impl Iterator<Item = Other<'a, G>> + use<'a, G> {
        self.at(None).near(center, radius_mm)
    }

    /// The others as they were drawn for the player when they gave the input that [`Game::act`] is
    /// applying, but at most 400 ms ago. Judge a hit against this. In other hooks, and in
    /// rollback, it is the present.
    ///
    /// A search may miss an entity that has since moved faster than 50 m/s.
    pub fn as_seen(&self) -> Surroundings<'a, G> {
        self.at(self.seen)
    }

    fn at(&self, seen: Option<SubTick>) -> Surroundings<'a, G> {
        let latest = SubTick::of(self.tick - 1);
        let oldest = SubTick::of(self.tick).before(self.setting.rewind);
        let sub_tick = seen.map_or(latest, |seen| seen.max(oldest).min(latest));
        let age_ticks = (self.public_world.tick() - 1).since(sub_tick.tick());
        let age_ms = age_ticks * 1000 / u64::from(self.setting.info.tick_rate_hz());
        let slack_mm = (age_ms * MAX_SPEED_MM_PER_MS).min(100_000) as i32;
        Surroundings {
            public_world: self.public_world,
            sub_tick,
            me: self.me,
            origin: self.origin,
            slack_mm,
        }
    }

    /// Makes an entity, which others see from the next tick. A position outside the world is moved
    /// to the nearest one inside.
    ///
    /// If `me` was at a [limit of spawns](LimitError::TooManySpawns) when this hook began, or the
    /// entity's state is too deep, the whole hook is [undone](LimitError) and the id names nobody.
    pub fn spawn(&mut self, spawn: Spawn<G>) -> EntityId {
        // A hook that began with room kept no copy of `me`, so it cannot be undone and may overshoot.
        self.spawn_if(self.budget.spawn_room > 0, spawn).unwrap_or_else(|why| {
            self.budget.fatal = Some(why);
            EntityId::NOBODY
        })
    }

    /// As [`spawn`](Zone::spawn), but past a limit it gives an error, and the hook goes on.
    pub fn try_spawn(&mut self, spawn: Spawn<G>) -> Result<EntityId, LimitError> {
        self.spawn_if(self.budget.spawned < self.budget.spawn_room, spawn)
    }

    fn spawn_if(&mut self, has_room: bool, spawn: Spawn<G>) -> Result<EntityId, LimitError> {
        if !undo::is_shallow::<G>(&spawn.0) {
            codec::discard(spawn.0);
            return Err(LimitError::TooDeep);
        }
        if !self.effects.refusal_log.attempt(has_room) {
            self.effects.refused.spawns += 1;
            return Err(LimitError::TooManySpawns);
        }
        self.budget.spawned += 1;
        assert!(self.budget.spawned <= MAX_SPAWNS_PER_HOOK, "{} spawns without end", self.me);
        self.binding = true;
        let id = self.effects.spawn(self.setting, spawn);
        self.effects.parents.push((id, self.me));
        Ok(id)
    }

    /// Says whether this hook has passed a limit: by `me`'s state as it is now, by a `spawn`, or by a
    /// tell or an event that was dropped since the last check. It encodes all of `me`, so call it where
    /// a player's data goes into state, and take the data out again on an error.
    pub fn check_limits(&mut self, me: &Entity<G>) -> Result<(), LimitError> {
        self.budget.fatal.or(self.budget.dropped.take()).map_or(Ok(()), Err)?;
        if !undo::is_shallow::<G>(&me.fields) {
            return Err(LimitError::TooDeep);
        }
        limits::wire_bytes(me.predicted(), &mut self.effects.scratch)?;
        limits::wire_bytes(me.public(), &mut self.effects.scratch)?;
        limits::wire_bytes(me.private(), &mut self.effects.scratch)?;
        if me.save().len() > MAX_ENTITY_BYTES { Err(LimitError::TooLarge) } else { Ok(()) }
    }

    /// Sends mail that arrives exactly once, wherever `to` is, or else comes back to
    /// [`Game::undeliverable`]. Use it for anything of value, and give that up only if this
    /// succeeds: the change to `me` and the mail are stored together or not at all.
    pub fn send(&mut self, to: EntityId, mail: G::Mail) -> Result<(), SendError> {
        self.post(to, mail, Delivery::Sent)
    }

    /// Has [`Game::serve`] take a request to an outside service, off the tick. It starts once the
    /// change to `me` is stored, and is repeated until it succeeds. Its answer comes to `me` as mail
    /// from `me`, exactly once, wherever `me` is by then.
    pub fn call(&mut self, request: G::Mail) -> Result<(), SendError> {
        self.post(self.me, request, Delivery::Call)
    }

    fn post(&mut self, to: EntityId, mail: G::Mail, delivery: Delivery) -> Result<(), SendError> {
        let (mail, bytes) = self.weigh(mail)?;
        let (holder, Effects { quotas, refusal_log, .. }) = (self.holder(), &mut *self.effects);
        let calls = quotas.calls.as_mut().filter(|_| delivery == Delivery::Call);
        if !calls.unwrap_or(&mut quotas.outbox).take(holder, bytes, refusal_log) {
            self.effects.refused.sends += 1;
            return Err(SendError::OutboxFull);
        }
        self.binding = true;
        self.effects.letters.push(Letter { to, from: self.me, mail, delivery });
        Ok(())
    }

    fn holder(&self) -> Holder {
        Holder { id: self.me, founder: self.founder }
    }

    /// Gives mail back with its size, unless it is past a limit.
    fn weigh(&mut self, mail: G::Mail) -> Result<(G::Mail, usize), SendError> {
        match limits::mail_bytes(&mail) {
            Ok(bytes) => Ok((mail, bytes)),
            Err(why) => {
                self.effects.refused.too_large += 1;
                codec::discard(mail);
                Err(why)
            }
        }
    }

    /// Sends mail to a nearby entity that arrives on the next tick, or not at all. Use it for a hit.
    /// One that is past a limit is dropped, which [`check_limits`](Zone::check_limits) reports.
    pub fn tell(&mut self, to: EntityId, mail: G::Mail) {
        let holder = self.holder();
        match self.weigh(mail) {
            Ok((mail, bytes))
                if self.effects.quotas.tells.take(holder, bytes, &mut self.effects.refusal_log) =>
            {
                let letter = Letter { to, from: self.me, mail, delivery: Delivery::Told };
                self.effects.letters.push(letter);
            }
            Ok(_) => {
                self.effects.refused.tells += 1;
                self.budget.dropped = Some(LimitError::TooManyMessages);
            }
            Err(SendError::TooDeep) => self.budget.dropped = Some(LimitError::TooDeep),
            Err(_) => self.budget.dropped = Some(LimitError::TooLarge),
        }
    }

    /// Shows an event to every client that sees `me`, its own included. One that is past a limit is
    /// dropped, which [`check_limits`](Zone::check_limits) reports.
    pub fn emit(&mut self, event: G::Event) {
        self.show(Audience::Observers, event);
    }

    /// Shows an event to `me`'s own client alone, if it has one.
    pub fn notify(&mut self, event: G::Event) {
        self.show(Audience::Owner, event);
    }

    /// Shows an event to every client in the world. Clients of a zone that is down miss it. A zone may
    /// broadcast 16 a tick, and after that one for each other entity, up to 128. To reach one player
    /// anywhere, send them mail and have that `notify`.
    pub fn broadcast(&mut self, event: G::Event) {
        self.show(Audience::World, event);
    }

    fn show(&mut self, audience: Audience, event: G::Event) {
        let holder = self.holder();
        let Effects { quotas, refusal_log, refused, events, scratch, .. } = &mut *self.effects;
        match limits::wire_bytes(&event, scratch) {
            Ok(bytes)
                if (audience != Audience::World
                    || quotas.broadcasts.take(holder, bytes, refusal_log))
                    && quotas.events.take(holder, bytes, refusal_log) =>
            {
                events.push(Emitted { entity: self.me, audience, event });
            }
            Ok(_) => {
                refused.events += 1;
                self.budget.dropped = Some(LimitError::TooManyMessages);
            }
            Err(why) => {
                codec::discard(event);
                refused.oversized += 1;
                self.budget.dropped = Some(why);
            }
        }
    }
}

/// A new zone, as [`Game::populate`] sees it.
pub struct Site<'a, G: Game> {
    pub(crate) setting: &'a Setting,
    pub(crate) effects: &'a mut Effects<G>,
    pub(crate) tick: Tick,
    pub(crate) rng: Rng,
}

impl<G: Game> Site<'_, G> {
    /// Which zone it is.
    pub fn zone(&self) -> ZoneId {
        self.setting.zone
    }

    /// Its ground.
    pub fn rect(&self) -> Rect {
        self.setting.info.layout().rect(self.setting.zone)
    }

    /// Its first tick.
    pub fn tick(&self) -> Tick {
        self.tick
    }

    /// Random numbers that clients cannot foresee, except in rollback and lockstep.
    pub fn rng(&mut self) -> &mut Rng {
        &mut self.rng
    }

    /// Makes an entity.
    pub fn spawn(&mut self, spawn: Spawn<G>) -> EntityId {
        self.effects.spawn(self.setting, spawn)
    }
}
