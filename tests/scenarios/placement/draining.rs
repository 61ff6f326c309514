//! A node drains for as long as that takes.

use std::cell::RefCell;
use std::rc::Rc;

use zoneweave::ZoneId;
use zoneweave_cluster::Count;
use zoneweave_sim::internals::*;
use zoneweave_store::Request;
use zoneweave_testkit::{Cluster, Plan};

use crate::lab::steps::*;
use crate::lab::*;

#[test]
fn a_draining_node_plays_on_while_the_store_is_away_and_saves_when_it_returns() {
    for nodes in [1, 2] {
        let mut cluster = Cluster::<Lab>::new(two_zones().nodes(nodes));
        let client = settle(&mut cluster, 1, "100,100");
        let transient = spawn(&mut cluster, client, at(90, 90), Life::Transient, vec![]);
        let node = host(&cluster, WEST);
        cluster.stop_store(secs(60));
        cluster.drain(node);
        cluster.run(secs(30));
        command(&mut cluster, client, Act::Log(1));
        cluster.run(secs(29));
        assert_eq!((host(&cluster, WEST), saved(&mut cluster, 1).log), (node, vec![]));
        assert_stall_under(&cluster, &[client], ms(100));

        wait(&mut cluster, secs(5), |cluster| !cluster.nodes().contains(&node));
        assert_eq!(saved(&mut cluster, 1).log, [1]);
        cluster.add_node();
        wait(&mut cluster, secs(5), |cluster| cluster.entity(transient).is_some());
        assert_conserved(&mut cluster, 1);
    }
}

#[test]
fn a_node_with_two_thousand_zones_saves_them_all_and_those_with_players_first() {
    let mut cluster =
        Cluster::<Lab>::new(Plan::new().zones(50, 40).always_loaded(2000).tick_rate(10));
    cluster.run(secs(2));
    let places = ["100,100", "6500,5200", "12700,10100"];
    (1..).zip(places).for_each(|(player, place)| _ = cluster.join(player, place));
    cluster.run(secs(3));
    let mut peopled = [1, 2, 3].map(|player| cluster.entity(id(player)).unwrap().0);

    // The store takes a commit every 3 ms, one after another.
    let (released, mut queued) = (Rc::new(RefCell::new(Vec::<ZoneId>::new())), 0);
    let order = released.clone();
    cluster.slow_store(move |request| match request {
        Request::Commit(_) => {
            queued += 1;
            ms(3 * (queued - order.borrow().len() as u64))
        }
        Request::Release(zone, _) => {
            order.borrow_mut().push(*zone);
            ms(0)
        }
        _ => ms(0),
    });
    cluster.drain(cluster.nodes()[0]);
    let took = wait(&mut cluster, secs(30), |cluster| cluster.nodes().is_empty());
    assert_eq!(cluster.count(Count::ZoneStopped), 2000);
    assert!(took > secs(5), "the store was too quick to show anything: {took:?}");
    released.borrow_mut()[..3].sort();
    peopled.sort();
    assert_eq!(released.borrow()[..3], peopled);
}
