//! Every decision that a Zoneweave server makes, as state machines with no socket, clock or task.
//! Internal to Zoneweave, with no stable API.
//!
//! - [`ZoneMachine`] runs one zone.
//! - [`Node`] decides which zones a process runs.
//! - [`Gateway`] runs the sessions of a process's clients.
//! - [`AdminRouter`] takes an admin request from the console to the node that can carry it out.
//! - [`AccountCall`] bans, lists or erases players.
//! - [`Repair`] makes the admin requests that let a player whose body is lost start again.
//! - [`Joiner`] and [`HistoryChecker`] stand between all of those and the store, and detect lost
//!   writes.
//!
//! The first three take what has arrived through `handle_*`, with the time as an argument. The
//! caller must then call `poll_output` until it returns `None`. The others return their next step.
//! Every store request must be answered exactly once, if only with an error. Any message between
//! processes may be lost.

mod accounts;
mod admin_router;
mod admin_target;
pub mod audit;
mod claims;
mod counts;
mod growth;
mod history;
pub mod ledger;
mod placement;
pub mod recording;
#[doc(hidden)]
pub mod records;
mod repair;
mod request_timer;
mod session;
mod spans;
mod survey;
mod throttle;
mod tuning;
mod used_zones;
mod world_spec;
mod zone;

pub use accounts::AccountCall;
pub use admin_router::{ATTEMPT_MS, AdminCall, AdminRouter, AdminStep};
pub use admin_target::AdminTarget;
pub use counts::{Count, Counts, PAST_REACH};
pub use growth::{GrowthCall, MapOrder, MapVerdict, load_grown_map};
pub use history::{Absence, GuardToken, HistoryChecker, JoinStep, Joiner};
pub use placement::{
    Clock, ClusterView, HangDetector, Health, Node, NodeOutput, NodeStoreCall, OpenInstances,
    Probe, Start, Verdict,
};
pub use records::{read_recipe, recipe_record};
pub use repair::{Repair, RepairStep};
pub use session::{Authenticator, ConnectionId, Gateway, GatewayOutput, GatewayStoreCall};
pub use spans::{Span, SpanKind, TraceKey};
pub use survey::active_zones;
pub use throttle::Lag;
pub use tuning::Tuning;
pub use used_zones::used_zones;
pub use world_spec::{Partitions, WorldSpec};
pub use zone::{
    AdminRequestId, CALL_TIMEOUT_MS, CallId, EVERY_ZONE, Ending, GatewayId, ZoneMachine, ZoneMaps,
    ZoneOutput, ZoneStoreCall,
};

/// The version of the records that a zone stores.
pub const RECORD_FORMAT: u32 = 5;

const MS: u64 = 1000;
const SECOND: u64 = 1000 * MS;
