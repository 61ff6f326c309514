//! A game whose commands set any part of any entity.

use std::cell::Cell;

use zoneweave::codec::{BitReader, BitWriter, Decoded, Loaded, Loader, Saver, Schema};
use zoneweave::{
    Body, Entity, EntityId, Game, LoadError, Login, Rng, Spawn, State, Tick, Vec3, WorldInfo, Zone,
};

thread_local! {
    /// How many deltas of a [`Health`] this test has encoded.
    pub static DELTAS: Cell<u32> = const { Cell::new(0) };
}

/// An `i32` that counts its deltas.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Health(pub i32);

impl State for Health {
    zoneweave::codec::flat_by_stand_in!(i32, to: |health| health.0, from: |value| Ok(Health(value)));

    fn zero() -> Self {
        Health(0)
    }

    fn describe(schema: &mut Schema) {
        i32::describe(schema);
    }

    fn encode(&self, out: &mut BitWriter) {
        self.0.encode(out);
    }

    fn decode(input: &mut BitReader<'_>) -> Decoded<Self> {
        i32::decode(input).map(Health)
    }

    fn encode_delta(&self, base: &Self, out: &mut BitWriter) {
        DELTAS.set(DELTAS.get() + 1);
        self.0.encode_delta(&base.0, out);
    }

    fn decode_delta(base: &Self, input: &mut BitReader<'_>) -> Decoded<Self> {
        i32::decode_delta(&base.0, input).map(Health)
    }

    fn save(&self, out: &mut Saver) {
        self.0.save(out);
    }

    fn load(input: &mut Loader<'_>) -> Loaded<Self> {
        i32::load(input).map(Health)
    }
}

#[derive(State, Clone, Debug, Default, PartialEq)]
pub struct Public {
    pub health: Health,
    pub list: Vec<u8>,
}

#[derive(State, Clone, Debug, PartialEq)]
pub enum Act {
    Spawn(Vec3, Vec<u8>),
    Despawn,
    Teleport(Vec3),
    Drift(Vec3),
    Health(i32),
    List(Vec<u8>),
    Push(u8),
    Predicted(Vec<u8>),
    Private(Vec<u8>),
}

/// An entity with this list has a high priority.
pub const BOSS: &[u8] = b"boss";

pub struct Yard;

impl Game for Yard {
    const NAME: &'static str = "yard";
    type Input = ();
    type Predicted = Vec<u8>;
    type Public = Public;
    type Private = Vec<u8>;
    type Hidden = ();
    type Command = Act;
    type Reply = Option<EntityId>;
    type Mail = Act;
    type Event = u32;

    fn load(_: &WorldInfo) -> Result<Yard, LoadError> {
        Ok(Yard)
    }

    fn create(&self, _: &Login) -> Spawn<Yard> {
        Spawn::new(at(100, 100), Public::default())
    }

    fn predict(&self, _: Tick, body: &mut Body, _: &mut Vec<u8>, (): &()) {
        body.pos += body.vel;
    }

    fn command(&self, zone: &mut Zone<'_, Yard>, me: &mut Entity<Yard>, act: Act) -> Self::Reply {
        match act {
            Act::Spawn(pos, list) => {
                return Some(zone.spawn(Spawn::new(pos, Public { list, ..Public::default() })));
            }
            Act::Despawn => me.despawn(),
            Act::Teleport(pos) => me.body_mut().teleport(pos),
            Act::Drift(vel) => me.body_mut().vel = vel,
            Act::Health(health) => me.public_mut().health = Health(health),
            Act::List(list) => me.public_mut().list = list,
            Act::Push(item) => me.public_mut().list.push(item),
            Act::Predicted(list) => *me.predicted_mut() = list,
            Act::Private(list) => *me.private_mut() = list,
        }
        None
    }

    fn mail(&self, zone: &mut Zone<'_, Yard>, me: &mut Entity<Yard>, _: EntityId, act: Act) {
        self.command(zone, me, act);
    }

    fn priority(&self, public: &Public) -> u8 {
        if public.list == BOSS { 200 } else { 1 }
    }
}

/// A position in metres.
pub fn at(x: i32, y: i32) -> Vec3 {
    Vec3::new(x * 1000, y * 1000, 0)
}

/// Bytes that no delta can shorten.
pub fn noise(rng: &mut Rng, len: u32) -> Vec<u8> {
    (0..len).map(|_| rng.bits() as u8).collect()
}
