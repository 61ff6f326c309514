//! Finds the quarantined entities in the store.

use tonic::Status;
use zoneweave::{EntityId, ZoneId};
use zoneweave_cluster::records::{self, Key};
use zoneweave_proto::QuarantinedEntity;
use zoneweave_proto::record::Kind;
use zoneweave_store::{Request, Response, Store};

use crate::entities::{api_name, keepers, read_cold};
use crate::lists::{ask, unexpected_response, world};

pub async fn list(store: &dyn Store) -> Result<Vec<QuarantinedEntity>, Status> {
    let mut entities = Vec::new();
    for zone in keepers(store, &world(store).await?).await? {
        let Response::Cold(cold) = ask(store, Request::ScanCold(zone)).await? else {
            return Err(unexpected_response());
        };
        for (_, record) in cold {
            if let Ok(Kind::Quarantined(record)) = records::decode(&record) {
                entities.push(QuarantinedEntity {
                    entity: records::id_from_proto(record.id).to_string(),
                    zone: Some(records::cell(zone)),
                    name: record.name.map(api_name),
                });
            }
        }
    }
    Ok(entities)
}

/// The zone that holds an entity in quarantine. It is for one that is neither a player nor named.
pub async fn zone_of(store: &dyn Store, id: EntityId) -> Result<ZoneId, Status> {
    for zone in keepers(store, &world(store).await?).await? {
        if read_cold(store, zone, Key::Quarantined(id)).await?.is_some() {
            return Ok(zone);
        }
    }
    Err(Status::not_found(format!("{id} is not quarantined")))
}
