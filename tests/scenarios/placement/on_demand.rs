//! Placement in a world that loads its zones on demand.

use std::cell::Cell;
use std::rc::Rc;

use zoneweave::internal::Epoch;
use zoneweave::{Tick, ZoneId};
use zoneweave_cluster::{ClusterView, Count};
use zoneweave_proto::admin_request::Kind;
use zoneweave_sim::internals::*;
use zoneweave_store::{Request, Response};
use zoneweave_testkit::{Cluster, Plan};

use crate::lab::steps::*;
use crate::lab::*;

/// It has the position 5248,5248 in its middle.
const MIDDLE: ZoneId = ZoneId::at(20, 20);

fn vast(nodes: usize) -> Cluster<Lab> {
    let plan = Plan::new().zones(256, 256).nodes(nodes).unload_after(secs(3));
    Cluster::new(plan.tune(|tuning| tuning.linger_ms = 500))
}

fn epoch(cluster: &mut Cluster<Lab>, zone: ZoneId) -> Epoch {
    match cluster.ask_store(Request::ReadFence(zone)) {
        Ok(Response::Fence(epoch, _)) => epoch,
        other => panic!("the store answered {other:?}"),
    }
}

fn expected_zones(cluster: &mut Cluster<Lab>) -> Vec<ZoneId> {
    let Ok(Response::NodeList(list)) = cluster.ask_store(Request::NodeList) else {
        panic!("the store has no node list");
    };
    let mut view = ClusterView::default();
    view.handle_node_list((0, 0), list);
    view.expected_zones(cluster.world().layout())
}

fn until_all_unloads(cluster: &mut Cluster<Lab>) {
    wait(cluster, secs(15), |cluster| cluster.loaded_zones().is_empty());
    cluster.run(secs(1));
}

/// Player 1 has been in the middle zone and has left, and nothing is loaded.
fn visited(nodes: usize) -> Cluster<Lab> {
    let mut cluster = vast(nodes);
    let client = settle(&mut cluster, 1, "5248,5248");
    cluster.client_mut(client).leave();
    until_all_unloads(&mut cluster);
    cluster
}

#[test]
fn a_login_loads_its_zone_without_waiting_for_a_node_list() {
    let mut cluster = visited(2);
    let visit = |cluster: &mut Cluster<Lab>| {
        let client = dial(cluster, 1, "");
        let took = wait(cluster, secs(1), |cluster| is_playing(cluster, client));
        cluster.client_mut(client).leave();
        wait(cluster, secs(2), |cluster| cluster.entity(id(1)).is_none());
        took
    };
    // The later logins come while old reports still list the zone.
    for delay in [0, 20, 100, 200].map(ms) {
        cluster.run(delay);
        let (unloaded, loaded) = (visit(&mut cluster), visit(&mut cluster));
        println!("a login took {unloaded:?}, and {loaded:?} once its zone was loaded");
        assert!(unloaded < loaded + ms(120));
        assert_eq!(cluster.loaded_zones(), [MIDDLE]);
        wait(&mut cluster, secs(15), |cluster| !cluster.is_loaded(MIDDLE));
    }
    assert_eq!([Count::NoRoute, Count::ZoneFenced].map(|count| cluster.count(count)), [0, 0]);
    assert_conserved(&mut cluster, 1);
}

#[test]
fn once_all_has_unloaded_the_store_gets_only_reports_and_the_nodes_drain_at_once() {
    let mut cluster = visited(2);
    assert_eq!(expected_zones(&mut cluster), []);
    let others = Rc::new(Cell::new(0));
    let counted = others.clone();
    cluster.slow_store(move |request| {
        let is_routine = matches!(request, Request::Report { .. } | Request::TrimLedger { .. });
        counted.set(counted.get() + u32::from(!is_routine));
        ms(0)
    });
    cluster.run(secs(10));
    assert_eq!(others.get(), 0);
    cluster.nodes().into_iter().for_each(|node| cluster.drain(node));
    wait(&mut cluster, ms(500), |cluster| cluster.nodes().is_empty());
}

#[test]
fn after_a_crash_of_everything_the_zones_that_were_loaded_come_back_by_themselves() {
    let mut cluster = vast(2);
    let client = settle(&mut cluster, 1, "5248,5248");
    let ticker = vec![Act::Every(1, vec![Act::Count])];
    let ticker = spawn(&mut cluster, client, at(5240, 5240), Life::Durable, ticker);
    wait(&mut cluster, secs(10), |cluster| cluster.loaded_zones() == [MIDDLE]);
    cluster.run(secs(1));
    cluster.kill_client(client);
    cluster.nodes().into_iter().chain(cluster.gateways()).for_each(|one| cluster.kill(one));
    cluster.run(secs(3));
    assert_eq!(expected_zones(&mut cluster), [MIDDLE]);
    cluster.add_node();
    wait(&mut cluster, secs(1), |cluster| cluster.entity(ticker).is_some());
    assert_eq!(cluster.loaded_zones(), [MIDDLE]);
}

#[test]
fn admin_requests_load_the_zones_that_they_are_for() {
    let mut cluster = visited(2);
    let call = cluster.backend_command(id(1), "key", &Act::Log(7));
    wait(&mut cluster, ms(200), |cluster| cluster.backend_reply(call).is_some());
    assert_eq!(saved(&mut cluster, 1).log, [7]);
    for node in cluster.nodes() {
        until_all_unloads(&mut cluster);
        let call = cluster.admin(MIDDLE, None, Kind::MoveTo(node.address()));
        wait(&mut cluster, secs(1), |cluster| cluster.admin_result(call).is_some());
        assert!(cluster.admin_result(call).unwrap().is_ok());
        assert_eq!(host(&cluster, MIDDLE), node);
    }
}

#[test]
fn a_node_that_was_cut_off_drops_an_idle_zone_that_another_has_loaded_and_unloaded_meanwhile() {
    let plan = Plan::new().zones(32, 32).nodes(2).tune(|tuning| tuning.linger_ms = 500);
    let mut cluster = Cluster::<Lab>::new(plan);
    let client = settle(&mut cluster, 1, "5248,5248");
    cluster.client_mut(client).leave();
    wait(&mut cluster, secs(2), |cluster| cluster.entity(id(1)).is_none());
    cluster.run(secs(2));
    let (old, before) = (host(&cluster, MIDDLE), epoch(&mut cluster, MIDDLE));
    cluster.partition(old, secs(12));
    cluster.partition_from_store(old, secs(12));
    cluster.run(ms(11_900));
    assert_eq!(host(&cluster, MIDDLE), old, "the newer copy has unloaded");
    assert!(epoch(&mut cluster, MIDDLE) > before);
    wait(&mut cluster, secs(3), |cluster| !cluster.is_loaded(MIDDLE));
    assert_eq!(cluster.count(Count::ZoneFenced), 1);
}

#[test]
fn a_draining_node_has_another_load_what_its_zones_want() {
    let mut cluster = vast(2);
    let client = settle(&mut cluster, 1, "5248,5248");
    let (old, far) = (host(&cluster, MIDDLE), ZoneId::at(40, 40));
    cluster
        .slow_store(|request| ms(if matches!(request, Request::Report { .. }) { 200 } else { 0 }));
    cluster.run(secs(1));
    cluster.drain(old);
    command(&mut cluster, client, Act::Teleport(at(10_368, 10_368)));
    wait(&mut cluster, secs(1), |cluster| cluster.is_loaded(far));
    assert_ne!(host(&cluster, far), old);
    wait(&mut cluster, secs(3), |cluster| cluster.nodes().len() == 1);
    wait(&mut cluster, secs(1), |c| c.entity(id(1)).is_some_and(|(zone, _)| zone == far));
    assert_conserved(&mut cluster, 1);
}

#[test]
fn a_new_node_gets_its_share_although_zones_are_loading_all_the_time() {
    let mut cluster = vast(1);
    let places = ["5248,5248", "10368,10368", "20608,20608", "30848,30848"];
    (1..).zip(places).for_each(|(player, place)| _ = cluster.join(player, place));
    cluster.slow_node(cluster.nodes()[0], ms(5));
    let new = cluster.add_node();
    for step in 0..40 {
        cluster.ask_store(Request::WantZones(vec![(ZoneId::at(step, 200), 0)])).unwrap();
        cluster.run(ms(200));
    }
    assert!(cluster.count(Count::ZoneStopped) > 0);
    let hosts =
        [1, 2, 3, 4].map(|player| cluster.entity(id(player)).map(|(z, _)| host(&cluster, z)));
    assert!(hosts.contains(&Some(new)), "{hosts:?}");
}

#[test]
fn an_epoch_that_a_rollback_has_lost_is_not_used_again_even_by_a_node_that_never_saw_it() {
    let mut cluster = visited(1);
    let backup = cluster.back_up_store();
    let load = |cluster: &mut Cluster<Lab>| {
        cluster.ask_store(Request::WantZones(vec![(MIDDLE, 0)])).unwrap();
        wait(cluster, secs(3), |cluster| cluster.is_loaded(MIDDLE));
        epoch(cluster, MIDDLE)
    };
    let lost = load(&mut cluster);
    until_all_unloads(&mut cluster);
    cluster.restore_store(&backup);
    cluster.run(secs(3));
    cluster.kill(cluster.nodes()[0]);
    cluster.run(secs(3));
    cluster.add_node();
    assert!(load(&mut cluster) > lost);
}

#[test]
fn a_zone_that_has_lost_epochs_which_the_index_remembers_halts_the_world() {
    for lost in [1, 2] {
        let mut cluster = visited(1);
        let epoch = Epoch(epoch(&mut cluster, MIDDLE).0 + lost);
        cluster.ask_store(Request::IndexZone { zone: MIDDLE, epoch, due_us: Some(1) }).unwrap();
        wait(&mut cluster, secs(2), |cluster| {
            assert!(!cluster.is_loaded(MIDDLE));
            let history = cluster.ask_store(Request::ReadHistory);
            matches!(history, Ok(Response::History(history)) if history.halt.is_some())
        });
    }
}

#[test]
fn the_survey_finds_a_wake_far_from_any_player_even_if_its_node_dies_midway() {
    NATIVES.set(vec![(at(10_112, 10_112), Tick(900), Act::Record(7, 0))]);
    let mut cluster = Cluster::<Lab>::new(Plan::new().zones(40, 40).nodes(2).unload_after(secs(3)));
    let far = ZoneId::at(39, 39);
    assert_eq!(epoch(&mut cluster, far), Epoch(0), "the survey has yet to get there");
    cluster.kill(cluster.nodes()[0]);
    wait(&mut cluster, secs(10), |cluster| cluster.is_loaded(far));
    until_all_unloads(&mut cluster);
    assert!(cluster.sim_mut().ledger().is_empty());
    cluster.run(secs(31) - cluster.now());
    assert_eq!(cluster.sim_mut().ledger().len(), 1);
    until_all_unloads(&mut cluster);
    assert_eq!(cluster.sim_mut().stored_zones(), [far]);
}
