//! Strikes and wounds. The attacker judges a hit, and the victim applies it.

use zoneweave::{EntityId, Tick, Vec3, WorldInfo};

use crate::state::*;
use crate::{Entity, Quest, Zone, items, monsters, party_health, powers};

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
    // `near` ignores heights, and the dragon flies.
    let mut near = zone.as_seen().near(me.body().pos, SWORD_REACH_MM);
    if let Some(monster) = near.find(|it| it.public.is_foe() && it.pos.z <= SWORD_REACH_MM) {
        zone.tell(monster.id, Post::Hit { damage: SWORD_DAMAGE, push: Vec3::ZERO });
        powers::reappear(me);
    }
}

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
    me.public_mut().health = health.saturating_sub(damage.saturating_sub(me.hidden().armour));
    me.body_mut().vel = push;
    if me.public().health == 0 {
        fall(quest, zone, me, by);
    }
    party_health::report(zone, me);
}

/// Whoever falls gives up an item to the victor, except a hero in an instance, who is only sent out.
fn fall(quest: &Quest, zone: &mut Zone, me: &mut Entity, by: EntityId) {
    zone.emit(Event::Felled);
    if me.public().kind != Kind::Hero {
        items::give_up_one(zone, me, by);
        zone.post(by, Post::Slain);
        return monsters::die(zone, me);
    }
    me.public_mut().health = Look::FULL_HEALTH;
    if me.visit().is_some() {
        me.leave_instance();
    } else {
        items::give_up_one(zone, me, by);
        me.body_mut().teleport(quest.town.center());
    }
}
