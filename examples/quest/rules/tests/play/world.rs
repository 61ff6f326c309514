//! What the world costs without heroes, and how it grows.

use quest::{Keys, Look};
use zoneweave::Vec3;

use crate::*;

/// Two new heroes wake the wolf, the ferry and the dragon, and then leave.
fn visit(cluster: &mut Cluster, first: u64) {
    let visitors = [join(cluster, first, (131, 122)), join(cluster, first + 1, (128, 76))];
    let is_bitten = |cluster: &mut Cluster| {
        cluster.client(visitors[0]).me().unwrap().public.health < Look::FULL_HEALTH
    };
    assert!(cluster.run_until(5 * SECOND, is_bitten));
    assert!(cluster.run_until(10 * SECOND, |cluster| {
        [Kind::Ferry, Kind::Dragon].iter().all(|kind| the(cluster, *kind).body().vel != Vec3::ZERO)
    }));
    visitors.iter().for_each(|id| cluster.client_mut(*id).leave());
}

#[test]
fn once_the_heroes_have_left_nothing_is_written() {
    let mut cluster = Cluster::new(plan().linger(SECOND));
    visit(&mut cluster, 1);
    // The ferry finishes its round.
    cluster.run(50 * SECOND);
    let commits = |cluster: &Cluster| [WEST, EAST].map(|zone| cluster.commits_of(zone));
    let before = commits(&cluster);
    cluster.run(20 * SECOND);
    assert_eq!(commits(&cluster), before);
}

#[test]
fn an_empty_world_unloads_and_wakes_for_the_next_heroes() {
    let mut cluster = Cluster::new(plan().linger(SECOND).always_loaded(0).unload_after(2 * SECOND));
    for first in [1, 3] {
        visit(&mut cluster, first);
        assert!(cluster.run_until(60 * SECOND, |cluster| cluster.loaded_zones().is_empty()));
    }
}

#[test]
fn the_world_grows_around_a_hero_who_walks_on_into_a_zone_with_a_wolf_and_a_chest() {
    let mut cluster = Cluster::new(plan());
    let lake = cluster.game().lake.clone();
    // On the east road.
    let ada = join(&mut cluster, 1, (250, 104));
    cluster.script(ada, |_| Keys { east: 1, ..Keys::default() });
    cluster.run(2 * SECOND);
    assert_eq!(cluster.client(ada).server_position().unwrap().x, 255_999);

    cluster.grow(3, 2).unwrap();
    let has_crossed = |cluster: &mut Cluster| cluster.client(ada).zone() == Some(ZoneId::at(2, 0));
    assert!(cluster.run_until(10 * SECOND, has_crossed));
    assert_eq!(cluster.client(ada).game().unwrap().lake, lake);
    let audit = cluster.audit();
    assert_eq!(["fang", "ring", "scale"].map(|name| audit.totals().get(name)), [6, 6, 1]);
}
