//! `admin players`, `ban`, `delete` and `command --hold`, on real Redis.

use serde_json::{Value, json};
use zoneweave_client::{DisconnectReason, Options, Status};
use zoneweave_tests::{Cluster, RedisServer, wait_until};

use crate::TWO_ZONES;
use crate::player::Player;
use crate::starting::assert_refused;

const NAME: &str = "Annunziata";

fn dump_has(redis: &RedisServer, text: &str) -> bool {
    redis.query::<()>(&["CONFIG", "SET", "rdbcompression", "no"]);
    redis.snapshot().0.windows(text.len()).any(|bytes| bytes == text.as_bytes())
}

#[test]
fn a_player_is_sent_a_gift_listed_banned_through_a_restart_and_erased() {
    let mut cluster = Cluster::start(RedisServer::start, 1, 1, TWO_ZONES);
    let console = cluster.service("console");
    let admin = |cluster: &Cluster, verb: &str| {
        cluster.run(&format!("admin --console {} {verb} --json", console.address))
    };
    let json = |cluster: &Cluster, verb: &str| admin(cluster, verb).succeeded().json::<Value>();
    let token = cluster.run("token --player 7 --login-data at=64000,64000").succeeded().stdout;
    let log_in = |cluster: &Cluster| {
        Player::log_in(&Options::new([&cluster.gateways[0].address]).insecure_dev(), &token)
    };
    let banned = Status::Disconnected(DisconnectReason::Banned);

    let gift = format!("command 7 {} --key 1", json!({"Rename": {"name": NAME}}));
    assert_refused(admin(&cluster, &gift), 1, &["never entered the world", "--hold"]);
    assert_refused(
        admin(&cluster, r#"command 7 {"Nope":{}} --key 1 --hold"#),
        1,
        &["not a command"],
    );
    assert_refused(
        admin(&cluster, r#"command e0.1.1 "Give" --key 1 --hold"#),
        1,
        &["only for a player"],
    );
    assert_refused(admin(&cluster, "ban 7 --for 0"), 1, &["a ban lasts"]);
    assert_refused(admin(&cluster, "players --page nonsense"), 1, &["`next`"]);
    assert_refused(admin(&cluster, "delete 8"), 1, &["never entered the world"]);
    let gift = format!("{gift} --hold");
    assert_eq!(json(&cluster, &gift), json!({"reply": null, "repeated": false, "held": true}));
    assert_eq!(json(&cluster, "players"), json!({"players": [], "next": null}));

    let mut player = log_in(&cluster);
    assert_eq!(
        json(&cluster, &gift),
        json!({"reply": {"Renamed": {}}, "repeated": true, "held": false})
    );
    assert_eq!(json(&cluster, "players")["players"][0]["status"], "online");
    json(&cluster, "teleport 7 192,64");
    wait_until("the player is handed off", || json(&cluster, "locate 7")["column"] == 1);

    let until = json(&cluster, "ban 7 --for 3600")["until_unix_ms"].clone();
    assert_eq!(player.wait_until_disconnected(), banned);
    assert_eq!(json(&cluster, "players")["players"][0]["banned_until_unix_ms"], until);
    cluster.gateways.pop().unwrap().process.kill();
    cluster.redis.kill();
    cluster.redis.restart();
    cluster.gateways.push(cluster.service("gateway"));
    assert_eq!(log_in(&cluster).status(), banned);

    assert!(dump_has(&cluster.redis, NAME));
    json(&cluster, "delete 7");
    assert!(!dump_has(&cluster.redis, NAME));
    assert_eq!(cluster.run("audit --json").succeeded().json::<Value>()["players"], 0);
    assert_eq!(json(&cluster, "players")["players"], json!([]));
    assert!(cluster.run("export world.zwb").succeeded().stdout.contains("players 0)"));
    assert_refused(admin(&cluster, "inspect 7"), 1, &["was erased"]);
    assert_eq!(log_in(&cluster).status(), banned);

    json(&cluster, "unban 7");
    assert_eq!(log_in(&cluster).position().x, 64_000);
}
