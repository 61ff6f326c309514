//! What every store must do with the ledger.

use std::ops::RangeInclusive;

use bytes::Bytes;
use zoneweave::ZoneId;
use zoneweave::internal::{Epoch, ZoneIdExt};
use zoneweave_store::*;
use zoneweave_tests::RedisServer;

use crate::cases::{Case, cases};
use crate::held_up::SlowProcess;
use crate::instances::house;
use crate::scans::marks;
use crate::subject::*;

pub const LEDGER_CASES: &[Case] = cases![
    entries_are_appended_once_and_losses_are_noted,
    a_reader_goes_on_from_any_position_in_bounded_pages,
    retention_trims_by_age_and_by_size_and_readers_are_told,
    a_restored_shard_keeps_its_positions_and_knows_those_of_another_history,
    an_instance_keeps_its_mark_until_it_closes,
];

fn data(sequence: u64) -> Bytes {
    [&b" \xff\0"[..], &sequence.to_be_bytes()].concat().into()
}

/// What an entry of [`data`] counts for.
const SIZE: u64 = 11 + 128;

/// Keeps so many entries of [`data`] in each shard.
pub fn room_for(entries: u64) -> Retention {
    Retention { bytes: entries * SIZE * u64::from(LEDGER_SHARDS), ..Retention::default() }
}

/// Appends at a time in milliseconds that is the first entry's number.
pub fn appending(
    source: ZoneId,
    epoch: u32,
    numbers: RangeInclusive<u64>,
    retention: Retention,
) -> Request {
    let (epoch, first, entries) = (Epoch(epoch), *numbers.start(), numbers.map(data).collect());
    Request::AppendLedger { source, epoch, first, entries, now_us: first * 1000, retention }
}

pub fn append(
    store: &mut dyn Subject,
    source: ZoneId,
    epoch: u32,
    numbers: RangeInclusive<u64>,
) -> Option<u64> {
    match store.call(appending(source, epoch, numbers, Retention::default())) {
        Ok(Response::Appended(last)) => last,
        other => panic!("{other:?}"),
    }
}

/// Reads the shard of [`ZONE`].
pub fn read(
    store: &mut dyn Subject,
    cut: Option<Cut>,
    from: Option<Position>,
    limit: u32,
) -> Result<LedgerPage, LedgerError> {
    match store.call(Request::ReadLedger { cut, shard: ledger_shard(ZONE), from, limit }) {
        Ok(Response::Ledger(page)) => page,
        other => panic!("{other:?}"),
    }
}

fn kept(store: &mut dyn Subject) -> Vec<u64> {
    read(store, None, None, 1000).unwrap().entries.iter().map(|entry| entry.sequence).collect()
}

/// Another source with the shard of [`ZONE`].
fn neighbour() -> ZoneId {
    (0..).map(ZoneId).find(|zone| ledger_shard(*zone) == ledger_shard(ZONE)).unwrap()
}

fn entries_are_appended_once_and_losses_are_noted(store: &mut dyn Subject) {
    assert_eq!(read(store, None, Some(Position::default()), 9), Ok(LedgerPage::default()));
    for (source, epoch, numbers, last) in [
        (ZONE, 9, 1..=2, 2),
        (neighbour(), 1, 1..=1, 1),
        (ZONE, 9, 1..=3, 3),
        (ZONE, 9, 1..=2, 3),
        // The ledger has lost two entries.
        (ZONE, 9, 6..=6, 6),
        // The zone has lost commits, and gives out a number again.
        (ZONE, 10, 5..=5, 5),
        (ZONE, 9, 6..=7, 5),
    ] {
        assert_eq!(append(store, source, epoch, numbers), Some(last));
    }
    let expected = [
        (ZONE, 1, 0, 1),
        (ZONE, 2, 0, 1),
        (neighbour(), 1, 0, 1),
        (ZONE, 3, 0, 1),
        (ZONE, 6, 2, 6),
        (ZONE, 5, 0, 5),
    ];
    let expected = expected.map(|(source, sequence, missing, at_ms)| LedgerEntry {
        source,
        sequence,
        missing,
        at_us: at_ms * 1000,
        data: data(sequence),
    });
    let page = read(store, None, None, 9).unwrap();
    assert_eq!(page.entries, expected);
    assert_eq!(expected.iter().fold(Position::default(), Position::after), page.end);
}

fn a_reader_goes_on_from_any_position_in_bounded_pages(store: &mut dyn Subject) {
    append(store, ZONE, 1, 1..=1200);
    let entries = vec![Bytes::from(vec![b' '; 600_000]); 3];
    let (source, epoch, retention) = (ZONE, Epoch(1), Retention::default());
    let large = Request::AppendLedger { source, epoch, first: 1201, entries, now_us: 0, retention };
    assert_eq!(store.call(large), Ok(Response::Appended(Some(1203))));

    let mut at = Position::default();
    for (limit, count) in [(0, 0), (1, 1), (u32::MAX, 1000), (1000, 201), (1000, 1), (1000, 0)] {
        let page = read(store, None, Some(at), limit).unwrap();
        assert_eq!((page.start, page.entries.len(), page.end.index), (at, count, 1203));
        assert!((at.index + 1..).zip(&page.entries).all(|(n, entry)| entry.sequence == n));
        at = page.entries.iter().fold(at, Position::after);
    }
    for index in [1204, u64::MAX] {
        assert_eq!(read(store, None, Some(Position { index, ..at }), 1), Err(LedgerError::Lost));
    }
}

fn retention_trims_by_age_and_by_size_and_readers_are_told(store: &mut dyn Subject) {
    for numbers in [1..=2, 3..=3, 4..=5] {
        store.call(appending(ZONE, 1, numbers, room_for(3))).unwrap();
    }
    assert_eq!(kept(store), [3, 4, 5]);
    assert_eq!(read(store, None, Some(Position::default()), 1), Err(LedgerError::Trimmed));

    let (shard, retention) = (ledger_shard(ZONE), Retention { age_ms: 10, ..room_for(9999) });
    let trim = |now_ms: u64| Request::TrimLedger { shard, now_us: now_ms * 1000, retention };
    for (now_ms, left) in [(13, &[3, 4, 5][..]), (14, &[4, 5]), (15, &[])] {
        assert_eq!(store.call(trim(now_ms)), Ok(Response::Trimmed { more: false }));
        assert_eq!(kept(store), left);
    }
    // A reader who had read everything has missed nothing, and a repeat is still known.
    let end = read(store, None, None, 0).unwrap().end;
    append(store, ZONE, 1, 1..=2100);
    assert_eq!(read(store, None, Some(end), 1).unwrap().entries[0].sequence, 6);
    for more in [true, false] {
        assert_eq!(store.call(trim(99)), Ok(Response::Trimmed { more }));
    }
    assert_eq!(kept(store), [0; 0]);
}

fn a_restored_shard_keeps_its_positions_and_knows_those_of_another_history(
    store: &mut dyn Subject,
) {
    let old = &mut Memory::new();
    old.call(appending(ZONE, 1, 1..=5, room_for(3))).unwrap();
    let (exported, mark) = (read(old, None, None, 9).unwrap(), marks(old, None)[0].1);
    append(old, ZONE, 1, 6..=6);
    append(old, neighbour(), 1, 1..=1);
    let later = read(old, None, None, 0).unwrap().end;

    let restore = |from: usize, to: usize| Request::RestoreLedger {
        shard: ledger_shard(ZONE),
        start: exported.entries[..from].iter().fold(exported.start, Position::after),
        entries: exported.entries[from..to].to_vec(),
    };
    store.done(restore(0, 0));
    assert!(matches!(store.call(restore(1, 3)), Err(StoreError::Unreadable(_))));
    for (from, to) in [(0, 1), (0, 2), (2, 3), (0, 2)] {
        store.done(restore(from, to));
    }
    store.done(Request::RestoreLedgerMark(ZONE, mark));
    store.done(Request::RestoreLedgerMark(ZONE, LedgerMark { sequence: 1, ..mark }));
    assert_eq!(
        (read(store, None, None, 9), marks(store, None)),
        (Ok(exported.clone()), vec![(ZONE, mark)])
    );

    // The shard grows past the old history's position, with the same entry just before it.
    append(store, ZONE, 1, 5..=5);
    append(store, ZONE, 2, 7..=7);
    append(store, neighbour(), 1, 1..=2);
    assert_eq!(read(store, None, Some(later), 9), Err(LedgerError::Lost));
    assert_eq!(read(store, None, Some(exported.end), 9).unwrap().entries.len(), 3);
}

fn an_instance_keeps_its_mark_until_it_closes(store: &mut dyn Subject) {
    let home = house(store);
    store.done(Request::RestInstance(home, Epoch(1)));
    let Wake::Open(run) = store.wake(home) else { panic!("it does not rest") };
    assert_eq!(append(store, home, 1, 1..=2), Some(2));
    assert_eq!(marks(store, None), [(home, LedgerMark { epoch: Epoch(1), sequence: 2 })]);

    let epoch = store.acquire(run, "a", LONG_MS).unwrap();
    store.done(Request::CloseInstance(run, Epoch(epoch), "house".into()));
    assert_eq!((append(store, home, 1, 1..=2), marks(store, None)), (None, vec![]));
    assert_eq!(length(store, home), 2);
}

/// How many entries the shard of a source has had.
fn length(store: &mut dyn Subject, source: ZoneId) -> u64 {
    let ends = Request::ReadLedger { cut: None, shard: ledger_shard(source), from: None, limit: 0 };
    let Ok(Response::Ledger(Ok(page))) = store.call(ends) else { panic!("no page") };
    page.end.index
}

#[test]
fn an_append_that_is_held_up_at_any_step_is_not_repeated_after_its_instance_has_closed() {
    let redis = RedisServer::start();
    let store = &mut Real::redis(&redis.url(), 0);
    let slow = SlowProcess::connect(&redis.url());
    for steps in 0..=2 {
        let home = house(store);
        let before = length(store, home);
        let late = slow.start(appending(home, 1, 1..=1, Retention::default()), steps);
        assert_eq!(append(store, home, 1, 1..=1), Some(1));
        store.done(Request::CloseInstance(home, Epoch(1), "house".into()));
        assert_eq!(late.finish(), Ok(Response::Appended(None)));
        assert_eq!((length(store, home), marks(store, None)), (before + 1, vec![]));
    }
}

#[test]
fn the_zones_of_a_small_world_and_the_first_instances_use_every_shard() {
    let grid = Vec::from_iter((0..64).map(|n| ZoneId::at(n % 8, n / 8)));
    for sources in [grid, (1..=64).map(ZoneId::of_instance).collect()] {
        for shard in 0..LEDGER_SHARDS {
            let count = sources.iter().filter(|source| ledger_shard(**source) == shard).count();
            assert!((1..=8).contains(&count), "shard {shard} has {count}");
        }
    }
}
