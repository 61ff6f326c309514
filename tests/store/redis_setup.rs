//! Connecting to Redis as it is set up: passwords, TLS, settings and mistakes.

use std::net::TcpListener;
use std::time::Duration;

use zoneweave_store::{CommitResult, RedisOptions, Request, Response};
use zoneweave_tests::{RedisServer, free_port, wait_until};

use crate::subject::*;

#[track_caller]
pub fn assert_refused(url: &str, options: RedisOptions, cause: &str) {
    let why = connect(url, options).err().expect("it connected");
    assert!(why.contains(cause) && !why.contains('\n') && !why.contains("s3cret"), "{why}");
}

fn plain() -> RedisOptions {
    RedisOptions::default()
}

fn risks(redis: &RedisServer) -> Vec<String> {
    connect(&redis.url(), plain()).unwrap().risks().to_vec()
}

#[test]
fn a_password_is_sent_and_never_shown() {
    let redis = RedisServer::start_secure("s3cret/@");
    let at = redis.address();
    let mut store = Real::redis(&format!("redis://default:s3cret%2F%40@{at}/3"), 0);
    assert_eq!(store.acquire(ZONE, "a", LONG_MS), Some(1));
    assert!(redis.query::<String>(&["INFO", "keyspace"]).contains("db3:"));
    assert_refused(&format!("redis://{at}"), plain(), "needs a password");
    assert_refused(&format!("redis://:s3cret@{at}"), plain(), "refused the user name or password");
}

#[test]
fn tls_trusts_only_the_given_authority() {
    let (redis, other) = (RedisServer::start_secure("s3cret"), RedisServer::start_secure("s3cret"));
    let trusting = |file| RedisOptions { ca_file: Some(file), ..plain() };
    let mut store = Real::new(connect(&redis.url(), trusting(redis.ca_file())).unwrap());
    assert_eq!(store.acquire(ZONE, "a", LONG_MS), Some(1));
    assert_refused(&redis.url(), trusting(other.ca_file()), "certificate");
    assert_refused(&redis.url(), trusting(redis.ca_file().with_file_name("key.pem")), "no PEM");
    assert_refused(&redis.url(), trusting(redis.ca_file().with_file_name("no")), "cannot read");
    let without_tls = redis.url().replace("rediss", "redis");
    assert_refused(&without_tls, trusting(redis.ca_file()), "does not start with rediss");
    assert_refused(&without_tls, plain(), "TLS");
}

#[test]
fn an_unreachable_redis_gives_one_line_that_names_it() {
    let at = format!("127.0.0.1:{}", free_port());
    for url in ["redis://:s3cret@AT", "redis+cluster://:s3cret@AT", "redis+sentinel://:s3cret@AT/w"]
    {
        assert_refused(&url.replace("AT", &at), plain(), &at);
    }
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("redis://:s3cret@{}", silent.local_addr().unwrap());
    assert_refused(&url, plain(), "did not answer in time");
}

#[test]
fn connecting_reconnecting_and_reading_leave_no_key() {
    let mut redis = RedisServer::start();
    let mut store = Real::redis(&redis.url(), 0);
    redis.restart();
    let _replica = redis.start_replica("");
    assert_eq!(store.insist(Request::ReadWorld), Response::World(None));
    assert_eq!(store.insist(Request::Load(ZONE)), Response::Loaded(snapshot(0, &[])));
    assert_eq!(redis.query::<u64>(&["DBSIZE"]), 0);
}

#[test]
fn a_world_is_missed_only_in_the_database_where_a_process_looks_for_it() {
    let redis = RedisServer::start();
    let [ours, other] = [1, 2].map(|db| Real::redis(&format!("{}/{db}", redis.url()), 0).store);
    let looking = ours.clone();
    let looking = RUNTIME.spawn(async move {
        while looking.call(Request::ReadHistory).await.is_ok() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    });
    wait_until("the world is missed", || {
        RUNTIME.block_on(ours.is_world_reported_missing()).unwrap()
    });
    assert_eq!(RUNTIME.block_on(other.is_world_reported_missing()), Ok(false));
    looking.abort();
}

#[test]
fn a_commit_is_refused_once_either_of_its_zones_tiers_has_been_deleted() {
    let redis = RedisServer::start();
    for tier in ["live", "cold"] {
        redis.query::<()>(&["FLUSHALL"]);
        let mut store = Real::redis(&redis.url(), 0);
        store.acquire(ZONE, "a", LONG_MS);
        assert_eq!(store.commit(1, 1, &[live("a", b"1"), cold("b", b"2")]), CommitResult::Stored);
        redis.query::<()>(&["DEL", &format!("zw:{{zone:{}}}:{tier}", ZONE.0)]);
        assert_eq!(store.commit(1, 2, &[live("a", b"3")]), CommitResult::Gap);
        store.done(Request::RaiseEpoch(ZONE, zoneweave::internal::Epoch(2)));
        assert_eq!(store.commit(2, 2, &[live("a", b"3")]), CommitResult::Stored);
    }
}

#[test]
fn a_newer_format_is_refused() {
    let redis = RedisServer::start();
    Real::redis(&redis.url(), 0).create_world(b"shape");
    assert_eq!(redis.query::<u32>(&["INCR", "zw:{world}:format"]), 6);
    assert_refused(&redis.url(), plain(), "store format 6 and this build reads format 5");
}

#[test]
fn unsafe_settings_are_named_and_volatile_eviction_is_not_one() {
    assert_eq!(risks(&RedisServer::start_with("maxmemory-policy volatile-lru")), [""; 0]);

    let settings = [
        "appendfsync everysec",
        "appendonly no",
        "maxmemory-policy allkeys-lru",
        "no-appendfsync-on-rewrite yes",
    ];
    let found = risks(&RedisServer::start_with(&settings.join("\n")));
    assert_eq!(found.len(), settings.len(), "{found:?}");
    assert!(found.iter().zip(settings).all(|(line, setting)| line.contains(setting)), "{found:?}");
}

#[test]
fn a_replica_must_be_as_safe_as_its_master_unless_it_is_never_promoted() {
    let master = RedisServer::start();
    let _spare = master.start_replica("appendonly no\nreplica-priority 0");
    assert_eq!(risks(&master), [""; 0]);
    let replica = master.start_replica("appendonly no");
    let risk = format!("its replica {} has appendonly no (set appendonly yes)", replica.address());
    assert_eq!(risks(&master), [risk]);
}

#[test]
fn what_a_redis_does_not_show_is_a_risk_and_it_still_works() {
    let found = risks(&RedisServer::start_with("rename-command CONFIG \"\"\nappendonly no"));
    assert_eq!(found.len(), 2, "{found:?}");
    assert!(found[0].contains("CONFIG GET") && found[1].contains("appendonly no"), "{found:?}");

    for command in ["INFO", "WAIT"] {
        let master = RedisServer::start();
        let _replica = master.start_replica("");
        master.query::<()>(&["ACL", "SETUSER", "default", &format!("-{command}")]);
        assert!(risks(&master).concat().contains(&format!("does not allow {command}")));
        assert_eq!(Real::redis(&master.url(), 0).acquire(ZONE, "a", LONG_MS), Some(1));
    }
}

#[test]
fn no_request_has_many_arguments_however_many_records_it_has() {
    let redis = RedisServer::start_with("slowlog-log-slower-than 0\nslowlog-max-len 100000");
    let mut store = Real::redis(&redis.url(), 0);
    let names: Vec<_> = (0..5000).map(|n| format!("record {n}")).collect();
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    let puts: Vec<_> = names.iter().flat_map(|name| [live(name, b""), cold(name, b"\0")]).collect();
    let deletes: Vec<_> = puts.iter().map(|(tier, name, _)| (*tier, name.clone(), None)).collect();
    store.acquire(ZONE, "a", LONG_MS);

    store.commit(1, 1, &puts);
    assert_eq!(store.load(ZONE).records.len(), names.len());
    assert_eq!(store.read_cold(&names), vec![Some("\0".into()); names.len()]);
    store.done(zoneweave_store::Request::WantZones(vec![(ZONE, 1); 4096]));
    store.commit(1, 2, &deletes);
    assert_eq!((store.load(ZONE), store.scan_cold(ZONE)), (snapshot(2, &[]), vec![]));

    // The slow log keeps 32 arguments of a command, and then says that there were more.
    let log: Vec<Vec<redis::Value>> = redis.query(&["SLOWLOG", "GET", "-1"]);
    let commands = log.iter().map(|entry| entry[3].as_sequence().unwrap());
    let named = |words: &&[redis::Value]| words[0] == redis::Value::BulkString("EVALSHA".into());
    assert!(commands.filter(named).map(<[_]>::len).max().is_some_and(|most| most < 32));
}

#[test]
fn a_store_that_only_reads_works_on_a_replica_and_cannot_write() {
    let master = RedisServer::start();
    let replica = master.start_replica("");
    let mut writer = Real::redis(&master.url(), 0);
    writer.create_world(b"shape");
    writer.report("lapsed", b"", 1);
    writer.acquire(ZONE, "a", LONG_MS);
    writer.commit(1, 1, &[live("k", b"kept"), cold("c", b"cold")]);

    for server in [&replica, &master] {
        let mut reader =
            Real::new(connect(&server.url(), RedisOptions { read_only: true, ..plain() }).unwrap());
        assert_eq!(reader.load(ZONE), snapshot(1, &[("k", b"kept")]));
        assert_eq!(reader.read_cold(&["c"]), [Some("cold".into())]);
        wait_until("the report lapses", || reader.node_list().nodes.is_empty());
        assert!(reader.call(commit(1, 2, &[live("k", b"no")])).is_err());
    }
    assert_eq!(master.query::<u64>(&["HLEN", "zw:{world}:reports"]), 1);
}
