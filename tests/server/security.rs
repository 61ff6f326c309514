//! Keys that change under a running gateway, whom tokens are for, limits by address, and IPv6.

use std::fs;

use zoneweave_client::{DisconnectReason, Options, Status};
use zoneweave_tests::{Cluster, RedisServer, Service, wait_until};

use crate::TWO_ZONES;
use crate::player::Player;

fn read(cluster: &Cluster, path: &str) -> String {
    fs::read_to_string(cluster.dir.path().join(path)).unwrap()
}

fn log_in(cluster: &Cluster, player: u64, (authority, signer): (&str, &str)) -> Player {
    let options = Options::new([&cluster.gateways[0].address])
        .trust_pem(read(cluster, &format!("{authority}/ca.crt")).into_bytes());
    let token = cluster.dir.run(&format!("token --player {player} --keys {signer}")).succeeded();
    Player::log_in(&options, &token.stdout)
}

/// Puts new files in `keys` by renaming, and waits for the gateway to log `news`.
fn replace(cluster: &Cluster, files: &[(&str, String)], news: &str) {
    let (keys, log) = (cluster.dir.path().join("keys"), || cluster.gateways[0].process.log());
    let before = log().len();
    for (name, text) in files {
        fs::write(keys.join("next"), text).unwrap();
        fs::rename(keys.join("next"), keys.join(name)).unwrap();
    }
    wait_until(news, || log()[before..].contains(news));
}

#[test]
fn token_keys_and_the_certificate_change_with_no_restart_and_disconnect_nobody() {
    let cluster = Cluster::start_secure(RedisServer::start, 1, 1, TWO_ZONES);
    cluster.dir.run("keygen --keys new").succeeded();
    cluster.dir.run("keygen --keys renewed --authority new").succeeded();
    let mut bots = cluster.bots(3, "");
    bots.wait_until_playing();
    // The log line comes a moment before the gateway has the keys.
    let becomes = |keys, status| {
        wait_until("the keys apply", || log_in(&cluster, 1, keys).status() == status)
    };
    let refused = Status::Disconnected;
    becomes(("keys", "new"), refused(DisconnectReason::BadToken));

    let both = read(&cluster, "keys/token.pub") + &read(&cluster, "new/token.pub");
    replace(&cluster, &[("token.pub", both)], "reloaded");
    becomes(("keys", "new"), Status::Playing);
    becomes(("keys", "keys"), Status::Playing);
    replace(&cluster, &[("token.pub", read(&cluster, "new/token.pub"))], "reloaded");
    becomes(("keys", "keys"), refused(DisconnectReason::BadToken));

    replace(&cluster, &[("token.pub", "half a file".into())], "keeping the old keys");
    replace(
        &cluster,
        &[("gateway.crt", read(&cluster, "renewed/gateway.crt"))],
        "keeping the old keys",
    );
    assert_eq!(log_in(&cluster, 1, ("keys", "new")).status(), Status::Playing);
    replace(&cluster, &[("gateway.key", read(&cluster, "renewed/gateway.key"))], "reloaded");
    becomes(("new", "new"), Status::Playing);
    becomes(("keys", "new"), refused(DisconnectReason::Untrusted));

    bots.wait_until_playing();
    bots.stop().unharmed(3);
}

#[test]
fn a_token_for_another_audience_or_from_another_issuer_is_refused_and_the_log_says_why() {
    let settings = format!("{TWO_ZONES}\ntoken-audience = ['game', 'beta']\ntoken-issuer = 'us'");
    let cluster = Cluster::start_secure(RedisServer::start, 1, 1, &settings);
    let mut bots = cluster.bots(1, "");
    let status = |flags: &str| log_in(&cluster, 1, ("keys", &format!("keys {flags}"))).status();
    assert_eq!(status("--token-audience beta --token-issuer us"), Status::Playing);
    for flags in ["--token-audience shop --token-issuer us", "--token-audience game", ""] {
        assert_eq!(status(flags), Status::Disconnected(DisconnectReason::BadToken), "{flags}");
    }
    let log = || cluster.gateways[0].process.log();
    wait_until("both causes are logged", || {
        log().contains("`aud` is \"shop\"") && log().contains("`iss` is none")
    });
    bots.wait_until_playing();
}

#[test]
fn an_address_with_too_many_players_is_refused_until_one_leaves() {
    let settings = format!("{TWO_ZONES}\nmax-per-address = 2");
    let cluster = Cluster::start_secure(RedisServer::start, 1, 1, &settings);
    let mut bots = cluster.bots(1, "");
    bots.wait_until_playing();
    let second = log_in(&cluster, 2, ("keys", "keys"));
    assert_eq!(second.status(), Status::Playing);

    let third = || log_in(&cluster, 3, ("keys", "keys")).status();
    assert_eq!(third(), Status::Disconnected(DisconnectReason::Full));
    wait_until("it is counted", || cluster.gateways[0].counted("dropped", "address_full") > 0);
    second.quit();
    wait_until("there is room", || third() == Status::Playing);
    bots.stop().unharmed(1);
}

#[test]
fn a_node_and_a_gateway_work_over_ipv6() {
    let mut cluster = Cluster::start_secure(RedisServer::start, 1, 0, TWO_ZONES);
    let start =
        |role| Service::start_on("[::1]", &cluster.dir, &format!("{role} --config settings.toml"));
    let (node, gateway) = (start("zone"), start("gateway"));
    cluster.nodes.push(node);
    cluster.gateways.push(gateway);
    cluster.wait_until_spread();
    let bots = cluster.bots(10, "--pattern border");
    cluster.wait_for_handoffs(2);
    bots.stop().unharmed(10);
}
