//! Fifty bots cross borders while paths are cut.

use std::thread::sleep;
use std::time::{Duration, Instant};

use zoneweave_tests::{Signal, wait_until};

use crate::lan::Host;
use crate::world::{BOTS, NODE_PORT, World};

const MAX_STALL_MS: u64 = 3000;

/// Cuts some paths of a world of two nodes, and heals them once one node has given way. Gives that
/// node's index and its reason.
fn play_through(cut: impl Fn(&World)) -> (usize, String) {
    let mut world = World::start(2);
    let bots = world.play();
    cut(&world);
    let (out, why) = world.wait_for_eviction();
    // This also outlasts the streams, so that they have to be dialled again.
    let other = &world.cluster.nodes[1 - out];
    let (handoffs, cut_at) = (other.metric("handoffs_total"), Instant::now());
    wait_until("the bots cross borders on the other node", || {
        other.metric("handoffs_total") >= handoffs + BOTS && cut_at.elapsed().as_secs() >= 2
    });
    assert_eq!(world.wait_for_eviction().0, out);

    world.nodes.iter().chain(&world.gateways).for_each(Host::heal);
    let healed_at = Instant::now();
    world.wait_until_well();
    println!("it had zones again {:.1?} after the cut healed", healed_at.elapsed());
    assert!(healed_at.elapsed() < Duration::from_secs(7));
    world.cluster.wait_for_handoffs(10);
    world.finish(bots, MAX_STALL_MS);
    (out, why)
}

#[test]
fn a_node_that_is_cut_off_from_the_gateways_hands_over_and_comes_back() {
    let (out, why) = play_through(|world| {
        for gateway in &world.gateways {
            world.nodes[0].drop_from(gateway);
            gateway.drop_from(&world.nodes[0]);
        }
    });
    assert!(out == 0 && why.contains("gateways get no answer"));
}

#[test]
fn in_a_one_way_cut_between_two_nodes_one_gives_way() {
    play_through(|world| world.nodes[1].drop_from(&world.nodes[0]));
}

#[test]
fn in_a_two_way_cut_between_two_nodes_one_gives_way() {
    play_through(|world| {
        world.nodes[0].drop_from(&world.nodes[1]);
        world.nodes[1].drop_from(&world.nodes[0]);
    });
}

#[test]
fn a_node_that_refuses_its_neighbours_stream_gives_way() {
    let (out, _) = play_through(|World { nodes, .. }| {
        let stream = format!("ip saddr {} tcp dport {NODE_PORT}", nodes[1].ip);
        nodes[0].filter(&format!("{stream} reject with tcp reset"));
    });
    assert_eq!(out, 0);
}

#[test]
fn a_gateway_that_hears_no_node_sends_its_clients_on_and_evicts_none() {
    let mut world = World::start(2);
    let bots = world.play();
    let zones = |world: &World| {
        let zones = world.cluster.status()["zones"].as_array().unwrap().clone();
        Vec::from_iter(zones.iter().map(|zone| zone["epoch"].as_u64()))
    };
    let (before, [cut_off, other]) = (zones(&world), [0, 1].map(|n| &world.cluster.gateways[n]));
    assert!(cut_off.metric("sessions") > 0);
    world.nodes.iter().for_each(|node| world.gateways[0].drop_from(node));
    wait_until("all the bots are at the other gateway", || other.metric("sessions") == BOTS);
    let page = (503, "not ready: it gets no answer from 2 of 2 nodes\n".to_owned());
    assert_eq!(cut_off.get("/readyz").unwrap(), page);
    assert_eq!(world.cluster.status()["gateways_unreachable"], 1);
    world.gateways[0].heal();
    world.wait_until_well();
    assert_eq!(zones(&world), before);
    world.finish(bots, 5000);
}

#[test]
fn a_new_node_with_a_wrong_address_or_behind_a_firewall_takes_no_zone() {
    let mut world = World::start(1);
    let bots = world.play();
    for (advertise, advice) in [
        (Some(World::dead_address()), "check its --advertise"),
        (Some(world.nodes[0].ip.clone()), "another node advertises that address"),
        (None, "any firewall"),
    ] {
        let host = world.lan.add_host();
        if advertise.is_none() {
            host.filter(&format!("tcp dport {NODE_PORT} drop"));
        }
        world.add_node(advertise.unwrap_or(host.ip.clone()), host);
        let (out, why) = world.wait_for_eviction();
        assert!(out == 1 && why.contains(advice));
        world.nodes.pop();
        let log = world.cluster.nodes.pop().unwrap().process.terminate().stderr;
        assert!(!log.contains("zone started"), "{log}");
    }
    world.finish(bots, 1000);
}

#[test]
fn processes_that_get_little_time_to_run_stay_in_service() {
    let mut world = World::start(2);
    let bots = world.play();
    let cluster = &mut world.cluster;
    for service in [&mut cluster.nodes[0], &mut cluster.gateways[0]] {
        for stopped_ms in [300, 1400, 700, 1400] {
            service.process.signal(Signal::SIGSTOP);
            sleep(Duration::from_millis(stopped_ms));
            service.process.signal(Signal::SIGCONT);
            sleep(Duration::from_millis(100));
        }
    }
    world.finish(bots, MAX_STALL_MS);
    for service in world.cluster.nodes.iter().chain(&world.cluster.gateways) {
        assert!(!service.process.log().contains("out of service"));
    }
}
