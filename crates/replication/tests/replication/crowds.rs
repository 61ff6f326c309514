//! A crowd in one spot costs in proportion to its size, and hides nobody.

use zoneweave::internal::{EntityIdExt, Epoch};
use zoneweave::{Body, EntityId, Login, PlayerId, Vec3, ZoneId};
use zoneweave_wire::MAX_VIEW;

use crate::rig::{Client, Server};
use crate::yard::{Act, Public, at};

const CROWD: u64 = 40_000;

fn spawn_all(server: &mut Server, count: u64, pos: Vec3) -> Vec<EntityId> {
    let maker = server.players[0];
    server.tick(|world| {
        (0..count)
            .filter_map(|_| world.command(maker, Act::Spawn(pos, vec![])).unwrap().unwrap())
            .collect()
    })
}

/// Runs a step, and requires that it looks at no more than two entities for each entity and viewer.
#[track_caller]
fn assert_linear<T>(server: &mut Server, step: impl FnOnce(&mut Server) -> T) -> T {
    let before = server.replicator.search_work();
    let outcome = step(server);
    let work = server.replicator.search_work() - before;
    assert!(work <= 2 * CROWD * server.players.len() as u64, "it looked at {work} entities");
    outcome
}

#[test]
fn a_crowd_that_spawns_moves_talks_and_despawns_all_at_once_costs_linear_work() {
    for (viewers, pos, seen) in
        [(1, at(5, 5), 0), (1, at(101, 100), CROWD), (4, at(101, 100), CROWD)]
    {
        let mut server = Server::new(viewers, 100);
        let ids = assert_linear(&mut server, |server| spawn_all(server, CROWD, pos));
        assert_eq!(server.replicator.visible() as u64, viewers * (viewers + seen));
        assert!(server.replicator.search_work() >= viewers * seen, "the work is counted");
        let all = |server: &mut Server, act: Act| {
            server.tick(|world| ids.iter().for_each(|id| _ = world.command(*id, act.clone())));
        };
        assert_linear(&mut server, |server| all(server, Act::Teleport(pos + at(3, 0))));
        server.emitted = ids.iter().map(|id| (*id, 1)).collect();
        assert_linear(&mut server, |server| server.tick(|_| {}));
        assert_linear(&mut server, |server| all(server, Act::Despawn));
        assert_eq!(server.replicator.visible() as u64, viewers * viewers);
    }
}

#[test]
fn a_crowd_of_ghosts_costs_linear_work() {
    let mut server = Server::new(1, 100);
    let body = Body::new(at(101, 100), Vec3::ZERO);
    let slots: Vec<_> = assert_linear(&mut server, |server| {
        server.tick(|world| {
            let (tick, public_world) = (world.tick() - 1, world.public_world_mut());
            let id = |n| EntityId::from_parts(ZoneId(1), Epoch(1), n);
            (0..CROWD)
                .map(|n| public_world.show(id(n), false, tick, body, &Public::default()))
                .collect()
        })
    });
    assert_eq!(server.replicator.visible() as u64, 1 + CROWD);
    assert_linear(&mut server, |server| {
        server.tick(|world| slots.iter().for_each(|slot| world.public_world_mut().remove(*slot)));
    });
}

#[test]
fn a_full_view_still_takes_a_player_and_fills_up_again_as_others_go() {
    let (mut server, mut client) = (Server::new(1, 100), Client::new());
    let crowd = spawn_all(&mut server, MAX_VIEW as u64, at(130, 100));
    let late = server.spawn(at(101, 100), vec![]);
    server.tick(|world| {
        let player = world.create(&Login::new(PlayerId(2), "", ""));
        world.admit(player, true, 0);
    });
    assert!(server.exchange(&mut client, 1100).written.crowded_out);
    assert!(client.public(PlayerId(2).into()).is_some() && client.public(late).is_none());

    server.tick(|world| crowd.iter().for_each(|id| _ = world.command(*id, Act::Despawn)));
    server.idle(&mut client, 3);
    assert!(client.public(late).is_some());
    assert_eq!(client.mirror.entities().count(), 3);
}

#[test]
fn a_crowd_that_goes_all_at_once_leaves_room_for_other_updates() {
    let (mut server, mut client) = (Server::new(1, 100), Client::new());
    let (friend, crowd) =
        (server.spawn(at(101, 100), vec![]), spawn_all(&mut server, 4000, at(120, 100)));
    server.exchange(&mut client, usize::MAX);
    server.tick(|world| crowd.iter().for_each(|id| _ = world.command(*id, Act::Despawn)));
    for step in 1..=30 {
        server.act(friend, Act::Health(step));
        server.exchange(&mut client, 200);
        assert!(client.public(friend).unwrap().health.0 >= step - 1, "at step {step}");
    }
    assert_eq!(client.mirror.entities().count(), 2);
}
