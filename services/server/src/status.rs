//! The `status` command: who runs what, by the nodes' own latest reports.

use std::collections::BTreeSet;
use std::fmt;

use anyhow::{Result, bail};
use serde::Serialize;
use zoneweave::{Game, ZoneId};
use zoneweave_cluster::{ClusterView, Health, WorldSpec};
use zoneweave_store::{Request, Response, Store};

use crate::settings::Inspect;
use crate::{audit, output, stores, world};

#[derive(Debug, Serialize)]
struct Status {
    world: String,
    halted: Option<String>,
    players: u64,
    nodes: Vec<Node>,
    gateways: usize,
    gateways_unreachable: usize,
    zones: Vec<Zone>,
    zones_unowned: usize,
    instances: usize,
    partitions: Vec<Partition>,
    partitions_unowned: usize,
}

#[derive(Debug, Serialize)]
struct Node {
    address: String,
    zones: usize,
    partitions: usize,
    players: u64,
    /// The share of one core that the ticks of its zones, instances and partitions take.
    load: f64,
    draining: bool,
    /// Why it is out of service, if it is cut off.
    unreachable: Option<String>,
    /// The node's unique name. Zones are grouped by it, because two nodes may advertise one
    /// address.
    #[serde(skip)]
    name: String,
}

#[derive(Debug, Serialize)]
struct Zone {
    column: u32,
    row: u32,
    owner: String,
    #[serde(skip)]
    owner_name: String,
    epoch: u32,
    players: u32,
    tick_us: u32,
}

#[derive(Debug, Serialize)]
struct Partition {
    number: u32,
    owner: String,
    #[serde(skip)]
    owner_name: String,
    epoch: u32,
    tick_us: u32,
}

pub async fn run<G: Game>(settings: Inspect) -> Result<()> {
    let (store, spec) = stores::for_inspection::<G>(&settings.store).await?;
    let has_kinds = !G::NAMED_KINDS.is_empty();
    output::report(&read(&*store, &spec, has_kinds).await?, settings.json)
}

async fn read(store: &dyn Store, spec: &WorldSpec, has_kinds: bool) -> Result<Status> {
    let Response::NodeList(node_list) = store.call(Request::NodeList).await? else {
        bail!("the store did not answer with a node list");
    };
    let mut cluster_view = ClusterView::default();
    cluster_view.handle_node_list((0, 0), node_list);

    let mut unowned: BTreeSet<_> = spec.info.layout().zones().collect();
    // During a rollout, the nodes' build may have kinds that this one lacks.
    if has_kinds || cluster_view.runs_partitions() {
        unowned.extend(spec.partitions.zones());
    }
    let (mut nodes, mut zones, mut partitions) = (Vec::new(), Vec::new(), Vec::new());
    for (name, report) in cluster_view.nodes() {
        let mut node = Node {
            address: report.address.clone(),
            zones: 0,
            partitions: 0,
            players: 0,
            load: 0.0,
            draining: report.draining,
            unreachable: cluster_view
                .verdict()
                .health(name)
                .and_then(Health::problem)
                .map(String::from),
            name: name.clone(),
        };
        for zone in &report.zones {
            let id = ZoneId(zone.zone);
            // Skip a zone that the node has lost: its report can outlast its lease.
            let lease_lost = zone.epoch == 0 || zone.epoch != cluster_view.epoch(id).0;
            if lease_lost || !(unowned.remove(&id) || cluster_view.open_instances().is_open(id)) {
                continue;
            }
            node.players += u64::from(zone.players);
            node.load += f64::from(zone.load_us) * f64::from(spec.info.tick_rate_hz()) / 1e6;
            if id.instance().is_some() {
                continue;
            }
            if let Some(number) = id.partition() {
                node.partitions += 1;
                let (owner, owner_name) = (node.address.clone(), name.clone());
                let (epoch, tick_us) = (zone.epoch, zone.load_us);
                partitions.push(Partition { number, owner, owner_name, epoch, tick_us });
                continue;
            }
            node.zones += 1;
            zones.push(Zone {
                column: id.column(),
                row: id.row(),
                owner: node.address.clone(),
                owner_name: name.clone(),
                epoch: zone.epoch,
                players: zone.players,
                tick_us: zone.load_us,
            });
        }
        nodes.push(node);
    }
    nodes.sort_by(|a, b| a.address.cmp(&b.address));
    zones.sort_by_key(|zone| (zone.row, zone.column));
    partitions.sort_by_key(|partition| partition.number);
    let partitions_unowned = unowned.iter().filter(|zone| zone.partition().is_some()).count();
    let players = nodes.iter().map(|node| node.players).sum();
    Ok(Status {
        world: world::describe(spec),
        halted: audit::halt(store).await?,
        players,
        nodes,
        gateways: cluster_view.verdict().gateways().count(),
        gateways_unreachable: cluster_view.verdict().gateways().filter_map(Health::problem).count(),
        zones,
        zones_unowned: unowned.len() - partitions_unowned,
        instances: cluster_view.open_instances().open().count(),
        partitions,
        partitions_unowned,
    })
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "World: {}", self.world)?;
        if let Some(why) = &self.halted {
            writeln!(f, "The world is halted: {why}. Restore it, or run `repair`.")?;
        }
        write!(f, "Nodes: {}. Players: {}. ", self.nodes.len(), self.players)?;
        write!(f, "Zones: {} running, {} unowned.", self.zones.len(), self.zones_unowned)?;
        write!(f, " Instances: {}.", self.instances)?;
        let has_partitions = self.partitions.len() + self.partitions_unowned > 0;
        if has_partitions {
            let (running, unowned) = (self.partitions.len(), self.partitions_unowned);
            write!(f, " Partitions: {running} running, {unowned} unowned.")?;
        }
        if self.gateways_unreachable > 0 {
            let Status { gateways, gateways_unreachable: cut, .. } = self;
            write!(f, "\n{cut} of {gateways} gateways cannot reach the nodes, and are not ready.")?;
        }
        for node in &self.nodes {
            let Node { address, zones, partitions, players, load, draining, unreachable, name } =
                node;
            let (percent, state) = (load * 100.0, if *draining { ", draining" } else { "" });
            write!(f, "\n\n{address}: {zones} zones, ")?;
            if has_partitions {
                write!(f, "{partitions} partitions, ")?;
            }
            write!(f, "{players} players, {percent:.1}% of a core{state}")?;
            if let Some(why) = unreachable {
                write!(f, "\n  unreachable: {why}")?;
            }
            for zone in self.zones.iter().filter(|zone| zone.owner_name == *name) {
                let Zone { column, row, epoch, players, tick_us, .. } = zone;
                write!(f, "\n  zone {column},{row}: {players} players, ")?;
                write!(f, "{tick_us} µs a tick, epoch {epoch}")?;
            }
            for partition in self.partitions.iter().filter(|one| one.owner_name == *name) {
                let Partition { number, epoch, tick_us, .. } = partition;
                write!(f, "\n  partition n{number}: {tick_us} µs a tick, epoch {epoch}")?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use prost::Message;
    use serde_json::json;
    use zoneweave::internal::ZoneIdExt;
    use zoneweave_arena::Arena;
    use zoneweave_proto::{NodeReport, ZoneReport};
    use zoneweave_store::EmbeddedStore;

    use super::*;
    use crate::settings::{Grid, Shape};

    #[tokio::test]
    async fn partitions_are_shown_apart_from_zones_once_a_build_has_kinds() {
        let dir = tempfile::tempdir().unwrap();
        let store = EmbeddedStore::open(dir.path()).unwrap();
        let shape = Shape { partitions: Some(3), ..Shape::default() };
        let (spec, _) =
            world::find_or_make::<Arena>(&store, &shape, Grid(2, 1), &Default::default())
                .await
                .unwrap();
        let without = read(&store, &spec, false).await.unwrap().to_string();
        assert!(!without.contains("artition"), "{without}");
        assert_eq!(read(&store, &spec, true).await.unwrap().partitions_unowned, 3);

        let running = |zone: ZoneId| ZoneReport { zone: zone.0, epoch: 4, ..Default::default() };
        let zones = vec![running(ZoneId(0)), running(ZoneId::of_partition(2))];
        let report =
            NodeReport { address: "a:1".into(), zones, named_kinds: 1, ..Default::default() };
        let (node, report) = ("a".into(), report.encode_to_vec().into());
        store.call(Request::Report { node, report, ttl_ms: 600_000, clock_us: 0 }).await.unwrap();
        let status = read(&store, &spec, false).await.unwrap();
        let (text, json) = (status.to_string(), serde_json::to_value(&status).unwrap());
        for part in [
            "Zones: 1 running, 1 unowned. Instances: 0. Partitions: 1 running, 2 unowned.",
            "a:1: 1 zones, 1 partitions, 0 players",
            "partition n2: 0 µs a tick, epoch 4",
        ] {
            assert!(text.contains(part), "{text}");
        }
        assert_eq!(
            json["partitions"],
            json!([{"number": 2, "owner": "a:1", "epoch": 4, "tick_us": 0}])
        );
    }
}
