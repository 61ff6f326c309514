//! Reads all of a world into a spool, one page at a time.

use std::sync::OnceLock;

use anyhow::{Result, bail, ensure};
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use zoneweave::ZoneId;
use zoneweave_store::{
    Cut, LEDGER_SHARDS, Page, Position, RECIPE, Request, Response, Store, StoredInstance, Tier,
};

use super::cut::{LAPSED, OpenCut};
use super::spool::Spool;
use super::stopped::StoppedWorld;
use crate::ask::call;
use crate::format::{Ban, Entry, LedgerEntry, LedgerMark, LedgerShard, Record, Zone};

/// Each has one page in flight, so the export never queues much ahead of the world's own requests.
const ZONES_AT_ONCE: usize = 4;
const PAGE_ROWS: u32 = 500;

/// What makes the pages agree with each other.
#[derive(Clone, Copy)]
pub enum Basis<'a> {
    Cut(&'a OpenCut),
    Stopped(&'a StoppedWorld),
}

pub struct Reader<'a> {
    store: &'a dyn Store,
    basis: Basis<'a>,
    spool: &'a Spool,
    damaged: OnceLock<ZoneId>,
}

/// Evaluates to the next page of a scan, or returns an error from the calling function.
macro_rules! page {
    ($reader:expr, $request:expr => $variant:ident) => {
        match $reader.call($request).await? {
            Response::$variant(page) => page,
            _ => bail!("the store did not answer with {}", stringify!($variant)),
        }
    };
}

impl<'a> Reader<'a> {
    pub fn new(store: &'a dyn Store, basis: Basis<'a>, spool: &'a Spool) -> Reader<'a> {
        Reader { store, basis, spool, damaged: OnceLock::new() }
    }

    /// `zones` are the stored zones of the grid and partitions.
    ///
    /// Returns a zone that has lost its records or its epoch, if there is one. That is no error yet,
    /// since a world that changes as it is read can look the same.
    pub async fn read_world(self, zones: &[ZoneId]) -> Result<Option<ZoneId>> {
        let fixed = zones.iter().copied();
        let read = |zone: ZoneId| self.read_zone(Zone { id: zone.0, ..Zone::default() }, None);
        stream::iter(fixed).map(read).buffer_unordered(ZONES_AT_ONCE).try_collect::<()>().await?;
        self.read_instances().await?;
        self.read_directory().await?;
        self.read_bans().await?;
        for shard in 0..LEDGER_SHARDS {
            self.read_ledger_shard(shard).await?;
        }
        self.read_ledger_marks().await?;
        Ok(self.damaged.into_inner())
    }

    fn cut(&self) -> Option<Cut> {
        match self.basis {
            Basis::Cut(open) => Some(open.cut()),
            Basis::Stopped(_) => None,
        }
    }

    async fn call(&self, request: Request) -> Result<Response> {
        if let Basis::Cut(open) = self.basis {
            open.renew_if_due(self.store).await?;
        }
        let response = call(self.store, request).await?;
        ensure!(response != Response::CutLapsed, LAPSED);
        Ok(response)
    }

    async fn read_instances(&self) -> Result<()> {
        let (cut, mut next) = (self.cut(), Some(String::new()));
        while let Some(cursor) = next {
            let page = page!(self, Request::ScanInstances { cut, cursor } => StoredInstances);
            let read = |StoredInstance { home, run, recipe }| {
                let id = run.unwrap_or(home);
                let home = (home != id).then_some(home.0);
                self.read_zone(
                    Zone { id: id.0, epoch: 0, home, rests: run.is_none() },
                    Some(recipe),
                )
            };
            let reads = stream::iter(page.items).map(read).buffer_unordered(ZONES_AT_ONCE);
            reads.try_collect::<()>().await?;
            next = page.next;
        }
        Ok(())
    }

    /// The frame lacks only its epoch. An instance has a recipe.
    async fn read_zone(&self, mut frame: Zone, recipe: Option<Bytes>) -> Result<()> {
        let (cut, id, home) = (self.cut(), frame.id, ZoneId(frame.home.unwrap_or(frame.id)));
        let (mut first_fence, mut is_empty) = (None, true);
        for tier in [Tier::Live, Tier::Cold] {
            let mut next = Some(String::new());
            while let Some(cursor) = next {
                let Response::RecordPage { epoch, number, page: Page { items, next: after } } =
                    self.call(Request::ScanRecords { cut, home, tier, cursor }).await?
                else {
                    bail!("the store did not answer with the records of zone {home}");
                };
                let (_, first_number) = *first_fence.get_or_insert((epoch, number));
                // One master of a Cluster may go back alone, which does not end the cut at once.
                ensure!(cut.is_none() || number == first_number, LAPSED);
                is_empty &= items.is_empty();
                for (key, value) in items {
                    self.spool.add_record(id, Record { cold: tier == Tier::Cold, key, value })?;
                }
                next = after;
            }
        }
        let (epoch, number) = first_fence.expect("a scan has a first page");
        if let Basis::Stopped(world) = self.basis {
            world.note(ZoneId(id), (epoch, number))?;
        }
        // If a zone that has lost its records were imported, it would be populated a second time.
        // One that has lost its epoch would give out its entity ids again.
        if (is_empty && number > 0) || (!is_empty && epoch.0 == 0) {
            _ = self.damaged.set(ZoneId(id));
        }
        frame.epoch = epoch.0;
        if let Some(value) = recipe {
            // An instance that no node has taken yet is kept too, as mail may be waiting for it.
            frame.epoch = frame.epoch.max(1);
            self.spool.add_record(id, Record { cold: false, key: RECIPE.into(), value })?;
        }
        if frame.epoch > 0 { self.spool.add_zone(frame) } else { Ok(()) }
    }

    async fn read_directory(&self) -> Result<()> {
        let (cut, mut next) = (self.cut(), Some(String::new()));
        while let Some(cursor) = next {
            let page =
                page!(self, Request::ScanPlayers { cut, cursor, limit: PAGE_ROWS } => Players);
            for (player, place) in page.items {
                let (zone, moves) = (place.zone.0, place.moves);
                self.spool.add_entry(Entry { player: player.0, zone, moves })?;
            }
            next = page.next;
        }
        Ok(())
    }

    async fn read_bans(&self) -> Result<()> {
        let (cut, mut next) = (self.cut(), Some(String::new()));
        while let Some(cursor) = next {
            let page = page!(self, Request::ScanBans { cut, cursor } => Bans);
            for (player, until_unix_ms) in page.items {
                self.spool.add_ban(Ban { player: player.0, until_unix_ms })?;
            }
            next = page.next;
        }
        Ok(())
    }

    async fn read_ledger_shard(&self, shard: u8) -> Result<()> {
        let (cut, mut from) = (self.cut(), None);
        loop {
            let read = Request::ReadLedger { cut, shard, from, limit: PAGE_ROWS };
            let Ok(page) = page!(self, read => Ledger) else {
                bail!("part of the ledger went from the store while it was read; run it again");
            };
            if from.is_none() && page.end != Position::default() {
                let Position { index, check } = page.start;
                self.spool.add_ledger_shard(LedgerShard { shard: shard.into(), index, check })?;
            }
            let (mut position, is_last) = (from.unwrap_or(page.start), page.entries.is_empty());
            for entry in page.entries {
                let index = position.index;
                position = position.after(&entry);
                let zoneweave_store::LedgerEntry { source, sequence, missing, at_us, data } = entry;
                let entry = LedgerEntry { index, source: source.0, sequence, missing, at_us, data };
                self.spool.add_ledger_entry(shard, entry)?;
            }
            if is_last || position.index >= page.end.index {
                ensure!(position == page.end, "shard {shard} of the ledger is damaged");
                return Ok(());
            }
            from = Some(position);
        }
    }

    async fn read_ledger_marks(&self) -> Result<()> {
        let (cut, mut next) = (self.cut(), Some(String::new()));
        while let Some(cursor) = next {
            let page = page!(self, Request::ScanLedgerMarks { cut, cursor } => LedgerMarks);
            for (source, mark) in page.items {
                let (epoch, sequence) = (mark.epoch.0, mark.sequence);
                self.spool.add_ledger_mark(LedgerMark { source: source.0, epoch, sequence })?;
            }
            next = page.next;
        }
        Ok(())
    }
}
