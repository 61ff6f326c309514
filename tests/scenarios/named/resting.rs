//! An idle named entity is only a record, and its timers still fire. A transient one ends instead.

use super::filling::with_guilds;
use super::*;

#[test]
fn idle_entities_leave_the_nodes_and_come_back_as_they_were() {
    let (mut world, ada) = start(plan());
    world.run(secs(1));
    let (before, names) = (world.collection_sizes(), (0..30).map(|n| (n, guild(n.to_string()))));
    for (n, name) in names.clone() {
        let timer = Act::After(3_600_000, Act::Panic.into());
        give(&mut world, ada, ask(&name, Act::All(vec![Act::Set(n), timer])));
    }
    await_outcomes(&mut world, ada, 30);
    assert_eq!(world.named_awake(), 30);
    world.run(REST);
    assert_eq!((world.named_awake(), world.collection_sizes()), (0, before));

    let written = world.commit_bytes();
    world.run(secs(5));
    assert_eq!((world.commit_bytes(), world.count(Count::NamedWake)), (written, 30));
    for (n, name) in names.step_by(10) {
        assert_eq!(have(&mut world, ada, name.id(), Act::Read), Reply::Value(n));
    }
    assert_eq!(world.named_awake(), 3);
}

/// A world with no client, in which a guild has a wake and a timer that are due at about one tick, 24 s
/// from now. Gives the ticks of both.
fn with_alarms(name: &Name) -> (World, [Tick; 2]) {
    let (mut world, ada) = start(plan().linger(ms(0)));
    let wake = tick_now(&mut world) + 24 * 30;
    let alarms = vec![Act::At(wake, Act::Log(1).into()), Act::After(24_000, Act::Log(2).into())];
    have(&mut world, ada, name, Act::All(alarms));
    world.kill_client(ada);
    let timer = world.named(name).unwrap().timers().next().unwrap().0;
    world.run(REST);
    assert_eq!((world.named_awake(), world.collection_sizes()["players"]), (0, 0));
    (world, [wake, timer])
}

fn run_until_tick(world: &mut World, tick: Tick) {
    let ticks = tick.since(tick_now(world));
    world.run(ms(ticks * 1000 / 30));
}

/// Has something happen so many ticks before the alarms are due, and gives how late the later one was.
fn lateness_after(ticks_before: u64, disturb: impl FnOnce(&mut World, ZoneId)) -> u64 {
    let red = guild("red");
    let (mut world, due) = with_alarms(&red);
    let partition = world.partition_of(&red);
    run_until_tick(&mut world, due[0] - ticks_before);
    disturb(&mut world, partition);
    let last = tick_now(&mut world).max(due[1]);
    run_until_tick(&mut world, last + 8 * 30);
    let saved = stored(&mut world, red.id()).unwrap();
    assert_eq!((saved.private.log, due_entries(&mut world, partition)), (vec![1, 2], vec![]));
    let fired = saved.hidden.log_ticks.into_iter().zip(due);
    fired.map(|(fired, due)| fired.0.checked_sub(due.0).expect("not early")).max().unwrap()
}

#[test]
fn a_resting_entitys_wake_and_timer_fire_once_and_on_their_ticks_with_nobody_online() {
    assert_eq!(lateness_after(0, |_, _| {}), 0);
    assert_eq!(lateness_after(200, crash), 0);
    assert_eq!(lateness_after(200, |world, _| deploy(world)), 0);
    assert_eq!(lateness_after(280, |world, _| world.skip_time(secs(5))), 0);
    assert_eq!(lateness_after(130, |world, _| world.stop_store(secs(1))), 0);
}

#[test]
fn a_wake_and_a_timer_that_fall_due_in_an_outage_fire_once_and_right_after_it() {
    for ticks_before in [30, 1, 0] {
        assert!(lateness_after(ticks_before, crash) <= 3 * 30);
    }
    assert!(lateness_after(5, |world, _| deploy(world)) <= 30);
    assert!(lateness_after(100, |world, _| world.stop_store(secs(5))) <= 4 * 30);
    let day = 24 * 3600;
    assert!(lateness_after(150, |world, _| world.skip_time(secs(day))) < day * 30);
}

#[test]
fn a_timer_that_is_overdue_fires_before_a_later_letter_is_read() {
    let (mut world, ada) = start(plan());
    let auction = guild("auction");
    have(&mut world, ada, &auction, Act::After(2000, Act::Log(1).into()));
    let partition = world.partition_of(&auction);
    world.nodes().into_iter().for_each(|node| world.kill(node));
    world.run(secs(5));
    give(&mut world, ada, ask(&auction, Act::Log(2)));
    // The letter is there before the partition has read anything.
    world.slow_store(move |request| match request {
        Request::ReadDue { zone, .. } if *zone == partition => ms(900),
        _ => ms(0),
    });
    world.add_node();
    await_outcomes(&mut world, ada, 1);
    assert_eq!(named(&mut world, &auction).private.log, [1, 2]);
}

#[test]
fn the_answer_to_a_call_wakes_its_entity_whose_broadcast_reaches_clients() {
    let (mut world, ada) = start(plan());
    let red = guild("red");
    world.serve_with(|_, request| (REST + secs(1), Some(request)));
    have(&mut world, ada, &red, Act::Call(Act::All(vec![Act::Log(1), Act::Broadcast(7)]).into()));
    world.run(REST);
    assert_eq!(world.named_awake(), 0);
    world.run(secs(2));
    assert_eq!(stored(&mut world, red.id()).unwrap().private.log, [1]);
    let is_it = |event: &&ClientEvent<NamedLab>| matches!(event, ClientEvent::Event { entity, event: 7, .. } if *entity == red.id());
    assert_eq!(world.events(ada).iter().filter(is_it).count(), 1);
}

#[test]
fn the_due_index_follows_timers_that_are_added_and_cancelled() {
    let (mut world, ada) = start(plan());
    let (red, blue) = (guild("red"), neighbours(&guild("red")).next().unwrap());
    let after = |millis, entry| Act::After(millis, Act::Log(entry).into());
    have(&mut world, ada, &red, after(60_000, 2));
    have(&mut world, ada, &blue, after(40_000, 9));
    world.run(REST);
    // A tell is saved late, but before its entity rests.
    world.command(
        ada,
        &Act::All(vec![tell_far(&red, after(25_000, 1)), tell_far(&blue, Act::Cancel)]),
    );
    world.kill_client(ada);
    world.run(REST);
    assert_eq!(world.named_awake(), 0);
    let due: Vec<_> = world.named(&red).unwrap().timers().map(|(due, _)| due).collect();
    world.run(secs(35));
    let saved = stored(&mut world, red.id()).unwrap();
    assert_eq!((saved.private.log, saved.hidden.log_ticks), (vec![1, 2], due));
    assert!(named(&mut world, &blue).private.log.is_empty());
}

#[test]
fn five_thousand_resting_entities_that_are_due_at_one_tick_all_wake_on_it() {
    let plan = Plan::new().partitions(1);
    let ((mut world, ada), red) = (start(plan.clone()), guild("red"));
    // A dormant partition looks ahead every 2 s, and this is the tick of which it has the least warning.
    let (zone, soon) = (world.partition_of(&red), tick_now(&mut world) + 20 * 30);
    let due = soon + (60 - (soon.0 + u64::from(zone.0)) % 60) + 31;
    have(&mut world, ada, &red, Act::At(due, Act::Log(1).into()));
    let mut world = with_guilds(world, plan, &red, 4999);
    run_until_tick(&mut world, due - 5 * 30);
    assert_eq!(world.named_awake(), 0);
    run_until_tick(&mut world, due + 30);
    let mut fired = Vec::new();
    world.audit_with(|entity| fired.extend(&entity.hidden().log_ticks));
    let late = fired.iter().filter(|tick: &&Tick| **tick != due).count();
    assert_eq!((fired.len(), late), (5000, 0), "the last at {:?} for {due}", fired.iter().max());
}

#[test]
fn a_transient_entity_is_never_stored_and_ends_when_idle_unless_it_has_a_timer() {
    let (mut world, ada) = start(plan().partitions(1));
    let [idle, timed] = ["idle", "timed"].map(|key| Name::new("party", key));
    have(&mut world, ada, &idle, Act::Set(1));
    have(&mut world, ada, &timed, Act::After(16_000, post(id(1), Act::Log(7)).into()));
    assert_eq!(have(&mut world, ada, idle.id(), Act::Read), Reply::Value(1));
    let partition = world.partition_of(&idle);
    assert_eq!(
        (cold_keys(&mut world, partition), due_entries(&mut world, partition)),
        (vec![], vec![])
    );
    world.run(REST);
    assert!(world.named(&idle).is_none() && world.named(&timed).is_some());
    world.run(secs(5));
    assert_eq!((live(&world, id(1)).private.log, world.named_awake()), (vec![7], 0));
    assert_eq!(have(&mut world, ada, &idle, Act::Read), Reply::Value(0));
}

#[test]
fn a_transient_entity_survives_a_deploy_and_no_crash_brings_an_old_copy_back() {
    let (mut world, ada) = start(plan().partitions(1));
    let [used, idle] = ["used", "idle"].map(|key| Name::new("party", key));
    let partition = world.partition_of(&used);
    for name in [&used, &idle] {
        have(&mut world, ada, name, Act::Set(1));
    }
    deploy(&mut world);
    assert_eq!(have(&mut world, ada, used.id(), Act::Add(1)), Reply::Value(2));
    world.run(secs(1));
    assert_eq!(named(&mut world, &idle).public.value, 1);
    assert_eq!(
        (cold_keys(&mut world, partition), due_entries(&mut world, partition)),
        (vec![], vec![])
    );
    crash(&mut world, partition);
    assert_eq!(have(&mut world, ada, used.id(), Act::Read), Reply::Refused);
}
