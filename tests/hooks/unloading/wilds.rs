//! Wilds, a game with a lattice of sleeping monsters. Every hook counts the monsters around its entity, so
//! a hook that ran beside missing ground shows.

use zoneweave::{
    Angle, Body, Clock, Deck, Entity, EntityId, Game, Instance, LoadError, Login, Return, Site,
    Spawn, State, Tick, Vec3, WorldInfo, Zone, ZoneId,
};
use zoneweave_testkit::{Cluster, Plan};

use crate::puppet::secs;

pub const ZONE_M: i32 = 64;
/// A monster stands at each odd multiple of half of this, so a zone has four.
pub const SPACING_M: i32 = 32;
/// How many monsters a hook finds around a monster, or around the middle of four.
pub const AROUND: usize = 4;
pub const WAKE_M: i32 = 25;

pub struct Wilds;
pub type Land = Cluster<Wilds>;

#[derive(State, Clone, Copy, Debug, Default, PartialEq)]
pub enum Kind {
    #[default]
    Player,
    Asleep,
    Awake,
    /// Each zone has one, which is transient.
    Bird,
    Raft,
}

/// What a hook noted.
#[derive(State, Clone, Copy, Debug, PartialEq)]
pub struct Note {
    pub number: u32,
    pub tick: Tick,
    /// When its timer was due, as it was set.
    pub due: Option<Tick>,
    pub monsters: u32,
}

#[derive(State, Clone, Debug, Default, PartialEq)]
pub struct Memory {
    pub notes: Vec<Note>,
    /// The number of each letter that a player has sent.
    pub sent: Vec<u32>,
}

/// Both a command and mail.
#[derive(State, Clone, Debug, PartialEq)]
pub enum Act {
    Note(u32, Option<Tick>),
    /// Notes the number after so many milliseconds.
    Timer(Clock, u64, u32),
    Send(EntityId, u32, Box<Act>),
    Tell(EntityId, Box<Act>),
    Warp(Vec3),
    /// Moves so many millimetres east in each of so many ticks. It notes each, and the start.
    Dash(i32, u32),
    /// Drifts east by so many millimetres a tick.
    Drift(i32),
    LaunchRaft,
    Board(EntityId),
    Shout,
    Enter,
    Leave,
}

fn note(zone: &Zone<'_, Wilds>, me: &mut Entity<Wilds>, number: u32, due: Option<Tick>) {
    let near = zone.near(me.body().pos, Wilds::REACH_MM);
    let monsters = near.filter(|other| matches!(other.public, Kind::Asleep | Kind::Awake)).count();
    let note = Note { number, tick: zone.tick(), due, monsters: monsters as u32 };
    me.hidden_mut().notes.push(note);
}

fn perform(zone: &mut Zone<'_, Wilds>, me: &mut Entity<Wilds>, act: Act) {
    match act {
        Act::Note(number, due) => note(zone, me, number, due),
        Act::Timer(clock, millis, number) => {
            let due = zone.tick() + zone.world().ticks(millis);
            zone.set_timer(me, clock, millis, Act::Note(number, Some(due))).unwrap();
        }
        Act::Send(to, number, act) => {
            zone.send(to, *act).unwrap();
            me.hidden_mut().sent.push(number);
        }
        Act::Tell(to, act) => zone.tell(to, *act),
        Act::Warp(pos) => me.body_mut().teleport(pos),
        Act::Dash(east, ticks) => {
            note(zone, me, 1, None);
            me.body_mut().vel.x = if ticks > 0 { east } else { 0 };
            if ticks > 0 {
                zone.set_timer(me, Clock::Wall, 1, Act::Dash(east, ticks - 1)).unwrap();
            }
        }
        Act::Drift(east) => me.body_mut().vel.x = east,
        Act::LaunchRaft => _ = zone.spawn(Spawn::new(me.body().pos, Kind::Raft)),
        Act::Board(raft) => zone.board(me, raft, Vec3::ZERO).unwrap(),
        Act::Shout => zone.broadcast(()),
        Act::Enter => me.enter_instance(Instance::new("den", 1)).unwrap(),
        Act::Leave => me.leave_instance(),
    }
}

impl Game for Wilds {
    const NAME: &'static str = "wilds";
    const REACH_MM: i32 = 40_000;
    /// Millimetres east.
    type Input = i16;
    type Predicted = ();
    type Public = Kind;
    type Private = ();
    type Hidden = Memory;
    type Command = Act;
    type Reply = ();
    type Mail = Act;
    type Event = ();

    fn load(_: &WorldInfo) -> Result<Wilds, LoadError> {
        Ok(Wilds)
    }

    fn populate(&self, site: &mut Site<'_, Wilds>) {
        if site.zone().instance().is_none() {
            for (x, y) in [(16, 16), (16, 48), (48, 16), (48, 48)] {
                let monster = Spawn::new(site.rect().min + at(x, y), Kind::Asleep);
                site.spawn(monster.wake_when_near(WAKE_M * 1000));
            }
        }
    }

    fn loaded(&self, site: &mut Site<'_, Wilds>) {
        site.spawn(Spawn::new(site.rect().center(), Kind::Bird).transient());
    }

    /// The login's data is `X,Y` in metres.
    fn create(&self, login: &Login) -> Spawn<Wilds> {
        let (x, y) = login.data.split_once(',').expect("a position");
        Spawn::new(at(x.parse().expect("metres"), y.parse().expect("metres")), Kind::Player)
    }

    fn predict(&self, _: Tick, body: &mut Body, _: &mut (), east: &i16) {
        body.vel.x = (*east).into();
        body.pos += body.vel;
    }

    fn carrier(&self, kind: &Kind) -> Option<Deck> {
        (*kind == Kind::Raft).then(|| Deck::new(5000, Angle(0)))
    }

    fn wake(&self, zone: &mut Zone<'_, Wilds>, me: &mut Entity<Wilds>) {
        *me.public_mut() = Kind::Awake;
        note(zone, me, 0, None);
    }

    fn command(&self, zone: &mut Zone<'_, Wilds>, me: &mut Entity<Wilds>, act: Act) {
        perform(zone, me, act);
    }

    fn mail(&self, zone: &mut Zone<'_, Wilds>, me: &mut Entity<Wilds>, _: EntityId, act: Act) {
        perform(zone, me, act);
    }

    fn joined(&self, zone: &mut Zone<'_, Wilds>, me: &mut Entity<Wilds>) {
        note(zone, me, 0, None);
    }

    fn returned(&self, zone: &mut Zone<'_, Wilds>, me: &mut Entity<Wilds>, _: Return) {
        note(zone, me, 0, None);
    }
}

pub fn at(x: i32, y: i32) -> Vec3 {
    Vec3::new(x * 1000, y * 1000, 0)
}

/// The middle of a zone, where no hook can see out of the eight around it.
pub fn middle(zone: ZoneId) -> Vec3 {
    at(zone.column() as i32 * ZONE_M + ZONE_M / 2, zone.row() as i32 * ZONE_M + ZONE_M / 2)
}

pub fn login_at(pos: Vec3) -> String {
    format!("{},{}", pos.x / 1000, pos.y / 1000)
}

/// A square world that unloads its zones after 2 s.
pub fn plan(side: u32) -> Plan {
    let world = Plan::new().zones(side, side).zone_size(ZONE_M as u32).view_radius(40).nodes(2);
    world.always_loaded(0).unload_after(secs(2)).linger(secs(0)).frame_rate(30)
}

/// The monsters of a zone that is loaded.
pub fn monsters(land: &Land, zone: ZoneId) -> Vec<EntityId> {
    let is_monster = |kind: &Kind| matches!(kind, Kind::Asleep | Kind::Awake);
    let entities = land.entities().into_iter();
    let own = entities.filter(|(other, entity)| *other == zone && is_monster(entity.public()));
    own.map(|(_, entity)| entity.id()).collect()
}

/// Every stored entity's memory.
pub fn memories(land: &mut Land) -> Vec<(EntityId, Memory)> {
    let mut memories = Vec::new();
    let audit = land.audit_with(|entity| memories.push((entity.id(), entity.hidden().clone())));
    assert!(audit.is_clean(), "{audit:?}");
    memories
}

/// An entity's stored notes, other than those of its wake.
pub fn notes(land: &mut Land, id: EntityId) -> Vec<Note> {
    let (_, memory) = memories(land).into_iter().find(|(other, _)| *other == id).unwrap();
    memory.notes.into_iter().filter(|note| note.number > 0).collect()
}
