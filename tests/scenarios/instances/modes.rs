//! Rollback and lockstep on a bad link. With `--nocapture`, the tests print what they measure.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::Ordering::Relaxed;

use zoneweave::{Mode, PlayerId, Return, Rng, Tick};
use zoneweave_cluster::Count;
use zoneweave_sim::internals::*;
use zoneweave_testkit::{Cluster, Plan};

use super::*;
use crate::lab::{Input, Life, at, game_events, ms, walk};

const BAD_LINK: &str = "rtt=150ms,loss=20%";

/// Players who change direction five times a second, among entities that wander and emit.
fn melee(mode: Mode, link: &str, players: u64, entities: usize) -> (Cluster<Lab>, Vec<ClientId>) {
    let mut cluster = Cluster::<Lab>::new(Plan::new().link(link));
    let clients: Vec<_> = (1..=players).map(|player| cluster.join(player, "10,10")).collect();
    for (client, seed) in clients.iter().zip(0..) {
        go(&mut cluster, *client, Act::Enter(recipe("melee", 10, mode)));
        let (mut rng, mut input) = (Rng::new(seed), Input::default());
        cluster.script(*client, move |_| {
            if rng.chance(1, 6) {
                (input.x, input.y) = (rng.between(-1, 2) as i8, rng.between(-1, 2) as i8);
            }
            Input { pulse: rng.chance(1, 20), ..input }
        });
    }
    let bat = Act::Spawn(
        at(128, 128),
        Life::Transient,
        vec![Act::Every(15, vec![Act::Wander(200), Act::Count])],
    );
    for batch in vec![bat; entities].chunks(50) {
        cluster.command(clients[0], &Act::All(batch.to_vec()));
    }
    cluster.run(secs(2));
    (cluster, clients)
}

/// Runs on, and holds each hash that a client checks to the server's own. Gives each one's count.
fn compare_hashes(cluster: &mut Cluster<Lab>, clients: &[ClientId], seconds: u64) -> Vec<usize> {
    let (mut truth, mut checked) =
        (BTreeMap::<Tick, u64>::new(), vec![BTreeSet::new(); clients.len()]);
    let zone = cluster.instances()[0];
    _ = cluster.run_until(secs(seconds), |cluster| {
        let world = cluster.machine(zone).unwrap().1.world();
        truth.entry(world.tick()).or_insert_with(|| world.hash());
        for (client, checked) in clients.iter().zip(&mut checked) {
            let (tick, hash) = cluster.client(*client).checked().unwrap();
            if truth.first_key_value().is_some_and(|(first, _)| *first <= tick) {
                assert_eq!(truth.get(&tick), Some(&hash), "tick {tick}");
                checked.insert(tick);
            }
        }
        false
    });
    checked.iter().map(BTreeSet::len).collect()
}

#[test]
fn every_client_has_the_servers_hash_on_every_checked_tick() {
    for (mode, least) in [(Mode::Rollback, 200), (Mode::Lockstep, 60)] {
        let (mut cluster, mut clients) = melee(mode, BAD_LINK, 4, 12);
        let watcher = cluster.join(9, "10,10");
        go(&mut cluster, watcher, Act::Spectate("melee".into()));
        clients.push(watcher);
        let before = (cluster.total(|s| s.corrections), cluster.total(|s| s.inputs_sent));
        let checked = compare_hashes(&mut cluster, &clients, 20);
        let (corrections, inputs) = (
            cluster.total(|s| s.corrections) - before.0,
            cluster.total(|s| s.inputs_sent) - before.1,
        );
        println!(
            "{mode:?}: {checked:?} hashes checked, {corrections} corrections in {inputs} inputs"
        );
        assert!(checked.iter().all(|count| *count >= least));
        assert_eq!(cluster.total(|stats| stats.hash_mismatches), 0);
        // Rollback often guesses the other players' inputs wrongly, which does not count as a correction.
        assert!(corrections * 100 < inputs);
        assert_eq!(
            [clients[0], watcher].map(|client| cluster.client(client).others().count()),
            [15, 16]
        );
    }
}

#[test]
fn each_event_comes_once_and_in_order() {
    for mode in [Mode::Rollback, Mode::Lockstep] {
        let (mut cluster, clients) = melee(mode, BAD_LINK, 2, 1);
        cluster.run(secs(10));
        let counts = game_events(&cluster.events(clients[1]));
        assert!(
            counts.len() >= 20 && counts.iter().copied().eq(0..counts.len() as u32),
            "{counts:?}"
        );
    }
}

#[test]
fn a_lockstep_client_that_diverges_is_found_out_and_repaired() {
    let (mut cluster, clients) = melee(Mode::Lockstep, BAD_LINK, 3, 5);
    cluster.client(clients[0]).game().unwrap().skewed.store(true, Relaxed);
    cluster.run(ms(100));
    cluster.client(clients[0]).game().unwrap().skewed.store(false, Relaxed);
    cluster.run(secs(2));
    assert!(compare_hashes(&mut cluster, &clients, 5).iter().all(|count| *count >= 14));
    assert_eq!(
        Vec::from_iter(clients.iter().map(|id| cluster.client(*id).stats().hash_mismatches)),
        [1, 0, 0]
    );
}

#[test]
fn a_rollback_client_corrects_a_wrong_prediction_and_refuses_a_wrong_state() {
    let (mut cluster, clients) = melee(Mode::Rollback, BAD_LINK, 3, 5);
    let (ada, corrections) = (clients[0], cluster.client(clients[0]).stats().corrections);
    cluster.client(ada).game().unwrap().skewed.store(true, Relaxed);
    cluster.run(ms(500));
    cluster.client(ada).game().unwrap().skewed.store(false, Relaxed);
    assert!(cluster.client(ada).stats().corrections > corrections);

    // These bytes are within the state's own hash, so all else about it is right.
    let mut left = 3;
    cluster.tamper(ada, move |way, bytes| {
        let mut bytes = bytes.to_vec();
        if matches!(way, Way::Down) && bytes.len() > 40 && left > 0 {
            (bytes[17], left) = (!bytes[17], left - 1);
        }
        vec![(ms(0), bytes.into())]
    });
    walk(&mut cluster, ada, 0, 0);
    cluster.run(secs(3));
    assert!(cluster.client(ada).stats().hash_mismatches >= 1);
    assert!(compare_hashes(&mut cluster, &clients, 5).iter().all(|count| *count >= 45));
    let (me, (_, truth)) =
        (cluster.client(ada).me().unwrap(), cluster.entity(PlayerId(1)).unwrap());
    assert_eq!((&me.body, me.predicted), (truth.body(), truth.predicted()));
}

#[test]
fn a_rollback_client_gets_a_change_that_is_too_large_for_datagrams() {
    let (mut cluster, clients) = melee(Mode::Rollback, "rtt=20ms", 1, 0);
    cluster.command(clients[0], &Act::Bulk(70_000));
    let bulk = |cluster: &Cluster<Lab>| cluster.client(clients[0]).me().unwrap().private.bulk.len();
    assert!(cluster.run_until(secs(8), |cluster| bulk(cluster) == 70_000));
}

#[test]
fn rollback_draws_the_others_ahead_of_the_server_and_lockstep_behind_it() {
    for mode in [Mode::Rollback, Mode::Lockstep] {
        let (mut cluster, clients) = melee(mode, "rtt=150ms", 2, 0);
        walk(&mut cluster, clients[1], 1, 0);
        cluster.run(secs(2));
        let drawn = cluster.client(clients[0]).other(PlayerId(2).into()).unwrap().pos;
        let lead_mm = drawn.x - cluster.entity(PlayerId(2)).unwrap().1.body().pos.x;
        assert!(if mode == Mode::Rollback { lead_mm > 250 } else { lead_mm < -250 }, "{lead_mm}");
    }
}

#[test]
fn a_client_catches_up_after_a_short_outage_a_long_one_and_a_new_login() {
    for mode in [Mode::Rollback, Mode::Lockstep] {
        let (mut cluster, mut clients) = melee(mode, BAD_LINK, 3, 5);
        cluster.cut_link(clients[0], secs(3));
        cluster.cut_link(clients[1], secs(6));
        cluster.kill_client(clients[2]);
        clients[2] = cluster.join(3, "10,10");
        cluster.run(secs(10));
        assert!(compare_hashes(&mut cluster, &clients, 4).iter().all(|count| *count >= 10));
        let resumes = |id: ClientId| {
            (cluster.client(id).stats().resumes_delta, cluster.client(id).stats().resumes_full)
        };
        assert_eq!([resumes(clients[0]), resumes(clients[1])], [(1, 0), (0, 1)], "{mode:?}");
        assert_eq!(cluster.client(clients[2]).visit().unwrap().slot, Some(2));
        assert!(clients.iter().all(|id| cluster.client(*id).others().count() == 7));
        assert_eq!(cluster.total(|stats| stats.hash_mismatches), 0);
    }
}

#[test]
fn spectators_go_home_with_the_last_player_and_state_sync_has_none() {
    for mode in MODES {
        let (mut cluster, clients) = melee(mode, "rtt=20ms", 1, 0);
        let (watcher, watch) = (cluster.join(9, "10,10"), Act::Spectate("melee".into()));
        if mode == Mode::State {
            cluster.command(watcher, &watch);
            assert_eq!(returned(&mut cluster, watcher), Return::Unavailable);
        } else {
            go(&mut cluster, watcher, watch);
            cluster.command(clients[0], &Act::Leave);
            assert_eq!(returned(&mut cluster, watcher), Return::Left);
            assert_all_closed(&mut cluster);
        }
    }
}

#[test]
fn lockstep_traffic_is_small_and_does_not_grow_with_the_entities() {
    let rates = [0, 300].map(|entities| {
        let (mut cluster, clients) = melee(Mode::Lockstep, BAD_LINK, 10, entities);
        cluster.run(secs(2));
        let bytes = |cluster: &Cluster<Lab>| {
            let stats = clients.iter().map(|id| cluster.client(*id).stats());
            (
                cluster.count(Count::SnapshotByte),
                Vec::from_iter(stats.map(|s| s.bytes_down + s.bytes_up)),
            )
        };
        let before = bytes(&cluster);
        cluster.run(secs(10));
        let after = bytes(&cluster);
        let worst = after
            .1
            .iter()
            .zip(before.1)
            .map(|(after, before)| (after - before) / 10)
            .max()
            .unwrap();
        let sent = (after.0 - before.0) / 100;
        println!(
            "{entities} entities: {sent} B/s made for a client, {worst} B/s at most up and down"
        );
        assert_eq!(
            (cluster.client(clients[9]).others().count(), cluster.total(|s| s.hash_mismatches)),
            (entities + 9, 0)
        );
        assert!(sent < 5000 && worst < 5000);
        sent
    });
    assert!(rates[1] * 100 < rates[0] * 110, "{rates:?}");
}
