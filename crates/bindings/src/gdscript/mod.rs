//! Typed GDScript for Godot 4. The add-on is written with it, so that the two are always of one version.

mod client;
mod codec;
mod names;
mod spelling;
mod types;

use heck::ToSnakeCase;
use zoneweave::codec::Shape;
use zoneweave_schema::GameSchema;

use self::codec::Codec;
pub use self::names::game_class;
use self::names::{FIXED, Names};
use self::types::TypesFile;
use crate::{File, MARK};

macro_rules! add_on {
    ($($name:literal),*) => {
        [$(($name, include_str!(concat!("../../godot/", $name)))),*]
    };
}

const ADD_ON: [(&str, &str); 8] = add_on![
    "client.gd",
    "content.gd",
    "dev.gd",
    "id.gd",
    "reader.gd",
    "space.gd",
    "spawner.gd",
    "writer.gd"
];

/// The rules of `gdlint` about sizes and names, which the game's types decide.
const UNLINTED: &str = "max-line-length,max-file-lines,max-public-methods,max-returns,\
    function-arguments-number,function-name,function-argument-name,class-variable-name,\
    constant-name,enum-element-name";

pub fn generate(schema: &GameSchema) -> Vec<File> {
    let names = Names::new(schema);
    let (game, fixed) = (&names.game, schema.fixed_types);

    let mut fixed_codec = Codec::new(&names, FIXED);
    fixed_codec.writer(&Shape::Text);
    for index in 0..fixed {
        fixed_codec.reader(&Shape::Declared(index));
    }
    let fixed_types = TypesFile::of(&names, FIXED, 0..fixed);
    let mut codec = Codec::new(&names, game);
    let client = client::client(&names, &mut codec);
    let types = TypesFile::of(&names, game, fixed + 1..schema.types.len()).with_outcome(&names);

    let generated = [
        (FIXED.to_owned(), fixed_types.finish(FIXED, "The types that are the same in every game.")),
        (format!("{FIXED}Codec"), fixed_codec.finish()),
        (game.clone(), types.finish(game, "The game's types.")),
        (format!("{game}Codec"), codec.finish()),
        (format!("{game}Client"), client),
    ];
    // `gdlint` reports a class's size at line 1, and so has to be told there.
    let header = format!("# {MARK} # gdlint: disable={UNLINTED}\n");
    let generated = generated.map(|(class, text)| File {
        name: format!("{}.gd", class.to_snake_case()),
        text: header.clone() + &text,
    });
    // A checkout on Windows may have CRLF.
    let add_on = ADD_ON.map(|(name, text)| File {
        name: name.to_owned(),
        text: header.clone() + &text.replace('\r', ""),
    });
    generated.into_iter().chain(add_on).collect()
}
