//! The `dev` command, in an empty directory with no environment and no Redis.

use serde_json::Value;
use zoneweave_arena::COINS_PER_ZONE;
use zoneweave_client::Options;
use zoneweave_tests::{Service, Workdir, alone, free_port, wait_until};

use crate::player::Player;

#[test]
fn dev_needs_nothing_else_and_a_restart_finds_a_player_where_they_were() {
    let (_alone, dir) = (alone(), Workdir::default());
    let token = dir.run("token --insecure-dev --player 7 --login-data at=128000,128000");
    let token = token.succeeded().stdout;
    let log_in =
        |dev: &Service| Player::log_in(&Options::new([&dev.address]).insecure_dev(), &token);

    let dev = Service::start(&dir, "dev --seed 1 --console-listen 127.0.0.1:0");
    let mut player = log_in(&dev);
    player.walk_east(1000);
    assert!(dev.process.terminate().stderr.contains("made a new world"));

    let console = format!("127.0.0.1:{}", free_port());
    let dev = Service::start(&dir, &format!("dev --bots 2 --console-listen {console}"));
    let located = dir.run(&format!("admin --insecure-dev --console {console} locate 7 --json"));
    assert_eq!(located.succeeded().json::<Value>()["x_mm"], player.position().x);
    assert_eq!(log_in(&dev).position(), player.position());
    wait_until("its own bots play", || dev.metric("players") == 3);
    assert!(dev.process.terminate().stderr.contains("reopened the world"));

    let audit: Value = dir.run("audit --json --data .zoneweave").succeeded().json();
    assert_eq!(audit["players"], 3);
    assert_eq!(audit["totals"]["coins"], 4 * COINS_PER_ZONE);
}
