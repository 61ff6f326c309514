//! Puppet's ships, and the steps that the tests of carriers share.

use zoneweave::{Angle, Deck, Entity, EntityId, Spawn, State, Vec3, Zone};
use zoneweave_testkit::ClientId;

use crate::puppet::{Act, Look, Puppet, Stage, ms, secs, send};

pub const RADIUS_MM: i32 = 12_000;

#[derive(State, Clone, Debug, PartialEq)]
pub enum Order {
    /// Makes a ship that heads east, and is durable or not.
    Build(Vec3, bool),
    /// Turns by so much, and then goes ahead at so many millimetres a tick.
    Sail(i16, i32),
    /// If that is refused, the player is told why.
    Board(EntityId, Vec3),
    StepOff,
    /// Leaves an instance.
    GoHome,
    Teleport(Vec3),
    Push(Vec3),
    /// Tells the player the tick, and where `as_seen` has an entity from `me`: for a rider, along the deck's axes.
    Sight(EntityId),
}

/// A ship keeps its heading in `noise`. An ark asks for more than the largest deck.
pub fn deck(look: &Look) -> Option<Deck> {
    let mut deck = Deck::new(RADIUS_MM, Angle(look.noise as u16));
    match look.name.as_str() {
        "ship" | "skiff" => {}
        "ark" => deck.radius_mm = i32::MAX,
        _ => return None,
    }
    Some(deck)
}

/// A skiff is a ship with the shortest sight range.
pub fn sight_mm(look: &Look) -> Option<i32> {
    (look.name == "skiff").then_some(0)
}

pub fn obey(
    zone: &mut Zone<'_, Puppet>,
    me: &mut Entity<Puppet>,
    order: Order,
) -> Option<EntityId> {
    match order {
        Order::Build(pos, is_durable) => {
            let ship = Spawn::new(pos, Look { name: "ship".into(), ..Look::default() });
            return Some(zone.spawn(if is_durable { ship } else { ship.transient() }));
        }
        Order::Sail(turn, speed) => {
            let yaw = (me.public().noise as u16).wrapping_add_signed(turn);
            me.public_mut().noise = yaw.into();
            me.body_mut().vel = Angle(yaw).offset(speed);
        }
        Order::Board(ship, place) => {
            if let Err(why) = zone.board(me, ship, place) {
                zone.notify(format!("{why:?}"));
            }
        }
        Order::StepOff => me.step_off(),
        Order::GoHome => me.leave_instance(),
        Order::Teleport(pos) => me.body_mut().teleport(pos),
        Order::Push(vel) => me.body_mut().vel = vel,
        Order::Sight(target) => {
            let deck = me.ride().and_then(|ride| zone.get(ride.carrier)?.deck());
            let seen = zone.as_seen().near(me.body().pos, 60_000).find(|seen| seen.id == target)?;
            let offset = seen.pos - me.body().pos;
            let Vec3 { x, y, z } = deck.map_or(offset, |deck| deck.to_local(offset));
            zone.notify(format!("{} {x} {y} {z}", zone.tick()));
        }
    }
    None
}

pub const fn at(x_m: i32, y_m: i32) -> Vec3 {
    Vec3::new(x_m * 1000, y_m * 1000, 0)
}

pub fn order(stage: &mut Stage, client: ClientId, order: Order) -> Option<EntityId> {
    stage.command(client, &Act::Sea(order))
}

/// Logs a player in, and has them stand at a position.
pub fn join_at(stage: &mut Stage, number: u64, pos: Vec3) -> ClientId {
    let client = stage.join(number, &(pos.x / 1000).to_string());
    order(stage, client, Order::Teleport(pos));
    client
}

/// Makes a durable ship, and waits until the client sees it.
pub fn build(stage: &mut Stage, client: ClientId, pos: Vec3) -> EntityId {
    let ship = order(stage, client, Order::Build(pos, true)).unwrap();
    assert!(stage.run_until(secs(2), |stage| stage.client(client).other(ship).is_some()));
    ship
}

/// Makes an entity that is not a player, next to the client's, and puts it on a ship.
pub fn stow(stage: &mut Stage, client: ClientId, ship: EntityId, place: Vec3) -> EntityId {
    let near = stage.entity(ship).unwrap().1.body().pos;
    let cargo = stage.command(client, &Act::Spawn(near.x / 1000, Look::default())).unwrap();
    stage.command(client, &send(cargo, Act::Sea(Order::Teleport(near))));
    stage.command(client, &send(cargo, Act::Sea(Order::Board(ship, place))));
    assert!(stage.run_until(secs(2), |stage| carrier_of(stage, cargo) == Some(ship)));
    cargo
}

/// Has a ship turn by so much on every tick, at a speed.
pub fn sail(stage: &mut Stage, client: ClientId, ship: EntityId, turn: i16, speed: i32) {
    stage.command(client, &send(ship, Act::Habit(vec![Act::Sea(Order::Sail(turn, speed))])));
}

/// Makes a ship a skiff or an ark.
pub fn refit(stage: &mut Stage, client: ClientId, ship: EntityId, name: &str) {
    stage.command(client, &send(ship, Act::Wear(Look { name: name.into(), ..Look::default() })));
    stage.run(ms(500));
}

pub fn carrier_of(stage: &Stage, id: EntityId) -> Option<EntityId> {
    Some(stage.entity(id)?.1.ride()?.carrier)
}

pub fn pos_of(stage: &Stage, id: EntityId) -> Vec3 {
    stage.entity(id).unwrap().1.body().pos
}
