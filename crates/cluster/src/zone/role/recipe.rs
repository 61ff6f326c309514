//! Sets an instance up from its stored recipe: its own seed, its size and its map.

use std::sync::Arc;

use zoneweave::internal::{InstanceExt, Loaded, WorldInfoExt, load_map};
use zoneweave::{Content, Game, Instance, Mode, Rng, Side, WorldInfo};
use zoneweave_engine::Setting;
use zoneweave_store::RECIPE;
use zoneweave_wire::full_sync;

use crate::zone::output::Ending;
use crate::{Start, WorldSpec, records};

/// Enough for a player to make up a second of ticks, and to look back from the first of those.
const FULL_SYNC_HISTORY_MS: u64 = 1500;

/// The maps that one zone runs on. They are loaded before its machine is, so that none of the machine's
/// timeouts counts a slow `load`.
pub struct ZoneMaps<G> {
    world: Arc<G>,
    /// `None` unless the zone is an instance whose recipe can be read.
    instance: Option<Loaded<G>>,
}

impl<G: Game> ZoneMaps<G> {
    /// Takes the world's map. For an instance, it also runs the game's `load`.
    pub fn load(world: Arc<G>, content: &Content, spec: &WorldSpec, start: &Start) -> Self {
        let recipe = start.zone.instance().and_then(|_| read(start, spec).ok());
        let instance = recipe.map(|(_, info)| load_map(content, &info, Side::Server));
        ZoneMaps { world, instance }
    }

    /// Why the instance's map did not load.
    pub fn error(&self) -> Option<&str> {
        Some(self.instance.as_ref()?.as_ref().err()?)
    }

    pub(crate) fn world(&self) -> Arc<G> {
        self.world.clone()
    }
}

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
        maps: ZoneMaps<G>,
        setting: &mut Setting,
        game: &mut Arc<G>,
    ) -> Result<InstanceRecipe, Ending> {
        let (recipe, info) = read(start, spec)?;
        fit(setting, recipe.mode, info);
        let mut map_hash = None;
        if let Some(Ok((own, hash))) = maps.instance {
            (map_hash, *game) = (Some(hash), Arc::new(own));
        }
        Ok(InstanceRecipe { recipe, map_hash, whole_fingerprint: full_sync::fingerprint::<G>() })
    }
}

fn read(start: &Start, spec: &WorldSpec) -> Result<(Instance, WorldInfo), Ending> {
    let found = start.snapshot.records.iter().find(|(key, _)| key == RECIPE);
    let unreadable =
        |why| Ending::Unreadable(format!("instance {} cannot read its recipe: {why}", start.zone));
    let recipe = records::read_recipe(&found.ok_or(Ending::Closed)?.1).map_err(unreadable)?;
    let number = start.snapshot.home.unwrap_or(start.zone).0.into();
    let seed = recipe
        .seed
        .unwrap_or_else(|| Rng::of(&[spec.info.seed(), spec.made_unix_ms, number]).bits());
    let info = spec.info.of_instance(recipe.kind, seed, recipe.size_m);
    let info = info.map_err(|why| unreadable(why.to_string()))?;
    let info = info.with_saved_data(recipe.saved_data()).expect("the recipe has been checked");
    Ok((recipe, info))
}

fn fit(setting: &mut Setting, mode: Mode, info: WorldInfo) {
    setting.info = info;
    if mode != Mode::State {
        // Full sync's clients learn the salt, so it must tell them nothing of the world's.
        setting.salt = Rng::of(&[info.seed(), setting.zone.0.into()]).bits();
        setting.history_ticks = info.ticks(FULL_SYNC_HISTORY_MS);
    }
    if mode == Mode::Rollback {
        // Rollback clients draw the present, so there is no lag to compensate.
        setting.rewind = 0;
    }
}
