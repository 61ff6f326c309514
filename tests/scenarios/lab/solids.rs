//! The lab's gates and rafts. An entity is one by its health.

use zoneweave::{Angle, Body, Deck, Other, Scene};

use super::{Lab, Public};

/// A square that no player can enter, and that pushes none out.
pub const GATE_SHUT: i32 = -7001;
pub const GATE_HALF_MM: i32 = 1000;
/// A carrier that takes up whoever walks onto it. Each number in its list turns it a little.
pub const RAFT: i32 = -7002;
const RAFT_RADIUS_MM: i32 = 6000;

pub fn solid_mm(public: &Public) -> Option<i32> {
    (public.health == GATE_SHUT).then_some(2 * GATE_HALF_MM)
}

pub fn deck(public: &Public) -> Option<Deck> {
    let yaw = Angle((public.list.len() * 100) as u16);
    (public.health == RAFT).then(|| Deck::new(RAFT_RADIUS_MM, yaw))
}

/// Moves a player by their velocity, unless a gate is in the way.
pub fn step(scene: &mut Scene<'_, Lab>, body: &mut Body) {
    let (from, to) = (body.pos, body.pos + body.vel);
    let blocks = |gate: Other<'_, Lab>| {
        let covers = |pos| {
            let offset = gate.pos - pos;
            offset.x.abs().max(offset.y.abs()) < GATE_HALF_MM
        };
        gate.public.health == GATE_SHUT && covers(to) && !covers(from)
    };
    if scene.carrier().is_none() && scene.solids().any(blocks) {
        body.vel = Default::default();
    }
    body.pos += body.vel;
    if let Some(raft) = scene.solids().find(|solid| solid.public.health == RAFT) {
        scene.board(body, raft.id);
    }
}
