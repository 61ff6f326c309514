//! What replication costs, in counts of encodings, allocations and bytes.

use zoneweave::{EntityId, Vec3};
use zoneweave_engine::{Delivery, Letter};
use zoneweave_wire::Ack;

use crate::rig::{Client, Server};
use crate::yard::{Act, DELTAS, at};

/// Writes a viewer's tick, and has it acknowledged at once or lost.
fn serve(server: &mut Server, viewer: usize, arrives: bool) {
    let mut ack = Ack { earlier: u32::MAX, ..Ack::default() };
    server.write_to(viewer, 1100, |number, _| ack.number = number);
    if arrives {
        server.replicator.handle_ack(viewer, &ack);
    }
}

#[test]
fn a_delta_is_encoded_once_for_each_baseline_however_many_share_it() {
    let mut server = Server::new(40, 100);
    let id = server.spawn(at(101, 100), vec![]);
    (0..40).for_each(|viewer| serve(&mut server, viewer, true));

    server.act(id, Act::Health(1));
    (0..40).for_each(|viewer| serve(&mut server, viewer, viewer % 2 == 0));
    assert_eq!(DELTAS.take(), 1);

    server.act(id, Act::Health(2));
    (0..40).for_each(|viewer| serve(&mut server, viewer, true));
    assert_eq!(DELTAS.take(), 2);
}

#[test]
fn a_busy_world_in_steady_state_allocates_nothing_per_entity_or_tick() {
    let mut server = Server::new(10, 100);
    let mut ids: Vec<EntityId> =
        (0..300).map(|n| server.spawn(at(50 + n % 20 * 5, 60 + n / 20 * 5), vec![1, 2])).collect();
    ids.extend(&server.players);
    // All walk to and fro, in and out of view, and change their state on every tick.
    let mut run = |ticks: i32| {
        for step in 0..ticks {
            let vel = Vec3::new(if step % 40 < 20 { 500 } else { -500 }, 0, 0);
            server.tick(|world| {
                for (id, way) in ids.iter().zip([1, -1].into_iter().cycle()) {
                    // By mail, since a command keeps a copy of what it changes.
                    for mail in [Act::Drift(vel * way), Act::Health(step)] {
                        let letter = Letter { to: *id, from: *id, mail, delivery: Delivery::Sent };
                        assert_eq!(world.deliver(letter), None);
                    }
                }
            });
            (0..10).for_each(|viewer| serve(&mut server, viewer, step % 4 != 0));
        }
    };
    let warming = allocation_counter::measure(|| run(1200)).count_total;
    let steady = allocation_counter::measure(|| run(200)).count_total;
    assert!(warming > 1000, "the counter saw only {warming} allocations");
    // Now and then a reused buffer still meets a new high.
    assert!(steady < 20, "{steady} allocations for 310 entities and 10 viewers in 200 ticks");
}

#[test]
fn steady_motion_costs_no_bytes() {
    let (mut server, mut client) = (Server::new(1, 1100), Client::new());
    let mut quiet_bytes = |server: &mut Server| {
        server.idle(&mut client, 3);
        server.tick(|_| {});
        server.exchange(&mut client, 1100).datagrams.concat().len()
    };
    let alone = quiet_bytes(&mut server);
    for _ in 0..50 {
        let id = server.spawn(at(100, 100), vec![]);
        server.act(id, Act::Drift(Vec3::new(100, -70, 3)));
    }
    assert_eq!(quiet_bytes(&mut server), alone);
    assert_eq!(client.mirror.entities().count(), 51);
}
