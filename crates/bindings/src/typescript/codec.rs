//! Writes the JavaScript that reads and writes the flat form. `r` is the package's `Reader`, and `w` its
//! `Writer`. A type gets a function only for a direction in which it is used.

use std::collections::BTreeSet;

use zoneweave::codec::{Field, Shape, Variant};

use super::model::{Body, Form, Model, is_byte};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Direction {
    Read,
    Write,
}

pub struct Codec<'a> {
    model: &'a Model<'a>,
    /// The functions that have been called, by their type's index.
    called: BTreeSet<(usize, Direction)>,
}

impl<'a> Codec<'a> {
    pub fn new(model: &'a Model<'a>) -> Self {
        Codec { model, called: BTreeSet::new() }
    }

    /// An expression that reads a value.
    pub fn read(&mut self, shape: &Shape) -> String {
        let model = self.model;
        match shape {
            Shape::List(item) if is_byte(item) => "r.bytes()".into(),
            Shape::Array(item, len) if is_byte(item) => format!("r.bytes({len})"),
            Shape::Set(item) if model.is_primitive(item) => {
                format!("new Set(r.list(() => {}))", self.read(item))
            }
            Shape::List(item) | Shape::Set(item) => format!("r.list(() => {})", self.read(item)),
            Shape::Array(item, len) => format!("r.list(() => {}, {len})", self.read(item)),
            Shape::Map(key, value) => {
                let pairs =
                    format!("r.pairs(() => {}, () => {})", self.read(key), self.read(value));
                if model.is_primitive(key) { format!("new Map({pairs})") } else { pairs }
            }
            Shape::Option(value) if model.is_nullable(value) => {
                format!("(r.bool() ? {{ some: {} }} : null)", self.read(value))
            }
            Shape::Option(value) => format!("(r.bool() ? {} : null)", self.read(value)),
            Shape::Declared(index) => format!("{}(r)", self.call(*index, Direction::Read)),
            scalar => format!("r.{}()", method(scalar)),
        }
    }

    /// An expression that writes `value` to the writer `w`.
    pub fn write(&mut self, shape: &Shape, w: &str, value: &str) -> String {
        let model = self.model;
        let mut each = |shape| format!("(item) => {}", self.write(shape, "w", "item"));
        match shape {
            Shape::List(item) if is_byte(item) => format!("{w}.bytes({value})"),
            Shape::Array(item, len) if is_byte(item) => format!("{w}.bytes({value}, {len})"),
            Shape::Set(item) if model.is_primitive(item) => {
                format!("{w}.set({value}, {})", each(item))
            }
            Shape::List(item) | Shape::Set(item) => format!("{w}.list({value}, {})", each(item)),
            Shape::Array(item, len) => format!("{w}.list({value}, {}, {len})", each(item)),
            Shape::Map(key, item) => {
                let method = if model.is_primitive(key) { "map" } else { "pairs" };
                format!("{w}.{method}({value}, {}, {})", each(key), each(item))
            }
            Shape::Option(item) if model.is_nullable(item) => {
                format!("{w}.option({value}, (item) => {})", self.write(item, "w", "item.some"))
            }
            Shape::Option(item) => format!("{w}.option({value}, {})", each(item)),
            Shape::Declared(index) => {
                format!("{}({w}, {value})", self.call(*index, Direction::Write))
            }
            scalar => format!("{w}.{}({value})", method(scalar)),
        }
    }

    /// The functions that the expressions so far call, and those that they call.
    pub fn functions(mut self) -> String {
        let (mut written, mut text) = (BTreeSet::new(), String::new());
        while let Some(&(index, direction)) = self.called.difference(&written).next() {
            written.insert((index, direction));
            let name = &self.model.names[index];
            text += &match direction {
                Direction::Read => format!(
                    "\n/**\n * @param {{zoneweave.Reader}} r\n * @returns {{T.{name}}}\n */\n\
                     function read{name}(r) {{\n{}}}\n",
                    self.read_declared(index)
                ),
                Direction::Write => format!(
                    "\n/**\n * @param {{zoneweave.Writer}} w\n * @param {{T.{name}}} value\n */\n\
                     function write{name}(w, value) {{\n{}}}\n",
                    self.write_declared(index)
                ),
            };
        }
        text
    }

    fn call(&mut self, index: usize, direction: Direction) -> String {
        self.called.insert((index, direction));
        let verb = if direction == Direction::Read { "read" } else { "write" };
        format!("{verb}{}", self.model.names[index])
    }

    fn read_declared(&mut self, index: usize) -> String {
        let values: Vec<String> = match self.model.form(index) {
            Form::Struct(Body::Named(fields)) => {
                let lines = fields.iter();
                let lines = lines
                    .map(|(name, field)| format!("    {name}: {},\n", self.read(&field.shape)));
                return format!("  return {{\n{}  }};\n", lines.collect::<String>());
            }
            Form::Struct(body) => return format!("  return {};\n", self.read_body(&body)),
            Form::Strings(variants) => {
                variants.iter().map(|variant| format!("\"{}\"", variant.name)).collect()
            }
            Form::Union(variants) => {
                let object = |(variant, body): &(&Variant, Body)| {
                    let rest = match body {
                        Body::Empty => String::new(),
                        Body::Named(_) => format!(", {}", self.read_body(body)),
                        _ => format!(", value: {}", self.read_body(body)),
                    };
                    format!("{{ type: \"{}\"{rest} }}", variant.name)
                };
                variants.iter().map(object).collect()
            }
        };
        let case = |(tag, value)| format!("    case {tag}:\n      return {value};\n");
        let cases: String = values.iter().enumerate().map(case).collect();
        let unknown = format!("return r.unknownVariant(\"{}\");", self.model.names[index]);
        format!("  switch (r.u32()) {{\n{cases}    default:\n      {unknown}\n  }}\n")
    }

    /// Named fields come as a list of properties, with no braces.
    fn read_body(&mut self, body: &Body) -> String {
        match body {
            Body::Empty => self.read(&Shape::Unit),
            Body::Single(field) => self.read(&field.shape),
            Body::Tuple(fields) => {
                let members: Vec<_> = fields.iter().map(|field| self.read(&field.shape)).collect();
                format!("[{}]", members.join(", "))
            }
            Body::Named(fields) => {
                let property = |(name, field): &(String, &Field)| {
                    format!("{name}: {}", self.read(&field.shape))
                };
                fields.iter().map(property).collect::<Vec<_>>().join(", ")
            }
        }
    }

    fn write_declared(&mut self, index: usize) -> String {
        let name = &self.model.names[index];
        let (subject, variants) = match self.model.form(index) {
            Form::Struct(Body::Empty) => return "  w.unit(value);\n".into(),
            Form::Struct(body) => return self.write_body(&body, name, "value", "  "),
            Form::Strings(variants) => {
                ("value", variants.iter().map(|variant| (variant, Body::Empty)).collect())
            }
            Form::Union(variants) => ("value.type", variants),
        };
        let mut text = format!("  switch ({subject}) {{\n");
        for (tag, (variant, body)) in variants.iter().enumerate() {
            let value = if matches!(body, Body::Named(_)) { "value" } else { "value.value" };
            let fields =
                self.write_body(body, &format!("{name}.{}", variant.name), value, "      ");
            text += &format!(
                "    case \"{}\":\n      w.u32({tag});\n{fields}      break;\n",
                variant.name
            );
        }
        text + &format!("    default:\n      w.unknownVariant(\"{name}\", value);\n  }}\n")
    }

    /// Statements that write the fields of `value`. Errors name a field as part of `owner`.
    fn write_body(&mut self, body: &Body, owner: &str, value: &str, indent: &str) -> String {
        let fields: Vec<(String, &Field)> = match body {
            Body::Empty => Vec::new(),
            Body::Single(field) => {
                return format!("{indent}{};\n", self.write(&field.shape, "w", value));
            }
            Body::Tuple(fields) => {
                fields.iter().enumerate().map(|(at, field)| (format!("[{at}]"), field)).collect()
            }
            Body::Named(fields) => {
                fields.iter().map(|(name, field)| (format!(".{name}"), *field)).collect()
            }
        };
        let statement = |(path, field): (String, &Field)| {
            let w = format!("w.at(\"{owner}{path}\")");
            format!("{indent}{};\n", self.write(&field.shape, &w, &format!("{value}{path}")))
        };
        fields.into_iter().map(statement).collect()
    }
}

/// The method of `Reader` and `Writer` for a shape that has no parts.
fn method(shape: &Shape) -> String {
    match shape {
        Shape::Unit => "unit".into(),
        Shape::Bool => "bool".into(),
        Shape::Char => "char".into(),
        Shape::Text => "text".into(),
        Shape::EntityId => "entityId".into(),
        Shape::Int { bits, is_signed } => format!("{}{bits}", if *is_signed { 'i' } else { 'u' }),
        _ => unreachable!("{shape:?} has parts"),
    }
}
