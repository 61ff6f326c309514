//! Letters that come back. Here, those to a hero do so because the hero has yet to log in.

use quest::{Answer, Deal, Friend, Goods, Post, Presence, Request, Terms, market_of};
use zoneweave::{Game, ReplyTo, Totals};
use zoneweave_testkit::Letter;

use crate::*;

const LATE: PlayerId = PlayerId(9);

/// The items of the late hero, some time after they have logged in.
fn items_of_the_late_hero(harness: &mut Harness) -> Vec<Item> {
    let hero = harness.join(LATE.0, "");
    harness.run(11 * SECOND);
    harness.entity(hero).private().items.clone()
}

#[test]
fn a_market_counts_a_prize_that_came_back_and_sends_it_again() {
    let mut harness = Harness::empty(Plan::new());
    let (ada, market) = (harness.join(1, ""), market_of("sword").id());
    let sell = Order::Sell(plain("sword"), Terms { least_bid: 1, buyout: None, seconds: 1 });
    let Ok(Ok(Answer::Listed(lot))) = harness.command(ada, sell) else { panic!("no lot") };
    let (reply_to, request) = (ReplyTo::default(), Request::Bid(lot.number));
    let mail = Post::Request { reply_to, request, goods: Goods::coins(5) };
    harness.deliver(Letter { from: LATE.into(), to: market, mail });
    harness.run(15 * SECOND);

    let mut totals = Totals::default();
    harness.game().tally(harness.entity(market), &mut totals);
    assert_eq!(totals.get("sword"), 1);
    assert_eq!(items_of_the_late_hero(&mut harness), ["sword", "bread", "sword"].map(plain));
}

#[test]
fn a_seller_does_not_keep_both_the_price_and_goods_that_came_back() {
    let mut harness = Harness::empty(Plan::new());
    let ada = harness.join(1, "");
    let (goods, price) = (vec![plain("sword")], vec![plain("ring")]);
    let deal = Deal { seller: PlayerId(1), buyer: LATE, goods, price };
    harness.edit(ada, |ada| ada.private_mut().offer = Some(deal.clone()));
    harness.deliver(Letter { from: LATE.into(), to: ada, mail: Post::Payment(deal) });
    harness.run_ticks(4);
    assert_eq!(harness.entity(ada).private().items, ["bread", "ring"].map(plain));
    assert_eq!(items_of_the_late_hero(&mut harness), ["sword", "bread", "sword"].map(plain));
}

#[test]
fn news_of_a_logout_that_came_back_ends_no_friendship() {
    let mut harness = Harness::empty(Plan::new());
    let ada = harness.join(1, "");
    let friend = Friend { name: "Bo".into(), presence: Presence::Offline };
    harness.edit(ada, |ada| _ = ada.private_mut().friends.insert(LATE, friend));
    harness.disconnect(ada);
    harness.run_ticks(4);
    assert!(harness.entity(ada).private().friends.contains_key(&LATE));
}

#[test]
fn a_release_that_came_back_is_kept_until_it_arrives() {
    let mut harness = Harness::empty(Plan::new());
    // Mail to an invalid name comes back, as it does from a full mailbox.
    let (ada, name) = (harness.join(1, ""), Name::new("guild", ""));
    harness.edit(ada, |ada| ada.private_mut().claims.guild = Some(name.clone()));
    assert_eq!(harness.command(ada, Order::Leave(Group::Guild)), Ok(DONE));
    harness.run(15 * SECOND);
    let unsent: Vec<_> = harness.entity(ada).hidden().unsent.iter().map(|it| &it.1).collect();
    assert_eq!(unsent, [&Post::Release { name, serial: 0 }]);
}

#[test]
fn the_time_until_a_letter_is_given_up_counts_for_each_hero_apart() {
    let mut harness = Harness::empty(Plan::new());
    let (ada, later) = (harness.join(1, ""), PlayerId(10));
    for buyer in [LATE, later] {
        let deal = Deal { seller: PlayerId(1), buyer, goods: vec![], price: vec![plain("ring")] };
        harness.deliver(Letter { from: buyer.into(), to: ada, mail: Post::Payment(deal) });
        harness.run(SECOND);
    }
    let returns = &harness.entity(ada).hidden().returns;
    assert!(returns[&LATE].0 < returns[&later].0);
}
