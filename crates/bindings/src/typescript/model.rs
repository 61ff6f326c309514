//! Decides how each Rust type appears in JavaScript, and under what name.

use heck::ToLowerCamelCase;
use zoneweave::codec::{Declaration, Field, Shape, Sort, Variant};
use zoneweave_schema::GameSchema;

/// The names that the bindings export for themselves.
const OWN_NAMES: [&str; 2] = ["Client", "ClientTypes"];

pub struct Model<'a> {
    pub schema: &'a GameSchema,
    /// For each of the schema's types.
    pub names: Vec<String>,
}

/// How a declared type appears.
pub enum Form<'a> {
    Struct(Body<'a>),
    /// An enum with no fields, as strings.
    Strings(&'a [Variant]),
    /// An enum as objects, each with its variant's name in `type`.
    Union(Vec<(&'a Variant, Body<'a>)>),
}

/// How the fields of a struct or a variant appear.
pub enum Body<'a> {
    Empty,
    /// One unnamed field, as itself.
    Single(&'a Field),
    /// As an array.
    Tuple(&'a [Field]),
    /// As properties, with their names.
    Named(Vec<(String, &'a Field)>),
}

impl<'a> Model<'a> {
    pub fn new(schema: &'a GameSchema) -> Self {
        Model { schema, names: identifiers(schema.names.iter().cloned(), &OWN_NAMES) }
    }

    /// One of Zoneweave's own types.
    pub fn fixed(&self, name: &str) -> Shape {
        let index = self.schema.names.iter().position(|known| known == name);
        Shape::Declared(index.expect("Zoneweave's own types have their plain names"))
    }

    pub fn form(&self, index: usize) -> Form<'a> {
        let Declaration { sort, variants, .. } = &self.schema.types[index];
        match sort {
            Sort::Struct => Form::Struct(body(&variants[0].fields, &[])),
            Sort::Tuple => Form::Struct(Body::Tuple(&variants[0].fields)),
            Sort::Enum if variants.iter().all(|variant| variant.fields.is_empty()) => {
                Form::Strings(variants)
            }
            Sort::Enum => {
                let bodies = variants.iter().map(|variant| body(&variant.fields, &["type"]));
                Form::Union(variants.iter().zip(bodies).collect())
            }
        }
    }

    /// Whether a value can be `null`, so that an `Option` of it needs a wrapper.
    pub fn is_nullable(&self, shape: &'a Shape) -> bool {
        match self.unwrapped(shape) {
            Shape::Declared(index) => matches!(self.form(*index), Form::Struct(Body::Empty)),
            shape => matches!(shape, Shape::Unit | Shape::Option(_)),
        }
    }

    /// Whether `===` compares values, so that they can be the keys of a `Map` or a `Set`.
    pub fn is_primitive(&self, shape: &'a Shape) -> bool {
        match self.unwrapped(shape) {
            Shape::Declared(index) => matches!(self.form(*index), Form::Strings(_)),
            Shape::Bool | Shape::Char | Shape::Int { .. } | Shape::Text | Shape::EntityId => true,
            _ => false,
        }
    }

    pub fn has_named_fields(&self, shape: &'a Shape) -> bool {
        matches!(self.unwrapped(shape), Shape::Declared(index)
            if matches!(self.form(*index), Form::Struct(Body::Named(_))))
    }

    /// A type of the language's own, which one of the game's may hide.
    pub fn global(&self, name: &str) -> String {
        let is_hidden = self.names.iter().any(|known| known == name);
        format!("{}{name}", if is_hidden { "globalThis." } else { "" })
    }

    /// The methods' names, in the order of the schema's lookups.
    pub fn lookup_names(&self) -> Vec<String> {
        // In an interface, a method named `new` would declare a constructor.
        let names = self.schema.lookups.iter().map(|lookup| lookup.name.to_lower_camel_case());
        identifiers(names, &["new"])
    }

    /// What a shape appears as, once structs with one unnamed field are looked through.
    fn unwrapped(&self, shape: &'a Shape) -> &'a Shape {
        let inner = |shape: &&'a Shape| match shape {
            Shape::Declared(index) => match self.form(*index) {
                Form::Struct(Body::Single(field)) => Some(&field.shape),
                _ => None,
            },
            _ => None,
        };
        let chain = std::iter::successors(Some(shape), inner);
        chain.take(self.names.len() + 1).last().unwrap_or(shape)
    }
}

pub fn is_byte(shape: &Shape) -> bool {
    *shape == Shape::Int { bits: 8, is_signed: false }
}

fn body<'a>(fields: &'a [Field], reserved: &[&str]) -> Body<'a> {
    let is_unnamed = |field: &Field| field.name.starts_with(|first: char| first.is_ascii_digit());
    match fields {
        [] => Body::Empty,
        [only] if is_unnamed(only) => Body::Single(only),
        [first, ..] if is_unnamed(first) => Body::Tuple(fields),
        _ => {
            let names = fields.iter().map(|field| field.name.to_lower_camel_case());
            Body::Named(identifiers(names, reserved).into_iter().zip(fields).collect())
        }
    }
}

/// Adds underscores until each name is valid, and differs from the reserved ones and those before it.
fn identifiers(names: impl Iterator<Item = String>, reserved: &[&str]) -> Vec<String> {
    let mut chosen = Vec::new();
    for mut name in names {
        if !name.starts_with(char::is_alphabetic) {
            name.insert(0, '_');
        }
        while reserved.contains(&name.as_str()) || chosen.contains(&name) {
            name.push('_');
        }
        chosen.push(name);
    }
    chosen
}
