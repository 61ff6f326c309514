//! One stepped world that keeps every entity of every zone, so tests need no handoff.

use std::collections::BTreeMap;
use std::sync::Arc;

use zoneweave::internal::Epoch;
use zoneweave::{
    Entity, EntityId, Game, Layout, Login, PlayerId, Rect, Tick, Totals, Vec3, WorldInfo, ZoneId,
};
use zoneweave_arena::{Arena, Event, Input, Mail, Public};
use zoneweave_engine::{Delivery, Letter, Setting, SubTick, World};

pub fn arena(seed: u64, (columns, rows, size_m): (u32, u32, u32), rate_hz: u32) -> Arena {
    let layout = Layout::new(columns, rows, size_m).unwrap();
    Arena::load(&WorldInfo::new(seed, layout, rate_hz).unwrap()).unwrap()
}

pub fn at(x: i32, y: i32) -> Vec3 {
    Vec3::new(x, y, 0)
}

/// The four-zone corner of [`Stage::bare`], which has no wall near it.
pub const CORNER: Vec3 = Vec3::new(256_000, 256_000, 0);

/// A wall that runs from south to north.
pub fn upright_wall(arena: &Arena) -> Rect {
    let mut walls = arena.maze.walls_in(arena.world.layout().bounds());
    walls.find(|wall| wall.max.x - wall.min.x < 1000).unwrap()
}

pub struct Stage {
    pub game: Arc<Arena>,
    pub world: World<Arena>,
    /// Every event so far.
    pub events: Vec<Event>,
    /// How many letters may be sent in a tick.
    pub room: usize,
    /// How long ago players saw what they act on.
    pub lag_ticks: u64,
    returning: Vec<Letter<Mail>>,
}

impl Stage {
    /// Two zones by two, with no coins.
    pub fn bare(rate_hz: u32) -> Stage {
        Stage::new(arena(1, (2, 2, 256), rate_hz))
    }

    pub fn new(game: Arena) -> Stage {
        let setting = Setting::new(game.world, ZoneId(0), Epoch(2), 7);
        let game = Arc::new(game);
        let mut world = World::new(game.clone(), setting, Tick(1000));
        world.begin(Tick(1001), 0);
        world.finish();
        Stage { game, world, events: vec![], room: 1000, lag_ticks: 0, returning: vec![] }
    }

    /// Adds what `populate` makes in every zone.
    pub fn populate(&mut self) {
        for zone in self.game.world.layout().zones() {
            let setting = Setting::new(self.game.world, zone, Epoch(1), 7);
            let mut site = World::new(self.game.clone(), setting, self.world.tick());
            site.populate();
            site.finish();
            for id in site.entities().map(Entity::id).collect::<Vec<_>>() {
                self.world.admit(site.release(id, false).unwrap(), true, 0);
            }
        }
        self.step(&[]);
    }

    pub fn login(&mut self, login: &Login) -> EntityId {
        let entity = self.world.create(login);
        self.world.admit(entity, true, 0);
        self.step(&[]);
        login.player.into()
    }

    pub fn join(&mut self, player: u64, pos: Vec3) -> EntityId {
        self.login(&Login::new(PlayerId(player), "", format!("at={},{}", pos.x, pos.y)))
    }

    /// Runs a tick. Players without an input here get the zero input.
    pub fn step(&mut self, inputs: &[(EntityId, Input)]) {
        let tick = self.world.tick() + 1;
        let mut all: BTreeMap<_, _> = self.players().map(|id| (id, Input::default())).collect();
        all.extend(inputs.iter().copied());
        self.world.begin(tick, self.room);
        self.world.deliver_queue();
        for letter in std::mem::take(&mut self.returning) {
            assert_eq!(self.world.deliver(letter), None, "returned mail found no sender");
        }
        for (id, input) in all {
            assert!(self.game.valid(&input));
            self.world.input(id, tick, &input, Some(SubTick::of(tick - self.lag_ticks)));
        }
        self.finish();
    }

    /// Runs a tick in which only this happens, beside the mail and timers that are due.
    pub fn during<T>(&mut self, act: impl FnOnce(&mut World<Arena>) -> T) -> T {
        self.world.begin(self.world.tick() + 1, self.room);
        self.world.deliver_queue();
        let result = act(&mut self.world);
        self.finish();
        result
    }

    fn finish(&mut self) {
        self.world.finish();
        let effects = self.world.effects();
        assert_eq!(effects.refused.positions, 0, "the game left the world");
        self.events.extend(effects.events.drain(..).map(|emitted| emitted.event));
        let sent = effects.letters.drain(..).filter(|letter| letter.delivery == Delivery::Sent);
        self.returning.extend(sent.map(|Letter { to, from, mail, .. }| Letter {
            to: from,
            from: to,
            mail,
            delivery: Delivery::Returned,
        }));
    }

    /// Delivers mail from outside the world.
    pub fn post(&mut self, to: EntityId, from: EntityId, mail: Mail) {
        let letter = Letter { to, from, mail, delivery: Delivery::Told };
        assert_eq!(self.during(|world| world.deliver(letter)), None);
    }

    pub fn wait_ms(&mut self, millis: u64) {
        (0..self.game.world.ticks(millis)).for_each(|_| self.step(&[]));
    }

    pub fn players(&self) -> impl Iterator<Item = EntityId> {
        self.world.entities().map(Entity::id).filter(|id| id.player().is_some())
    }

    pub fn get(&self, id: EntityId) -> &Entity<Arena> {
        self.world.entity(id).unwrap()
    }

    pub fn health(&self, id: EntityId) -> u8 {
        self.get(id).public().player().unwrap().health
    }

    pub fn piles(&self) -> impl Iterator<Item = &Entity<Arena>> {
        self.world.entities().filter(|entity| matches!(entity.public(), Public::Pile { .. }))
    }

    pub fn count(&self, wanted: impl Fn(&Event) -> bool) -> usize {
        self.events.iter().filter(|event| wanted(event)).count()
    }

    /// What `audit` would find: the coins on entities and in sent mail.
    pub fn coins(&self) -> i64 {
        let mut totals = Totals::default();
        self.world.entities().for_each(|entity| self.game.tally(entity, &mut totals));
        let letters = self.world.queue().iter().chain(&self.returning);
        for letter in letters.filter(|letter| letter.delivery != Delivery::Told) {
            self.game.tally_mail(&letter.mail, &mut totals);
        }
        totals.get("coins")
    }
}
