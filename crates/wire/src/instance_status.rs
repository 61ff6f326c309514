//! What a zone tells a client of the instance that its player is in, or has come back from.

use bytes::Bytes;
use zoneweave::codec::{self, Decoded};
use zoneweave::{Return, State, Tick, Visit, ZoneId};

/// What a client needs in order to play in an instance.
#[derive(State, Clone, Debug, PartialEq, Eq)]
pub struct InstanceInfo {
    /// The instance.
    pub zone: ZoneId,
    /// Which map it has.
    pub kind: u32,
    /// The length of its sides.
    pub size_m: u32,
    /// The hash of its map.
    pub map_hash: u64,
    /// The [fingerprint](crate::full_sync::fingerprint) that a client must match for rollback or lockstep.
    pub whole_fingerprint: u64,
    /// The player's slot, and the instance's mode, seed and start.
    pub visit: Visit,
    /// Its recipe's data in the saved form, or nothing.
    pub data: Vec<u8>,
}

/// Whether a player is in an instance.
#[derive(State, Clone, Debug, PartialEq, Eq)]
pub enum InstanceStatus {
    /// In the open world. It takes no bytes.
    Outside,
    /// In an instance.
    Inside(InstanceInfo),
    /// In the open world, since this tick and for this reason.
    Back(Tick, Return),
}

impl InstanceStatus {
    /// Encodes the status.
    pub fn to_bytes(&self) -> Bytes {
        if *self == InstanceStatus::Outside { Bytes::new() } else { codec::to_wire(self).into() }
    }

    /// Decodes a status.
    pub fn from_bytes(bytes: &[u8]) -> Decoded<InstanceStatus> {
        if bytes.is_empty() { Ok(InstanceStatus::Outside) } else { codec::from_wire(bytes) }
    }
}
