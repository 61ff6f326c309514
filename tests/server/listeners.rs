//! Every TCP listener, with more idle connections than its process may have files.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;
use std::process::Command;
use std::time::Duration;

use zoneweave_client::{Options, Status};
use zoneweave_tests::{Cluster, RedisServer, Service, Workdir, alone, free_port, wait_until};

use crate::TWO_ZONES;
use crate::player::Player;

const MAX_FILES: usize = 200;

/// How an idle connection starts. It may then go on a byte at a time, and never finishes.
const OPENINGS: [(&[u8], bool); 6] = [
    (b"", false),
    (b"GET /metrics HTTP/1.1\r\nhost: localhost\r\n\r\n", false),
    (b"GET /metrics HTTP/1.1\r\nslow: ", true),
    (
        b"POST /login HTTP/1.1\r\ncontent-type: application/json\r\ncontent-length: 99999\r\n\r\n",
        true,
    ),
    // HTTP/2's preface and settings, and the start of a TLS handshake of 16 kB.
    (b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0", false),
    (b"\x16\x03\x01\x3f\0", true),
];

/// `limits` is `SOFT:HARD`, and either may be left out.
fn limit_files(process_id: u32, limits: &str) {
    let flags = [format!("--pid={process_id}"), format!("--nofile={limits}")];
    assert!(Command::new("prlimit").args(flags).status().unwrap().success());
}

/// Connections, with whether each trickles.
fn flood(address: &str) -> Vec<(TcpStream, bool)> {
    let open = |&(opening, trickles): &(&[u8], bool)| {
        let mut stream =
            TcpStream::connect_timeout(&address.parse().unwrap(), Duration::from_secs(10))
                .unwrap_or_else(|error| panic!("{address} takes no more connections: {error}"));
        stream.set_nonblocking(true).unwrap();
        // The server may have closed it already.
        let _ = stream.write(opening);
        (stream, trickles)
    };
    // A server closes at once what is not its protocol, so each opening comes often enough to fill it.
    OPENINGS.iter().cycle().take(3 * MAX_FILES).map(open).collect()
}

fn is_open((stream, trickles): &mut (TcpStream, bool)) -> bool {
    if *trickles {
        let _ = stream.write(b" ");
    }
    match stream.read(&mut [0; 1 << 14]) {
        Ok(size) => size > 0,
        Err(error) => error.kind() == ErrorKind::WouldBlock,
    }
}

#[test]
fn idle_connections_lock_nobody_out_and_time_out() {
    limit_files(std::process::id(), "8192:");
    // The cluster's gRPC has TLS, and that of `dev` has none.
    let mut cluster = Cluster::start_secure(RedisServer::start, 1, 1, TWO_ZONES);
    let console = cluster.service("console");
    let (dev_dir, dev_console) = (Workdir::default(), format!("127.0.0.1:{}", free_port()));
    let dev = Service::start(&dev_dir, &format!("dev --console-listen {dev_console}"));
    let dev_admin =
        || dev_dir.run(&format!("admin --insecure-dev --console {dev_console} nodes --json"));
    let mut dev_node = None;
    wait_until("dev lists its node", || {
        let nodes: serde_json::Value = dev_admin().succeeded().json();
        dev_node = nodes["nodes"][0]["address"].as_str().map(str::to_owned);
        dev_node.is_some()
    });
    let mut bots = cluster.bots(2, "");
    bots.wait_until_playing();

    let services = [&cluster.nodes[0], &cluster.gateways[0], &console, &dev];
    services.iter().for_each(|service| limit_files(service.process.id(), &format!("{MAX_FILES}")));
    let grpc = [&cluster.nodes[0].address, &console.address, &dev_console, &dev_node.unwrap()];
    let addresses = services.iter().map(|service| &service.http).chain(grpc);
    let mut idle: Vec<_> = addresses.flat_map(|address| flood(address)).collect();

    for service in services {
        let files =
            std::fs::read_dir(format!("/proc/{}/fd", service.process.id())).unwrap().count();
        assert!(files < MAX_FILES * 9 / 10, "{files} files are open");
        assert_eq!(service.get("/healthz").unwrap().0, 200);
        assert!(!service.metrics().is_empty());
    }
    dev_admin().succeeded();
    cluster.run(&format!("admin --console {} nodes", console.address)).succeeded();
    // This login needs new connections to Redis, and one from a new gateway to the node.
    assert!(cluster.redis.query::<u64>(&["CLIENT", "KILL", "TYPE", "normal"]) >= 3);
    cluster.gateways.push(cluster.service("gateway"));
    let authority = std::fs::read(cluster.dir.path().join("keys/ca.crt")).unwrap();
    let options = Options::new([&cluster.gateways[1].address]).trust_pem(authority);
    let token = cluster.run("token --player 7").succeeded().stdout;
    assert_eq!(Player::log_in(&options, &token).status(), Status::Playing);

    wait_until("every idle connection has been closed", || {
        idle.retain_mut(is_open);
        idle.is_empty()
    });
    bots.stop().unharmed(2);
}

#[test]
fn a_listener_outlasts_a_time_with_no_files() {
    let (_alone, dir) = (alone(), Workdir::default());
    let dev = Service::start(&dir, "dev");
    limit_files(dev.process.id(), "3:");
    let _waiting = TcpStream::connect(&dev.http).unwrap();
    wait_until("it says why", || dev.process.log().contains("cannot accept a connection"));
    limit_files(dev.process.id(), &format!("{MAX_FILES}:"));
    assert_eq!(dev.get("/healthz").unwrap().0, 200);
    assert_eq!(dev.process.log().matches("cannot accept a connection").count(), 1);
}
