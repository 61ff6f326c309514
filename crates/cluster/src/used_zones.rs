//! Which zones of the grid a search of the store must go through.

use std::collections::BTreeSet;

use zoneweave::{Layout, ZoneId};
use zoneweave_store::Response;

/// The zones of the grid that may have records, in order, given the answer to
/// [`ReadSurvey`](zoneweave_store::Request::ReadSurvey). Any other answer gives `None`.
///
/// A node marks a zone as visited before the zone can commit. Older builds did not, so until their
/// world has been surveyed, any zone of it may have records.
pub fn used_zones(layout: Layout, survey: Response) -> Option<Vec<ZoneId>> {
    let Response::Survey { mark, visited } = survey else { return None };
    Some(match mark {
        Some(_) => visited,
        None => BTreeSet::from_iter(layout.zones().chain(visited)).into_iter().collect(),
    })
}
