//! Cuts of a table. Each request is atomic here, so a cut is simply the moment at which it began.
//!
//! Writes keep old rows for as long as the cut's row says that it is open, whatever the clock says.
//! So a cut that seems to have lapsed is still whole if the clock then steps back.

use std::collections::BTreeMap;

use bytes::Bytes;

use super::{Result, Rules, history, micros};
use crate::cut::ScanError;
use crate::table::*;
use crate::{Answer, Cut, CutRefusal, History, Response};

/// The kinds of row that can be read as of a cut.
const KINDS: [&[u8]; 11] =
    [LIVE, COLD, FENCES, PLACES, BANS, INSTANCES, HOMES, RESTING, SHARDS, ENTRIES, MARKS];

/// The row of the latest cut.
struct Latest {
    cut: Cut,
    is_open: bool,
    exporter: u64,
    since_us: u64,
    lease_us: u64,
    /// The era, and whether the world was halted, when it began.
    history: Bytes,
}

impl Latest {
    fn read(table: &impl Table) -> Result<Option<Latest>> {
        Ok(table.read_row(CUT)?.map(
            |([number, is_open, exporter, since_us, lease_us], history)| Latest {
                cut: Cut(number),
                is_open: is_open != 0,
                exporter,
                since_us,
                lease_us,
                history,
            },
        ))
    }

    fn write(&self, table: &mut impl Table) -> Result<()> {
        let numbers =
            [self.cut.0, self.is_open.into(), self.exporter, self.since_us, self.lease_us];
        table.write_row(CUT.to_vec(), &numbers, &self.history)
    }

    fn holds(&self, table: &impl Table, now_us: u64) -> Result<bool> {
        Ok(self.is_open
            && now_us.saturating_sub(self.since_us) < self.lease_us
            && self.history == history_of(table)?)
    }
}

fn history_of(table: &impl Table) -> Result<Bytes> {
    let History { era, halt, .. } = history::read(table)?;
    let era = era.iter().flat_map(|era| era.id.to_be_bytes());
    Ok(era.chain([u8::from(halt.is_some())]).collect())
}

impl<T: Table> Rules<'_, T> {
    pub(super) fn begin_cut(&mut self, exporter: u64, lease_ms: u32) -> Answer {
        if self.table.read(WORLD_RECORD)?.is_none() {
            return Ok(Response::CutBegun(Err(CutRefusal::NoWorld)));
        }
        self.end_lapsed_cut()?;
        let last = match Latest::read(self.table)? {
            Some(last) if last.exporter == exporter && last.is_open => {
                return Ok(Response::CutBegun(Ok(last.cut)));
            }
            Some(last) if last.exporter == exporter => return Ok(Response::CutLapsed),
            Some(last) if last.is_open => return Ok(Response::CutBegun(Err(CutRefusal::Busy))),
            last => last.map_or(0, |last| last.cut.0),
        };
        // With the clock in it, a number is not given again by a store that has gone back.
        let cut = Cut(self.now_us.max(last.saturating_add(1)));
        let (since_us, lease_us, history) =
            (self.now_us, micros(lease_ms), history_of(self.table)?);
        Latest { cut, is_open: true, exporter, since_us, lease_us, history }.write(self.table)?;
        Ok(Response::CutBegun(Ok(cut)))
    }

    pub(super) fn renew_cut(&mut self, cut: Cut) -> Answer {
        self.end_lapsed_cut()?;
        let Some(open) = self.open_cut(cut)? else { return Ok(Response::CutLapsed) };
        Latest { since_us: self.now_us, ..open }.write(self.table)?;
        Ok(Response::Done)
    }

    pub(super) fn end_cut(&mut self, cut: Cut) -> Result<()> {
        let Some(open) = self.open_cut(cut)? else { return Ok(()) };
        for (key, _) in self.table.scan(KEPT)? {
            self.table.write([KEPT, &key].concat(), None)?;
        }
        Latest { is_open: false, ..open }.write(self.table)
    }

    pub(super) fn end_lapsed_cut(&mut self) -> Result<()> {
        let Some(open) = Latest::read(self.table)?.filter(|latest| latest.is_open) else {
            return Ok(());
        };
        if !open.holds(self.table, self.now_us)? {
            self.end_cut(open.cut)
        } else if self.now_us < open.since_us {
            Latest { since_us: self.now_us, ..open }.write(self.table)
        } else {
            Ok(())
        }
    }

    fn open_cut(&self, cut: Cut) -> Result<Option<Latest>> {
        Ok(Latest::read(self.table)?.filter(|latest| latest.cut == cut && latest.is_open))
    }

    /// Reads the table as of a cut, or as it is now.
    pub(super) fn read_at(
        &self,
        cut: Option<Cut>,
        read: impl FnOnce(&View<T>) -> std::result::Result<Response, ScanError>,
    ) -> Answer {
        let table = &*self.table;
        if let Some(cut) = cut {
            let holds = self.open_cut(cut)?.map(|open| open.holds(table, self.now_us));
            if holds.transpose()? != Some(true) {
                return Ok(Response::CutLapsed);
            }
        }
        read(&View { table, is_of_cut: cut.is_some() }).or_else(ScanError::into_answer)
    }
}

/// A table for one request, whose writes keep the rows that they replace while a cut is open.
pub(super) struct Keeping<'a, T> {
    table: &'a mut T,
    is_open: bool,
}

impl<'a, T: Table> Keeping<'a, T> {
    pub(super) fn new(table: &'a mut T) -> Result<Keeping<'a, T>> {
        let is_open = Latest::read(table)?.is_some_and(|latest| latest.is_open);
        Ok(Keeping { table, is_open })
    }
}

impl<T: Table> Table for Keeping<'_, T> {
    fn read(&self, key: &[u8]) -> Result<Option<Bytes>> {
        self.table.read(key)
    }

    fn write(&mut self, key: Vec<u8>, value: Option<Bytes>) -> Result<()> {
        if self.is_open && KINDS.iter().any(|kind| key.starts_with(kind)) {
            let kept_key = [KEPT, &key].concat();
            if self.table.read(&kept_key)?.is_none() {
                let old = self.table.read(&key)?.map(|old| [&[1], &old[..]].concat());
                self.table.write(kept_key, Some(old.unwrap_or_default().into()))?;
            }
        }
        self.table.write(key, value)
    }

    fn range(&self, prefix: &[u8], from: &[u8], limit: usize) -> Result<Entries> {
        self.table.range(prefix, from, limit)
    }
}

/// A table for reading, as of the open cut or as it is now.
pub(super) struct View<'a, T> {
    table: &'a T,
    is_of_cut: bool,
}

fn old_row(kept: Bytes) -> Option<Bytes> {
    (!kept.is_empty()).then(|| kept.slice(1..))
}

impl<T: Table> Table for View<'_, T> {
    fn read(&self, key: &[u8]) -> Result<Option<Bytes>> {
        if self.is_of_cut
            && let Some(kept) = self.table.read(&[KEPT, key].concat())?
        {
            return Ok(old_row(kept));
        }
        self.table.read(key)
    }

    fn write(&mut self, _: Vec<u8>, _: Option<Bytes>) -> Result<()> {
        unreachable!("a view is only ever borrowed for reading")
    }

    fn range(&self, prefix: &[u8], from: &[u8], limit: usize) -> Result<Entries> {
        if !self.is_of_cut {
            return self.table.range(prefix, from, limit);
        }
        let (mut found, mut from) = (Entries::new(), from.to_vec());
        while found.len() < limit {
            let present = self.table.range(prefix, &from, limit)?;
            let kept = self.table.range(&[KEPT, prefix].concat(), &from, limit)?;
            // Past the end of a full list, the other list alone does not tell what there was.
            let ends =
                [&present, &kept].map(|rows| rows.get(limit - 1).map(|(key, _)| key.clone()));
            let end = ends.into_iter().flatten().min();
            let present = present.into_iter().map(|(key, row)| (key, Some(row)));
            let mut rows = BTreeMap::from_iter(present);
            rows.extend(kept.into_iter().map(|(key, kept)| (key, old_row(kept))));
            rows.retain(|key, _| end.as_ref().is_none_or(|end| key <= end));
            found.extend(rows.into_iter().filter_map(|(key, row)| Some((key, row?))));
            let Some(end) = end else { break };
            from = [&end[..], &[0]].concat();
        }
        found.truncate(limit);
        Ok(found)
    }
}
