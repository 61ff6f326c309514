//! Describes types as a tree, from which code for other languages is generated.

use std::any::TypeId;

use super::VersionRange;

/// What a value is made of. A `Box` has the shape of what it holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Shape {
    /// `()`.
    Unit,
    /// `bool`.
    Bool,
    /// `char`.
    Char,
    /// An integer.
    Int {
        /// 8, 16, 32, 64 or 128.
        bits: u32,
        /// Whether it can be negative.
        is_signed: bool,
    },
    /// `String`.
    Text,
    /// `EntityId`, which each language has as a value of its own.
    EntityId,
    /// `Vec` or `VecDeque`.
    List(Box<Shape>),
    /// `BTreeSet`.
    Set(Box<Shape>),
    /// An array, with its length.
    Array(Box<Shape>, usize),
    /// `BTreeMap`, with its key and its value.
    Map(Box<Shape>, Box<Shape>),
    /// `Option`.
    Option(Box<Shape>),
    /// A struct, an enum or a tuple, by its index in [`Types`].
    Declared(usize),
}

/// What sort of type a [`Declaration`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sort {
    /// It has one variant, with no name.
    Struct,
    /// As a struct, with the fields `0`, `1` and so on.
    Tuple,
    /// `Result` is one too.
    Enum,
}

/// A struct, an enum or a tuple. A generic type has one for each list of arguments.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Declaration {
    /// Its name in Rust, which need not be unique.
    pub name: &'static str,
    /// The path of its module.
    pub module: &'static str,
    /// Its doc comment.
    pub docs: &'static str,
    /// Struct, tuple or enum.
    pub sort: Sort,
    /// Its type arguments. For a tuple they are its members.
    pub arguments: Vec<Shape>,
    /// In the order of the source.
    pub variants: Vec<Variant>,
}

/// One variant of an enum, or the body of a struct.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variant {
    /// Its name in Rust.
    pub name: &'static str,
    /// Its doc comment.
    pub docs: &'static str,
    /// Its name in saves and fingerprints.
    pub saved_name: &'static str,
    /// The client versions that have it.
    pub versions: VersionRange,
    /// Whether a client that lacks it is shown another variant.
    pub has_stand_in: bool,
    /// The saved names of the fields that it drops from a save.
    pub removed: &'static [&'static str],
    /// In the order of the source, without those that are skipped.
    pub fields: Vec<Field>,
}

/// One field.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    /// Its name in Rust, or its position.
    pub name: &'static str,
    /// Its doc comment.
    pub docs: &'static str,
    /// Its name in saves and fingerprints.
    pub saved_name: &'static str,
    /// The client versions that have it.
    pub versions: VersionRange,
    /// Its type.
    pub shape: Shape,
}

impl Variant {
    fn plain(name: &'static str, fields: Vec<Field>) -> Variant {
        let versions = VersionRange::ALWAYS;
        Variant {
            name,
            docs: "",
            saved_name: name,
            versions,
            has_stand_in: false,
            removed: &[],
            fields,
        }
    }
}

impl Field {
    fn plain(name: &'static str, shape: &Shape) -> Field {
        let versions = VersionRange::ALWAYS;
        Field { name, docs: "", saved_name: name, versions, shape: shape.clone() }
    }
}

/// The declarations that have been gathered, in the order in which they were first met.
#[derive(Debug, Default)]
pub struct Types {
    /// A declaration is `None` while its own fields are being gathered.
    declared: Vec<(TypeId, Option<Declaration>)>,
    has_backend: bool,
}

impl Types {
    /// Also gathers the variants that only the backend has. The flat form does not count those.
    pub fn with_backend() -> Types {
        Types { has_backend: true, ..Types::default() }
    }

    /// Whether the backend's variants are gathered.
    pub fn has_backend(&self) -> bool {
        self.has_backend
    }

    /// Adds a type, unless it is there already.
    pub fn declare(&mut self, id: TypeId, describe: fn(&mut Types) -> Declaration) -> Shape {
        if let Some(index) = self.declared.iter().position(|(known, _)| *known == id) {
            return Shape::Declared(index);
        }
        let index = self.declared.len();
        self.declared.push((id, None));
        self.declared[index].1 = Some(describe(self));
        Shape::Declared(index)
    }

    /// All the declarations, which [`Shape::Declared`] indexes.
    pub fn finish(self) -> Vec<Declaration> {
        let whole = |(_, declaration): (_, Option<_>)| declaration.expect("`declare` has returned");
        self.declared.into_iter().map(whole).collect()
    }
}

impl Declaration {
    pub(crate) fn result(ok: Shape, err: Shape) -> Declaration {
        let variant = |name, shape: &Shape| Variant::plain(name, vec![Field::plain("0", shape)]);
        Declaration {
            name: "Result",
            module: "",
            docs: "",
            sort: Sort::Enum,
            variants: vec![variant("Ok", &ok), variant("Err", &err)],
            arguments: vec![ok, err],
        }
    }

    pub(crate) fn tuple(members: Vec<Shape>) -> Declaration {
        const NAMES: [&str; 12] = ["0", "1", "2", "3", "4", "5", "6", "7", "8", "9", "10", "11"];
        let field = |(shape, name): (&Shape, _)| Field::plain(name, shape);
        let fields = members.iter().zip(NAMES).map(field).collect();
        Declaration {
            name: "Tuple",
            module: "",
            docs: "",
            sort: Sort::Tuple,
            arguments: members,
            variants: vec![Variant::plain("", fields)],
        }
    }
}
