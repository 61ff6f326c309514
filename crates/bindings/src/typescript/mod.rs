//! Bindings for the npm package in this crate's `npm` directory: JavaScript, which a page can load as it is,
//! and its declarations.

mod client;
mod codec;
mod declarations;
mod model;
mod package;

use zoneweave_schema::GameSchema;

use self::model::Model;
use crate::{File, MARK};

pub fn generate(schema: &GameSchema) -> Vec<File> {
    let model = Model::new(schema);
    let file = |name: &str, body: String| File {
        name: name.into(),
        text: format!("// {MARK}\n\nimport * as zoneweave from \"zoneweave\";\n\n{body}"),
    };
    let declarations = client::declaration(&model) + &declarations::all(&model);
    let bindings = [file("bindings.js", client::code(&model)), file("bindings.d.ts", declarations)];
    bindings.into_iter().chain(package::files()).collect()
}
