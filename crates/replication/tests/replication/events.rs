//! When the budget cannot carry all events, those who emit most give way, and the client is told.

use zoneweave::{EntityId, Tick};
use zoneweave_engine::Audience;
use zoneweave_replication::{keep_fair_share, trim_carried};
use zoneweave_wire::{EventId, ReliableMessage};

use crate::rig::{Client, Server, VERSION};
use crate::yard::{Act, Yard, at};

const BUDGET: usize = 300;

fn heard(client: &Client, from: EntityId) -> Vec<u32> {
    client.events.iter().filter(|(id, _)| *id == from).map(|(_, event)| *event).collect()
}

fn missed(client: &Client, from: EntityId) -> u64 {
    client.missed.iter().filter(|(id, _)| *id == Some(from)).map(|(_, count)| count).sum()
}

/// A server with a loud entity and a quiet one, which its first client has.
fn pair() -> (Server, Client, [EntityId; 2]) {
    let (mut server, mut client) = (Server::new(2, 100), Client::new());
    let ids = [0; 2].map(|_| server.spawn(at(101, 100), vec![]));
    server.idle(&mut client, 3);
    (server, client, ids)
}

#[test]
fn a_loud_entity_loses_its_own_events_and_every_loss_is_counted_and_told() {
    // The first meets the limit on delay, and the second that on memory.
    for per_tick in [50, 1000] {
        let (mut server, mut client, [loud, quiet]) = pair();
        let (me, mut bytes, mut dropped) = (server.players[0], 0, 0);
        for step in 0..400 {
            if step < 200 {
                server.emitted.extend((0..per_tick).map(|n| (loud, step * per_tick + n)));
                server.emitted.extend([(quiet, step), (me, step)]);
            }
            server.tick(|_| {});
            let before = client.events.len();
            let sent = server.exchange(&mut client, BUDGET);
            bytes +=
                sent.datagrams.concat().len() + sent.written.reliable_batch.bodies.concat().len();
            dropped += sent.written.dropped_events;
            for (id, event) in &client.events[before..] {
                let (emitted, max_wait) =
                    if *id == loud { (event / per_tick, 160) } else { (*event, 2) };
                assert!(step - emitted <= max_wait, "{id} waited from {emitted} to {step}");
            }
        }
        assert_eq!(
            [quiet, me].map(|id| heard(&client, id)),
            [(); 2].map(|()| Vec::from_iter(0..200))
        );
        let got = heard(&client, loud);
        assert!(got.len() > 2000 && got.is_sorted() && bytes <= 400 * BUDGET);
        assert_eq!(
            (got.len() as u64 + dropped, missed(&client, loud)),
            (200 * u64::from(per_tick), dropped)
        );
    }
}

#[test]
fn thousands_of_sources_take_nothing_from_players() {
    let (mut server, mut client, _) = pair();
    let (me, other) = (server.players[0], server.players[1]);
    let crowd: Vec<_> = server.tick(|world| {
        (0..8000)
            .filter_map(|_| world.command(me, Act::Spawn(at(110, 100), vec![])).unwrap().unwrap())
            .collect()
    });
    for step in 0..20 {
        server.emitted = crowd.iter().chain([&me, &other]).map(|id| (*id, step)).collect();
        server.tick(|_| {});
        server.exchange(&mut client, BUDGET);
    }
    server.idle(&mut client, 1);
    assert_eq!([me, other].map(|id| heard(&client, id)), [(); 2].map(|()| Vec::from_iter(0..20)));
    assert!(client.missed.iter().any(|(id, count)| id.is_none() && *count > 1000));
}

#[test]
fn events_do_not_age_while_the_client_is_away() {
    let (mut server, mut client, [_, quiet]) = pair();
    for step in 0..170 {
        server.emitted.push((quiet, step));
        server.tick(|_| {});
        server.write(0, 0);
    }
    server.idle(&mut client, 10);
    assert_eq!(heard(&client, quiet), Vec::from_iter(0..170));
}

#[test]
fn only_a_client_that_acknowledges_no_reliable_is_given_up() {
    for reads in [true, false] {
        let (mut server, mut client, [loud, _]) = pair();
        let given_up = (0..1300).position(|step| {
            server.emitted = vec![(loud, step); 20];
            server.tick(|_| {});
            let sent = server.write(0, 64);
            client.reliables +=
                if reads { sent.written.reliable_batch.bodies.len() as u64 } else { 0 };
            client.datagram(&sent.datagrams[0]).unwrap();
            server.replicator.handle_ack(0, &client.ack());
            sent.written.unread
        });
        assert_eq!(given_up.map(|step| (900..1000).contains(&step)), (!reads).then_some(true));
    }
}

#[test]
fn what_goes_to_another_zone_is_limited_at_the_cost_of_the_loudest() {
    let (mut server, _, [loud, quiet]) = pair();
    server.emitted = (0..20_000).map(|n| (loud, n)).chain([(quiet, 7)]).collect();
    server.tick(|_| {});
    server.write(0, BUDGET);
    let mut carried = server.replicator.close(0, server.world.tick());
    let dropped = trim_carried(&mut carried, server.players[0], server.world.tick());
    assert!((60_000..66_000).contains(&carried.concat().len()));
    let sources = Vec::from_iter(carried.iter().filter_map(|body| EventId::of_reliable(body)));
    assert!(sources.iter().any(|id| id.entity == quiet));
    assert_eq!(sources.len() as u64 + dropped, 20_001);
    let notice = ReliableMessage::<Yard>::decode(carried.last().unwrap(), VERSION).unwrap();
    assert!(
        matches!(notice, (tick, ReliableMessage::Missed(counts)) if tick > Tick(100) && counts == [(Some(loud), dropped)])
    );
}

#[test]
fn equal_sources_fill_the_room_even_if_an_equal_share_holds_nothing() {
    let mut items: Vec<EntityId> = (0..100).map(|n| zoneweave::PlayerId(n).into()).collect();
    let dropped = keep_fair_share(&mut items, 755, None, |id| (*id, 10));
    assert_eq!((items.len(), dropped.len()), (75, 25));
}

#[test]
fn only_a_players_own_huge_event_goes_to_another_zone() {
    let (mut server, _, [loud, _]) = pair();
    let (me, tick) = (server.players[0], server.world.tick());
    for (entity, bytes) in [(loud, 900_000), (me, 200_000)] {
        let (id, event) = (EventId { tick, index: 0, entity }, vec![0; bytes].into());
        server.replicator.show(server.world.public_world(), id, Audience::Observers, event);
    }
    let mut carried = server.replicator.close(0, tick);
    assert_eq!(trim_carried(&mut carried, me, tick), 1);
    assert_eq!(EventId::of_reliable(&carried[0]).map(|id| id.entity), Some(me));
}
