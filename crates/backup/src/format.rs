//! The file's layout, and how it is written. A field number is never reused.

use std::io::Write;

use anyhow::{Result, ensure};
use bytes::Bytes;
use prost::{Message, Oneof};
use xxhash_rust::xxh3::xxh3_64_with_seed;
use zoneweave_proto::EntityRecord;

/// The version of the file's layout. Format 2 adds partitions and persistent instances to format 1.
/// Format 3 adds bans and the ledger.
pub const FILE_FORMAT: u32 = 3;

/// The most that one frame holds, and so the size of the largest record that can be exported.
pub const MAX_FRAME_BYTES: usize = 64 << 20;

/// Begins every file. Copying a file as text changes this first byte or this line ending, and so is
/// detected.
pub const MAGIC: [u8; 8] = *b"\x89ZWBK\r\n\x1a";

/// Redis counts in doubles, which hold a clock or a session number exactly up to this.
pub const MAX_EXACT: u64 = 1 << 53;

#[derive(Clone, PartialEq, Message)]
pub struct Frame {
    #[prost(oneof = "Item", tags = "1, 2, 3, 4, 5, 6, 7, 8, 9, 10")]
    pub item: Option<Item>,
}

/// What one frame holds.
#[derive(Clone, PartialEq, Oneof)]
pub enum Item {
    /// The first frame.
    #[prost(message, tag = "1")]
    Header(Header),
    /// A zone, whose records follow.
    #[prost(message, tag = "2")]
    Zone(Zone),
    /// A record of the last zone, exactly as it was stored.
    #[prost(message, tag = "3")]
    Record(Record),
    /// A directory entry.
    #[prost(message, tag = "4")]
    Entry(Entry),
    /// All that a one-player file holds.
    #[prost(message, boxed, tag = "5")]
    Player(Box<Player>),
    /// The last frame.
    #[prost(message, tag = "6")]
    End(()),
    /// A ban that was in force.
    #[prost(message, tag = "7")]
    Ban(Ban),
    /// A shard of the ledger, whose entries follow.
    #[prost(message, tag = "8")]
    LedgerShard(LedgerShard),
    /// The next entry of the last shard.
    #[prost(message, tag = "9")]
    LedgerEntry(LedgerEntry),
    /// The last of a zone's entries that the ledger has had.
    #[prost(message, tag = "10")]
    LedgerMark(LedgerMark),
}

/// The world that a file came from, and when.
#[derive(Clone, PartialEq, Message)]
pub struct Header {
    /// The world's record. A player's file has it with no salt.
    #[prost(bytes = "bytes", tag = "1")]
    pub world: Bytes,
    /// The world's age.
    #[prost(uint64, tag = "2")]
    pub clock_us: u64,
    /// The time, on the machine that exported.
    #[prost(uint64, tag = "3")]
    pub taken_unix_ms: u64,
    /// How many instances the world has ever made.
    #[prost(uint32, tag = "4")]
    pub last_instance: u32,
    /// How much of the world's age was downtime.
    #[prost(uint64, tag = "80")]
    pub down_us: u64,
}

#[derive(Clone, PartialEq, Message)]
pub struct Zone {
    #[prost(uint32, tag = "1")]
    pub id: u32,
    #[prost(uint32, tag = "2")]
    pub epoch: u32,
    /// For an open instance that is past its first run, the id of that run.
    #[prost(uint32, optional, tag = "3")]
    pub home: Option<u32>,
    /// It is a resting instance, and `id` is its home.
    #[prost(bool, tag = "4")]
    pub rests: bool,
}

#[derive(Clone, PartialEq, Message)]
pub struct Record {
    #[prost(bool, tag = "1")]
    pub cold: bool,
    #[prost(string, tag = "2")]
    pub key: String,
    #[prost(bytes = "bytes", tag = "3")]
    pub value: Bytes,
}

#[derive(Clone, PartialEq, Message)]
pub struct Entry {
    #[prost(uint64, tag = "1")]
    pub player: u64,
    #[prost(uint32, tag = "2")]
    pub zone: u32,
    #[prost(uint64, tag = "3")]
    pub moves: u64,
}

#[derive(Clone, PartialEq, Message)]
pub struct Player {
    #[prost(uint32, tag = "1")]
    pub record_format: u32,
    #[prost(bool, tag = "2")]
    pub resting: bool,
    #[prost(message, required, tag = "3")]
    pub body: EntityRecord,
}

#[derive(Clone, PartialEq, Message)]
pub struct Ban {
    #[prost(uint64, tag = "1")]
    pub player: u64,
    #[prost(uint64, tag = "2")]
    pub until_unix_ms: u64,
}

/// A shard, and the position before its oldest entry.
#[derive(Clone, PartialEq, Message)]
pub struct LedgerShard {
    #[prost(uint32, tag = "1")]
    pub shard: u32,
    #[prost(uint64, tag = "2")]
    pub index: u64,
    #[prost(fixed64, tag = "3")]
    pub check: u64,
}

#[derive(Clone, PartialEq, Message)]
pub struct LedgerEntry {
    /// How many entries its shard had had before it.
    #[prost(uint64, tag = "1")]
    pub index: u64,
    #[prost(uint32, tag = "2")]
    pub source: u32,
    #[prost(uint64, tag = "3")]
    pub sequence: u64,
    #[prost(uint64, tag = "4")]
    pub missing: u64,
    #[prost(uint64, tag = "5")]
    pub at_us: u64,
    #[prost(bytes = "bytes", tag = "6")]
    pub data: Bytes,
}

#[derive(Clone, PartialEq, Message)]
pub struct LedgerMark {
    #[prost(uint32, tag = "1")]
    pub source: u32,
    #[prost(uint32, tag = "2")]
    pub epoch: u32,
    #[prost(uint64, tag = "3")]
    pub sequence: u64,
}

/// Each checksum seeds the next, so a frame that is dropped, repeated or moved is noticed too.
pub fn checksum(payload: &[u8], previous: u64) -> u64 {
    xxh3_64_with_seed(payload, previous)
}

pub fn unix_ms() -> u64 {
    std::time::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as u64)
}

pub struct Encoder<W> {
    out: W,
    checksum: u64,
}

impl<W: Write> Encoder<W> {
    pub fn start(mut out: W, header: Header) -> Result<Self> {
        out.write_all(&MAGIC)?;
        out.write_all(&FILE_FORMAT.to_le_bytes())?;
        let mut encoder = Encoder { out, checksum: FILE_FORMAT.into() };
        encoder.put(Item::Header(header))?;
        Ok(encoder)
    }

    pub fn put(&mut self, item: Item) -> Result<()> {
        let payload = Frame { item: Some(item) }.encode_to_vec();
        let size = payload.len();
        ensure!(
            size <= MAX_FRAME_BYTES,
            "a record has {size} bytes, and a file holds none over {MAX_FRAME_BYTES}"
        );
        self.checksum = checksum(&payload, self.checksum);
        self.out.write_all(&(size as u32).to_le_bytes())?;
        self.out.write_all(&payload)?;
        Ok(self.out.write_all(&self.checksum.to_le_bytes())?)
    }

    pub fn finish(mut self) -> Result<()> {
        self.put(Item::End(()))?;
        Ok(self.out.flush()?)
    }
}
