//! The schema as JSON, for a studio's own tools and for `schema --check`.

use serde_json::{Map, Value, json};
use zoneweave::codec::{Declaration, Field, Shape, Sort, Variant, VersionRange};
use zoneweave_schema::{GameSchema, SavedSchema};

/// The types that a client meets. The stamp is hexadecimal text, as JSON's numbers lack 64 bits.
pub fn json(schema: &GameSchema) -> Value {
    let names = &schema.names;
    let roles = schema.roles().map(|(role, of)| (role.to_owned(), shape(names, of)));
    let lookups = schema.lookups.iter().map(|lookup| {
        let (argument, result) = (shape(names, &lookup.argument), shape(names, &lookup.result));
        json!({ "name": lookup.name, "argument": argument, "result": result })
    });
    json!({
        "game": schema.game,
        "client_version": schema.client_version,
        "stamp": format!("{:016x}", schema.stamp()),
        "roles": Map::from_iter(roles),
        "lookups": Vec::from_iter(lookups),
        "types": types(names, &schema.types),
    })
}

/// The types that the store holds.
pub fn saved_json(SavedSchema { types: declared, names, roles }: &SavedSchema) -> Value {
    let roles = roles.iter().map(|(role, of)| (role.to_string(), shape(names, of)));
    json!({ "roles": Map::from_iter(roles), "types": types(names, declared) })
}

fn types(names: &[String], types: &[Declaration]) -> Value {
    names.iter().zip(types).map(|(name, one)| (name, declaration(names, one))).collect()
}

fn declaration(names: &[String], declaration: &Declaration) -> Value {
    let field = |Field { name, saved_name, versions, shape: of, .. }: &Field| {
        member(json!({ "type": shape(names, of) }), name, saved_name, *versions)
    };
    let body = |variant: &Variant| {
        let mut body = json!({ "fields": Vec::from_iter(variant.fields.iter().map(field)) });
        if !variant.removed.is_empty() {
            body["removed"] = variant.removed.into();
        }
        if variant.has_stand_in {
            body["stand_in"] = true.into();
        }
        body
    };
    let variant = |one: &Variant| member(body(one), one.name, one.saved_name, one.versions);
    let (kind, mut object) = match declaration.sort {
        Sort::Struct => ("struct", body(&declaration.variants[0])),
        Sort::Tuple => ("tuple", body(&declaration.variants[0])),
        Sort::Enum => (
            "enum",
            json!({ "variants": Vec::from_iter(declaration.variants.iter().map(variant)) }),
        ),
    };
    object["kind"] = kind.into();
    object
}

/// Adds what a field and a variant both have. Attributes that are not set are left out.
fn member(mut object: Value, name: &str, saved_name: &str, versions: VersionRange) -> Value {
    object["name"] = name.into();
    if saved_name != name {
        object["saved_name"] = saved_name.into();
    }
    if versions.since != VersionRange::ALWAYS.since && versions != VersionRange::BACKEND {
        object["since"] = versions.since.into();
    }
    if versions.until != VersionRange::ALWAYS.until {
        object["until"] = versions.until.into();
    }
    object
}

fn shape(names: &[String], of: &Shape) -> Value {
    match of {
        Shape::List(item) => json!({ "list": shape(names, item) }),
        Shape::Set(item) => json!({ "set": shape(names, item) }),
        Shape::Array(item, len) => json!({ "array": shape(names, item), "length": len }),
        Shape::Map(key, value) => json!({ "map": shape(names, value), "key": shape(names, key) }),
        Shape::Option(value) => json!({ "option": shape(names, value) }),
        Shape::Declared(index) => json!({ "type": names[*index] }),
        Shape::Int { bits, is_signed } => {
            format!("{}{bits}", if *is_signed { 'i' } else { 'u' }).into()
        }
        Shape::EntityId => "entity_id".into(),
        Shape::Unit => "unit".into(),
        Shape::Bool => "bool".into(),
        Shape::Char => "char".into(),
        Shape::Text => "string".into(),
    }
}
