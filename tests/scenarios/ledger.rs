//! Entries reach the ledger exactly when their changes reach the store, once each.

use zoneweave::{Instance, Mode, codec};
use zoneweave_cluster::Count;
use zoneweave_cluster::ledger::{Entry, Origin, Reader};
use zoneweave_sim::internals::*;
use zoneweave_store::{Request, StoreError};
use zoneweave_testkit::{ClientId, Cluster, Plan};

use crate::lab::steps::*;
use crate::lab::*;

fn entries(cluster: &mut Cluster<Lab>) -> Vec<Entry> {
    let (mut reader, mut entries) = (Reader::new(Origin::Oldest), Vec::new());
    loop {
        let answers = reader.requests().into_iter().map(|request| cluster.ask_store(request));
        let round = reader.handle_answers(answers.collect()).unwrap();
        entries.extend(round.entries.into_iter().map(|(entry, _)| entry));
        if round.caught_up {
            return entries;
        }
    }
}

/// Player 1's numbers, in the order that the docs promise.
fn numbers(cluster: &mut Cluster<Lab>) -> Vec<u32> {
    let mut entries = entries(cluster);
    assert!(entries.iter().all(|entry| entry.entity == Some(id(1)) && entry.lost_before == 0));
    entries.sort_by_key(|entry| entry.moves);
    entries.iter().map(|entry| codec::from_save::<(u32, String)>(&entry.saved).unwrap().0).collect()
}

fn is_sent(cluster: &Cluster<Lab>) -> bool {
    cluster.collection_sizes()["ledger_batches"] == 0
}

/// While the ledger is down, commits go on.
fn set_ledger_up(cluster: &mut Cluster<Lab>, is_up: bool) {
    cluster.hook_store(move |store, now_us, request| match request {
        Request::AppendLedger { .. } if !is_up => Err(StoreError::Unavailable("down".into())),
        request => store.apply(now_us, request),
    });
}

/// Player 1 has one entry in the ledger, and has just asked for another.
fn recording() -> (Cluster<Lab>, ClientId) {
    let mut cluster = Cluster::<Lab>::new(Plan::new().zones(1, 1).nodes(2));
    let client = cluster.join(1, "10,10");
    run_command(&mut cluster, client, Act::Record(1, 0));
    wait(&mut cluster, secs(1), |cluster| is_sent(cluster));
    command(&mut cluster, client, Act::Record(2, 0));
    (cluster, client)
}

#[test]
fn a_crash_at_any_step_keeps_an_entry_exactly_if_it_keeps_its_change() {
    let (mut cluster, _) = recording();
    let is_confirmed = |_: &usize| {
        cluster.step();
        cluster.count(Count::LedgerEntry) == 2
    };
    let (steps, mut outcomes) = ((1..1000).find(is_confirmed).unwrap(), Vec::new());
    for step in 0..=steps {
        let (mut cluster, client) = recording();
        (0..step).for_each(|_| cluster.step());
        cluster.kill_client(client);
        cluster.kill(host(&cluster, WEST));
        cluster.kill(cluster.gateways()[0]);
        let appended = numbers(&mut cluster).len();
        cluster.run(secs(4));
        let log = saved(&mut cluster, 1).log;
        assert_eq!(numbers(&mut cluster), log, "step {step}");
        assert!(cluster.node_of(WEST).is_some() && is_sent(&cluster), "step {step}");
        outcomes.push((appended, log.len()));
    }
    outcomes.dedup();
    // The crash came before the commit, between it and the append, and after both.
    assert_eq!(outcomes, [(1, 1), (1, 2), (2, 2)]);
}

#[test]
fn an_append_whose_answer_is_lost_counts_once() {
    let (mut cluster, client) = recording();
    cluster.hook_store(|store, now_us, request| {
        let is_append = matches!(request, Request::AppendLedger { .. });
        let answer = store.apply(now_us, request);
        if is_append { Err(StoreError::Unavailable("lost".into())) } else { answer }
    });
    cluster.run(secs(1));
    run_command(&mut cluster, client, Act::Record(3, 0));
    cluster.run(secs(1));
    set_ledger_up(&mut cluster, true);
    wait(&mut cluster, secs(1), |cluster| is_sent(cluster));
    assert_eq!(numbers(&mut cluster), [1, 2, 3]);
}

#[test]
fn moves_put_an_entitys_entries_in_order_when_the_first_zone_is_the_slower() {
    let mut cluster = Cluster::<Lab>::new(two_zones());
    let client = settle(&mut cluster, 1, "100,100");
    cluster.slow_store(|request| match request {
        Request::AppendLedger { source: WEST, .. } => ms(900),
        _ => ms(0),
    });
    run_command(
        &mut cluster,
        client,
        Act::All(vec![Act::Record(1, 0), Act::Teleport(at(400, 100))]),
    );
    run_command(&mut cluster, client, Act::Record(2, 0));
    cluster.run(ms(100));
    assert_eq!(numbers(&mut cluster), [2]);
    wait(&mut cluster, secs(2), |cluster| is_sent(cluster));
    let mut places = Vec::from_iter(entries(&mut cluster).iter().map(|it| (it.moves, it.zone)));
    places.sort();
    assert!(places[0].0 < places[1].0 && [places[0].1, places[1].1] == [WEST, EAST], "{places:?}");
    assert_eq!(numbers(&mut cluster), [1, 2]);
}

#[test]
fn an_instance_neither_closes_nor_rests_before_its_entries_are_in_the_ledger() {
    let mut cluster = Cluster::<Lab>::new(two_zones().check_determinism());
    let client = settle(&mut cluster, 1, "100,100");
    let runs =
        [(Mode::State, false), (Mode::Lockstep, false), (Mode::State, true), (Mode::State, true)];
    for (number, (mode, is_persistent)) in (1..).zip(runs) {
        let mut recipe = Instance::new("room", 2);
        (recipe.mode, recipe.is_persistent) = (mode, is_persistent);
        run_command(&mut cluster, client, Act::Enter(recipe));
        wait(&mut cluster, secs(5), |cluster| cluster.client(client).visit().is_some());
        set_ledger_up(&mut cluster, false);
        run_command(&mut cluster, client, Act::All(vec![Act::Record(number, 0), Act::Leave]));
        cluster.run(secs(5));
        assert_eq!((cluster.instances().len(), cluster.client(client).visit()), (1, None));
        set_ledger_up(&mut cluster, true);
        wait(&mut cluster, secs(2), |cluster| cluster.instances().is_empty());
        assert_eq!(numbers(&mut cluster), Vec::from_iter(1..=number));
    }
}

#[test]
fn an_instance_that_is_lost_keeps_an_entry_exactly_if_it_keeps_its_change() {
    for mode in [Mode::State, Mode::Rollback] {
        let mut cluster = Cluster::<Lab>::new(two_zones());
        let (client, mut recipe) = (settle(&mut cluster, 1, "100,100"), Instance::new("room", 2));
        recipe.mode = mode;
        run_command(&mut cluster, client, Act::Enter(recipe));
        wait(&mut cluster, secs(5), |cluster| cluster.client(client).visit().is_some());
        set_ledger_up(&mut cluster, false);
        run_command(&mut cluster, client, Act::Record(1, 0));
        run_command(&mut cluster, client, Act::Outside(Box::new(Act::Record(2, 0))));
        // The timer's change is made, but the store never takes it.
        run_command(&mut cluster, client, Act::AfterWall(300, Box::new(Act::Record(3, 0))));
        let instance = cluster.instances()[0];
        cluster.hook_store(move |store, now_us, request| match request {
            Request::AppendLedger { .. } => Err(StoreError::Unavailable("down".into())),
            Request::Commit(commit) if commit.zone == instance => {
                Err(StoreError::Unavailable("down".into()))
            }
            request => store.apply(now_us, request),
        });
        cluster.run(ms(600));
        cluster.kill(host(&cluster, instance));
        cluster.run(ms(100));
        set_ledger_up(&mut cluster, true);
        wait(&mut cluster, secs(10), |cluster| cluster.instances().is_empty());
        cluster.run(secs(2));
        let mut log = saved(&mut cluster, 1).log;
        log.sort_unstable();
        // The timer was stored, so it runs again once its player is home.
        assert_eq!((numbers(&mut cluster), log), (vec![1, 2, 3], vec![1, 2, 3]), "{mode:?}");
    }
}

#[test]
fn a_large_entry_arrives_whole_and_one_past_the_limit_without_its_value() {
    let (mut cluster, client) = recording();
    let acts = vec![Act::Record(3, 2 << 20), Act::Record(4, 8 << 20), Act::Record(5, 0)];
    run_command(&mut cluster, client, Act::All(acts));
    wait(&mut cluster, secs(2), |cluster| is_sent(cluster));
    let read = |entry: &Entry| {
        let (number, text) = codec::from_save::<(u32, String)>(&entry.saved).ok()?;
        Some((number, text.len()))
    };
    let values = Vec::from_iter(entries(&mut cluster)[2..].iter().map(read));
    assert_eq!(values, [Some((3, 2 << 20)), None, Some((5, 0))]);
    assert_eq!(saved(&mut cluster, 1).log, [1, 2, 3, 4, 5]);
}

#[test]
fn while_the_ledger_is_down_a_zone_holds_a_bounded_backlog_and_then_undoes_hooks() {
    let (mut cluster, client) = recording();
    set_ledger_up(&mut cluster, false);
    run_command(&mut cluster, client, Act::Every(1, vec![Act::Record(3, 60_000); 40]));
    wait(&mut cluster, secs(2), |cluster| cluster.count(Count::HookUndone) > 0);
    command(&mut cluster, client, Act::Record(4, 0));
    cluster.run(secs(1));
    assert_eq!(run_command(&mut cluster, client, Act::Every(0, Vec::new())), Reply::Done);
    let log = saved(&mut cluster, 1).log;
    assert!((270..330).contains(&log.len()) && !log.contains(&4), "{log:?}");
    assert!(cluster.machine(WEST).unwrap().1.ledger_age_us() > 1_000_000);

    set_ledger_up(&mut cluster, true);
    wait(&mut cluster, secs(2), |cluster| is_sent(cluster));
    run_command(&mut cluster, client, Act::Record(5, 0));
    cluster.run(secs(1));
    assert_eq!(numbers(&mut cluster), [log, vec![5]].concat());
}

#[test]
fn an_idle_world_drops_entries_that_have_passed_the_retention() {
    let plan = Plan::new().zones(1, 1).linger(secs(0)).tune(|tuning| tuning.ledger.age_ms = 1000);
    let mut cluster = Cluster::<Lab>::new(plan);
    let client = cluster.join(1, "10,10");
    run_command(&mut cluster, client, Act::Record(1, 0));
    cluster.client_mut(client).leave();
    cluster.run(secs(5));
    assert_eq!(numbers(&mut cluster), [1]);
    cluster.run(secs(60));
    assert_eq!(entries(&mut cluster), []);
}
