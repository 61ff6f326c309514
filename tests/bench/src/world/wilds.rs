//! A game of durable monsters that sleep until a player is near, and bots that travel among them.

use zoneweave::{
    Body, Bot, BotBrief, Entity, Game, LoadError, Login, Rect, Rng, Sight, Site, Spawn, State,
    Tick, Vec3, WorldInfo, Zone,
};

pub const MONSTERS_PER_ZONE: u32 = 1000;
const WAKE_MM: i32 = 30_000;
/// 30 m/s, at 30 Hz.
const RUN_MM: i32 = 1000;
const TELEPORT_TICKS: u64 = 90;
/// By then, a bot that has landed must see monsters that are awake.
const ARRIVAL_TICKS: u64 = 30;

pub struct Wilds(Rect);

#[derive(State, Clone, Debug, PartialEq)]
pub enum Looks {
    Player,
    Asleep,
    Awake,
}

impl Game for Wilds {
    const NAME: &'static str = "wilds";
    const REACH_MM: i32 = WAKE_MM;
    /// Whether to run east.
    type Input = bool;
    type Predicted = ();
    type Public = Looks;
    type Private = ();
    type Hidden = ();
    /// Teleports.
    type Command = ();
    type Reply = ();
    type Mail = ();
    type Event = ();

    fn load(world: &WorldInfo) -> Result<Wilds, LoadError> {
        Ok(Wilds(world.layout().bounds().grown(-WAKE_MM)))
    }

    fn populate(&self, site: &mut Site<'_, Wilds>) {
        let ground = site.rect();
        for _ in 0..MONSTERS_PER_ZONE {
            let pos = site.rng().inside(ground);
            site.spawn(Spawn::new(pos, Looks::Asleep).wake_when_near(WAKE_MM));
        }
    }

    /// In the western half, so that a runner has room.
    fn create(&self, login: &Login) -> Spawn<Wilds> {
        let west = Rect { max: Vec3::new(self.0.center().x, self.0.max.y, 0), ..self.0 };
        Spawn::new(Rng::of(&[login.player.0]).inside(west), Looks::Player)
    }

    fn predict(&self, _: Tick, body: &mut Body, _: &mut (), runs: &bool) {
        body.vel = Vec3::new(if *runs { RUN_MM } else { 0 }, 0, 0);
        body.pos += body.vel;
    }

    fn wake(&self, zone: &mut Zone<'_, Wilds>, me: &mut Entity<Wilds>) {
        if zone.near(me.body().pos, WAKE_MM).any(|other| *other.public == Looks::Player) {
            *me.public_mut() = Looks::Awake;
            me.wake_at(zone.tick() + 30);
        } else {
            *me.public_mut() = Looks::Asleep;
            me.wake_when_near(WAKE_MM);
        }
    }

    fn command(&self, zone: &mut Zone<'_, Wilds>, me: &mut Entity<Wilds>, (): ()) {
        me.body_mut().teleport(zone.rng().inside(self.0));
    }

    fn bot(&self, brief: &BotBrief) -> Option<Box<dyn Bot<Wilds>>> {
        let runs = brief.pattern == "run";
        Some(Box::new(Traveller { runs, pos: Vec3::ZERO, ticks_here: 0 }))
    }
}

/// It runs, or else teleports every few seconds. It panics if the monsters around it are missing or asleep.
struct Traveller {
    runs: bool,
    pos: Vec3,
    /// Since its login or its last teleport.
    ticks_here: u64,
}

impl Bot<Wilds> for Traveller {
    fn input(&mut self, sight: &Sight<'_, Wilds>) -> bool {
        let pos = sight.me.body.pos;
        let has_landed = !std::mem::replace(&mut self.pos, pos).within(WAKE_MM, pos);
        self.ticks_here = if has_landed { 0 } else { self.ticks_here + 1 };
        if self.ticks_here >= ARRIVAL_TICKS {
            let mut near = sight.others().filter(|other| other.pos.within(WAKE_MM, pos));
            assert!(near.any(|other| *other.public == Looks::Awake), "nothing is awake at {pos:?}");
        }
        self.runs
    }

    fn command(&mut self, _: &Sight<'_, Wilds>) -> Option<()> {
        (!self.runs && self.ticks_here == TELEPORT_TICKS).then_some(())
    }
}
