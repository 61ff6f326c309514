//! Cuts on Redis: late writes, a Cluster that is resharded, and what is left afterwards.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread;

use bytes::Bytes;
use zoneweave::ZoneId;
use zoneweave::internal::Epoch;
use zoneweave_store::CommitResult::Stored;
use zoneweave_store::*;
use zoneweave_tests::{RedisCluster, RedisServer, wait_until};

use crate::cuts::{assert_lapsed, begin, try_begin};
use crate::held_up::{HeldCall, SlowProcess};
use crate::instances::house;
use crate::scans::{count_in_values, records, scan};
use crate::subject::*;

const ERA: Era = Era { id: 1, keyed: false };

/// A world in which each of these zones has its first commit.
fn world(url: &str, zones: &[ZoneId]) -> Real<'static> {
    let mut store = Real::redis(url, 0);
    store.create_world(b"shape");
    store.call(Request::BeginEra { world: "shape".into(), old: None, new: ERA }).unwrap();
    for zone in zones {
        store.acquire(*zone, "a", LONG_MS);
        count(&mut store, *zone, 1);
    }
    store
}

/// A guarded commit whose one record holds its number.
fn counting(zone: ZoneId, number: u64) -> Request {
    let write = (Tier::Live, "count".into(), Some(Bytes::from(format!("count {number}"))));
    let commit = Request::Commit(Commit::new(zone, Epoch(1), number, vec![write]));
    Request::Guarded(Guard { era: ERA, writer: 1, after: vec![] }, Box::new(commit))
}

#[track_caller]
fn assert_stored(response: Response) {
    assert!(
        matches!(&response, Response::Guarded(_, it) if **it == Response::Committed(Stored)),
        "{response:?}"
    );
}

fn count(store: &mut Real, zone: ZoneId, number: u64) {
    assert_stored(store.insist(counting(zone, number)));
}

fn counted(store: &mut Real, cut: Option<Cut>, zone: ZoneId) -> u64 {
    let response = store.insist(scan(cut, zone, Tier::Live, ""));
    let Response::RecordPage { number, .. } = response else { panic!("{response:?}") };
    if cut.is_some() {
        assert_eq!(records(store, cut, zone, Tier::Live)[0].1, format!("count {number}"));
    }
    number
}

fn kept_keys(servers: &[RedisServer]) -> Vec<String> {
    let keys = servers.iter().flat_map(|server| server.query::<Vec<String>>(&["KEYS", "*"]));
    keys.filter(|key| [":kept", ":seals", ":closed"].iter().any(|end| key.ends_with(end))).collect()
}

#[test]
fn a_write_that_lands_long_after_its_guard_falls_on_one_side_of_a_cut_and_leaves_nothing() {
    let cluster = RedisCluster::start();
    let store = &mut world(&cluster.url(), &[ZONE, OTHER_ZONE]);
    let slow = SlowProcess::connect(&cluster.url());
    let land = |store: &mut Real, call: HeldCall, zone, number| {
        // The call may time out, but it sends its write first.
        let _ = call.finish();
        wait_until("the write lands", || counted(store, None, zone) == number);
    };

    // Neither write knows of the cut. The one whose zone has been read must stay out of it.
    let [first, second] = [ZONE, OTHER_ZONE].map(|zone| slow.start(counting(zone, 2), 1));
    let cut = begin(store, 1);
    assert_eq!(counted(store, Some(cut), ZONE), 1);
    land(store, first, ZONE, 2);
    land(store, second, OTHER_ZONE, 2);
    assert_eq!([ZONE, OTHER_ZONE].map(|zone| counted(store, Some(cut), zone)), [1, 2]);

    // Both have listed their seals. One lands after the cut has ended, and one during the next.
    let [first, second] = [ZONE, OTHER_ZONE].map(|zone| slow.start(counting(zone, 3), 2));
    assert_ne!(kept_keys(&cluster.nodes), [""; 0]);
    store.done(Request::EndCut(cut));
    land(store, first, ZONE, 3);
    assert_eq!(kept_keys(&cluster.nodes), [""; 0]);
    let cut = begin(store, 2);
    assert_eq!(counted(store, Some(cut), OTHER_ZONE), 2);
    land(store, second, OTHER_ZONE, 3);
    assert_eq!([ZONE, OTHER_ZONE].map(|zone| counted(store, Some(cut), zone)), [3, 2]);
}

/// Each commit of a ring follows the one in the zone before. So at any one moment, the counts fall by
/// at most one along the ring.
fn is_of_one_moment(counts: &[u64]) -> bool {
    counts.is_sorted_by(|a, b| a >= b) && counts[0] - counts[counts.len() - 1] <= 1
}

#[test]
fn cuts_of_a_busy_cluster_are_consistent_while_its_slots_move() {
    struct Stop<'a>(&'a AtomicBool);
    impl Drop for Stop<'_> {
        fn drop(&mut self) {
            self.0.store(true, Relaxed);
        }
    }

    let cluster = RedisCluster::start();
    let ring = Vec::from_iter((0..6).map(ZoneId));
    let (store, writer) = (&mut world(&cluster.url(), &ring), &mut Real::redis(&cluster.url(), 0));
    let (rounds, stopped) = (AtomicU64::new(1), AtomicBool::new(false));
    let read_ring = |store: &mut Real, cut, pause: bool| {
        let read = |zone: &ZoneId| {
            let goal = rounds.load(Relaxed) + if pause && zone.0 == 3 { 2 } else { 0 };
            wait_until("the ring goes round", || rounds.load(Relaxed) >= goal);
            counted(store, cut, *zone)
        };
        Vec::from_iter(ring.iter().map(read))
    };
    thread::scope(|scope| {
        let _stop = Stop(&stopped);
        scope.spawn(|| {
            while !stopped.load(Relaxed) {
                let number = rounds.load(Relaxed) + 1;
                ring.iter().for_each(|zone| count(writer, *zone, number));
                rounds.store(number, Relaxed);
            }
        });
        assert!(!is_of_one_moment(&read_ring(store, None, true)));
        for exporter in 0..8 {
            let (before, cut) = (rounds.load(Relaxed), begin(store, exporter));
            if exporter == 4 {
                cluster.reshard(3);
            }
            let counts = read_ring(store, Some(cut), exporter % 2 == 0);
            assert!(is_of_one_moment(&counts) && counts[5] >= before, "{counts:?} after {before}");
            store.insist(Request::EndCut(cut));
        }
    });
    assert_eq!(kept_keys(&cluster.nodes), [""; 0]);
}

#[test]
fn what_an_abandoned_cut_kept_is_deleted_with_no_request() {
    let redis = [RedisServer::start()];
    let zones = Vec::from_iter((0..40).map(ZoneId));
    let store = &mut world(&redis[0].url(), &zones);
    let home = house(store);
    begin(store, 1);
    zones.iter().for_each(|zone| count(store, *zone, 2));
    store.done(Request::CloseInstance(home, Epoch(1), "house".into()));
    let tiers = || redis[0].query::<Vec<String>>(&["KEYS", "zw:{instances:*:live"]).len();
    assert_eq!((count_in_values(&redis[0], "count 1"), tiers()), (40, 1));

    redis[0].query::<()>(&["HSET", "zw:{world}:state", "cut_lease_us", "1"]);
    wait_until("the cut is swept", || kept_keys(&redis).is_empty());
    count(store, zones[0], 3);
    assert_eq!((count_in_values(&redis[0], "count 1"), tiers(), kept_keys(&redis)), (0, 0, vec![]));
}

#[test]
fn writes_stop_keeping_for_a_cut_that_the_worlds_master_has_lost() {
    let cluster = RedisCluster::start();
    let on_its_master = |words: &[&str]| {
        assert!(cluster.nodes.iter().any(|node| node.try_query::<()>(words).is_ok()));
    };
    let store = &mut world(&cluster.url(), &[ZONE]);
    let cut = begin(store, 1);
    count(store, ZONE, 2);
    let seal = format!("zw:{{zone:{}}}:seal", ZONE.0);
    on_its_master(&["HSET", &seal, "seal", &format!("{} open 0", cut.0)]);
    count(store, ZONE, 3);
    assert_eq!(counted(store, Some(cut), ZONE), 1, "age alone does not close a seal");

    on_its_master(&["HDEL", "zw:{world}:state", "cut"]);
    on_its_master(&["DEL", "zw:{world}:seals"]);
    assert_eq!(kept_keys(&cluster.nodes).len(), 1);
    for number in 4..=5 {
        count(store, ZONE, number);
        assert_eq!(kept_keys(&cluster.nodes), [""; 0]);
    }
    let cut = begin(store, 2);
    count(store, ZONE, 6);
    assert_eq!(counted(store, Some(cut), ZONE), 5);
}

#[test]
fn a_cut_fails_if_redis_loses_what_it_kept_and_commits_go_on() {
    let redis = [RedisServer::start()];
    let store = &mut world(&redis[0].url(), &[ZONE]);
    for (number, key) in [(2, "kept"), (4, "seal")] {
        let cut = begin(store, number);
        count(store, ZONE, number);
        redis[0].query::<()>(&["DEL", &format!("zw:{{zone:{}}}:{key}", ZONE.0)]);
        count(store, ZONE, number + 1);
        assert_eq!(store.call(scan(Some(cut), ZONE, Tier::Live, "")), Ok(Response::CutLapsed));
        store.done(Request::EndCut(cut));
        assert_eq!(kept_keys(&redis), [""; 0]);
    }
}

#[test]
fn an_older_build_keeps_a_cut_from_beginning_or_fails_it() {
    let redis = RedisServer::start();
    let store = &mut world(&redis.url(), &[ZONE]);
    let now_us = store.report("new", b"report", LONG_MS).wall_us;
    let report = |since_us| {
        redis.query::<()>(&[
            "HSET",
            "zw:{world}:reports",
            "old",
            &format!("{since_us} 600000000 r"),
        ]);
    };
    report(now_us);
    assert_eq!(try_begin(store, 1, LONG_MS), Err(CutRefusal::OlderBuild("old".into())));

    report(0);
    let cut = begin(store, 1);
    count(store, ZONE, 2);
    store.done(Request::RenewCut(cut));
    // All that an older build's guarded write does to the world's state.
    redis.query::<()>(&["HINCRBY", "zw:{world}:state", "serial", "1"]);
    assert_lapsed(store, cut);
}
