//! A player who comes to unloaded ground finds it populated and awake, and loads no more than they need.

use zoneweave::{Entity, Vec3, ZoneId};
use zoneweave_cluster::Count;
use zoneweave_proto::admin_request::Kind as Verb;
use zoneweave_sim::internals::*;
use zoneweave_testkit::ClientId;

use super::wilds::*;
use crate::puppet::{ms, player, secs};

const HOME: ZoneId = ZoneId::at(2, 2);

fn settle(land: &mut Land, data: &str) -> ClientId {
    let client = land.join(1, data);
    land.run(secs(1));
    client
}

/// Requires that every hook has found all the monsters around it, and gives how many have woken.
#[track_caller]
fn assert_all_saw_around(land: &mut Land) -> usize {
    let mut all = memories(land);
    all.retain(|(_, memory)| !memory.notes.is_empty());
    for (id, memory) in &all {
        assert!(memory.notes.iter().all(|note| note.monsters == AROUND as u32), "{id}: {memory:?}");
    }
    all.iter().filter(|(id, _)| id.player().is_none()).count()
}

/// How many monsters near a position a client draws awake.
fn awake_around(land: &Land, client: ClientId, pos: Vec3) -> usize {
    let near = land.client(client).others().filter(|other| other.pos.within(WAKE_M * 1000, pos));
    near.filter(|other| *other.public == Kind::Awake).count()
}

#[test]
fn a_runner_never_waits_and_the_ground_behind_them_unloads() {
    let mut land = Land::new(plan(256));
    let client = settle(&mut land, &login_at(middle(HOME)));
    // That is 30 m a second, between two rows of monsters.
    land.script(client, |_| 1000);
    let mut most_loaded = 0;
    for _ in 0..200 {
        land.run(ms(100));
        most_loaded = most_loaded.max(land.loaded_zones().len());
        let Some((_, me)) = land.entity(player(1)) else { continue };
        let pos = me.body().pos;
        let is_near = |entity: &&Entity<Wilds>| entity.body().pos.within(21_000, pos);
        let near = land.entities().into_iter().map(|(_, entity)| entity).filter(is_near);
        assert!(near.into_iter().all(|entity| *entity.public() != Kind::Asleep), "at {pos:?}");
    }
    let stats = land.client(client).stats();
    println!("longest stall {:?}, at most {most_loaded} zones", stats.longest_stall);
    assert!(stats.longest_stall < ms(150) && stats.corrections == 0, "{stats:?}");
    assert!(most_loaded <= 30 && !land.is_loaded(HOME), "{:?}", land.loaded_zones());
    land.script(client, |_| 0);
    land.run(secs(1));
    assert!(assert_all_saw_around(&mut land) >= 2 * 600 / SPACING_M as usize);
}

#[test]
fn a_teleport_into_unloaded_ground_stalls_briefly_and_finds_it_awake() {
    let mut land = Land::new(plan(256));
    let client = settle(&mut land, &login_at(middle(HOME)));
    // The middle of a zone, a border and a corner.
    for offset in [at(0, 0), at(2080, 0), at(4128, 32)] {
        let to = middle(ZoneId::at(100, 100)) + offset;
        land.client_mut(client).command(&Act::Warp(to)).unwrap();
        let began = land.now();
        assert!(land.run_until(ms(600), |land| awake_around(land, client, to) == AROUND));
        println!("awake and drawn after {:?}", land.now() - began);
        land.run(secs(1));
    }
    let stall = land.client(client).stats().longest_stall;
    println!("longest stall {stall:?}");
    assert!(stall < ms(250), "{stall:?}");
    assert_eq!(assert_all_saw_around(&mut land), 4 * AROUND);
}

#[test]
fn a_login_into_unloaded_ground_stalls_briefly_and_finds_it_awake() {
    // How long a new player waits to see the monsters around them, and then one who comes back.
    let waits = |always_loaded, pos| {
        let mut land = Land::new(plan(8).always_loaded(always_loaded));
        [(); 2].map(|()| {
            land.run(secs(1));
            let is_empty = |land: &mut Land| land.loaded_zones().len() == always_loaded as usize;
            assert!(land.run_until(secs(20), is_empty));
            let began = land.now();
            let client = land.join(1, &login_at(pos));
            assert!(land.run_until(secs(2), |land| awake_around(land, client, pos) == AROUND));
            let took = land.now() - began;
            land.client_mut(client).leave();
            took
        })
    };
    for pos in [middle(HOME), at(256, 256)] {
        let (unloaded, loaded) = (waits(0, pos), waits(64, pos));
        println!("{unloaded:?}, and {loaded:?} where all is loaded");
        assert!(unloaded.iter().zip(loaded).all(|(took, usual)| *took < usual + ms(250)));
    }
}

#[test]
fn ground_loads_ahead_of_a_rider_as_fast_as_their_carrier_goes() {
    let mut land = Land::new(plan(32).view_radius(100));
    let client = settle(&mut land, &login_at(middle(HOME)));
    land.command(client, &Act::LaunchRaft);
    land.run(ms(200));
    let mut entities = land.entities().into_iter();
    let raft = entities.find(|(_, entity)| *entity.public() == Kind::Raft).unwrap().1.id();
    land.command(client, &Act::Board(raft));
    // That is 90 m in the time that zones load ahead.
    land.command(client, &Act::Tell(raft, Act::Drift(2000).into()));
    land.run(ms(500));
    let mut pos = Vec3::ZERO;
    for _ in 0..30 {
        land.run(ms(100));
        let Some((_, me)) = land.entity(player(1)) else { continue };
        pos = me.body().pos;
        assert!(land.is_loaded(land.world().layout().zone_at(pos + at(170, 0))), "at {pos:?}");
    }
    assert!(pos.x > middle(HOME).x + 150_000, "{pos:?}");
}

#[test]
fn joined_and_returned_see_over_a_corner_of_four_unloaded_zones() {
    let mut land = Land::new(plan(16));
    let client = settle(&mut land, "256,256");
    land.command(client, &Act::Enter);
    assert!(land.run_until(secs(20), |land| land.loaded_zones().is_empty()));
    land.command(client, &Act::Leave);
    land.run(secs(2));
    land.client_mut(client).leave();
    assert!(land.run_until(secs(20), |land| land.loaded_zones().is_empty()));
    settle(&mut land, "");
    assert_eq!(land.entity(player(1)).unwrap().1.hidden().notes.len(), 3);
    assert_eq!(assert_all_saw_around(&mut land), AROUND);
}

#[test]
fn a_zone_that_only_supplies_ghosts_is_dormant_and_loads_no_other() {
    let mut land = Land::new(plan(16));
    let client = settle(&mut land, &login_at(middle(HOME)));
    let mut east = 100;
    land.script(client, move |_| {
        east = -east;
        east
    });
    land.run(secs(10));
    assert_eq!(land.loaded_zones().len(), 9, "{:?}", land.loaded_zones());
    let (mut dormant, commits) = (0, land.commits() - land.commits_of(HOME));
    for _ in 0..100 {
        land.client_mut(client).command(&Act::Shout).unwrap();
        land.run(ms(50));
        let is_dormant = |zone: &ZoneId| land.machine(*zone).unwrap().1.is_dormant();
        dormant += land.loaded_zones().into_iter().filter(is_dormant).count();
    }
    assert!(dormant > 780, "{dormant} of 800");
    assert_eq!(land.commits() - land.commits_of(HOME), commits);
    assert_eq!(land.count(Count::NoRoute), 0);
}

#[test]
fn a_zone_stays_dormant_beside_a_player_who_is_not_about_to_enter_it() {
    let (mut land, beside) = (Land::new(plan(16)), ZoneId::at(3, 2));
    // That is 6 m from the border, and near no sleeper but those that wake at once.
    let client = settle(&mut land, "186,176");
    let mut east = 100;
    land.script(client, move |_| {
        east = -east;
        east
    });
    land.run(secs(8));
    for _ in 0..100 {
        land.run(ms(100));
        assert!(land.machine(beside).unwrap().1.is_dormant());
    }
}

#[test]
fn a_tell_waits_for_the_ground_behind_its_entity() {
    let mut land = Land::new(plan(16));
    // The monster at 208 m looks past 192 m, which is out of the player's reach.
    let client = settle(&mut land, "246,176");
    land.run(secs(12));
    let is_it = |id: &_| land.entity(*id).unwrap().1.body().pos == at(208, 176);
    let monster = monsters(&land, ZoneId::at(3, 2)).into_iter().find(is_it).unwrap();
    assert!(!land.is_loaded(HOME));
    land.command(client, &Act::Tell(monster, Act::Note(1, None).into()));
    land.run(secs(1));
    assert!(matches!(notes(&mut land, monster)[..], [Note { monsters: 4, .. }]));
}

#[test]
fn ghosts_stay_in_view_while_their_zone_and_the_viewers_move() {
    let mut land = Land::new(plan(16));
    let client = settle(&mut land, "186,160");
    for zone in [ZoneId::at(3, 2), HOME] {
        let (owner, seen) = (land.node_of(zone), land.client(client).others().count());
        let other = land.nodes().into_iter().find(|node| Some(*node) != owner).unwrap();
        land.admin(zone, None, Verb::MoveTo(other.address()));
        for _ in 0..160 {
            land.run(ms(50));
            assert_eq!(land.client(client).others().count(), seen, "as {zone} moves");
        }
        assert_eq!(land.node_of(zone), Some(other));
    }
    assert!(land.client(client).stats().longest_stall < ms(250));
}
