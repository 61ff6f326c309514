//! A game that does whatever its commands and mail say, and shows every hook as an event.

use std::sync::Arc;

use zoneweave::internal::Epoch;
use zoneweave::{
    Body, Entity, EntityId, Game, Layout, LoadError, Login, PlayerId, Spawn, State, Tick, Vec3,
    WorldInfo, Zone, ZoneId,
};
use zoneweave_engine::{Delivery, Letter, Setting, World};

pub struct Sandbox;

#[derive(State, Clone, Debug, PartialEq)]
pub enum Order {
    Nothing,
    Place(Vec3),
    Teleport(Vec3),
    Push(Vec3),
    Predicted(u64),
    Public(u64),
    Private(u64),
    Hidden(u64),
    WakeAt(Tick),
    WakeNear(i32),
    Sleep,
    Roll,
    Despawn,
    Spawn(Vec3),
    Send(EntityId, Box<Order>),
    Near(Vec3, i32),
    /// Something random, with the neighbours. Waking does this too.
    Improvise,
}

#[derive(State, Clone, Debug, PartialEq)]
pub enum Hook {
    /// With the others as the player saw them.
    Act(Vec<(EntityId, Vec3)>),
    Wake,
    Mail,
}

impl Game for Sandbox {
    const NAME: &'static str = "sandbox";
    type Input = Vec3;
    type Predicted = u64;
    type Public = u64;
    type Private = u64;
    type Hidden = u64;
    type Command = Order;
    type Reply = Vec<EntityId>;
    type Mail = Order;
    type Event = Hook;

    fn load(_: &WorldInfo) -> Result<Self, LoadError> {
        Ok(Sandbox)
    }

    fn create(&self, _: &Login) -> Spawn<Self> {
        Spawn::new(HOME, 0)
    }

    fn predict(&self, _: Tick, body: &mut Body, _: &mut u64, step: &Vec3) {
        (body.pos, body.vel) = (body.pos + *step, *step);
    }

    fn act(&self, zone: &mut Zone<'_, Self>, me: &mut Entity<Self>, _: &Vec3) {
        let seen: Vec<_> = zone.as_seen().near(me.body().pos, 30_000).collect();
        let sum = seen.iter().map(|other| other.public + other.pos.length() as u64).sum::<u64>();
        *me.hidden_mut() ^= sum;
        zone.emit(Hook::Act(seen.iter().map(|other| (other.id, other.pos)).collect()));
    }

    fn wake(&self, zone: &mut Zone<'_, Self>, me: &mut Entity<Self>) {
        zone.emit(Hook::Wake);
        if *me.public() > 0 {
            self.command(zone, me, Order::Improvise);
        }
    }

    fn mail(&self, zone: &mut Zone<'_, Self>, me: &mut Entity<Self>, _: EntityId, order: Order) {
        zone.emit(Hook::Mail);
        self.command(zone, me, order);
    }

    fn command(
        &self,
        zone: &mut Zone<'_, Self>,
        me: &mut Entity<Self>,
        order: Order,
    ) -> Vec<EntityId> {
        match order {
            Order::Nothing => {}
            Order::Place(pos) => me.body_mut().pos = pos,
            Order::Teleport(pos) => me.body_mut().teleport(pos),
            Order::Push(vel) => me.body_mut().vel = vel,
            Order::Predicted(value) => *me.predicted_mut() = value,
            Order::Public(value) => *me.public_mut() = value,
            Order::Private(value) => *me.private_mut() = value,
            Order::Hidden(value) => *me.hidden_mut() = value,
            Order::WakeAt(tick) => me.wake_at(tick),
            Order::WakeNear(radius_mm) => me.wake_when_near(radius_mm),
            Order::Sleep => me.sleep(),
            Order::Roll => _ = zone.rng().bits(),
            Order::Despawn => me.despawn(),
            Order::Spawn(pos) => return vec![zone.spawn(Spawn::new(pos, 0))],
            Order::Send(to, order) => {
                return Vec::from_iter(zone.send(to, *order).ok().map(|()| to));
            }
            Order::Near(center, radius_mm) => {
                return zone.near(center, radius_mm).map(|other| other.id).collect();
            }
            Order::Improvise => {
                let order = improvise(zone, me);
                self.command(zone, me, order);
            }
        }
        vec![]
    }
}

fn improvise(zone: &mut Zone<'_, Sandbox>, me: &mut Entity<Sandbox>) -> Order {
    let (tick, pos) = (zone.tick(), me.body().pos);
    let neighbour = zone.near(pos, 50_000).next().map_or(me.id(), |other| other.id);
    let rng = zone.rng();
    let vel = at(rng.between(-900, 900), rng.between(-900, 900));
    me.wake_at(tick + rng.below(12).into());
    if rng.chance(1, 3) {
        me.wake_when_near(rng.between(0, 20_000));
    }
    match rng.below(12) {
        0..2 => Order::Push(vel),
        2 => Order::Push(Vec3::ZERO),
        3 => Order::Teleport(HOME + vel * 60),
        4 => Order::Public(rng.below(3).into()),
        5..8 => Order::Send(neighbour, Box::new(Order::Improvise)),
        8 | 9 => Order::Despawn,
        _ => {
            let spawn = Spawn::new(pos, 1).velocity(vel).wake_at(tick - 2 + rng.below(6).into());
            let spawn = if rng.chance(1, 2) { spawn.fleeting() } else { spawn };
            zone.spawn(spawn);
            Order::Nothing
        }
    }
}

pub const fn at(x: i32, y: i32) -> Vec3 {
    Vec3::new(x, y, 0)
}

/// Where players start, in the middle of the first of four zones of 64 m.
pub const HOME: Vec3 = at(32_000, 32_000);

pub fn setting() -> Setting {
    let info = WorldInfo::new(1, Layout::new(2, 2, 64).unwrap(), 30).unwrap();
    Setting::new(info, ZoneId::at(0, 0), Epoch(1), 99)
}

pub fn player(number: u64) -> EntityId {
    PlayerId(number).into()
}

/// A world with players 0 and 1.
pub fn world() -> World<Sandbox> {
    let mut world = World::new(Arc::new(Sandbox), setting(), Tick(100));
    tick(&mut world, |world| (0..2).for_each(|number| join(world, number, true)));
    world
}

pub fn join(world: &mut World<Sandbox>, number: u64, visible: bool) {
    let entity = world.create(&Login::new(PlayerId(number), "", ""));
    world.admit(entity, visible, 0);
}

pub fn restore(world: &World<Sandbox>) -> World<Sandbox> {
    World::restore(Arc::new(Sandbox), setting(), &world.save()).unwrap()
}

/// Runs one tick, with `during` in the middle of it.
pub fn tick<T>(world: &mut World<Sandbox>, during: impl FnOnce(&mut World<Sandbox>) -> T) -> T {
    world.begin(world.tick() + 1, 100);
    world.deliver_queue();
    let result = during(world);
    world.finish();
    result
}

/// Runs one tick in which an entity carries out an order.
pub fn order(world: &mut World<Sandbox>, id: EntityId, order: Order) -> Vec<EntityId> {
    tick(world, |world| world.command(id, order).unwrap().unwrap())
}

pub fn spawn(world: &mut World<Sandbox>, pos: Vec3) -> EntityId {
    order(world, player(0), Order::Spawn(pos))[0]
}

pub fn letter(to: EntityId, mail: Order) -> Letter<Order> {
    Letter { to, from: player(0), mail, delivery: Delivery::Sent }
}

/// The hooks that ran in the last tick.
pub fn hooks(world: &mut World<Sandbox>) -> Vec<(EntityId, Hook)> {
    world.effects().events.iter().map(|emitted| (emitted.entity, emitted.event.clone())).collect()
}
