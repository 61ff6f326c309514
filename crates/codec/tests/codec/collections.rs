//! The delta of a collection costs what changed, wherever that is.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use zoneweave::codec::{BitWriter, DecodeError, to_wire};
use zoneweave::{Rng, State};

use crate::codec::{apply, delta};
use crate::limits::survives;

/// The size of a delta that decodes to the value.
fn cost<T: State>(value: &T, base: &T) -> usize {
    let delta = delta(value, base);
    assert!(apply(base, &delta).as_ref() == Ok(value));
    delta.len()
}

fn edit(list: &mut Vec<u32>, rng: &mut Rng, values: u32) {
    let at = rng.below(list.len() as u32) as usize;
    match rng.below(3) {
        0 => list[at] = rng.below(values),
        1 => list.insert(at, rng.below(values)),
        _ => _ = list.remove(at),
    }
}

proptest! {
    #![proptest_config(crate::seeded(300))]

    #[test]
    fn any_blocks_can_be_replaced_in_any_collection(
        values in select(vec![1, 2, 5, u32::MAX]),
        len in 0..300usize,
        blocks in vec((any::<Index>(), 0..7u32, 0..7u32), 0..12),
        seed: u64,
    ) {
        let rng = &mut Rng::new(seed);
        let base = Vec::from_iter((0..len).map(|_| rng.below(values)));
        let mut list = base.clone();
        for (at, dropped, count) in blocks {
            let at = at.index(list.len() + 1);
            let end = list.len().min(at + (1 << dropped) / 2);
            list.splice(at..end, (0..(1 << count) / 2).map(|_| rng.below(values)));
        }
        let deque = |list: &[u32]| {
            // Its two halves lie apart in memory.
            let mut deque = VecDeque::from(list[list.len() / 2..].to_vec());
            list[..list.len() / 2].iter().rev().for_each(|item| deque.push_front(*item));
            deque
        };
        let set = |list: &[u32]| BTreeSet::from_iter(list.iter().copied());
        let map = |list: &[u32]| BTreeMap::from_iter(list.iter().map(|n| (n % 500, n / 500)));
        prop_assert!(survives(&list, &base) && survives(&deque(&list), &deque(&base)));
        prop_assert!(survives(&set(&list), &set(&base)) && survives(&map(&list), &map(&base)));
        prop_assert_eq!(delta(&deque(&list), &deque(&base)), delta(&list, &base));
        // A reader that knows only lists can follow a map.
        let pairs = |list: &[u32]| Vec::from_iter(map(list));
        prop_assert_eq!(apply(&pairs(&base), &delta(&map(&list), &map(&base))), Ok(pairs(&list)));
        prop_assert_eq!(to_wire(&map(&list)), to_wire(&pairs(&list)));
    }

    #[test]
    fn a_damaged_delta_makes_no_more_items_than_its_base_and_its_bits(
        damage in vec(any::<(Index, u8)>(), 1..4), seed: u64,
    ) {
        let (base, rng) = (Vec::from_iter(0..200), &mut Rng::new(seed));
        let mut list = base.clone();
        (0..6).for_each(|_| edit(&mut list, rng, 1000));
        let mut bytes = delta(&list, &base);
        damage.iter().for_each(|(at, byte)| *at.get_mut(&mut bytes) = *byte);
        prop_assert!(apply(&base, &bytes).map_or(0, |list| list.len()) <= 200 + bytes.len() * 8);
    }
}

#[test]
fn scattered_edits_of_a_long_list_cost_a_few_bytes_each() {
    for (values, edits) in
        [2, 1000, u32::MAX].into_iter().flat_map(|v| [2, 10, 300].map(|e| (v, e)))
    {
        let rng = &mut Rng::new(edits as u64);
        let base = Vec::from_iter((0..5000).map(|_| rng.below(values)));
        let mut list = base.clone();
        (0..edits).for_each(|_| edit(&mut list, rng, values));
        let bytes = cost(&list, &base);
        assert!(bytes <= 8 + 11 * edits, "{bytes} bytes for {edits} edits of {values} values");
    }
}

#[test]
fn a_list_of_mostly_equal_items_is_aligned_too() {
    let base = Vec::from_iter((0..5000u32).map(|n| if n % 50 == 0 { n } else { 0 }));
    let (mut list, rng) = (base.clone(), &mut Rng::new(1));
    (0..8).for_each(|_| edit(&mut list, rng, 1000));
    assert!(cost(&list, &base) < 60, "{}", cost(&list, &base));
}

#[test]
fn an_entry_is_sent_against_the_old_entry_with_its_key() {
    let base = BTreeMap::from_iter((0..50u32).map(|key| (key * 2, vec![key; 1000])));
    let mut map = base.clone();
    map.insert(9, Vec::new());
    map.remove(&40);
    [10, 42].iter().for_each(|key| map.get_mut(key).unwrap().push(1));
    assert!(cost(&map, &base) < 32, "{}", cost(&map, &base));
}

#[test]
fn runs_that_pass_the_end_of_the_base_are_refused() {
    let runs = |runs: &[(u64, u64)]| {
        let mut out = BitWriter::default();
        out.flag(true);
        out.number(4, 1);
        out.number(runs.len() as u64, 1);
        for (kept, dropped) in runs {
            out.number(*kept, 6);
            out.number(*dropped, 0);
            out.number(0, 1);
        }
        apply(&vec![1u8, 2, 3], out.bytes())
    };
    assert_eq!(runs(&[(0, 1), (1, 1)]), Ok(vec![2]));
    for bad in [[(0, 1), (2, 1)], [(3, 0), (3, 0)], [(1, 1), (u32::MAX.into(), 1)]] {
        assert_eq!(runs(&bad), Err(DecodeError::Invalid("list delta")));
    }
}

#[test]
fn only_edits_that_leave_a_long_collection_mostly_alone_count_as_sparse() {
    let sparse = |list: Vec<u32>, base: Vec<u32>| {
        let mut out = BitWriter::default();
        list.encode_delta(&base, &mut out);
        out.sparse_edits()
    };
    assert_eq!(sparse((3..503).collect(), (0..500).collect()), 3);
    assert_eq!(sparse((3..53).collect(), (0..50).collect()), 0);
    assert_eq!(sparse((500..1000).collect(), (0..500).collect()), 0);
}
