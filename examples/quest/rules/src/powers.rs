//! Haste, stealth and cooldowns.

use zoneweave::Clock;

use crate::state::*;
use crate::{Entity, Zone};

const HASTE_MS: u64 = 4000;
const STEALTH_MS: u64 = 8000;
const COOLDOWN_MS: u64 = 20_000;

/// A cooldown is no more than its timer. It is in wall time, so it runs out while a hero rests.
pub fn spend(zone: &Zone, me: &mut Entity, power: Power) -> Reply {
    if me.timers().any(|(_, post)| *post == Post::CooledDown(power)) {
        return Err(Refusal::TooSoon);
    }
    zone.set_timer(me, Clock::Wall, COOLDOWN_MS, Post::CooledDown(power))?;
    DONE
}

/// `predict` counts haste down, so the client foresees its end. A timer's would be a correction.
pub fn hasten(zone: &Zone, me: &mut Entity) -> Reply {
    spend(zone, me, Power::Haste)?;
    me.predicted_mut().haste_ticks = zone.world().ticks(HASTE_MS);
    DONE
}

/// Stealth is in game time, so a hero keeps what is left of it while they rest.
pub fn sneak(zone: &Zone, me: &mut Entity) -> Reply {
    spend(zone, me, Power::Stealth)?;
    reappear(me);
    zone.set_timer(me, Clock::Game, STEALTH_MS, Post::Reappear)?;
    me.public_mut().stealthy = true;
    DONE
}

pub fn reappear(me: &mut Entity) {
    me.cancel_timers(|post| *post == Post::Reappear);
    me.public_mut().stealthy = false;
}
