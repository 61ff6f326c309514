//! An entry of any size or depth is recorded, with no panic and no copy of its entity.

use std::cell::Cell;
use std::sync::Arc;

use zoneweave::codec::MAX_DEPTH;
use zoneweave::{
    Body, Entity, Game, LimitError, LoadError, Login, PlayerId, Spawn, State, Tick, WorldInfo, Zone,
};
use zoneweave_engine::World;

use crate::sandbox::{HOME, setting};

/// A command gives the length of a text and the number of bags around it, and has that recorded.
struct Scribe;

#[derive(State, Clone, Debug, PartialEq)]
struct Bag(String, Vec<Bag>);

#[derive(State, Debug, Default, PartialEq)]
struct Purse(u32);

thread_local! {
    static COPIES: Cell<u32> = const { Cell::new(0) };
}

impl Clone for Purse {
    fn clone(&self) -> Purse {
        COPIES.set(COPIES.get() + 1);
        Purse(self.0)
    }
}

impl Game for Scribe {
    const NAME: &'static str = "scribe";
    type Input = ();
    type Predicted = ();
    type Public = ();
    type Private = ();
    type Hidden = Purse;
    type Command = (u32, u32);
    type Reply = Option<LimitError>;
    type Mail = ();
    type Event = ();

    fn load(_: &WorldInfo) -> Result<Self, LoadError> {
        Ok(Scribe)
    }

    fn create(&self, _: &Login) -> Spawn<Self> {
        Spawn::new(HOME, ())
    }

    fn predict(&self, _: Tick, _: &mut Body, _: &mut (), _: &()) {}

    fn command(
        &self,
        zone: &mut Zone<'_, Self>,
        me: &mut Entity<Self>,
        (bytes, depth): (u32, u32),
    ) -> Option<LimitError> {
        me.hidden_mut().0 += 1;
        let inner = Bag("x".repeat(bytes as usize), Vec::new());
        zone.record((0..depth).fold(inner, |bag, _| Bag(String::new(), vec![bag])));
        zone.check_limits(me).err()
    }
}

#[test]
fn only_an_entry_past_the_limits_loses_its_value_and_that_is_reported() {
    let (mut world, ann) = (World::new(Arc::new(Scribe), setting(), Tick(100)), PlayerId(1));
    world.begin(Tick(101), 10);
    world.limit_entries(usize::MAX);
    let entity = world.create(&Login::new(ann, "", ""));
    world.admit(entity, true, 0);
    COPIES.set(0);
    for (command, error) in [
        ((7 << 20, 0), None),
        ((7 << 20, MAX_DEPTH + 1), None),
        ((8 << 20, 0), Some(LimitError::TooLarge)),
        ((0, 100_000), Some(LimitError::TooDeep)),
    ] {
        assert_eq!(world.command(ann.into(), command), Some(Ok(error)));
        let kept = Vec::from_iter(world.take_entries().iter().map(|it| !it.saved.is_empty()));
        assert_eq!(kept, [error.is_none()]);
    }
    assert_eq!(world.entity(ann.into()).unwrap().hidden(), &Purse(4));
    assert_eq!((world.effects().refused.too_large, COPIES.get()), (2, 0));
}
