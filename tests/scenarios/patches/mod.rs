//! Nodes and clients of several releases of one game, side by side.

pub mod game;
mod links;
mod neighbours;
mod rollouts;

use std::time::Duration;

use zoneweave::{EntityId, Game, Vec3, ZoneId};
use zoneweave_client::{ClientEvent, Status};
use zoneweave_proto::admin_request::Kind;
use zoneweave_sim::internals::*;
use zoneweave_testkit::{ClientId, Cluster, Plan, ProcessId};

pub const WEST: ZoneId = ZoneId::at(0, 0);
pub const EAST: ZoneId = ZoneId::at(1, 0);

/// Two zones and one partition on one node, with the border at 64 m.
pub fn plan() -> Plan {
    Plan::new().zones(2, 1).zone_size(64).partitions(1)
}

pub fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

pub fn at(x_m: i32, y_m: i32) -> Vec3 {
    Vec3::new(x_m * 1000, y_m * 1000, 0)
}

/// Moves a zone to a node, where balancing leaves it.
#[track_caller]
pub fn place<G: Game>(cluster: &mut Cluster<G>, zone: ZoneId, node: ProcessId) {
    assert!(cluster.run_until(secs(10), |cluster| cluster.is_ready(node)));
    let call = cluster.admin(zone, None, Kind::MoveTo(node.address()));
    assert!(cluster.run_until(secs(10), |cluster| cluster.admin_result(call).is_some()));
    assert!(cluster.admin_result(call).unwrap().is_ok(), "{:?}", cluster.admin_result(call));
}

/// Adds a node of another build, and gives it these zones. All others stay on the first node.
pub fn split<Old: Game, New: Game>(cluster: &mut Cluster<Old>, moved: &[ZoneId]) -> ProcessId {
    let old = cluster.nodes()[0];
    for zone in cluster.sim().zones().into_iter().filter(|zone| !moved.contains(zone)) {
        place(cluster, zone, old);
    }
    let new = cluster.as_build::<New>().add_node();
    moved.iter().for_each(|zone| place(cluster, *zone, new));
    cluster.run(secs(1));
    new
}

/// Has the backend give an entity a command, and returns the reply.
#[track_caller]
pub fn order<G: Game>(cluster: &mut Cluster<G>, to: EntityId, command: G::Command) -> G::Reply {
    let call = cluster.backend_command(to, &format!("{:?}", cluster.now()), &command);
    assert!(cluster.run_until(secs(5), |cluster| cluster.backend_reply(call).is_some()));
    cluster.backend_reply(call).unwrap().unwrap()
}

/// Runs for a second, and takes the events of entities in view.
pub fn sounds<G: Game>(cluster: &mut Cluster<G>, client: ClientId) -> Vec<G::Event> {
    cluster.run(secs(1));
    let sound = |event| match event {
        ClientEvent::Event { event, .. } => Some(event),
        _ => None,
    };
    cluster.events(client).into_iter().filter_map(sound).collect()
}

/// Requires that clients of any build play, have had no desync, and never went `limit` without a snapshot.
#[track_caller]
pub fn assert_undisturbed<G: Game>(cluster: &Cluster<G>, clients: &[ClientId], limit: Duration) {
    for client in clients.iter().map(|id| cluster.sim().client(*id)) {
        let stats = client.stats();
        assert_eq!((client.status(), stats.hash_mismatches), (Status::Playing, 0));
        assert!(stats.longest_stall < limit, "a stall of {:?}", stats.longest_stall);
    }
}
