//! Sets an instance up from its stored recipe: its own seed, its size and its map.

use std::panic::catch_unwind;
use std::sync::Arc;

use zoneweave::internal::{InstanceExt, WorldInfoExt};
use zoneweave::{Game, Instance, Mode, Rng};
use zoneweave_engine::Setting;
use zoneweave_store::RECIPE;
use zoneweave_wire::full_sync;

use crate::zone::output::Ending;
use crate::{Start, WorldSpec, records};

/// Enough for a player to make up a second of ticks, and to look back from the first of those.
const FULL_SYNC_HISTORY_MS: u64 = 1500;

pub struct InstanceRecipe {
    pub recipe: Instance,
    /// A hash of the instance's own map, or `None` if that did not load.
    pub map_hash: Option<u64>,
    /// A hash of all the game's types, which a full-sync client must share.
    pub whole_fingerprint: u64,
}

impl InstanceRecipe {
    /// Reads the recipe, fits the setting to it, and replaces the world's map with the instance's.
    pub fn load<G: Game>(
        start: &Start,
        spec: &WorldSpec,
        setting: &mut Setting,
        game: &mut Arc<G>,
    ) -> Result<InstanceRecipe, Ending> {
        let recipe = read_and_apply(start, spec, setting)?;
        let (info, mut map_hash) = (setting.info, None);
        if let Ok(Some((hash, own))) =
            catch_unwind(|| G::load(&info).ok().map(|own| (own.map_hash(), own)))
        {
            (map_hash, *game) = (Some(hash), Arc::new(own));
        }
        Ok(InstanceRecipe { recipe, map_hash, whole_fingerprint: full_sync::fingerprint::<G>() })
    }
}

fn read_and_apply(
    start: &Start,
    spec: &WorldSpec,
    setting: &mut Setting,
) -> Result<Instance, Ending> {
    let found = start.snapshot.records.iter().find(|(key, _)| key == RECIPE);
    let unreadable =
        |why| Ending::Unreadable(format!("instance {} cannot read its recipe: {why}", start.zone));
    let recipe = records::read_recipe(&found.ok_or(Ending::Closed)?.1).map_err(unreadable)?;
    let number = setting.zone.0.into();
    let seed = recipe
        .seed
        .unwrap_or_else(|| Rng::of(&[spec.info.seed(), spec.made_unix_ms, number]).bits());
    let info = spec.info.of_instance(recipe.kind, seed, recipe.size_m);
    let info = info.map_err(|why| unreadable(why.to_string()))?;
    setting.info = info.with_saved_data(recipe.saved_data()).expect("the recipe has been checked");
    if recipe.mode != Mode::State {
        // Full sync's clients learn the salt, so it must tell them nothing of the world's.
        setting.salt = Rng::of(&[seed, number]).bits();
        setting.history_ticks = spec.info.ticks(FULL_SYNC_HISTORY_MS);
    }
    if recipe.mode == Mode::Rollback {
        // Rollback clients draw the present, so there is no lag to compensate.
        setting.rewind = 0;
    }
    Ok(recipe)
}
