//! The one trait that a game implements.

use std::collections::BTreeMap;

use crate::{
    AvatarRules, Body, Bot, BotBrief, Deck, Entity, EntityId, Erasure, Login, Lookups, Name,
    OldSave, Other, PlayerId, Query, Rect, Return, Scene, Site, Spawn, State, Tick, WorldInfo,
    Zone,
};

/// A game's rules. `Self` is its map and content, which never change. What a client's
/// hooks read of them must be the same as on the server.
///
/// A hook changes only `me`. It reads other entities through its [`Zone`], whichever side of a
/// border they are on, and reaches them by mail. So rules that work in one zone work across many.
///
/// Hooks must be deterministic: no clock, no hash-order iteration, and random numbers only from
/// [`Zone::rng`]. State holds no floats, but a hook may compute with them: `+ - * /`, `sqrt`, rounding
/// and casts are safe anywhere, while `sin`, `powf` and the like differ between platforms, and are
/// safe only in hooks that no client runs. Clients run `load`, `map_hash`, `predict`, `predict_in`,
/// `solid_mm` and `sight_mm`, and in rollback and lockstep all hooks of the instance.
///
/// A hook that panics restarts its zone from the last commit, and one that passes a limit is
/// [undone](crate::LimitError).
///
/// Use `()` for any type that you do not need, and enums for entities of different kinds.
#[allow(unused_variables)]
pub trait Game: Sized + Send + Sync + 'static {
    /// Names the game. A store or a client of another game is refused.
    const NAME: &'static str;

    /// Raise it when a saved type loses a field or a variant, or changes in shape or meaning. Older
    /// saves then go through [`migrate`](Game::migrate). Adding a field or a variant needs nothing.
    /// List a lost field as `#[state(removed = "..")]`.
    ///
    /// Either way, a build refuses what a newer one has saved, rather than lose any of it.
    const SAVE_VERSION: u32 = 1;

    /// Numbers the game's client, from 1. Raise it when a type that clients send or receive changes, and
    /// mark each new field and variant `#[state(since = ..)]` with the new number.
    #[doc(alias("protocol version", "patch"))]
    const CLIENT_VERSION: u32 = 1;

    /// The oldest client version that this build speaks, at most 63 below [`CLIENT_VERSION`](Game::CLIENT_VERSION).
    /// An older client is told `update_required`. A client and a node play at the lower of their two versions.
    const OLDEST_CLIENT_VERSION: u32 = Self::CLIENT_VERSION;

    /// Numbers what the game has put in its zones, from 1. Raise it to have [`patch`](Game::patch) run.
    /// Never lower it.
    const CONTENT_VERSION: u32 = 1;

    /// How far from `me` a hook can see other entities, in millimetres, up to 1,000,000. The answer
    /// is the same wherever the borders are. Each zone is sent the entities this far past its border,
    /// and 20 m more, so ask for no more than you need. In an instance, hooks see all of it.
    #[doc(alias("AOI", "area of interest", "interest radius"))]
    const REACH_MM: i32 = 100_000;

    /// The farthest from which any entity is seen, in millimetres, up to 2,000,000. Set it if
    /// [`sight_mm`](Game::sight_mm) is to pass the view radius. The zones this far around a player stay loaded.
    #[doc(alias("draw distance", "view distance"))]
    const SIGHT_MM: i32 = 0;

    /// What a player takes into rollback and lockstep. With `None`, those modes are refused.
    ///
    /// Their clients run the hooks too, and so see all that is in the instance: private and hidden
    /// state, what is concealed, and its random numbers. With `None`, no client contains the server's hooks.
    #[doc(alias = "full sync")]
    const AVATAR: Option<AvatarRules<Self>> = None;

    /// The kinds of entity that have a [`Name`] and no position, such as `"guild"`. Each has 1 to 32 of the
    /// characters `a-z`, `0-9`, `_` and `-`. Never take a kind out while entities of it are stored.
    const NAMED_KINDS: &'static [&'static str] = &[];

    /// One tick of a player's intent, at most 64 bytes on the wire. Its zero value (zeros, `false`,
    /// `None`, first variants) must mean "do nothing".
    #[doc(alias = "usercmd")]
    type Input: State;
    /// What a client predicts beside its body, such as aim and cooldowns. Keep it small.
    type Predicted: State;
    /// What everyone in view sees of an entity, and what subscribers see of a named one.
    #[doc(alias = "replicated state")]
    type Public: State;
    /// What a player alone sees of their own entity.
    #[doc(alias = "owner only")]
    type Private: State;
    /// What only the server sees.
    #[doc(alias = "server only")]
    type Hidden: State;
    /// A reliable request from a client, at most 4 KiB on the wire.
    #[doc(alias("RPC", "server RPC", "reliable message"))]
    type Command: State;
    /// The answer to a command. The client gets it once the command's effects are stored. It may be a
    /// `Result`, though an `Err` undoes nothing: check first, then change `me`.
    type Reply: State;
    /// A message from one entity to another, to its own future, or to and from an outside service.
    #[doc(alias = "message")]
    type Mail: State;
    /// Something that clients are told happened, such as a shot or a line of chat.
    #[doc(alias("client RPC", "multicast"))]
    type Event: State;

    /// Loads or generates the map, on the server and on each client. It is also called for each
    /// instance, for which [`WorldInfo::instance_kind`] says which map is wanted, and again when the world
    /// [grows](Game::ground_hash).
    ///
    /// [`WorldInfo::content`] has the game's files and settings, and [`WorldInfo::side`] says where this
    /// is running. It may be slow. An instance's [`timeout_ms`](crate::Instance::timeout_ms) must allow for that.
    fn load(world: &WorldInfo) -> Result<Self, LoadError>;

    /// A hash of what `load` made. A client whose map differs from the server's is refused, unless either
    /// side [accepts](Game::accepts_map) the other's.
    #[doc(alias = "checksum")]
    fn map_hash(&self) -> u64 {
        0
    }

    /// Whether a client or a server with another map may play with this one. List the hashes of earlier
    /// releases here. Where the maps differ, the server's counts, and the client is corrected.
    fn accepts_map(&self, other_hash: u64) -> bool {
        false
    }

    /// A hash of the part of the map that lies on `ground`, which lets the world grow. `admin grow` loads the
    /// map at the new size, and is refused unless this gives the same for the old bounds as it did before.
    ///
    /// With `None`, [`map_hash`](Game::map_hash) must stay the same. A game that has a map and neither
    /// hash cannot grow.
    fn ground_hash(&self, ground: Rect) -> Option<u64> {
        None
    }

    /// Lists the functions of the map that a client in another language may call, such as one that gives
    /// the walls to draw. They run on the client, and reach no server.
    fn lookups(lookups: &mut Lookups<Self>) {}

    /// Fills a zone or an instance with its first entities, once in its life.
    fn populate(&self, site: &mut Site<'_, Self>) {}

    /// Brings a zone or a persistent instance up to a [`CONTENT_VERSION`](Game::CONTENT_VERSION). It runs once
    /// for each version from 2, in order, and is stored together with all that it does. A new zone or instance
    /// gets `populate` and then every patch, so leave `populate` and the earlier patches as they are.
    #[doc(alias("content patch", "migration"))]
    fn patch(&self, site: &mut Site<'_, Self>, version: u32) {}

    /// Spawns the transient entities that a zone or an instance should have. It runs after `populate` and any
    /// patches, whenever the zone starts without them: at first, and after a crash. A deploy does not call it.
    ///
    /// Spawn them all, at the same positions each time: [`Site::spawn`] skips those that are still alive. If one
    /// is lost in the crash of a zone that it has walked into, this runs again, and only that spawn and the mail
    /// to it take effect.
    #[doc(alias("respawn", "on load"))]
    fn loaded(&self, site: &mut Site<'_, Self>) {}

    /// Whether a login may play. It is asked at every login, with `me` unless the player is new. The client
    /// gets the first 512 bytes of an error. A session that the player already has goes on.
    #[doc(alias("authorize", "allowlist", "entitlement"))]
    fn admit(&self, login: &Login, me: Option<&Entity<Self>>) -> Result<(), String> {
        Ok(())
    }

    /// Makes a player's entity at their first login, anywhere in the world. It is always durable.
    fn create(&self, login: &Login) -> Spawn<Self>;

    /// Makes a named entity for the first mail, far tell or backend command that is sent to its name. With
    /// `None`, the mail goes back. That mail is read before the entity's first wake, and an entity that
    /// turns it down should [`despawn`](Entity::despawn).
    fn create_named(&self, name: &Name) -> Option<Spawn<Self>> {
        None
    }

    /// Whether an honest client could send this input. An input that fails is counted and dropped.
    #[doc(alias("anti-cheat", "input validation"))]
    fn valid(&self, input: &Self::Input) -> bool {
        true
    }

    /// The input to repeat when the next is missing: `last` without its one-shot buttons.
    /// After six ticks of that, the zero input is used.
    #[doc(alias = "input prediction")]
    fn held(&self, last: &Self::Input) -> Self::Input {
        last.clone()
    }

    /// Adds the one-shot buttons of an input that came too late to the one about to be applied.
    fn carry(&self, late: &Self::Input, next: &mut Self::Input) {}

    /// Moves a player by one tick. The server and the client both run it, and the client runs it
    /// again after a correction, so it must depend on its arguments alone. To meet doors, gates or
    /// carriers, write [`predict_in`](Game::predict_in) instead.
    #[doc(alias("client-side prediction", "reconciliation", "movement"))]
    fn predict(
        &self,
        tick: Tick,
        body: &mut Body,
        predicted: &mut Self::Predicted,
        input: &Self::Input,
    ) {
    }

    /// As [`predict`](Game::predict), with the solids around the player. Write one of the two. While the
    /// player rides, `body` is in the frame of [their carrier](Scene::carrier).
    #[doc(alias("collision", "moving platform"))]
    fn predict_in(
        &self,
        scene: &mut Scene<'_, Self>,
        body: &mut Body,
        predicted: &mut Self::Predicted,
        input: &Self::Input,
    ) {
        self.predict(scene.tick(), body, predicted, input);
    }

    /// Makes an entity a solid, which [`predict_in`](Game::predict_in) sees, and says how far it extends from
    /// its position over the ground, up to 64,000. What a solid does to a player is for that hook to decide.
    #[doc(alias("collider", "door", "gate", "obstacle"))]
    fn solid_mm(&self, public: &Self::Public) -> Option<i32> {
        None
    }

    /// The effects of an input that only the server decides. It runs right after `predict`.
    fn act(&self, zone: &mut Zone<'_, Self>, me: &mut Entity<Self>, input: &Self::Input) {}

    /// An entity's wake has come. See [`Entity::wake_at`] and [`Entity::wake_when_near`].
    #[doc(alias("think", "update"))]
    fn wake(&self, zone: &mut Zone<'_, Self>, me: &mut Entity<Self>) {}

    /// Carries out a player's command, once and in order. Check it: the client may send anything.
    #[doc(alias = "RPC")]
    fn command(
        &self,
        zone: &mut Zone<'_, Self>,
        me: &mut Entity<Self>,
        command: Self::Command,
    ) -> Self::Reply {
        State::zero()
    }

    /// Carries out a command from your backend, which came through the admin API, for a player who
    /// may be offline, or for any other entity. No client can reach this hook, so put here what only
    /// you may do.
    fn backend_command(
        &self,
        zone: &mut Zone<'_, Self>,
        me: &mut Entity<Self>,
        command: Self::Command,
    ) -> Self::Reply {
        self.command(zone, me, command)
    }

    /// Answers a client's question to a named entity, and stores nothing. With `None`, the client is told
    /// only that it was refused. Any client may ask any entity, so check [`Query::player`].
    fn query(
        &self,
        query: &mut Query<'_, Self>,
        me: &Entity<Self>,
        command: Self::Command,
    ) -> Option<Self::Reply> {
        None
    }

    /// Whether a player's client may follow a named entity's public state and events. It is asked again
    /// whenever the entity changes, so a member who is thrown out sees nothing more.
    #[doc(alias("subscription", "pub/sub"))]
    fn may_subscribe(&self, me: &Entity<Self>, player: PlayerId) -> bool {
        false
    }

    /// Mail has come, by [`Zone::send`], [`Zone::tell`], [`Zone::set_timer`] or [`Zone::call`].
    /// Sent mail and the answers to calls reach offline players too.
    fn mail(
        &self,
        zone: &mut Zone<'_, Self>,
        me: &mut Entity<Self>,
        from: EntityId,
        mail: Self::Mail,
    ) {
    }

    /// Mail that `me` sent has come back, because `to` does not exist or [could not take it](crate::LimitError).
    /// Take back what it carried.
    #[doc(alias = "bounce")]
    fn undeliverable(
        &self,
        zone: &mut Zone<'_, Self>,
        me: &mut Entity<Self>,
        to: EntityId,
        mail: Self::Mail,
    ) {
    }

    /// A player's body has entered the world, at their first login or after being offline.
    fn joined(&self, zone: &mut Zone<'_, Self>, me: &mut Entity<Self>) {}

    /// Runs once for each login that was [admitted](Game::admit). Keep what its claims say, such as a new name.
    fn logged_in(&self, zone: &mut Zone<'_, Self>, me: &mut Entity<Self>, login: &Login) {}

    /// A player has a client, at each login and when a client comes back after [`disconnected`](Game::disconnected).
    /// In what is stored, the two strictly alternate, between `joined` and `left`.
    #[doc(alias = "presence")]
    fn connected(&self, zone: &mut Zone<'_, Self>, me: &mut Entity<Self>) {}

    /// A player's client has logged out, has been replaced, or has been silent for 6 s. The body lingers.
    /// A handoff, a deploy or a shorter cut does not call this. If the body of a silent client keeps
    /// changing zones, it takes up to 19 s.
    #[doc(alias = "presence")]
    fn disconnected(&self, zone: &mut Zone<'_, Self>, me: &mut Entity<Self>) {}

    /// A player's body is about to leave the world, because its linger time is over. The player is then
    /// offline. In what is stored, this and `joined` strictly alternate, even through crashes.
    fn left(&self, zone: &mut Zone<'_, Self>, me: &mut Entity<Self>) {}

    /// An operator is erasing this player. Settle with their guild and their auctions by mail, and give
    /// [`Erasure::Wait`] until the answers have come. It is asked again after each letter, so note in `me`
    /// what you have sent.
    #[doc(alias("delete account", "GDPR"))]
    fn erasing(&self, zone: &mut Zone<'_, Self>, me: &mut Entity<Self>) -> Erasure {
        Erasure::Done
    }

    /// The last hook of a player who is erased. What they still hold vanishes, so [`record`](Zone::record) it.
    fn erased(&self, zone: &mut Zone<'_, Self>, me: &mut Entity<Self>) {}

    /// A player has taken a slot in an instance, and stands in its middle. See [`Entity::visit`].
    fn entered(&self, zone: &mut Zone<'_, Self>, me: &mut Entity<Self>) {}

    /// A match starts. It is called on one tick for each player who has a slot.
    fn started(&self, zone: &mut Zone<'_, Self>, me: &mut Entity<Self>) {}

    /// A player who asked to enter an instance is back where they stood, whether they got in or not.
    fn returned(&self, zone: &mut Zone<'_, Self>, me: &mut Entity<Self>, why: Return) {}

    /// `me` is a durable entity whose instance has ended or was lost. It is in the middle of some zone
    /// of the world, unseen, for this one hook. Send on what it holds, and [`despawn`](Entity::despawn) it.
    ///
    /// An entity that is not despawned is kept in quarantine, where `audit` still counts it. Releasing it
    /// calls this again, and if it is still not despawned it stays in the world.
    fn left_behind(&self, zone: &mut Zone<'_, Self>, me: &mut Entity<Self>) {}

    /// Takes a request from [`Zone::call`] to an outside service, and gives the answer. Write it as an
    /// `async fn`. It runs on the server's tokio runtime, and need not be deterministic.
    ///
    /// It is tried again after an error, a panic, 30 s without an answer, an answer past the limits of mail, or a
    /// restart of its zone, always with the same [`Call::key`]. So give a refusal that is final as an
    /// answer.
    fn serve(
        &self,
        call: Call,
        request: Self::Mail,
    ) -> impl Future<Output = Result<Self::Mail, CallError>> + Send {
        async { Err("the game does not implement `serve`".into()) }
    }

    /// Brings a save of an older [`SAVE_VERSION`](Game::SAVE_VERSION) up to date, whenever one is
    /// read, even that of a player who comes back after a year. The save is refused, and kept as
    /// it is, on an error or a panic, or if it still has a field that your types neither have nor
    /// list as `#[state(removed = "..")]`.
    #[doc(alias("schema migration", "upgrade"))]
    fn migrate(&self, save: &mut OldSave<'_>) -> Result<(), LoadError> {
        Ok(())
    }

    /// Whether an entity is kept from clients, its events too, unless [`reveals`](Game::reveals) says
    /// otherwise. Its own client always sees it, and so do hooks, so a monster must skip it by itself.
    /// A [`Zone::broadcast`] still reaches everyone, with the entity's id.
    #[doc(alias("visibility", "relevancy", "fog of war", "stealth"))]
    fn concealed(&self, public: &Self::Public) -> bool {
        false
    }

    /// Whether a player sees a concealed entity all the same. It is asked on every tick, for each
    /// concealed entity within their view radius. A panic here is blamed on the concealed entity.
    #[doc(alias("visibility", "relevancy"))]
    fn reveals(&self, viewer: &Entity<Self>, concealed: Other<'_, Self>) -> bool {
        false
    }

    /// From how far clients see an entity and its events, in millimetres. With `None`, that is the view
    /// radius. A range past both the view radius and [`SIGHT_MM`](Game::SIGHT_MM) is cut off at the larger.
    /// What hooks see does not depend on it.
    #[doc(alias("draw distance", "cull distance", "relevancy", "visibility"))]
    fn sight_mm(&self, public: &Self::Public) -> Option<i32> {
        None
    }

    /// How much an entity's updates matter when a client's bandwidth is short, beside its distance.
    /// One of priority 2 is updated about twice as often as one of priority 1.
    #[doc(alias("priority accumulator", "net priority"))]
    fn priority(&self, public: &Self::Public) -> u8 {
        1
    }

    /// Whether an entity can be [ridden](Zone::board), and its heading. It is not asked about players.
    ///
    /// A carrier moves as any entity does. Its riders change zones with it and are drawn on it. For
    /// [`REACH_MM`](Game::REACH_MM) and for what clients see, they count as standing at its position.
    /// A carrier cannot ride.
    #[doc(alias("ship", "vehicle", "mount", "lift", "moving platform"))]
    fn carrier(&self, public: &Self::Public) -> Option<Deck> {
        None
    }

    /// What the live map calls a player, and finds them by. With `None` it has only their number.
    fn player_name<'a>(&self, player: &'a Entity<Self>) -> Option<&'a str> {
        None
    }

    /// Counts what a durable entity holds, for `audit`.
    fn tally(&self, entity: &Entity<Self>, totals: &mut Totals) {}

    /// Counts what a piece of mail carries, for `audit`. Timers and unanswered calls count too.
    fn tally_mail(&self, mail: &Self::Mail, totals: &mut Totals) {}

    /// The [`Login::data`] of a bot, so that `create` can start it in a fitting place.
    fn bot_login(brief: &BotBrief) -> String {
        String::new()
    }

    /// A bot for load tests, or `None` if the game has none for the brief's pattern.
    fn bot(&self, brief: &BotBrief) -> Option<Box<dyn Bot<Self>>> {
        None
    }
}

/// Why a call to an outside service is to be tried again.
pub type CallError = Box<dyn std::error::Error + Send + Sync>;

/// One call to an outside service.
#[derive(State, Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Call {
    /// The same for every attempt at this call, and for no other. Give it to the service as an
    /// idempotency key.
    #[doc(alias = "idempotency key")]
    pub key: String,
    /// Who made the call.
    pub from: EntityId,
}

impl Call {
    /// From its parts.
    pub fn new(key: impl Into<String>, from: EntityId) -> Call {
        Call { key: key.into(), from }
    }
}

/// Why a game could not load its map, or a save.
pub type LoadError = Box<dyn std::error::Error + Send + Sync>;

/// Named sums over the whole world, such as all its coins.
#[derive(State, Clone, Debug, Default, PartialEq, Eq)]
pub struct Totals(BTreeMap<String, i64>);

impl Totals {
    /// Adds to one sum.
    pub fn add(&mut self, name: &str, amount: i64) {
        let total = self.0.entry(name.to_owned()).or_default();
        *total = total.saturating_add(amount);
    }

    /// One sum, which is 0 if nothing was added to it.
    pub fn get(&self, name: &str) -> i64 {
        self.0.get(name).copied().unwrap_or(0)
    }

    /// Every sum, by name.
    pub fn iter(&self) -> impl Iterator<Item = (&str, i64)> {
        self.0.iter().map(|(name, total)| (name.as_str(), *total))
    }
}
