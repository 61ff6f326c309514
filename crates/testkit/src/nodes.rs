//! Ferries between a simulated node's machines and the rest of the cluster.

use std::any::Any;
use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use zoneweave::{Epoch, Game, ZoneId};
use zoneweave_cluster::{
    Count, EVERY_ZONE, Ending, HangDetector, Node, NodeOutput, Probe, Start, ZoneMachine,
    ZoneOutput,
};
use zoneweave_engine::{NOT_DETERMINISTIC, SaveRank};

use crate::agenda::{Asker, Event, Stimulus};
use crate::cluster::Role;
use crate::faults::Hang;
use crate::{Cluster, MS, ProcessId};

pub struct Running<G: Game> {
    pub machine: ZoneMachine<G>,
    pub epoch: Epoch,
}

pub struct NodeProcess<G: Game> {
    pub name: String,
    pub node: Node,
    pub machines: BTreeMap<ZoneId, Running<G>>,
    /// The shards that are stuck.
    pub hung: BTreeMap<(ZoneId, Epoch), HangDetector>,
    /// How long a tick takes.
    pub tick_us: u64,
    load_us: u64,
}

/// A process's address is its id.
pub fn at(address: &str) -> ProcessId {
    ProcessId(address.parse().expect("a simulated address"))
}

/// Whether a panic is the determinism check's, which no plan survives.
fn is_verdict(panic: &dyn Any) -> bool {
    panic.downcast_ref::<String>().is_some_and(|text| text.contains(NOT_DETERMINISTIC))
}

/// A process, and the time on its own clock.
type Here = (ProcessId, u64);

impl<G: Game> Cluster<G> {
    /// Starts another node.
    pub fn add_node(&mut self) -> ProcessId {
        self.spawn(|id, cluster| {
            let name = format!("node-{}-{}", id.0, cluster.rng.bits());
            Role::Node(cluster.new_node(id, name))
        })
    }

    pub(crate) fn new_node(&self, id: ProcessId, name: String) -> Box<NodeProcess<G>> {
        let (layout, rank) = (self.spec.info.layout(), SaveRank::of::<G>());
        let address = self.cuts.advertised(id).0.to_string();
        let node = Node::new(name.clone(), address, layout, rank, &self.plan.tuning);
        let (machines, hung) = Default::default();
        Box::new(NodeProcess { name, node, machines, hung, tick_us: 0, load_us: 0 })
    }

    /// Returns whether the node lives on.
    pub(crate) fn run_node(
        &mut self,
        here: Here,
        process: &mut NodeProcess<G>,
        stimulus: Stimulus,
    ) -> bool {
        let local_us = here.1;
        let current =
            |zone, epoch| process.machines.get(&zone).is_some_and(|running| running.epoch == epoch);
        match stimulus {
            Stimulus::Timer => {
                if local_us >= process.load_us {
                    process.load_us = local_us + 1000 * MS;
                    process
                        .machines
                        .values_mut()
                        .for_each(|running| self.renew_sync_test(&mut running.machine));
                    for (zone, Running { machine, .. }) in &process.machines {
                        // Virtual time has no CPU to measure, so load is by players.
                        let load_us = process.tick_us as u32 + 20 * machine.players() as u32;
                        process.node.handle_load(*zone, machine.players(), load_us);
                    }
                    process.node.handle_hang_checks(local_us, process.hung.clone().into_iter());
                    for silence in process.hung.values_mut() {
                        silence.checks += 1;
                        silence.observe(silence.call.map(|(call, _)| call));
                    }
                }
                process.node.handle_time(local_us);
            }
            Stimulus::Drain => process.node.drain(local_us),
            Stimulus::Claim(claim) => process.node.handle_claim(&claim),
            Stimulus::Offer(zone) => process.node.handle_offer(local_us, zone),
            Stimulus::Probe(from, node) if node == process.node.id() => {
                self.post(here.0, from, Stimulus::ProbeAnswer(node))
            }
            Stimulus::ProbeAnswer(node) => process.node.handle_answer(local_us, node),
            Stimulus::AdminRequest(id, order) => {
                match process.node.handle_admin_request(local_us, &order) {
                    Some(outcome) => self.post_outcome(id, outcome),
                    None if process.machines.contains_key(&ZoneId(order.zone)) => {
                        self.run_zone(here, process, ZoneId(order.zone), |machine, now_us| {
                            machine.handle_admin_request(now_us, id, order)
                        })
                    }
                    None => self.post_outcome(id, Default::default()),
                }
            }
            Stimulus::Answer(Asker::Node(call), answer) => {
                process.node.handle_store(local_us, call, answer)
            }
            Stimulus::Answer(Asker::Zone(zone, epoch, call), answer) if current(zone, epoch) => {
                self.run_zone(here, process, zone, |machine, now_us| {
                    machine.handle_store(now_us, call, answer)
                });
            }
            Stimulus::ZoneTimer(zone, epoch) if current(zone, epoch) => {
                let (mut wait_us, info, tick_us) = (0, self.spec.info, process.tick_us);
                let open_instances = process.node.cluster_view().open_instances().clone();
                let clock = process.node.cluster_view().clock();
                self.run_zone(here, process, zone, |machine, now_us| {
                    machine.handle_open_instances(&open_instances);
                    machine.handle_clock(clock);
                    if machine.handle_time(now_us) {
                        machine.handle_tick_end(now_us + tick_us);
                    }
                    // Meanwhile the node's clock may be adjusted, or a message may rouse the zone.
                    let due_us = machine.next_due_us().min(info.due_us(info.tick_at(now_us) + 1));
                    wait_us = due_us.saturating_sub(now_us).clamp(1, 100 * MS);
                });
                let timer = Event::Process(here.0, Stimulus::ZoneTimer(zone, epoch));
                self.agenda.after(wait_us.max(process.tick_us), timer);
            }
            Stimulus::Up(from, up) => {
                self.run_zone(here, process, ZoneId(up.zone), |machine, now_us| {
                    machine.handle_up(now_us, from.0 as u64, up);
                })
            }
            Stimulus::Peer(peer) if ZoneId(peer.to) == EVERY_ZONE => {
                for zone in process.machines.keys().copied().collect::<Vec<_>>() {
                    self.run_zone(here, process, zone, |machine, now_us| {
                        machine.handle_peer(now_us, peer.clone())
                    });
                }
            }
            Stimulus::Served(zone, epoch, call, answer) if current(zone, epoch) => {
                let answer = answer.and_then(|saved| zoneweave::codec::from_save(&saved).ok());
                self.run_zone(here, process, zone, |machine, now_us| {
                    machine.handle_answer(now_us, call, answer)
                });
            }
            Stimulus::Peer(peer) => {
                self.run_zone(here, process, ZoneId(peer.to), |machine, now_us| {
                    machine.handle_peer(now_us, peer)
                });
            }
            _ => {}
        }
        self.ferry_node(here, process)
    }

    fn ferry_node(&mut self, here: Here, process: &mut NodeProcess<G>) -> bool {
        let mut alive = true;
        while let Some(output) = process.node.poll_output() {
            match output {
                NodeOutput::Store(call, request) => self.ask(here.0, Asker::Node(call), request),
                NodeOutput::Start(start) => self.start_zone(here, process, start),
                NodeOutput::Stop(zone) => self.run_zone(here, process, zone, ZoneMachine::stop),
                NodeOutput::Kill(zone) => _ = process.machines.remove(&zone),
                NodeOutput::Announce(claim) => {
                    for other in [self.nodes(), self.gateways()].concat() {
                        self.post(here.0, other, Stimulus::Claim(claim.clone()));
                    }
                }
                NodeOutput::Offer(address, zone) => {
                    self.post(here.0, at(&address), Stimulus::Offer(zone))
                }
                NodeOutput::Probe(probe) => self.post_probe(here.0, &probe),
                NodeOutput::Exit => alive = false,
            }
        }
        self.tally(&process.node.take_counts());
        alive
    }

    pub(crate) fn post_probe(&mut self, from: ProcessId, probe: &Probe) {
        // A store that was reopened still lists the nodes of the last cluster for a while.
        if at(&probe.address).0 < self.processes.len() {
            self.post(from, at(&probe.address), Stimulus::Probe(from, probe.node));
        }
    }

    fn start_zone(&mut self, (id, local_us): Here, process: &mut NodeProcess<G>, start: Start) {
        let (zone, epoch, now_us) =
            (start.zone, start.epoch, process.node.cluster_view().clock().world_us(local_us));
        match ZoneMachine::load(
            self.game.clone(),
            &self.spec,
            self.plan.tuning.clone(),
            start,
            now_us,
        ) {
            Ok(mut machine) => {
                self.renew_sync_test(&mut machine);
                process.machines.insert(zone, Running { machine, epoch });
                self.agenda.after(0, Event::Process(id, Stimulus::ZoneTimer(zone, epoch)));
                self.run_zone((id, local_us), process, zone, |_, _| {});
            }
            Err(ending) => process.node.handle_ending(local_us, zone, epoch, ending),
        }
    }

    /// A twin that is loaded afresh lacks whatever the game has since kept outside its entities.
    fn renew_sync_test(&self, machine: &mut ZoneMachine<G>) {
        if self.plan.check_determinism {
            let sync_test = G::load(&machine.world().setting().info);
            sync_test.into_iter().for_each(|sync_test| machine.set_sync_test(sync_test.into()));
        }
    }

    fn run_zone(
        &mut self,
        (id, local_us): Here,
        process: &mut NodeProcess<G>,
        zone: ZoneId,
        handle: impl FnOnce(&mut ZoneMachine<G>, u64),
    ) {
        let Some(Running { machine, epoch }) = process.machines.get_mut(&zone) else { return };
        let (epoch, cluster_view) = (*epoch, process.node.cluster_view());
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            handle(machine, cluster_view.clock().world_us(local_us))
        }));
        if outcome.as_ref().is_err_and(|panic| panic.is::<Hang>()) {
            let mut silence = HangDetector::default();
            silence.observe(machine.world().public_world().hook_monitor().read());
            process.hung.insert((zone, epoch), silence);
            process.machines.remove(&zone);
            return;
        }
        let mut ending = outcome.err().map(|panic| match machine.running() {
            Some(_) if self.plan.survive_panics && !is_verdict(&*panic) => {
                Ending::Panicked(machine.culprit())
            }
            _ => resume_unwind(panic),
        });
        if ending.is_some() {
            machine
                .fatal_admin_requests()
                .for_each(|(order, outcome)| self.post_outcome(order, outcome));
        }
        while ending.is_none()
            && let Some(output) = machine.poll_output()
        {
            match output {
                ZoneOutput::Down(gateway, down) => {
                    self.post(id, ProcessId(gateway as usize), Stimulus::Down(down))
                }
                ZoneOutput::Peer(peer) if ZoneId(peer.to) == EVERY_ZONE => {
                    for address in cluster_view.addresses() {
                        self.post(id, at(address), Stimulus::Peer(peer.clone()));
                    }
                }
                ZoneOutput::Peer(peer) => match cluster_view.owner(ZoneId(peer.to)) {
                    Some(address) => self.post(id, at(address), Stimulus::Peer(peer)),
                    None => self.counts.bump(Count::NoRoute),
                },
                ZoneOutput::Store(call, request) => {
                    self.ask(id, Asker::Zone(zone, epoch, call), request)
                }
                ZoneOutput::Outcome(order, outcome) => self.post_outcome(order, outcome),
                ZoneOutput::Ended(end) => ending = Some(end),
            }
        }
        while ending.is_none()
            && let Some((call_id, call, request)) = machine.poll_call()
        {
            let (delay_us, answer) = self.serve(call, request);
            self.agenda.after(
                delay_us,
                Event::Process(id, Stimulus::Served(zone, epoch, call_id, answer)),
            );
        }
        self.tally(&machine.take_counts());
        if let Some(ending) = ending {
            process.machines.remove(&zone);
            process.node.handle_ending(local_us, zone, epoch, ending);
        }
    }
}
