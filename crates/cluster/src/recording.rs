//! A zone's ticks as a file, and running them again.
//!
//! The file is a magic number, the format, frames, and an XXH3-64 of all before it. Numbers are
//! little-endian, and a frame is its length in four bytes and then bits in the wire form. The frames
//! are the build, the world, and then each tick's log with the hash that it led to.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use bytes::{Buf, BufMut, Bytes};
use xxhash_rust::xxh3::xxh3_64;
use zoneweave::codec::{BitReader, BitWriter, DecodeError, Decoded};
use zoneweave::internal::load_map;
use zoneweave::{Content, Game, Side, State, Tick, ZoneId};
use zoneweave_engine::{Setting, TickLog, World, WorldSnapshot, whole_fingerprint};

/// The version of the file's contents. Each format has added kinds of call to a tick log, so the
/// same code reads all.
const RECORDING_FORMAT: u32 = 3;
/// A recording ends before it would be longer.
pub const MAX_RECORDING_BYTES: usize = 12 << 20;
/// Its first byte and its line ending are changed by a copy in text mode, which is thereby detected.
const MAGIC: &[u8] = b"\x89ZWRC\r\n\x1a";
const CHECKSUM_BYTES: usize = size_of::<u64>();

/// A recording that is being made.
pub(crate) struct Recording<G: Game> {
    bytes: Vec<u8>,
    last: TickLog<G>,
}

impl<G: Game> Recording<G> {
    /// Begins with a world as it is, unless that alone is too large.
    pub fn start(world: &World<G>, map_hash: u64) -> Option<Self> {
        let bytes = [MAGIC, &RECORDING_FORMAT.to_le_bytes()].concat();
        let mut recording = Recording { bytes, last: TickLog::default() };
        recording
            .frame(|out| (G::NAME.to_owned(), (whole_fingerprint::<G>(), map_hash)).encode(out));
        let fits = recording.frame(|out| {
            out.bits(world.hash(), 64);
            world.setting().write(out);
            world.long_snapshot().write(None, out);
        });
        fits.then_some(recording)
    }

    /// Adds the log of the tick that a world has just finished, if there is room for it.
    pub fn push(&mut self, world: &World<G>, log: &TickLog<G>) -> bool {
        let before = std::mem::replace(&mut self.last, log.clone());
        self.frame(|out| {
            out.bits(world.hash(), 64);
            log.write(&before, out);
        })
    }

    fn frame(&mut self, write: impl FnOnce(&mut BitWriter)) -> bool {
        let mut out = BitWriter::default();
        write(&mut out);
        let frame = out.bytes();
        let fits = self.bytes.len() + 4 + frame.len() + CHECKSUM_BYTES <= MAX_RECORDING_BYTES;
        if fits {
            self.bytes.put_u32_le(frame.len() as u32);
            self.bytes.put_slice(frame);
        }
        fits
    }

    pub fn finish(mut self) -> Bytes {
        self.bytes.put_u64_le(xxh3_64(&self.bytes));
        self.bytes.into()
    }
}

/// A replay in which every hash was as recorded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Replayed {
    /// Whose recording it is.
    pub zone: ZoneId,
    /// The tick that it began with, and the last.
    pub ticks: (Tick, Tick),
    /// How many hashes were checked.
    pub hashes: u64,
}

/// Why a replay stopped.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReplayError {
    /// The file is not whole, or not a recording.
    #[error("the file {0}")]
    Damaged(String),
    /// Another program, or another build of this one, made it.
    #[error("the file is {0}")]
    Foreign(String),
    /// The first tick whose hash is not the recorded one.
    #[error("tick {0} is the first that differs: the rules have changed, or are not deterministic")]
    Differs(Tick),
    /// Game code panicked.
    #[error("the game panicked in tick {0}")]
    Panicked(Tick),
}

impl From<DecodeError> for ReplayError {
    fn from(why: DecodeError) -> ReplayError {
        ReplayError::Damaged(format!("is damaged: {why}"))
    }
}

/// Checks a file's magic number, format and checksum, and returns its frames.
fn verified_frames(file: &[u8]) -> Result<&[u8], ReplayError> {
    let damaged = |why: &str| ReplayError::Damaged(why.into());
    if file.len() > MAX_RECORDING_BYTES || !file.starts_with(MAGIC) {
        return Err(damaged(
            "is not a Zoneweave recording, or it was compressed or copied as text",
        ));
    }
    let mut frames = &file[MAGIC.len()..];
    let format = frames.try_get_u32_le().map_err(|_| damaged("is cut short"))?;
    if format > RECORDING_FORMAT {
        let why = format!("in format {format}, and this build reads format {RECORDING_FORMAT}");
        return Err(ReplayError::Foreign(why));
    }
    let (frames, stated) = frames.split_last_chunk().ok_or_else(|| damaged("is cut short"))?;
    let whole = u64::from_le_bytes(*stated) == xxh3_64(&file[..file.len() - CHECKSUM_BYTES]);
    whole.then_some(frames).ok_or_else(|| damaged("is cut short or damaged: it fails its checksum"))
}

fn next_frame<'a>(frames: &mut &'a [u8]) -> Decoded<BitReader<'a>> {
    let length = frames.try_get_u32_le().map_err(|_| DecodeError::Short)?;
    frames.split_off(..length as usize).map(BitReader::new).ok_or(DecodeError::Short)
}

/// Runs a recording again, and checks the hash of every tick.
pub fn replay<G: Game>(content: &Content, file: &[u8]) -> Result<Replayed, ReplayError> {
    let (frames, foreign) =
        (&mut verified_frames(file)?, |why: String| Err(ReplayError::Foreign(why)));
    let (name, (fingerprint, map_hash)): (String, (u64, u64)) =
        State::decode(&mut next_frame(frames)?)?;
    if name != G::NAME {
        return foreign(format!("of the game {name:?}, not {:?}", G::NAME));
    }
    if fingerprint != whole_fingerprint::<G>() {
        return foreign("from another build of the game, with other types".into());
    }
    let input = &mut next_frame(frames)?;
    let (mut stated, setting) = (input.bits(64)?, Setting::read(input)?);
    let game = match load_map::<G>(content, &setting.info, Side::Server) {
        Ok((game, hash)) if hash == map_hash => Arc::new(game),
        Ok(_) => return foreign("from another build of the game, with another map".into()),
        Err(why) => return foreign(format!("of a map that this build cannot load: {why}")),
    };
    let mut world = WorldSnapshot::read(None, input)?.to_world(game, setting)?;
    let (first, mut log, mut hashes) = (world.tick(), TickLog::default(), 1);
    // A fuzzer cannot make a hash right, and would never get past the first.
    while world.hash() == stated || cfg!(fuzzing) {
        if frames.is_empty() {
            return Ok(Replayed {
                zone: world.setting().zone,
                ticks: (first, world.tick()),
                hashes,
            });
        }
        let input = &mut next_frame(frames)?;
        (stated, log, hashes) = (input.bits(64)?, TickLog::read(&log, input)?, hashes + 1);
        let applied = catch_unwind(AssertUnwindSafe(|| world.apply(&log)));
        applied.map_err(|_| ReplayError::Panicked(world.tick()))??;
    }
    Err(ReplayError::Differs(world.tick()))
}
