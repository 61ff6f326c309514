//! How a shape's type and its default value are written in GDScript.

use zoneweave::codec::Shape;

use super::names::{Class, Form, Names};

/// An array's default is written out item by item, unless that would be longer than this.
const MAX_DEFAULT_BYTES: usize = 4096;

/// Spells types for one file.
#[derive(Clone, Copy)]
pub struct Spelling<'a> {
    pub names: &'a Names<'a>,
    /// The class that the file declares, if it holds types.
    pub within: Option<&'a str>,
}

impl Spelling<'_> {
    pub fn of(&self, shape: &Shape) -> String {
        // GDScript has no typed collection of typed collections.
        let inner = |shape| self.of(shape).split('[').next().unwrap_or_default().to_owned();
        match shape {
            _ if byte_count(shape).is_some() => "PackedByteArray".into(),
            Shape::Unit => "Variant".into(),
            Shape::Bool => "bool".into(),
            Shape::Char | Shape::Int { .. } => "int".into(),
            Shape::Text => "String".into(),
            Shape::EntityId => "Vector4i".into(),
            Shape::List(item) | Shape::Set(item) | Shape::Array(item, _) => {
                format!("Array[{}]", inner(item))
            }
            Shape::Map(key, value) => format!("Dictionary[{}, {}]", inner(key), inner(value)),
            Shape::Option(value) => self.or_null(value),
            Shape::Declared(index) => match self.names.form(*index) {
                Form::Int(_) => "int".into(),
                Form::Vector => "Vector3i".into(),
                Form::Enum(name, _) => format!("{}.{name}", self.names.holder(*index)),
                Form::Class(class) | Form::Family(class, _) => self.class(*index, class),
            },
        }
    }

    /// The type of a value that may be missing. Only an object can be null.
    pub fn or_null(&self, shape: &Shape) -> String {
        let is_object = matches!(shape, Shape::Declared(index)
            if matches!(self.names.form(*index), Form::Class(_) | Form::Family(..)));
        if is_object { self.of(shape) } else { "Variant".into() }
    }

    pub fn class(&self, index: usize, class: &Class) -> String {
        match self.names.holder(index) {
            holder if Some(holder) == self.within => class.long.clone(),
            holder => format!("{holder}.{}", class.short),
        }
    }

    pub fn default(&self, shape: &Shape) -> String {
        match (shape, byte_count(shape)) {
            (_, Some(..=0)) => "PackedByteArray()".into(),
            (_, Some(count)) => format!("ZoneweaveWriter.zeros({count})"),
            (Shape::Unit | Shape::Option(_), _) => "null".into(),
            (Shape::Bool, _) => "false".into(),
            (Shape::Char | Shape::Int { .. }, _) => "0".into(),
            (Shape::Text, _) => "\"\"".into(),
            (Shape::EntityId, _) => "Vector4i.ZERO".into(),
            (Shape::List(_) | Shape::Set(_) | Shape::Array(_, 0), _) => "[]".into(),
            (Shape::Array(item, len), _) => {
                let item = self.default(item);
                let len = if item.len() * len <= MAX_DEFAULT_BYTES { *len } else { 0 };
                format!("[{}]", vec![item; len].join(", "))
            }
            (Shape::Map(..), _) => "{}".into(),
            (Shape::Declared(index), _) => self.declared_default(*index),
        }
    }

    fn declared_default(&self, index: usize) -> String {
        // A first variant with fields might hold its own enum, and so never end.
        let first = self.names.schema.types[index].variants.first();
        let is_first_plain = first.is_some_and(|variant| variant.fields.is_empty());
        match self.names.form(index) {
            Form::Int(_) => "0".into(),
            Form::Vector => "Vector3i.ZERO".into(),
            Form::Enum(_, values) => format!("{}.{}", self.of(&Shape::Declared(index)), values[0]),
            Form::Class(class) => format!("{}.new()", self.class(index, class)),
            Form::Family(_, variants) if is_first_plain => {
                format!("{}.new()", self.class(index, &variants[0]))
            }
            Form::Family(..) => "null".into(),
        }
    }
}

/// For a shape that is a `PackedByteArray`, its fixed length, or -1 if it has none.
pub fn byte_count(shape: &Shape) -> Option<i64> {
    const BYTE: Shape = Shape::Int { bits: 8, is_signed: false };
    match shape {
        Shape::Int { bits: 128, .. } => Some(16),
        Shape::List(item) if **item == BYTE => Some(-1),
        Shape::Array(item, len) if **item == BYTE => Some(*len as i64),
        _ => None,
    }
}

/// A doc comment, with each line ended.
pub fn docs(text: &str, indent: &str) -> String {
    // Godot reads square brackets as tags, and has a tag of its own for code.
    let plain = text.replace("[`", "`").replace("`]", "`").replace('[', "[lb]");
    let is_paired = plain.matches('`').count().is_multiple_of(2) && !plain.contains("```");
    let tagged = plain.split('`').enumerate().map(|(index, part)| match index % 2 {
        0 => part.to_owned(),
        _ => format!("[code]{}[/code]", part.replace("[lb]", "[")),
    });
    let text = if is_paired { tagged.collect() } else { plain.clone() };
    let line = |line: &str| format!("{indent}## {}", line.replace(char::is_control, " "));
    text.lines().map(|text| line(text).trim_end().to_owned() + "\n").collect()
}
