//! The stores: one conformance suite for all of them, and what is particular to each.

mod cases;
mod conformance;
mod due;
mod embedded;
mod history;
mod redis_access;
mod redis_failover;
mod redis_failures;
mod redis_setup;
mod subject;
