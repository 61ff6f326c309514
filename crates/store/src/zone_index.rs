//! The zone index, which says when each zone of the grid must be loaded.
//!
//! An entry is a world age in microseconds, and 0 means that the zone is loaded or is wanted now. A
//! zone that has ever been named to the index is *visited*. The store keeps its last epoch for good,
//! so a late or repeated write may cause a needless load, and never a missed one.

/// How long before it is due a zone is listed.
pub const LOAD_AHEAD_US: u64 = 3_000_000;

/// The most zones that a node list names for being due. Those at 0 are listed besides.
pub const MAX_DUE_ZONES: usize = 1024;

/// The most zones that a caller should name in one request, so that it holds up no other for long.
pub const MAX_ZONES_A_REQUEST: usize = 4096;

/// A longer time between two reports of nodes counts as downtime.
pub const MAX_REPORT_GAP_US: u64 = 3_000_000;
