//! Runs the cases on each store, and shows that they catch a store that is wrong.

use std::panic::{AssertUnwindSafe, catch_unwind};

use zoneweave::internal::Epoch;
use zoneweave_store::{Answer, CommitResult, EmbeddedStore, Request, Response};
use zoneweave_tests::{RedisCluster, RedisServer};

use crate::bans::BAN_CASES;
use crate::cases::{CASES, CLOCK_CASES, Case};
use crate::cuts::CUT_CASES;
use crate::diffs::DIFF_CASES;
use crate::due::DUE_CASES;
use crate::history::HISTORY_CASES;
use crate::instances::INSTANCE_CASES;
use crate::ledger::LEDGER_CASES;
use crate::scans::SCAN_CASES;
use crate::subject::*;
use crate::zone_index::ZONE_INDEX_CASES;

fn all() -> impl Iterator<Item = &'static Case> {
    with_any_clock().chain(CLOCK_CASES)
}

fn with_any_clock() -> impl Iterator<Item = &'static Case> {
    let live = [BAN_CASES, LEDGER_CASES, SCAN_CASES, CUT_CASES, ZONE_INDEX_CASES];
    [CASES, HISTORY_CASES, DUE_CASES, DIFF_CASES, INSTANCE_CASES].into_iter().chain(live).flatten()
}

/// The names of the cases that fail, each on a fresh store.
fn failures<S: Subject>(
    cases: impl IntoIterator<Item = &'static Case>,
    mut fresh: impl FnMut() -> S,
) -> Vec<&'static str> {
    let fails = |(_, case): &&Case| catch_unwind(AssertUnwindSafe(|| case(&mut fresh()))).is_err();
    cases.into_iter().filter(fails).map(|(name, _)| *name).collect()
}

/// These repeat one request a thousand times or more, which is slow if each waits for a replica.
const BULK_CASES: [&str; 2] =
    ["instances_are_restored_and_limited", "resting_instances_are_listed_in_pages"];

fn redis_failures(url: &str, masters: &[RedisServer], wait_replicas: u32) -> Vec<&'static str> {
    let store = Real::redis(url, wait_replicas).store;
    let cases = all().filter(|(name, _)| wait_replicas == 0 || !BULK_CASES.contains(name));
    failures(cases, || {
        masters.iter().for_each(|master| master.query(&["FLUSHALL"]));
        Real { store: store.clone(), masters }
    })
}

const NONE: [&str; 0] = [];

#[test]
fn memory_conforms() {
    assert_eq!(failures(all(), Memory::new), NONE);
}

/// Its clock is the machine's. The rules that read the clock are the memory store's own.
#[test]
fn embedded_conforms() {
    let (dir, mut count) = (tempfile::tempdir().unwrap(), 0);
    let fresh = || {
        count += 1;
        Real::new(EmbeddedStore::open(dir.path().join(count.to_string())).unwrap())
    };
    assert_eq!(failures(with_any_clock(), fresh), NONE);
}

#[test]
fn redis_conforms() {
    let redis = [RedisServer::start()];
    assert_eq!(redis_failures(&redis[0].url(), &redis, 0), NONE);
}

#[test]
fn a_cluster_conforms_by_the_plain_url_of_one_node() {
    let cluster = RedisCluster::start();
    assert_eq!(redis_failures(&cluster.nodes[1].url(), &cluster.nodes, 0), NONE);
}

#[test]
fn a_cluster_conforms_with_replicas_under_the_documented_acl() {
    let cluster = RedisCluster::start_with_replicas();
    cluster.nodes.iter().for_each(|node| node.add_documented_user("zoneweave", &[]));
    let url = cluster.url().replace("://", "://zoneweave:PASSWORD@");
    assert_eq!(redis_failures(&url, &cluster.nodes[..3], 1), NONE);
}

type Fault = fn(&mut Memory, Request) -> Answer;

struct Broken(Memory, Fault);

impl Subject for Broken {
    fn call(&mut self, request: Request) -> Answer {
        self.1(&mut self.0, request)
    }

    fn pass(&mut self, time_ms: u64) {
        self.0.pass(time_ms);
    }

    fn step_clock(&mut self, by_ms: i64) {
        self.0.step_clock(by_ms);
    }
}

#[test]
fn a_broken_store_fails_the_case_for_its_fault() {
    let ignores_epochs: Fault = |store, request| match (store.call(request.clone()), request) {
        (Ok(Response::Committed(CommitResult::Fenced)), Request::Commit(mut commit)) => {
            commit.epoch = Epoch(commit.epoch.0 + 1);
            store.call(Request::Commit(commit))
        }
        (answer, _) => answer,
    };
    let ignores_numbers: Fault = |store, mut request| {
        if let Request::Commit(commit) = &mut request {
            commit.number = store.load(commit.zone).number + 1;
        }
        store.call(request)
    };
    let rounds_moves: Fault = |store, mut request| {
        if let Request::Place(_, place) = &mut request {
            place.moves = place.moves as f64 as u64;
        }
        store.call(request)
    };
    let never_releases: Fault = |store, request| match request {
        Request::Release(..) => Ok(Response::Done),
        request => store.call(request),
    };
    let ignores_cuts: Fault = |store, mut request| {
        if let Request::ScanPlayers { cut, .. } = &mut request {
            *cut = None;
        }
        store.call(request)
    };
    let bans_late: Fault = |store, mut request| {
        if let Request::Ban { issued_us, .. } = &mut request {
            *issued_us = 0;
        }
        store.call(request)
    };
    let ignores_ledger_epochs: Fault = |store, mut request| {
        if let Request::AppendLedger { epoch, .. } = &mut request {
            *epoch = Epoch(1);
        }
        store.call(request)
    };
    let indexes_late: Fault = |store, mut request| {
        if let Request::IndexZone { epoch, .. } = &mut request {
            *epoch = Epoch(epoch.0.max(9));
        }
        store.call(request)
    };
    for (fault, case) in [
        (indexes_late, "a_zone_is_listed_while_it_is_loaded_and_shortly_before_it_is_due"),
        (ignores_cuts, "a_cut_shows_the_directory_bans_and_ledger_as_they_were"),
        (bans_late, "a_ban_stops_logins_and_resumes_until_a_later_one_lifts_it"),
        (ignores_ledger_epochs, "entries_are_appended_once_and_losses_are_noted"),
        (ignores_epochs, "a_stale_epoch_is_fenced_whatever_its_number"),
        (ignores_numbers, "commits_apply_once_and_in_order_through_all_epochs"),
        (rounds_moves, "the_directory_only_moves_forward"),
        (never_releases, "only_the_highest_epoch_releases"),
    ] {
        let failed = failures(all(), || Broken(Memory::new(), fault));
        assert!(failed.contains(&case) && failed.len() <= 2, "{case}: {failed:?}");
    }
}
