//! Damage, death and respawn. A player is dead exactly while their health is zero.

use zoneweave::{Entity, EntityId, Vec3, Zone};

use crate::{Arena, Event, Weapon, coins, duel, places, shield};

/// The health of a new or respawned player.
pub const FULL_HEALTH: u8 = 100;

/// How long a player stays dead.
pub const RESPAWN_MS: u64 = 3000;

/// How far from the place of death a player respawns, along each axis. It is small, so that a fight
/// stays in one area.
const RESPAWN_SPREAD_MM: i32 = 20_000;

/// Applies a hit that the attacker's zone has judged.
pub fn take_hit(
    zone: &mut Zone<'_, Arena>,
    me: &mut Entity<Arena>,
    attacker: EntityId,
    weapon: Weapon,
) {
    // Another shot may have killed them since this one was judged.
    let can_be_harmed = me.public().is_target() && duel::is_fair_game(me);
    let Some(player) = me.public().player().filter(|_| can_be_harmed) else { return };
    let (victim, health) = (me.id(), player.health.saturating_sub(weapon.damage()));
    set_health(me, health);
    zone.emit(Event::Hit { attacker, victim, weapon });
    if health == 0 {
        me.body_mut().vel = Vec3::ZERO;
        if me.private().duel.is_some() {
            duel::lose(zone, me, attacker);
        } else {
            me.wake_at(zone.tick() + zone.world().ticks(RESPAWN_MS));
            coins::drop_all(zone, me);
        }
        zone.emit(Event::Died { attacker, victim });
    }
}

/// Brings a dead player back. The spot may be in another zone, which the rules need not know.
pub fn respawn(arena: &Arena, zone: &mut Zone<'_, Arena>, me: &mut Entity<Arena>) {
    let spot = places::around(arena, zone.rng(), me.body().pos, RESPAWN_SPREAD_MM);
    me.body_mut().teleport(spot);
    set_health(me, FULL_HEALTH);
    shield::raise(me);
}

/// Heals a player where they stand, and cancels any respawn.
pub fn restore(me: &mut Entity<Arena>) {
    me.sleep();
    set_health(me, FULL_HEALTH);
}

fn set_health(me: &mut Entity<Arena>, health: u8) {
    if let Some(player) = me.public_mut().player_mut() {
        player.health = health;
    }
    // This corrects the client, which has gone on predicting a player who can walk and shoot.
    me.predicted_mut().dead = health == 0;
}
