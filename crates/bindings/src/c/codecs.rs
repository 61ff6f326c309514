//! Writes the functions that turn each type into its flat form and back, over zoneweave_flat.h.

use super::model::{Case, Form, Member, Model, Node, Type};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Direction {
    Write,
    Read,
}

/// Only the functions that the calls need are written, since a compiler warns of an unused one.
pub fn all(
    model: &Model,
    written: impl Iterator<Item = Type>,
    read: impl Iterator<Item = Type>,
) -> String {
    let uses = |node: &Node| match &node.form {
        Form::List(item) => Vec::from_iter(item.clone()),
        _ => node.members().iter().map(|member| member.of.clone()).collect(),
    };
    let needed = [
        (Direction::Write, model.reach(written, uses)),
        (Direction::Read, model.reach(read, uses)),
    ];
    let (mut prototypes, mut definitions) = (String::from("\n"), String::new());
    for (direction, indices) in needed {
        let codec = Codec { model, direction };
        for index in indices {
            let (head, body) = (codec.head(&Type::Node(index)), codec.body(index));
            prototypes += &format!("{head};\n");
            definitions += &format!("\n{head} {{\n{}}}\n", indent(&body));
        }
    }
    prototypes + &definitions
}

fn indent(lines: &str) -> String {
    lines.lines().map(|line| format!("    {line}\n")).collect()
}

struct Codec<'a> {
    model: &'a Model,
    direction: Direction,
}

impl Codec<'_> {
    fn function(&self, of: &Type) -> String {
        self.model.codec(if self.direction == Direction::Write { "write" } else { "read" }, of)
    }

    fn head(&self, of: &Type) -> String {
        let (function, name) = (self.function(of), self.model.c_name(of));
        match self.direction {
            Direction::Write => {
                format!("static void {function}(zw_flat *flat, const {name} *value)")
            }
            Direction::Read => format!("static void {function}(zw_flat *flat, {name} *value)"),
        }
    }

    fn primitive(&self, name: &str, pointer: &str) -> String {
        let of = Type::Primitive { name: name.into(), c: String::new() };
        format!("{}(flat, {pointer});\n", self.function(&of))
    }

    fn body(&self, index: usize) -> String {
        const NOTHING: &str = "(void)flat;\n(void)value;\n";
        match &self.model.nodes[index].form {
            Form::Alias(of) => format!("{}(flat, value);\n", self.function(of)),
            Form::Number(_) => self.primitive("u32", "value"),
            Form::Struct(members) if members.is_empty() => NOTHING.into(),
            Form::Struct(members) => members
                .iter()
                .map(|member| self.member(member, &format!("value->{}", member.name)))
                .collect(),
            Form::Union(cases) => {
                let name = self.model.c_name(&Type::Node(index));
                let cases: String = cases.iter().map(|case| self.case(&name, case)).collect();
                let tag = self.primitive("u32", "&value->tag");
                format!(
                    "{tag}switch (value->tag) {{\n{cases}default:\n    zw_fail(flat, ZW_BAD_VALUE);\n}}\n"
                )
            }
            Form::List(item) => {
                self.primitive("count", "&value->count")
                    + &item.iter().map(|item| self.items(item)).collect::<String>()
            }
            Form::Array(None, _) => NOTHING.into(),
            Form::Array(Some(item), len) => {
                let each = indent(&self.member(item, "value->items[at]"));
                format!("for (size_t at = 0; at < {len}; at++) {{\n{each}}}\n")
            }
            Form::Option(value) => {
                let some = |value: &Member| {
                    format!(
                        "if (value->is_some) {{\n{}}}\n",
                        indent(&self.member(value, "value->value"))
                    )
                };
                self.primitive("bool", "&value->is_some")
                    + &value.iter().map(some).collect::<String>()
            }
        }
    }

    fn case(&self, name: &str, case: &Case) -> String {
        let member = |member: &Member| match case.is_bare {
            true => self.member(member, &format!("value->as.{}", case.member)),
            false => self.member(member, &format!("value->as.{}.{}", case.member, member.name)),
        };
        let members: String = case.members.iter().map(member).collect();
        format!("case {name}_{}:\n{}    break;\n", case.name, indent(&members))
    }

    fn member(&self, member: &Member, place: &str) -> String {
        let (function, name) = (self.function(&member.of), self.model.c_name(&member.of));
        match (member.is_pointer, self.direction) {
            (false, _) => format!("{function}(flat, &{place});\n"),
            (true, Direction::Write) => format!(
                "if (zw_descend(flat, {place})) {{\n    {function}(flat, {place});\n    zw_ascend(flat);\n}}\n"
            ),
            (true, Direction::Read) => format!(
                "{{\n    {name} *inner = ({name} *)zw_take(flat, 1, sizeof *inner);\n    \
                 if (inner) {function}(flat, inner);\n    {place} = inner;\n}}\n"
            ),
        }
    }

    fn items(&self, item: &Type) -> String {
        const EACH: &str = "for (size_t at = 0; at < value->count && flat->status == ZW_OK; at++)";
        let (function, name) = (self.function(item), self.model.c_name(item));
        match self.direction {
            Direction::Write => format!(
                "if (value->count == 0 || !zw_descend(flat, value->items)) return;\n\
                 {EACH} {{\n    {function}(flat, &value->items[at]);\n}}\nzw_ascend(flat);\n"
            ),
            Direction::Read => format!(
                "{name} *items = ({name} *)zw_take(flat, value->count, sizeof *items);\n\
                 {EACH} {{\n    {function}(flat, &items[at]);\n}}\nvalue->items = items;\n"
            ),
        }
    }
}
