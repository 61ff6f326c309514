//! Deep, large and non-canonical values of every `State` type. Whatever a hook may write can be read,
//! and whatever is read is canonical.

use std::collections::BTreeMap;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use zoneweave::codec::{
    DecodeError, MAX_CLIENT_DEPTH, MAX_DEPTH, MAX_FREE_ITEMS, MAX_READ_DEPTH, from_client,
    from_save, from_wire, to_save, to_wire,
};
use zoneweave::{
    Angle, Body, Clock, EntityId, Instance, Mode, PlayerId, Return, State, Tick, Vec3, Visit,
    ZoneId,
};

use crate::codec::{apply, delta};

/// Holds itself in every way that a type can.
#[derive(State, Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Nest {
    End(u8),
    List(Vec<Nest>),
    Boxed(Box<Nest>),
    Maybe(Option<Box<Nest>>),
    Key(BTreeMap<Nest, ()>),
    Value(BTreeMap<u8, Nest>),
    Array(Box<[Nest; 1]>),
    Pair(Box<(bool, Nest)>),
    Outcome(Box<Result<Nest, Nest>>),
}

type Wrap = fn(Nest) -> Nest;

/// Each way, and how many levels it adds.
const WRAPS: [(Wrap, u32); 9] = [
    (|nest| Nest::List(vec![Nest::End(0), nest]), 1),
    (|nest| Nest::Boxed(nest.into()), 1),
    (|nest| Nest::Maybe(Some(nest.into())), 2),
    (|nest| Nest::Key([(nest, ())].into()), 1),
    (|nest| Nest::Value([(1, nest)].into()), 1),
    (|nest| Nest::Array([nest].into()), 2),
    (|nest| Nest::Pair((true, nest).into()), 1),
    (|nest| Nest::Outcome(Ok(nest).into()), 1),
    (|nest| Nest::Outcome(Err(nest).into()), 1),
];

/// A value of exactly this depth, nested in the chosen ways in turn.
fn nest(end: u8, depth: u32, ways: &[usize]) -> Nest {
    let (mut nest, mut left) = (Nest::End(end), depth);
    for way in ways.iter().cycle() {
        let (wrap, levels) = if left > 1 { WRAPS[*way] } else { WRAPS[0] };
        let Some(rest) = left.checked_sub(levels) else { break };
        (nest, left) = (wrap(nest), rest);
    }
    nest
}

#[derive(State, Clone, Debug, PartialEq)]
enum OneKind {
    Only,
}

/// Lists whose items take no bits or few.
#[derive(State, Clone, Debug, PartialEq)]
struct Lists {
    units: Vec<()>,
    kinds: Vec<Vec<OneKind>>,
    boxes: Vec<(Box<()>, [u8; 0])>,
    flags: Vec<bool>,
    map: BTreeMap<u32, ()>,
    text: String,
}

fn lists() -> impl Strategy<Value = Lists> {
    let length = || prop_oneof![0..3usize, MAX_FREE_ITEMS - 1..MAX_FREE_ITEMS + 3, 0..3000usize];
    (vec(length(), 0..5), [length(), length(), length(), length(), length()]).prop_map(
        |(kinds, n)| Lists {
            units: vec![(); n[0]],
            kinds: kinds.into_iter().map(|n| vec![OneKind::Only; n]).collect(),
            boxes: vec![(Box::new(()), []); n[1]],
            flags: vec![true; n[2]],
            map: (0..n[3] as u32).map(|key| (key, ())).collect(),
            text: "é".repeat(n[4]),
        },
    )
}

/// Every `State` type that Zoneweave has.
#[derive(State, Clone, Debug, PartialEq)]
struct Vocabulary {
    ids: (EntityId, BTreeMap<EntityId, Option<EntityId>>),
    names: ((PlayerId, ZoneId), Tick),
    space: ((Vec3, Angle), Body),
    instances: ((Instance, Visit), (Mode, Return)),
    clock: Clock,
    narrow: ((u8, i8), (u16, i16)),
    wide: ((u32, i32), (u64, i64)),
    rest: (Result<bool, String>, [(); 2]),
}

/// What a client can send in place of an [`EntityId`].
#[derive(State, Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct ForgedId {
    zone: u32,
    epoch: u32,
    counter: u64,
}

fn forged_id() -> impl Strategy<Value = ForgedId> {
    let part = || select(vec![0, 0, 1, 7]);
    (part(), part(), 0..3u64).prop_map(|(zone, epoch, counter)| ForgedId { zone, epoch, counter })
}

fn is_canonical(id: &EntityId) -> bool {
    id.player().is_none_or(|player| EntityId::from(player) == *id)
}

pub fn survives<T: State>(value: &T, base: &T) -> bool {
    from_wire(&to_wire(value)).as_ref() == Ok(value)
        && from_save(&to_save(value)).as_ref() == Ok(value)
        && apply(base, &delta(value, base)).as_ref() == Ok(value)
}

proptest! {
    #![proptest_config(crate::seeded(40))]

    #[test]
    fn depth_is_measured_as_readers_measure_it(
        ways in vec(0..WRAPS.len(), 1..6),
        depth in prop_oneof![0..40u32, MAX_DEPTH - 2..MAX_READ_DEPTH + 3],
    ) {
        let (value, base) = (nest(1, depth, &ways), nest(2, depth, &ways));
        prop_assert!(value.nests_within(depth));
        prop_assert!(depth == 0 || !value.nests_within(depth - 1));
        prop_assert_eq!(from_save::<Nest>(&to_save(&value)).is_ok(), depth <= MAX_READ_DEPTH);
        prop_assert!(depth > MAX_READ_DEPTH || survives(&value, &base));
        let sent = from_client::<Nest>(&to_wire(&value));
        prop_assert!(sent.is_ok() || depth > MAX_CLIENT_DEPTH);
        prop_assert!(sent.is_err() || depth <= 2 * MAX_CLIENT_DEPTH);
    }

    #[test]
    fn long_lists_of_tiny_items_are_read_alone_or_many_to_a_message(
        value in lists(), base in lists(), copies in 1..4usize,
    ) {
        prop_assert!(survives(&value, &base));
        prop_assert!(survives(&vec![value; copies], &vec![base]));
    }

    #[test]
    fn a_forged_id_is_refused_from_the_wire_and_names_nobody_in_a_save(
        forged in vec(forged_id(), 1..6), base in forged_id(),
    ) {
        let is_real = |id: &ForgedId| id.epoch > 0 || id.zone == 0;
        for id in &forged {
            prop_assert_eq!(from_wire::<EntityId>(&to_wire(id)).is_ok(), is_real(id));
            if let Ok(real_base) = from_wire::<EntityId>(&to_wire(&base)) {
                prop_assert_eq!(apply(&real_base, &delta(id, &base)).is_ok(), is_real(id));
            }
            let loaded: EntityId = from_save(&to_save(id)).unwrap();
            prop_assert!(is_canonical(&loaded) && (is_real(id) || loaded.player().is_none()));
        }
        let keys = BTreeMap::from_iter(forged.iter().map(|id| (*id, ())));
        prop_assert_eq!(from_save::<BTreeMap<EntityId, ()>>(&to_save(&keys)).unwrap().len(), keys.len());
    }
}

proptest! {
    #![proptest_config(crate::seeded(2000))]

    #[test]
    fn whatever_is_decoded_of_zoneweaves_own_types_is_canonical_and_can_be_sent_on(
        damage in vec((any::<Index>(), 0..8u8), 1..4),
    ) {
        let mut sample = Vocabulary::zero();
        sample.ids.1 = (0..3).map(|n| (PlayerId(n).into(), Some(PlayerId(n).into()))).collect();
        let (mut wire, mut save) = (to_wire(&sample), to_save(&sample));
        for (at, bit) in damage {
            *at.get_mut(&mut wire) ^= 1 << bit;
            *at.get_mut(&mut save) ^= 1 << bit;
        }
        for value in [from_client::<Vocabulary>(&wire).ok(), from_save(&save).ok()].iter().flatten() {
            let (id, map) = &value.ids;
            prop_assert!(map.keys().chain(map.values().flatten()).chain([id]).all(is_canonical));
            prop_assert!(survives(value, &sample));
        }
    }
}

#[test]
fn a_client_gets_32_levels_and_about_one_item_for_each_bit() {
    let read = |depth| from_client::<Nest>(&to_wire(&nest(0, depth, &[0]))).map(drop);
    assert_eq!([read(32), read(33)], [Ok(()), Err(DecodeError::TooLarge)]);
    let lists = vec![vec![(); MAX_FREE_ITEMS]; 100];
    assert_eq!(from_client::<Vec<Vec<()>>>(&to_wire(&lists)), Err(DecodeError::TooLarge));
}

#[test]
fn a_message_from_the_server_may_hold_millions_of_items() {
    let lists = vec![vec![true; 600_000]; 2];
    assert!(from_wire(&to_wire(&lists)) == Ok(lists));
}

#[test]
fn an_enum_whose_first_variant_boxes_itself_has_a_zero_and_loads() {
    #[derive(State, Clone, Debug, PartialEq)]
    enum Chain {
        Link(Box<Chain>),
        Again(Box<Self>),
        End,
    }
    let chain = Chain::Link(Chain::Again(Chain::End.into()).into());
    assert_eq!((Chain::zero(), from_save(&to_save(&chain))), (Chain::End, Ok(chain)));
}

#[test]
fn a_value_too_deep_for_the_stack_is_measured_and_discarded() {
    let value = nest(0, 300_000, &Vec::from_iter(0..WRAPS.len()));
    assert!(!value.nests_within(MAX_DEPTH));
    zoneweave::codec::discard(value);
}
