//! Writes the types, each with a constructor, value equality and `ToString`.

use super::model::{COLLECTIONS, Case, Declared, Form, Member, Model, PACKAGE};
use super::names::parameter;
use super::text::Text;

/// Writes the game's own types.
pub fn write_games(model: &Model, out: &mut Text) {
    for (_, declared) in model.declared().skip(model.schema.fixed_types) {
        write(model, declared, out);
    }
}

pub fn write(model: &Model, declared: &Declared, out: &mut Text) {
    let Declared { name, path, form, cases, .. } = declared;
    let variant_docs = |case: &Case, out: &mut Text| {
        out.docs(case.docs, &format!("The variant `{}`.", case.name));
    };
    out.docs(declared.docs, &format!("The Rust type `{name}`."));
    match form {
        Form::Enum => out.block(format!("public enum {name}"), |out| {
            for case in cases {
                variant_docs(case, out);
                out.line(format!("{},", case.name));
            }
        }),
        Form::Struct | Form::Class => Body { model, declared, case: &cases[0] }.write(out),
        Form::Union => {
            let head =
                format!("public abstract partial class {name} : global::System.IEquatable<{path}>");
            out.block(head, |out| {
                out.line(format!("private {name}() {{ }}"));
                out.inherit_docs();
                out.line(format!("public abstract bool Equals({path}? other);"));
                out.inherit_docs();
                out.line("public abstract override int GetHashCode();");
                operators(declared, out);
                for case in cases {
                    variant_docs(case, out);
                    Body { model, declared, case }.write(out);
                }
            });
        }
    }
}

/// The rest of equality, from the typed `Equals`.
fn operators(Declared { path, form, .. }: &Declared, out: &mut Text) {
    let (operand, equal) = match form {
        Form::Struct => (path.clone(), "left.Equals(right)"),
        _ => (format!("{path}?"), "left is null ? right is null : left.Equals(right)"),
    };
    out.inherit_docs();
    out.line(format!(
        "public override bool Equals(object? obj) => obj is {path} other && Equals(other);"
    ));
    for (sign, docs, body) in [
        ("==", "Whether their contents are equal.", equal),
        ("!=", "Whether they differ.", "!(left == right)"),
    ] {
        out.docs("", docs);
        out.line(format!(
            "public static bool operator {sign}({operand} left, {operand} right) => {body};"
        ));
    }
}

/// A struct, a class, or the class of one variant.
struct Body<'a> {
    model: &'a Model<'a>,
    declared: &'a Declared,
    case: &'a Case,
}

impl Body<'_> {
    fn write(&self, out: &mut Text) {
        let (Declared { path, form, .. }, name) = (self.declared, &self.case.name);
        let equatable = format!("global::System.IEquatable<{path}>");
        let head = match form {
            Form::Struct => format!("public partial struct {name} : {equatable}"),
            Form::Class => format!("public sealed partial class {name} : {equatable}"),
            _ => format!("public sealed partial class {name} : {path}"),
        };
        out.block(head, |out| {
            self.fields(out);
            self.constructor(out);
            self.equality(out);
            self.printing(out);
        });
    }

    fn each(&self, text: impl Fn(&Member) -> String) -> Vec<String> {
        self.case.members.iter().map(text).collect()
    }

    fn fields(&self, out: &mut Text) {
        for member in self.case.members.iter().filter(|member| member.of.is_collection()) {
            let (of, field) = (self.model.name(&member.of), self.comparer(member));
            let comparer = self.model.comparer(&member.of);
            out.line(format!(
                "private static readonly {COLLECTIONS}.IEqualityComparer<{of}> {field} ="
            ));
            out.indented(|out| out.line(format!("{comparer};")));
        }
        for Member { name, docs, of } in &self.case.members {
            // A variant's class inherits the classes of the other variants as members.
            let hides = self.declared.cases.iter().any(|case| case.name == *name);
            out.docs(docs, &format!("The field `{name}`."));
            out.line(format!(
                "public {}{} {name};",
                if hides { "new " } else { "" },
                self.model.name(of)
            ));
        }
    }

    fn constructor(&self, out: &mut Text) {
        if self.case.members.is_empty() {
            return;
        }
        let parameters = self
            .each(|member| format!("{} {}", self.model.name(&member.of), parameter(&member.name)));
        out.docs("", "From all its fields.");
        out.list(&format!("public {}(", self.case.name), &parameters, ",", ")");
        out.line("{");
        out.indented(|out| {
            for Member { name, .. } in &self.case.members {
                out.line(format!("this.{name} = {};", parameter(name)));
            }
        });
        out.line("}");
    }

    fn comparer(&self, member: &Member) -> String {
        if member.of.is_collection() {
            format!("s_{}", member.name)
        } else {
            self.model.comparer(&member.of)
        }
    }

    fn equality(&self, out: &mut Text) {
        let Declared { path, form, cases, .. } = self.declared;
        let (head, guard, other) = match form {
            Form::Struct => (format!("readonly bool Equals({path} other)"), None, "other"),
            Form::Class => {
                (format!("bool Equals({path}? other)"), Some("other is not null".into()), "other")
            }
            _ => {
                let guard = format!("other is {path}.{} same", self.case.name);
                (format!("override bool Equals({path}? other)"), Some(guard), "same")
            }
        };
        let fields = self.each(|member @ Member { name, .. }| {
            format!("{}.Equals(this.{name}, {other}.{name})", self.comparer(member))
        });
        let mut tests: Vec<String> = guard.into_iter().chain(fields).collect();
        if tests.is_empty() {
            tests.push("true".into());
        }
        out.inherit_docs();
        out.list(&format!("public {head} => "), &tests, " &&", ";");

        out.inherit_docs();
        out.block("public override int GetHashCode()", |out| {
            let index = cases.iter().position(|case| case.name == self.case.name);
            out.line(format!("int hash = {};", index.unwrap_or_default()));
            for member @ Member { name, of, .. } in &self.case.members {
                let (of, comparer) = (self.model.name(of), self.comparer(member));
                out.line(format!(
                    "hash = {PACKAGE}.Equality.Hash<{of}>(hash, {comparer}, this.{name});"
                ));
            }
            out.line("return hash;");
        });
        if *form != Form::Union {
            operators(self.declared, out);
        }
    }

    fn printing(&self, out: &mut Text) {
        // The package has its own, which leaves out the token.
        if self.declared.path == format!("{PACKAGE}.Options") {
            return;
        }
        let fields = self.each(|Member { name, .. }| format!("\"{name}\", this.{name}"));
        let parts = [vec![format!("\"{}\"", self.case.name)], fields].concat();
        out.inherit_docs();
        out.list(
            &format!("public override string ToString() => {PACKAGE}.Printing.Fields("),
            &parts,
            ",",
            ");",
        );
    }
}
