//! Events stay reliable on the way into an instance and out, and while it moves. So do views.

use zoneweave::{EntityId, Mode, PlayerId};
use zoneweave_client::Status;
use zoneweave_cluster::Count;
use zoneweave_sim::internals::*;
use zoneweave_testkit::{Cluster, Plan};
use zoneweave_wire::InputPacket;

use super::*;
use crate::lab::tap::{encode, pass};
use crate::lab::{Life, Told, at, ms, spawn};

const BAD_LINK: &str = "rtt=150ms,loss=20%";

/// Requires that an entity's events count up without a gap, and gives the last.
#[track_caller]
fn last_count(events: &[ClientEvent<Lab>], of: EntityId) -> u32 {
    let counts = events.iter().filter_map(|event| match event {
        ClientEvent::Event { entity, event, .. } if *entity == of => Some(*event),
        _ => None,
    });
    let counts: Vec<_> = counts.collect();
    assert!(counts.is_sorted_by(|a, b| a + 1 == *b), "{of}: {counts:?}");
    *counts.last().expect("some events")
}

#[test]
fn none_is_lost_on_the_way_in_or_out() {
    for mode in MODES {
        let mut cluster = Cluster::<Lab>::new(Plan::new().nodes(2).link(BAD_LINK));
        let (ada, crier) = (cluster.join(1, "10,10"), cluster.join(2, "200,200"));
        cluster.command(crier, &Act::Every(1, vec![Act::CountAloud]));
        cluster.command(ada, &Act::Every(1, vec![Act::Count]));
        for round in 0..4 {
            go(&mut cluster, ada, Act::Enter(recipe(&round.to_string(), 1, mode)));
            cluster.command(ada, &Act::Leave);
            assert!(cluster.run_until(secs(5), |cluster| cluster.client(ada).visit().is_none()));
        }
        cluster.command(ada, &Act::Every(0, vec![]));
        cluster.command(crier, &Act::Every(0, vec![]));
        cluster.run(secs(3));
        let events = cluster.events(ada);
        for player in [1, 2] {
            let last = last_count(&events, PlayerId(player).into());
            assert_eq!(last + 1, hidden(&cluster, player).counted, "{mode:?}");
        }
    }
}

#[test]
fn an_instances_last_events_play_before_its_entities_leave() {
    for (mode, seed) in MODES.into_iter().flat_map(|mode| (1..=4).map(move |seed| (mode, seed))) {
        let mut cluster = Cluster::<Lab>::new(Plan::new().seed(seed).link(BAD_LINK));
        let ada = cluster.join(1, "10,10");
        go(&mut cluster, ada, Act::Enter(recipe("cave", 1, mode)));
        let judge = spawn(&mut cluster, ada, at(130, 130), Life::Transient, vec![]);
        cluster.run(secs(2));
        cluster.events(ada);
        let verdict = vec![Act::Emit(7), Act::Send(PlayerId(1).into(), Act::Leave.into())];
        cluster.command(ada, &Act::Send(judge, Act::All(verdict).into()));
        cluster.run(secs(4));
        assert_eq!(cluster.client(ada).visit(), None);
        let story = crate::lab::story(&mut cluster, ada, judge);
        assert_eq!(story, [Told::Event(7), Told::Left], "{mode:?}");
    }
}

#[test]
fn none_is_lost_when_an_instance_moves() {
    for mode in MODES {
        let mut cluster = Cluster::<Lab>::new(Plan::new().nodes(2).link(BAD_LINK));
        let ada = cluster.join(1, "10,10");
        go(&mut cluster, ada, Act::Enter(recipe("cave", 1, mode)));
        let routine = vec![Act::Every(1, vec![Act::Count])];
        let clock = spawn(&mut cluster, ada, at(130, 130), Life::Transient, routine);
        let zone = cluster.instances()[0];
        for _ in 0..3 {
            let node = cluster.node_of(zone).unwrap();
            // So that the old owner's last datagrams are lost.
            cluster.cut_link(ada, ms(800));
            cluster.drain(node);
            cluster.add_node();
            cluster.run(secs(3));
            assert_ne!(cluster.node_of(zone), Some(node));
        }
        assert!(last_count(&cluster.events(ada), clock) > 200, "{mode:?}");
    }
}

fn rewrite_acks(cluster: &mut Cluster<Lab>, client: ClientId, edit: fn(&mut InputPacket)) {
    cluster.tamper(client, move |way, bytes| match way {
        Way::Down => pass(bytes),
        Way::Up => {
            let mut packet = InputPacket::decode(&bytes).unwrap();
            edit(&mut packet);
            pass(encode(&packet))
        }
    });
}

/// The view of the next datagram of rollback or lockstep that a client gets.
fn next_view(cluster: &mut Cluster<Lab>, client: ClientId) -> u8 {
    let before = cluster.capture(client).len();
    cluster.run(ms(200));
    let mut new = cluster.capture(client)[before..].iter();
    let datagram =
        new.rfind(|bytes| bytes[0] == zoneweave_wire::full_sync::KIND).expect("a datagram");
    crate::lab::tap::header(&datagram[1..], zoneweave::Tick(0)).view
}

#[test]
fn a_client_that_has_gone_on_to_a_later_view_gets_a_new_one() {
    for mode in [Mode::Rollback, Mode::Lockstep] {
        let mut cluster = Cluster::<Lab>::new(Plan::new());
        let ada = cluster.join(1, "10,10");
        go(&mut cluster, ada, Act::Enter(recipe("cave", 1, mode)));
        cluster.run(secs(1));
        let view = next_view(&mut cluster, ada);
        // As if it had taken up a deposed owner's view.
        rewrite_acks(&mut cluster, ada, |packet| packet.ack.iter_mut().for_each(|a| a.view += 1));
        cluster.run(ms(100));
        rewrite_acks(&mut cluster, ada, |_| {});
        assert_eq!((next_view(&mut cluster, ada), cluster.count(Count::ViewReset)), (view + 2, 1));
        cluster.run(secs(2));
        assert_eq!(cluster.client(ada).status(), Status::Playing);
    }
}

#[test]
fn a_view_with_no_ack_gets_another_number_when_its_client_resumes() {
    for mode in [Mode::Rollback, Mode::Lockstep] {
        let mut cluster = Cluster::<Lab>::new(Plan::new());
        let ada = cluster.join(1, "10,10");
        rewrite_acks(&mut cluster, ada, |packet| packet.ack = None);
        go(&mut cluster, ada, Act::Enter(recipe("cave", 1, mode)));
        let view = next_view(&mut cluster, ada);
        cluster.break_connections(ada);
        cluster.run(secs(3));
        assert_ne!(next_view(&mut cluster, ada), view, "{mode:?}");
        assert_eq!(cluster.client(ada).status(), Status::Playing);
    }
}
