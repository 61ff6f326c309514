//! Events, and state that does not fit a packet.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use zoneweave::{Login, PlayerId};
use zoneweave_client::ClientEvent;
use zoneweave_cluster::Count;
use zoneweave_sim::internals::*;
use zoneweave_testkit::{Cluster, Plan};
use zoneweave_wire::MAX_DATAGRAM;

use crate::lab::watching::{player, run_commands};
use crate::lab::{Act, Lab, Life, Told, at, ms, run_command, secs, spawn, story, walk};

#[test]
fn a_login_beside_three_thousand_gets_the_nearest_first_and_all_in_the_end() {
    let mut cluster = Cluster::<Lab>::new(Plan::new().linger(Duration::ZERO));
    let [rich, bystander] = [1, 2].map(|id| cluster.join(id, "128,128"));
    let spot = |n| at(74 + n % 55 * 2, 74 + n / 55 * 2);
    run_commands(&mut cluster, rich, (0..3000).map(|n| Act::Spawn(spot(n), Life::Durable, vec![])));
    run_command(&mut cluster, rich, Act::Bulk(20_000));
    cluster.client_mut(rich).leave();
    assert!(cluster.run_until(secs(5), |cluster| cluster.entity(player(1)).is_none()));

    let (client, largest) =
        (cluster.connect_as(&Login::new(PlayerId(1), "", "")), Rc::new(Cell::new(0)));
    let (noted, began) = (largest.clone(), cluster.now());
    cluster.set_link(client, "rtt=50ms");
    cluster.tamper(client, move |_, bytes| {
        noted.set(noted.get().max(bytes.len()));
        vec![(Duration::ZERO, bytes)]
    });
    // Loss begins after the first hundred, since a lost packet lets later ones overtake it.
    assert!(cluster.run_until(secs(2), |cluster| cluster.client(client).stats().visible >= 100));
    cluster.set_link(client, "rtt=50ms,loss=5%");
    assert!(cluster.run_until(secs(10), |cluster| cluster.client(client).stats().visible == 3001));
    println!("all in view after {:?}", cluster.now() - began);

    let events = cluster.events(client);
    assert!(matches!(events[0], ClientEvent::Joined));
    let distance_m = |event: &ClientEvent<Lab>| match event {
        ClientEvent::Entered(id) => {
            Some((cluster.entity(*id)?.1.body().pos - at(128, 128)).length() / 1000)
        }
        _ => None,
    };
    let distances_m: Vec<_> = events.iter().filter_map(distance_m).collect();
    // The field reaches 76 m. Past the nearest, its parts take turns, each with its own nearest first.
    for (first, within_m) in [(50, 12), (100, 30)] {
        let first = &distances_m[..first];
        assert!(first.iter().all(|metres| *metres < within_m), "{first:?}");
    }
    let bulk = &cluster.entity(player(1)).unwrap().1.private().bulk;
    assert_eq!((bulk.len(), &cluster.client(client).me().unwrap().private.bulk), (20_000, bulk));
    assert!((1000..=MAX_DATAGRAM).contains(&largest.get()));
    let (theirs, mine) = (cluster.client(bystander).stats(), cluster.client(client).stats());
    assert!(mine.loss_down > 0.0 && mine.hash_mismatches == 0);
    assert!(theirs.longest_stall <= ms(51) && theirs.inputs_missed == 0, "{theirs:?}");
    assert_eq!(cluster.count(Count::TickThinned) + cluster.count(Count::TickSkipped), 0);
}

#[test]
fn events_come_once_between_spawn_and_despawn_though_packets_are_lost() {
    let mut cluster = Cluster::<Lab>::new(Plan::new().zones(2, 1).nodes(2));
    let maker = cluster.join(1, "250,100");
    // On each side of the border: one loses datagrams, one everything, and one packets at random.
    let watchers = [(2, 240), (3, 240), (4, 240), (5, 270), (6, 270), (7, 270)]
        .map(|(id, x)| cluster.join(id, &format!("{x},100")));
    let (losing, lost) = (Rc::new(Cell::new(false)), Rc::new(Cell::new(0)));
    for side in watchers.chunks(3) {
        let (losing, lost) = (losing.clone(), lost.clone());
        cluster.tamper(side[0], move |way, bytes| {
            let lose = way == Way::Down && losing.get();
            lost.set(lost.get() + u32::from(lose));
            if lose { vec![] } else { vec![(Duration::ZERO, bytes)] }
        });
        cluster.set_link(side[2], "rtt=150ms,jitter=30ms,loss=30%");
    }
    for ticks in [0, 1, 2, 5, 10, 30].repeat(4) {
        let last = vec![Act::Emit(2), Act::Despawn];
        let then = if ticks == 0 { Act::All(last) } else { Act::Every(ticks, last) };
        losing.set(true);
        watchers.chunks(3).for_each(|side| cluster.cut_link(side[1], ms(300)));
        let id =
            spawn(&mut cluster, maker, at(250, 100), Life::Transient, vec![Act::Emit(1), then]);
        cluster.run(ms(150));
        losing.set(false);
        cluster.run(secs(4));
        for watcher in watchers {
            let all = [Told::Entered, Told::Event(1), Told::Event(2), Told::Left];
            assert_eq!(story(&mut cluster, watcher, id), all, "{watcher:?}, {ticks} ticks");
        }
    }
    assert!(lost.get() > 200);
}

#[test]
fn public_state_larger_than_a_packet_is_seen_across_a_border_and_through_a_handoff() {
    let mut cluster =
        Cluster::<Lab>::new(Plan::new().zones(2, 1).nodes(2).link("rtt=100ms,loss=10%"));
    let clients =
        [(1, "250,100"), (2, "240,100"), (3, "270,100")].map(|(id, pos)| cluster.join(id, pos));
    let agreed = |cluster: &Cluster<Lab>, length| {
        let truth = cluster.entity(player(1)).unwrap().1.public();
        assert_eq!(truth.list.len(), length);
        assert!(cluster.client(clients[0]).me().unwrap().public == truth);
        for watcher in &clients[1..] {
            assert!(cluster.client(*watcher).other(player(1)).unwrap().public == truth);
        }
    };
    let pushes = (0..400).map(|n| Act::Push(u32::MAX - n * 7919));
    run_command(&mut cluster, clients[0], Act::All(pushes.collect()));
    cluster.run(secs(2));
    agreed(&cluster, 400);

    walk(&mut cluster, clients[0], 1, 0);
    run_commands(&mut cluster, clients[0], (0..1000).map(|n| Act::Push(u32::MAX - n)));
    cluster.run(secs(3));
    agreed(&cluster, 1400);
    assert_eq!(cluster.total(|stats| stats.handoffs), 1);
    assert_eq!(cluster.total(|stats| stats.hash_mismatches), 0);
    for watcher in &clients[1..] {
        assert_eq!(story(&mut cluster, *watcher, player(1)), [Told::Entered]);
    }
}

#[test]
fn a_state_that_is_too_large_for_a_neighbour_stops_no_other_ghost() {
    let mut cluster = Cluster::<Lab>::new(Plan::new().zones(2, 1).frame_rate(30));
    let [walker, watcher] = [(1, "250,100"), (2, "270,100")].map(|(id, pos)| cluster.join(id, pos));
    spawn(&mut cluster, walker, at(160, 220), Life::Transient, vec![Act::Swell(1_100_000)]);
    cluster.run(ms(500));
    run_command(&mut cluster, walker, Act::SetHealth(7));
    cluster.run(ms(500));
    assert_eq!(cluster.client(watcher).other(player(1)).unwrap().public.health, 7);
    assert_eq!((cluster.count(Count::GhostFrame), cluster.count(Count::Oversized)), (0, 1));
}
