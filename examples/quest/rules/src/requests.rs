//! Commands that a named entity carries out, while the hero's reply waits.
//!
//! A request takes its goods along. Whatever the named entity leaves in it, or puts there, goes back
//! with the reply. So a refusal needs no code to undo it.

use zoneweave::{Name, PlayerId, ReplyTo};

use crate::state::*;
use crate::{Entity, Zone, auctions, bank, groups, items};

pub fn send(zone: &mut Zone, me: &mut Entity, to: &Name, request: Request, goods: Goods) -> Reply {
    let reply_to = zone.reply_to();
    let rest = items::without(&me.private().items, &goods.items)?;
    let change = me.private().coins.checked_sub(goods.coins).ok_or(Refusal::NotYours)?;
    zone.send_named(to, Post::Request { reply_to, request, goods })?;
    let bag = me.private_mut();
    (bag.items, bag.coins) = (rest, change);
    zone.defer_reply()
}

pub fn serve(
    zone: &mut Zone,
    me: &mut Entity,
    hero: PlayerId,
    reply_to: ReplyTo,
    request: Request,
    mut goods: Goods,
) {
    let reply = match request {
        Request::Invite(guest) => groups::invite(zone, me, hero, guest),
        Request::Expel(member) => groups::expel(zone, me, hero, member),
        Request::SetRank(member, rank) => groups::set_rank(me, hero, member, rank),
        Request::SetMuted(member, is_muted) => groups::set_muted(me, hero, member, is_muted),
        Request::Deposit => bank::take_in(me, hero, &mut goods),
        Request::Withdraw(wanted) => bank::pay_out(me, hero, wanted, &mut goods),
        Request::Sell(terms) => auctions::list(zone, me, hero, terms, &mut goods),
        Request::Bid(number) => auctions::take_bid(zone, me, hero, number, &mut goods),
    };
    if goods.is_empty() {
        zone.reply(reply_to, reply);
    } else {
        // The hero replies, so the goods are in their bag by the time that the client is told.
        zone.post(hero, Post::Response { reply_to, reply, goods });
    }
}

pub fn finish(zone: &mut Zone, me: &mut Entity, reply_to: ReplyTo, reply: Reply, goods: Goods) {
    items::keep(me, goods);
    zone.reply(reply_to, reply);
}
