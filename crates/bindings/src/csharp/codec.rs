//! Writes the code that reads and writes the flat form: two methods for each declared type, and an
//! expression for any other.

use super::model::{Case, Declared, Form, Model, PACKAGE, Type};
use super::text::Text;

pub fn write(model: &Model, out: &mut Text) {
    out.block(format!("internal static class {}", model.codec), |out| {
        for (_, declared) in model.declared() {
            out.gap();
            read_method(model, declared, out);
            out.gap();
            write_method(model, declared, out);
        }
        out.gap();
        out.line(format!("internal static void Skip({PACKAGE}.Unit value) {{ }}"));
    });
}

/// An expression that reads a value from `reader`.
pub fn reading(model: &Model, of: &Type) -> String {
    let name = |of| model.name(of);
    let lambda = |of| format!("static reader => {}", reading(model, of));
    match of {
        Type::Unit => format!("default({})", name(of)),
        Type::Scalar { method, .. } => format!("reader.{method}()"),
        Type::Bytes => "reader.Bytes()".into(),
        Type::List(item) => format!("reader.List<{}>({})", name(item), lambda(item)),
        Type::Array(item, len) => format!("reader.Array<{}>({len}, {})", name(item), lambda(item)),
        Type::Set(item) => {
            format!("reader.Set<{}>({}, {})", name(item), model.comparer(item), lambda(item))
        }
        Type::Map(key, value) => {
            let (types, comparer) =
                (format!("{}, {}", name(key), name(value)), model.comparer(key));
            format!("reader.Map<{types}>({comparer}, {}, {})", lambda(key), lambda(value))
        }
        Type::Nullable(some) => {
            format!("(reader.Bool() ? {} : default({}))", reading(model, some), name(of))
        }
        Type::Optional(some) => {
            format!("(reader.Bool() ? new {}({}) : default)", name(of), reading(model, some))
        }
        Type::Declared(index) => {
            format!("{}.Read{}(reader)", codec_path(model), model.types[*index].name)
        }
    }
}

/// An expression that writes `value` to `writer`.
pub fn writing(model: &Model, of: &Type, value: &str) -> String {
    let call = |method: &str, before: &str, parts: &[&Type]| {
        let names: Vec<_> = parts.iter().map(|part| model.name(part)).collect();
        let lambdas: Vec<_> = parts.iter().map(|part| writing_lambda(model, part)).collect();
        format!("writer.{method}<{}>({value}, {before}{})", names.join(", "), lambdas.join(", "))
    };
    match of {
        Type::Unit => format!("{}.Skip({value})", codec_path(model)),
        Type::Scalar { method, .. } => format!("writer.{method}({value})"),
        Type::Bytes => format!("writer.Bytes({value})"),
        Type::List(item) => call("List", "", &[item]),
        Type::Array(item, len) => call("Array", &format!("{len}, "), &[item]),
        Type::Set(item) => call("Set", "", &[item]),
        Type::Map(key, value) => call("Map", "", &[key, value]),
        Type::Nullable(some) if model.is_value(some) => call("NullableValue", "", &[some]),
        Type::Nullable(some) => call("NullableObject", "", &[some]),
        Type::Optional(some) => call("Optional", "", &[some]),
        Type::Declared(index) => {
            format!("{}.Write{}(writer, {value})", codec_path(model), model.types[*index].name)
        }
    }
}

/// A lambda that captures nothing is made only once.
pub fn writing_lambda(model: &Model, of: &Type) -> String {
    format!("static (writer, value) => {}", writing(model, of, "value"))
}

fn codec_path(model: &Model) -> String {
    format!("global::{}.{}", model.namespace, model.codec)
}

fn read_method(model: &Model, Declared { name, path, form, cases, .. }: &Declared, out: &mut Text) {
    let head = format!("internal static {path} Read{name}({PACKAGE}.FlatReader reader) =>");
    // C# evaluates arguments from left to right.
    let fields = |case: &Case| -> Vec<String> {
        case.members.iter().map(|member| reading(model, &member.of)).collect()
    };
    match form {
        Form::Enum => out.line(format!("{head} ({path})reader.I32();")),
        Form::Struct | Form::Class => {
            out.list(&format!("{head} new {path}("), &fields(&cases[0]), ",", ");");
        }
        Form::Union => {
            out.line(format!("{head} reader.I32() switch"));
            out.line("{");
            out.indented(|out| {
                for (index, case) in cases.iter().enumerate() {
                    out.list(
                        &format!("{index} => new {path}.{}(", case.name),
                        &fields(case),
                        ",",
                        "),",
                    );
                }
                out.line(format!("_ => throw {PACKAGE}.FlatReader.NoSuchVariant(),"));
            });
            out.line("};");
        }
    }
}

fn write_method(
    model: &Model,
    Declared { name, path, form, cases, .. }: &Declared,
    out: &mut Text,
) {
    let fields = |case: &Case, owner: &str, out: &mut Text| {
        for member in &case.members {
            out.line(writing(model, &member.of, &format!("{owner}.{}", member.name)) + ";");
        }
    };
    let variants = |out: &mut Text| {
        for (index, case) in cases.iter().enumerate() {
            out.line(format!("case {path}.{} case{index}:", case.name));
            out.indented(|out| {
                out.line(format!("writer.I32({index});"));
                fields(case, &format!("case{index}"), out);
                out.line("break;");
            });
        }
    };
    let head =
        format!("internal static void Write{name}({PACKAGE}.FlatWriter writer, {path} value)");
    out.block(head, |out| match form {
        Form::Enum => out.line("writer.I32((int)value);"),
        Form::Struct => fields(&cases[0], "value", out),
        Form::Class | Form::Union => {
            out.line("writer.Enter(value);");
            match form {
                Form::Union => out.block("switch (value)", variants),
                _ => fields(&cases[0], "value", out),
            }
            out.line("writer.Exit();");
        }
    });
}
