//! Which node runs which zone, as nodes and gateways are added, drained or cut off.
//!
//! With `--nocapture`, the tests print the stalls that they measure.

mod draining;
mod node_lease;
mod on_demand;
mod partition_faults;
mod partitions;
mod reachability;
mod scaling;
mod unreadable;
