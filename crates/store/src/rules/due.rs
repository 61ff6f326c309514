//! Each zone's index of cold records by the tick at which they are due.

use bytes::Bytes;
use zoneweave::ZoneId;

use super::Result;
use crate::MAX_DUE;
use crate::table::*;

pub(super) fn set(
    table: &mut impl Table,
    zone: ZoneId,
    name: &str,
    tick: Option<u64>,
) -> Result<()> {
    let entry =
        |tick: u64| [&zone_key(DUE, zone), &tick.to_be_bytes()[..], name.as_bytes()].concat();
    let key = [&zone_key(DUE_TICKS, zone), name.as_bytes()].concat();
    if let Some(([old], _)) = table.read_row(&key)? {
        table.write(entry(old), None)?;
    }
    let Some(tick) = tick.map(|tick| tick.min(MAX_DUE)) else { return table.write(key, None) };
    table.write(entry(tick), Some(Bytes::new()))?;
    table.write_row(key, &[tick], &[])
}

pub(super) fn read(
    table: &impl Table,
    zone: ZoneId,
    from: u64,
    limit: u32,
) -> Result<Vec<(u64, String)>> {
    let entries = table.range(&zone_key(DUE, zone), &from.to_be_bytes(), limit as usize)?;
    let decode = |(key, _): (Vec<u8>, Bytes)| {
        let ([tick], name) = decode_row(key.into())?;
        Ok((tick, decode_name(name.into())?))
    };
    entries.into_iter().map(decode).collect()
}
