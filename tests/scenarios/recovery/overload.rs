//! More players, or more work, than there is room for.

use zoneweave_cluster::Count;
use zoneweave_sim::internals::*;
use zoneweave_testkit::{Cluster, Plan};

use crate::lab::steps::*;
use crate::lab::*;

#[test]
fn a_full_gateway_takes_back_a_player_whose_dead_connection_it_still_holds() {
    let mut cluster = Cluster::<Lab>::new(Plan::new().gateway_sessions(2));
    let inside = [1, 2].map(|player| settle(&mut cluster, player, "100,100"));
    cluster.break_connections(inside[0]);
    cluster.run(secs(3));
    assert_eq!((cluster.count(Count::Resume), cluster.collection_sizes()["sessions"]), (1, 2));
    assert_stall_under(&cluster, &inside, ms(1500));
}

#[test]
fn a_late_zone_thins_snapshots_before_it_skips_ticks() {
    let mut cluster = Cluster::<Lab>::new(Plan::new());
    let client = settle(&mut cluster, 1, "100,100");
    let node = cluster.nodes()[0];
    cluster.slow_node(node, ms(40));
    wait(&mut cluster, secs(1), |cluster| cluster.count(Count::TickThinned) > 5);
    assert_eq!(cluster.count(Count::TickSkipped), 0);
    wait(&mut cluster, secs(2), |cluster| cluster.count(Count::TickSkipped) > 0);

    cluster.slow_node(node, ms(0));
    cluster.run(ms(500));
    let late = |c: &Cluster<Lab>| c.count(Count::TickThinned) + c.count(Count::TickSkipped);
    let before = late(&cluster);
    cluster.run(secs(2));
    assert_eq!(late(&cluster), before);
    assert_stall_under(&cluster, &[client], ms(100));
}
