//! Reads and writes the records of a zone, whole or as [chains](crate::chain) of diffs.

use bytes::Bytes;
use zoneweave::ZoneId;

use super::Result;
use crate::Tier;
use crate::chain::{self, Append, Fields, Header};
use crate::table::*;

/// One tier of one zone.
#[derive(Clone, Copy)]
pub(super) struct Records(pub Tier, pub ZoneId);

impl Records {
    fn key(self, field: &[u8]) -> Vec<u8> {
        record_key(self.0, self.1, field)
    }

    pub(super) fn all(self, table: &impl Table) -> Result<Vec<(String, Bytes)>> {
        Fields::new(table.scan(&self.key(&[]))?).records()
    }

    pub(super) fn read(self, table: &impl Table, name: &str) -> Result<Option<Bytes>> {
        chain::read(name, |field| table.read(&self.key(field)))
    }

    /// Puts a record, or deletes it for `None`.
    pub(super) fn write(
        self,
        table: &mut impl Table,
        name: &str,
        record: Option<Bytes>,
        previous: Option<&Bytes>,
    ) -> Result<()> {
        let (whole_key, part) = (self.key(name.as_bytes()), |at| self.key(&chain::field(name, at)));
        if let Some(stored) = table.read(&part(0))? {
            let header = Header::decode(&stored);
            if let (Some(header), Some(old), Some(new)) = (header, previous, &record)
                && let Some(append) = Append::between(old, new)
                && let Some(whole) = table.read(&whole_key)?
                && let Some(header) = append.extend(header, whole.len())
            {
                table.write(part(header.diffs), Some(append.diff))?;
                return table.write(part(0), Some(header.encode()));
            }
            for number in 0..=header.map_or(chain::MAX_DIFFS, |header| header.diffs) {
                table.write(part(number), None)?;
            }
        }
        if let Some(header) = record.as_deref().and_then(Header::of_whole) {
            table.write(part(0), Some(header.encode()))?;
        }
        table.write(whole_key, record)
    }
}
