//! What the engine and the client lend to a [`Scene`](crate::Scene), and what counts as a solid.

use super::Found;
use crate::{Deck, EntityId, Game, Other, Vec3};

/// A scene has the solids that extend to within this distance of the player.
pub const SOLID_MARGIN_MM: i32 = 8000;
/// With the margin, a solid of this extent is still within the default view radius.
const MAX_SOLID_MM: i32 = 64_000;

/// The entities other than the player, at the time of one scene.
pub trait SolidView<G: Game> {
    /// The entity that the player rides.
    fn carrier(&self, id: EntityId) -> Option<Other<'_, G>>;

    /// Adds at least the solids that extend to within [`SOLID_MARGIN_MM`] of `center`, in any order.
    fn candidates<'a>(&'a self, center: Vec3, found: &mut Found<'a, G>);
}

/// How far an entity extends from its position, if it is a solid or a carrier.
#[inline]
pub fn solid_extent_mm<G: Game>(game: &G, public: &G::Public, deck: Option<Deck>) -> Option<i32> {
    let solid_mm = game.solid_mm(public).map(|solid_mm| solid_mm.clamp(0, MAX_SOLID_MM));
    solid_mm.max(deck.map(|deck| deck.radius_mm))
}
