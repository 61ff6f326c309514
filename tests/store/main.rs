//! The stores: one conformance suite for all of them, and what is particular to each.

mod cases;
mod conformance;
mod diffs;
mod due;
mod embedded;
mod history;
mod instances;
mod redis_access;
mod redis_failover;
mod redis_failures;
mod redis_instances;
mod redis_setup;
mod subject;
