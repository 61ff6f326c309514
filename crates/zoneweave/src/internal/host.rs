//! What the engine lends to a hook. [`Zone`], [`Site`] and [`Surroundings`](crate::Surroundings)
//! pass each request on through these traits: one call for a whole query, however much it finds.

use std::fmt::Display;

use smallvec::SmallVec;

use crate::{
    Entity, EntityId, Game, LimitError, LogLevel, Name, Other, PlayerId, Query, Rng, SendError,
    Site, Spawn, Tick, Vec3, WorldInfo, Zone, ZoneId,
};

/// Who looks at the other entities, from where, and at what time.
#[derive(Clone, Copy, Debug)]
pub struct Viewpoint {
    /// The entity that looks. It never finds itself.
    pub me: EntityId,
    /// Where its reach is measured from.
    pub origin: Vec3,
    /// The time that it looks at, in 256ths of a tick.
    pub sub_tick: u64,
    /// The world's tick rate.
    pub tick_rate_hz: u32,
}

/// The result of a spatial query. Most take no allocation.
pub type Found<'a, G> = SmallVec<[Other<'a, G>; 16]>;

/// Answers a hook's questions about other entities.
pub trait View<G: Game>: Sync {
    /// See [`Zone::get`].
    fn get(&self, viewpoint: &Viewpoint, id: EntityId) -> Option<Other<'_, G>>;

    /// See [`Zone::near`]. `found` starts empty.
    fn near<'a>(
        &'a self,
        viewpoint: &Viewpoint,
        center: Vec3,
        radius_mm: i32,
        found: &mut Found<'a, G>,
    );
}

/// Which method a hook has sent mail with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sending {
    /// [`Zone::send`] or [`Zone::send_named`].
    Send,
    /// [`Zone::post`].
    Post,
    /// [`Zone::call`].
    Call,
    /// [`Zone::tell`].
    Tell,
    /// [`Zone::tell_far`].
    TellFar,
}

/// Takes what the running hook asks for, and applies the limits to it.
pub trait Host<G: Game>: Send + Sync {
    /// Makes an entity that has no parent, whatever the limits.
    fn place(&mut self, spawn: Spawn<G>) -> EntityId;
    /// See [`Zone::spawn`]. With `None`, the hook will be undone.
    fn spawn(&mut self, spawn: Spawn<G>) -> Option<EntityId>;
    /// See [`Zone::try_spawn`].
    fn try_spawn(&mut self, spawn: Spawn<G>) -> Result<EntityId, LimitError>;
    /// See [`Zone::check_limits`].
    fn check_limits(&mut self, me: &Entity<G>) -> Result<(), LimitError>;
    /// Sends mail. `name` is given if the hook has addressed `to` by its name.
    fn send(
        &mut self,
        how: Sending,
        to: EntityId,
        name: Option<Name>,
        mail: G::Mail,
    ) -> Result<(), SendError>;
    /// See [`Zone::defer_reply`].
    fn defer_reply(&mut self);
    /// See [`Zone::reply`].
    fn reply(&mut self, to: EntityId, ticket: u64, reply: G::Reply);
    /// See [`Zone::emit`].
    fn emit(&mut self, event: G::Event);
    /// See [`Zone::notify`].
    fn notify(&mut self, event: G::Event);
    /// See [`Zone::broadcast`].
    fn broadcast(&mut self, event: G::Event);
    /// See [`Zone::end_instance`].
    fn end_instance(&mut self);
    /// See [`Zone::end_session`].
    fn end_session(&mut self, reason: String);
    /// See [`Zone::record`]. It gets the entry's saved form, or why it has none.
    fn record(&mut self, tick: Tick, saved: Result<Vec<u8>, LimitError>);
    /// See [`Zone::log`].
    fn log(&mut self, tick: Tick, level: LogLevel, text: &dyn Display);
    /// See [`Zone::count`].
    fn count(&mut self, name: &'static str, amount: u64);
    /// See [`Zone::observe`].
    fn observe(&mut self, name: &'static str, value: u64);
}

/// Takes what a hook asks of its [`Site`].
pub trait SiteHost<G: Game>: Send + Sync {
    /// See [`Site::spawn`]. With `None`, the spawn takes no effect.
    fn spawn(&mut self, spawn: Spawn<G>) -> Option<EntityId>;
    /// See [`Site::send`].
    fn send(&mut self, to: EntityId, mail: G::Mail) -> Result<(), SendError>;
    /// See [`Host::record`].
    fn record(&mut self, tick: Tick, saved: Result<Vec<u8>, LimitError>);
    /// See [`Site::log`].
    fn log(&mut self, tick: Tick, level: LogLevel, text: &dyn Display);
}

/// What stays the same while one hook runs.
#[derive(Clone, Copy, Debug)]
pub struct HookContext<'a> {
    /// The world's shape.
    pub world: &'a WorldInfo,
    /// The tick that is being run.
    pub tick: Tick,
    /// The time of day at tick 0.
    pub origin_unix_ms: u64,
    /// The hook's viewpoint, at the end of the previous tick.
    pub viewpoint: Viewpoint,
    /// The time that [`Zone::as_seen`] looks at.
    pub seen_sub_tick: u64,
    /// The world's secret part of the seed of [`Zone::rng`].
    pub salt: u64,
    /// The entity's [`rolls`](super::Fields::rolls), so that two hooks in one tick draw differently.
    pub rolls: u64,
    /// What [`Zone::reply_to`] knows the hook's command by, or 0 if the hook is no command's.
    pub reply_ticket: u64,
}

/// The [`Zone`] for one hook.
#[inline]
pub fn new_zone<'a, G: Game>(
    context: HookContext<'a>,
    view: &'a (dyn View<G> + 'static),
    host: &'a mut (dyn Host<G> + 'static),
) -> Zone<'a, G> {
    Zone { context, view, host, rng: None }
}

/// The [`Query`] for one call of [`Game::query`].
pub fn new_query<G: Game>(zone: Zone<'_, G>, player: PlayerId) -> Query<'_, G> {
    Query { zone, player }
}

/// Whether a hook has called [`Zone::rng`].
#[inline]
pub fn drew_random<G: Game>(zone: &Zone<'_, G>) -> bool {
    zone.rng.is_some()
}

/// The [`Site`] for one hook.
pub fn new_site<'a, G: Game>(
    world: &WorldInfo,
    zone: ZoneId,
    tick: Tick,
    rng: Rng,
    entities: &'a [&'a Entity<G>],
    host: &'a mut (dyn SiteHost<G> + 'a),
) -> Site<'a, G> {
    Site { zone, rect: world.layout().rect(zone), tick, rng, entities, host }
}
