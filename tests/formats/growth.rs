//! Worlds of the first format grow, with all that is in them.

use std::collections::BTreeMap;

use serde_json::Value;
use zoneweave::{Layout, PlayerId, Vec3, ZoneId};
use zoneweave_arena::COINS_PER_ZONE;
use zoneweave_client::Status;
use zoneweave_proto::Position;
use zoneweave_proto::admin_request::Kind;
use zoneweave_sim::internals::*;
use zoneweave_testkit::{Cluster, Plan};
use zoneweave_tests::wait_until;

use crate::redis_dumps::{TWO_ZONES, restored};
use crate::relic::Relic;
use crate::{WEST, fixture, secs};

fn contents(cluster: &mut Cluster<Relic>) -> BTreeMap<String, (Vec3, u32)> {
    let mut found = BTreeMap::new();
    let audit = cluster.audit_with(|entity| {
        let state = (entity.body().pos, entity.private().coins);
        found.insert(entity.public().name.clone(), state);
    });
    assert!(audit.is_clean() && audit.totals().get("coins") == 1023, "{audit:?}");
    found
}

#[test]
fn a_world_in_the_first_format_grows_and_keeps_everything() {
    let mut cluster = Cluster::<Relic>::reopen(Plan::new().nodes(2), fixture(|_| {}));
    let client = cluster.join(1, "");
    cluster.run(secs(2));
    let before = contents(&mut cluster);
    cluster.grow(3, 2).unwrap();
    cluster.run(secs(1));
    assert_eq!((before.len(), contents(&mut cluster)), (7, before));
    assert_eq!(cluster.client(client).world().unwrap().layout(), Layout::new(3, 2, 256).unwrap());

    let far = Position { x_mm: 700_000, y_mm: 400_000, z_mm: 0 };
    cluster.admin(WEST, Some(PlayerId(1).into()), Kind::Teleport(far));
    cluster.run(secs(1));
    assert_eq!(cluster.entity(PlayerId(1)).unwrap().0, ZoneId::at(2, 1));
    assert_eq!(cluster.client(client).status(), Status::Playing);
}

#[test]
fn a_redis_of_the_first_format_grows_under_its_players_and_restarts_with_its_old_settings() {
    let redis = || restored(include_bytes!("fixtures/store-1.rdb"));
    let mut cluster = zoneweave_tests::Cluster::start(redis, 2, 1, TWO_ZONES);
    let console = cluster.service("console");
    let admin = format!("admin --console {}", console.address);
    let mut bots = cluster.bots(6, "--pattern border --seed 0");
    bots.wait_until_playing();

    for _ in 0..2 {
        let said = cluster.run(&format!("{admin} grow 3x2")).succeeded().stdout;
        assert_eq!(said.trim(), "The world has 3x2 zones.");
    }
    let refused = cluster.run(&format!("{admin} grow 2x2"));
    assert!(refused.code != Some(0) && refused.stderr.contains("never loses"), "{refused:?}");
    let bot = 1u64 << 63;
    cluster.run(&format!("{admin} teleport {bot} 330,190")).succeeded();
    wait_until("the player is on new ground", || {
        let located: Value = cluster.run(&format!("{admin} locate {bot} --json")).json();
        located["y_mm"].as_i64().is_some_and(|y_mm| y_mm > 140_000)
    });
    bots.stop().unharmed(6);

    for node in std::mem::take(&mut cluster.nodes) {
        node.process.terminate().succeeded();
    }
    cluster.add_node();
    cluster.wait_until_populated();
    assert_eq!(cluster.coins(), 6 * u64::from(COINS_PER_ZONE));
    cluster.assert_sound(6);
}
