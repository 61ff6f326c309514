//! Reliable messages and datagrams travel apart, so either may overtake the other.

use zoneweave::Rng;
use zoneweave_wire::MAX_RELIABLE_BYTES;

use crate::oracle::Truth;
use crate::rig::{Client, Server};
use crate::yard::{Act, at, noise};

#[test]
fn a_reliable_message_of_own_state_may_overtake_a_datagram() {
    for own in [Act::Private, Act::Predicted] {
        let (mut server, mut client) = (Server::new(1, 100), Client::new());
        server.idle(&mut client, 3);
        server.tick(|_| {});
        let slow = server.write(0, 1100).datagrams;
        server.act(server.players[0], own(vec![7; 2000]));
        client.reliable(&server.write(0, 1100).written.reliable_batch.bodies[0]);

        let (header, applied) = client.datagram(&slow[0]).unwrap();
        let motion = client.mirror.motion().unwrap().latest();
        assert_eq!(applied.own_known, motion.since <= header.tick);
    }
}

#[test]
fn a_late_removal_does_not_take_the_next_entity_with_its_net_id() {
    let (mut server, mut client) = (Server::new(1, 100), Client::new());
    let first = server.spawn(at(101, 100), vec![]);
    server.idle(&mut client, 3);
    server.act(first, Act::Despawn);
    client.datagram(&server.write(0, 1100).datagrams[0]).unwrap();
    server.tick(|_| {});
    let repeated_removal = server.write(0, 1100).datagrams;
    server.replicator.handle_ack(0, &client.ack());

    let second = server.spawn(at(101, 100), vec![7; 2000]);
    server
        .write(0, 1100)
        .written
        .reliable_batch
        .bodies
        .iter()
        .for_each(|body| _ = client.reliable(body));
    client.datagram(&repeated_removal[0]).unwrap();
    server.idle(&mut client, 5);
    assert_eq!(client.public(second).map(|public| public.list.len()), Some(2000));
}

#[test]
fn a_state_past_the_limit_is_counted_and_does_not_wedge_its_entity() {
    let (mut server, mut client) = (Server::new(1, 100), Client::new());
    let me = server.players[0];
    let [shrinks, leaves] = [0; 2].map(|_| server.spawn(at(101, 100), vec![]));
    server.idle(&mut client, 3);
    server.tick(|world| {
        world.command(shrinks, Act::List(vec![7; MAX_RELIABLE_BYTES]));
        world.command(leaves, Act::List(vec![7; MAX_RELIABLE_BYTES]));
        world.command(me, Act::Private(vec![7; MAX_RELIABLE_BYTES]));
    });
    assert_eq!(server.exchange(&mut client, 1100).written.oversized, 3);

    server.tick(|world| {
        world.command(shrinks, Act::List(vec![1]));
        world.command(leaves, Act::Despawn);
        world.command(me, Act::Private(vec![2]));
    });
    server.idle(&mut client, 40);
    assert_eq!(Truth::of(&server.world).check_all(me, &client.mirror), Ok(()));
}

#[test]
fn large_states_that_keep_changing_take_turns() {
    let (mut server, mut client, rng) = (Server::new(1, 100), Client::new(), &mut Rng::new(1));
    let me = server.players[0];
    let ids = [0; 8].map(|_| server.spawn(at(101, 100), vec![]));
    server.idle(&mut client, 3);
    for _ in 0..120 {
        server.tick(|world| {
            ids.iter().for_each(|id| _ = world.command(*id, Act::List(noise(rng, 4000))));
            world.command(me, Act::Private(noise(rng, 7000)));
        });
        server.exchange(&mut client, 1100);
    }
    assert_eq!(ids.map(|id| client.public(id).unwrap().list.len()), [4000; 8]);
}

#[test]
fn an_entity_that_is_too_large_does_not_keep_a_view_from_being_complete() {
    let (mut server, mut client) = (Server::new(1, 100), Client::new());
    server.idle(&mut client, 2);
    server.spawn(at(101, 100), vec![7; MAX_RELIABLE_BYTES]);
    assert!(client.datagram(&server.write(0, 1100).datagrams[0]).unwrap().1.complete);
}

#[test]
fn a_large_entity_that_leaves_takes_no_more_of_the_budget() {
    let (mut server, mut client) = (Server::new(1, 100), Client::new());
    let giant = server.spawn(at(101, 100), vec![]);
    server.idle(&mut client, 3);
    server.act(giant, Act::List(vec![7; 100_000]));
    server.idle(&mut client, 3);
    server.act(giant, Act::Despawn);
    server.idle(&mut client, 2);
    assert_eq!(client.public(giant), None);
    server.tick(|_| {});
    assert_eq!(server.exchange(&mut client, 1100).written.reliable_batch.bodies.len(), 0);
}

#[test]
fn the_events_of_a_large_entity_do_not_each_bring_its_state() {
    let (mut server, mut client) = (Server::new(1, 100), Client::new());
    let giant = server.spawn(at(101, 100), vec![7; 10_000]);
    for step in 0..60 {
        server.emitted.push((giant, step));
        server.idle(&mut client, 1);
    }
    assert!(client.events.iter().map(|(_, event)| *event).eq(0..60));
    assert!(client.public(giant).is_some());
}
