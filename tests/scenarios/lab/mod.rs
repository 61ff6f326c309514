//! The lab, a game for testing the framework: its commands make any entity do exactly what a test needs.
//! Its submodules hold the helpers that several folders share.
//!
//! Field and variant names are saved, so renaming one changes every test's digest.

pub mod named;
pub mod named_steps;
pub mod solids;
pub mod steps;
pub mod tap;
pub mod watching;

use std::cell::{Cell, RefCell};
use std::mem::take;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use zoneweave::{
    AvatarRules, Body, Clock, Deck, Entity, EntityId, Game, Instance, LoadError, Login, Other,
    Return, Scene, Site, Spawn, State, Tick, Totals, Vec3, WorldInfo, Zone,
};
use zoneweave_client::ClientEvent;
use zoneweave_testkit::{ClientId, Cluster};

pub const STEP_MM: i32 = 167;
/// Player `p` is born with the unique items `10p`, `10p + 1` and so on.
pub const ITEMS_EACH: u64 = 3;
/// An entity with one of these healths makes that hook panic.
pub const BREAKS_CONCEALED: i32 = i32::MIN + 1;
pub const BREAKS_REVEALS: i32 = i32::MIN + 2;
pub const BREAKS_PRIORITY: i32 = i32::MIN + 3;

/// The kind of instance whose map does not load.
pub const BROKEN_KIND: u32 = 13;

/// The kind of instance in which `entered` panics.
pub const TRAPPED_KIND: u32 = 14;

/// The kind of instance whose data is a health, and which is populated with one entity of that health.
pub const HOUSE_KIND: u32 = 15;

thread_local! {
    /// While it is set, the map of a house does not load.
    pub static HOUSES_ARE_BROKEN: Cell<bool> = const { Cell::new(false) };
    /// `populate` puts an entity at each of these places, which does the act at the tick.
    pub static NATIVES: RefCell<Vec<(Vec3, Tick, Act)>> = const { RefCell::new(Vec::new()) };
}

pub struct Lab {
    /// In a house: its data.
    house: Option<i32>,
    /// How often `predict` has run.
    pub predictions: AtomicU64,
    /// While it is set, this copy of the game predicts differently from the others, to cause a desync.
    pub skewed: AtomicBool,
}

#[derive(State, Clone, Copy, Debug, Default, PartialEq)]
pub struct Input {
    /// From -1 to 1. Anything else is illegal.
    pub x: i8,
    pub y: i8,
    /// A one-shot button.
    pub pulse: bool,
}

#[derive(State, Clone, Debug, Default, PartialEq)]
pub struct Predicted {
    pub pulses: u32,
}

#[derive(State, Clone, Debug, Default, PartialEq)]
pub struct Public {
    pub health: i32,
    pub list: Vec<u32>,
}

#[derive(State, Clone, Debug, Default, PartialEq)]
pub struct Private {
    pub items: Vec<u64>,
    pub log: Vec<u32>,
    pub bulk: Vec<u8>,
}

#[derive(State, Clone, Debug, Default, PartialEq)]
pub struct Hidden {
    /// What the entity does at each wake, and the ticks between wakes. With 0 ticks it wakes once.
    pub routine: Option<(Vec<Act>, u64)>,
    /// The number of the next `Act::Count` event.
    pub counted: u32,
    pub joins: u32,
    pub leaves: u32,
    pub entries: u32,
    pub starts: Vec<Tick>,
    pub returns: Vec<Return>,
    /// What the entity does in `left` and in `left_behind`.
    pub parting: Vec<Act>,
}

#[derive(State, Clone, Copy, Debug, PartialEq)]
pub enum Life {
    Durable,
    Transient,
    Fleeting,
}

/// Something for an entity to do. It is the game's command and its mail.
#[derive(State, Clone, Debug, PartialEq)]
pub enum Act {
    SetHealth(i32),
    Push(u32),
    Log(u32),
    /// Fills the private bulk with so many bytes.
    Bulk(u32),
    Emit(u32),
    /// Emits 0, 1, 2 and so on.
    Count,
    Teleport(Vec3),
    SetPos(Vec3),
    SetVel(Vec3),
    /// Drifts in a random direction at up to this speed.
    Wander(i32),
    /// Makes an entity, which does these on its first tick.
    Spawn(Vec3, Life, Vec<Act>),
    /// Does these every so many ticks from now on.
    Every(u64, Vec<Act>),
    Send(EntityId, Box<Act>),
    Tell(EntityId, Box<Act>),
    /// Sends an item, if it has it.
    Give(EntityId, u64),
    /// Sends all its items, and despawns if that worked.
    Bequeath(EntityId),
    /// The mail that carries an item.
    Receive(u64),
    Despawn,
    Panic,
    All(Vec<Act>),
    /// Makes an entity that has this health from the start.
    Hatch(i32),
    Enter(Instance),
    Spectate(String),
    Leave,
    Broadcast(u32),
    /// Broadcasts 0, 1, 2 and so on.
    CountAloud,
    Notify(u32),
    /// Does this after so many milliseconds of game time.
    After(u64, Box<Act>),
    Parting(Vec<Act>),
    /// Goes to the player's own entity, where any other command goes to their avatar.
    Outside(Box<Act>),
    /// Fills the public list with so many numbers.
    Swell(u32),
    Switch(Instance),
    EndInstance,
    /// Does this after so many milliseconds of wall time.
    AfterWall(u64, Box<Act>),
    Call(Box<Act>),
    /// Adds a number to the log, and records it in the ledger with so many bytes of padding.
    Record(u32, u32),
}

#[derive(State, Clone, Copy, Debug, PartialEq)]
pub enum Reply {
    Done,
    Refused,
    Spawned(EntityId),
}

fn perform(zone: &mut Zone<'_, Lab>, me: &mut Entity<Lab>, act: Act) -> Reply {
    match act {
        Act::SetHealth(health) => me.public_mut().health = health,
        Act::Push(item) => me.public_mut().list.push(item),
        Act::Log(entry) => me.private_mut().log.push(entry),
        Act::Bulk(len) => me.private_mut().bulk = (0..len).map(|n| (n * 31) as u8).collect(),
        Act::Emit(event) => zone.emit(event),
        Act::Count => {
            zone.emit(me.hidden().counted);
            me.hidden_mut().counted += 1;
        }
        Act::Teleport(pos) => me.body_mut().teleport(pos),
        Act::SetPos(pos) => me.body_mut().pos = pos,
        Act::SetVel(vel) => me.body_mut().vel = vel,
        Act::Wander(speed) => {
            let mut part = || zone.rng().between(-speed, speed + 1);
            me.body_mut().vel = Vec3::new(part(), part(), 0);
        }
        Act::Spawn(pos, life, first) => {
            let hidden = Hidden { routine: Some((first, 0)), ..Hidden::default() };
            let spawn = Spawn::new(pos, Public::default()).hidden(hidden).wake_at(zone.tick());
            return Reply::Spawned(zone.spawn(match life {
                Life::Durable => spawn,
                Life::Transient => spawn.transient(),
                Life::Fleeting => spawn.fleeting(),
            }));
        }
        Act::Every(ticks, acts) => {
            me.hidden_mut().routine = Some((acts, ticks));
            me.wake_at(zone.tick() + ticks);
        }
        Act::Send(to, act) => return zone.send(to, *act).map_or(Reply::Refused, |()| Reply::Done),
        Act::Tell(to, act) => zone.tell(to, *act),
        Act::Give(to, item) => {
            if !me.private().items.contains(&item) || zone.send(to, Act::Receive(item)).is_err() {
                return Reply::Refused;
            }
            me.private_mut().items.retain(|other| *other != item);
        }
        Act::Bequeath(to) => {
            me.private()
                .items
                .clone()
                .into_iter()
                .for_each(|item| _ = perform(zone, me, Act::Give(to, item)));
            if me.private().items.is_empty() {
                me.despawn();
            }
        }
        Act::Receive(item) => me.private_mut().items.push(item),
        Act::Hatch(health) => {
            let public = Public { health, list: Vec::new() };
            return Reply::Spawned(zone.spawn(Spawn::new(me.body().pos, public)));
        }
        Act::Despawn => me.despawn(),
        Act::Enter(recipe) => {
            return me.enter_instance(recipe).map_or(Reply::Refused, |()| Reply::Done);
        }
        Act::Spectate(name) => return me.spectate(name).map_or(Reply::Refused, |()| Reply::Done),
        Act::Leave => me.leave_instance(),
        Act::Switch(recipe) => {
            return me.switch_instance(recipe).map_or(Reply::Refused, |()| Reply::Done);
        }
        Act::EndInstance => zone.end_instance(),
        Act::AfterWall(millis, act) => zone.set_timer(me, Clock::Wall, millis, *act).unwrap(),
        Act::Call(act) => zone.call(*act).unwrap(),
        Act::Record(number, padding) => {
            me.private_mut().log.push(number);
            zone.record((number, " ".repeat(padding as usize)));
        }
        Act::Broadcast(event) => zone.broadcast(event),
        Act::CountAloud => {
            zone.broadcast(me.hidden().counted);
            me.hidden_mut().counted += 1;
        }
        Act::Notify(event) => zone.notify(event),
        Act::After(millis, act) => zone.set_timer(me, Clock::Game, millis, *act).unwrap(),
        Act::Parting(acts) => me.hidden_mut().parting = acts,
        Act::Outside(act) => return perform(zone, me, *act),
        Act::Swell(len) => me.public_mut().list = vec![u32::MAX; len as usize],
        Act::Panic => panic!("the lab was told to panic"),
        Act::All(acts) => {
            return acts.into_iter().fold(Reply::Done, |_, act| perform(zone, me, act));
        }
    }
    Reply::Done
}

/// An avatar gets its player's health, and takes their items and bulk.
fn take_in(_: &Lab, me: &mut Entity<Lab>) -> Spawn<Lab> {
    let (items, bulk) = (take(&mut me.private_mut().items), take(&mut me.private_mut().bulk));
    Spawn::new(Vec3::ZERO, Public { health: me.public().health, list: Vec::new() })
        .private(Private { items, bulk, log: Vec::new() })
}

fn bring_back(_: &Lab, _: &mut Zone<'_, Lab>, me: &mut Entity<Lab>, avatar: &Entity<Lab>) {
    me.private_mut().items.extend(&avatar.private().items);
    me.private_mut().log.extend(&avatar.private().log);
    me.private_mut().bulk.extend(&avatar.private().bulk);
    me.hidden_mut().entries += avatar.hidden().entries;
}

fn part(zone: &mut Zone<'_, Lab>, me: &mut Entity<Lab>) {
    perform(zone, me, Act::All(me.hidden().parting.clone()));
}

impl Game for Lab {
    const NAME: &'static str = "lab";
    const AVATAR: Option<AvatarRules<Lab>> = Some(AvatarRules {
        take_in,
        is_for_avatar: |act| !matches!(act, Act::Outside(_)),
        bring_back,
    });
    type Input = Input;
    type Predicted = Predicted;
    type Public = Public;
    type Private = Private;
    type Hidden = Hidden;
    type Command = Act;
    type Reply = Reply;
    type Mail = Act;
    type Event = u32;

    fn load(world: &WorldInfo) -> Result<Lab, LoadError> {
        let is_house = world.instance_kind() == Some(HOUSE_KIND);
        if world.instance_kind() == Some(BROKEN_KIND) || (is_house && HOUSES_ARE_BROKEN.get()) {
            return Err("no such map".into());
        }
        let house = is_house.then(|| world.instance_data()).transpose()?;
        Ok(Lab { house, predictions: AtomicU64::new(0), skewed: AtomicBool::new(false) })
    }

    fn ground_hash(&self, _: zoneweave::Rect) -> Option<u64> {
        Some(0)
    }

    fn populate(&self, site: &mut Site<'_, Lab>) {
        if let Some(health) = self.house {
            site.spawn(Spawn::new(at(120, 120), Public { health, list: Vec::new() }));
        }
        for (pos, tick, act) in NATIVES.with_borrow(Vec::clone) {
            if site.rect().contains(pos) {
                let hidden = Hidden { routine: Some((vec![act], 0)), ..Hidden::default() };
                site.spawn(Spawn::new(pos, Public::default()).hidden(hidden).wake_at(tick));
            }
        }
    }

    /// The login's data is `X,Y` in metres.
    fn create(&self, login: &Login) -> Spawn<Lab> {
        let (x, y) = login.data.split_once(',').expect("a position");
        let pos = at(x.parse().expect("metres"), y.parse().expect("metres"));
        let items = (0..ITEMS_EACH).map(|n| login.player.0 * 10 + n).collect();
        Spawn::new(pos, Public { health: 100, list: Vec::new() })
            .private(Private { items, ..Private::default() })
    }

    fn valid(&self, input: &Input) -> bool {
        (-1..=1).contains(&input.x) && (-1..=1).contains(&input.y)
    }

    fn held(&self, last: &Input) -> Input {
        Input { pulse: false, ..*last }
    }

    fn carry(&self, late: &Input, next: &mut Input) {
        next.pulse |= late.pulse;
    }

    fn predict_in(
        &self,
        scene: &mut Scene<'_, Lab>,
        body: &mut Body,
        predicted: &mut Predicted,
        input: &Input,
    ) {
        self.predictions.fetch_add(1, Ordering::Relaxed);
        body.vel = Vec3::new(input.x.into(), input.y.into(), 0) * STEP_MM;
        solids::step(scene, body);
        predicted.pulses += u32::from(input.pulse) + u32::from(self.skewed.load(Ordering::Relaxed));
    }

    fn solid_mm(&self, public: &Public) -> Option<i32> {
        solids::solid_mm(public)
    }

    fn carrier(&self, public: &Public) -> Option<Deck> {
        solids::deck(public)
    }

    fn wake(&self, zone: &mut Zone<'_, Lab>, me: &mut Entity<Lab>) {
        let Some((acts, period)) = me.hidden().routine.clone() else { return };
        if period > 0 {
            me.wake_at(zone.tick() + period);
        }
        perform(zone, me, Act::All(acts));
    }

    fn command(&self, zone: &mut Zone<'_, Lab>, me: &mut Entity<Lab>, act: Act) -> Reply {
        perform(zone, me, act)
    }

    fn mail(&self, zone: &mut Zone<'_, Lab>, me: &mut Entity<Lab>, _: EntityId, act: Act) {
        perform(zone, me, act);
    }

    fn undeliverable(&self, _: &mut Zone<'_, Lab>, me: &mut Entity<Lab>, _: EntityId, act: Act) {
        if let Act::Receive(item) = act {
            me.private_mut().items.push(item);
        }
    }

    fn joined(&self, _: &mut Zone<'_, Lab>, me: &mut Entity<Lab>) {
        me.hidden_mut().joins += 1;
    }

    fn left(&self, zone: &mut Zone<'_, Lab>, me: &mut Entity<Lab>) {
        me.hidden_mut().leaves += 1;
        part(zone, me);
    }

    fn left_behind(&self, zone: &mut Zone<'_, Lab>, me: &mut Entity<Lab>) {
        part(zone, me);
    }

    fn entered(&self, zone: &mut Zone<'_, Lab>, me: &mut Entity<Lab>) {
        assert_ne!(zone.world().instance_kind(), Some(TRAPPED_KIND));
        me.hidden_mut().entries += 1;
    }

    fn started(&self, zone: &mut Zone<'_, Lab>, me: &mut Entity<Lab>) {
        me.hidden_mut().starts.push(zone.tick());
    }

    fn returned(&self, _: &mut Zone<'_, Lab>, me: &mut Entity<Lab>, why: Return) {
        me.hidden_mut().returns.push(why);
    }

    fn concealed(&self, public: &Public) -> bool {
        assert_ne!(public.health, BREAKS_CONCEALED);
        public.health == BREAKS_REVEALS
    }

    fn reveals(&self, _: &Entity<Lab>, _: Other<'_, Lab>) -> bool {
        panic!("the lab was told to panic")
    }

    fn priority(&self, public: &Public) -> u8 {
        assert_ne!(public.health, BREAKS_PRIORITY);
        1
    }

    /// Each item has a total of its own, which must be 1.
    fn tally(&self, entity: &Entity<Lab>, totals: &mut Totals) {
        entity.private().items.iter().for_each(|item| totals.add(&item.to_string(), 1));
    }

    fn tally_mail(&self, act: &Act, totals: &mut Totals) {
        if let Act::Receive(item) = act {
            totals.add(&item.to_string(), 1);
        }
    }
}

/// A position in metres.
pub fn at(x: i32, y: i32) -> Vec3 {
    Vec3::new(x * 1000, y * 1000, 0)
}

pub fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

/// Has a client hold a direction.
pub fn walk(cluster: &mut Cluster<Lab>, client: ClientId, x: i8, y: i8) {
    cluster.script(client, move |_| Input { x, y, pulse: false });
}

/// Gives a command and runs until it is answered. It uses up the client's events.
pub fn run_command(cluster: &mut Cluster<Lab>, client: ClientId, act: Act) -> Reply {
    let reply = cluster.command(client, &act);
    cluster.events(client);
    reply
}

/// Has a client's player spawn an entity.
pub fn spawn(
    cluster: &mut Cluster<Lab>,
    client: ClientId,
    pos: Vec3,
    life: Life,
    first: Vec<Act>,
) -> EntityId {
    match run_command(cluster, client, Act::Spawn(pos, life, first)) {
        Reply::Spawned(id) => id,
        other => panic!("the spawn was answered {other:?}"),
    }
}

/// Gives a command, without waiting for its answer.
pub fn command(cluster: &mut Cluster<Lab>, client: ClientId, act: Act) {
    cluster.client_mut(client).command(&act).unwrap();
}

pub fn game_events(events: &[ClientEvent<Lab>]) -> Vec<u32> {
    let number = |event: &ClientEvent<Lab>| match event {
        ClientEvent::Event { event, .. } => Some(*event),
        _ => None,
    };
    events.iter().filter_map(number).collect()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Told {
    Entered,
    Event(u32),
    Left,
}

/// What a client has been told of one entity. It uses up the client's events.
pub fn story(cluster: &mut Cluster<Lab>, client: ClientId, of: EntityId) -> Vec<Told> {
    let told = |event| match event {
        ClientEvent::Entered(id) if id == of => Some(Told::Entered),
        ClientEvent::Event { entity, event, .. } if entity == of => Some(Told::Event(event)),
        ClientEvent::Left(id) if id == of => Some(Told::Left),
        _ => None,
    };
    cluster.events(client).into_iter().filter_map(told).collect()
}
