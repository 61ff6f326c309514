//! The `zoneweave` program and real Redis, used as an operator would use them.
//!
//! These tests wait for outcomes and never judge how long one took, so a busy machine passes too.

mod accounts;
mod admin;
mod audit;
mod backup;
mod collector;
mod dev;
mod disk;
mod draining;
mod gateway_lists;
mod history;
mod instances;
mod jwks;
mod key_files;
mod large_world;
mod ledger;
#[cfg(target_os = "linux")]
mod listeners;
mod pages;
mod play;
mod player;
mod redis;
mod repair;
mod rescue;
mod rotation;
mod security;
mod starting;
mod telemetry;
mod websocket;

/// With two nodes each has one zone, so every handoff is between processes.
const TWO_ZONES: &str = "zones = '2x1'\nzone-size = 128";
