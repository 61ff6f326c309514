//! Instances and recordings in a world that grows.

use zoneweave::ZoneId;
use zoneweave::internal::WorldInfoExt;
use zoneweave_arena::Arena;
use zoneweave_cluster::recording::replay;

use super::recordings::record;
use super::*;
use crate::lab::{Life, at, spawn};

#[test]
fn a_player_stays_in_an_instance_of_any_mode_and_comes_back_to_the_larger_world() {
    for mode in MODES {
        let mut cluster = world();
        let ada = cluster.join(1, "10,10");
        go(&mut cluster, ada, Act::Enter(recipe("cave", 2, mode)));
        let inside = *cluster.client(ada).world().unwrap();
        cluster.grow(3, 2).unwrap();
        let bo = cluster.join(2, "700,400");
        go(&mut cluster, bo, Act::Enter(recipe("cave", 2, mode)));
        assert_eq!(cluster.instances().len(), 1);
        assert_eq!(cluster.client(ada).world(), Some(&inside));
        for client in [ada, bo] {
            cluster.command(client, &Act::Leave);
            assert_eq!(returned(&mut cluster, client), Return::Left);
            assert_eq!(cluster.client(client).world().unwrap().grown_zones(), 6);
        }
        assert_eq!(cluster.entity(PlayerId(2)).unwrap().0, ZoneId::at(2, 1));
        assert_all_closed(&mut cluster);
    }
}

#[test]
fn letters_find_a_resting_house_and_what_it_made_after_a_growth() {
    let mut cluster = world();
    let ada = cluster.join(1, "10,10");
    let boss = visit(&mut cluster, ada, "home");
    let pet = spawn(&mut cluster, ada, at(100, 100), Life::Durable, Vec::new());
    leave_to_rest(&mut cluster, ada);
    cluster.grow(5, 4).unwrap();
    let bo = cluster.join(2, "1200,900");
    cluster.command(bo, &Act::All(vec![Act::Give(boss, 20), Act::Give(pet, 21)]));
    cluster.run(secs(2));
    assert_all_closed(&mut cluster);
    assert_eq!([boss, pet].map(|id| stored(&mut cluster, id).items), [[20], [21]]);
}

#[test]
fn a_recording_of_new_ground_replays_on_the_map_that_it_was_made_on() {
    let mut cluster = Cluster::<Arena>::new(Plan::new().zones(1, 1).zone_size(64));
    cluster.grow(2, 2).unwrap();
    cluster.join(1, "at=100000,100000");
    let file = record(&mut cluster, ZoneId::at(1, 1), secs(2));
    assert!(replay::<Arena>(&Default::default(), &file).unwrap().hashes > 30);
}
