//! What a store keeps so that a process can tell whether the store has lost writes.
//!
//! Guarded writes are numbered, and the store records the last number of each writer. Only a writer
//! raises its own entry. So after a rollback of the store, the writes of others cannot hide the
//! loss.

use bytes::Bytes;

use crate::Request;

/// How many writers a store remembers. Past that, it forgets the one whose last write is oldest.
pub const MAX_WRITERS: usize = 16_384;

/// A stretch of a world's history in which no process has found a confirmed write missing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Era {
    /// A random number, so no two worlds or eras share it.
    pub id: u64,
    /// Whether its processes have real keys.
    pub keyed: bool,
}

/// Names one confirmed write. A store that still has it also has all earlier writes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Stamp {
    /// The process that made it.
    pub writer: u64,
    /// Its number, or 0 for a writer that has made none.
    pub serial: u64,
}

/// Passes if the world is in this era and is not halted, and the store still has these writes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Guard {
    /// The era.
    pub era: Era,
    /// The id of the process that asks. It is random, and is used in one era only.
    pub writer: u64,
    /// The writes that the request may depend on.
    pub after: Vec<Stamp>,
}

/// What a store says of its world.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct History {
    /// The world's record, if there is a world.
    pub world: Option<Bytes>,
    /// Its era, once a process has run it.
    pub era: Option<Era>,
    /// Why it is halted, if it is.
    pub halt: Option<String>,
}

impl Request {
    /// Whether a running process must put a guard on this request. That holds for each of its writes.
    /// It also holds for reads whose answers the process never checks again: the epochs in the node
    /// list, that a zone has no record of a player, and that nothing is due.
    pub fn needs_guard(&self) -> bool {
        use Request::*;
        matches!(
            self,
            NodeList
                | Report { .. }
                | Acquire { .. }
                | Release(..)
                | RaiseEpoch(..)
                | IndexZone { .. }
                | WantZones(_)
                | SetSurvey(_)
                | GrowWorld { .. }
                | Commit(_)
                | ReadCold(..)
                | ReadDue { .. }
                | Login { .. }
                | Resume(..)
                | Place(..)
                | RaiseSession(..)
                | OpenInstance(..)
                | FreeName(..)
                | CloseInstance(..)
                | RestInstance(..)
                | WakeInstance(_)
                | RestoreInstance(..)
                | RestoreHome { .. }
                | SetHalt(_)
                | Ban { .. }
                | Compact { .. }
                | AppendLedger { .. }
                | TrimLedger { .. }
        )
    }
}
