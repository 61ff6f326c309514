use zoneweave::Tick;
use zoneweave_store::StoreError;

use super::*;
use crate::records;
use crate::zone::tests::{ANN, Bench, WEST};

fn record(outbox: &mut LedgerOutbox, bench: &mut Bench, count: usize) {
    let entry = LedgerEntry { entity: Some(ANN.into()), tick: Tick(30), saved: vec![1] };
    outbox.record(vec![entry; count], &|_| 0, 0, bench.persistence.journal_mut(), &bench.cx);
}

/// Gives the epoch, the first number and the length of the append that is sent, if one is.
fn flush(outbox: &mut LedgerOutbox, bench: &mut Bench) -> Option<(u32, u64, usize)> {
    outbox.flush(bench.persistence.journal().confirmed(), &mut bench.cx);
    outbox.check_invariants();
    match bench.requests().pop()? {
        Request::AppendLedger { epoch, first, entries, .. } => {
            Some((epoch.0, first, entries.len()))
        }
        other => panic!("{other:?}"),
    }
}

fn confirm(outbox: &mut LedgerOutbox, bench: &mut Bench) {
    let appended = Ok(Response::Appended(Some(0)));
    outbox.handle_answer(&appended, bench.persistence.journal_mut(), &mut bench.cx);
}

#[test]
fn entries_are_appended_only_once_stored_and_deleted_only_once_appended() {
    let (mut outbox, mut bench) = (LedgerOutbox::default(), Bench::new(WEST));
    record(&mut outbox, &mut bench, 2);
    record(&mut outbox, &mut bench, 1);
    assert_eq!(flush(&mut outbox, &mut bench), None);
    bench.commit();
    record(&mut outbox, &mut bench, 4);
    assert_eq!(flush(&mut outbox, &mut bench), Some((1, 1, 3)));
    assert_eq!(flush(&mut outbox, &mut bench), None);

    let failure = Err(StoreError::Unavailable("down".into()));
    outbox.handle_answer(&failure, bench.persistence.journal_mut(), &mut bench.cx);
    assert_eq!(flush(&mut outbox, &mut bench), None);
    assert!(bench.commit().writes.iter().all(|(_, _, value)| value.is_some()));
    bench.cx.advance_to(bench.cx.now_us() + RETRY_US);
    assert_eq!(outbox.age_us(bench.cx.now_us()), RETRY_US);
    assert_eq!(flush(&mut outbox, &mut bench), Some((1, 1, 7)));

    confirm(&mut outbox, &mut bench);
    assert_eq!(bench.commit().writes.iter().filter(|(_, _, value)| value.is_none()).count(), 3);
    assert!(outbox.is_idle() && outbox.room_bytes() == MAX_UNSENT_BYTES);
}

#[test]
fn the_next_owner_sends_what_was_left_first_and_numbers_on() {
    let (mut outbox, mut bench) = (LedgerOutbox::default(), Bench::new(WEST));
    record(&mut outbox, &mut bench, 1500);
    let (mut outbox, writes) = (LedgerOutbox::default(), bench.commit().writes);
    bench.cx.epoch = Epoch(2);
    for (_, key, value) in writes.into_iter().rev() {
        let record = records::decode_at(&key, &value.unwrap()).unwrap();
        assert_eq!(outbox.restore(record, &bench.cx), None);
    }
    record(&mut outbox, &mut bench, 1);
    bench.commit();

    let mut appends = Vec::new();
    while let Some(append) = flush(&mut outbox, &mut bench) {
        appends.push(append);
        confirm(&mut outbox, &mut bench);
    }
    let most = appends[0].2;
    assert_eq!(appends, [(1, 1, most), (1, most as u64 + 1, 1500 - most), (2, 1501, 1)]);
}
