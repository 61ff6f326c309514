//! Names and comments that are fine in Rust, and break a careless generator.

use zoneweave::State;

/// Ends a comment */ opens one /* has <b>markup</b> & "quotes" [b]and more[/b], a trigraph ??/
/// and ends a line with a backslash \
#[derive(State, Clone, Debug, PartialEq)]
pub struct Awkward {
    /// A keyword */ nearly everywhere.
    pub class: u8,
    pub default: u8,
    pub int: u8,
    pub new: u8,
    pub r#type: u8,
    pub r#enum: u8,
    pub this: u8,
    pub namespace: u8,
    pub func: u8,
    pub signal: u8,
    pub var: u8,
    pub null: u8,
    pub errno: u8,
    pub linux: u8,
    pub constructor: u8,
    pub to_string: u8,
    pub equals: u8,
    pub free: u8,
    pub script: u8,
    pub read: u8,
    pub write: u8,
    /// The name of its own type.
    pub awkward: u8,
    /// These three are equal in camel case.
    pub a_b: u8,
    pub a_b_: u8,
    pub _a_b: u8,
    pub object: Object,
    pub node: Node,
    pub errors: Vec<Error>,
    pub options: Options,
    pub client: Client,
    pub twins: (left::Twin, right::Twin),
    pub list: ListU8,
    pub bytes: Vec<u8>,
    pub keyword: Keyword,
}

#[derive(State, Clone, Debug, PartialEq)]
pub struct Object {
    pub value: u8,
}

#[derive(State, Clone, Debug, PartialEq)]
pub struct Node(pub u8, pub u8);

#[derive(State, Clone, Debug, PartialEq)]
pub enum Error {
    None,
    /// The name of its own type.
    Error,
    Tag {
        tag: u8,
        kind: u8,
        r#as: u8,
    },
    Class(u8),
    Object(Object),
    String(String),
}

#[derive(State, Clone, Debug, PartialEq)]
pub enum Keyword {
    Default,
    Null,
    True,
    Read,
    New,
}

/// Zoneweave has a type of this name too.
#[derive(State, Clone, Debug, PartialEq)]
pub struct Options {
    pub on: bool,
}

#[derive(State, Clone, Debug, PartialEq)]
pub struct Client {
    pub on: bool,
}

/// The name that a generator may give to `Vec<u8>`.
#[derive(State, Clone, Debug, PartialEq)]
pub struct ListU8 {
    pub on: bool,
}

pub mod left {
    #[derive(zoneweave::State, Clone, Debug, PartialEq)]
    pub struct Twin(pub u8);
}

pub mod right {
    #[derive(zoneweave::State, Clone, Debug, PartialEq)]
    pub struct Twin(pub String);
}

impl Awkward {
    /// No two numbers are equal, so that a field which takes another's place shows.
    pub fn sample() -> Awkward {
        Awkward {
            class: 1,
            default: 2,
            int: 3,
            new: 4,
            r#type: 5,
            r#enum: 6,
            this: 7,
            namespace: 8,
            func: 9,
            signal: 10,
            var: 11,
            null: 12,
            errno: 13,
            linux: 14,
            constructor: 15,
            to_string: 16,
            equals: 17,
            free: 18,
            script: 19,
            read: 20,
            write: 21,
            awkward: 22,
            a_b: 23,
            a_b_: 24,
            _a_b: 25,
            object: Object { value: 26 },
            node: Node(27, 28),
            errors: vec![
                Error::None,
                Error::Error,
                Error::Tag { tag: 29, kind: 30, r#as: 31 },
                Error::Class(32),
                Error::Object(Object { value: 33 }),
                Error::String("text".into()),
            ],
            options: Options { on: true },
            client: Client { on: false },
            twins: (left::Twin(34), right::Twin("twin".into())),
            list: ListU8 { on: true },
            bytes: vec![35],
            keyword: Keyword::True,
        }
    }
}
