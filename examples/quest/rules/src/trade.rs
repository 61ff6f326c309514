//! A swap in which both sides' items move, or neither's.
//!
//! The seller offers a deal, and the buyer mails the price. One hook of the seller then decides: it
//! keeps the price and mails the goods, or mails the price back.

use zoneweave::PlayerId;

use crate::state::*;
use crate::{Entity, Zone, items};

pub const TRADE_REACH_MM: i32 = 10_000;

/// Replaces any earlier offer. The goods stay in the bag until they are paid for.
pub fn offer(zone: &mut Zone, me: &mut Entity, deal: Deal) -> Reply {
    check_party(me, deal.seller)?;
    items::without(&me.private().items, &deal.goods)?;
    items::check_room(me, deal.price.len().saturating_sub(deal.goods.len()))?;
    let buyer = zone.get(deal.buyer.into()).filter(|buyer| buyer.public.is(Kind::Hero));
    buyer.filter(|buyer| buyer.pos.within(TRADE_REACH_MM, me.body().pos)).ok_or(Refusal::TooFar)?;
    zone.send(deal.buyer.into(), Post::Show(Event::Offered(deal.clone())))?;
    me.private_mut().offer = Some(deal);
    DONE
}

/// The buyer repeats the whole deal, so the seller cannot change it at the last moment.
pub fn accept(zone: &mut Zone, me: &mut Entity, deal: Deal) -> Reply {
    check_party(me, deal.buyer)?;
    items::check_room(me, deal.goods.len().saturating_sub(deal.price.len()))?;
    items::send(zone, me, deal.seller.into(), Post::Payment(deal))
}

fn check_party(me: &Entity, party: PlayerId) -> Reply {
    if me.id().player() == Some(party) { DONE } else { Err(Refusal::Forbidden) }
}

pub fn settle(zone: &mut Zone, me: &mut Entity, deal: Deal) {
    let offered = me.private_mut().offer.take_if(|offer| *offer == deal).is_some();
    let answer = match items::without(&me.private().items, &deal.goods) {
        Ok(rest) if offered => {
            me.private_mut().items = [rest, deal.price].concat();
            deal.goods
        }
        _ => deal.price,
    };
    // A payment cannot be refused as a command can, so the answer must not fail.
    zone.post(deal.buyer, Post::Items(answer));
}
