//! Named entities: their mail, their rest and their timers, replies that wait, and presence.

mod cost;
mod dormancy;
mod filling;
mod hostile;
mod making;
mod posts;
mod presence;
mod replies;
mod resting;
mod spawns;
mod tells;

use std::time::Duration;

use zoneweave::internal::WorldInfoExt;
use zoneweave::{EntityId, Instance, Mode, Name, PlayerId, Tick, ZoneId};
use zoneweave_client::{ClientEvent, CommandFailure};
use zoneweave_cluster::Count;
use zoneweave_proto::AdminResult;
use zoneweave_proto::admin_request::Kind;
use zoneweave_sim::internals::*;
use zoneweave_store::{Request, Response};
use zoneweave_testkit::{ClientId, Cluster, Plan};

use crate::lab::named::*;
use crate::lab::named_steps::*;
use crate::lab::steps::{EAST, WEST, host, id, two_zones, wait};
use crate::lab::{Life, at, ms, secs};

type World = Cluster<NamedLab>;
type Outcome = Result<Reply, CommandFailure>;

/// An entity that nothing has used for this long is resting.
const REST: Duration = Duration::from_secs(14);

fn plan() -> Plan {
    two_zones().frame_rate(30)
}

/// Player 1 stands in the west.
fn start(plan: Plan) -> (World, ClientId) {
    let mut world = Cluster::new(plan);
    let client = world.join(1, "100,100");
    (world, client)
}

/// Gives a command, without waiting for its answer.
fn give(world: &mut World, client: ClientId, act: Act) {
    world.client_mut(client).command(&act).unwrap();
}

/// What a client has been told of its commands. It uses up the client's events.
fn outcomes(world: &mut World, client: ClientId) -> Vec<Outcome> {
    let outcome = |event| match event {
        ClientEvent::Reply(_, reply) => Some(Ok(reply)),
        ClientEvent::Failed(_, why) => Some(Err(why)),
        _ => None,
    };
    world.events(client).into_iter().filter_map(outcome).collect()
}

/// Runs until a client has been told of at least so many commands.
#[track_caller]
fn await_outcomes(world: &mut World, client: ClientId, count: usize) -> Vec<Outcome> {
    let mut told = Vec::new();
    wait(world, secs(20), |world| {
        told.extend(outcomes(world, client));
        told.len() >= count
    });
    told
}

/// An entity that is in a zone, or awake.
#[track_caller]
fn live(world: &World, id: impl Into<EntityId>) -> Saved {
    Saved::of(world.entity(id).expect("an entity that is running").1)
}

/// A named entity, awake or resting.
#[track_caller]
fn named(world: &mut World, name: &Name) -> Saved {
    Saved::of(&world.named(name).expect("an entity of that name"))
}

fn tick_now(world: &mut World) -> Tick {
    let Ok(Response::NodeList(list)) = world.ask_store(Request::NodeList) else { panic!() };
    world.world().tick_at(list.clock_us)
}

/// Kills the node of a zone, and starts another.
fn crash(world: &mut World, zone: ZoneId) {
    world.kill(host(world, zone));
    world.add_node();
}

/// Moves every zone and partition to a new node.
fn deploy(world: &mut World) {
    let (old, new) = (world.nodes(), world.add_node());
    old.into_iter().for_each(|node| world.drain(node));
    wait(world, secs(10), |world| world.nodes() == [new]);
}

#[track_caller]
fn operate(world: &mut World, zone: ZoneId, entity: Option<EntityId>, kind: Kind) -> AdminResult {
    let call = world.admin(zone, entity, kind);
    wait(world, secs(10), |world| world.admin_result(call).is_some());
    world.admin_result(call).unwrap().clone().unwrap()
}

/// The act that takes a player into an instance.
fn enter(mode: Mode) -> Act {
    let mut recipe = Instance::new("cave", 4);
    recipe.mode = mode;
    Act::Enter(recipe)
}

/// Runs until no mail is under way.
#[track_caller]
fn await_mail(world: &mut World) {
    wait(world, secs(20), |world| world.collection_sizes()["mail"] == 0);
    world.run(ms(200));
}

fn cold_keys(world: &mut World, zone: ZoneId) -> Vec<String> {
    let Ok(Response::Cold(records)) = world.ask_store(Request::ScanCold(zone)) else { panic!() };
    records.into_iter().map(|(key, _)| key).collect()
}

fn due_entries(world: &mut World, zone: ZoneId) -> Vec<(u64, String)> {
    let answer = world.ask_store(Request::ReadDue { zone, from: 0, limit: 100 });
    let Ok(Response::Due(entries)) = answer else { panic!("{answer:?}") };
    entries
}
