//! The store, which decides who owns each zone and keeps the zones' records. Internal to Zoneweave,
//! with no stable API.
//!
//! A [`Request`] is plain data. [`MemoryStore`] answers it at once, in the caller's virtual time,
//! and a [`Store`] answers it from a disk or a network. One conformance suite checks that they all
//! agree.

use std::pin::Pin;

mod chain;
mod cut;
mod diff;
#[cfg(feature = "embedded")]
mod embedded;
mod history;
mod ledger;
#[cfg(any(feature = "embedded", feature = "redis"))]
mod limits;
mod memory;
#[cfg(feature = "redis")]
mod redis_store;
mod request;
mod response;
mod rules;
mod table;
mod zone_index;

pub use cut::{Cut, CutRefusal, Page, StoredInstance};
#[cfg(feature = "embedded")]
pub use embedded::EmbeddedStore;
pub use history::{Era, Guard, History, MAX_WRITERS, Stamp};
pub use ledger::{
    LEDGER_SHARDS, LedgerEntry, LedgerError, LedgerMark, LedgerPage, Position, Retention,
    ledger_shard,
};
pub use memory::MemoryStore;
#[cfg(feature = "redis")]
pub use redis_store::{RedisOptions, RedisStore};
pub use request::*;
pub use response::*;
pub use zone_index::{LOAD_AHEAD_US, MAX_DUE_ZONES, MAX_REPORT_GAP_US, MAX_ZONES_A_REQUEST};

/// The version of the layout of keys and rows. A store marked with a higher one is refused
/// untouched.
///
/// Format 2 adds the history to format 1. Format 3 adds due indexes, chains of diffs and resting
/// instances, and spreads instances over a Redis Cluster. Format 4 adds the ledger, bans and
/// cuts. Format 5 adds the zone index. An older store is marked with it before this build first
/// takes or wants a zone, opens an instance or writes a ban.
pub const STORE_FORMAT: u32 = 5;

/// How many calls a [`Store`] may have in flight. Further calls fail immediately.
pub const MAX_CALLS: usize = 8192;

/// A store that outlives the process.
pub trait Store: Send + Sync + 'static {
    /// Carries out a request, or gives up after about a second (longer for loads, scans and large
    /// commits). Calls that are in flight together may take effect in any order.
    fn call(&self, request: Request) -> Pin<Box<dyn Future<Output = Answer> + Send + '_>>;

    /// Whether a running process reports that its world has gone from this store, in which case no
    /// new world may be made there. The check takes about a second. A store that only one process
    /// can use always answers `false`.
    fn is_world_reported_missing(
        &self,
    ) -> Pin<Box<dyn Future<Output = Result<bool, StoreError>> + Send + '_>> {
        Box::pin(async { Ok(false) })
    }
}

/// Why a store could not be opened, in one line that holds no password.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct OpenError(String);
