//! Redis behind client certificates and ACLs.

use std::fs;

use zoneweave_store::RedisOptions;
use zoneweave_tests::{RedisCluster, RedisServer};

use crate::redis_setup::assert_refused;
use crate::subject::*;

#[test]
fn a_client_certificate_is_shown_and_its_absence_is_named() {
    let (redis, other) = (RedisServer::start_secure("s3cret"), RedisServer::start_secure("s3cret"));
    // The server's certificate is its own authority, so a client may show that one too.
    let set = ["CONFIG", "SET", "tls-ca-cert-file", "cert.pem", "tls-auth-clients", "yes"];
    redis.query::<()>(&set);
    let key = |server: &RedisServer| server.ca_file().with_file_name("key.pem");
    let showing = |client_files| RedisOptions {
        ca_file: Some(redis.ca_file()),
        client_files,
        ..RedisOptions::default()
    };

    let from_windows = key(&redis).with_file_name("windows.pem");
    let text = fs::read_to_string(key(&redis)).unwrap().replace('\n', "\r\n");
    fs::write(&from_windows, format!("\u{feff}{text}\r\n")).unwrap();
    let store = connect(&redis.url(), showing(Some((redis.ca_file(), from_windows)))).unwrap();
    assert_eq!(Real::new(store).acquire(ZONE, "a", LONG_MS), Some(1));

    for (files, cause) in [
        (None, "--redis-cert and --redis-key"),
        (Some((other.ca_file(), key(&other))), "trusts the client certificate"),
        (Some((redis.ca_file(), key(&other))), "with the key in"),
        (Some((key(&redis), redis.ca_file())), "key.pem holds no PEM"),
    ] {
        assert_refused(&redis.url(), showing(files), cause);
    }
}

#[test]
fn whatever_an_acl_lacks_is_named_on_connecting() {
    let redis = RedisServer::start();
    let url = format!("redis://zoneweave:PASSWORD@{}/1", redis.address());
    for (rules, cause) in [
        (&["-time"][..], "lacks +time"),
        (&["-hdel", "-hscan"], "lacks +hdel +hscan"),
        (&["-get"], "lacks +get"),
        (&["-evalsha"], "lacks +evalsha"),
        (&["-eval"], "'eval'"),
        (&["-select"], "'select'"),
        (&["resetchannels"], "&zw:*"),
        (&["resetkeys", "~zw:{world}:*"], "lacks ~zw:*"),
        (&["resetkeys"], "key"),
    ] {
        redis.query::<()>(&["ACL", "DELUSER", "zoneweave"]);
        redis.add_documented_user("zoneweave", rules);
        assert_refused(&url, RedisOptions::default(), cause);
    }
}

#[test]
fn what_an_acl_lacks_for_a_cluster_is_named_on_connecting() {
    let cluster = RedisCluster::start();
    let url = cluster.url().replace("://", "://zoneweave:PASSWORD@");
    for (rule, cause) in [("-cluster", "'cluster|slots'"), ("-ping", "+ping")] {
        cluster.nodes.iter().for_each(|node| node.add_documented_user("zoneweave", &[rule]));
        assert_refused(&url, RedisOptions::default(), cause);
    }
}

#[test]
fn a_sentinel_takes_a_user_name_under_the_documented_acl() {
    let master = RedisServer::start();
    let sentinel =
        RedisServer::start_sentinel(&format!("sentinel monitor w 127.0.0.1 {} 1", master.port()));
    sentinel.add_documented_user("zoneweave-sentinel", &[]);
    sentinel.query::<()>(&["ACL", "SETUSER", "default", "off"]);

    let url = format!("redis+sentinel://{}/w", sentinel.address());
    let login = "sentinel_user=zoneweave-sentinel&sentinel_password=PASSWORD";
    assert_eq!(Real::redis(&format!("{url}?{login}"), 0).acquire(ZONE, "a", LONG_MS), Some(1));
    for url in [format!("{url}?sentinel_password=s3cret"), url] {
        assert_refused(&url, RedisOptions::default(), "?sentinel_user=");
    }
}
