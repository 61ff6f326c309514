//! Instances, matches in each mode, and recordings, in virtual time.

mod avatars;
mod duels;
mod events;
mod growth;
mod house_faults;
mod house_mail;
mod houses;
mod leftovers;
mod life;
mod matches;
mod modes;
mod rafts;
mod recordings;
mod secrets;
mod switching;

use zoneweave::{EntityId, Instance, Mode, PlayerId, Return};
use zoneweave_client::ClientEvent;
use zoneweave_sim::internals::*;
use zoneweave_testkit::{ClientId, Cluster, Plan};

use crate::lab::{Act, HOUSE_KIND, Hidden, Lab, Private, Reply, secs};

const MODES: [Mode; 3] = [Mode::State, Mode::Rollback, Mode::Lockstep];

fn recipe(name: &str, capacity: u32, mode: Mode) -> Instance {
    let mut recipe = Instance::new(name, capacity);
    recipe.mode = mode;
    recipe
}

/// A persistent instance, which is populated with a boss of 500 health.
fn house(name: &str) -> Instance {
    let mut recipe = Instance::new(name, 4);
    (recipe.kind, recipe.is_persistent) = (HOUSE_KIND, true);
    recipe.set_data(&500);
    recipe
}

fn world() -> Cluster<Lab> {
    Cluster::new(Plan::new().zones(2, 1).nodes(2).survive_panics())
}

/// Takes a player into a house, and gives its boss.
#[track_caller]
fn visit(cluster: &mut Cluster<Lab>, client: ClientId, name: &str) -> EntityId {
    go(cluster, client, Act::Enter(house(name)));
    let boss = |cluster: &Cluster<Lab>| {
        let mut others = cluster.client(client).others();
        others.find(|other| other.pos == crate::lab::at(120, 120)).map(|other| other.id)
    };
    assert!(cluster.run_until(secs(2), |cluster| boss(cluster).is_some()));
    boss(cluster).unwrap()
}

/// Takes the last player out of a house, and runs until it rests.
#[track_caller]
fn leave_to_rest(cluster: &mut Cluster<Lab>, client: ClientId) {
    cluster.command(client, &Act::Leave);
    assert_eq!(returned(cluster, client), Return::Left);
    assert_all_closed(cluster);
}

/// An entity's private state as the store has it.
#[track_caller]
fn stored(cluster: &mut Cluster<Lab>, id: EntityId) -> Private {
    let mut found = None;
    cluster.audit_with(|entity| {
        if entity.id() == id {
            found = Some(entity.private().clone());
        }
    });
    found.expect("the entity is stored")
}

fn send(to: EntityId, act: Act) -> Act {
    Act::Send(to, Box::new(act))
}

/// Gives a command that takes a player to an instance, and runs until their client is there.
#[track_caller]
fn go(cluster: &mut Cluster<Lab>, client: ClientId, act: Act) {
    assert_eq!(cluster.command(client, &act), Reply::Done);
    assert!(cluster.run_until(secs(10), |cluster| cluster.client(client).visit().is_some()));
}

/// Runs until a client is told that it is back, and gives the reason.
#[track_caller]
fn returned(cluster: &mut Cluster<Lab>, client: ClientId) -> Return {
    let mut found = None;
    let came = cluster.run_until(secs(20), |cluster| {
        found = cluster.events(client).into_iter().find_map(|event| match event {
            ClientEvent::Returned(why) => Some(why),
            _ => None,
        });
        found.is_some()
    });
    assert!(came && cluster.client(client).visit().is_none());
    found.unwrap()
}

fn hidden(cluster: &Cluster<Lab>, player: u64) -> Hidden {
    cluster.entity(PlayerId(player)).unwrap().1.hidden().clone()
}

/// Runs until every instance has gone without a trace, and requires that no item has come or gone.
#[track_caller]
fn assert_all_closed(cluster: &mut Cluster<Lab>) {
    let gone = |cluster: &mut Cluster<Lab>| {
        cluster.instances().is_empty() && cluster.collection_sizes()["instances"] == 0
    };
    assert!(cluster.run_until(secs(30), gone), "{:?}", cluster.instances());
    let audit = cluster.audit();
    assert!(audit.is_clean(), "{audit:?}");
    assert!(audit.totals().iter().all(|(_, count)| count == 1));
    assert_eq!(audit.totals().iter().count() as u64, audit.players() * crate::lab::ITEMS_EACH);
}
