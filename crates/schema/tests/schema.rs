//! Names are unique, and the stamp follows all that generated code depends on.

use std::marker::PhantomData;

use zoneweave::{Body, Game, LoadError, Login, Lookups, Spawn, State, Tick, Vec3, WorldInfo};
use zoneweave_schema::GameSchema;

/// A game with this public state, hidden state, lookup result and client version.
struct With<P, H = (), L = (), const VERSION: u32 = 1>(PhantomData<(P, H, L)>);

impl<P: State, H: State, L: State, const VERSION: u32> Game for With<P, H, L, VERSION> {
    const NAME: &'static str = "with";
    const CLIENT_VERSION: u32 = VERSION;
    type Input = ();
    type Predicted = ();
    type Public = P;
    type Private = ();
    type Hidden = H;
    type Command = ();
    type Reply = ();
    type Mail = H;
    type Event = ();

    fn load(_: &WorldInfo) -> Result<Self, LoadError> {
        Ok(With(PhantomData))
    }

    fn lookups(lookups: &mut Lookups<Self>) {
        lookups.add("value", |_, ()| L::zero());
    }

    fn create(&self, _: &Login) -> Spawn<Self> {
        Spawn::new(Vec3::ZERO, P::zero())
    }

    fn predict(&self, _: Tick, _: &mut Body, (): &mut (), (): &()) {}
}

/// Declares each type in a module of its own.
macro_rules! modules {
    ($($module:ident: $item:item)*) => {
        $(mod $module {
            #[derive(zoneweave::State, Clone, Debug, PartialEq)]
            $item
        })*
    };
}

modules! {
    plain: pub struct Unit { x: u8, y: u8 }
    documented: #[doc = "A comment."] pub struct Unit { x: u8, y: u8 }
    swapped: pub struct Unit { y: u8, x: u8 }
    wider: pub struct Unit { x: u8, y: u16 }
    renamed: pub struct Troop { x: u8, y: u8 }
    one: pub enum Unit { A, B(u8) }
    other: pub enum Unit { A(u8), B }
    mine: pub struct Options;
    ids: pub struct EntityId;
    upper: pub struct UnIt;
    generic: pub struct Two<T>(T, T);
}

fn stamp<G: Game>() -> u64 {
    GameSchema::of::<G>().stamp()
}

#[test]
fn every_change_that_a_client_can_see_changes_the_stamp() {
    let stamps = [
        stamp::<With<plain::Unit>>(),
        stamp::<With<swapped::Unit>>(),
        stamp::<With<wider::Unit>>(),
        stamp::<With<renamed::Troop>>(),
        stamp::<With<one::Unit>>(),
        stamp::<With<other::Unit>>(),
        stamp::<With<Option<plain::Unit>>>(),
        stamp::<With<[plain::Unit; 2]>>(),
        stamp::<With<[plain::Unit; 3]>>(),
        stamp::<With<plain::Unit, (), u8>>(),
        stamp::<With<plain::Unit, (), (), 2>>(),
        stamp::<With<(u8, plain::Unit)>>(),
        stamp::<With<(names::U8, plain::Unit)>>(),
        stamp::<With<Vec<u8>, (), names::U8>>(),
        stamp::<With<Vec<names::U8>, (), names::U8>>(),
    ];
    for (index, stamp) in stamps.iter().enumerate() {
        assert!(!stamps[..index].contains(stamp), "stamp {index} is an earlier one");
    }
}

modules! {
    names: pub struct U8(u64);
}

#[test]
fn comments_modules_boxes_and_the_servers_types_leave_the_stamp() {
    let plain = stamp::<With<plain::Unit>>();
    assert_eq!(stamp::<With<documented::Unit>>(), plain);
    assert_eq!(stamp::<With<Box<plain::Unit>>>(), plain);
    assert_eq!(stamp::<With<plain::Unit, renamed::Troop>>(), plain);
}

#[test]
fn a_name_that_is_taken_gets_its_module() {
    type Twins = (plain::Unit, wider::Unit, upper::UnIt);
    type All = (Twins, mine::Options, ids::EntityId, generic::Two<Vec<u8>>);
    let GameSchema { names, fixed_types, .. } = GameSchema::of::<With<All>>();
    let own = names[fixed_types..].iter().filter(|name| !name.starts_with("Tuple"));
    assert_eq!(
        Vec::from_iter(own),
        [
            "ClientEvent",
            "Unit",
            "WiderUnit",
            "UpperUnIt",
            "MineOptions",
            "IdsEntityId",
            "TwoListU8"
        ]
    );
    assert_eq!(names[..fixed_types], GameSchema::of::<With<()>>().names[..fixed_types]);
}
