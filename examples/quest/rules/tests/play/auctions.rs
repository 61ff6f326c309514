//! The auction house.

use std::collections::BTreeSet;

use quest::{Answer, Cause, Goods, LotId, Refusal, Search, Terms, market_of, markets};

use crate::*;

const TERMS: Terms = Terms { least_bid: 10, buyout: Some(50), seconds: 60 };

fn sell(cluster: &mut Cluster, id: ClientId, item: &str, terms: Terms) -> LotId {
    match cluster.command(id, &Order::Sell(plain(item), terms)) {
        Ok(Answer::Listed(lot)) => lot,
        other => panic!("{other:?}"),
    }
}

fn search(cluster: &mut Cluster, id: ClientId, search: Search) -> Vec<u64> {
    match cluster.query(id, &market_of("sword"), &Order::Search(search)) {
        Ok(Ok(Answer::Lots(lots))) => lots.iter().map(|lot| lot.id.number).collect(),
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_beaten_bid_comes_back_and_a_buyout_wins_at_once() {
    let mut cluster = Cluster::new(plan());
    let [ada, bo, cy] = heroes(&mut cluster);
    let lot = sell(&mut cluster, ada, "sword", TERMS);
    let steps = [
        (ada, Order::Sell(plain("sword"), TERMS), Err(Refusal::NotYours)),
        (
            ada,
            Order::Sell(plain("bread"), Terms { seconds: u32::MAX, ..TERMS }),
            Err(Refusal::BadTerms),
        ),
        (ada, Order::Bid(lot, 10), Err(Refusal::Forbidden)),
        (bo, Order::Bid(lot, 9), Err(Refusal::TooLow)),
        (bo, Order::Bid(lot, 101), Err(Refusal::NotYours)),
        (bo, Order::Bid(lot, 10), DONE),
        (cy, Order::Bid(lot, 10), Err(Refusal::TooLow)),
        (cy, Order::Bid(lot, 70), DONE),
        (bo, Order::Bid(lot, 80), Err(Refusal::NotFound)),
    ];
    for (id, order, reply) in steps {
        assert_eq!(cluster.command(id, &order), reply, "{order:?}");
    }
    let refund = Event::Received { goods: Goods::coins(10), cause: Cause::Outbid };
    assert_eq!(heard(&mut cluster, bo), [refund]);
    assert_eq!([ada, bo, cy].map(|id| private(&cluster, id).coins), [150, 100, 50]);
    assert_eq!(bag(&cluster, cy), ["sword", "bread", "sword"]);
}

#[test]
fn a_search_filters_and_pages_and_a_seller_has_ten_lots() {
    let mut cluster = Cluster::new(plan());
    let ids = heroes::<3>(&mut cluster);
    for (id, n) in ids.into_iter().flat_map(|id| (0..10).map(move |n| (id, n))) {
        cluster.backend_command(
            player(&cluster, id),
            &n.to_string(),
            &Order::Grant(plain("sword")),
        );
        sell(&mut cluster, id, "sword", Terms { least_bid: n + 1, ..TERMS });
    }
    assert_eq!(cluster.command(ids[0], &Order::Sell(plain("sword"), TERMS)), Err(Refusal::Full));
    let mut find = |item: &str, max_price, after| {
        search(&mut cluster, ids[0], Search { item: Some(item.into()), max_price, after })
    };
    assert_eq!(find("sword", None, 0), Vec::from_iter(1..=20));
    assert_eq!(find("sword", None, 20), Vec::from_iter(21..=30));
    assert_eq!(find("sword", Some(1), 0), [1, 11, 21]);
    assert!(find("spoon", None, 0).is_empty());
    assert_eq!(bag(&cluster, ids[0]), ["bread", "sword"]);
}

#[test]
fn items_spread_over_every_market() {
    let used: BTreeSet<_> = (0..100).map(|n| market_of(&format!("item {n}"))).collect();
    assert_eq!(used, markets().collect());
}

#[test]
fn an_auction_ends_on_time_while_nobody_is_online_and_its_market_rests() {
    let mut cluster = Cluster::new(plan().linger(SECOND));
    let [ada, bo] = heroes(&mut cluster);
    let lot = sell(&mut cluster, ada, "sword", Terms { seconds: 30, ..TERMS });
    let end = cluster.now() + 30 * SECOND;
    sell(&mut cluster, ada, "bread", Terms { seconds: 20, ..TERMS });
    assert_eq!(cluster.command(bo, &Order::Bid(lot, 25)), DONE);
    [ada, bo].into_iter().for_each(|id| cluster.client_mut(id).leave());

    let market = market_of("sword");
    cluster.run(15 * SECOND);
    assert!(cluster.entity(market.id()).is_none(), "the market is awake");
    assert!(cluster.entities().iter().all(|(_, entity)| entity.id().player().is_none()));
    let stored = |cluster: &mut Cluster| {
        let mut bags = std::collections::BTreeMap::new();
        cluster.audit_with(|it| _ = bags.insert(it.id(), it.private().clone()));
        [1, 2].map(|n| &bags[&PlayerId(n).into()]).map(|bag| (bag.coins, bag.items.len()))
    };
    cluster.run(end - cluster.now() - SECOND / 2);
    assert_eq!(stored(&mut cluster), [(100, 1), (75, 2)], "only the unsold bread has come back");
    // The heroes' zones take up to half a second to commit.
    cluster.run(SECOND * 5 / 4);
    assert_eq!(stored(&mut cluster), [(125, 1), (75, 3)]);
}
