//! A simulated node: the real `Node` machine and its zones' machines, with a shell that carries their
//! inputs and outputs, and that catches the panics and hangs of game code.

use std::any::Any;
use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use zoneweave::ZoneId;
use zoneweave::internal::{Epoch, WorldInfoExt};
use zoneweave_cluster::{
    AdminRequestId, CALL_TIMEOUT_MS, Count, EVERY_ZONE, Ending, HangDetector, Node, NodeOutput,
    Start, ZoneOutput,
};
use zoneweave_engine::NOT_DETERMINISTIC;
use zoneweave_proto::{AdminRequest, Outcome};

use super::context::{Context, Life};
use crate::environment::Environment;
use crate::game::{AnyZone, CallAttempt};
use crate::growth::NodeMap;
use crate::queue::{ProcessEvent, Requester};
use crate::{BuildId, MS, ProcessId, micros};

/// How often a node measures its zones' load, and checks for hangs.
const MEASURE_US: u64 = 1000 * MS;
/// Virtual time has no CPU to measure, so each player is taken to add this much to a zone's tick.
const LOAD_PER_PLAYER_US: u32 = 20;
/// Each zone of one of the survey's trials is taken to need this long.
const TRIAL_PER_ZONE_US: u64 = 100;
const MAX_ZONE_TIMER_US: u64 = 100 * MS;

/// The payload of the unwinding that stands for an endless loop.
struct Hang;

/// For a hook to call in place of an endless loop, which virtual time cannot run. Its zone is then stuck.
pub fn hang() -> ! {
    resume_unwind(Box::new(Hang))
}

/// Whether a panic is the sync test's. That fails the test even if the plan survives panics.
fn is_desync(panic: &dyn Any) -> bool {
    panic.downcast_ref::<String>().is_some_and(|text| text.contains(NOT_DETERMINISTIC))
}

struct HostedZone {
    machine: Box<dyn AnyZone>,
    epoch: Epoch,
    /// The machine needs a newer build, and the node has yet to be told.
    is_outdated: bool,
}

pub struct NodeProcess {
    build: BuildId,
    name: String,
    address: String,
    named_kinds: &'static [&'static str],
    node: Node,
    map: NodeMap,
    zones: BTreeMap<ZoneId, HostedZone>,
    /// The zones that are stuck. Their machines are dropped, since they will never run again.
    hung: BTreeMap<(ZoneId, Epoch), HangDetector>,
    /// How long a tick takes.
    tick_us: u64,
    next_measure_us: u64,
}

impl NodeProcess {
    pub(super) fn new(
        env: &Environment,
        build: BuildId,
        name: String,
        address: String,
        named_kinds: &'static [&'static str],
    ) -> NodeProcess {
        let (rank, tuning) = (env.builds[build].save_rank(), &env.config.tuning);
        let (spec, version) = (&env.spec, env.builds[build].content_version());
        let node =
            Node::new(name.clone(), address.clone(), spec, rank, named_kinds, version, tuning);
        let (zones, hung, tick_us, next_measure_us) = Default::default();
        NodeProcess {
            build,
            name,
            address,
            named_kinds,
            node,
            map: NodeMap::new(&env.spec),
            zones,
            hung,
            tick_us,
            next_measure_us,
        }
    }

    pub fn build(&self) -> BuildId {
        self.build
    }

    pub fn machine(&self) -> &Node {
        &self.node
    }

    pub fn zones(&self) -> impl Iterator<Item = (ZoneId, &dyn AnyZone)> {
        self.zones.iter().map(|(zone, hosted)| (*zone, &*hosted.machine))
    }

    pub fn zone(&self, zone: ZoneId) -> Option<(Epoch, &dyn AnyZone)> {
        self.zones.get(&zone).map(|hosted| (hosted.epoch, &*hosted.machine))
    }

    pub fn set_tick_time(&mut self, tick_us: u64) {
        self.tick_us = tick_us;
    }

    /// Has a zone get stuck outside any hook.
    pub fn hang_zone(&mut self, zone: ZoneId) {
        if let Some(hosted) = self.zones.remove(&zone) {
            self.hung.insert((zone, hosted.epoch), HangDetector::default());
        }
    }

    pub(super) fn start_over(&mut self, env: &Environment, local_us: u64) {
        let mut successor = NodeProcess::new(
            env,
            self.build,
            self.name.clone(),
            self.address.clone(),
            self.named_kinds,
        );
        successor.node.succeed(&self.node, local_us);
        *self = successor;
    }

    pub(super) fn handle(&mut self, cx: &mut Context<'_>, event: ProcessEvent) -> Life {
        let local_us = cx.local_us;
        match event {
            ProcessEvent::Timer => {
                if local_us >= self.next_measure_us {
                    self.next_measure_us = local_us + MEASURE_US;
                    self.measure(cx);
                }
                for (zone, hosted) in &mut self.zones {
                    if std::mem::take(&mut hosted.is_outdated) {
                        self.node.handle_outdated(local_us, *zone);
                    }
                }
                if let Some(verdict) = self.map.take_verdict(local_us) {
                    self.node.handle_map(local_us, verdict);
                }
                self.node.handle_time(local_us);
            }
            ProcessEvent::Drain => self.node.drain(local_us),
            ProcessEvent::Claim(claim) => self.node.handle_claim(&claim),
            ProcessEvent::Offer(offer) => self.node.handle_offer(local_us, offer),
            ProcessEvent::Want(zone) => self.node.handle_want(local_us, zone),
            ProcessEvent::Probe { from, node } if node == self.node.id() => {
                cx.send(from, ProcessEvent::ProbeAnswer(node))
            }
            ProcessEvent::ProbeAnswer(node) => self.node.handle_answer(local_us, node),
            ProcessEvent::AdminRequest(id, request) => self.handle_admin_request(cx, id, request),
            ProcessEvent::StoreAnswer(Requester::Node(call), answer) => {
                self.node.handle_store(local_us, call, answer)
            }
            ProcessEvent::StoreAnswer(Requester::Zone(zone, epoch, call), answer)
                if self.runs(zone, epoch) =>
            {
                self.run_zone(cx, zone, |machine, now_us| {
                    machine.handle_store(now_us, call, answer)
                })
            }
            ProcessEvent::ZoneTimer(zone, epoch) if self.runs(zone, epoch) => {
                self.handle_zone_timer(cx, zone, epoch)
            }
            ProcessEvent::ServiceAnswer(zone, epoch, call, answer) if self.runs(zone, epoch) => {
                self.run_zone(cx, zone, |machine, now_us| {
                    machine.handle_service_answer(now_us, call, answer)
                })
            }
            ProcessEvent::Up(gateway, up) => {
                self.run_zone(cx, ZoneId(up.zone), |machine, now_us| {
                    machine.handle_up(now_us, gateway.0 as u64, up)
                })
            }
            ProcessEvent::Peer(peer) if ZoneId(peer.to) == EVERY_ZONE => {
                for zone in Vec::from_iter(self.zones.keys().copied()) {
                    let peer = peer.clone();
                    self.run_zone(cx, zone, |machine, now_us| machine.handle_peer(now_us, peer));
                }
            }
            ProcessEvent::Peer(peer) => self
                .run_zone(cx, ZoneId(peer.to), |machine, now_us| machine.handle_peer(now_us, peer)),
            _ => {}
        }
        self.send_outputs(cx)
    }

    fn runs(&self, zone: ZoneId, epoch: Epoch) -> bool {
        self.zones.get(&zone).is_some_and(|hosted| hosted.epoch == epoch)
    }

    /// Tells the node its zones' load, and which of them are stuck.
    fn measure(&mut self, cx: &Context<'_>) {
        for (zone, HostedZone { machine, .. }) in &mut self.zones {
            if cx.env.config.check_determinism {
                machine.renew_sync_test();
            }
            let load_us = self.tick_us as u32 + LOAD_PER_PLAYER_US * machine.players() as u32;
            self.node.handle_load(*zone, machine.players(), load_us);
        }
        self.node.handle_hang_checks(cx.local_us, self.hung.clone().into_iter());
        for detector in self.hung.values_mut() {
            detector.checks += 1;
            detector.observe(detector.call.map(|(call, _)| call));
        }
    }

    fn handle_admin_request(
        &mut self,
        cx: &mut Context<'_>,
        id: AdminRequestId,
        request: AdminRequest,
    ) {
        let zone = ZoneId(request.zone);
        match self.node.handle_admin_request(cx.local_us, &request) {
            Some(outcome) => cx.env.send_outcome(id, outcome),
            None if self.zones.contains_key(&zone) => self.run_zone(cx, zone, |machine, now_us| {
                machine.handle_admin_request(now_us, id, request)
            }),
            // An empty outcome says that the zone is not here.
            None => cx.env.send_outcome(id, Outcome::default()),
        }
    }

    fn handle_zone_timer(&mut self, cx: &mut Context<'_>, zone: ZoneId, epoch: Epoch) {
        let (mut wait_us, info, tick_us) = (0, cx.env.spec.info, self.tick_us);
        let view = self.node.cluster_view();
        let (instances, clock) = (view.open_instances().clone(), view.clock());
        self.run_zone(cx, zone, |machine, now_us| {
            let due_us = machine.handle_timer(now_us, tick_us, &instances, clock);
            // Look again at the next tick at the latest, because a message may wake a dormant zone,
            // and the node's clock may be adjusted.
            let due_us = due_us.min(info.due_us(info.tick_at(now_us) + 1));
            wait_us = due_us.saturating_sub(now_us).clamp(1, MAX_ZONE_TIMER_US);
        });
        cx.schedule(wait_us.max(tick_us), ProcessEvent::ZoneTimer(zone, epoch));
    }

    fn send_outputs(&mut self, cx: &mut Context<'_>) -> Life {
        let mut life = Life::Running;
        while let Some(output) = self.node.poll_output() {
            match output {
                NodeOutput::Store(call, request) => cx.ask_store(Requester::Node(call), request),
                NodeOutput::Start(start) => self.start_zone(cx, start),
                NodeOutput::Stop(zone) => {
                    self.run_zone(cx, zone, |machine, now_us| machine.stop(now_us))
                }
                NodeOutput::Kill(zone) => _ = self.zones.remove(&zone),
                NodeOutput::Announce(claim) => cx.broadcast(&ProcessEvent::Claim(claim)),
                NodeOutput::Map(order) => self.map.obey(cx.env, self.build, cx.local_us, order),
                NodeOutput::Offer(address, offer) => {
                    cx.send_to_address(&address, ProcessEvent::Offer(offer))
                }
                NodeOutput::Trial(zones) => {
                    let active = cx.env.builds[self.build].active_zones(self.map.in_use(), &zones);
                    self.node.handle_trial(
                        cx.local_us,
                        &active,
                        zones.len() as u64 * TRIAL_PER_ZONE_US,
                    );
                }
                NodeOutput::Probe(probe) => cx.send_probe(&probe),
                NodeOutput::Exit => life = Life::Exited,
            }
        }
        cx.env.record(&self.node.take_counts());
        life
    }

    fn start_zone(&mut self, cx: &mut Context<'_>, start: Start) {
        let (zone, epoch) = (start.zone, start.epoch);
        let now_us = self.node.cluster_view().clock().world_us(cx.local_us);
        let (Environment { builds, config, .. }, spec) = (&*cx.env, self.map.in_use());
        match builds[self.build].load_zone(spec, config.tuning.clone(), start, now_us) {
            Ok(mut machine) => {
                if config.check_determinism {
                    machine.renew_sync_test();
                }
                self.zones.insert(zone, HostedZone { machine, epoch, is_outdated: false });
                cx.schedule(0, ProcessEvent::ZoneTimer(zone, epoch));
                // Loading may have left outputs.
                self.run_zone(cx, zone, |_, _| {});
            }
            Err(ending) => self.node.handle_ending(cx.local_us, zone, epoch, ending),
        }
    }

    /// Calls `handle` with a zone and the world's time, if the zone is here, and sends its outputs.
    fn run_zone(
        &mut self,
        cx: &mut Context<'_>,
        zone: ZoneId,
        handle: impl FnOnce(&mut dyn AnyZone, u64),
    ) {
        let Some(hosted) = self.zones.get_mut(&zone) else { return };
        let now_us = self.node.cluster_view().clock().world_us(cx.local_us);
        let outcome = catch_unwind(AssertUnwindSafe(|| handle(&mut *hosted.machine, now_us)));
        self.finish_run(cx, zone, outcome.err());
    }

    fn finish_run(
        &mut self,
        cx: &mut Context<'_>,
        zone: ZoneId,
        panic: Option<Box<dyn Any + Send>>,
    ) {
        let hosted = self.zones.get_mut(&zone).expect("the zone that just ran");
        let epoch = hosted.epoch;
        let ending = match panic {
            None => hosted.send_outputs(cx, zone, self.build, &mut self.node),
            Some(panic) if panic.is::<Hang>() => {
                let mut detector = HangDetector::default();
                detector.observe(hosted.machine.active_call());
                self.hung.insert((zone, epoch), detector);
                self.zones.remove(&zone);
                return;
            }
            Some(panic) => Some(hosted.survive_panic(cx, panic)),
        };
        cx.env.record(&hosted.machine.take_counts());
        if let Some(ending) = ending {
            self.zones.remove(&zone);
            self.node.handle_ending(cx.local_us, zone, epoch, ending);
        }
    }
}

impl HostedZone {
    /// Ends the zone as a real node would. The panic goes on to fail the test instead, unless it is in
    /// game code and the plan survives those.
    fn survive_panic(&self, cx: &mut Context<'_>, panic: Box<dyn Any + Send>) -> Ending {
        let in_game_code = self.machine.active_call().is_some();
        if !(in_game_code && cx.env.config.survive_panics) || is_desync(&*panic) {
            resume_unwind(panic);
        }
        for (id, outcome) in self.machine.fatal_admin_requests() {
            cx.env.send_outcome(id, outcome);
        }
        Ending::Panicked(self.machine.culprit())
    }

    /// Sends the machine's outputs and starts its calls. Returns why it ended, if it has.
    fn send_outputs(
        &mut self,
        cx: &mut Context<'_>,
        zone: ZoneId,
        build: BuildId,
        node: &mut Node,
    ) -> Option<Ending> {
        while let Some(output) = self.machine.poll_output() {
            let view = node.cluster_view();
            match output {
                ZoneOutput::Down(gateway, down) => {
                    cx.send(ProcessId(gateway as usize), ProcessEvent::Down(down))
                }
                ZoneOutput::Peer(peer) if ZoneId(peer.to) == EVERY_ZONE => {
                    for address in view.addresses() {
                        cx.send_to_address(address, ProcessEvent::Peer(peer.clone()));
                    }
                }
                ZoneOutput::Peer(peer) => match view.owner(ZoneId(peer.to)) {
                    Some(address) => cx.send_to_address(address, ProcessEvent::Peer(peer)),
                    None if view.is_on_demand(ZoneId(peer.to)) => {}
                    None => cx.env.counters.add(Count::NoRoute, 1),
                },
                ZoneOutput::Store(call, request) => {
                    cx.ask_store(Requester::Zone(zone, self.epoch, call), request)
                }
                ZoneOutput::Outcome(id, outcome) => cx.env.send_outcome(id, outcome),
                ZoneOutput::Outdated => self.is_outdated = true,
                ZoneOutput::Want(wanted) => node.handle_want(cx.local_us, wanted),
                ZoneOutput::Ended(ending) => return Some(ending),
            }
        }
        while let Some(attempt) = cx.env.builds[build].serve_next_call(&mut *self.machine) {
            let CallAttempt { id, duration, answer } = attempt;
            let (duration_us, timeout_us) = (micros(duration), CALL_TIMEOUT_MS * MS);
            let answer = answer.filter(|_| duration_us <= timeout_us);
            let answer = ProcessEvent::ServiceAnswer(zone, self.epoch, id, answer);
            cx.schedule(duration_us.min(timeout_us), answer);
        }
        None
    }
}
