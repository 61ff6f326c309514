//! What every store must do with the requests that go through pages.

use std::collections::BTreeSet;

use bytes::Bytes;
use zoneweave::internal::Epoch;
use zoneweave::{PlayerId, Rng, ZoneId};
use zoneweave_store::CommitResult::Stored;
use zoneweave_store::*;
use zoneweave_tests::{RedisCluster, RedisServer};

use crate::cases::{Case, cases};
use crate::diffs::{BOTH, assert_holds, noise, rewrite};
use crate::held_up::SlowProcess;
use crate::instances::house;
use crate::subject::*;

pub const SCAN_CASES: &[Case] = cases![
    records_and_players_are_read_in_bounded_pages,
    a_cursor_that_the_store_did_not_give_is_refused,
    compacting_changes_nothing_for_readers_or_the_writer,
];

/// Reads all pages of a request, and evaluates to their items, sorted and without repeats.
macro_rules! all_pages {
    ($store:expr, |$cursor:ident| $request:expr, $response:pat => $page:ident) => {{
        let (mut all, mut next) = (BTreeSet::new(), Some(String::new()));
        while let Some($cursor) = next {
            match $store.insist($request) {
                $response => {
                    all.extend($page.items);
                    next = $page.next;
                }
                other => panic!("{other:?}"),
            }
        }
        Vec::from_iter(all)
    }};
}

pub fn scan(cut: Option<Cut>, home: ZoneId, tier: Tier, cursor: &str) -> Request {
    Request::ScanRecords { cut, home, tier, cursor: cursor.into() }
}

pub fn records(
    store: &mut dyn Subject,
    cut: Option<Cut>,
    home: ZoneId,
    tier: Tier,
) -> Vec<(String, Bytes)> {
    all_pages!(store, |cursor| scan(cut, home, tier, &cursor), Response::RecordPage { page, .. } => page)
}

pub fn instances(store: &mut dyn Subject, cut: Option<Cut>) -> Vec<StoredInstance> {
    all_pages!(store, |cursor| Request::ScanInstances { cut, cursor }, Response::StoredInstances(page) => page)
}

pub fn bans(store: &mut dyn Subject, cut: Option<Cut>) -> Vec<(PlayerId, u64)> {
    all_pages!(store, |cursor| Request::ScanBans { cut, cursor }, Response::Bans(page) => page)
}

pub fn marks(store: &mut dyn Subject, cut: Option<Cut>) -> Vec<(ZoneId, LedgerMark)> {
    all_pages!(store, |cursor| Request::ScanLedgerMarks { cut, cursor }, Response::LedgerMarks(page) => page)
}

/// Each player's number and moves, and how many pages they took.
pub fn players(store: &mut dyn Subject, cut: Option<Cut>, limit: u32) -> (Vec<(u64, u64)>, usize) {
    let (mut all, mut pages, mut next) = (BTreeSet::new(), 0, Some(String::new()));
    while let Some(cursor) = next {
        let answer = store.call(Request::ScanPlayers { cut, cursor, limit });
        let Ok(Response::Players(page)) = answer else { panic!("{answer:?}") };
        all.extend(page.items.iter().map(|(player, place)| (player.0, place.moves)));
        (pages, next) = (pages + 1, page.next);
    }
    (Vec::from_iter(all), pages)
}

/// Reads the cold tier of [`ZONE`], and calls `between` after each page with the count so far.
pub fn cold_pages<S: Subject + ?Sized>(
    store: &mut S,
    cut: Option<Cut>,
    mut between: impl FnMut(&mut S, usize),
) -> Vec<(String, Bytes)> {
    let (mut all, mut pages, mut next) = (BTreeSet::new(), 0, Some(String::new()));
    while let Some(cursor) = next {
        let answer = store.insist(scan(cut, ZONE, Tier::Cold, &cursor));
        let Response::RecordPage { number: 1, page, .. } = answer else { panic!("{answer:?}") };
        assert!(page.items.len() < 200);
        all.extend(page.items);
        (pages, next) = (pages + 1, page.next);
        between(store, pages);
    }
    Vec::from_iter(all)
}

/// Gives [`ZONE`] so many cold records in its first commit, and returns them in order.
pub fn fill(store: &mut dyn Subject, count: usize) -> Vec<(String, Bytes)> {
    let writes = Vec::from_iter((0..count).map(|n| cold(&format!("é:{n:04}"), b"old")));
    store.acquire(ZONE, "a", LONG_MS);
    assert_eq!(store.commit(1, 1, &writes), Stored);
    writes.into_iter().map(|(_, name, value)| (name, value.unwrap())).collect()
}

pub fn compact(store: &mut dyn Subject, home: ZoneId) {
    let mut next = Some(String::new());
    while let Some(cursor) = next {
        let answer = store.call(Request::Compact { home, cursor });
        let Ok(Response::Compacted { next: after }) = answer else { panic!("{answer:?}") };
        next = after;
    }
}

fn records_and_players_are_read_in_bounded_pages(store: &mut dyn Subject) {
    let all = fill(store, 600);
    assert_eq!(cold_pages(store, None, |_, _| {}), all);
    assert_eq!(records(store, None, ZONE, Tier::Live), []);
    let page = Page { items: vec![], next: None };
    let never_leased = Response::RecordPage { epoch: Epoch(0), number: 0, page };
    assert_eq!(store.call(scan(None, OTHER_ZONE, Tier::Live, "")), Ok(never_leased));

    let all = Vec::from_iter((0..20).chain([u64::MAX]).map(|player| (player, player)));
    for &(player, moves) in &all {
        store.done(Request::Place(PlayerId(player), Place { zone: ZONE, moves }));
    }
    let (found, pages) = players(store, None, 5);
    assert!(found == all && pages >= 4, "{found:?} in {pages} pages");
}

fn a_cursor_that_the_store_did_not_give_is_refused(store: &mut dyn Subject) {
    for cursor in ["x", "ff", "aéb", "256.", "0.0-99999999999999999999-", "0.2-1-", "."] {
        let request = Request::ScanPlayers { cut: None, cursor: cursor.into(), limit: 1 };
        assert_eq!(store.call(request), Ok(Response::UnknownCursor), "{cursor}");
    }
}

fn compacting_changes_nothing_for_readers_or_the_writer(store: &mut dyn Subject) {
    let mut record = noise(&mut Rng::new(1), 4000);
    store.acquire(ZONE, "a", LONG_MS);
    for number in 1..=6 {
        let old = record.clone();
        record[number as usize * 100] ^= 1;
        assert_eq!(store.store(rewrite(BOTH, number, &old, Some(&record))), Stored);
        if number % 3 == 0 {
            compact(store, ZONE);
        }
        assert_holds(store, Some(&record));
        assert_eq!(records(store, None, ZONE, Tier::Live), store.load(ZONE).records);
    }
}

/// Gives both tiers a large record whose first version has a name and whose latest has not.
fn overwrite_a_name(store: &mut dyn Subject, zone: ZoneId, first_number: u64) {
    let latest = noise(&mut Rng::new(1), 4000);
    let first = [&b"Annabel"[..], &latest].concat();
    for (number, (old, new)) in (first_number..).zip([(&[][..], &first), (&first[..], &latest)]) {
        assert_eq!(store.store(Commit { zone, ..rewrite(BOTH, number, old, Some(new)) }), Stored);
    }
}

/// How many values in a Redis hold some text.
pub fn count_in_values(redis: &RedisServer, text: &str) -> usize {
    let keys: Vec<String> = redis.query(&["KEYS", "*"]);
    let hashes = keys.iter().filter(|key| !key.ends_with(":format") && !key.ends_with(":due"));
    let values = hashes.flat_map(|key| redis.query::<Vec<Vec<u8>>>(&["HVALS", key]));
    values.filter(|value| value.windows(text.len()).any(|part| part == text.as_bytes())).count()
}

#[test]
fn compacting_leaves_no_earlier_version_in_a_zone_or_a_resting_instance() {
    let redis = RedisServer::start();
    let store = &mut Real::redis(&redis.url(), 0);
    fill(store, 2000);
    let home = house(store);
    [ZONE, home].into_iter().for_each(|zone| overwrite_a_name(store, zone, 2));
    store.done(Request::RestInstance(home, Epoch(1)));
    assert_eq!(count_in_values(&redis, "Annabel"), 4);
    [ZONE, home].into_iter().for_each(|zone| compact(store, zone));
    assert_eq!(count_in_values(&redis, "Annabel"), 0);

    let memory = &mut Memory::new();
    memory.acquire(ZONE, "a", LONG_MS);
    overwrite_a_name(memory, ZONE, 1);
    let rows = memory.rows();
    compact(memory, ZONE);
    assert_eq!(memory.rows(), rows - 2);
}

#[test]
fn compacting_does_not_undo_a_commit_that_comes_between_its_steps() {
    let redis = RedisServer::start();
    let store = &mut Real::redis(&redis.url(), 0);
    let slow = SlowProcess::connect(&redis.url());
    let (mut record, mut number) = (noise(&mut Rng::new(1), 4000), 0);
    store.acquire(ZONE, "a", LONG_MS);
    let mut edit = |store: &mut Real| {
        let old = record.clone();
        number += 1;
        record[number as usize] ^= 1;
        assert_eq!(store.store(rewrite(BOTH, number, &old, Some(&record))), Stored);
        record.clone()
    };
    for steps in 0..=3 {
        edit(store);
        edit(store);
        let compaction = slow.start(Request::Compact { home: ZONE, cursor: String::new() }, steps);
        let latest = edit(store);
        assert!(matches!(compaction.finish(), Ok(Response::Compacted { .. })));
        assert_holds(store, Some(&latest));
    }
}

#[test]
fn a_scan_misses_nothing_when_redis_restarts_between_its_pages() {
    let mut redis = RedisServer::start();
    let store = &mut Real::redis(&redis.url(), 0);
    let all = fill(store, 2000);
    let found = cold_pages(store, None, |_, pages| {
        if pages == 8 {
            redis.restart();
        }
    });
    assert!(found == all, "{} of {}", found.len(), all.len());
}

#[test]
fn reading_a_whole_tier_misses_nothing_when_its_slot_moves_meanwhile() {
    let cluster = RedisCluster::start();
    let store = &mut Real::redis(&cluster.url(), 0);
    let all = fill(store, 2000);
    assert!(store.scan_cold(ZONE) == all);
    let slow = SlowProcess::connect(&cluster.url());
    let scan = slow.start(Request::ScanCold(ZONE), 1);
    cluster.reshard(3);
    let Ok(Response::Cold(found)) = scan.finish() else { panic!("no records") };
    assert!(found == all, "{} of {}", found.len(), all.len());
}

#[test]
fn a_scan_works_on_a_replica_and_reports_damage() {
    let master = RedisServer::start();
    let replica = master.start_replica("");
    let store = &mut Real::redis(&master.url(), 0);
    let all = fill(store, 300);
    let options = RedisOptions { read_only: true, ..RedisOptions::default() };
    let reader = &mut Real::new(connect(&replica.url(), options).unwrap());
    assert_eq!(records(reader, None, ZONE, Tier::Cold), all);
    assert_eq!((instances(reader, None), marks(reader, None)), (vec![], vec![]));

    overwrite_a_name(store, ZONE, 2);
    let key = |tier| format!("zw:{{zone:{}}}:{tier}", ZONE.0);
    master.query::<()>(&["HDEL", &key("live"), crate::diffs::NAME]);
    master.query::<()>(&["DEL", &key("cold")]);
    for (tier, cause) in [(Tier::Live, "damaged or incomplete"), (Tier::Cold, "lost the records")] {
        let answer = store.call(scan(None, ZONE, tier, ""));
        assert!(
            matches!(&answer, Err(StoreError::Unreadable(why)) if why.contains(cause)),
            "{answer:?}"
        );
    }
}

#[test]
fn a_directory_with_large_and_empty_parts_is_read_whole() {
    let redis = RedisServer::start();
    let store = &mut Real::redis(&redis.url(), 0);
    for (part, players) in [(5, 0..900), (6, 900..1000), (255, 1000..2000)] {
        let rows = players.flat_map(|player: u64| [player.to_string(), "0 7".into()]);
        let command = ["HSET".into(), format!("zw:{{dir:{part}}}:places")].into_iter().chain(rows);
        redis.query::<()>(&Vec::from_iter(Vec::from_iter(command).iter().map(String::as_str)));
    }
    let (found, pages) = players(store, None, 300);
    assert!(found == Vec::from_iter((0..2000).map(|player| (player, 7))) && pages >= 6, "{pages}");
}
