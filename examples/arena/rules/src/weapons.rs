//! The blaster and the rifle.
//!
//! Aim and cooldowns are predicted, in [`handle`]. What a shot hits is decided by the server alone,
//! in the shooter's zone, and told to the victim, whose own zone applies it.

use zoneweave::{Entity, EntityId, Other, Spawn, Tick, Vec3, Zone};

use crate::{Arena, Event, Flight, Hidden, Input, Mail, Predicted, Public, Weapon};

/// A shot that passes this near to a player hits them.
const HIT_RADIUS_MM: i32 = 500;

/// A bolt's speed. With the blaster's range, it gives a bolt two seconds to live.
const BOLT_MM_PER_S: i32 = 25_000;

impl Weapon {
    /// The health that a hit takes.
    pub const fn damage(self) -> u8 {
        match self {
            Weapon::Blaster => 20,
            Weapon::Rifle => 35,
        }
    }

    /// The least time between two shots.
    pub const fn cooldown_ms(self) -> u64 {
        match self {
            Weapon::Blaster => 400,
            Weapon::Rifle => 1000,
        }
    }

    /// How far it reaches. Keep it within the arena's `REACH_MM`.
    pub const fn range_mm(self) -> i32 {
        match self {
            Weapon::Blaster => 50_000,
            Weapon::Rifle => 60_000,
        }
    }
}

impl Arena {
    /// Whether a weapon has cooled down by this tick.
    pub fn is_ready(&self, weapon: Weapon, predicted: &Predicted, tick: Tick) -> bool {
        let fired = match weapon {
            Weapon::Blaster => predicted.blaster_fired,
            Weapon::Rifle => predicted.rifle_fired,
        };
        fired.is_none_or(|fired| tick.since(fired) >= self.world.ticks(weapon.cooldown_ms()))
    }
}

/// The predicted half: turns the player and pulls the triggers.
pub fn handle(arena: &Arena, tick: Tick, predicted: &mut Predicted, input: &Input) {
    predicted.aim = input.aim.unwrap_or(predicted.aim);
    if input.blaster && arena.is_ready(Weapon::Blaster, predicted, tick) {
        predicted.blaster_fired = Some(tick);
    }
    if input.rifle && arena.is_ready(Weapon::Rifle, predicted, tick) {
        predicted.rifle_fired = Some(tick);
    }
}

/// The server's half: shows the aim to others, and makes the shots that [`handle`] just allowed.
pub fn fire(arena: &Arena, zone: &mut Zone<'_, Arena>, me: &mut Entity<Arena>) {
    let Predicted { aim, blaster_fired, rifle_fired, .. } = *me.predicted();
    if me.public().player().is_some_and(|player| player.aim != aim)
        && let Some(player) = me.public_mut().player_mut()
    {
        player.aim = aim;
    }
    if blaster_fired == Some(zone.tick()) {
        fire_blaster(arena, zone, me);
    }
    if rifle_fired == Some(zone.tick()) {
        fire_rifle(arena, zone, me);
    }
}

fn fire_rifle(arena: &Arena, zone: &mut Zone<'_, Arena>, me: &Entity<Arena>) {
    let (shooter, from, weapon) = (me.id(), me.body().pos, Weapon::Rifle);
    let mut to = arena.maze.trace(from, from + me.predicted().aim.offset(weapon.range_mm()));
    // Lag compensation: test against the others as the shooter saw them, so that nobody has to lead
    // a target by their latency.
    let (center, radius_mm) = circle_around(from, to);
    if let Some((victim, at)) = first_hit(zone.as_seen().near(center, radius_mm), from, to) {
        zone.tell(victim, Mail::Hit { attacker: shooter, weapon });
        to = at;
    }
    zone.emit(Event::Shot { shooter, weapon, from, to });
}

fn fire_blaster(arena: &Arena, zone: &mut Zone<'_, Arena>, me: &Entity<Arena>) {
    let (shooter, from, weapon) = (me.id(), me.body().pos, Weapon::Blaster);
    let vel = me.predicted().aim.offset(arena.world.per_tick(BOLT_MM_PER_S));
    // Walls never move, so one trace now finds where the flight ends.
    let end = arena.maze.trace(from, from + vel.with_length(weapon.range_mm()));
    let bolt = Spawn::new(from, Public::Bolt)
        .velocity(next_step(from, vel, end))
        .hidden(Hidden { flight: Some(Flight { shooter, end }), ..Hidden::default() })
        .wake_at(zone.tick() + 1)
        .fleeting();
    zone.spawn(bolt);
    zone.emit(Event::Shot { shooter, weapon, from, to: end });
}

/// Runs after each step of a bolt, and checks all of that step so that it passes through nobody.
pub fn fly(zone: &mut Zone<'_, Arena>, me: &mut Entity<Arena>) {
    let Some(Flight { shooter, end }) = me.hidden().flight else { return me.despawn() };
    let (pos, vel) = (me.body().pos, me.body().vel);
    let (center, radius_mm) = circle_around(pos - vel, pos);
    let others = zone.near(center, radius_mm).filter(|other| other.id != shooter);
    if let Some((victim, _)) = first_hit(others, pos - vel, pos) {
        zone.tell(victim, Mail::Hit { attacker: shooter, weapon: Weapon::Blaster });
        me.despawn();
    } else if pos == end || vel == Vec3::ZERO {
        me.despawn();
    } else {
        me.body_mut().vel = next_step(pos, vel, end);
        me.wake_at(zone.tick() + 1);
    }
}

/// A full step, or what is left of the flight.
fn next_step(pos: Vec3, vel: Vec3, end: Vec3) -> Vec3 {
    if (end - pos).dot(vel) <= vel.dot(vel) { end - pos } else { vel }
}

/// The centre and radius of a circle that holds everyone whom a shot along a line could hit.
fn circle_around(from: Vec3, to: Vec3) -> (Vec3, i32) {
    let half = (to - from).scaled(1, 2);
    (from + half, half.length() + HIT_RADIUS_MM + 2)
}

/// The first living player that a shot along a line hits, and the point of the line nearest them.
fn first_hit<'a>(
    others: impl Iterator<Item = Other<'a, Arena>>,
    from: Vec3,
    to: Vec3,
) -> Option<(EntityId, Vec3)> {
    let (line, length_mm) = (to - from, (to - from).length());
    let hits = others.filter(|other| other.public.is_alive()).filter_map(|other| {
        let along_mm = (other.pos - from).dot(line) / i64::from(length_mm.max(1));
        let nearest = from + line.scaled(along_mm.clamp(0, length_mm.into()) as i32, length_mm);
        other.pos.within(HIT_RADIUS_MM, nearest).then_some((along_mm, other.id, nearest))
    });
    hits.min_by_key(|(along_mm, id, _)| (*along_mm, *id)).map(|(_, id, at)| (id, at))
}
