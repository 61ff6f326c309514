//! Nodes and gateways that come and go while players play.

use zoneweave::ZoneId;
use zoneweave_cluster::Count;
use zoneweave_proto::PlayerQuery;
use zoneweave_sim::internals::*;
use zoneweave_testkit::{Cluster, Plan};
use zoneweave_wire::node_tag;

use crate::lab::steps::*;
use crate::lab::*;

fn every_node_has_a_zone(cluster: &mut Cluster<Lab>) -> bool {
    let hosts: Vec<_> = cluster.world().layout().zones().map(|z| cluster.node_of(z)).collect();
    cluster.nodes().into_iter().all(|node| hosts.contains(&Some(node)))
}

#[test]
fn one_node_becomes_three_and_one_again_under_load_unnoticed() {
    for (seed, gap) in [(1, ms(0)), (2, ms(130)), (3, ms(700)), (4, secs(3))] {
        let mut cluster = Cluster::<Lab>::new(Plan::new().zones(2, 3).seed(seed));
        let clients = commuters(&mut cluster, 18, 768);
        let mut transient = |n| spawn(&mut cluster, clients[0], at(99, n), Life::Transient, vec![]);
        let transients = [100, 300, 600].map(&mut transient);
        let (first, second) = (cluster.nodes()[0], cluster.add_node());
        cluster.run(gap);
        cluster.add_node();
        println!("spread after {:?}", wait(&mut cluster, secs(3), every_node_has_a_zone));
        cluster.run(secs(3));
        cluster.drain(first);
        cluster.run(gap);
        cluster.drain(second);
        println!("drained after {:?}", wait(&mut cluster, secs(5), |c| c.nodes().len() == 1));
        cluster.run(secs(2));

        assert!(cluster.count(Count::ZoneStopped) >= 6);
        assert!(transients.iter().all(|id| cluster.entity(*id).is_some()));
        assert_eq!((cluster.count(Count::Resume), cluster.count(Count::ZoneFenced)), (0, 0));
        assert_stall_under(&cluster, &clients, ms(250));
        assert_conserved(&mut cluster, 18);
    }
}

#[test]
fn a_new_node_gets_a_zone_within_three_seconds_in_an_idle_world() {
    let mut cluster = Cluster::<Lab>::new(Plan::new().zones(2, 2));
    for _ in 0..3 {
        cluster.add_node();
        println!("spread after {:?}", wait(&mut cluster, secs(3), every_node_has_a_zone));
    }
}

#[test]
fn a_client_knows_its_node_by_a_tag_through_a_handoff_and_a_move() {
    let mut cluster = Cluster::<Lab>::new(two_zones());
    let client = settle(&mut cluster, 1, "250,100");
    let known_node = |cluster: &Cluster<Lab>| {
        let node = cluster.node_of(cluster.client(client).zone().unwrap()).unwrap();
        assert_eq!(cluster.client(client).node(), Some(node_tag(&node.address())));
        node
    };
    let west = known_node(&cluster);
    walk(&mut cluster, client, 1, 0);
    cluster.run(secs(4));
    let east = known_node(&cluster);
    assert_ne!(west, east);
    cluster.drain(east);
    cluster.run(secs(3));
    assert_eq!(known_node(&cluster), west);
}

#[test]
fn a_player_query_samples_the_same_players_each_time_and_finds_one_by_number() {
    let mut cluster = Cluster::<Lab>::new(Plan::new().zones(1, 1));
    (1..=40).for_each(|player| _ = cluster.join(player, "100,100"));
    let query = |cluster: &Cluster<Lab>, one_in, find: &str, most| {
        let request = PlayerQuery { one_in, find: find.into(), most };
        let positions = cluster.machine(ZoneId(0)).unwrap().1.query_players(&request);
        Vec::from_iter(positions.iter().map(|position| position.player))
    };
    let (half, quarter) = (query(&cluster, 2, "", 99), query(&cluster, 4, "", 99));
    assert!((12..=28).contains(&half.len()) && (3..half.len()).contains(&quarter.len()));
    assert!(quarter.iter().all(|player| half.contains(player)));
    cluster.run(secs(1));
    assert_eq!(query(&cluster, 2, "", 99), half);
    assert_eq!(query(&cluster, 0, "", 3), [1, 2, 3]);
    assert_eq!(query(&cluster, 1, "4", 99), [4]);
}

#[test]
fn zones_stay_put_while_their_load_swings() {
    let mut cluster = Cluster::<Lab>::new(Plan::new().zones(2, 3).nodes(3).frame_rate(30));
    commuters(&mut cluster, 12, 400);
    cluster.run(secs(40));
    let (moves, handoffs) = (cluster.count(Count::ZoneStopped), cluster.count(Count::Handoff));
    cluster.run(secs(100));
    assert!(cluster.count(Count::Handoff) > handoffs + 300);
    assert_eq!(cluster.count(Count::ZoneStopped), moves);
}

#[test]
fn a_draining_gateways_clients_move_with_no_stall() {
    let mut cluster = Cluster::<Lab>::new(two_zones().gateways(2));
    let clients = commuters(&mut cluster, 12, 256);
    cluster.drain(cluster.gateways()[0]);
    for entry in 0..10 {
        clients.iter().for_each(|client| command(&mut cluster, *client, Act::Log(entry)));
        cluster.run(ms(150));
    }
    assert_eq!(cluster.gateways().len(), 1);
    cluster.run(secs(1));
    assert_eq!((cluster.count(Count::Resume), cluster.total(|s| s.commands_confirmed)), (6, 120));
    (100..112).for_each(|p| assert_eq!(saved(&mut cluster, p).log, Vec::from_iter(0..10)));
    assert_stall_under(&cluster, &clients, ms(150));
}

#[test]
fn the_last_node_and_the_last_gateway_exit_within_five_seconds_with_all_saved() {
    let mut cluster = Cluster::<Lab>::new(two_zones().nodes(1));
    let client = settle(&mut cluster, 1, "100,100");
    let transient = spawn(&mut cluster, client, at(90, 90), Life::Transient, vec![]);
    walk(&mut cluster, client, 1, 0);
    cluster.run(ms(1300));
    cluster.drain(cluster.nodes()[0]);
    cluster.drain(cluster.gateways()[0]);
    let (start, mut last) = (cluster.now(), body(&cluster, 1).body().pos);
    while let Some((_, entity)) = cluster.entity(id(1)) {
        last = entity.body().pos;
        cluster.step();
        assert!(cluster.now() - start < secs(5));
    }
    wait(&mut cluster, secs(5), |cluster| cluster.nodes().is_empty());
    println!("the node left after {:?}", cluster.now() - start);
    wait(&mut cluster, secs(5), |cluster| cluster.gateways().is_empty());
    assert!(cluster.now() - start < secs(5));

    cluster.add_node();
    wait(&mut cluster, ms(500), |cluster| cluster.entity(id(1)).is_some());
    assert_eq!(body(&cluster, 1).body().pos, last);
    assert!(cluster.entity(transient).is_some());
    cluster.add_gateway();
    wait(&mut cluster, secs(7), |cluster| is_playing(cluster, client));
}
