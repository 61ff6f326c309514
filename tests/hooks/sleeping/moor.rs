//! Moor: a game of beasts that sleep, think or are seen from afar. It is apart from Puppet because its
//! `SIGHT_MM` keeps zones loaded.

use zoneweave::{
    Angle, Body, Clock, Deck, Entity, EntityId, Game, LoadError, Login, Other, Spawn, State, Tick,
    Vec3, WorldInfo, Zone, ZoneId,
};
use zoneweave_client::ClientEvent;
use zoneweave_testkit::{ClientId, Cluster, Plan};

use crate::puppet::secs;

pub struct Moor;
pub type Stage = Cluster<Moor>;

#[derive(State, Clone, Debug, Default, PartialEq)]
pub struct Look {
    pub sight_m: Option<i32>,
    pub is_carrier: bool,
    /// It is revealed only to those who have counted.
    pub is_concealed: bool,
}

/// What a beast does when it wakes. It also emits the tick.
#[derive(State, Clone, Copy, Debug, PartialEq)]
pub enum Habit {
    Nothing,
    /// Wakes every so many ticks, and changes nothing.
    Idle(u64),
    /// As `Idle`, but it counts its wakes in its private state.
    Count(u64),
    /// Wakes once more, after so many ticks, and counts that.
    Fuse(u64),
    /// As `Idle`, but it tells an entity to count, by a far tell or by a near one.
    Tell {
        period: u64,
        to: EntityId,
        is_far: bool,
    },
}

#[derive(State, Clone, Debug, PartialEq)]
pub struct Beast {
    pub east_m: i32,
    pub look: Look,
    pub habit: Habit,
    /// Without one, it wakes at once.
    pub near_m: Option<i32>,
    pub speed_mm: i32,
    pub count: u32,
}

#[derive(State, Clone, Debug, PartialEq)]
pub enum Act {
    Spawn(Beast),
    Warp(i32),
    Wear(Look),
    Board(EntityId),
    Send(EntityId, Box<Act>),
    Count,
    /// Acts after so many milliseconds of game time.
    After(u64, Box<Act>),
    Stop,
    WakeSoon,
}

pub fn at(east_m: i32) -> Vec3 {
    Vec3::new(east_m * 1000, 128_000, 0)
}

impl Game for Moor {
    const NAME: &'static str = "moor";
    const SIGHT_MM: i32 = 700_000;
    /// Millimetres east.
    type Input = i16;
    type Predicted = ();
    type Public = Look;
    type Private = u32;
    type Hidden = Habit;
    type Command = Act;
    type Reply = Option<EntityId>;
    type Mail = Act;
    type Event = Tick;

    fn load(_: &WorldInfo) -> Result<Moor, LoadError> {
        Ok(Moor)
    }

    fn create(&self, login: &Login) -> Spawn<Moor> {
        Spawn::new(at(login.data.parse().unwrap()), Look::default())
    }

    fn predict(&self, _: Tick, body: &mut Body, _: &mut (), east: &i16) {
        body.vel.x = (*east).into();
        body.pos += body.vel;
    }

    fn wake(&self, zone: &mut Zone<'_, Moor>, me: &mut Entity<Moor>) {
        let tick = zone.tick();
        zone.emit(tick);
        match *me.hidden() {
            Habit::Nothing => *me.private_mut() += 1,
            Habit::Idle(period) => {
                zone.rng().bits();
                _ = (me.body_mut().pos, me.public_mut().sight_m, *me.hidden_mut());
                me.wake_at(tick + period);
            }
            Habit::Count(period) => {
                *me.private_mut() += 1;
                me.wake_at(tick + period);
            }
            Habit::Tell { period, to, is_far } => {
                if is_far {
                    zone.tell_far(to, Act::Count)
                } else {
                    zone.tell(to, Act::Count)
                }
                me.wake_at(tick + period);
            }
            Habit::Fuse(ticks) => {
                if zone.near(me.body().pos, 20_000).any(|other| other.id.player().is_some()) {
                    me.wake_at(tick + ticks);
                } else {
                    *me.private_mut() += 1;
                }
            }
        }
    }

    fn command(&self, zone: &mut Zone<'_, Moor>, me: &mut Entity<Moor>, act: Act) -> Self::Reply {
        match act {
            Act::Spawn(Beast { east_m, look, habit, near_m, speed_mm, count }) => {
                let mut spawn = || {
                    let vel = Vec3::new(speed_mm, 0, 0);
                    let beast = Spawn::new(at(east_m), look.clone()).hidden(habit).velocity(vel);
                    zone.spawn(match near_m {
                        Some(metres) => beast.wake_when_near(metres * 1000),
                        None => beast.wake_at(Tick(0)),
                    })
                };
                return (0..count).map(|_| spawn()).last();
            }
            Act::Warp(east_m) => me.body_mut().teleport(at(east_m)),
            Act::Wear(look) => *me.public_mut() = look,
            Act::Board(carrier) => zone.board(me, carrier, Vec3::ZERO).unwrap(),
            Act::Send(to, act) => zone.send(to, *act).unwrap(),
            Act::Count => *me.private_mut() += 1,
            Act::After(ms, act) => zone.set_timer(me, Clock::Game, ms, *act).unwrap(),
            Act::WakeSoon => me.wake_at(zone.tick() + 30),
            Act::Stop => me.body_mut().vel = Vec3::ZERO,
        }
        None
    }

    fn mail(&self, zone: &mut Zone<'_, Moor>, me: &mut Entity<Moor>, _: EntityId, act: Act) {
        self.command(zone, me, act);
    }

    fn sight_mm(&self, look: &Look) -> Option<i32> {
        look.sight_m.map(|metres| metres * 1000)
    }

    fn concealed(&self, look: &Look) -> bool {
        look.is_concealed
    }

    fn reveals(&self, me: &Entity<Moor>, _: Other<'_, Moor>) -> bool {
        *me.private() > 0
    }

    fn carrier(&self, look: &Look) -> Option<Deck> {
        look.is_carrier.then(|| Deck::new(5000, Angle::default()))
    }
}

/// A row of zones of 256 m, on two nodes.
pub fn row(columns: u32) -> Plan {
    Plan::new().zones(columns, 1).nodes(2).linger(secs(0))
}

pub fn zone(column: u32) -> ZoneId {
    ZoneId::at(column, 0)
}

pub fn beast(east_m: i32) -> Beast {
    let (look, near_m, speed_mm) = Default::default();
    Beast { east_m, look, habit: Habit::Nothing, near_m, speed_mm, count: 1 }
}

pub fn spawn(stage: &mut Stage, client: ClientId, beast: Beast) -> EntityId {
    stage.command(client, &Act::Spawn(beast)).unwrap()
}

pub fn send(stage: &mut Stage, client: ClientId, to: EntityId, act: Act) {
    stage.command(client, &Act::Send(to, act.into()));
}

/// How many wakes a beast has counted.
pub fn count(stage: &Stage, id: EntityId) -> u32 {
    *stage.entity(id).unwrap().1.private()
}

/// The wakes that a client has been shown since the last call.
pub fn wakes(stage: &mut Stage, client: ClientId) -> Vec<Tick> {
    let tick = |event| match event {
        ClientEvent::Event { event, .. } => Some(event),
        _ => None,
    };
    stage.events(client).into_iter().filter_map(tick).collect()
}

/// Kills a zone's node, and runs until the zone is back.
pub fn crash(stage: &mut Stage, zone: ZoneId) {
    stage.kill(stage.node_of(zone).unwrap());
    stage.add_node();
    stage.run(secs(4));
}
