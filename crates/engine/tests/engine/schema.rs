//! The fingerprint changes with what a client must agree on, and with nothing else.

use std::collections::BTreeSet;

use zoneweave::codec::Schema;
use zoneweave::{Body, Game, LoadError, Login, Spawn, State, Tick, Vec3, WorldInfo};
use zoneweave_engine::fingerprint;

fn of<T: State>() -> u64 {
    let mut schema = Schema::default();
    T::describe(&mut schema);
    schema.fingerprint()
}

/// The fingerprint of a type called `T`.
macro_rules! of {
    ($($item:tt)*) => {{
        #[derive(State, Clone, Debug, PartialEq)]
        $($item)*
        of::<T>()
    }};
}

fn assert_distinct(prints: &[u64]) {
    assert_eq!(BTreeSet::from_iter(prints).len(), prints.len(), "{prints:#x?}");
}

#[test]
fn any_change_of_layout_changes_the_fingerprint() {
    assert_distinct(&[
        of! { struct T { a: u16, b: u16 } },
        of! { struct T { b: u16, a: u16 } },
        of! { struct T { a: u16, c: u16 } },
        of! { struct T { a: u16, b: u32 } },
        of! { struct T { a: u16, b: i16 } },
        of! { struct T { a: u16 } },
        of! { struct T { a: Option<u16> } },
        of! { struct T { a: Vec<u16> } },
        of! { struct T { a: [u16; 2] } },
        of! { struct T { a: [u16; 3] } },
        of! { struct T { a: (u16, u16) } },
        of! { struct T { a: Vec<T> } },
        of! { struct T { a: Vec<Vec<T>> } },
        of! { enum T { A, B } },
        of! { enum T { B, A } },
        of! { enum T { A, B, C } },
        of! { enum T { A(u8), B } },
        of! { enum T { A, B(u8) } },
    ]);
}

#[test]
fn a_rename_that_keeps_the_saved_name_keeps_the_fingerprint() {
    assert_eq!(of! { struct T { a: u8 } }, of! { struct T { #[state(name = "a")] b: Box<u8> } });
}

/// The fingerprint of a game with these types.
macro_rules! game {
    ($name:literal, $($part:ident = $ty:ty),*) => {{
        struct G;
        impl Game for G {
            const NAME: &'static str = $name;
            $(type $part = $ty;)*
            fn load(_: &WorldInfo) -> Result<G, LoadError> { Ok(G) }
            fn create(&self, _: &Login) -> Spawn<G> { Spawn::new(Vec3::ZERO, State::zero()) }
            fn predict(&self, _: Tick, _: &mut Body, _: &mut Self::Predicted, _: &Self::Input) {}
        }
        fingerprint::<G>()
    }};
    ($name:literal; $odd:ident; $($rest:ident)*) => { game!($name, $odd = u8, $($rest = ()),*) };
}

#[test]
fn a_game_is_known_by_its_name_and_the_types_that_clients_see() {
    let plain = game!("a"; Hidden; Input Predicted Public Private Command Reply Mail Event);
    assert_eq!(plain, game!("a"; Mail; Input Predicted Public Private Hidden Command Reply Event));
    assert_distinct(&[
        plain,
        game!("b"; Hidden; Input Predicted Public Private Command Reply Mail Event),
        game!("a"; Input; Predicted Public Private Hidden Command Reply Mail Event),
        game!("a"; Predicted; Input Public Private Hidden Command Reply Mail Event),
        game!("a"; Public; Input Predicted Private Hidden Command Reply Mail Event),
        game!("a"; Private; Input Predicted Public Hidden Command Reply Mail Event),
        game!("a"; Command; Input Predicted Public Private Hidden Reply Mail Event),
        game!("a"; Reply; Input Predicted Public Private Hidden Command Mail Event),
        game!("a"; Event; Input Predicted Public Private Hidden Command Reply Mail),
    ]);
}
