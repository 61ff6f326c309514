//! Stands in for a cluster's zones: one world over the whole map, its mail, and its offline players.
//!
//! It makes the world's calls in the order in which a zone does, so that hooks see what they would there.

use std::collections::BTreeMap;
use std::sync::Arc;

use zoneweave::internal::Epoch;
use zoneweave::{Entity, EntityId, Game, Login, State, Tick, ZoneId};
use zoneweave_engine::{Backlog, Delivery, Letter, Setting, World};
use zoneweave_sim::new_world_spec;

use super::Outcome;
use crate::Plan;

pub(super) struct LoneZone<G: Game> {
    game: Arc<G>,
    world: World<G>,
    outbox_letters: usize,
    /// The players whose bodies are in the world, in order of id.
    online: Vec<EntityId>,
    offline: BTreeMap<EntityId, Entity<G>>,
    /// The offline players who are in the world until the end of this tick.
    loaded: Vec<EntityId>,
    /// The letters that the next tick delivers.
    in_flight: Vec<Letter<G::Mail>>,
}

fn setting(game: &str, plan: &Plan) -> Setting {
    let spec = new_world_spec(game, plan.world_info());
    let mut setting = Setting::new(spec.info, ZoneId::at(0, 0), Epoch(1), spec.salt);
    setting.made_unix_ms = spec.made_unix_ms;
    // With this margin the zone covers the whole map, so no entity is out of bounds or suspended.
    setting.margin_mm = i32::MAX;
    setting
}

impl<G: Game> LoneZone<G> {
    pub fn new(plan: &Plan) -> Self {
        let setting = setting(G::NAME, plan);
        let info = setting.info;
        let load = || Arc::new(G::load(&info).unwrap_or_else(|why| panic!("`load` failed: {why}")));
        let game = load();
        let mut world = World::new(Arc::clone(&game), setting, Tick(plan.first_tick));
        world.limit_spawns(plan.tuning.zone_spawns);
        if plan.check_determinism {
            world.set_sync_test(load());
        }
        LoneZone {
            game,
            world,
            outbox_letters: plan.tuning.outbox_letters,
            online: Vec::new(),
            offline: BTreeMap::new(),
            loaded: Vec::new(),
            in_flight: Vec::new(),
        }
    }

    pub fn game(&self) -> &G {
        &self.game
    }

    pub fn world(&self) -> &World<G> {
        &self.world
    }

    pub fn world_mut(&mut self) -> &mut World<G> {
        &mut self.world
    }

    /// An entity in the world, or an offline player.
    pub fn entity(&self, id: EntityId) -> Option<&Entity<G>> {
        self.world.entity(id).or_else(|| self.offline.get(&id))
    }

    pub fn is_online(&self, id: EntityId) -> bool {
        self.online.contains(&id)
    }

    /// Starts a tick, and delivers the mail of the last.
    pub fn begin(&mut self) {
        self.world.begin(self.world.tick() + 1, 0);
        let mut backlog = Backlog::new(self.outbox_letters, 0);
        for letter in &self.in_flight {
            if letter.delivery == Delivery::Sent {
                backlog.add(letter.from, 0);
            }
        }
        self.world.share_outbox(backlog, Backlog::new(self.outbox_letters, 0));
        self.world.limit_reach(G::REACH_MM, 0);
        self.world.conceal_spawns();
        for letter in std::mem::take(&mut self.in_flight) {
            self.deliver(letter);
        }
    }

    /// Delivers a letter, or else returns it to its sender at once. A tell is dropped instead.
    pub fn deliver(&mut self, letter: Letter<G::Mail>) {
        if letter.delivery == Delivery::Told
            && letter.to.player().is_some()
            && !self.is_online(letter.to)
        {
            return;
        }
        self.load_if_offline(letter.to);
        let Some(letter) = self.world.deliver(letter) else { return };
        let Letter { from, to, .. } = letter;
        match letter.delivery {
            Delivery::Sent => {
                self.deliver(Letter { from: to, to: from, delivery: Delivery::Returned, ..letter });
            }
            Delivery::Returned => self.world.effects().dead_letters.push(letter),
            Delivery::Told | Delivery::Call => {}
        }
    }

    /// Has an offline player in the world, unseen, for the rest of this tick.
    pub fn load_if_offline(&mut self, id: EntityId) {
        if let Some(player) = self.offline.remove(&id) {
            self.world.admit(player, false, 0);
            self.loaded.push(id);
        }
    }

    pub fn join(&mut self, login: &Login) {
        let id = login.player.into();
        // Mail may have had the player loaded earlier in this tick.
        self.loaded.retain(|other| *other != id);
        let known = self.world.release(id, false).or_else(|| self.offline.remove(&id));
        let player = known.unwrap_or_else(|| self.world.create(login));
        self.world.admit(player, true, 0);
        self.world.joined(id);
        self.online.insert(self.online.partition_point(|other| *other < id), id);
    }

    pub fn leave(&mut self, id: EntityId) {
        self.world.left(id);
        self.online.retain(|other| *other != id);
        self.loaded.push(id);
    }

    /// Gives every online player an input: the zero input, except for the one player in `given`.
    pub fn run_inputs(&mut self, given: Option<(EntityId, &G::Input)>) {
        let zero = G::Input::zero();
        for id in &self.online {
            let input = match given {
                Some((player, input)) if player == *id => input,
                _ => &zero,
            };
            self.world.input(*id, self.world.tick(), input, None);
        }
    }

    /// Ends the tick, and adds what happened in it to `outcome`.
    pub fn finish(&mut self, outcome: &mut Outcome<G>) {
        self.world.finish_without_queue();
        outcome.add(self.world.effects());
        self.in_flight = std::mem::take(&mut self.world.effects().letters);
        self.in_flight.retain(|letter| letter.delivery != Delivery::Call);
        // Nothing is saved, and the list would grow with every entity that has ever lived.
        self.world.take_dirty(true);
        for id in std::mem::take(&mut self.loaded) {
            let player = self.world.release(id, false).expect("a player cannot despawn");
            self.offline.insert(id, player);
        }
    }
}
