//! What the map shows of each open instance's recipe. A recipe never changes and may hold 64 KiB of
//! the game's data, so they are read only when an instance is new, and not often.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Serialize;
use tokio::time::Instant;
use tonic::Status;
use zoneweave::{Instance, ZoneId};
use zoneweave_cluster::read_recipe;
use zoneweave_store::{Request, Response, Store};

use crate::instances::sync_mode;
use crate::lists::{ask, unexpected_response};
use crate::overview::Overview;

const MIN_GAP: Duration = Duration::from_secs(2);

#[derive(Serialize)]
pub struct Recipe {
    name: String,
    capacity: u32,
    size_m: u32,
    mode: String,
    is_match: bool,
    is_persistent: bool,
}

#[derive(Default)]
pub struct Recipes {
    /// `None` is for a recipe that cannot be read.
    known: BTreeMap<ZoneId, Option<Recipe>>,
    read: Option<Instant>,
}

impl Recipes {
    /// The recipes of the open instances. Those of the newest may be missing.
    pub async fn refresh(
        &mut self,
        store: &dyn Store,
        overview: &Overview,
    ) -> Result<&BTreeMap<ZoneId, Option<Recipe>>, Status> {
        self.known.retain(|zone, _| overview.zones.contains_key(zone));
        let has_new = overview.instances().any(|(zone, _)| !self.known.contains_key(&zone));
        if has_new && self.read.is_none_or(|at| at.elapsed() >= MIN_GAP) {
            self.read = Some(Instant::now());
            let Response::Instances(open) = ask(store, Request::ReadInstances).await? else {
                return Err(unexpected_response());
            };
            let recipes = open.iter().map(|(zone, record)| (*zone, read_recipe(record).ok()));
            self.known = recipes.map(|(zone, recipe)| (zone, recipe.map(Recipe::from))).collect();
        }
        Ok(&self.known)
    }
}

impl From<Instance> for Recipe {
    fn from(recipe: Instance) -> Recipe {
        let Instance { name, capacity, size_m, mode, is_match, is_persistent, .. } = recipe;
        let mode = format!("{:?}", sync_mode(mode)).to_lowercase();
        Recipe { name, capacity, size_m, mode, is_match, is_persistent }
    }
}
