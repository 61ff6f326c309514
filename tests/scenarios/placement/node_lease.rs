//! A node's report is its one lease. The store holds a zone only while it starts.

use std::cell::Cell;
use std::rc::Rc;

use zoneweave::internal::Epoch;
use zoneweave_cluster::Count;
use zoneweave_proto::admin_request::Kind;
use zoneweave_sim::internals::*;
use zoneweave_store::Request;
use zoneweave_testkit::{Cluster, Plan};

use crate::lab::steps::*;
use crate::lab::*;

#[test]
fn an_idle_node_asks_the_store_no_more_for_many_zones_than_for_one() {
    let requests = |side| {
        let mut cluster = Cluster::<Lab>::new(Plan::new().zones(side, side));
        cluster.run(secs(3));
        let count = Rc::new(Cell::new(0u32));
        let counted = count.clone();
        cluster.slow_store(move |_| {
            counted.set(counted.get() + 1);
            ms(0)
        });
        cluster.run(secs(5));
        count.get()
    };
    let (one, many) = (requests(1), requests(6));
    assert!(one > 0 && many <= one + 2, "{one} and {many}");
}

#[test]
fn an_offer_that_waited_for_a_paused_node_does_not_take_the_zone_from_its_new_owner() {
    let mut cluster = Cluster::<Lab>::new(Plan::new().zones(1, 1).nodes(2));
    let (first, late) = (host(&cluster, WEST), cluster.add_node());
    cluster.run(secs(3));
    cluster.admin(WEST, None, Kind::MoveTo(late.address()));
    while cluster.node_of(WEST) == Some(first) {
        cluster.step();
    }
    cluster.pause(late, secs(10));
    cluster.run(secs(9));
    assert_ne!(host(&cluster, WEST), late);
    cluster.run(secs(5));
    assert_eq!(cluster.count(Count::ZoneFenced), 0);
}

#[test]
fn an_idle_zone_that_has_lost_its_epoch_to_nobody_is_loaded_again() {
    let mut cluster = Cluster::<Lab>::new(Plan::new().zones(2, 2));
    cluster.run(secs(3));
    cluster.ask_store(Request::RaiseEpoch(EAST, Epoch(9))).unwrap();
    wait(&mut cluster, secs(2), |cluster| cluster.count(Count::ZoneFenced) == 1);
    wait(&mut cluster, secs(1), |cluster| cluster.is_loaded(EAST));
}
