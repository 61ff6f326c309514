//! A client beside more than its link can carry. With `--nocapture`, the tests print what they measure.

use std::time::Duration;

use zoneweave::{Game, Instance, Login, Mode, PlayerId};
use zoneweave_arena::Arena;
use zoneweave_client::Status;
use zoneweave_testkit::{ClientId, Cluster, Plan};

use crate::lab::{Act, Lab, Life, Told, at, game_events, ms, secs, spawn, story};

const SLOW_LINK: &str = "rate=64kbit,rtt=50ms";

/// Runs on, and returns the 99th percentile of the age of a client's own state.
#[track_caller]
fn own_age<G: Game>(cluster: &mut Cluster<G>, client: ClientId, seconds: u64) -> Duration {
    let mut ages = Vec::new();
    for _ in 0..seconds * 30 {
        cluster.run(ms(33));
        ages.push(cluster.client(client).stats().own_age);
    }
    assert_eq!(cluster.client(client).status(), Status::Playing);
    assert_eq!(cluster.client(client).stats().hash_mismatches, 0);
    ages.sort();
    ages[ages.len() * 99 / 100]
}

fn join_slowly<G: Game>(cluster: &mut Cluster<G>, player: u64, data: &str) -> ClientId {
    let client = cluster.connect_as(&Login::new(PlayerId(player), "slow", data));
    cluster.set_link(client, SLOW_LINK);
    assert!(cluster.run_until(secs(5), |cluster| cluster.client(client).me().is_some()));
    client
}

/// Requires that a slow client's own state, replies and own events, and a quiet player's events, go on.
#[track_caller]
fn assert_goes_on(cluster: &mut Cluster<Lab>, [slow, quiet]: [ClientId; 2], label: &str) {
    let age = own_age(cluster, slow, 7);
    cluster.events(slow);
    let asked = cluster.now();
    cluster.client_mut(quiet).command(&Act::Emit(u32::MAX - 1)).unwrap();
    cluster.command(slow, &Act::Notify(u32::MAX));
    let took = cluster.now() - asked;
    cluster.run(ms(700));
    let mut heard = game_events(&cluster.events(slow));
    heard.retain(|event| *event >= u32::MAX - 1);
    println!("{label}: the own state is {age:?} old at p99, and a reply took {took:?}");
    assert!(age < ms(400) && took < ms(500), "{label}");
    assert_eq!(heard.len(), 2, "{label}: {heard:?}");
}

#[test]
fn a_client_at_64_kbit_plays_on_beside_120_fighters() {
    let mut cluster = Cluster::<Arena>::new(Plan::new().frame_rate(30).bots(120, "fight"));
    cluster.run(secs(2));
    let first = cluster.client(cluster.clients()[0]).me().unwrap().body.pos;
    let slow = join_slowly(&mut cluster, 1, &format!("at={},{}", first.x, first.y));
    let age = own_age(&mut cluster, slow, 12);
    let stats = cluster.client(slow).stats();
    println!("the own state is {age:?} old at p99: {stats:?}");
    assert!(age < ms(400) && stats.visible > 50);
}

#[test]
fn a_slow_client_goes_on_beside_any_kind_of_flood() {
    let npc = |acts| Act::Spawn(at(100, 100), Life::Transient, acts);
    let floods = [
        ("events", vec![Act::Count; 200]),
        ("broadcasts", vec![Act::CountAloud; 16]),
        ("spawns", vec![npc(vec![Act::Emit(1), Act::Every(5, vec![Act::Despawn])]); 50]),
        ("states", vec![npc(vec![Act::Swell(1000), Act::Every(60, vec![Act::Despawn])])]),
    ];
    for (label, flood) in floods {
        let mut cluster = Cluster::<Lab>::new(Plan::new().frame_rate(30));
        let [loud, quiet] = [1, 2].map(|player| cluster.join(player, "100,100"));
        let slow = join_slowly(&mut cluster, 3, "100,100");
        cluster.command(loud, &Act::Every(1, flood));
        assert_goes_on(&mut cluster, [slow, quiet], label);
    }
}

#[test]
fn a_slow_client_in_a_match_goes_on_beside_a_flood_of_events() {
    for mode in [Mode::State, Mode::Rollback, Mode::Lockstep] {
        let mut cluster = Cluster::<Lab>::new(Plan::new().frame_rate(30));
        let [loud, quiet] = [1, 2].map(|player| cluster.join(player, "100,100"));
        let slow = join_slowly(&mut cluster, 3, "100,100");
        cluster.command(loud, &Act::Every(1, vec![Act::CountAloud; 16]));
        cluster.run(secs(4));
        let mut recipe = Instance::new("duel", 3);
        recipe.mode = mode;
        for client in [slow, quiet, loud] {
            cluster.command(client, &Act::Enter(recipe.clone()));
            assert!(cluster.run_until(secs(5), |cluster| cluster.client(client).visit().is_some()));
        }
        cluster.command(loud, &Act::Every(1, vec![Act::Count; 100]));
        cluster.run(secs(3));
        assert_goes_on(&mut cluster, [slow, quiet], &format!("{mode:?}"));
    }
}

#[test]
fn a_huge_public_state_holds_up_no_smaller_one() {
    let mut cluster = Cluster::<Lab>::new(Plan::new());
    let [loud, quiet] = [1, 2].map(|player| cluster.join(player, "100,100"));
    let slow = join_slowly(&mut cluster, 3, "100,100");
    for _ in 0..3 {
        spawn(&mut cluster, loud, at(100, 100), Life::Transient, vec![Act::Swell(40_000)]);
    }
    cluster.command(quiet, &Act::Swell(200));
    let is_shown = |cluster: &mut Cluster<Lab>| {
        cluster.client(slow).other(PlayerId(2).into()).unwrap().public.list.len() == 200
    };
    assert!(cluster.run_until(secs(2), is_shown));
    assert_goes_on(&mut cluster, [slow, quiet], "huge states");
}

#[test]
fn events_that_wait_for_the_budget_still_play_before_their_entity_leaves() {
    let mut cluster = Cluster::<Lab>::new(Plan::new());
    let maker = cluster.join(1, "100,100");
    let slow = join_slowly(&mut cluster, 2, "100,100");
    let last_words = [vec![Act::Count; 500], vec![Act::Despawn]].concat();
    let id =
        spawn(&mut cluster, maker, at(100, 100), Life::Transient, vec![Act::Every(30, last_words)]);
    cluster.run(secs(5));
    let all = [Told::Entered].into_iter().chain((0..500).map(Told::Event)).chain([Told::Left]);
    assert_eq!(story(&mut cluster, slow, id), Vec::from_iter(all));
}
