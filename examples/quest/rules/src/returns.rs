//! Letters that have come back.
//!
//! Even an entity that exists can miss a letter, as when its mailbox is full, or too many wait for
//! heroes who are offline. So what must arrive is kept and sent again. Anything else is taken back.

use std::mem;

use zoneweave::EntityId;

use crate::state::*;
use crate::{Entity, Zone, claims, erasure, friends, items};

const RESEND_MS: u64 = 10_000;
/// Letters that have come back for this long are for a hero who has been erased.
const GIVE_UP_MS: u64 = 24 * 60 * 60 * 1000;

pub fn handle(zone: &mut Zone, me: &mut Entity, to: EntityId, post: Post) {
    // A monster's wake is for thinking, so it keeps its drop.
    let is_monster = matches!(me.public().kind, Kind::Monster | Kind::Dragon);
    if !must_arrive(to, &post) || is_monster || is_hopeless(zone, me, to) {
        return take_back(zone, me, to, post);
    }
    if me.hidden().unsent.is_empty() {
        me.wake_at(zone.tick() + zone.world().ticks(RESEND_MS));
    }
    me.hidden_mut().unsent.push((to, post));
}

/// Notes that a letter has come back, and says whether those to the same hero have done so for too long.
fn is_hopeless(zone: &Zone, me: &mut Entity, to: EntityId) -> bool {
    let Some(hero) = to.player() else { return false };
    let (now, world) = (zone.tick(), zone.world());
    let returns = &mut me.hidden_mut().returns;
    returns.retain(|_, (_, last)| now.since(*last) <= world.ticks(6 * RESEND_MS));
    let (first, last) = returns.entry(hero).or_insert((now, now));
    *last = now;
    now.since(*first) > world.ticks(GIVE_UP_MS)
}

/// None of these is for an entity that a client has made up.
fn must_arrive(to: EntityId, post: &Post) -> bool {
    match post {
        Post::Items(_) => to.player().is_some(),
        Post::Response { .. } | Post::Parcel(..) | Post::Forgotten(_) => true,
        Post::Granted(_) | Post::Release { .. } | Post::Revoked { .. } => true,
        _ => false,
    }
}

pub fn resend(zone: &mut Zone, me: &mut Entity) {
    for (to, post) in mem::take(&mut me.hidden_mut().unsent) {
        match post {
            Post::Release { name, serial } => claims::send_release(zone, name, serial),
            post => zone.post(to, post),
        }
    }
}

fn take_back(zone: &mut Zone, me: &mut Entity, to: EntityId, post: Post) {
    items::keep(me, items::carried_by(&post));
    match (post, to.player()) {
        (Post::Request { reply_to, .. } | Post::Claim(Claim { reply_to, .. }), _) => {
            zone.reply(reply_to, Err(Refusal::NotFound));
        }
        (Post::Forget, _) => erasure::count_farewell(me, Goods::default()),
        // Lost news of presence ends no friendship. The next login repeats it.
        (Post::Friend { wants_answer: true, .. }, Some(other)) => {
            friends::forget(me, other);
            zone.notify(Event::NoSuchPlayer);
        }
        (Post::Show(Event::Said { .. }) | Post::Payment(_), _) => zone.notify(Event::NoSuchPlayer),
        _ => {}
    }
}
