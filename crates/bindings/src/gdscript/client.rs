//! The game's client node, which adds to `ZoneweaveClient` all that has the game's types.

use heck::ToSnakeCase;
use zoneweave::codec::{Field, Shape, Variant};
use zoneweave_schema::GameSchema;

use super::codec::Codec;
use super::names::Names;
use super::spelling::{Spelling, docs};

pub fn client(names: &Names<'_>, codec: &mut Codec<'_>) -> String {
    let (schema, spelling) = (names.schema, Spelling { names, within: None });
    let events = &schema.types[schema.fixed_types].variants;
    let signals: String = events.iter().map(|event| signal(spelling, event)).collect();
    let emits = events.iter().enumerate().map(|(number, event)| {
        let lines = emit(spelling, codec, event).into_iter().map(|line| format!("\t\t\t{line}\n"));
        format!("\t\t{number}:\n{}", lines.collect::<String>())
    });
    let emits: String = emits.collect();
    format!(
        "class_name {game}Client
extends ZoneweaveClient
## One player's connection to a world of {game}.

{signals}{methods}{lookups}

func _stamp() -> int:
\treturn {stamp}


func _read_public(reader: ZoneweaveReader) -> Variant:
\treturn {read_public}(reader)


func _emit_event(reader: ZoneweaveReader) -> void:
\tmatch reader.get_u32():
{emits}",
        game = names.game,
        methods = methods(spelling, codec),
        lookups = lookups(spelling, codec),
        stamp = schema.stamp().cast_signed(),
        read_public = codec.reader(&schema.public),
    )
}

fn signal_name(event: &Variant) -> String {
    match event.name {
        "Entered" | "Updated" | "Left" => format!("entity_{}", event.name.to_snake_case()),
        "Event" => "event_emitted".into(),
        "Reply" => "replied".into(),
        "Failed" => "command_failed".into(),
        "Answer" => "answered".into(),
        name => name.to_snake_case(),
    }
}

fn signal(spelling: Spelling<'_>, event: &Variant) -> String {
    if event.name == "Disconnected" {
        return String::new();
    }
    let fields = event.fields.iter();
    let fields = fields.map(|field| format!("{}: {}", field.name, spelling.of(&field.shape)));
    let fields = Vec::from_iter(fields).join(", ");
    let parameters = if fields.is_empty() { fields } else { format!("({fields})") };
    format!("{}signal {}{parameters}\n", docs(event.docs, ""), signal_name(event))
}

/// The statements that read an event, emit its signal, and resume the code that awaits it.
fn emit(spelling: Spelling<'_>, codec: &mut Codec<'_>, event: &Variant) -> Vec<String> {
    let (mut lines, mut values) = (Vec::new(), Vec::new());
    for field in &event.fields {
        let (of, read) = (spelling.of(&field.shape), codec.reader(&field.shape));
        lines.push(format!("var the_{}: {of} = {read}(reader)", field.name));
        values.push(format!("the_{}", field.name));
    }
    let (signal, values) = (signal_name(event), values.join(", "));
    let settle = |requests| {
        let error = match &event.fields[1] {
            Field { name: "failure", shape, .. } => {
                format!("str({}.find_key(the_failure)).to_lower()", spelling.of(shape))
            }
            _ => "\"\"".into(),
        };
        format!("_settle({requests}, {signal}, {values}, {error})")
    };
    lines.push(match event.name {
        "Reply" | "Failed" => settle("_commands"),
        "Answer" | "QueryFailed" => settle("_queries"),
        "Disconnected" => format!("_end({values})"),
        _ => format!("{signal}.emit({values})"),
    });
    lines
}

fn methods(spelling: Spelling<'_>, codec: &mut Codec<'_>) -> String {
    let GameSchema { input, command, public, private, predicted, reply, .. } =
        spelling.names.schema;
    format!(
        "

## Sets the input for every tick, until it is replaced.
func set_input(input: {input}) -> bool:
\treturn _send(_native.set_input, {write_input}, input)


## Lays the fields of [param input] that are not zero over the held input, for exactly one tick.
func press(input: {input}) -> bool:
\treturn _send(_native.press, {write_input}, input)


## The public state of an entity in view, the player's own too, or null. Do not change it.
func public_of(id: Vector4i) -> {public}:
\treturn any_public_of(id)


## The player's private state, or null. Do not change it.
func private_state() -> {private}:
\treturn _private_state({read_private})


## The player's predicted state, or null. Do not change it.
func predicted_state() -> {predicted}:
\treturn _predicted_state({read_predicted})


## The public state of a named entity that the client is subscribed to, or null.
func named(entity_name: Zoneweave.Name) -> {public}:
\treturn _named(entity_name)


## Sends a command, which is carried out exactly once and in order. Await it for the reply.
func command(value: {command}) -> {outcome}:
\treturn await _outcome(_command({write_command}, value))


## Asks a named entity something. Await it for the reply.
func query(entity_name: Zoneweave.Name, value: {command}) -> {outcome}:
\treturn await _outcome(_query(entity_name, {write_command}, value))


func _outcome(request: ZoneweaveRequest) -> {outcome}:
\tif request.error.is_empty():
\t\tawait request.settled
\tvar reply: {reply} = request.reply
\treturn {outcome}.new(reply, request.error)
",
        write_input = codec.writer(input),
        write_command = codec.writer(command),
        read_private = codec.reader(private),
        read_predicted = codec.reader(predicted),
        input = spelling.of(input),
        command = spelling.of(command),
        public = spelling.or_null(public),
        private = spelling.or_null(private),
        predicted = spelling.or_null(predicted),
        reply = spelling.or_null(reply),
        outcome = format_args!("{}.{}", spelling.names.game, spelling.names.outcome.short),
    )
}

fn lookups(spelling: Spelling<'_>, codec: &mut Codec<'_>) -> String {
    let mut text = String::new();
    for (index, lookup) in spelling.names.schema.lookups.iter().enumerate() {
        let (parameter, argument) = match &lookup.argument {
            Shape::Unit => (String::new(), "null"),
            shape => (format!("argument: {}", spelling.of(shape)), "argument"),
        };
        text += &format!(
            "

## Calls the game's lookup. It gives [code]{of}[/code], or null until the map is loaded.
func lookup_{name}({parameter}) -> {result}:
\treturn _lookup({index}, {write}, {argument}, {read})
",
            name = lookup.name,
            of = spelling.of(&lookup.result),
            result = spelling.or_null(&lookup.result),
            write = codec.writer(&lookup.argument),
            read = codec.reader(&lookup.result),
        );
    }
    text
}
