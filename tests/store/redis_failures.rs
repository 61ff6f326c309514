//! Redis when it dies, stalls, fills up or fails over: one store value lives through each.

use futures::future::join_all;
use zoneweave::internal::Epoch;
use zoneweave::{PlayerId, ZoneId};
use zoneweave_store::{Answer, CommitResult, Place, RedisOptions, Request, Response, StoreError};
use zoneweave_tests::{RedisCluster, RedisSentinel, RedisServer, free_port, wait_until};

use crate::subject::*;

pub const STORED: Response = Response::Committed(CommitResult::Stored);

#[track_caller]
pub fn assert_unavailable(answer: Answer, cause: &str) {
    assert!(
        matches!(&answer, Err(StoreError::Unavailable(why)) if why.contains(cause)),
        "{answer:?}"
    );
}

/// Leaves the zone at epoch 1 and commit 1.
pub fn begin(url: &str, wait_replicas: u32) -> Real<'static> {
    let mut store = Real::redis(url, wait_replicas);
    store.insist(Request::Place(PLAYER, Place { zone: ZONE, moves: 0 }));
    assert_eq!(store.acquire(ZONE, "a", LONG_MS), Some(1));
    assert_eq!(store.insist(commit(1, 1, &[live("k", b"kept")])), STORED);
    store
}

#[track_caller]
pub fn assert_goes_on(store: &mut Real) {
    assert_eq!(store.insist(commit(1, 2, &[live("l", b"new")])), STORED);
    let whole = snapshot(2, &[("k", b"kept"), ("l", b"new")]);
    assert_eq!(store.insist(Request::Load(ZONE)), Response::Loaded(whole));
}

/// A Sentinel cuts off the clients of a server whose role it changes, so the query may fail.
fn is_probed(server: &RedisServer) -> bool {
    // The check on connecting makes one GET, and the probes make the rest.
    let stats = server.try_query::<String>(&["INFO", "commandstats"]).unwrap_or_default();
    stats.contains("cmdstat_get:") && !stats.contains("cmdstat_get:calls=1,")
}

#[test]
fn a_restart_loses_nothing() {
    let mut redis = RedisServer::start();
    let mut store = begin(&redis.url(), 0);
    redis.kill();
    assert_unavailable(store.call(Request::NodeList), "Redis");
    redis.restart();
    assert_goes_on(&mut store);
    assert_eq!(store.acquire(ZONE, "a", LONG_MS), Some(2));
}

#[test]
fn an_idle_store_has_reconnected_before_its_next_request() {
    let mut redis = RedisServer::start();
    let mut store = begin(&redis.url(), 0);
    redis.kill();
    redis.restart();
    wait_until("a new link is probed", || is_probed(&redis));
    assert_eq!(store.load(ZONE), snapshot(1, &[("k", b"kept")]));
}

#[test]
fn an_idle_store_follows_a_failover_from_a_silent_master() {
    let group = RedisSentinel::start();
    let mut store = begin(&group.url(), 0);
    let [master, replicas @ ..] = &group.servers;
    master.query::<()>(&["CLIENT", "PAUSE", "60000", "ALL"]);
    wait_until("a link to the new master is probed", || replicas.iter().any(is_probed));
    assert_eq!(store.insist(Request::Load(ZONE)), Response::Loaded(snapshot(1, &[("k", b"kept")])));
}

#[test]
fn a_stall_times_out_and_passes() {
    let redis = RedisServer::start();
    let mut store = begin(&redis.url(), 0);
    redis.query::<()>(&["CLIENT", "PAUSE", "60000", "WRITE"]);
    assert_unavailable(store.call(commit(1, 2, &[live("l", b"new")])), "no answer within");
    redis.query::<()>(&["CLIENT", "UNPAUSE"]);
    assert_goes_on(&mut store);
}

#[test]
fn a_deposed_master_serves_no_zone() {
    let redis = RedisServer::start();
    let mut store = begin(&redis.url(), 0);
    redis.query::<()>(&["REPLICAOF", "127.0.0.1", &free_port().to_string()]);
    assert_unavailable(store.call(Request::Load(ZONE)), "replica");
    assert_unavailable(store.call(commit(1, 1, &[])), "replica");
    let why = connect(&redis.url(), RedisOptions::default()).err().unwrap();
    assert!(why.contains("it is a replica"), "{why}");
    redis.query::<()>(&["REPLICAOF", "NO", "ONE"]);
    assert_goes_on(&mut store);
}

#[test]
fn full_memory_refuses_a_commit_whole_and_keeps_the_leases() {
    let redis = RedisServer::start();
    let mut store = begin(&redis.url(), 0);
    redis.query::<()>(&["CONFIG", "SET", "maxmemory", "1"]);
    let writes = [(zoneweave_store::Tier::Live, "k".to_owned(), None), cold("k", b"moved")];
    assert_unavailable(store.call(commit(1, 2, &writes)), "OOM");
    assert_eq!(store.report("a", b"", LONG_MS).nodes.len(), 1);
    store.done(Request::IndexZone { zone: ZONE, epoch: Epoch(1), due_us: Some(0) });
    redis.query::<()>(&["CONFIG", "SET", "maxmemory", "0"]);
    assert_goes_on(&mut store);
}

#[test]
fn foreign_data_is_unreadable_and_no_commit_is_half_applied() {
    let redis = RedisServer::start();
    let mut store = begin(&redis.url(), 0);
    redis.query::<()>(&["SET", &format!("zw:{{zone:{}}}:cold", ZONE.0), "not a hash"]);
    redis.query::<()>(&["HSET", "zw:{world}:reports", "a", "not a report"]);
    for request in [commit(1, 2, &[live("k", b"no"), cold("k", b"no")]), Request::NodeList] {
        let answer = store.call(request);
        assert!(matches!(answer, Err(StoreError::Unreadable(_))), "{answer:?}");
    }
    assert_eq!(store.load(ZONE), snapshot(1, &[("k", b"kept")]));
}

#[test]
fn a_retry_is_not_confirmed_until_a_replica_has_it() {
    let master = RedisServer::start();
    let replica = master.start_replica("");
    let mut store = begin(&master.url(), 0);
    // It stays connected and confirms nothing new, which is when a wait can pass falsely.
    replica.query::<()>(&["CLIENT", "PAUSE", "60000", "WRITE"]);
    let requests = [
        commit(1, 2, &[live("l", b"new")]),
        Request::CreateWorld("shape".into()),
        Request::Place(PLAYER, Place { zone: ZONE, moves: 1 }),
        Request::Acquire { zone: OTHER_ZONE, node: "a".into(), lease_ms: LONG_MS },
        Request::Login { player: PLAYER, home: ZONE, ticket: [1; 16], issued_us: 0 },
        Request::Resume(PLAYER, [1; 16]),
    ];
    // The retry comes over new connections, which have written nothing of their own.
    for attempt in [store.store.clone(), Real::redis(&master.url(), 0).store] {
        let calls = requests.iter().map(|request| attempt.call(request.clone()));
        for answer in RUNTIME.block_on(join_all(calls)) {
            assert_unavailable(answer, "");
        }
    }
    replica.query::<()>(&["CLIENT", "UNPAUSE"]);
    assert_goes_on(&mut store);
}

#[test]
fn waiting_for_replicas_does_not_hold_up_other_requests() {
    let redis = RedisServer::start();
    begin(&redis.url(), 0);
    let store = Real::redis(&redis.url(), 1).store;
    let release = Request::Release(OTHER_ZONE, Epoch(1));
    // In one queue, these waits would put the release far past its time limit.
    let requests = std::iter::repeat_n(commit(1, 1, &[]), 40).chain([release]);
    let mut answers = RUNTIME.block_on(join_all(requests.map(|request| store.call(request))));
    assert_eq!(answers.pop(), Some(Ok(Response::Done)));
    assert!(answers.iter().all(Result::is_err));
}

#[test]
fn a_killed_masters_replica_has_all_that_was_confirmed() {
    let mut group = RedisSentinel::start();
    let refusal = |url: &str| connect(url, RedisOptions::default()).err().unwrap();
    assert!(refusal(&group.sentinels[0].url()).contains("use redis+sentinel://"));
    assert!(refusal(&format!("{}x", group.url())).contains("No such master"));

    let mut store = begin(&group.url(), 0);
    let old_port = group.master().port();
    group.failover();
    assert_ne!(group.master().port(), old_port);
    assert_goes_on(&mut store);

    group.sentinels[0].kill();
    let loaded = Real::redis(&group.url(), 0).insist(Request::Load(ZONE));
    assert!(matches!(loaded, Response::Loaded(snapshot) if snapshot.number == 2));
}

#[test]
fn a_cluster_spreads_its_keys_and_outlives_a_master() {
    let mut cluster = RedisCluster::start_with_replicas();
    // A host that has gone for good stays in the URL, and answers nothing.
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let mut store = begin(&format!("{},{}", cluster.url(), silent.local_addr().unwrap()), 0);
    assert_eq!(connect(&cluster.url(), RedisOptions::default()).unwrap().risks(), [""; 0]);
    for n in 0..30 {
        store.insist(Request::Place(PlayerId(n << 22), Place { zone: ZoneId(0), moves: 0 }));
    }
    let keys = |node: &RedisServer, pattern| node.query::<Vec<String>>(&["KEYS", pattern]).len();
    for master in &cluster.nodes[..3] {
        assert!(keys(master, "zw:{dir:*") > 0);
        assert_eq!(keys(master, "zw:*"), keys(master, "*"));
    }

    let owner = cluster.nodes.iter().position(|node| keys(node, "zw:{zone:*") > 0).unwrap();
    cluster.nodes[owner].kill();
    assert_unavailable(store.call(Request::Load(ZONE)), "");
    wait_until("its replica is promoted", || cluster.nodes[owner + 3].is_master());
    cluster.nodes[owner].restart();
    assert_goes_on(&mut store);
}
