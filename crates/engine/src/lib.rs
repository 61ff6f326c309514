//! The stepped world: one zone's deterministic simulation. Internal to Zoneweave, with no stable API.
//!
//! [`World`] is the entry point, and `world/step.rs` is its tick. Each other module owns one part of
//! the world's state. A part is generic over the game only if it holds the game's values, because
//! every game compiles generic code again.

mod budget;
mod dirty;
mod effects;
mod entity_ext;
mod framed_body;
mod grid;
mod hook;
mod hook_monitor;
mod id_map;
mod id_source;
mod ledger;
mod limits;
mod members;
mod migration;
mod missing_ground;
mod op_log;
mod out_of_bounds;
mod population;
mod public_world;
mod quota;
mod reach;
mod refusal_log;
mod residents;
mod schema;
mod setting;
mod sight;
mod sleepers;
mod snapshot;
mod solids;
mod spatial_query;
mod spawn_points;
mod state_history;
mod stopwatch;
mod sync_test;
mod telemetry;
mod throttle;
mod tickets;
mod timers;
mod undo;
mod world;

pub use budget::Refused;
pub use effects::{Audience, Delivery, Effects, Emitted, Letter, Remote};
pub use entity_ext::EntityExt;
pub use grid::Grid;
pub use hook_monitor::{ActiveCall, HookMonitor};
pub use ledger::LedgerEntry;
pub use limits::{MAX_ENTITY_BYTES, mail_bytes};
pub use migration::{SaveRank, open_entity, open_mail};
pub use op_log::TickLog;
pub use public_world::{PublicWorld, Replica, Slot};
pub use quota::{Backlog, QUOTA_CEILING, QUOTA_RESERVE};
pub use reach::CutSearches;
pub use schema::{
    ClientVersions, Disagreement, MAX_CLIENT_VERSIONS, fingerprint, whole_fingerprint,
};
pub use setting::Setting;
pub use sight::sight_mm;
pub use snapshot::WorldSnapshot;
pub use solids::{scene_tick, solid_at};
pub use spawn_points::may_have_spawn_point;
pub use state_history::{StateHistory, SubTick, Version, version_hash};
pub use sync_test::NOT_DETERMINISTIC;
pub use telemetry::{Instrument, LogLine, Sample, Telemetry};
pub use throttle::Work;
pub use world::{Named, ServerOnlyEffects, SiteHook, World, advance};
pub use zoneweave::internal::{EnterRequest, Lineage, MAX_VALUE_BYTES};
