//! Worlds that change while they are exported, and what format 3 adds.

use std::sync::Arc;
use std::time::Duration;

use zoneweave::internal::{Epoch, ZoneIdExt};
use zoneweave_store::{LedgerError, LedgerPage, Position, Retention, ledger_shard};

use super::files::forged;
use super::*;
use crate::{OpenCut, export_as_of};

const SOURCE: ZoneId = ZoneId(1);
const SECOND_US: u64 = 1_000_000;

impl Memory {
    async fn export_at(&self, cut: &OpenCut) -> Result<Vec<u8>> {
        let mut file = Vec::new();
        export_as_of(self, Some(cut), &std::env::temp_dir(), &mut file).await?;
        Ok(file)
    }

    fn ledger(&self, from: Option<Position>) -> Result<LedgerPage, LedgerError> {
        let read =
            Request::ReadLedger { cut: None, shard: ledger_shard(SOURCE), from, limit: 1000 };
        let Response::Ledger(page) = self.ask(read) else { panic!() };
        page
    }
}

fn append(first: u64, count: usize, text: &'static str, now_us: u64) -> Request {
    let (entries, retention) = (vec![text.into(); count], Retention::default());
    Request::AppendLedger { source: SOURCE, epoch: Epoch(3), first, entries, now_us, retention }
}

/// Drops the entries from before this time.
fn trim(store: &mut MemoryStore, before_us: u64) {
    let (shard, retention) = (ledger_shard(SOURCE), Retention::default());
    let now_us = before_us + retention.age_ms * 1000;
    let trim = Request::TrimLedger { shard, now_us, retention };
    while store.apply(0, trim.clone()) == Ok(Response::Trimmed { more: true }) {}
}

fn ban(player: u64) -> Request {
    Request::Ban { player: PlayerId(player), until_unix_ms: u64::MAX, issued_us: 1 }
}

#[tokio::test]
async fn nothing_that_is_written_after_a_cut_is_in_its_export() {
    let store = Memory::with_world().await;
    store.ask(append(1, 3, "before", 0));
    store.ask(ban(1));
    let before = store.export().await.unwrap();

    let cut = OpenCut::begin(&store, 1).await.unwrap();
    assert_fails(OpenCut::begin(&store, 2).await.map(drop), "another export");
    store.write(0, vec![(Key::Resting(PlayerId(3)), None)]);
    store.write(1, vec![(Key::Born(PlayerId(9)), Some(Kind::Born(9)))]);
    store.next_session(9);
    store.ask(ban(2));
    store.ask(append(4, 2, "after", 0));
    assert!(items(&store.export_at(&cut).await.unwrap()) == items(&before));
    assert!(items(&store.export().await.unwrap()) != items(&before));
    OpenCut::begin(&store, 2).await.unwrap();
}

#[tokio::test]
async fn an_export_renews_its_cut_and_fails_once_that_has_lapsed() {
    for renew_every in [Duration::ZERO, Duration::MAX] {
        let (store, mut now_us) = (Memory::with_world().await, 0);
        store.hook(move |rows, request| {
            now_us += 2 * SECOND_US;
            Some(rows.apply(now_us, request.clone()))
        });
        let mut cut = OpenCut::begin(&store, 1).await.unwrap();
        cut.renew_every = renew_every;
        match store.export_at(&cut).await {
            Ok(file) => assert!(renew_every.is_zero() && items(&file) == items(WORLD)),
            failed => {
                assert!(!renew_every.is_zero());
                assert_fails(failed, "lost its cut");
            }
        }
    }
}

#[tokio::test]
async fn an_export_that_fails_ends_its_cut() {
    let store = Memory::with_world().await;
    store.write(1, vec![(Key::Head, None)]);
    let cut = OpenCut::begin(&store, 1).await.unwrap();
    assert_fails(store.export_at(&cut).await, "lost the records");
    OpenCut::begin(&store, 2).await.unwrap();
}

#[tokio::test]
async fn an_import_keeps_bans_and_a_cursor_goes_on_or_is_refused() {
    let (store, copy) = (Memory::with_world().await, Memory::default());
    store.ask(ban(77));
    let first_ever = store.ledger(None).unwrap().end;
    store.ask(append(1, 5, "trimmed", 0));
    trim(&mut store.rows.lock().unwrap(), SECOND_US);
    (0..5).for_each(|batch| drop(store.ask(append(6 + 500 * batch, 500, "kept", 2 * SECOND_US))));
    let (file, at_export) = (store.export().await.unwrap(), store.ledger(None).unwrap());
    store.ask(append(2506, 1, "lost", 3 * SECOND_US));

    copy.import(&file).await.unwrap();
    assert!(items(&copy.export().await.unwrap()) == items(&file));
    let login =
        Request::Login { player: PlayerId(77), home: SOURCE, ticket: [0; 16], issued_us: 9 };
    assert_eq!(copy.ask(login), Response::Banned { until_unix_ms: u64::MAX });
    assert_eq!(copy.ledger(None).unwrap(), at_export);
    // The zone sends again the last two entries that it had, and one more.
    copy.ask(append(2504, 3, "new", 4 * SECOND_US));
    let news = copy.ledger(Some(at_export.end)).unwrap().entries;
    assert_eq!(Vec::from_iter(news.iter().map(|entry| entry.sequence)), [2506]);
    assert_eq!(copy.ledger(Some(store.ledger(None).unwrap().end)), Err(LedgerError::Lost));
    assert_eq!(copy.ledger(Some(first_ever)), Err(LedgerError::Trimmed));

    let is_entry = |item: &Item| matches!(item, Item::LedgerEntry(entry) if entry.index == 9);
    let with_hole = forged(&file, |items| items.retain(|item| !is_entry(item)));
    assert_fails(check(&with_hole[..], BUILD), "misplaced");
}

#[tokio::test]
async fn a_ledger_that_is_trimmed_as_it_is_read_is_exported_with_no_hole() {
    for before_us in [SECOND_US, 3 * SECOND_US] {
        let (store, copy) = (Memory::with_world().await, Memory::default());
        store.ask(append(1, 700, "old", 0));
        store.ask(append(701, 800, "new", 2 * SECOND_US));
        let (cut, end) =
            (OpenCut::begin(&store, 1).await.unwrap(), store.ledger(None).unwrap().end);
        store.ask(append(1501, 10, "after", 2 * SECOND_US));
        let has_trimmed = Arc::new(Mutex::new(false));
        let flag = has_trimmed.clone();
        store.hook(move |rows, request| {
            if matches!(request, Request::ReadLedger { from: Some(_), .. }) {
                trim(rows, before_us);
                *flag.lock().unwrap() = true;
            }
            None
        });
        copy.import(&store.export_at(&cut).await.unwrap()).await.unwrap();
        assert!(*has_trimmed.lock().unwrap());
        assert_eq!(copy.ledger(None).unwrap().end, end);
    }
}

#[tokio::test]
async fn an_instance_that_no_node_has_taken_yet_is_kept() {
    let (store, copy) = (Memory::with_world().await, Memory::default());
    let recipe = records::recipe_record(&zoneweave::Instance::new("cave", 2));
    store.ask(Request::OpenInstance("cave".into(), Some(recipe)));
    copy.import(&store.export().await.unwrap()).await.unwrap();
    let cave = ZoneId::of_instance(1);
    assert_eq!(
        copy.ask(Request::OpenInstance("cave".into(), None)),
        Response::Instance(Some(cave))
    );
    assert_eq!(copy.ask(Request::ReadFence(cave)), Response::Fence(Epoch(1), 0));
}
