//! Bots at play in a cluster, and what must not disturb them.

use std::fs;
use std::net::UdpSocket;

use zoneweave::Rng;
use zoneweave_client::{DisconnectReason, Options, Status};
use zoneweave_tests::{Cluster, RedisServer, wait_until};

use crate::TWO_ZONES;
use crate::player::Player;

/// Plays across the border, checks all that an operator can see of that, and audits.
fn cross_and_fight(cluster: &Cluster) {
    let mut crowds = ["--pattern border --seed 1", "--pattern fight --seed 2"]
        .map(|flags| cluster.bots(10, flags));
    cluster.wait_for_handoffs(5);
    wait_until("status shows the players", || cluster.status()["players"] == 20);
    wait_until("the gateway shows them", || cluster.gateways[0].metric("sessions") == 20);
    for service in cluster.nodes.iter().chain(&cluster.gateways) {
        assert_eq!(service.get("/healthz").unwrap(), (200, "ok\n".into()));
        wait_until("it is ready", || service.get("/readyz").unwrap() == (200, "ready\n".into()));
    }
    let status = cluster.run("status").succeeded().stdout;
    assert!(status.starts_with("World: arena, 2x1 zones of 128 m, 30 Hz, seed 1\n"), "{status}");

    crowds.iter_mut().for_each(|bots| bots.wait_until_playing());
    let [border, _] = crowds.map(|bots| bots.stop().unharmed(10));
    assert!(border.handoffs > 0);
    cluster.assert_sound(20);
}

#[test]
fn bots_cross_between_processes_and_the_world_stays_sound() {
    cross_and_fight(&Cluster::start(RedisServer::start, 2, 1, TWO_ZONES));
}

#[test]
fn a_cluster_with_real_keys_plays_and_names_why_it_refuses_a_token() {
    let cluster = Cluster::start_secure(RedisServer::start, 2, 1, TWO_ZONES);
    let (dir, gateway) = (&cluster.dir, &cluster.gateways[0]);
    let authority = fs::read(dir.path().join("keys/ca.crt")).unwrap();
    let options = Options::new([&gateway.address]).trust_pem(authority);
    dir.run("keygen --keys others").succeeded();
    let token = |flags| dir.run(&format!("token --player 7 {flags}")).succeeded().stdout;
    let short_lived = token("--keys keys --valid-for 1");

    cross_and_fight(&cluster);

    for (token, reason) in [
        (short_lived, DisconnectReason::TokenExpired),
        (token("--keys others"), DisconnectReason::BadToken),
        (token("--insecure-dev"), DisconnectReason::BadToken),
    ] {
        let before = gateway.counted("disconnects", reason.name());
        assert_eq!(Player::log_in(&options, &token).status(), Status::Disconnected(reason));
        wait_until("it is counted", || gateway.counted("disconnects", reason.name()) > before);
    }
    // This link holds the goodbye back, so it is lost unless the player waits.
    let player = Player::log_in(&options.impair("rtt=100ms", 1), &token("--keys keys"));
    assert_eq!(player.status(), Status::Playing);
    wait_until("only they are left", || gateway.metric("sessions") == 1);
    player.quit();
    wait_until("they are gone", || gateway.metric("sessions") == 0);
    assert_eq!(gateway.counted("disconnects", "silent"), 0);
}

#[test]
fn garbage_at_the_gateway_is_counted_and_harms_nobody() {
    let cluster = Cluster::start(RedisServer::start, 1, 1, TWO_ZONES);
    let (gateway, mut bots) = (&cluster.gateways[0], cluster.bots(5, "--pattern border"));
    bots.wait_until_playing();

    let (socket, mut rng) = (UdpSocket::bind("127.0.0.1:0").unwrap(), Rng::new(1));
    let stray = || gateway.counted("dropped", "packet_stray");
    let (before, log) = (stray(), gateway.process.log());
    wait_until("a thousand packets are counted", || {
        for _ in 0..50 {
            let packet: Vec<_> = (0..rng.below(1400)).map(|_| rng.bits() as u8).collect();
            socket.send_to(&packet, &gateway.address).unwrap();
        }
        stray() >= before + 1000
    });

    bots.wait_until_playing();
    bots.stop().unharmed(5);
    let logged = gateway.process.log().lines().count() - log.lines().count();
    assert!(logged < 10, "the garbage filled the log");
}

#[test]
fn killing_a_node_and_stopping_a_gateway_disconnect_nobody() {
    let mut cluster = Cluster::start(RedisServer::start, 2, 2, TWO_ZONES);
    let mut bots = cluster.bots(10, "--pattern border");
    bots.wait_until_playing();
    cluster.wait_for_handoffs(1);

    cluster.nodes.remove(0).process.kill();
    cluster.wait_until_spread();
    cluster.wait_for_handoffs(5);

    cluster.gateways.sort_by_cached_key(|gateway| gateway.metric("sessions"));
    cluster.gateways.pop().unwrap().process.terminate();
    wait_until("all use the other gateway", || cluster.gateways[0].metric("sessions") == 10);

    bots.wait_until_playing();
    bots.stop().unharmed(10);
    cluster.assert_sound(10);
}
