//! Processes that are told to stop, that hang, or that cannot have their port.

use std::process::Command;

use nix::sys::signal::Signal;
use serde_json::Value;
use zoneweave_client::Options;
use zoneweave_tests::{Cluster, Process, RedisServer, Service, Workdir, alone, wait_until};

use crate::TWO_ZONES;
use crate::player::Player;

#[test]
fn a_node_drains_until_redis_is_back_or_a_second_signal_comes() {
    let mut cluster = Cluster::start(RedisServer::start, 1, 1, TWO_ZONES);
    let token = cluster.run("token --player 7 --login-data at=64000,64000").succeeded().stdout;
    let options = Options::new([&cluster.gateways[0].address]).insecure_dev();
    let mut player = Player::log_in(&options, &token);
    player.walk_east(100);
    cluster.add_node();
    let status = cluster.wait_until_spread();
    if status["zones"][0]["owner"] != cluster.nodes[0].address {
        cluster.nodes.swap(0, 1);
    }
    let (mut other, mut host) = (cluster.nodes.remove(1), cluster.nodes.remove(0));

    cluster.redis.kill();
    host.process.signal(Signal::SIGTERM);
    other.process.signal(Signal::SIGTERM);
    player.walk_east(500);
    let position = player.position();
    wait_until("the drain has lasted", || {
        host.process.assert_running();
        host.process.log().contains("still draining")
    });
    for service in [&host, &cluster.gateways[0]] {
        assert_eq!(service.get("/healthz").unwrap().0, 200);
    }
    host.process.signal(Signal::SIGHUP);
    other.process.signal(Signal::SIGINT);
    let ended = other.process.wait();
    assert!(ended.code == Some(1) && ended.stderr.contains("second signal"), "{ended:?}");

    cluster.redis.restart();
    host.process.wait().succeeded();
    cluster.add_node();
    let console = cluster.service("console");
    let located = cluster.run(&format!("admin --console {} locate 7 --json", console.address));
    assert_eq!(located.succeeded().json::<Value>()["x_mm"], position.x);
}

#[test]
fn a_hangup_drains_every_service() {
    let mut cluster = Cluster::start(RedisServer::start, 1, 1, TWO_ZONES);
    let dev = Service::start(&cluster.dir, "dev --console-listen 127.0.0.1:0");
    let (node, gateway) = (cluster.nodes.remove(0), cluster.gateways.remove(0));
    let console = cluster.service("console");
    for (mut service, said) in
        [(dev, "is saved"), (node, "drained"), (gateway, "drained"), (console, "drained")]
    {
        service.process.signal(Signal::SIGHUP);
        assert!(service.process.wait().succeeded().stderr.contains(said));
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_hangup_is_ignored_under_nohup() {
    let (_alone, dir) = (alone(), Workdir::default());
    let program = std::path::absolute(std::env::var_os("ZONEWEAVE_BIN").unwrap()).unwrap();
    let any = "127.0.0.1:0";
    let mut command = Command::new("nohup");
    command.arg(program).args(["dev", "--listen", any, "--http", any, "--console-listen", any]);
    let mut dev = Process::start(command.current_dir(dir.path()), "dev");
    wait_until("it listens", || dev.log().contains("listens"));
    dev.signal(Signal::SIGHUP);
    wait_until("it has gone on", || {
        dev.assert_running();
        dev.log().contains("players connected")
    });
    dev.terminate();
}
