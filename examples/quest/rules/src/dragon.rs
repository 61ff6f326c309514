//! The dragon, which is seen from far away. It sleeps on its crag, flies over the lake while a hero is
//! near, and comes down on any who set foot on its island.

use zoneweave::{Angle, Game, Spawn, Vec3};

use crate::state::*;
use crate::{Entity, Quest, Zone, monsters, places};

const PERCH_HEIGHT_MM: i32 = 8000;
/// Its round is a circle that starts at the perch.
const ROUND_RADIUS_MM: i32 = 22_000;
/// It heads for the spot that is this far ahead on the round, in 65,536ths.
const LEAD: u16 = 3000;
const WATCH_MM: i32 = Quest::REACH_MM;
/// This near the perch, it lands if nobody is about.
const LANDING_MM: i32 = 8000;
const FLY_MM_PER_S: i32 = 9000;
const THINK_MS: u64 = 200;
const BITE_REACH_MM: i32 = 2800;
const BITE_DAMAGE: u8 = 25;

pub fn spawn(lake: &Lake) -> Spawn<Quest> {
    let lair = Vec3 { z: PERCH_HEIGHT_MM, ..lake.crag.middle };
    Spawn::new(lair, Look::new(Kind::Dragon, "dragon"))
        .hidden(Secrets { lair, armour: 30, ..Secrets::default() })
        .wake_when_near(WATCH_MM)
}

pub fn think(quest: &Quest, zone: &mut Zone, me: &mut Entity) {
    let Some(Lake { island, .. }) = quest.lake else { return };
    let (pos, perch) = (me.body().pos, me.hidden().lair);
    let prey = zone.near(island.middle, island.radius_mm).find(|it| it.public.is(Kind::Hero));
    if let Some(prey) = prey {
        let way = prey.pos.flat() - pos;
        if way.length() <= BITE_REACH_MM {
            return monsters::bite(zone, me, prey, BITE_DAMAGE);
        }
        let short_of_prey = prey.pos.flat() - way.flat().with_length(BITE_REACH_MM * 3 / 4);
        fly(zone, me, short_of_prey);
    } else if !pos.within(LANDING_MM, perch) || places::is_anyone_near(zone, me, WATCH_MM) {
        fly(zone, me, ahead_on_round(pos, perch));
    } else {
        fly(zone, me, perch);
        if me.body().vel == Vec3::ZERO {
            me.sleep();
            me.wake_when_near(WATCH_MM);
        }
    }
}

/// The round rises away from the perch.
fn ahead_on_round(pos: Vec3, perch: Vec3) -> Vec3 {
    let middle = perch + Vec3::new(0, ROUND_RADIUS_MM, 0);
    let spot = middle + Angle(Angle::of(pos - middle).0.wrapping_sub(LEAD)).offset(ROUND_RADIUS_MM);
    Vec3 { z: perch.z + 1000 + (spot.y - perch.y) / 20, ..spot }
}

fn fly(zone: &Zone, me: &mut Entity, goal: Vec3) {
    let (way, ticks) = (goal - me.body().pos, zone.world().ticks(THINK_MS));
    let speed = zone.world().per_tick(FLY_MM_PER_S).min(way.length() / ticks as i32);
    me.body_mut().vel = way.with_length(speed);
    me.wake_at(zone.tick() + ticks);
}
