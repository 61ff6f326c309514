//! Internal to Zoneweave, with no stable API: the launchers that the tests on real processes share.
//!
//! The launchers here block until what they start is ready, panic if it never is, and kill it when
//! they are dropped. Everything listens on loopback, or in a network namespace of the test's own.

mod bots;
mod cluster;
mod exports;
mod process;
mod redis_cluster;
mod redis_docs;
mod redis_sentinel;
mod redis_server;
mod redis_snapshot;
mod service;

pub use bots::{Bots, Summary};
pub use cluster::{Cluster, Redis};
pub use nix::sys::signal::Signal;
pub use process::{Finished, Process, Workdir, alone};
pub use redis_cluster::RedisCluster;
pub use redis_docs::documented_block;
pub use redis_sentinel::RedisSentinel;
pub use redis_server::{RedisServer, free_port, wait_until};
pub use redis_snapshot::RedisSnapshot;
pub use service::Service;
