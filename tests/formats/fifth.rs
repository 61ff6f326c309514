//! Store and record format 5, which added the zone index, growth, rides and wakes by approach.

use serde_json::Value;
use zoneweave::{PlayerId, Vec3};
use zoneweave_arena::COINS_PER_ZONE;
use zoneweave_sim::internals::*;
use zoneweave_testkit::{Cluster, Plan};
use zoneweave_tests::{Workdir, wait_until};

use super::barge::{Barge, STERN};
use super::redis_dumps::restored;
use super::{secs, store_from};

#[test]
fn a_rider_and_a_sleeper_in_the_fifth_format_go_on() {
    let store = store_from(include_str!("fixtures/format-5.txt"), |_| {});
    let mut cluster = Cluster::<Barge>::reopen(Plan::new(), store);
    let wakes = |cluster: &mut Cluster<Barge>| {
        cluster.run(secs(2));
        let mut wakes = 0;
        assert!(cluster.audit_with(|entity| wakes += entity.hidden()).is_clean());
        wakes
    };
    cluster.join(1, "");
    assert_eq!(wakes(&mut cluster), 0);
    let (_, rider) = cluster.entity(PlayerId(1)).unwrap();
    assert_eq!(rider.ride().map(|ride| ride.pos), Some(STERN));
    assert_eq!(rider.body().pos, Vec3::new(100_000, 98_000, 0));

    cluster.join(2, "200");
    assert_eq!(wakes(&mut cluster), 1);
}

/// `store-5.rdb` is a 2x1 arena that has grown to 40x2, and so loads its zones on demand. Its node was
/// killed while six bots crossed a border, and most of its zones have never been loaded.
#[test]
fn a_redis_in_the_fifth_format_opens_with_its_size_and_its_zone_index() {
    let redis = || restored(include_bytes!("fixtures/store-5.rdb"));
    let mut cluster =
        zoneweave_tests::Cluster::empty(Workdir::default(), redis, "insecure-dev = true");
    cluster.add_node();
    cluster.gateways.push(cluster.service("gateway"));
    wait_until("the zones that were loaded run again", || {
        cluster.status()["nodes"][0]["zones"].as_u64() >= Some(2)
    });
    let mut bots = cluster.bots(6, "--pattern border --seed 0");
    bots.wait_until_playing();
    bots.stop().unharmed(6);
    let audit: Value = cluster.run("audit --json").succeeded().json();
    assert_eq!(audit["players"], 6);
    assert_eq!(audit["totals"]["coins"], 80 * COINS_PER_ZONE);
}
