//! A shield keeps a person from being shot before they can act: when they log in, respawn or come back
//! from a duel, and while they have no client. It ends when they fire, or some time after their first step.

use zoneweave::{Entity, Tick, Vec3, Zone};

use crate::{Arena, Shield};

/// How long a shield lasts after the player's first step.
pub const SHIELD_MS: u64 = 10_000;

/// Raises the shield of a player who has one, unless they are in a duel.
pub fn raise(me: &mut Entity<Arena>) {
    if me.private().duel.is_none() {
        set(me, Shield::Up);
    }
}

/// As [`raise`], for a player whose client has gone.
pub fn hold(me: &mut Entity<Arena>) {
    if me.private().duel.is_none() {
        set(me, Shield::Away);
    }
}

pub fn lower(me: &mut Entity<Arena>) {
    set(me, Shield::Down);
}

/// Runs after each input.
pub fn wear(zone: &Zone<'_, Arena>, me: &mut Entity<Arena>) {
    let tick = zone.tick();
    match me.hidden().shield {
        None | Some(Shield::Down) => {}
        Some(_) if has_fired(me, tick) => lower(me),
        Some(Shield::Until(end)) if end <= tick => lower(me),
        Some(Shield::Up) if me.body().vel != Vec3::ZERO => {
            set(me, Shield::Until(tick + zone.world().ticks(SHIELD_MS)));
        }
        Some(_) => {}
    }
}

fn has_fired(me: &Entity<Arena>, tick: Tick) -> bool {
    [me.predicted().blaster_fired, me.predicted().rifle_fired].contains(&Some(tick))
}

fn set(me: &mut Entity<Arena>, shield: Shield) {
    if me.hidden().shield.is_none() {
        return;
    }
    me.hidden_mut().shield = Some(shield);
    if let Some(player) = me.public_mut().player_mut() {
        player.shielded = shield != Shield::Down;
    }
}
