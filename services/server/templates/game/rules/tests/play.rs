//! These run real zones, gateways and clients in virtual time. One seed always gives the same run.

use std::time::Duration;

use rules::{Command, Keys, MyGame};
use zoneweave::{Vec3, ZoneId};
use zoneweave_testkit::{Cluster, Harness, Plan};

const SECOND: Duration = Duration::from_secs(1);

#[test]
fn a_rock_stops_a_player() {
    let mut harness = Harness::<MyGame>::new(Plan::new());
    let (ada, rock) = (harness.join(1, ""), harness.game().rocks[0].clone());
    let beside = rock.at - Vec3::new(rock.radius_mm + 450, 0, 0);
    harness.edit(ada, |me| me.body_mut().teleport(beside));
    assert!(harness.input(ada, Keys { east: 1, north: 0 }));
    assert_eq!(harness.entity(ada).body().pos, beside);
}

#[test]
fn a_player_walks_over_a_border_in_sight_of_another() {
    let mut cluster = Cluster::<MyGame>::new(Plan::new().zones(2, 1).check_determinism());
    let (ada, bo) = (cluster.join(1, ""), cluster.join(2, ""));
    for (goal_mm, column) in [(251_000, 0), (261_000, 1)] {
        cluster.script(ada, move |sight| {
            let east = ((goal_mm - sight.me.body.pos.x) / 500).signum() as i8;
            Keys { east, north: 0 }
        });
        cluster.run(4 * SECOND);
        assert_eq!(cluster.client(ada).zone(), Some(ZoneId::at(column, 0)));
    }
    let seen: Vec<_> = cluster.client(bo).others().map(|other| other.pos).collect();
    assert_eq!(seen, [cluster.client(ada).me().unwrap().body.pos]);
}

#[test]
fn coins_survive_a_crash() {
    let mut cluster = Cluster::<MyGame>::new(Plan::new().nodes(2).bots(3, "roam"));
    let ada = cluster.join(1, "");
    let first = cluster.command(ada, &Command::Dig);
    cluster.kill(cluster.node_of(ZoneId::at(0, 0)).unwrap());
    let second = cluster.command(ada, &Command::Dig);
    cluster.run(SECOND);
    assert_eq!(cluster.client(ada).me().unwrap().private.coins, first.coins + second.coins);
}

#[test]
fn the_rocks_stay_put_when_the_world_grows() {
    let mut cluster = Cluster::<MyGame>::new(Plan::new().zones(2, 1));
    let rocks = cluster.game().rocks.clone();
    cluster.grow(3, 2).unwrap();
    assert_eq!(cluster.game().rocks, rocks);
}
