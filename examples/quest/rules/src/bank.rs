//! A guild's bank. The guild holds the goods and decides, so two officers cannot take one item.

use std::mem;

use zoneweave::PlayerId;

use crate::state::*;
use crate::{Entity, Zone, groups, items, requests};

const MOST_ITEMS: usize = 500;

// The hero's side.

pub fn deposit(zone: &mut Zone, me: &mut Entity, goods: Goods) -> Reply {
    let guild = groups::mine(me, Group::Guild)?;
    requests::send(zone, me, &guild, Request::Deposit, goods)
}

pub fn withdraw(zone: &mut Zone, me: &mut Entity, wanted: Goods) -> Reply {
    items::check_room(me, wanted.items.len())?;
    groups::ask(zone, me, Group::Guild, Request::Withdraw(wanted))
}

// The guild's side.

pub fn take_in(me: &mut Entity, hero: PlayerId, goods: &mut Goods) -> Reply {
    groups::member(me, hero, Rank::Member)?;
    let bank = me.public().bank().ok_or(Refusal::NotFound)?;
    if !goods.items.is_empty() && bank.items.len() + goods.items.len() > MOST_ITEMS {
        return Err(Refusal::Full);
    }
    items::keep(me, mem::take(goods));
    DONE
}

pub fn pay_out(me: &mut Entity, hero: PlayerId, wanted: Goods, goods: &mut Goods) -> Reply {
    groups::member(me, hero, Rank::Officer)?;
    let bank = of(me).ok_or(Refusal::NotFound)?;
    let coins = bank.coins.checked_sub(wanted.coins).ok_or(Refusal::NotFound)?;
    let items = items::without(&bank.items, &wanted.items).or(Err(Refusal::NotFound))?;
    (*bank, *goods) = (Goods { coins, items }, wanted);
    DONE
}

/// The guild is about to end, so its last member gets what is left.
pub fn close(zone: &mut Zone, me: &mut Entity, last: PlayerId) {
    if let Some(goods) = of(me).map(mem::take).filter(|goods| !goods.is_empty()) {
        zone.post(last, Post::Parcel(goods, Cause::Disbanded));
    }
}

pub fn of(me: &mut Entity) -> Option<&mut Goods> {
    // `public_mut` marks the state as changed, so first see that there is a bank.
    me.public().bank()?;
    if let Details::Guild { bank, .. } = &mut me.public_mut().details { Some(bank) } else { None }
}
