use std::collections::BTreeSet;

use zoneweave::internal::Epoch;
use zoneweave_store::{LEDGER_SHARDS, MemoryStore, Request, Retention};

use super::reader::PAGE_ENTRIES;
use super::trimmer::SWEEP_US;
use super::*;

fn append(store: &mut MemoryStore, zone: u32, first: u64, count: u64, tick: u64) {
    let entry = Bytes::from(StoredLedgerEntry { tick, ..Default::default() }.encode_to_vec());
    let (source, entries, retention) =
        (ZoneId(zone), vec![entry; count as usize], Retention::default());
    let request =
        Request::AppendLedger { source, epoch: Epoch(1), first, entries, now_us: 0, retention };
    store.apply(0, request).unwrap();
}

/// Reads to the end, and gives the entries and the last cursor.
fn read(store: &mut MemoryStore, from: &str) -> Result<(Vec<(Entry, Cursor)>, String), ReadError> {
    let (mut reader, mut entries) = (Reader::new(from.parse().unwrap()), Vec::new());
    loop {
        let answers = reader.requests().into_iter().map(|request| store.apply(0, request));
        let round = reader.handle_answers(answers.collect())?;
        entries.extend(round.entries);
        if round.caught_up {
            return Ok((entries, round.cursor.to_string()));
        }
    }
}

fn ids(entries: &[(Entry, Cursor)]) -> BTreeSet<&str> {
    entries.iter().map(|(entry, _)| &*entry.id).collect()
}

#[test]
fn the_cursor_after_any_entry_gives_exactly_the_rest() {
    let (mut store, busy) = (MemoryStore::default(), u64::from(PAGE_ENTRIES) + 5);
    (1..40).for_each(|zone| append(&mut store, zone, 1, 2, u64::from(zone % 7)));
    append(&mut store, 0, 1, busy, 3);
    let (all, end) = read(&mut store, "").unwrap();
    assert_eq!((all.len(), ids(&all).len() as u64), (ids(&all).len(), 78 + busy));
    let of_busy = all.iter().filter(|(entry, _)| entry.zone == ZoneId(0));
    assert!(of_busy.map(|(entry, _)| entry.sequence).eq(1..=busy));
    for (index, (_, cursor)) in all.iter().enumerate().step_by(23) {
        let (rest, same_end) = read(&mut store, &cursor.to_string()).unwrap();
        assert_eq!((rest.len(), ids(&rest)), (all.len() - index - 1, ids(&all[index + 1..])));
        assert_eq!(same_end, end);
    }
    assert_eq!(read(&mut store, "now"), Ok((Vec::new(), end)));
}

#[test]
fn a_cursor_from_a_lost_history_is_refused_even_once_the_ledger_has_grown_past_it() {
    let mut store = MemoryStore::default();
    append(&mut store, 0, 1, 2, 1);
    let (mut older, early) = (store.clone(), read(&mut store, "").unwrap().1);
    append(&mut store, 0, 3, 2, 2);
    let (lost, late) = read(&mut store, &early).unwrap();
    assert_eq!(read(&mut older, &late), Err(ReadError::Lost));

    append(&mut older, 0, 3, 5, 9);
    assert_eq!(read(&mut older, &late), Err(ReadError::Lost));
    let (new, _) = read(&mut older, &early).unwrap();
    assert!(new.len() == 5 && ids(&new).is_disjoint(&ids(&lost)));
}

#[test]
fn entries_that_a_shard_has_lost_are_told_of() {
    let mut store = MemoryStore::default();
    append(&mut store, 0, 1, 1, 1);
    append(&mut store, 0, 5, 2, 2);
    let (entries, _) = read(&mut store, "").unwrap();
    assert_eq!(Vec::from_iter(entries.iter().map(|(entry, _)| entry.lost_before)), [0, 3, 0]);
}

#[test]
fn a_sweep_empties_an_idle_ledger_and_only_a_cursor_that_is_behind_is_refused() {
    let (mut store, retention) = (MemoryStore::default(), Retention::default());
    let empty = read(&mut store, "").unwrap().1;
    (0..40).for_each(|zone| append(&mut store, zone, 1, 3, 1));
    let (mut trimmer, end) = (Trimmer::new(retention), read(&mut store, "").unwrap().1);
    let mut sweep = |store: &mut MemoryStore, now_us| {
        assert_eq!(trimmer.poll(now_us - SWEEP_US), None);
        let mut requests = 0;
        while let Some(request) = trimmer.poll(now_us) {
            assert_eq!(trimmer.poll(now_us), None);
            trimmer.handle_answer(&store.apply(0, request));
            requests += 1;
        }
        assert_eq!(requests, LEDGER_SHARDS);
    };
    sweep(&mut store, SWEEP_US);
    assert_eq!(read(&mut store, &empty).unwrap().0.len(), 120);
    let mut trimmer = Trimmer::new(retention);
    let old_us = retention.age_ms * 1000 + SWEEP_US;
    trimmer.poll(0);
    while let Some(request) = trimmer.poll(old_us) {
        trimmer.handle_answer(&store.apply(0, request));
    }
    assert_eq!(read(&mut store, &empty), Err(ReadError::Trimmed));
    for from in ["", &end] {
        assert_eq!(read(&mut store, from), Ok((Vec::new(), end.clone())));
    }
}

#[test]
fn a_cursor_is_read_only_whole() {
    let text = format!("c0.1f00000000000000ab{}.3ffffffffffffffff", ".0".repeat(13));
    assert_eq!(text.parse::<Cursor>().unwrap().to_string(), text);
    assert!((0..text.len()).all(|end| text[..end].parse::<Cursor>().is_err()));
    for wrong in [format!("{text}.0"), text.replace("ab", "é"), text.replace("1f", &"f".repeat(17))]
    {
        assert_eq!(wrong.parse::<Origin>(), Err(BadCursor));
    }
}
