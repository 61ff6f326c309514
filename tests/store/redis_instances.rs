//! Instances on Redis, where their keys are apart from the world's list of them.

use std::collections::BTreeSet;

use zoneweave::ZoneId;
use zoneweave::internal::{Epoch, ZoneIdExt};
use zoneweave_store::CommitResult::{Fenced, Stored};
use zoneweave_store::{Era, Guard, Request, Response, Wake};
use zoneweave_tests::{RedisCluster, RedisServer};

use crate::held_up::SlowProcess;
use crate::instances::{house, write};
use crate::subject::*;

fn keys(redis: &RedisServer, pattern: &str) -> BTreeSet<String> {
    redis.query(&["KEYS", pattern])
}

/// Every key but the world's state, its format and the counts of deleted instances.
fn leftovers(redis: &RedisServer) -> BTreeSet<String> {
    let mut found = keys(redis, "*");
    found.retain(|key| !key.ends_with("}:state") && !key.ends_with(":format"));
    found.retain(|key| !key.ends_with(":deletions"));
    found
}

/// Has a request fail at its first script that needs more than these rules of an ACL allow, as if
/// its process had died there.
fn interrupt(redis: &RedisServer, rules: &[&str], request: Request) {
    redis.add_documented_user("zoneweave", &[]);
    let mut store = Real::redis(&format!("redis://zoneweave:PASSWORD@{}", redis.address()), 0);
    redis.query::<()>(&[&["ACL", "SETUSER", "zoneweave"], rules].concat());
    assert!(store.call(request).is_err());
}

#[test]
fn instances_spread_over_a_cluster_and_are_guarded() {
    let cluster = RedisCluster::start();
    let store = &mut Real::redis(&cluster.url(), 0);
    let era = Era { id: 1, keyed: false };
    store.create_world(b"shape");
    store.call(Request::BeginEra { world: "shape".into(), old: None, new: era }).unwrap();
    let guarded = |id, request| {
        let guard = Guard { era: Era { id, ..era }, writer: 1, after: vec![] };
        Request::Guarded(guard, Box::new(request))
    };
    let zones = Vec::from_iter((0..20).map(|n| store.open(&n.to_string(), Some(b"")).unwrap()));
    for &zone in &zones {
        let acquire = || Request::Acquire { zone, node: "a".into(), lease_ms: LONG_MS };
        assert_eq!(store.call(guarded(2, acquire())), Ok(Response::Diverged));
        assert!(matches!(store.call(guarded(1, acquire())), Ok(Response::Guarded(..))));
        assert_eq!(write(store, zone, 1, 1), Stored);
    }
    assert!(cluster.nodes.iter().all(|node| !keys(node, "zw:{instances:*:live").is_empty()));

    for (name, &zone) in zones.iter().enumerate() {
        let close = || Request::CloseInstance(zone, Epoch(1), name.to_string());
        assert_eq!(store.call(guarded(2, close())), Ok(Response::Diverged));
        assert_eq!(write(store, zone, 1, 2), Stored);
        assert!(matches!(store.call(guarded(1, close())), Ok(Response::Guarded(Some(_), _))));
        assert_eq!(store.call(guarded(2, close())), Ok(Response::Diverged));
    }
    assert!(cluster.nodes.iter().all(|node| leftovers(node).is_empty()));
}

#[test]
fn a_run_that_is_marked_but_still_listed_is_ended_by_the_next_request_for_its_lease() {
    let redis = RedisServer::start();
    let store = &mut Real::redis(&redis.url(), 0);
    let home = house(store);
    interrupt(&redis, &["-hrandfield"], Request::RestInstance(home, Epoch(1)));
    assert_eq!((store.node_list().instances, write(store, home, 1, 2)), (vec![home], Fenced));
    assert_eq!((store.acquire(home, "b", LONG_MS), store.node_list().instances), (None, vec![]));

    let Wake::Open(run) = store.wake(home) else { panic!("it does not rest") };
    store.acquire(run, "a", LONG_MS);
    interrupt(&redis, &["-hrandfield"], Request::CloseInstance(run, Epoch(3), "house".into()));
    assert_eq!((store.load(run).records.len(), write(store, run, 3, 2)), (2, Fenced));
    assert_eq!((store.acquire(run, "b", LONG_MS), leftovers(&redis)), (None, [].into()));
}

#[test]
fn the_keys_of_an_interrupted_close_are_deleted_by_the_next_close() {
    let redis = RedisServer::start();
    let store = &mut Real::redis(&redis.url(), 0);
    let first = house(store);
    interrupt(&redis, &["-del"], Request::CloseInstance(first, Epoch(1), "house".into()));
    assert_eq!(keys(&redis, "zw:{instances:*:live").len(), 1);
    assert_eq!((write(store, first, 1, 2), store.acquire(first, "a", LONG_MS)), (Fenced, None));

    let second = house(store);
    store.done(Request::CloseInstance(second, Epoch(1), "house".into()));
    assert_eq!(leftovers(&redis), [].into());
}

#[test]
fn a_first_lease_that_is_held_up_at_any_step_does_not_bring_a_closed_instance_back() {
    let redis = RedisServer::start();
    let store = &mut Real::redis(&redis.url(), 0);
    let slow = SlowProcess::connect(&redis.url());
    for steps in 1..=3 {
        let zone = store.open("house", Some(b"")).unwrap();
        let late = slow.start(Request::Acquire { zone, node: "b".into(), lease_ms: 1 }, steps);
        assert_eq!(house(store), zone);
        store.done(Request::CloseInstance(zone, Epoch(1), "house".into()));
        assert_eq!(late.finish(), Ok(Response::Acquired(None)));
        assert_eq!(leftovers(&redis), [].into());
    }
}

#[test]
fn an_instance_that_an_older_format_opened_keeps_its_keys_until_it_closes() {
    let redis = RedisServer::start();
    let (old, id) = (ZoneId::of_instance(7), ZoneId::of_instance(7).0);
    for command in [
        "SET zw:{world}:format 2".into(),
        "HSET zw:{world}:state last_instance 7".into(),
        format!("HSET zw:{{world}}:instances {id} recipe"),
        format!("HSET zw:{{world}}:names duel {id}"),
        format!("HSET zw:{{world}}:zone:{id}:state epoch 4 number 9 live 1 cold 0"),
        format!("HSET zw:{{world}}:zone:{id}:live boss wounded"),
    ] {
        redis.query::<()>(&Vec::from_iter(command.split(' ')));
    }
    let store = &mut Real::redis(&redis.url(), 0);
    let format = || redis.query::<u32>(&["GET", "zw:{world}:format"]);
    let loaded = store.load(old);
    assert_eq!(loaded.records, named(&[("boss", b"wounded"), ("instance", b"recipe")]));
    assert_eq!((store.open("duel", None), format()), (Some(old), 2));

    let new = house(store);
    assert_eq!((store.load(old), format()), (loaded, 5));
    assert_eq!((store.acquire(old, "a", LONG_MS), write(store, old, 5, 10)), (Some(5), Stored));
    store.done(Request::CloseInstance(old, Epoch(5), "duel".into()));
    assert_eq!((keys(&redis, "zw:{world}:zone:*").len(), store.load(new).number), (0, 1));
}
