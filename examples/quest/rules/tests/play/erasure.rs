//! Erasing a hero.

use quest::{Answer, Goods, Post, Terms, hero_name, leaderboard};
use zoneweave_testkit::Letter;

use crate::*;

const TERMS: Terms = Terms { least_bid: 10, buyout: None, seconds: 600 };

/// How many stored entities hold the text, in any part.
fn holders(cluster: &mut Cluster, text: &str) -> usize {
    let mut count = 0;
    let audit = cluster.audit_with(|it| {
        count +=
            usize::from(format!("{:?}", (it.public(), it.private(), it.hidden())).contains(text));
    });
    assert!(audit.is_clean(), "{audit:?}");
    count
}

#[test]
fn an_erased_hero_leaves_no_name_and_costs_others_nothing() {
    let mut cluster = Cluster::new(plan());
    let [ada, bo, cy] = heroes(&mut cluster);
    assert_eq!(cluster.command(ada, &Order::Rename("Adalind".into())), DONE);
    let guild = gather(&mut cluster, Group::Guild, &[ada, bo]);
    let mut sell = |id| match cluster.command(id, &Order::Sell(plain("sword"), TERMS)) {
        Ok(Answer::Listed(lot)) => lot,
        other => panic!("{other:?}"),
    };
    let (of_ada, of_bo) = (sell(ada), sell(bo));
    for (id, order) in [
        (ada, Order::Deposit(Goods::coins(5))),
        (ada, Order::Bid(of_bo, 20)),
        (cy, Order::Bid(of_ada, 30)),
        (ada, Order::Befriend(PlayerId(2))),
        (bo, Order::Befriend(PlayerId(1))),
        (cy, Order::Befriend(PlayerId(1))),
    ] {
        assert_eq!(cluster.command(id, &order), DONE, "{order:?}");
    }
    cluster.run(SECOND);
    assert_eq!(holders(&mut cluster, "Adalind"), 3, "the hero, the guild and the friend");

    cluster.delete_player(PlayerId(1)).unwrap();
    cluster.run(SECOND);
    assert_eq!(holders(&mut cluster, "Adalind"), 0);
    assert_eq!([bo, cy].map(|id| private(&cluster, id).coins), [100, 100]);
    let audit = cluster.audit();
    let totals = audit.totals();
    assert_eq!([totals.get("coins"), totals.get("sword")], [205, 2]);
    let guild = cluster.named(&guild).unwrap();
    assert_eq!(Vec::from_iter(guild.public().roster().unwrap().members.keys()), [&PlayerId(2)]);
    assert_eq!(cluster.command(cy, &Order::Rename("Adalind".into())), DONE);
}

#[test]
fn a_grant_or_a_kill_that_comes_during_an_erasure_spreads_no_name() {
    let mut harness = Harness::empty(Plan::new());
    let ada = harness.join(1, "");
    harness.edit(ada, |ada| ada.hidden_mut().farewells = Some(1));
    harness.command(ada, Order::Rename("Ada".into())).unwrap().unwrap();
    harness.deliver(Letter { from: ada, to: ada, mail: Post::Slain });
    harness.run_ticks(4);
    assert!(harness.get(hero_name("Ada").unwrap().id()).is_none());
    assert!(harness.get(leaderboard().id()).is_none());
}
