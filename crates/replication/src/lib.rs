//! The server's half of replication. Internal to Zoneweave, with no stable API.

pub use zoneweave_wire::full_sync::{SyncLog, SyncOutput, SyncSender};
pub use zoneweave_wire::replication::{Frame, ReliableBatch, Replicator, ViewerId, Written};
pub use zoneweave_wire::{keep_fair_share, trim_carried};
