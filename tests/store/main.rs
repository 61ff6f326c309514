//! The stores: one conformance suite for all of them, and what is particular to each.

mod bans;
mod cases;
mod conformance;
mod cuts;
mod diffs;
mod due;
mod embedded;
mod held_up;
mod history;
mod instances;
mod ledger;
mod redis_access;
mod redis_cuts;
mod redis_failover;
mod redis_failures;
mod redis_instances;
mod redis_setup;
mod scans;
mod subject;
mod zone_index;
