//! What every store must do with instances: open, rest, wake and close them.

use std::collections::BTreeSet;

use bytes::Bytes;
use zoneweave::ZoneId;
use zoneweave::internal::{Epoch, ZoneIdExt};
use zoneweave_store::CommitResult::{Fenced, Stored};
use zoneweave_store::{
    Commit, CommitResult, MAX_INSTANCES, RECIPE, Request, Response, Snapshot, Wake,
};

use crate::cases::{BINARY, Case, cases};
use crate::scans::instances;
use crate::subject::*;

pub const INSTANCE_CASES: &[Case] = cases![
    an_instance_is_found_by_name_and_closes_for_good,
    instances_are_restored_and_limited,
    a_resting_instance_goes_on_in_a_new_run,
    a_later_run_closes_the_instance_for_good,
    a_resting_instance_is_written_by_its_home,
    resting_instances_are_listed_in_pages,
];

fn of_home(home: ZoneId, number: u64, records: &[(&str, &'static [u8])]) -> Snapshot {
    Snapshot { home: Some(home), ..snapshot(number, records) }
}

pub fn write(store: &mut dyn Subject, zone: ZoneId, epoch: u32, number: u64) -> CommitResult {
    store.store(Commit::new(zone, Epoch(epoch), number, vec![live("z", b"1"), cold("c", b"2")]))
}

/// Opens the instance "house", and leaves it at epoch 1 and commit 1.
pub fn house(store: &mut dyn Subject) -> ZoneId {
    let home = store.open("house", Some(BINARY)).unwrap();
    assert_eq!((store.acquire(home, "a", LONG_MS), write(store, home, 1, 1)), (Some(1), Stored));
    home
}

fn resting(store: &mut dyn Subject) -> BTreeSet<(ZoneId, Bytes)> {
    let resting = instances(store, None).into_iter().filter(|instance| instance.run.is_none());
    resting.map(|instance| (instance.home, instance.recipe)).collect()
}

fn restoring(number: u32) -> Request {
    let (home, name) = (ZoneId::of_instance(number), format!("house {number}"));
    Request::RestoreHome { home, run: None, name, recipe: BINARY.into() }
}

fn restore_resting(store: &mut dyn Subject, number: u32) -> ZoneId {
    store.done(restoring(number));
    ZoneId::of_instance(number)
}

fn an_instance_is_found_by_name_and_closes_for_good(store: &mut dyn Subject) {
    let ([first, second], name) = ([1, 2].map(ZoneId::of_instance), "{a} \n%s");
    assert_eq!((store.open(name, None), store.acquire(first, "a", LONG_MS)), (None, None));
    for recipe in [Some(BINARY), Some(b"other"), None] {
        assert_eq!(store.open(name, recipe), Some(first));
    }
    assert_eq!(
        store.call(Request::ReadInstances),
        Ok(Response::Instances(vec![(first, BINARY.into())]))
    );
    assert_eq!([(); 2].map(|()| store.acquire(first, "a", LONG_MS)), [Some(1), Some(2)]);
    let writes = vec![live("z", b"1"), cold("c", b"2")];
    let commit = Request::Commit(Commit::new(first, Epoch(2), 1, writes));
    assert_eq!(store.call(commit.clone()), Ok(Response::Committed(Stored)));
    store.done(Request::CloseInstance(first, Epoch(1), name.into()));
    assert_eq!(store.load(first), of_home(first, 1, &[(RECIPE, BINARY), ("z", b"1")]));

    store.done(Request::FreeName(first, Epoch(1), name.into()));
    assert_eq!(store.open(name, None), Some(first));
    store.done(Request::FreeName(first, Epoch(2), name.into()));
    assert_eq!((store.open(name, Some(b"new")), store.load(first).number), (Some(second), 1));
    store.done(Request::CloseInstance(first, Epoch(2), name.into()));
    assert_eq!(
        (store.acquire(first, "a", LONG_MS), store.call(commit)),
        (None, Ok(Response::Committed(Fenced)))
    );
    assert_eq!((store.load(first), store.scan_cold(first)), (snapshot(0, &[]), vec![]));
    let node_list = store.node_list();
    assert_eq!(
        (node_list.instances, node_list.last_instance, store.open(name, None)),
        (vec![second], 2, Some(second))
    );
}

fn instances_are_restored_and_limited(store: &mut dyn Subject) {
    let restore = |number, name: &str| {
        Request::RestoreInstance(ZoneId::of_instance(number), Some((name.into(), BINARY.into())))
    };
    store.done(Request::RestoreInstance(ZoneId::of_instance(9), None));
    store.done(restore(6, "old"));
    store.done(restore(7, "old"));
    assert_eq!(store.open("old", None), Some(ZoneId::of_instance(7)));
    assert_eq!(store.open("new", Some(BINARY)), Some(ZoneId::of_instance(10)));
    let others = (11..).take(MAX_INSTANCES - 3);
    store.all_done(others.map(|number| restore(number, &number.to_string())).collect());
    assert_eq!(
        (store.open("one more", Some(BINARY)), store.node_list().instances.len()),
        (None, MAX_INSTANCES)
    );
    let home = restore_resting(store, 1);
    assert_eq!((store.wake(home), store.open("house 1", Some(BINARY))), (Wake::Full, None));
    assert_eq!(resting(store).len(), 1);
}

fn a_resting_instance_goes_on_in_a_new_run(store: &mut dyn Subject) {
    let (home, [second, third]) = (house(store), [2, 3].map(ZoneId::of_instance));
    let kept = |number| of_home(home, number, &[(RECIPE, BINARY), ("z", b"1")]);
    store.done(Request::RestInstance(home, Epoch(7)));
    assert_eq!(store.wake(home), Wake::Open(home), "only the highest epoch ends a run");

    (0..2).for_each(|_| store.done(Request::RestInstance(home, Epoch(1))));
    assert_eq!((store.node_list().instances, store.open("house", None)), (vec![], None));
    assert_eq!((store.acquire(home, "a", LONG_MS), write(store, home, 1, 2)), (None, Fenced));
    assert_eq!((resting(store), store.load(home)), ([(home, BINARY.into())].into(), kept(1)));

    assert_eq!(store.open("house", Some(b"other")), Some(second));
    assert_eq!((store.open("house", None), store.wake(home)), (Some(second), Wake::Open(second)));
    assert_eq!(store.call(Request::ReadHomes), Ok(Response::Homes(vec![(second, home)])));
    assert_eq!((store.wake(second), resting(store).len()), (Wake::Gone, 0));
    assert_eq!((store.acquire(second, "b", LONG_MS), store.load(second)), (Some(3), kept(1)));
    assert_eq!(store.scan_cold(second), named(&[("c", b"2")]));

    // Late requests of the first run change nothing.
    store.done(Request::RestInstance(home, Epoch(1)));
    store.done(Request::CloseInstance(home, Epoch(3), "house".into()));
    assert_eq!((store.acquire(home, "b", LONG_MS), store.load(home)), (None, snapshot(0, &[])));
    assert_eq!((write(store, home, 3, 2), write(store, second, 3, 2)), (Fenced, Stored));

    store.done(Request::RestInstance(second, Epoch(3)));
    assert_eq!((store.wake(home), store.load(third)), (Wake::Open(third), kept(2)));
}

fn a_later_run_closes_the_instance_for_good(store: &mut dyn Subject) {
    let (home, [second, third]) = (house(store), [2, 3].map(ZoneId::of_instance));
    store.done(Request::RestInstance(home, Epoch(1)));
    store.wake(home);
    store.acquire(second, "a", LONG_MS);
    store.done(Request::CloseInstance(second, Epoch(3), "house".into()));
    assert_eq!((store.wake(home), resting(store).len()), (Wake::Gone, 0));
    for zone in [home, second] {
        store.done(Request::RaiseEpoch(zone, Epoch(9)));
        assert_eq!((write(store, zone, 9, 1), store.load(zone)), (Fenced, snapshot(0, &[])));
    }
    assert_eq!(store.call(Request::ReadHomes), Ok(Response::Homes(vec![])));
    assert_eq!(store.open("house", Some(b"new")), Some(third));
    assert_eq!(store.load(third), of_home(third, 0, &[(RECIPE, b"new")]));
}

fn a_resting_instance_is_written_by_its_home(store: &mut dyn Subject) {
    let home = restore_resting(store, 5);
    store.done(Request::RaiseEpoch(home, Epoch(4)));
    assert_eq!(write(store, home, 4, 1), Stored);
    assert_eq!(store.call(Request::ReadFence(home)), Ok(Response::Fence(Epoch(4), 1)));
    let run = ZoneId::of_instance(6);
    assert_eq!((store.wake(home), store.acquire(run, "a", LONG_MS)), (Wake::Open(run), Some(5)));
    assert_eq!(store.load(run).number, 1);

    let (home, run) = (restore_resting(store, 2), ZoneId::of_instance(9));
    let (name, recipe) = ("awake".into(), BINARY.into());
    store.done(Request::RestoreHome { home, run: Some(run), name, recipe });
    assert_eq!((store.open("awake", None), store.load(run).home), (Some(run), Some(home)));
    assert_eq!((store.node_list().last_instance, resting(store).len()), (9, 0));
}

fn resting_instances_are_listed_in_pages(store: &mut dyn Subject) {
    store.all_done((1..=1100).map(restoring).collect());
    let all = (1..=1100).map(|number| (ZoneId::of_instance(number), BINARY.into())).collect();
    assert!(resting(store) == all && store.node_list().instances.is_empty());
    let first = store.call(Request::ScanInstances { cut: None, cursor: String::new() });
    assert!(matches!(first, Ok(Response::StoredInstances(page)) if page.items.len() < 1100));
}
