//! Hooks that wait for a neighbour's ghosts. See `missing_ground.rs`.

use zoneweave::{Game, Rect, Vec3};

use super::World;
use crate::missing_ground::MissingGround;
use crate::op_log::{MoreOp, Op};
use crate::residents::Key;

impl<G: Game> World<G> {
    /// After [`limit_reach`](World::limit_reach), suspends for this tick the entities in these areas.
    pub fn set_missing_ground(&mut self, areas: Vec<Rect>) {
        if self.op_log.is_on() && !areas.is_empty() {
            self.log(Op::More(MoreOp::MissingGround(areas.clone())));
        }
        *self.public_world.reach_mut().missing_mut() = MissingGround::new(areas);
    }

    /// Whether a hook at this position must wait for missing ground.
    pub fn awaits_ground(&self, pos: Vec3) -> bool {
        self.public_world.reach().missing().holds_up(pos)
    }

    /// The missing areas in which a hook has had to wait in this tick.
    pub fn awaited_ground(&self) -> Vec<Rect> {
        self.public_world.reach().missing().awaited()
    }

    /// An entity that drifts does not wait: it would go on without its hooks, through a wall or its target.
    /// Its zone asks for the ground ahead of it in time.
    #[inline]
    pub(super) fn waits_for_ground(&self, key: Key) -> bool {
        let (entity, reach) = (&self.residents[key], self.public_world.reach());
        reach.missing().holds_up(entity.body().pos)
            && (entity.id().player().is_some() || entity.body().vel == Vec3::ZERO)
            && !reach.is_exempt(entity.id())
    }
}
