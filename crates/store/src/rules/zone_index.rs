//! The [zone index](crate::zone_index), and the count of downtime.

use bytes::Bytes;
use zoneweave::ZoneId;
use zoneweave::internal::Epoch;

use super::Result;
use super::instances::decode_zone_key;
use crate::table::*;
use crate::{LOAD_AHEAD_US, MAX_DUE, MAX_DUE_ZONES, MAX_REPORT_GAP_US};

const NOT_DUE: u64 = u64::MAX;

/// The row of a visited zone.
#[derive(Clone, Copy)]
struct Entry {
    epoch: u64,
    /// Whether that epoch has written anything but 0.
    has_unloaded: bool,
    due_us: u64,
}

fn read(table: &impl Table, zone: ZoneId) -> Result<Entry> {
    let row = table.read_row(&zone_key(VISITED, zone))?;
    let [epoch, has_unloaded, due_us] = row.map_or([0, 0, NOT_DUE], |(numbers, _)| numbers);
    Ok(Entry { epoch, has_unloaded: has_unloaded != 0, due_us })
}

fn replace(table: &mut impl Table, zone: ZoneId, old: Entry, new: Entry) -> Result<()> {
    let key = |due_us: u64| [ZONES_DUE, &due_us.to_be_bytes(), &zone.0.to_be_bytes()].concat();
    if old.due_us != NOT_DUE {
        table.write(key(old.due_us), None)?;
    }
    if new.due_us != NOT_DUE {
        table.write(key(new.due_us), Some(Bytes::new()))?;
    }
    table.write_row(zone_key(VISITED, zone), &[new.epoch, new.has_unloaded.into(), new.due_us], &[])
}

/// Returns the entry's epoch if the entry is later than this write.
pub(super) fn set(
    table: &mut impl Table,
    zone: ZoneId,
    epoch: Epoch,
    due_us: Option<u64>,
) -> Result<Option<Epoch>> {
    let (old, epoch, unloads) = (read(table, zone)?, u64::from(epoch.0), due_us != Some(0));
    let had_unloaded = old.epoch == epoch && old.has_unloaded;
    let is_late = old.epoch > epoch || (!unloads && had_unloaded);
    let later = is_late.then_some(Epoch(old.epoch as u32));
    // A repeat of an unloading would undo a want that has come since.
    if old.epoch > epoch || (unloads && had_unloaded) {
        return Ok(later);
    }
    let due_us = due_us.map_or(NOT_DUE, |due_us| due_us.min(MAX_DUE));
    replace(table, zone, old, Entry { epoch, has_unloaded: unloads || had_unloaded, due_us })?;
    Ok(later)
}

pub(super) fn highest_epoch(table: &impl Table) -> Result<Epoch> {
    let higher = |highest: Epoch, zone| Ok(highest.max(Epoch(read(table, zone)?.epoch as u32)));
    visited(table)?.into_iter().try_fold(Epoch(0), higher)
}

pub(super) fn want(table: &mut impl Table, zone: ZoneId, due_us: u64) -> Result<()> {
    let (old, due_us) = (read(table, zone)?, due_us.min(MAX_DUE));
    if due_us < old.due_us { replace(table, zone, old, Entry { due_us, ..old }) } else { Ok(()) }
}

/// The zones that must be loaded at this age of the world, in order.
pub(super) fn needed(table: &impl Table, clock_us: u64) -> Result<Vec<ZoneId>> {
    let now = table.scan(&[ZONES_DUE, &0u64.to_be_bytes()].concat())?;
    let mut zones: Vec<_> =
        now.into_iter().map(|(key, _)| decode_zone_key(key)).collect::<Result<_>>()?;
    for (key, _) in table.range(ZONES_DUE, &1u64.to_be_bytes(), MAX_DUE_ZONES)? {
        let ([due_us], zone) = decode_row(key.into())?;
        if due_us > clock_us.saturating_add(LOAD_AHEAD_US) {
            break;
        }
        zones.push(decode_zone_key(zone.into())?);
    }
    zones.sort();
    Ok(zones)
}

pub(super) fn visited(table: &impl Table) -> Result<Vec<ZoneId>> {
    table.scan(VISITED)?.into_iter().map(|(key, _)| decode_zone_key(key)).collect()
}

/// The downtime up to this age of the world. A node's report ends the gap since the last one.
pub(super) fn downtime_us(
    table: &mut impl Table,
    clock_us: u64,
    is_node_report: bool,
) -> Result<u64> {
    let ([down_us, up_at_us], _) =
        table.read_row(DOWNTIME)?.unwrap_or(([0, clock_us], Bytes::new()));
    let gap_us = clock_us.saturating_sub(up_at_us);
    let down_us = down_us.saturating_add(if gap_us > MAX_REPORT_GAP_US { gap_us } else { 0 });
    if is_node_report {
        table.write_row(DOWNTIME.to_vec(), &[down_us, clock_us], &[])?;
    }
    Ok(down_us)
}
