//! Generates C# 9 for the package in `engines/csharp`, which has Zoneweave's own types already.
//!
//! Every type is named from `global::`, so that no name in a game can hide another.

mod client;
mod codec;
mod declarations;
mod model;
mod names;
#[cfg(test)]
mod tests;
mod text;

use zoneweave_schema::GameSchema;

use self::model::Model;
use self::text::Text;
use crate::File;

pub fn generate(schema: &GameSchema) -> Vec<File> {
    let model = &Model::new(schema);
    let file = |name: &str, write: fn(&Model, &mut Text)| File {
        name: format!("{name}.g.cs"),
        text: Text::file(&model.namespace, |out| write(model, out)),
    };
    vec![
        file("Client", client::write),
        file("Codec", codec::write),
        file("Types", declarations::write_games),
    ]
}
