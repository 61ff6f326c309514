//! Reliable messages from a zone to a client: events, and states too large for a datagram.
//!
//! An encoder that takes a client version `at` must be given values that are downgraded to it.

use std::collections::BTreeMap;

use bytes::Bytes;
use rustc_hash::FxHashMap;
use zoneweave::codec::{self, BitReader, BitWriter, ClientVersion, DecodeError, Decoded};
use zoneweave::{EntityId, Game, State, Tick};
use zoneweave_engine::{Audience, Emitted, StateHistory, Version};

use crate::forms::{ClientRange, read_version, write_version};
use crate::record::{Record, is_sendable, read_id, write_delta, write_id, write_whole};

/// The first byte of a reliable message.
pub(crate) mod kind {
    pub const EVENT: u8 = 0;
    pub const ENTITY: u8 = 1;
    pub const MOTION: u8 = 2;
    pub const PRIVATE: u8 = 3;
    pub const MISSED: u8 = 4;
    pub const ENTITY_DELTA: u8 = 5;
    pub const MOTION_DELTA: u8 = 6;
    pub const PRIVATE_DELTA: u8 = 7;
    /// This and the next three are [pieces](crate::pieces).
    pub const PIECE: u8 = 8;
    // The rest are for rollback and lockstep.
    pub const WORLD: u8 = 16;
    pub const TICK_LOG: u8 = 17;
    pub const CHECKPOINT: u8 = 18;
    pub const SPECTATOR: u8 = 19;
}

/// An upper bound on what a reliable message takes beside its state and its event.
pub const MAX_HEADER_BYTES: usize = 192;
/// An entity's events are numbered in this many series: one for each audience, inside a shared world
/// and outside it.
const SERIES: u32 = 6;
const BROADCAST_SERIES: u32 = 2;

/// Names an event, so that a client which gets it from two zones plays it once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EventId {
    /// When it happened.
    pub tick: Tick,
    /// Distinguishes it from its entity's other events of that tick. It does not give their order.
    pub index: u32,
    /// Who emitted it.
    pub entity: EntityId,
}

impl EventId {
    /// Gives ids to the events of one tick. `outside` is set for entities that the server keeps
    /// outside the shared world of a rollback or lockstep instance.
    ///
    /// Each entity's events are counted separately for each audience. Otherwise a gap in the
    /// indexes would tell a client of events that are hidden from it.
    pub fn of_all<E>(tick: Tick, events: &[Emitted<E>], outside: bool) -> Vec<EventId> {
        let mut numbering = EventNumbering::new(tick, outside);
        events.iter().map(|event| numbering.next(event.entity, event.audience)).collect()
    }

    /// The id of the event in a reliable message, if the message is an event.
    pub fn of_reliable(body: &[u8]) -> Option<EventId> {
        let input = &mut BitReader::new(body.strip_prefix(&[kind::EVENT])?);
        let now = Tick(input.number(16).ok()?);
        EventId::read(input, now).ok()
    }

    fn read(input: &mut BitReader<'_>, now: Tick) -> Decoded<EventId> {
        let tick = now - input.number(1)?;
        Ok(EventId { tick, index: input.number(2)?, entity: read_id(input)? })
    }

    /// Whether the event was sent to the whole world.
    pub fn is_broadcast(self) -> bool {
        self.index % (SERIES / 2) == BROADCAST_SERIES
    }
}

/// Counts one tick's events, by entity and series.
struct EventNumbering {
    tick: Tick,
    first_series: u32,
    counts: FxHashMap<(EntityId, u32), u32>,
}

impl EventNumbering {
    fn new(tick: Tick, outside: bool) -> EventNumbering {
        let first_series = if outside { SERIES / 2 } else { 0 };
        EventNumbering { tick, first_series, counts: FxHashMap::default() }
    }

    fn next(&mut self, entity: EntityId, audience: Audience) -> EventId {
        let series = match audience {
            Audience::Observers | Audience::RevealedTo => 0,
            Audience::Owner => 1,
            Audience::World => BROADCAST_SERIES,
        };
        let count = self.counts.entry((entity, series)).or_default();
        let index = *count * SERIES + self.first_series + series;
        *count += 1;
        EventId { tick: self.tick, index, entity }
    }
}

/// What a client may have missed between its last view and its next.
#[derive(Clone, Debug, Default)]
pub struct Missed {
    /// The events, and the notices of dropped ones, that the last view left unacknowledged.
    pub events: Vec<Bytes>,
    /// The last view may have missed events of this tick and later ones.
    pub since: Tick,
    /// When the player came onto this map. Of earlier events, they are sent only broadcasts.
    pub arrived: Tick,
}

impl Missed {
    /// Whether the client may have missed this event, and is to get it.
    pub fn covers(&self, id: EventId, audience: Audience) -> bool {
        id.tick >= self.since && (audience == Audience::World || id.tick >= self.arrived)
    }
}

/// A decoded reliable message.
pub enum ReliableMessage<G: Game> {
    /// An event.
    Event {
        /// The event's id.
        id: EventId,
        /// The state of the entity that emitted it, if the client may not have that entity yet.
        source: Option<Record<G::Public>>,
        /// What happened.
        event: G::Event,
    },
    /// An entity and its net id in the view.
    Entity(usize, EntityId, Record<G::Public>),
    /// The client's own body and predicted state.
    Motion(Record<G::Predicted>),
    /// The client's private state.
    Private(Record<G::Private>),
    /// A version of a state, against one that the client has.
    Delta(StateDelta),
    /// The version of a state that starts at this tick is too large to send.
    TooLarge(Subject, Tick),
    /// How many events were dropped, for each entity. `None` stands for all entities that are not
    /// named.
    Missed(Vec<(Option<EntityId>, u64)>),
}

/// Which state a reliable message carries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    /// An entity and its net id in the view.
    Entity(usize, EntityId),
    /// The client's own body and predicted state.
    Motion,
    /// The client's private state.
    Private,
}

impl Subject {
    /// `id` is the entity that has the state.
    pub fn of(state: HeldState, id: EntityId) -> Subject {
        match state {
            HeldState::Entity(net_id) => Subject::Entity(net_id.into(), id),
            HeldState::Motion => Subject::Motion,
            HeldState::Private => Subject::Private,
        }
    }
}

/// One of the states that a client holds versions of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum HeldState {
    /// The public state of the entity with this net id.
    Entity(u16),
    /// The client's own body and predicted state.
    Motion,
    /// The client's private state.
    Private,
}

/// A delta record that has come as a reliable message. Only the holder of its baseline can decode it.
pub struct StateDelta {
    /// Which state it is of.
    pub of: HeldState,
    /// The tick at which the message was made.
    pub now: Tick,
    /// The message from its tick on.
    bytes: Vec<u8>,
}

impl StateDelta {
    /// Decodes the record and checks its hash. Also returns the tick at which its baseline began.
    /// `scratch` is at the view's client version.
    pub fn read<P: State>(
        &self,
        history: &StateHistory<P>,
        scratch: &mut BitWriter,
    ) -> Decoded<(Record<P>, Tick)> {
        let input = &mut BitReader::new(&self.bytes).at(scratch.version());
        let now = Tick(input.number(16)?);
        let (record, began) = Record::read_delta(input, now, history, scratch)?;
        let hash = input.bits(16)? as u16;
        input.finish()?;
        // A fuzzer cannot compute the hash, and must reach the code that follows.
        if hash != record.hash() as u16 && !cfg!(fuzzing) {
            return Err(DecodeError::Invalid("hash"));
        }
        Ok((record, began))
    }

    /// The delta in a reliable message, if the message is one.
    fn of_reliable(message: &[u8]) -> Decoded<Option<StateDelta>> {
        let (of, bytes) = match message {
            [kind::ENTITY_DELTA, low, high, rest @ ..] => {
                (HeldState::Entity(u16::from_le_bytes([*low, *high])), rest)
            }
            [kind::MOTION_DELTA, rest @ ..] => (HeldState::Motion, rest),
            [kind::PRIVATE_DELTA, rest @ ..] => (HeldState::Private, rest),
            _ => return Ok(None),
        };
        let now = Tick(BitReader::new(bytes).number(16)?);
        Ok(Some(StateDelta { of, now, bytes: bytes.to_vec() }))
    }
}

/// Whether a message carries a state, and so means something only in its own view.
pub fn is_state(body: &[u8]) -> bool {
    matches!(body, [kind::ENTITY..=kind::PRIVATE | kind::ENTITY_DELTA..=kind::PRIVATE_DELTA, ..])
}

/// Encodes an event, which is already in its wire form at a client version. The message names that
/// version, so it can be sent again in a view of any other.
pub fn event(id: EventId, event: &[u8], now: Tick, at: ClientVersion) -> Bytes {
    end_event(start_event(id, false, now, at), event)
}

/// Encodes an event with the state of its entity, for a client that may not have the entity.
pub fn event_with_source<P: State>(
    id: EventId,
    source: &Version<'_, P>,
    event: &[u8],
    now: Tick,
    at: ClientVersion,
) -> Bytes {
    let mut out = start_event(id, true, now, at);
    write_whole(source, now, &mut out);
    end_event(out, event)
}

fn start_event(id: EventId, has_source: bool, now: Tick, at: ClientVersion) -> BitWriter {
    let mut out = start(kind::EVENT, now);
    out.number(now.since(id.tick), 1);
    out.number(id.index.into(), 2);
    write_id(id.entity, &mut out);
    write_version(at, &mut out);
    out.flag(has_source);
    out.set_version(at);
    out
}

fn end_event(mut out: BitWriter, event: &[u8]) -> Bytes {
    out.blob(event);
    Bytes::copy_from_slice(out.bytes())
}

/// Encodes the notice that events were dropped: counts for `named` entities, and one for the rest.
pub fn missed(named: &BTreeMap<EntityId, u64>, unnamed: u64, now: Tick) -> Bytes {
    let mut out = start(kind::MISSED, now);
    out.number(named.len() as u64, 1);
    for (id, count) in named {
        write_id(*id, &mut out);
        out.number(*count, 2);
    }
    out.number(unnamed, 2);
    Bytes::copy_from_slice(out.bytes())
}

/// The tick of a notice of dropped events, if the message is one.
pub fn tick_of_missed(body: &[u8]) -> Option<Tick> {
    BitReader::new(body.strip_prefix(&[kind::MISSED])?).number(16).ok().map(Tick)
}

fn read_missed(input: &mut BitReader<'_>) -> Decoded<Vec<(Option<EntityId>, u64)>> {
    let named = (0..input.count()?).map(|_| Ok((Some(read_id(input)?), input.number(2)?)));
    let mut counts: Vec<_> = named.collect::<Decoded<_>>()?;
    counts.extend(Some((None, input.number(2)?)).filter(|(_, count)| *count > 0));
    Ok(counts)
}

/// The start of an entity's message, which is the only part that differs from view to view.
pub fn entity_prefix(net_id: u16, is_delta: bool) -> [u8; 3] {
    let [low, high] = net_id.to_le_bytes();
    [if is_delta { kind::ENTITY_DELTA } else { kind::ENTITY }, low, high]
}

/// The rest of an entity's message, after its [`entity_prefix`]. All views share it.
pub fn entity<P: State>(
    id: EntityId,
    version: &Version<'_, P>,
    now: Tick,
    at: ClientVersion,
) -> Bytes {
    let mut out = BitWriter::at(at);
    out.number(now.0, 16);
    write_id(id, &mut out);
    write_whole(version, now, &mut out);
    Bytes::copy_from_slice(out.bytes())
}

/// Encodes a version against one that the client will have when the message arrives. For an entity it
/// leaves out the [`entity_prefix`], so that views can share the rest.
pub fn delta<P: State>(
    of: HeldState,
    version: &Version<'_, P>,
    base: &Version<'_, P>,
    now: Tick,
    at: ClientVersion,
) -> BitWriter {
    let mut out = BitWriter::at(at);
    match of {
        HeldState::Entity(_) => {}
        HeldState::Motion => kind::MOTION_DELTA.encode(&mut out),
        HeldState::Private => kind::PRIVATE_DELTA.encode(&mut out),
    }
    out.number(now.0, 16);
    write_delta(version, base, now, &mut out);
    out.bits(version.hash(), 16);
    out
}

/// Encodes a version, unless it is too large for a reliable message.
pub fn state<P: State>(
    subject: Subject,
    version: &Version<'_, P>,
    now: Tick,
    at: ClientVersion,
) -> Option<Bytes> {
    let mut out = start_state(subject, now);
    out.set_version(at);
    write_whole(version, now, &mut out);
    is_sendable(&out).then(|| Bytes::copy_from_slice(out.bytes()))
}

/// Encodes the notice that the version which starts at `since` is too large to send.
pub fn too_large(subject: Subject, since: Tick) -> Bytes {
    Bytes::copy_from_slice(start_state(subject, since).bytes())
}

fn start_state(subject: Subject, now: Tick) -> BitWriter {
    match subject {
        Subject::Entity(net_id, id) => {
            let mut out = BitWriter::default();
            entity_prefix(net_id as u16, false).encode(&mut out);
            out.number(now.0, 16);
            write_id(id, &mut out);
            out
        }
        Subject::Motion => start(kind::MOTION, now),
        Subject::Private => start(kind::PRIVATE, now),
    }
}

fn start(kind: u8, now: Tick) -> BitWriter {
    let mut out = BitWriter::default();
    kind.encode(&mut out);
    out.number(now.0, 16);
    out
}

impl<G: Game> ReliableMessage<G> {
    /// Decodes a message, and returns it with the tick at which it was made. A state is read at its
    /// view's client version, and an event at its own.
    pub fn decode(bytes: &[u8], view_version: ClientVersion) -> Decoded<(Tick, Self)> {
        if let Some(delta) = StateDelta::of_reliable(bytes)? {
            return Ok((delta.now, ReliableMessage::Delta(delta)));
        }
        let input = &mut BitReader::new(bytes).at(view_version);
        let kind = u8::decode(input)?;
        let net_id = if kind == kind::ENTITY { input.bits(16)? as usize } else { 0 };
        let now = Tick(input.number(16)?);
        let reliable = match kind {
            kind::EVENT => {
                let id = EventId::read(input, now)?;
                let version = ClientRange::of::<G>().check(read_version(input)?)?;
                input.set_version(version);
                let scratch = &mut BitWriter::at(version);
                let source = input.flag()?.then(|| Record::read_whole(input, now, scratch));
                let source = source.transpose()?;
                ReliableMessage::Event {
                    id,
                    source,
                    event: codec::from_wire_at(&input.blob::<Vec<u8>>()?, version)?,
                }
            }
            kind::ENTITY => Self::read_state(Subject::Entity(net_id, read_id(input)?), input, now)?,
            kind::MOTION => Self::read_state(Subject::Motion, input, now)?,
            kind::PRIVATE => Self::read_state(Subject::Private, input, now)?,
            kind::MISSED => ReliableMessage::Missed(read_missed(input)?),
            _ => return Err(DecodeError::Invalid("kind")),
        };
        input.finish()?;
        Ok((now, reliable))
    }

    fn read_state(subject: Subject, input: &mut BitReader<'_>, now: Tick) -> Decoded<Self> {
        let scratch = &mut BitWriter::at(input.version());
        Ok(match subject {
            // A message with no record says "too large". Padding is all zeros and a record has a
            // set bit in its first number, so the two cannot be confused.
            _ if input.clone().finish().is_ok() => ReliableMessage::TooLarge(subject, now),
            Subject::Entity(net_id, id) => {
                ReliableMessage::Entity(net_id, id, Record::read_whole(input, now, scratch)?)
            }
            Subject::Motion => ReliableMessage::Motion(Record::read_whole(input, now, scratch)?),
            Subject::Private => ReliableMessage::Private(Record::read_whole(input, now, scratch)?),
        })
    }
}
