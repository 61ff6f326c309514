//! Finds the instance that a player has asked to enter. The store maps its name to a zone, and opens
//! it if need be. The player then goes there by an ordinary handoff.
//!
//! Two instances never exchange mail. So a player who switches is handed to the zone that they came from,
//! which passes their record on without admitting them.

use std::collections::BTreeMap;

use zoneweave::{EntityId, ZoneId};
use zoneweave_store::{Answer, Request, Response};

use crate::zone::context::Context;
use crate::zone::output::StoreCall;
use crate::zone::peers::KnownInstances;
use crate::zone::world::AnyWorld;
use crate::{MS, records};

/// How long a player tries to get into an instance, however often they are sent back. A recipe's longer
/// timeout replaces it, since the instance's map may be slow to load.
const TIMEOUT_MS: u64 = 10_000;
/// How often the name is looked up meanwhile, since its instance may close and another open.
const ASK_AGAIN_US: u64 = 400 * MS;

struct Attempt {
    began_us: u64,
    /// When to ask the store, or `None` while it is being asked.
    ask_us: Option<u64>,
    destination: Destination,
}

/// The store's last answer.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Destination {
    Unknown,
    Unavailable,
    Instance(ZoneId),
}

/// Rebuilt from the world on every tick, so it needs no upkeep when a player leaves.
#[derive(Default)]
pub struct InstanceEntry(BTreeMap<EntityId, Attempt>);

impl InstanceEntry {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Asks the store what is due, and returns the players who cannot go.
    pub(super) fn update(&mut self, world: &dyn AnyWorld, cx: &mut Context) -> Vec<EntityId> {
        let (now_us, mut before, mut failed) =
            (cx.now_us(), std::mem::take(&mut self.0), Vec::new());
        for (id, request) in world.enter_requests() {
            let new = Attempt {
                began_us: now_us,
                ask_us: Some(now_us),
                destination: Destination::Unknown,
            };
            let mut attempt = before.remove(&id).unwrap_or(new);
            let timeout_ms = request.recipe.as_ref().map_or(0, |recipe| recipe.timeout_ms);
            let timeout = cx.info.ticks(timeout_ms.max(TIMEOUT_MS));
            let timed_out = world.tick().0.abs_diff(request.since.0) > timeout;
            if attempt.destination == Destination::Unavailable || timed_out {
                failed.push(id);
            } else if world.is_visible(id) {
                if attempt.ask_us.take_if(|due_us| *due_us <= now_us).is_some() {
                    let recipe = request.recipe.as_ref().map(records::recipe_record);
                    let call = StoreCall::OpenInstance { player: id, began_us: attempt.began_us };
                    cx.ask_store(call, Request::OpenInstance(request.name.clone(), recipe));
                }
                self.0.insert(id, attempt);
            }
        }
        failed
    }

    /// An answer for an earlier attempt of the same player is ignored.
    pub fn handle_answer(&mut self, player: EntityId, began_us: u64, answer: &Answer, now_us: u64) {
        if let Some(attempt) =
            self.0.get_mut(&player).filter(|attempt| attempt.began_us == began_us)
        {
            attempt.ask_us = Some(now_us + ASK_AGAIN_US);
            if let Ok(Response::Instance(found)) = answer {
                attempt.destination = found.map_or(Destination::Unavailable, Destination::Instance);
            }
        }
    }

    /// The instance that a player is going to, if that is known and a hook has not since dismissed them.
    pub(super) fn destination(&self, id: EntityId, world: &dyn AnyWorld) -> Option<ZoneId> {
        let Destination::Instance(zone) = self.0.get(&id)?.destination else { return None };
        world.entity(id)?.enter_request().map(|_| zone)
    }

    /// The players who know where they are going.
    pub(super) fn destinations(
        &self,
        instances: &KnownInstances,
        world: &dyn AnyWorld,
    ) -> Vec<(EntityId, ZoneId)> {
        let known = self.0.keys().filter_map(|&id| Some((id, self.destination(id, world)?)));
        known.filter(|(_, zone)| instances.accepts(*zone)).collect()
    }
}
