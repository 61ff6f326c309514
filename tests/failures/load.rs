//! Borders and rescaling under load, on a clean link.

use zoneweave_tests::{Cluster, RedisServer};

use crate::BATTLEFIELD;

#[test]
fn two_hundred_bots_cross_between_two_processes_at_the_full_tick_rate() {
    let cluster = Cluster::start(RedisServer::start, 2, 1, "zones = '2x1'");
    let summary = cluster.bots(200, "--pattern border --seconds 30").finish().unharmed(200);

    // Each node has one zone, so all of these came from the other process.
    let handoffs = Vec::from_iter(cluster.nodes.iter().map(|node| node.metric("handoffs_total")));
    println!("handoffs into each node: {handoffs:?}");
    assert!(handoffs.iter().all(|count| *count >= 200));
    cluster.assert_sound(200);
    assert!(summary.acks_per_s >= 29.0);
}

#[test]
fn borders_cause_no_flicker_and_few_corrections() {
    let cluster = Cluster::start(RedisServer::start, 2, 1, "zones = '2x2'");
    let summary = cluster.bots(100, "--pattern border --seconds 15").finish().unharmed(100);

    let corrected = summary.percent_of_inputs(summary.corrections);
    println!("corrections: {corrected:.3}% of inputs");
    assert!(summary.handoffs >= 100 && summary.visible_mean >= 10.0);
    assert_eq!(summary.flickers, 0);
    assert!(corrected < 0.5);
}

#[test]
fn one_node_becomes_three_and_one_again_with_no_long_stall() {
    let mut cluster = Cluster::start(RedisServer::start, 1, 1, BATTLEFIELD);
    let mut bots = cluster.bots(100, "--pattern fight");
    bots.wait_until_playing();

    for grow in [true, true, false, false] {
        match grow {
            true => cluster.add_node(),
            false => drop(cluster.nodes.remove(0).process.terminate()),
        }
        cluster.wait_until_spread();
        cluster.wait_for_handoffs(10);
        let zones = Vec::from_iter(cluster.nodes.iter().map(|node| node.metric("zones")));
        println!("zones on each node: {zones:?}");
        assert!(!zones.contains(&0));
    }

    let summary = bots.stop().unharmed(100);
    cluster.assert_sound(100);
    assert!(summary.longest_stall_ms < 250);
}
