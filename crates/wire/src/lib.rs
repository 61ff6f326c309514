//! The codecs of the client protocol, each encoder beside its decoder. Internal to Zoneweave, with
//! no stable API. `docs/protocol.md` specifies the bytes.
//!
//! Nothing here decides what to send. The server's half of replication is in
//! `zoneweave-replication`, and the client's in `zoneweave-mirror`.

pub mod forms;
pub mod full_sync;
mod header;
mod input;
mod instance_status;
mod message;
pub mod named;
pub mod pieces;
mod reason;
pub mod record;
pub mod reliable;
pub mod snapshot;

pub use header::{Header, InputAck, Timing};
pub use input::{Ack, InputPacket, WireInput};
pub use instance_status::{InstanceInfo, InstanceStatus};
pub use message::{ClientMessage, CommandFailure, Resume, ServerMessage, Welcome};
pub use reason::{DisconnectReason, Farewell};
pub use reliable::{EventId, Missed, ReliableMessage, Subject};

use zoneweave::Tick;
use zoneweave::codec::{self, BitWriter};

/// The version of this protocol. It is the second byte of a hello in every version.
pub const PROTOCOL: u8 = 5;
/// The most bytes in a datagram.
pub const MAX_DATAGRAM: usize = 1100;
/// The most bytes in one input.
pub const MAX_INPUT: usize = 64;
/// The most bytes in the [forms] of one input.
pub const MAX_INPUT_FORMS: usize = MAX_INPUT + 6;
/// The most inputs in one packet.
pub const MAX_INPUTS: usize = 32;
/// The most bytes in a command.
pub const MAX_COMMAND: usize = 4096;
/// The most bytes in the [forms] of one command.
pub const MAX_COMMAND_FORMS: usize = 15 << 10;
/// The most bytes in which a client says which versions it speaks.
pub const MAX_VERSIONS_BYTES: usize = 1100;
/// The most commands that a client may have sent and not had confirmed.
pub const COMMAND_WINDOW: u64 = 32;
/// The most bytes in a reliable message, and so in an event or in one entity's state.
pub const MAX_RELIABLE_BYTES: usize = zoneweave_engine::MAX_VALUE_BYTES;
/// About how many bytes the framing of one batch of reliable messages takes on the link.
pub const MESSAGE_OVERHEAD_BYTES: usize = 16;
/// About how many bytes of framing each reliable message adds to its batch.
pub const RELIABLE_OVERHEAD_BYTES: usize = 2;
/// The most entities in one view.
pub const MAX_VIEW: usize = 1 << 16;
/// A client that has had no snapshot for longer than this starts over with a full one.
pub const DELTA_RESUME_MS: u64 = 5000;
/// The datagram by which a gateway shows that it is there while no snapshots flow.
pub const HEARTBEAT: &[u8] = &[1];

/// A short tag for a node, which players may be told in place of its address. The live map shows
/// both.
pub fn node_tag(address: &str) -> u16 {
    codec::hash(&address.to_owned(), &mut BitWriter::default()) as u16
}

/// The tick nearest to `near` that has these low 16 bits.
pub fn expand_tick(low: u16, near: Tick) -> Tick {
    Tick(near.0.saturating_add_signed(i64::from(low.wrapping_sub(near.0 as u16) as i16)))
}
