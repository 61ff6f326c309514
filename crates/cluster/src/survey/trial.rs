//! Fills a zone in memory alone, to see whether it has anything to do with no player near.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use zoneweave::{Entity, Game, Vec3, ZoneId};
use zoneweave_engine::SiteHook;

use crate::WorldSpec;
use crate::audit::scratch_world;

/// Those of some zones that must be loaded, though they never have been. A zone whose hooks panic is among
/// them, so that its node reports the panic as it does any other.
pub fn active_zones<G: Game>(game: &Arc<G>, spec: &WorldSpec, zones: &[ZoneId]) -> Vec<ZoneId> {
    let is_active = |zone: &ZoneId| {
        catch_unwind(AssertUnwindSafe(|| is_active(game, spec, *zone))).unwrap_or(true)
    };
    zones.iter().copied().filter(is_active).collect()
}

fn is_active<G: Game>(game: &Arc<G>, spec: &WorldSpec, zone: ZoneId) -> bool {
    let mut world = scratch_world(game, spec, zone);
    let patches = SiteHook::patches_after::<G>(1);
    for hook in [SiteHook::Populate].into_iter().chain(patches).chain([SiteHook::Loaded]) {
        world.run_site_hook(&hook, &[]);
    }
    world.finish_without_queue();
    // An entity on another zone's ground has yet to be handed to that zone.
    let ground = spec.info.layout().rect(zone);
    let moves = |one: &Entity<G>| one.body().vel != Vec3::ZERO || !ground.contains(one.body().pos);
    world.next_timer().is_some()
        || world.entities().any(moves)
        || !world.effects().letters.is_empty()
        || !world.effects().remote.is_empty()
}
