//! The client's half of replication. Internal to Zoneweave, with no stable API.

mod full_sync;
mod snapshots;

pub use full_sync::{Contents, Heard, SyncReceiver};
pub use snapshots::{Applied, Change, Mirror, ReceiveError};
