//! Fingerprints the layout of types, so that two builds can tell whether they encode them alike.

use std::any::TypeId;

use super::{ClientVersion, VersionRange};

/// The description of some types, as it is being gathered.
#[derive(Debug, Default)]
pub struct Schema {
    text: String,
    open: Vec<TypeId>,
    recursive: bool,
    version: ClientVersion,
    has_left_out: bool,
}

impl Schema {
    /// Describes types as this client version has them.
    pub fn at(version: ClientVersion) -> Schema {
        Schema { version, ..Schema::default() }
    }

    /// Whether a field or a variant is to be described.
    pub fn includes(&mut self, range: VersionRange) -> bool {
        self.has_left_out |= !range.has(self.version);
        range.has(self.version)
    }

    /// Whether the version has every field and variant of what was added.
    pub fn is_whole(&self) -> bool {
        !self.has_left_out
    }

    /// Adds a name.
    pub fn word(&mut self, word: &str) {
        self.text.push_str(word);
        self.text.push(' ');
    }

    /// Adds a struct or an enum. A recursive type is described once.
    pub fn compound<T: 'static>(&mut self, describe: fn(&mut Schema)) {
        self.compound_of(TypeId::of::<T>(), describe);
    }

    fn compound_of(&mut self, id: TypeId, describe: fn(&mut Schema)) {
        if let Some(level) = self.open.iter().position(|open| *open == id) {
            self.recursive = true;
            return self.word(&format!("^{level}"));
        }
        self.open.push(id);
        self.word("{");
        describe(self);
        self.word("}");
        self.open.pop();
    }

    /// Whether any of the types holds itself, so that its values can nest to any depth.
    pub fn is_recursive(&self) -> bool {
        self.recursive
    }

    /// Grows with each name that is added, and with the width of each integer and array.
    pub fn size(&self) -> usize {
        let width = |word: &str| {
            let digits = word.strip_prefix("array").or(word.strip_prefix(['u', 'i']))?;
            digits.parse::<u16>().ok()
        };
        self.text.split(' ').map(|word| 1 + usize::from(width(word).unwrap_or(0))).sum()
    }

    /// The hash of all that was added.
    pub fn fingerprint(&self) -> u64 {
        xxhash_rust::xxh3::xxh3_64(self.text.as_bytes())
    }
}

#[cfg(test)]
mod tests {
    use super::Schema;
    use crate::State;

    fn size<T: State>() -> usize {
        let mut schema = Schema::default();
        T::describe(&mut schema);
        schema.size()
    }

    #[test]
    fn a_type_that_can_hold_more_is_larger() {
        assert!(size::<u8>() < size::<i16>() && size::<i16>() < size::<u64>());
        assert!(size::<[bool; 4]>() < size::<[bool; 8]>());
    }
}
