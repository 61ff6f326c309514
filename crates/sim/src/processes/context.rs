//! What a node or a gateway can do while it handles one event.

use zoneweave_cluster::Probe;
use zoneweave_store::Request;

use super::Processes;
use super::membership::Membership;
use crate::ProcessId;
use crate::environment::Environment;
use crate::network::Envelope;
use crate::queue::{ProcessEvent, Requester, SimEvent};

/// Whether a process goes on after an event.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Life {
    Running,
    Exited,
}

pub struct Context<'a> {
    pub id: ProcessId,
    /// The time on the process's own clock.
    pub local_us: u64,
    pub env: &'a mut Environment,
    pub(super) membership: &'a mut Membership,
    /// The process that is running is taken out of this table, and shows there as gone.
    pub(super) others: &'a Processes,
}

impl Context<'_> {
    pub fn send(&mut self, to: ProcessId, message: ProcessEvent) {
        let envelope = self.others.envelope(self.id, to, message);
        self.env.send(Envelope { stamp: self.membership.stamp(), ..envelope });
    }

    pub fn send_to_address(&mut self, address: &str, message: ProcessEvent) {
        self.send(ProcessId::from_address(address), message);
    }

    /// Sends to every other node, and then to every other gateway.
    pub fn broadcast(&mut self, message: &ProcessEvent) {
        for other in [self.others.nodes(), self.others.gateways()].concat() {
            self.send(other, message.clone());
        }
    }

    pub fn send_probe(&mut self, probe: &Probe) {
        let to = ProcessId::from_address(&probe.address);
        // A reopened store still lists the nodes of the last cluster for a while.
        if self.others.exists(to) {
            self.send(to, ProcessEvent::Probe { from: self.id, node: probe.node });
        }
    }

    pub fn ask_store(&mut self, requester: Requester, request: Request) {
        self.membership.ask_store(self.env, self.id, requester, request);
    }

    /// Schedules an event for this process itself. It does not pass the network.
    pub fn schedule(&mut self, delay_us: u64, event: ProcessEvent) {
        self.env.queue.after(delay_us, SimEvent::Process(self.id, event));
    }
}
