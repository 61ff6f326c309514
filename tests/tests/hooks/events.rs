//! A broadcast reaches every client once, and a large event arrives whole.

use zoneweave_client::ClientEvent;
use zoneweave_cluster::Count;
use zoneweave_testkit::{Cluster, Faults};

use super::puppet::*;

#[test]
fn a_broadcast_reaches_every_client_on_every_node_once_even_in_mid_handoff() {
    for (from_metres, duplication) in [(100, 0), (900, 300), (250, 0)] {
        let mut stage = Cluster::new(two_zones().zones(4, 1).nodes(3).gateways(2).link("rtt=90ms"));
        let places = (1..).zip([from_metres, 250, 10, 400, 600, 1000]);
        let clients: Vec<_> = places.map(|(n, metres)| join(&mut stage, n, metres)).collect();
        let mut faults = Faults::default();
        faults.duplication = duplication;
        stage.set_faults(faults);
        pace(&mut stage, clients[1]);
        if from_metres == 250 {
            pace(&mut stage, clients[0]);
        }
        stage.run(secs(1));
        let (texts, before): (Vec<_>, _) =
            ((0..200).map(|n| n.to_string()).collect(), stage.count(Count::Handoff));
        for text in &texts {
            stage.client_mut(clients[0]).command(&Act::Shout(text.clone())).unwrap();
            stage.run(ms(33));
        }
        assert!(stage.count(Count::Handoff) - before > 8);
        stage.run(secs(1));
        for client in clients {
            assert_eq!(heard(&mut stage, client), texts, "{client:?}, from {from_metres} m");
        }
    }
}

#[test]
fn broadcasts_past_sixteen_in_a_tick_are_dropped_and_counted() {
    let mut stage = Cluster::new(two_zones());
    let (crier, far) = (join(&mut stage, 1, 10), join(&mut stage, 2, 500));
    stage.command(crier, &Act::All(vec![Act::Shout("hear ye".into()); 20]));
    stage.run(secs(1));
    assert_eq!((heard(&mut stage, far).len(), stage.count(Count::Event)), (16, 4));
}

#[test]
fn large_events_arrive_whole_across_a_border_and_through_a_handoff() {
    let mut stage = Stage::new(two_zones().link("rtt=100ms,loss=10%"));
    let clients = [(1, "240"), (2, "230"), (3, "280")].map(|(id, x)| stage.join(id, x));
    let lengths = [2000, 50_000, 3, 20_000];
    stage.run(secs(1));
    for length in lengths {
        stage.client_mut(clients[0]).command(&Act::Recite(length)).unwrap();
    }
    stage.run(secs(5));
    assert_eq!(stage.total(|stats| stats.handoffs), 1);
    for client in clients {
        let heard = stage.events(client).into_iter().filter_map(|event| match event {
            ClientEvent::Event { entity, event, .. } if entity == player(1) => Some(event),
            _ => None,
        });
        assert!(heard.eq(lengths.map(speech)), "{client:?}");
    }
}
