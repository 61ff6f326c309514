//! What a zone machine asks its shell to do.

use zoneweave::{EntityId, PlayerId, Tick, ZoneId};
use zoneweave_engine::ActiveCall;
use zoneweave_proto::{Down, Outcome, Peer};
use zoneweave_store::Request;

/// Names one gateway's stream to this node.
pub type GatewayId = u64;

/// The shell's name for an admin request.
pub type AdminRequestId = u64;

/// The address of a message for all zones but its sender.
pub const EVERY_ZONE: ZoneId = ZoneId(u32::MAX);

/// Says which of a zone machine's store requests an answer is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ZoneStoreCall(pub(super) StoreCall);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StoreCall {
    Commit,
    AppendLedger,
    /// Reads a player's cold records, or their directory entry.
    LoadPlayer(PlayerId),
    /// Reads the directory for far tells.
    LocatePlayer(PlayerId),
    /// Reads the records of a batch of named entities.
    LoadNamed(u64),
    ReadDue,
    /// Points the directory here, for the player who came in this mail.
    DirectoryWrite {
        from: ZoneId,
        number: u64,
    },
    /// Reads the record of an entity that is to leave quarantine.
    Unquarantine(AdminRequestId),
    /// Reads cold records for any other admin request.
    AdminRead(AdminRequestId),
    /// Finds or opens the instance that a player has been trying to enter since `began_us`.
    OpenInstance {
        player: EntityId,
        began_us: u64,
    },
    /// Finds or starts the run of the instance with this home, for the letters that wait.
    WakeInstance(ZoneId),
    FreeName,
    /// Closes this instance, or has it rest.
    CloseInstance,
}

/// Why a zone machine has ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    /// It was asked to stop, and all of it is saved.
    Stopped,
    /// Nothing needs it, and all of it is saved.
    Unloaded {
        /// Its next wake or timer, for which it must be loaded again.
        due: Option<Tick>,
    },
    /// The store refused a commit, because another node has the zone.
    Fenced,
    /// The store has lost some of its commits, unless another node has the zone.
    Forgotten,
    /// It was an instance, and the store has deleted it or put it to rest.
    Closed,
    /// Game code panicked, for this entity if that is known. The shell reports this ending.
    Panicked(Option<ActiveCall>),
    /// Its records could not be loaded, for this reason. Nothing was changed.
    Unreadable(String),
}

/// What a zone machine's shell is to do.
#[derive(Debug)]
pub enum ZoneOutput {
    /// Send to a gateway.
    Down(GatewayId, Down),
    /// Send to the zone named in it, here or on another node, or to all if that is [`EVERY_ZONE`].
    Peer(Peer),
    /// Ask the store.
    Store(ZoneStoreCall, Request),
    /// Answer the console.
    Outcome(AdminRequestId, Outcome),
    /// Tell the [`Node`](crate::Node) that a newer build holds something for this zone.
    Outdated,
    /// Tell the [`Node`](crate::Node) that this zone needs another to be loaded. A want may be lost.
    Want(ZoneId),
    /// Drop the machine, and tell the [`Node`](crate::Node).
    Ended(Ending),
}
