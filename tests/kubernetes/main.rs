//! Tests what is in `deploy/`.
//!
//! `cargo xtask test deploy` runs the `offline` tests, which need no cluster. `cargo xtask test
//! kubernetes` builds the image and runs them all, the rest on a real one-node Kubernetes that
//! `tests/kubernetes/up.sh` starts.

mod backups;
mod chart;
mod cluster;
mod offline;
mod play;
mod prometheus;
mod release;
