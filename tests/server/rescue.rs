//! The verbs of `admin` that put right what went missing: dead letters, and a player with no body.

use prost::Message;
use serde_json::{Value, json};
use zoneweave::internal::{EntityIdExt, Epoch};
use zoneweave::{EntityId, PlayerId, ZoneId, codec};
use zoneweave_arena::Mail;
use zoneweave_client::Options;
use zoneweave_cluster::records::id_to_proto;
use zoneweave_proto::record::Kind;
use zoneweave_proto::{DeadLetter, Letter, Record};
use zoneweave_tests::{Cluster, RedisServer, wait_until};

use crate::TWO_ZONES;
use crate::player::Player;
use crate::starting::assert_refused;

fn log_in(cluster: &Cluster) -> Player {
    let token = cluster.run("token --player 7 --login-data at=192000,64000").succeeded().stdout;
    Player::log_in(&Options::new([&cluster.gateways[0].address]).insecure_dev(), &token)
}

/// The arena leaves none, so this stores gifts of 1, 2, 3… coins from a lost entity to player 7.
fn plant_dead_letters(redis: &RedisServer, count: u32) {
    let sender = EntityId::from_parts(ZoneId(0), Epoch(1), 999_999);
    let mut writes = redis::pipe();
    for coins in 1..=count {
        let letter = Letter {
            to: id_to_proto(sender),
            from: id_to_proto(PlayerId(7).into()),
            mail: codec::to_save(&Mail::Gift(coins)).into(),
            save_version: 1,
            returned: true,
            traced: true,
            ..Letter::default()
        };
        let dead = DeadLetter { epoch: 1, index: coins.into(), letter: Some(letter) };
        let record = Record { kind: Some(Kind::DeadLetter(dead)) }.encode_to_vec();
        writes.hset("zw:{zone:0}:cold", format!("dead:1:{coins}"), record);
    }
    writes.exec(&mut redis::Client::open(redis.url()).unwrap()).unwrap();
}

#[test]
fn dead_letters_are_listed_delivered_and_dropped() {
    let cluster = Cluster::start(RedisServer::start, 1, 1, TWO_ZONES);
    let console = cluster.service("console");
    let run = |verb: &str| {
        cluster.dir.run(&format!("admin --insecure-dev --console {} {verb}", console.address))
    };
    let json = |verb: &str| run(&format!("{verb} --json")).succeeded().json::<Value>();
    let refused = |verb: &str, why: &str| assert_refused(run(verb), 1, &[why]);
    let listed = || json("dead-letters")["letters"].as_array().unwrap().clone();
    assert_eq!(run("dead-letters").succeeded().stdout, "There are no dead letters.\n");

    // More than a page.
    plant_dead_letters(&cluster.redis, 1002);
    let first =
        json!({"id": "d0.1.1", "from": "e0.1.999999", "to": "p7", "mail": {"Gift": {"0": 1}}});
    let letters = listed();
    assert_eq!(
        (letters.len(), &letters[0], &letters[1001]["id"]),
        (1002, &first, &json!("d0.1.1002"))
    );

    refused("deliver d0.1.500", "never entered the world");
    refused("deliver d0.1.500 --to e0.1.999999", "not in the world");
    refused("deliver d0.1.500 --to e77.1.1", "not in the world");
    refused("deliver d0.1.500 --to Ada", "named like p7");
    refused("drop 500", "named like d0.1.3");
    refused("drop d9.1.1", "no dead letter d9.1.1");

    let _player = log_in(&cluster);
    let coins = || json("inspect 7")["state"]["private"]["coins"].as_u64().unwrap();
    assert_eq!(json("deliver d0.1.500"), json!({"to": "p7"}));
    assert_eq!(
        run("deliver d0.1.1000 --to 7").succeeded().stdout,
        "d0.1.1000 is in the mail to p7.\n"
    );
    run("drop d0.1.1002").succeeded();
    for gone in ["deliver d0.1.500", "deliver d0.1.1002", "drop d0.1.1000"] {
        refused(gone, "no dead letter");
    }
    wait_until("the gifts arrive", || coins() >= 1500);
    assert!(coins() < 2000 && listed().len() == 999);
}

#[test]
fn a_player_with_no_body_is_repaired_and_then_imported() {
    let mut cluster = Cluster::start(RedisServer::start, 1, 1, TWO_ZONES);
    let console = cluster.service("console");
    let line = |verb: &str| format!("admin --insecure-dev --console {} {verb}", console.address);
    let mut player = log_in(&cluster);
    player.walk_east(1000);
    assert_refused(cluster.dir.run(&line("repair 7")), 1, &["has a body in zone 1,0"]);
    assert_refused(cluster.dir.run(&line("repair 8")), 1, &["never entered the world"]);
    cluster.dir.run(&line("kick 7")).succeeded();
    drop(player);
    let saved =
        cluster.dir.run(&line("locate 7 --json")).succeeded().json::<Value>()["x_mm"].clone();
    cluster.run("export seven --player 7").succeeded();
    assert_refused(cluster.dir.run(&line("repair 7")), 1, &["has a body at rest in zone 1,0"]);

    // The zone's record of the key's size goes too, or the missing key would halt the world.
    cluster.redis.query::<()>(&["HDEL", "zw:{zone:1}:state", "cold"]);
    assert_eq!(cluster.redis.query::<u64>(&["HDEL", "zw:{zone:1}:cold", "rest:7"]), 1);
    assert!(cluster.run("audit").stdout.contains("player 7 has no body"));
    cluster.dir.run(&line("repair 7")).succeeded();
    assert_refused(cluster.dir.run(&line("locate 7")), 1, &["no body until they log in"]);
    assert_refused(cluster.run("export again --player 7"), 1, &["has been repaired"]);

    cluster.nodes.remove(0).process.terminate();
    cluster.run("import seven").succeeded();
    cluster.add_node();
    cluster.wait_until_spread();
    assert_eq!(log_in(&cluster).position().x, saved);
    assert_eq!(cluster.run("audit --json").succeeded().json::<Value>()["players"], 1);
}
