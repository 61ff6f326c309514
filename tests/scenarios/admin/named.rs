//! Inspecting and commanding named entities, their idempotency keys, their quarantine and their dead letters.

use prost::Message;
use zoneweave::internal::ZoneIdExt;
use zoneweave::{PlayerId, ZoneId};
use zoneweave_cluster::{Repair, RepairStep, records};
use zoneweave_proto::{DeadLetterAction, Presence, record};
use zoneweave_store::{Request, Response};
use zoneweave_testkit::BackendError;

use super::*;
use crate::lab::named_steps::{assert_coins, guild, post, stored};
use crate::lab::{Lab, ms};

const DAY_S: u64 = 24 * 3600;

/// The cold records of all partitions.
fn cold(world: &mut World) -> Vec<record::Kind> {
    let scan = |partition| match world.ask_store(Request::ScanCold(partition)) {
        Ok(Response::Cold(found)) => found,
        other => panic!("{other:?}"),
    };
    let partitions = [0, 1].map(ZoneId::of_partition);
    partitions
        .into_iter()
        .flat_map(scan)
        .map(|(_, bytes)| records::decode(&bytes).unwrap())
        .collect()
}

fn keys(world: &mut World) -> usize {
    cold(world).iter().filter(|record| matches!(record, record::Kind::NamedKey(_))).count()
}

#[track_caller]
fn let_all_rest(world: &mut World) {
    assert!(world.run_until(secs(15), |world| world.named_awake() == 0));
}

#[test]
fn keys_that_look_alike_or_like_our_own_are_distinct_entities() {
    let mut world = World::new(plan());
    let longest = "é".repeat(128);
    let keys = [
        "Ann",
        "ann",
        "Ann ",
        " ",
        "é",
        "e\u{301}",
        "行会",
        "{world}",
        "a/b",
        "a",
        "e0.1.42",
        "42",
        "p7",
        "-x",
        "*",
        "a\nb",
        "\0",
        "\u{1b}[2J",
        "head",
        "named:1.1.1",
        &longest,
    ];
    let targets = keys.map(|key| format!("guild/{key}").parse::<AdminTarget>().unwrap());
    for (n, target) in (1..).zip(&targets) {
        assert_eq!(order(&mut world, target, "same", &Act::Add(n)), Ok((Reply::Value(n), false)));
    }
    let_all_rest(&mut world);
    for ((n, target), key) in (1..).zip(&targets).zip(keys) {
        let (done, state) = inspect(&mut world, target).unwrap();
        assert_eq!((state.public.value, done.name.unwrap().key), (n, key.into()));
    }
}

#[test]
fn inspecting_makes_nothing_and_lets_a_resting_entity_rest_again() {
    let (mut world, name) = (World::new(plan()), guild("a"));
    assert_eq!(inspect(&mut world, &by_name(&name)).err(), Some(Cause::NoEntity));
    assert_eq!(order(&mut world, &by_id(name.id()), "a", &Act::Set(1)), Err(Cause::NoEntity));
    assert_eq!((cold(&mut world), world.named_awake()), (vec![], 0));

    order(&mut world, &by_name(&name), "a", &Act::After(100_000, Act::Set(1).into())).unwrap();
    let_all_rest(&mut world);
    let before = cold(&mut world);
    for (target, presence) in
        [(by_name(&name), Presence::Resting), (by_id(name.id()), Presence::Active)]
    {
        let (done, state) = inspect(&mut world, &target).unwrap();
        let location = done.location.unwrap();
        assert_eq!((location.presence(), location.position), (presence, None));
        assert_eq!(records::zone_of(location.zone.unwrap()), Some(world.partition_of(&name)));
        assert_eq!((done.name, state.timers.len()), (Some(records::name_to_proto(&name)), 1));
        assert!((80_000..95_000).contains(&done.next_timer_ms.unwrap()));
    }
    let_all_rest(&mut world);
    assert_eq!(cold(&mut world), before);
}

#[test]
fn a_refused_command_leaves_nothing_stored_and_its_key_unused() {
    let (mut world, target) = (World::new(plan().survive_panics()), by_name(&guild("a")));
    let unreadable = KeyedCommand { key: "a".into(), command: codec::to_save(&7u32).into() };
    for (kind, cause) in [
        (Kind::Command(unreadable), Cause::Invalid),
        (keyed("", &Act::Read), Cause::Invalid),
        (keyed("a", &Act::Panic), Cause::Panicked),
    ] {
        assert_eq!(reply_of(request(&mut world, &target, kind)), Err(cause));
    }
    for (kind, cause) in [("void", Cause::NoEntity), ("trap", Cause::Panicked)] {
        assert_eq!(order(&mut world, &by_name(&Name::new(kind, "a")), "a", &Act::Read), Err(cause));
    }
    world.run(secs(3));
    assert_eq!((cold(&mut world), world.named_awake()), (vec![], 0));
    assert_eq!(order(&mut world, &target, "a", &Act::Add(1)), Ok((Reply::Value(1), false)));
}

#[test]
fn a_command_that_is_undone_leaves_nothing_stored() {
    let test = || {
        let (mut world, target) = (World::new(plan()), by_name(&guild("a")));
        let deep = (0..codec::MAX_DEPTH).fold(Act::Read, |act, _| Act::Outside(act.into()));
        let keep = keyed("a", &Act::OnPresence(vec![deep], vec![]));
        let why = request(&mut world, &target, keep).unwrap_err().why;
        assert!(why.contains("undone"), "{why}");
        world.run(secs(1));
        assert_eq!((cold(&mut world), world.named_awake()), (vec![], 0));
    };
    // An unoptimised build takes megabytes of stack to read so deep an act.
    std::thread::Builder::new().stack_size(64 << 20).spawn(test).unwrap().join().unwrap();
}

#[test]
fn an_unknown_kind_is_told_the_kinds_and_a_game_with_none_says_so() {
    let target = by_name(&Name::new("Guild\n", "a"));
    let refusal = request(&mut World::new(plan()), &target, Kind::Inspect(true)).unwrap_err();
    assert_eq!(
        refusal.why,
        r"named lab has no kind 'Guild\n'; its kinds are guild, party, void, trap"
    );

    let mut lab = Cluster::<Lab>::new(plan());
    let call = lab.backend_command_named(&guild("a"), "a", &crate::lab::Act::Count);
    lab.run(secs(1));
    let why = "lab has no named entities: its NAMED_KINDS is empty";
    assert_eq!(lab.backend_reply(call), Some(Err(BackendError::Other(why.into()))));
}

#[test]
fn a_key_outlives_its_entity_for_eight_days() {
    let (mut world, bank) = (World::new(plan()), guild("bank"));
    let pay = post(&bank, Act::Add(1));
    // One despawns, and the other is transient, so it ends when it is idle.
    let cases =
        [(guild("a"), Act::All(vec![Act::Despawn, pay.clone()])), (Name::new("party", "a"), pay)];
    for (days_later, repeated, paid) in [(0, false, 2), (0, true, 2), (7, true, 2), (2, false, 4)] {
        world.skip_time(secs(days_later * DAY_S));
        world.run(secs(4));
        assert_eq!(keys(&mut world), if repeated { 2 } else { 0 });
        for (name, act) in &cases {
            assert_eq!(order(&mut world, &by_name(name), "k", act), Ok((Reply::Done, repeated)));
            assert_eq!(order(&mut world, &by_name(name), "k", &Act::Read), Err(Cause::KeyReused));
        }
        let_all_rest(&mut world);
        assert!(cases.iter().all(|(name, _)| world.named(name).is_none()));
        assert_eq!(world.named(&bank).unwrap().public().value, paid);
    }
}

#[test]
fn a_command_to_a_new_name_applies_once_whenever_its_node_is_killed() {
    let (mut world, mut repeats) = (World::new(plan()), 0);
    for steps in 0.. {
        let name = guild(steps.to_string());
        let partition = world.partition_of(&name);
        assert!(world.run_until(secs(10), |world| world.node_of(partition).is_some()));
        let calls = [(); 2].map(|()| world.backend_command_named(&name, "a", &Act::Add(1)));
        // The first round's kill comes as soon as the store has the commit.
        while steps == 0 && keys(&mut world) == 0 {
            world.step();
        }
        (0..steps).for_each(|_| world.run(ms(10)));
        let answered = calls.iter().all(|call| world.backend_reply(*call).is_some());
        world.node_of(partition).into_iter().for_each(|node| world.kill(node));
        world.add_node();
        let replies = calls.map(|call| reply_of(finish(&mut world, call)).unwrap());
        assert_eq!(replies.map(|(reply, _)| reply), [Reply::Value(1); 2], "after {steps} steps");
        assert_eq!(world.named(&name).unwrap().public().value, 1, "after {steps} steps");
        repeats += usize::from(replies.iter().all(|(_, repeated)| *repeated));
        if answered {
            break;
        }
    }
    assert!(repeats > 0, "no kill fell between the commit and the answer");
}

#[test]
fn a_busy_entity_takes_any_number_of_keys_and_neither_grows_nor_holds_up_others() {
    let (mut world, hot) = (World::new(plan().partitions(1)), guild("hot"));
    order(&mut world, &by_name(&hot), "first", &Act::Read).unwrap();
    let size = |world: &mut World| world.sim_mut().named_record(hot.id()).unwrap().encoded_len();
    let (before, mut calls) = (size(&mut world), Vec::new());
    for batch in 0..7 {
        let keys = (0..600).map(|n| format!("{batch} {n}"));
        calls.extend(keys.map(|key| world.backend_command_named(&hot, &key, &Act::Add(1))));
        let began = world.now();
        order(&mut world, &by_name(&guild(batch.to_string())), "a", &Act::Read).unwrap();
        assert!(world.now() - began < ms(500));
    }
    calls.into_iter().for_each(|call| _ = finish(&mut world, call).unwrap());
    assert_eq!(world.named(&hot).unwrap().public().value, 4200);
    assert!(size(&mut world) < before + 16);

    world.skip_time(secs(9 * DAY_S));
    world.run(secs(6));
    assert_eq!(keys(&mut world), 0);
}

#[test]
fn an_entity_that_is_flooded_with_mail_still_takes_a_command() {
    let (mut world, hot) = (World::new(plan()), guild("hot"));
    order(&mut world, &by_name(&hot), "flood", &Act::Loop((&hot).into(), 2)).unwrap();
    world.run(ms(600));
    let began = world.now();
    assert_eq!(order(&mut world, &by_name(&hot), "a", &Act::Add(1)), Ok((Reply::Value(1), false)));
    assert!(world.now() - began < ms(500));
}

#[test]
fn a_released_entity_is_stored_by_its_name_again_and_its_timer_fires_at_rest() {
    let (mut world, name) = (World::new(plan().survive_panics()), guild("a"));
    let (target, release) = (by_name(&name), || Kind::Release(true));
    let set_up = Act::All(vec![Act::Coins(5), Act::After(40_000, Act::Set(9).into())]);
    order(&mut world, &target, "a", &set_up).unwrap();
    assert_eq!(request(&mut world, &target, release()).unwrap_err().cause(), Cause::NotFound);
    order(&mut world, &by_name(&guild("b")), "a", &post(&name, Act::Panic)).unwrap();
    assert!(world.run_until(secs(15), |world| world.audit().report().quarantined == 1));
    world.run(secs(2));

    assert_eq!(inspect(&mut world, &target).err(), Some(Cause::Unfit));
    assert_eq!(order(&mut world, &target, "b", &Act::Read), Err(Cause::Unfit));
    assert_eq!(order(&mut world, &target, "a", &set_up), Ok((Reply::Done, true)));
    request(&mut world, &target, release()).unwrap();
    assert_eq!(world.audit().report().quarantined, 0);
    assert_coins(&mut world, 5);

    let_all_rest(&mut world);
    assert_eq!(world.named(&name).unwrap().public().value, 0);
    world.run(secs(30));
    assert_eq!(stored(&mut world, name.id()).unwrap().public.value, 9);
}

#[test]
fn a_partitions_dead_letters_go_once_to_a_name_or_a_player() {
    let (mut world, sender, heir) = (World::new(plan()), guild("sender"), guild("heir"));
    world.join(1, "400,100");
    order(&mut world, &by_name(&heir), "a", &Act::Read).unwrap();
    let gifts = [3, 4].map(|coins| post(guild("nobody").id(), Act::Coins(coins)));
    order(&mut world, &by_name(&sender), "a", &Act::All([&gifts[..], &[Act::Despawn]].concat()))
        .unwrap();
    let_all_rest(&mut world);
    let dead = cold(&mut world).into_iter().filter_map(|record| match record {
        record::Kind::DeadLetter(dead) => Some(dead),
        _ => None,
    });
    let partition = world.partition_of(&sender);
    for (dead, to) in dead.zip([heir.id(), PlayerId(1).into()]) {
        let action =
            DeadLetterAction { epoch: dead.epoch, index: dead.index, to: records::id_to_proto(to) };
        let calls = [(); 2].map(|()| world.admin(partition, None, Kind::DeadLetter(action)));
        assert_eq!(calls.into_iter().filter(|call| finish(&mut world, *call).is_ok()).count(), 1);
    }
    world.run(secs(2));
    let coins =
        [heir.id(), PlayerId(1).into()].map(|id| stored(&mut world, id).unwrap().private.coins);
    assert_eq!(coins, [3, 104]);
    assert_coins(&mut world, 107);
}

#[test]
fn a_partition_is_moved_but_not_recorded() {
    let (mut world, name) = (World::new(plan()), guild("a"));
    order(&mut world, &by_name(&name), "a", &Act::Add(1)).unwrap();
    let partition = world.partition_of(&name);
    let other =
        world.nodes().into_iter().find(|node| world.node_of(partition) != Some(*node)).unwrap();
    let [moved, recorded] = [Kind::MoveTo(other.address()), Kind::Record(true)].map(|kind| {
        let call = world.admin(partition, None, kind);
        finish(&mut world, call).map(drop).map_err(|refusal| refusal.cause())
    });
    assert_eq!(
        (moved, recorded, world.node_of(partition)),
        (Ok(()), Err(Cause::Invalid), Some(other))
    );
    assert_eq!(order(&mut world, &by_name(&name), "a", &Act::Add(1)), Ok((Reply::Value(1), true)));
}

#[test]
fn a_players_repair_asks_no_partition() {
    let mut world = World::new(plan());
    world.join(1, "100,100");
    order(&mut world, &by_name(&guild("a")), "a", &Act::Read).unwrap();
    let (mut repair, mut step) = Repair::begin(PlayerId(1));
    let mut asked = Vec::new();
    while !matches!(step, RepairStep::Over(Ok(()))) {
        step = match step {
            RepairStep::Store(requests) => {
                let answers = requests.into_iter().map(|request| world.ask_store(request).unwrap());
                repair.handle_store(answers.collect())
            }
            RepairStep::AdminRequests(requests) => {
                asked.extend(requests.iter().map(|(zone, _)| *zone));
                repair.handle_results(vec![Ok(AdminResult::default()); requests.len()])
            }
            RepairStep::Over(result) => panic!("{result:?}"),
        };
    }
    assert!(asked.len() == 5 && asked.iter().all(|zone| zone.is_of_grid()), "{asked:?}");
}
