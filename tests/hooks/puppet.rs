//! Puppet, the game of most tests in this suite: each command or letter is an `Act` that its entity
//! carries out. The steps that those tests share are here too.
//!
//! Field and variant names are saved, so renaming one changes every test's digest.

use std::time::Duration;

use zoneweave::internal::WorldInfoExt;
use zoneweave::{
    Body, Clock, Deck, Entity, EntityId, Game, Instance, LoadError, Login, Other, PlayerId, Return,
    Spawn, State, Tick, Vec3, WorldInfo, Zone, ZoneId,
};
use zoneweave_client::ClientEvent;
use zoneweave_proto::admin_request::Kind;
use zoneweave_proto::{AdminResult, Refusal};
use zoneweave_sim::internals::*;
use zoneweave_testkit::{ClientId, Cluster, Plan};

use crate::carriers::sea;

pub const WEST: ZoneId = ZoneId::at(0, 0);
pub const EAST: ZoneId = ZoneId::at(1, 0);

pub struct Puppet;
pub type Stage = Cluster<Puppet>;

#[derive(State, Clone, Debug, Default, PartialEq)]
pub struct Look {
    pub name: String,
    pub cloaked: bool,
    pub priority: u8,
    pub noise: u64,
}

#[derive(State, Clone, Debug, Default, PartialEq)]
pub struct Diary {
    /// Each `Note`, with the milliseconds of world time at which it came.
    pub notes: Vec<(u32, u64)>,
    /// Each call of `joined`, as `true`, and of `left`, as `false`.
    pub doors: Vec<bool>,
    pub true_sight: bool,
    /// The entity does one of these on each tick, in rotation.
    pub habit: Vec<Act>,
    pub hoard: String,
    /// How many others were within 5 m, each time that `joined`, `left` or `returned` ran.
    pub company: Vec<u32>,
    /// How many each `Search` found.
    pub found: Vec<u32>,
    /// Who the last mail was from, and whether it was coming back.
    pub last_mail: Option<(EntityId, bool)>,
    /// The entity does these right after each input.
    pub reflex: Vec<Act>,
}

/// Both a command and mail.
#[derive(State, Clone, Debug, PartialEq)]
pub enum Act {
    Note(u32),
    /// Notes 0, with the time of day in place of world time.
    Date,
    Timer(Clock, u64, u32),
    Cancel(u32),
    Call(u32),
    Say(String),
    Shout(String),
    /// Says the `speech` of this length, which need not fit a command, and steps 10 m east.
    Recite(u32),
    /// Says so many bytes.
    Chatter(u32),
    Wear(Look),
    TrueSight(bool),
    /// Teleports to this many metres east.
    Warp(i32),
    /// Changes the public state at random.
    Stir,
    Habit(Vec<Act>),
    All(Vec<Act>),
    Send(EntityId, Box<Act>),
    Spawn(i32, Look),
    /// Fills `hoard` with this many bytes.
    Hoard(u32),
    Keep(String),
    /// Sends an entity a `Keep` of this many bytes. If that is refused, it tells the player why.
    Parcel(EntityId, u32),
    /// As `Parcel`, but by `tell`.
    Toss(EntityId, u32),
    /// Counts the others within so many metres.
    Search(i32),
    /// Adds 1 to `found` if this entity can be seen, and otherwise 0.
    Spot(EntityId),
    Reflex(Vec<Act>),
    /// Makes an entity so many metres east, with a speed in millimetres a tick and a habit. With a
    /// speed, it is fleeting.
    Launch(i32, i32, Vec<Act>),
    /// Goes to an instance of this name, which has one slot.
    Enter(String),
    Despawn,
    Sea(sea::Order),
}

fn at(metres: i32) -> Vec3 {
    Vec3::new(metres * 1000, 100_000, 0)
}

pub fn speech(length: u32) -> String {
    (0..length).map(|n| char::from((n * 31 % 127) as u8)).collect()
}

pub fn filler(bytes: u32) -> String {
    "x".repeat(bytes as usize)
}

/// Returns the entity that it made, if any.
fn perform(zone: &mut Zone<'_, Puppet>, me: &mut Entity<Puppet>, act: Act) -> Option<EntityId> {
    match act {
        Act::Note(note) => {
            me.hidden_mut().notes.push((note, zone.world().due_us(zone.tick()) / 1000))
        }
        Act::Date => me.hidden_mut().notes.push((0, zone.unix_time_ms())),
        Act::Timer(clock, millis, note) => {
            if zone.set_timer(me, clock, millis, Act::Note(note)).is_err() {
                zone.notify("too many".into());
            }
        }
        Act::Cancel(note) => me.cancel_timers(|mail| *mail == Act::Note(note)),
        Act::Call(note) => zone.call(Act::Note(note)).unwrap(),
        Act::Say(text) => zone.emit(text),
        Act::Shout(text) => zone.broadcast(text),
        Act::Recite(length) => {
            zone.emit(speech(length));
            me.body_mut().pos.x += 10_000;
        }
        Act::Chatter(bytes) => zone.emit(filler(bytes)),
        Act::Wear(look) => *me.public_mut() = look,
        Act::TrueSight(has) => me.hidden_mut().true_sight = has,
        Act::Warp(metres) => me.body_mut().teleport(at(metres)),
        Act::Stir => me.public_mut().noise = zone.rng().bits(),
        Act::Habit(habit) => {
            me.hidden_mut().habit = habit;
            me.wake_at(zone.tick() + 1);
        }
        Act::All(acts) => acts.into_iter().for_each(|act| _ = perform(zone, me, act)),
        Act::Send(to, act) => zone.send(to, *act).unwrap(),
        Act::Spawn(metres, look) => return Some(zone.spawn(Spawn::new(at(metres), look))),
        Act::Hoard(bytes) => me.hidden_mut().hoard = filler(bytes),
        Act::Keep(hoard) => me.hidden_mut().hoard = hoard,
        Act::Toss(to, bytes) => zone.tell(to, Act::Keep(filler(bytes))),
        Act::Search(metres) => {
            let found = zone.near(me.body().pos, metres * 1000).count();
            me.hidden_mut().found.push(found as u32);
        }
        Act::Spot(id) => me.hidden_mut().found.push(zone.get(id).is_some().into()),
        Act::Reflex(reflex) => me.hidden_mut().reflex = reflex,
        Act::Launch(metres, speed, habit) => {
            let spawn = Spawn::new(at(metres), Look::default())
                .velocity(Vec3::new(speed, 0, 0))
                .hidden(Diary { habit, ..Diary::default() })
                .wake_at(zone.tick() + 1);
            return Some(zone.spawn(if speed == 0 { spawn } else { spawn.fleeting() }));
        }
        Act::Enter(name) => me.enter_instance(Instance::new(name, 1)).unwrap(),
        Act::Despawn => me.despawn(),
        Act::Sea(order) => return sea::obey(zone, me, order),
        Act::Parcel(to, bytes) => {
            if let Err(error) = zone.send(to, Act::Keep(filler(bytes))) {
                zone.notify(error.to_string());
            }
        }
    }
    None
}

fn note_company(zone: &Zone<'_, Puppet>, me: &mut Entity<Puppet>) {
    let company = zone.near(me.body().pos, 5000).count();
    me.hidden_mut().company.push(company as u32);
}

impl Game for Puppet {
    const NAME: &'static str = "puppet";
    /// Farther than ghosts would reach for the view radius alone.
    const REACH_MM: i32 = 150_000;
    /// Millimetres east.
    type Input = i16;
    type Predicted = ();
    type Public = Look;
    type Private = ();
    type Hidden = Diary;
    type Command = Act;
    type Reply = Option<EntityId>;
    type Mail = Act;
    type Event = String;

    fn load(_: &WorldInfo) -> Result<Puppet, LoadError> {
        Ok(Puppet)
    }

    fn create(&self, login: &Login) -> Spawn<Puppet> {
        Spawn::new(at(login.data.parse().unwrap_or(0)), Look::default())
    }

    fn predict(&self, _: Tick, body: &mut Body, _: &mut (), east: &i16) {
        body.vel.x = (*east).into();
        body.pos += body.vel;
    }

    fn act(&self, zone: &mut Zone<'_, Puppet>, me: &mut Entity<Puppet>, _: &i16) {
        perform(zone, me, Act::All(me.hidden().reflex.clone()));
    }

    fn wake(&self, zone: &mut Zone<'_, Puppet>, me: &mut Entity<Puppet>) {
        let habit = &me.hidden().habit;
        let Some(turn) = (zone.tick().0 as usize).checked_rem(habit.len()) else { return };
        perform(zone, me, habit[turn].clone());
        me.wake_at(zone.tick() + 1);
    }

    fn command(&self, zone: &mut Zone<'_, Self>, me: &mut Entity<Self>, act: Act) -> Self::Reply {
        perform(zone, me, act)
    }

    fn mail(&self, zone: &mut Zone<'_, Puppet>, me: &mut Entity<Puppet>, from: EntityId, act: Act) {
        me.hidden_mut().last_mail = Some((from, false));
        perform(zone, me, act);
    }

    fn undeliverable(&self, _: &mut Zone<'_, Self>, me: &mut Entity<Self>, to: EntityId, _: Act) {
        me.hidden_mut().last_mail = Some((to, true));
    }

    fn joined(&self, zone: &mut Zone<'_, Puppet>, me: &mut Entity<Puppet>) {
        note_company(zone, me);
        me.hidden_mut().doors.push(true);
    }

    fn left(&self, zone: &mut Zone<'_, Puppet>, me: &mut Entity<Puppet>) {
        note_company(zone, me);
        me.hidden_mut().doors.push(false);
    }

    fn returned(&self, zone: &mut Zone<'_, Puppet>, me: &mut Entity<Puppet>, _: Return) {
        note_company(zone, me);
    }

    fn concealed(&self, look: &Look) -> bool {
        look.cloaked
    }

    fn reveals(&self, viewer: &Entity<Puppet>, _: Other<'_, Puppet>) -> bool {
        viewer.hidden().true_sight
    }

    fn carrier(&self, look: &Look) -> Option<Deck> {
        sea::deck(look)
    }

    fn sight_mm(&self, look: &Look) -> Option<i32> {
        sea::sight_mm(look)
    }

    fn priority(&self, look: &Look) -> u8 {
        look.priority
    }
}

pub fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

pub fn player(number: u64) -> EntityId {
    PlayerId(number).into()
}

/// The border is 256 m east.
pub fn two_zones() -> Plan {
    Plan::new().zones(2, 1).nodes(2).linger(Duration::ZERO)
}

/// Starts a login, without waiting for it.
pub fn dial<G: Game>(cluster: &mut Cluster<G>, number: u64, data: &str) -> ClientId {
    cluster.connect_as(&Login::new(PlayerId(number), "", data))
}

/// Logs a player in so many metres east, and waits until they are in the zone there.
pub fn join(stage: &mut Stage, number: u64, metres: i32) -> ClientId {
    let (client, zone) =
        (stage.join(number, &metres.to_string()), stage.world().layout().zone_at(at(metres)));
    assert!(stage.run_until(secs(5), |stage| stage.client(client).zone() == Some(zone)));
    client
}

/// Logs a player out, and runs until their body is stored as an offline player.
pub fn rest<G: Game>(cluster: &mut Cluster<G>, client: ClientId) {
    let id = cluster.client(client).me().unwrap().id;
    cluster.client_mut(client).leave();
    assert!(cluster.run_until(secs(5), |cluster| cluster.entity(id).is_none()));
    cluster.run(ms(600));
}

pub fn send(to: EntityId, act: Act) -> Act {
    Act::Send(to, act.into())
}

/// Has a client run to and fro over the border, crossing about twice a second.
pub fn pace(stage: &mut Stage, client: ClientId) {
    let mut east = 600;
    stage.script(client, move |sight| {
        match sight.me.body.pos.x {
            ..252_000 => east = 600,
            260_000.. => east = -600,
            _ => {}
        }
        east
    });
}

/// Kills a zone's node, and starts another.
pub fn crash(stage: &mut Stage, zone: ZoneId) {
    stage.kill(stage.node_of(zone).unwrap());
    stage.add_node();
}

/// Makes an admin request, and runs until it is carried out or refused.
pub fn operate(
    stage: &mut Stage,
    zone: ZoneId,
    entity: Option<EntityId>,
    kind: Kind,
) -> Result<AdminResult, Refusal> {
    let call = stage.admin(zone, entity, kind);
    assert!(stage.run_until(secs(10), |stage| stage.admin_result(call).is_some()));
    stage.admin_result(call).unwrap().clone()
}

/// An entity's diary as the store has it.
pub fn stored(stage: &mut Stage, id: EntityId) -> Diary {
    let mut diary = None;
    let audit = stage.audit_with(|entity| {
        if entity.id() == id {
            diary = Some(entity.hidden().clone());
        }
    });
    assert!(audit.is_clean(), "{audit:?}");
    diary.unwrap()
}

pub fn notes(stage: &mut Stage, id: EntityId) -> Vec<u32> {
    stored(stage, id).notes.into_iter().map(|(note, _)| note).collect()
}

pub fn heard(stage: &mut Stage, client: ClientId) -> Vec<String> {
    let text = |event| match event {
        ClientEvent::Event { event, .. } => Some(event),
        _ => None,
    };
    stage.events(client).into_iter().filter_map(text).collect()
}
