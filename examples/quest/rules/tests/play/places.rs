//! Houses, the dungeon, and the matchmaker's skirmishes.

use quest::{Keys, Place, Refusal};

use crate::*;

const HOME: Place = Place::House(PlayerId(1));

fn travel(cluster: &mut Cluster, id: ClientId, place: Place) {
    assert_eq!(cluster.command(id, &Order::Travel(place)), DONE);
    let is_there = |cluster: &mut Cluster| {
        cluster.client(id).game().is_some_and(|map| map.place == Some(place))
    };
    assert!(cluster.run_until(10 * SECOND, is_there), "{place:?}");
    cluster.run(SECOND);
}

fn troll_health(cluster: &Cluster, id: ClientId) -> u8 {
    cluster.client(id).others().find(|it| it.public.name == "troll").unwrap().public.health
}

#[test]
fn a_house_lets_in_friends_and_its_chest_keeps_things_for_the_owner_alone() {
    let mut cluster = Cluster::new(plan());
    let [ada, bo] = heroes(&mut cluster);
    travel(&mut cluster, ada, HOME);
    assert_eq!(cluster.command(ada, &Order::Stash(plain("sword"))), DONE);
    travel(&mut cluster, ada, Place::World);
    assert!(cluster.run_until(10 * SECOND, |cluster| cluster.instances().is_empty()));

    assert_eq!(cluster.command(bo, &Order::Befriend(PlayerId(1))), DONE);
    assert_eq!(cluster.command(bo, &Order::Travel(HOME)), Err(Refusal::Forbidden));
    assert_eq!(cluster.command(ada, &Order::Befriend(PlayerId(2))), DONE);
    cluster.run(SECOND);
    travel(&mut cluster, bo, HOME);
    assert_eq!(cluster.command(bo, &Order::Loot), DONE);
    assert_eq!(cluster.command(bo, &Order::Stash(plain("bread"))), DONE);
    travel(&mut cluster, ada, HOME);
    assert_eq!(cluster.command(ada, &Order::Loot), DONE);
    cluster.run(SECOND);
    assert_eq!([bag(&cluster, ada), bag(&cluster, bo)], [["bread", "sword"], ["sword", "bread"]]);
}

#[test]
fn the_troll_stays_wounded_through_a_crash_and_a_visit_home() {
    let mut cluster = Cluster::new(plan());
    let [ada] = heroes(&mut cluster);
    travel(&mut cluster, ada, Place::Dungeon);
    cluster.script(ada, |_| Keys { east: 1, strike: true, ..Keys::default() });
    assert!(cluster.run_until(10 * SECOND, |cluster| troll_health(cluster, ada) < 100));
    cluster.script(ada, |_| Keys::default());
    cluster.run(SECOND);
    let health = troll_health(&cluster, ada);

    let dungeon = cluster.client(ada).zone().unwrap();
    crash(&mut cluster, dungeon);
    cluster.run(5 * SECOND);
    travel(&mut cluster, ada, HOME);
    travel(&mut cluster, ada, Place::Dungeon);
    assert_eq!(troll_health(&cluster, ada), health);
    assert_eq!(cluster.audit().totals().get("crown"), 1);
}

#[test]
fn the_matchmaker_sends_those_who_still_wait_into_one_skirmish() {
    let mut cluster = Cluster::new(plan());
    let [left, offline, ada, bo] = heroes(&mut cluster);
    assert_eq!(cluster.command(left, &Order::JoinQueue), DONE);
    assert_eq!(cluster.command(left, &Order::LeaveQueue), DONE);
    cluster.run(SECOND);
    assert_eq!(cluster.command(offline, &Order::JoinQueue), DONE);
    cluster.client_mut(offline).leave();
    cluster.run(2 * SECOND);
    for id in [ada, bo] {
        assert_eq!(cluster.command(id, &Order::JoinQueue), DONE);
    }
    cluster.run(3 * SECOND);
    let [skirmish] = cluster.instances()[..] else { panic!("{:?}", cluster.instances()) };
    let zones = [left, ada, bo].map(|id| cluster.client(id).zone().unwrap());
    assert_eq!(zones, [WEST, skirmish, skirmish]);
    assert_eq!(private(&cluster, ada).claims.queue, None);
}
