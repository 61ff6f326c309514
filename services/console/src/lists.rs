//! The listings that come from the store alone: nodes and zones.

use std::collections::BTreeMap;

use tonic::Status;
use zoneweave::ZoneId;
use zoneweave_cluster::{ClusterView, WorldSpec, records};
use zoneweave_proto::{Cell, NodeReport, NodeSummary, ZoneSummary};
use zoneweave_store::{Request, Response, Store};

pub async fn ask(store: &dyn Store, request: Request) -> Result<Response, Status> {
    store.call(request).await.map_err(|error| Status::unavailable(error.to_string()))
}

pub fn unexpected_response() -> Status {
    Status::internal("the store answered another question")
}

fn cell(zone: ZoneId) -> Option<Cell> {
    Some(records::cell(zone))
}

pub async fn world(store: &dyn Store) -> Result<WorldSpec, Status> {
    let Response::World(Some(record)) = ask(store, Request::ReadWorld).await? else {
        return Err(Status::failed_precondition("the store has no world yet"));
    };
    WorldSpec::decode(&record).map_err(Status::failed_precondition)
}

pub async fn cluster_view(store: &dyn Store) -> Result<ClusterView, Status> {
    let Response::NodeList(node_list) = ask(store, Request::NodeList).await? else {
        return Err(unexpected_response());
    };
    let mut cluster_view = ClusterView::default();
    cluster_view.handle_node_list((0, 0), node_list);
    Ok(cluster_view)
}

pub fn nodes(cluster_view: &ClusterView) -> Vec<NodeSummary> {
    let running = |node: &NodeReport, partitions: bool| {
        let zones = node.zones.iter().filter(|zone| zone.epoch > 0);
        zones.filter(|zone| ZoneId(zone.zone).partition().is_some() == partitions).count() as u32
    };
    let summary = |node: &NodeReport| NodeSummary {
        address: node.address.clone(),
        zones: running(node, false),
        partitions: running(node, true),
        players: node.zones.iter().map(|zone| u64::from(zone.players)).sum(),
        draining: node.draining,
    };
    cluster_view.nodes().values().map(summary).collect()
}

pub fn zones(wanted: impl Iterator<Item = ZoneId>, cluster_view: &ClusterView) -> Vec<ZoneSummary> {
    let unowned = |zone| (zone, ZoneSummary { zone: cell(zone), ..ZoneSummary::default() });
    let mut zones: BTreeMap<_, _> = wanted.map(unowned).collect();
    for node in cluster_view.nodes().values() {
        for report in &node.zones {
            if let Some(zone) = zones.get_mut(&ZoneId(report.zone))
                && report.epoch > zone.epoch
            {
                (zone.node, zone.epoch) = (node.address.clone(), report.epoch);
                (zone.players, zone.tick_us) = (report.players, report.load_us);
                zone.pinned = report.pinned;
            }
        }
    }
    zones.into_values().collect()
}
