//! Every scenario in one program, so that the cluster is compiled once for each game.

mod borders;
mod instances;
mod lab;
mod recovery;
mod replication;
mod simulator;
