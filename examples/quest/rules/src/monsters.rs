//! Monsters. They chase heroes near their lair, bite, and come back after they are killed.
//!
//! One that is at home sleeps until a hero comes, so a zone without heroes writes nothing and can unload.

use zoneweave::{Clock, Other, Spawn, Vec3};

use crate::state::*;
use crate::{Entity, Quest, Zone, obstacles, places};

const SIGHT_MM: i32 = 12_000;
/// A monster ignores heroes who are further than this from its lair.
const LEASH_MM: i32 = 25_000;
const RUN_MM_PER_S: i32 = 4000;
const THINK_MS: u64 = 200;
const BITE_REACH_MM: i32 = 1500;
const BITE_DAMAGE: u8 = 20;
const BITE_MS: u64 = 1000;
const KNOCKBACK_MM_PER_S: i32 = 5000;
const RESPAWN_MS: u64 = 10_000;

pub fn wolf(lair: Vec3) -> Spawn<Quest> {
    monster("wolf", 0, lair)
}

/// The dungeon's boss. A sword takes 5 of its health.
pub fn troll(lair: Vec3) -> Spawn<Quest> {
    monster("troll", 35, lair)
}

fn monster(name: &str, armour: u8, lair: Vec3) -> Spawn<Quest> {
    Spawn::new(lair, Look::new(Kind::Monster, name))
        .hidden(Secrets { lair, armour, ..Secrets::default() })
        .wake_when_near(SIGHT_MM)
}

/// Between two thoughts a monster drifts by its velocity, which runs no game code.
pub fn think(quest: &Quest, zone: &mut Zone, me: &mut Entity) {
    let (world, pos, lair) = (zone.world(), me.body().pos, me.hidden().lair);
    let mut near = zone.near(pos, SIGHT_MM);
    let prey = near.find(|other| other.public.is(Kind::Hero) && other.pos.within(LEASH_MM, lair));
    let way = prey.map_or(lair, |prey| prey.pos) - pos;
    if let Some(prey) = prey
        && way.length() <= BITE_REACH_MM
    {
        return bite(zone, me, prey, BITE_DAMAGE);
    }
    let (way, ticks) = (way.flat(), world.ticks(THINK_MS));
    let speed = world.per_tick(RUN_MM_PER_S).min(way.length() / ticks as i32);
    let to = obstacles::push_out(quest, pos + way.with_length(speed).scaled(ticks as i32, 1));
    me.body_mut().vel = (to - pos).scaled(1, ticks as i32);
    // A hero who sneaks is no prey, but would wake a sleeper on every tick.
    if me.body().vel == Vec3::ZERO && !places::is_anyone_near(zone, me, SIGHT_MM) {
        me.wake_when_near(SIGHT_MM);
    } else {
        me.wake_at(zone.tick() + ticks);
    }
}

pub fn bite(zone: &mut Zone, me: &mut Entity, prey: Other<'_, Quest>, damage: u8) {
    let z = zone.world().per_tick(KNOCKBACK_MM_PER_S);
    let push = Vec3 { z, ..(prey.pos - me.body().pos).flat().with_length(z) };
    zone.tell(prey.id, Post::Hit { damage, push });
    me.body_mut().vel = Vec3::ZERO;
    me.wake_at(zone.tick() + zone.world().ticks(BITE_MS));
}

/// The corpse stays, because a timer needs an entity to belong to.
pub fn die(zone: &mut Zone, me: &mut Entity) {
    me.sleep();
    me.body_mut().pos.z = 0;
    zone.set_timer(me, Clock::Wall, RESPAWN_MS, Post::Respawn).expect("its only timer");
}

pub fn respawn(zone: &mut Zone, me: &mut Entity) {
    let lair = me.hidden().lair;
    me.body_mut().teleport(lair);
    me.public_mut().health = Look::FULL_HEALTH;
    me.wake_at(zone.tick() + 1);
}
