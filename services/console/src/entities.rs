//! Entities as callers name them, and the cold records in which the console looks for them.

use bytes::Bytes;
use tonic::Status;
use zoneweave::{EntityId, ZoneId};
use zoneweave_cluster::records::{self, Key};
use zoneweave_cluster::{AdminTarget, WorldSpec, used_zones};
use zoneweave_proto::record::Kind;
use zoneweave_proto::{EntityName, Name};
use zoneweave_store::{Request, Response, Store};

use crate::lists::{ask, unexpected_response};

pub fn parse(text: &str) -> Result<AdminTarget, Status> {
    text.parse().map_err(Status::invalid_argument)
}

pub fn api_name(Name { kind, key }: Name) -> EntityName {
    EntityName { kind, key }
}

/// The zones that keep quarantined entities and dead letters, in order of id. Instances keep none.
pub async fn keepers(store: &dyn Store, world: &WorldSpec) -> Result<Vec<ZoneId>, Status> {
    let survey = ask(store, Request::ReadSurvey).await?;
    let grid = used_zones(world.info.layout(), survey).ok_or_else(unexpected_response)?;
    Ok(grid.into_iter().chain(world.partitions.zones()).collect())
}

pub async fn read_cold(store: &dyn Store, zone: ZoneId, key: Key) -> Result<Option<Bytes>, Status> {
    match ask(store, Request::ReadCold(zone, vec![key.text()])).await? {
        Response::Records(mut found) => Ok(found.pop().flatten()),
        _ => Err(unexpected_response()),
    }
}

/// The name behind an id. An id is only a hash, so the name is known only while the entity is stored.
pub async fn name_of(
    store: &dyn Store,
    world: &WorldSpec,
    id: EntityId,
) -> Result<Option<EntityName>, Status> {
    if !id.is_named() {
        return Ok(None);
    }
    for key in [Key::Named(id), Key::Quarantined(id)] {
        let stored = read_cold(store, world.partitions.of(id), key).await?;
        if let Some(Ok(Kind::Named(record) | Kind::Quarantined(record))) =
            stored.as_ref().map(records::decode)
        {
            return Ok(record.name.map(api_name));
        }
    }
    Ok(None)
}
