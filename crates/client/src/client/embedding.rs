//! What only the library for other languages needs of a client.

use zoneweave::{Game, Other};

use super::Client;

#[doc(hidden)]
impl<G: Game> Client<G> {
    /// How many entities `others` gives.
    pub fn count_others(&self) -> usize {
        self.in_game.as_ref().map_or(0, |in_game| in_game.others().visible())
    }

    /// As `others`, with two numbers for each. Its slot is small, and is the same while it is in view. Its
    /// revision grows when its public state changes, and when the slot has a new entity.
    pub fn others_in_slots(&self) -> impl Iterator<Item = (Other<'_, G>, usize, u64)> {
        self.in_game.iter().flat_map(|in_game| in_game.others().iter_slots())
    }
}
