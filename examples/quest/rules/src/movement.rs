//! Running, jumping and falling. Clients predict all of it.

use zoneweave::{Body, Vec3};

use crate::{Keys, Quest, Stance, obstacles};

const RUN_MM_PER_S: i32 = 5000;
const JUMP_MM_PER_S: i32 = 7000;
const GRAVITY_MM_PER_S2: i32 = 20_000;

/// In the air a hero keeps their velocity. So a knockback only has to set that, once.
pub fn step(quest: &Quest, body: &mut Body, stance: &mut Stance, keys: &Keys) {
    let world = &quest.world;
    let vel = if body.pos.z > 0 || body.vel.z > 0 {
        body.vel - Vec3::new(0, 0, world.per_tick(world.per_tick(GRAVITY_MM_PER_S2)))
    } else {
        let speed = world.per_tick(RUN_MM_PER_S) * if stance.haste_ticks > 0 { 2 } else { 1 };
        let heading = Vec3::new(keys.east.into(), keys.north.into(), 0);
        let z = if keys.jump { world.per_tick(JUMP_MM_PER_S) } else { 0 };
        Vec3 { z, ..heading.with_length(speed) }
    };
    let mut to = world.layout().bounds().clamp(obstacles::push_out(quest, body.pos + vel));
    to.z = to.z.max(0);
    (body.vel, body.pos) = (to - body.pos, to);
    stance.haste_ticks = stance.haste_ticks.saturating_sub(1);
}
