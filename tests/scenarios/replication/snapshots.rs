//! A client ends up with the server's truth when counters wrap, and when snapshots are lost,
//! swapped or replayed.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use zoneweave::{EntityId, PlayerId, Tick, Vec3};
use zoneweave_cluster::Count;
use zoneweave_sim::internals::*;
use zoneweave_testkit::{ClientId, Cluster, Plan};
use zoneweave_wire::InputPacket;

use crate::lab::tap::{Capture, encode, header, pass, server_tick, step_until, tap};
use crate::lab::{Act, Lab, Life, Public, Told, at, ms, secs, spawn, story, walk};

/// A watcher, and the player through whom the test sends commands.
fn two_players(plan: Plan) -> (Cluster<Lab>, ClientId, ClientId) {
    let mut cluster = Cluster::new(plan);
    let (watcher, director) = (cluster.join(1, "20,20"), cluster.join(2, "250,20"));
    (cluster, watcher, director)
}

fn tell(cluster: &mut Cluster<Lab>, director: ClientId, id: EntityId, acts: Vec<Act>) {
    cluster.client_mut(director).command(&Act::Tell(id, Box::new(Act::All(acts)))).unwrap();
}

fn seen(cluster: &Cluster<Lab>, watcher: ClientId, id: EntityId) -> Option<&Public> {
    cluster.client(watcher).other(id).map(|other| other.public)
}

fn health(cluster: &Cluster<Lab>, id: EntityId) -> i32 {
    cluster.entity(id).unwrap().1.public().health
}

fn replay_all(capture: &Capture, delay: Duration) -> Vec<(Duration, bytes::Bytes)> {
    capture.borrow().iter().map(|bytes| (delay, bytes.clone())).collect()
}

#[test]
fn a_change_after_70_000_still_ticks_and_two_wraps_is_seen_at_once() {
    let first = Tick((1 << 32) - 135);
    let mut cluster = Cluster::<Lab>::new(Plan::new().first_tick(first.0).link("rtt=150ms"));
    let watcher = cluster.join(1, "20,20");
    let capture = tap(&mut cluster, watcher, ms(0), |_, bytes| pass(bytes));
    let id = spawn(&mut cluster, watcher, at(25, 20), Life::Durable, vec![]);
    cluster.run(secs(70_000 / 30 + 1));

    tell(&mut cluster, watcher, id, vec![Act::SetHealth(40)]);
    step_until(&mut cluster, |cluster| health(cluster, id) == 40);
    let changed = cluster.now();
    step_until(&mut cluster, |cluster| seen(cluster, watcher, id).unwrap().health == 40);
    assert!(cluster.now() - changed <= ms(150 + 34), "{:?}", cluster.now() - changed);

    let headers: Vec<_> = capture.borrow().iter().map(|bytes| header(bytes, first)).collect();
    let wraps = headers.windows(2).filter(|pair| pair[1].number < pair[0].number).count();
    assert!(wraps == 2 && headers[0].number > u16::MAX - 110, "{wraps} from {:?}", headers[0]);
    assert!(headers[0].tick.0 < 1 << 32 && headers.iter().all(|header| header.view == 0));
    assert_eq!(cluster.total(|stats| stats.hash_mismatches + stats.corrections), 0);
}

#[test]
fn the_view_number_wraps_unnoticed() {
    let (mut cluster, watcher, director) = two_players(Plan::new());
    let id = spawn(&mut cluster, director, at(25, 20), Life::Durable, vec![]);
    let (near, last_view) = (server_tick(&cluster), Rc::new(Cell::new(0)));
    let (noted, mut resets) = (last_view.clone(), 0u32);
    cluster.tamper(watcher, move |way, bytes| {
        if way == Way::Down {
            noted.set(header(&bytes, near).view);
            return pass(bytes);
        }
        let mut packet = InputPacket::decode(&bytes).unwrap();
        if let Some(ack) = packet.ack.as_mut().filter(|a| resets < 300 && a.view == resets as u8) {
            (ack.reset, resets) = (true, resets + 1);
        }
        pass(encode(&packet))
    });
    walk(&mut cluster, watcher, 0, 1);
    cluster.run(secs(5));
    walk(&mut cluster, watcher, 0, 0);
    assert!(cluster.run_until(secs(60), |cluster| cluster.count(Count::ViewReset) == 300));

    tell(&mut cluster, director, id, vec![Act::SetHealth(40)]);
    cluster.run(ms(300));
    assert_eq!(last_view.get(), (300 % 256) as u8);
    assert_eq!(seen(&cluster, watcher, id).unwrap().health, 40);
    assert_eq!(story(&mut cluster, watcher, id), [Told::Entered]);
    assert_eq!(cluster.total(|stats| stats.hash_mismatches + stats.corrections), 0);
}

#[test]
fn a_list_that_grew_out_of_view_is_exact_despite_late_acks_and_replays() {
    // The shorter absence ends before the server has heard that the client knows of it.
    for absence in [ms(300), secs(2)] {
        let (mut cluster, watcher, director) = two_players(Plan::new());
        let first_visit = tap(&mut cluster, watcher, ms(500), |_, bytes| pass(bytes));
        cluster.run(secs(2));
        let id = spawn(&mut cluster, director, at(25, 20), Life::Durable, vec![Act::Push(1)]);
        cluster.run(secs(1));
        assert_eq!(seen(&cluster, watcher, id).unwrap().list, [1]);

        let mut old = first_visit.take().into_iter().rev().cycle();
        let replaying = move |_, bytes| vec![(ms(0), bytes), (ms(5), old.next().unwrap())];
        tap(&mut cluster, watcher, ms(500), replaying);
        tell(&mut cluster, director, id, vec![Act::Teleport(at(200, 200))]);
        cluster.run(ms(50));
        tell(&mut cluster, director, id, vec![Act::Push(2), Act::Push(3)]);
        cluster.run(absence);
        assert_eq!(seen(&cluster, watcher, id), None);
        tell(&mut cluster, director, id, vec![Act::Teleport(at(25, 20))]);
        cluster.run(ms(200));
        tell(&mut cluster, director, id, vec![Act::Push(4)]);
        cluster.run(secs(4));

        assert_eq!(seen(&cluster, watcher, id).unwrap().list, [1, 2, 3, 4]);
        assert_eq!(story(&mut cluster, watcher, id), [Told::Entered, Told::Left, Told::Entered]);
        assert_eq!(cluster.total(|stats| stats.hash_mismatches), 0);
    }
}

#[test]
fn a_lost_change_of_health_arrives_though_only_the_position_changes_after() {
    let (mut cluster, watcher, director) = two_players(Plan::new());
    let id = spawn(&mut cluster, director, at(25, 20), Life::Durable, vec![]);
    cluster.run(secs(1));
    let wander = Act::Every(1, vec![Act::Wander(100)]);
    tell(&mut cluster, director, id, vec![Act::SetHealth(40), wander]);
    step_until(&mut cluster, |cluster| health(cluster, id) == 40);
    let changed = server_tick(&cluster);
    let capture = tap(&mut cluster, watcher, ms(0), |index, bytes| match index {
        0 => vec![],
        1 => vec![(ms(60), bytes)],
        _ => pass(bytes),
    });
    cluster.run(ms(100));
    tell(&mut cluster, director, id, vec![Act::Every(0, vec![]), Act::SetVel(Vec3::ZERO)]);
    cluster.run(secs(1));

    assert_eq!(header(&capture.borrow()[0], changed).tick, changed);
    let truth = *cluster.entity(id).unwrap().1.body();
    assert!(truth.pos != at(25, 20) && truth.vel == Vec3::ZERO);
    let drawn = cluster.client(watcher).other(id).unwrap();
    assert_eq!((drawn.public.health, drawn.pos), (40, truth.pos));
    assert_eq!(cluster.total(|stats| stats.hash_mismatches), 0);
}

#[test]
fn a_player_who_logs_out_leaves_once_despite_lost_removals_and_old_snapshots() {
    let mut cluster = Cluster::<Lab>::new(Plan::new().linger(ms(300)));
    let watcher = cluster.join(1, "20,20");
    let with_them = tap(&mut cluster, watcher, ms(0), |_, bytes| pass(bytes));
    let (leaver, id) = (cluster.join(2, "25,20"), EntityId::from(PlayerId(2)));
    cluster.run(ms(300));
    cluster.client_mut(leaver).leave();
    step_until(&mut cluster, |cluster| cluster.entity(id).is_none());
    let removed = server_tick(&cluster);
    let capture = tap(&mut cluster, watcher, ms(0), move |index, bytes| match index {
        0 | 1 => vec![],
        2 => replay_all(&with_them, ms(0)),
        3 | 30 => [pass(bytes), replay_all(&with_them, ms(5))].concat(),
        _ => pass(bytes),
    });
    cluster.run(ms(95));
    assert!(seen(&cluster, watcher, id).is_some(), "a removal got through");
    cluster.run(secs(10));

    assert_eq!(header(&capture.borrow()[0], removed).tick, removed);
    assert_eq!(story(&mut cluster, watcher, id), [Told::Entered, Told::Left]);
    assert_eq!(seen(&cluster, watcher, id), None);
    assert_eq!(cluster.total(|stats| stats.hash_mismatches), 0);
}

#[test]
fn a_damaged_snapshot_is_counted_and_the_view_starts_over_without_a_flicker() {
    let (mut cluster, watcher, director) = two_players(Plan::new());
    let id = spawn(&mut cluster, director, at(25, 20), Life::Durable, vec![]);
    cluster.run(secs(1));
    tap(&mut cluster, watcher, ms(0), |index, bytes| {
        let mut bytes = bytes.to_vec();
        let in_hash = bytes.len() - 2;
        bytes[in_hash] ^= u8::from(index == 0);
        pass(bytes.into())
    });
    tell(&mut cluster, director, id, vec![Act::SetHealth(40)]);
    cluster.run(secs(1));

    assert_eq!(cluster.client(watcher).stats().hash_mismatches, 1);
    assert_eq!(cluster.count(Count::ViewReset), 1);
    assert_eq!(seen(&cluster, watcher, id).unwrap().health, 40);
    assert_eq!(story(&mut cluster, watcher, id), [Told::Entered]);
}
