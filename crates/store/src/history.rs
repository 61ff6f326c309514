//! What a store keeps so that a process can tell whether it has forgotten anything.
//!
//! Guarded writes are numbered, and the store notes the last number of each writer. Only a writer
//! raises its own entry, so after the store has gone back, the writes of others cannot hide the loss.

use bytes::Bytes;

use crate::Request;

/// How many writers a store remembers. Past that, the one that has been silent longest makes way.
pub const MAX_WRITERS: usize = 16_384;

/// A stretch of a world's history in which no process has found a confirmed write missing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Era {
    /// A random number, so no two worlds or eras share it.
    pub id: u64,
    /// Whether its processes have real keys.
    pub keyed: bool,
}

/// One confirmed write, which stands for all that the store took before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Stamp {
    /// Who made it.
    pub writer: u64,
    /// Its number, or 0 for a writer that has made none.
    pub serial: u64,
}

/// Passes if the world is in this era and is not halted, and the store still has these writes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Guard {
    /// The era.
    pub era: Era,
    /// Who asks. It is random, and is used in one era only.
    pub writer: u64,
    /// The writes that the request may rest on.
    pub after: Vec<Stamp>,
}

/// What a store says of its world.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct History {
    /// The world's shape, if there is a world.
    pub world: Option<Bytes>,
    /// Its era, once a process has run it.
    pub era: Option<Era>,
    /// Why it is halted, if it is.
    pub halt: Option<String>,
}

impl Request {
    /// Whether a running process must guard it: it writes more than a lease's time, or what it reads
    /// is believed for good, as the roster's epochs are, and that a zone has no record of a player.
    pub fn needs_guard(&self) -> bool {
        use Request::*;
        matches!(
            self,
            NodeList
                | Report { .. }
                | Acquire { .. }
                | Release(..)
                | Commit(_)
                | ReadCold(..)
                | Login { .. }
                | Resume(..)
                | Place(..)
                | RaiseSession(..)
                | OpenInstance(..)
                | FreeName(..)
                | CloseInstance(..)
                | RestoreInstance(..)
                | SetHalt(_)
        )
    }
}
