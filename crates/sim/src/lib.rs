//! The simulation behind `zoneweave-testkit`: nodes, gateways, a store, a console and clients, in one
//! thread and in virtual time. Internal to Zoneweave, with no stable API, except for the types that the
//! test kit re-exports.
//!
//! Nothing here is generic over the game, so it is compiled once. The test kit supplies the game through
//! the traits in [`game`]. Zoneweave's own tests reach past the kit's public API through [`internals`].
//!
//! | Module | Owns |
//! |---|---|
//! | `sim` | All of the parts below. It hands each event to the part that it is for. |
//! | `builds` | The builds of the game that nodes and clients can run |
//! | `queue` | Virtual time, and the events that are yet to happen |
//! | `network` | Random faults and cuts between processes |
//! | `store` | The store's contents, its clock and its outages |
//! | `processes` | The nodes with their zones, and the gateways |
//! | `links` | Each client's connections, and the packets on them |
//! | `clients` | Each client, and its clock |
//! | `console` | Admin requests, and their retries |
//! | `counters`, `digest` | What the processes counted, and a hash of the whole run |
//! | [`storm`] | The fault simulator, which drives a [`Sim`] from outside |
//!
//! One seed must always give the same run. All parts draw from one random generator, so adding, removing
//! or reordering a draw changes the run of every seed. `cargo xtask digest` shows whether a change did.

mod audit;
mod builds;
mod clients;
mod console;
mod counters;
mod digest;
mod environment;
pub mod game;
mod growth;
mod hook_clock;
mod ids;
pub mod internals;
mod links;
mod network;
mod processes;
mod queue;
mod sim;
mod store;
pub mod storm;

pub use audit::{Audit, dump_store};
pub use environment::Config;
pub use ids::{BackendCall, BuildId, ClientId, ProcessId};
pub use network::Faults;
pub use sim::Sim;
pub use store::{Backup, SavedWorld, new_world_spec};

const MS: u64 = 1000;

fn micros(duration: std::time::Duration) -> u64 {
    duration.as_micros() as u64
}
