//! Has the nodes load zones whose entries in the zone index are missing or may be wrong. A zone
//! works out its own entry when it next unloads.

use anyhow::Result;
use zoneweave::ZoneId;
use zoneweave_store::{MAX_ZONES_A_REQUEST, Request, Store};

use crate::ask::call;

/// The time between two zones, so that a vast world is not all loaded at once.
const STAGGER_US: u64 = 2000;

/// The first zone is due at this age of the world.
pub async fn want_in_turn(store: &dyn Store, zones: &[ZoneId], clock_us: u64) -> Result<()> {
    let times = (0..).map(|turn| clock_us.saturating_add(turn * STAGGER_US));
    let wants = Vec::from_iter(zones.iter().copied().zip(times));
    for wants in wants.chunks(MAX_ZONES_A_REQUEST) {
        call(store, Request::WantZones(wants.to_vec())).await?;
    }
    Ok(())
}
