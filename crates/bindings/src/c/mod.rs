//! Generates C99 that is C++ too: plain structs and tagged unions, and a typed function for each call.

mod calls;
mod codecs;
mod declarations;
mod model;

use zoneweave_schema::GameSchema;

use self::model::Model;
use crate::{File, MARK};

pub fn generate(schema: &GameSchema) -> Vec<File> {
    let mut model = Model::new(schema);
    let calls = calls::all(schema, &mut model);
    model.break_cycles();
    let (prefix, guard) = (&model.prefix, model.prefix.to_uppercase());
    let (types, stamp) = (declarations::all(&model), schema.stamp());
    let prototypes: String = calls.iter().map(|call| call.prototype(&model)).collect();
    let header = format!(
        r#"#ifndef {guard}_BINDINGS_H
#define {guard}_BINDINGS_H

#include "zoneweave_values.h"

#ifdef __cplusplus
extern "C" {{
#endif

/** The library refuses bindings with another stamp than its own. */
#define {guard}_STAMP UINT64_C({stamp:#018x})
{types}
/** Makes a client that has yet to connect. Free it with zw_free. */
zw_status {prefix}_open(zw_client *client);
{prototypes}
#ifdef __cplusplus
}}
#endif

#endif
"#
    );
    let written = calls.iter().flat_map(|call| call.written());
    let codecs = codecs::all(&model, written, calls.iter().filter_map(|call| call.read()));
    let bodies: String = calls.iter().map(|call| call.definition(&model)).collect();
    let source = format!(
        r#"#include "{prefix}_bindings.h"

#include "zoneweave_flat.h"
{codecs}
zw_status {prefix}_open(zw_client *client) {{
    return zw_open({guard}_STAMP, client);
}}
{bodies}"#
    );
    let file =
        |name: &str, text: &str| File { name: name.into(), text: format!("/* {MARK} */\n{text}") };
    vec![
        file("zoneweave.h", include_str!("zoneweave.h")),
        file("zoneweave_values.h", include_str!("zoneweave_values.h")),
        file("zoneweave_flat.h", include_str!("zoneweave_flat.h")),
        file(&format!("{prefix}_bindings.h"), &header),
        file(&format!("{prefix}_bindings.c"), &source),
    ]
}

/// A doc comment, with nothing in it that would end it or start a trigraph.
fn comment(docs: &str, indent: &str) -> String {
    if docs.is_empty() {
        return String::new();
    }
    let docs = docs.replace("*/", "* /").replace("/*", "/ *").replace("??/", "?? /");
    let lines: Vec<_> = docs.lines().map(|line| format!(" {line}").trim_end().to_owned()).collect();
    format!("{indent}/**{} */\n", lines.join(&format!("\n{indent} * ")).replace("* \n", "*\n"))
}
