//! A skipped field is not sent, saved or hashed, and is no change.

use std::collections::{BTreeMap, HashMap, VecDeque};

use zoneweave::State;
use zoneweave::codec::{Schema, from_whole_save, from_wire, to_save, to_wire};

use crate::codec::{apply, delta};

#[derive(State, Clone, Debug, PartialEq)]
struct Cached {
    #[state(skip)]
    paths: HashMap<u8, f32>,
    open: bool,
    #[state(skip, default = 1.5)]
    scale: f32,
}

#[derive(State, Clone, Debug, PartialEq)]
struct Plain {
    open: bool,
}

#[derive(State, Clone, Debug, PartialEq)]
enum Holder {
    Only(#[state(skip)] u8),
    Every(
        Vec<Cached>,
        VecDeque<Cached>,
        BTreeMap<u8, Cached>,
        Option<Box<Cached>>,
        ([Cached; 1], Result<Cached, ()>),
    ),
}

fn filled(open: bool) -> Cached {
    Cached { paths: [(1, 2.0)].into(), open, scale: f32::NAN }
}

fn empty(open: bool) -> Cached {
    Cached { paths: HashMap::new(), open, scale: 1.5 }
}

fn every(cached: Cached) -> Holder {
    let one = || cached.clone();
    let (deque, map) = ([one()].into(), [(1, one())].into());
    Holder::Every(vec![one(); 20], deque, map, Some(one().into()), ([one()], Ok(one())))
}

#[test]
fn a_type_has_the_forms_of_one_without_its_skipped_fields() {
    fn forms<T: State>(value: T) -> (Vec<u8>, Vec<u8>, u64) {
        let mut schema = Schema::default();
        T::describe(&mut schema);
        (to_wire(&value), to_save(&value), schema.fingerprint())
    }
    assert_eq!(forms(filled(true)), forms(Plain { open: true }));
    assert_eq!(from_wire(&to_wire(&filled(true))), Ok(empty(true)));
    assert_eq!(from_whole_save(&to_save(&filled(true))), Ok(empty(true)));
    assert_eq!(Cached::zero(), empty(false));
}

#[test]
fn a_difference_in_a_skipped_field_is_no_change_at_any_depth() {
    assert_eq!(delta(&every(filled(true)), &every(empty(true))), [0]);
    assert_eq!(delta(&every(filled(true)), &every(filled(true))), [0]);
    assert_eq!(delta(&Holder::Only(1), &Holder::Only(2)), [0]);
    let change = delta(&every(filled(true)), &every(filled(false)));
    assert_eq!(apply(&every(empty(false)), &change), Ok(every(empty(true))));
}

#[test]
fn a_cache_never_outlives_the_fields_that_it_was_made_from() {
    let mut copy = filled(false);
    copy.copy_from(&empty(true));
    assert_eq!(copy, empty(true));
    assert_eq!(apply(&filled(false), &delta(&empty(true), &empty(false))), Ok(empty(true)));
}

#[test]
fn a_field_that_was_saved_is_skipped_only_if_it_is_also_listed_as_removed() {
    #[derive(State, Clone, Debug, PartialEq)]
    struct Forgetful {
        #[state(skip)]
        open: bool,
    }

    #[derive(State, Clone, Debug, PartialEq)]
    #[state(removed = "open")]
    struct Deliberate {
        #[state(skip)]
        open: bool,
    }

    let save = to_save(&Plain { open: true });
    assert!(from_whole_save::<Forgetful>(&save).is_err());
    assert_eq!(from_whole_save(&save), Ok(Deliberate { open: false }));
}
