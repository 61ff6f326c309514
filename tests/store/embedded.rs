//! The embedded store's file: what outlives a crash, and what is refused.

use std::fs;
use std::path::Path;

use futures::FutureExt;
use futures::future::join_all;
use zoneweave::{PlayerId, ZoneId};
use zoneweave_store::{CommitResult, EmbeddedStore, MAX_CALLS, Place, Request, Response, Store};

use crate::subject::*;

const FILE: &str = "store.redb";

fn open(dir: &Path) -> Real<'static> {
    Real::new(EmbeddedStore::open(dir).unwrap())
}

fn refusal(dir: &Path) -> String {
    EmbeddedStore::open(dir).err().expect("it opened").to_string()
}

#[test]
fn a_crash_keeps_what_was_answered_and_frees_the_leases() {
    let (dir, crashed) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let mut store = open(dir.path());
    store.report("old", b"", LONG_MS);
    store.acquire(ZONE, "old", LONG_MS);
    store.login(ZONE, [1; 16]);
    store.commit(1, 1, &[live("k", b"kept")]);
    // The file of a store that is still open is what a killed process leaves.
    fs::copy(dir.path().join(FILE), crashed.path().join(FILE)).unwrap();

    let mut store = open(crashed.path());
    assert_eq!(store.node_list().nodes, []);
    assert_eq!(store.acquire(ZONE, "new", LONG_MS), Some(2));
    assert_eq!(store.load(ZONE), snapshot(1, &[("k", b"kept")]));
    assert_eq!(store.resume([1; 16]).unwrap().session, 2);
}

#[test]
fn concurrent_calls_each_get_their_own_answer() {
    let dir = tempfile::tempdir().unwrap();
    let store = EmbeddedStore::open(dir.path()).unwrap();
    let login = |n: u32| Request::Login {
        player: PlayerId(n.into()),
        home: ZoneId(n),
        ticket: [0; 16],
        issued_us: 0,
    };
    let answers = RUNTIME.block_on(join_all((0..300).map(|n| store.call(login(n)))));
    for (n, answer) in (0..).zip(answers) {
        let Ok(Response::Admitted(Some(admission))) = answer else { panic!("{answer:?}") };
        assert_eq!(admission.place, Place { zone: ZoneId(n), moves: 0 });
    }
}

#[test]
fn calls_past_the_limit_are_refused() {
    let dir = tempfile::tempdir().unwrap();
    let store = EmbeddedStore::open(dir.path()).unwrap();
    let _runtime = RUNTIME.enter();
    let mut waiting = Vec::new();
    while waiting.len() < MAX_CALLS {
        let mut call = store.call(Request::ReadWorld);
        match (&mut call).now_or_never() {
            Some(answer) => assert_eq!(answer, Ok(Response::World(None))),
            None => waiting.push(call),
        }
    }
    let refusal = store.call(Request::ReadWorld).now_or_never().unwrap().unwrap_err();
    assert!(refusal.to_string().contains("calls are already waiting"), "{refusal}");
}

#[test]
fn a_directory_in_use_is_refused_until_it_is_closed() {
    let dir = tempfile::tempdir().unwrap();
    let first = open(dir.path());
    assert!(refusal(dir.path()).contains("another process is using it"));
    drop(first);
    assert_eq!(open(dir.path()).acquire(ZONE, "a", LONG_MS), Some(1));
}

#[test]
fn a_damaged_file_is_refused() {
    let dir = tempfile::tempdir().unwrap();
    let mut store = open(dir.path());
    store.acquire(ZONE, "a", LONG_MS);
    assert_eq!(store.commit(1, 1, &[live("k", b"treasure")]), CommitResult::Stored);
    drop(store);
    let whole = fs::read(dir.path().join(FILE)).unwrap();
    let mut flipped = whole.clone();
    for at in (0..whole.len()).filter(|&at| whole[at..].starts_with(b"treasure")) {
        flipped[at] ^= 1;
    }
    for damaged in [&b"not a store"[..], &whole[..100], &whole[..whole.len() / 2], &flipped] {
        fs::write(dir.path().join(FILE), damaged).unwrap();
        let why = refusal(dir.path());
        assert!(why.contains("store.redb is damaged"), "{} bytes: {why}", damaged.len());
    }
}

#[test]
fn a_newer_format_is_refused() {
    let dir = tempfile::tempdir().unwrap();
    drop(open(dir.path()));
    let database = redb::Database::open(dir.path().join(FILE)).unwrap();
    let transaction = database.begin_write().unwrap();
    let mut rows =
        transaction.open_table(redb::TableDefinition::<&[u8], &[u8]>::new("rows")).unwrap();
    assert_eq!(rows.insert(&b"#format"[..], &b"6"[..]).unwrap().unwrap().value(), b"5");
    drop(rows);
    transaction.commit().unwrap();
    drop(database);
    assert!(refusal(dir.path()).contains("store format 6 and this build reads format 5"));
}
