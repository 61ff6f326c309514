//! The client's half of replication: its copy of what the server has sent, checked against the
//! server's hashes. Internal to Zoneweave, with no stable API.
//!
//! A [`Mirror`] follows a view of snapshots, and a [`SyncReceiver`] a view of rollback or lockstep.
//! Neither has a clock or draws anything: the client builds prediction and interpolation on them.
//! They are a crate of their own so that the server's tests, the benchmark and the fuzzers can decode
//! with the real code, which the public client would otherwise have to expose.

mod ack_window;
mod full_sync;
mod reliable;
mod snapshots;
mod sync_inbox;

use zoneweave::codec::DecodeError;

pub use full_sync::SyncReceiver;
pub use reliable::ReliableReceiver;
pub use snapshots::{Applied, Change, Mirror};
pub use sync_inbox::Received;

/// Why a datagram or a reliable message was not applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReceiveError {
    /// It is a duplicate, or a later one has been applied.
    #[error("the datagram is stale")]
    Stale,
    /// It is malformed, or refers to a baseline that the client does not have.
    #[error(transparent)]
    Decode(#[from] DecodeError),
    /// The result does not have the hash that the server stated.
    #[error("the datagram fails its hash")]
    Desync,
}
