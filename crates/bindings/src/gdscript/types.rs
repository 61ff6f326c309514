//! The file that holds types: an enum, a class, or a class and its subclasses for each.

use std::ops::Range;

use zoneweave::codec::Variant;

use super::names::{Class, Form, Names, members};
use super::spelling::{Spelling, docs};

/// The sections of the file, in the order of GDScript's style guide.
#[derive(Default)]
pub struct TypesFile {
    enums: String,
    constants: String,
    classes: String,
}

impl TypesFile {
    pub fn of(names: &Names<'_>, holder: &str, indices: Range<usize>) -> TypesFile {
        let (mut file, spelling) = (TypesFile::default(), Spelling { names, within: Some(holder) });
        for index in indices {
            let declaration = &names.schema.types[index];
            let (about, variants) = (declaration.docs, &declaration.variants);
            match names.form(index) {
                Form::Int(_) | Form::Vector => {}
                Form::Enum(name, values) => {
                    file.enums += &format!("\n{}enum {name} {{\n", docs(about, ""));
                    for (variant, value) in variants.iter().zip(values) {
                        file.enums += &format!("{}\t{value},\n", docs(variant.docs, "\t"));
                    }
                    file.enums += "}\n";
                }
                Form::Class(class) => {
                    file.add_class(class, about, "RefCounted", &body(spelling, &variants[0]));
                }
                Form::Family(base, classes) => {
                    file.add_class(base, about, "RefCounted", "");
                    for (variant, class) in variants.iter().zip(classes) {
                        file.add_class(class, variant.docs, &base.long, &body(spelling, variant));
                    }
                }
            }
        }
        file
    }

    /// Adds the class of what `command` and `query` give.
    pub fn with_outcome(mut self, names: &Names<'_>) -> TypesFile {
        let reply = Spelling { names, within: Some(&names.game) }.or_null(&names.schema.reply);
        let body = format!(
            "
\t## Whether there is a reply.
\tvar ok: bool
\t## The game's reply, if [member ok].
\tvar reply: {reply}
\t## Otherwise why not: \"not_sent\", \"disconnected\", or a failure's name such as \"undone\".
\tvar error: String

\tfunc _init(p_reply: {reply} = null, p_error: String = \"\") -> void:
\t\tok = p_error.is_empty()
\t\treply = p_reply
\t\terror = p_error
"
        );
        self.add_class(&names.outcome, "What came of a command or a query.", "RefCounted", &body);
        self
    }

    pub fn finish(self, holder: &str, about: &str) -> String {
        let TypesFile { enums, constants, classes } = self;
        format!(
            "class_name {holder}\nextends RefCounted\n## {about}\n\n\
             @warning_ignore_start(\"shadowed_global_identifier\")\n{enums}\n{constants}{classes}"
        )
    }

    fn add_class(&mut self, Class { short, long }: &Class, about: &str, base: &str, body: &str) {
        self.constants += &format!("const {short} := {long}\n");
        self.classes += &format!("\n\n{}class {long}:\n\textends {base}\n{body}", docs(about, ""));
    }
}

fn body(spelling: Spelling<'_>, variant: &Variant) -> String {
    let (mut variables, mut parameters, mut assignments) = (String::new(), vec![], String::new());
    for (name, field) in members(variant) {
        let (of, default) = (spelling.of(&field.shape), spelling.default(&field.shape));
        variables += &format!("{}\tvar {name}: {of}\n", docs(field.docs, "\t"));
        parameters.push(format!("p_{name}: {of} = {default}"));
        assignments += &format!("\t\tself.{name} = p_{name}\n");
    }
    if parameters.is_empty() {
        return String::new();
    }
    format!("\n{variables}\n\tfunc _init({}) -> void:\n{assignments}", parameters.join(", "))
}
