//! The ferry, a carrier. It sails a circle that touches the end of each pier, and waits at each.
//!
//! Its heading says where on the circle it is, so it goes on from wherever a crash has left it. It rests
//! at the town's pier while no hero is near, and so lets its zones unload.

use zoneweave::{Angle, Body, Deck, Other, Rect, Scene, Spawn, Vec3, WorldInfo};

use crate::state::*;
use crate::{Entity, Quest, Zone, movement, places};

/// Where a rider can stand, with the bow at +x.
const DECK: Rect = Rect { min: Vec3::new(-3000, -1750, 0), max: Vec3::new(3000, 1750, 0) };
/// Reaches past the deck's corners by a stride, as a rider who leaves this radius leaves the ferry.
const RADIUS_MM: i32 = 5000;
/// The circle's middle is half way between the piers. The deck overlaps each by a little.
const ROUTE_RADIUS_MM: i32 = 14_000;
const HALF_TURN: u16 = 1 << 15;
const QUARTER_TURN: u16 = 1 << 14;
/// It has this heading, west, at the town's pier, and the opposite one at the island's.
const AT_TOWN: Angle = Angle(HALF_TURN);
/// In 65,536ths of the circle. This is 4 m/s.
const CRUISE_PER_S: i32 = 3000;
const WAIT_MS: u64 = 8000;
/// It sails while a hero is this near the town's pier, as is anyone on the island.
const CALL_MM: i32 = 60_000;

pub fn spawn(lake: &Lake) -> Spawn<Quest> {
    let details = Details::Ferry { heading: AT_TOWN, is_moored: true };
    Spawn::new(place(lake, AT_TOWN), Look { details, ..Look::new(Kind::Ferry, "ferry") })
        .hidden(Secrets { is_resting: true, ..Secrets::default() })
        .wake_when_near(CALL_MM)
}

pub fn deck(look: &Look) -> Option<Deck> {
    let Details::Ferry { heading, .. } = look.details else { return None };
    Some(Deck::new(RADIUS_MM, heading))
}

pub fn is_moored(look: &Look) -> bool {
    matches!(look.details, Details::Ferry { is_moored: true, .. })
}

/// Runs on every tick of a crossing, and once at the end of each wait or rest.
pub fn sail(quest: &Quest, zone: &mut Zone, me: &mut Entity) {
    let Details::Ferry { heading, is_moored } = me.public().details else { return };
    let Some(lake) = &quest.lake else { return };
    // In a world of one column, half of the circle is past the edge.
    let place = |heading| quest.world.layout().bounds().clamp(place(lake, heading));
    if !is_moored && heading.0 % HALF_TURN == 0 {
        *me.body_mut() = Body::new(place(heading), Vec3::ZERO);
        me.public_mut().details = Details::Ferry { heading, is_moored: true };
        me.wake_at(zone.tick() + zone.world().ticks(WAIT_MS));
    } else if heading == AT_TOWN && !places::is_anyone_near(zone, me, CALL_MM) {
        me.hidden_mut().is_resting = true;
        me.wake_when_near(CALL_MM);
    } else if me.hidden().is_resting {
        me.hidden_mut().is_resting = false;
        me.wake_at(zone.tick() + zone.world().ticks(WAIT_MS));
    } else {
        let heading = Angle(heading.0.wrapping_add(turn(zone.world(), heading)));
        me.body_mut().vel = place(heading) - me.body().pos;
        me.public_mut().details = Details::Ferry { heading, is_moored: false };
        me.wake_at(zone.tick() + 1);
    }
}

fn place(lake: &Lake, heading: Angle) -> Vec3 {
    let (north, south) = (lake.piers[0].min.y, lake.piers[1].max.y);
    let middle = Vec3 { y: north.midpoint(south), ..lake.water.middle };
    middle + Angle(heading.0.wrapping_sub(QUARTER_TURN)).offset(ROUTE_RADIUS_MM)
}

/// How far it turns in a tick. A speed that follows the root of the distance to a pier changes evenly.
fn turn(world: &WorldInfo, heading: Angle) -> u16 {
    let sailed = heading.0 % HALF_TURN;
    let left = HALF_TURN - sailed;
    let per_s = 48 * i32::from(sailed.min(left).isqrt());
    (world.per_tick(per_s.min(CRUISE_PER_S)) as u16).clamp(1, left)
}

/// Takes a hero aboard who has stepped onto a moored ferry, and says whether they have.
pub fn board(scene: &mut Scene<'_, Quest>, body: &mut Body) -> bool {
    let is_underfoot = |ferry: &Other<'_, Quest>| {
        ferry.deck().is_some_and(|deck| DECK.contains(deck.to_local(body.pos - ferry.pos)))
    };
    let ferry = scene.solids().filter(|it| is_moored(it.public)).find(is_underfoot);
    ferry.is_some_and(|ferry| scene.board(body, ferry.id))
}

/// Keeps a rider within the rails, unless they have stepped onto a pier. `body` is in the deck's frame.
pub fn keep_aboard(quest: &Quest, scene: &mut Scene<'_, Quest>, body: &mut Body) {
    let is_on_pier = |ferry: Other<'_, Quest>| {
        let (lake, deck) = (quest.lake.as_ref(), ferry.deck());
        is_moored(ferry.public)
            && lake
                .zip(deck)
                .is_some_and(|(lake, deck)| lake.is_dry(ferry.pos + deck.to_world(body.pos)))
    };
    if !DECK.contains(body.pos) && scene.carrier().is_some_and(is_on_pier) {
        scene.step_off(body);
    } else {
        movement::deflect(body, DECK.clamp(body.pos));
    }
}
