//! What is easier to bring about in the harness than on a cluster: letters out of order, and full lists.

use quest::{
    Claim, Details, Friend, Goods, Look, Post, Presence, Refusal, Score, guild_name, hero_name,
    leaderboard,
};
use zoneweave::{ReplyTo, Spawn};
use zoneweave_testkit::Letter;

use crate::*;

#[test]
fn a_release_that_is_overtaken_by_a_new_claim_frees_nothing() {
    let mut harness = Harness::empty(Plan::new());
    let (ada, name) = (harness.join(1, ""), hero_name("Ada").unwrap());
    for text in ["Ada", "Bo", "Ada"] {
        harness.command(ada, Order::Rename(text.into())).unwrap().unwrap();
        harness.run_ticks(4);
    }
    // The first claim on "Ada" had serial 1. Its release and its grant both come late.
    let mail = Post::Release { name: name.clone(), serial: 1 };
    harness.deliver(Letter { from: ada, to: name.id(), mail });
    let (reply_to, hero) = (ReplyTo::default(), "ADA".into());
    let late = Claim { reply_to, on: name.clone(), serial: 1, hero, founds: None };
    harness.deliver(Letter { from: name.id(), to: ada, mail: Post::Granted(late) });
    harness.run_ticks(4);
    assert_eq!(*harness.entity(ada).public(), Look::new(Kind::Hero, "Ada"));
    assert_eq!(harness.entity(name.id()).hidden().holders.len(), 1);
    assert!(harness.get(hero_name("Bo").unwrap().id()).is_none());
}

#[test]
fn an_expulsion_that_overtakes_its_grant_still_stands() {
    let mut harness = Harness::empty(Plan::new());
    let (ada, oak) = (harness.join(1, ""), guild_name("Oak").unwrap());
    let (reply_to, hero) = (ReplyTo::default(), String::new());
    let grant = Post::Granted(Claim { reply_to, on: oak.clone(), serial: 1, hero, founds: None });
    for mail in [Post::Revoked { name: oak.clone(), serial: 1 }, grant] {
        harness.deliver(Letter { from: oak.id(), to: ada, mail });
    }
    assert_eq!(harness.entity(ada).private().claims.guild, None);
}

#[test]
fn a_login_that_is_overtaken_by_its_logout_leaves_a_friend_offline() {
    let mut harness = Harness::empty(Plan::new());
    let (ada, bo) = (harness.join(1, ""), harness.join(2, ""));
    assert_eq!(harness.command(ada, Order::Befriend(PlayerId(2))), Ok(DONE));
    for (serial, presence) in [(91, Presence::Offline), (90, Presence::Online)] {
        let sender = Friend { name: "Bo".into(), presence };
        let mail = Post::Friend { serial, sender, wants_answer: false };
        harness.deliver(Letter { from: bo, to: ada, mail });
    }
    assert_eq!(harness.entity(ada).private().friends[&PlayerId(2)].presence, Presence::Offline);
}

#[test]
fn the_leaderboard_keeps_the_best_hundred_and_ignores_a_late_report() {
    let mut harness = Harness::empty(Plan::new());
    let board = harness.create_named(&leaderboard());
    for (n, serial, kills) in (1..=150).map(|n| (n, 2, n as u32)).chain([(150, 1, 149)]) {
        let score = Score { player: PlayerId(n), name: String::new(), kills };
        let mail = Post::Score { serial, score };
        harness.deliver(Letter { from: PlayerId(n).into(), to: board, mail });
    }
    let board = harness.entity(board);
    let Details::Leaderboard { best_first } = &board.public().details else { panic!() };
    assert!(best_first.iter().map(|score| score.kills).eq((51..=150).rev()));
    assert_eq!(board.hidden().heard.len(), 100);
}

#[test]
fn a_full_bag_chest_or_bank_takes_no_more_and_nothing_is_lost() {
    let mut harness = Harness::empty(Plan::new());
    let (ada, pebbles) = (harness.join(1, ""), |count| vec![plain("pebble"); count]);
    let chest = Spawn::new(harness.entity(ada).body().pos, Look::new(Kind::Chest, "chest"));
    harness.spawn(chest.private(Bag::of(pebbles(100))));
    harness.edit(ada, |ada| ada.private_mut().items = pebbles(600));
    let steps = [
        (Order::FoundGuild("Oak".into()), DONE),
        (Order::Loot, Err(Refusal::Full)),
        (Order::Stash(plain("pebble")), DONE),
    ];
    let deposit = Order::Deposit(Goods { coins: 0, items: pebbles(200) });
    let deposits = [DONE, DONE, Err(Refusal::Full)].map(|reply| (deposit.clone(), reply));
    for (order, reply) in steps.into_iter().chain(deposits) {
        assert_eq!(harness.command(ada, order), Ok(reply));
        harness.run_ticks(3);
    }
    assert_eq!(harness.entity(ada).private().items.len(), 200);
}
