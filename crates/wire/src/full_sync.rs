//! The messages of rollback and lockstep, in which a client has a whole instance and steps it as the
//! server does.
//!
//! A view begins with the events that the client may have missed, and then a reliable message that
//! holds the world. After that:
//!
//! - In lockstep, each datagram repeats the last few tick logs. One that the client has missed, or
//!   that is too long for a datagram, comes as a reliable message.
//! - In rollback, datagrams carry a checkpoint, as a delta against the last one that the client has
//!   acknowledged. A delta that is too large for a few datagrams comes as a reliable message.

use bytes::Bytes;
use zoneweave::codec::{self, BitReader, BitWriter, ClientVersion, DecodeError, Decoded, Schema};
use zoneweave::{EntityId, Game, State, Tick};
use zoneweave_engine::{Setting, TickLog, WorldSnapshot};

use crate::record::is_sendable;
use crate::reliable::kind;
use crate::{Header, MAX_RELIABLE_BYTES, expand_tick};

/// The first byte of a rollback or lockstep datagram.
pub const KIND: u8 = 3;
/// How many of the newest tick logs each lockstep datagram has. The count must fit two bits.
pub const REPEATED_TICK_LOGS: u64 = 3;
/// How many tick logs or checkpoints either end keeps for the other.
pub const MAX_KEPT: usize = 256;
/// The most datagrams that one checkpoint takes. All must arrive, and QUIC's buffer holds only five.
pub const MAX_PIECES: usize = 4;
/// The most bytes of a checkpoint in one datagram.
pub const PIECE_BYTES: usize = 1024;
/// The value of [`Ack::earlier`](crate::Ack::earlier) while a lockstep client lacks no tick log.
/// Otherwise that field is the number of the first missing one. In rollback it is the tick of the
/// client's last checkpoint.
pub const NO_GAP: u32 = u32::MAX;

/// Raise it when these messages change in form, so that older clients are told to update.
const REVISION: u64 = 2;

/// What a client must share with the server in order to play in rollback or lockstep.
pub fn fingerprint<G: Game>() -> u64 {
    let mut schema = Schema::at(tick_log_version::<G>());
    schema.word(&zoneweave_engine::fingerprint::<G>().to_string());
    <(WorldTypes<G>, G::Command)>::describe(&mut schema);
    schema.fingerprint().wrapping_add(REVISION)
}

/// The game's types that a checkpoint holds.
type WorldTypes<G> = (
    (<G as Game>::Input, <G as Game>::Predicted, <G as Game>::Public),
    (<G as Game>::Private, <G as Game>::Hidden, <G as Game>::Mail),
);

/// The version at which tick logs are encoded. It lacks the backend's commands, so that a game can add
/// one and keep its clients, unless the world itself can hold such a variant. It is slow.
pub fn tick_log_version<G: Game>() -> ClientVersion {
    let is_whole = codec::is_whole_at::<WorldTypes<G>>(ClientVersion::ALL_BUT_BACKEND);
    if is_whole { ClientVersion::ALL_BUT_BACKEND } else { ClientVersion::ALL }
}

fn to_bytes(out: &BitWriter) -> Bytes {
    Bytes::copy_from_slice(out.bytes())
}

/// The authoritative state of a whole instance at one tick.
pub struct Checkpoint<G: Game> {
    /// The world.
    pub snapshot: WorldSnapshot<G>,
    /// Each player's input for that tick.
    pub inputs: Vec<(EntityId, G::Input)>,
    /// The world's hash, which detects a desync.
    pub hash: u64,
}

impl<G: Game> Checkpoint<G> {
    /// The tick that it shows.
    pub fn tick(&self) -> Tick {
        self.snapshot.tick()
    }

    /// Encodes it as a delta: the baseline's age in ticks, then the change. Also says whether the
    /// change fits a reliable message.
    pub fn encode_delta(&self, baseline: &Self) -> (BitWriter, bool) {
        let (mut out, mut change) = (BitWriter::default(), BitWriter::default());
        self.write(Some(baseline), &mut change);
        self.tick().since(baseline.tick()).encode(&mut out);
        out.extend(&change);
        (out, is_sendable(&change))
    }

    /// Decodes the delta for `tick`. `baseline_at` finds the checkpoint of an earlier tick.
    pub fn decode_delta<'a>(
        delta: &[u8],
        tick: Tick,
        baseline_at: impl FnOnce(Tick) -> Option<&'a Self>,
    ) -> Decoded<Self> {
        let input = &mut BitReader::new(delta);
        let baseline = baseline_at(tick - u64::decode(input)?);
        Self::read(Some(baseline.ok_or(DecodeError::Invalid("baseline"))?), input)
    }

    fn write(&self, base: Option<&Self>, out: &mut BitWriter) {
        out.bits(self.hash, 64);
        codec::encode_change(&self.inputs, base.map_or(&Vec::new(), |base| &base.inputs), out);
        self.snapshot.write(base.map(|base| &base.snapshot), out);
    }

    fn read(base: Option<&Self>, input: &mut BitReader<'_>) -> Decoded<Self> {
        let hash = input.bits(64)?;
        let inputs = codec::decode_change(base.map_or(&Vec::new(), |base| &base.inputs), input)?;
        let snapshot = WorldSnapshot::read(base.map(|base| &base.snapshot), input)?;
        input.finish()?;
        Ok(Checkpoint { snapshot, inputs, hash })
    }
}

/// The reliable message that opens a view.
pub struct Opening<G: Game> {
    /// How many tick logs there have been.
    pub count: u64,
    /// The world's setting.
    pub setting: Setting,
    /// The last tick log, against which the next is encoded.
    pub last: TickLog<G>,
    /// The world.
    pub checkpoint: Checkpoint<G>,
}

impl<G: Game> Opening<G> {
    /// Encodes one from its parts, unless it is too large for a reliable message.
    pub fn encode(
        count: u64,
        setting: &Setting,
        last: &TickLog<G>,
        checkpoint: &Checkpoint<G>,
        at: ClientVersion,
    ) -> Option<Bytes> {
        let (mut out, mut world) = (BitWriter::at(at), BitWriter::default());
        (kind::WORLD, count).encode(&mut out);
        setting.write(&mut out);
        last.write(&TickLog::default(), &mut out);
        checkpoint.write(None, &mut world);
        out.extend(&world);
        (out.bytes().len() <= MAX_RELIABLE_BYTES && is_sendable(&world)).then(|| to_bytes(&out))
    }

    /// Decodes a message that [`SyncMessage::decode`] has found to be an opening.
    pub fn decode(body: &[u8], at: ClientVersion) -> Decoded<Self> {
        let input = &mut BitReader::new(body).at(at);
        let (_, count): (u8, u64) = State::decode(input)?;
        if count >> 40 != 0 {
            return Err(DecodeError::Invalid("tick log"));
        }
        let (setting, last) = (Setting::read(input)?, TickLog::read(&TickLog::default(), input)?);
        Ok(Opening { count, setting, last, checkpoint: Checkpoint::read(None, input)? })
    }
}

/// Encodes a tick log against the one before it, with the world's hash after that tick if given.
pub fn encode_tick_log<G: Game>(
    log: &TickLog<G>,
    before: &TickLog<G>,
    hash: Option<u64>,
    at: ClientVersion,
) -> Bytes {
    let mut out = BitWriter::at(at);
    out.flag(hash.is_some());
    if let Some(hash) = hash {
        out.bits(hash, 64);
    }
    log.write(before, &mut out);
    to_bytes(&out)
}

/// Decodes what [`encode_tick_log`] wrote.
pub fn decode_tick_log<G: Game>(
    bytes: &[u8],
    before: &TickLog<G>,
    at: ClientVersion,
) -> Decoded<(TickLog<G>, Option<u64>)> {
    let input = &mut BitReader::new(bytes).at(at);
    let hash = if input.flag()? { Some(input.bits(64)?) } else { None };
    let log = TickLog::read(before, input)?;
    input.finish()?;
    Ok((log, hash))
}

/// The kinds of reliable message in rollback and lockstep.
pub enum SyncMessage<G: Game> {
    /// An [`Opening`].
    Opening,
    /// For [`read_tick_log_message`].
    TickLog,
    /// For [`read_checkpoint_message`].
    Checkpoint,
    /// An event or a notice of dropped ones, for [`ReliableMessage`](crate::ReliableMessage).
    Event,
    /// A spectator's own state, which is not in the shared world. `None` if it is too large to send.
    Spectator(Option<(G::Public, G::Private)>),
}

impl<G: Game> SyncMessage<G> {
    /// Finds a message's kind. Only a spectator's state is decoded in full.
    pub fn decode(body: &[u8]) -> Decoded<Self> {
        Ok(match body {
            [kind::WORLD, ..] => Self::Opening,
            [kind::TICK_LOG, ..] => Self::TickLog,
            [kind::CHECKPOINT, ..] => Self::Checkpoint,
            [kind::EVENT | kind::MISSED, ..] => Self::Event,
            [kind::SPECTATOR, state @ ..] => Self::Spectator(codec::from_wire(state)?),
            _ => return Err(DecodeError::Invalid("kind")),
        })
    }
}

/// Encodes a spectator's own state, unless it is too large for a reliable message.
pub fn spectator_message<G: Game>(public: &G::Public, private: &G::Private) -> Option<Bytes> {
    let mut out = BitWriter::default();
    (kind::SPECTATOR, true).encode(&mut out);
    (public.clone(), private.clone()).encode(&mut out);
    is_sendable(&out).then(|| to_bytes(&out))
}

/// Encodes the notice that a spectator's own state is too large to send.
pub fn spectator_too_large() -> Bytes {
    codec::to_wire(&(kind::SPECTATOR, false)).into()
}

/// Wraps an encoded tick log in a reliable message.
pub fn tick_log_message(number: u64, tick_log: &[u8]) -> Bytes {
    let mut out = BitWriter::default();
    (kind::TICK_LOG, number).encode(&mut out);
    out.blob(tick_log);
    to_bytes(&out)
}

/// Returns the number and the encoded tick log of a [`tick_log_message`].
pub fn read_tick_log_message(body: &[u8]) -> Decoded<(u64, Bytes)> {
    let input = &mut BitReader::new(body);
    let (_, number): (u8, u64) = State::decode(input)?;
    Ok((number, input.blob()?))
}

/// Wraps a checkpoint's delta in a reliable message.
pub fn checkpoint_message(tick: Tick, delta: &[u8]) -> Bytes {
    let mut out = BitWriter::default();
    (kind::CHECKPOINT, tick).encode(&mut out);
    out.blob(delta);
    to_bytes(&out)
}

/// Returns the tick and the delta of a [`checkpoint_message`].
pub fn read_checkpoint_message(body: &[u8]) -> Decoded<(Tick, Bytes)> {
    let input = &mut BitReader::new(body);
    let (_, tick): (u8, Tick) = State::decode(input)?;
    Ok((tick, input.blob()?))
}

/// Makes a datagram of a header and a body.
pub fn datagram(header: &Header, body: &BitWriter) -> Bytes {
    let mut out = BitWriter::default();
    KIND.encode(&mut out);
    header.encode(&mut out);
    out.extend(body);
    to_bytes(&out)
}

/// Reads a [`datagram`]'s header, and returns it with a reader of the body.
pub fn read_datagram(bytes: &[u8], near: Tick) -> Decoded<(Header, BitReader<'_>)> {
    let mut input = BitReader::new(bytes.get(1..).unwrap_or_default());
    Ok((Header::decode(&mut input, near)?, input))
}

/// The body of a lockstep datagram: the encoded tick logs just before number `end`, oldest first.
/// An empty one stands for a tick log that comes as a reliable message.
pub fn lockstep_body<'a>(
    end: u64,
    tick_logs: impl ExactSizeIterator<Item = &'a [u8]>,
) -> BitWriter {
    let mut out = BitWriter::default();
    out.bits(end, 16);
    out.bits(tick_logs.len() as u64, 2);
    for tick_log in tick_logs {
        out.blob(tick_log);
    }
    out
}

/// Reads a [`lockstep_body`], whose `end` is within 32,767 of `near`, and returns that end. `each` is
/// given each tick log with its number.
pub fn read_lockstep_body(
    input: &mut BitReader<'_>,
    near: u64,
    mut each: impl FnMut(u64, Bytes),
) -> Decoded<u64> {
    let end = expand_tick(input.bits(16)? as u16, Tick(near)).0;
    for number in end.saturating_sub(input.bits(2)?)..end {
        each(number, input.blob()?);
    }
    input.finish()?;
    Ok(end)
}

/// The part of a checkpoint's delta that one rollback datagram has.
pub struct Piece {
    /// Which part it is. It is less than `count`.
    pub index: usize,
    /// How many parts there are, up to [`MAX_PIECES`].
    pub count: usize,
    /// Its bytes.
    pub bytes: Bytes,
}

/// The bodies of the rollback datagrams that carry a checkpoint's delta. An empty delta gives one
/// body, which says that this tick has no checkpoint.
pub fn rollback_bodies(delta: &[u8]) -> Vec<BitWriter> {
    let pieces: Vec<_> = delta.chunks(PIECE_BYTES).collect();
    let body = |index: usize| {
        let mut out = BitWriter::default();
        out.number(pieces.len() as u64, 0);
        if let Some(piece) = pieces.get(index) {
            out.number(index as u64, 0);
            out.blob(piece);
        }
        out
    };
    (0..pieces.len().max(1)).map(body).collect()
}

/// Reads one of the [`rollback_bodies`].
pub fn read_rollback_body(input: &mut BitReader<'_>) -> Decoded<Option<Piece>> {
    let piece = match input.number(0)? {
        0 => None,
        count => Some(Piece { count, index: input.number(0)?, bytes: input.blob()? }),
    };
    if piece.as_ref().is_some_and(|piece| piece.index >= piece.count || piece.count > MAX_PIECES) {
        return Err(DecodeError::Invalid("piece"));
    }
    input.finish()?;
    Ok(piece)
}
