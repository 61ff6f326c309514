//! The lists of open and resting instances. An instance's own rows are kept under its home.

use bytes::Bytes;
use zoneweave::ZoneId;
use zoneweave::internal::{Epoch, ZoneIdExt};

use super::{Result, Rules};
use crate::table::*;
use crate::{MAX_INSTANCES, Tier, Wake};

pub(crate) fn instances(table: &impl Table) -> Result<Vec<(ZoneId, Bytes)>> {
    by_zone(table.scan(INSTANCES)?)
}

pub(super) fn homes(table: &impl Table) -> Result<Vec<(ZoneId, ZoneId)>> {
    let home = |(run, row)| Ok((run, decode_zone(row)?));
    by_zone(table.scan(HOMES)?)?.into_iter().map(home).collect()
}

fn by_zone(entries: Entries) -> Result<Vec<(ZoneId, Bytes)>> {
    entries.into_iter().map(|(id, row)| Ok((decode_zone_key(id)?, row))).collect()
}

pub(super) fn decode_zone_key(id: Vec<u8>) -> Result<ZoneId> {
    let id = id.try_into().map_err(|_| damaged("a zone id is not four bytes"))?;
    Ok(ZoneId(u32::from_be_bytes(id)))
}

pub(super) fn decode_zone(row: Bytes) -> Result<ZoneId> {
    decode_row(row).map(|([zone], _)| ZoneId(zone as u32))
}

fn name_key(name: &str) -> Vec<u8> {
    [NAMES, name.as_bytes()].concat()
}

impl<T: Table> Rules<'_, T> {
    fn read_zone(&self, key: &[u8]) -> Result<Option<ZoneId>> {
        self.table.read(key)?.map(decode_zone).transpose()
    }

    /// The recipe of an open run, or of the resting instance with this home.
    pub(super) fn recipe(&self, zone: ZoneId) -> Result<Option<Bytes>> {
        match self.table.read(&zone_key(INSTANCES, zone))? {
            None => self.table.read(&zone_key(RESTING, zone)),
            open => Ok(open),
        }
    }

    pub(super) fn is_open(&self, zone: ZoneId) -> Result<bool> {
        Ok(self.table.read(&zone_key(INSTANCES, zone))?.is_some())
    }

    /// The id that a zone's rows are kept under, or `None` for a run that is over.
    pub(super) fn home(&self, zone: ZoneId) -> Result<Option<ZoneId>> {
        if zone.instance().is_none() {
            return Ok(Some(zone));
        }
        let home = self.read_zone(&zone_key(HOMES, zone))?.unwrap_or(zone);
        Ok(self.recipe(zone)?.map(|_| home))
    }

    pub(super) fn last_instance(&self) -> Result<u32> {
        Ok(self.table.read_row(LAST_INSTANCE)?.map_or(0, |([number], _)| number as u32))
    }

    fn open_run(&self, home: ZoneId) -> Result<Option<ZoneId>> {
        let run = self.read_zone(&zone_key(RUNS, home))?.unwrap_or(home);
        Ok((self.is_open(run)? && self.home(run)? == Some(home)).then_some(run))
    }

    /// Whether an instance with this home is open or resting.
    pub(super) fn has_home(&self, home: ZoneId) -> Result<bool> {
        Ok(self.open_run(home)?.is_some() || self.table.read(&zone_key(RESTING, home))?.is_some())
    }

    /// The id for a new run, if there is room for one.
    fn next_run(&self) -> Result<Option<ZoneId>> {
        let zone = ZoneId::of_instance(self.last_instance()?.saturating_add(1));
        Ok((zone < ZoneId::of_instance(u32::MAX) && instances(self.table)?.len() < MAX_INSTANCES)
            .then_some(zone))
    }

    pub(super) fn open(&mut self, name: String, recipe: Option<Bytes>) -> Result<Option<ZoneId>> {
        match (self.read_zone(&name_key(&name))?, recipe) {
            (None, None) => Ok(None),
            (Some(home), None) => self.open_run(home),
            (Some(home), Some(_)) => self.wake(home).and_then(|_| self.open_run(home)),
            (None, Some(recipe)) => {
                let Some(zone) = self.next_run()? else { return Ok(None) };
                self.restore(zone, Some(zone), &name, recipe)?;
                Ok(Some(zone))
            }
        }
    }

    pub(super) fn wake(&mut self, home: ZoneId) -> Result<Wake> {
        let Some(recipe) = self.table.read(&zone_key(RESTING, home))? else {
            return Ok(self.open_run(home)?.map_or(Wake::Gone, Wake::Open));
        };
        let Some(run) = self.next_run()? else { return Ok(Wake::Full) };
        self.list(home, Some(run), recipe)?;
        Ok(Wake::Open(run))
    }

    /// Marks all instance numbers up to this zone's as used.
    pub(super) fn use_number(&mut self, zone: ZoneId) -> Result<()> {
        let last = self.last_instance()?.max(zone.instance().unwrap_or(0));
        self.table.write_row(LAST_INSTANCE.to_vec(), &[last.into()], &[])
    }

    pub(super) fn restore(
        &mut self,
        home: ZoneId,
        run: Option<ZoneId>,
        name: &str,
        recipe: Bytes,
    ) -> Result<()> {
        self.table.write_row(name_key(name), &[home.0.into()], &[])?;
        self.list(home, run, recipe)
    }

    /// Lists an instance as open, or as resting if it has no run.
    fn list(&mut self, home: ZoneId, run: Option<ZoneId>, recipe: Bytes) -> Result<()> {
        self.use_number(run.unwrap_or(home))?;
        let Some(run) = run else { return self.table.write(zone_key(RESTING, home), Some(recipe)) };
        self.table.write(zone_key(RESTING, home), None)?;
        if run != home {
            self.table.write_row(zone_key(HOMES, run), &[home.0.into()], &[])?;
            self.table.write_row(zone_key(RUNS, home), &[run.0.into()], &[])?;
        }
        self.table.write(zone_key(INSTANCES, run), Some(recipe))
    }

    /// Takes a run off the list, with its lease.
    fn unlist(&mut self, home: ZoneId, run: ZoneId) -> Result<()> {
        let rows = [(INSTANCES, run), (HOMES, run), (RUNS, home), (LEASES, home)];
        rows.into_iter().try_for_each(|(kind, zone)| self.table.write(zone_key(kind, zone), None))
    }

    /// The home of a run, if the run is open and `epoch` is its highest.
    fn owned_home(&self, run: ZoneId, epoch: Epoch) -> Result<Option<ZoneId>> {
        let owned = self.is_open(run)? && self.fence(run)?[0] == u64::from(epoch.0);
        Ok(self.home(run)?.filter(|_| owned))
    }

    pub(super) fn free_name(&mut self, run: ZoneId, epoch: Epoch, name: &str) -> Result<()> {
        let home = self.owned_home(run, epoch)?;
        if home.is_some() && self.read_zone(&name_key(name))? == home {
            self.table.write(name_key(name), None)?;
        }
        Ok(())
    }

    pub(super) fn rest(&mut self, run: ZoneId, epoch: Epoch) -> Result<()> {
        let (Some(home), Some(recipe)) = (self.owned_home(run, epoch)?, self.recipe(run)?) else {
            return Ok(());
        };
        let [highest, number] = self.fence(run)?;
        self.table.write_row(zone_key(FENCES, home), &[highest + 1, number], &[])?;
        self.unlist(home, run)?;
        self.list(home, None, recipe)
    }

    pub(super) fn close(&mut self, run: ZoneId, epoch: Epoch, name: &str) -> Result<()> {
        let Some(home) = self.owned_home(run, epoch)? else { return Ok(()) };
        self.free_name(run, epoch, name)?;
        self.unlist(home, run)?;
        let tiers = [Tier::Live, Tier::Cold].map(|tier| record_key(tier, home, &[]));
        let others = [FENCES, DUE, DUE_TICKS, MARKS].map(|kind| zone_key(kind, home));
        for prefix in tiers.into_iter().chain(others) {
            for (rest, _) in self.table.scan(&prefix)? {
                self.table.write([&prefix[..], &rest].concat(), None)?;
            }
        }
        Ok(())
    }
}
