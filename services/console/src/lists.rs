//! The listings that come from the store alone: nodes, zones and quarantined entities.

use std::collections::BTreeMap;

use tonic::Status;
use zoneweave::{EntityId, Layout, ZoneId};
use zoneweave_cluster::{ClusterView, WorldSpec, quarantine_key, quarantined_entity, records};
use zoneweave_proto::{Cell, NodeReport, NodeSummary, QuarantinedEntity, ZoneSummary};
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

pub async fn layout(store: &dyn Store) -> Result<Layout, Status> {
    Ok(world(store).await?.info.layout())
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
    let summary = |node: &NodeReport| NodeSummary {
        address: node.address.clone(),
        zones: node.zones.iter().filter(|zone| zone.epoch > 0).count() as u32,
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

pub async fn quarantined(store: &dyn Store) -> Result<Vec<QuarantinedEntity>, Status> {
    let mut entities = Vec::new();
    for zone in layout(store).await?.zones() {
        let Response::Cold(records) = ask(store, Request::ScanCold(zone)).await? else {
            return Err(unexpected_response());
        };
        let ids = records.iter().filter_map(|(_, record)| quarantined_entity(record));
        entities
            .extend(ids.map(|id| QuarantinedEntity { entity: id.to_string(), zone: cell(zone) }));
    }
    Ok(entities)
}

/// The zone that holds an entity in quarantine.
pub async fn quarantine_zone(store: &dyn Store, id: EntityId) -> Result<ZoneId, Status> {
    for zone in layout(store).await?.zones() {
        let found = ask(store, Request::ReadCold(zone, vec![quarantine_key(id)])).await?;
        if matches!(found, Response::Records(records) if records.iter().any(Option::is_some)) {
            return Ok(zone);
        }
    }
    Err(Status::not_found(format!("{id} is not quarantined")))
}
