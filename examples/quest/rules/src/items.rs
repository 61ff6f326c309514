//! Chests, and how goods change hands. An item or a coin is always in one entity or in one letter.

use zoneweave::{EntityId, Spawn, Totals, Vec3};

use crate::state::*;
use crate::{Entity, Quest, Zone, bank};

pub const CHEST_REACH_MM: i32 = 4000;
/// A hero with this many cannot ask for more. What is already theirs or on its way still goes in, so
/// that nothing is lost.
const MOST_ITEMS: usize = 100;

pub fn chest(pos: Vec3) -> Spawn<Quest> {
    Spawn::new(pos, Look::new(Kind::Chest, "chest"))
}

pub fn carried_by(post: &Post) -> Goods {
    match post {
        Post::Items(items) | Post::Payment(Deal { price: items, .. }) => {
            Goods { coins: 0, items: items.clone() }
        }
        Post::Request { goods, .. }
        | Post::Response { goods, .. }
        | Post::Parcel(goods, _)
        | Post::Forgotten(goods) => goods.clone(),
        _ => Goods::default(),
    }
}

/// What would be left of some items without others, if those are all there.
pub fn without(items: &[Item], taken: &[Item]) -> Result<Vec<Item>, Refusal> {
    let mut rest = items.to_vec();
    for item in taken {
        rest.remove(rest.iter().position(|held| held == item).ok_or(Refusal::NotYours)?);
    }
    Ok(rest)
}

pub fn check_room(me: &Entity, more: usize) -> Reply {
    if more == 0 || me.private().items.len() + more <= MOST_ITEMS {
        DONE
    } else {
        Err(Refusal::Full)
    }
}

/// Puts goods in a guild's bank, or in any other entity's bag.
pub fn keep(me: &mut Entity, goods: Goods) {
    if goods.is_empty() {
        return;
    }
    let (coins, items) = match bank::of(me) {
        Some(Goods { coins, items }) => (coins, items),
        None => {
            let Bag { coins, items, .. } = me.private_mut();
            (coins, items)
        }
    };
    *coins += goods.coins;
    items.extend(goods.items);
}

/// Sends a letter, and gives up the items that it carries only if it was taken.
pub fn send(zone: &mut Zone, me: &mut Entity, to: EntityId, post: Post) -> Reply {
    let rest = without(&me.private().items, &carried_by(&post).items)?;
    zone.send(to, post)?;
    me.private_mut().items = rest;
    DONE
}

/// A hero takes everything, so items that are turned down never go back and forth.
pub fn receive(zone: &mut Zone, me: &mut Entity, from: EntityId, items: Vec<Item>) {
    if me.public().kind == Kind::Hero || (serves(me, from) && check_room(me, items.len()).is_ok()) {
        me.private_mut().items.extend(items);
    } else {
        zone.post(from, Post::Items(items));
    }
}

/// Sends its newest item, if it has one.
pub fn give_up_one(zone: &mut Zone, me: &mut Entity, to: EntityId) {
    if let Some(item) = me.private_mut().items.pop() {
        zone.post(to, Post::Items(vec![item]));
    }
}

/// The chest decides, since two heroes may reach for its last item in one tick.
pub fn loot(zone: &mut Zone, me: &Entity) -> Reply {
    check_room(me, 1)?;
    zone.send(nearest_chest(zone, me)?, Post::Knock)?;
    DONE
}

pub fn answer_knock(zone: &mut Zone, me: &mut Entity, from: EntityId) {
    if serves(me, from) {
        give_up_one(zone, me, from);
    }
}

pub fn stash(zone: &mut Zone, me: &mut Entity, item: Item) -> Reply {
    send(zone, me, nearest_chest(zone, me)?, Post::Items(vec![item]))
}

fn serves(me: &Entity, visitor: EntityId) -> bool {
    me.hidden().owner.is_none_or(|owner| visitor == owner.into())
}

fn nearest_chest(zone: &Zone, me: &Entity) -> Result<EntityId, Refusal> {
    let chest = zone.near(me.body().pos, CHEST_REACH_MM).find(|other| other.public.is(Kind::Chest));
    chest.map(|chest| chest.id).ok_or(Refusal::TooFar)
}

/// Counts every place where an entity can hold goods.
pub fn tally(entity: &Entity, totals: &mut Totals) {
    let (bag, secrets) = (entity.private(), entity.hidden());
    count(bag.coins, &bag.items, totals);
    if let Some(bank) = entity.public().bank() {
        count(bank.coins, &bank.items, totals);
    }
    for lot in secrets.lots.values() {
        count(lot.best.map_or(0, |bid| bid.coins), [&lot.item], totals);
    }
    secrets.unsent.iter().for_each(|(_, post)| tally_mail(post, totals));
}

pub fn tally_mail(post: &Post, totals: &mut Totals) {
    let goods = carried_by(post);
    count(goods.coins, &goods.items, totals);
}

fn count<'a>(coins: u64, items: impl IntoIterator<Item = &'a Item>, totals: &mut Totals) {
    totals.add("coins", coins as i64);
    items.into_iter().for_each(|item| totals.add(&item.name, 1));
}
