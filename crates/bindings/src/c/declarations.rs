//! Writes the types of the header, each after all that it holds in place.

use super::comment;
use super::model::{Case, Form, Member, Model, Node, Type};

/// C has no empty struct.
const UNUSED: &str = "    char unused;\n";

pub fn all(model: &Model) -> String {
    let (mut forward, mut numbers) = (String::from("\n"), String::new());
    for (index, Node { docs, form, .. }) in model.nodes.iter().enumerate() {
        let (name, docs) = (model.c_name(&Type::Node(index)), comment(docs, ""));
        match form {
            Form::Alias(of) => {
                numbers += &format!("\n{docs}typedef {} {name};\n", model.c_name(of))
            }
            Form::Number(cases) => {
                numbers += &format!("\n{docs}typedef uint32_t {name};\n{}", constants(&name, cases))
            }
            _ => forward += &format!("typedef struct {name} {name};\n"),
        }
    }
    let (mut text, mut is_written) = (forward + &numbers, vec![false; model.nodes.len()]);
    for index in 0..model.nodes.len() {
        define(model, index, &mut is_written, &mut text);
    }
    text
}

fn define(model: &Model, index: usize, is_written: &mut [bool], out: &mut String) {
    if std::mem::replace(&mut is_written[index], true) {
        return;
    }
    let (node, name) = (&model.nodes[index], model.c_name(&Type::Node(index)));
    for member in node.members() {
        if let (Type::Node(inner), false) = (&member.of, member.is_pointer) {
            define(model, *inner, is_written, out);
        }
    }
    let field = |member: &Member| declare(model, member, &member.name, "    ");
    let body = match &node.form {
        Form::Alias(_) | Form::Number(_) => return,
        Form::Struct(members) if members.is_empty() => UNUSED.into(),
        Form::Struct(members) => members.iter().map(field).collect(),
        Form::Union(cases) => {
            let members: String = cases.iter().map(|case| union_member(model, case)).collect();
            format!("    uint32_t tag;\n    union {{\n{members}    }} as;\n")
        }
        Form::List(None) => "    size_t count;\n".into(),
        Form::List(Some(item)) => {
            format!("    const {} *items;\n    size_t count;\n", model.c_name(item))
        }
        Form::Array(None, _) => UNUSED.into(),
        Form::Array(Some(item), len) => declare(model, item, &format!("items[{len}]"), "    "),
        Form::Option(value) => {
            format!("    bool is_some;\n{}", value.iter().map(field).collect::<String>())
        }
    };
    *out += &format!("\n{}struct {name} {{\n{body}}};\n", comment(node.docs, ""));
    if let Form::Union(cases) = &node.form {
        *out += &constants(&name, cases);
    }
}

fn declare(model: &Model, member: &Member, name: &str, indent: &str) -> String {
    let (docs, of) = (comment(member.docs, indent), model.c_name(&member.of));
    match member.is_pointer {
        true => format!("{docs}{indent}const {of} *{name};\n"),
        false => format!("{docs}{indent}{of} {name};\n"),
    }
}

fn union_member(model: &Model, case: &Case) -> String {
    const INDENT: &str = "        ";
    match &case.members[..] {
        [] => String::new(),
        [member] if case.is_bare => declare(model, member, &case.member, INDENT),
        members => {
            let field = |member: &Member| declare(model, member, &member.name, "            ");
            let fields: String = members.iter().map(field).collect();
            format!("{INDENT}struct {{\n{fields}{INDENT}}} {};\n", case.member)
        }
    }
}

fn constants(name: &str, cases: &[Case]) -> String {
    if cases.is_empty() {
        return String::new();
    }
    let constant = |(number, case): (usize, &Case)| {
        format!("{}    {name}_{} = {number}", comment(case.docs, "    "), case.name)
    };
    let constants: Vec<_> = cases.iter().enumerate().map(constant).collect();
    format!("enum {{\n{}\n}};\n", constants.join(",\n"))
}
