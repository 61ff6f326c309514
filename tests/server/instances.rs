//! Instances and recordings, through `admin`, `bots`, `replay`, `export` and `import`.

use std::fs;

use serde_json::{Value, json};
use zoneweave_client::Options;
use zoneweave_tests::{Cluster, RedisServer, Service, wait_until};

use crate::TWO_ZONES;
use crate::player::Player;
use crate::starting::assert_refused;

#[test]
fn an_instance_is_opened_entered_moved_exported_and_removed() {
    let mut cluster = Cluster::start(RedisServer::start, 2, 1, TWO_ZONES);
    let console = cluster.service("console");
    let line = |verb: &str| format!("admin --console {} {verb}", console.address);
    let json = |cluster: &Cluster<RedisServer>, verb| {
        cluster.run(&line(&format!("{verb} --json"))).succeeded().json::<Value>()
    };
    let token = cluster.run("token --player 7 --login-data at=64000,64000").succeeded().stdout;
    let log_in = |gateway: &Service| {
        Player::log_in(&Options::new([&gateway.address]).insecure_dev(), &token)
    };
    let mut player = log_in(&cluster.gateways[0]);

    assert_refused(cluster.run(&line("enter 7 cave")), 1, &["no open instance"]);
    assert_refused(
        cluster.run(&line("open cave --capacity 99 --mode lockstep")),
        1,
        &["64 at most"],
    );
    let open = "open cave --capacity 2 --mode lockstep --size 40 --timeout 60";
    assert_eq!([(); 2].map(|()| json(&cluster, open)["instance"].clone()), [1, 1]);
    json(&cluster, "enter 7 cave");
    player.wait_until_inside(true);
    wait_until("it is listed", || json(&cluster, "instances")["instances"][0]["players"] == 1);
    assert_eq!(
        (&json(&cluster, "locate 7")["instance"], &cluster.status()["instances"]),
        (&json!(1), &json!(1))
    );
    for node in &cluster.nodes {
        cluster.run(&line(&format!("move i1 {}", node.address))).succeeded();
    }
    player.walk_east(500);

    drop(player);
    cluster.nodes.drain(..).for_each(|node| _ = node.process.terminate());
    cluster.gateways.clear();
    wait_until("the reports lapse", || cluster.run("export world").code == Some(0));
    cluster.redis.query::<()>(&["FLUSHALL"]);
    cluster.run("import world").succeeded();
    cluster.assert_sound(1);
    cluster.add_node();
    cluster.gateways.push(cluster.service("gateway"));
    let mut player = log_in(&cluster.gateways[0]);
    player.wait_until_inside(true);
    json(&cluster, r#"command 7 "Leave" --key 1"#);
    player.wait_until_inside(false);
    wait_until("it is removed", || json(&cluster, "instances") == json!({"instances": []}));
    assert_eq!(player.position().x, 64_000);
    assert_eq!(cluster.redis.query::<Vec<String>>(&["KEYS", "zw:{instances:*}:*:*"]), [""; 0]);
    cluster.assert_sound(1);
}

#[test]
fn a_zone_is_recorded_and_replayed_while_bots_fight_and_duel() {
    let cluster = Cluster::start(RedisServer::start, 2, 1, TWO_ZONES);
    let console = cluster.service("console");
    let admin = |verb: &str| cluster.run(&format!("admin --console {} {verb}", console.address));
    let duellists = cluster.bots(4, "--pattern match --mode rollback --seed 1");
    let mut fighters = cluster.bots(12, "--pattern fight --seed 2");
    fighters.wait_until_playing();
    admin("record 0,0 west --seconds 3").succeeded();
    assert!(cluster.dir.run("replay west").succeeded().stdout.contains("hashes are as recorded"));
    assert_refused(admin("record 0,0 west"), 1, &["exists already"]);
    assert_refused(admin("record 7,7 far"), 1, &["no zone 7,7"]);

    let file = fs::read(cluster.dir.path().join("west")).unwrap();
    fs::write(cluster.dir.path().join("cut"), &file[..file.len() / 2]).unwrap();
    assert_refused(cluster.dir.run("replay cut"), 1, &["cut short or damaged"]);
    wait_until("a duel is won", || {
        cluster.run("audit --json").json::<Value>()["totals"]["wins"].is_u64()
    });
    duellists.stop().unharmed(4);
}
