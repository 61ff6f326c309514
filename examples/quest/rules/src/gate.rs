//! The gate of the town's pier, a solid. Any hero may open or shut it.

use zoneweave::{Scene, Spawn, Vec3};

use crate::state::*;
use crate::{Entity, Quest, Zone};

pub const GATE_REACH_MM: i32 = 4000;
/// It runs from west to east, and is wider than the pier.
const HALF_WIDTH_MM: i32 = 2000;
/// A hero stops this far from its middle.
const HALF_DEPTH_MM: i32 = 500;
/// It stands so far out that the water keeps heroes from going round it.
const FROM_PIERS_FOOT_MM: i32 = 3000;

pub fn spawn(lake: &Lake) -> Spawn<Quest> {
    let pos = Vec3 { y: lake.piers[0].max.y - FROM_PIERS_FOOT_MM, ..lake.water.middle };
    let details = Details::Gate { is_open: false };
    Spawn::new(pos, Look { details, ..Look::new(Kind::Gate, "gate") })
}

pub fn is_shut(look: &Look) -> bool {
    look.details == Details::Gate { is_open: false }
}

pub fn solid_mm(look: &Look) -> Option<i32> {
    (look.kind == Kind::Gate).then_some(HALF_WIDTH_MM + HALF_DEPTH_MM)
}

/// The order says which way, so two heroes who open the gate at once do not shut it again.
pub fn ask(zone: &mut Zone, me: &Entity, is_open: bool) -> Reply {
    let gate = zone.near(me.body().pos, GATE_REACH_MM).find(|it| it.public.kind == Kind::Gate);
    zone.send(gate.ok_or(Refusal::TooFar)?.id, Post::SetGate(is_open))?;
    DONE
}

pub fn set(me: &mut Entity, is_open: bool) {
    me.public_mut().details = Details::Gate { is_open };
}

/// Where a step ends, if it has to stay on its side of each gate that the hero's client knew to be shut.
pub fn stop(scene: &Scene<'_, Quest>, from: Vec3, mut to: Vec3) -> Vec3 {
    for gate in scene.solids().filter(|it| is_shut(it.public)) {
        let side = if from.y < gate.pos.y { -1 } else { 1 };
        if (to.x - gate.pos.x).abs() <= HALF_WIDTH_MM && (to.y - gate.pos.y) * side < HALF_DEPTH_MM
        {
            to.y = gate.pos.y + side * HALF_DEPTH_MM;
        }
    }
    to
}
