//! The state of one zone on this node.
//!
//! A zone starts by `Acquiring`, `Indexing`, `Loading` and `Running`. It moves by `Stopping`,
//! `Releasing` and `Offered`, and unloads by `Unindexing` and `Unloading`. A failure leads to
//! `Retrying` or `Backoff`. At most one store request is in flight for a zone, so its phase says
//! which request an answer is for.

use zoneweave::internal::{Epoch, WorldInfoExt, ZoneIdExt};
use zoneweave::{EntityId, WorldInfo, ZoneId};
use zoneweave_engine::ActiveCall;
use zoneweave_proto::ZoneReport;
use zoneweave_store::{Answer, Response, Snapshot, StoreError};

use super::panics::PanicHistory;
use crate::placement::Start;
use crate::{Ending, MS, SECOND};

/// How long balancing leaves a zone where it was moved to, unless a node is empty or draining.
pub const SETTLE_US: u64 = 30 * SECOND;
/// How long the node leaves a zone alone after failing to load it.
pub const BACKOFF_US: u64 = 10 * SECOND;
/// How long the node waits to try again after a store request has failed.
pub const RETRY_US: u64 = 100 * MS;
/// How long a released zone stays in the node's report, so that no third node takes it.
pub const OFFER_US: u64 = 300 * MS;
/// Balancing waits this long for a zone that is starting or moving, and then goes on without it.
pub const SLOW_MOVE_US: u64 = 3 * SECOND;

#[derive(Clone, Debug, PartialEq, Eq)]
enum Phase {
    Acquiring,
    /// A zone of the grid is entered in the zone index before it runs, so that it is recovered even
    /// if every process crashes.
    Indexing(Epoch),
    Loading(Epoch),
    Running(Epoch),
    /// The zone is making its last commit. `target` is the address of the node to offer it to.
    Stopping {
        epoch: Epoch,
        target: Option<String>,
    },
    Releasing {
        epoch: Epoch,
        target: Option<String>,
    },
    /// The zone has unloaded, and its due time is being stored. `retry_us` is set after a failure.
    Unindexing {
        epoch: Epoch,
        due_us: Option<u64>,
        retry_us: Option<u64>,
    },
    /// The due time is stored, and the zone is being released.
    Unloading(Epoch),
    /// The zone has been released and offered to another node.
    Offered {
        until_us: u64,
    },
    /// The lease will be acquired again, after a panic or a failed store request.
    Retrying {
        at_us: u64,
    },
    /// The zone could not be loaded. It is not reported, so that another node can try.
    Backoff {
        until_us: u64,
    },
}

/// What is to be done for a lease that has changed its phase.
#[derive(Debug)]
pub enum Next {
    Wait,
    Acquire,
    /// Write this due time to the zone index.
    Index(Epoch, Option<u64>),
    Load,
    Start(Start),
    Release(Epoch),
    Offer(String, Epoch),
    Unloaded(Epoch),
    /// The machine, or the zone index, shows writes to be missing from the store.
    CheckLostWrites(Epoch),
    /// The store has granted an epoch for the second time, so it has lost writes.
    Halt,
    /// Count the zone as unreadable.
    Unreadable,
    /// Count it so too, and give up the lease, in case another node has a build that can read the zone.
    Abandon(Epoch),
    Remove,
}

pub struct ZoneLease {
    phase: Phase,
    players: u32,
    load_us: u32,
    /// Balancing leaves the zone here until then.
    stay_until_us: u64,
    panics: PanicHistory,
    /// The hook that hung, until the zone has been restarted.
    hang: Option<ActiveCall>,
    /// Store requests that have failed since the zone last ran.
    store_failures: u32,
    /// Another node took the lease while the zone was being loaded.
    lost: bool,
    /// Since when the zone has been starting or moving.
    moving_since_us: Option<u64>,
    /// The current start or move has taken over [`SLOW_MOVE_US`].
    is_move_slow: bool,
    /// A start or move of the zone has been slow, so the next one would probably be slow too.
    was_slow_to_move: bool,
    /// The zone's highest epoch when the lease was last asked for, or the one that was then granted.
    known_epoch: Epoch,
    /// A newer build holds something for the zone.
    is_outdated: bool,
}

impl ZoneLease {
    /// `load_us` and `was_slow_to_move` are as the zone's last node reported them.
    pub fn new(
        stay_until_us: u64,
        load_us: u32,
        was_slow_to_move: bool,
        known_epoch: Epoch,
    ) -> ZoneLease {
        ZoneLease {
            phase: Phase::Acquiring,
            players: 0,
            load_us,
            stay_until_us,
            panics: PanicHistory::default(),
            hang: None,
            store_failures: 0,
            lost: false,
            moving_since_us: None,
            is_move_slow: false,
            was_slow_to_move,
            known_epoch,
            is_outdated: false,
        }
    }

    /// The epoch of the lease, while the node holds it.
    pub fn epoch(&self) -> Option<Epoch> {
        match self.phase {
            Phase::Indexing(epoch)
            | Phase::Loading(epoch)
            | Phase::Running(epoch)
            | Phase::Stopping { epoch, .. } => Some(epoch),
            _ => None,
        }
    }

    /// The epoch of the lease, while the zone runs and has not been told to stop.
    pub fn running_epoch(&self) -> Option<Epoch> {
        if let Phase::Running(epoch) = self.phase { Some(epoch) } else { None }
    }

    /// Whether the zone's current machine is the one that was started at `epoch`.
    pub fn has_machine_at(&self, epoch: Epoch) -> bool {
        self.has_machine() && self.epoch() == Some(epoch)
    }

    pub fn is_starting(&self) -> bool {
        matches!(self.phase, Phase::Acquiring | Phase::Indexing(_) | Phase::Loading(_))
    }

    pub fn is_stopping(&self) -> bool {
        matches!(self.phase, Phase::Stopping { .. })
    }

    pub fn is_releasing_without_target(&self) -> bool {
        matches!(self.phase, Phase::Releasing { target: None, .. })
    }

    pub fn is_offered(&self) -> bool {
        matches!(self.phase, Phase::Offered { .. })
    }

    pub fn is_in_backoff(&self) -> bool {
        matches!(self.phase, Phase::Backoff { .. })
    }

    /// Whether the zone has been here long enough for balancing to move it again.
    pub fn is_settled(&self, now_us: u64) -> bool {
        self.stay_until_us <= now_us
    }

    pub fn players(&self) -> u32 {
        self.players
    }

    /// The zone's entry in the node's report.
    pub fn report(&self, zone: ZoneId, pinned: bool) -> ZoneReport {
        // A zone that unloads keeps its epoch, which tells it from one that is being loaded again.
        let epoch = match self.phase {
            Phase::Running(epoch) | Phase::Unindexing { epoch, .. } | Phase::Unloading(epoch) => {
                epoch
            }
            _ => Epoch(0),
        };
        ZoneReport {
            zone: zone.0,
            epoch: epoch.0,
            players: if self.has_machine() { self.players } else { 0 },
            load_us: self.load_us,
            pinned,
            failing: self.is_failing(),
            outdated: self.is_outdated,
        }
    }

    pub fn is_outdated(&self) -> bool {
        self.is_outdated
    }

    pub fn mark_outdated(&mut self) {
        self.is_outdated = true;
    }

    pub fn record_load(&mut self, players: usize, tick_us: u32) {
        self.players = players as u32;
        self.load_us = ((u64::from(self.load_us) * 3 + u64::from(tick_us)) / 4) as u32;
    }

    /// Makes balancing leave the zone here for a while, and after that prefer to move other zones.
    pub fn record_slow_move(&mut self, now_us: u64) {
        self.was_slow_to_move = true;
        self.stay_until_us = self.stay_until_us.max(now_us + SETTLE_US);
    }

    /// An operator has released an entity from quarantine, so its earlier panics no longer count.
    pub fn forget_panics_of(&mut self, entity: EntityId) {
        self.panics.forget(entity);
    }

    /// The lease is being asked for. The store must grant an epoch above `known_epoch`.
    pub fn begin_acquire(&mut self, known_epoch: Epoch) {
        (self.phase, self.known_epoch) = (Phase::Acquiring, known_epoch.max(self.known_epoch));
    }

    /// Records why the zone's stuck machine is being replaced.
    pub fn record_hang(&mut self, now_us: u64, culprit: Option<ActiveCall>) {
        if let Some(culprit) = culprit {
            self.panics.record_hang(now_us, culprit);
        }
        self.hang = culprit;
    }

    /// Begins to stop the zone, and returns whether it was running.
    pub fn stop(&mut self, target: Option<String>) -> bool {
        let Phase::Running(epoch) = self.phase else { return false };
        self.phase = Phase::Stopping { epoch, target };
        true
    }

    /// Another node has taken the lease. Returns whether the zone has a machine, which must then be
    /// killed. A load that is in flight is dropped when it is answered.
    pub fn lose(&mut self) -> bool {
        self.lost = true;
        self.has_machine()
    }

    /// A draining node does not retry, and does not wait out a backoff. If it leaves a due time
    /// unwritten, the zone is only loaded once more.
    ///
    /// `latest_epoch` is the zone's highest known epoch, or `None` if the node's report may have
    /// lapsed, so that another node may have the zone unbeknown to this one.
    pub fn handle_time(
        &mut self,
        now_us: u64,
        draining: bool,
        latest_epoch: Option<Epoch>,
    ) -> Next {
        self.time_move(now_us);
        match self.phase {
            Phase::Retrying { .. } | Phase::Backoff { .. } if draining => Next::Remove,
            Phase::Unindexing { retry_us: Some(_), .. } if draining => Next::Remove,
            Phase::Unindexing { epoch, due_us, retry_us: Some(at_us) } if now_us >= at_us => {
                self.unindex(epoch, due_us)
            }
            Phase::Retrying { at_us } if now_us >= at_us => match latest_epoch {
                Some(epoch) if epoch > self.known_epoch => Next::Remove,
                Some(_) => Next::Acquire,
                None => Next::Wait,
            },
            Phase::Offered { until_us } | Phase::Backoff { until_us } if now_us >= until_us => {
                Next::Remove
            }
            _ => Next::Wait,
        }
    }

    /// The zone's current machine, which ran at `epoch`, has ended.
    pub fn handle_ending(
        &mut self,
        now_us: u64,
        epoch: Epoch,
        ending: Ending,
        info: &WorldInfo,
    ) -> Next {
        match ending {
            Ending::Stopped => {
                let target = match &mut self.phase {
                    Phase::Stopping { target, .. } => target.take(),
                    _ => None,
                };
                self.phase = Phase::Releasing { epoch, target };
                Next::Release(epoch)
            }
            Ending::Unloaded { due } => self.unindex(epoch, due.map(|tick| info.due_us(tick))),
            Ending::Fenced | Ending::Closed => Next::Remove,
            Ending::Forgotten => {
                self.back_off(now_us);
                Next::CheckLostWrites(epoch)
            }
            Ending::Panicked(culprit) => {
                let delay_us = self.panics.record_panic(now_us, culprit);
                self.phase = Phase::Retrying { at_us: now_us + delay_us };
                Next::Wait
            }
            Ending::Unreadable(_) => {
                self.back_off(now_us);
                Next::Abandon(epoch)
            }
        }
    }

    /// Takes the answer to the zone's store request. Epochs up to `used_epoch` were in use before a
    /// rollback of the store, and are skipped.
    pub fn handle_store(
        &mut self,
        now_us: u64,
        zone: ZoneId,
        answer: Answer,
        used_epoch: Epoch,
        down_us: u64,
    ) -> Next {
        match (self.phase.clone(), answer) {
            (Phase::Acquiring, Ok(Response::Acquired(Some(epoch)))) => {
                if epoch <= self.known_epoch {
                    self.back_off(now_us);
                    Next::Halt
                } else if epoch <= used_epoch {
                    Next::Acquire
                } else if zone.is_of_grid() {
                    (self.phase, self.known_epoch) = (Phase::Indexing(epoch), epoch);
                    Next::Index(epoch, Some(0))
                } else {
                    (self.phase, self.known_epoch) = (Phase::Loading(epoch), epoch);
                    Next::Load
                }
            }
            // Either another node has taken the zone since, or the zone has lost writes.
            (Phase::Indexing(epoch), Ok(Response::IndexedEpoch(_))) => {
                self.back_off(now_us);
                Next::CheckLostWrites(epoch)
            }
            (Phase::Indexing(epoch), Ok(_)) if !self.lost => {
                self.phase = Phase::Loading(epoch);
                Next::Load
            }
            (Phase::Loading(epoch), Ok(Response::Loaded(snapshot))) if !self.lost => {
                Next::Start(self.start(zone, epoch, snapshot, down_us))
            }
            (Phase::Releasing { epoch, target: Some(target) }, _) => {
                self.phase = Phase::Offered { until_us: now_us + OFFER_US };
                Next::Offer(target, epoch)
            }
            (Phase::Unindexing { epoch, .. }, Ok(_)) => {
                self.phase = Phase::Unloading(epoch);
                Next::Release(epoch)
            }
            (Phase::Unindexing { epoch, due_us, .. }, Err(_)) => {
                self.phase = Phase::Unindexing { epoch, due_us, retry_us: Some(now_us + RETRY_US) };
                Next::Wait
            }
            (Phase::Unloading(epoch), _) => Next::Unloaded(epoch),
            (_, Err(StoreError::Unreadable(_))) if self.is_starting() => {
                self.back_off(now_us);
                Next::Unreadable
            }
            // This node may hold the lease despite the error. No other node could then take the
            // zone until it lapsed, so retrying here is quicker than giving up.
            (_, Err(_)) if self.is_starting() && !self.lost => {
                self.store_failures = self.store_failures.saturating_add(1);
                self.phase = Phase::Retrying { at_us: now_us + RETRY_US };
                Next::Wait
            }
            _ => Next::Remove,
        }
    }

    fn unindex(&mut self, epoch: Epoch, due_us: Option<u64>) -> Next {
        self.phase = Phase::Unindexing { epoch, due_us, retry_us: None };
        Next::Index(epoch, due_us)
    }

    fn start(&mut self, zone: ZoneId, epoch: Epoch, snapshot: Snapshot, down_us: u64) -> Start {
        (self.phase, self.store_failures) = (Phase::Running(epoch), 0);
        Start {
            zone,
            epoch,
            snapshot,
            quarantine: self.panics.repeat_offenders(),
            makers: self.panics.repeat_makers(),
            hang: self.hang.take(),
            recent_panics: self.panics.count(),
            down_us,
        }
    }

    fn back_off(&mut self, now_us: u64) {
        self.phase = Phase::Backoff { until_us: now_us + BACKOFF_US };
    }

    pub fn has_machine(&self) -> bool {
        matches!(self.phase, Phase::Running(_) | Phase::Stopping { .. })
    }

    fn time_move(&mut self, now_us: u64) {
        let moving = self.running_epoch().is_none();
        self.moving_since_us = moving.then(|| self.moving_since_us.unwrap_or(now_us));
        self.is_move_slow =
            self.moving_since_us.is_some_and(|since_us| now_us - since_us >= SLOW_MOVE_US);
        if self.is_move_slow {
            self.record_slow_move(now_us);
        }
    }

    /// The value of [`ZoneReport::failing`], whose meaning depends on whether the zone is running.
    fn is_failing(&self) -> bool {
        if self.running_epoch().is_some() {
            return self.was_slow_to_move;
        }
        let restarting = self.is_starting() || matches!(self.phase, Phase::Retrying { .. });
        self.is_move_slow || (restarting && (self.store_failures > 1 || self.panics.count() > 2))
    }
}
