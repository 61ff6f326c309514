//! Unique names, and hostile keys.

use quest::{Answer, Refusal, hero_name};

use crate::*;

fn rename(text: &str) -> Order {
    Order::Rename(text.into())
}

#[test]
fn names_that_look_alike_are_one() {
    let sets: [&[&str]; 7] = [
        &["Bill", "BILL", "BiII", "Bi11", " b i l l ", "Ｂｉｌｌ", "Bill."],
        &["Pace", "Расе"],
        &["Tom", "Torn", "T0M"],
        &["Straße", "STRASSE"],
        &["Zoé", "Zoe\u{301}"],
        &["Zoe"],
        &["山田 たろう", "山田たろう"],
    ];
    let keys = sets.map(|set| hero_name(set[0]).unwrap());
    for (set, key) in sets.iter().zip(&keys) {
        set.iter().for_each(|text| assert_eq!(hero_name(text).as_ref(), Ok(key), "{text}"));
        assert_eq!(keys.iter().filter(|other| *other == key).count(), 1, "{key}");
    }
    // Stored worlds rely on the keys.
    assert_eq!([keys[0].key(), keys[2].key()], ["blll", "torn"]);
}

#[test]
fn a_name_cannot_hide_anything() {
    let long = "a".repeat(25);
    let texts = ["", "  ", "...", "A\0", "A\nB", "A\u{200b}da", "\u{202e}adA", "Аda", "🦀", &long];
    for text in
        texts.into_iter().chain(["{zw}:world", "guild/oak", "<b>", "*", "Ada #7", "Ada ＃7"])
    {
        assert_eq!(hero_name(text), Err(Refusal::BadName), "{text:?}");
    }
}

#[test]
fn of_two_who_claim_a_name_at_once_one_gets_it_until_they_take_another() {
    let mut cluster = Cluster::new(plan());
    let ids = heroes::<2>(&mut cluster);
    for (id, text) in ids.into_iter().zip(["Ada", "ADA"]) {
        cluster.client_mut(id).command(&rename(text)).unwrap();
    }
    cluster.run(SECOND);
    let replies = ids.map(|id| {
        cluster.events(id).into_iter().find_map(|event| match event {
            ClientEvent::Reply(_, reply) => Some(reply),
            _ => None,
        })
    });
    let won = replies.iter().position(|reply| *reply == Some(DONE)).unwrap();
    assert_eq!(replies[1 - won], Some(Err(Refusal::Taken)));
    let (winner, loser, name) = (ids[won], ids[1 - won], hero_name("ada").unwrap());
    assert_eq!(cluster.client(winner).me().unwrap().public.name, ["Ada", "ADA"][won]);
    let owner = Answer::Player(player(&cluster, winner));
    assert_eq!(cluster.query(loser, &name, &Order::WhoIs), Ok(Ok(owner)));

    assert_eq!(cluster.command(winner, &rename("aDa")), DONE);
    cluster.run(SECOND);
    assert_eq!(cluster.command(loser, &rename("Ada")), Err(Refusal::Taken));
    assert_eq!(cluster.command(winner, &rename("Bo")), DONE);
    cluster.run(SECOND);
    assert!(cluster.named(&name).is_none());
    assert_eq!(cluster.command(loser, &rename("Ada")), DONE);
}

#[test]
fn hostile_keys_reach_no_real_guild_and_leave_nothing_in_the_store() {
    let mut cluster = Cluster::new(plan());
    let [ada, eve] = heroes(&mut cluster);
    let oak = gather(&mut cluster, Group::Guild, &[ada]);
    assert_eq!(cluster.command(ada, &Order::Invite(Group::Guild, PlayerId(2))), DONE);

    let mut join = |kind, key: &str| cluster.command(eve, &Order::Join(Name::new(kind, key)));
    let longest = "é".repeat(128);
    for key in ["OAK", "oak ", "oak\0", "{oak}", "*", "../oak", "\r\nFLUSHALL\r\n", "p1", &longest]
    {
        assert_eq!(join("guild", key), Err(Refusal::Forbidden), "{key:?}");
    }
    for (kind, key) in [("guild", ""), ("guild", &*"a".repeat(257)), ("name", "oak"), ("", "oak")] {
        assert_eq!(join(kind, key), Err(Refusal::BadName), "{kind}/{key}");
    }
    assert_eq!(join("guild", "oak"), DONE);
    let nowhere = quest::LotId { market: u32::MAX, number: 1 };
    assert_eq!(cluster.command(eve, &Order::Bid(nowhere, 7)), Err(Refusal::NotFound));

    cluster.run(SECOND);
    let mut stored = Vec::new();
    assert!(cluster.audit_with(|entity| stored.extend(entity.name().cloned())).is_clean());
    assert_eq!((stored, private(&cluster, eve).coins), (vec![oak], 100));
}
