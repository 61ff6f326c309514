//! What every store must do with a zone's due index.

use zoneweave::internal::Epoch;
use zoneweave_store::CommitResult::{Fenced, Gap, Stored};
use zoneweave_store::{Commit, CommitResult, MAX_DUE, RedisOptions, Request};
use zoneweave_tests::RedisServer;

use crate::cases::{Case, cases};
use crate::redis_setup::assert_refused;
use crate::subject::*;

pub const DUE_CASES: &[Case] = cases![
    the_due_index_is_read_by_tick_and_name,
    the_due_index_changes_only_with_a_stored_commit,
    far_ticks_are_exact_or_clamped,
    a_large_due_index_is_written_and_emptied,
];

fn set(
    store: &mut dyn Subject,
    epoch: u32,
    number: u64,
    due: &[(&str, Option<u64>)],
) -> CommitResult {
    let due = due.iter().map(|&(name, tick)| (name.into(), tick)).collect();
    let commit = Commit { due, ..Commit::new(ZONE, Epoch(epoch), number, vec![live("k", b"")]) };
    store.store(commit)
}

fn entries(entries: &[(u64, &str)]) -> Vec<(u64, String)> {
    entries.iter().map(|&(tick, name)| (tick, name.into())).collect()
}

fn the_due_index_is_read_by_tick_and_name(store: &mut dyn Subject) {
    assert_eq!(store.read_due(ZONE, 0, 9), []);
    store.acquire(ZONE, "a", LONG_MS);
    set(store, 1, 1, &[("b", Some(10)), ("é {x}", Some(10)), ("", Some(10)), ("z", Some(9))]);
    let all = entries(&[(9, "z"), (10, ""), (10, "b"), (10, "é {x}")]);
    assert_eq!(store.read_due(ZONE, 0, u32::MAX), all);
    assert_eq!(store.read_due(ZONE, 10, 2), all[1..3]);
    assert_eq!((store.read_due(ZONE, 11, 9), store.read_due(ZONE, 0, 0)), (vec![], vec![]));
    assert_eq!(store.read_due(OTHER_ZONE, 0, 9), []);

    set(store, 1, 2, &[("b", Some(0)), ("", None), ("absent", None), ("z", Some(9))]);
    assert_eq!(store.read_due(ZONE, 0, 9), entries(&[(0, "b"), (9, "z"), (10, "é {x}")]));
}

fn the_due_index_changes_only_with_a_stored_commit(store: &mut dyn Subject) {
    store.acquire(ZONE, "a", LONG_MS);
    assert_eq!(set(store, 1, 1, &[("a", Some(1))]), Stored);
    for (epoch, number, result) in [(1, 1, Stored), (2, 2, Fenced), (1, 3, Gap)] {
        assert_eq!(set(store, epoch, number, &[("a", None), ("b", Some(2))]), result);
    }
    assert_eq!(store.read_due(ZONE, 0, 9), entries(&[(1, "a")]));
}

fn far_ticks_are_exact_or_clamped(store: &mut dyn Subject) {
    store.acquire(ZONE, "a", LONG_MS);
    set(store, 1, 1, &[("a", Some(u64::MAX)), ("b", Some(MAX_DUE)), ("c", Some(MAX_DUE - 1))]);
    let all = entries(&[(MAX_DUE - 1, "c"), (MAX_DUE, "a"), (MAX_DUE, "b")]);
    assert_eq!(store.read_due(ZONE, 0, 9), all);
    assert_eq!(store.read_due(ZONE, MAX_DUE, 9), all[1..]);
    assert_eq!([MAX_DUE + 1, u64::MAX].map(|from| store.read_due(ZONE, from, 9).len()), [0, 0]);
}

fn a_large_due_index_is_written_and_emptied(store: &mut dyn Subject) {
    let all: Vec<_> = (0..4501).map(|tick| (tick, format!("n{tick}"))).collect();
    let due =
        |keep: bool| Vec::from_iter(all.iter().map(|(at, name)| (&**name, keep.then_some(*at))));
    store.acquire(ZONE, "a", LONG_MS);
    set(store, 1, 1, &due(true));
    assert!(store.read_due(ZONE, 0, u32::MAX) == all);
    set(store, 1, 2, &due(false));
    assert_eq!((set(store, 1, 3, &[]), store.read_due(ZONE, 0, 9)), (Stored, vec![]));
}

#[test]
fn a_lost_due_index_stops_commits_until_a_repair() {
    let redis = RedisServer::start();
    let store = &mut Real::redis(&redis.url(), 0);
    store.acquire(ZONE, "a", LONG_MS);
    set(store, 1, 1, &[("a", Some(1))]);
    redis.query::<()>(&["DEL", &format!("zw:{{zone:{}}}:due", ZONE.0)]);
    assert_eq!((set(store, 1, 2, &[]), set(store, 1, 2, &[("b", Some(2))])), (Gap, Gap));
    store.done(Request::RaiseEpoch(ZONE, Epoch(2)));
    assert_eq!(set(store, 2, 2, &[("a", Some(1))]), Stored);
}

#[test]
fn an_acl_without_sorted_sets_is_refused_with_what_it_lacks() {
    let redis = RedisServer::start();
    redis.add_documented_user("zoneweave", &["-@sortedset"]);
    let url = format!("redis://zoneweave:PASSWORD@{}", redis.address());
    assert_refused(&url, RedisOptions::default(), "lacks +zadd +zcard +zrange +zrem");
}
