//! A world, a replicator and mirrors, with nothing between them but a link that the test controls.

mod budget;
mod chains;
mod cost;
mod crowds;
mod decoders;
mod events;
mod numbering;
mod oracle;
mod reliables;
mod rig;
mod vectors;
mod views;
mod yard;
