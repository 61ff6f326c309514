//! Eras, guards and halts.

use bytes::Bytes;

use super::Result;
use crate::table::*;
use crate::{Era, Guard, History, MAX_WRITERS, STORE_FORMAT};

pub(super) fn read(table: &impl Table) -> Result<History> {
    let halt = table.read(HALT)?.map(|why| String::from_utf8_lossy(&why).into_owned());
    Ok(History { world: table.read(WORLD_RECORD)?, era: era(table)?, halt })
}

fn era(table: &impl Table) -> Result<Option<Era>> {
    Ok(table.read_row(ERA)?.map(|([id, keyed], _)| Era { id, keyed: keyed != 0 }))
}

pub(super) fn begin_era(
    table: &mut impl Table,
    world: Bytes,
    old: Option<Era>,
    new: Era,
) -> Result<History> {
    if table.read(WORLD_RECORD)? == Some(world) && era(table)? == old {
        table.write_row(ERA.to_vec(), &[new.id, new.keyed.into()], &[])?;
        table.write(FORMAT.to_vec(), Some(STORE_FORMAT.to_string().into()))?;
    }
    read(table)
}

pub(super) fn set_halt(table: &mut impl Table, why: Option<String>) -> Result<()> {
    let History { world, halt, .. } = read(table)?;
    if world.is_some() && halt.is_some() != why.is_some() {
        table.write(HALT.to_vec(), why.map(Bytes::from))?;
    }
    Ok(())
}

/// If a guard passes, records its write and returns that write's serial.
pub(crate) fn pass(table: &mut impl Table, guard: &Guard) -> Result<Option<u64>> {
    if era(table)? != Some(guard.era) || table.read(HALT)?.is_some() {
        return Ok(None);
    }
    for stamp in &guard.after {
        if number(table, &writer_key(stamp.writer))? < stamp.serial {
            return Ok(None);
        }
    }
    let (serial, key) = (number(table, SERIAL)?.saturating_add(1), writer_key(guard.writer));
    if table.read(&key)?.is_none() {
        let writers = table.scan(WRITERS)?;
        // A row is one big-endian number, so its bytes sort as it does.
        let stalest = writers.iter().min_by_key(|(_, serial)| serial);
        if let Some((writer, _)) = stalest.filter(|_| writers.len() >= MAX_WRITERS) {
            table.write([WRITERS, writer].concat(), None)?;
        }
    }
    table.write_row(SERIAL.to_vec(), &[serial], &[])?;
    table.write_row(key, &[serial], &[])?;
    Ok(Some(serial))
}

fn number(table: &impl Table, key: &[u8]) -> Result<u64> {
    Ok(table.read_row(key)?.map_or(0, |([number], _)| number))
}

fn writer_key(writer: u64) -> Vec<u8> {
    [WRITERS, &writer.to_be_bytes()].concat()
}
