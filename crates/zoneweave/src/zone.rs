//! What a hook can do beyond its own entity.

use crate::internal::{
    EntityIdExt, HookContext, Host, MAX_VALUE_BYTES, Sending, View, Viewpoint, WorldInfoExt,
};
use crate::{
    Address, Entity, EntityId, Game, LimitError, Name, Other, Rng, Spawn, State, Surroundings,
    Tick, Vec3, WorldInfo,
};

/// Why mail was not sent. Refuse the action.
#[derive(State, Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SendError {
    /// Too much of this entity's mail is undelivered: 1,024 letters by default, or 4 while the zone holds
    /// 8,192. A letter counts once more for each 16 KiB. Calls are counted apart, with the same limits.
    /// Goods that came by mail cannot be refused: send those on with [`Zone::post`].
    #[error("the zone's outbox is full")]
    OutboxFull,
    /// It would take over 1 MiB when saved.
    #[error("mail is at most {MAX_VALUE_BYTES} bytes")]
    TooLarge,
    /// Its lists, arrays, maps, options and boxes nest over 256 deep.
    #[error("{}", LimitError::TooDeep)]
    TooDeep,
    /// The name's kind is not one of [`Game::NAMED_KINDS`], or its key does not have 1 to 256 bytes.
    #[error("the name's kind is not one of the game's, or its key does not have 1 to 256 bytes")]
    InvalidName,
}

/// A hook's window on the world.
///
/// Other entities appear as they were at the end of the previous tick, so the order in which hooks
/// run does not change what they see, and neither does a border. A hook sees those within
/// [`Game::REACH_MM`] of where `me` stood when the hook began, and in an instance it sees all.
/// A named entity's hook sees none.
#[doc(alias = "context")]
pub struct Zone<'a, G: Game> {
    pub(crate) context: HookContext<'a>,
    pub(crate) view: &'a (dyn View<G> + 'static),
    pub(crate) host: &'a mut (dyn Host<G> + 'static),
    pub(crate) rng: Option<Rng>,
}

impl<'a, G: Game> Zone<'a, G> {
    /// The tick that is being run.
    pub fn tick(&self) -> Tick {
        self.context.tick
    }

    /// The world's shape.
    pub fn world(&self) -> &'a WorldInfo {
        self.context.world
    }

    /// The time of day, in milliseconds since 1970. It follows the store's clock, so it goes back
    /// if that is set back. Measure a length of time in ticks, or with a timer.
    pub fn unix_time_ms(&self) -> u64 {
        self.context.origin_unix_ms.saturating_add(self.world().due_us(self.tick()) / 1000)
    }

    /// Random numbers that clients cannot foresee, except in rollback and lockstep.
    #[doc(alias = "random")]
    pub fn rng(&mut self) -> &mut Rng {
        self.rng.get_or_insert_with(|| {
            let HookContext { salt, tick, rolls, viewpoint, .. } = self.context;
            let (zone, epoch, counter) = viewpoint.me.parts();
            let origin = u64::from(zone.0) << 32 | u64::from(epoch.0);
            Rng::of(&[salt, origin, counter, tick.0, rolls])
        })
    }

    /// Another entity, if it is within [`Game::REACH_MM`].
    pub fn get(&self, id: EntityId) -> Option<Other<'a, G>> {
        self.view.get(&self.context.viewpoint, id)
    }

    /// The other entities within a radius over the ground, nearest first.
    ///
    /// A circle that goes past [`Game::REACH_MM`] is cut off there, which is logged and counted.
    #[doc(alias("spatial query", "AOI", "radius query", "neighbors", "overlap"))]
    pub fn near(
        &self,
        center: Vec3,
        radius_mm: i32,
    ) -> impl Iterator<Item = Other<'a, G>> + use<'a, G> {
        Surroundings { view: self.view, viewpoint: self.context.viewpoint }.near(center, radius_mm)
    }

    /// The others as they were drawn for the player when they gave the input that [`Game::act`] is
    /// applying, but at most 400 ms ago. Judge a hit against this. In other hooks, and in
    /// rollback, it is the present.
    ///
    /// If `me` rides, they are placed as they were drawn relative to its deck, so aim from `me`'s body as ever.
    ///
    /// A search may miss an entity that has since moved faster than 50 m/s.
    #[doc(alias("lag compensation", "rewind", "hit registration"))]
    pub fn as_seen(&self) -> Surroundings<'a, G> {
        let viewpoint =
            Viewpoint { sub_tick: self.context.seen_sub_tick, ..self.context.viewpoint };
        Surroundings { view: self.view, viewpoint }
    }

    /// Makes an entity, which others see from the next tick. A position outside the world is moved
    /// to the nearest one inside. What a named entity spawns goes to the open world.
    ///
    /// If `me` was at a [limit of spawns](LimitError::TooManySpawns) when this hook began, or the
    /// entity's state is too deep, the whole hook is [undone](LimitError) and the id is no entity's.
    pub fn spawn(&mut self, spawn: Spawn<G>) -> EntityId {
        self.host.spawn(spawn).unwrap_or(EntityId::NOBODY)
    }

    /// As [`spawn`](Zone::spawn), but past a limit it gives an error, and the hook goes on.
    pub fn try_spawn(&mut self, spawn: Spawn<G>) -> Result<EntityId, LimitError> {
        self.host.try_spawn(spawn)
    }

    /// Says whether this hook has passed a limit: by `me`'s state as it is now, by a `spawn`, or by a
    /// tell, an event or an entry's value that was dropped since the last check. It encodes all of `me`, so
    /// call it where a player's data goes into state, and take the data out again on an error.
    pub fn check_limits(&mut self, me: &Entity<G>) -> Result<(), LimitError> {
        self.host.check_limits(me)
    }

    /// Sends mail that arrives exactly once, wherever `to` is, or else comes back to
    /// [`Game::undeliverable`]. Use it for anything of value, and take the goods from `me` only if this
    /// succeeds: the change to `me` and the mail are stored together or not at all.
    #[doc(alias("reliable message", "exactly once"))]
    pub fn send(&mut self, to: EntityId, mail: G::Mail) -> Result<(), SendError> {
        self.host.send(Sending::Send, to, None, mail)
    }

    /// As [`send`](Zone::send), to a named entity. If there is none, [`Game::create_named`] makes it.
    /// The mail comes back to [`Game::undeliverable`] if the entity is quarantined or its mailbox is full.
    pub fn send_named(&mut self, to: &Name, mail: G::Mail) -> Result<(), SendError> {
        self.host.send(Sending::Send, to.id(), Some(to.clone()), mail)
    }

    /// As [`send`](Zone::send) or [`send_named`](Zone::send_named), but a full outbox queues the mail
    /// rather than refuse it. Use it in a hook that cannot say no, such as `mail`. Mail that is over 1 MiB,
    /// has an invalid name, or cannot be delivered comes back to [`Game::undeliverable`].
    ///
    /// If 8,192 of `me`'s letters were undelivered when a hook for an input, a command, mail or a wake began,
    /// that hook is [undone](LimitError). The limit is 4 while the zone holds 65,536.
    ///
    /// # Panics
    /// If the mail is over 8 MiB, as it could not even come back.
    #[doc(alias = "outbox")]
    pub fn post(&mut self, to: impl Into<Address>, mail: G::Mail) {
        let Address { id, name } = to.into();
        _ = self.host.send(Sending::Post, id, name, mail);
    }

    /// Has [`Game::serve`] take a request to an outside service, off the tick. It starts once the
    /// change to `me` is stored, and is repeated until it succeeds. Its answer comes to `me` as mail
    /// from `me`, exactly once, wherever `me` is by then.
    #[doc(alias("outbox", "webhook"))]
    pub fn call(&mut self, request: G::Mail) -> Result<(), SendError> {
        self.host.send(Sending::Call, self.context.viewpoint.me, None, request)
    }

    /// Sends mail to a nearby entity that arrives on the next tick, or not at all. Use it for a hit.
    /// A tell that is past a limit is dropped, which [`check_limits`](Zone::check_limits) reports.
    /// To or from a named entity it is the same as [`tell_far`](Zone::tell_far).
    #[doc(alias("unreliable message", "at most once"))]
    pub fn tell(&mut self, to: EntityId, mail: G::Mail) {
        _ = self.host.send(Sending::Tell, to, None, mail);
    }

    /// As [`tell`](Zone::tell), to a named entity or a player at any distance. It is never stored, and
    /// arrives within 3 s or not at all. An offline player misses it. Use it for health or presence.
    #[doc(alias = "fire and forget")]
    pub fn tell_far(&mut self, to: impl Into<Address>, mail: G::Mail) {
        let Address { id, name } = to.into();
        _ = self.host.send(Sending::TellFar, id, name, mail);
    }

    /// Shows an event to every client that sees `me`, its own included. A named entity's goes to its
    /// subscribers. An event that is past a limit is dropped, which [`check_limits`](Zone::check_limits) reports.
    #[doc(alias("multicast", "publish"))]
    pub fn emit(&mut self, event: G::Event) {
        self.host.emit(event);
    }

    /// Shows an event to `me`'s own client alone, if it has one.
    #[doc(alias("client RPC", "unicast"))]
    pub fn notify(&mut self, event: G::Event) {
        self.host.notify(event);
    }

    /// Shows an event to every client in the world. Clients of a zone that is down miss it. A zone may
    /// broadcast 16 events a tick. Past that, each entity that has not broadcast in the tick may do so
    /// once, up to 128 in all. To reach one player anywhere, send them mail and `notify` from its hook.
    pub fn broadcast(&mut self, event: G::Event) {
        self.host.broadcast(event);
    }
}
