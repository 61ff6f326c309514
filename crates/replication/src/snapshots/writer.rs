//! Fills one viewer's datagrams for one tick: its own states, then the updates of highest priority
//! that fit its budget.

use zoneweave::codec::{BitWriter, ClientVersion};
use zoneweave::{Game, State, Tick, WorldInfo};
use zoneweave_engine::{PublicWorld, World};
use zoneweave_wire::snapshot::TRAILER_BITS;
use zoneweave_wire::{Header, InputAck, MAX_DATAGRAM};

use super::large_states::LargeStates;
use super::own_states::{EncodedOwn, OwnStates};
use super::packet::Packet;
use super::priority::{Demand, PriorityAccumulator};
use super::scheduler::{Scratch, ones};
use super::update_cache::{EncodedUpdate, UpdateCache};
use super::version_groups::WholeTypes;
use super::viewer::Viewer;
use crate::reliable::{ReliableBatch, SendBudget};
use crate::version::VersionTag;

/// Large states of one size class may have this much of the budget waiting in the outbox.
const STATE_BACKLOG_MS: u64 = 1000;
/// Removals are rationed when there are more than this, and more than fit half of the budget.
const MANY_REMOVALS: usize = 256;
/// How often a state that was too large even for a reliable message is tried again, in case it has
/// shrunk.
const RETRY_TICKS: u64 = 32;

/// What the zone wants of one viewer's tick.
#[derive(Clone, Copy, Debug)]
pub struct Frame {
    /// What became of the client's inputs.
    pub input_ack: InputAck,
    /// The most to send, on average, in datagrams and reliable messages together. The client's own
    /// state is sent whatever this is, and with 0 nothing else is.
    pub budget_bytes: usize,
    /// Whether to leave other entities' states out, as a zone does that is behind with its ticks.
    pub thin: bool,
    /// Whether the public world has all that it should. A zone that has just started lacks its ghosts.
    pub settled: bool,
}

impl Frame {
    /// Whether other entities' updates are to be sent.
    #[inline]
    fn has_budget(&self) -> bool {
        self.budget_bytes > 0 && !self.thin
    }
}

/// What came of one viewer's tick, beside its datagrams.
#[derive(Debug, Default)]
pub struct Written {
    /// The reliable messages to send.
    pub reliable_batch: ReliableBatch,
    /// How many entities had an update that did not fit. It is at least 1 if some were not checked.
    pub deferred: u32,
    /// How many events and states were not sent because they pass
    /// [`MAX_RELIABLE_BYTES`](zoneweave_wire::MAX_RELIABLE_BYTES).
    pub oversized: u32,
    /// Whether the view has more entities in range than net ids.
    pub crowded_out: bool,
    /// How many events were dropped because the budget could not carry them. The client is told.
    pub dropped_events: u64,
    /// Whether the client has stopped acknowledging reliable messages. The view must be closed.
    pub unread: bool,
    /// Whether the player's own state has no form in the view's client version. Nothing was written, and
    /// the view must be closed.
    pub lacks_own_form: bool,
}

impl Written {
    pub(super) fn without_own_form() -> Written {
        Written { lacks_own_form: true, ..Written::default() }
    }
}

/// How one viewer's tick is to be sent, and how far that has got.
struct Plan {
    header: Header,
    has_budget: bool,
    /// What the reliable channel has left of the budget.
    budget_bits: usize,
    /// What remains of that for updates, after headers and past excess.
    room_bits: usize,
    /// How many updates were found, and their size.
    found: usize,
    demand: Demand,
    /// Whether some entities were not checked, or their updates were held back.
    incomplete: bool,
    /// Whether any entity may have accumulated priority, which must be reset when it is sent.
    has_priorities: bool,
    /// If the view may be reported as complete: how many entities are excused, as too large to send.
    unsendable: Option<usize>,
    dropped_events: u64,
    /// How many updates and bits have been packed.
    packed: usize,
    spent_bits: usize,
}

/// The caches and scratch space that all viewers of one client version share.
pub struct Writer {
    cache: UpdateCache,
    large_states: LargeStates,
    priorities: PriorityAccumulator,
    scheduling: Scratch,
    /// The rest is of the viewer that is being written.
    own: EncodedOwn,
    updates: Vec<EncodedUpdate>,
    /// The net ids whose updates are too large for a datagram.
    large: Vec<u16>,
    /// The start of the next datagram: its header and the own states.
    head: BitWriter,
    packet: Packet,
}

impl Writer {
    pub fn new(version: ClientVersion, whole: WholeTypes) -> Writer {
        Writer {
            cache: UpdateCache::new(version, whole.public),
            large_states: LargeStates::new(version, whole.public),
            priorities: PriorityAccumulator::default(),
            scheduling: Scratch::default(),
            own: EncodedOwn::new(version, whole),
            updates: Vec::new(),
            large: Vec::new(),
            head: BitWriter::default(),
            packet: Packet::default(),
        }
    }

    pub fn begin_tick(&mut self, now: Tick) {
        self.cache.begin_tick(now);
        self.large_states.begin_tick(now);
        self.priorities.begin_tick();
    }

    pub fn large_states(&mut self) -> &mut LargeStates {
        &mut self.large_states
    }

    pub fn write<G: Game>(
        &mut self,
        viewer: &mut Viewer,
        own: &mut Option<OwnStates<G>>,
        game: &G,
        world: &World<G>,
        frame: Frame,
        mut send: impl FnMut(u16, &[u8]),
    ) -> Written {
        let Some(me) = world.entity_at(viewer.slot) else { return Written::default() };
        let (public_world, info) = (world.public_world(), &world.setting().info);
        let now = public_world.tick();
        if now.0.is_multiple_of(RETRY_TICKS) {
            viewer.retry_too_large();
        }
        if own.is_none() {
            *own = OwnStates::new(me, now, &mut self.own);
        }
        let withheld = own.as_mut().and_then(|own| own.write(me, viewer, info, now, &mut self.own));
        let Some(mut withheld) = withheld else { return Written::without_own_form() };

        let crowded_out = self.begin(viewer);
        let worlds = (public_world, info);
        if !viewer.chains.is_empty() {
            withheld |= self.large_states.advance_chains(viewer, worlds, frame.has_budget());
        }
        withheld |= frame.has_budget() && self.gather(viewer, public_world, frame.budget_bytes);
        if !self.large.is_empty() {
            let allowance =
                frame.budget_bytes.saturating_mul(info.ticks(STATE_BACKLOG_MS) as usize);
            withheld |= self.large_states.queue(&mut self.large, viewer, worlds, allowance);
        }
        let mut plan = self.plan(viewer, info, now, &frame, withheld);
        if plan.demand.bits() > plan.room_bits {
            self.priorities.accumulate(&self.updates, viewer, game, world);
            self.priorities.select(&mut self.updates, plan.demand, plan.room_bits);
        }
        // Updates that pack badly take an extra datagram. Cutting them off would always hit the highest
        // net ids, and starve those.
        loop {
            let number = plan.header.number;
            send(number, self.pack(viewer, &mut plan));
            if plan.packed == self.updates.len() {
                return finish(viewer, info, &plan, crowded_out);
            }
            self.write_head(viewer, &mut plan.header);
        }
    }

    /// Tidies the view before its updates are gathered. Says whether entities still wait for a net id.
    fn begin(&mut self, viewer: &mut Viewer) -> bool {
        self.updates.clear();
        let crowded_out = viewer.baselines.table.fill_vacancies();
        if viewer.outbox.is_busy() {
            viewer.cancel_departed();
        }
        crowded_out
    }

    /// Lists the updates of the entities that are due. Says whether it left out removals.
    fn gather<P: State>(
        &mut self,
        Viewer { baselines, scheduler, slot, .. }: &mut Viewer,
        public_world: &PublicWorld<P>,
        budget_bytes: usize,
    ) -> bool {
        let table = &mut baselines.table;
        let found = scheduler.find(table, *slot, public_world, &mut self.scheduling);
        // Removals of consecutive net ids take half a byte each.
        let rationed = table.removals() > budget_bytes.max(MANY_REMOVALS);
        if rationed {
            scheduler.ration_removals(found, table, budget_bytes);
        }
        let entries = &mut table.entries[..];
        for index in ones(found) {
            let (entry, net_id) = (&mut entries[index], index as u16);
            let update = self.cache.get(public_world, entry.slot(), entry.baseline, net_id);
            if update.is_large() {
                entry.priority_sum = entry.priority_sum.saturating_add(1);
                self.large.push(net_id);
            } else {
                self.updates.push(update);
            }
        }
        rationed
    }

    /// Gives the reliable channel its share of the budget, works out the room that is left for updates,
    /// and writes the first datagram's head.
    fn plan(
        &mut self,
        viewer: &mut Viewer,
        world: &WorldInfo,
        now: Tick,
        frame: &Frame,
        mut withheld: bool,
    ) -> Plan {
        let (has_budget, was_saturated) = (frame.has_budget(), viewer.budget_use.saturated);
        let datagram_bytes = (!was_saturated).then_some(viewer.budget_use.datagram_bytes);
        let budget = SendBudget { world, now, budget_bytes: frame.budget_bytes, datagram_bytes };
        let (reliable_bytes, dropped_events) = viewer.outbox.send(&budget);
        let mut settled = frame.settled && has_budget;
        if viewer.outbox.is_busy() {
            withheld |= self.hold_removals(viewer) || viewer.outbox.has_waiting_state();
            settled &= !viewer.outbox.has_earlier_view_events();
        }
        let mut header = Header {
            view: viewer.view,
            number: 0,
            tick: now,
            opening: (!viewer.baselines.is_opened()).then_some((viewer.zone, viewer.version)),
            reliables: viewer.outbox.reliable_queue.outstanding(),
            input_ack: frame.input_ack,
        };
        self.write_head(viewer, &mut header);
        let budget_bytes = if has_budget { frame.budget_bytes - reliable_bytes } else { 0 };
        let datagrams = budget_bytes.div_ceil(MAX_DATAGRAM).max(1);
        let budget_bits = budget_bytes.saturating_mul(8);
        let overhead = (self.head.len() + TRAILER_BITS).saturating_mul(datagrams);
        let room_bits =
            budget_bits.saturating_sub(overhead.saturating_add(viewer.budget_use.excess_bits));
        let demand = Demand::of(&self.updates);
        let incomplete = withheld || (has_budget && viewer.scheduler.is_staggered());
        Plan {
            header,
            has_budget,
            budget_bits,
            room_bits,
            found: self.updates.len(),
            demand,
            incomplete,
            // Priority accumulates only while updates are being left out.
            has_priorities: was_saturated || demand.bits() > room_bits || incomplete,
            unsendable: settled.then(|| viewer.unsendable()),
            dropped_events,
            packed: 0,
            spent_bits: 0,
        }
    }

    /// Holds back the removal of each entity whose events still wait, so that the client plays those
    /// before the entity goes. Says whether there was any.
    fn hold_removals(&mut self, Viewer { baselines, outbox, .. }: &Viewer) -> bool {
        let count = self.updates.len();
        self.updates.retain(|update| {
            update.tag() != VersionTag::LEAVING
                || !outbox.holds(update.net_id(), baselines.table[update.net_id()].slot())
        });
        self.updates.len() < count
    }

    fn write_head(&mut self, viewer: &Viewer, header: &mut Header) {
        header.number = viewer.baselines.number();
        self.head.clear();
        header.encode(&mut self.head);
        self.head.extend(&self.own.bits);
    }

    /// Packs the next datagram, and notes it as in flight.
    fn pack(&mut self, Viewer { baselines, .. }: &mut Viewer, plan: &mut Plan) -> &[u8] {
        let missing = plan.unsendable.map(|unsendable| baselines.table.missing() - unsendable);
        let (updates, records) = (&self.updates[plan.packed..], self.cache.records());
        let (datagram, count) =
            self.packet.pack(&self.head, self.own.hash, updates, records, missing);
        let (sent, entries) = (&updates[..count], &mut baselines.table.entries[..]);
        // In the steady state `note_sent` changes nothing, and skipping it saves touching each entry.
        if plan.has_priorities || missing != Some(0) {
            for update in sent {
                entries[usize::from(update.net_id())].note_sent();
            }
        }
        let versions = sent.iter().map(|update| (update.net_id(), update.tag()));
        baselines.on_sent(versions, self.own.motion, self.own.private);
        plan.packed += count;
        plan.spent_bits += datagram.len() * 8;
        datagram
    }
}

/// Carries what this tick used over to the next, and reports on it.
fn finish(viewer: &mut Viewer, world: &WorldInfo, plan: &Plan, crowded_out: bool) -> Written {
    let Viewer { baselines, outbox, scheduler, budget_use, .. } = viewer;
    if plan.has_budget {
        scheduler.adapt(baselines.table.visible(), plan.found, plan.demand.bits(), plan.room_bits);
        budget_use.datagram_bytes = plan.spent_bits / 8;
    }
    budget_use.saturated = plan.demand.bits() > plan.room_bits;
    // Own state is sent whatever the budget, so a tick that sends nothing else adds no excess.
    let excess = (budget_use.excess_bits + plan.spent_bits).saturating_sub(plan.budget_bits);
    budget_use.excess_bits =
        if plan.packed == 0 { excess.min(budget_use.excess_bits) } else { excess };
    Written {
        reliable_batch: outbox.reliable_queue.hand_over(),
        deferred: ((plan.found - plan.packed) as u32).max(plan.incomplete.into()),
        oversized: outbox.take_oversized(),
        crowded_out,
        dropped_events: plan.dropped_events,
        unread: outbox.reliable_queue.is_unread(world),
        lacks_own_form: false,
    }
}
