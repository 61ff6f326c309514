//! What a node has asked its shell to do, and what it has counted, until the shell takes them.

use std::collections::VecDeque;

use zoneweave::internal::Epoch;
use zoneweave::{EntityId, ZoneId};
use zoneweave_engine::ActiveCall;
use zoneweave_proto::{Claim, Offer};
use zoneweave_store::{Request, Snapshot};

use super::reach::Probe;
use crate::Counts;

/// Says which of a node's store requests an answer is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NodeStoreCall(pub(super) Purpose);

/// Why a store request was made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Purpose {
    Report {
        asked_us: u64,
    },
    /// Reads a zone's highest epoch, to learn whether it is still this one.
    CheckFence(ZoneId, Epoch),
    WantZones,
    Survey,
    /// Stores the epoch that a zone had before a rollback.
    RaiseEpoch(ZoneId),
    TrimLedger,
    /// A step of a zone's lease: acquire, index, load or release.
    Lease(ZoneId),
    /// The last report of a node that has drained, which takes it off the node list.
    Withdraw,
    /// Reads a zone's highest epoch, after writes seemed to be missing at this epoch.
    CheckLostWrites(ZoneId, Epoch),
    /// The request is sent again with each report until it takes effect, so its answer is ignored.
    Repeated,
    /// Releases a zone that could not be loaded. If that fails, the hold lapses.
    Abandon,
}

/// What a [`ZoneMachine`](crate::ZoneMachine) is started from.
#[derive(Clone, Debug)]
pub struct Start {
    /// The zone.
    pub zone: ZoneId,
    /// The epoch of its lease.
    pub epoch: Epoch,
    /// Its live records, as of its last commit.
    pub snapshot: Snapshot,
    /// Entities to quarantine, because their hooks have hung or have panicked repeatedly.
    pub quarantine: Vec<EntityId>,
    /// Entities that have spawned several others whose hooks panicked.
    pub makers: Vec<EntityId>,
    /// The hook that did not return, if the zone is being restarted after a hang.
    pub hang: Option<ActiveCall>,
    /// How often game code has recently panicked in this zone on this node. A hang counts twice.
    pub recent_panics: usize,
    /// The node's [`Clock::down_us`](crate::Clock::down_us).
    pub down_us: u64,
}

/// What a node's shell is to do.
#[derive(Debug)]
pub enum NodeOutput {
    /// Load, use or free a larger map.
    Map(crate::MapOrder),
    /// Ask the store, and pass its answer to [`Node::handle_store`](crate::Node::handle_store).
    Store(NodeStoreCall, Request),
    /// Start a zone machine, and pass its ending to
    /// [`Node::handle_ending`](crate::Node::handle_ending).
    Start(Start),
    /// Call [`ZoneMachine::stop`](crate::ZoneMachine::stop).
    Stop(ZoneId),
    /// Drop a zone machine at once, because its lease is lost or it is stuck and will be restarted.
    Kill(ZoneId),
    /// Send the claim to every gateway and every other node.
    Announce(Claim),
    /// Send the offer to the node at this address.
    Offer(String, Offer),
    /// Give the zones to [`active_zones`](crate::active_zones), which runs game code, and pass its result
    /// to [`Node::handle_trial`](crate::Node::handle_trial).
    Trial(Vec<ZoneId>),
    /// Send a probe, and pass its answer to [`Node::handle_answer`](crate::Node::handle_answer).
    Probe(Probe),
    /// Exit, as the drain is over: each zone has been saved or has moved to another node.
    Exit,
}

#[derive(Default)]
pub(super) struct Outbox {
    outputs: VecDeque<NodeOutput>,
    counts: Counts,
}

impl Outbox {
    pub fn push(&mut self, output: NodeOutput) {
        self.outputs.push_back(output);
    }

    pub fn ask(&mut self, purpose: Purpose, request: Request) {
        self.push(NodeOutput::Store(NodeStoreCall(purpose), request));
    }

    pub fn pop(&mut self) -> Option<NodeOutput> {
        self.outputs.pop_front()
    }

    pub fn counts(&mut self) -> &mut Counts {
        &mut self.counts
    }
}
