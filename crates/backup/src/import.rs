//! Puts a world into an empty store.
//!
//! The first write stores a mark in place of the world's record, and the last replaces the mark
//! with the record. No service starts while the mark is there. The writes in between are the same
//! each time that a file is imported, so an interrupted import is finished by running it again.

use std::io::Read;

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use futures::future::try_join_all;
use zoneweave::internal::{Epoch, ZoneIdExt};
use zoneweave::{PlayerId, ZoneId};
use zoneweave_cluster::{WorldSpec, records};
use zoneweave_proto::EntityRecord;
use zoneweave_proto::record::Kind;
use zoneweave_store::{
    Commit, LEDGER_SHARDS, LedgerEntry, LedgerMark, Place, Position, RECIPE, Request, Store, Tier,
};

use crate::Checked;
use crate::ask::{AT_ONCE, ask, call, commit, ledger_ends, stored_among};
use crate::decode::{Decoder, decode};
use crate::format::{Ban, FILE_FORMAT, Item, MAX_EXACT, Record, Zone, unix_ms};
use crate::search::handoff;
use crate::wants::want_in_turn;

/// The limits at which a zone's records are split into commits. They are part of the mark: if a
/// build with other limits finished the import, it would skip records when it repeated a commit
/// number.
const COMMIT_RECORDS: usize = 1000;
const COMMIT_BYTES: usize = 1 << 20;

const CHANGED: &str = "the file changed while it was read";

/// Imports the world that was `checked`, reading it again from `input`.
pub async fn import_world(store: &dyn Store, checked: &Checked, input: impl Read) -> Result<()> {
    ensure!(!checked.is_player(), "the file holds one player, and not a world");
    let file = decode(input)?;
    ensure!(file.header == checked.header, CHANGED);
    let mark = claim(store, checked).await?;
    let filled = fill(store, file, checked.checksum, mark).await;
    filled.context("the import is unfinished, and can be run again")
}

async fn fill(
    store: &dyn Store,
    mut file: Decoder<impl Read>,
    checksum: u64,
    mark: Bytes,
) -> Result<()> {
    let mut loader = Loader {
        store,
        next: None,
        bytes: 0,
        unlisted: None,
        rows: Vec::new(),
        ledger: None,
        saved: Vec::new(),
    };
    while let Some(item) = file.next_item()? {
        loader.take(item).await?;
    }
    loader.commit().await?;
    loader.write_ledger().await?;
    loader.write_rows().await?;
    ensure!(file.checksum() == checksum, CHANGED);
    call(store, Request::RestoreInstance(ZoneId::of_instance(file.header.last_instance), None))
        .await?;

    // The world's clock keeps running while the world is down, so add the time since the export.
    let away_us = unix_ms().saturating_sub(file.header.taken_unix_ms).saturating_mul(1000);
    let clock_us = file.header.clock_us.saturating_add(away_us).min(MAX_EXACT);
    want_in_turn(store, &loader.saved, clock_us).await?;
    let (down_us, exported_us) = (file.header.down_us, file.header.clock_us);
    call(store, Request::RestoreDowntime { down_us, clock_us: exported_us }).await?;
    let new = file.header.world;
    let stored =
        ask!(store, Request::ReplaceWorld { old: mark, new: new.clone(), clock_us } => World);
    ensure!(stored == Some(new), "the store was emptied or changed during the import");
    Ok(())
}

/// Stores this file's mark in an empty store, unless the mark is there already. Returns the mark.
async fn claim(store: &dyn Store, checked: &Checked) -> Result<Bytes> {
    let name = format!("{:016x} {FILE_FORMAT} {COMMIT_RECORDS} {COMMIT_BYTES}", checked.checksum);
    let mark = Bytes::from([WorldSpec::IMPORTING, name.as_bytes()].concat());
    let mut stored = ask!(store, Request::ReadWorld => World);
    if stored.is_none() {
        let WorldSpec { info, partitions, .. } = &checked.spec;
        let zones = stored_among(store, info.layout().zones().chain(partitions.zones())).await?;
        ensure!(
            zones.is_empty()
                && ask!(store, Request::ScanDirectory => Directory).is_empty()
                && ledger_ends(store).await? == [Position::default(); LEDGER_SHARDS as usize],
            "the store is not empty: it holds the remains of a world"
        );
        stored = ask!(store, Request::CreateWorld(mark.clone()) => World);
    }
    match stored {
        Some(stored) if stored == mark => Ok(mark),
        Some(stored) if stored.starts_with(WorldSpec::IMPORTING) => bail!(
            "the store is not empty: it holds an unfinished import of another file; finish that \
             one, or empty the store"
        ),
        _ => bail!("the store is not empty: it holds a world already"),
    }
}

struct Loader<'a> {
    store: &'a dyn Store,
    /// The commit that is being filled, and the size of its records.
    next: Option<Commit>,
    bytes: usize,
    /// An instance whose recipe has yet to be read. It cannot be written until it is listed with that.
    unlisted: Option<Zone>,
    /// Writes that are yet to be made, in any order: the directory, bans and the ledger's marks.
    rows: Vec<Request>,
    ledger: Option<LedgerBatch>,
    /// The zones of the grid that have had a commit.
    saved: Vec<ZoneId>,
}

/// The entries of one shard that are yet to be written.
struct LedgerBatch {
    shard: u8,
    start: Position,
    entries: Vec<LedgerEntry>,
    bytes: usize,
}

impl Loader<'_> {
    async fn take(&mut self, item: Item) -> Result<()> {
        match item {
            Item::Zone(frame) => {
                self.commit().await?;
                let (zone, epoch) = (ZoneId(frame.id), Epoch(frame.epoch));
                self.unlisted = zone.instance().map(|_| frame);
                if self.unlisted.is_none() {
                    call(self.store, Request::RaiseEpoch(zone, epoch)).await?;
                }
                self.next = Some(Commit::new(zone, epoch, 1, Vec::new()));
            }
            Item::Record(Record { cold, key, value }) => {
                let Some(next) = &mut self.next else { bail!("a record has no zone") };
                if let Some(frame) = self.unlisted.take_if(|_| key == RECIPE) {
                    return list_instance(self.store, frame, value).await;
                }
                if cold && let Ok(record) = records::decode_at(&key, &value) {
                    next.due.extend(records::due_of(&record).map(|due| (key.clone(), Some(due))));
                }
                self.rows.extend(session(&value));
                self.bytes += key.len() + value.len();
                next.writes.push((if cold { Tier::Cold } else { Tier::Live }, key, Some(value)));
                let is_full = next.writes.len() >= COMMIT_RECORDS || self.bytes >= COMMIT_BYTES;
                if is_full && self.unlisted.is_none() {
                    self.commit().await?;
                }
            }
            Item::Entry(entry) => {
                let place = Place { zone: ZoneId(entry.zone), moves: entry.moves };
                self.rows.push(Request::Place(PlayerId(entry.player), place));
            }
            Item::Ban(Ban { player, until_unix_ms }) => {
                self.rows.push(Request::Ban {
                    player: PlayerId(player),
                    until_unix_ms,
                    issued_us: 0,
                });
            }
            Item::LedgerShard(frame) => {
                self.write_ledger().await?;
                let start = Position { index: frame.index, check: frame.check };
                let shard = frame.shard.try_into()?;
                self.ledger = Some(LedgerBatch { shard, start, entries: Vec::new(), bytes: 0 });
            }
            Item::LedgerEntry(entry) => {
                let Some(batch) = &mut self.ledger else { bail!("a ledger entry has no shard") };
                batch.bytes += entry.data.len();
                batch.entries.push(LedgerEntry {
                    source: ZoneId(entry.source),
                    sequence: entry.sequence,
                    missing: entry.missing,
                    at_us: entry.at_us,
                    data: entry.data,
                });
                if batch.entries.len() >= COMMIT_RECORDS || batch.bytes >= COMMIT_BYTES {
                    self.write_ledger().await?;
                }
            }
            Item::LedgerMark(frame) => {
                let mark = LedgerMark { epoch: Epoch(frame.epoch), sequence: frame.sequence };
                self.rows.push(Request::RestoreLedgerMark(ZoneId(frame.source), mark));
            }
            Item::Header(_) | Item::Player(_) | Item::End(()) => {}
        }
        if self.rows.len() >= AT_ONCE {
            self.write_rows().await?;
        }
        Ok(())
    }

    /// A zone with no records gets no commit, so that the game still populates it.
    async fn commit(&mut self) -> Result<()> {
        let Some(next) = self.next.as_mut().filter(|next| !next.writes.is_empty()) else {
            return Ok(());
        };
        ensure!(self.unlisted.is_none(), "instance {} has no recipe", next.zone);
        let empty = Commit::new(next.zone, next.epoch, next.number + 1, Vec::new());
        let full = std::mem::replace(next, empty);
        self.bytes = 0;
        if full.number == 1 && full.zone.is_of_grid() {
            self.saved.push(full.zone);
        }
        commit(self.store, full).await
    }

    /// An empty batch is written too, because a shard that has been trimmed bare keeps its position.
    async fn write_ledger(&mut self) -> Result<()> {
        let Some(batch) = &mut self.ledger else { return Ok(()) };
        let (shard, start, entries) =
            (batch.shard, batch.start, std::mem::take(&mut batch.entries));
        batch.start = entries.iter().fold(start, |position, entry| position.after(entry));
        batch.bytes = 0;
        call(self.store, Request::RestoreLedger { shard, start, entries }).await.map(drop)
    }

    async fn write_rows(&mut self) -> Result<()> {
        let store = self.store;
        try_join_all(self.rows.drain(..).map(|request| call(store, request))).await?;
        Ok(())
    }
}

async fn list_instance(store: &dyn Store, frame: Zone, recipe: Bytes) -> Result<()> {
    let name = records::read_recipe(&recipe).map_err(anyhow::Error::msg)?.name;
    let (zone, home) = (ZoneId(frame.id), ZoneId(frame.home.unwrap_or(frame.id)));
    let run = (!frame.rests).then_some(zone);
    call(store, Request::RestoreHome { home, run, name, recipe }).await?;
    call(store, Request::RaiseEpoch(zone, Epoch(frame.epoch))).await.map(drop)
}

/// The request that restores a player's session number from their record. A zone refuses any
/// session below the one that is saved with the body, and any login that it has kicked, so logins
/// must continue from the highest of those.
fn session(record: &Bytes) -> Option<Request> {
    let EntityRecord { id, session, kicked, commands, .. } = match records::decode(record).ok()? {
        Kind::Entity(body) | Kind::Resting(body) | Kind::Quarantined(body) => body,
        Kind::Outgoing(_) => handoff(record)?.1,
        _ => return None,
    };
    let session = session.max(kicked).max(commands.map_or(0, |commands| commands.login));
    Some(Request::RaiseSession(records::id_from_proto(id).player()?, session))
}
