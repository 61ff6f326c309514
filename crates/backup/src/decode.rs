//! Reads a file one frame at a time, and checks it against the format. No input can make it panic.

use std::collections::BTreeSet;
use std::io::Read;

use anyhow::{Context, Error, Result, bail, ensure};
use bytes::Bytes;
use prost::Message;
use zoneweave::ZoneId;
use zoneweave::internal::LayoutExt;
use zoneweave_cluster::WorldSpec;
use zoneweave_cluster::records::id_from_proto;
use zoneweave_store::LEDGER_SHARDS;

use crate::format::{
    FILE_FORMAT, Frame, Header, Item, MAGIC, MAX_EXACT, MAX_FRAME_BYTES, Zone, checksum,
};

/// A file whose header has been read. It is known to be whole only when
/// [`next_item`](Decoder::next_item) has given `None`.
pub struct Decoder<R> {
    /// The header.
    pub header: Header,
    /// The world that the header describes.
    pub spec: WorldSpec,
    frames: Frames<R>,
    last: Position,
    /// The homes of the instances so far. Two with one home would overwrite each other.
    homes: BTreeSet<ZoneId>,
}

/// Where a frame belongs in a file. Positions must increase, so nothing can be in a file twice.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Position {
    Header,
    Zone(u32, Option<(bool, String)>),
    Entry(u64),
    Ban(u64),
    /// A shard, and the index that its next entry must have.
    Ledger(u32, u64),
    LedgerMark(u32),
    Player,
    End,
}

/// Starts to read a file.
pub fn decode<R: Read>(input: R) -> Result<Decoder<R>> {
    let mut frames = Frames { input, offset: 0, checksum: 0 };
    let magic = frames.up_to(MAGIC.len())?;
    ensure!(!magic.is_empty(), "the file is empty");
    ensure!(
        MAGIC.starts_with(&magic),
        "the file is not a Zoneweave export, or it was compressed or copied as text"
    );
    match u32::from_le_bytes(frames.array()?) {
        format @ 1..=FILE_FORMAT => frames.checksum = format.into(),
        0 => bail!("the file is damaged: it has no format number"),
        newer => bail!(
            "the file is in format {newer} and this build reads format {FILE_FORMAT}; use a newer \
             build"
        ),
    }
    let Item::Header(header) = frames.item()? else { bail!("the file is damaged: no header") };
    ensure!(
        header.clock_us.max(header.down_us) < MAX_EXACT,
        "the file is damaged: its clock is out of range"
    );
    let spec = WorldSpec::decode(&header.world).map_err(Error::msg)?;
    Ok(Decoder { header, spec, frames, last: Position::Header, homes: BTreeSet::new() })
}

impl<R: Read> Decoder<R> {
    /// The next item between the header and the end.
    pub fn next_item(&mut self) -> Result<Option<Item>> {
        if self.last == Position::End {
            return Ok(None);
        }
        let (at, item) = (self.frames.offset, self.frames.item()?);
        let position = self.position(&item).filter(|position| *position > self.last);
        let position = position
            .with_context(|| format!("the file is damaged: the frame at byte {at} is misplaced"))?;
        if position == Position::End {
            let extra = self.frames.up_to(1)?;
            ensure!(extra.is_empty(), "the file is damaged: it goes on after its end");
        }
        self.last = position;
        Ok(Some(item).filter(|_| self.last != Position::End))
    }

    /// The checksum of all that has been read.
    pub fn checksum(&self) -> u64 {
        self.frames.checksum
    }

    /// Whether the world can have this zone. It notes an instance's home.
    fn admit(&mut self, zone: &Zone) -> bool {
        let (id, home) = (ZoneId(zone.id), ZoneId(zone.home.unwrap_or(zone.id)));
        let Some(number) = id.instance() else {
            let exists = self.spec.info.layout().has(id) || self.spec.partitions.has(id);
            return exists && zone.home.is_none() && !zone.rests;
        };
        let is_later_run = home.instance().is_some() && home < id && !zone.rests;
        number <= self.header.last_instance
            && (zone.home.is_none() || is_later_run)
            && self.homes.insert(home)
    }

    fn position(&mut self, item: &Item) -> Option<Position> {
        if matches!(item, Item::Zone(zone) if !self.admit(zone)) {
            return None;
        }
        Some(match (item, &self.last) {
            (Item::Zone(zone), _) if zone.epoch > 0 => Position::Zone(zone.id, None),
            (Item::Record(record), Position::Zone(zone, _)) => {
                Position::Zone(*zone, Some((record.cold, record.key.clone())))
            }
            (Item::Entry(entry), _) => Position::Entry(entry.player),
            (Item::Ban(ban), _) => Position::Ban(ban.player),
            (Item::LedgerShard(next), Position::Ledger(shard, _)) if next.shard == *shard => {
                return None;
            }
            (Item::LedgerShard(start), _)
                if start.shard < LEDGER_SHARDS.into() && start.index < MAX_EXACT =>
            {
                Position::Ledger(start.shard, start.index)
            }
            (Item::LedgerEntry(entry), Position::Ledger(shard, index)) if entry.index == *index => {
                Position::Ledger(*shard, index + 1)
            }
            (Item::LedgerMark(mark), _) if mark.sequence < MAX_EXACT => {
                Position::LedgerMark(mark.source)
            }
            (Item::Player(player), Position::Header) => {
                player.body.id.and(id_from_proto(player.body.id).player())?;
                Position::Player
            }
            (Item::End(()), _) => Position::End,
            _ => return None,
        })
    }
}

struct Frames<R> {
    input: R,
    offset: u64,
    checksum: u64,
}

impl<R: Read> Frames<R> {
    fn item(&mut self) -> Result<Item> {
        let at = self.offset;
        let damaged = |why| format!("the file is damaged: the frame at byte {at} {why}");
        let size = u32::from_le_bytes(self.array()?) as usize;
        ensure!(size <= MAX_FRAME_BYTES, damaged("is longer than the limit"));
        // A truncated payload needs no check here, because reading the checksum after it then
        // fails.
        let payload = self.up_to(size)?;
        self.checksum = checksum(&payload, self.checksum);
        let stated = u64::from_le_bytes(self.array()?);
        ensure!(stated == self.checksum, damaged("fails its checksum"));
        let frame = Frame::decode(Bytes::from(payload)).ok();
        frame.and_then(|frame| frame.item).with_context(|| damaged("cannot be read"))
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let bytes = self.up_to(N)?.try_into().ok();
        bytes.with_context(|| {
            format!("the file is cut short or damaged: more should follow byte {}", self.offset)
        })
    }

    /// Reads up to `size` bytes. It allocates only for bytes that exist, so a false length costs
    /// nothing.
    fn up_to(&mut self, size: usize) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.offset += self.input.by_ref().take(size as u64).read_to_end(&mut bytes)? as u64;
        Ok(bytes)
    }
}
