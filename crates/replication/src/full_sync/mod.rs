//! Rollback and lockstep, on the zone's side. [`zoneweave_wire::full_sync`] describes the messages.
//!
//! After each tick, give the instance's [`SyncLog`] the tick log and the events, and then have each
//! client's [`SyncSender`] write.
//!
//! Events are sent within the budget, as they are with snapshots. The shared world counts as the
//! client's own state, so tick logs and checkpoints are sent as fast as the client acknowledges them.

mod log;
mod recent;
mod sender;
mod stream;

pub use self::log::SyncLog;
pub use self::sender::SyncSender;
pub use self::stream::SyncOutput;
