//! Store and record format 4, which added the ledger and accounts, and export format 3.
//!
//! `store-4.rdb` and `world-3.zwb` hold one 2x1 arena, whose node was killed while six bots crossed its
//! border. The first bot was erased, the second is banned for good, and player 9 has only a gift. The ledger has
//! the first zone's entry, and `ledger-4.txt` is the cursor after it. The second zone has yet to send its own.

use std::fs;

use serde_json::{Value, json};
use zoneweave_arena::COINS_PER_ZONE;
use zoneweave_tests::{Cluster, RedisServer, Workdir, wait_until};

use super::redis_dumps::{TWO_ZONES, restored};

const CURSOR: &str = include_str!("fixtures/ledger-4.txt");

fn assert_has_everything(redis: fn() -> RedisServer) {
    let cluster = Cluster::start(redis, 1, 1, TWO_ZONES);
    let console = cluster.service("console");
    let admin =
        |verb: &str| cluster.run(&format!("admin --console {} {verb} --json", console.address));
    let ask = |verb: &str| admin(verb).succeeded().json::<Value>();
    cluster.assert_sound(5);

    assert!(admin(&format!("inspect {}", 1_u64 << 63)).stderr.contains("was erased"));
    let players = ask("players");
    let banned = players["players"].as_array().unwrap().iter().filter(|it| it["banned"] == true);
    assert_eq!(banned.count(), 1);
    let gift = ask(r#"command 9 {"Rename":{"name":"Nine"}} --key gift --hold"#);
    assert_eq!(gift, json!({"reply": null, "repeated": true, "held": true}));

    let mut news = Vec::new();
    wait_until("the second zone has sent its entry", || {
        news.clone_from(
            ask(&format!("ledger --from {}", CURSOR.trim()))["entries"].as_array().unwrap(),
        );
        !news.is_empty()
    });
    let news = Vec::from_iter(news.iter().map(|it| &it["entry"]));
    assert_eq!(news, [&json!({"Minted": {"coins": COINS_PER_ZONE}})]);
}

#[test]
fn a_redis_in_the_fourth_format_opens_with_everything_in_it() {
    assert_has_everything(|| restored(include_bytes!("fixtures/store-4.rdb")));
}

#[test]
fn an_export_in_the_third_format_opens_with_everything_in_it() {
    assert_has_everything(|| {
        let (dir, redis) = (Workdir::default(), RedisServer::start());
        fs::write(dir.path().join("world"), include_bytes!("fixtures/world-3.zwb")).unwrap();
        dir.run(&format!("import world --redis {}", redis.url())).succeeded();
        redis
    });
}
