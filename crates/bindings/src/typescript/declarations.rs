//! Writes the TypeScript type of each value.

use zoneweave::codec::{Field, Shape};

use super::model::{Body, Form, Model, is_byte};

pub fn all(model: &Model) -> String {
    (0..model.names.len()).map(|index| declaration(model, index)).collect()
}

pub fn type_of<'a>(model: &Model<'a>, shape: &'a Shape) -> String {
    let of = |shape| type_of(model, shape);
    match shape {
        Shape::Unit => "null".into(),
        Shape::Bool => "boolean".into(),
        Shape::Char | Shape::Text => "string".into(),
        Shape::Int { bits: ..=32, .. } => "number".into(),
        Shape::Int { .. } | Shape::EntityId => "bigint".into(),
        Shape::List(item) | Shape::Array(item, _) if is_byte(item) => model.global("Uint8Array"),
        Shape::Set(item) if model.is_primitive(item) => {
            format!("{}<{}>", model.global("Set"), of(item))
        }
        Shape::List(item) | Shape::Array(item, _) | Shape::Set(item) => match **item {
            Shape::Option(_) => format!("({})[]", of(item)),
            _ => format!("{}[]", of(item)),
        },
        Shape::Map(key, value) if model.is_primitive(key) => {
            format!("{}<{}, {}>", model.global("Map"), of(key), of(value))
        }
        Shape::Map(key, value) => format!("[{}, {}][]", of(key), of(value)),
        Shape::Option(value) if model.is_nullable(value) => {
            format!("{{ some: {} }} | null", of(value))
        }
        Shape::Option(value) => format!("{} | null", of(value)),
        Shape::Declared(index) => model.names[*index].clone(),
    }
}

fn declaration(model: &Model, index: usize) -> String {
    let name = &model.names[index];
    let alias = |members: Vec<(&str, String)>| {
        let member = |(docs, text)| format!("\n{}  | {text}", comment(docs, "  "));
        let union: String = members.into_iter().map(member).collect();
        format!("export type {name} ={};", if union.is_empty() { " never" } else { &union })
    };
    let text = match model.form(index) {
        Form::Struct(Body::Named(fields)) => {
            format!("export interface {name} {{\n{}}}", properties(model, &fields, "  "))
        }
        Form::Struct(body) => format!("export type {name} = {};", body_type(model, &body)),
        Form::Strings(variants) => {
            alias(variants.iter().map(|each| (each.docs, format!("\"{}\"", each.name))).collect())
        }
        Form::Union(variants) => alias(
            variants
                .iter()
                .map(|(each, body)| (each.docs, variant(model, each.name, body)))
                .collect(),
        ),
    };
    format!("\n{}{text}\n", comment(model.schema.types[index].docs, ""))
}

fn variant<'a>(model: &Model<'a>, name: &str, body: &Body<'a>) -> String {
    let tag = format!("type: \"{name}\"");
    match body {
        Body::Empty => format!("{{ {tag} }}"),
        Body::Named(fields) => {
            format!("{{\n      {tag};\n{}    }}", properties(model, fields, "      "))
        }
        _ => format!("{{ {tag}; value: {} }}", body_type(model, body)),
    }
}

fn body_type<'a>(model: &Model<'a>, body: &Body<'a>) -> String {
    match body {
        Body::Empty => "null".into(),
        Body::Single(field) => type_of(model, &field.shape),
        Body::Tuple(fields) => {
            let members: Vec<_> = fields.iter().map(|field| type_of(model, &field.shape)).collect();
            format!("[{}]", members.join(", "))
        }
        Body::Named(_) => unreachable!("named fields are written as properties"),
    }
}

fn properties<'a>(model: &Model<'a>, fields: &[(String, &'a Field)], indent: &str) -> String {
    let mut text = String::new();
    for (name, field) in fields {
        text += &comment(field.docs, indent);
        text += &format!("{indent}{name}: {};\n", type_of(model, &field.shape));
    }
    text
}

fn comment(docs: &str, indent: &str) -> String {
    let docs = docs.trim().replace("*/", "*\\/");
    match docs.lines().collect::<Vec<_>>()[..] {
        [] => String::new(),
        [line] => format!("{indent}/** {line} */\n"),
        ref lines => {
            let line = |line| format!("{indent} * {line}").trim_end().to_owned() + "\n";
            format!("{indent}/**\n{}{indent} */\n", lines.iter().map(line).collect::<String>())
        }
    }
}
