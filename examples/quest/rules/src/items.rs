//! Chests, and how items change hands. An item is always in one bag or in one letter.

use zoneweave::{EntityId, Spawn, Vec3};

use crate::state::*;
use crate::{Entity, Quest, Zone};

pub const CHEST_REACH_MM: i32 = 4000;

pub fn chest(pos: Vec3) -> Spawn<Quest> {
    Spawn::new(pos, Look::new(Kind::Chest, "chest"))
        .private(Bag::of([Item::new("ring", &["frost", "luck"])]))
}

pub fn carried_by(post: &Post) -> &[Item] {
    match post {
        Post::Items(items) | Post::Payment(Deal { price: items, .. }) => items,
        _ => &[],
    }
}

/// What would be left of `me`'s items without some, if they are all there.
pub fn without(me: &Entity, taken: &[Item]) -> Result<Vec<Item>, Refusal> {
    let mut rest = me.private().items.clone();
    for item in taken {
        rest.remove(rest.iter().position(|held| held == item).ok_or(Refusal::NotYours)?);
    }
    Ok(rest)
}

/// Sends a letter, and gives up what it carries only if it was taken.
pub fn send(zone: &mut Zone, me: &mut Entity, to: EntityId, post: Post) -> Reply {
    let rest = without(me, carried_by(&post))?;
    zone.send(to, post)?;
    me.private_mut().items = rest;
    Ok(())
}

/// Sends its newest item, if it has one and the zone takes the letter.
pub fn give_up_one(zone: &mut Zone, me: &mut Entity, to: EntityId) {
    if let Some(item) = me.private().items.last().cloned() {
        _ = send(zone, me, to, Post::Items(vec![item]));
    }
}

/// The chest decides, since two heroes may reach for its last item in one tick.
pub fn loot(zone: &mut Zone, me: &Entity) -> Reply {
    Ok(zone.send(nearest_chest(zone, me)?, Post::Knock)?)
}

pub fn stash(zone: &mut Zone, me: &mut Entity, item: Item) -> Reply {
    send(zone, me, nearest_chest(zone, me)?, Post::Items(vec![item]))
}

fn nearest_chest(zone: &Zone, me: &Entity) -> Result<EntityId, Refusal> {
    let chest = zone.near(me.body().pos, CHEST_REACH_MM).find(|other| other.public.is(Kind::Chest));
    chest.map(|chest| chest.id).ok_or(Refusal::TooFar)
}
