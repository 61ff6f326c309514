//! Zones that are slow to save or to load still move.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use zoneweave::{EntityId, ZoneId};
use zoneweave_cluster::Count;
use zoneweave_proto::admin_request::Kind;
use zoneweave_sim::internals::*;
use zoneweave_store::{Request, StoreError};
use zoneweave_testkit::{Cluster, ProcessId};

use super::puppet::*;

fn host(stage: &Stage, zone: ZoneId) -> ProcessId {
    stage.node_of(zone).unwrap()
}

fn move_west_to_the_other_node(stage: &mut Stage) -> ProcessId {
    let target = host(stage, EAST);
    stage.admin(WEST, None, Kind::MoveTo(target.address()));
    target
}

#[test]
fn a_move_writes_only_what_is_dirty_and_carries_everything() {
    let mut stage = Cluster::new(two_zones());
    let client = join(&mut stage, 1, 100);
    for _ in 0..3 {
        stage.command(client, &Act::All(vec![Act::Spawn(10, Look::default()); 100]));
    }
    let busy = stage.command(client, &Act::Spawn(100, Look::default())).unwrap();
    stage.command(client, &send(busy, Act::Habit(vec![Act::Note(1)])));
    stage.run(secs(1));
    let ids =
        |stage: &Stage| -> Vec<EntityId> { stage.entities().iter().map(|e| e.1.id()).collect() };
    let (before, written) = (ids(&stage), Rc::new(RefCell::new(BTreeSet::new())));
    let keys = written.clone();
    stage.hook_store(move |store, now_us, request| {
        if let Request::Commit(commit) = &request {
            keys.borrow_mut().extend(commit.writes.iter().map(|(_, key, _)| key.clone()));
        }
        store.apply(now_us, request)
    });
    let target = move_west_to_the_other_node(&mut stage);
    stage.run(secs(2));

    assert_eq!((host(&stage, WEST), before.len(), ids(&stage)), (target, 302, before));
    assert_eq!(written.borrow().len(), 3, "the head, the player and the busy one: {written:?}");
    let notes = stored(&mut stage, busy).notes;
    assert!(notes.windows(2).all(|pair| pair[1].1 - pair[0].1 <= 34), "a tick is lost: {notes:?}");
}

#[test]
fn a_zone_moves_however_long_its_commits_take() {
    for commit_s in [2, 9] {
        let mut stage = Cluster::new(two_zones());
        let client = join(&mut stage, 1, 100);
        stage.command(client, &Act::Habit(vec![Act::Stir]));
        let is_commit = |request: &Request| matches!(request, Request::Commit(_));
        stage.slow_store(move |request| secs(if is_commit(request) { commit_s } else { 0 }));
        let target = move_west_to_the_other_node(&mut stage);
        assert!(stage.run_until(secs(2 * commit_s + 1), |s| s.node_of(WEST) == Some(target)));
        assert_eq!((stage.count(Count::ZoneFenced), stage.audit().is_clean()), (0, true));
    }
}

#[test]
fn a_zone_moves_although_each_commit_times_out_once() {
    let mut stage = Cluster::new(two_zones());
    join(&mut stage, 1, 100);
    let mut tried = BTreeSet::new();
    stage.slow_store(|request| secs(matches!(request, Request::Commit(_)).into()));
    stage.hook_store(move |store, now_us, request| {
        let first = matches!(&request, Request::Commit(c) if tried.insert((c.zone, c.number)));
        let answer = store.apply(now_us, request);
        if first { Err(StoreError::Unavailable("timed out".into())) } else { answer }
    });
    let target = move_west_to_the_other_node(&mut stage);
    assert!(stage.run_until(secs(10), |stage| stage.node_of(WEST) == Some(target)));
}

#[test]
fn a_zone_plays_on_while_the_store_fails_its_last_commit() {
    for (timeout_ms, most_stall_ms) in [(0, 100), (1000, 1100)] {
        let mut stage = Cluster::new(two_zones());
        let (client, old) = (join(&mut stage, 1, 100), host(&stage, WEST));
        stage.run(secs(2));
        let until_us = stage.copy_store().1 + 20_000_000;
        stage.slow_store(move |r| ms(if matches!(r, Request::Commit(_)) { timeout_ms } else { 0 }));
        stage.hook_store(move |store, now_us, request| match request {
            Request::Commit(_) if now_us < until_us => Err(StoreError::Unavailable("no".into())),
            _ => store.apply(now_us, request),
        });
        let target = move_west_to_the_other_node(&mut stage);
        stage.run(secs(19));
        let stall = stage.client(client).stats().longest_stall;
        assert!(host(&stage, WEST) == old && stall < ms(most_stall_ms), "{stall:?}");
        assert!(stage.run_until(secs(5), |stage| stage.node_of(WEST) == Some(target)));
    }
}

#[test]
fn a_zone_that_is_slow_to_stop_or_to_load_moves_once_and_holds_up_no_other() {
    let slow_commit = |request: &Request| matches!(request, Request::Commit(c) if c.zone == WEST);
    let slow_load = |request: &Request| *request == Request::Load(WEST);
    let cases: [fn(&Request) -> bool; 2] = [slow_commit, slow_load];
    for is_slow in cases {
        let mut stage = Cluster::<Puppet>::new(two_zones().zones(8, 1));
        let old = host(&stage, WEST);
        stage.slow_store(move |request| secs(if is_slow(request) { 20 } else { 0 }));
        stage.drain(old);
        stage.run(secs(1));
        let new = stage.add_node();
        let zones = stage.world().layout();
        let has_some = |stage: &mut Stage| zones.zones().any(|z| stage.node_of(z) == Some(new));
        assert!(stage.run_until(secs(5), has_some));

        assert!(stage.run_until(secs(20), |s| s.node_of(WEST).is_some_and(|node| node != old)));
        let target = host(&stage, WEST);
        assert!(!stage.run_until(secs(90), |stage| stage.node_of(WEST) != Some(target)));
        assert_eq!(stage.count(Count::ZoneFenced), 0);
    }
}
