//! The `joined` and `left` hooks alternate for each player, even through crashes.

use zoneweave::Rng;
use zoneweave_testkit::Cluster;

use super::puppet::*;

#[test]
fn joined_and_left_alternate_in_the_store_through_crashes() {
    for seed in 0..3 {
        let (mut stage, mut rng) = (Stage::new(two_zones().seed(seed)), Rng::new(seed));
        for round in 0..16 {
            let client = dial(&mut stage, 1, "250");
            pace(&mut stage, client);
            for present in [true, false] {
                let flipped = |stage: &mut Stage| stage.entity(player(1)).is_some() == present;
                assert!(stage.run_until(secs(20), flipped), "seed {seed}, round {round}");
                // The hook has just run, and its commit may or may not have been made.
                stage.run(ms(rng.below(600).into()));
                if rng.chance(1, 2) {
                    stage.nodes().into_iter().for_each(|node| stage.kill(node));
                    stage.add_node();
                    stage.add_node();
                }
                stage.run(secs(4));
                stage.client_mut(client).leave();
            }
            stage.run(secs(2));
            let doors = stored(&mut stage, player(1)).doors;
            assert_eq!(doors, [true, false].repeat(round + 1), "seed {seed}");
        }
    }
}

#[test]
fn mail_for_an_offline_player_runs_neither_hook() {
    let mut stage = Cluster::new(two_zones());
    let (client, friend) = (join(&mut stage, 1, 100), join(&mut stage, 2, 400));
    rest(&mut stage, client);
    stage.command(friend, &send(player(1), Act::Note(1)));
    stage.run(secs(2));
    let diary = stored(&mut stage, player(1));
    assert_eq!((diary.notes.len(), diary.doors), (1, vec![true, false]));
}
