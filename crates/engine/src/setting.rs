//! What never changes while a world runs.

use crate::SubTick;

use zoneweave::codec::{BitReader, BitWriter, DecodeError, Decoded};
use zoneweave::internal::{Epoch, LayoutExt, WorldInfoExt};
use zoneweave::{Layout, State, WorldInfo, ZoneId};

/// What never changes while a world runs.
#[derive(Clone, Debug)]
pub struct Setting {
    /// The shape of the whole world.
    pub info: WorldInfo,
    /// Which zone this is. A persistent instance keeps the id of its first run here.
    pub zone: ZoneId,
    /// The lease under which it runs, which goes into the ids that it makes.
    pub epoch: Epoch,
    /// Seeds random numbers. Clients must never learn the open world's salt, so a full-sync instance has
    /// its own.
    pub salt: u64,
    /// When the world was made.
    pub made_unix_ms: u64,
    /// The time of day at tick 0, if the store's clock has been set since the world was made. This is
    /// the only field that changes while the world runs.
    pub(crate) origin_unix_ms: Option<u64>,
    /// The most that lag compensation goes back, in [`SubTick`]s.
    pub rewind: u64,
    /// How far past the border an entity goes before it is handed off.
    pub margin_mm: i32,
    /// How many ticks of state history the public world keeps.
    pub history_ticks: u64,
}

impl Setting {
    /// With the usual limits.
    pub fn new(info: WorldInfo, zone: ZoneId, epoch: Epoch, salt: u64) -> Setting {
        let rewind = 400 * SubTick::TICK * u64::from(info.tick_rate_hz()) / 1000;
        Setting {
            info,
            zone,
            epoch,
            salt,
            made_unix_ms: 0,
            origin_unix_ms: None,
            rewind,
            margin_mm: 2000,
            history_ticks: info.ticks(7000),
        }
    }

    /// The time of day at tick 0.
    #[inline]
    pub fn origin_unix_ms(&self) -> u64 {
        self.origin_unix_ms.unwrap_or(self.made_unix_ms)
    }

    /// Appends its wire form, which recordings hold. An instance has one column, so a 0 in place of that
    /// says that its data follows. A 0 in place of the rows says that the world has grown: the rows
    /// follow, with its first size.
    pub fn write(&self, out: &mut BitWriter) {
        let (info, layout, data) = (&self.info, self.info.layout(), self.info.saved_data());
        let size_m = layout.zone_size_mm() as u32 / 1000;
        let columns = if data.is_empty() { layout.columns() } else { 0 };
        let first = Some(info.first_layout()).filter(|first| *first != layout);
        let rows = if first.is_none() { layout.rows() } else { 0 };
        [columns, rows, size_m, info.tick_rate_hz()].encode(out);
        if let Some(first) = first {
            [layout.rows(), first.columns(), first.rows()].encode(out);
        }
        [info.seed(), self.salt, self.origin_unix_ms(), self.rewind, self.history_ticks]
            .encode(out);
        ((self.zone, self.epoch), (info.instance_kind(), self.margin_mm)).encode(out);
        if !data.is_empty() {
            data.to_vec().encode(out);
        }
    }

    /// Reads what [`write`](Setting::write) wrote.
    pub fn read(input: &mut BitReader<'_>) -> Decoded<Setting> {
        let [columns, rows, size_m, rate_hz]: [u32; 4] = State::decode(input)?;
        let [rows, first_columns, first_rows] =
            if rows == 0 { State::decode(input)? } else { [rows, columns.max(1), rows] };
        let [seed, salt, made_unix_ms, rewind, history_ticks] = State::decode(input)?;
        let ((zone, epoch), (kind, margin_mm)): ((ZoneId, Epoch), (Option<u32>, _)) =
            State::decode(input)?;
        let data: Vec<u8> = if columns == 0 { State::decode(input)? } else { Vec::new() };
        let info = Layout::new(first_columns, first_rows, size_m)
            .and_then(|first| WorldInfo::new(seed, first, rate_hz))
            .and_then(|first| first.grown_to(columns.max(1), rows))
            .and_then(|info| kind.map_or(Ok(info), |kind| info.of_instance(kind, seed, size_m)));
        let fits = |info: &WorldInfo| epoch.0 > 0 && (kind.is_some() || info.layout().has(zone));
        let info = info.ok().filter(fits).and_then(|info| info.with_saved_data(&data));
        let info = info.ok_or(DecodeError::Invalid("world"))?;
        let usual = Setting::new(info, zone, epoch, salt);
        Ok(Setting { made_unix_ms, rewind, margin_mm, history_ticks, ..usual })
    }
}
