//! Writes the game's client: its events, its lookups, and the methods that the package leaves abstract.

use zoneweave::codec::{Shape, Variant};

use super::codec::{reading, writing, writing_lambda};
use super::model::{Model, PACKAGE, Type};
use super::names::{self, OF_CLIENT, OF_OBJECT, Scope};
use super::text::Text;

pub fn write(model: &Model, out: &mut Text) {
    let (schema, client) = (model.schema, &model.client);
    let state = |shape| Type::Nullable(Box::new(Type::never_null(shape)));
    let arguments = [
        Type::of(&schema.input),
        Type::of(&schema.command),
        state(&schema.public),
        state(&schema.private),
        state(&schema.predicted),
    ];
    let arguments = arguments.map(|of| model.name(&of)).join(", ");
    let Shape::Declared(index) = schema.client_event else { unreachable!("it is an enum") };
    let events = &schema.types[index].variants;
    let mut scope = Scope::with(&[OF_OBJECT, OF_CLIENT, client]);

    out.docs("", &format!("A client of {}. Connect it, and poll it once a frame.", schema.game));
    let head = format!("public sealed partial class {client} : {PACKAGE}.GameClient<{arguments}>");
    out.block(head, |out| {
        out.docs("", "Throws unless the library was built from the same types as these bindings.");
        out.line(format!("public {client}() : base({:#018x}UL) {{ }}", schema.stamp()));
        let names: Vec<_> =
            events.iter().map(|event| declare(model, event, &mut scope, out)).collect();
        lookups(model, &mut scope, out);
        raise_event(model, events, &names, out);
        codecs(model, out);
    });
}

/// Declares an event with a delegate of its own, so that an editor shows its parameters' names.
fn declare(model: &Model, event: &Variant, scope: &mut Scope, out: &mut Text) -> String {
    let name = scope.take(event.name, "Event");
    let mut handler = "global::System.Action".to_owned();
    if !event.fields.is_empty() {
        handler = scope.take(&format!("{name}Handler"), "");
        let parameters = event.fields.iter().map(|field| {
            let name = names::parameter(&names::pascal(field.name));
            format!("{} {name}", model.name(&Type::of(&field.shape)))
        });
        let parameters = parameters.collect::<Vec<_>>().join(", ");
        out.docs("", &format!("Handles `{name}`."));
        out.line(format!("public delegate void {handler}({parameters});"));
    }
    out.docs(event.docs, &name);
    out.line(format!("public event {handler}? {name};"));
    name
}

fn lookups(model: &Model, scope: &mut Scope, out: &mut Text) {
    for (index, lookup) in model.schema.lookups.iter().enumerate() {
        let name = scope.take(&names::pascal(lookup.name), "Lookup");
        let (argument, result) = (Type::of(&lookup.argument), Type::of(&lookup.result));
        let (takes, write) = (model.name(&argument), writing_lambda(model, &argument));
        let (parameter, value) = match argument {
            Type::Unit => (String::new(), "default"),
            _ => (format!("{takes} argument"), "argument"),
        };
        out.docs(
            "",
            &format!("The game's lookup `{}`. It throws while `World` is null.", lookup.name),
        );
        out.block(format!("public {} {name}({parameter})", model.name(&result)), |out| {
            out.line(format!("var reader = CallLookup<{takes}>({index}, {value}, {write});"));
            out.line(format!("return {};", reading(model, &result)));
        });
    }
}

/// An event with no handler is not decoded.
fn raise_event(model: &Model, events: &[Variant], names: &[String], out: &mut Text) {
    out.inherit_docs();
    out.block(format!("protected override void RaiseEvent({PACKAGE}.FlatReader reader)"), |out| {
        out.block("switch (reader.I32())", |out| {
            for (index, (event, name)) in events.iter().zip(names).enumerate() {
                let fields =
                    event.fields.iter().map(|field| reading(model, &Type::of(&field.shape)));
                out.line(format!("case {index}:"));
                out.indented(|out| {
                    out.list(&format!("{name}?.Invoke("), &fields.collect::<Vec<_>>(), ",", ");");
                    out.line("break;");
                });
            }
        });
    });
}

fn codecs(model: &Model, out: &mut Text) {
    let schema = model.schema;
    let fixed = |name: &str| {
        let index = schema.names.iter().position(|known| known == name);
        Shape::Declared(index.expect("Zoneweave's own types have their plain names"))
    };
    let written = [
        ("Options", &fixed("Options")),
        ("Name", &fixed("Name")),
        ("Input", &schema.input),
        ("Command", &schema.command),
    ];
    for (role, shape) in written {
        let of = Type::of(shape);
        let parameters = format!("{PACKAGE}.FlatWriter writer, {} value", model.name(&of));
        out.inherit_docs();
        out.line(format!("protected override void Write{role}({parameters}) =>"));
        out.indented(|out| out.line(writing(model, &of, "value") + ";"));
    }
    let read = [
        ("World", &fixed("World"), ""),
        ("Stats", &fixed("Stats"), ""),
        ("Public", &schema.public, "?"),
        ("Private", &schema.private, "?"),
        ("Predicted", &schema.predicted, "?"),
    ];
    for (role, shape, nullable) in read {
        let of = Type::never_null(shape);
        let result = model.name(&of) + nullable;
        out.inherit_docs();
        out.line(format!("protected override {result} Read{role}({PACKAGE}.FlatReader reader) =>"));
        out.indented(|out| out.line(reading(model, &of) + ";"));
    }
}
