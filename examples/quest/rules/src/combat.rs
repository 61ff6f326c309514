//! Strikes and wounds. The attacker judges a hit, and the victim applies it.

use zoneweave::{EntityId, Tick, Vec3, WorldInfo};

use crate::state::*;
use crate::{Entity, Quest, Zone, items, monsters, powers};

pub const SWORD_REACH_MM: i32 = 3000;
const SWORD_DAMAGE: u8 = 40;
const SWING_MS: u64 = 500;

/// The cooldown is predicted, so a client can draw its swing at once.
pub fn swing(world: &WorldInfo, tick: Tick, stance: &mut Stance, keys: &Keys) {
    if keys.strike && tick.since(stance.struck) >= world.ticks(SWING_MS) {
        stance.struck = tick;
    }
}

/// Hits the nearest monster, as the hero's client was drawing it.
pub fn strike(zone: &mut Zone, me: &mut Entity) {
    if me.predicted().struck != zone.tick() {
        return;
    }
    let mut near = zone.as_seen().near(me.body().pos, SWORD_REACH_MM);
    if let Some(monster) = near.find(|other| other.public.is(Kind::Monster)) {
        zone.tell(monster.id, Post::Hit { damage: SWORD_DAMAGE, push: Vec3::ZERO });
        powers::reappear(me);
    }
}

/// Whoever falls gives up an item to the victor.
pub fn suffer(
    quest: &Quest,
    zone: &mut Zone,
    me: &mut Entity,
    by: EntityId,
    damage: u8,
    push: Vec3,
) {
    let health = me.public().health;
    // Two blows may land in one tick.
    if health == 0 {
        return;
    }
    me.public_mut().health = health.saturating_sub(damage);
    me.body_mut().vel = push;
    if damage < health {
        return;
    }
    zone.emit(Event::Felled);
    items::give_up_one(zone, me, by);
    if me.public().kind == Kind::Monster {
        monsters::die(zone, me);
    } else {
        me.public_mut().health = Look::FULL_HEALTH;
        me.body_mut().teleport(quest.town.center());
    }
}
