//! A queue that sends heroes from all over the world into a skirmish together.

use std::mem;

use zoneweave::Name;

use crate::named::QUEUE;
use crate::state::*;
use crate::{Entity, Zone, claims, places};

const TEAM: u32 = 2;

// The hero's side.

pub fn join(zone: &mut Zone, me: &mut Entity) -> Reply {
    if me.private().claims.queue.is_some() {
        return Err(Refusal::AlreadyAMember);
    }
    // A game with levels or regions would put them in the key, and so have a queue for each.
    claims::ask(zone, me, Name::new(QUEUE, "skirmish"), String::new(), None)
}

pub fn leave(zone: &mut Zone, me: &mut Entity) -> Reply {
    claims::give_up(zone, me, QUEUE);
    DONE
}

/// A hero who has left the queue meanwhile, or cannot go, stays. The skirmish goes on without them.
pub fn matched(zone: &mut Zone, me: &mut Entity, serial: u64, instance: String) {
    if claims::revoked(zone, me, QUEUE, serial) {
        _ = me.switch_instance(places::skirmish(instance, TEAM));
    }
}

// The queue's side.

pub fn match_if_full(zone: &mut Zone, me: &mut Entity) {
    if me.hidden().holders.len() < TEAM as usize {
        return;
    }
    let team = mem::take(&mut me.hidden_mut().holders);
    // No hero uses a serial twice, so no other skirmish has this name.
    let (first, serial) = team.first_key_value().expect("a full team");
    let instance = format!("skirmish/{first}-{serial}");
    for (hero, serial) in team {
        zone.post(hero, Post::Matched { serial, instance: instance.clone() });
    }
}
