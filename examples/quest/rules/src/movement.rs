//! Running, jumping and falling, ashore and on the ferry. Clients predict all of it.

use zoneweave::{Body, Scene, Vec3};

use crate::{Keys, Quest, Stance, ferry, gate, obstacles};

const RUN_MM_PER_S: i32 = 5000;
const JUMP_MM_PER_S: i32 = 7000;
const GRAVITY_MM_PER_S2: i32 = 20_000;

/// In the air a hero keeps their velocity. So a knockback only has to set that, once.
pub fn step(
    quest: &Quest,
    scene: &mut Scene<'_, Quest>,
    body: &mut Body,
    stance: &mut Stance,
    keys: &Keys,
) {
    let (world, from) = (&quest.world, body.pos);
    let deck = scene.carrier().and_then(|ferry| ferry.deck());
    body.vel = if body.pos.z > 0 || body.vel.z > 0 {
        body.vel - Vec3::new(0, 0, world.per_tick(world.per_tick(GRAVITY_MM_PER_S2)))
    } else {
        let speed = world.per_tick(RUN_MM_PER_S) * if stance.haste_ticks > 0 { 2 } else { 1 };
        let run = Vec3::new(keys.east.into(), keys.north.into(), 0).with_length(speed);
        let z = if keys.jump { world.per_tick(JUMP_MM_PER_S) } else { 0 };
        // A rider's body is in the deck's frame, and their keys still mean east and north.
        Vec3 { z, ..deck.map_or(run, |deck| deck.to_local(run)) }
    };
    body.vel.z = body.vel.z.max(-from.z);
    body.pos += body.vel;
    if deck.is_some() {
        ferry::keep_aboard(quest, scene, body);
    } else if !ferry::board(scene, body) {
        let to = obstacles::push_out(quest, body.pos);
        let to = quest.lake.as_ref().map_or(to, |lake| lake.push_out(to));
        deflect(body, scene.bounds().clamp(gate::stop(scene, from, to)));
    }
    stance.haste_ticks = stance.haste_ticks.saturating_sub(1);
}

/// Has the step that a body has just taken end somewhere else.
pub fn deflect(body: &mut Body, to: Vec3) {
    (body.vel, body.pos) = (body.vel + to - body.pos, to);
}
