//! A whole Zoneweave cluster in one thread and in virtual time: the real zone, gateway and client
//! machines, over a simulated network and store. One seed always gives the same run.
//!
//! ```
//! use std::time::Duration;
//! use zoneweave_arena::Arena;
//! use zoneweave_testkit::{Cluster, Plan};
//!
//! let mut cluster = Cluster::<Arena>::new(Plan::new().zones(2, 2).nodes(2).bots(4, "border"));
//! cluster.run(Duration::from_secs(10));
//! assert!(cluster.total(|stats| stats.handoffs) > 0);
//! assert!(cluster.audit().is_clean());
//! ```

mod admin;
mod agenda;
mod clients;
mod cluster;
mod cuts;
mod digest;
mod faults;
mod gateways;
mod harness;
mod history;
mod hostility;
mod link;
mod nodes;
mod plan;
mod services;
mod simulator;
mod store;
mod upgrade;

pub use admin::{BackendCall, BackendError};
pub use clients::ClientId;
pub use cluster::{Audit, Cluster, ProcessId};
pub use faults::{Faults, hang};
pub use harness::{Harness, Letter, Outcome};
pub use history::Backup;
pub use hostility::Hostility;
#[doc(hidden)]
pub use link::Way;
pub use plan::Plan;
pub use simulator::{Failure, Workload, simulate};
pub use upgrade::Refusal;

const MS: u64 = 1000;

fn micros(duration: std::time::Duration) -> u64 {
    duration.as_micros() as u64
}
