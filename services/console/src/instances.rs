//! Lists and opens instances. Both need only the store, and no node.

use tonic::Status;
use zoneweave::internal::InstanceExt;
use zoneweave::{EnterError, Instance, Mode, ZoneId};
use zoneweave_cluster::{read_recipe, recipe_record};
use zoneweave_proto::{InstanceRecipe, InstanceSummary, SyncMode};
use zoneweave_store::{MAX_INSTANCES, Request, Response, Store};

use crate::json;
use crate::lists::{self, ask, unexpected_response};

fn from_api(given: InstanceRecipe) -> Result<Instance, &'static str> {
    let mut recipe = Instance::new(given.name, given.capacity);
    (recipe.kind, recipe.seed, recipe.is_match) = (given.kind, given.seed, given.is_match);
    recipe.size_m = Some(given.size_m).filter(|size_m| *size_m > 0).unwrap_or(recipe.size_m);
    recipe.timeout_ms = Some(given.timeout_ms).filter(|ms| *ms > 0).unwrap_or(recipe.timeout_ms);
    recipe.mode = match given.mode.try_into().map_err(|_| "there is no such mode")? {
        SyncMode::State => Mode::State,
        SyncMode::Rollback => Mode::Rollback,
        SyncMode::Lockstep => Mode::Lockstep,
    };
    recipe.is_persistent = given.is_persistent;
    if !given.data_json.is_empty() {
        let saved = json::to_saved(&given.data_json)
            .map_err(|_| "the data is not JSON of 64 KiB at most")?;
        recipe.set_saved_data(saved);
    }
    recipe.check().map(|()| recipe)
}

/// A mode as the admin API has it.
pub fn sync_mode(mode: Mode) -> SyncMode {
    match mode {
        Mode::Rollback => SyncMode::Rollback,
        Mode::Lockstep => SyncMode::Lockstep,
        _ => SyncMode::State,
    }
}

fn to_api(recipe: Instance) -> InstanceRecipe {
    // No data is saved as no bytes, which are not a value.
    let data_json = json::from_saved(recipe.saved_data()).unwrap_or_default();
    let Instance {
        name,
        capacity,
        kind,
        seed,
        size_m,
        mode,
        is_match,
        timeout_ms,
        is_persistent,
        ..
    } = recipe;
    let mode = sync_mode(mode).into();
    InstanceRecipe {
        name,
        capacity,
        kind,
        seed,
        size_m,
        mode,
        is_match,
        timeout_ms,
        is_persistent,
        data_json,
    }
}

pub async fn list(store: &dyn Store) -> Result<Vec<InstanceSummary>, Status> {
    let Response::Instances(open) = ask(store, Request::ReadInstances).await? else {
        return Err(unexpected_response());
    };
    let zones =
        lists::zones(open.iter().map(|(zone, _)| *zone), &lists::cluster_view(store).await?);
    let recipes = open.iter().map(|(_, record)| read_recipe(record).ok().map(to_api));
    Ok(recipes
        .zip(zones)
        .map(|(recipe, zone)| InstanceSummary { recipe, zone: Some(zone) })
        .collect())
}

/// Finds the open instance that has this name.
pub async fn find(store: &dyn Store, name: &str) -> Result<ZoneId, Status> {
    match ask(store, Request::OpenInstance(name.into(), None)).await? {
        Response::Instance(Some(zone)) => Ok(zone),
        _ => Err(Status::not_found(format!("no open instance is named {name:?}"))),
    }
}

fn permitted(given: InstanceRecipe, has_avatars: bool) -> Result<Instance, Status> {
    let recipe = from_api(given).map_err(Status::invalid_argument)?;
    if recipe.mode != Mode::State && !has_avatars {
        return Err(Status::failed_precondition(EnterError::NoAvatar.to_string()));
    }
    Ok(recipe)
}

pub async fn open(
    store: &dyn Store,
    given: InstanceRecipe,
    has_avatars: bool,
) -> Result<ZoneId, Status> {
    let recipe = permitted(given, has_avatars)?;
    lists::world(store).await?;
    match ask(store, Request::OpenInstance(recipe.name.clone(), Some(recipe_record(&recipe))))
        .await?
    {
        Response::Instance(Some(zone)) => Ok(zone),
        _ => Err(Status::resource_exhausted(format!("{MAX_INSTANCES} instances are open"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_recipe_keeps_its_persistence_and_data_through_the_api() {
        let mut house = Instance::new("house", 2);
        house.is_persistent = true;
        house.set_data(&(7u64, String::from("oak")));
        let listed = to_api(house.clone());
        assert_eq!(listed.data_json, r#"[7,"oak"]"#);
        assert_eq!(from_api(listed.clone()), Ok(house));
        for data_json in ["oak".into(), format!("{:?}", "x".repeat(Instance::MAX_DATA_BYTES))] {
            assert!(from_api(InstanceRecipe { data_json, ..listed.clone() }).is_err());
        }
    }

    #[test]
    fn a_game_with_no_avatars_cannot_open_rollback_or_lockstep() {
        for mode in [Mode::State, Mode::Rollback, Mode::Lockstep] {
            let mut recipe = Instance::new("duel", 2);
            recipe.mode = mode;
            assert!(permitted(to_api(recipe.clone()), true).is_ok());
            let refusal = permitted(to_api(recipe), false).err();
            let names_cause = refusal.map(|status| status.message().contains("Game::AVATAR"));
            assert_eq!(names_cause, (mode != Mode::State).then_some(true));
        }
    }
}
