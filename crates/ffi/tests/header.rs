//! The header declares what the Rust exports.

use std::collections::BTreeSet;
use std::mem::offset_of;

use zoneweave_embed::{Entity, Frame, Id, Phase};

const HEADER: &str = include_str!("../../bindings/src/c/zoneweave.h");

/// The header without its comments, and with single spaces.
fn declarations() -> String {
    let code = HEADER.split("/*").map(|part| part.split_once("*/").map_or(part, |(_, code)| code));
    code.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ")
}

/// How C declares a name of a Rust type.
fn in_c(name: &str, rust: &str) -> String {
    if let Some(target) = rust.strip_prefix("*const ") {
        return format!("const {}", in_c(&format!("*{name}"), target));
    }
    if let Some(target) = rust.strip_prefix("*mut ") {
        return in_c(&format!("*{name}"), target);
    }
    let c = match (rust, name) {
        ("Handle", _) | ("u64", "*client") => "zw_client",
        ("Status", _) | ("i32", "zw_open") => "zw_status",
        ("u8", _) => "uint8_t",
        ("u32", _) => "uint32_t",
        ("u64", _) => "uint64_t",
        ("i32", _) => "int32_t",
        ("usize", _) => "size_t",
        ("c_char", _) => "char",
        ("Frame", _) => "zw_frame",
        ("Entity", _) => "zw_entity",
        _ => panic!("no C type is known for `{rust}`"),
    };
    format!("{c} {name}")
}

#[test]
fn the_functions_are_the_same() {
    let source = concat!(include_str!("../src/lib.rs"), include_str!("../src/functions.rs"));
    let prototype = |function: &str| {
        let (name, rest) = function.split_once('(').unwrap();
        let (parameters, rest) = rest.split_once(") -> ").unwrap();
        let parameters = parameters.split(',').filter_map(|each| each.trim().split_once(": "));
        let parameters: Vec<_> = parameters.map(|(name, rust)| in_c(name, rust)).collect();
        format!("{}({})", in_c(name, rest.split_once(" {").unwrap().0), parameters.join(", "))
    };
    let exported: BTreeSet<_> = source.split("extern \"C\" fn ").skip(1).map(prototype).collect();
    let declared = declarations();
    let declared = declared.split("; ").filter(|each| each.contains('(')).map(String::from);
    assert_eq!(declared.collect::<BTreeSet<_>>(), exported);
}

#[test]
fn the_numbers_are_the_same() {
    let statuses = include_str!("../src/status.rs").lines();
    let statuses = statuses.filter_map(|line| line.strip_prefix("pub const ")?.strip_suffix(';'));
    let statuses: Vec<_> = statuses.map(|line| line.replace(": Status", "")).collect();
    let phases = [Phase::Connecting, Phase::Playing, Phase::Reconnecting, Phase::Disconnected];
    let phases = phases.map(|phase| format!("ZW_{phase:?} = {}", phase as u32).to_uppercase());
    for values in [statuses.join(", "), phases.join(", ")] {
        assert!(declarations().contains(&format!("enum {{ {values} }};")), "{values}");
    }
}

/// Requires that a struct's fields have these C types, and follow each other with no padding.
macro_rules! assert_layout {
    ($rust:ty as $name:ident { $($c:ident $field:ident $([$len:literal])?;)* }) => {
        let size = |c| match c {
            "uint64_t" => 8,
            "zw_id" => size_of::<Id>(),
            "zw_entity" => size_of::<Entity>(),
            _ => 4,
        };
        let (mut text, mut offset) = (format!("struct {} {{", stringify!($name)), 0);
        $(
            assert_eq!(offset_of!($rust, $field), offset, stringify!($field));
            offset += size(stringify!($c)) $(* $len)?;
            text += concat!(" ", stringify!($c), " ", stringify!($field), $("[", $len, "]",)? ";");
        )*
        assert_eq!(size_of::<$rust>(), offset);
        assert!(declarations().contains(&(text + " }")), stringify!($name));
    };
}

#[test]
fn the_structs_are_the_same() {
    assert_layout!(Id as zw_id { uint64_t high; uint64_t low; });
    assert_layout!(Entity as zw_entity {
        zw_id id; int32_t pos[3]; int32_t vel[3]; uint32_t slot; uint32_t revision;
        zw_id carrier; int32_t local_pos[3]; uint32_t yaw;
    });
    assert_layout!(Frame as zw_frame {
        zw_entity me; uint32_t phase; uint32_t queue_place; uint32_t others; uint32_t events;
        uint32_t private_revision; uint32_t predicted_revision; uint32_t world_revision; uint32_t reserved;
    });
}
