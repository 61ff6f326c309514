//! Values survive the wire, deltas and saves, and bad bytes are refused without a panic.

use std::collections::BTreeMap;

use proptest::array::uniform2;
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use zoneweave::State;
use zoneweave::codec::{
    BitReader, BitWriter, DecodeError, Decoded, decode_change, encode_change, from_save, from_wire,
    to_save, to_wire,
};

#[derive(State, Clone, Debug, PartialEq)]
struct Numbers(u8, u16, u32, u64, i8, i16, i32, i64);

#[derive(State, Clone, Debug, PartialEq)]
enum Tree {
    Leaf,
    Text(String),
    Fork { left: Box<Tree>, right: Option<Box<Tree>> },
    Many(Vec<Tree>),
    Flags(bool, [bool; 3]),
}

#[derive(State, Clone, Debug, PartialEq)]
struct Record<T> {
    numbers: Numbers,
    r#type: T,
    list: Vec<u8>,
    map: BTreeMap<i16, (String, ())>,
    maybe: Option<Option<i64>>,
    array: [u64; 2],
}

type Sample = Record<Tree>;

macro_rules! extreme {
    ($ty:ty) => {
        prop_oneof![
            select(vec![<$ty>::MIN, <$ty>::MIN + 1, 0, 1, <$ty>::MAX / 2 + 1, <$ty>::MAX]),
            (any::<$ty>(), 0..<$ty>::BITS).prop_map(|(value, shift)| value >> shift),
        ]
    };
}

fn text() -> impl Strategy<Value = String> {
    vec(any::<char>(), 0..6).prop_map(String::from_iter)
}

fn tree() -> impl Strategy<Value = Tree> {
    let flags = any::<(bool, [bool; 3])>().prop_map(|(one, three)| Tree::Flags(one, three));
    let leaf = prop_oneof![Just(Tree::Leaf), text().prop_map(Tree::Text), flags];
    leaf.prop_recursive(4, 24, 3, |tree| {
        let boxed = tree.clone().prop_map(Box::new);
        let fork = (boxed.clone(), proptest::option::of(boxed));
        prop_oneof![
            fork.prop_map(|(left, right)| Tree::Fork { left, right }),
            vec(tree, 0..4).prop_map(Tree::Many),
        ]
    })
}

fn sample() -> impl Strategy<Value = Sample> {
    let unsigned = (extreme!(u8), extreme!(u16), extreme!(u32), extreme!(u64));
    let signed = (extreme!(i8), extreme!(i16), extreme!(i32), extreme!(i64));
    let numbers =
        (unsigned, signed).prop_map(|(u, i)| Numbers(u.0, u.1, u.2, u.3, i.0, i.1, i.2, i.3));
    // Few distinct items and keys, so that two samples often share some.
    let (list, map) = (vec(0..2u8, 0..8), btree_map(-2..3i16, (text(), Just(())), 0..4));
    let maybe = proptest::option::of(proptest::option::of(extreme!(i64)));
    (numbers, tree(), list, map, maybe, uniform2(extreme!(u64))).prop_map(
        |(numbers, r#type, list, map, maybe, array)| Record {
            numbers,
            r#type,
            list,
            map,
            maybe,
            array,
        },
    )
}

pub fn delta<T: State>(value: &T, base: &T) -> Vec<u8> {
    let mut out = BitWriter::default();
    encode_change(value, base, &mut out);
    out.bytes().to_vec()
}

pub fn apply<T: State>(base: &T, delta: &[u8]) -> Decoded<T> {
    let mut input = BitReader::new(delta);
    let value = decode_change(base, &mut input)?;
    input.finish().map(|()| value)
}

/// Gives bytes to every decoder. Whatever one accepts must be a value that can be sent on.
fn decode_every_way(bytes: &[u8], base: &Sample) {
    let decoded = [from_wire(bytes).ok(), apply(base, bytes).ok(), from_save(bytes).ok()];
    for value in decoded.into_iter().flatten() {
        assert_eq!(from_wire(&to_wire(&value)), Ok(value));
    }
    let trees = [from_wire(bytes).ok(), apply(&base.r#type, bytes).ok(), from_save(bytes).ok()];
    for tree in trees.into_iter().flatten() {
        assert_eq!(from_save(&to_save(&tree)), Ok(tree));
    }
}

proptest! {
    #![proptest_config(crate::seeded(1000))]

    #[test]
    fn values_survive_the_wire_and_the_store(value in sample()) {
        prop_assert_eq!(from_wire(&to_wire(&value)), Ok(value.clone()));
        prop_assert_eq!(from_save(&to_save(&value)), Ok(value));
    }

    #[test]
    fn a_delta_or_a_copy_turns_any_base_into_the_value(value in sample(), mut base in sample()) {
        prop_assert_eq!(apply(&base, &delta(&value, &base)), Ok(value.clone()));
        prop_assert_eq!(delta(&value, &value), [0]);
        base.copy_from(&value);
        prop_assert_eq!(base, value);
    }

    #[test]
    fn one_edit_to_a_long_list_costs_a_few_bytes(
        base in vec(any::<u32>(), 200), at in 0..200usize, edit in 0..3, item: u32,
    ) {
        let mut list = base.clone();
        match edit {
            0 => list[at] = item,
            1 => list.insert(at, item),
            _ => list = [&base[..at], &base[at + 1..]].concat(),
        }
        let delta = delta(&list, &base);
        prop_assert!(delta.len() <= 14);
        prop_assert_eq!(apply(&base, &delta), Ok(list));
    }

    #[test]
    fn short_or_overlong_bytes_are_refused(value in sample(), cut: Index) {
        let (wire, save) = (to_wire(&value), to_save(&value));
        prop_assert!(from_wire::<Sample>(&wire[..cut.index(wire.len())]).is_err());
        prop_assert!(from_save::<Sample>(&save[..cut.index(save.len())]).is_err());
        prop_assert!(from_wire::<Sample>(&[wire, vec![0]].concat()).is_err());
        prop_assert!(from_save::<Sample>(&[save, vec![0]].concat()).is_err());
    }

    #[test]
    fn arbitrary_bytes_never_panic(bytes in vec(extreme!(u8), 0..200), base in sample()) {
        decode_every_way(&bytes, &base);
    }

    #[test]
    fn damaged_bytes_never_panic(
        value in sample(), base in sample(), damage in vec(any::<(Index, u8)>(), 1..4),
    ) {
        for mut bytes in [to_wire(&value), delta(&value, &base), to_save(&value)] {
            damage.iter().for_each(|(at, byte)| *at.get_mut(&mut bytes) = *byte);
            decode_every_way(&bytes, &base);
        }
    }
}

#[test]
fn a_few_bytes_cannot_claim_a_huge_list_or_text() {
    let mut claim = BitWriter::default();
    claim.number(100_000, 1);
    assert_eq!(from_wire::<Vec<()>>(claim.bytes()), Err(DecodeError::Short));
    claim.clear();
    claim.number(u32::MAX.into(), 2);
    assert_eq!(from_wire::<String>(claim.bytes()), Err(DecodeError::Short));
    let endless_cbor_list = [[0x9b].as_slice(), &[0xff; 8]].concat();
    assert!(from_save::<Vec<()>>(&endless_cbor_list).is_err());
}

#[test]
fn values_that_no_encoder_writes_are_named() {
    assert_eq!(from_wire::<Tree>(&[7]), Err(DecodeError::Invalid("variant")));
    assert_eq!(from_wire::<u16>(&to_wire(&65_536u32)), Err(DecodeError::Invalid("number")));
    let mut text = BitWriter::default();
    text.blob(&[0xff]);
    assert_eq!(from_wire::<String>(text.bytes()), Err(DecodeError::Invalid("text")));
}
