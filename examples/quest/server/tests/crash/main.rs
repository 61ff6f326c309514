//! What outlives `kill -9` of every process. It needs `redis-server` on `PATH`, or in `REDIS_SERVER`.

mod hero;
mod processes;

use std::thread;
use std::time::{Duration, Instant};

use quest::{Answer, DONE, Item, Keys, Look, Order, Place, Terms};
use serde_json::Value;
use zoneweave::PlayerId;

use crate::hero::{Hero, seen};
use crate::processes::{World, wait_until};

const HOME: Place = Place::House(PlayerId(1));
const AUCTION: Duration = Duration::from_secs(15);

#[test]
fn a_house_a_wounded_boss_a_bank_and_an_auction_outlive_every_process() {
    let mut world = World::start();
    let [sword, bread] = ["sword", "bread"].map(|name| Item::new(name, &[]));
    let mint = ["command", "guild/oak", r#"{"Mint":{"0":5}}"#, "--key", "prize"];

    let mut ada = Hero::log_in(&world, 1);
    assert_eq!(ada.command(Order::FoundGuild("Oak".into())), DONE);
    assert_eq!(world.admin(&mint).unwrap()["repeated"], false);
    ada.travel(HOME, "chest");
    assert_eq!(ada.command(Order::Stash(sword.clone())), DONE);

    let mut bo = Hero::log_in(&world, 2);
    let health = wound_the_troll(&mut bo);

    // The sale comes last, so that only the restart has to fit in the auction's time.
    let mut cy = Hero::log_in(&world, 3);
    let before_sale = Instant::now();
    let terms = Terms { least_bid: 1, buyout: None, seconds: AUCTION.as_secs() as u32 };
    let Ok(Answer::Listed(lot)) = cy.command(Order::Sell(bread.clone(), terms)) else {
        panic!("no lot")
    };
    assert_eq!(bo.command(Order::Bid(lot, 25)), DONE);

    world.crash();
    drop((ada, bo, cy));

    // Nobody is online, and nothing but its timer wakes the market. Inspecting the market would.
    assert_eq!(inspect(&world, "3")["state"]["private"]["coins"], 100);
    wait_until("the seller is paid", || {
        thread::sleep(Duration::from_millis(250));
        inspect(&world, "3")["state"]["private"]["coins"] == 125
    });
    assert!(before_sale.elapsed() > AUCTION - Duration::from_secs(1), "it ended early");
    wait_until("the winner has the lot", || {
        let items = inspect(&world, "2")["state"]["private"]["items"].take();
        items.as_array().unwrap().iter().filter(|item| item["name"] == "bread").count() == 2
    });

    assert_eq!(world.admin(&mint).unwrap()["repeated"], true);
    let guild = inspect(&world, "guild/oak");
    assert_eq!(guild["state"]["public"]["details"]["Guild"]["bank"]["coins"], 5, "{guild}");

    let mut ada = Hero::log_in(&world, 1);
    assert_eq!(ada.travel(Place::Dungeon, "troll"), health);
    ada.travel(HOME, "chest");
    assert_eq!(ada.command(Order::Loot), DONE);
    ada.stand_until("the sword is back", |client| {
        client.me().is_some_and(|me| me.private.items == [bread.clone(), sword.clone()])
    });
}

/// Gives the troll's health, once that is stored. The hero stays in the dungeon.
fn wound_the_troll(hero: &mut Hero) -> u8 {
    let mut health = hero.travel(Place::Dungeon, "troll");
    assert_eq!(health, Look::FULL_HEALTH);
    let charge = Keys { east: 1, strike: true, ..Keys::default() };
    hero.play_until(charge, "a blow lands", |client| seen(client, "troll").unwrap() < health);
    // What a client sees may be a second ahead of the store.
    let struck = Instant::now();
    hero.play_until(Keys { east: -1, ..Keys::default() }, "the wound is stored", |client| {
        health = seen(client, "troll").unwrap();
        struck.elapsed() > Duration::from_secs(2)
    });
    health
}

fn inspect(world: &World, entity: &str) -> Value {
    world.admin(&["inspect", entity]).unwrap()
}
