//! Large records that are written as diffs: what every store must do, and what they cost on Redis.

use std::collections::VecDeque;

use bytes::Bytes;
use zoneweave::internal::Epoch;
use zoneweave::{Rng, State, codec};
use zoneweave_store::CommitResult::{Fenced, Stored};
use zoneweave_store::{Commit, Era, Guard, Request, Response, Stamp, StoreError, Tier};
use zoneweave_tests::RedisServer;

use crate::cases::{Case, cases};
use crate::subject::*;

pub const DIFF_CASES: &[Case] =
    cases![edited_records_read_back_whole, a_wrong_previous_version_or_a_repeat_changes_nothing,];

/// As long as the key of a named entity.
pub const NAME: &str = "named:4294967295.4294967295.18446744073709551615";

pub fn noise(rng: &mut Rng, len: usize) -> Vec<u8> {
    (0..len).map(|_| rng.bits() as u8).collect()
}

/// Writes a record in these tiers, with what it is believed to have been.
pub fn rewrite(tiers: &[Tier], number: u64, old: &[u8], new: Option<&[u8]>) -> Commit {
    let (old, new) = (Bytes::copy_from_slice(old), new.map(Bytes::copy_from_slice));
    let writes = tiers.iter().map(|tier| (*tier, NAME.into(), new.clone())).collect();
    let previous = tiers.iter().map(|tier| ((*tier, NAME.into()), old.clone())).collect();
    Commit { previous, ..Commit::new(ZONE, Epoch(1), number, writes) }
}

pub const BOTH: &[Tier] = &[Tier::Cold, Tier::Live];

#[track_caller]
pub fn assert_holds(store: &mut dyn Subject, record: Option<&[u8]>) {
    let record = record.map(Bytes::copy_from_slice);
    let all = Vec::from_iter(record.clone().map(|record| (NAME.to_owned(), record)));
    assert!(store.load(ZONE).records == all && store.scan_cold(ZONE) == all);
    assert!(store.read_cold(&["absent", NAME]) == [None, record]);
}

fn edited_records_read_back_whole(store: &mut dyn Subject) {
    let (rng, mut record) = (&mut Rng::new(1), Vec::new());
    store.acquire(ZONE, "a", LONG_MS);
    // It grows from nothing, stays level while its diffs mount up, and shrinks to nothing.
    for number in 1..=60 {
        let (old, (removed, added)) =
            (record.clone(), [(0, 200), (600, 600), (200, 0)][(number as usize - 1) / 20]);
        let at = rng.below((record.len() - removed) as u32 + 1) as usize;
        record.splice(at..at + removed, noise(rng, added));
        assert_eq!(store.store(rewrite(BOTH, number, &old, Some(&record))), Stored);
        assert_holds(store, Some(&record));
    }
}

fn a_wrong_previous_version_or_a_repeat_changes_nothing(store: &mut dyn Subject) {
    let first = noise(&mut Rng::new(2), 4000);
    let [second, third, other] = [1, 2, 3].map(|byte| [&[byte], &first[..], &[byte]].concat());
    store.acquire(ZONE, "a", LONG_MS);
    store.store(rewrite(BOTH, 1, &other, Some(&first)));
    for _ in 0..2 {
        assert_eq!(store.store(rewrite(BOTH, 2, &first, Some(&second))), Stored);
    }
    let stale = Commit { epoch: Epoch(2), ..rewrite(BOTH, 3, &second, Some(&other)) };
    assert_eq!(store.store(stale), Fenced);
    assert_holds(store, Some(&second));

    // Only the cold record's previous version is wrong.
    let mut commit = rewrite(BOTH, 3, &second, Some(&third));
    commit.previous.insert((Tier::Cold, NAME.into()), third[..3000].to_vec().into());
    store.store(commit);
    assert_holds(store, Some(&third));
    store.store(rewrite(BOTH, 4, &third, None));
    assert_holds(store, None);
    store.store(rewrite(BOTH, 5, &third, Some(&other)));
    assert_holds(store, Some(&other));
}

fn cold_key() -> String {
    format!("zw:{{zone:{}}}:cold", ZONE.0)
}

/// Commits a cold record and then versions of it that each differ by a byte. Returns the last.
fn edit(store: &mut dyn Subject, numbers: std::ops::RangeInclusive<u64>, len: usize) -> Vec<u8> {
    let version = |number: u64| {
        let mut record = noise(&mut Rng::new(3), len);
        record[..8].copy_from_slice(&number.to_be_bytes());
        record
    };
    for number in numbers.clone() {
        let commit = rewrite(&[Tier::Cold], number, &version(number - 1), Some(&version(number)));
        assert_eq!(store.store(commit), Stored);
    }
    version(*numbers.end())
}

#[test]
fn a_chain_is_bounded_whoever_writes_it_and_goes_with_its_record() {
    let redis = RedisServer::start_with("appendfsync no");
    let fields = || redis.query::<usize>(&["HLEN", &cold_key()]);
    let mut memory = Memory::new();
    memory.acquire(ZONE, "a", LONG_MS);
    Real::redis(&redis.url(), 0).acquire(ZONE, "a", LONG_MS);
    // The record, its header and 1,000 diffs; and then a record that was written whole, and a diff.
    for (numbers, expected) in [(1..=1001, 1002), (1002..=1003, 3)] {
        let store = &mut Real::redis(&redis.url(), 0);
        let last = Some(edit(store, numbers.clone(), 10_000).into());
        edit(&mut memory, numbers, 10_000);
        assert!(store.read_cold(&[NAME])[0] == last && memory.read_cold(&[NAME])[0] == last);
        // The memory store also has the zone's lease and fence.
        assert_eq!((fields(), memory.rows() - 2), (expected, expected));
    }
    let delete = || rewrite(&[Tier::Cold], 1004, &[], None);
    Real::redis(&redis.url(), 0).store(delete());
    memory.store(delete());
    assert_eq!((fields(), memory.rows() - 2), (0, 0));
}

#[test]
fn a_damaged_or_missing_part_of_a_chain_is_an_error() {
    let redis = RedisServer::start();
    let store = &mut Real::redis(&redis.url(), 0);
    let damages =
        ["'HDEL', KEYS[1], field", "'HSET', KEYS[1], field, 'x'", "'HSET', KEYS[1], field, ''"];
    let parts = ["", "\\2550:", "\\2551:", "\\2553:"];
    for (damage, part) in damages.into_iter().flat_map(|damage| parts.map(|part| (damage, part))) {
        redis.query::<()>(&["FLUSHALL"]);
        store.acquire(ZONE, "a", LONG_MS);
        edit(store, 1..=4, 2000);
        let script = format!("local field = '{part}{NAME}' redis.call({damage})");
        redis.query::<()>(&["EVAL", &script, "1", &cold_key()]);
        for request in [Request::ReadCold(ZONE, vec![NAME.into()]), Request::ScanCold(ZONE)] {
            let answer = store.call(request);
            let named = matches!(&answer, Err(StoreError::Unreadable(why)) if why.contains(NAME));
            assert!(named, "{script}: {answer:?}");
        }
        // The remedy in docs/repair.md.
        let remedy = format!("redis.call('HDEL', KEYS[1], '\\2550:{NAME}', '\\2551:{NAME}')");
        redis.query::<()>(&["EVAL", &remedy, "1", &cold_key()]);
        assert!(store.scan_cold(ZONE).len() == 1 || part.is_empty());
    }
}

#[test]
fn a_scan_that_races_with_commits_gives_whole_records() {
    let redis = RedisServer::start_with("appendfsync no");
    let store = &mut Real::redis(&redis.url(), 0);
    store.acquire(ZONE, "a", LONG_MS);
    // Enough other records that a scan takes several steps.
    store.commit(1, 1, &Vec::from_iter((0..2000).map(|n| cold(&n.to_string(), b""))));
    let first = edit(store, 2..=2, 1100);
    std::thread::scope(|scope| {
        let writer = scope.spawn(|| edit(&mut Real::redis(&redis.url(), 0), 3..=500, 1100));
        let mut scans = 0;
        while scans == 0 || !writer.is_finished() {
            let (name, record) = store.scan_cold(ZONE).pop().unwrap();
            assert!(name == NAME && record[8..] == first[8..]);
            scans += 1;
        }
    });
}

#[derive(Clone, Debug, Default, PartialEq, State)]
struct Item {
    id: u64,
    kind: String,
    count: u32,
}

/// What goes to Redis, and into its append-only file, for each commit of a collection of 5,000 items
/// that `change` edits. The commits are guarded and have a head record, as a zone's do. It measures
/// from one whole write up to and including the next.
fn bytes_per_commit(edits: usize, change: fn(&mut VecDeque<Vec<u8>>, usize, Vec<u8>)) -> [u64; 2] {
    let redis = RedisServer::start_with("appendfsync no");
    let store = &mut Real::redis(&redis.url(), 0);
    let (era, rng) = (Era { id: u64::MAX, keyed: true }, &mut Rng::new(4));
    store.create_world(b"shape");
    store.call(Request::BeginEra { world: "shape".into(), old: None, new: era }).unwrap();
    store.acquire(ZONE, "a", LONG_MS);
    let item = |rng: &mut Rng| {
        codec::to_save(&Item { id: rng.bits(), kind: "sword".into(), count: rng.below(1000) })
    };
    let mut items = VecDeque::from_iter((0..5000).map(|_| item(rng)));
    let counters = || {
        let info: redis::InfoDict = redis.query(&["INFO", "everything"]);
        ["total_net_input_bytes", "aof_current_size"].map(|name| info.get::<u64>(name).unwrap())
    };
    let (mut old, mut start, mut last) = (Vec::new(), [0; 2], 0);
    for number in 1.. {
        for _ in 0..edits {
            change(&mut items, rng.below(4000) as usize, item(rng));
        }
        let new = items.make_contiguous().concat();
        let mut commit = rewrite(&[Tier::Cold], number, &old, Some(&new));
        commit.writes.push(live("head", &[1; 24]));
        let after = Vec::from_iter((number > 1).then_some(Stamp { writer: u64::MAX, serial: 1 }));
        let guard = Guard { era, writer: u64::MAX, after };
        let answer = store.call(Request::Guarded(guard, Box::new(Request::Commit(commit))));
        assert!(
            matches!(answer, Ok(Response::Guarded(_, it)) if *it == Response::Committed(Stored))
        );
        (old, last) = (new, number);
        if number == 1 {
            start = counters();
        } else if redis.query::<u32>(&["HLEN", &cold_key()]) == 2 {
            break;
        }
    }
    let end = counters();
    assert!(store.read_cold(&[NAME]) == [Some(old.into())]);
    [0, 1].map(|at| (end[at] - start[at]) / (last - 1))
}

#[test]
fn an_edit_each_tick_to_a_large_collection_costs_redis_under_3_kb_a_second() {
    type Change = fn(&mut VecDeque<Vec<u8>>, usize, Vec<u8>);
    let changes: [(&str, Change); 3] = [
        ("replace", |items, at, item| items[at] = item),
        ("insert or remove", |items, at, item| match items.len() % 2 {
            0 => items.insert(at, item),
            _ => _ = items.remove(at),
        }),
        ("rolling log", |items, _, item| {
            items.pop_front();
            items.push_back(item);
        }),
    ];
    for (name, change) in changes {
        // 30 ticks and two commits a second.
        let [sent, logged] = bytes_per_commit(15, change).map(|bytes| 2 * bytes);
        println!("{name}: {sent} B/s to Redis, {logged} B/s to its append-only file");
        assert!(sent < 3000 && logged < 3000, "{name}");
    }
    let [sent, logged] = bytes_per_commit(1, changes[0].1);
    println!("a commit for each edit: {sent} B to Redis, {logged} B to its append-only file");
    assert!(sent < 1000 && logged < 1000);
}
