//! The stepped world, for the other Zoneweave crates. Nothing here is stable API.

mod effects;
mod grid;
mod hook;
mod hook_monitor;
mod image;
mod op_log;
mod outside;
mod population;
mod public_world;
mod quota;
mod reach;
mod refusals;
mod setting;
mod state_history;
mod step;
mod stopwatch;
mod sync_test;
mod trips;
mod world;

pub use effects::{Audience, Delivery, Effects, Emitted, Letter, Refused};
pub use grid::Grid;
pub use hook_monitor::{ActiveCall, HookMonitor};
pub use image::WorldSnapshot;
pub use op_log::TickLog;
pub use outside::OutsideEffects;
pub use population::Lineage;
pub use public_world::{PublicWorld, Replica, Slot};
pub use quota::{Backlog, CEILING, RESERVE};
pub(crate) use quota::{Holder, Quota};
pub use reach::CutSearches;
pub use setting::Setting;
pub use state_history::{StateHistory, SubTick, Version, version_hash};
pub use step::advance;
pub use sync_test::NOT_DETERMINISTIC;
pub use world::World;

pub use crate::instance::EnterRequest;
pub use crate::limits::{MAX_ENTITY_BYTES, MAX_VALUE_BYTES, mail_bytes};
pub use crate::migration::{SaveRank, open_entity, open_mail};

use crate::codec::Schema;
use crate::{Game, State};

/// Sums up the game's name and every type that a client sends or receives.
pub fn fingerprint<G: Game>() -> u64 {
    let mut schema = Schema::default();
    schema.word(G::NAME);
    G::Input::describe(&mut schema);
    G::Predicted::describe(&mut schema);
    G::Public::describe(&mut schema);
    G::Private::describe(&mut schema);
    G::Command::describe(&mut schema);
    G::Reply::describe(&mut schema);
    G::Event::describe(&mut schema);
    schema.fingerprint()
}

/// The same with the types that stay on the server, for whoever is to step a world of their own.
pub fn whole_fingerprint<G: Game>() -> u64 {
    let mut schema = Schema::default();
    schema.word(&fingerprint::<G>().to_string());
    <(G::Hidden, G::Mail)>::describe(&mut schema);
    schema.fingerprint()
}

/// Whether a hook can make a state or a reply of any depth, so that each must be checked.
fn is_recursive<G: Game>() -> bool {
    let mut schema = Schema::default();
    <((G::Predicted, G::Public), (G::Private, G::Hidden))>::describe(&mut schema);
    <(G::Mail, G::Reply)>::describe(&mut schema);
    schema.is_recursive()
}
