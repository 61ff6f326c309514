//! The table of nodes and gateways: starting, pausing and killing them, and handing each its events.
//!
//! An event passes three steps. It waits while its process is paused. The process's [`Membership`] then
//! checks it. Last, the [`NodeProcess`] or [`GatewayProcess`] handles it, and sends what its machines
//! put out through a [`Context`].

mod context;
mod gateway;
mod membership;
mod node;

use std::mem;

use zoneweave::ZoneId;

use self::context::{Context, Life};
pub use self::gateway::{GatewayProcess, token_for};
use self::membership::{Membership, Rejection};
pub use self::node::{NodeProcess, hang};
use crate::environment::Environment;
use crate::game::AnyZone;
use crate::network::Envelope;
use crate::queue::{EventQueue, ProcessEvent, SimEvent};
use crate::store::timed_out;
use crate::{BuildId, MS, ProcessId};

const TIMER_US: u64 = 50 * MS;

#[derive(Default)]
pub enum Role {
    Node(Box<NodeProcess>),
    Gateway(Box<GatewayProcess>),
    /// Killed or exited.
    #[default]
    Gone,
}

#[derive(Default)]
struct Pause {
    until_us: u64,
    backlog: Vec<ProcessEvent>,
}

struct Process {
    role: Role,
    membership: Membership,
    /// The process's own clock counts from here.
    started_us: u64,
    pause: Option<Pause>,
}

#[derive(Default)]
pub struct Processes {
    /// Indexed by [`ProcessId`]. A process that is gone keeps its entry.
    table: Vec<Process>,
}

impl Processes {
    /// Starts a node. It gives its own address to the others, unless `advertised` names another's.
    /// `named_kinds` decides only how it is placed.
    pub fn add_node(
        &mut self,
        env: &mut Environment,
        build: BuildId,
        advertised: Option<ProcessId>,
        named_kinds: &'static [&'static str],
    ) -> ProcessId {
        let id = ProcessId(self.table.len());
        let name = format!("node-{}-{}", id.0, env.rng.bits());
        let node =
            NodeProcess::new(env, build, name, advertised.unwrap_or(id).to_address(), named_kinds);
        self.add(env, Role::Node(Box::new(node)))
    }

    pub fn add_gateway(&mut self, env: &mut Environment) -> ProcessId {
        let gateway = GatewayProcess::new(env);
        self.add(env, Role::Gateway(Box::new(gateway)))
    }

    fn add(&mut self, env: &mut Environment, role: Role) -> ProcessId {
        let (id, started_us) = (ProcessId(self.table.len()), env.queue.now_us());
        self.table.push(Process {
            role,
            membership: Membership::default(),
            started_us,
            pause: None,
        });
        env.queue.after(env.rng.below(10_000).into(), SimEvent::Process(id, ProcessEvent::Timer));
        id
    }

    pub fn kill(&mut self, id: ProcessId) {
        self.table[id.0].role = Role::Gone;
    }

    /// Pauses a process, or moves the end of its pause.
    pub fn pause(&mut self, queue: &mut EventQueue, id: ProcessId, until_us: u64) {
        self.table[id.0].pause.get_or_insert_default().until_us = until_us;
        queue.at(until_us, SimEvent::Unpause(id));
    }

    /// If a process's pause is over, has it handle all that came meanwhile.
    pub fn unpause(&mut self, env: &mut Environment, id: ProcessId) {
        let now_us = env.queue.now_us();
        if let Some(pause) = self.table[id.0].pause.take_if(|pause| pause.until_us <= now_us) {
            for event in pause.backlog {
                self.handle(env, id, event);
            }
        }
    }

    /// Turns the store's answers that wait for paused processes into timeouts.
    pub fn fail_unread_store_answers(&mut self) {
        let pauses = self.table.iter_mut().filter_map(|process| process.pause.as_mut());
        for event in pauses.flat_map(|pause| &mut pause.backlog) {
            if let ProcessEvent::UncheckedAnswer(_, answer) = event {
                *answer = timed_out();
            }
        }
    }

    pub fn handle(&mut self, env: &mut Environment, id: ProcessId, event: ProcessEvent) {
        let process = &mut self.table[id.0];
        if let Some(pause) = &mut process.pause {
            return pause.backlog.push(event);
        }
        match process.membership.check(event) {
            Ok(event) => self.run(env, id, event),
            Err(Rejection::Stale) => {}
            Err(Rejection::Diverged) => self.start_over(env, id),
        }
    }

    fn run(&mut self, env: &mut Environment, id: ProcessId, event: ProcessEvent) {
        if matches!(event, ProcessEvent::Timer) && !self.is_gone(id) {
            env.queue.after(TIMER_US, SimEvent::Process(id, ProcessEvent::Timer));
        }
        // Take the process out of the table, so that it can look at the others while it runs.
        let process = &mut self.table[id.0];
        let local_us = env.queue.now_us() - process.started_us;
        let (mut role, mut membership) =
            (mem::take(&mut process.role), mem::take(&mut process.membership));
        let cx = &mut Context { id, local_us, env, membership: &mut membership, others: self };
        let life = match &mut role {
            Role::Node(node) => node.handle(cx, event),
            Role::Gateway(gateway) => gateway.handle(cx, event),
            Role::Gone => Life::Exited,
        };
        let process = &mut self.table[id.0];
        process.membership = membership;
        if life == Life::Running {
            process.role = role;
        }
    }

    /// Has a process drop its zones or routes and join again, as a real one does when its guard fails.
    fn start_over(&mut self, env: &mut Environment, id: ProcessId) {
        let process = &mut self.table[id.0];
        process.membership.start_over();
        match &mut process.role {
            Role::Node(node) => node.start_over(env, env.queue.now_us() - process.started_us),
            Role::Gateway(gateway) => gateway.start_over(),
            Role::Gone => {}
        }
        env.queue.after(0, SimEvent::Process(id, ProcessEvent::StartedOver));
    }

    pub fn envelope(&self, from: ProcessId, to: ProcessId, message: ProcessEvent) -> Envelope {
        let to_gateway = matches!(self.role(to), Role::Gateway(_));
        Envelope { from, to, to_gateway, stamp: self.table[from.0].membership.stamp(), message }
    }

    /// Whether a process with this id was ever started.
    pub fn exists(&self, id: ProcessId) -> bool {
        id.0 < self.table.len()
    }

    pub fn is_gone(&self, id: ProcessId) -> bool {
        matches!(self.role(id), Role::Gone)
    }

    pub fn role(&self, id: ProcessId) -> &Role {
        &self.table[id.0].role
    }

    pub fn role_mut(&mut self, id: ProcessId) -> &mut Role {
        &mut self.table[id.0].role
    }

    pub fn roles(&self) -> impl Iterator<Item = (ProcessId, &Role)> {
        self.table.iter().enumerate().map(|(index, process)| (ProcessId(index), &process.role))
    }

    pub fn live_nodes(&self) -> impl Iterator<Item = (ProcessId, &NodeProcess)> {
        self.roles().filter_map(|(id, role)| match role {
            Role::Node(node) => Some((id, &**node)),
            _ => None,
        })
    }

    pub fn nodes(&self) -> Vec<ProcessId> {
        self.live_nodes().map(|(id, _)| id).collect()
    }

    pub fn gateways(&self) -> Vec<ProcessId> {
        let gateways = self.roles().filter(|(_, role)| matches!(role, Role::Gateway(_)));
        gateways.map(|(id, _)| id).collect()
    }

    /// Every zone on every live node. A zone comes twice while a deposed node still runs it.
    pub fn running_zones(&self) -> impl Iterator<Item = (ZoneId, &dyn AnyZone)> {
        self.live_nodes().flat_map(|(_, node)| node.zones())
    }

    pub fn named_awake(&self) -> usize {
        let partitions = self.running_zones().filter(|(zone, _)| zone.partition().is_some());
        partitions.map(|(_, machine)| machine.entity_ids().len()).sum()
    }

    /// The copy of a zone that has the highest epoch, and its node.
    pub fn zone(&self, zone: ZoneId) -> Option<(ProcessId, &dyn AnyZone)> {
        let copies = self.live_nodes().filter_map(|(id, node)| Some((id, node.zone(zone)?)));
        copies.max_by_key(|(_, (epoch, _))| *epoch).map(|(id, (_, machine))| (id, machine))
    }
}
