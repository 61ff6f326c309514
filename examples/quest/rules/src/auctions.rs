//! The auction house. It is several entities, the markets, so that it spreads over the nodes.
//!
//! An item's name picks its market. So a search for one item asks one market, and no sale needs two.

use std::mem;

use zoneweave::{Clock, Name, PlayerId, Rng};

use crate::named::MARKET;
use crate::state::*;
use crate::{Entity, Zone, items, requests, serials};

/// A lot's id names its market, so this can be raised. Until the older lots have ended, a search for
/// one item may then miss some.
const MARKETS: u32 = 8;
/// Each lot has a timer, and an entity has at most 256.
const MOST_LOTS: usize = 250;
const MOST_LOTS_OF_ONE_SELLER: usize = 10;
const LONGEST_SECONDS: u32 = 48 * 60 * 60;
const PAGE: usize = 20;

/// The market that sells an item.
pub fn market_of(item: &str) -> Name {
    // Unlike the standard library's hashers, `Rng` is the same in every release.
    let bytes: Vec<u64> = item.bytes().map(u64::from).collect();
    market(Rng::of(&bytes).below(MARKETS))
}

/// Every market, for a search that names no item.
pub fn markets() -> impl Iterator<Item = Name> {
    (0..MARKETS).map(market)
}

fn market(index: u32) -> Name {
    Name::new(MARKET, index.to_string())
}

// The hero's side.

pub fn sell(zone: &mut Zone, me: &mut Entity, item: Item, terms: Terms) -> Reply {
    let is_fair = terms.least_bid > 0
        && terms.buyout.is_none_or(|buyout| buyout >= terms.least_bid)
        && (1..=LONGEST_SECONDS).contains(&terms.seconds);
    if !is_fair {
        return Err(Refusal::BadTerms);
    }
    requests::send(zone, me, &market_of(&item.name), Request::Sell(terms), Goods::item(item))
}

/// The coins go with the bid, so a winner can always pay.
pub fn bid(zone: &mut Zone, me: &mut Entity, lot: LotId, coins: u64) -> Reply {
    items::check_room(me, 1)?;
    requests::send(zone, me, &market(lot.market), Request::Bid(lot.number), Goods::coins(coins))
}

// The market's side.

pub fn list(
    zone: &Zone,
    me: &mut Entity,
    seller: PlayerId,
    terms: Terms,
    goods: &mut Goods,
) -> Reply {
    let lots = &me.hidden().lots;
    let own = lots.values().filter(|lot| lot.seller == seller).count();
    if lots.len() >= MOST_LOTS || own >= MOST_LOTS_OF_ONE_SELLER {
        return Err(Refusal::Full);
    }
    let market = me.name().and_then(|name| name.key().parse().ok()).expect("a market");
    let id = LotId { market, number: serials::next(me) };
    let millis = u64::from(terms.seconds) * 1000;
    zone.set_timer(me, Clock::Wall, millis, Post::LotEnded(id.number))?;
    let item = goods.items.pop().expect("`sell` sends one");
    let ends = zone.tick() + zone.world().ticks(millis);
    me.hidden_mut().lots.insert(id.number, Lot { id, seller, item, terms, ends, best: None });
    Ok(Answer::Listed(id))
}

pub fn take_bid(
    zone: &mut Zone,
    me: &mut Entity,
    bidder: PlayerId,
    number: u64,
    goods: &mut Goods,
) -> Reply {
    // After an outage, a late bid may come before the timer does.
    let lot = me.hidden().lots.get(&number).filter(|lot| zone.tick() < lot.ends);
    let mut lot = lot.ok_or(Refusal::NotFound)?.clone();
    if bidder == lot.seller {
        return Err(Refusal::Forbidden);
    }
    if goods.coins < lot.price() {
        return Err(Refusal::TooLow);
    }
    if let Some(beaten) = lot.best {
        zone.post(beaten.bidder, Post::Parcel(Goods::coins(beaten.coins), Cause::Outbid));
    }
    if let Some(buyout) = lot.terms.buyout.filter(|buyout| goods.coins >= *buyout) {
        me.hidden_mut().lots.remove(&number);
        me.cancel_timers(|post| *post == Post::LotEnded(number));
        pay_seller(zone, &lot, Bid { bidder, coins: buyout });
        *goods = Goods { coins: goods.coins - buyout, items: vec![lot.item] };
    } else {
        lot.best = Some(Bid { bidder, coins: mem::take(&mut goods.coins) });
        me.hidden_mut().lots.insert(number, lot);
    }
    DONE
}

/// The timer fires while the market rests, and the letters reach heroes who are offline.
pub fn end(zone: &mut Zone, me: &mut Entity, number: u64) {
    let Some(lot) = me.hidden_mut().lots.remove(&number) else { return };
    if let Some(best) = lot.best {
        zone.post(best.bidder, Post::Parcel(Goods::item(lot.item.clone()), Cause::Won));
        pay_seller(zone, &lot, best);
    } else {
        zone.post(lot.seller, Post::Parcel(Goods::item(lot.item), Cause::Unsold));
    }
}

fn pay_seller(zone: &mut Zone, lot: &Lot, Bid { bidder, coins }: Bid) {
    zone.post(lot.seller, Post::Parcel(Goods::coins(coins), Cause::Sold));
    zone.record(Entry::Sold { item: lot.item.clone(), seller: lot.seller, buyer: bidder, coins });
}

/// Takes out a hero's lots and bids, and gives what was theirs. Others' bids on those lots go back.
pub fn withdraw(zone: &mut Zone, me: &mut Entity, hero: PlayerId) -> Goods {
    let mut goods = Goods::default();
    for (number, mut lot) in mem::take(&mut me.hidden_mut().lots) {
        goods.coins += lot.best.take_if(|best| best.bidder == hero).map_or(0, |own| own.coins);
        if lot.seller != hero {
            me.hidden_mut().lots.insert(number, lot);
            continue;
        }
        me.cancel_timers(|post| *post == Post::LotEnded(number));
        if let Some(Bid { bidder, coins }) = lot.best {
            zone.post(bidder, Post::Parcel(Goods::coins(coins), Cause::Outbid));
        }
        goods.items.push(lot.item);
    }
    goods
}

pub fn search(me: &Entity, search: &Search) -> Reply {
    let found = me.hidden().lots.values().filter(|lot| {
        lot.id.number > search.after
            && search.item.as_ref().is_none_or(|item| *item == lot.item.name)
            && search.max_price.is_none_or(|max| lot.price() <= max)
    });
    Ok(Answer::Lots(found.take(PAGE).cloned().collect()))
}
