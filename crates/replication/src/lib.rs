//! The server's half of replication. Internal to Zoneweave, with no stable API.

mod fair_share;
mod full_sync;
mod reliable;
mod snapshots;

pub use fair_share::keep_fair_share;
pub use full_sync::{SyncLog, SyncOutput, SyncSender};
pub use reliable::dropped_events::trim_carried;
pub use reliable::unacked::ReliableBatch;
pub use snapshots::{Frame, Replicator, ViewerId, Written};
