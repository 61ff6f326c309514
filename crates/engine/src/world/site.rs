//! The hooks that run for a whole zone: `populate`, `patch` and `loaded`.
//!
//! The mail that one sends is delivered before the next runs. So a zone that runs several patches in one
//! tick ends as one does that ran them a release apart.

use std::fmt::{self, Display};
use std::mem::take;

use zoneweave::codec;
use zoneweave::internal::{EntityAccess, Host, Life, SiteHost, new_site, spawn_fields};
use zoneweave::{
    Entity, EntityId, Game, LimitError, LogLevel, Rng, SendError, Spawn, State, Tick, ZoneId,
};

use super::World;
use crate::effects::Mark;
use crate::op_log::{ExtraOp, Op};
use crate::spawn_points::{Claim, SpawnPoints};
use crate::sync_test::{assert_same, outcome};
use crate::{Delivery, Effects, Letter, mail_bytes};

/// A hook that gets a [`Site`](zoneweave::Site). Recordings hold these in their wire form.
#[derive(State, Clone, Debug, PartialEq, Eq)]
pub enum SiteHook {
    /// [`Game::populate`].
    Populate,
    /// [`Game::patch`], for this version.
    Patch(u32),
    /// [`Game::loaded`].
    Loaded,
    /// [`Game::loaded`], of which only the spawns that replace these entities, and the mail to them, take effect.
    ReplaceLost(Vec<EntityId>),
}

impl SiteHook {
    /// The patches that a zone of this content version has yet to run, in order.
    pub fn patches_after<G: Game>(version: u32) -> impl Iterator<Item = SiteHook> {
        const { assert!(G::CONTENT_VERSION >= 1, "CONTENT_VERSION counts from 1") };
        (version.max(1)..G::CONTENT_VERSION).map(|before| SiteHook::Patch(before + 1))
    }

    fn name(&self) -> &'static str {
        match self {
            SiteHook::Populate => "populate",
            SiteHook::Patch(_) => "patch",
            SiteHook::Loaded | SiteHook::ReplaceLost(_) => "loaded",
        }
    }

    fn rng(&self, salt: u64, zone: ZoneId) -> Rng {
        match self {
            SiteHook::Populate => Rng::of(&[salt, zone.0.into()]),
            SiteHook::Patch(version) => Rng::of(&[salt, zone.0.into(), (*version).into()]),
            // No patch has version 1.
            SiteHook::Loaded | SiteHook::ReplaceLost(_) => Rng::of(&[salt, zone.0.into(), 1]),
        }
    }
}

impl Display for SiteHook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            SiteHook::Patch(version) => write!(f, "`patch` for version {version}"),
            _ => write!(f, "`{}`", self.name()),
        }
    }
}

impl<G: Game> World<G> {
    /// Makes the zone's first entities.
    pub fn populate(&mut self) {
        self.log(Op::Populate);
        self.run_site(self.setting.zone, &SiteHook::Populate, &[], &|_| false);
    }

    /// Runs a hook for this zone. `away` are the entities that it has made and that now live in other zones.
    pub fn run_site_hook(&mut self, hook: &SiteHook, away: &[EntityId]) {
        if self.op_log.is_on() {
            self.log(Op::Extra(ExtraOp::Site(hook.clone(), away.to_vec())));
        }
        self.run_site(self.setting.zone, hook, away, &|_| true);
    }

    /// Runs a hook for any zone, in a world that stands in for them all. It is not logged, so the op log
    /// must be off.
    pub fn run_site_hook_on(&mut self, ground: ZoneId, hook: &SiteHook) {
        let rect = self.setting.info.layout().rect(ground);
        let is_new = *hook == SiteHook::Populate;
        self.run_site(ground, hook, &[], &|entity| !is_new && rect.contains(entity.body().pos));
    }

    fn run_site(
        &mut self,
        ground: ZoneId,
        hook: &SiteHook,
        away: &[EntityId],
        is_listed: &dyn Fn(&Entity<G>) -> bool,
    ) {
        let (setting, tick) = (&self.setting, self.public_world.tick());
        // What earlier hooks have spawned in this tick is not resident yet.
        let mut spawned = take(&mut self.effects.spawned);
        let (mut points, mut listed) = (SpawnPoints::new(setting, ground, tick), Vec::new());
        for entity in self.residents.entities().chain(&spawned) {
            let is_alive = !entity.data().marks.despawn;
            points.note(entity.id(), is_alive);
            if is_alive && entity.id().player().is_none() && is_listed(entity) {
                listed.push(entity);
            }
        }
        listed.sort_unstable_by_key(|entity| entity.id());
        away.iter().for_each(|id| points.note(*id, true));
        if let SiteHook::ReplaceLost(lost) = hook {
            points.limit_to(lost);
        }

        let run = |game: &G, effects: &mut Effects<G>| {
            effects.budget.begin_site_hook();
            let mut host = SiteEffects { hook, effects, points: points.clone() };
            let rng = hook.rng(setting.salt, ground);
            let site = &mut new_site(&setting.info, ground, tick, rng, &listed, &mut host);
            match hook {
                SiteHook::Populate => game.populate(site),
                SiteHook::Patch(version) => game.patch(site, *version),
                SiteHook::Loaded | SiteHook::ReplaceLost(_) => game.loaded(site),
            }
        };
        let expected = self.sync_test.as_ref().map(|sync_test| {
            let mut effects = self.effects.fork();
            run(sync_test.game(), &mut effects);
            outcome(None, None, &effects, Mark::default())
        });
        let mark = self.effects.mark();
        run(&self.game, &mut self.effects);
        if let Some(expected) = expected {
            assert_same(hook.name(), None, &outcome(None, None, &self.effects, mark), &expected);
        }
        spawned.append(&mut self.effects.spawned);
        self.effects.spawned = spawned;

        let letters = self.effects.letters.split_off(mark.letters);
        if !letters.is_empty() {
            self.insert_spawned();
        }
        // This mail is part of the hook, which sees no other zone.
        let missing = take(self.public_world.reach_mut().missing_mut());
        self.effects.budget.set_site_mail(true);
        for letter in letters {
            let undelivered = self.deliver_here(letter);
            self.effects.letters.extend(undelivered);
        }
        self.effects.budget.set_site_mail(false);
        *self.public_world.reach_mut().missing_mut() = missing;
    }
}

struct SiteEffects<'a, G: Game> {
    hook: &'a SiteHook,
    effects: &'a mut Effects<G>,
    points: SpawnPoints<'a>,
}

impl<G: Game> SiteHost<G> for SiteEffects<'_, G> {
    fn spawn(&mut self, spawn: Spawn<G>) -> Option<EntityId> {
        let fields = spawn_fields(spawn);
        let has_point = match self.hook {
            SiteHook::Populate => false,
            SiteHook::Patch(_) => fields.life != Life::Durable,
            SiteHook::Loaded | SiteHook::ReplaceLost(_) => true,
        };
        if !has_point {
            return Some(self.effects.add_entity(fields));
        }
        match self.points.claim(fields.body.pos) {
            Claim::New(id) => {
                let entity = self.effects.make(id, fields);
                self.effects.spawned.push(entity);
                Some(id)
            }
            Claim::Alive(id) => Some(id),
            Claim::Skipped => None,
        }
    }

    fn send(&mut self, to: EntityId, mail: G::Mail) -> Result<(), SendError> {
        if let Err(why) = mail_bytes(&mail) {
            codec::discard(mail);
            return Err(why);
        }
        if !self.points.is_limited() || self.points.has_made(to) {
            self.effects.letters.push(Letter { to, from: to, mail, delivery: Delivery::Sent });
        }
        Ok(())
    }

    fn record(&mut self, tick: Tick, saved: Result<Vec<u8>, LimitError>) {
        if !self.points.is_limited() {
            self.effects.record(tick, saved);
        }
    }

    fn log(&mut self, tick: Tick, level: LogLevel, text: &dyn Display) {
        self.effects.log(tick, level, text);
    }
}
