//! The world's record in the store.

use bytes::Bytes;
use prost::Message;
use zoneweave::{Layout, WorldInfo};
use zoneweave_proto::WorldRecord;

/// What is fixed when a world is made.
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
}

impl WorldSpec {
    /// The prefix of the mark that an import stores in place of the record until it has finished.
    /// No protobuf message begins with a zero byte, so the mark cannot be taken for a record.
    pub const IMPORTING: &[u8] = b"\0importing ";

    /// Its stored form.
    pub fn encode(&self) -> Bytes {
        let layout = self.info.layout();
        let record = WorldRecord {
            game: self.game.clone(),
            seed: self.info.seed(),
            columns: layout.columns(),
            rows: layout.rows(),
            zone_size_m: layout.zone_size_mm() as u32 / 1000,
            tick_rate_hz: self.info.tick_rate_hz(),
            salt: self.salt,
            made_unix_ms: self.made_unix_ms,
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
        let info = Layout::new(record.columns, record.rows, record.zone_size_m)
            .and_then(|layout| WorldInfo::new(record.seed, layout, record.tick_rate_hz))
            .map_err(|error| damaged(&error))?;
        Ok(WorldSpec {
            game: record.game,
            info,
            salt: record.salt,
            made_unix_ms: record.made_unix_ms,
        })
    }
}
