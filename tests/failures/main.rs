//! Holds a release build to the project's figures, under load, on bad links and through failures.
//!
//! Run it with `cargo xtask test failures` on a quiet Linux machine: other work there shows up as
//! stalls and missed inputs. Each test prints what it measured.

mod churn;
mod exports;
mod failover;
mod instances;
mod links;
mod load;
mod login_storm;
mod recovery;
mod rollbacks;

/// Sixteen zones, small enough that a hundred fighters keep meeting and coins keep moving.
const BATTLEFIELD: &str = "zone-size = 128";
