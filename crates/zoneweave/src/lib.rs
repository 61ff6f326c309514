//! Write a game's rules once, against [`Game`], and run them as one seamless, persistent world
//! across many machines.
//!
//! This crate has the trait and its vocabulary. `zoneweave-server` runs a game,
//! `zoneweave-client` connects to one, and `zoneweave-testkit` does both in virtual time.
//!
//! ```
//! use zoneweave::{Body, Game, LoadError, Login, Spawn, State, Tick, Vec3, WorldInfo};
//!
//! struct Stroll;
//!
//! #[derive(State, Clone, Debug, PartialEq)]
//! struct Keys {
//!     east: bool,
//! }
//!
//! impl Game for Stroll {
//!     const NAME: &'static str = "stroll";
//!     type Input = Keys;
//!     type Predicted = ();
//!     type Public = String;
//!     type Private = ();
//!     type Hidden = ();
//!     type Command = ();
//!     type Reply = ();
//!     type Mail = ();
//!     type Event = ();
//!
//!     fn load(_: &WorldInfo) -> Result<Self, LoadError> {
//!         Ok(Stroll)
//!     }
//!
//!     fn create(&self, login: &Login) -> Spawn<Self> {
//!         Spawn::new(Vec3::new(10_000, 10_000, 0), login.name.clone())
//!     }
//!
//!     fn predict(&self, _: Tick, body: &mut Body, _: &mut (), keys: &Keys) {
//!         body.vel.x = if keys.east { 167 } else { 0 };
//!         body.pos += body.vel;
//!     }
//! }
//! ```

extern crate self as zoneweave;

mod account;
mod avatar;
mod bot;
mod content;
mod entity;
mod game;
mod ids;
mod instance;
mod layout;
mod ledger;
mod limits;
mod lookups;
mod math;
mod migration;
mod name;
mod query;
mod reply;
mod ride;
mod rng;
mod scene;
mod site;
mod surroundings;
mod telemetry;
mod timers;
mod zone;

// These two serve the derive and the other Zoneweave crates. They may change in any release.
#[doc(hidden)]
pub mod internal;
#[doc(hidden)]
pub use zoneweave_codec as codec;

pub use account::{Erasure, Login};
pub use avatar::AvatarRules;
pub use bot::{Bot, BotBrief, Own, Sight};
pub use content::{Content, Side};
pub use entity::{Body, Entity, Spawn};
pub use game::{Call, CallError, Game, LoadError, Totals};
pub use ids::{EntityId, PlayerId, Tick, ZoneId};
pub use instance::{EnterError, Instance, Mode, Return, Visit};
pub use layout::{Layout, Rect, ShapeError, WorldInfo};
pub use limits::LimitError;
pub use lookups::Lookups;
pub use math::{Angle, Vec3};
pub use migration::{OldSave, Part};
pub use name::{Address, Name};
pub use query::Query;
pub use reply::ReplyTo;
pub use ride::{BoardError, Deck, Ride};
pub use rng::Rng;
pub use scene::Scene;
pub use site::Site;
pub use surroundings::{Other, Surroundings};
pub use telemetry::LogLevel;
pub use timers::{Clock, TooManyTimers};
pub use zone::{SendError, Zone};
#[doc(inline)]
pub use zoneweave_codec::State;
pub use zoneweave_derive::State;
