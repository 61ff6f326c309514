//! The ids of players, zones and entities, and the world's tick number.

use std::fmt;
use std::ops::{Add, Sub};

use crate::State;
use crate::codec::{
    BitReader, BitWriter, DecodeError, Decoded, FlatReader, Loaded, Loader, Saver, Schema, Shape,
    Types,
};

/// A step of the world. Every zone counts the same ticks, from the moment the world was made.
#[derive(State, Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[doc(alias = "frame")]
pub struct Tick(pub u64);

impl Tick {
    /// Ticks from `earlier` to this one, or 0 if `earlier` is later.
    #[inline]
    pub fn since(self, earlier: Tick) -> u64 {
        self.0.saturating_sub(earlier.0)
    }
}

impl Add<u64> for Tick {
    type Output = Tick;

    #[inline]
    fn add(self, ticks: u64) -> Tick {
        Tick(self.0.saturating_add(ticks))
    }
}

impl Sub<u64> for Tick {
    type Output = Tick;

    #[inline]
    fn sub(self, ticks: u64) -> Tick {
        Tick(self.0.saturating_sub(ticks))
    }
}

impl fmt::Display for Tick {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A player's number, as given in the `sub` claim of their login token.
#[derive(State, Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PlayerId(pub u64);

impl fmt::Display for PlayerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The id of partition 0. The ids of instances end here.
pub(crate) const FIRST_PARTITION: u32 = 0xfe00_0000;
/// From here up, the `zone` of an entity's id is part of the hash of its name.
const FIRST_NAMED: u32 = 0xff00_0000;

/// A zone of the grid, whose column is in bits 0 to 11 and row in bits 12 to 23, or else an instance, or
/// a partition of the named entities.
#[derive(State, Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[doc(alias("shard", "cell"))]
pub struct ZoneId(pub u32);

impl ZoneId {
    /// The zone in a column and row of the grid, each below 4,096.
    pub const fn at(column: u32, row: u32) -> ZoneId {
        ZoneId((row & 0xfff) << 12 | (column & 0xfff))
    }

    /// Its number if it is an instance. Those count from 1, and none is used twice.
    pub const fn instance(self) -> Option<u32> {
        if self.0 >> 24 == 0 || self.0 >= FIRST_PARTITION { None } else { Some(self.0 - 0xff_ffff) }
    }

    /// Its number if it is a partition. Those count from 0.
    pub const fn partition(self) -> Option<u32> {
        if self.0 >> 24 == FIRST_PARTITION >> 24 { Some(self.0 - FIRST_PARTITION) } else { None }
    }

    /// Its place along the x axis, from 0.
    pub const fn column(self) -> u32 {
        self.0 & 0xfff
    }

    /// Its place along the y axis, from 0.
    pub const fn row(self) -> u32 {
        self.0 >> 12 & 0xfff
    }
}

impl fmt::Display for ZoneId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.instance(), self.partition()) {
            (Some(number), _) => write!(f, "i{number}"),
            (_, Some(number)) => write!(f, "n{number}"),
            _ => write!(f, "{},{}", self.column(), self.row()),
        }
    }
}

/// An entity's id. It is never reused, and it stays the same across borders and restarts.
///
/// A player's entity has the id `EntityId::from(player)`. A named entity has [`Name::id`](crate::Name::id),
/// which it has again if it is despawned and made anew.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[doc(alias = "network id")]
pub struct EntityId {
    /// Always 0 for a player, so that each entity has exactly one id.
    pub(crate) zone: u32,
    /// Leases count from epoch 1, so 0 marks a player.
    pub(crate) epoch: u32,
    pub(crate) counter: u64,
}

/// An id as it is sent and saved, before it is checked. The field names are part of the stored format.
#[derive(State, Clone, Copy, Debug, PartialEq)]
struct UncheckedId {
    zone: u32,
    epoch: u32,
    counter: u64,
}

impl UncheckedId {
    #[inline]
    fn of(&EntityId { zone, epoch, counter }: &EntityId) -> UncheckedId {
        UncheckedId { zone, epoch, counter }
    }

    #[inline]
    fn check(self) -> Decoded<EntityId> {
        let UncheckedId { zone, epoch, counter } = self;
        if epoch == 0 && zone != 0 {
            return Err(DecodeError::Invalid("entity id"));
        }
        Ok(EntityId { zone, epoch, counter })
    }
}

impl State for EntityId {
    fn zero() -> EntityId {
        EntityId::default()
    }

    fn describe(schema: &mut Schema) {
        UncheckedId::describe(schema);
    }

    fn encode(&self, out: &mut BitWriter) {
        UncheckedId::of(self).encode(out);
    }

    fn decode(input: &mut BitReader<'_>) -> Decoded<EntityId> {
        UncheckedId::decode(input)?.check()
    }

    fn encode_delta(&self, base: &EntityId, out: &mut BitWriter) {
        UncheckedId::of(self).encode_delta(&UncheckedId::of(base), out);
    }

    fn decode_delta(base: &EntityId, input: &mut BitReader<'_>) -> Decoded<EntityId> {
        UncheckedId::decode_delta(&UncheckedId::of(base), input)?.check()
    }

    fn save(&self, out: &mut Saver) {
        UncheckedId::of(self).save(out);
    }

    /// A save must open, so a forged id is not refused. It gets an epoch that no zone reaches: it
    /// is then no entity's id, and as a key it does not collide with the real player's id.
    fn load(input: &mut Loader<'_>) -> Loaded<EntityId> {
        let id @ UncheckedId { zone, counter, .. } = UncheckedId::load(input)?;
        Ok(id.check().unwrap_or(EntityId { zone, counter, ..EntityId::NOBODY }))
    }

    fn shape(_: &mut Types) -> Shape {
        Shape::EntityId
    }

    fn flatten(&self, out: &mut Vec<u8>) {
        (u64::from(self.zone) << 32 | u64::from(self.epoch), self.counter).flatten(out);
    }

    fn unflatten(input: &mut FlatReader<'_>) -> Decoded<Self> {
        let (high, counter) = <(u64, u64)>::unflatten(input)?;
        UncheckedId { zone: (high >> 32) as u32, epoch: high as u32, counter }.check()
    }
}

impl EntityId {
    /// The id of no entity, since no zone reaches this epoch.
    pub(crate) const NOBODY: EntityId = EntityId { zone: 0, epoch: u32::MAX, counter: 0 };

    /// Keeps 119 bits of the hash. The epoch is made odd, because 0 would mark a player.
    pub(crate) fn of_name_hash(hash: u128) -> EntityId {
        let (zone, epoch) = (FIRST_NAMED | (hash >> 96) as u32, (hash >> 64) as u32 | 1);
        EntityId { zone, epoch, counter: hash as u64 }
    }

    /// Whether it is the id of a [`Name`](crate::Name).
    #[inline]
    pub fn is_named(self) -> bool {
        self.zone >= FIRST_NAMED
    }

    /// The player that this entity is, if it is one.
    #[inline]
    pub fn player(self) -> Option<PlayerId> {
        (self.epoch == 0).then_some(PlayerId(self.counter))
    }
}

impl From<PlayerId> for EntityId {
    #[inline]
    fn from(player: PlayerId) -> EntityId {
        EntityId { zone: 0, epoch: 0, counter: player.0 }
    }
}

impl fmt::Display for EntityId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.player() {
            Some(player) => write!(f, "p{player}"),
            None => write!(f, "e{}.{}.{}", self.zone, self.epoch, self.counter),
        }
    }
}

impl fmt::Debug for EntityId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
