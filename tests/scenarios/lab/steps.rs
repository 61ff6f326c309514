//! Set-ups, waits and assertions for a cluster that runs the lab.

use std::collections::BTreeSet;
use std::time::Duration;

use zoneweave::{Entity, EntityId, Game, Login, PlayerId, ZoneId};
use zoneweave_client::{ClientEvent, Status};
use zoneweave_sim::internals::*;
use zoneweave_testkit::{ClientId, Cluster, Plan, ProcessId};

use crate::lab::*;

pub const WEST: ZoneId = ZoneId::at(0, 0);
pub const EAST: ZoneId = ZoneId::at(1, 0);

/// Two zones, on a node each, with the border at 256 m.
pub fn two_zones() -> Plan {
    Plan::new().zones(2, 1).nodes(2)
}

pub fn id(player: u64) -> EntityId {
    PlayerId(player).into()
}

pub fn body(cluster: &Cluster<Lab>, player: u64) -> &Entity<Lab> {
    cluster.entity(id(player)).expect("a body in the world").1
}

pub fn host<G: Game>(cluster: &Cluster<G>, zone: ZoneId) -> ProcessId {
    cluster.node_of(zone).expect("a zone that is running")
}

/// Starts a login, without waiting for it.
pub fn dial<G: Game>(cluster: &mut Cluster<G>, player: u64, data: &str) -> ClientId {
    cluster.connect_as(&Login::new(PlayerId(player), "somebody", data))
}

/// Joins, and waits until the player has settled in the zone under them.
pub fn settle(cluster: &mut Cluster<Lab>, player: u64, position: &str) -> ClientId {
    let client = cluster.join(player, position);
    cluster.run(secs(1));
    cluster.events(client);
    client
}

/// Players who walk to and fro over the border at 256 m, each at their own pace.
pub fn commuters(cluster: &mut Cluster<Lab>, count: u64, depth_m: u64) -> Vec<ClientId> {
    let commuter = |n| {
        let client = dial(cluster, 100 + n, &format!("256,{}", 10 + n * (depth_m - 20) / count));
        let (reach_mm, mut x) = (3000 + 200 * n as i32, 1);
        cluster.script(client, move |sight| {
            if (sight.me.body.pos.x - 256_000) * i32::from(x) > reach_mm {
                x = -x;
            }
            Input { x, y: 0, pulse: false }
        });
        client
    };
    let clients = (0..count).map(commuter).collect();
    cluster.run(secs(3));
    clients
}

/// Runs until something is true, and returns how long that took.
#[track_caller]
pub fn wait<G: Game>(
    cluster: &mut Cluster<G>,
    limit: Duration,
    done: impl FnMut(&mut Cluster<G>) -> bool,
) -> Duration {
    let start = cluster.now();
    assert!(cluster.run_until(limit, done), "not within {limit:?}: {:?}", cluster.counts());
    cluster.now() - start
}

pub fn is_playing(cluster: &Cluster<Lab>, client: ClientId) -> bool {
    cluster.client(client).status() == Status::Playing
}

/// Requires that all are playing, and that none has gone as long as `limit` without a snapshot.
#[track_caller]
pub fn assert_stall_under(cluster: &Cluster<Lab>, clients: &[ClientId], limit: Duration) {
    for client in clients {
        assert_eq!(cluster.client(*client).status(), Status::Playing);
    }
    let stall = clients.iter().map(|client| cluster.client(*client).stats().longest_stall).max();
    println!("longest stall: {stall:?}");
    assert!(stall.unwrap() < limit, "a stall of {stall:?}");
}

/// Requires that the store has so many players, with one body each and every item once.
#[track_caller]
pub fn assert_conserved(cluster: &mut Cluster<Lab>, players: u64) {
    let audit = cluster.audit();
    assert!(audit.is_clean(), "{audit:?}");
    assert_eq!(audit.players(), players);
    let copies: Vec<_> = audit.totals().iter().map(|(_, copies)| copies).collect();
    assert_eq!(copies, vec![1; (players * ITEMS_EACH) as usize], "{audit:?}");
    let live: Vec<_> = cluster.entities().iter().map(|(_, entity)| entity.id()).collect();
    assert_eq!(live.len(), BTreeSet::from_iter(&live).len(), "two zones run one entity");
}

/// A player's private state as the store has it.
pub fn saved(cluster: &mut Cluster<Lab>, player: u64) -> Private {
    let mut found = None;
    cluster.audit_with(|entity| {
        if entity.id() == id(player) {
            found = Some(entity.private().clone());
        }
    });
    found.expect("a saved body")
}

pub fn replies(events: &[ClientEvent<Lab>]) -> usize {
    events.iter().filter(|event| matches!(event, ClientEvent::Reply(..))).count()
}

/// How many delta resumes and how many full ones a client has made.
pub fn resumes(cluster: &Cluster<Lab>, client: ClientId) -> (u64, u64) {
    let stats = cluster.client(client).stats();
    (stats.resumes_delta, stats.resumes_full)
}
