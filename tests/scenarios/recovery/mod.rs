//! What survives a failure: crashes, faults during a handoff, overload, and a store that is down, has
//! lost writes or has the wrong time.
//!
//! With `--nocapture`, the tests print the recovery times that they measure.

mod churn;
mod clocks;
mod crashes;
mod handoffs;
mod history;
mod large_records;
mod outages;
mod overload;
