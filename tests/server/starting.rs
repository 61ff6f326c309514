//! A command that cannot start says why in one line.

use std::net::{TcpListener, UdpSocket};

use zoneweave_tests::{Cluster, Finished, RedisServer, Workdir, alone};

use crate::TWO_ZONES;

/// Apart from log lines, which start with their date, the error must be all that is said.
#[track_caller]
pub fn assert_refused(finished: Finished, code: i32, words: &[&str]) {
    let is_logged = |line: &&str| line.starts_with(|first: char| first.is_ascii_digit());
    let said: Vec<_> = finished.stderr.lines().filter(|line| !is_logged(line)).collect();
    assert_eq!((finished.code, said.len(), &*finished.stdout), (Some(code), 1, ""), "{finished:?}");
    assert!(said[0].starts_with("error: "), "{said:?}");
    assert!(words.iter().all(|word| said[0].contains(word)), "{said:?} lacks one of {words:?}");
}

#[test]
fn a_wrong_flag_or_value_is_named() {
    let dir = Workdir::default();
    assert_refused(dir.run("zone --zoens 2x2"), 2, &["--zoens"]);
    assert_refused(dir.run("dev --zones many"), 2, &["--zones", "many"]);
}

#[test]
fn missing_keys_are_named_with_the_way_to_make_them() {
    let (_alone, redis, dir) = (alone(), RedisServer::start(), Workdir::default());
    for (role, file) in
        [("zone", "internal.key"), ("gateway", "token.pub"), ("console", "admin.secret")]
    {
        let line = format!("{role} --listen 127.0.0.1:0 --redis {}", redis.url());
        assert_refused(dir.run(&line), 1, &[file, "keygen"]);
    }
}

#[test]
fn a_busy_port_is_named_and_no_world_is_made() {
    let (_alone, redis, dir) = (alone(), RedisServer::start(), Workdir::default());
    let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
    let udp = UdpSocket::bind("127.0.0.1:0").unwrap();
    for (start, busy) in [
        ("zone --listen", tcp.local_addr()),
        ("zone --http", tcp.local_addr()),
        ("console --listen", tcp.local_addr()),
        ("gateway --listen", udp.local_addr()),
    ] {
        let busy = busy.unwrap().to_string();
        let line = format!("{start} {busy} --insecure-dev --redis {}", redis.url());
        assert_refused(dir.run(&line), 1, &[&busy, "in use"]);
    }
    assert_eq!(redis.query::<u64>(&["DBSIZE"]), 0);
}

#[test]
fn a_taken_default_port_is_an_error_with_real_keys_and_not_in_development() {
    let (_alone, mut redis, dir) = (alone(), RedisServer::start(), Workdir::default());
    redis.kill();
    dir.run("keygen --keys keys").succeeded();
    // If either fails, something else has the port, which does as well.
    let _taken = (UdpSocket::bind("127.0.0.1:4433"), TcpListener::bind("127.0.0.1:4434"));
    for (role, port) in [("gateway", ":4433"), ("console", ":4434")] {
        let line = format!("{role} --redis {}", redis.url());
        assert_refused(dir.run(&format!("{line} --keys keys")), 1, &[port, "in use"]);
        // It gets past the port, as far as Redis.
        assert_refused(dir.run(&format!("{line} --insecure-dev")), 1, &[&redis.address()]);
    }
}

#[test]
fn an_unreachable_redis_is_named() {
    let (_alone, mut redis, dir) = (alone(), RedisServer::start(), Workdir::default());
    redis.kill();
    for command in ["zone", "gateway --listen 127.0.0.1:0", "status", "audit"] {
        let line = format!("{command} --insecure-dev --redis {}", redis.url());
        assert_refused(dir.run(&line), 1, &["Redis", &redis.address()]);
    }
}

#[test]
fn a_shape_that_disagrees_with_the_stored_world_is_named() {
    let cluster = Cluster::start(RedisServer::start, 1, 0, TWO_ZONES);
    for role in ["zone", "gateway"] {
        let line = format!("{role} --listen 127.0.0.1:0 --zones 3x3");
        assert_refused(cluster.run(&line), 1, &["--zones 2x1, not 3x3"]);
    }
}
