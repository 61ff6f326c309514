//! With no option beyond the URL, no failover loses a confirmed write, and no dead replica stops
//! the world.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use zoneweave::ZoneId;
use zoneweave::internal::Epoch;
use zoneweave_store::{Commit, Request, Response};
use zoneweave_tests::{RedisCluster, RedisSentinel, RedisServer, Signal, wait_until};

use crate::redis_failures::{STORED, assert_goes_on, assert_unavailable, begin};
use crate::subject::*;

/// Six zones commit without a pause through `fault`, as their nodes would. A new connection must
/// then find every commit that was confirmed.
fn commit_through(url: &str, fault: impl FnOnce()) {
    let zones = [0, 1, 2, 3, 4, 5].map(|n| (ZoneId(n), AtomicU64::new(0)));
    let (store, stop) = (Real::redis(url, 0).store, AtomicBool::new(false));
    let write = |(zone, confirmed): &(ZoneId, AtomicU64)| {
        let (zone, mut store) = (*zone, Real { store: store.clone(), masters: &[] });
        let acquire = Request::Acquire { zone, node: "a".into(), lease_ms: LONG_MS };
        let Response::Acquired(Some::<Epoch>(epoch)) = store.insist(acquire) else { panic!() };
        while !stop.load(Relaxed) {
            let number = confirmed.load(Relaxed) + 1;
            let writes = vec![live(&number.to_string(), b""), cold("last", b"")];
            let commit = Request::Commit(Commit::new(zone, epoch, number, writes));
            assert_eq!(store.insist(commit), STORED, "commit {number} of zone {zone}");
            confirmed.store(number, Relaxed);
            std::thread::sleep(Duration::from_millis(10));
        }
    };
    std::thread::scope(|scope| {
        let writers = zones.each_ref().map(|zone| scope.spawn(|| write(zone)));
        let all_commit = || {
            for ((_, confirmed), writer) in zones.iter().zip(&writers) {
                let goal = confirmed.load(Relaxed) + 3;
                wait_until("it commits", || {
                    confirmed.load(Relaxed) >= goal || writer.is_finished()
                });
            }
        };
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            all_commit();
            fault();
            all_commit();
        }));
        stop.store(true, Relaxed);
        outcome.unwrap_or_else(|panic| resume_unwind(panic));
    });

    let mut fresh = Real::redis(url, 0);
    for (zone, confirmed) in zones {
        let Response::Loaded(found) = fresh.insist(Request::Load(zone)) else { panic!() };
        let confirmed = confirmed.into_inner();
        assert_eq!((found.number, found.records.len() as u64), (confirmed, confirmed), "{zone}");
    }
}

#[test]
fn a_planned_sentinel_failover_loses_nothing() {
    let group = RedisSentinel::start();
    commit_through(&group.url(), || group.planned_failover());
}

#[test]
fn cluster_failovers_of_each_kind_and_a_reshard_lose_nothing() {
    let cluster = RedisCluster::start_with_replicas();
    commit_through(&cluster.url(), || {
        [&[][..], &["FORCE"], &["TAKEOVER"]].iter().for_each(|how| cluster.planned_failover(how));
        cluster.reshard(6);
    });
}

#[test]
fn a_master_whose_replica_was_promoted_answers_nothing_though_another_still_follows() {
    let master = RedisServer::start();
    let [promoted, _follower] = [(); 2].map(|()| master.start_replica(""));
    let mut store = begin(&master.url(), 0);
    promoted.query::<()>(&["REPLICAOF", "NO", "ONE"]);

    let write = commit(1, 2, &[live("l", b"new")]);
    wait_until("the promotion is named", || {
        store.call(write.clone()).unwrap_err().to_string().contains("has been promoted")
    });
    let reads = [Request::Load(ZONE), Request::Locate(PLAYER), Request::ReadCold(ZONE, vec![])];
    for request in reads.into_iter().chain([write, Request::ReadWorld]) {
        assert_unavailable(store.call(request), "has been promoted");
    }

    promoted.query::<()>(&["REPLICAOF", "127.0.0.1", &master.port().to_string()]);
    assert_goes_on(&mut store);
}

#[test]
fn a_process_that_starts_in_a_failover_learns_of_the_promoted_replica_from_the_sentinels() {
    let master = RedisServer::start();
    let replica = master.start_replica("");
    begin(&master.url(), 0);
    let sentinel =
        RedisServer::start_sentinel(&format!("sentinel monitor w 127.0.0.1 {} 1", master.port()));
    wait_until("the Sentinel has asked the replica", || {
        let replicas: Vec<Vec<String>> = sentinel.query(&["SENTINEL", "REPLICAS", "w"]);
        replicas.concat().contains(&"ok".to_owned())
    });
    // This is what a Sentinel sees when another has just begun a failover.
    replica.query::<()>(&["REPLICAOF", "NO", "ONE"]);
    let mut store = Real::redis(&format!("redis+sentinel://{}/w", sentinel.address()), 0);
    assert_unavailable(store.call(commit(1, 2, &[])), &replica.address());
}

#[test]
fn writes_go_on_without_a_dead_replica_and_wait_for_it_once_it_is_back() {
    let master = RedisServer::start();
    let [mut killed, frozen] = [(); 2].map(|()| master.start_replica(""));
    let mut store = begin(&master.url(), 0);
    killed.kill();
    frozen.signal(Signal::SIGSTOP);
    assert_goes_on(&mut store);

    frozen.signal(Signal::SIGCONT);
    // A minimum of one passes only once that replica acknowledges again.
    Real::redis(&master.url(), 1).insist(Request::Load(ZONE));
    frozen.query::<()>(&["CLIENT", "PAUSE", "60000", "WRITE"]);
    assert_unavailable(store.call(commit(1, 3, &[])), "");
}

#[test]
fn a_spare_that_is_never_promoted_can_be_detached() {
    let master = RedisServer::start();
    let spare = master.start_replica("replica-priority 0");
    let mut store = begin(&master.url(), 0);
    spare.query::<()>(&["REPLICAOF", "NO", "ONE"]);
    assert_goes_on(&mut store);
}
