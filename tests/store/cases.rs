//! What every store must do: each sentence in the documentation of `Request`, as a case.
//!
//! A case starts on an empty store. A busy machine only ever makes more time pass, so what must
//! stand is given long and what must lapse is given short.

use bytes::Bytes;
use zoneweave::internal::Epoch;
use zoneweave::{PlayerId, ZoneId};
use zoneweave_store::CommitResult::{Fenced, Gap, Stored};
use zoneweave_store::{Admission, Place, Request, Response, TICKET_LIFE_MS, Tier};

use crate::subject::*;

pub type Case = (&'static str, fn(&mut dyn Subject));

macro_rules! cases {
    ($($case:ident),* $(,)?) => { &[$((stringify!($case), $case)),*] };
}
pub(crate) use cases;

pub const CASES: &[Case] = cases![
    the_first_shape_wins,
    growing_replaces_the_record_that_it_names_and_keeps_the_clock,
    the_clock_runs_from_the_making_of_the_world,
    a_report_moves_the_clock_only_forward,
    the_node_list_tells_the_time_of_day,
    reports_are_sorted_and_replaced_and_lapse,
    a_lease_is_exclusive_and_each_taking_raises_the_epoch,
    only_the_highest_epoch_releases,
    commits_put_and_delete_on_separate_tiers,
    a_stale_epoch_is_fenced_whatever_its_number,
    commits_apply_once_and_in_order_through_all_epochs,
    names_and_records_may_hold_anything,
    a_large_commit_is_stored_whole,
    a_login_claims_a_home_only_once,
    only_the_latest_ticket_resumes,
    a_late_login_is_refused_and_a_repeated_one_resumes,
    the_directory_only_moves_forward,
    the_directory_is_listed_by_player,
    an_epoch_is_raised_and_never_lowered,
    a_session_number_is_raised_and_never_lowered,
    only_the_expected_shape_is_replaced_and_that_sets_the_clock,
];

/// The cases that set the store's clock.
pub const CLOCK_CASES: &[Case] = cases![
    the_clock_goes_on_after_a_step_back,
    a_step_forward_counts_only_if_no_report_disputes_it,
    a_step_back_does_not_keep_a_dead_node_alive,
    a_ticket_lives_a_day_from_its_last_use,
];

const HOUR_MS: i64 = 3_600_000;
pub const BINARY: &[u8] = b"\0\xff 1 \r\n%s";

fn growing_replaces_the_record_that_it_names_and_keeps_the_clock(store: &mut dyn Subject) {
    let grow = |old: &'static str, new: &'static str| Request::GrowWorld {
        old: old.into(),
        new: new.into(),
    };
    assert_eq!(store.call(grow("small", "large")), Ok(Response::World(None)));
    assert_eq!(store.node_list().world, None);
    store.create_world(b"small");
    let clock_us = store.report_clock(1_000_000_000);
    for new in ["large", "larger"] {
        assert_eq!(store.call(grow("small", new)), Ok(Response::World(Some("large".into()))));
    }
    let list = store.node_list();
    assert_eq!((list.world, list.clock_us >= clock_us), (Some("large".into()), true));
}

fn the_first_shape_wins(store: &mut dyn Subject) {
    assert_eq!(store.call(Request::ReadWorld), Ok(Response::World(None)));
    assert_eq!(store.create_world(BINARY), Some(BINARY.into()));
    assert_eq!(store.create_world(b"other"), Some(BINARY.into()));
    assert_eq!(store.call(Request::ReadWorld), Ok(Response::World(Some(BINARY.into()))));
}

fn the_clock_runs_from_the_making_of_the_world(store: &mut dyn Subject) {
    assert_eq!(store.report("a", b"", LONG_MS).clock_us, 0);
    store.pass(5);
    assert_eq!(store.node_list().clock_us, 0);
    store.create_world(b"shape");
    store.pass(20);
    let first_us = store.node_list().clock_us;
    assert!((20_000..60_000_000).contains(&first_us), "{first_us}");
    store.create_world(b"shape");
    store.pass(20);
    assert!(store.report("a", b"", LONG_MS).clock_us >= first_us + 20_000);
}

fn a_report_moves_the_clock_only_forward(store: &mut dyn Subject) {
    const YEARS_US: u64 = 1 << 50;
    assert_eq!(store.report_clock(YEARS_US), 0, "there is no world");
    store.create_world(b"shape");
    assert_eq!(store.report_clock(YEARS_US), YEARS_US);
    store.pass(20);
    assert!(store.report_clock(1) >= YEARS_US + 20_000);
    assert!(store.node_list().clock_us >= YEARS_US + 20_000);
}

fn the_node_list_tells_the_time_of_day(store: &mut dyn Subject) {
    const YEAR_2020_US: u64 = 1_577_836_800_000_000;
    let first_us = store.node_list().wall_us;
    store.pass(20);
    let passed_us = store.report("a", b"", LONG_MS).wall_us - first_us;
    assert!(first_us > YEAR_2020_US && (20_000..60_000_000).contains(&passed_us), "{passed_us}");
}

fn reports_are_sorted_and_replaced_and_lapse(store: &mut dyn Subject) {
    assert_eq!(store.report("c", b"old", LONG_MS).nodes, named(&[("c", b"old")]));
    store.report("b", b"brief", 1);
    store.report("a {x} é", BINARY, LONG_MS);
    store.report("c", b"", LONG_MS);
    store.pass(10);
    assert_eq!(store.node_list().nodes, named(&[("a {x} é", BINARY), ("c", b"")]));
    assert_eq!(store.report("a {x} é", b"bye", 0).nodes, named(&[("c", b"")]));
    assert_eq!(store.node_list().nodes, named(&[("c", b"")]));
    let node_list = store.report("gateway/1", b"apart", LONG_MS);
    assert_eq!(node_list.nodes, named(&[("c", b"")]));
    assert_eq!(node_list.gateways, named(&[("gateway/1", b"apart")]));
}

fn a_lease_is_exclusive_and_each_taking_raises_the_epoch(store: &mut dyn Subject) {
    assert_eq!(store.acquire(ZONE, "a", LONG_MS), Some(1));
    assert_eq!(store.acquire(ZONE, "b", LONG_MS), None);
    assert_eq!(store.acquire(OTHER_ZONE, "b", LONG_MS), Some(1));
    assert_eq!(store.acquire(ZONE, "a", 1), Some(2));
    store.pass(10);
    assert_eq!(store.acquire(ZONE, "b", u32::MAX), Some(3));
    assert_eq!(store.acquire(ZONE, "a", LONG_MS), None);
}

fn only_the_highest_epoch_releases(store: &mut dyn Subject) {
    store.done(Request::Release(ZONE, Epoch(1)));
    store.acquire(ZONE, "a", LONG_MS);
    store.done(Request::Release(ZONE, Epoch(1)));
    assert_eq!(store.acquire(ZONE, "b", LONG_MS), Some(2));
    store.done(Request::Release(ZONE, Epoch(1)));
    assert_eq!(store.acquire(ZONE, "a", LONG_MS), None);
}

fn commits_put_and_delete_on_separate_tiers(store: &mut dyn Subject) {
    assert_eq!(store.load(ZONE), snapshot(0, &[]));
    store.acquire(ZONE, "a", LONG_MS);
    let writes = [live("b", b"1"), live("a", b"2"), cold("z", b"3"), cold("a", b"4")];
    assert_eq!(store.commit(1, 1, &writes), Stored);
    assert_eq!(store.load(ZONE), snapshot(1, &[("a", b"2"), ("b", b"1")]));
    assert_eq!(store.scan_cold(ZONE), named(&[("a", b"4"), ("z", b"3")]));
    let (three, four) = (Some(Bytes::from("3")), Some(Bytes::from("4")));
    assert_eq!(store.read_cold(&["z", "b", "a", "z"]), [three.clone(), None, four, three]);
    assert_eq!(store.read_cold(&["b"]), [None]);
    assert!(store.read_cold(&[]).is_empty());

    let gone = |tier, name: &str| (tier, name.to_owned(), None);
    let writes =
        [gone(Tier::Live, "a"), gone(Tier::Cold, "z"), gone(Tier::Cold, "q"), live("b", b"5")];
    assert_eq!(store.commit(1, 2, &writes), Stored);
    assert_eq!(store.commit(1, 3, &[]), Stored);
    assert_eq!(store.load(ZONE), snapshot(3, &[("b", b"5")]));
    assert_eq!(store.scan_cold(ZONE), named(&[("a", b"4")]));
    assert_eq!((store.load(OTHER_ZONE), store.scan_cold(OTHER_ZONE)), (snapshot(0, &[]), vec![]));
}

fn a_stale_epoch_is_fenced_whatever_its_number(store: &mut dyn Subject) {
    assert_eq!(store.commit(0, 1, &[live("k", b"no lease")]), Fenced);
    store.acquire(ZONE, "a", 1);
    store.pass(10);
    assert_eq!(store.commit(1, 1, &[live("k", b"kept")]), Stored, "a lapse alone does not fence");
    store.acquire(ZONE, "b", LONG_MS);
    for (epoch, number) in [(1, 1), (1, 2), (1, 9), (3, 2)] {
        assert_eq!(store.commit(epoch, number, &[live("k", b"no"), cold("k", b"no")]), Fenced);
    }
    assert_eq!((store.load(ZONE), store.scan_cold(ZONE)), (snapshot(1, &[("k", b"kept")]), vec![]));
}

fn commits_apply_once_and_in_order_through_all_epochs(store: &mut dyn Subject) {
    store.acquire(ZONE, "a", LONG_MS);
    assert_eq!(store.commit(1, 2, &[live("k", b"early")]), Gap);
    for number in 1..=10 {
        assert_eq!(store.commit(1, number, &[live("k", b"kept")]), Stored);
    }
    store.acquire(ZONE, "a", LONG_MS);
    for (number, verdict) in [(1, Stored), (9, Stored), (10, Stored), (12, Gap), (u64::MAX, Gap)] {
        assert_eq!(store.commit(2, number, &[live("k", b"no")]), verdict, "number {number}");
    }
    assert_eq!(store.load(ZONE), snapshot(10, &[("k", b"kept")]));
    assert_eq!(store.commit(2, 11, &[live("k", b"next")]), Stored);
    assert_eq!(store.load(ZONE), snapshot(11, &[("k", b"next")]));
}

fn names_and_records_may_hold_anything(store: &mut dyn Subject) {
    let records: [(&str, &[u8]); 4] =
        [("", b""), ("\0\r\n", BINARY), ("number", b"9007199254740993"), ("{é} *", b"nil")];
    store.acquire(ZONE, "a", LONG_MS);
    let writes = records.map(|(name, value)| [live(name, value), cold(name, value)]).concat();
    store.commit(1, 1, &writes);
    assert_eq!(store.load(ZONE), snapshot(1, &records));
    assert_eq!(store.scan_cold(ZONE), named(&records));
    assert_eq!(store.read_cold(&[""]), [Some(Bytes::new())]);
}

fn a_large_commit_is_stored_whole(store: &mut dyn Subject) {
    let records: Vec<(String, Bytes)> =
        (0..9001).map(|n| (format!("{n:05}"), n.to_string().repeat(20).into())).collect();
    let writes = |keep: bool| -> Vec<Write> {
        let on = |tier| records.iter().map(move |r| (tier, r.0.clone(), keep.then(|| r.1.clone())));
        on(Tier::Live).chain(on(Tier::Cold)).collect()
    };
    store.acquire(ZONE, "a", LONG_MS);
    assert_eq!(store.commit(1, 1, &writes(true)), Stored);
    assert!(store.load(ZONE).records == records && store.scan_cold(ZONE) == records);
    let names: Vec<_> = records.iter().map(|(name, _)| name.as_str()).collect();
    assert!(store.read_cold(&names).into_iter().eq(records.iter().map(|r| Some(r.1.clone()))));
    assert_eq!(store.commit(1, 2, &writes(false)), Stored);
    assert!(store.load(ZONE).records.is_empty() && store.scan_cold(ZONE).is_empty());
}

fn a_login_claims_a_home_only_once(store: &mut dyn Subject) {
    let place = Place { zone: ZONE, moves: 0 };
    assert_eq!(store.locate(PLAYER), None);
    assert_eq!(store.login(ZONE, [1; 16]), Admission { place, session: 1, login: 1 });
    assert_eq!(store.login(OTHER_ZONE, [2; 16]), Admission { place, session: 2, login: 2 });
    assert_eq!(store.locate(PLAYER), Some(place));
    assert_eq!(store.locate(PlayerId(PLAYER.0 - 1)), None);
}

fn only_the_latest_ticket_resumes(store: &mut dyn Subject) {
    let (ticket, place) = (*b"\0\xff 12 \n%s\0\0 tick", Place { zone: OTHER_ZONE, moves: 4 });
    assert_eq!(store.resume([0; 16]), None);
    store.done(Request::Place(PLAYER, place));
    assert_eq!(store.resume([0; 16]), None, "an entry with no login has no ticket");
    assert_eq!(store.login(ZONE, [1; 16]), Admission { place, session: 1, login: 1 });
    store.login(ZONE, ticket);
    assert_eq!(store.resume([1; 16]), None);
    assert_eq!(store.resume(ticket), Some(Admission { place, session: 3, login: 2 }));
    let place = Place { zone: ZONE, moves: 5 };
    store.done(Request::Place(PLAYER, place));
    assert_eq!(store.resume(ticket), Some(Admission { place, session: 4, login: 2 }));
    assert_eq!(store.login(ZONE, [3; 16]), Admission { place, session: 5, login: 5 });
}

fn a_late_login_is_refused_and_a_repeated_one_resumes(store: &mut dyn Subject) {
    let place = Place { zone: ZONE, moves: 0 };
    let (ticket, admitted) =
        ([b'7'; 16], |session, login| Some(Admission { place, session, login }));
    assert_eq!(store.login_at(ZONE, ticket, 100), admitted(1, 1));
    assert_eq!(store.login_at(ZONE, ticket, 100), admitted(2, 1));
    assert_eq!(store.resume(ticket), admitted(3, 1));
    assert_eq!(store.login_at(ZONE, [1; 16], 99), None);
    assert_eq!(store.resume(ticket), admitted(4, 1));
    assert_eq!(store.login_at(ZONE, [2; 16], 101), admitted(5, 5));
    assert_eq!(store.login_at(ZONE, ticket, 100), None);
}

fn the_directory_only_moves_forward(store: &mut dyn Subject) {
    let mut kept = None;
    // The last two differ by less than a double can tell.
    let steps = [(0, true), (9, true), (9, false), (10, true), (2, false)];
    let steps = steps.into_iter().chain([(1 << 63, true), ((1 << 63) + 1, true)]);
    for (zone, (moves, taken)) in (0..).zip(steps) {
        let place = Place { zone: ZoneId(zone), moves };
        store.done(Request::Place(PLAYER, place));
        kept = if taken { Some(place) } else { kept };
        assert_eq!(store.locate(PLAYER), kept);
    }
}

fn the_directory_is_listed_by_player(store: &mut dyn Subject) {
    assert_eq!(store.call(Request::ScanDirectory), Ok(Response::Directory(vec![])));
    let mut entries: Vec<_> =
        (0..64).map(|bit| (PlayerId(1 << bit), Place { zone: ZONE, moves: bit })).collect();
    entries.iter().rev().for_each(|&(player, place)| store.done(Request::Place(player, place)));
    entries.push((PLAYER, store.login(OTHER_ZONE, [1; 16]).place));
    assert_eq!(store.call(Request::ScanDirectory), Ok(Response::Directory(entries)));
}

fn an_epoch_is_raised_and_never_lowered(store: &mut dyn Subject) {
    assert_eq!(store.call(Request::ReadFence(ZONE)), Ok(Response::Fence(Epoch(0), 0)));
    store.done(Request::RaiseEpoch(ZONE, Epoch(9)));
    assert_eq!(store.commit(9, 1, &[]), Stored);
    store.done(Request::RaiseEpoch(ZONE, Epoch(10)));
    store.done(Request::RaiseEpoch(ZONE, Epoch(2)));
    assert_eq!(store.call(Request::ReadFence(ZONE)), Ok(Response::Fence(Epoch(10), 1)));
    assert_eq!(store.acquire(ZONE, "a", LONG_MS), Some(11));
}

fn a_session_number_is_raised_and_never_lowered(store: &mut dyn Subject) {
    store.done(Request::RaiseSession(PLAYER, 9));
    assert_eq!(store.locate(PLAYER), None);
    assert_eq!(store.login(ZONE, [1; 16]).session, 10);
    store.done(Request::RaiseSession(PLAYER, 2));
    assert_eq!(store.resume([1; 16]).map(|admission| admission.session), Some(11));
    store.done(Request::RaiseSession(PLAYER, 20));
    assert_eq!(store.resume([1; 16]), None);
    assert_eq!(store.login(ZONE, [2; 16]).session, 21);
}

fn only_the_expected_shape_is_replaced_and_that_sets_the_clock(store: &mut dyn Subject) {
    const YEAR_US: u64 = 365 * 24 * 3_600_000_000;
    let replace = |old: &'static [u8], clock_us| Request::ReplaceWorld {
        old: old.into(),
        new: "new".into(),
        clock_us,
    };
    assert_eq!(store.call(replace(BINARY, 1)), Ok(Response::World(None)));
    store.create_world(BINARY);
    assert_eq!(store.call(replace(b"other", 1)), Ok(Response::World(Some(BINARY.into()))));
    for clock_us in [10 * YEAR_US, 1] {
        assert_eq!(store.call(replace(BINARY, clock_us)), Ok(Response::World(Some("new".into()))));
        assert_eq!(store.node_list().clock_us / YEAR_US, 10);
    }
}

fn the_clock_goes_on_after_a_step_back(store: &mut dyn Subject) {
    store.create_world(b"shape");
    store.step_clock(HOUR_MS);
    let given_us = store.report("a", b"", LONG_MS).clock_us;
    assert!(given_us >= HOUR_MS as u64 * 1000);
    store.step_clock(-2 * HOUR_MS);
    assert_eq!(store.node_list().clock_us, given_us);
    store.pass(20);
    let gone_us = store.node_list().clock_us - given_us;
    assert!((20_000..60_000_000).contains(&gone_us), "{gone_us}");
}

fn a_step_forward_counts_only_if_no_report_disputes_it(store: &mut dyn Subject) {
    const HOUR_US: u64 = HOUR_MS as u64 * 1000;
    store.create_world(b"shape");
    assert_eq!(store.report_clock(5 * HOUR_US), 5 * HOUR_US);
    store.step_clock(HOUR_MS);
    assert!(
        store.node_list().clock_us >= 6 * HOUR_US,
        "a mere reading neither disputes nor keeps it"
    );
    assert_eq!(store.report_clock(5 * HOUR_US + 7), 5 * HOUR_US + 7);
    store.step_clock(HOUR_MS);
    assert_eq!(store.report_clock(1), 5 * HOUR_US + 7, "a late report takes nothing back");
    store.step_clock(HOUR_MS);
    assert_eq!(store.report_clock(0) / HOUR_US, 6, "a process that has just started cannot tell");
}

fn a_step_back_does_not_keep_a_dead_node_alive(store: &mut dyn Subject) {
    store.acquire(ZONE, "a", LONG_MS);
    store.report("a", b"", LONG_MS);
    store.step_clock(-HOUR_MS);
    assert_eq!((store.acquire(ZONE, "b", LONG_MS), store.node_list().nodes.len()), (None, 1));
    store.step_clock(LONG_MS.into());
    assert_eq!((store.acquire(ZONE, "b", LONG_MS), store.node_list().nodes.len()), (Some(2), 0));
}

fn a_ticket_lives_a_day_from_its_last_use(store: &mut dyn Subject) {
    store.login(ZONE, [1; 16]);
    for _ in 0..2 {
        store.step_clock(TICKET_LIFE_MS as i64 - HOUR_MS);
        assert!(store.resume([1; 16]).is_some());
    }
    store.step_clock(TICKET_LIFE_MS as i64);
    assert_eq!(store.resume([1; 16]), None);
    assert_eq!(store.login(ZONE, [2; 16]).session, 4, "session numbers outlive tickets");
}
