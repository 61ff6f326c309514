//! Gives each declared type a name of its own, as other languages have no modules or generics to match Rust's.

use std::collections::BTreeSet;

use heck::ToUpperCamelCase;
use zoneweave::codec::{Declaration, Shape};

/// A type's name is followed by those of its arguments, as in `ResultU8Refusal`. If an earlier type has that
/// name, the type's module goes before it, and if need be a number after it.
pub fn unique(types: &[Declaration]) -> Vec<String> {
    let mut taken = BTreeSet::from(["entityid".to_owned()]);
    let name = |(index, declaration): (usize, &Declaration)| {
        let plain = plain(types, index);
        let module = declaration.module.rsplit("::").next().unwrap_or_default();
        let qualified = module.to_upper_camel_case() + &plain;
        let numbered = (2..).map(|number| format!("{qualified}{number}"));
        let mut choices = [plain, qualified.clone()].into_iter().chain(numbered);
        choices.find(|name| taken.insert(name.to_lowercase())).expect("the numbers do not end")
    };
    types.iter().enumerate().map(name).collect()
}

fn plain(types: &[Declaration], index: usize) -> String {
    let Declaration { name, arguments, .. } = &types[index];
    let arguments = arguments.iter().map(|shape| of_shape(shape, &mut |index| plain(types, index)));
    name.to_upper_camel_case() + &arguments.collect::<String>()
}

pub fn of_shape(shape: &Shape, declared: &mut dyn FnMut(usize) -> String) -> String {
    match shape {
        Shape::Unit => "Unit".into(),
        Shape::Bool => "Bool".into(),
        Shape::Char => "Char".into(),
        Shape::Int { bits, is_signed } => format!("{}{bits}", if *is_signed { 'I' } else { 'U' }),
        Shape::Text => "String".into(),
        Shape::EntityId => "EntityId".into(),
        Shape::List(item) => format!("List{}", of_shape(item, declared)),
        Shape::Set(item) => format!("Set{}", of_shape(item, declared)),
        Shape::Array(item, len) => format!("Array{len}{}", of_shape(item, declared)),
        Shape::Map(key, value) => {
            format!("Map{}{}", of_shape(key, declared), of_shape(value, declared))
        }
        Shape::Option(value) => format!("Option{}", of_shape(value, declared)),
        Shape::Declared(index) => declared(*index),
    }
}
