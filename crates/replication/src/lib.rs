//! The server's half of replication. Internal to Zoneweave, with no stable API.
//!
//! | Module | Decides |
//! |---|---|
//! | `snapshots` | State sync: AOI, baselines, the priority accumulator and packing, under a budget |
//! | `full_sync` | What a rollback or lockstep client is sent |
//! | `reliable` | The reliable channel that both use, for events and for states too large for a datagram |
//!
//! The bytes are defined in `zoneweave-wire`, and the client's half is `zoneweave-mirror`.
//!
//! Generic code is compiled again for every game. So only [`Replicator`], [`SyncLog`], [`SyncSender`]
//! and the few loops that read a game's state are generic, and they keep the rest in types that are not.

mod fair_share;
mod full_sync;
mod reliable;
mod snapshots;
mod version;

pub use fair_share::keep_fair_share;
pub use full_sync::{SyncLog, SyncOutput, SyncSender};
pub use reliable::{ReliableBatch, trim_carried};
pub use snapshots::{Frame, Replicator, ViewerId, Written};
