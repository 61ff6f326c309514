//! A world of Quest's first release opens in this one.

use quest::{Deal, Keys, Stance};
use zoneweave::{Body, Game, LoadError, Login, Spawn, State, Tick, Vec3, WorldInfo};

use crate::*;

#[derive(State, Clone, Debug, PartialEq)]
struct Look {
    kind: Kind,
    name: String,
    health: u8,
    stealthy: bool,
}

#[derive(State, Clone, Debug, PartialEq)]
struct Bag {
    items: Vec<Item>,
    offer: Option<Deal>,
    owed: Vec<(PlayerId, Vec<Item>)>,
}

#[derive(State, Clone, Debug, PartialEq)]
struct Secrets {
    lair: Vec3,
}

/// The first release's saved types. Its heroes owe player 2 a ring, and never manage to send it.
struct First;

impl Game for First {
    const NAME: &'static str = "quest";
    type Input = Keys;
    type Predicted = Stance;
    type Public = Look;
    type Private = Bag;
    type Hidden = Secrets;
    type Command = ();
    type Reply = ();
    type Mail = ();
    type Event = ();

    fn load(_: &WorldInfo) -> Result<First, LoadError> {
        Ok(First)
    }

    fn create(&self, login: &Login) -> Spawn<First> {
        let look = Look { kind: Kind::Hero, name: login.name.clone(), health: 60, stealthy: false };
        let owed = vec![(PlayerId(2), vec![plain("ring")])];
        let bag = Bag { items: vec![plain("sword")], offer: None, owed };
        // There was no lake yet.
        Spawn::new(Vec3::new(100_000, 36_000, 0), look).private(bag).wake_at(Tick(0))
    }

    fn predict(&self, _: Tick, _: &mut Body, _: &mut Stance, _: &Keys) {}

    fn wake(&self, zone: &mut zoneweave::Zone<'_, First>, me: &mut zoneweave::Entity<First>) {
        me.wake_at(zone.tick() + 30);
    }
}

#[test]
fn an_old_hero_keeps_all_and_sends_what_they_owed() {
    let mut first = zoneweave_testkit::Cluster::<First>::new(plan());
    first.join(1, "");
    first.join(2, "");
    let mut cluster = first.upgrade::<Quest>().unwrap();
    assert_eq!(cluster.audit().totals().get("ring"), 2);
    let [ada, bo] = heroes(&mut cluster);
    cluster.run(2 * SECOND);
    assert_eq!(cluster.client(ada).me().unwrap().public.health, 60);
    assert_eq!(bag(&cluster, ada), ["sword"]);
    assert_eq!(bag(&cluster, bo), ["sword", "ring", "ring"]);
    assert_eq!(cluster.command(ada, &Order::Rename("Ada".into())), DONE);
}

#[test]
fn an_old_world_gets_the_lake_and_a_hero_who_stood_there_is_put_ashore() {
    let mut first = zoneweave_testkit::Cluster::<First>::new(plan());
    first.join(1, "");
    let mut cluster = first.upgrade::<Quest>().unwrap();
    let [ada] = heroes(&mut cluster);
    let pos = cluster.client(ada).server_position().unwrap();
    assert!(pos.within(10, Vec3::new(94_000, 36_000, 0)), "{pos:?}");
    let names = [Kind::Ferry, Kind::Gate, Kind::Dragon].map(|it| &the(&cluster, it).public().name);
    assert_eq!(names, ["ferry", "gate", "dragon"]);
}
