//! Stands in for a cluster's zones: one world over the whole map, its offline players, and the mail between
//! those and the named entities.
//!
//! It makes the world's calls in the order in which a zone does, so that hooks see what they would there.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;
use std::sync::Arc;

use zoneweave::internal::{Epoch, ZoneIdExt};
use zoneweave::{Entity, EntityId, Erasure, Game, Login, State, Tick, ZoneId};
use zoneweave_engine::{Backlog, Delivery, Letter, Remote, Setting, World};
use zoneweave_sim::new_world_spec;

use super::Outcome;
use super::lone_partition::LonePartition;
use super::replies::{Answer, Command, DEFERRED_REPLY_MS, Replies, Sender};
use crate::Plan;

pub(super) struct LoneZone<G: Game> {
    game: Arc<G>,
    world: World<G>,
    partition: LonePartition<G>,
    outbox_letters: usize,
    /// The players whose bodies are in the world, in order of id.
    online: Vec<EntityId>,
    /// Those of them who have a client.
    connected: BTreeSet<EntityId>,
    /// Those whose sessions were ended in the last tick. The game has yet to be told.
    ended: Vec<EntityId>,
    offline: BTreeMap<EntityId, Entity<G>>,
    /// The offline players whom the game has yet to let be erased.
    erasing: BTreeSet<EntityId>,
    /// The offline players who are in the world until the end of this tick.
    loaded: Vec<EntityId>,
    /// The letters and replies that the next tick delivers.
    in_flight: Vec<Remote<G::Mail, G::Reply>>,
    replies: Replies<G::Reply>,
    /// The commands that were answered in the last tick.
    answered: Vec<Command<G::Reply>>,
}

fn setting(game: &str, plan: &Plan, zone: ZoneId) -> Setting {
    let spec = new_world_spec(game, plan.world_info());
    let mut setting = Setting::new(spec.info, zone, Epoch(1), spec.salt);
    setting.made_unix_ms = spec.made_unix_ms;
    // With this margin the zone covers the whole map, so no entity is out of bounds or suspended.
    setting.margin_mm = i32::MAX;
    setting
}

impl<G: Game> LoneZone<G> {
    pub fn new(plan: &Plan) -> Self {
        let info = plan.world_info();
        let load = || plan.load::<G>(&info);
        let game = load();
        let sync_test = plan.check_determinism.then(load);
        let new_world = |zone| {
            let setting = setting(G::NAME, plan, zone);
            let mut world = World::new(Arc::clone(&game), setting, Tick(plan.first_tick));
            world.keep_telemetry();
            if let Some(sync_test) = &sync_test {
                world.set_sync_test(Arc::clone(sync_test));
            }
            world
        };
        let mut world = new_world(ZoneId::at(0, 0));
        world.limit_spawns(plan.tuning.zone_spawns);
        LoneZone {
            partition: LonePartition::new(new_world(ZoneId::of_partition(0))),
            game,
            world,
            outbox_letters: plan.tuning.outbox_letters,
            online: Vec::new(),
            connected: BTreeSet::new(),
            ended: Vec::new(),
            offline: BTreeMap::new(),
            erasing: BTreeSet::new(),
            loaded: Vec::new(),
            in_flight: Vec::new(),
            replies: Replies::new(),
            answered: Vec::new(),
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

    pub fn partition(&self) -> &LonePartition<G> {
        &self.partition
    }

    pub fn partition_mut(&mut self) -> &mut LonePartition<G> {
        &mut self.partition
    }

    /// The world that an entity runs in, if it exists.
    pub fn world_of(&self, id: EntityId) -> &World<G> {
        if id.is_named() { self.partition.world() } else { &self.world }
    }

    /// An entity in the world, an offline player, or a named entity.
    pub fn entity(&self, id: EntityId) -> Option<&Entity<G>> {
        self.world_of(id).entity(id).or_else(|| self.offline.get(&id))
    }

    pub fn is_online(&self, id: EntityId) -> bool {
        self.online.contains(&id)
    }

    pub fn is_connected(&self, id: EntityId) -> bool {
        self.connected.contains(&id)
    }

    /// Starts a tick, and delivers the mail of the last.
    pub fn begin(&mut self) {
        let (tick, empty) = (self.world.tick() + 1, || Backlog::new(self.outbox_letters, 0));
        let full_families: Vec<_> = self.world.full_families().collect();
        for (world, is_partition) in [(&mut self.world, false), (self.partition.world_mut(), true)]
        {
            world.begin(tick, 0);
            world.limit_entries(usize::MAX);
            let mut backlog = empty();
            for item in &self.in_flight {
                if let Remote::Letter { letter, .. } = item
                    && letter.delivery == Delivery::Sent
                    && letter.from.is_named() == is_partition
                {
                    backlog.add(letter.from, 0);
                }
            }
            world.share_outbox(backlog, empty());
            if is_partition {
                world.block_spawns(&full_families);
            } else {
                world.limit_reach(G::REACH_MM, 0);
            }
            world.conceal_spawns();
        }
        for id in take(&mut self.ended) {
            self.world.set_connected(id, false);
        }
        for item in take(&mut self.in_flight) {
            self.receive(item);
        }
    }

    fn receive(&mut self, item: Remote<G::Mail, G::Reply>) {
        match item {
            Remote::Reply { to, ticket, reply, .. } => self.replies.give(to, ticket, reply),
            Remote::Letter { letter, name: None } => self.deliver(letter),
            Remote::Letter { letter, name: Some(name) } if self.partition.create(&name) => {
                // An entity that has despawned in this tick is made anew in the next.
                if let Some(letter) = self.load(letter.to).deliver(letter) {
                    self.in_flight.push(Remote::Letter { letter, name: Some(name) });
                }
            }
            Remote::Letter { letter, .. } => self.bounce(letter),
        }
    }

    /// Delivers a letter, or else returns it to its sender at once. A tell is dropped instead.
    pub fn deliver(&mut self, letter: Letter<G::Mail>) {
        let is_out_of_reach = match letter.to.player() {
            Some(_) => !self.is_online(letter.to),
            None => letter.from.is_named() && !letter.to.is_named(),
        };
        if letter.delivery == Delivery::Told && is_out_of_reach {
            return;
        }
        if let Some(letter) = self.load(letter.to).deliver(letter) {
            self.bounce(letter);
        }
    }

    fn bounce(&mut self, letter: Letter<G::Mail>) {
        let Letter { from, to, .. } = letter;
        match letter.delivery {
            Delivery::Sent => {
                self.deliver(Letter { from: to, to: from, delivery: Delivery::Returned, ..letter });
            }
            Delivery::Returned => self.world.effects().dead_letters.push(letter),
            Delivery::Told | Delivery::Call => {}
        }
    }

    /// Gives the world in which to run an entity's hook. An offline player is put in it, unseen, for the
    /// rest of this tick.
    pub fn load(&mut self, id: EntityId) -> &mut World<G> {
        if id.is_named() {
            self.partition.note_used(id);
            return self.partition.world_mut();
        }
        if let Some(player) = self.offline.remove(&id) {
            self.world.admit(player, false, 0);
            self.loaded.push(id);
        }
        &mut self.world
    }

    /// Runs a command, and gives the number for [`answer_to`](Self::answer_to) if the entity exists.
    pub fn command(&mut self, id: EntityId, sender: Sender, command: G::Command) -> Option<u64> {
        let world = self.load(id);
        let result = match sender {
            Sender::Client => world.command(id, command),
            Sender::Backend => world.backend_command(id, command),
        };
        let until = world.tick() + world.setting().info.ticks(DEFERRED_REPLY_MS);
        let deferred = world.take_deferred_reply().map(|ticket| (ticket, until));
        Some(self.replies.add(id, sender, result?, deferred))
    }

    /// What came of a command, if it was answered in the last tick.
    pub fn answer_to(&self, number: u64) -> Option<&Answer<G::Reply>> {
        Some(&self.answered.iter().find(|command| command.number == number)?.answer)
    }

    pub fn join(&mut self, login: &Login) -> Result<(), String> {
        let id = login.player.into();
        self.world.check_login(login, self.entity(id))?;
        // A session that a hook ended may have left commands unanswered.
        self.replies.forget_client(id);
        if !self.is_online(id) {
            // Mail may have had the player loaded earlier in this tick.
            self.loaded.retain(|other| *other != id);
            let known = self.world.release(id, false).or_else(|| self.offline.remove(&id));
            let player = known.unwrap_or_else(|| self.world.create(login));
            self.world.admit(player, true, 0);
            self.world.joined(id);
            self.online.insert(self.online.partition_point(|other| *other < id), id);
        }
        self.connected.insert(id);
        self.world.logged_in(login);
        self.world.set_connected(id, true);
        Ok(())
    }

    pub fn is_erasing(&self, id: EntityId) -> bool {
        self.erasing.contains(&id)
    }

    /// Takes a player offline, and has the game asked at the end of each tick in which they are loaded.
    pub fn erase(&mut self, id: EntityId) {
        if self.is_online(id) {
            self.leave(id);
        }
        self.load(id);
        self.erasing.insert(id);
    }

    /// Returns the players who are erased in this tick.
    fn pursue_erasures(&mut self) -> Vec<EntityId> {
        let (world, loaded) = (&mut self.world, &self.loaded);
        let is_erased = |id: &EntityId| {
            loaded.contains(id) && world.erasing(*id) == Some(Erasure::Done) && world.erased(*id)
        };
        let erased: Vec<_> = self.erasing.iter().copied().filter(is_erased).collect();
        self.erasing.retain(|id| !erased.contains(id));
        erased
    }

    pub fn disconnect(&mut self, id: EntityId) {
        if self.connected.remove(&id) {
            self.replies.forget_client(id);
            self.world.set_connected(id, false);
        }
    }

    pub fn leave(&mut self, id: EntityId) {
        self.disconnect(id);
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
        for spawned in self.partition.finish() {
            self.world.admit(spawned, true, 0);
        }
        let erased = self.pursue_erasures();
        self.world.finish_without_queue();
        outcome.add_reports(&mut self.world);
        outcome.add_reports(self.partition.world_mut());
        for (player, reason) in self.world.take_ended_sessions() {
            if self.connected.remove(&player.into()) {
                self.ended.push(player.into());
                outcome.ended_sessions.push((player.into(), reason));
            }
        }
        for effects in [self.world.effects(), self.partition.world_mut().effects()] {
            outcome.add(effects);
            let letters =
                effects.letters.drain(..).filter(|letter| letter.delivery != Delivery::Call);
            self.in_flight.extend(letters.map(|letter| Remote::Letter { letter, name: None }));
            for item in effects.remote.drain(..) {
                match item {
                    Remote::Reply { to, from, ticket, reply } if to == from => {
                        self.replies.give(to, ticket, reply);
                    }
                    item => self.in_flight.push(item),
                }
            }
        }
        self.answered = self.replies.take_answered(self.world.tick());
        for command in self.answered.iter().filter(|command| command.sender == Sender::Client) {
            outcome.replies.push((command.entity, command.answer.as_told_to_client()));
        }
        // Nothing is saved, and the list would grow with every entity that has ever lived.
        self.world.take_dirty(true);
        for id in take(&mut self.loaded) {
            let player = self.world.release(id, false).expect("a player cannot despawn");
            if !erased.contains(&id) {
                self.offline.insert(id, player);
            }
        }
    }
}
