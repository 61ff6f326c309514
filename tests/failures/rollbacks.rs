//! Redis is put back in time under a hundred fighters.

use std::thread::sleep;
use std::time::Duration;

use zoneweave_tests::{Cluster, RedisServer, wait_until};

const BOTS: u64 = 100;

#[test]
fn redis_is_put_back_by_six_seconds_ten_times_and_every_player_and_coin_is_kept() {
    let mut cluster = Cluster::start(RedisServer::start, 2, 1, "zones = '6x6'\nzone-size = 64");
    for round in 1..=10 {
        let mut bots = cluster.bots(BOTS, "--pattern fight");
        bots.wait_until_playing();
        let snapshot = cluster.redis.snapshot();
        sleep(Duration::from_secs(6));
        cluster.wait_for_handoffs(1);

        cluster.redis.restart_from(&snapshot);
        for service in cluster.nodes.iter().chain(&cluster.gateways) {
            wait_until("it goes back", || service.metric("store_rollbacks_total") == round);
        }
        cluster.wait_until_spread();
        cluster.wait_for_handoffs(10);
        bots.wait_until_playing();
        bots.stop().unharmed(BOTS);
        cluster.assert_sound(BOTS);
    }
}
