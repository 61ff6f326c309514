//! One value with every shape that `State` has. Each language builds [`Shapes::sample`] by hand.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use zoneweave::codec::from_flat;
use zoneweave::{Angle, EntityId, Name, PlayerId, State, Tick, Vec3};

#[derive(State, Clone, Debug, PartialEq)]
pub struct Shapes {
    pub unit: (),
    pub flag: bool,
    pub letter: char,
    pub unsigned: (u8, u16, u32, u64, u128),
    pub signed: (i8, i16, i32, i64, i128),
    pub text: String,
    pub bytes: Vec<u8>,
    pub queue: VecDeque<i16>,
    pub units: Vec<()>,
    pub grid: [[u8; 2]; 3],
    pub empty: [u32; 0],
    pub set: BTreeSet<String>,
    pub by_id: BTreeMap<u64, String>,
    pub by_cell: BTreeMap<Cell, Vec<bool>>,
    /// One of each of its three states.
    pub maybes: Vec<Option<Option<u8>>>,
    pub maybe_unit: Option<()>,
    pub results: Vec<Result<u8, String>>,
    pub kinds: Vec<Kind>,
    pub color: Color,
    pub marker: Marker,
    pub meters: Meters,
    pub pair: Pair<u8, Pair<bool, String>>,
    pub tree: Tree,
    pub chain: Chain,
    pub entities: Vec<EntityId>,
    pub player: PlayerId,
    pub tick: Tick,
    pub pos: Vec3,
    pub angle: Angle,
    pub name: Name,
    #[state(skip)]
    pub cache: u8,
}

#[derive(State, Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cell {
    pub x: i8,
    pub y: i8,
}

#[derive(State, Clone, Debug, PartialEq)]
pub enum Kind {
    Plain,
    One(u8),
    Two(i16, String),
    Named { id: u64, inner: Option<Color> },
}

#[derive(State, Clone, Copy, Debug, PartialEq)]
pub enum Color {
    Red,
    Green,
    Blue,
}

#[derive(State, Clone, Debug, PartialEq)]
pub struct Marker;

#[derive(State, Clone, Debug, PartialEq)]
pub struct Meters(pub i32);

#[derive(State, Clone, Debug, PartialEq)]
pub struct Pair<A, B> {
    pub first: A,
    pub second: B,
}

/// Recursive through a `Box` in a variant, and through a list.
#[derive(State, Clone, Debug, PartialEq)]
pub enum Tree {
    Leaf(u8),
    Not(Box<Tree>),
    All(Vec<Tree>),
}

/// Recursive through an `Option`.
#[derive(State, Clone, Debug, PartialEq)]
pub struct Chain {
    pub value: u8,
    pub next: Option<Box<Chain>>,
}

impl Shapes {
    pub fn sample() -> Shapes {
        let halves = [0x0000_0001_8000_0002_u64, 0xffff_ffff_ffff_fffd].map(u64::to_le_bytes);
        let spawned = from_flat(halves.as_flattened()).expect("it is a valid id");
        Shapes {
            unit: (),
            flag: true,
            letter: '\u{1f980}',
            unsigned: (u8::MAX, u16::MAX, u32::MAX, u64::MAX, u128::MAX - 1),
            signed: (i8::MIN, i16::MIN, i32::MIN, i64::MIN, i128::MIN + 1),
            text: "h\u{e9}llo \u{4e16}\u{1f980}".into(),
            bytes: vec![0, 1, 255],
            queue: [-1, 2].into(),
            units: vec![(), ()],
            grid: [[1, 2], [3, 4], [5, 6]],
            empty: [],
            set: ["a".into(), "b".into()].into(),
            by_id: [(1, "one".into()), (u64::MAX, "max".into())].into(),
            by_cell: [(Cell { x: -1, y: 2 }, vec![true, false])].into(),
            maybes: vec![None, Some(None), Some(Some(7))],
            maybe_unit: Some(()),
            results: vec![Ok(1), Err("no".into())],
            kinds: vec![
                Kind::Plain,
                Kind::One(1),
                Kind::Two(-2, "two".into()),
                Kind::Named { id: (1 << 53) + 1, inner: Some(Color::Green) },
            ],
            color: Color::Blue,
            marker: Marker,
            meters: Meters(-5),
            pair: Pair { first: 1, second: Pair { first: true, second: String::new() } },
            tree: Tree::All(vec![Tree::Leaf(1), Tree::Not(Box::new(Tree::Leaf(2)))]),
            chain: Chain { value: 1, next: Some(Box::new(Chain { value: 2, next: None })) },
            entities: vec![PlayerId(u64::MAX).into(), spawned],
            player: PlayerId((1 << 53) + 1),
            tick: Tick(1 << 40),
            pos: Vec3::new(1, -2, 3),
            angle: Angle(40_000),
            name: Name::new("board", "news"),
            cache: 0,
        }
    }
}
