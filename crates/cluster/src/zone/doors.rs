//! A zone of the grid and the instances: sending players to them, taking them back, and forgetting
//! an instance that has closed.
//!
//! An instance closes only once each zone has committed its farewell, which says how much of that
//! zone's mail it took. So what is left in the outbox for one that is gone was never taken.

use std::collections::BTreeMap;

use zoneweave::{EntityId, Game, Return, ZoneId};
use zoneweave_proto::mail;
use zoneweave_store::{Answer, Request, Response};
use zoneweave_wire::InstanceStatus;

use super::{Call, ZoneMachine};
use crate::{MS, OpenInstances, records};

/// How long a player tries to get into an instance, however often they are sent back.
const TIMEOUT_MS: u64 = 10_000;
/// How often the name is looked up meanwhile, as its instance may close and another open.
const ASK_US: u64 = 400 * MS;

struct Door {
    opened_us: u64,
    /// When to ask the store, or `None` while it is being asked.
    ask_us: Option<u64>,
    /// The store's last answer.
    found: Option<Option<ZoneId>>,
}

#[derive(Default)]
pub struct Doors {
    doors: BTreeMap<EntityId, Door>,
    pub open_instances: OpenInstances,
    /// How many had closed when this zone last forgot any. An older list would not know of those.
    pub closed: u32,
    /// The same for when it last looked for some to forget.
    swept: Option<u32>,
    /// What instances have left, for the tick in which it is here.
    pub leftovers: Vec<EntityId>,
}

impl Doors {
    pub fn len(&self) -> usize {
        self.doors.len()
    }

    /// Whether this is an instance whose messages count.
    pub fn heeds(&self, zone: ZoneId) -> bool {
        let current = self.open_instances.closed() >= self.closed;
        current && zone.instance().is_some() && !self.open_instances.is_gone(zone)
    }

    pub fn answered(&mut self, now_us: u64, (id, opened_us): (EntityId, u64), answer: Answer) {
        if let Some(door) = self.doors.get_mut(&id).filter(|door| door.opened_us == opened_us) {
            door.ask_us = Some(now_us + ASK_US);
            if let Ok(Response::Instance(found)) = answer {
                door.found = Some(found);
            }
        }
    }
}

impl<G: Game> ZoneMachine<G> {
    /// Takes its node's latest list of instances. Call it before each
    /// [`handle_time`](ZoneMachine::handle_time).
    pub fn handle_open_instances(&mut self, open_instances: &OpenInstances) {
        self.doors.open_instances = open_instances.clone();
    }

    /// Inside a tick, looks up the instances that players want, and tells those who cannot go.
    pub(super) fn tend_doors(&mut self) {
        let (now_us, mut old) = (self.now_us, std::mem::take(&mut self.doors.doors));
        let (mut asks, mut failed) = (Vec::new(), Vec::new());
        for entity in
            self.world.instance_members().filter(|entity| !self.world.is_suspended(entity.id()))
        {
            let (id, Some(wish)) = (entity.id(), entity.enter_request()) else { continue };
            let new = Door { opened_us: now_us, ask_us: Some(now_us), found: None };
            let mut door = old.remove(&id).unwrap_or(new);
            let waited = self.world.tick().0.abs_diff(wish.since.0);
            if door.found == Some(None) || waited > self.info.ticks(TIMEOUT_MS) {
                failed.push(id);
            } else if self.world.public_world().slot_of(id).is_some() {
                if door.ask_us.take_if(|due_us| *due_us <= now_us).is_some() {
                    let recipe = wish.recipe.as_ref().map(records::recipe_record);
                    asks.push((
                        Call::Door(id, door.opened_us),
                        Request::OpenInstance(wish.name.clone(), recipe),
                    ));
                }
                self.doors.doors.insert(id, door);
            }
        }
        asks.into_iter().for_each(|(call, request)| self.ask(call, request));
        failed.into_iter().for_each(|id| self.welcome_back(id, Return::Unavailable));
    }

    /// The players who know where they are going.
    pub(super) fn bound_for_instances(&self) -> impl Iterator<Item = (EntityId, ZoneId)> {
        let known = self.doors.doors.iter().filter_map(|(id, door)| Some((*id, door.found??)));
        known.filter(|(_, zone)| self.doors.heeds(*zone))
    }

    pub(super) fn welcome_back(&mut self, id: EntityId, why: Return) {
        let was_inside = self.world.entity(id).is_some_and(|entity| entity.visit().is_some());
        self.world.returned(id, why);
        if let Some(state) = id.player().and_then(|player| self.players.get_mut(&player)) {
            state.instance_status = InstanceStatus::Back(self.world.tick(), why).to_bytes();
            if was_inside {
                state.arrived = self.world.tick();
            }
        }
    }

    /// Inside a tick, takes back the mail for instances that are gone.
    pub(super) fn forget_closed_instances(&mut self) {
        let open_instances = self.doors.open_instances.clone();
        if self.doors.swept.replace(open_instances.closed()) == Some(open_instances.closed()) {
            return;
        }
        self.peers.forget(|zone| open_instances.is_gone(zone));
        for zone in
            self.post.zones().filter(|zone| open_instances.is_gone(*zone)).collect::<Vec<_>>()
        {
            self.doors.closed = self.doors.closed.max(open_instances.closed());
            for mail in self.post.dissolve(zone, &mut self.journal) {
                match mail.kind {
                    Some(mail::Kind::Handoff(entity_record)) => {
                        let entity = records::entity_from_proto(&*self.game, &entity_record).ok();
                        // No number of the instance's own mail is this high.
                        self.arrive((zone, u64::MAX - mail.number), entity, entity_record);
                    }
                    Some(mail::Kind::Letter(letter)) => self.receive(letter),
                    _ => {}
                }
            }
        }
    }
}
