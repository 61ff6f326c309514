//! Writes the `Client` class, which gives the package's `GameClient` the types and codecs of one game.

use zoneweave::codec::Shape;

use super::codec::Codec;
use super::declarations::type_of;
use super::model::Model;

pub fn declaration(model: &Model) -> String {
    let schema = model.schema;
    let input = type_of(model, &schema.input);
    let partial_input = match model.has_named_fields(&schema.input) {
        true => format!("{}<{input}>", model.global("Partial")),
        false => input,
    };
    let mut roles = String::new();
    for (role, shape) in schema.roles() {
        roles += &format!("  {role}: {};\n", type_of(model, shape));
    }
    let mut lookups = String::new();
    for (name, lookup) in model.lookup_names().iter().zip(&schema.lookups) {
        let argument = match &lookup.argument {
            Shape::Unit => String::new(),
            shape => format!("argument: {}", type_of(model, shape)),
        };
        let result = type_of(model, &lookup.result);
        lookups += &format!("    {name}({argument}): {result} | undefined;\n");
    }
    let lookups = if lookups.is_empty() { "object".into() } else { format!("{{\n{lookups}  }}") };
    let promise = model.global("Promise");
    format!(
        "\
/** One player's connection to a world. */
export class Client extends zoneweave.GameClient<ClientTypes> {{
  /** Makes a client from the game's wasm: its URL, its bytes, or a module that is already compiled. */
  static load(wasm: zoneweave.WasmSource): {promise}<Client>;
}}

/** The game's types, by their roles. */
export interface ClientTypes {{
{roles}  partialInput: {partial_input};
  clientEvent: ClientEvent;
  world: World;
  stats: Stats;
  lookups: {lookups};
}}
"
    )
}

pub fn code(model: &Model) -> String {
    let schema = model.schema;
    let mut codec = Codec::new(model);
    let [world, stats, name, options] =
        ["World", "Stats", "Name", "Options"].map(|name| model.fixed(name));
    let mut game = format!("  inputHasFields: {},\n", model.has_named_fields(&schema.input));
    for (role, shape) in [
        ("Input", &schema.input),
        ("Predicted", &schema.predicted),
        ("Public", &schema.public),
        ("Private", &schema.private),
        ("ClientEvent", &schema.client_event),
        ("World", &world),
        ("Stats", &stats),
    ] {
        game += &format!("  read{role}: (r) => {},\n", codec.read(shape));
    }
    for (role, shape) in [
        ("Input", &schema.input),
        ("Command", &schema.command),
        ("Name", &name),
        ("Options", &options),
    ] {
        game += &format!("  write{role}: (w, value) => {},\n", codec.write(shape, "w", "value"));
    }
    let mut lookups = String::new();
    for (index, (name, lookup)) in model.lookup_names().iter().zip(&schema.lookups).enumerate() {
        let (parameter, value) =
            if lookup.argument == Shape::Unit { ("", "null") } else { ("argument", "argument") };
        let (write, read) = (codec.write(&lookup.argument, "w", value), codec.read(&lookup.result));
        lookups += &format!(
            "    {name}: ({parameter}) => call({index}, (w) => {write}, (r) => {read}),\n"
        );
    }
    let lookups = if lookups.is_empty() {
        "() => ({})".into()
    } else {
        format!("(call) => ({{\n{lookups}  }})")
    };
    let (stamp, functions) = (schema.stamp(), codec.functions());
    format!(
        "\
/** @import * as T from \"./bindings.js\" */

/** @extends {{zoneweave.GameClient<T.ClientTypes>}} */
export class Client extends zoneweave.GameClient {{
  /**
   * @param {{zoneweave.WasmSource}} wasm
   * @returns {{Promise<Client>}}
   */
  static async load(wasm) {{
    return new Client(await zoneweave.Library.load(wasm, {stamp:#018x}n), GAME);
  }}
}}

/** @type {{zoneweave.Game<T.ClientTypes>}} */
const GAME = {{
{game}  lookups: {lookups},
}};
{functions}"
    )
}
