//! Tests of a whole cluster in virtual time, with one module for each subject.
//!
//! This program is optimised, and each game in it compiles the zone and the client again. So the tests
//! share four games: the lab, the arena, containment's and that of `patches`. A test that needs a game of its
//! own goes in `tests/hooks`, which is not optimised.

mod admin;
mod borders;
mod containment;
mod instances;
mod lab;
mod ledger;
mod mail;
mod named;
mod patches;
mod placement;
mod recovery;
mod repair;
mod replication;
mod sessions;
mod simulator;
mod subscriptions;
