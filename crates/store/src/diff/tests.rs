use bytes::Bytes;
use prost::Message;
use zoneweave::Rng;

use super::{Diff, apply, between};

/// Bytes of which one in `sparseness` is not zero.
fn noise(rng: &mut Rng, len: usize, sparseness: u32) -> Vec<u8> {
    (0..len).map(|_| if rng.chance(1, sparseness) { rng.bits() as u8 } else { 0 }).collect()
}

/// Replaces, inserts, removes, moves or repeats up to 40 bytes.
fn edit(rng: &mut Rng, record: &mut Vec<u8>) {
    let at = rng.below(record.len() as u32 + 1) as usize;
    let part = at..record.len().min(at + rng.below(40) as usize);
    let (kind, len) = (rng.below(3), rng.below(40) as usize);
    let (removed, added) = match kind {
        0 => (part, noise(rng, len, 1)),
        1 => (0..0, record.drain(part).collect()),
        _ => (at..at, record[part].to_vec()),
    };
    record.splice(removed, added);
}

#[test]
fn any_chain_of_edits_gives_the_last_version() {
    for seed in 0..150 {
        let rng = &mut Rng::new(seed);
        let (len, sparseness) = (rng.below(1500) as usize, [1, 20, 5000][seed as usize % 3]);
        let base = noise(rng, len, sparseness);
        let (mut record, mut diffs) = (base.clone(), Vec::new());
        for _ in 0..rng.below(20) {
            let old = record.clone();
            (0..rng.below(4)).for_each(|_| edit(rng, &mut record));
            diffs.push(Bytes::from(between(&old, &record)));
        }
        assert!(apply(&base, &diffs, usize::MAX) == Some(record), "seed {seed}");
    }
}

#[test]
fn a_diff_is_about_as_long_as_its_edits_even_in_data_that_repeats() {
    for sparseness in [1, 10, 100, 1000, 100_000] {
        let rng = &mut Rng::new(sparseness.into());
        let old = noise(rng, 50_000, sparseness);
        let mut new = old.clone();
        (0..20).for_each(|_| edit(rng, &mut new));
        let len = between(&old, &new).len();
        assert!(len < 20 * 45, "{len} bytes at one in {sparseness}");
    }
}

#[test]
fn the_encoding_is_as_documented() {
    let diff = Bytes::from_static(b"\x0a\x06\x00\x06\x05\x02\x00\x05\x12\x02, ");
    assert_eq!(apply(b"hello world", &[diff], 12).unwrap(), b"world, hello");
}

#[test]
fn a_malformed_diff_is_refused() {
    for steps in
        [&[0, 0][..], &[3, 0, 0], &[0, 2, 3], &[0, u64::MAX, 2], &[0, 0, 4, 0, 0, 4, 1, 0, 0]]
    {
        let diff = Diff { steps: steps.into(), inserted: "ab".into() }.encode_to_vec();
        assert_eq!(apply(b"base", &[diff.into()], 8), None, "{steps:?}");
    }
    let rng = &mut Rng::new(1);
    let old = noise(rng, 400, 1);
    let diff = between(&old, &[&old[200..], b"new", &old[..200]].concat());
    for (at, bit) in (0..diff.len()).flat_map(|at| (0..8).map(move |bit| (at, bit))) {
        let mut flipped = diff.clone();
        flipped[at] ^= 1 << bit;
        let twice = [flipped.clone().into(), flipped.into()];
        assert!(apply(&old, &twice, 800).is_none_or(|record| record.len() <= 800));
    }
}
