//! What a zone sends a client reliably: events, and states too large for a datagram.

use bytes::Bytes;
use rustc_hash::FxHashMap;
use zoneweave::codec::{self, BitReader, BitWriter, DecodeError, Decoded};
use zoneweave::engine::{Audience, Emitted, Version};
use zoneweave::{EntityId, Game, State, Tick};

use crate::record::{Record, read_id, write_id, write_whole};
use crate::{MAX_PARCEL, MAX_VIEW};

/// Names an event, so that a client which gets it from two zones plays it once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct EventId {
    /// When it happened.
    pub tick: Tick,
    /// Tells it from its entity's other events of that tick. It says nothing of their order.
    pub index: u32,
    /// Who emitted it.
    pub entity: EntityId,
}

impl EventId {
    /// Names the events of one tick, which are those of entities `outside` a shared world or not.
    ///
    /// Each entity's are counted apart for each audience, so that a client which gets one learns
    /// nothing of those that it does not get.
    pub fn of_all<E>(tick: Tick, events: &[Emitted<E>], outside: bool) -> Vec<EventId> {
        const SERIES: u32 = 6;
        let mut counts = FxHashMap::<_, u32>::default();
        let name = |&Emitted { entity, audience, .. }: &Emitted<E>| {
            let series = match audience {
                Audience::Observers | Audience::Confidants => 0,
                Audience::Owner => 1,
                Audience::World => 2,
            };
            let count = counts.entry((entity, series)).or_default();
            *count += 1;
            EventId { tick, index: (*count - 1) * SERIES + series + 3 * u32::from(outside), entity }
        };
        events.iter().map(name).collect()
    }
}

/// What a client may have missed between its last view and its next.
#[derive(Clone, Debug, Default)]
pub struct Missed {
    /// The event parcels that the last view left unacknowledged.
    pub events: Vec<Bytes>,
    /// The first tick of whose events the last view may not have had all.
    pub since: Tick,
    /// When the player came onto this map. Before that, only broadcasts were for them.
    pub arrived: Tick,
}

impl Missed {
    pub(crate) fn covers(&self, id: EventId, audience: Audience) -> bool {
        id.tick >= self.since && (audience == Audience::World || id.tick >= self.arrived)
    }
}

/// One parcel, as decoded.
pub enum Parcel<G: Game> {
    /// An event.
    Event {
        /// Which.
        id: EventId,
        /// Its entity, if the client may not have heard of it yet.
        source: Option<Record<G::Public>>,
        /// What happened.
        event: G::Event,
    },
    /// An entity and its place in the view.
    Entity(usize, EntityId, Record<G::Public>),
    /// The client's own body and predicted state.
    Motion(Record<G::Predicted>),
    /// The client's private state.
    Private(Record<G::Private>),
    /// The version of a state that starts at this tick is too large to send.
    TooLarge(Subject, Tick),
}

/// What a parcel of state is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    /// An entity and its place in the view.
    Entity(usize, EntityId),
    /// The client's own body and predicted state.
    Motion,
    /// The client's private state.
    Private,
}

/// `event` is the game's event in its wire form.
pub(crate) fn event<P: State>(
    id: EventId,
    source: Option<&Version<'_, P>>,
    event: &[u8],
    now: Tick,
) -> Bytes {
    let mut out = start(0, now);
    out.number(now.since(id.tick), 1);
    out.number(id.index.into(), 2);
    write_id(id.entity, &mut out);
    out.flag(source.is_some());
    source.iter().for_each(|source| write_whole(source, now, &mut out));
    out.blob(event);
    Bytes::copy_from_slice(out.bytes())
}

/// A version's parcel, or else the notice that it is too large for one.
pub(crate) fn state<P: State>(
    subject: Subject,
    version: &Version<'_, P>,
    now: Tick,
) -> Result<Bytes, Bytes> {
    let mut out = start_state(subject, now);
    write_whole(version, now, &mut out);
    match fits(&out) {
        true => Ok(Bytes::copy_from_slice(out.bytes())),
        false => Err(Bytes::copy_from_slice(start_state(subject, version.since).bytes())),
    }
}

/// Whether a parcel is within the limit.
pub(crate) fn fits(parcel: &BitWriter) -> bool {
    parcel.bytes().len() <= MAX_PARCEL
}

fn start_state(subject: Subject, now: Tick) -> BitWriter {
    match subject {
        Subject::Entity(place, id) => {
            let mut out = start(1, now);
            out.number(place as u64, 6);
            write_id(id, &mut out);
            out
        }
        Subject::Motion => start(2, now),
        Subject::Private => start(3, now),
    }
}

fn start(kind: u64, now: Tick) -> BitWriter {
    let mut out = BitWriter::default();
    out.bits(kind, 2);
    out.number(now.0, 16);
    out
}

impl<G: Game> Parcel<G> {
    /// Reads one, and the tick at which it was sent.
    pub fn decode(bytes: &[u8]) -> Decoded<(Tick, Self)> {
        let (input, scratch) = (&mut BitReader::new(bytes), &mut BitWriter::default());
        let (kind, now) = (input.bits(2)?, Tick(input.number(16)?));
        let subject = match kind {
            0 => None,
            1 => match input.number(6)? {
                MAX_VIEW.. => return Err(DecodeError::TooLarge),
                place => Some(Subject::Entity(place, read_id(input)?)),
            },
            2 => Some(Subject::Motion),
            _ => Some(Subject::Private),
        };
        let parcel = match subject {
            None => {
                let tick = now - input.number(1)?;
                let id = EventId { tick, index: input.number(2)?, entity: read_id(input)? };
                let source = input.flag()?.then(|| Record::read_whole(input, now, scratch));
                let source = source.transpose()?;
                Parcel::Event { id, source, event: codec::from_wire(&input.blob::<Vec<u8>>()?)? }
            }
            // A record has a set bit in its first number, so padding is never one.
            Some(subject) if input.clone().finish().is_ok() => Parcel::TooLarge(subject, now),
            Some(Subject::Entity(place, id)) => {
                Parcel::Entity(place, id, Record::read_whole(input, now, scratch)?)
            }
            Some(Subject::Motion) => Parcel::Motion(Record::read_whole(input, now, scratch)?),
            Some(Subject::Private) => Parcel::Private(Record::read_whole(input, now, scratch)?),
        };
        input.finish()?;
        Ok((now, parcel))
    }
}
