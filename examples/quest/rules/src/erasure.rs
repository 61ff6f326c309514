//! Erasing a hero, for `admin delete`. Other entities hold their name and their goods, so those settle first.

use std::mem;

use zoneweave::{EntityId, Erasure, PlayerId};

use crate::named::{GUILD, NAME, PARTY, QUEUE};
use crate::state::*;
use crate::{Entity, Zone, auctions, claims, friends, items, leaderboard, returns};

// The hero's side.

/// Gives up the hero's places, and waits until all who knew the hero have answered.
pub fn settle(zone: &mut Zone, me: &mut Entity) -> Erasure {
    if !has_begun(me) {
        let (bag, claims) = (me.private(), me.private().claims.clone());
        let named = [claims.name, claims.guild, claims.party, claims.queue].into_iter().flatten();
        let named = named.chain(auctions::markets()).chain([leaderboard::leaderboard()]);
        // By id and not by name, so that no entity is made just to forget.
        let friends = bag.friends.keys().chain(bag.friend_requests.keys());
        let friends = friends.map(|friend| EntityId::from(*friend));
        let everyone = Vec::from_iter(named.map(|name| name.id()).chain(friends));
        for kind in [NAME, GUILD, PARTY, QUEUE] {
            claims::give_up(zone, me, kind);
        }
        returns::resend(zone, me);
        everyone.iter().for_each(|other| zone.post(*other, Post::Forget));
        me.private_mut().friends.clear();
        me.hidden_mut().farewells = Some(everyone.len() as u32);
    }
    if me.hidden().farewells == Some(0) { Erasure::Done } else { Erasure::Wait }
}

/// From then on, a late letter must not make the hero give their name out again.
pub fn has_begun(me: &Entity) -> bool {
    me.hidden().farewells.is_some()
}

/// One entity has forgotten the hero, or does not exist.
pub fn count_farewell(me: &mut Entity, goods: Goods) {
    items::keep(me, goods);
    if let Some(left) = &mut me.hidden_mut().farewells {
        *left = left.saturating_sub(1);
    }
}

/// The hero's goods leave the world with them.
pub fn finish(zone: &mut Zone, me: &mut Entity) {
    for (_, post) in mem::take(&mut me.hidden_mut().unsent) {
        items::keep(me, items::carried_by(&post));
    }
    let Bag { coins, items, .. } = mem::take(me.private_mut());
    zone.record(Entry::Erased(Goods { coins, items }));
}

// The side of those who knew the hero.

pub fn forget(zone: &mut Zone, me: &mut Entity, hero: PlayerId) {
    if me.public().kind == Kind::Hero {
        friends::forget(me, hero);
    }
    leaderboard::remove(me, hero);
    let goods = auctions::withdraw(zone, me, hero);
    zone.post(hero, Post::Forgotten(goods));
}
