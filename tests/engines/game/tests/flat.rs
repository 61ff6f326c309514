//! The flat form, of every shape of state.

use std::collections::{BTreeMap, BTreeSet};

use probe::awkward::Awkward;
use probe::shapes::{Chain, Color, Kind, Shapes};
use zoneweave::codec::{from_flat, to_flat};
use zoneweave::{EntityId, PlayerId, Rng};

#[test]
fn every_shape_makes_the_round_trip() {
    assert_eq!(from_flat(&to_flat(&Shapes::sample())), Ok(Shapes::sample()));
    assert_eq!(from_flat(&to_flat(&Awkward::sample())), Ok(Awkward::sample()));
}

#[test]
fn the_bytes_are_as_specified() {
    assert_eq!(
        to_flat(&Kind::Two(-2, "\u{e9}".into())),
        [2, 0, 0, 0, 254, 255, 2, 0, 0, 0, 0xc3, 0xa9]
    );
    assert_eq!(to_flat(&(Some(()), None::<u8>, [7u8; 2], 'A')), [1, 0, 7, 7, 65, 0, 0, 0]);
    assert_eq!(to_flat(&BTreeMap::from([(1u8, true)])), [1, 0, 0, 0, 1, 1]);
    assert_eq!(to_flat(&EntityId::from(PlayerId(9))), to_flat(&(0u64, 9u64)));
}

#[test]
fn a_value_that_is_cut_short_or_has_more_after_it_is_refused() {
    let flat = to_flat(&Shapes::sample());
    for len in 0..flat.len() {
        assert!(from_flat::<Shapes>(&flat[..len]).is_err(), "{len} bytes");
    }
    assert!(from_flat::<Shapes>(&[flat, vec![0]].concat()).is_err());
}

#[test]
fn what_no_value_has_is_refused() {
    assert!(from_flat::<bool>(&[2]).is_err());
    assert!(from_flat::<Option<()>>(&[2]).is_err());
    assert!(from_flat::<char>(&to_flat(&0xd800u32)).is_err());
    assert!(from_flat::<Color>(&to_flat(&3u32)).is_err());
    assert!(from_flat::<String>(&to_flat(&vec![0xffu8])).is_err());
    assert!(from_flat::<BTreeSet<u8>>(&to_flat(&vec![1u8, 1])).is_err());
    assert!(from_flat::<BTreeMap<u8, u8>>(&to_flat(&vec![(1u8, 1u8), (1, 2)])).is_err());
    assert!(from_flat::<EntityId>(&to_flat(&(1u64 << 32, 1u64))).is_err());
}

#[test]
fn a_huge_count_and_endless_nesting_are_refused() {
    assert!(from_flat::<Vec<()>>(&to_flat(&u32::MAX)).is_err());
    assert!(from_flat::<Vec<u64>>(&to_flat(&u32::MAX)).is_err());
    let chain = |links: usize| [[7, 1].repeat(links), vec![7, 0]].concat();
    assert!(from_flat::<Chain>(&chain(100)).is_ok());
    assert!(from_flat::<Chain>(&chain(1_000_000)).is_err());
}

#[test]
fn damaged_bytes_are_refused_or_give_a_value_of_their_length() {
    let (whole, mut rng, mut accepted) = (to_flat(&Shapes::sample()), Rng::new(1), 0);
    for _ in 0..2000 {
        let mut flat = whole.clone();
        flat[rng.below(whole.len() as u32) as usize] = rng.bits() as u8;
        if let Ok(shapes) = from_flat::<Shapes>(&flat) {
            assert_eq!(to_flat(&shapes).len(), flat.len());
            accepted += 1;
        }
    }
    assert!((1..2000).contains(&accepted));
}
