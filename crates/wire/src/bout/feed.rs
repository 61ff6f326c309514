//! The zone's side. Give the [`Source`] each turn and its events, and then have each [`Feed`] write.

use std::collections::VecDeque;
use std::sync::Arc;

use bytes::Bytes;
use zoneweave::codec::BitWriter;
use zoneweave::engine::{Audience, Turn, World};
use zoneweave::{EntityId, Game, Mode, State, Tick};

use super::{Cut, KIND, MOST_KEPT, MOST_PIECES, NO_GAP, REPEATED_TURNS, parcel};
use crate::replication::{Postbox, Posted};
use crate::{Ack, EventId, Header, MAX_PARCEL, Missed, Receipt};

const HASH_EVERY_TURNS: u64 = 8;
const STATE_EVERY_TURNS: u64 = 2;
/// A longer turn goes as a parcel, so that the newest always fit one datagram.
const LONGEST_REPEATED: usize = 340;
const PIECE_BYTES: usize = 1024;
/// A client that gets no state for this many ticks is sent the world by parcel, which cannot fail.
const OLDEST_BASE_TICKS: u64 = 150;

/// What all the views of one instance are made from.
pub struct Source<G: Game> {
    mode: Mode,
    /// How many turns there have been, and the last.
    count: u64,
    last: Turn<G>,
    /// For lockstep: the recent turns, each as a change from the one before.
    turns: VecDeque<Bytes>,
    /// For rollback: the recent states.
    cuts: VecDeque<Arc<Cut<G>>>,
    /// The events of the recent turns, oldest first.
    events: VecDeque<KeptEvent>,
}

struct KeptEvent {
    /// How many turns there had been when it was shown.
    count: u64,
    id: EventId,
    audience: Audience,
    /// Whether a client that steps its turn makes it too.
    stepped: bool,
    /// As a parcel of state sync.
    parcel: Bytes,
}

impl KeptEvent {
    fn is_for(&self, me: EntityId) -> bool {
        self.audience != Audience::Owner || self.id.entity == me
    }
}

fn bytes(out: &BitWriter) -> Bytes {
    Bytes::copy_from_slice(out.bytes())
}

fn keep<T>(kept: &mut VecDeque<T>, item: T, most: usize) {
    kept.push_back(item);
    kept.drain(..kept.len().saturating_sub(most));
}

impl<G: Game> Source<G> {
    /// For rollback or lockstep.
    pub fn new(mode: Mode) -> Self {
        let (last, turns, cuts, events) = Default::default();
        Source { mode, count: 0, last, turns, cuts, events }
    }

    /// Takes the turn that a world has just finished.
    pub fn push(&mut self, world: &World<G>, turn: Turn<G>) {
        self.count += 1;
        while self.events.pop_front_if(|e| e.count + (MOST_KEPT as u64) < self.count).is_some() {}
        let before = std::mem::replace(&mut self.last, turn);
        if self.mode == Mode::Lockstep {
            let mut out = BitWriter::default();
            if out.flag(self.count.is_multiple_of(HASH_EVERY_TURNS)) {
                out.bits(world.hash(), 64);
            }
            self.last.write(&before, &mut out);
            keep(&mut self.turns, bytes(&out), MOST_KEPT);
        } else if self.count.is_multiple_of(STATE_EVERY_TURNS) {
            let cut = Arc::new(self.cut(world));
            keep(&mut self.cuts, cut, MOST_KEPT / 8);
        }
    }

    /// Takes an event of the last turn's tick, in its wire form. It is `shared` if it came of that turn.
    pub fn show(&mut self, id: EventId, audience: Audience, event: &[u8], shared: bool) {
        let stepped = shared && self.mode == Mode::Lockstep;
        let parcel = crate::parcel::event::<()>(id, None, event, id.tick);
        self.events.push_back(KeptEvent { count: self.count, id, audience, stepped, parcel });
    }

    /// The event parcels that a player with no view is owed, up to the last turn.
    pub fn missed_by(&self, me: EntityId, missed: &Missed) -> Vec<Bytes> {
        let wanted = self.events.iter().filter(|event| {
            event.is_for(me)
                && (event.count == self.count || missed.covers(event.id, event.audience))
        });
        missed.events.iter().cloned().chain(wanted.map(|event| event.parcel.clone())).collect()
    }

    /// A player's events from after so many turns.
    fn events_after(&self, count: u64, me: EntityId) -> impl Iterator<Item = &KeptEvent> {
        let first = self.events.partition_point(|event| event.count <= count);
        self.events.range(first..).filter(move |event| event.is_for(me))
    }

    fn cut(&self, world: &World<G>) -> Cut<G> {
        let lockstep = self.mode == Mode::Lockstep;
        let picture = if lockstep { world.long_picture() } else { world.picture() };
        Cut { picture, inputs: self.last.inputs(), hash: world.hash() }
    }

    fn turn(&self, number: u64) -> Option<&Bytes> {
        self.turns.iter().rev().nth(self.count.checked_sub(number + 1)?.try_into().ok()?)
    }
}

/// One tick of a view.
pub struct Fed {
    /// The number of the first datagram.
    pub number: u16,
    /// The datagrams.
    pub datagrams: Vec<Bytes>,
    /// The parcels.
    pub posted: Posted,
    /// How many states or events were too large to send.
    pub oversized: u32,
    /// The client has left too many parcels unacknowledged.
    pub overflowed: bool,
}

/// One client's view.
pub struct Feed<G: Game> {
    view: u8,
    me: EntityId,
    number: u16,
    opened: Tick,
    acknowledged: bool,
    postbox: Postbox,
    /// For a spectator: their public state and count of private edits, as last sent.
    spectator: Option<(G::Public, u64)>,
    /// The events of so many turns have been posted, or left for the client to make.
    shown: u64,
    /// For lockstep: the client is known to have stepped so many turns.
    stepped: u64,
    /// For lockstep: the client gets all turns before this one by parcel, if not otherwise.
    mended: u64,
    /// For rollback: the newest state that the client has, or will have by parcel.
    base: Option<Arc<Cut<G>>>,
}

impl<G: Game> Feed<G> {
    /// Begins a player's view with the world as it is, unless that is too large to send.
    pub fn open(
        (view, me): (u8, EntityId),
        (source, world): (&Source<G>, &World<G>),
        missed: &Missed,
    ) -> Option<Self> {
        let (cut, mut out) = (source.cut(world), BitWriter::default());
        (parcel::WORLD, source.count).encode(&mut out);
        world.setting().write(&mut out);
        source.last.write(&Turn::default(), &mut out);
        cut.write(None, &mut out);
        if out.bytes().len() > MAX_PARCEL {
            return None;
        }
        let mut feed = Feed {
            view,
            me,
            number: 0,
            opened: world.tick(),
            acknowledged: false,
            postbox: Postbox::default(),
            spectator: None,
            shown: source.count,
            stepped: source.count,
            mended: source.count,
            base: (source.mode == Mode::Rollback).then(|| Arc::new(cut)),
        };
        // The world goes last, so that the client has all the rest when it changes maps.
        source.missed_by(me, missed).iter().for_each(|event| feed.post_event(event));
        feed.post_spectator(world);
        feed.postbox.push(bytes(&out), None);
        Some(feed)
    }

    /// Ends the view, and returns the event parcels that its client is not known to have.
    pub fn close(self, source: &Source<G>) -> Vec<Bytes> {
        let posted = self.postbox.into_events().into_iter();
        let posted = posted.filter(|body| body[0] == parcel::EVENT).map(|body| body.slice(1..));
        let unmade = source.events_after(self.stepped, self.me).filter(|event| event.stepped);
        posted.chain(unmade.map(|event| event.parcel.clone())).collect()
    }

    /// Whether any ack of it has come.
    pub fn is_acknowledged(&self) -> bool {
        self.acknowledged
    }

    /// Its number.
    pub fn view(&self) -> u8 {
        self.view
    }

    /// The tick with which it began.
    pub fn opened(&self) -> Tick {
        self.opened
    }

    /// Hands the unacknowledged parcels over again.
    pub fn repost(&mut self) {
        self.postbox.rewind();
    }

    fn post_event(&mut self, event: &[u8]) {
        self.postbox.push([&[parcel::EVENT], event].concat().into(), None);
    }

    /// Sends a spectator their own state, if it has changed.
    fn post_spectator(&mut self, world: &World<G>) {
        let Some(me) = world.entity_outside(self.me) else { return };
        let is_sent = |(public, edits): &(G::Public, u64)| {
            public == me.public() && *edits == me.private_edits()
        };
        let plays = me.visit().is_some_and(|visit| visit.slot.is_some());
        if plays || self.spectator.as_ref().is_some_and(is_sent) {
            return;
        }
        self.spectator = Some((me.public().clone(), me.private_edits()));
        let (state, mut out) = ((me.public().clone(), me.private().clone()), BitWriter::default());
        (parcel::SPECTATOR, true).encode(&mut out);
        state.encode(&mut out);
        if !crate::parcel::fits(&out) {
            self.postbox.oversized += 1;
            out.clear();
            (parcel::SPECTATOR, false).encode(&mut out);
        }
        self.postbox.push(bytes(&out), None);
    }

    /// Takes an ack of this view, and says whether the client can go on from what it has.
    pub fn handle_ack(&mut self, source: &Source<G>, ack: &Ack) -> bool {
        self.acknowledged = true;
        self.postbox.acknowledge(ack.parcels, |_| {});
        if let Some(base) = &mut self.base {
            let is_acked = |cut: &&Arc<Cut<G>>| cut.picture.tick().0 as u32 == ack.earlier;
            let newer = |cut: &&Arc<Cut<G>>| cut.picture.tick() > base.picture.tick();
            if let Some(acked) = source.cuts.iter().rfind(is_acked).filter(newer) {
                *base = acked.clone();
            }
            let newest = source.cuts.back().map_or(Tick(0), |cut| cut.picture.tick());
            return ack.parcels == 0 || newest.since(base.picture.tick()) <= OLDEST_BASE_TICKS;
        }
        let behind = match ack.earlier {
            // In lockstep there is one datagram for each turn.
            NO_GAP => self.number.wrapping_sub(ack.number).wrapping_sub(1).into(),
            first => (source.count as u32).wrapping_sub(first),
        };
        let first = source.count.saturating_sub(behind.into());
        self.stepped = self.stepped.max(first);
        if ack.earlier != NO_GAP && first >= self.mended {
            self.mended = source.count;
            return (first..source.count).all(|number| self.post_turn(source, number));
        }
        true
    }

    fn post_turn(&mut self, source: &Source<G>, number: u64) -> bool {
        let Some(turn) = source.turn(number) else { return false };
        let mut out = BitWriter::default();
        (parcel::TURN, number).encode(&mut out);
        out.blob(turn);
        self.postbox.push(bytes(&out), None);
        out.bytes().len() <= MAX_PARCEL
    }

    /// Makes what the client is to get for the source's last turn, which the world has just run.
    pub fn write(&mut self, source: &Source<G>, world: &World<G>, receipt: Receipt) -> Fed {
        let (tick, shown) = (world.tick(), std::mem::replace(&mut self.shown, source.count));
        for event in source.events_after(shown, self.me).filter(|event| !event.stepped) {
            self.post_event(&event.parcel);
        }
        self.post_spectator(world);
        let bodies = match self.base.clone() {
            Some(base) => self.pieces(source, &base, tick),
            None => vec![self.newest_turns(source)],
        };
        let (view, first) = (self.view, self.number);
        let datagram = |(body, index): (&BitWriter, u16)| {
            let (mut out, number) = (BitWriter::default(), first.wrapping_add(index));
            KIND.encode(&mut out);
            Header { view, number, tick, opening: None, parcels: None, receipt }.encode(&mut out);
            out.extend(body);
            bytes(&out)
        };
        self.number = first.wrapping_add(bodies.len() as u16);
        Fed {
            number: first,
            datagrams: bodies.iter().zip(0..).map(datagram).collect(),
            posted: self.postbox.hand_over(),
            oversized: std::mem::take(&mut self.postbox.oversized),
            overflowed: self.postbox.overflowed,
        }
    }

    fn newest_turns(&mut self, source: &Source<G>) -> BitWriter {
        let (mut out, count) = (BitWriter::default(), REPEATED_TURNS.min(source.count));
        out.bits(source.count, 16);
        out.bits(count, 2);
        for number in source.count - count..source.count {
            let short = source.turn(number).filter(|turn| turn.len() <= LONGEST_REPEATED);
            out.blob(short.map_or(&[], |turn| turn));
            if short.is_none() && number + 1 == source.count && number >= self.mended {
                self.post_turn(source, number);
            }
        }
        out
    }

    fn pieces(&mut self, source: &Source<G>, base: &Cut<G>, tick: Tick) -> Vec<BitWriter> {
        let (age, mut state) = (tick.since(base.picture.tick()), BitWriter::default());
        if let Some(cut) = source.cuts.back().filter(|cut| cut.picture.tick() == tick && age > 0) {
            age.encode(&mut state);
            cut.write(Some(base), &mut state);
        }
        let mut pieces: Vec<_> = state.bytes().chunks(PIECE_BYTES).collect();
        if pieces.len() > MOST_PIECES {
            self.postbox.oversized += 1;
            pieces.clear();
        }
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
}
