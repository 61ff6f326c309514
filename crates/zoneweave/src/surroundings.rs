//! How a hook reads other entities: local ones and ghosts alike, at one time in the past.

use crate::internal::{Found, Frame, View, Viewpoint};
use crate::{EntityId, Game, Vec3};

/// What can be seen of another entity.
#[derive(Debug)]
#[non_exhaustive]
#[doc(alias("replica", "ghost", "proxy"))]
pub struct Other<'a, G: Game> {
    /// Its id.
    pub id: EntityId,
    /// Its position in the world, whether or not it [rides](Other::ride).
    pub pos: Vec3,
    /// Its velocity. A rider's is relative to the deck, along the world's axes.
    pub vel: Vec3,
    /// Its public state.
    pub public: &'a G::Public,
    pub(crate) frame: Frame,
    pub(crate) local_pos: Vec3,
}

impl<G: Game> Clone for Other<'_, G> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<G: Game> Copy for Other<'_, G> {}

/// The entities other than `me` at one point in time, within [`Game::REACH_MM`] of it.
#[doc(alias("lag compensation", "state history"))]
pub struct Surroundings<'a, G: Game> {
    pub(crate) view: &'a (dyn View<G> + 'static),
    pub(crate) viewpoint: Viewpoint,
}

impl<'a, G: Game> Surroundings<'a, G> {
    /// One entity, if it is within reach.
    pub fn get(&self, id: EntityId) -> Option<Other<'a, G>> {
        self.view.get(&self.viewpoint, id)
    }

    /// Those within a radius over the ground, nearest first. See [`Zone::near`](crate::Zone::near).
    #[doc(alias = "spatial query")]
    pub fn near(
        &self,
        center: Vec3,
        radius_mm: i32,
    ) -> impl Iterator<Item = Other<'a, G>> + use<'a, G> {
        let mut found = Found::new();
        self.view.near(&self.viewpoint, center, radius_mm, &mut found);
        found.into_iter()
    }
}
