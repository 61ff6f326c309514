//! A release of a game, read back from what `schema` printed. Studios commit those files, so every format
//! must stay readable.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::RangeInclusive;

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};

/// A file with no `format` has only the newest client version, and no saved types.
pub const FORMAT: u32 = 1;

#[derive(Debug, Deserialize)]
pub struct Release {
    pub game: String,
    pub client_version: u32,
    #[serde(default)]
    pub content_version: u32,
    fingerprint: String,
    #[serde(default)]
    older_fingerprints: BTreeMap<String, String>,
    #[serde(flatten)]
    pub client: Tree,
    pub saved: Option<Saved>,
    pub map: Option<Map>,
}

#[derive(Debug, Deserialize)]
pub struct Saved {
    pub version: u32,
    pub size: u32,
    pub named_kinds: Vec<String>,
    #[serde(flatten)]
    pub tree: Tree,
}

/// A world, and the hash of its map.
#[derive(Debug, Deserialize, Serialize)]
pub struct Map {
    pub seed: u64,
    pub zones: [u32; 2],
    pub zone_size: u32,
    pub tick_rate: u32,
    pub hash: String,
}

#[derive(Debug, Deserialize)]
pub struct Tree {
    pub roles: BTreeMap<String, Type>,
    pub types: BTreeMap<String, Declared>,
}

#[derive(Debug, Deserialize, PartialEq)]
#[serde(untagged)]
pub enum Type {
    Scalar(String),
    List { list: Box<Type> },
    Set { set: Box<Type> },
    Array { array: Box<Type>, length: usize },
    Map { map: Box<Type>, key: Box<Type> },
    Option { option: Box<Type> },
    Declared { r#type: String },
}

#[derive(Debug, Deserialize)]
pub struct Declared {
    pub kind: String,
    #[serde(default)]
    variants: Vec<Variant>,
    #[serde(flatten)]
    body: Variant,
}

/// A variant, or the body of a struct or a tuple.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Variant {
    #[serde(flatten)]
    pub member: Member,
    pub fields: Vec<Field>,
    pub removed: Vec<String>,
    pub stand_in: bool,
}

#[derive(Debug, Deserialize)]
pub struct Field {
    #[serde(flatten)]
    pub member: Member,
    pub r#type: Type,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Member {
    pub name: String,
    saved_name: Option<String>,
    since: Option<u32>,
    until: Option<u32>,
    backend: bool,
}

impl Release {
    pub fn parse(file: &[u8]) -> Result<Release> {
        #[derive(Deserialize)]
        struct Header {
            format: Option<u32>,
        }
        if let [0xff, 0xfe, ..] | [0xfe, 0xff, ..] = file {
            bail!("it is in UTF-16, as Windows PowerShell writes it; save it as UTF-8");
        }
        let file = file.strip_prefix("\u{feff}".as_bytes()).unwrap_or(file);
        let format = serde_json::from_slice::<Header>(file)?.format.unwrap_or(0);
        ensure!(format <= FORMAT, "it has format {format}, and this build reads up to {FORMAT}");
        Ok(serde_json::from_slice(file)?)
    }

    /// The client versions that it speaks.
    pub fn versions(&self) -> RangeInclusive<u32> {
        let older = self.older_fingerprints.len() as u32;
        self.client_version.saturating_sub(older)..=self.client_version
    }

    pub fn fingerprint(&self, version: u32) -> Option<&String> {
        let own = (version == self.client_version).then_some(&self.fingerprint);
        own.or(self.older_fingerprints.get(&version.to_string()))
    }
}

impl Tree {
    /// `None` for a type that is not declared, and for a name that a damaged file lacks.
    pub fn declared<'a>(&'a self, of: &'a Type) -> Option<(&'a str, &'a Declared)> {
        let Type::Declared { r#type: name } = of else { return None };
        Some((name, self.types.get(name)?))
    }
}

impl Declared {
    /// A struct or a tuple has one, with no name.
    pub fn variants(&self) -> &[Variant] {
        if self.kind == "enum" { &self.variants } else { std::slice::from_ref(&self.body) }
    }
}

impl Variant {
    /// How Rust names it, as in `Item::Sword`.
    pub fn path(&self, owner: &str) -> String {
        match self.member.name.as_str() {
            "" => owner.to_owned(),
            name => format!("{owner}::{name}"),
        }
    }
}

impl Member {
    pub fn saved_name(&self) -> &str {
        self.saved_name.as_deref().unwrap_or(&self.name)
    }

    pub fn is_in(&self, version: u32) -> bool {
        !self.backend
            && self.since.is_none_or(|since| since <= version)
            && self.until.is_none_or(|until| version < until)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Type::Scalar(name) | Type::Declared { r#type: name } => f.write_str(name),
            Type::List { list } => write!(f, "Vec<{list}>"),
            Type::Set { set } => write!(f, "BTreeSet<{set}>"),
            Type::Array { array, length } => write!(f, "[{array}; {length}]"),
            Type::Map { map, key } => write!(f, "BTreeMap<{key}, {map}>"),
            Type::Option { option } => write!(f, "Option<{option}>"),
        }
    }
}
