//! A long list that is being edited goes as a series of reliable deltas.

use zoneweave::{EntityId, Rng, Vec3};
use zoneweave_mirror::ReceiveError;

use crate::oracle::Truth;
use crate::rig::{Client, Server};
use crate::yard::{Act, DELTAS, at, noise};

/// Drops some bytes from the front of an entity's public list, and adds as many at its end.
fn roll(server: &mut Server, id: EntityId, rng: &mut Rng, bytes: u32) {
    let list = &server.world.entity(id).unwrap().public().list;
    let list = [&list[bytes as usize..], &noise(rng, bytes)].concat();
    server.act(id, Act::List(list));
}

fn is_exact(server: &Server, client: &Client) -> bool {
    Truth::of(&server.world).check_all(server.players[0], &client.mirror).is_ok()
}

/// A view with an entity whose chain has just been opened by a large edit.
fn chained(rng: &mut Rng) -> (Server, Client, EntityId) {
    let (mut server, mut client) = (Server::new(1, 100), Client::new());
    let id = server.spawn(at(101, 100), noise(rng, 3000));
    server.idle(&mut client, 10);
    roll(&mut server, id, rng, 600);
    let sent = server.exchange(&mut client, 1100).written.reliable_batch.bodies.concat();
    assert!((600..650).contains(&sent.len()) && is_exact(&server, &client), "{}", sent.len());
    (server, client, id)
}

#[test]
fn a_state_that_takes_longer_to_send_than_history_lasts_is_sent_whole_only_once() {
    let (mut server, mut client, rng) = (Server::new(1, 100), Client::new(), &mut Rng::new(1));
    let id = server.spawn(at(101, 100), noise(rng, 20_000));
    let (mut bytes, mut arrived) = (0, None);
    for tick in 0..600 {
        roll(&mut server, id, rng, 2);
        bytes += server.exchange(&mut client, 100).written.reliable_batch.bodies.concat().len();
        arrived = arrived.or(client.public(id).map(|_| tick));
    }
    assert!(arrived > Some(server.world.setting().history_ticks), "{arrived:?}");
    server.idle(&mut client, 7);
    assert!(bytes < 25_000 && is_exact(&server, &client), "{bytes} bytes");
}

#[test]
fn a_turn_does_not_wait_for_the_interval_and_datagrams_take_over_after_the_edits() {
    let (mut server, mut client, id) = chained(&mut Rng::new(1));
    let chained = (1..=40).map(|speed| {
        server.act(id, Act::Drift(Vec3::new(speed, 0, 0)));
        let sent = server.exchange(&mut client, 1100);
        assert!(is_exact(&server, &client));
        sent.written.reliable_batch.bodies.len()
    });
    assert_eq!(Vec::from_iter(chained), [vec![1; 29], vec![0; 11]].concat());
}

#[test]
fn a_client_keeps_few_versions_of_a_chained_state() {
    let rng = &mut Rng::new(1);
    let (mut server, mut client, id) = chained(rng);
    for _ in 0..100 {
        roll(&mut server, id, rng, 10);
        server.exchange(&mut client, 1100);
    }
    let (.., history) = client.mirror.entities().find(|(_, held, _)| *held == id).unwrap();
    assert_eq!(history.versions().count(), 2);
}

#[test]
fn a_removal_waits_for_the_deltas_that_are_on_their_way() {
    let rng = &mut Rng::new(1);
    let (mut server, mut client, id) = chained(rng);
    let mut late = Vec::new();
    for tick in 0..20 {
        match tick {
            ..14 => roll(&mut server, id, rng, 10),
            14 => _ = server.act(id, Act::Despawn),
            _ => server.tick(|_| {}),
        }
        let sent = server.write(0, 1100);
        late.extend(sent.written.reliable_batch.bodies);
        client.datagram(&sent.datagrams[0]).unwrap();
        server.replicator.handle_ack(0, &client.ack());
    }
    assert!(late.len() == 2 && client.public(id).is_some());
    late.iter().for_each(|body| _ = client.reliable(body));
    server.idle(&mut client, 2);
    assert!(client.public(id).is_none() && is_exact(&server, &client));
}

#[test]
fn a_reliable_delta_with_a_wrong_bit_gives_the_view_up() {
    let rng = &mut Rng::new(1);
    let (mut server, mut client, id) = chained(rng);
    server.idle(&mut client, 6);
    roll(&mut server, id, rng, 50);
    let (sent, before) = (server.write(0, 1100), client.public(id).cloned());
    let mut body = sent.written.reliable_batch.bodies[0].to_vec();
    body[40] ^= 1;
    client.reliable(&body.into());
    assert_eq!(client.public(id), before.as_ref());
    assert_eq!(client.datagram(&sent.datagrams[0]).err(), Some(ReceiveError::Desync));
}

#[test]
fn a_reliable_delta_is_encoded_once_however_many_views_get_it() {
    let (mut server, rng) = (Server::new(5, 100), &mut Rng::new(1));
    let mut clients = [0; 5].map(|_| Client::new());
    let id = server.spawn(at(101, 100), noise(rng, 900));
    for tick in 0..10 {
        let act =
            Act::List([&server.world.entity(id).unwrap().public().list[..], &[7; 600]].concat());
        server.tick(|world| {
            if tick == 9 {
                [act, Act::Health(1)].into_iter().for_each(|act| _ = world.command(id, act));
            }
        });
        for (viewer, client) in clients.iter_mut().enumerate() {
            let sent = server.write(viewer, 1100);
            sent.written.reliable_batch.bodies.iter().for_each(|body| _ = client.reliable(body));
            client.datagram(&sent.datagrams[0]).unwrap();
            server.replicator.handle_ack(viewer, &client.ack());
        }
    }
    assert!(clients.iter().all(|client| client.public(id).unwrap().list.len() == 1500));
    // Once to find that it is too large for a datagram, and once as a message.
    assert_eq!(DELTAS.take(), 2);
}
