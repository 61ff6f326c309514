//! Hooks that wait for a neighbour's ghosts. See `missing_ground.rs`.

use zoneweave::internal::EntityAccess;
use zoneweave::{Game, Rect, Tick, Vec3};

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

    #[inline]
    pub(super) fn waits_for_ground(&self, key: Key) -> bool {
        let (entity, reach) = (&self.residents[key], self.public_world.reach());
        let missing = reach.missing();
        !missing.is_empty()
            && (missing.holds_up(entity.body().pos) || missing.has_halted(entity.id()))
            && !reach.is_exempt(entity.id())
    }

    /// Has an entity leave out a tick's drift if a wake or timer is then to wait, and says whether it does. It
    /// would otherwise go on without its hooks, through a wall or its target. So the hook is late, but runs
    /// where it would have.
    #[inline]
    pub(super) fn halt_for_ground(&mut self, key: Key, tick: Tick) -> bool {
        let (entity, reach) = (&self.residents[key], self.public_world.reach());
        let halts = !reach.missing().is_empty()
            && self.timers.due(key).is_some_and(|due| due <= tick)
            && !reach.is_exempt(entity.id())
            && reach.missing().holds_up(entity.body().pos + entity.body().vel);
        if halts {
            self.public_world.reach_mut().missing_mut().halt(entity.id());
            self.residents[key].data_mut().fields.stepped = tick;
            self.touched.touch(key);
        }
        halts
    }
}
