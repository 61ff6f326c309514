//! What every store must do with cuts.

use bytes::Bytes;
use zoneweave::internal::Epoch;
use zoneweave::{PlayerId, Rng};
use zoneweave_store::CommitResult::Stored;
use zoneweave_store::*;

use crate::bans::ban;
use crate::cases::{Case, cases};
use crate::diffs::{BOTH, NAME, assert_holds, noise, rewrite};
use crate::instances::{house, write};
use crate::ledger::{append, appending, read, room_for};
use crate::scans::*;
use crate::subject::*;

pub const CUT_CASES: &[Case] = cases![
    a_cut_misses_no_record_that_changes_between_its_pages,
    a_cut_shows_a_large_record_as_it_was_however_it_is_rewritten,
    a_cut_shows_the_directory_bans_and_ledger_as_they_were,
    a_cut_shows_instances_that_have_since_woken_rested_or_closed,
    one_cut_is_open_at_a_time_and_none_opens_again,
    a_cut_lapses_with_its_lease_a_new_era_or_a_halt,
];

pub fn try_begin(store: &mut dyn Subject, exporter: u64, lease_ms: u32) -> Result<Cut, CutRefusal> {
    match store.insist(Request::BeginCut { exporter, lease_ms }) {
        Response::CutBegun(outcome) => outcome,
        other => panic!("{other:?}"),
    }
}

/// Begins a cut, in a world that it makes if need be.
pub fn begin(store: &mut dyn Subject, exporter: u64) -> Cut {
    store.insist(Request::CreateWorld("shape".into()));
    try_begin(store, exporter, LONG_MS).unwrap()
}

#[track_caller]
pub fn assert_lapsed(store: &mut dyn Subject, cut: Cut) {
    let instances = Request::ScanInstances { cut: Some(cut), cursor: String::new() };
    for request in [instances, scan(Some(cut), ZONE, Tier::Live, ""), Request::RenewCut(cut)] {
        assert_eq!(store.call(request), Ok(Response::CutLapsed));
    }
}

fn a_cut_misses_no_record_that_changes_between_its_pages(store: &mut dyn Subject) {
    let all = fill(store, 700);
    let (cut, rng) = (begin(store, 1), &mut Rng::new(1));
    let found = cold_pages(store, Some(cut), |store, pages| {
        // A third of the names each time, of which some are new. Half of them are deleted.
        let mut writes = Vec::new();
        for n in (pages % 3..900).step_by(3) {
            let value = (rng.below(2) == 0).then(|| Bytes::from("new"));
            writes.push((Tier::Cold, format!("é:{n:04}"), value));
        }
        assert_eq!(store.commit(1, pages as u64 + 1, &writes), Stored);
    });
    assert!(found == all, "{} of {}", found.len(), all.len());
    let present = store.scan_cold(ZONE);
    assert!(present != all && records(store, None, ZONE, Tier::Cold) == present);
}

fn a_cut_shows_a_large_record_as_it_was_however_it_is_rewritten(store: &mut dyn Subject) {
    let (mut record, mut number) = (noise(&mut Rng::new(1), 4000), 0);
    store.acquire(ZONE, "a", LONG_MS);
    let mut edit = |store: &mut dyn Subject, how: &str| {
        let old = if how == "whole" { Vec::new() } else { record.clone() };
        number += 1;
        record[number as usize] ^= 1;
        let new = (how != "delete").then_some(&record[..]);
        assert_eq!(store.store(rewrite(BOTH, number, &old, new)), Stored);
        assert_holds(store, new);
        record.clone()
    };
    for (exporter, how) in (1..).zip(["diff", "whole", "compact", "delete"]) {
        edit(store, "diff");
        let expected = [(NAME.to_owned(), Bytes::from(edit(store, "diff")))];
        let cut = begin(store, exporter);
        if how == "compact" {
            compact(store, ZONE);
        }
        edit(store, how);
        edit(store, "diff");
        for tier in BOTH {
            assert!(records(store, Some(cut), ZONE, *tier) == expected, "{how}");
        }
        store.done(Request::EndCut(cut));
    }
}

fn a_cut_shows_the_directory_bans_and_ledger_as_they_were(store: &mut dyn Subject) {
    let place = |player, moves| Request::Place(PlayerId(player), Place { zone: ZONE, moves });
    for request in [place(1, 1), place(2, 1), ban(PlayerId(1), u64::MAX, 1)] {
        store.done(request);
    }
    append(store, ZONE, 1, 1..=3);
    let ledger = (read(store, None, None, 9), marks(store, None));

    let cut = Some(begin(store, 1));
    for request in [place(2, 2), place(3, 1), ban(PlayerId(1), 0, 2), ban(PLAYER, u64::MAX, 2)] {
        store.done(request);
    }
    let login = Request::Login { player: PlayerId(4), home: ZONE, ticket: [1; 16], issued_us: 0 };
    assert!(matches!(store.call(login), Ok(Response::Admitted(Some(_)))));
    store.call(appending(ZONE, 1, 4..=6, room_for(2))).unwrap();
    append(store, OTHER_ZONE, 1, 1..=1);

    assert_eq!(players(store, cut, 1).0, [(1, 1), (2, 1)]);
    assert_eq!(bans(store, cut), [(PlayerId(1), u64::MAX)]);
    assert_eq!((read(store, cut, None, 9), marks(store, cut)), ledger);
    assert_eq!(read(store, None, Some(Position::default()), 9), Err(LedgerError::Trimmed));
}

fn a_cut_shows_instances_that_have_since_woken_rested_or_closed(store: &mut dyn Subject) {
    let closes = house(store);
    let [wakes, rests] = ["wakes", "rests"].map(|name| {
        let home = store.open(name, Some(name.as_bytes())).unwrap();
        store.acquire(home, "a", LONG_MS);
        assert_eq!(write(store, home, 1, 1), Stored);
        store.done(Request::RestInstance(home, Epoch(1)));
        home
    });
    let Wake::Open(run) = store.wake(rests) else { panic!("it does not rest") };
    let before = instances(store, None);
    let runs = Vec::from_iter(before.iter().map(|instance| (instance.home, instance.run)));
    assert_eq!(runs, [(closes, Some(closes)), (wakes, None), (rests, Some(run))]);

    let cut = begin(store, 1);
    store.done(Request::CloseInstance(closes, Epoch(1), "house".into()));
    let epoch = store.acquire(run, "a", LONG_MS).unwrap();
    let emptying = vec![(Tier::Live, "z".into(), None)];
    assert_eq!(store.store(Commit::new(run, Epoch(epoch), 2, emptying)), Stored);
    store.done(Request::RestInstance(run, Epoch(epoch)));
    assert!(matches!(store.wake(wakes), Wake::Open(_)));
    assert_ne!(house(store), closes);

    assert_eq!(instances(store, Some(cut)), before);
    for home in [closes, wakes, rests] {
        assert_eq!(records(store, Some(cut), home, Tier::Live), named(&[("z", b"1")]));
    }
    store.done(Request::EndCut(cut));
    assert_eq!(records(store, None, closes, Tier::Cold), []);
}

fn one_cut_is_open_at_a_time_and_none_opens_again(store: &mut dyn Subject) {
    assert_eq!(try_begin(store, 1, LONG_MS), Err(CutRefusal::NoWorld));
    let first = begin(store, u64::MAX);
    assert_eq!(try_begin(store, u64::MAX, LONG_MS), Ok(first));
    assert_eq!(try_begin(store, u64::MAX - 1, LONG_MS), Err(CutRefusal::Busy));
    store.done(Request::RenewCut(first));
    store.done(Request::EndCut(first));
    assert_lapsed(store, first);
    let late = Request::BeginCut { exporter: u64::MAX, lease_ms: LONG_MS };
    assert_eq!(store.call(late), Ok(Response::CutLapsed));

    let second = begin(store, 2);
    store.done(Request::EndCut(first));
    assert_lapsed(store, first);
    store.done(Request::RenewCut(second));
}

fn a_cut_lapses_with_its_lease_a_new_era_or_a_halt(store: &mut dyn Subject) {
    store.create_world(b"shape");
    let cut = try_begin(store, 1, 20).unwrap();
    store.pass(21);
    assert_lapsed(store, cut);

    let new = Era { id: 1, keyed: false };
    let new_era = Request::BeginEra { world: "shape".into(), old: None, new };
    for (exporter, request) in (2..).zip([new_era, Request::SetHalt(Some("why".into()))]) {
        let cut = begin(store, exporter);
        store.call(request).unwrap();
        assert_lapsed(store, cut);
    }
}

#[test]
fn a_cut_lasts_while_it_is_renewed_and_then_a_report_deletes_what_it_kept() {
    let store = &mut Memory::new();
    fill(store, 1);
    store.create_world(b"shape");
    let cut = try_begin(store, 1, 100).unwrap();
    let rows = store.rows();
    assert_eq!(store.commit(1, 2, &[cold("é:0000", b"new")]), Stored);
    for step_ms in [90, 90, -60_000] {
        store.step_clock(step_ms);
        store.done(Request::RenewCut(cut));
    }
    assert!(store.rows() > rows);
    store.pass(100);
    store.node_list();
    store.step_clock(-100);
    assert_eq!(store.rows(), rows);
    assert_lapsed(store, cut);
}
