//! Tests a game's hooks on the real stepped world, with no node, gateway, store or client.

mod commands;
mod content;
mod lone_partition;
mod lone_zone;
mod outcome;
mod replies;

use std::time::Duration;

use zoneweave::internal::{EntityAccess, Host};
use zoneweave::{
    Entity, EntityId, Game, Login, Name, PlayerId, Spawn, State, Tick, WorldInfo, codec,
};
use zoneweave_engine::{Delivery, World};
use zoneweave_wire::MAX_INPUT;

use self::lone_zone::LoneZone;
pub use self::outcome::{Letter, Outcome, Recorded};
use crate::Plan;

/// Runs a game's hooks one at a time, without a cluster.
///
/// It holds the same stepped world that a zone does, over the whole map and with no borders. So hooks
/// meet the same reach and limits, and are undone for the same reasons.
///
/// **Each method that takes `&mut self` runs one tick**, or for [`run`](Harness::run) and
/// [`run_ticks`](Harness::run_ticks) several, as does a command whose reply is deferred.
/// In every tick the mail of the tick before arrives, each
/// player gets the zero input unless you give one, and the wakes and timers that are due fire.
/// [`outcome`](Harness::outcome) then lists what all those hooks did. Mail for an entity that does not
/// exist comes back to [`Game::undeliverable`] on the next tick.
///
/// ```
/// use zoneweave::{
///     Body, Entity, EntityId, Game, LoadError, Login, Spawn, Tick, Vec3, WorldInfo, Zone,
/// };
/// use zoneweave_testkit::{Harness, Letter, Plan};
///
/// /// Players give each other a coin.
/// struct Tips;
///
/// impl Game for Tips {
///     type Private = u32;
///     type Command = EntityId;
///     type Reply = bool;
///     type Mail = u32;
///     // ...
/// #   const NAME: &'static str = "tips";
/// #   type Input = ();
/// #   type Predicted = ();
/// #   type Public = ();
/// #   type Hidden = ();
/// #   type Event = ();
/// #   fn load(_: &WorldInfo) -> Result<Tips, LoadError> { Ok(Tips) }
/// #   fn create(&self, _: &Login) -> Spawn<Tips> { Spawn::new(Vec3::ZERO, ()) }
/// #   fn predict(&self, _: Tick, _: &mut Body, _: &mut (), _: &()) {}
///
///     fn command(&self, zone: &mut Zone<'_, Tips>, me: &mut Entity<Tips>, to: EntityId) -> bool {
///         let paid = *me.private() > 0 && zone.send(to, 1).is_ok();
///         if paid {
///             *me.private_mut() -= 1;
///         }
///         paid
///     }
///
///     fn mail(&self, _: &mut Zone<'_, Tips>, me: &mut Entity<Tips>, _: EntityId, coins: u32) {
///         *me.private_mut() += coins;
///     }
/// }
///
/// let mut harness = Harness::<Tips>::new(Plan::new());
/// let (ada, bo) = (harness.join(1, ""), harness.join(2, ""));
/// assert_eq!(harness.command(ada, bo), Ok(false));
///
/// harness.edit(ada, |me| *me.private_mut() = 1);
/// assert_eq!(harness.command(ada, bo), Ok(true));
/// assert_eq!(harness.outcome().sent, [Letter { from: ada, to: bo, mail: 1 }]);
///
/// harness.run_ticks(1);
/// assert_eq!(*harness.entity(bo).private(), 1);
/// ```
///
/// Use a [`Cluster`](crate::Cluster) for instances, borders, crashes, [`Game::serve`], prediction, lag
/// compensation and what clients see. A panic in a hook fails the test. The harness also differs
/// from a cluster in these ways:
///
/// - A tell arrives at any distance. In a cluster, one to an entity that is out of reach may be dropped.
/// - A call leaves the outbox at once. In a cluster it stays until it is answered, so the outbox can fill.
/// - The whole map shares one zone's limits on spawns, tells and events.
/// - A named entity takes all its mail on the next tick, however much there is. In a cluster that takes a few
///   ticks, and the entity has a mailbox that can fill.
/// - Ticks and the ids of spawned entities are not those of a cluster with the same plan, so neither
///   are random numbers.
#[doc(alias("unit test", "mock zone", "fixture"))]
pub struct Harness<G: Game> {
    zone: LoneZone<G>,
    outcome: Outcome<G>,
    content_version: u32,
}

impl<G: Game> Harness<G> {
    /// Loads the game, and runs [`Game::populate`], every [`Game::patch`] and [`Game::loaded`] for every zone.
    /// It uses the plan's `seed`, `zones`, `zone_size`, `tick_rate` and `check_determinism`.
    ///
    /// # Panics
    /// If the plan's shape is invalid, or the game does not load.
    pub fn new(plan: Plan) -> Self {
        Harness::at_content_version(plan, G::CONTENT_VERSION)
    }

    /// As [`new`](Harness::new), but without those hooks, so the world has only what you add.
    pub fn empty(plan: Plan) -> Self {
        Harness { zone: LoneZone::new(&plan), outcome: Outcome::new(), content_version: 1 }
    }

    /// Logs in a player, named `player N`, with this [`Login::data`]. It runs [`Game::admit`], then
    /// [`Game::create`] if the player is new, [`Game::joined`] unless their body is in the world, and then
    /// [`Game::logged_in`] and [`Game::connected`].
    ///
    /// # Panics
    /// If the game refuses the login, or the player is connected already or is being erased.
    #[track_caller]
    pub fn join(&mut self, player: u64, data: &str) -> EntityId {
        self.join_as(&Login::new(PlayerId(player), format!("player {player}"), data))
    }

    /// As [`join`](Harness::join), with any login.
    #[track_caller]
    pub fn join_as(&mut self, login: &Login) -> EntityId {
        match self.try_join(login) {
            Ok(id) => id,
            Err(reason) => panic!("the game refuses player {}: {reason}", login.player),
        }
    }

    /// As [`join_as`](Harness::join_as), but it gives the reason if [`Game::admit`] refuses the login.
    #[track_caller]
    pub fn try_join(&mut self, login: &Login) -> Result<EntityId, String> {
        let id = login.player.into();
        assert!(!self.zone.is_connected(id), "{id} is online already");
        assert!(!self.zone.is_erasing(id), "{id} is being erased");
        self.tick_with(|zone| {
            let verdict = zone.join(login);
            zone.run_inputs(None);
            verdict.map(|()| id)
        })
    }

    /// Begins to erase a player, as `admin delete` does. They [`leave`](Harness::leave) if they are online, and
    /// [`Game::erasing`] is asked now and in each later tick in which mail reaches them. Once it is done,
    /// [`Game::erased`] runs and [`get`](Harness::get) no longer finds them.
    ///
    /// # Panics
    /// If there is no such player.
    #[track_caller]
    pub fn erase(&mut self, player: EntityId) {
        assert!(
            player.player().is_some() && self.get(player).is_some(),
            "there is no player {player}"
        );
        self.after_inputs(|zone| zone.erase(player));
    }

    /// Runs [`Game::disconnected`]. The player's body stays in the world until they [`leave`](Harness::leave),
    /// and they can [`join`](Harness::join) again.
    ///
    /// # Panics
    /// If this is not a connected player.
    #[track_caller]
    pub fn disconnect(&mut self, player: EntityId) {
        self.assert_connected(player);
        self.tick_with(|zone| {
            zone.disconnect(player);
            zone.run_inputs(None);
        });
    }

    /// Runs [`Game::disconnected`] if the player is connected, and then [`Game::left`]. The player is then
    /// offline: others do not see them, and only sent mail and backend commands reach them, until they
    /// [`join`](Harness::join) again.
    ///
    /// # Panics
    /// If this is not an online player.
    #[track_caller]
    pub fn leave(&mut self, player: EntityId) {
        self.assert_online(player);
        self.after_inputs(|zone| zone.leave(player));
    }

    /// Adds an entity, as [`Game::populate`] would.
    pub fn spawn(&mut self, spawn: Spawn<G>) -> EntityId {
        self.after_inputs(|zone| zone.world_mut().effects().place(spawn))
    }

    /// Runs [`Game::create_named`], as a first letter would, unless the entity exists. Returns its id.
    ///
    /// # Panics
    /// If the name is invalid, or the game makes no entity for it.
    #[track_caller]
    pub fn create_named(&mut self, name: &Name) -> EntityId {
        let exists = self.after_inputs(|zone| zone.partition_mut().create(name));
        assert!(exists, "the game makes no entity named {name}");
        name.id()
    }

    /// Sets up an entity's state, by anything that a hook could do to `me`.
    ///
    /// # Panics
    /// If there is no such entity.
    #[track_caller]
    pub fn edit(&mut self, id: EntityId, edit: impl FnOnce(&mut Entity<G>)) {
        let found = self.after_inputs(|zone| zone.load(id).edit(id, edit));
        assert!(found, "there is no entity {id}");
    }

    /// Runs [`Game::predict`] and [`Game::act`] for one input. If [`Game::valid`] refuses the input, it
    /// returns false and runs no tick.
    ///
    /// # Panics
    /// If this is not a connected player, or the input is larger or deeper than a client can send.
    #[track_caller]
    pub fn input(&mut self, player: EntityId, input: G::Input) -> bool {
        self.assert_connected(player);
        assert_client_can_send("input", &input, MAX_INPUT);
        let is_valid = self.game().valid(&input);
        if is_valid {
            self.tick_with(|zone| zone.run_inputs(Some((player, &input))));
        } else {
            self.outcome = Outcome::new();
        }
        is_valid
    }

    /// Runs [`Game::mail`] for a letter, as if it had been sent. Its sender need not exist. To answer a
    /// call, deliver a letter from the caller to the caller. It goes by id, so it makes no named entity.
    pub fn deliver(&mut self, letter: Letter<G::Mail>) {
        let Letter { from, to, mail } = letter;
        self.tick_with(|zone| {
            zone.deliver(zoneweave_engine::Letter { to, from, mail, delivery: Delivery::Sent });
            zone.run_inputs(None);
        });
    }

    /// Runs [`Game::wake`] now, in place of any wake that the entity has set.
    ///
    /// # Panics
    /// If there is no such entity, or it is an offline player.
    #[track_caller]
    pub fn wake(&mut self, id: EntityId) {
        self.assert_in_world(id);
        let next = self.tick() + 1;
        self.edit(id, |entity| entity.wake_at(next));
    }

    /// Fires an entity's soonest timer now, however long it had left. Its other timers are unchanged.
    ///
    /// # Panics
    /// If there is no such entity, it is an offline player, or it has no timer.
    #[track_caller]
    pub fn fire_timer(&mut self, id: EntityId) {
        self.assert_in_world(id);
        let (next, mut has_timer) = (self.tick() + 1, false);
        self.edit(id, |entity| {
            if let Some(timer) = entity.data_mut().fields.timers.first_mut() {
                (timer.due, has_timer) = (timer.due.min(next), true);
            }
        });
        assert!(has_timer, "{id} has no timer");
    }

    /// Lets time pass, rounded up to whole ticks.
    pub fn run(&mut self, duration: Duration) {
        let rate_hz = u128::from(self.world().tick_rate_hz());
        self.run_ticks((duration.as_nanos() * rate_hz).div_ceil(1_000_000_000) as u64);
    }

    /// Lets so many ticks pass.
    pub fn run_ticks(&mut self, ticks: u64) {
        self.outcome = Outcome::new();
        for _ in 0..ticks {
            self.run_idle_tick();
        }
    }

    /// What hooks did during the last call of a method that takes `&mut self`.
    pub fn outcome(&self) -> &Outcome<G> {
        &self.outcome
    }

    /// An entity in the world, an offline player, or a named entity.
    ///
    /// # Panics
    /// If there is no such entity.
    #[track_caller]
    pub fn entity(&self, id: EntityId) -> &Entity<G> {
        let Some(entity) = self.get(id) else { panic!("there is no entity {id}") };
        entity
    }

    /// As [`entity`](Harness::entity), or `None` if it never existed or has despawned.
    pub fn get(&self, id: EntityId) -> Option<&Entity<G>> {
        self.zone.entity(id)
    }

    /// Every entity in the world, in order of id. Offline players and named entities are not in the world.
    pub fn entities(&self) -> Vec<&Entity<G>> {
        sorted_entities(self.zone.world())
    }

    /// Every named entity, in order of id.
    pub fn named_entities(&self) -> Vec<&Entity<G>> {
        sorted_entities(self.zone.partition().world())
    }

    /// The last tick that was run.
    pub fn tick(&self) -> Tick {
        self.zone.world().tick()
    }

    /// The loaded game.
    pub fn game(&self) -> &G {
        self.zone.game()
    }

    /// The world's shape.
    pub fn world(&self) -> &WorldInfo {
        &self.zone.world().setting().info
    }

    /// Runs one tick. `during` runs after the mail has arrived, and must give the players their inputs.
    fn tick_with<T>(&mut self, during: impl FnOnce(&mut LoneZone<G>) -> T) -> T {
        self.outcome = Outcome::new();
        self.zone.begin();
        let result = during(&mut self.zone);
        self.zone.finish(&mut self.outcome);
        result
    }

    /// Runs a tick in which nothing is asked for, and adds to the outcome.
    fn run_idle_tick(&mut self) {
        self.zone.begin();
        self.zone.run_inputs(None);
        self.zone.finish(&mut self.outcome);
    }

    fn after_inputs<T>(&mut self, during: impl FnOnce(&mut LoneZone<G>) -> T) -> T {
        self.tick_with(|zone| {
            zone.run_inputs(None);
            during(zone)
        })
    }

    #[track_caller]
    fn assert_online(&self, id: EntityId) {
        assert!(self.zone.is_online(id), "{id} is not an online player");
    }

    #[track_caller]
    fn assert_connected(&self, id: EntityId) {
        self.assert_online(id);
        assert!(self.zone.is_connected(id), "{id} is disconnected");
    }

    #[track_caller]
    fn assert_in_world(&self, id: EntityId) {
        assert!(self.zone.world_of(id).entity(id).is_some(), "{id} is not in the world");
    }
}

fn sorted_entities<G: Game>(world: &World<G>) -> Vec<&Entity<G>> {
    let mut entities: Vec<_> = world.entities().collect();
    entities.sort_unstable_by_key(|entity| entity.id());
    entities
}

#[track_caller]
fn assert_client_can_send<T: State>(what: &str, value: &T, max_bytes: usize) {
    let bytes = codec::to_wire(value);
    let size = bytes.len();
    assert!(size <= max_bytes, "this {what} has {size} bytes, and a client can send {max_bytes}");
    if let Err(why) = codec::from_client::<T>(&bytes) {
        panic!("a client cannot send this {what}: {why}");
    }
}
