//! Quest, played through real clients on two zones, each on a node of its own.

mod chat;
mod fighting;
mod items;
mod moving;
mod stealth;
mod storm;

use std::time::Duration;

use quest::{Event, Item, Kind, Quest};
use zoneweave::{EntityId, ZoneId};
use zoneweave_client::ClientEvent;
use zoneweave_testkit::{ClientId, Plan};

type Cluster = zoneweave_testkit::Cluster<Quest>;

const SECOND: Duration = Duration::from_secs(1);
const WEST: ZoneId = ZoneId::at(0, 0);
const EAST: ZoneId = ZoneId::at(1, 0);

/// The border is at x = 128 m. The west's wolf lives at 120,122 and its chest is at 127,100.
fn plan() -> Plan {
    Plan::new().zones(2, 1).zone_size(128).nodes(2).check_determinism()
}

/// Logs a player in at a spot, in metres, and lets their client settle.
fn join(cluster: &mut Cluster, player: u64, (x, y): (i32, i32)) -> ClientId {
    let id = cluster.join(player, &format!("{},{}", x * 1000, y * 1000));
    cluster.run(SECOND);
    id
}

fn bag(cluster: &Cluster, id: ClientId) -> Vec<&str> {
    cluster.client(id).me().unwrap().private.items.iter().map(|item| &*item.name).collect()
}

fn plain(name: &str) -> Item {
    Item::new(name, &[])
}

/// The game's events that a client gets within a second, but for arrivals.
fn heard(cluster: &mut Cluster, id: ClientId) -> Vec<Event> {
    cluster.run(SECOND);
    let events = cluster.events(id).into_iter().filter_map(|event| match event {
        ClientEvent::Event { event, .. } if event != Event::Arrived => Some(event),
        _ => None,
    });
    events.collect()
}

fn west_wolf(cluster: &Cluster) -> EntityId {
    let mut entities = cluster.entities().into_iter();
    entities.find(|(zone, it)| *zone == WEST && it.public().kind == Kind::Monster).unwrap().1.id()
}

fn crash(cluster: &mut Cluster, zone: ZoneId) {
    cluster.kill(cluster.node_of(zone).unwrap());
}
