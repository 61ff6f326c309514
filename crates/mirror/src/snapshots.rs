//! The client's copy of one view of snapshots: the baselines against which deltas are decoded.
//!
//! A datagram is applied whole or not at all, and only in order of tick. One that arrives after a
//! later one is treated as lost and is not acknowledged, so the server sends its updates again.

use std::collections::{BTreeMap, VecDeque};

use zoneweave::codec::{BitReader, BitWriter, ClientVersion, DecodeError, Decoded};
use zoneweave::{EntityId, Game, State, Tick, ZoneId};
use zoneweave_engine::StateHistory;
use zoneweave_wire::record::{Record, read_id};
use zoneweave_wire::reliable::{HeldState, StateDelta};
use zoneweave_wire::snapshot::{OwnKind, RecordKind, Trailer, read_skip};
use zoneweave_wire::{Ack, Header, MAX_VIEW, ReliableMessage, Subject};

use crate::ReceiveError;
use crate::ack_window::AckWindow;

/// The most entries of [`Mirror::outdated`]. Losing one only keeps old versions for longer.
const MAX_OUTDATED: usize = 1024;

/// One thing that a datagram or a reliable message changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// The entity with this net id is new, or has a new version.
    Shown(usize),
    /// This entity, which had this net id, has left the view.
    Removed(usize, EntityId),
    /// The client's private state has a new version.
    Private,
    /// The client's copy of this state is out of date, and the present version is too large to send.
    TooLarge(Subject),
}

/// What an applied datagram says beyond its changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Applied {
    /// The mirror now holds every entity that is in view.
    pub complete: bool,
    /// [`Mirror::motion`] ends with the version of the datagram's tick. Otherwise a reliable message
    /// is bringing that version, or has brought a later one.
    pub own_known: bool,
}

/// An entity record that is decoded, and waits for its datagram to pass the hash check.
enum Staged<P> {
    /// With the tick at which its baseline began.
    Delta(Record<P>, Tick),
    Whole(EntityId, Record<P>),
    Removal,
}

/// One of the client's two own states, as decoded from a datagram.
struct OwnUpdate<P> {
    /// Whether the state will be that of the datagram's tick.
    known: bool,
    /// A new version, with the tick at which its baseline began.
    record: Option<(Record<P>, Tick)>,
    hash: u64,
}

/// For each state, the start of the last version that was too large to send. Earlier versions are
/// known to be out of date.
#[derive(Default)]
struct TooLarge {
    motion: Tick,
    private: Tick,
    entities: BTreeMap<EntityId, Tick>,
}

impl TooLarge {
    fn note(&mut self, subject: Subject, since: Tick) {
        match subject {
            Subject::Entity(_, id) => _ = self.entities.insert(id, since),
            Subject::Motion => self.motion = since,
            Subject::Private => self.private = since,
        }
    }

    fn outdates(&self, id: EntityId, since: Tick) -> bool {
        self.entities.get(&id).is_some_and(|too_large| since < *too_large)
    }
}

/// One view as the client knows it.
pub struct Mirror<G: Game> {
    view: u8,
    zone: ZoneId,
    tick: Tick,
    applied: AckWindow,
    /// By net id.
    entities: Vec<Option<(EntityId, StateHistory<G::Public>)>>,
    motion: Option<StateHistory<G::Predicted>>,
    private: Option<StateHistory<G::Private>>,
    too_large: TooLarge,
    /// The tick, state and baseline of each recent delta that came as a reliable message. A datagram that it
    /// overtook may need older versions, so those are forgotten only once a datagram of that tick has come.
    outdated: VecDeque<(Tick, HeldState, Tick)>,
    /// Such a delta could not be applied, so the zone's baselines are wrong.
    desynced: bool,
    staged: Vec<(usize, Staged<G::Public>)>,
    /// It is at the view's client version.
    scratch: BitWriter,
}

impl<G: Game> Mirror<G> {
    /// An empty mirror of a view.
    pub fn new(view: u8, zone: ZoneId, version: ClientVersion) -> Self {
        Mirror {
            view,
            zone,
            tick: Tick(0),
            applied: AckWindow::default(),
            entities: Vec::new(),
            motion: None,
            private: None,
            too_large: TooLarge::default(),
            outdated: VecDeque::new(),
            desynced: false,
            staged: Vec::new(),
            scratch: BitWriter::at(version),
        }
    }

    /// The view's number.
    pub fn view(&self) -> u8 {
        self.view
    }

    /// The zone that the view comes from.
    pub fn zone(&self) -> ZoneId {
        self.zone
    }

    /// The client version of the view's states.
    pub fn version(&self) -> ClientVersion {
        self.scratch.version()
    }

    /// The tick of the last datagram applied.
    pub fn tick(&self) -> Tick {
        self.tick
    }

    /// The entity with a net id, unless it has become too large to send.
    pub fn entity(&self, net_id: usize) -> Option<(EntityId, &StateHistory<G::Public>)> {
        let (id, history) = self.entities.get(net_id)?.as_ref()?;
        (!self.too_large.outdates(*id, history.latest().since)).then_some((*id, history))
    }

    /// Every entity in view with its net id, the client's own included.
    pub fn entities(&self) -> impl Iterator<Item = (usize, EntityId, &StateHistory<G::Public>)> {
        (0..self.entities.len())
            .filter_map(|net_id| self.entity(net_id).map(|(id, history)| (net_id, id, history)))
    }

    /// The client's own body and predicted state, unless that has become too large to send.
    pub fn motion(&self) -> Option<&StateHistory<G::Predicted>> {
        self.motion.as_ref().filter(|history| history.latest().since >= self.too_large.motion)
    }

    /// The client's private state, unless that has become too large to send.
    pub fn private(&self) -> Option<&StateHistory<G::Private>> {
        self.private.as_ref().filter(|history| history.latest().since >= self.too_large.private)
    }

    /// An ack of the datagrams that were applied. The caller fills in its other fields.
    pub fn ack(&self) -> Ack {
        let (number, earlier) = self.applied.get();
        Ack { view: self.view, number, earlier, ..Ack::default() }
    }

    /// Applies the rest of a datagram, whose header has been read, and appends what changed.
    pub fn apply(
        &mut self,
        header: &Header,
        input: &mut BitReader<'_>,
        changes: &mut Vec<Change>,
    ) -> Result<Applied, ReceiveError> {
        if self.desynced {
            return Err(ReceiveError::Desync);
        }
        let now = header.tick;
        let applied = match self.applied.with(header.number) {
            Some(applied) if now >= self.tick => applied,
            _ => return Err(ReceiveError::Stale),
        };
        input.set_version(self.version());
        let motion = read_own(input, now, self.motion.as_ref(), &mut self.scratch)?;
        let private = read_own(input, now, self.private.as_ref(), &mut self.scratch)?;
        let hash = self.stage(input, now)?.wrapping_add(motion.hash).wrapping_add(private.hash);
        let trailer = Trailer::read(input)?;
        // A hostile server can compute the hash, but a fuzzer cannot, and must reach the code below.
        if trailer.hash != hash as u16 && !cfg!(fuzzing) {
            return Err(ReceiveError::Desync);
        }
        (self.applied, self.tick) = (applied, now);
        if let Some((record, baseline)) = motion.record {
            add_own(&mut self.motion, record, baseline);
        }
        if let Some((record, baseline)) = private.record {
            add_own(&mut self.private, record, baseline);
            changes.push(Change::Private);
        }
        let mut staged = std::mem::take(&mut self.staged);
        for (net_id, record) in staged.drain(..) {
            self.put(net_id, record, changes);
        }
        self.staged = staged;
        self.forget_outdated();
        Ok(Applied { complete: trailer.complete, own_known: motion.known })
    }

    /// Applies a reliable message that carries state. Events and notices of dropped ones are ignored. After a
    /// delta that does not fit what the mirror holds, every datagram is refused as a desync.
    pub fn apply_reliable(&mut self, reliable: ReliableMessage<G>, changes: &mut Vec<Change>) {
        match reliable {
            ReliableMessage::Entity(net_id, id, record) => {
                self.put(net_id, Staged::Whole(id, record), changes)
            }
            ReliableMessage::Motion(record) => add_own(&mut self.motion, record, Tick(0)),
            ReliableMessage::Private(record) => {
                add_own(&mut self.private, record, Tick(0));
                changes.push(Change::Private);
            }
            ReliableMessage::Delta(delta) => {
                self.desynced |= self.apply_delta(&delta, changes).is_none()
            }
            ReliableMessage::TooLarge(subject, since) => {
                self.too_large.note(subject, since);
                changes.push(Change::TooLarge(subject));
            }
            ReliableMessage::Event { .. } | ReliableMessage::Missed(_) => {}
        }
    }

    fn apply_delta(&mut self, delta: &StateDelta, changes: &mut Vec<Change>) -> Option<()> {
        let (baseline, change) = match delta.of {
            HeldState::Entity(net_id) => {
                let (_, history) = self.entities.get_mut(usize::from(net_id))?.as_mut()?;
                (extend(history, delta, &mut self.scratch)?, Some(Change::Shown(net_id.into())))
            }
            HeldState::Motion => (extend(self.motion.as_mut()?, delta, &mut self.scratch)?, None),
            HeldState::Private => {
                (extend(self.private.as_mut()?, delta, &mut self.scratch)?, Some(Change::Private))
            }
        };
        changes.extend(change);
        if self.outdated.len() == MAX_OUTDATED {
            self.outdated.pop_front();
        }
        self.outdated.push_back((delta.now, delta.of, baseline));
        Some(())
    }

    fn forget_outdated(&mut self) {
        while let Some((_, of, baseline)) = self.outdated.pop_front_if(|(at, ..)| *at <= self.tick)
        {
            match (of, &mut self.motion, &mut self.private) {
                (HeldState::Motion, Some(history), _) => history.forget_before(baseline),
                (HeldState::Private, _, Some(history)) => history.forget_before(baseline),
                (HeldState::Entity(net_id), ..) => {
                    if let Some(Some((_, history))) = self.entities.get_mut(usize::from(net_id)) {
                        history.forget_before(baseline);
                    }
                }
                _ => {}
            }
        }
    }

    /// Decodes the entity records into `staged`, and returns the sum of their hashes.
    fn stage(&mut self, input: &mut BitReader<'_>, now: Tick) -> Decoded<u64> {
        self.staged.clear();
        let (mut next, mut hash) = (0usize, 0u64);
        while let Some(passed) = read_skip(input)? {
            let net_id = next.saturating_add(passed);
            if net_id >= MAX_VIEW {
                return Err(DecodeError::TooLarge);
            }
            let staged = match RecordKind::read(input)? {
                RecordKind::Delta => {
                    let Some(Some((_, history))) = self.entities.get(net_id) else {
                        return Err(DecodeError::Invalid("net id"));
                    };
                    let (record, base) =
                        Record::read_delta(input, now, history, &mut self.scratch)?;
                    Staged::Delta(record, base)
                }
                RecordKind::Whole => Staged::Whole(
                    read_id(input)?,
                    Record::read_whole(input, now, &mut self.scratch)?,
                ),
                RecordKind::Removal => Staged::Removal,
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
        while self.entities.len() <= net_id {
            self.entities.push(None);
        }
        let changed = match (staged, &mut self.entities[net_id]) {
            (Staged::Delta(record, baseline), Some((_, history))) => {
                history.forget_before(baseline);
                record.extend(history)
            }
            (Staged::Whole(id, record), Some((held, history))) if *held == id => {
                record.extend(history)
            }
            (staged, entry) => {
                if let Some((id, _)) = entry.take() {
                    changes.push(Change::Removed(net_id, id));
                    self.outdated.retain(|(_, of, _)| *of != HeldState::Entity(net_id as u16));
                }
                if let Staged::Whole(id, record) = staged {
                    *entry = Some((id, record.into_history()));
                }
                entry.is_some()
            }
        };
        if changed {
            changes.push(Change::Shown(net_id));
        }
    }
}

/// Adds the version that a reliable message brings, and returns the tick at which its baseline began.
fn extend<P: State>(
    history: &mut StateHistory<P>,
    delta: &StateDelta,
    scratch: &mut BitWriter,
) -> Option<Tick> {
    let (record, baseline) = delta.read(history, scratch).ok()?;
    record.extend(history);
    Some(baseline)
}

fn read_own<P: State>(
    input: &mut BitReader<'_>,
    now: Tick,
    history: Option<&StateHistory<P>>,
    scratch: &mut BitWriter,
) -> Decoded<OwnUpdate<P>> {
    const MISSING: DecodeError = DecodeError::Invalid("baseline");
    // A reliable message from a later tick may have overtaken the datagram.
    let known = history.is_none_or(|history| history.latest().since <= now);
    let (record, baseline) = match OwnKind::read(input)? {
        OwnKind::Same => {
            let version = history.and_then(|history| history.at(now)).ok_or(MISSING)?;
            return Ok(OwnUpdate { known, record: None, hash: version.hash() });
        }
        OwnKind::Delta => Record::read_delta(input, now, history.ok_or(MISSING)?, scratch)?,
        OwnKind::Whole => (Record::read_whole(input, now, scratch)?, Tick(0)),
        OwnKind::InReliable => return Ok(OwnUpdate { known: false, record: None, hash: 0 }),
    };
    Ok(OwnUpdate { known, hash: record.hash(), record: Some((record, baseline)) })
}

/// A zone's baselines only move forward, so versions before the one that it used can be forgotten.
fn add_own<P: State>(history: &mut Option<StateHistory<P>>, record: Record<P>, baseline: Tick) {
    match history {
        Some(history) => {
            history.forget_before(baseline);
            record.extend(history);
        }
        None => *history = Some(record.into_history()),
    }
}
