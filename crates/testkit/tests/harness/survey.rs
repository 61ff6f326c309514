//! Content patches in a world that loads its zones on demand.

use std::time::Duration;

use zoneweave::{Game, ZoneId};
use zoneweave_sim::internals::ClusterInternals;
use zoneweave_store::Request;
use zoneweave_testkit::{Cluster, Plan};

use crate::realm::Realm;

const STORED: ZoneId = ZoneId::at(5, 5);

/// Runs until the survey is over and all has unloaded.
fn rest<G: Game>(cluster: &mut Cluster<G>) {
    cluster.run(Duration::from_secs(3));
    assert!(cluster.run_until(Duration::from_secs(30), |it| it.loaded_zones().is_empty()));
}

#[test]
fn a_deploy_patches_a_zone_that_is_stored_and_unloaded() {
    let plan = Plan::new().zones(9, 9).tick_rate(10).partitions(1).nodes(2);
    let mut cluster = Cluster::<Realm<1>>::new(plan.unload_after(Duration::from_secs(2)));
    cluster.ask_store(Request::WantZones(vec![(STORED, 0)])).unwrap();
    rest(&mut cluster);
    let (commits, other) = (cluster.commits_of(STORED), ZoneId::at(1, 1));
    assert!(commits > 0 && cluster.commits_of(other) == 0);

    cluster.roll_to::<Realm<3>>().unwrap();
    let mut cluster = cluster.as_build::<Realm<3>>();
    rest(&mut cluster);
    assert!(cluster.commits_of(STORED) > commits);
    let (ground, mut kinds) = (cluster.world().layout().rect(STORED), Vec::new());
    cluster.audit_with(|entity| {
        if ground.contains(entity.body().pos) {
            kinds.push(entity.public().clone());
        }
    });
    assert!(kinds.contains(&"shrine".into()) && !kinds.contains(&"camp".into()), "{kinds:?}");
}

#[test]
fn an_audit_counts_the_zones_that_have_yet_to_be_populated() {
    let plan = Plan::new().zones(9, 9).tick_rate(10).partitions(1);
    let mut cluster = Cluster::<Realm<1>>::new(plan.unload_after(Duration::from_secs(2)));
    let before = cluster.audit().totals().get("coins");
    cluster.ask_store(Request::WantZones(vec![(STORED, 0)])).unwrap();
    rest(&mut cluster);
    assert!(cluster.commits_of(STORED) > 0);
    assert_eq!([before, cluster.audit().totals().get("coins")], [8100; 2]);
}
