//! A persistent instance rests when it is empty, is found again by its name, and ends when the game says.

use zoneweave::internal::InstanceExt;
use zoneweave::{EnterError, ZoneId};
use zoneweave_cluster::Count;

use super::*;
use crate::lab::{Life, at, ms, spawn};

#[test]
fn a_house_that_rested_has_the_same_entities_and_is_populated_once() {
    let mut cluster = Cluster::<Lab>::new(Plan::new().zones(2, 1).nodes(2).check_determinism());
    let ada = cluster.join(1, "300,40");
    let boss = visit(&mut cluster, ada, "home");
    let seed = cluster.client(ada).visit().unwrap().seed;
    let mut expected = vec![boss];
    for item in [10, 11, 12] {
        let chest = spawn(&mut cluster, ada, at(125, 125), Life::Durable, vec![]);
        assert!(!expected.contains(&chest));
        expected.push(chest);
        spawn(&mut cluster, ada, at(126, 126), Life::Transient, vec![]);
        cluster.command(ada, &Act::Give(chest, item));
        let run = cluster.instances()[0];
        leave_to_rest(&mut cluster, ada);
        assert_eq!((cluster.node_of(run), cluster.entities().len()), (None, 1));
        assert_eq!(cluster.client(ada).me().unwrap().body.pos, at(300, 40));

        assert_eq!(visit(&mut cluster, ada, "home"), boss);
        let mut seen: Vec<_> = cluster.client(ada).others().map(|other| other.id).collect();
        seen.sort();
        assert_eq!((&seen, cluster.client(ada).visit().unwrap().seed), (&expected, seed));
        assert_eq!(cluster.entity(chest).unwrap().1.private().items, [item]);
    }
}

#[test]
fn resting_houses_take_nothing_in_any_node() {
    let mut cluster = world();
    let clients: Vec<_> = (1..=10).map(|player| cluster.join(player, "10,10")).collect();
    let sizes = |cluster: &mut Cluster<Lab>| {
        cluster.run(secs(2));
        let mut sizes = cluster.collection_sizes();
        // A player keeps their handoff data from their first handoff on, so that is no leak.
        sizes.remove("handoff_meta");
        sizes
    };
    let before = sizes(&mut cluster);
    for round in 0..5 {
        for (index, client) in clients.iter().enumerate() {
            let enter = Act::Switch(house(&format!("{round} {index}")));
            cluster.client_mut(*client).command(&enter).unwrap();
        }
        cluster.run(secs(2));
    }
    clients.iter().for_each(|client| _ = cluster.client_mut(*client).command(&Act::Leave));
    assert_all_closed(&mut cluster);
    assert_eq!(sizes(&mut cluster), before);
    let mut bosses = 0;
    cluster.audit_with(|entity| bosses += usize::from(entity.public().health == 500));
    assert_eq!(bosses, 50);
}

#[test]
fn load_on_both_sides_has_the_data_and_the_first_recipe_stands() {
    let mut cluster = world();
    let (ada, bo) = (cluster.join(1, "10,10"), cluster.join(2, "10,10"));
    let boss = visit(&mut cluster, ada, "home");
    leave_to_rest(&mut cluster, ada);

    let mut other = house("home");
    (other.capacity, other.is_persistent) = (1, false);
    other.set_data(&7);
    for client in [ada, bo] {
        go(&mut cluster, client, Act::Enter(other.clone()));
        assert_eq!(cluster.client(client).world().unwrap().instance_data::<i32>().unwrap(), 500);
    }
    assert_eq!(cluster.entity(boss).unwrap().1.public().health, 500);
    assert!(cluster.client(ada).world().unwrap().instance_data::<String>().is_err());
    assert!(cluster.world().instance_data::<i32>().is_err());
}

#[test]
fn the_most_data_reaches_the_clients_of_every_mode() {
    let text = "é".repeat(254) + "!";
    for mode in MODES {
        let mut cluster = world();
        let (ada, mut cave) = (cluster.join(1, "10,10"), recipe("cave", 1, mode));
        cave.set_data(&text);
        assert_eq!(cave.saved_data().len(), Instance::MAX_DATA_BYTES);
        go(&mut cluster, ada, Act::Enter(cave));
        cluster.run(secs(1));
        assert_eq!(cluster.client(ada).world().unwrap().instance_data::<String>().unwrap(), text);
        assert_eq!(cluster.total(|stats| stats.hash_mismatches), 0);
    }
}

#[test]
fn too_much_data_and_persistent_full_sync_are_refused_with_the_reason() {
    let mut cluster = world();
    let ada = cluster.join(1, "10,10");
    let (mut large, mut duel) = (house("a"), house("b"));
    large.set_data(&"x".repeat(510));
    duel.mode = Mode::Lockstep;
    for (recipe, reason) in [(large, "512 bytes"), (duel, "syncs by state")] {
        assert!(EnterError::Invalid(recipe.check().unwrap_err()).to_string().contains(reason));
        assert_eq!(cluster.command(ada, &Act::Enter(recipe)), Reply::Refused);
    }
}

#[test]
fn game_time_stops_while_it_rests_and_wall_timers_fire_when_it_opens() {
    let mut cluster = world();
    let ada = cluster.join(1, "10,10");
    let boss = visit(&mut cluster, ada, "home");
    let log = |entry| Box::new(Act::Log(entry));
    let timers = vec![Act::After(6000, log(1)), Act::AfterWall(6000, log(2))];
    cluster.command(ada, &send(boss, Act::All(timers)));
    // Closing takes long while the player's zone is cut off. That is no game time either.
    cluster.command(ada, &Act::Leave);
    cluster.run(secs(1));
    cluster.isolate_zone(ZoneId(0), secs(5));
    assert_all_closed(&mut cluster);
    cluster.run(secs(5));
    assert!(cluster.instances().is_empty() && stored(&mut cluster, boss).log.is_empty());

    visit(&mut cluster, ada, "home");
    cluster.run(secs(2));
    assert_eq!(stored(&mut cluster, boss).log, [2]);
    cluster.run(secs(3));
    assert_eq!(stored(&mut cluster, boss).log, [2, 1]);
}

#[test]
fn a_player_gets_in_whenever_they_ask_while_it_goes_to_rest() {
    let mut cluster = world();
    let ada = cluster.join(1, "10,10");
    let (boss, mut runs) = (visit(&mut cluster, ada, "home"), Vec::new());
    for wait_ms in (1400..2100).step_by(40) {
        cluster.command(ada, &Act::Leave);
        assert_eq!(returned(&mut cluster, ada), Return::Left);
        cluster.run(ms(wait_ms));
        assert_eq!(visit(&mut cluster, ada, "home"), boss);
        runs.push(cluster.client(ada).zone());
    }
    runs.dedup();
    assert!((3..16).contains(&runs.len()), "the waits lie on both sides of the rest: {runs:?}");
}

#[test]
fn one_that_the_game_ends_leaves_its_entities_behind_and_frees_its_name() {
    for is_resting in [false, true] {
        let mut cluster = world();
        let ada = cluster.join(1, "10,10");
        let boss = visit(&mut cluster, ada, "dungeon");
        let will = Act::Parting(vec![Act::Bequeath(PlayerId(1).into())]);
        cluster.command(ada, &Act::All(vec![Act::Give(boss, 10), send(boss, will)]));
        if is_resting {
            leave_to_rest(&mut cluster, ada);
        }
        cluster.command(ada, &send(boss, Act::EndInstance));
        if !is_resting {
            assert_eq!(returned(&mut cluster, ada), Return::Left);
        }
        cluster.run(secs(2));
        assert_all_closed(&mut cluster);
        assert_eq!(cluster.client(ada).me().unwrap().private.items, [11, 12, 10]);
        assert_eq!(cluster.count(Count::LeftBehind), 0);

        assert_ne!(visit(&mut cluster, ada, "dungeon"), boss);
        cluster.command(ada, &Act::Give(boss, 11));
        cluster.run(secs(1));
        assert_eq!(cluster.client(ada).me().unwrap().private.items, [12, 10, 11]);
    }
}

#[test]
fn any_instance_can_be_ended_and_the_world_cannot() {
    for mode in MODES {
        let mut cluster = world();
        let ada = cluster.join(1, "10,10");
        for end in [Act::EndInstance, Act::Outside(Box::new(Act::EndInstance))] {
            cluster.command(ada, &Act::EndInstance);
            go(&mut cluster, ada, Act::Enter(recipe("cave", 2, mode)));
            cluster.client_mut(ada).command(&end).unwrap();
            assert_eq!(returned(&mut cluster, ada), Return::Left);
        }
        assert_all_closed(&mut cluster);
    }
}
