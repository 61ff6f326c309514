//! What an audit reads from the store, and what it finds. The audit itself needs the game.

use zoneweave::{PlayerId, Totals};
use zoneweave_cluster::audit::{Report, ZoneDump};
use zoneweave_store::Place;

/// Every zone's records and the directory, as of one instant.
pub struct StoreDump {
    /// The zones of the grid, then the open instances, and then the partitions.
    pub zones: Vec<ZoneDump>,
    /// Where each player is said to be.
    pub directory: Vec<(PlayerId, Place)>,
}

/// What an audit of the store found.
#[derive(Clone, Debug)]
pub struct Audit(pub(crate) Report);

impl Audit {
    /// Whether nothing is duplicated, orphaned, lost or unreadable.
    pub fn is_clean(&self) -> bool {
        self.0.is_clean()
    }

    /// How many players have a body.
    pub fn players(&self) -> u64 {
        self.0.players
    }

    /// The game's sums, over entities, offline players and mail.
    pub fn totals(&self) -> &Totals {
        &self.0.totals
    }
}
