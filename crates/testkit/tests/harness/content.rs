//! Content patches and `loaded`, in a harness and through a cluster's deploys and crashes.

use std::sync::Arc;
use std::time::Duration;

use zoneweave::internal::EntityIdExt;
use zoneweave::{Entity, EntityId, Game, Rng, Totals, ZoneId};
use zoneweave_cluster::audit::add_pending_content;
use zoneweave_engine::EntityExt;
use zoneweave_sim::internals::ClusterInternals;
use zoneweave_sim::{dump_store, new_world_spec};
use zoneweave_testkit::{Cluster, Harness, Plan, Workload, simulate, simulate_rollout};

use crate::realm::{Booking, Deed, Realm};

type Old = Realm<1>;
type New = Realm<3>;

const SETTLE: Duration = Duration::from_secs(1);
const RECOVERY: Duration = Duration::from_secs(5);
const WEST: ZoneId = ZoneId::at(0, 0);
const EAST: ZoneId = ZoneId::at(1, 0);
const OLD_ZONE: [&str; 4] = ["boar", "camp", "wolf", "wolf"];
const NEW_ZONE: [&str; 7] = ["bat", "boar", "chest", "ruin", "shrine", "wolf", "wolf"];

fn plan() -> Plan {
    Plan::new().zones(2, 1).zone_size(100).tick_rate(10).partitions(1).nodes(2).check_determinism()
}

/// The kind and the coins of each entity but the players, in order.
fn things<'a, G>(entities: impl IntoIterator<Item = &'a Entity<G>>) -> Vec<(String, u32)>
where
    G: Game<Public = String, Private = u32>,
{
    let others = entities.into_iter().filter(|entity| entity.id().player().is_none());
    let mut things = Vec::from_iter(others.map(|it| (it.public().clone(), *it.private())));
    things.sort();
    things
}

/// What a zone has made, wherever that is now.
fn made_by<G: Game<Public = String, Private = u32>>(
    cluster: &Cluster<G>,
    zone: ZoneId,
) -> Vec<&Entity<G>> {
    let all = cluster.entities().into_iter().map(|(_, entity)| entity);
    all.filter(|it| it.id().parts().0 == zone && it.id().player().is_none()).collect()
}

fn kinds<G: Game<Public = String, Private = u32>>(
    cluster: &Cluster<G>,
    zone: ZoneId,
) -> Vec<String> {
    things(made_by(cluster, zone)).into_iter().map(|(kind, _)| kind).collect()
}

fn find(cluster: &Cluster<New>, kind: &str) -> EntityId {
    made_by(cluster, WEST).into_iter().find(|entity| entity.public() == kind).unwrap().id()
}

fn started<G: Game>(mut cluster: Cluster<G>) -> Cluster<G> {
    cluster.run(SETTLE);
    cluster
}

fn crash<G: Game>(cluster: &mut Cluster<G>, zones: &[ZoneId]) {
    let mut nodes = Vec::from_iter(zones.iter().map(|zone| cluster.node_of(*zone).unwrap()));
    nodes.dedup();
    for node in nodes {
        cluster.kill(node);
        cluster.add_node();
    }
    cluster.run(RECOVERY);
}

#[test]
fn patches_that_run_together_end_as_those_that_ran_a_release_apart() {
    let (new, mut old) =
        (Harness::<New>::new(plan()), Harness::<New>::at_content_version(plan(), 1));
    assert_eq!(old.entities().len(), 2 * OLD_ZONE.len());
    old.patch();
    old.run(SETTLE);
    old.patch();
    assert_eq!(things(old.entities()), things(new.entities()));
    assert_eq!(new.entities().len(), 2 * NEW_ZONE.len());

    let amount = |booking| match booking {
        Booking::Minted(coins, _) => i64::from(coins),
        Booking::Sunk(coins) => -i64::from(coins),
    };
    let booked: i64 = new.outcome().entries().into_iter().map(amount).sum();
    assert_eq!(
        booked,
        things(new.entities()).iter().map(|(_, coins)| i64::from(*coins)).sum::<i64>()
    );
    assert_eq!(new.outcome().recorded[0].entity, None);
}

#[test]
fn loaded_fills_only_the_empty_spawn_points_and_gives_no_id_twice() {
    let mut harness = Harness::<New>::new(plan());
    let before = things(harness.entities());
    let wolves = harness.entities().into_iter().filter(|entity| entity.public() == "wolf");
    let wolves = Vec::from_iter(wolves.map(Entity::id));
    harness.backend_command(wolves[0], Deed::Despawn).unwrap();
    harness.backend_command(wolves[1], Deed::MoveTo(5000)).unwrap();
    harness.loaded();
    assert_eq!(things(harness.entities()), before);
    assert!(harness.get(wolves[0]).is_none());
}

#[test]
fn each_patch_runs_once_through_a_crash_and_a_return_to_the_older_build() {
    let mut old = started(Cluster::<Old>::new(plan()));
    assert_eq!(kinds(&old, WEST), OLD_ZONE);
    let mut new = started(old.upgrade::<New>().unwrap());
    assert_eq!([kinds(&new, WEST), kinds(&new, EAST)], [NEW_ZONE; 2]);
    let patched = things(made_by(&new, WEST));
    assert_eq!(patched, things(made_by(&started(Cluster::<New>::new(plan())), WEST)));

    let mut back = started(new.upgrade::<Old>().unwrap());
    crash(&mut back, &[WEST, EAST]);
    let mut again = started(back.upgrade::<New>().unwrap());
    crash(&mut again, &[WEST, EAST]);
    assert_eq!(things(made_by(&again, WEST)), patched);
    assert!(again.audit().is_clean());
}

#[test]
fn the_totals_of_an_audit_do_not_depend_on_which_zones_have_run() {
    fn coins<G: Game>(cluster: &mut Cluster<G>) -> i64 {
        let (mut totals, spec) = (Totals::default(), new_world_spec(G::NAME, *cluster.world()));
        let dump = dump_store(&mut cluster.sim().copy_store().0, &spec);
        add_pending_content(&Arc::new(Realm::<3>), &spec, &dump, &mut totals).unwrap();
        totals.get("coins") + cluster.audit().totals().get("coins")
    }
    let mut old = started(Cluster::<Old>::new(plan()));
    let (unborn, unpatched) = (coins(&mut Cluster::<Old>::new(plan().nodes(0))), coins(&mut old));
    assert_eq!(old.audit().totals().get("coins"), 200);
    let mut new = started(old.upgrade::<New>().unwrap());
    assert_eq!([unborn, unpatched, coins(&mut new)], [new.audit().totals().get("coins"); 3]);
}

#[test]
fn an_audit_names_a_patch_that_panics() {
    let cluster = started(Cluster::<Old>::new(plan()));
    let spec = new_world_spec(Old::NAME, *cluster.world());
    let dump = dump_store(&mut cluster.sim().copy_store().0, &spec);
    let result = add_pending_content(&Arc::new(Realm::<4>), &spec, &dump, &mut Totals::default());
    assert_eq!(result.unwrap_err(), "zone 0,0 will not start, as `patch` for version 4 panics");
}

#[test]
fn a_wolf_next_door_is_neither_doubled_nor_lost_whichever_zone_crashes() {
    for crashes in [&[WEST][..], &[EAST], &[WEST, EAST]] {
        let mut cluster = started(Cluster::<New>::new(plan()));
        assert_ne!(cluster.node_of(WEST), cluster.node_of(EAST));
        let wolf = find(&cluster, "wolf");
        cluster.backend_command(wolf, "walk", &Deed::MoveTo(150_000));
        cluster.run(SETTLE);
        assert_eq!(cluster.entity(wolf).unwrap().0, EAST);

        crash(&mut cluster, crashes);
        assert_eq!([kinds(&cluster, WEST), kinds(&cluster, EAST)], [NEW_ZONE; 2], "{crashes:?}");
        assert_eq!(cluster.entity(wolf).is_some(), !crashes.contains(&EAST));
        assert!(cluster.audit().is_clean());
    }
}

#[test]
fn what_was_killed_stays_dead_through_a_deploy_and_a_neighbours_crash() {
    let mut cluster = started(Cluster::<New>::new(plan()));
    let (boar, wolf) = (find(&cluster, "boar"), find(&cluster, "wolf"));
    cluster.backend_command(boar, "kill", &Deed::Despawn);
    cluster.backend_command(wolf, "walk", &Deed::MoveTo(150_000));
    cluster.run(SETTLE);
    let survivors = kinds(&cluster, WEST);
    assert_eq!(survivors.len(), NEW_ZONE.len() - 1);

    crash(&mut cluster, &[EAST]);
    assert_eq!(kinds(&cluster, WEST), survivors);
    let mut cluster = started(cluster.upgrade::<New>().unwrap());
    assert_eq!(kinds(&cluster, WEST), survivors);
    crash(&mut cluster, &[WEST]);
    assert_eq!(kinds(&cluster, WEST), NEW_ZONE);
}

#[test]
fn a_persistent_instance_is_patched_and_filled_when_it_next_opens() {
    fn visit<G>(cluster: &mut Cluster<G>) -> Vec<String>
    where
        G: Game<Public = String, Private = u32, Command = Deed>,
    {
        let client = cluster.join(1, "");
        cluster.command(client, &Deed::EnterHouse);
        cluster.run(2 * SETTLE);
        let inside = cluster.entities().into_iter().filter(|(zone, _)| zone.instance().is_some());
        let found = things(inside.map(|(_, entity)| entity));
        cluster.command(client, &Deed::LeaveHouse);
        assert!(cluster.run_until(2 * RECOVERY, |cluster| cluster.instances().is_empty()));
        found.into_iter().map(|(kind, _)| kind).collect()
    }
    let mut old = Cluster::<Old>::new(plan());
    assert_eq!(visit(&mut old), OLD_ZONE);
    let mut new = old.upgrade::<New>().unwrap();
    assert_eq!([visit(&mut new), visit(&mut new)], [NEW_ZONE; 2]);
}

/// Sends transient beasts back and forth over the border.
struct Herding;

impl Workload<New> for Herding {
    fn start(&mut self, cluster: &mut Cluster<New>, _: &mut Rng) {
        cluster.join(1, "");
    }

    fn act(&mut self, cluster: &mut Cluster<New>, rng: &mut Rng) {
        let beasts = cluster.entities().into_iter().filter(|(_, it)| !it.is_durable());
        let beasts = Vec::from_iter(beasts.map(|(_, beast)| beast.id()));
        if let Some(beast) = beasts.get((rng.bits() % 32) as usize) {
            let walk = Deed::MoveTo((rng.bits() % 200_000) as i32);
            cluster.backend_command(*beast, &rng.bits().to_string(), &walk);
        }
    }

    fn check(&mut self, _: &mut Cluster<New>) -> Result<(), String> {
        Ok(())
    }

    fn settled(&mut self, cluster: &mut Cluster<New>) -> Result<(), String> {
        let found = [kinds(cluster, WEST), kinds(cluster, EAST)];
        if found == [NEW_ZONE; 2] { Ok(()) } else { Err(format!("the zones have made {found:?}")) }
    }
}

#[test]
fn after_random_faults_each_spawn_point_has_one_entity() {
    for seed in 0..3 {
        simulate(plan().seed(seed), &mut Herding).unwrap();
    }
}

/// Checks that the store always has each zone either as it was populated or with both patches.
#[derive(Default)]
struct Patching {
    most_patched: usize,
}

impl Workload<New> for Patching {
    fn start(&mut self, _: &mut Cluster<New>, _: &mut Rng) {}

    fn check(&mut self, cluster: &mut Cluster<New>) -> Result<(), String> {
        let mut stored = Vec::new();
        cluster.audit_with(|entity| stored.push(entity.public().clone()));
        let count = |kind| stored.iter().filter(|other| *other == kind).count();
        let patched = 2usize.saturating_sub(count("camp"));
        if ["chest", "ruin", "shrine"].map(count) != [patched; 3] || patched < self.most_patched {
            return Err(format!("the store has {stored:?}"));
        }
        self.most_patched = patched;
        Ok(())
    }
}

#[test]
fn in_a_rollout_under_random_faults_a_zone_is_patched_once_and_wholly() {
    let patched = (0..3).map(|seed| {
        let mut workload = Patching::default();
        simulate_rollout::<Old, New>(plan().seed(seed), &mut workload).unwrap();
        workload.most_patched
    });
    assert!(patched.sum::<usize>() > 0, "no rollout reached a zone");
}
