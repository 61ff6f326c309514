//! The list of open instances.

use bytes::Bytes;
use zoneweave::ZoneId;
use zoneweave::internal::{Epoch, ZoneIdExt};

use super::{Result, Rules};
use crate::table::*;
use crate::{MAX_INSTANCES, Tier};

pub(crate) fn instances(table: &impl Table) -> Result<Vec<(ZoneId, Bytes)>> {
    let entry = |(id, recipe): (Vec<u8>, Bytes)| {
        let id = id.try_into().map_err(|_| damaged("a zone id is not four bytes"))?;
        Ok((ZoneId(u32::from_be_bytes(id)), recipe))
    };
    table.scan(INSTANCES)?.into_iter().map(entry).collect()
}

impl<T: Table> Rules<'_, T> {
    pub(super) fn recipe(&self, zone: ZoneId) -> Result<Option<Bytes>> {
        self.table.read(&zone_key(INSTANCES, zone))
    }

    pub(super) fn last_instance(&self) -> Result<u32> {
        Ok(self.table.read_row(LAST_INSTANCE)?.map_or(0, |([number], _)| number as u32))
    }

    pub(super) fn open(&mut self, name: String, recipe: Option<Bytes>) -> Result<Option<ZoneId>> {
        if let Some(([zone], _)) = self.table.read_row(&[NAMES, name.as_bytes()].concat())? {
            return Ok(Some(ZoneId(zone as u32)));
        }
        let zone = ZoneId::of_instance(self.last_instance()?.saturating_add(1));
        if recipe.is_none() || zone.0 == u32::MAX || instances(self.table)?.len() >= MAX_INSTANCES {
            return Ok(None);
        }
        self.restore(zone, recipe.map(|recipe| (name, recipe)))?;
        Ok(Some(zone))
    }

    pub(super) fn restore(&mut self, zone: ZoneId, entry: Option<(String, Bytes)>) -> Result<()> {
        let last = self.last_instance()?.max(zone.instance().unwrap_or(0));
        self.table.write_row(LAST_INSTANCE.to_vec(), &[last.into()], &[])?;
        let Some((name, recipe)) = entry else { return Ok(()) };
        self.table.write_row([NAMES, name.as_bytes()].concat(), &[zone.0.into()], &[])?;
        self.table.write(zone_key(INSTANCES, zone), Some(recipe))
    }

    /// Frees an instance's name, and returns whether the instance is open and `epoch` is its
    /// highest.
    pub(super) fn free_name(&mut self, zone: ZoneId, epoch: Epoch, name: &str) -> Result<bool> {
        let (key, owned) =
            ([NAMES, name.as_bytes()].concat(), self.fence(zone)?[0] == u64::from(epoch.0));
        if owned
            && self.table.read_row(&key)?.is_some_and(|([named], _)| named == u64::from(zone.0))
        {
            self.table.write(key, None)?;
        }
        Ok(owned && self.recipe(zone)?.is_some())
    }

    pub(super) fn close(&mut self, zone: ZoneId, epoch: Epoch, name: &str) -> Result<()> {
        if !self.free_name(zone, epoch, name)? {
            return Ok(());
        }
        let mut keys = Vec::from([INSTANCES, FENCES, LEASES].map(|kind| zone_key(kind, zone)));
        let tiers = [Tier::Live, Tier::Cold].map(|tier| record_key(tier, zone, ""));
        for prefix in tiers.into_iter().chain([DUE, DUE_TICKS].map(|kind| zone_key(kind, zone))) {
            let rows = self.table.scan(&prefix)?;
            keys.extend(rows.iter().map(|(rest, _)| [&prefix[..], rest].concat()));
        }
        keys.into_iter().try_for_each(|key| self.table.write(key, None))
    }
}
