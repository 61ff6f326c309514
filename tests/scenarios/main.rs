//! Every scenario in one program, so that the cluster is compiled once for each game.
//!
//! That is slow, so they all use the lab or the arena. A test that needs a game of its own goes in
//! the workspace's `tests/hooks`, which is not optimised.

mod admin;
mod borders;
mod containment;
mod instances;
mod lab;
mod mail;
mod placement;
mod recovery;
mod repair;
mod replication;
mod sessions;
mod simulator;
