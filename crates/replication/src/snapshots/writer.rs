//! Fills one viewer's datagrams for one tick: its own state, then the most urgent news that fits.

use std::cmp::Reverse;

use zoneweave::codec::BitWriter;
use zoneweave::{Entity, Game, State, WorldInfo};
use zoneweave_engine::PublicWorld;
use zoneweave_wire::reliable::{self, Subject};
use zoneweave_wire::{Header, InputAck, MAX_DATAGRAM};

use super::Viewer;
use super::baselines::StateVersion;
use super::large_states::LargeStates;
use super::own_states::OwnStates;
use super::packet::{Packet, TRAILER_BITS};
use super::priority::PriorityAccumulator;
use super::scheduler::{Scratch, ones};
use super::update_cache::{EncodedUpdate, UpdateCache};
use super::view_table::VersionTag;
use crate::reliable::fair_queue::{Payload, Pending};
use crate::reliable::outbox::SendBudget;
use crate::reliable::unacked::ReliableBatch;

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
    cache: UpdateCache,
    scheduler: Scratch,
    news: Vec<EncodedUpdate>,
    /// The places whose news must go by parcel.
    large: Vec<u16>,
    own: BitWriter,
    out: BitWriter,
    packet: Packet,
    pub(super) priorities: PriorityAccumulator,
    pub(super) large_states: LargeStates,
}

impl Writer {
    pub fn begin_tick<P: State>(&mut self, public_world: &PublicWorld<P>) {
        self.cache.begin_tick(public_world.tick());
        self.large_states.begin_tick(public_world);
        self.priorities.begin_tick();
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
            viewer
                .outbox
                .too_large
                .drain(..)
                .for_each(|version| viewer.baselines.reliable_ended(version));
        }
        let own = viewer.own.get_or_insert_with(|| OwnStates::new(me, now, &mut self.out));
        let pen = (now, &mut self.own, &mut self.out);
        let (own_versions, own_hash) =
            own.write(me, (&mut viewer.baselines, &mut viewer.outbox), pen);
        let crowded_out = viewer.baselines.table.fill_vacancies();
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
        let budget = SendBudget { world, now, budget_bytes: frame.budget_bytes, datagram_bytes };
        let (reliable_bytes, dropped_events) = viewer.outbox.send(&budget);
        let mut settled = frame.settled && has_budget;
        if viewer.outbox.is_busy() {
            withheld |= self.hold_removals(viewer) || viewer.outbox.has_waiting_state();
            settled &= !viewer.outbox.has_earlier_view_events();
        }
        let unsendable = viewer.outbox.too_large.iter().filter(|version| {
            matches!(version, StateVersion::Entity(place, _) if viewer.baselines.table[*place].baseline.is_missing())
        });
        let unsendable = unsendable.count();
        let budget_bytes = if has_budget { frame.budget_bytes - reliable_bytes } else { 0 };
        let mut header = Header {
            view: viewer.view,
            number: 0,
            tick: now,
            opening: (!viewer.baselines.is_opened()).then_some(viewer.zone),
            reliables: viewer.outbox.reliable_queue.outstanding(),
            input_ack: frame.input_ack,
        };
        self.start(viewer, &mut header);
        let datagrams = budget_bytes.div_ceil(MAX_DATAGRAM).max(1);
        let budget = budget_bytes.saturating_mul(8);
        let overhead = (self.out.len() + TRAILER_BITS).saturating_mul(datagrams);
        let room = budget.saturating_sub(overhead.saturating_add(viewer.debt));
        let (offered, unseen) =
            (self.news.len(), withheld || (has_budget && viewer.scheduler.is_staggered()));
        let view = (&mut viewer.baselines.table, &mut viewer.scheduler, viewer.slot);
        let wanted = self.priorities.cut(&mut self.news, view, (game, public_world), room);
        if has_budget {
            viewer.scheduler.adapt(viewer.baselines.table.visible(), (offered, wanted), room);
        }

        // Unless this tick or the last left something out, no place is urgent.
        let urgent =
            std::mem::replace(&mut viewer.pressed, wanted > room) || wanted > room || unseen;
        let (mut done, mut spent) = (0, 0);
        // Records that pack badly take a datagram more, as leaving out the last place would starve it.
        loop {
            let table = &mut viewer.baselines.table;
            let missing = settled.then(|| table.missing() - unsendable);
            let news = (&self.news[done..], self.cache.records());
            let (datagram, count) = self.packet.pack((&self.out, own_hash), news, missing);
            let (sent, all) = (&self.news[done..done + count], &mut table.all[..]);
            if urgent || missing != Some(0) {
                sent.iter().for_each(|news| all[usize::from(news.net_id())].note_sent());
            }
            send(header.number, datagram);
            let records = sent.iter().map(|news| (news.net_id(), news.tag()));
            viewer.baselines.on_sent(records, own_versions);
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
        header.number = viewer.baselines.number();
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
        let (table, own) = (&mut viewer.baselines.table, viewer.slot);
        let found = viewer.scheduler.find((table, own), public_world, &mut self.scheduler);
        // Removals that are side by side take half a byte each.
        let rationed = table.removals() > budget_bytes.max(MANY_REMOVALS);
        if rationed {
            viewer.scheduler.ration_removals(found, table, budget_bytes);
        }
        let table = &mut table.all[..];
        for index in ones(found) {
            let (place, index) = (&mut table[index], index as u16);
            let news = self.cache.get(public_world, place.slot(), place.baseline, index);
            if news.is_large() {
                place.priority_sum = place.priority_sum.saturating_add(1);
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
        let Viewer { baselines, outbox, slot: own, .. } = viewer;
        let size_class = |bytes: usize| bytes.max(1).ilog2() as usize;
        let (mut waiting, mut left) = ([0; usize::BITS as usize], self.large.len());
        for bytes in outbox.state_sizes() {
            waiting[size_class(bytes)] += bytes;
            // A parcel is a little longer than its state, which may be of the class below.
            let below = size_class(bytes.saturating_sub(reliable::MAX_HEADER_BYTES));
            waiting[below] += if below < size_class(bytes) { bytes } else { 0 };
        }
        self.large.retain(|index| baselines.is_clear(*index));
        self.large.sort_unstable_by_key(|index| Reverse(baselines.table[*index].priority_sum));
        for index in self.large.drain(..) {
            let place = &mut baselines.table[index];
            let (id, latest) =
                (public_world[place.slot()].id, public_world[place.slot()].history.latest());
            let version = StateVersion::Entity(index, VersionTag::of(latest.number));
            match self.large_states.size(&latest) {
                Some(bytes)
                    if place.slot() == *own || waiting[size_class(bytes)] < allowance_bytes =>
                {
                    let body = self.large_states.reliable(public_world, place.slot());
                    waiting[size_class(bytes)] += bytes;
                    let prefix = Some(reliable::entity_prefix(index));
                    outbox.push_state(
                        id,
                        Pending { prefix, body, payload: Payload::State(Some(version)) },
                    );
                }
                Some(_) => continue,
                None => {
                    let subject = Subject::Entity(index.into(), id);
                    outbox.refuse(reliable::too_large(subject, latest.since), version);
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
    fn hold_removals<G: Game>(&mut self, Viewer { baselines, outbox, .. }: &Viewer<G>) -> bool {
        let count = self.news.len();
        self.news.retain(|news| {
            news.tag() != VersionTag::LEAVING
                || !outbox.holds(news.net_id(), baselines.table[news.net_id()].slot())
        });
        self.news.len() < count
    }
}

/// Gives up the waiting states of entities that have left the view, so that they can be removed.
fn cancel_departed<G: Game>(Viewer { baselines, outbox, .. }: &mut Viewer<G>) {
    outbox.cancel_states(|version| {
        let departed =
            matches!(version, StateVersion::Entity(place, _) if baselines.table[place].baseline == VersionTag::LEAVING);
        if departed {
            baselines.reliable_ended(version);
        }
        departed
    });
}
