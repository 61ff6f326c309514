//! Placement around a zone that some nodes, or all, cannot load.

use std::collections::BTreeMap;

use prost::Message;
use zoneweave_cluster::Count;
use zoneweave_proto::record::Kind;
use zoneweave_proto::{Record, ZoneHead};
use zoneweave_sim::internals::*;
use zoneweave_store::{Answer, Request, Response, StoreError};
use zoneweave_testkit::{Cluster, Plan};

use crate::lab::steps::*;
use crate::lab::*;

#[test]
fn a_zone_that_nobody_can_load_does_not_keep_a_new_node_idle() {
    assert_balanced_despite(|loaded| Ok(from_a_newer_build(loaded)));
}

#[test]
fn a_load_that_always_fails_does_not_keep_a_new_node_idle() {
    assert_balanced_despite(|_| Err(StoreError::Unavailable("too slow".into())));
    let cluster = assert_balanced_despite(|_| Err(StoreError::Unreadable("wrong type".into())));
    assert!(cluster.count(Count::StoreError) <= 2, "it is tried again and again");
}

#[track_caller]
fn assert_balanced_despite(load: fn(Response) -> Answer) -> Cluster<Lab> {
    let mut cluster = Cluster::<Lab>::new(Plan::new().zones(2, 2));
    cluster.hook_store(move |store, now_us, request| match request {
        Request::Load(WEST) => load(store.apply(now_us, request)?),
        _ => store.apply(now_us, request),
    });
    cluster.kill(cluster.nodes()[0]);
    cluster.add_node();
    cluster.run(secs(6));
    let (node, layout) = (cluster.add_node(), cluster.world().layout());
    wait(&mut cluster, secs(3), |c| layout.zones().any(|zone| c.node_of(zone) == Some(node)));
    assert_eq!(cluster.node_of(WEST), None);
    cluster
}

fn from_a_newer_build(mut response: Response) -> Response {
    if let Response::Loaded(snapshot) = &mut response {
        let head = ZoneHead { format: 1, save_version: 2, tick: 300, ..ZoneHead::default() };
        let head = Record { kind: Some(Kind::Head(head)) }.encode_to_vec();
        snapshot
            .records
            .iter_mut()
            .filter(|r| r.0 == "head")
            .for_each(|r| r.1 = head.clone().into());
    }
    response
}

#[test]
fn a_zone_that_an_older_node_refuses_goes_back_to_one_that_can_read_it_and_stays() {
    let mut cluster = Cluster::<Lab>::new(two_zones().nodes(1));
    let clients = [settle(&mut cluster, 1, "100,100"), settle(&mut cluster, 2, "400,100")];
    let mut holders = BTreeMap::new();
    cluster.hook_store(move |store, now_us, request| {
        let response = store.apply(now_us, request.clone())?;
        match (request, &response) {
            (Request::Acquire { zone, node, .. }, Response::Acquired(Some(_))) => {
                holders.insert(zone, node);
            }
            (Request::Load(zone), _) if !holders[&zone].starts_with("node-0-") => {
                return Ok(from_a_newer_build(response));
            }
            _ => {}
        }
        Ok(response)
    });
    cluster.add_node();
    cluster.run(secs(90));
    assert!((1..=2).contains(&cluster.count(Count::ZoneUnreadable)), "{:?}", cluster.counts());
    assert_stall_under(&cluster, &clients, ms(3500));
}
