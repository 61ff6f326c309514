//! The C bindings compile for games at the extremes. tests/engines plays with those of an ordinary one.

#![cfg(unix)]

use std::collections::BTreeMap;
use std::fs;
use std::marker::PhantomData;
use std::path::Path;
use std::process::Command;

use zoneweave::{Body, Game, LoadError, Login, Spawn, State, Tick, Vec3, WorldInfo};
use zoneweave_bindings::{Language, generate};
use zoneweave_schema::GameSchema;

/// A game that has one type in every role.
struct Only<T>(PhantomData<T>);

impl<T: State> Game for Only<T> {
    const NAME: &'static str = "3 */ Kingdoms";
    type Input = T;
    type Predicted = T;
    type Public = T;
    type Private = T;
    type Hidden = T;
    type Command = T;
    type Reply = T;
    type Mail = T;
    type Event = T;

    fn load(_: &WorldInfo) -> Result<Self, LoadError> {
        Ok(Only(PhantomData))
    }

    fn create(&self, _: &Login) -> Spawn<Self> {
        Spawn::new(Vec3::ZERO, T::zero())
    }

    fn predict(&self, _: Tick, _: &mut Body, _: &mut T, _: &T) {}
}

#[derive(State, Clone, Debug, PartialEq)]
enum Knot {
    End(()),
    Both(Box<[Knot; 2]>),
    Maybe(Option<Option<Box<Loop>>>),
    Many(BTreeMap<(), Knot>, [(); 2]),
}

#[derive(State, Clone, Debug, PartialEq)]
struct Loop {
    size_t: (Knot, u8),
    uint8_t: u8,
    zw_string: String,
    class: u8,
    class_: u8,
}

fn assert_compiles<T: State>(name: &str) {
    let dir = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    fs::create_dir_all(&dir).unwrap();
    for file in generate(&GameSchema::of::<Only<T>>(), Language::C) {
        fs::write(dir.join(file.name), file.text).unwrap();
    }
    let line = "-std=c99 -Wall -Wextra -pedantic -Werror -c game_3_kingdoms_bindings.c";
    assert!(Command::new("cc").args(line.split(' ')).current_dir(dir).status().unwrap().success());
}

#[test]
fn a_game_with_no_state() {
    assert_compiles::<()>("c-unit");
}

#[test]
fn a_game_whose_roles_are_no_structs() {
    assert_compiles::<String>("c-string");
    assert_compiles::<Vec<Option<u8>>>("c-list");
}

#[test]
fn types_that_contain_each_other() {
    assert_compiles::<Knot>("c-knot");
}
