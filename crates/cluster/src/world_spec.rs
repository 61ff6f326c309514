//! The world's record in the store.

use bytes::Bytes;
use prost::Message;
use zoneweave::internal::{EntityIdExt, ZoneIdExt};
use zoneweave::{EntityId, Layout, ShapeError, WorldInfo, ZoneId};
use zoneweave_proto::WorldRecord;

/// The partitions that a world's named entities are spread over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Partitions(u32);

impl Default for Partitions {
    /// A world's record that has no count stands for this, so it can never change.
    fn default() -> Partitions {
        Partitions(16)
    }
}

impl Partitions {
    /// So many of them, which is from 1 to 1,024.
    pub fn new(count: u32) -> Result<Partitions, &'static str> {
        (1..=1024)
            .contains(&count)
            .then_some(Partitions(count))
            .ok_or("a world has 1 to 1,024 partitions")
    }

    /// How many there are.
    pub fn count(self) -> u32 {
        self.0
    }

    /// Each one's id, in order.
    pub fn zones(self) -> impl Iterator<Item = ZoneId> {
        (0..self.0).map(ZoneId::of_partition)
    }

    /// Whether this is one of them.
    pub fn has(self, zone: ZoneId) -> bool {
        zone.partition().is_some_and(|number| number < self.0)
    }

    /// The one that owns a named entity. Stored worlds rely on an id always giving the same.
    pub fn of(self, id: EntityId) -> ZoneId {
        let (_, _, hash) = id.parts();
        ZoneId::of_partition((hash % u64::from(self.0)) as u32)
    }
}

/// What is fixed when a world is made, and its present size.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WorldSpec {
    /// The name of its game.
    pub game: String,
    /// What clients are told.
    pub info: WorldInfo,
    /// Seeds the game's random numbers, and is kept from clients.
    pub salt: u64,
    /// When its clock was at zero.
    pub made_unix_ms: u64,
    /// They run only while the game has named entities.
    pub partitions: Partitions,
}

impl WorldSpec {
    /// The prefix of the mark that an import stores in place of the record until it has finished.
    /// No protobuf message begins with a zero byte, so the mark cannot be taken for a record.
    pub const IMPORTING: &[u8] = b"\0importing ";

    /// This world with so many columns and rows.
    pub fn grown_to(&self, columns: u32, rows: u32) -> Result<WorldSpec, ShapeError> {
        Ok(WorldSpec { info: self.info.grown_to(columns, rows)?, ..self.clone() })
    }

    /// Whether `other` is this world, at this size or a larger one.
    pub fn grows_into(&self, other: &WorldSpec) -> bool {
        let layout = other.info.layout();
        self.grown_to(layout.columns(), layout.rows()).as_ref() == Ok(other)
    }

    /// The world of a stored record, if that is this one and it has grown since.
    pub fn growth_in(&self, record: Option<&[u8]>) -> Option<WorldSpec> {
        WorldSpec::decode(record?).ok().filter(|stored| stored != self && self.grows_into(stored))
    }

    /// Its stored form.
    pub fn encode(&self) -> Bytes {
        let (layout, first) = (self.info.layout(), self.info.first_layout());
        let (first_columns, first_rows) =
            if first == layout { (0, 0) } else { (first.columns(), first.rows()) };
        let record = WorldRecord {
            game: self.game.clone(),
            seed: self.info.seed(),
            columns: layout.columns(),
            rows: layout.rows(),
            first_columns,
            first_rows,
            zone_size_m: layout.zone_size_mm() as u32 / 1000,
            tick_rate_hz: self.info.tick_rate_hz(),
            salt: self.salt,
            made_unix_ms: self.made_unix_ms,
            // Records are compared as bytes, so one that had no count must encode as it was.
            partitions: if self.partitions == Partitions::default() {
                0
            } else {
                self.partitions.0
            },
        };
        record.encode_to_vec().into()
    }

    /// Reads its stored form.
    pub fn decode(bytes: &[u8]) -> Result<WorldSpec, String> {
        if bytes.starts_with(Self::IMPORTING) {
            return Err(
                "an import into this store has not finished; wait for it, or run it again \
                        with the same file"
                    .into(),
            );
        }
        let damaged =
            |error: &dyn std::fmt::Display| format!("the world's record is damaged: {error}");
        let record = WorldRecord::decode(bytes).map_err(|error| damaged(&error))?;
        let (first_columns, first_rows) = match (record.first_columns, record.first_rows) {
            (0, 0) => (record.columns, record.rows),
            first => first,
        };
        let info = Layout::new(first_columns, first_rows, record.zone_size_m)
            .and_then(|first| WorldInfo::new(record.seed, first, record.tick_rate_hz))
            .and_then(|first| first.grown_to(record.columns, record.rows))
            .map_err(|error| damaged(&error))?;
        let partitions = match record.partitions {
            0 => Partitions::default(),
            count => Partitions::new(count).map_err(|error| damaged(&error))?,
        };
        Ok(WorldSpec {
            partitions,
            game: record.game,
            info,
            salt: record.salt,
            made_unix_ms: record.made_unix_ms,
        })
    }
}
