//! Wolves: the chase, the kill and the respawn.

use quest::{Keys, Look};
use zoneweave::Vec3;

use crate::*;

const LAIR: Vec3 = Vec3::new(120_000, 122_000, 0);

fn is_home(cluster: &Cluster, wolf: EntityId) -> bool {
    cluster.entity(wolf).is_some_and(|(zone, wolf)| {
        zone == WEST
            && wolf.body().pos.within(100, LAIR)
            && wolf.public().health == Look::FULL_HEALTH
    })
}

fn lure_east(cluster: &mut Cluster) -> (ClientId, EntityId) {
    let wolf = west_wolf(cluster);
    let ada = join(cluster, 1, (131, 122));
    let crossed =
        |cluster: &mut Cluster| cluster.entity(wolf).is_some_and(|(zone, _)| zone == EAST);
    assert!(cluster.run_until(5 * SECOND, crossed));
    (ada, wolf)
}

#[test]
fn a_wolf_chases_a_hero_over_a_border_robs_them_and_goes_home() {
    let mut cluster = Cluster::new(plan());
    let (ada, wolf) = lure_east(&mut cluster);
    assert!(cluster.run_until(20 * SECOND, |cluster| is_home(cluster, wolf)));
    assert_eq!(heard(&mut cluster, ada), [Event::Felled]);
    assert_eq!(cluster.client(ada).server_position(), Some(cluster.game().town.center()));
    assert_eq!(bag(&cluster, ada), ["sword"]);
    assert!(cluster.entity(wolf).unwrap().1.private().items.contains(&plain("bread")));
}

#[test]
fn a_wolf_killed_over_a_border_drops_its_fang_and_respawns_on_time_through_a_crash() {
    let mut cluster = Cluster::new(plan());
    let (ada, wolf) = lure_east(&mut cluster);
    cluster.script(ada, |_| Keys { strike: true, ..Keys::default() });
    assert!(cluster.run_until(5 * SECOND, |cluster| bag(cluster, ada).contains(&"fang")));

    cluster.script(ada, |_| Keys { north: -1, ..Keys::default() });
    // A client sees a kill before it is stored.
    cluster.run(SECOND);
    crash(&mut cluster, EAST);
    cluster.run(8 * SECOND);
    assert_eq!(cluster.client(ada).other(wolf).unwrap().public.health, 0);
    cluster.run(2 * SECOND);
    assert!(is_home(&cluster, wolf));
    assert_eq!(bag(&cluster, ada), ["sword", "bread", "fang"]);
}
