//! The `status` command: who runs what, by the nodes' own latest reports.

use std::collections::BTreeSet;
use std::fmt;

use anyhow::{Result, bail};
use serde::Serialize;
use zoneweave::ZoneId;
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
}

#[derive(Debug, Serialize)]
struct Node {
    address: String,
    zones: usize,
    players: u64,
    /// The share of one core that its zones' ticks take.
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

pub async fn run(settings: Inspect) -> Result<()> {
    let (store, spec) = stores::for_inspection(&settings.store).await?;
    output::report(&read(&*store, &spec).await?, settings.json)
}

async fn read(store: &dyn Store, spec: &WorldSpec) -> Result<Status> {
    let Response::NodeList(node_list) = store.call(Request::NodeList).await? else {
        bail!("the store did not answer with a node list");
    };
    let mut cluster_view = ClusterView::default();
    cluster_view.handle_node_list((0, 0), node_list);

    let mut unowned: BTreeSet<_> = spec.info.layout().zones().collect();
    let (mut nodes, mut zones) = (Vec::new(), Vec::new());
    for (name, report) in cluster_view.nodes() {
        let mut node = Node {
            address: report.address.clone(),
            zones: 0,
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
    let players = nodes.iter().map(|node| node.players).sum();
    Ok(Status {
        world: world::describe(spec),
        halted: audit::halt(store).await?,
        players,
        nodes,
        gateways: cluster_view.verdict().gateways().count(),
        gateways_unreachable: cluster_view.verdict().gateways().filter_map(Health::problem).count(),
        zones,
        zones_unowned: unowned.len(),
        instances: cluster_view.open_instances().open().count(),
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
        if self.gateways_unreachable > 0 {
            let Status { gateways, gateways_unreachable: cut, .. } = self;
            write!(f, "\n{cut} of {gateways} gateways cannot reach the nodes, and are not ready.")?;
        }
        for Node { address, zones, players, load, draining, unreachable, name } in &self.nodes {
            let (percent, state) = (load * 100.0, if *draining { ", draining" } else { "" });
            write!(f, "\n\n{address}: {zones} zones, {players} players, ")?;
            write!(f, "{percent:.1}% of a core{state}")?;
            if let Some(why) = unreachable {
                write!(f, "\n  unreachable: {why}")?;
            }
            for zone in self.zones.iter().filter(|zone| zone.owner_name == *name) {
                let Zone { column, row, epoch, players, tick_us, .. } = zone;
                write!(f, "\n  zone {column},{row}: {players} players, ")?;
                write!(f, "{tick_us} µs a tick, epoch {epoch}")?;
            }
        }
        Ok(())
    }
}
