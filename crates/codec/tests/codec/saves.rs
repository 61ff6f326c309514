//! A save made by one release of a game loads in the next.

use std::collections::BTreeMap;

use proptest::prelude::*;
use zoneweave::State;
use zoneweave::codec::{Loaded, from_save, from_whole_save, to_save};

fn reload<New: State>(old: &impl State) -> Loaded<New> {
    from_whole_save(&to_save(old))
}

#[derive(State, Clone, Debug, PartialEq)]
struct Old {
    gold: u32,
    karma: i8,
    removed: Vec<(String, Option<OldClass>)>,
    class: OldClass,
    slots: [u8; 2],
    spare: (),
}

#[derive(State, Clone, Debug, PartialEq)]
enum OldClass {
    Mage { mana: u16 },
    Thief,
}

#[derive(State, Clone, Debug, PartialEq)]
#[state(removed = "removed")]
struct New {
    class: NewClass,
    added: Vec<u8>,
    #[state(default = 7)]
    level: u8,
    karma: i64,
    #[state(name = "gold")]
    coins: u64,
    slots: [u8; 3],
    spare: Pet,
}

#[derive(State, Clone, Debug, PartialEq)]
enum NewClass {
    Bard,
    #[state(name = "Thief")]
    Rogue,
    Mage {
        school: String,
        mana: u32,
    },
}

#[derive(State, Clone, Debug, PartialEq)]
struct Pet {
    name: Option<String>,
}

proptest! {
    #![proptest_config(crate::seeded(200))]

    #[test]
    fn fields_can_be_added_removed_reordered_renamed_and_widened(
        gold: u32, karma: i8, mana: Option<u16>, slots: [u8; 2],
    ) {
        let class = mana.map_or(OldClass::Thief, |mana| OldClass::Mage { mana });
        let removed = vec![("junk".into(), Some(class.clone()))];
        let mage = |mana: u16| NewClass::Mage { school: String::new(), mana: mana.into() };
        let expected = New {
            class: mana.map_or(NewClass::Rogue, mage),
            added: vec![],
            level: 7,
            karma: karma.into(),
            coins: gold.into(),
            slots: [slots[0], slots[1], 0],
            spare: Pet { name: None },
        };
        prop_assert_eq!(reload(&Old { gold, karma, removed, class, slots, spare: () }), Ok(expected));
    }
}

#[test]
fn what_does_not_fit_is_refused_with_the_name_of_its_field() {
    let fits = New { class: NewClass::Rogue, ..State::zero() };
    for (new, named) in [
        (New { coins: u64::MAX, ..fits.clone() }, "\"gold\""),
        (New { karma: -129, ..fits.clone() }, "\"karma\""),
        (New { class: NewClass::Bard, ..fits.clone() }, "\"class\": unknown variant \"Bard\""),
        (fits, "\"slots\": more than 2 items"),
    ] {
        let error = from_save::<Old>(&to_save(&new)).unwrap_err().to_string();
        assert!(error.starts_with(named), "{error}");
    }
}

#[test]
fn a_field_is_dropped_at_any_depth_only_by_the_struct_or_variant_that_lists_it() {
    #[derive(State, Clone, Debug, PartialEq)]
    enum Item {
        Sword { wear: u8 },
        Bag { wear: u8, holds: Vec<Item> },
    }

    #[derive(State, Clone, Debug, PartialEq)]
    enum Patched {
        Sword,
        #[state(removed = "wear")]
        Bag {
            holds: Vec<Patched>,
        },
    }

    let bag = |holds| Item::Bag { wear: 1, holds };
    let nested = Patched::Bag { holds: vec![Patched::Bag { holds: vec![] }] };
    assert_eq!(reload(&bag(vec![bag(vec![])])), Ok(nested));
    let error = reload::<Patched>(&bag(vec![Item::Sword { wear: 2 }])).unwrap_err();
    assert_eq!(error.to_string(), r#""holds": "wear": this build has no such field"#);
}

#[test]
fn entries_whose_keys_have_become_equal_are_refused() {
    #[derive(State, Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
    #[state(removed = "name")]
    struct Nameless {}

    let pets = ["Rex", "Tom"].map(|name| (Pet { name: Some(name.into()) }, 1_u8));
    let error = reload::<BTreeMap<Nameless, u8>>(&pets).unwrap_err();
    assert_eq!(error.to_string(), "two entries have the same key");
}

#[test]
fn the_saved_form_is_cbor_by_name() {
    assert_eq!(to_save(&OldClass::Mage { mana: 5 }), b"\xa1\x64Mage\xa1\x64mana\x05");
    assert_eq!(to_save(&Pet { name: Some("a".into()) }), b"\xa1\x64name\x81\x61a");
}
