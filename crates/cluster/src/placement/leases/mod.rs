//! One zone's stay on a node: lease, load, run, last commit, release.

use std::collections::BTreeSet;

use zoneweave::{EntityId, Epoch, ZoneId};
use zoneweave_engine::ActiveCall;
use zoneweave_proto::Claim;
use zoneweave_store::{Answer, Request, Response, StoreError};

use super::{Node, NodeOutput, SETTLE_US, Start, StoreCall, balance};
use crate::{Count, Ending, MS, SECOND};

/// An entity that makes its zone panic twice within this time is set aside.
const STRIKE_US: u64 = 60 * SECOND;
/// So is one that has spawned this many different entities that did.
const MAKER_STRIKES: usize = 3;
/// How long a zone that cannot be read is left alone.
const BACKOFF_US: u64 = 10 * SECOND;
/// Balancing waits this long for a zone that is starting or changing nodes, and then goes on without it.
const SLOW_US: u64 = 3 * SECOND;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Phase {
    /// To be leased again at this time, after a panic.
    Pausing(u64),
    Acquiring,
    Loading(Epoch),
    Running(Epoch),
    /// Making its last commit, for the node at this address if there is one.
    Stopping(Epoch, Option<String>),
    Releasing(Option<String>),
    /// Released for another node, and listed until this time so that no third one takes it.
    Offered(u64),
    /// It could not be loaded, and is left alone until this time.
    Backoff(u64),
}

impl Phase {
    pub fn lease(&self) -> Option<Epoch> {
        match self {
            Phase::Loading(epoch) | Phase::Running(epoch) | Phase::Stopping(epoch, _) => {
                Some(*epoch)
            }
            _ => None,
        }
    }

    pub fn is_starting(&self) -> bool {
        matches!(self, Phase::Acquiring | Phase::Loading(_))
    }

    pub fn is_running(&self) -> bool {
        matches!(self, Phase::Running(_) | Phase::Stopping(..))
    }
}

pub struct ZoneLease {
    pub phase: Phase,
    pub players: u32,
    pub load_us: u32,
    pub stay_until_us: u64,
    /// Recent panics, with the entity to blame if one is known.
    panics: Vec<(u64, Option<ActiveCall>)>,
    /// The game code that hung, until the zone is started again.
    hang: Option<ActiveCall>,
    /// Store requests that have failed since it last ran.
    setbacks: u32,
    /// The lease was lost while it was being loaded.
    void: bool,
    /// Since when it has been starting or changing nodes.
    moving_since_us: Option<u64>,
    /// That has taken over [`SLOW_US`].
    slow: bool,
    /// It was slow to come here, so it would be slow to move again.
    costly: bool,
    /// The highest epoch that the zone was known to have had when the lease was asked for.
    known: Epoch,
}

impl ZoneLease {
    /// Has balancing leave it here for a while from now, and after that prefer any other.
    pub fn note_slow_move(&mut self, now_us: u64) {
        self.costly = true;
        self.stay_until_us = self.stay_until_us.max(now_us + SETTLE_US);
    }

    fn time_move(&mut self, now_us: u64) {
        let moving = !matches!(self.phase, Phase::Running(_));
        self.moving_since_us = moving.then(|| self.moving_since_us.unwrap_or(now_us));
        self.slow = self.moving_since_us.is_some_and(|since_us| now_us - since_us >= SLOW_US);
        if self.slow {
            self.note_slow_move(now_us);
        }
    }

    pub fn forgive(&mut self, entity: EntityId) {
        self.panics.retain(|(_, call)| {
            call.is_none_or(|call| ![call.entity, call.maker].contains(&entity))
        });
    }

    /// Whether it is being started yet again, or is slow to move, or runs and was slow to come.
    pub fn is_failing(&self) -> bool {
        if let Phase::Running(_) = self.phase {
            return self.costly;
        }
        let restarting = self.phase.is_starting() || matches!(self.phase, Phase::Pausing(_));
        self.slow || (restarting && (self.setbacks > 1 || self.panics.len() > 2))
    }

    fn repeat_offenders(&self) -> Vec<EntityId> {
        let culprits = || self.panics.iter().filter_map(|(_, call)| call.map(|call| call.entity));
        let repeats = culprits().filter(|id| culprits().filter(|other| other == id).count() > 1);
        BTreeSet::from_iter(repeats).into_iter().collect()
    }

    fn repeat_makers(&self) -> Vec<EntityId> {
        let calls = self.panics.iter().filter_map(|(_, call)| *call);
        let spawns = BTreeSet::from_iter(calls.map(|call| (call.maker, call.entity)));
        let spawns = Vec::from_iter(spawns.into_iter().filter(|(maker, entity)| maker != entity));
        let by_maker = spawns.chunk_by(|one, other| one.0 == other.0);
        by_maker.filter(|spawns| spawns.len() >= MAKER_STRIKES).map(|spawns| spawns[0].0).collect()
    }
}

impl Node {
    /// A shard has ended, or could not start.
    pub fn handle_ending(&mut self, now_us: u64, zone: ZoneId, epoch: Epoch, ending: Ending) {
        let Some(lease) = self.zones.get_mut(&zone) else { return };
        if !lease.phase.is_running() || lease.phase.lease() != Some(epoch) {
            return;
        }
        match ending {
            Ending::Stopped => {
                self.counts.bump(Count::ZoneStopped);
                let target =
                    if let Phase::Stopping(_, target) = &lease.phase { target } else { &None };
                lease.phase = Phase::Releasing(target.clone());
                self.ask(StoreCall::Zone(zone), Request::Release(zone, epoch));
            }
            Ending::Fenced => {
                self.counts.bump(Count::ZoneFenced);
                self.zones.remove(&zone);
            }
            Ending::Forgotten => {
                self.counts.bump(Count::ZoneFenced);
                lease.phase = Phase::Backoff(now_us + BACKOFF_US);
                self.check_loss(zone, epoch);
            }
            Ending::Closed => drop(self.zones.remove(&zone)),
            Ending::Panicked(culprit) => {
                self.counts.bump(Count::ZonePanicked);
                lease.panics.retain(|(at_us, _)| now_us - at_us < STRIKE_US);
                let pause_us = (lease.panics.len() as u64 / 2 * 100 * MS).min(SECOND);
                lease.panics.push((now_us, culprit));
                lease.phase = Phase::Pausing(now_us + pause_us);
            }
            // The lease is left to lapse, in case another node has a build that can read it.
            Ending::Unreadable(_) => {
                self.counts.bump(Count::ZoneUnreadable);
                lease.phase = Phase::Backoff(now_us + BACKOFF_US);
            }
        }
        self.tend_zones(now_us);
        self.continue_drain();
    }

    /// Starts a zone again in place of a shard that is stuck, and says whether that was still its shard.
    /// One hang is enough to set an entity aside, since each costs a thread and a stall.
    pub(super) fn restart_stuck(
        &mut self,
        now_us: u64,
        (zone, epoch): (ZoneId, Epoch),
        hang: Option<ActiveCall>,
    ) -> bool {
        let is_current =
            |t: &&mut ZoneLease| t.phase.is_running() && t.phase.lease() == Some(epoch);
        let Some(lease) = self.zones.get_mut(&zone).filter(is_current) else { return false };
        lease.panics.extend(hang.iter().flat_map(|call| [(now_us, Some(*call)); 2]));
        (lease.phase, lease.hang) = (Phase::Acquiring, hang);
        self.outputs.push_back(NodeOutput::Kill(zone));
        self.acquire(zone);
        true
    }

    /// Starts on a zone that it does not have, and says whether it did.
    pub(super) fn take(&mut self, zone: ZoneId, stay_until_us: u64) -> bool {
        let busy = self.zones.get(&zone).is_some_and(|t| !matches!(t.phase, Phase::Offered(_)));
        if busy || self.leaving || self.hung.contains(&zone) || !self.may_exist(zone) {
            return false;
        }
        let reports = self.cluster_view.nodes().values().flat_map(|node| &node.zones);
        let reports: Vec<_> = reports.filter(|z| z.zone == zone.0).collect();
        let load_us = reports.iter().map(|z| z.load_us).max().unwrap_or(0);
        let costly = reports.into_iter().any(balance::is_held_up);
        let (phase, panics) = (Phase::Acquiring, Vec::new());
        self.zones.insert(
            zone,
            ZoneLease {
                phase,
                players: 0,
                load_us,
                stay_until_us,
                panics,
                hang: None,
                setbacks: 0,
                void: false,
                moving_since_us: None,
                slow: false,
                costly,
                known: Epoch(0),
            },
        );
        self.acquire(zone);
        true
    }

    pub(super) fn forget_shunned(&mut self, zone: ZoneId) {
        if self.zones.get(&zone).is_some_and(|lease| matches!(lease.phase, Phase::Backoff(_))) {
            self.zones.remove(&zone);
        }
    }

    fn acquire(&mut self, zone: ZoneId) {
        if let Some(lease) = self.zones.get_mut(&zone) {
            lease.known = self.cluster_view.epoch(zone);
        }
        let (node, lease_ms) = (self.name.clone(), self.lease_ms);
        self.ask(StoreCall::Zone(zone), Request::Acquire { zone, node, lease_ms });
    }

    /// Stops a zone that is running, and says whether it did.
    pub(super) fn give(&mut self, zone: ZoneId, target: Option<String>) -> bool {
        let Some(lease) = self.zones.get_mut(&zone) else { return false };
        let Phase::Running(epoch) = lease.phase else { return false };
        lease.phase = Phase::Stopping(epoch, target);
        self.outputs.push_back(NodeOutput::Stop(zone));
        true
    }

    pub(super) fn lose(&mut self, zone: ZoneId, epoch: Epoch) {
        let Some(lease) = self.zones.get_mut(&zone).filter(|t| t.phase.lease() == Some(epoch))
        else {
            return;
        };
        lease.void = true;
        if lease.phase.is_running() {
            self.counts.bump(Count::ZoneFenced);
            self.zones.remove(&zone);
            self.outputs.push_back(NodeOutput::Kill(zone));
        }
    }

    pub(super) fn tend_zones(&mut self, now_us: u64) {
        let (mut due, draining) = (Vec::new(), self.is_draining());
        self.zones.values_mut().for_each(|lease| lease.time_move(now_us));
        self.zones.retain(|zone, lease| match lease.phase {
            Phase::Offered(until_us) => now_us < until_us,
            Phase::Backoff(until_us) => now_us < until_us && !draining,
            Phase::Pausing(until_us) if now_us >= until_us && !draining => {
                lease.phase = Phase::Acquiring;
                due.push(*zone);
                true
            }
            Phase::Pausing(_) => !draining,
            _ => true,
        });
        due.into_iter().for_each(|zone| self.acquire(zone));
    }

    /// A zone has one request in flight at most, so its phase says which this answers.
    pub(super) fn advance(&mut self, now_us: u64, zone: ZoneId, answer: Answer) {
        let Some(lease) = self.zones.get_mut(&zone) else { return };
        match (lease.phase.clone(), answer) {
            (Phase::Acquiring, Ok(Response::Acquired(Some(epoch)))) if epoch <= lease.known => {
                lease.phase = Phase::Backoff(now_us + BACKOFF_US);
                self.halt(zone);
            }
            (Phase::Acquiring, Ok(Response::Acquired(Some(epoch))))
                if self.lost_writes.is_spent(zone, epoch) =>
            {
                self.acquire(zone);
            }
            (Phase::Acquiring, Ok(Response::Acquired(Some(epoch)))) => {
                lease.phase = Phase::Loading(epoch);
                self.ask(StoreCall::Zone(zone), Request::Load(zone));
            }
            (Phase::Loading(epoch), Ok(Response::Loaded(snapshot))) if !lease.void => {
                (lease.phase, lease.setbacks) = (Phase::Running(epoch), 0);
                let (quarantine, troubled) = (lease.repeat_offenders(), !lease.panics.is_empty());
                let (makers, hang) = (lease.repeat_makers(), lease.hang.take());
                let start = Start { zone, epoch, snapshot, quarantine, makers, hang, troubled };
                let claim = Claim { zone: zone.0, epoch: epoch.0, address: self.address.clone() };
                self.cluster_view.handle_claim(&claim);
                self.outputs.extend([NodeOutput::Start(start), NodeOutput::Announce(claim)]);
            }
            (Phase::Releasing(Some(target)), _) => {
                lease.phase = Phase::Offered(now_us + 300 * MS);
                self.outputs.push_back(NodeOutput::Offer(target, zone));
            }
            (Phase::Acquiring | Phase::Loading(_), Err(StoreError::Unreadable(_))) => {
                self.counts.bump(Count::ZoneUnreadable);
                lease.phase = Phase::Backoff(now_us + BACKOFF_US);
            }
            // It may hold the lease, in which case no other node can take the zone for a while.
            (Phase::Acquiring | Phase::Loading(_), Err(_)) if !lease.void => {
                lease.setbacks = lease.setbacks.saturating_add(1);
                lease.phase = Phase::Pausing(now_us + 100 * MS);
            }
            _ => drop(self.zones.remove(&zone)),
        }
    }
}
