//! Writes a typed function for each function of the library that takes or gives the flat form.

use zoneweave::codec::Shape;
use zoneweave_schema::GameSchema;

use super::comment;
use super::model::{Model, Type};

/// An argument in flat form, by its name. It has no type if it is `()`, and then is no parameter.
type Argument = (&'static str, Option<Type>);

pub struct Call {
    /// Without the game's prefix.
    name: String,
    docs: String,
    /// The library's function, with the arguments that go before any flat one.
    start: String,
    /// A parameter that `start` uses.
    first: Option<&'static str>,
    arguments: Vec<Argument>,
    gives: Gives,
    /// What follows a success.
    then: Option<&'static str>,
}

enum Gives {
    Nothing,
    Id,
    /// It has no type if it is `()`.
    Value(Option<Type>),
}

pub fn all(schema: &GameSchema, model: &mut Model) -> Vec<Call> {
    let fixed = |name: &str| {
        let index = schema.names.iter().position(|known| known == name);
        Some(Type::Node(index.expect("Zoneweave's own types have their plain names")))
    };
    let [input, predicted, public, private, command, ..] =
        schema.roles().map(|(_, shape)| model.type_of(shape));
    let (text, event) = (model.type_of(&Shape::Text), model.type_of(&schema.client_event));
    let (name, input, command) = (("name", fixed("Name")), ("input", input), ("command", command));
    let call = |name: &str, arguments: &[&Argument], gives| Call {
        name: name.into(),
        docs: format!("See zw_{name}."),
        start: format!("zw_{name}(client"),
        first: None,
        arguments: arguments.iter().map(|&argument| argument.clone()).collect(),
        gives,
        then: None,
    };
    let mut calls = vec![
        call("connect", &[&("options", fixed("Options"))], Gives::Nothing),
        call("set_token", &[&("token", text.clone())], Gives::Nothing),
        call("set_input", &[&input], Gives::Nothing),
        call("press", &[&input], Gives::Nothing),
        // An event is taken only once it has been decoded, so that a full arena loses none.
        Call {
            start: "zw_peek_event(client".into(),
            then: Some("zw_next_event(client, out.bytes, out.capacity, &out.len)"),
            ..call("next_event", &[], Gives::Value(event))
        },
        Call {
            start: "zw_public(client, id.high, id.low".into(),
            first: Some("zw_id id"),
            ..call("public", &[], Gives::Value(public.clone()))
        },
        call("private", &[], Gives::Value(private)),
        call("predicted", &[], Gives::Value(predicted)),
        call("world", &[], Gives::Value(fixed("World"))),
        call("stats", &[], Gives::Value(fixed("Stats"))),
        call("command", &[&command], Gives::Id),
        call("query", &[&name, &command], Gives::Id),
        call("subscribe", &[&name], Gives::Nothing),
        call("unsubscribe", &[&name], Gives::Nothing),
        call("named", &[&name], Gives::Value(public)),
        call("impair", &[&("impairment", text)], Gives::Nothing),
    ];
    for (index, lookup) in schema.lookups.iter().enumerate() {
        let (argument, result) = (model.type_of(&lookup.argument), model.type_of(&lookup.result));
        calls.push(Call {
            docs: format!(
                "The game's lookup `{}`. It gives ZW_NONE until the map is loaded.",
                lookup.name
            ),
            start: format!("zw_lookup(client, {index}"),
            ..call(
                &format!("lookup_{}", lookup.name),
                &[&("argument", argument)],
                Gives::Value(result),
            )
        });
    }
    calls
}

impl Call {
    pub fn written(&self) -> impl Iterator<Item = Type> {
        self.arguments.iter().filter_map(|(_, of)| of.clone())
    }

    pub fn read(&self) -> Option<Type> {
        match &self.gives {
            Gives::Value(of) => of.clone(),
            Gives::Nothing | Gives::Id => None,
        }
    }

    pub fn prototype(&self, model: &Model) -> String {
        format!("{}{};\n", comment(&self.docs, ""), self.head(model))
    }

    fn head(&self, model: &Model) -> String {
        let mut parameters = vec!["zw_client client".to_owned()];
        parameters.extend(self.first.map(String::from));
        for (name, of) in &self.arguments {
            parameters.extend(of.as_ref().map(|of| match of {
                Type::Primitive { c, .. } => format!("{c} {name}"),
                Type::Node(_) => format!("const {} *{name}", model.c_name(of)),
            }));
        }
        parameters.extend(match &self.gives {
            Gives::Id => Some("uint64_t *id".into()),
            Gives::Value(Some(of)) => {
                Some(format!("zw_arena *arena, {} *result", model.c_name(of)))
            }
            Gives::Nothing | Gives::Value(None) => None,
        });
        format!("zw_status {}_{}({})", model.prefix, self.name, parameters.join(", "))
    }

    pub fn definition(&self, model: &Model) -> String {
        let read = self.read();
        let first = if read.is_some() { "result ? ZW_OK : ZW_NULL" } else { "ZW_OK" };
        let (mut lines, mut ends) = (vec![format!("zw_status status = {first};")], Vec::new());
        let mut call = self.start.clone();
        for (name, of) in &self.arguments {
            let Some(of) = of else {
                call += ", NULL, 0";
                continue;
            };
            let (flat, write) = (format!("flat_{name}"), model.codec("write", of));
            lines.extend([format!("zw_flat {flat};"), format!("zw_begin(&{flat});")]);
            lines.push(match of {
                Type::Primitive { .. } => format!("{write}(&{flat}, &{name});"),
                Type::Node(_) => {
                    format!("if (zw_descend(&{flat}, {name})) {write}(&{flat}, {name});")
                }
            });
            lines.push(format!("if (status == ZW_OK) status = {flat}.status;"));
            call += &format!(", {flat}.bytes, {flat}.len");
            ends.push(format!("zw_end(&{flat});"));
        }
        match self.gives {
            Gives::Nothing => lines.push(format!("if (status == ZW_OK) status = {call});")),
            Gives::Id => lines.push(format!("if (status == ZW_OK) status = {call}, id);")),
            Gives::Value(_) => {
                lines.extend(
                    ["zw_flat out;", "zw_begin(&out);", "if (status == ZW_OK) {", "    do {"]
                        .map(String::from),
                );
                lines.push(format!("        status = {call}, out.bytes, out.capacity, &out.len);"));
                lines.extend(["    } while (zw_retry(&out, status));", "}"].map(String::from));
                ends.push("zw_end(&out);".into());
            }
        }
        if let Some(of) = &read {
            lines.extend([
                "if (status == ZW_OK) {".into(),
                format!("    {} value;", model.c_name(of)),
                "    zw_begin_reading(&out, arena, &value, sizeof value);".into(),
                format!("    {}(&out, &value);", model.codec("read", of)),
                "    status = zw_end_reading(&out);".into(),
                "    if (status == ZW_OK) *result = value;".into(),
                "}".into(),
            ]);
        }
        lines.extend(self.then.map(|then| format!("if (status == ZW_OK) status = {then};")));
        let body: String = lines.iter().chain(&ends).map(|line| format!("    {line}\n")).collect();
        format!("\n{} {{\n{body}    return status;\n}}\n", self.head(model))
    }
}
