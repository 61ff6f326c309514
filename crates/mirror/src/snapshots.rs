//! The client's copy of one view, and the decoder of snapshot datagrams.
//!
//! A datagram is applied whole or not at all, and only in order of tick. One that comes after a
//! later one is treated as lost and is not acknowledged, so its news comes again.

use std::collections::BTreeMap;

use zoneweave::codec::{BitReader, BitWriter, DecodeError, Decoded};
use zoneweave::{EntityId, Game, State, Tick, ZoneId};
use zoneweave_engine::StateHistory;
use zoneweave_wire::record::{Record, read_id};
use zoneweave_wire::snapshot::own_kind;
use zoneweave_wire::{Ack, Header, MAX_VIEW, ReliableMessage, Subject};

/// Why a datagram was not applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReceiveError {
    /// It repeats one that was applied, or a later one was.
    #[error("the datagram is stale")]
    Stale,
    /// It cannot be decoded against what is held.
    #[error(transparent)]
    Decode(#[from] DecodeError),
    /// It decodes to something else than the zone encoded.
    #[error("the datagram fails its hash")]
    Desync,
}

/// One thing that a datagram or a parcel changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// The entity at this place is new, or has a new version.
    Shown(usize),
    /// This entity is no longer at this place.
    Removed(usize, EntityId),
    /// The client's private state has a new version.
    Private,
    /// What is held of this state is out of date, and the present version is too large to send.
    TooLarge(Subject),
}

/// What an applied datagram says beyond its changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Applied {
    /// The mirror now holds every entity that is in view.
    pub complete: bool,
    /// [`Mirror::motion`] ends with the version of the datagram's tick. Otherwise a parcel is
    /// bringing that, or has brought a later one.
    pub own_known: bool,
}

enum Staged<P> {
    Delta(Record<P>, Tick),
    Whole(EntityId, Record<P>),
    Removal,
}

/// One of the two own states as decoded: whether it is current, and any new version.
struct Own<P> {
    known: bool,
    news: Option<(Record<P>, Tick)>,
    hash: u64,
}

/// One view as the client knows it.
pub struct Mirror<G: Game> {
    view: u8,
    zone: ZoneId,
    tick: Tick,
    /// The highest datagram applied, and which before it were.
    applied: Option<(u16, u32)>,
    places: Vec<Option<(EntityId, StateHistory<G::Public>)>>,
    motion: Option<StateHistory<G::Predicted>>,
    private: Option<StateHistory<G::Private>>,
    /// For each state: the start of the last version that was too large, which outdates earlier ones.
    motion_too_large: Tick,
    private_too_large: Tick,
    entities_too_large: BTreeMap<EntityId, Tick>,
    staged: Vec<(usize, Staged<G::Public>)>,
    scratch: BitWriter,
}

impl<G: Game> Mirror<G> {
    /// An empty one.
    pub fn new(view: u8, zone: ZoneId) -> Self {
        Mirror {
            view,
            zone,
            tick: Tick(0),
            applied: None,
            places: Vec::new(),
            motion: None,
            private: None,
            motion_too_large: Tick(0),
            private_too_large: Tick(0),
            entities_too_large: BTreeMap::new(),
            staged: Vec::new(),
            scratch: BitWriter::default(),
        }
    }

    /// The view's number.
    pub fn view(&self) -> u8 {
        self.view
    }

    /// The zone that it comes from.
    pub fn zone(&self) -> ZoneId {
        self.zone
    }

    /// The tick of the last datagram applied.
    pub fn tick(&self) -> Tick {
        self.tick
    }

    /// The entity at a place, unless it has become too large to send.
    pub fn entity(&self, net_id: usize) -> Option<(EntityId, &StateHistory<G::Public>)> {
        let (id, history) = self.places.get(net_id)?.as_ref()?;
        let outdated =
            self.entities_too_large.get(id).is_some_and(|at| history.latest().since < *at);
        (!outdated).then_some((*id, history))
    }

    /// Every entity in view with its place, the client's own included.
    pub fn entities(&self) -> impl Iterator<Item = (usize, EntityId, &StateHistory<G::Public>)> {
        (0..self.places.len())
            .filter_map(|net_id| self.entity(net_id).map(|(id, history)| (net_id, id, history)))
    }

    /// The client's own body and predicted state, unless that has become too large to send.
    pub fn motion(&self) -> Option<&StateHistory<G::Predicted>> {
        self.motion.as_ref().filter(|history| history.latest().since >= self.motion_too_large)
    }

    /// The client's private state, unless that has become too large to send.
    pub fn private(&self) -> Option<&StateHistory<G::Private>> {
        self.private.as_ref().filter(|history| history.latest().since >= self.private_too_large)
    }

    /// Says which datagrams were applied. The caller fills in the rest.
    pub fn ack(&self) -> Ack {
        let (number, earlier) = self.applied.unwrap_or_default();
        Ack { view: self.view, number, earlier, ..Ack::default() }
    }

    /// Applies the rest of a datagram, whose header has been read, and appends what changed.
    pub fn apply(
        &mut self,
        header: &Header,
        input: &mut BitReader<'_>,
        changes: &mut Vec<Change>,
    ) -> Result<Applied, ReceiveError> {
        let applied = self.with(header.number).filter(|_| header.tick >= self.tick);
        let (applied, now) = (applied.ok_or(ReceiveError::Stale)?, header.tick);
        let motion = read_own(input, now, self.motion.as_ref(), &mut self.scratch)?;
        let private = read_own(input, now, self.private.as_ref(), &mut self.scratch)?;
        let hash = self.stage(input, now)?.wrapping_add(motion.hash).wrapping_add(private.hash);
        let (complete, stated) = (input.flag()?, input.bits(16)?);
        input.finish()?;
        // A fuzzer cannot guess the hash, as a hostile server can, and must reach what follows.
        if stated != hash & 0xffff && !cfg!(fuzzing) {
            return Err(ReceiveError::Desync);
        }
        (self.applied, self.tick) = (Some(applied), now);
        motion.news.into_iter().for_each(|news| add_own(&mut self.motion, news));
        changes.extend(private.news.is_some().then_some(Change::Private));
        private.news.into_iter().for_each(|news| add_own(&mut self.private, news));
        let mut staged = std::mem::take(&mut self.staged);
        staged.drain(..).for_each(|(net_id, staged)| self.put(net_id, staged, changes));
        self.staged = staged;
        Ok(Applied { complete, own_known: motion.known })
    }

    /// Applies a parcel of state. Any other is not for the mirror, and is ignored.
    pub fn apply_reliable(&mut self, reliable: ReliableMessage<G>, changes: &mut Vec<Change>) {
        match reliable {
            ReliableMessage::Entity(net_id, id, record) => {
                self.put(net_id, Staged::Whole(id, record), changes)
            }
            ReliableMessage::Motion(record) => add_own(&mut self.motion, (record, Tick(0))),
            ReliableMessage::Private(record) => {
                add_own(&mut self.private, (record, Tick(0)));
                changes.push(Change::Private);
            }
            ReliableMessage::TooLarge(subject, since) => {
                match subject {
                    Subject::Entity(_, id) => _ = self.entities_too_large.insert(id, since),
                    Subject::Motion => self.motion_too_large = since,
                    Subject::Private => self.private_too_large = since,
                }
                changes.push(Change::TooLarge(subject));
            }
            ReliableMessage::Event { .. } | ReliableMessage::Missed(_) => {}
        }
    }

    /// What would be acknowledged with this datagram too, unless it already is or cannot be.
    fn with(&self, number: u16) -> Option<(u16, u32)> {
        let Some((highest, earlier)) = self.applied else { return Some((number, 0)) };
        match number.wrapping_sub(highest).cast_signed() {
            ahead @ 1.. => {
                let shifted = (u64::from(earlier) << 1 | 1).unbounded_shl(ahead as u32 - 1);
                Some((number, shifted as u32))
            }
            behind @ -32..=-1 => {
                let bit = 1 << (-behind - 1);
                (earlier & bit == 0).then_some((highest, earlier | bit))
            }
            _ => None,
        }
    }

    /// Decodes the entity records, and returns the sum of their hashes.
    fn stage(&mut self, input: &mut BitReader<'_>, now: Tick) -> Decoded<u64> {
        self.staged.clear();
        let (mut next, mut hash) = (0usize, 0u64);
        while let Some(skipped) = input.number::<u32>(1)?.checked_sub(1) {
            let net_id = next.saturating_add(skipped as usize);
            if net_id >= MAX_VIEW {
                return Err(DecodeError::TooLarge);
            }
            let staged = if !input.flag()? {
                let held = self.places.get(net_id).and_then(Option::as_ref);
                let (_, history) = held.ok_or(DecodeError::Invalid("place"))?;
                let (record, base) = Record::read_delta(input, now, history, &mut self.scratch)?;
                Staged::Delta(record, base)
            } else if !input.flag()? {
                Staged::Whole(read_id(input)?, Record::read_whole(input, now, &mut self.scratch)?)
            } else {
                Staged::Removal
            };
            if let Staged::Delta(record, _) | Staged::Whole(_, record) = &staged {
                hash = hash.wrapping_add(record.hash());
            }
            self.staged.push((net_id, staged));
            next = net_id + 1;
        }
        Ok(hash)
    }

    fn put(&mut self, net_id: usize, staged: Staged<G::Public>, changes: &mut Vec<Change>) {
        if self.places.len() <= net_id {
            self.places.resize_with(net_id + 1, || None);
        }
        let held = &mut self.places[net_id];
        let mut remove = |held: &mut Option<(EntityId, _)>| {
            changes.extend(held.take().map(|(id, _)| Change::Removed(net_id, id)));
        };
        let news = match (staged, held) {
            (Staged::Delta(record, base), Some((_, history))) => {
                history.forget_before(base);
                record.extend(history)
            }
            (Staged::Whole(id, record), Some((held, history))) if *held == id => {
                record.extend(history)
            }
            (Staged::Whole(id, record), held) => {
                remove(held);
                *held = Some((id, record.into_history()));
                true
            }
            (Staged::Removal | Staged::Delta(..), held) => {
                remove(held);
                false
            }
        };
        changes.extend(news.then_some(Change::Shown(net_id)));
    }
}

fn read_own<P: State>(
    input: &mut BitReader<'_>,
    now: Tick,
    history: Option<&StateHistory<P>>,
    scratch: &mut BitWriter,
) -> Decoded<Own<P>> {
    const MISSING: DecodeError = DecodeError::Invalid("baseline");
    // A parcel from a later tick may have overtaken the datagram.
    let known = history.is_none_or(|history| history.latest().since <= now);
    let news = match input.bits(2)? {
        own_kind::SAME => {
            let version = history.and_then(|history| history.at(now)).ok_or(MISSING)?;
            return Ok(Own { known, news: None, hash: version.hash() });
        }
        own_kind::DELTA => Record::read_delta(input, now, history.ok_or(MISSING)?, scratch)?,
        own_kind::WHOLE => (Record::read_whole(input, now, scratch)?, Tick(0)),
        _ => return Ok(Own { known: false, news: None, hash: 0 }),
    };
    Ok(Own { known, hash: news.0.hash(), news: Some(news) })
}

/// A zone's baselines only move forward, so all before the one that it used can go.
fn add_own<P: State>(history: &mut Option<StateHistory<P>>, (record, base): (Record<P>, Tick)) {
    match history {
        Some(history) => {
            history.forget_before(base);
            record.extend(history);
        }
        None => *history = Some(record.into_history()),
    }
}
