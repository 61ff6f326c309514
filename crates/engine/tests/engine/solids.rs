//! A scene has exactly the solids that were near at its tick, in a restored world too.

use std::collections::BTreeMap;
use std::sync::Arc;

use proptest::prelude::*;
use zoneweave::internal::{EntityAccess, Frame};
use zoneweave::{
    Angle, Body, Deck, Entity, EntityId, Game, LoadError, Login, Other, PlayerId, Rng, Scene,
    Spawn, Tick, Vec3, WorldInfo,
};
use zoneweave_engine::{SubTick, World};

use crate::sandbox::{HOME, at, player, setting};

/// A public state is an extent, or 0 for no solid. An odd one is concealed, and only player 1 sees it.
/// A player's predicted state is their last scene.
struct Doors;

impl Game for Doors {
    const NAME: &'static str = "doors";
    type Input = ();
    type Predicted = Vec<(EntityId, Vec3)>;
    type Public = i32;
    type Private = ();
    type Hidden = ();
    type Command = ();
    type Reply = ();
    type Mail = ();
    type Event = ();

    fn load(_: &WorldInfo) -> Result<Self, LoadError> {
        Ok(Doors)
    }

    fn create(&self, _: &Login) -> Spawn<Self> {
        Spawn::new(HOME, 0)
    }

    fn predict_in(
        &self,
        scene: &mut Scene<'_, Self>,
        _: &mut Body,
        met: &mut Self::Predicted,
        _: &(),
    ) {
        *met = scene.solids().map(|solid| (solid.id, solid.pos)).collect();
    }

    fn solid_mm(&self, extent_mm: &i32) -> Option<i32> {
        (*extent_mm > 0).then_some(*extent_mm)
    }

    fn concealed(&self, extent_mm: &i32) -> bool {
        extent_mm % 2 == 1
    }

    fn reveals(&self, viewer: &Entity<Self>, _: Other<'_, Self>) -> bool {
        viewer.id() == player(1)
    }
}

/// Each ghost's body and public state at the end of every tick since it came.
type Past = BTreeMap<EntityId, BTreeMap<Tick, (Body, i32)>>;

/// Has ghosts come, jump, turn, change and go, as of the tick before the running one.
fn stir(world: &mut World<Doors>, past: &mut Past, rng: &mut Rng) {
    let (last, public_world) = (world.tick() - 1, world.public_world_mut());
    for ghost in (10..30).map(player) {
        let mut near = |mm: i32| at(rng.between(-mm, mm), rng.between(-mm, mm));
        let (pos, far, vel) = (HOME + near(14_000), near(400_000), near(900));
        let body = match rng.below(3) {
            0 => Body::new(pos + far, Vec3::ZERO),
            1 => Body::new(pos, Vec3::ZERO),
            _ => Body::new(pos, vel),
        };
        if rng.chance(1, 25) {
            let public = [0, 2, 3001, 4000, 60_000][rng.below(5) as usize];
            public_world.show(ghost, false, last, body, &public);
            past.entry(ghost).or_default().insert(last, (body, public));
        } else if rng.chance(1, 100) && past.remove(&ghost).is_some() {
            public_world.remove(public_world.slot_of(ghost).unwrap());
        } else if let Some(ticks) = past.get_mut(&ghost) {
            let (before, public) = ticks[&(last - 1)];
            ticks.insert(last, (Body::new(before.pos + before.vel, before.vel), public));
        }
    }
}

fn expected(past: &Past, viewer: EntityId, tick: Tick) -> Vec<(EntityId, Vec3)> {
    let solid = |(id, ticks): (&EntityId, &BTreeMap<Tick, (Body, i32)>)| {
        let (_, (body, extent_mm)) = ticks.range(tick..).next()?;
        let is_shown = ticks.last_key_value()?.1.1 % 2 == 0 || viewer == player(1);
        (is_shown && *extent_mm > 0 && body.pos.within(extent_mm + 8000, HOME))
            .then_some((*id, body.pos))
    };
    past.iter().filter_map(solid).collect()
}

proptest! {
    #![proptest_config(crate::seeded(12))]

    #[test]
    fn a_scene_has_the_solids_that_were_near_when_its_client_drew_them(seed: u64) {
        let mut world = World::new(Arc::new(Doors), setting(), Tick(100));
        let (mut past, rng, mut met) = (Past::new(), &mut Rng::new(seed), 0);
        for now in (101..400).map(Tick) {
            world.begin(now, 10);
            stir(&mut world, &mut past, rng);
            for number in 0..2 {
                if now == Tick(101) {
                    let entity = world.create(&Login::new(PlayerId(number), "", ""));
                    world.admit(entity, true, 0);
                }
                let (id, seen) = (player(number), SubTick::of(now).before(rng.below(16 * 256).into()));
                world.input(id, now, &(), Some(seen));
                let scene = world.entity(id).unwrap().predicted();
                prop_assert_eq!(scene, &expected(&past, id, seen.tick().clamp(now - 12, now - 1)));
                met += scene.len();
            }
            world.finish();
            if rng.chance(1, 100) {
                world = World::restore(Arc::new(Doors), setting(), &world.save()).unwrap();
            }
        }
        prop_assert!(met > 200);
    }
}

#[test]
fn a_concealed_carrier_and_its_riders_are_solids_for_those_who_see_it_or_ride_it() {
    let mut world = World::new(Arc::new(Doors), setting(), Tick(100));
    world.begin(Tick(101), 10);
    let (ship, door) = (player(10), player(11));
    let (mut afloat, mut aboard) = (Body::new(HOME, Vec3::ZERO), Body::new(at(9, 0), Vec3::ZERO));
    (afloat.frame, aboard.frame) = (Frame::Carrier(Deck::new(5000, Angle(0))), Frame::Rider(ship));
    world.public_world_mut().show(ship, false, Tick(100), afloat, &1);
    world.public_world_mut().show(door, false, Tick(100), aboard, &2);
    let both = [(ship, HOME), (door, HOME + aboard.pos)];
    for (number, rides, solids) in [(0, false, &[][..]), (1, false, &both), (2, true, &both)] {
        let mut entity = world.create(&Login::new(PlayerId(number), "", ""));
        if rides {
            let bounds = setting().info.layout().bounds();
            entity.data_mut().set_ride(ship, (Vec3::ZERO, Vec3::ZERO), None, bounds);
        }
        world.admit(entity, true, 0);
        world.input(player(number), Tick(101), &(), None);
        assert_eq!(world.entity(player(number)).unwrap().predicted(), solids, "player {number}");
    }
}
