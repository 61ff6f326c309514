//! Quest, played through real clients on two zones, each on a node of its own.

mod abuse;
mod auctions;
mod chat;
mod economy;
mod erasure;
mod fighting;
mod friends;
mod groups;
mod guild_chat;
mod hooks;
mod items;
mod lake;
mod moving;
mod names;
mod places;
mod returns;
mod stealth;
mod storm;
mod upgrade;
mod world;

use std::time::Duration;

use quest::{Bag, DONE, Event, Group, Item, Kind, Order, Quest};
use zoneweave::{Entity, EntityId, Name, PlayerId, ZoneId};
use zoneweave_client::ClientEvent;
use zoneweave_testkit::{ClientId, Plan};

type Cluster = zoneweave_testkit::Cluster<Quest>;
type Harness = zoneweave_testkit::Harness<Quest>;

const SECOND: Duration = Duration::from_secs(1);
const WEST: ZoneId = ZoneId::at(0, 0);
const EAST: ZoneId = ZoneId::at(1, 0);

/// The border is at x = 128 m. The west's wolf lives at 120,122 and its chest is at 127,100.
/// On the border are the gate at y = 68 m, the ferry's moorings at 61 and 33, and the dragon's crag at 12.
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

fn private(cluster: &Cluster, id: ClientId) -> &Bag {
    cluster.client(id).me().unwrap().private
}

fn player(cluster: &Cluster, id: ClientId) -> PlayerId {
    cluster.client(id).me().unwrap().id.player().unwrap()
}

/// Players 1 and up, far from the wolves, by turns in the west and the east.
fn heroes<const N: usize>(cluster: &mut Cluster) -> [ClientId; N] {
    std::array::from_fn(|n| join(cluster, n as u64 + 1, (20 + 200 * (n as i32 % 2), 20)))
}

/// Has the first found a group, and the others join it.
fn gather(cluster: &mut Cluster, group: Group, ids: &[ClientId]) -> Name {
    let found = match group {
        Group::Guild => Order::FoundGuild("Oak".into()),
        Group::Party => Order::FormParty,
    };
    assert_eq!(cluster.command(ids[0], &found), DONE);
    cluster.run(SECOND / 4);
    let claims = private(cluster, ids[0]).claims.clone();
    let name = if group == Group::Guild { claims.guild } else { claims.party }.unwrap();
    for &id in &ids[1..] {
        assert_eq!(cluster.command(ids[0], &Order::Invite(group, player(cluster, id))), DONE);
        assert_eq!(cluster.command(id, &Order::Join(name.clone())), DONE);
    }
    name
}

/// What a client has been sent by the named entities that it follows.
fn published(cluster: &mut Cluster, id: ClientId) -> Vec<Event> {
    let events = cluster.events(id).into_iter().filter_map(|event| match event {
        ClientEvent::Published { event, .. } => Some(event),
        ClientEvent::PublishedMissed(name) => panic!("{id:?} missed events of {name}"),
        _ => None,
    });
    events.collect()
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

/// The one entity of a kind.
fn the(cluster: &Cluster, kind: Kind) -> &Entity<Quest> {
    let all = cluster.entities().into_iter().map(|(_, it)| it);
    let found: Vec<_> = all.filter(|it| it.public().kind == kind).collect();
    assert_eq!(found.len(), 1, "{kind:?}");
    found[0]
}

fn crash(cluster: &mut Cluster, zone: ZoneId) {
    cluster.kill(cluster.node_of(zone).unwrap());
}
