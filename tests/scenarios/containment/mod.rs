//! A player or an entity that passes a limit harms only itself.

pub mod game;
mod hangs;
mod quotas;
mod spawns;
mod values;

use zoneweave::{EntityId, Mode, PlayerId, ZoneId};
use zoneweave_client::{ClientEvent, CommandFailure, Status};
use zoneweave_testkit::{ClientId, Cluster, Plan};

use self::game::{Act, COINS, Reckless, Reply};
use crate::lab::{ms, secs};

type World = Cluster<Reckless>;

const WEST: ZoneId = ZoneId::at(0, 0);

pub fn player(number: u64) -> EntityId {
    PlayerId(number).into()
}

pub fn nothing() -> Box<Act> {
    Act::All(Vec::new()).into()
}

/// The border is 128 m east.
fn plan() -> Plan {
    Plan::new().zones(2, 1).zone_size(128).nodes(2)
}

/// Player 1 makes trouble in the west. Players 2 and 3 look on, from the west and from the east.
fn three_players(plan: Plan) -> (World, [ClientId; 3]) {
    let mut world = Cluster::new(plan);
    let clients = [(1, "120"), (2, "110"), (3, "140")].map(|(n, metres)| world.join(n, metres));
    world.run(ms(500));
    (world, clients)
}

fn enter(world: &mut World, client: ClientId, mode: Mode) {
    world.command(client, &Act::Enter(mode));
    assert!(world.run_until(secs(3), |world| world.client(client).visit().is_some()));
}

fn has_note(world: &World, number: u64, note: u32) -> bool {
    world.entity(player(number)).is_some_and(|(_, me)| me.private().notes.contains(&note))
}

/// Gives a command, and runs until it is answered or has failed.
fn attempt(world: &mut World, client: ClientId, act: Act) -> Result<Reply, CommandFailure> {
    let (asked, mut outcome) = (world.client_mut(client).command(&act).unwrap(), None);
    let answered = world.run_until(secs(5), |world| {
        for event in world.events(client) {
            match event {
                ClientEvent::Reply(id, reply) if id == asked => outcome = Some(Ok(reply)),
                ClientEvent::Failed(id, why) if id == asked => outcome = Some(Err(why)),
                _ => {}
            }
        }
        outcome.is_some()
    });
    assert!(answered, "{:?}", world.client(client).status());
    outcome.unwrap()
}

/// Checks that a client gets snapshots, and that its command is carried out and shown.
#[track_caller]
fn assert_plays(world: &mut World, client: ClientId) {
    let note = world.now().as_millis() as u32;
    assert_eq!(attempt(world, client, Act::Note(note)), Ok(Reply::Done));
    world.run(ms(200));
    let client = world.client(client);
    assert_eq!((client.status(), client.stats().hash_mismatches), (Status::Playing, 0));
    assert_eq!(client.me().unwrap().private.notes.last(), Some(&note));
}

/// Moves every zone to a new node, which has to read what was stored.
fn deploy(world: &mut World) {
    let (old, new) = (world.nodes(), world.add_node());
    old.into_iter().for_each(|node| world.drain(node));
    assert!(world.run_until(secs(10), |world| world.nodes() == [new]));
    world.run(secs(1));
    assert_eq!(world.node_of(WEST), Some(new));
}

#[track_caller]
fn assert_coins_conserved(world: &mut World) {
    let audit = world.audit();
    assert!(audit.is_clean(), "{audit:?}");
    assert_eq!(audit.totals().get("coins"), audit.players() as i64 * i64::from(COINS));
}
