//! The `status` command: who runs what, and who waits, by the processes' own latest reports.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::{Result, bail};
use serde::Serialize;
use zoneweave::{Game, ZoneId};
use zoneweave_cluster::{ClusterView, WorldSpec, read_recipe};
use zoneweave_console::overview::{self, Overview, Running};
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
    login_queue: LoginQueue,
    zones: Vec<Zone>,
    zones_unowned: usize,
    zones_unloaded: usize,
    instances: usize,
    instances_running: Vec<Instance>,
    partitions: Vec<Partition>,
    partitions_unowned: usize,
}

#[derive(Debug, Serialize)]
struct Node {
    address: String,
    zones: usize,
    instances: usize,
    partitions: usize,
    players: u64,
    load: f64,
    draining: bool,
    unreachable: Option<String>,
}

#[derive(Debug, Serialize)]
struct LoginQueue {
    waiting: u64,
    longest_wait_s: u32,
    zones: Vec<ZoneLine>,
}

#[derive(Debug, Serialize)]
struct ZoneLine {
    zone: String,
    waiting: u64,
}

/// What zones, instances and partitions all have.
#[derive(Debug, Serialize)]
struct Lease {
    owner: String,
    /// The owner's index. Zones are grouped by it, because two nodes may advertise one address.
    #[serde(skip)]
    node: usize,
    epoch: u32,
    tick_us: u32,
}

#[derive(Debug, Serialize)]
struct Zone {
    column: u32,
    row: u32,
    players: u32,
    #[serde(flatten)]
    lease: Lease,
}

#[derive(Debug, Serialize)]
struct Instance {
    number: u32,
    /// `None` if the instance has just closed, or its recipe cannot be read.
    name: Option<String>,
    players: u32,
    #[serde(flatten)]
    lease: Lease,
}

#[derive(Debug, Serialize)]
struct Partition {
    number: u32,
    #[serde(flatten)]
    lease: Lease,
}

pub async fn run<G: Game>(settings: Inspect) -> Result<()> {
    let (store, spec) = stores::for_inspection(&settings.store).await?;
    let has_kinds = !G::NAMED_KINDS.is_empty();
    output::report(&read(&*store, &spec, has_kinds).await?, settings.json)
}

async fn read(store: &dyn Store, spec: &WorldSpec, has_kinds: bool) -> Result<Status> {
    let Response::NodeList(node_list) = store.call(Request::NodeList).await? else {
        bail!("the store did not answer with a node list");
    };
    let mut cluster_view = ClusterView::default();
    cluster_view.handle_node_list((0, 0), node_list);
    let overview = Overview::new(spec, &cluster_view, has_kinds);
    let names = instance_names(store).await?;

    let lease = |Running { node, epoch, tick_us, .. }| Lease {
        owner: overview.nodes[node].address.clone(),
        node,
        epoch,
        tick_us,
    };
    let zones = Vec::from_iter(overview.grid().filter_map(|(id, running)| {
        let (column, row) = (id.column(), id.row());
        Some(Zone { column, row, players: running?.players, lease: lease(running?) })
    }));
    let instances_running = Vec::from_iter(overview.instances().filter_map(|(id, running)| {
        let (number, name) = (id.instance()?, names.get(&id).cloned());
        Some(Instance { number, name, players: running?.players, lease: lease(running?) })
    }));
    let partitions = Vec::from_iter(overview.partitions().filter_map(|(id, running)| {
        Some(Partition { number: id.partition()?, lease: lease(running?) })
    }));
    let gateways = || overview.gateways.iter();
    Ok(Status {
        world: world::describe(spec),
        halted: audit::halt(store).await?,
        players: overview.players(),
        nodes: overview.nodes.iter().map(Node::from).collect(),
        gateways: gateways().count(),
        gateways_unreachable: gateways().filter(|gateway| gateway.unreachable.is_some()).count(),
        login_queue: LoginQueue::from(&overview),
        zones_unowned: overview.grid().count() - zones.len(),
        zones_unloaded: spec.info.layout().zones().count() - overview.grid().count(),
        zones,
        instances: overview.instances().count(),
        instances_running,
        partitions_unowned: overview.partitions().count() - partitions.len(),
        partitions,
    })
}

async fn instance_names(store: &dyn Store) -> Result<BTreeMap<ZoneId, String>> {
    let Response::Instances(open) = store.call(Request::ReadInstances).await? else {
        bail!("the store did not answer with its instances");
    };
    let names = open.iter().map(|(zone, record)| Some((*zone, read_recipe(record).ok()?.name)));
    Ok(names.flatten().collect())
}

impl From<&overview::Node> for Node {
    fn from(node: &overview::Node) -> Node {
        let overview::Node { zones, instances, partitions, players, load, draining, .. } = *node;
        let (address, unreachable) = (node.address.clone(), node.unreachable.clone());
        Node { address, zones, instances, partitions, players, load, draining, unreachable }
    }
}

impl From<&Overview> for LoginQueue {
    fn from(overview: &Overview) -> LoginQueue {
        let waits = overview.gateways.iter().map(|gateway| gateway.logins.longest_wait_s);
        let line = |(zone, waiting): (ZoneId, u64)| ZoneLine { zone: zone.to_string(), waiting };
        LoginQueue {
            waiting: overview.queued(),
            longest_wait_s: waits.max().unwrap_or(0),
            zones: overview.zone_lines().into_iter().map(line).collect(),
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "World: {}", self.world)?;
        if let Some(why) = &self.halted {
            writeln!(f, "The world is halted: {why}. Restore it, or run `repair`.")?;
        }
        write!(f, "Nodes: {}. Players: {}. ", self.nodes.len(), self.players)?;
        write!(f, "Zones: {} running, {} unowned", self.zones.len(), self.zones_unowned)?;
        match self.zones_unloaded {
            0 => write!(f, ".")?,
            unloaded => write!(f, ", {unloaded} unloaded.")?,
        }
        match self.instances - self.instances_running.len() {
            0 => write!(f, " Instances: {}.", self.instances)?,
            unowned => write!(f, " Instances: {}, of which {unowned} unowned.", self.instances)?,
        }
        let has_partitions = self.partitions.len() + self.partitions_unowned > 0;
        if has_partitions {
            let (running, unowned) = (self.partitions.len(), self.partitions_unowned);
            write!(f, " Partitions: {running} running, {unowned} unowned.")?;
        }
        write!(f, "\nGateways: {}. {}", self.gateways, self.login_queue)?;
        if self.gateways_unreachable > 0 {
            let Status { gateways, gateways_unreachable: cut, .. } = self;
            write!(f, "\n{cut} of {gateways} gateways cannot reach the nodes, and are not ready.")?;
        }
        for (index, node) in self.nodes.iter().enumerate() {
            write!(f, "\n\n{}: {} zones, ", node.address, node.zones)?;
            if self.instances > 0 {
                write!(f, "{} instances, ", node.instances)?;
            }
            if has_partitions {
                write!(f, "{} partitions, ", node.partitions)?;
            }
            let state = if node.draining { ", draining" } else { "" };
            write!(f, "{} players, {:.1}% of a core{state}", node.players, node.load * 100.0)?;
            if let Some(why) = &node.unreachable {
                write!(f, "\n  unreachable: {why}")?;
            }
            self.list_leases(f, index)?;
        }
        Ok(())
    }
}

impl Status {
    fn list_leases(&self, f: &mut fmt::Formatter<'_>, node: usize) -> fmt::Result {
        for zone in self.zones.iter().filter(|zone| zone.lease.node == node) {
            let Zone { column, row, players, lease } = zone;
            write!(f, "\n  zone {column},{row}: {players} players, {lease}")?;
        }
        for instance in self.instances_running.iter().filter(|one| one.lease.node == node) {
            // A player may have chosen the name, so it is escaped.
            let (Instance { number, players, lease, .. }, name) =
                (instance, instance.name.as_deref());
            let name = name.unwrap_or_default();
            write!(f, "\n  instance i{number} {name:?}: {players} players, {lease}")?;
        }
        for partition in self.partitions.iter().filter(|one| one.lease.node == node) {
            write!(f, "\n  partition n{}: {}", partition.number, partition.lease)?;
        }
        Ok(())
    }
}

impl fmt::Display for Lease {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} µs a tick, epoch {}", self.tick_us, self.epoch)
    }
}

impl fmt::Display for LoginQueue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let LoginQueue { waiting, longest_wait_s, zones } = self;
        if *waiting == 0 {
            return write!(f, "Login queue: empty.");
        }
        write!(f, "Login queue: {waiting} waiting, the longest for {longest_wait_s} s.")?;
        zones.iter().try_for_each(|line| write!(f, "\n  {} for zone {}", line.waiting, line.zone))
    }
}

#[cfg(test)]
mod tests {
    use prost::Message;
    use serde_json::json;
    use zoneweave::internal::ZoneIdExt;
    use zoneweave_arena::Arena;
    use zoneweave_proto::{GatewayLogins, GatewayReport, NodeReport, ZoneReport};
    use zoneweave_store::{EmbeddedStore, GATEWAY_PREFIX};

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

    #[tokio::test]
    async fn an_unloaded_zone_is_not_unowned() {
        let dir = tempfile::tempdir().unwrap();
        let store = EmbeddedStore::open(dir.path()).unwrap();
        let (shape, content) = (Shape::default(), Default::default());
        let (spec, _) =
            world::find_or_make::<Arena>(&store, &shape, Grid(16, 16), &content).await.unwrap();
        store.call(Request::WantZones(vec![(ZoneId(3), 0)])).await.unwrap();
        let text = read(&store, &spec, false).await.unwrap().to_string();
        assert!(text.contains("Zones: 0 running, 1 unowned, 255 unloaded."), "{text}");
    }

    #[tokio::test]
    async fn instances_and_the_login_queues_of_all_gateways_are_shown() {
        let dir = tempfile::tempdir().unwrap();
        let store = EmbeddedStore::open(dir.path()).unwrap();
        let (shape, content) = (Shape::default(), Default::default());
        let (spec, _) =
            world::find_or_make::<Arena>(&store, &shape, Grid(2, 1), &content).await.unwrap();
        for name in ["cave\n\u{1b}[2J", "waiting"] {
            let recipe = zoneweave_cluster::recipe_record(&zoneweave::Instance::new(name, 4));
            store.call(Request::OpenInstance(name.into(), Some(recipe))).await.unwrap();
        }
        let file = async |node: String, report: Vec<u8>| {
            let request =
                Request::Report { node, report: report.into(), ttl_ms: 600_000, clock_us: 0 };
            store.call(request).await.unwrap();
        };
        let running = |zone, players| ZoneReport { zone, epoch: 1, players, ..Default::default() };
        let (zones, busy_us) = (vec![running(0, 5), running(1 << 24, 4)], Some(25_000));
        let node = NodeReport { address: "a:1".into(), zones, busy_us, ..Default::default() };
        file("a".into(), node.encode_to_vec()).await;
        for (name, queued) in [("1", 3), ("2", 10)] {
            let zone_lines = vec![zoneweave_proto::ZoneLine { zone: 1, queued: 2 }];
            let logins = GatewayLogins { sessions: 20, queued, longest_wait_s: queued, zone_lines };
            let gateway = GatewayReport { logins: Some(logins), ..Default::default() };
            file(format!("{GATEWAY_PREFIX}{name}"), gateway.encode_to_vec()).await;
        }
        let status = read(&store, &spec, false).await.unwrap();
        let (text, json) = (status.to_string(), serde_json::to_value(&status).unwrap());
        for part in [
            "Players: 9. Zones: 1 running, 1 unowned. Instances: 2, of which 1 unowned.",
            "Gateways: 2. Login queue: 13 waiting, the longest for 10 s.\n  4 for zone 1,0",
            "a:1: 1 zones, 1 instances, 9 players, 2.5% of a core",
            r#"instance i1 "cave\n\u{1b}[2J": 4 players"#,
        ] {
            assert!(text.contains(part), "{text}");
        }
        let zones = json!([{"zone": "1,0", "waiting": 4}]);
        assert_eq!(
            json["login_queue"],
            json!({"waiting": 13, "longest_wait_s": 10, "zones": zones})
        );
        assert_eq!(json["instances_running"][0]["owner"], "a:1");
    }
}
