//! The file of functions that read and write the flat form.
//!
//! A function that writes takes a `Variant` and checks it, so that a value of the wrong type is an error that
//! the client reports, and not one that stops the script.

use std::collections::BTreeSet;

use heck::ToSnakeCase;
use zoneweave::codec::{Shape, Variant};

use super::names::{Class, Form, Names, distinct, members};
use super::spelling::{Spelling, byte_count};

/// Gathers the shapes that are asked for, and then writes two functions for each.
pub struct Codec<'a> {
    class: String,
    spelling: Spelling<'a>,
    /// Each with the end of its functions' names.
    shapes: Vec<(Shape, String)>,
    taken: BTreeSet<String>,
}

impl<'a> Codec<'a> {
    pub fn new(names: &'a Names<'a>, holder: &str) -> Self {
        let (class, spelling) = (format!("{holder}Codec"), Spelling { names, within: None });
        Codec { class, spelling, shapes: Vec::new(), taken: BTreeSet::new() }
    }

    /// The function that reads a shape, as another file calls it.
    pub fn reader(&mut self, shape: &Shape) -> String {
        let name = self.name(shape);
        format!("{}.read_{name}", self.class)
    }

    /// The function that writes a shape, as another file calls it.
    pub fn writer(&mut self, shape: &Shape) -> String {
        let name = self.name(shape);
        format!("{}.write_{name}", self.class)
    }

    pub fn finish(mut self) -> String {
        let mut text = format!(
            "class_name {}\nextends RefCounted\n## Reads and writes the flat form, for the client.\n",
            self.class
        );
        let mut done = 0;
        while let Some((shape, name)) = self.shapes.get(done).cloned() {
            let (read, write) = self.bodies(&shape);
            let of = self.spelling.of(&shape);
            let unused = |body: &str, name: &str| if body.contains(name) { "" } else { "_" };
            text += &format!(
                "\n\nstatic func read_{name}({}reader: ZoneweaveReader) -> {of}:\n{}\
                 \n\nstatic func write_{name}({}writer: ZoneweaveWriter, {}value: Variant) -> void:\n{}",
                unused(&read, "reader"),
                indent(&read),
                unused(&write, "writer"),
                unused(&write, "value"),
                indent(&write),
            );
            done += 1;
        }
        text
    }

    fn name(&mut self, shape: &Shape) -> String {
        if let Some((_, name)) = self.shapes.iter().find(|(known, _)| known == shape) {
            return name.clone();
        }
        let plain = self.spelling.names.schema.name_of(shape).to_snake_case();
        let name = distinct(&mut self.taken, plain);
        self.shapes.push((shape.clone(), name.clone()));
        name
    }

    /// For a shape that the reader and the writer know: the expression that reads it, and the statement
    /// that writes `value`.
    fn direct(&self, shape: &Shape, value: &str) -> Option<(String, String)> {
        let same =
            |method| Some((format!("reader.{method}()"), format!("writer.{method}({value})")));
        if let Some(count) = byte_count(shape) {
            let len = if count < 0 { "reader.get_u32()".into() } else { count.to_string() };
            return Some((
                format!("reader.bytes({len})"),
                format!("writer.bytes({value}, {count})"),
            ));
        }
        match shape {
            Shape::Unit => Some(("null".into(), "pass".into())),
            Shape::Bool => same("flag"),
            Shape::Text => same("text"),
            Shape::EntityId => same("entity_id"),
            Shape::Char => self.direct(&Shape::Int { bits: 32, is_signed: false }, value),
            Shape::Int { bits, is_signed } => Some((
                format!("reader.get_{}{bits}()", if *is_signed || *bits == 64 { "" } else { "u" }),
                format!("writer.integer({value}, {bits}, {is_signed})"),
            )),
            Shape::Declared(index) => match self.spelling.names.form(*index) {
                Form::Int(integer) => self.direct(integer, value),
                Form::Vector => same("vec3"),
                _ => None,
            },
            _ => None,
        }
    }

    fn read(&mut self, shape: &Shape) -> String {
        match self.direct(shape, "") {
            Some((read, _)) => read,
            None => format!("read_{}(reader)", self.name(shape)),
        }
    }

    fn write(&mut self, shape: &Shape, value: &str) -> String {
        match self.direct(shape, value) {
            Some((_, write)) => write,
            None => format!("write_{}(writer, {value})", self.name(shape)),
        }
    }

    /// The bodies of the function that reads a shape, and of the one that writes it.
    fn bodies(&mut self, shape: &Shape) -> (String, String) {
        if let Some((read, write)) = self.direct(shape, "value") {
            return (format!("return {read}"), write);
        }
        let of = self.spelling.of(shape);
        match shape {
            Shape::List(item) | Shape::Set(item) => self.list(&of, item, None),
            Shape::Array(item, len) => self.list(&of, item, Some(*len)),
            Shape::Map(key, value) => self.map(&of, key, value),
            Shape::Option(value) => self.option(value),
            Shape::Declared(index) => self.declared(&of, *index),
            _ => unreachable!("the reader and the writer know the other shapes"),
        }
    }

    fn list(&mut self, of: &str, item: &Shape, len: Option<usize>) -> (String, String) {
        let count = len.map_or("reader.get_u32()".into(), |len| len.to_string());
        let read = format!(
            "var items: {of} = []\nfor _index: int in {count}:\n\titems.append({})\nreturn items",
            self.read(item)
        );
        let items = format!(
            "var items: Array = value\nwriter.length(items.size(), {})\n\
             for item: Variant in items:\n\t{}",
            len.map_or(-1, |len| len as i64),
            self.write(item, "item")
        );
        (read, entered("Array", &items))
    }

    fn map(&mut self, of: &str, key: &Shape, value: &Shape) -> (String, String) {
        let read = format!(
            "var items: {of} = {{}}\nfor _index: int in reader.get_u32():\n\
             \tvar key: {} = {}\n\titems[key] = {}\nreturn items",
            self.spelling.of(key),
            self.read(key),
            self.read(value)
        );
        let items = format!(
            "var items: Dictionary = value\nwriter.put_u32(items.size())\n\
             for key: Variant in items:\n\t{}\n\t{}",
            self.write(key, "key"),
            self.write(value, "items[key]")
        );
        (read, entered("Dictionary", &items))
    }

    fn option(&mut self, value: &Shape) -> (String, String) {
        // Where the value itself may be null, `Some` is an array of one, to tell it from `None`.
        let (some, write) = if matches!(value, Shape::Option(_) | Shape::Unit) {
            let check = "writer.expect(value is Array and len(value) == 1, \"[value]\", value)";
            let write =
                format!("if value != null and {check}:\n\t{}", self.write(value, "value[0]"));
            (format!("[{}]", self.read(value)), write)
        } else {
            (self.read(value), format!("if value != null:\n\t{}", self.write(value, "value")))
        };
        let read = format!("if reader.flag():\n\treturn {some}\nreturn null");
        (read, format!("writer.flag(value != null)\n{write}"))
    }

    fn declared(&mut self, of: &str, index: usize) -> (String, String) {
        let names = self.spelling.names;
        let variants = &names.schema.types[index].variants;
        match names.form(index) {
            Form::Enum(_, values) => (
                format!("return reader.get_u32() as {of}"),
                format!("writer.variant(value, {}, \"{of}\")", values.len()),
            ),
            Form::Class(class) => {
                let (read, write) = self.fields(index, class, &variants[0]);
                (read, entered(of, &write))
            }
            Form::Family(_, classes) => {
                let (mut read, mut write) = (String::new(), String::new());
                for (number, (class, variant)) in classes.iter().zip(variants).enumerate() {
                    let (make, fields) = self.fields(index, class, variant);
                    let (word, class) = (
                        if number == 0 { "if" } else { "elif" },
                        self.spelling.class(index, class),
                    );
                    read += &format!("\t{number}:\n\t\t{make}\n");
                    write += &format!("{word} value is {class}:\n\twriter.put_u32({number})\n");
                    write += &indent(&fields);
                }
                let refuse = format!("writer.expect(false, \"a variant of {of}\", value)");
                if classes.is_empty() {
                    return ("return null".into(), refuse);
                }
                let read = format!("match reader.get_u32():\n{read}return null");
                (read, entered(of, &format!("{write}else:\n\t{refuse}")))
            }
            Form::Int(_) | Form::Vector => unreachable!("the reader and the writer know them"),
        }
    }

    fn fields(&mut self, index: usize, class: &Class, variant: &Variant) -> (String, String) {
        let (class, members) = (self.spelling.class(index, class), members(variant));
        let mut reads = Vec::new();
        let mut write = format!("var typed: {class} = value\n");
        for (name, field) in &members {
            reads.push(self.read(&field.shape));
            write += &(self.write(&field.shape, &format!("typed.{name}")) + "\n");
        }
        let read = format!("return {class}.new({})", reads.join(", "));
        (read, if members.is_empty() { String::new() } else { write })
    }
}

/// Runs `body` only if the value has a type, and counts it as a level of nesting.
fn entered(of: &str, body: &str) -> String {
    format!("if writer.enter(value is {of}, \"{of}\", value):\n{}\twriter.leave()", indent(body))
}

fn indent(lines: &str) -> String {
    lines.lines().map(|line| format!("\t{line}\n")).collect()
}
