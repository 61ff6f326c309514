//! A broadcast reaches every client once, a large event arrives whole, and a flood of events harms only
//! its source.

use zoneweave_client::{ClientEvent, Status};
use zoneweave_cluster::Count;
use zoneweave_sim::internals::*;
use zoneweave_testkit::{ClientId, Cluster, Faults};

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

/// A talker says three lines of 4 kB on every tick. A quiet player and a listener at 150 ms stand by.
fn beside_a_talker() -> (Stage, [ClientId; 3]) {
    let mut stage = Cluster::new(two_zones().link("rtt=150ms").frame_rate(30));
    let clients = [1, 2, 3].map(|number| join(&mut stage, number, 250));
    stage.command(clients[0], &Act::Habit(vec![Act::All(vec![Act::Chatter(4000); 3])]));
    stage.run(secs(3));
    (stage, clients)
}

#[test]
fn a_listener_beside_a_flood_of_talk_crosses_borders_and_hears_a_quiet_player() {
    for zone_moves in [false, true] {
        let (mut stage, [_, quiet, listener]) = beside_a_talker();
        if zone_moves {
            stage.drain(stage.node_of(WEST).unwrap());
        } else {
            pace(&mut stage, listener);
        }
        let (before, texts) =
            (stage.client(listener).stats(), Vec::from_iter((0..20).map(|n| n.to_string())));
        for text in &texts {
            stage.client_mut(quiet).command(&Act::Say(text.clone())).unwrap();
            stage.run(ms(250));
        }
        stage.run(secs(1));
        let after = stage.client(listener).stats();
        assert_eq!(stage.client(listener).status(), Status::Playing);
        assert_eq!(after.handoffs > before.handoffs + 4, !zone_moves);
        let bytes_a_tick = (after.bytes_down - before.bytes_down) / 180;
        assert!(bytes_a_tick < 1200, "{bytes_a_tick} bytes a tick, headers included");
        let (lines, rest): (Vec<_>, _) =
            heard(&mut stage, listener).into_iter().partition(|text| text.len() == 4000);
        assert_eq!(rest, texts);
        assert!(lines.len() > 10, "the talker has the rest of the budget");
        assert!(after.events_missed > 300 && stage.count(Count::EventBacklog) > 300);
    }
}
