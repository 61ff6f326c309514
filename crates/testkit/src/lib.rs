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

// This crate is the thin layer that knows the game's types. The simulation is in `zoneweave-sim`.

mod adapters;
mod backend;
mod cluster;
mod harness;
mod hostility;
mod plan;
mod simulator;

pub use backend::BackendError;
pub use cluster::{AsBuild, Cluster, LedgerEntry, Refusal};
pub use harness::{Harness, Letter, Outcome, Recorded};
pub use hostility::Hostility;
pub use plan::Plan;
pub use simulator::{Workload, simulate, simulate_rollout};
#[doc(inline)]
pub use zoneweave_sim::storm::Failure;
#[doc(inline)]
pub use zoneweave_sim::{Audit, BackendCall, Backup, ClientId, Faults, ProcessId};
