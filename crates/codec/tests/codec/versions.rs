//! A build writes and reads an older client version exactly as the build of that version does.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use zoneweave::State;
use zoneweave::codec::{
    BitReader, BitWriter, ClientVersion, Schema, decode_change, downgrade, encode_change,
    from_client_at, from_save, from_wire_at, is_whole_at, to_flat, to_save, to_wire, to_wire_at,
};

const FIRST: ClientVersion = ClientVersion(1);
const SECOND: ClientVersion = ClientVersion(2);
const THIRD: ClientVersion = ClientVersion(3);

mod old {
    use super::State;

    #[derive(State, Clone, Debug, PartialEq)]
    pub enum Item {
        Sword { damage: u8 },
        Rock,
    }

    #[derive(State, Clone, Debug, PartialEq)]
    pub struct Hero {
        pub title: u8,
        pub bag: Vec<Item>,
        pub held: Option<Item>,
    }
}

#[derive(State, Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Item {
    #[state(since = 2)]
    Pet,
    Sword {
        #[state(since = 2, default = 7)]
        runes: u8,
        damage: u8,
    },
    #[state(since = 3, stand_in = Item::Axe { damage: *_0 })]
    Flail(u8),
    #[state(since = 2, stand_in = Item::Sword { runes: 1, damage: *damage })]
    Axe {
        damage: u8,
    },
    #[state(backend)]
    Voucher,
    Rock,
}

#[derive(State, Clone, Debug, PartialEq)]
struct Hero {
    #[state(until = 3)]
    title: u8,
    #[state(since = 2)]
    mana: u32,
    bag: Vec<Item>,
    held: Option<Item>,
}

fn item() -> impl Strategy<Value = Item> {
    (0..6, 0..3u8, 0..3u8).prop_map(|(kind, runes, damage)| match kind {
        0 => Item::Pet,
        1 => Item::Sword { runes, damage },
        2 => Item::Flail(damage),
        3 => Item::Axe { damage },
        4 => Item::Voucher,
        _ => Item::Rock,
    })
}

fn hero() -> impl Strategy<Value = Hero> {
    (0..2u8, 0..3u32, prop::collection::vec(item(), 0..5), prop::option::of(item()))
        .prop_map(|(title, mana, bag, held)| Hero { title, mana, bag, held })
}

/// What the first version is to be shown, worked out by hand.
fn as_old(hero: &Hero) -> old::Hero {
    let item = |item: &Item| match *item {
        Item::Sword { damage, .. } | Item::Axe { damage } | Item::Flail(damage) => {
            Some(old::Item::Sword { damage })
        }
        Item::Rock => Some(old::Item::Rock),
        Item::Pet | Item::Voucher => None,
    };
    let (bag, held) =
        (hero.bag.iter().filter_map(item).collect(), hero.held.as_ref().and_then(item));
    old::Hero { title: hero.title, bag, held }
}

fn change<T: State>(value: &T, base: &T, version: ClientVersion) -> Vec<u8> {
    let mut out = BitWriter::at(version);
    encode_change(value, base, &mut out);
    out.bytes().to_vec()
}

proptest! {
    #![proptest_config(crate::seeded(256))]

    #[test]
    fn an_older_version_has_the_bytes_of_the_older_build(value in hero(), base in hero()) {
        let [shown, shown_base] = [&value, &base].map(|hero| downgrade(hero, FIRST).unwrap());
        prop_assert_eq!(to_wire_at(&shown, FIRST), to_wire(&as_old(&value)));
        prop_assert_eq!(
            change(&shown, &shown_base, FIRST),
            change(&as_old(&value), &as_old(&base), ClientVersion::ALL)
        );
    }

    #[test]
    fn each_version_reads_back_what_it_is_shown(value in hero(), base in hero(), version in 1..5u32) {
        let version = ClientVersion(version);
        let [value, base] = [&value, &base].map(|hero| downgrade(hero, version).unwrap());
        prop_assert_eq!(&from_wire_at::<Hero>(&to_wire_at(&value, version), version).unwrap(), &value);
        let delta = change(&value, &base, version);
        prop_assert_eq!(decode_change(&base, &mut BitReader::new(&delta).at(version)).unwrap(), value);
    }

    #[test]
    fn a_save_has_all_that_any_version_lacks(value in hero()) {
        prop_assert_eq!(from_save::<Hero>(&to_save(&value)).unwrap(), value);
    }
}

#[test]
fn no_bytes_from_a_client_make_a_variant_that_its_version_lacks() {
    for (version, count) in [(FIRST, 2), (SECOND, 4), (THIRD, 5)] {
        let read = |bytes: [u8; 4]| {
            (1..4).filter_map(move |len| from_client_at::<Item>(&bytes[..len], version).ok())
        };
        let items = Vec::from_iter((0..1u32 << 12).flat_map(|bytes| read(bytes.to_le_bytes())));
        assert!(items.iter().all(|item| downgrade(item, version).as_ref() == Some(item)));
        assert!(!items.contains(&Item::Voucher));
        assert_eq!(BTreeSet::from_iter(items.iter().map(|item| to_flat(item)[0])).len(), count);
    }
}

#[test]
fn a_field_that_a_version_lacks_is_at_its_default() {
    let hero =
        Hero { title: 4, mana: 9, bag: vec![Item::Sword { runes: 2, damage: 3 }], held: None };
    let bag = vec![Item::Sword { runes: 7, damage: 3 }];
    assert_eq!(downgrade(&hero, FIRST), Some(Hero { title: 4, mana: 0, bag, held: None }));
    assert_eq!(downgrade(&hero, SECOND).as_ref(), Some(&hero));
    assert_eq!(downgrade(&hero, THIRD), Some(Hero { title: 0, ..hero }));
}

#[test]
fn a_variant_with_no_stand_in_is_left_out_of_the_nearest_collection() {
    assert_eq!(downgrade(&(1u8, [Box::new(Item::Pet)]), FIRST), None);
    assert_eq!(downgrade(&Ok::<_, ()>(Item::Pet), FIRST), None);
    let nested = vec![(1u8, Item::Pet), (2, Item::Rock)];
    assert_eq!(downgrade(&nested, FIRST), Some(vec![(2, Item::Rock)]));
    let map = BTreeMap::from([(Item::Pet, Item::Rock), (Item::Rock, Item::Pet)]);
    assert_eq!(downgrade(&map, FIRST), Some(BTreeMap::new()));
    let set = BTreeSet::from([Item::Pet, Item::Flail(1), Item::Axe { damage: 1 }]);
    assert_eq!(downgrade(&set, FIRST).unwrap().len(), 1);
}

#[test]
fn stand_ins_that_name_each_other_give_nothing() {
    #[derive(State, Clone, Debug, PartialEq)]
    enum Cycle {
        #[state(since = 2, stand_in = Cycle::Right)]
        Left,
        #[state(since = 2, stand_in = Cycle::Left)]
        Right,
    }
    assert_eq!(downgrade(&Cycle::Left, FIRST), None);
    assert!(from_wire_at::<Cycle>(&[], FIRST).is_err());
}

#[test]
fn an_older_version_has_the_fingerprint_of_the_older_build() {
    fn fingerprint<T: State>(version: ClientVersion) -> u64 {
        let mut schema = Schema::at(version);
        T::describe(&mut schema);
        schema.fingerprint()
    }
    assert_eq!(fingerprint::<Hero>(FIRST), fingerprint::<old::Hero>(FIRST));
    assert_ne!(fingerprint::<Hero>(SECOND), fingerprint::<old::Hero>(SECOND));
    assert!(is_whole_at::<old::Hero>(FIRST) && !is_whole_at::<Hero>(THIRD));
}
