//! What the services share. Internal to Zoneweave, with no stable API.

mod clock;
mod connection;
mod control;
mod dial;
mod game_telemetry;
mod grpc;
mod listener;
mod member;
mod metrics;
mod queue;
mod store_calls;
mod tls;
mod traces;
mod world_map;

pub use clock::{Alarm, now_ns, now_us};
pub use connection::{Callers, Connection};
pub use control::{Control, Heartbeat};
pub use dial::{StreamKind, StreamPool};
pub use game_telemetry::GameTelemetry;
pub use grpc::{INTERNAL_NAME, MAX_MESSAGE_BYTES, Transport, TransportError, trust_caller};
pub use listener::{Accepted, Caller, Listener, Serves, raise_file_limit};
pub use member::{Member, MembershipEnd, in_era};
pub use metrics::{GaugeKind, Metrics};
pub use queue::{BatchItem, Batches, Queue, Want};
pub use store_calls::{StoreCalls, WatchedStore};
pub use tls::{MutualTls, TlsFiles};
pub use traces::{TraceIds, Traces};
pub use world_map::{LOAD_STACK_BYTES, WorldMap};
