//! Finds a player's body in the store, by the directory and then by the mail that carried it on.

use anyhow::{Result, anyhow};
use bytes::Bytes;
use zoneweave::{PlayerId, ZoneId};
use zoneweave_cluster::records::{self, Key};
use zoneweave_proto::record::Kind;
use zoneweave_proto::{EntityRecord, mail};
use zoneweave_store::{Place, Request, Store};

use crate::Build;
use crate::ask::ask;

pub enum BodyLocation {
    /// The player has never had a body in this world. A first login may have chosen their zone.
    NeverCreated(Option<ZoneId>),
    /// The record that holds their body.
    In(ZoneId, Key, EntityRecord),
    /// The body is in the mail to this zone.
    InTransit(ZoneId, EntityRecord),
    /// The player has had a body, and it was not found. In a running world it may just have moved.
    Missing,
}

pub async fn search(store: &dyn Store, build: Build, player: PlayerId) -> Result<BodyLocation> {
    let Some(place) = ask!(store, Request::Locate(player) => Located) else {
        return Ok(BodyLocation::NeverCreated(None));
    };
    let mut found = search_zone(store, build, player, place).await?;
    // A zone keeps mail until it is acknowledged, so the body may have arrived, and left again.
    while let BodyLocation::InTransit(to, body) = &found {
        match search_zone(store, build, player, Place { zone: *to, moves: body.moves }).await? {
            BodyLocation::NeverCreated(_) | BodyLocation::Missing => break,
            later => found = later,
        }
    }
    Ok(found)
}

/// Looks in one zone for the body that came there with this many moves.
async fn search_zone(
    store: &dyn Store,
    build: Build,
    player: PlayerId,
    Place { zone, moves }: Place,
) -> Result<BodyLocation> {
    let live = ask!(store, Request::Load(zone) => Loaded).records;
    live.iter().try_for_each(|(key, value)| build.check_record(zone, key, value))?;
    let keys = [Key::Resting(player), Key::Quarantined(player.into()), Key::Born(player)];
    let cold = ask!(store, Request::ReadCold(zone, keys.map(Key::text).into()) => Records);
    let cold = keys.into_iter().zip(cold).filter_map(|(key, value)| Some((key, value?)));

    let key = Key::Entity(player.into());
    let name = key.text();
    let awake = live.iter().find(|record| record.0 == name).map(|(_, value)| (key, value.clone()));
    let mut born = moves > 0;
    for (key, value) in awake.into_iter().chain(cold) {
        let record = records::decode_at(&key.text(), &value)
            .map_err(|why| anyhow!("zone {zone} cannot read {:?}: {why}", key.text()))?;
        match record {
            Kind::Entity(body) | Kind::Resting(body) | Kind::Quarantined(body) => {
                return Ok(BodyLocation::In(zone, key, body));
            }
            _ => born = true,
        }
    }
    let left = live.iter().filter_map(|(_, value)| handoff(value));
    let id = records::id_to_proto(player.into());
    let left = left.filter(|(_, body)| body.id == id && body.moves > moves);
    Ok(match left.max_by_key(|(_, body)| body.moves) {
        Some((to, body)) => BodyLocation::InTransit(to, body),
        None if born => BodyLocation::Missing,
        None => BodyLocation::NeverCreated(Some(zone)),
    })
}

/// The destination and the entity, if the record is an outgoing handoff.
pub fn handoff(record: &Bytes) -> Option<(ZoneId, EntityRecord)> {
    let Kind::Outgoing(outgoing) = records::decode(record).ok()? else { return None };
    let mail::Kind::Handoff(body) = outgoing.mail?.kind? else { return None };
    Some((ZoneId(outgoing.zone), body))
}
