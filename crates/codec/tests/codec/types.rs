//! Wide integers, characters, tuples and generators, and the saves that can be changed into them.

use std::collections::{BTreeSet, VecDeque};

use proptest::prelude::*;
use zoneweave::codec::{Loaded, from_save, from_whole_save, from_wire, to_save, to_wire};
use zoneweave::{Rng, State};

use crate::codec::delta;
use crate::limits::survives;

fn reload<New: State>(old: impl State) -> Loaded<New> {
    from_whole_save(&to_save(&old))
}

type Ten = (u8, i16, char, bool, (), (u32,), u128, i128, u64, Option<char>);

proptest! {
    #![proptest_config(crate::seeded(300))]

    #[test]
    fn a_tuple_of_twelve_survives(value: Ten, base: Ten) {
        let twelve = |(a, b, c, d, e, f, g, h, i, j): Ten| (a, b, c, d, e, f, g, h, i, j, a, b);
        prop_assert!(survives(&twelve(value), &twelve(base)));
    }

    #[test]
    fn a_narrower_integer_widens_to_128_bits(unsigned: u64, signed: i64) {
        prop_assert_eq!(reload(unsigned), Ok(u128::from(unsigned)));
        prop_assert_eq!(reload(unsigned), Ok(i128::from(unsigned)));
        prop_assert_eq!(reload(signed), Ok(i128::from(signed)));
    }
}

#[test]
fn wide_integers_survive_at_every_edge() {
    let edges = [0, 1, 1 << 63, (1 << 64) - 1, 1 << 64, (1 << 64) + 1, i128::MAX];
    let edges = edges.into_iter().flat_map(|edge| [edge, !edge]);
    for (value, base) in edges.clone().flat_map(|a| edges.clone().map(move |b| (a, b))) {
        assert!(survives(&(value, value as u128), &(base, base as u128)), "{value} from {base}");
    }
    assert_eq!(delta(&(u128::MAX - 1), &u128::MAX).len(), 1);
    assert_eq!(to_save(&(1u128 << 64)), b"\xc2\x50\0\0\0\0\0\0\0\x01\0\0\0\0\0\0\0\0");
}

#[test]
fn a_wide_integer_can_be_given_as_digits() {
    assert_eq!(reload(u128::MAX.to_string()), Ok(u128::MAX));
    assert_eq!(reload(i128::MIN.to_string()), Ok(i128::MIN));
    assert!(reload::<u128>("-1".to_owned()).is_err() && reload::<i128>("1e3".to_owned()).is_err());
}

#[test]
fn what_does_not_fit_is_refused() {
    assert!(reload::<u128>(-1).is_err() && reload::<u128>(i128::MIN).is_err());
    assert!(reload::<i128>(u128::MAX).is_err() && reload::<u64>(1u128 << 64).is_err());
    assert!(reload::<char>("ab".to_owned()).is_err() && reload::<(u8, u8)>((1, 2, 3)).is_err());
    assert!(from_save::<u128>(b"\xc2\x41\x01").is_err());
    let mut surrogate = zoneweave::codec::BitWriter::default();
    surrogate.number(0xd800, 7);
    assert!(from_wire::<char>(surrogate.bytes()).is_err());
}

#[test]
fn a_saved_list_becomes_a_deque_or_a_set_unless_that_would_lose_an_item() {
    assert_eq!(reload(vec![3u8, 1, 3]), Ok(VecDeque::from([3u32, 1, 3])));
    assert_eq!(reload(vec![3u8, 1]), Ok(BTreeSet::from([1u32, 3])));
    assert_eq!(reload(BTreeSet::from([3u8, 1])), Ok(vec![1u8, 3]));
    assert_eq!(reload('é'), Ok("é".to_owned()));
    let error = reload::<BTreeSet<u8>>(vec![3u8, 1, 3]).unwrap_err();
    assert_eq!(error.to_string(), "a set has the same item twice");
}

#[test]
fn a_stored_generator_goes_on_where_it_was() {
    let mut rng = Rng::of(&[1, 2]);
    rng.bits();
    let copies = [from_wire::<Rng>(&to_wire(&rng)).unwrap(), reload(rng.clone()).unwrap()];
    assert_eq!(copies.map(|mut copy| copy.bits()), [rng.bits(); 2]);
    assert!(survives(&rng, &Rng::zero()));
}

#[test]
fn zoneweaves_own_values_survive_and_an_invalid_layout_is_refused() {
    use zoneweave::*;

    let (layout, player) = (Layout::new(2, 3, 64).unwrap(), PlayerId(1));
    let mut totals = Totals::default();
    totals.add("coins", -3);
    let values = (
        layout,
        layout.bounds(),
        totals,
        Login::new(player, "a", "b"),
        Call::new("k", player.into()),
    );
    let errors = (SendError::TooDeep, LimitError::TooLarge, EnterError::Busy, ShapeError::Size);
    assert!(survives(&(values, errors, TooManyTimers::zero()), &State::zero()));
    assert!(matches!(reload(EnterError::Invalid("too wide")), Ok(EnterError::Invalid(_))));
    assert!(from_wire::<Layout>(&to_wire(&(2u32, 3u32, 0u32))).is_err());
}
