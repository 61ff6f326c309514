//! From how far clients see a replica. Views, ghost feeds and commits all go by this.

use zoneweave::Game;
use zoneweave::internal::{SOLID_MARGIN_MM, solid_extent_mm};

use crate::{PublicWorld, Slot};

/// A replica's sight range, within the game's limits. A rider's is no longer than its carrier's.
/// It calls the game, so run it under [`PublicWorld::watch`].
#[inline]
pub fn sight_mm<G: Game>(
    game: &G,
    public_world: &PublicWorld<G::Public>,
    slot: Slot,
    view_radius_mm: i32,
) -> i32 {
    let of = |slot: Slot| {
        let latest = public_world[slot].history.latest();
        let Some(sight_mm) = game.sight_mm(latest.state) else { return view_radius_mm };
        // A client must have a solid before its player can meet it.
        let least_mm = solid_extent_mm(game, latest.state, latest.body.frame.deck())
            .map_or(0, |extent_mm| (extent_mm + SOLID_MARGIN_MM).min(view_radius_mm));
        sight_mm.max(least_mm).min(view_radius_mm.max(G::SIGHT_MM))
    };
    public_world.carrier_of(slot).map_or(i32::MAX, of).min(of(slot))
}
