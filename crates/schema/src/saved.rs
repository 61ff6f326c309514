//! The types that a game saves. No client knows them all, so they are no part of its bindings.

use zoneweave::codec::{Declaration, Shape, Types};
use zoneweave::{Game, State};

/// What the store holds of one game.
#[derive(Clone, Debug)]
pub struct SavedSchema {
    /// What [`Shape::Declared`] indexes.
    pub types: Vec<Declaration>,
    /// For each of `types`, a name that no other has.
    pub names: Vec<String>,
    /// Each saved type, with the name of its role.
    pub roles: [(&'static str, Shape); 5],
}

impl SavedSchema {
    /// Gathers the types of a game.
    pub fn of<G: Game>() -> SavedSchema {
        let mut gathered = Types::with_backend();
        let roles = [
            ("predicted", G::Predicted::shape(&mut gathered)),
            ("public", G::Public::shape(&mut gathered)),
            ("private", G::Private::shape(&mut gathered)),
            ("hidden", G::Hidden::shape(&mut gathered)),
            ("mail", G::Mail::shape(&mut gathered)),
        ];
        let types = gathered.finish();
        SavedSchema { names: crate::names::unique(&types), types, roles }
    }
}
