//! Decides what each Rust type is in C#, and what it and its members are called.

use zoneweave::codec::{Declaration, Shape, Sort, Variant};
use zoneweave_schema::GameSchema;

use super::names::{self, OF_OBJECT, Scope};

pub const PACKAGE: &str = "global::Zoneweave";
pub const COLLECTIONS: &str = "global::System.Collections.Generic";

/// A C# type.
pub enum Type {
    Unit,
    /// `method` is what `FlatReader` and `FlatWriter` call it.
    Scalar {
        name: String,
        method: String,
        is_value: bool,
    },
    Bytes,
    List(Box<Type>),
    Array(Box<Type>, usize),
    Set(Box<Type>),
    Map(Box<Type>, Box<Type>),
    /// An `Option` whose `None` is null.
    Nullable(Box<Type>),
    /// An `Option` in an `Option`, or as a key, where null cannot be used.
    Optional(Box<Type>),
    Declared(usize),
}

/// What a declaration becomes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// It holds no reference, so it can be made in every frame with no garbage.
    Struct,
    Class,
    /// No variant has a field.
    Enum,
    /// An abstract class, with a nested class for each variant.
    Union,
}

pub struct Declared {
    pub name: String,
    /// Its name from `global::`.
    pub path: String,
    pub docs: &'static str,
    pub form: Form,
    /// A struct or a class has one, with the type's own name.
    pub cases: Vec<Case>,
}

pub struct Case {
    pub name: String,
    pub docs: &'static str,
    pub members: Vec<Member>,
}

pub struct Member {
    pub name: String,
    pub docs: &'static str,
    pub of: Type,
}

pub struct Model<'a> {
    pub schema: &'a GameSchema,
    pub namespace: String,
    /// The names of the two classes that are not the game's types.
    pub client: String,
    pub codec: String,
    /// In the order of the schema's types.
    pub types: Vec<Declared>,
}

impl<'a> Model<'a> {
    pub fn new(schema: &'a GameSchema) -> Model<'a> {
        let game = names::pascal(schema.game);
        let namespace = format!("Zoneweave.Games.{game}");
        // A type cannot have the name of one of its own members.
        let mut scope = Scope::with(&[OF_OBJECT]);
        let declare = |(index, declaration): (usize, &Declaration)| {
            let name = scope.take(&names::identifier(&schema.names[index]), "Type");
            let home = if index < schema.fixed_types { "Zoneweave" } else { &namespace };
            let form = form(&schema.types, index);
            let (path, cases) = (format!("global::{home}.{name}"), cases(declaration, &name, form));
            Declared { name, path, docs: declaration.docs, form, cases }
        };
        let types = schema.types.iter().enumerate().map(declare).collect();
        let (client, codec) = (scope.take(&format!("{game}Client"), ""), scope.take("Codec", ""));
        Model { schema, namespace, client, codec, types }
    }

    /// Every type that is declared in C#. `ClientEvent` is not: its variants are the client's events.
    pub fn declared(&self) -> impl Iterator<Item = (usize, &Declared)> {
        let is_declared = |index| Shape::Declared(index) != self.schema.client_event;
        self.types.iter().enumerate().filter(move |(index, _)| is_declared(*index))
    }

    pub fn name(&self, of: &Type) -> String {
        match of {
            Type::Unit => format!("{PACKAGE}.Unit"),
            Type::Scalar { name, .. } => name.clone(),
            Type::Bytes => "byte[]".into(),
            Type::List(item) => format!("{COLLECTIONS}.List<{}>", self.name(item)),
            Type::Array(item, _) => format!("{}[]", self.name(item)),
            Type::Set(item) => format!("{COLLECTIONS}.HashSet<{}>", self.name(item)),
            Type::Map(key, value) => {
                format!("{COLLECTIONS}.Dictionary<{}, {}>", self.name(key), self.name(value))
            }
            Type::Nullable(some) => format!("{}?", self.name(some)),
            Type::Optional(some) => format!("{PACKAGE}.Optional<{}>", self.name(some)),
            Type::Declared(index) => self.types[*index].path.clone(),
        }
    }

    /// Whether it is a value type. A `Nullable` is never asked.
    pub fn is_value(&self, of: &Type) -> bool {
        match of {
            Type::Unit | Type::Optional(_) => true,
            Type::Scalar { is_value, .. } => *is_value,
            Type::Declared(index) => matches!(self.types[*index].form, Form::Struct | Form::Enum),
            _ => false,
        }
    }

    /// An expression for the `IEqualityComparer` that compares as Rust does.
    pub fn comparer(&self, of: &Type) -> String {
        let make = |method: &str, parts: &[&Type]| {
            let names: Vec<_> = parts.iter().map(|part| self.name(part)).collect();
            let comparers: Vec<_> = parts.iter().map(|part| self.comparer(part)).collect();
            format!("{PACKAGE}.Equality.{method}<{}>({})", names.join(", "), comparers.join(", "))
        };
        match of {
            Type::Bytes => make("List", &[&Type::of(&Shape::Int { bits: 8, is_signed: false })]),
            Type::List(item) | Type::Array(item, _) => make("List", &[item]),
            Type::Set(item) => make("Set", &[item]),
            Type::Map(key, value) => make("Map", &[key, value]),
            Type::Optional(some) if some.is_collection() => make("Optional", &[some]),
            Type::Nullable(some) if some.is_collection() && self.is_value(some) => {
                make("Nullable", &[some])
            }
            Type::Nullable(some) if some.is_collection() => self.comparer(some),
            _ => format!("{PACKAGE}.Equality.Of<{}>()", self.name(of)),
        }
    }
}

impl Type {
    pub fn of(shape: &Shape) -> Type {
        let scalar = |name: &str, method: &str| Type::Scalar {
            name: name.into(),
            method: method.into(),
            is_value: *shape != Shape::Text,
        };
        let (boxed, key) =
            (|shape| Box::new(Type::of(shape)), |shape| Box::new(Type::never_null(shape)));
        match shape {
            Shape::Unit => Type::Unit,
            Shape::Bool => scalar("bool", "Bool"),
            Shape::Char => scalar(&format!("{PACKAGE}.CodePoint"), "CodePoint"),
            Shape::Text => scalar("string", "Text"),
            Shape::EntityId => scalar(&format!("{PACKAGE}.EntityId"), "EntityId"),
            Shape::Int { bits, is_signed } => {
                let names = match bits {
                    8 => ["byte", "sbyte"],
                    16 => ["ushort", "short"],
                    32 => ["uint", "int"],
                    64 => ["ulong", "long"],
                    _ => ["global::System.Numerics.BigInteger"; 2],
                };
                let sign = usize::from(*is_signed);
                scalar(names[sign], &format!("{}{bits}", ["U", "I"][sign]))
            }
            Shape::List(item) if **item == (Shape::Int { bits: 8, is_signed: false }) => {
                Type::Bytes
            }
            Shape::List(item) => Type::List(boxed(item)),
            Shape::Array(item, len) => Type::Array(boxed(item), *len),
            Shape::Set(item) => Type::Set(key(item)),
            Shape::Map(keys, values) => Type::Map(key(keys), boxed(values)),
            Shape::Option(some) => Type::Nullable(key(some)),
            Shape::Declared(index) => Type::Declared(*index),
        }
    }

    pub fn never_null(shape: &Shape) -> Type {
        match shape {
            Shape::Option(some) => Type::Optional(Box::new(Type::never_null(some))),
            _ => Type::of(shape),
        }
    }

    /// Whether C# would compare it by reference.
    pub fn is_collection(&self) -> bool {
        match self {
            Type::Unit | Type::Scalar { .. } | Type::Declared(_) => false,
            Type::Nullable(some) | Type::Optional(some) => some.is_collection(),
            _ => true,
        }
    }
}

fn form(types: &[Declaration], index: usize) -> Form {
    let is_plain = is_plain(types, &Shape::Declared(index), &mut Vec::new());
    match (types[index].sort, is_plain) {
        (Sort::Enum, true) => Form::Enum,
        (Sort::Enum, false) => Form::Union,
        (_, true) => Form::Struct,
        (_, false) => Form::Class,
    }
}

/// Whether a shape needs no object. `within` has the types around it, as a struct cannot hold itself.
fn is_plain(types: &[Declaration], shape: &Shape, within: &mut Vec<usize>) -> bool {
    match *shape {
        Shape::Unit | Shape::Bool | Shape::Char | Shape::Int { .. } | Shape::EntityId => true,
        Shape::Option(ref some) => is_plain(types, some, within),
        Shape::Declared(index) if types[index].sort == Sort::Enum => {
            types[index].variants.iter().all(|variant| variant.fields.is_empty())
        }
        Shape::Declared(index) if !within.contains(&index) => {
            within.push(index);
            let mut fields = types[index].variants[0].fields.iter();
            let all_are = fields.all(|field| is_plain(types, &field.shape, within));
            within.pop();
            all_are
        }
        _ => false,
    }
}

fn cases(declaration: &Declaration, type_name: &str, form: Form) -> Vec<Case> {
    let mut scope = Scope::with(if form == Form::Union { &[OF_OBJECT] } else { &[] });
    if form == Form::Union {
        scope.take(type_name, "");
    }
    let case = |variant: &Variant| {
        let name = match form {
            Form::Struct | Form::Class => type_name.to_owned(),
            Form::Enum | Form::Union => scope.take(&names::pascal(variant.name), "Case"),
        };
        Case { members: members(variant, &name), name, docs: variant.docs }
    };
    declaration.variants.iter().map(case).collect()
}

fn members(variant: &Variant, type_name: &str) -> Vec<Member> {
    let mut scope = Scope::with(&[OF_OBJECT, type_name]);
    let mut members = Vec::new();
    for field in &variant.fields {
        let name = match field.name.parse::<usize>() {
            Ok(_) if variant.fields.len() == 1 => "Value".to_owned(),
            Ok(position) => format!("Item{}", position + 1),
            Err(_) => names::pascal(field.name),
        };
        let (name, of) = (scope.take(&name, "Value"), Type::of(&field.shape));
        members.push(Member { name, docs: field.docs, of });
    }
    members
}
