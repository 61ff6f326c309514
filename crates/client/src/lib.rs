//! Connects a game to a Zoneweave world. It has no async, and uses threads only to look up a host
//! name and to run the game's `load`: call [`Client::poll`] on every frame.
//!
//! The client predicts the player's own entity, interpolates all others, and reconnects by itself.
//! With the feature `web` it runs in a browser: see the module of that name.
//!
//! ```no_run
//! # use zoneweave::Game;
//! use std::time::Instant;
//! use zoneweave_client::{Client, ClientEvent, Options};
//!
//! # fn play<G: Game>(token: String, keys: impl Fn() -> G::Input) -> Result<(), Box<dyn std::error::Error>> {
//! let mut client = Client::<G>::connect(&Options::new(["play.example.com:4433"]), token)?;
//! let start = Instant::now();
//! loop {
//!     client.poll(start.elapsed(), |_sight| keys());
//!     while let Some(event) = client.next_event() {
//!         if let ClientEvent::Disconnected(reason) = event {
//!             return Err(reason.into());
//!         }
//!     }
//!     // Draw `client.drawn_position()` and `client.others()`.
//! }
//! # }
//! ```

mod bot_requests;
mod client;
mod clocks;
mod commands;
mod events;
#[cfg(feature = "native")]
mod gateways;
mod in_game;
mod input_clock;
mod input_sender;
mod interpolation;
mod loader;
mod named;
#[cfg(feature = "native")]
mod native;
#[cfg(any(feature = "native", feature = "web-host"))]
mod network;
mod prediction;
mod render_clock;
mod session;
mod smoothing;
mod solids;
mod stats;
#[cfg(feature = "web-host")]
pub mod web;

pub use client::{Client, ConnectError, Status};
pub use commands::{CommandError, CommandId};
pub use events::ClientEvent;
#[doc(hidden)]
pub use loader::LoadMode;
pub use named::{QueryId, SubscribeError};
#[cfg(feature = "native")]
pub use native::Options;
#[cfg(any(feature = "native", feature = "web-host"))]
pub use network::Network;
pub use stats::Stats;
pub use zoneweave_wire::named::QueryFailure;
pub use zoneweave_wire::{CommandFailure, DisconnectReason};

const MS: u64 = 1000;
const SECOND: u64 = 1000 * MS;
