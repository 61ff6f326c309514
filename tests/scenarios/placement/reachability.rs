//! Nodes and gateways that run, and reach the store, but cannot reach each other.

use std::time::Duration;

use zoneweave_cluster::Count;
use zoneweave_sim::internals::*;
use zoneweave_store::{Request, Response};
use zoneweave_testkit::{ClientId, Cluster, Faults, Plan, ProcessId};

use crate::lab::steps::*;
use crate::lab::*;

const FOR_GOOD: Duration = Duration::from_secs(3600);
const MAX_STALL: Duration = Duration::from_secs(3);

/// Six players who keep crossing between zones that are spread over the nodes.
fn busy(plan: Plan) -> (Cluster<Lab>, Vec<ClientId>) {
    let mut cluster = Cluster::<Lab>::new(plan.frame_rate(30));
    let depth_m = u64::from(cluster.world().layout().rows()) * 256;
    let clients = commuters(&mut cluster, 6, depth_m);
    assert_eq!(hosts(&cluster), cluster.nodes());
    (cluster, clients)
}

/// The nodes that run zones, in order.
fn hosts(cluster: &Cluster<Lab>) -> Vec<ProcessId> {
    let runs = |node| cluster.world().layout().zones().any(|z| cluster.node_of(z) == Some(node));
    cluster.nodes().into_iter().filter(|node| runs(*node)).collect()
}

fn unready(cluster: &Cluster<Lab>) -> Vec<ProcessId> {
    let processes = [cluster.nodes(), cluster.gateways()].concat();
    processes.into_iter().filter(|process| !cluster.is_ready(*process)).collect()
}

fn moves(cluster: &Cluster<Lab>) -> u64 {
    cluster.count(Count::ZoneStopped)
}

/// Requires that these alone are out of service and say why, and that play goes on without them.
#[track_caller]
fn assert_out(cluster: &mut Cluster<Lab>, clients: &[ClientId], out: &[ProcessId]) {
    let (handoffs, moved) = (cluster.count(Count::Handoff), moves(cluster));
    cluster.run(secs(4));
    assert_eq!(unready(cluster), out);
    assert!(out.iter().all(|p| cluster.unreachable(*p).is_some() && !hosts(cluster).contains(p)));
    assert!(cluster.count(Count::Handoff) > handoffs);
    assert_eq!((moves(cluster), cluster.count(Count::ZoneFenced)), (moved, 0));
    assert_stall_under(cluster, clients, MAX_STALL);
    assert_conserved(cluster, clients.len() as u64);
}

#[test]
fn a_node_that_the_gateways_cannot_reach_hands_over_and_comes_back() {
    let faults: [fn(&mut Cluster<Lab>, ProcessId, ProcessId); 3] = [
        |cluster, gateway, node| cluster.cut(gateway, node, secs(8)),
        |cluster, gateway, node| cluster.cut(node, gateway, secs(8)),
        |cluster, _, node| cluster.partition(node, secs(8)),
    ];
    for fault in faults {
        let (mut cluster, clients) = busy(two_zones().gateways(2));
        let node = host(&cluster, EAST);
        let transient = spawn(&mut cluster, clients[0], at(300, 50), Life::Transient, vec![]);
        cluster.run(secs(1));
        cluster.gateways().into_iter().for_each(|gateway| fault(&mut cluster, gateway, node));
        cluster.run(MAX_STALL);
        assert_out(&mut cluster, &clients, &[node]);
        assert!(cluster.unreachable(node).unwrap().starts_with("2 of 2 gateways get no answer"));
        assert!(cluster.entity(transient).is_some());
        assert_eq!(cluster.count(Count::Resume), 0);

        wait(&mut cluster, secs(6), |c| hosts(c).contains(&node));
        assert_out_after_settling(&mut cluster, &clients, &[]);
    }
}

#[track_caller]
fn assert_out_after_settling(cluster: &mut Cluster<Lab>, clients: &[ClientId], out: &[ProcessId]) {
    cluster.run(MAX_STALL);
    assert_out(cluster, clients, out);
}

#[test]
fn a_new_node_that_cannot_be_reached_is_never_ready_and_never_takes_a_zone() {
    let starts: [fn(&mut Cluster<Lab>) -> ProcessId; 4] = [
        |cluster| {
            let dead = cluster.add_node();
            cluster.kill(dead);
            cluster.add_node_advertising(dead)
        },
        |cluster| cluster.add_node_advertising(cluster.nodes()[0]),
        |cluster| {
            let node = cluster.add_node();
            cluster.block(cluster.gateways()[0], node, FOR_GOOD);
            node
        },
        |cluster| {
            let node = cluster.add_node();
            cluster.block(node, cluster.nodes()[0], FOR_GOOD);
            node
        },
    ];
    for start in starts {
        let (mut cluster, clients) = busy(two_zones().nodes(1));
        let node = start(&mut cluster);
        assert!(!cluster.run_until(secs(2), |cluster| cluster.is_ready(node)));
        assert_out(&mut cluster, &clients, &[node]);
        assert_eq!(moves(&cluster), 0);
        assert_stall_under(&cluster, &clients, ms(250));
    }
}

#[test]
fn with_no_gateway_yet_a_first_node_with_a_wrong_address_yields_to_the_second() {
    let mut cluster = Cluster::<Lab>::new(two_zones().nodes(0).gateways(0));
    let dead = cluster.add_node();
    cluster.kill(dead);
    let wrong = cluster.add_node_advertising(dead);
    wait(&mut cluster, ms(100), |c| hosts(c) == [wrong]);
    let right = cluster.add_node();
    wait(&mut cluster, secs(3), |c| hosts(c) == [right] && unready(c) == [wrong]);
    cluster.add_gateway();
    let clients = commuters(&mut cluster, 6, 256);
    assert_out(&mut cluster, &clients, &[wrong]);
}

#[test]
fn of_two_nodes_that_are_cut_exactly_one_gives_way() {
    let faults: [fn(&mut Cluster<Lab>, ProcessId, ProcessId); 3] = [
        |cluster, a, b| cluster.cut(a, b, FOR_GOOD),
        |cluster, a, b| cluster.block(a, b, FOR_GOOD),
        |cluster, a, b| [(a, b), (b, a)].into_iter().for_each(|(a, b)| cluster.cut(a, b, FOR_GOOD)),
    ];
    for (seed, (fault, from)) in (0..).zip(faults.into_iter().flat_map(|f| [(f, 0), (f, 1)])) {
        let (mut cluster, clients) = busy(two_zones().seed(seed));
        let (nodes, moved) = (cluster.nodes(), moves(&cluster));
        fault(&mut cluster, nodes[from], nodes[1 - from]);
        cluster.run(MAX_STALL);
        let out = unready(&cluster);
        assert_eq!((out.len(), moves(&cluster)), (1, moved + 1));
        assert_out(&mut cluster, &clients, &out);
    }
}

#[test]
fn a_cut_at_any_moment_of_a_handoff_stalls_its_player_for_under_three_seconds() {
    for (from, to) in [(WEST, EAST), (EAST, WEST)] {
        let mut longest = Duration::ZERO;
        for delay in (0..12).map(|n| ms(15 * n)) {
            let mut cluster = Cluster::<Lab>::new(two_zones());
            let client = settle(&mut cluster, 1, "253,100");
            walk(&mut cluster, client, 1, 0);
            wait(&mut cluster, secs(2), |c| body(c, 1).body().pos.x > 258_000 - 3 * STEP_MM);
            cluster.run(delay);
            cluster.cut(host(&cluster, from), host(&cluster, to), secs(30));
            cluster.run(MAX_STALL + ms(500));
            assert_eq!(cluster.client(client).zone(), Some(EAST));
            assert_stall_under(&cluster, &[client], MAX_STALL);
            assert_conserved(&mut cluster, 1);
            longest = longest.max(cluster.client(client).stats().longest_stall);
        }
        assert_eq!(longest > secs(1), from == WEST, "only a handoff that is lost has to wait");
    }
}

#[test]
fn among_three_nodes_only_the_one_that_is_cut_from_both_others_gives_way() {
    let (mut cluster, clients) = busy(Plan::new().zones(2, 3).nodes(3));
    let nodes = cluster.nodes();
    nodes[1..].iter().for_each(|other| cluster.cut(nodes[0], *other, FOR_GOOD));
    assert_out_after_settling(&mut cluster, &clients, &nodes[..1]);
}

#[test]
fn a_node_that_gave_way_takes_over_when_the_other_drains_or_dies() {
    for end in [Cluster::drain, Cluster::kill] {
        let (mut cluster, clients) = busy(two_zones());
        let nodes = cluster.nodes();
        cluster.cut(nodes[0], nodes[1], FOR_GOOD);
        cluster.run(MAX_STALL);
        let [winner] = hosts(&cluster)[..] else { panic!("neither gave way") };
        end(&mut cluster, winner);
        assert_out_after_settling(&mut cluster, &clients, &[]);
    }
}

#[test]
fn a_node_that_only_one_gateway_misses_gives_way_and_nobody_reconnects() {
    let (mut cluster, clients) = busy(two_zones().gateways(2));
    let node = host(&cluster, WEST);
    cluster.block(cluster.gateways()[1], node, FOR_GOOD);
    assert_out_after_settling(&mut cluster, &clients, &[node]);
    assert_eq!(cluster.count(Count::Resume), 0);
}

#[test]
fn a_gateway_that_is_cut_off_sends_its_clients_on_and_evicts_no_node() {
    for nodes in [1, 2] {
        let (mut cluster, clients) = busy(two_zones().nodes(nodes).gateways(2));
        let (gateway, moved) = (cluster.gateways()[0], moves(&cluster));
        cluster.partition(gateway, secs(8));
        assert_out_after_settling(&mut cluster, &clients, &[gateway]);
        assert_eq!(cluster.sessions(gateway), 0);
        wait(&mut cluster, secs(6), |c| unready(c).is_empty());
        assert_eq!(moves(&cluster), moved);
    }
}

#[test]
fn a_new_gateway_that_misses_a_node_is_never_ready_and_evicts_none() {
    let (mut cluster, clients) = busy(two_zones());
    let (gateway, moved) = (cluster.add_gateway(), moves(&cluster));
    cluster.block(gateway, host(&cluster, WEST), FOR_GOOD);
    assert!(!cluster.run_until(secs(2), |cluster| cluster.is_ready(gateway)));
    assert_out(&mut cluster, &clients, &[gateway]);
    assert_eq!(moves(&cluster), moved);
}

#[test]
fn nodes_that_no_gateway_reaches_keep_their_zones_however_unevenly_the_cut_heals() {
    for nodes in [1, 2] {
        let (mut cluster, clients) = busy(two_zones().nodes(nodes));
        let (gateway, moved) = (cluster.gateways()[0], moves(&cluster));
        for (node, seconds) in cluster.nodes().into_iter().zip([4, 6]) {
            cluster.block(gateway, node, secs(seconds));
        }
        cluster.run(secs(3));
        assert_eq!(unready(&cluster), [cluster.nodes(), vec![gateway]].concat());
        assert!(unready(&cluster).iter().all(|process| cluster.unreachable(*process).is_some()));
        wait(&mut cluster, secs(8), |c| unready(c).is_empty());
        assert_eq!(moves(&cluster), moved);
        assert_stall_under(&cluster, &clients, secs(7));
    }
}

#[test]
fn a_node_on_a_flapping_path_stays_out() {
    let mut cluster = Cluster::<Lab>::new(two_zones());
    let (gateway, node, moved) = (cluster.gateways()[0], host(&cluster, EAST), moves(&cluster));
    for _ in 0..12 {
        cluster.cut(gateway, node, secs(2));
        cluster.run(secs(7));
    }
    assert_eq!(moves(&cluster), moved + 3, "it left, came back once, and left again");
    wait(&mut cluster, secs(30), |c| hosts(c).contains(&node));
}

#[test]
fn an_outage_of_the_store_neither_evicts_a_node_nor_lets_one_back() {
    let (mut cluster, clients) = busy(Plan::new().zones(2, 3).nodes(3));
    let node = cluster.nodes()[2];
    cluster.block(cluster.gateways()[0], node, FOR_GOOD);
    cluster.run(secs(5));
    let moved = moves(&cluster);
    cluster.stop_store(ms(2500));
    assert!(!cluster.run_until(secs(7), |cluster| cluster.is_ready(node)));
    assert_eq!((unready(&cluster), moves(&cluster)), (vec![node], moved));
    assert!(clients.iter().all(|client| is_playing(&cluster, *client)));
}

#[test]
fn processes_that_are_only_slow_stay_in_service() {
    let mut cluster = Cluster::<Lab>::new(two_zones().gateways(2));
    let (processes, moved) = ([cluster.nodes(), cluster.gateways()].concat(), moves(&cluster));
    let stay = |cluster: &mut Cluster<Lab>, time| {
        let is_out = |c: &mut Cluster<Lab>| processes.iter().any(|p| c.unreachable(*p).is_some());
        assert!(!cluster.run_until(time, is_out));
    };
    for process in processes.iter().flat_map(|process| [*process; 4]) {
        // What is sent to a process that is stopped for long is lost with its streams.
        cluster.partition(process, ms(1500));
        cluster.pause(process, ms(1400));
        stay(&mut cluster, ms(1700));
    }
    let mut faults = Faults::default();
    (faults.loss, faults.delay, faults.longest_delay) = (200, 500, ms(700));
    cluster.set_faults(faults);
    stay(&mut cluster, secs(60));
    assert_eq!(moves(&cluster), moved);
}

#[test]
fn a_healthy_gateways_report_is_empty_and_a_healthy_node_joins_within_a_second() {
    let mut cluster = Cluster::<Lab>::new(Plan::new().zones(4, 4).nodes(4).gateways(20));
    let node = cluster.add_node();
    println!("{:?}", wait(&mut cluster, secs(1), |c| c.is_ready(node) && hosts(c).contains(&node)));
    cluster.run(secs(1));
    let Ok(Response::NodeList(node_list)) = cluster.ask_store(Request::NodeList) else { panic!() };
    let sizes = node_list.gateways.iter().map(|(_, report)| report.len());
    // That is two empty messages: its findings, and its logins.
    assert_eq!(Vec::from_iter(sizes), [2 + 3; 20]);
}
