//! A budget is kept, the nearest are served most, and nothing starves.

use zoneweave::{EntityId, Rng, Vec3};

use crate::rig::{Client, Server};
use crate::yard::{Act, BOSS, at, noise};

const TICKS: i32 = 400;

/// Every entity, the viewer's own too, changes on every tick. The others stand in a row, nearest
/// first, and have a list of this length replaced. Returns the most ticks that each was out of date.
fn longest_waits(count: i32, list_bytes: u32, budget_bytes: usize) -> Vec<i32> {
    let (mut server, mut client, rng) = (Server::new(1, 100), Client::new(), &mut Rng::new(1));
    let me = server.players[0];
    let ids: Vec<EntityId> =
        (0..count).map(|n| server.spawn(at(100 + n * 39 / count, 100), vec![])).collect();
    let (mut waits, mut bytes) = (vec![0; ids.len()], 0);
    for step in 1..=TICKS {
        server.tick(|world| {
            world.command(me, Act::Health(step));
            for id in &ids {
                world.command(*id, Act::Health(step));
                world.command(*id, Act::List(noise(rng, list_bytes)));
            }
        });
        let sent = server.exchange(&mut client, budget_bytes);
        bytes += sent.datagrams.iter().map(Vec::len).sum::<usize>();
        assert!(sent.written.reliable_batch.bodies.is_empty());
        for (wait, id) in waits.iter_mut().zip(&ids) {
            *wait = (step - client.public(*id).map_or(0, |public| public.health.0)).max(*wait);
        }
    }
    // A datagram is padded to a whole byte.
    assert!(bytes <= (budget_bytes + 1) * TICKS as usize + 1100, "{bytes} bytes were sent");
    waits
}

#[test]
fn in_a_crowd_the_nearest_are_freshest_and_the_farthest_still_move() {
    let waits = longest_waits(200, 0, 200);
    assert!(waits[0] * 4 < waits[199], "{waits:?}");
    assert!(waits.iter().all(|wait| *wait < 60), "{waits:?}");
}

#[test]
fn among_thousands_the_nearest_and_a_far_boss_stay_fresh_and_none_starves() {
    let (mut server, mut client) = (Server::new(1, 100), Client::new());
    let me = server.players[0];
    let ids: Vec<EntityId> = server.tick(|world| {
        let list = |n| if n == 2999 { BOSS.to_vec() } else { vec![] };
        let spawn = |n| Act::Spawn(at(100, 100) + Vec3::new(n * 13, 0, 0), list(n));
        (0..3000).filter_map(|n| world.command(me, spawn(n)).unwrap().unwrap()).collect()
    });
    let mut waits = vec![0; ids.len()];
    for step in 1..=TICKS {
        server.tick(|world| ids.iter().for_each(|id| _ = world.command(*id, Act::Health(step))));
        server.exchange(&mut client, 1100);
        // By then the view has filled.
        if step > 150 {
            assert_eq!(client.mirror.entities().count(), 1 + ids.len());
            for (_, id, history) in client.mirror.entities() {
                let Ok(index) = ids.binary_search(&id) else { continue };
                waits[index] = (step - history.latest().state.health.0).max(waits[index]);
            }
        }
    }
    assert!(waits[..50].iter().chain(&waits[2999..]).all(|wait| *wait < 3), "{waits:?}");
    assert!(waits.iter().all(|wait| *wait < 90) && waits[2998] > 10, "{waits:?}");
}

#[test]
fn among_thousands_a_slow_link_gets_everyone_in_the_end_and_each_removal_at_once() {
    let (mut server, mut client) = (Server::new(1, 100), Client::new());
    let me = server.players[0];
    let mut ids: Vec<EntityId> = server.tick(|world| {
        let spawn = |n| Act::Spawn(at(100, 100) + Vec3::new(n * 13, 0, 0), vec![]);
        (0..3000).filter_map(|n| world.command(me, spawn(n)).unwrap().unwrap()).collect()
    });
    for step in 1..=1500 {
        server.tick(|world| {
            if step > 1460 {
                _ = world.command(ids.pop().unwrap(), Act::Despawn);
            }
            ids.iter().for_each(|id| _ = world.command(*id, Act::Health(step)));
        });
        server.exchange(&mut client, 100);
        if step >= 1460 {
            assert_eq!(client.mirror.entities().count(), 1 + ids.len(), "at step {step}");
        }
    }
}

#[test]
fn a_record_larger_than_the_budget_is_not_shut_out() {
    let waits = longest_waits(2, 100, 60);
    assert!(waits.iter().all(|wait| *wait < 100), "{waits:?}");
}

#[test]
fn records_that_pack_badly_into_datagrams_do_not_starve_the_last_net_id() {
    for (count, list_bytes) in [(5, 270), (5, 290), (9, 270), (7, 200)] {
        let waits = longest_waits(count, list_bytes, 2200);
        assert!(waits.iter().all(|wait| *wait < 30), "{waits:?}");
    }
}
