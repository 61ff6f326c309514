//! The schema as JSON, for a studio's own tools.

use serde_json::{Map, Value, json};
use zoneweave::codec::{Declaration, Shape, Sort, Variant};
use zoneweave_schema::GameSchema;

/// What the `schema` command prints. Hashes are hexadecimal text, as JSON's numbers lack 64 bits.
pub fn json(schema: &GameSchema, fingerprint: u64) -> Value {
    let types = schema.types.iter().zip(&schema.names);
    let types = types.map(|(declared, name)| (name.clone(), declaration(schema, declared)));
    let roles = schema.roles().map(|(role, of)| (role.to_owned(), shape(schema, of)));
    let lookups = schema.lookups.iter().map(|lookup| {
        let (argument, result) = (shape(schema, &lookup.argument), shape(schema, &lookup.result));
        json!({ "name": lookup.name, "argument": argument, "result": result })
    });
    json!({
        "game": schema.game,
        "client_version": schema.client_version,
        "fingerprint": format!("{fingerprint:016x}"),
        "stamp": format!("{:016x}", schema.stamp()),
        "roles": Map::from_iter(roles),
        "lookups": Vec::from_iter(lookups),
        "types": Map::from_iter(types),
    })
}

fn declaration(schema: &GameSchema, declaration: &Declaration) -> Value {
    let fields = |variant: &Variant| -> Value {
        let fields = variant.fields.iter();
        fields
            .map(|field| json!({ "name": field.name, "type": shape(schema, &field.shape) }))
            .collect()
    };
    let variant = |variant: &Variant| json!({ "name": variant.name, "fields": fields(variant) });
    match declaration.sort {
        Sort::Struct => json!({ "kind": "struct", "fields": fields(&declaration.variants[0]) }),
        Sort::Tuple => json!({ "kind": "tuple", "fields": fields(&declaration.variants[0]) }),
        Sort::Enum => {
            json!({ "kind": "enum", "variants": Vec::from_iter(declaration.variants.iter().map(variant)) })
        }
    }
}

fn shape(schema: &GameSchema, of: &Shape) -> Value {
    match of {
        Shape::List(item) => json!({ "list": shape(schema, item) }),
        Shape::Set(item) => json!({ "set": shape(schema, item) }),
        Shape::Array(item, len) => json!({ "array": shape(schema, item), "length": len }),
        Shape::Map(key, value) => json!({ "map": shape(schema, value), "key": shape(schema, key) }),
        Shape::Option(value) => json!({ "option": shape(schema, value) }),
        Shape::Declared(index) => json!({ "type": schema.names[*index] }),
        Shape::EntityId => "entity_id".into(),
        scalar => schema.name_of(scalar).to_lowercase().into(),
    }
}
