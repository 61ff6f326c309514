//! What the other Zoneweave crates do with the public types, and a game does not. These are traits so
//! that a game never sees the methods.

use super::{Frame, Placed};
use crate::bot::Others;
use crate::ids::FIRST_PARTITION;
use crate::instance::check_name;
use crate::layout::InlineData;
use crate::{
    Body, EntityId, Game, Instance, Layout, Mode, Name, Other, Own, ShapeError, Sight, State, Tick,
    Vec3, Visit, WorldInfo, ZoneId,
};

/// How many times a zone has been leased. The store refuses writes from all but the highest.
#[derive(State, Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Epoch(pub u32);

/// Takes an [`EntityId`] apart, and puts one together.
pub trait EntityIdExt {
    /// From the zone and lease that made the entity, and its number there. A player has epoch 0.
    fn from_parts(zone: ZoneId, epoch: Epoch, counter: u64) -> EntityId;

    /// What [`from_parts`](EntityIdExt::from_parts) takes.
    fn parts(self) -> (ZoneId, Epoch, u64);
}

impl EntityIdExt for EntityId {
    #[inline]
    fn from_parts(zone: ZoneId, epoch: Epoch, counter: u64) -> EntityId {
        let zone = if epoch.0 == 0 { 0 } else { zone.0 };
        EntityId { zone, epoch: epoch.0, counter }
    }

    #[inline]
    fn parts(self) -> (ZoneId, Epoch, u64) {
        (ZoneId(self.zone), Epoch(self.epoch), self.counter)
    }
}

/// Makes the [`ZoneId`] of an instance or a partition.
pub trait ZoneIdExt {
    /// The id of the instance with this number.
    fn of_instance(number: u32) -> ZoneId;

    /// The id of the partition with this number.
    fn of_partition(number: u32) -> ZoneId;

    /// Whether it is neither an instance nor a partition.
    fn is_of_grid(&self) -> bool;
}

impl ZoneIdExt for ZoneId {
    fn of_instance(number: u32) -> ZoneId {
        ZoneId(number.saturating_add(0xff_ffff).min(FIRST_PARTITION - 1))
    }

    fn of_partition(number: u32) -> ZoneId {
        ZoneId(FIRST_PARTITION | number & 0xff_ffff)
    }

    fn is_of_grid(&self) -> bool {
        self.0 >> 24 == 0
    }
}

/// Checks a [`Name`].
pub trait NameExt {
    /// Says why it names nobody in a game with these [`Game::NAMED_KINDS`].
    fn check(&self, kinds: &[&str]) -> Result<(), &'static str>;
}

impl NameExt for Name {
    fn check(&self, kinds: &[&str]) -> Result<(), &'static str> {
        if !kinds.contains(&self.kind()) {
            Err("the kind is not one of the game's NAMED_KINDS")
        } else if !(1..=Name::MAX_KEY_BYTES).contains(&self.key().len()) {
            Err("a key has 1 to 256 bytes")
        } else {
            Ok(())
        }
    }
}

/// Whether text may be one of [`Game::NAMED_KINDS`].
pub const fn is_kind(kind: &str) -> bool {
    let mut rest = kind.as_bytes();
    while let [b'a'..=b'z' | b'0'..=b'9' | b'_' | b'-', after @ ..] = rest {
        rest = after;
    }
    rest.is_empty() && matches!(kind.len(), 1..=32)
}

/// Checks a zone id against a [`Layout`].
pub trait LayoutExt {
    /// Whether this is one of the grid's zones.
    fn has(self, zone: ZoneId) -> bool;
}

impl LayoutExt for Layout {
    fn has(self, zone: ZoneId) -> bool {
        zone.is_of_grid() && zone.column() < self.columns() && zone.row() < self.rows()
    }
}

/// Converts between ticks and the world's age, and derives an instance's shape.
pub trait WorldInfoExt {
    /// The shape of an instance in this world.
    fn of_instance(&self, kind: u32, seed: u64, size_m: u32) -> Result<WorldInfo, ShapeError>;

    /// With a recipe's data, in the saved form, unless that is too long.
    fn with_saved_data(&self, saved: &[u8]) -> Option<WorldInfo>;

    /// What [`with_saved_data`](WorldInfoExt::with_saved_data) was given.
    fn saved_data(&self) -> &[u8];

    /// How many zones the world has grown to, or 0 if it has never grown. It orders one world's sizes.
    fn grown_zones(&self) -> u32;

    /// The last tick that is due when the world is this old.
    fn tick_at(&self, age_us: u64) -> Tick;

    /// The world's age when a tick falls due.
    fn due_us(&self, tick: Tick) -> u64;
}

impl WorldInfoExt for WorldInfo {
    fn of_instance(&self, kind: u32, seed: u64, size_m: u32) -> Result<WorldInfo, ShapeError> {
        let layout = Layout::new(1, 1, size_m)?;
        Ok(WorldInfo { seed, layout, first_layout: layout, instance_kind: Some(kind), ..*self })
    }

    fn with_saved_data(&self, saved: &[u8]) -> Option<WorldInfo> {
        Some(WorldInfo { instance_data: InlineData::new(saved)?, ..*self })
    }

    fn saved_data(&self) -> &[u8] {
        self.instance_data.as_slice()
    }

    fn grown_zones(&self) -> u32 {
        let layout = self.layout;
        if layout == self.first_layout { 0 } else { layout.columns() * layout.rows() }
    }

    fn tick_at(&self, age_us: u64) -> Tick {
        Tick((u128::from(age_us) * u128::from(self.tick_rate_hz) / 1_000_000) as u64)
    }

    fn due_us(&self, tick: Tick) -> u64 {
        let due = (u128::from(tick.0) * 1_000_000).div_ceil(self.tick_rate_hz.into());
        due.min(u128::from(u64::MAX >> 2)) as u64
    }
}

/// Extrapolates a [`Body`].
pub trait BodyExt {
    /// Where it will be after some ticks of steady motion.
    fn after(self, ticks: u64) -> Body;
}

impl BodyExt for Body {
    #[inline]
    fn after(self, ticks: u64) -> Body {
        Body { pos: self.pos + self.vel * ticks.min(i32::MAX as u64) as i32, ..self }
    }
}

/// Checks an [`Instance`]'s recipe, and handles its data without the game's type.
pub trait InstanceExt {
    /// Says which limit it passes, if any.
    fn check(&self) -> Result<(), &'static str>;

    /// Its data in the saved form, or nothing.
    fn saved_data(&self) -> &[u8];

    /// Replaces its data.
    fn set_saved_data(&mut self, saved: Vec<u8>);
}

impl InstanceExt for Instance {
    fn check(&self) -> Result<(), &'static str> {
        let max_slots = if self.mode == Mode::State { 1024 } else { 64 };
        check_name(&self.name)?;
        if !(1..=max_slots).contains(&self.capacity) {
            return Err(
                "an instance has 1 to 1,024 slots, and 64 at most for rollback or lockstep",
            );
        }
        if !(32..=10_000).contains(&self.size_m) {
            return Err("an instance is 32 to 10,000 m wide");
        }
        if !(2000..=3_600_000).contains(&self.timeout_ms) {
            return Err("an instance's timeout is from 2 s to an hour");
        }
        if self.is_persistent && self.mode != Mode::State {
            return Err("a persistent instance syncs by state, and not by rollback or lockstep");
        }
        if self.data.len() > Instance::MAX_DATA_BYTES {
            return Err("an instance's data takes 512 bytes at most when saved");
        }
        Ok(())
    }

    fn saved_data(&self) -> &[u8] {
        &self.data
    }

    fn set_saved_data(&mut self, saved: Vec<u8>) {
        self.data = saved;
    }
}

/// Makes a [`Visit`].
pub trait VisitExt {
    /// From its parts.
    fn new(slot: Option<u32>, seed: u64, mode: Mode, start: Option<Tick>) -> Self;
}

impl VisitExt for Visit {
    fn new(slot: Option<u32>, seed: u64, mode: Mode, start: Option<Tick>) -> Self {
        Visit { slot, seed, mode, start }
    }
}

/// Makes an [`Other`].
pub trait OtherExt<'a, G: Game> {
    /// From its parts.
    fn new(id: EntityId, pos: Vec3, vel: Vec3, public: &'a G::Public) -> Self;

    /// For an entity that may be a carrier or a rider.
    fn placed(id: EntityId, placed: Placed, public: &'a G::Public) -> Self;
}

impl<'a, G: Game> OtherExt<'a, G> for Other<'a, G> {
    fn new(id: EntityId, pos: Vec3, vel: Vec3, public: &'a G::Public) -> Self {
        Other { id, pos, vel, public, frame: Frame::World, local_pos: pos }
    }

    #[inline]
    fn placed(id: EntityId, placed: Placed, public: &'a G::Public) -> Self {
        let Placed { pos, vel, frame, local_pos } = placed;
        Other { id, pos, vel, public, frame, local_pos }
    }
}

/// Makes an [`Own`].
pub trait OwnExt<'a, G: Game> {
    /// From its parts.
    fn new(
        id: EntityId,
        body: Body,
        predicted: &'a G::Predicted,
        public: &'a G::Public,
        private: &'a G::Private,
    ) -> Self;
}

impl<'a, G: Game> OwnExt<'a, G> for Own<'a, G> {
    fn new(
        id: EntityId,
        body: Body,
        predicted: &'a G::Predicted,
        public: &'a G::Public,
        private: &'a G::Private,
    ) -> Self {
        Own { id, body, ride: None, predicted, public, private }
    }
}

/// Makes a [`Sight`].
pub trait SightExt<'a, G: Game> {
    /// From its parts.
    fn new(game: &'a G, tick: Tick, me: Own<'a, G>, others: Others<'a, G>) -> Self;
}

impl<'a, G: Game> SightExt<'a, G> for Sight<'a, G> {
    fn new(game: &'a G, tick: Tick, me: Own<'a, G>, others: Others<'a, G>) -> Self {
        Sight { game, tick, me, others }
    }
}
