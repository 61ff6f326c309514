//! Redis as each store format left it: a 2x1 arena whose node was killed while six bots crossed its
//! border. Every later build must open these.

use serde_json::Value;
use zoneweave_store::STORE_FORMAT;
use zoneweave_tests::{Cluster, RedisServer, RedisSnapshot};

/// The settings of the world in the dumps.
pub const TWO_ZONES: &str = "zones = '2x1'\nzone-size = 128";

pub fn restored(file: &[u8]) -> RedisServer {
    let mut redis = RedisServer::start();
    redis.restart_from(&RedisSnapshot(file.to_vec()));
    redis
}

#[test]
fn a_redis_of_each_store_format_opens_whole_and_its_players_play_on() {
    let fixtures: [fn() -> RedisServer; 2] = [
        || restored(include_bytes!("fixtures/store-1.rdb")),
        || restored(include_bytes!("fixtures/store-2.rdb")),
    ];
    for redis in fixtures {
        let cluster = Cluster::start(redis, 1, 1, TWO_ZONES);
        cluster.assert_sound(6);
        let mut bots = cluster.bots(6, "--pattern border --seed 0");
        bots.wait_until_playing();
        cluster.wait_for_handoffs(3);
        bots.stop().unharmed(6);
        cluster.assert_sound(6);
        assert_eq!(cluster.status()["halted"], Value::Null);
        assert_eq!(cluster.redis.query::<u32>(&["GET", "zw:{world}:format"]), STORE_FORMAT);
    }
}
