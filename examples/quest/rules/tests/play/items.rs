//! Chests, trades and grants.

use quest::{Deal, Order, Refusal};
use zoneweave::PlayerId;

use crate::*;

const KIT: [&str; 2] = ["sword", "bread"];

fn sword_for_bread() -> Deal {
    let (goods, price) = (vec![plain("sword")], vec![plain("bread")]);
    Deal { seller: PlayerId(1), buyer: PlayerId(2), goods, price }
}

/// Ada in the west has made an offer to Bo in the east. Both can reach the chest.
fn market(plan: Plan) -> (Cluster, ClientId, ClientId) {
    let mut cluster = Cluster::new(plan);
    let (ada, bo) = (join(&mut cluster, 1, (125, 100)), join(&mut cluster, 2, (130, 100)));
    assert_eq!([ada, bo].map(|id| cluster.client(id).zone()), [Some(WEST), Some(EAST)]);
    assert_eq!(cluster.command(ada, &Order::Offer(sword_for_bread())), DONE);
    assert_eq!(heard(&mut cluster, bo), [Event::Offered(sword_for_bread())]);
    (cluster, ada, bo)
}

#[test]
fn of_two_who_loot_a_chest_at_once_one_gets_its_ring() {
    let (mut cluster, ada, bo) = market(plan());
    for id in [ada, bo] {
        cluster.client_mut(id).command(&Order::Loot).unwrap();
    }
    cluster.run(SECOND);
    let loot = [ada, bo].map(|id| &cluster.client(id).me().unwrap().private.items[2..]).concat();
    assert_eq!(loot, [Item::new("ring", &["frost", "luck"])]);
}

#[test]
fn what_is_stashed_can_be_looted_from_over_the_border() {
    let (mut cluster, ada, bo) = market(plan());
    assert_eq!(cluster.command(ada, &Order::Stash(plain("crown"))), Err(Refusal::NotYours));
    assert_eq!(cluster.command(ada, &Order::Stash(plain("sword"))), DONE);
    assert_eq!(cluster.command(bo, &Order::Loot), DONE);
    cluster.run(SECOND);
    assert_eq!(bag(&cluster, ada), ["bread"]);
    assert_eq!(bag(&cluster, bo), ["sword", "bread", "sword"]);

    let cy = join(&mut cluster, 3, (135, 100));
    assert_eq!(cluster.command(cy, &Order::Loot), Err(Refusal::TooFar));
}

#[test]
fn a_trade_over_a_border_is_whole_whichever_side_crashes_and_when() {
    for (zone, millis) in (0..120).step_by(15).flat_map(|ms| [(WEST, ms), (EAST, ms)]) {
        let (mut cluster, ada, bo) = market(plan());
        cluster.client_mut(bo).command(&Order::Accept(sword_for_bread())).unwrap();
        cluster.run(Duration::from_millis(millis));
        crash(&mut cluster, zone);
        cluster.run(5 * SECOND);
        let bags = [bag(&cluster, ada), bag(&cluster, bo)];
        assert_eq!(bags, [["bread"; 2], ["sword"; 2]], "zone {zone} crashed after {millis} ms");
    }
}

#[test]
fn the_price_comes_back_unless_the_offer_stands() {
    let (mut cluster, ada, bo) = market(plan().linger(SECOND));
    let refunded = |cluster: &mut Cluster, deal| {
        assert_eq!(cluster.command(bo, &Order::Accept(deal)), DONE);
        cluster.run(2 * SECOND);
        assert_eq!(bag(cluster, bo), KIT);
    };
    refunded(&mut cluster, Deal { goods: KIT.map(plain).into(), ..sword_for_bread() });
    refunded(&mut cluster, Deal { seller: PlayerId(9), ..sword_for_bread() });

    // The goods are gone.
    assert_eq!(cluster.command(ada, &Order::Stash(plain("sword"))), DONE);
    refunded(&mut cluster, sword_for_bread());

    // The seller has left.
    let deal =
        Deal { goods: vec![plain("bread")], price: KIT.map(plain).into(), ..sword_for_bread() };
    assert_eq!(cluster.command(ada, &Order::Offer(deal.clone())), DONE);
    cluster.client_mut(ada).leave();
    cluster.run(3 * SECOND);
    refunded(&mut cluster, deal);
}

#[test]
fn nobody_trades_in_anothers_name_or_from_afar() {
    let (mut cluster, ada, bo) = market(plan());
    assert_eq!(cluster.command(bo, &Order::Offer(sword_for_bread())), Err(Refusal::Forbidden));
    assert_eq!(cluster.command(ada, &Order::Accept(sword_for_bread())), Err(Refusal::Forbidden));
    join(&mut cluster, 3, (140, 100));
    let deal = Deal { buyer: PlayerId(3), ..sword_for_bread() };
    assert_eq!(cluster.command(ada, &Order::Offer(deal)), Err(Refusal::TooFar));
}

#[test]
fn a_sale_goes_through_though_the_outbox_is_full() {
    let (mut cluster, ada, bo) = market(plan().zones(3, 1).nodes(3));
    // Payments to a zone that is cut off pile up in the west.
    join(&mut cluster, 3, (300, 10));
    let payers: Vec<_> = (10..19).map(|n| (n, cluster.join(n, "10000,10000"))).collect();
    cluster.isolate_zone(ZoneId::at(2, 0), 30 * SECOND);
    let pay_nothing = |buyer| {
        let (seller, buyer) = (PlayerId(3), PlayerId(buyer));
        Order::Accept(Deal { seller, buyer, goods: vec![], price: vec![] })
    };
    for (n, id) in payers {
        (0..1000).for_each(|_| _ = cluster.client_mut(id).command(&pay_nothing(n)).unwrap());
    }
    cluster.run(10 * SECOND);
    // The seller still has a reserve of four letters, until she uses it up.
    (0..4).for_each(|_| assert_eq!(cluster.command(ada, &pay_nothing(1)), DONE));
    assert_eq!(cluster.command(ada, &pay_nothing(1)), Err(Refusal::Busy));

    assert_eq!(cluster.command(bo, &Order::Accept(sword_for_bread())), DONE);
    cluster.run(2 * SECOND);
    assert_eq!(bag(&cluster, bo), ["sword"; 2]);
    assert_eq!(cluster.audit().totals().get("sword"), 12);
}

#[test]
fn only_the_backend_grants_items() {
    let (mut cluster, ada, _) = market(plan());
    let grant = Order::Grant(plain("crown"));
    assert!(cluster.client_mut(ada).command(&grant).is_err());
    let call = cluster.backend_command(PlayerId(1), "order 1", &grant);
    cluster.run(SECOND);
    assert_eq!(cluster.backend_reply(call), Some(Ok(DONE)));
    assert_eq!(bag(&cluster, ada), ["sword", "bread", "crown"]);
}
