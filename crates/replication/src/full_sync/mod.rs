//! The zone's side of rollback and lockstep.

mod log;
mod sender;

pub use self::log::SyncLog;
pub use self::sender::{SyncOutput, SyncSender};
