//! Takes a file's frames in any order and any number of times, and gives them back in the file's order.

use std::path::Path;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};
use bytes::Bytes;
use prost::Message;

use crate::format::{Ban, Entry, Frame, Item, LedgerEntry, LedgerMark, LedgerShard, Record, Zone};
use crate::sort::Sorter;

const NO_ROOM: &str = "its temporary data cannot be written";

/// The parts of a file, in order.
#[derive(Clone, Copy)]
enum Part {
    Zones,
    Directory,
    Bans,
    Ledger,
    LedgerMarks,
}

pub struct Spool(Mutex<Sorter>);

impl Spool {
    pub fn new(dir: &Path) -> Result<Spool> {
        Ok(Spool(Mutex::new(Sorter::new(dir).context(NO_ROOM)?)))
    }

    pub fn add_zone(&self, zone: Zone) -> Result<()> {
        self.add(Part::Zones, zone.id.into(), &[], Item::Zone(zone))
    }

    pub fn add_record(&self, zone: u32, record: Record) -> Result<()> {
        let within = [&[u8::from(record.cold)], record.key.as_bytes()].concat();
        self.add(Part::Zones, zone.into(), &within, Item::Record(record))
    }

    pub fn add_entry(&self, entry: Entry) -> Result<()> {
        self.add(Part::Directory, entry.player, &[], Item::Entry(entry))
    }

    pub fn add_ban(&self, ban: Ban) -> Result<()> {
        self.add(Part::Bans, ban.player, &[], Item::Ban(ban))
    }

    pub fn add_ledger_shard(&self, start: LedgerShard) -> Result<()> {
        self.add(Part::Ledger, start.shard.into(), &[], Item::LedgerShard(start))
    }

    pub fn add_ledger_entry(&self, shard: u8, entry: LedgerEntry) -> Result<()> {
        self.add(Part::Ledger, shard.into(), &entry.index.to_be_bytes(), Item::LedgerEntry(entry))
    }

    pub fn add_ledger_mark(&self, mark: LedgerMark) -> Result<()> {
        self.add(Part::LedgerMarks, mark.source.into(), &[], Item::LedgerMark(mark))
    }

    fn add(&self, part: Part, number: u64, within: &[u8], item: Item) -> Result<()> {
        let key = [&[part as u8][..], &number.to_be_bytes(), within].concat();
        let frame = Frame { item: Some(item) }.encode_to_vec();
        self.0.lock().unwrap_or_else(PoisonError::into_inner).add(key, frame).context(NO_ROOM)
    }

    pub fn finish(self) -> Result<impl Iterator<Item = Result<Item>>> {
        let sorter = self.0.into_inner().unwrap_or_else(PoisonError::into_inner);
        Ok(sorter.finish().context(NO_ROOM)?.map(|row| -> Result<Item> {
            Frame::decode(Bytes::from(row?.1))?.item.context("its temporary data is damaged")
        }))
    }
}
