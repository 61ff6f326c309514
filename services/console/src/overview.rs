//! Who runs what, and who waits, by the processes' own latest reports. `status` and the live map
//! both show this, so their figures agree.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use zoneweave::ZoneId;
use zoneweave_cluster::{ClusterView, Health, WorldSpec};
use zoneweave_proto::{GatewayLogins, GatewayReport};
use zoneweave_store::GATEWAY_PREFIX;

/// A world at one moment.
#[derive(Debug)]
pub struct Overview {
    /// The live nodes, in the order of their addresses.
    pub nodes: Vec<Node>,
    /// The live gateways.
    pub gateways: Vec<Gateway>,
    /// Every zone, open instance and partition that should be running, in that order. `None` is for
    /// one that is not. A zone that is unloaded is not listed.
    pub zones: BTreeMap<ZoneId, Option<Running>>,
}

/// A live node.
#[derive(Debug, Default)]
pub struct Node {
    /// Where it says that it listens. Two nodes may say the same.
    pub address: String,
    /// How many zones of the grid it runs.
    pub zones: usize,
    /// How many instances it runs.
    pub instances: usize,
    /// How many partitions it runs.
    pub partitions: usize,
    /// The players in its zones and instances, online or lingering.
    pub players: u64,
    /// The share of one core that all its ticks take.
    pub load: f64,
    /// Whether it is handing its zones over.
    pub draining: bool,
    /// Why it is out of service, if it is cut off.
    pub unreachable: Option<String>,
}

/// A live gateway.
#[derive(Debug)]
pub struct Gateway {
    /// The name that it chose at random when it started.
    pub name: String,
    /// Its connections and its login queue.
    pub logins: GatewayLogins,
    /// Why it is out of service, if it is cut off.
    pub unreachable: Option<String>,
}

/// A zone, instance or partition that a node runs.
#[derive(Clone, Copy, Debug)]
pub struct Running {
    /// Its node's index in [`Overview::nodes`].
    pub node: usize,
    /// The epoch of its lease.
    pub epoch: u32,
    /// Its players, online or lingering.
    pub players: u32,
    /// The mean time of its ticks.
    pub tick_us: u32,
}

impl Overview {
    /// `has_kinds` says that the partitions should run even if no live node's build has named kinds.
    pub fn new(spec: &WorldSpec, view: &ClusterView, has_kinds: bool) -> Overview {
        let has_partitions = has_kinds || view.runs_partitions();
        let expected = (view.expected_zones(spec.info.layout()).into_iter())
            .chain(view.open_instances().open())
            .chain(spec.partitions.zones().filter(|_| has_partitions));
        let mut zones: BTreeMap<_, _> = expected.map(|zone| (zone, None)).collect();
        let problem = |name: &str| view.verdict().health(name).and_then(Health::problem);
        let mut reports = Vec::from_iter(view.nodes());
        reports.sort_by_key(|(_, report)| &report.address);
        let mut nodes = Vec::new();
        for (name, report) in reports {
            let mut node = Node {
                address: report.address.clone(),
                draining: report.draining,
                unreachable: problem(name).map(String::from),
                ..Node::default()
            };
            let mut busy_us = 0.0;
            for zone in &report.zones {
                let (id, epoch, players) = (ZoneId(zone.zone), zone.epoch, zone.players);
                // Skip a zone that the node has lost: its report can outlast its lease.
                let has_lease = epoch > 0 && epoch == view.epoch(id).0;
                let Some(slot @ None) = zones.get_mut(&id).filter(|_| has_lease) else { continue };
                *slot = Some(Running { node: nodes.len(), epoch, players, tick_us: zone.load_us });
                node.players += u64::from(players);
                busy_us += f64::from(zone.load_us) * f64::from(spec.info.tick_rate_hz());
                match (id.instance(), id.partition()) {
                    (Some(_), _) => node.instances += 1,
                    (_, Some(_)) => node.partitions += 1,
                    _ => node.zones += 1,
                }
            }
            node.load = report.busy_us.map_or(busy_us, f64::from) / 1e6;
            nodes.push(node);
        }
        let gateway = |(name, report): (&String, &GatewayReport)| Gateway {
            name: name.trim_start_matches(GATEWAY_PREFIX).into(),
            logins: report.logins.clone().unwrap_or_default(),
            unreachable: problem(name).map(String::from),
        };
        Overview { nodes, gateways: view.gateways().iter().map(gateway).collect(), zones }
    }

    /// The players in the world, online or lingering.
    pub fn players(&self) -> u64 {
        self.nodes.iter().map(|node| node.players).sum()
    }

    /// How many logins wait, at all gateways.
    pub fn queued(&self) -> u64 {
        self.gateways.iter().map(|gateway| u64::from(gateway.logins.queued)).sum()
    }

    /// The zones that have no room for logins, with how many wait for each, the most first.
    pub fn zone_lines(&self) -> Vec<(ZoneId, u64)> {
        let mut lines = BTreeMap::<ZoneId, u64>::new();
        for line in self.gateways.iter().flat_map(|gateway| &gateway.logins.zone_lines) {
            *lines.entry(ZoneId(line.zone)).or_default() += u64::from(line.queued);
        }
        let mut lines = Vec::from_iter(lines);
        lines.sort_by_key(|(_, queued)| Reverse(*queued));
        lines
    }

    /// The zones of the grid that are not unloaded, row by row.
    pub fn grid(&self) -> impl Iterator<Item = (ZoneId, Option<Running>)> {
        self.all().filter(|(zone, _)| zone.instance().is_none() && zone.partition().is_none())
    }

    /// The open instances, oldest first.
    pub fn instances(&self) -> impl Iterator<Item = (ZoneId, Option<Running>)> {
        self.all().filter(|(zone, _)| zone.instance().is_some())
    }

    /// The partitions, in order, if the game has any named kinds.
    pub fn partitions(&self) -> impl Iterator<Item = (ZoneId, Option<Running>)> {
        self.all().filter(|(zone, _)| zone.partition().is_some())
    }

    fn all(&self) -> impl Iterator<Item = (ZoneId, Option<Running>)> {
        self.zones.iter().map(|(zone, running)| (*zone, *running))
    }
}
