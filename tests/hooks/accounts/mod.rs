//! Logins that the game judges, bans, gifts and erasure.

mod bans;
mod club;
mod erasure;
mod gifts;
mod logins;

use zoneweave::{Login, PlayerId};
use zoneweave_client::{DisconnectReason, Status};
use zoneweave_testkit::{ClientId, Cluster, Faults};

use self::club::{Act, Book, Club};
use crate::puppet::{ms, secs, two_zones};

type World = Cluster<Club>;

const ANN: PlayerId = PlayerId(7);
const NAME: &str = "Annunziata";

fn world() -> World {
    World::new(two_zones().partitions(1))
}

fn ann() -> Login {
    Login::new(ANN, NAME, "100")
}

fn storm() -> Faults {
    let mut faults = Faults::default();
    (faults.loss, faults.duplication, faults.store_timeout) = (50, 50, 50);
    (faults.delay, faults.longest_delay) = (50, ms(400));
    faults
}

/// Logs a player in, and runs until they are in the world and stored.
#[track_caller]
fn enter(world: &mut World, login: &Login) -> ClientId {
    let client = world.connect_as(login);
    let is_in = world.run_until(secs(20), |world| world.client(client).me().is_some());
    assert!(is_in, "{:?}", world.client(client).status());
    world.run(ms(600));
    client
}

/// Runs until a client is disconnected, and gives the reason and its text.
#[track_caller]
fn ending(world: &mut World, client: ClientId) -> (DisconnectReason, String) {
    _ = world.run_until(secs(10), |world| {
        matches!(world.client(client).status(), Status::Disconnected(_))
    });
    match world.client(client).status() {
        Status::Disconnected(why) => {
            (why, world.client(client).disconnect_text().unwrap_or("").into())
        }
        status => panic!("the client is {status:?}"),
    }
}

#[track_caller]
fn refusal(world: &mut World, login: &Login) -> (DisconnectReason, String) {
    let client = world.connect_as(login);
    ending(world, client)
}

/// Ann's book as the store has it, in a world whose audit is clean.
#[track_caller]
fn book(world: &mut World) -> Option<Book> {
    let mut book = None;
    let audit = world.audit_with(|entity| {
        if entity.id() == ANN.into() {
            book = Some(entity.hidden().clone());
        }
    });
    assert!(audit.is_clean(), "{audit:?}");
    book
}

#[track_caller]
fn log(world: &mut World) -> Vec<String> {
    world.run(ms(600));
    book(world).expect("Ann has a body").log
}

fn go_inside(world: &mut World, client: ClientId) {
    world.command(client, &Act::Enter);
    assert!(world.run_until(secs(5), |world| world.client(client).visit().is_some()));
    world.run(ms(300));
}

/// Has a client run to and fro over the border.
fn pace(world: &mut World, client: ClientId) {
    world.command(client, &Act::Warp(255));
    let mut east = 600;
    world.script(client, move |sight| {
        match sight.me.body.pos.x {
            ..252_000 => east = 600,
            260_000.. => east = -600,
            _ => {}
        }
        east
    });
}

fn crash_all(world: &mut World) {
    for node in world.nodes() {
        world.kill(node);
        world.add_node();
    }
}
