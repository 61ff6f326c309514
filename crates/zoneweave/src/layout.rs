//! The world's shape: how the ground is cut into zones, and how fast it ticks.

use std::fmt;

use crate::{Instance, LoadError, State, Vec3, ZoneId, codec};

/// Why a world cannot have this shape.
#[derive(State, Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ShapeError {
    /// Too few or too many zones.
    #[error("a world has 1 to 4,096 zones on each side, and 65,536 at most in all")]
    Zones,
    /// Zones too small, or a world too wide.
    #[error("a zone is at least 32 m wide, and a world at most 2,000 km")]
    Size,
    /// Too slow or too fast.
    #[error("the tick rate is from 10 to 128 Hz")]
    TickRate,
    /// A growth to fewer columns or rows.
    #[error("a world never loses a column or a row")]
    Smaller,
}

/// A rectangle of ground. It holds `min` but not `max`, and heights do not matter.
#[derive(State, Clone, Copy, Debug, PartialEq, Eq)]
#[doc(alias = "AABB")]
pub struct Rect {
    /// The south-west corner.
    pub min: Vec3,
    /// The north-east corner.
    pub max: Vec3,
}

impl Rect {
    /// Whether a position is over it.
    #[inline]
    pub fn contains(self, pos: Vec3) -> bool {
        (self.min.x..self.max.x).contains(&pos.x) && (self.min.y..self.max.y).contains(&pos.y)
    }

    /// The nearest position over it, at the same height.
    pub fn clamp(self, pos: Vec3) -> Vec3 {
        let part = |at: i32, min: i32, max: i32| at.min(max.saturating_sub(1)).max(min);
        Vec3::new(part(pos.x, self.min.x, self.max.x), part(pos.y, self.min.y, self.max.y), pos.z)
    }

    /// Wider by a margin on every side.
    pub fn grown(self, margin_mm: i32) -> Rect {
        let margin = Vec3::new(margin_mm, margin_mm, 0);
        Rect { min: self.min - margin, max: self.max + margin }
    }

    /// Its middle.
    pub fn center(self) -> Vec3 {
        self.min + (self.max - self.min).scaled(1, 2)
    }
}

/// A grid of square zones, which starts at the origin and runs east and north.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(alias("sharding", "spatial partition"))]
pub struct Layout {
    columns: u32,
    rows: u32,
    zone_size_mm: i32,
}

/// What a [`Layout`] is sent and saved as. The fields' names are part of the stored format.
#[derive(State, Clone, Debug, PartialEq)]
struct PlainLayout {
    columns: u32,
    rows: u32,
    zone_size_m: u32,
}

codec::state_by_stand_in! {
    Layout as PlainLayout, "layout",
    zero: Layout { columns: 1, rows: 1, zone_size_mm: 32_000 },
    to: |&Layout { columns, rows, zone_size_mm }| {
        PlainLayout { columns, rows, zone_size_m: zone_size_mm as u32 / 1000 }
    },
    from: |plain| Layout::new(plain.columns, plain.rows, plain.zone_size_m).ok(),
}

impl Layout {
    /// A grid of `columns` by `rows` zones, each `zone_size_m` metres wide.
    pub fn new(columns: u32, rows: u32, zone_size_m: u32) -> Result<Layout, ShapeError> {
        if !(1..=4096).contains(&columns) || !(1..=4096).contains(&rows) || columns * rows > 1 << 16
        {
            return Err(ShapeError::Zones);
        }
        if zone_size_m < 32 || u64::from(columns.max(rows)) * u64::from(zone_size_m) > 2_000_000 {
            return Err(ShapeError::Size);
        }
        Ok(Layout { columns, rows, zone_size_mm: zone_size_m as i32 * 1000 })
    }

    /// How many zones lie along the x axis.
    pub fn columns(self) -> u32 {
        self.columns
    }

    /// How many zones lie along the y axis.
    pub fn rows(self) -> u32 {
        self.rows
    }

    /// The width of a zone.
    pub fn zone_size_mm(self) -> i32 {
        self.zone_size_mm
    }

    /// All the ground.
    #[inline]
    pub fn bounds(self) -> Rect {
        Rect { min: Vec3::ZERO, max: self.corner(self.columns, self.rows) }
    }

    /// The ground of one zone. An instance has a layout to itself.
    pub fn rect(self, zone: ZoneId) -> Rect {
        if zone.instance().is_some() {
            return self.bounds();
        }
        let (column, row) = (zone.column(), zone.row());
        Rect { min: self.corner(column, row), max: self.corner(column + 1, row + 1) }
    }

    /// The zone under a position, or the nearest one if it is outside the world.
    pub fn zone_at(self, pos: Vec3) -> ZoneId {
        let cell = |at: i32, cells: u32| ((at.max(0) / self.zone_size_mm) as u32).min(cells - 1);
        ZoneId::at(cell(pos.x, self.columns), cell(pos.y, self.rows))
    }

    /// Every zone, row by row.
    pub fn zones(self) -> impl Iterator<Item = ZoneId> {
        self.zones_in(self.bounds())
    }

    /// The zones that a rectangle touches, row by row.
    pub fn zones_in(self, rect: Rect) -> impl Iterator<Item = ZoneId> {
        let (first, last) = (self.zone_at(rect.min), self.zone_at(rect.max - Vec3::new(1, 1, 0)));
        (first.row()..=last.row()).flat_map(move |row| {
            (first.column()..=last.column()).map(move |column| ZoneId::at(column, row))
        })
    }

    #[inline]
    fn corner(self, column: u32, row: u32) -> Vec3 {
        Vec3::new(column as i32, row as i32, 0) * self.zone_size_mm
    }
}

/// What the server and every client know of the world before it runs. It is fixed when the world
/// is made, except that `admin grow` adds columns and rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WorldInfo {
    pub(crate) seed: u64,
    pub(crate) layout: Layout,
    pub(crate) first_layout: Layout,
    pub(crate) tick_rate_hz: u32,
    pub(crate) instance_kind: Option<u32>,
    pub(crate) instance_data: InlineData,
}

/// A recipe's data, held in place so that [`WorldInfo`] is `Copy`. The unused bytes are zero.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct InlineData {
    len: u16,
    bytes: [u8; Instance::MAX_DATA_BYTES],
}

impl InlineData {
    const EMPTY: InlineData = InlineData { len: 0, bytes: [0; Instance::MAX_DATA_BYTES] };

    /// Gives `None` if the data is too long.
    pub fn new(saved: &[u8]) -> Option<InlineData> {
        let mut data = InlineData { len: saved.len().try_into().ok()?, ..InlineData::EMPTY };
        data.bytes.get_mut(..saved.len())?.copy_from_slice(saved);
        Some(data)
    }

    pub fn as_slice(&self) -> &[u8] {
        &self.bytes[..self.len.into()]
    }
}

impl fmt::Debug for InlineData {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_slice().fmt(f)
    }
}

impl WorldInfo {
    /// From its parts.
    pub fn new(seed: u64, layout: Layout, tick_rate_hz: u32) -> Result<WorldInfo, ShapeError> {
        if !(10..=128).contains(&tick_rate_hz) {
            return Err(ShapeError::TickRate);
        }
        Ok(WorldInfo {
            seed,
            layout,
            first_layout: layout,
            tick_rate_hz,
            instance_kind: None,
            instance_data: InlineData::EMPTY,
        })
    }

    /// This world after `admin grow` has given it so many columns and rows.
    pub fn grown_to(&self, columns: u32, rows: u32) -> Result<WorldInfo, ShapeError> {
        let layout = Layout::new(columns, rows, self.layout.zone_size_mm as u32 / 1000)?;
        if columns < self.layout.columns || rows < self.layout.rows {
            return Err(ShapeError::Smaller);
        }
        Ok(WorldInfo { layout, ..*self })
    }

    /// In an instance, its [`kind`](crate::Instance::kind). The seed and the layout are then its own.
    pub fn instance_kind(&self) -> Option<u32> {
        self.instance_kind
    }

    /// In an instance, the value that its recipe was given by [`Instance::set_data`]. It fails if there is
    /// none, or if it is not a `T`. Fields that `T` lacks are passed over, and new ones get their defaults.
    ///
    /// Each call decodes the value, so read it in [`Game::load`](crate::Game::load) and keep it.
    pub fn instance_data<T: State>(&self) -> Result<T, LoadError> {
        match self.instance_data.as_slice() {
            [] => Err("there is no instance's data here".into()),
            saved => codec::from_save(saved)
                .map_err(|why| format!("cannot read the instance's data: {why}").into()),
        }
    }

    /// For generating the map. Clients are told it.
    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// How the ground is divided.
    #[inline]
    pub fn layout(&self) -> Layout {
        self.layout
    }

    /// The layout that the world was made with. What is placed by this, such as a town in the middle, stays
    /// where it is when the world grows.
    #[inline]
    pub fn first_layout(&self) -> Layout {
        self.first_layout
    }

    /// Ticks a second.
    #[inline]
    pub fn tick_rate_hz(&self) -> u32 {
        self.tick_rate_hz
    }

    /// How many ticks last this long, rounded up.
    pub fn ticks(&self, millis: u64) -> u64 {
        millis.saturating_mul(self.tick_rate_hz.into()).div_ceil(1000)
    }

    /// An amount a second as an amount a tick, to the nearest. Use it for a speed, and twice for an
    /// acceleration.
    pub fn per_tick(&self, per_second: i32) -> i32 {
        let (amount, rate_hz) = (i64::from(per_second), i64::from(self.tick_rate_hz));
        ((amount + amount.signum() * (rate_hz / 2)) / rate_hz) as i32
    }
}
