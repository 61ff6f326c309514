//! Which mail makes a named entity, and that each name has one.

use zoneweave::SendError;
use zoneweave::internal::{EntityIdExt, Epoch, ZoneIdExt};

use super::*;
use crate::lab::{self, Lab};

#[test]
fn mail_to_a_name_makes_its_entity_and_other_mail_comes_back() {
    let (mut world, ada) = start(plan().check_determinism());
    let (red, void) = (guild("red"), Name::new("void", "red"));
    for to in [To::from(red.id()), To::from(&void)] {
        world.command(ada, &Act::Pay(to, 5));
        await_mail(&mut world);
    }
    assert_eq!(live(&world, id(1)).hidden.bounced, [red.id(), void.id()]);
    assert!(world.named(&red).is_none() && world.named(&void).is_none());

    for to in [To::from(&red), To::from(red.id())] {
        world.command(ada, &Act::Pay(to, 5));
    }
    await_mail(&mut world);
    assert_eq!(stored(&mut world, red.id()).unwrap().private.coins, 10);
    assert_eq!(world.named(&red).unwrap().name(), Some(&red));
    assert_coins(&mut world, COINS_EACH);
}

#[test]
fn a_new_entity_reads_the_mail_that_made_it_before_its_first_wake() {
    let ((mut world, ada), name) = (start(plan()), guild(SHORT_LIVED));
    give(&mut world, ada, ask(&name, Act::Add(1)));
    assert_eq!(await_outcomes(&mut world, ada, 1), [Ok(Reply::Value(1))]);
    assert!(world.named(&name).is_none());
}

#[test]
fn of_many_who_claim_a_new_name_at_once_one_gets_it_even_if_its_partition_crashes() {
    let mut world = World::new(plan().nodes(3));
    let clients = [1, 2, 3, 4].map(|n| (PlayerId(n), world.join(n, &format!("{},9", n * 100))));
    for crash_after_ms in [None, Some(50), Some(80), Some(110), Some(140)] {
        let name = guild(format!("{crash_after_ms:?}"));
        for (player, client) in clients {
            give(&mut world, client, ask(&name, Act::All(vec![Act::Add(1), Act::Claim(player)])));
        }
        if let Some(millis) = crash_after_ms {
            world.run(ms(millis));
            let partition = world.partition_of(&name);
            crash(&mut world, partition);
        }
        let told = clients.map(|(_, client)| await_outcomes(&mut world, client, 1));
        let saved = stored(&mut world, name.id()).unwrap();
        assert_eq!(saved.public.value, 4);
        assert_eq!(told, clients.map(|_| vec![Ok(Reply::Owner(saved.hidden.owner.unwrap()))]));
        world.run(secs(1));
    }
}

#[test]
fn a_despawned_entity_leaves_nothing_and_its_name_makes_a_new_one() {
    let (mut world, ada) = start(plan());
    let (red, timer) = (guild("red"), Act::After(3000, Act::Log(9).into()));
    let partition = world.partition_of(&red);
    have(&mut world, ada, &red, Act::All(vec![Act::Log(1), timer.clone()]));
    // All four letters reach the mailbox in one tick.
    let letters = [(&red).into(), red.id().into(), (&red).into(), red.id().into()];
    let acts = [Act::Despawn, Act::Log(2), Act::Log(3), Act::Log(4)];
    let posts = letters.into_iter().zip(acts).map(|(to, act)| Act::Post(to, act.into()));
    world.command(ada, &Act::All(posts.collect()));
    world.run(secs(4));
    assert_eq!(stored(&mut world, red.id()).unwrap().private.log, [3, 4]);
    assert_eq!(live(&world, id(1)).hidden.bounced, [red.id()]);

    have(&mut world, ada, &red, timer);
    assert_eq!(due_entries(&mut world, partition).len(), 1);
    assert_eq!(have(&mut world, ada, &red, Act::Despawn), Reply::Done);
    assert_eq!(
        (cold_keys(&mut world, partition), due_entries(&mut world, partition)),
        (vec![], vec![])
    );
    crash(&mut world, partition);
    assert_eq!(have(&mut world, ada, red.id(), Act::Read), Reply::Refused);
}

#[test]
fn keys_of_any_text_stay_distinct_and_out_of_the_stores_keys() {
    let (mut world, ada) = start(plan());
    let (longest, wide) = ("k".repeat(256), "\u{10ffff}".repeat(64));
    let keys = [
        "ann",
        "Ann",
        "ANN",
        "ann ",
        "аnn",
        "é",
        "e\u{301}",
        "公会",
        "\u{202e}nna",
        "🛡",
        "\0",
        "ann\0",
        "ann\0\0",
        "\r\n",
        "{world}",
        "named:1.2.3",
        "head",
        "*",
        "../guild",
        "guild/ann",
        &longest,
        &longest[1..],
        &wide,
    ];
    for (value, key) in (1..).zip(keys) {
        give(&mut world, ada, ask(&guild(key), Act::Add(value)));
    }
    let expected: Vec<_> = (1..=keys.len() as u32).map(|value| Ok(Reply::Value(value))).collect();
    assert_eq!(await_outcomes(&mut world, ada, keys.len()), expected);

    deploy(&mut world);
    keys.iter().for_each(|key| give(&mut world, ada, ask(guild(*key).id(), Act::Read)));
    assert_eq!(await_outcomes(&mut world, ada, keys.len()), expected);
    for key in keys {
        assert_eq!(world.named(&guild(key)).unwrap().name().unwrap().key(), key);
    }
    let stored: Vec<_> =
        (0..4).flat_map(|n| cold_keys(&mut world, ZoneId::of_partition(n))).collect();
    let is_plain = |key: &String| {
        key.strip_prefix("named:").unwrap().chars().all(|c| c == '.' || c.is_ascii_digit())
    };
    assert!(stored.len() == keys.len() && stored.iter().all(is_plain), "{stored:?}");
    assert_coins(&mut world, COINS_EACH);
}

#[test]
fn an_invalid_name_is_refused_and_loses_nothing() {
    let (mut world, ada) = start(plan());
    let names = [guild(""), guild("k".repeat(257)), Name::new("Guild", "a"), Name::new("", "a")];
    for name in &names {
        let refused = Reply::NotSent(SendError::InvalidName);
        assert_eq!(world.command(ada, &send(name, Act::Read)), refused);
        world.command(ada, &Act::All(vec![Act::Pay(name.into(), 5), tell_far(name, Act::Set(1))]));
    }
    await_mail(&mut world);
    let me = live(&world, id(1));
    assert_eq!((me.private.coins, me.hidden.bounced), (COINS_EACH, names.map(|n| n.id()).to_vec()));
    assert_eq!(world.count(Count::NamedWake), 0);
}

/// Ids that a client could make up: named ones, and those of a partition's spawns.
fn forged_ids() -> Vec<EntityId> {
    let makers = [0xff00_0000, u32::MAX, 0xfe00_0000, 0xfe00_0004, 0xfeff_ffff].map(ZoneId);
    let of = |maker| {
        [(1, 1), (u32::MAX - 1, u64::MAX)].map(|(e, n)| EntityId::from_parts(maker, Epoch(e), n))
    };
    makers.into_iter().flat_map(of).chain([guild("red").id()]).collect()
}

#[test]
fn mail_to_a_forged_id_comes_back() {
    let (mut world, ada) = start(plan());
    let acts =
        forged_ids().into_iter().flat_map(|to| [Act::Pay(to.into(), 1), tell_far(to, Act::Panic)]);
    let (acts, bank) = (Act::All(acts.collect()), guild("bank"));
    world.command(ada, &acts);
    have(&mut world, ada, &bank, Act::All(vec![Act::Coins(COINS_EACH), acts]));
    await_mail(&mut world);
    for sender in [id(1), bank.id()] {
        let me = live(&world, sender);
        assert_eq!((me.private.coins, me.hidden.bounced.len()), (COINS_EACH, forged_ids().len()));
    }
}

#[test]
fn mail_to_a_forged_id_comes_back_in_a_game_that_has_no_named_kinds() {
    let mut cluster = Cluster::<Lab>::new(plan());
    let ada = cluster.join(1, "100,100");
    for in_instance in [false, true] {
        if in_instance {
            cluster.command(ada, &lab::Act::Enter(Instance::new("cave", 1)));
            wait(&mut cluster, secs(3), |cluster| cluster.client(ada).visit().is_some());
        }
        for to in forged_ids() {
            let acts = vec![lab::Act::Tell(to, lab::Act::Panic.into()), lab::Act::Give(to, 10)];
            assert_eq!(cluster.command(ada, &lab::Act::All(acts)), lab::Reply::Done);
            wait(&mut cluster, secs(1), |cluster| {
                lab::steps::body(cluster, 1).private().items.contains(&10)
            });
        }
    }
    assert_eq!(cluster.node_of(ZoneId::of_partition(0)), None);
    lab::steps::assert_conserved(&mut cluster, 1);
}
