//! The names of entities that have no position, and the addresses of mail.

use std::fmt;

use sha2::{Digest, Sha256};

use crate::{EntityId, PlayerId, State};
#[cfg(doc)]
use crate::{Game, Zone};

/// Names an entity that has no position, such as a guild: one of [`Game::NAMED_KINDS`], and a key.
///
/// A key is any text of 1 to 256 bytes, and is compared exactly. If "Ann" and "ann" are to be one entity,
/// fold the key before you make the name. Any other kind or key names nobody.
#[derive(State, Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[doc(alias("grain", "virtual actor", "base entity"))]
pub struct Name {
    kind: String,
    key: String,
}

impl Name {
    /// The length of the longest key.
    pub const MAX_KEY_BYTES: usize = 256;

    /// From its parts.
    pub fn new(kind: impl Into<String>, key: impl Into<String>) -> Name {
        Name { kind: kind.into(), key: key.into() }
    }

    /// What sort of entity it names.
    pub fn kind(&self) -> &str {
        &self.kind
    }

    /// Which one of that kind it names.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// The entity's id, which is the same in every world. Mail to the id reaches the entity only if it
    /// exists, whereas mail to the name [makes it](Game::create_named).
    pub fn id(&self) -> EntityId {
        // Players choose keys, so the hash must resist collisions. Stored worlds rely on it never changing.
        let hash = Sha256::new()
            .chain_update((self.kind.len() as u64).to_be_bytes())
            .chain_update(&self.kind)
            .chain_update(&self.key)
            .finalize();
        EntityId::of_name_hash(u128::from_be_bytes(*hash.first_chunk().expect("it has 32 bytes")))
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind, self.key)
    }
}

/// Whom [`Zone::post`] and [`Zone::tell_far`] are for. Give them an [`EntityId`], a [`PlayerId`] or a [`Name`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    pub(crate) id: EntityId,
    pub(crate) name: Option<Name>,
}

impl From<EntityId> for Address {
    fn from(id: EntityId) -> Address {
        Address { id, name: None }
    }
}

impl From<PlayerId> for Address {
    fn from(player: PlayerId) -> Address {
        EntityId::from(player).into()
    }
}

impl From<Name> for Address {
    fn from(name: Name) -> Address {
        Address { id: name.id(), name: Some(name) }
    }
}

impl From<&Name> for Address {
    fn from(name: &Name) -> Address {
        name.clone().into()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn the_id_of_a_name_never_changes() {
        assert_eq!(
            Name::new("guild", "Ann").id().to_string(),
            "e4288831128.4266752019.15013920293969109772"
        );
    }

    #[test]
    fn names_that_look_alike_have_different_ids() {
        let names =
            [("a", "b/c"), ("a/b", "c"), ("ab", "c"), ("a", "bc"), ("a", "Bc"), ("a", "bc ")];
        let ids = BTreeSet::from_iter(names.map(|(kind, key)| Name::new(kind, key).id()));
        assert_eq!(ids.len(), names.len());
        assert!(ids.iter().all(|id| id.is_named() && id.player().is_none()));
    }
}
