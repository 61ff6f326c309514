//! Fills one viewer's datagrams for one tick: its own state, then the most urgent news that fits.

use std::cmp::Reverse;

use zoneweave::codec::BitWriter;
use zoneweave::{Entity, Game, State, WorldInfo};
use zoneweave_engine::PublicWorld;
use zoneweave_wire::reliable::{self, Subject};
use zoneweave_wire::{Header, InputAck, MAX_DATAGRAM};

use super::Viewer;
use super::cache::{Cache, News};
use super::focus::{Scratch, ones};
use super::large::LargeStates;
use super::ledger::Mark;
use super::own::Own;
use super::packet::{Packet, TRAILER_BITS};
use super::places::Stamp;
use super::triage::Triage;
use crate::reliable::fair_queue::{Cargo, Item};
use crate::reliable::outbox::Pace;
use crate::reliable::reliable_queue::ReliableBatch;

/// Other entities' states of about one size may have this much of the budget waiting as parcels. Each
/// power of two has its own allowance, so that a huge state holds up no smaller one.
const STATE_BACKLOG_MS: u64 = 1000;
/// With more removals than this and than half the budget holds, they take turns.
const MANY_REMOVALS: usize = 256;

/// How often a state that was too large even for a parcel is tried again, in case it has shrunk.
const RETRY_TICKS: u64 = 32;

/// What the zone wants of one viewer's tick.
#[derive(Clone, Copy, Debug)]
pub struct Frame {
    /// What became of the client's inputs.
    pub input_ack: InputAck,
    /// The most to send, on average, in datagrams and parcels together. The client's own state is sent
    /// whatever this is, and with 0 nothing else is.
    pub budget_bytes: usize,
    /// Whether to leave other entities' states out, as a late zone does.
    pub thin: bool,
    /// Whether the scene has all that it should. A zone that has just started lacks its ghosts.
    pub settled: bool,
}

/// What came of one viewer's tick, beside its datagrams.
#[derive(Debug, Default)]
pub struct Written {
    /// The parcels to send.
    pub reliable_batch: ReliableBatch,
    /// How many entities had news that did not fit, and is now more urgent. It is at least 1
    /// if some were not looked at.
    pub deferred: u32,
    /// How many events and states were not sent because they pass [`MAX_RELIABLE_BYTES`](zoneweave_wire::MAX_RELIABLE_BYTES).
    pub oversized: u32,
    /// Whether the view has more entities than places.
    pub crowded_out: bool,
    /// How many events were dropped because the budget could not carry them. The client is told.
    pub dropped_events: u64,
    /// Whether the client has stopped acknowledging parcels. The view must be ended.
    pub unread: bool,
}

#[derive(Default)]
pub struct Writer {
    cache: Cache,
    focus: Scratch,
    news: Vec<News>,
    /// The places whose news must go by parcel.
    large: Vec<u16>,
    own: BitWriter,
    out: BitWriter,
    packet: Packet,
    pub(super) triage: Triage,
    pub(super) large_states: LargeStates,
}

impl Writer {
    pub fn begin_tick<P: State>(&mut self, public_world: &PublicWorld<P>) {
        self.cache.begin_tick(public_world.tick());
        self.large_states.begin_tick(public_world);
        self.triage.begin_tick();
    }

    pub(super) fn write<G: Game>(
        &mut self,
        viewer: &mut Viewer<G>,
        (game, public_world, me): (&G, &PublicWorld<G::Public>, &Entity<G>),
        (world, frame): (&WorldInfo, Frame),
        mut send: impl FnMut(u16, &[u8]),
    ) -> Written {
        let (now, has_budget) = (public_world.tick(), frame.budget_bytes > 0 && !frame.thin);
        if now.0.is_multiple_of(RETRY_TICKS) {
            viewer.outbox.refused.drain(..).for_each(|mark| viewer.ledger.reliable_ended(mark));
        }
        let own = viewer.own.get_or_insert_with(|| Own::new(me, now, &mut self.out));
        let pen = (now, &mut self.own, &mut self.out);
        let (own_versions, own_hash) = own.write(me, (&mut viewer.ledger, &mut viewer.outbox), pen);
        let crowded_out = viewer.ledger.places.fill_vacancies();
        if viewer.outbox.is_busy() {
            cancel_departed(viewer);
        }
        self.news.clear();
        let mut withheld = has_budget && self.gather(viewer, public_world, frame.budget_bytes);
        if !self.large.is_empty() {
            let allowance =
                frame.budget_bytes.saturating_mul(world.ticks(STATE_BACKLOG_MS) as usize);
            withheld |= self.queue_large(viewer, public_world, allowance);
        }
        let datagram_bytes = (!viewer.pressed).then_some(viewer.datagram_bytes);
        let pace = Pace { world, now, budget_bytes: frame.budget_bytes, datagram_bytes };
        let (reliable_bytes, dropped_events) = viewer.outbox.send(&pace);
        let mut settled = frame.settled && has_budget;
        if viewer.outbox.is_busy() {
            withheld |= self.hold_removals(viewer) || viewer.outbox.has_waiting_state();
            settled &= !viewer.outbox.has_orphans();
        }
        let unsendable = viewer.outbox.refused.iter().filter(|mark| {
            matches!(mark, Mark::Entity(place, _) if viewer.ledger.places[*place].held.is_missing())
        });
        let unsendable = unsendable.count();
        let budget_bytes = if has_budget { frame.budget_bytes - reliable_bytes } else { 0 };
        let mut header = Header {
            view: viewer.view,
            number: 0,
            tick: now,
            opening: (!viewer.ledger.is_opened()).then_some(viewer.zone),
            reliables: viewer.outbox.reliable_queue.outstanding(),
            input_ack: frame.input_ack,
        };
        self.start(viewer, &mut header);
        let datagrams = budget_bytes.div_ceil(MAX_DATAGRAM).max(1);
        let budget = budget_bytes.saturating_mul(8);
        let overhead = (self.out.len() + TRAILER_BITS).saturating_mul(datagrams);
        let room = budget.saturating_sub(overhead.saturating_add(viewer.debt));
        let (offered, unseen) =
            (self.news.len(), withheld || (has_budget && viewer.focus.is_narrow()));
        let view = (&mut viewer.ledger.places, &mut viewer.focus, viewer.slot);
        let wanted = self.triage.cut(&mut self.news, view, (game, public_world), room);
        if has_budget {
            viewer.focus.adapt(viewer.ledger.places.visible(), (offered, wanted), room);
        }

        // Unless this tick or the last left something out, no place is urgent.
        let urgent =
            std::mem::replace(&mut viewer.pressed, wanted > room) || wanted > room || unseen;
        let (mut done, mut spent) = (0, 0);
        // Records that pack badly take a datagram more, as leaving out the last place would starve it.
        loop {
            let places = &mut viewer.ledger.places;
            let missing = settled.then(|| places.missing() - unsendable);
            let news = (&self.news[done..], self.cache.records());
            let (datagram, count) = self.packet.pack((&self.out, own_hash), news, missing);
            let (sent, all) = (&self.news[done..done + count], &mut places.all[..]);
            if urgent || missing != Some(0) {
                sent.iter().for_each(|news| all[usize::from(news.place())].note_sent());
            }
            send(header.number, datagram);
            let records = sent.iter().map(|news| (news.place(), news.stamp()));
            viewer.ledger.fly(records, own_versions);
            (done, spent) = (done + count, spent + datagram.len() * 8);
            if done == self.news.len() {
                break;
            }
            self.start(viewer, &mut header);
        }
        // Own state is sent whatever the budget, so on its own it runs up no debt.
        let debt = (viewer.debt + spent).saturating_sub(budget);
        viewer.debt = if done == 0 { debt.min(viewer.debt) } else { debt };
        if has_budget {
            viewer.datagram_bytes = spent / 8;
        }
        Written {
            reliable_batch: viewer.outbox.reliable_queue.hand_over(),
            deferred: ((offered - done) as u32).max(unseen.into()),
            oversized: std::mem::take(&mut viewer.outbox.oversized),
            crowded_out,
            dropped_events,
            unread: viewer.outbox.reliable_queue.is_unread(world),
        }
    }

    fn start<G: Game>(&mut self, viewer: &Viewer<G>, header: &mut Header) {
        header.number = viewer.ledger.number();
        self.out.clear();
        header.encode(&mut self.out);
        self.out.extend(&self.own);
    }

    /// Lists the news of the places that are due. Says whether it left out removals.
    fn gather<G: Game>(
        &mut self,
        viewer: &mut Viewer<G>,
        public_world: &PublicWorld<G::Public>,
        budget_bytes: usize,
    ) -> bool {
        let (places, own) = (&mut viewer.ledger.places, viewer.slot);
        let found = viewer.focus.find((places, own), public_world, &mut self.focus);
        // Removals that are side by side take half a byte each.
        let rationed = places.removals() > budget_bytes.max(MANY_REMOVALS);
        if rationed {
            viewer.focus.ration_removals(found, places, budget_bytes);
        }
        let places = &mut places.all[..];
        for index in ones(found) {
            let (place, index) = (&mut places[index], index as u16);
            let news = self.cache.get(public_world, place.slot(), place.held, index);
            if news.is_large() {
                place.urgency = place.urgency.saturating_add(1);
                self.large.push(index);
            } else {
                self.news.push(news);
            }
        }
        rationed
    }

    /// Queues the entities that are too large for a datagram, the longest waiting first. Says whether
    /// some must go on waiting.
    fn queue_large<G: Game>(
        &mut self,
        viewer: &mut Viewer<G>,
        public_world: &PublicWorld<G::Public>,
        allowance_bytes: usize,
    ) -> bool {
        let Viewer { ledger, outbox, slot: own, .. } = viewer;
        let size_class = |bytes: usize| bytes.max(1).ilog2() as usize;
        let (mut waiting, mut left) = ([0; usize::BITS as usize], self.large.len());
        for bytes in outbox.state_sizes() {
            waiting[size_class(bytes)] += bytes;
            // A parcel is a little longer than its state, which may be of the class below.
            let below = size_class(bytes.saturating_sub(reliable::MAX_HEADER_BYTES));
            waiting[below] += if below < size_class(bytes) { bytes } else { 0 };
        }
        self.large.retain(|index| ledger.is_clear(*index));
        self.large.sort_unstable_by_key(|index| Reverse(ledger.places[*index].urgency));
        for index in self.large.drain(..) {
            let place = &mut ledger.places[index];
            let (id, latest) =
                (public_world[place.slot()].id, public_world[place.slot()].history.latest());
            let mark = Mark::Entity(index, Stamp::of(latest.number));
            match self.large_states.size(&latest) {
                Some(bytes)
                    if place.slot() == *own || waiting[size_class(bytes)] < allowance_bytes =>
                {
                    let body = self.large_states.reliable(public_world, place.slot());
                    waiting[size_class(bytes)] += bytes;
                    let prefix = Some(reliable::entity_prefix(index));
                    outbox.push_state(id, Item { prefix, body, cargo: Cargo::State(Some(mark)) });
                }
                Some(_) => continue,
                None => {
                    let subject = Subject::Entity(index.into(), id);
                    outbox.refuse(reliable::too_large(subject, latest.since), mark);
                }
            }
            place.note_sent();
            place.set_in_reliable(true);
            left -= 1;
        }
        left > 0
    }

    /// Leaves out the removal of each entity whose events still wait, so that those play before it goes.
    /// Says whether there was any.
    fn hold_removals<G: Game>(&mut self, Viewer { ledger, outbox, .. }: &Viewer<G>) -> bool {
        let count = self.news.len();
        self.news.retain(|news| {
            news.stamp() != Stamp::LEAVING
                || !outbox.holds(news.place(), ledger.places[news.place()].slot())
        });
        self.news.len() < count
    }
}

/// Gives up the waiting states of entities that have left the view, so that they can be removed.
fn cancel_departed<G: Game>(Viewer { ledger, outbox, .. }: &mut Viewer<G>) {
    outbox.cancel_states(|mark| {
        let departed =
            matches!(mark, Mark::Entity(place, _) if ledger.places[place].held == Stamp::LEAVING);
        if departed {
            ledger.reliable_ended(mark);
        }
        departed
    });
}
