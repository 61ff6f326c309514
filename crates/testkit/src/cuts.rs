//! Faults of single paths between processes.

use std::collections::BTreeMap;
use std::time::Duration;

use zoneweave::{Game, ZoneId};

use crate::agenda::Stimulus;
use crate::cluster::Role;
use crate::{Cluster, ProcessId, micros};

/// Each fault, with the time at which it ends.
#[derive(Default)]
pub struct Cuts {
    /// By sender and receiver.
    messages_us: BTreeMap<(ProcessId, ProcessId), u64>,
    /// By the process that dials and the node that is dialled.
    streams_us: BTreeMap<(ProcessId, ProcessId), u64>,
    zones_us: BTreeMap<ZoneId, u64>,
    /// The nodes that advertise the address of another process.
    advertised: BTreeMap<ProcessId, ProcessId>,
}

impl Cuts {
    /// The process whose address a node gives as its own.
    pub fn advertised(&self, node: ProcessId) -> ProcessId {
        self.advertised.get(&node).copied().unwrap_or(node)
    }
}

impl<G: Game> Cluster<G> {
    /// Loses every message from one process to another for a while. The other direction still works.
    pub fn cut(&mut self, from: ProcessId, to: ProcessId, duration: Duration) {
        self.cuts.messages_us.insert((from, to), self.agenda.now_us + micros(duration));
    }

    /// Keeps one process from having a stream to a node for a while, as a firewall does. A stream that
    /// the node dials in return still works.
    #[doc(hidden)]
    pub fn block(&mut self, dialer: ProcessId, node: ProcessId, duration: Duration) {
        self.cuts.streams_us.insert((dialer, node), self.agenda.now_us + micros(duration));
    }

    /// Loses every message between a zone and other zones for a while, so that mail piles up. Unlike a
    /// node that is [cut off](Cluster::partition), the zone stays where it is, and its players play on.
    pub fn isolate_zone(&mut self, zone: ZoneId, duration: Duration) {
        self.cuts.zones_us.insert(zone, self.agenda.now_us + micros(duration));
    }

    /// Starts a node that gives the address of another process, live or dead, as its own.
    #[doc(hidden)]
    pub fn add_node_advertising(&mut self, other: ProcessId) -> ProcessId {
        self.cuts.advertised.insert(ProcessId(self.processes.len()), other);
        self.add_node()
    }

    /// Why a process is out of service, if it is unreachable.
    #[doc(hidden)]
    pub fn unreachable(&self, process: ProcessId) -> Option<&str> {
        match &self.processes[process.0].role {
            Role::Node(process) => process.node.unreachable(),
            Role::Gateway(gateway) => gateway.unreachable(),
            Role::Gone => None,
        }
    }

    pub(crate) fn is_cut(&self, from: ProcessId, to: ProcessId, message: &Stimulus) -> bool {
        let Cuts { messages_us, streams_us, zones_us, .. } = &self.cuts;
        let lasts = |until_us: Option<&u64>| until_us.is_some_and(|us| self.agenda.now_us < *us);
        let is_reply = matches!(message, Stimulus::ProbeAnswer(_))
            || matches!(self.processes[to.0].role, Role::Gateway(_));
        let stream = if is_reply { (to, from) } else { (from, to) };
        let is_isolated = |zone| lasts(zones_us.get(&ZoneId(zone)));
        lasts(messages_us.get(&(from, to)))
            || lasts(streams_us.get(&stream))
            || matches!(message, Stimulus::Peer(peer) if is_isolated(peer.from) || is_isolated(peer.to))
    }
}
