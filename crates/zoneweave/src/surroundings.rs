//! How a hook reads other entities: local ones and ghosts alike, at one moment in the past.

use smallvec::SmallVec;

use crate::engine::{PublicWorld, Slot, SubTick};
use crate::{EntityId, Game, Vec3};

/// What can be seen of another entity.
#[derive(Debug)]
#[non_exhaustive]
pub struct Other<'a, G: Game> {
    /// Its id.
    pub id: EntityId,
    /// Its position.
    pub pos: Vec3,
    /// Its velocity.
    pub vel: Vec3,
    /// Its public state.
    pub public: &'a G::Public,
}

impl<'a, G: Game> Other<'a, G> {
    #[doc(hidden)]
    pub fn new(id: EntityId, pos: Vec3, vel: Vec3, public: &'a G::Public) -> Self {
        Other { id, pos, vel, public }
    }
}

impl<G: Game> Clone for Other<'_, G> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<G: Game> Copy for Other<'_, G> {}

/// The entities other than `me` at one moment, within [`Game::REACH_MM`] of it.
pub struct Surroundings<'a, G: Game> {
    pub(crate) public_world: &'a PublicWorld<G::Public>,
    pub(crate) sub_tick: SubTick,
    pub(crate) me: EntityId,
    /// Where the reach is measured from.
    pub(crate) origin: Vec3,
    /// How far an entity may have gone between that moment and its place in the grid.
    pub(crate) slack_mm: i32,
}

impl<'a, G: Game> Surroundings<'a, G> {
    /// One entity, if it is within reach.
    pub fn get(&self, id: EntityId) -> Option<Other<'a, G>> {
        self.public_world.reach.note_search(self.origin);
        let other = self.other(self.public_world.slot_of(id)?)?;
        let reach_mm = self.public_world.reach.limit_mm();
        reach_mm.is_none_or(|reach_mm| other.pos.within(reach_mm, self.origin)).then_some(other)
    }

    /// Those within a radius over the ground, nearest first. See [`Zone::near`](crate::Zone::near).
    pub fn near(
        &self,
        center: Vec3,
        radius_mm: i32,
    ) -> impl Iterator<Item = Other<'a, G>> + use<'a, G> {
        let (reach, mut found) = (&self.public_world.reach, SmallVec::<[Other<'a, G>; 16]>::new());
        reach.note_search(self.origin);
        self.public_world.grid().visit(
            center,
            radius_mm.saturating_add(self.slack_mm),
            |slot, _| {
                found.extend(self.other(slot).filter(|other| other.pos.within(radius_mm, center)));
            },
        );
        if let Some(reach_mm) = reach.limit_mm()
            && !center.within(reach_mm.saturating_sub(radius_mm), self.origin)
        {
            reach.note_cut();
            found.retain(|other| other.pos.within(reach_mm, self.origin));
        }
        found.sort_unstable_by_key(|other| {
            let offset = other.pos - center;
            (offset.dot(offset), other.id)
        });
        found.into_iter()
    }

    fn other(&self, slot: Slot) -> Option<Other<'a, G>> {
        let replica = &self.public_world[slot];
        let (body, public) = replica.history.sample(self.sub_tick)?;
        (replica.id != self.me).then(|| Other::new(replica.id, body.pos, body.vel, public))
    }
}
