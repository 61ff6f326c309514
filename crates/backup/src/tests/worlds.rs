//! Whole worlds.

use zoneweave::internal::{Epoch, ZoneIdExt};
use zoneweave_cluster::WorldSpec;
use zoneweave_proto::{EntityRecord, ZoneHead};
use zoneweave_store::Place;

use super::files::forged;
use super::*;
use crate::format::{Record, unix_ms};

#[tokio::test]
async fn an_import_restores_records_epochs_sessions_and_the_clock() {
    let header = decode(WORLD).unwrap().header;
    let age_us = || header.clock_us + unix_ms().saturating_sub(header.taken_unix_ms) * 1000;
    let (earliest_us, store) = (age_us(), Memory::with_world().await);
    let Response::NodeList(node_list) = store.ask(Request::NodeList) else { panic!() };
    assert!((earliest_us..=age_us()).contains(&node_list.clock_us));
    assert_eq!(store.ask(Request::ReadWorld), Response::World(Some(header.world.clone())));
    assert!(items(&store.export().await.unwrap()) == items(WORLD));
    for (zone, epoch, commits) in [(0, 7, 1), (1, 3, 1), (2, 1, 0)] {
        let fence = store.ask(Request::ReadFence(ZoneId(zone)));
        assert_eq!(fence, Response::Fence(Epoch(epoch), commits));
    }
    assert_eq!([1, 2, 3].map(|player| store.next_session(player)), [5, 10, 3]);
}

#[tokio::test]
async fn an_import_that_stops_at_any_request_leaves_no_world_and_can_be_repeated() {
    // Enough to need several commits.
    let file = forged(WORLD, |items| {
        let key = |n| format!("a{n:04}");
        let record = |n| Item::Record(Record { cold: false, key: key(n), value: "?".into() });
        items.splice(1..1, (0..2500).map(record));
    });
    let mut unfinished = 0;
    for requests in 0.. {
        let store = Memory::default();
        store.fail_after(requests);
        if store.import(&file).await.is_ok() {
            break;
        }
        store.hook(|_, _| None);
        if let Response::World(Some(mark)) = store.ask(Request::ReadWorld) {
            unfinished += 1;
            assert!(WorldSpec::decode(&mark).unwrap_err().contains("has not finished"));
            store.refuses("has not finished", store.export()).await;
            store.refuses("import of another file", store.import(WORLD)).await;
        }
        store.import(&file).await.unwrap();
        assert!(items(&store.export().await.unwrap()) == items(&file));
        assert_eq!(store.next_session(2), 10);
    }
    assert!(unfinished > 10, "{unfinished}");
}

#[tokio::test]
async fn a_request_whose_answer_is_lost_is_repeated() {
    let (store, mut lost) = (Memory::default(), false);
    store.hook(move |rows, request| {
        (matches!(request, Request::ReplaceWorld { .. }) && !lost).then(|| {
            lost = rows.apply(0, request.clone()).is_ok();
            Err(StoreError::Unavailable("too slow".into()))
        })
    });
    store.import(WORLD).await.unwrap();
    assert!(items(&store.export().await.unwrap()) == items(WORLD));
}

#[tokio::test]
async fn a_store_that_holds_anything_is_left_as_it_is() {
    for remains in [
        Request::CreateWorld("another".into()),
        Request::RaiseEpoch(ZoneId(2), Epoch(1)),
        Request::Place(PlayerId(9), Place { zone: ZoneId(0), moves: 0 }),
    ] {
        let store = Memory::default();
        store.ask(remains);
        store.refuses("not empty", store.import(WORLD)).await;
    }
    let store = Memory::with_world().await;
    store.refuses("holds a world already", store.import(WORLD)).await;
}

#[tokio::test]
async fn a_file_that_changes_after_it_is_checked_does_not_become_a_world() {
    let (store, checked) = (Memory::default(), check(WORLD, BUILD).unwrap());
    store.refuses("file changed", import_world(&store, &checked, PLAYER)).await;
    let shorter = forged(WORLD, |items| drop(items.pop()));
    assert_fails(import_world(&store, &checked, &shorter[..]).await, "file changed");
    assert_fails(store.export().await, "has not finished");
}

#[tokio::test]
async fn a_world_that_runs_is_not_exported_even_if_its_node_is_silent() {
    let store = Memory::with_world().await;
    store.start_node();
    store.refuses("the world is running", store.export()).await;

    let zone = ZoneId(1);
    for change in [
        Request::Acquire { zone, node: "late".into(), lease_ms: 1 },
        Request::Commit(Commit::new(zone, Epoch(3), 2, Vec::new())),
    ] {
        let (store, mut file) = (Memory::with_world().await, Vec::new());
        store.hook(move |rows, request| {
            if matches!(request, Request::ScanPlayers { cursor, .. } if cursor.is_empty()) {
                rows.apply(0, change.clone()).unwrap();
            }
            None
        });
        assert_fails(export_world(&store, &mut file).await, "changed while it was read");
        assert!(file.is_empty());
    }
}

#[tokio::test]
async fn a_zone_that_has_lost_its_records_is_not_passed_off_as_new() {
    let store = Memory::with_world().await;
    store.write(1, vec![(Key::Head, None)]);
    store.refuses("lost the records or the epoch of zone 1,0", store.export()).await;
}

#[tokio::test]
async fn an_audit_reads_a_long_due_index_in_pages_though_many_entries_share_a_tick() {
    let (store, zone) = (Memory::with_world().await, ZoneId::of_partition(0));
    let ticks = (1..9000).chain([4000; 2500]);
    let mut index = Vec::from_iter(ticks.enumerate().map(|(n, tick)| (tick, n.to_string())));
    index.sort();
    let due = index.iter().map(|(tick, key)| (key.clone(), Some(*tick))).collect();
    store.ask(Request::RaiseEpoch(zone, Epoch(1)));
    store.ask(Request::Commit(Commit { due, ..Commit::new(zone, Epoch(1), 1, Vec::new()) }));
    store.hook(|_, request| {
        assert!(!matches!(request, Request::ReadDue { limit: 5000.., .. }), "{request:?}");
        None
    });
    let (dump, _) = crate::read_for_audit(&store, &decode(WORLD).unwrap().spec).await.unwrap();
    assert!(dump.zones.iter().any(|dumped| dumped.zone == zone && dumped.due == index));
}

#[tokio::test]
async fn a_zone_whose_head_is_repaired_does_not_run_its_patches_again() {
    let store = Memory::with_world().await;
    let head = || {
        let Response::Loaded(live) = store.ask(Request::Load(ZoneId(0))) else { panic!() };
        let (_, bytes) = live.records.iter().find(|(key, _)| *key == Key::Head.text()).unwrap();
        let Ok(Kind::Head(head)) = records::decode(bytes) else { panic!() };
        head
    };
    store.write(1, vec![(Key::Head, Some(Kind::Head(ZoneHead { content_version: 4, ..head() })))]);
    store.write(0, vec![(Key::Head, None)]);
    let target = (Build { content_version: 5, ..BUILD }, &decode(WORLD).unwrap().spec);
    crate::repair(&store, target, 7, |_| Ok(())).await.unwrap();
    assert_eq!(head().content_version, 5);
}

#[tokio::test]
async fn logins_after_an_import_are_numbered_above_those_that_were_kicked() {
    let (store, copy, player) = (Memory::with_world().await, Memory::default(), PlayerId(3));
    let id = records::id_to_proto(player.into());
    let kicked = EntityRecord { id, session: 2, kicked: 40, ..EntityRecord::default() };
    store.write(0, vec![(Key::Resting(player), Some(Kind::Resting(kicked)))]);
    copy.import(&store.export().await.unwrap()).await.unwrap();
    assert_eq!(copy.next_session(3), 41);
}
