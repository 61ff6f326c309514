//! Runs Redis, each gateway, each node and the bots in network namespaces of their own, and cuts the
//! paths between them with nftables.
//!
//! Run it with `cargo xtask test network`, as root on Linux. Each test prints what it measured.
#![cfg(target_os = "linux")]

mod cuts;
mod lan;
mod world;
