//! The limit on spawns in a game whose types do not nest, so that only that limit can undo a hook.

use std::sync::Arc;

use zoneweave::{Body, Entity, Game, LoadError, Login, Site, Spawn, Tick, Vec3, WorldInfo, Zone};
use zoneweave_engine::World;

use crate::sandbox::{HOME, setting};

/// Each cell gives half of its mass to a new one, on every tick.
struct Cells;

const MASS: u64 = 1 << 40;

impl Game for Cells {
    const NAME: &'static str = "cells";
    type Input = ();
    type Predicted = ();
    type Public = ();
    type Private = ();
    type Hidden = u64;
    type Command = ();
    type Reply = ();
    type Mail = ();
    type Event = ();

    fn load(_: &WorldInfo) -> Result<Self, LoadError> {
        Ok(Cells)
    }

    fn populate(&self, site: &mut Site<'_, Self>) {
        site.spawn(Spawn::new(HOME, ()).hidden(MASS).wake_at(site.tick()));
    }

    fn create(&self, _: &Login) -> Spawn<Self> {
        Spawn::new(Vec3::ZERO, ())
    }

    fn predict(&self, _: Tick, _: &mut Body, _: &mut (), _: &()) {}

    fn wake(&self, zone: &mut Zone<'_, Self>, me: &mut Entity<Self>) {
        let half = *me.hidden() / 2;
        *me.hidden_mut() -= half;
        zone.spawn(Spawn::new(HOME, ()).hidden(half).wake_at(zone.tick()));
        me.wake_at(zone.tick() + 1);
    }
}

#[test]
fn a_family_stops_at_its_limit_with_nothing_lost_and_a_copy_follows_it() {
    let [mut world, mut copy] = [(); 2].map(|()| World::new(Arc::new(Cells), setting(), Tick(100)));
    world.limit_spawns(2500);
    world.set_op_logging(true);
    let mut counts = Vec::new();
    for tick in 101..200 {
        world.begin(Tick(tick), 0);
        if tick == 101 {
            world.populate();
        }
        world.finish();
        copy.apply(&world.take_tick_log()).unwrap();
        assert_eq!(copy.hash(), world.hash(), "tick {tick}");
        assert_eq!(world.entities().map(Entity::hidden).sum::<u64>(), MASS);
        counts.push(world.entities().len());
    }
    // The founder, the seven that it spawned itself, and a hundred descendants.
    assert_eq!(counts[8..], [108; 91]);
}
