//! Zoneweave's own values, as engines get them. They derive `State`, so they are generated for each language
//! as a game's types are, and their doc comments become that language's.

use std::collections::BTreeMap;

use zoneweave::codec::Types;
use zoneweave::{Angle, EntityId, Name, PlayerId, Rect, Return, State, Tick, Vec3, Visit, ZoneId};
use zoneweave_wire::CommandFailure;
use zoneweave_wire::named::QueryFailure;

/// Declares the types that are the same in every game, which an engine's package may use by name.
pub(crate) fn declare_fixed(types: &mut Types) {
    let shapes = [
        Options::shape,
        Stats::shape,
        World::shape,
        Name::shape,
        PlayerId::shape,
        Tick::shape,
        Vec3::shape,
        Angle::shape,
        Return::shape,
        CommandFailure::shape,
        QueryFailure::shape,
        Disconnect::shape,
    ];
    for shape in shapes {
        shape(types);
    }
}

/// Where to connect, whom to trust, and what the game loads its map from.
#[derive(State, Clone, Debug, PartialEq)]
pub struct Options {
    /// Each is `host:port`. They are tried in turn, from a random one.
    pub gateways: Vec<String>,
    /// The login token, from your backend.
    pub token: String,
    /// Which certificates to accept.
    pub trust: Trust,
    /// The name that certificates must have, if it is not the gateway's host. Not in a browser.
    pub server_name: Option<String>,
    /// The directory of the game's content. Not in a browser.
    pub content_dir: Option<String>,
    /// Files of the game's content, by path, for where there is no directory.
    pub content_files: BTreeMap<String, Vec<u8>>,
    /// Settings for the game's `load`.
    pub settings: BTreeMap<String, String>,
}

/// Which certificates a client accepts.
#[derive(State, Clone, Debug, PartialEq)]
pub enum Trust {
    /// Those from a public authority.
    PublicRoots,
    /// Those in this PEM text, and those that they issued. Not in a browser.
    Pem(String),
    /// The one with this SHA-256, in hexadecimal. Only in a browser.
    CertificateHash(String),
    /// Any, but only at a loopback address. For the `dev` command, and not in a browser.
    InsecureDev,
}

/// The shape of the world, or of the instance that the player is in.
#[derive(State, Clone, Debug, PartialEq)]
pub struct World {
    /// What the map was generated from.
    pub seed: u64,
    /// The ground, in millimetres.
    pub bounds: Rect,
    /// The side of a zone.
    pub zone_size_mm: i32,
    /// Ticks a second.
    pub tick_rate_hz: u32,
    /// In an instance, its kind.
    pub instance_kind: Option<u32>,
    /// In an instance, the player's slot, and its mode and start.
    pub visit: Option<Visit>,
}

/// What the client has measured. Counts are since it connected.
#[derive(State, Clone, Debug, PartialEq)]
pub struct Stats {
    /// The time to the zone and back.
    pub round_trip_us: u32,
    /// How far in the past other entities are drawn.
    pub interpolation_delay_us: u32,
    /// Of a million recent packets to the server, how many were lost.
    pub loss_up_ppm: u32,
    /// Of a million recent packets from the server, how many were lost.
    pub loss_down_ppm: u32,
    /// Inputs that the server has yet to confirm.
    pub pending_inputs: u32,
    /// Times that the prediction was wrong.
    pub corrections: u64,
    /// Times that the client's state differed from the server's. It should be 0.
    pub hash_mismatches: u64,
    /// Changes of zone.
    pub handoffs: u64,
    /// Gaps after which the client caught up by delta.
    pub resumes_delta: u64,
    /// Gaps after which the world was replaced.
    pub resumes_full: u64,
    /// Bytes sent.
    pub bytes_up: u64,
    /// Bytes received.
    pub bytes_down: u64,
    /// Whether the connection is a WebSocket, because QUIC did not get through.
    pub is_websocket: bool,
    /// The zone that has the player.
    pub zone: Option<ZoneId>,
    /// A tag for the node that runs that zone.
    pub node: Option<u16>,
}

/// Why a session ended.
#[derive(State, Clone, Debug, PartialEq)]
pub struct Disconnect {
    /// A fixed word to test for, such as `token_expired`.
    pub reason: String,
    /// The reason in English.
    pub message: String,
    /// The game's own text for the player, with `refused` or `ended`.
    pub text: Option<String>,
    /// With `banned`: when the ban ends, unless it is for good.
    pub banned_until_unix_ms: Option<u64>,
}

/// Something that has happened. Those about other entities come when they are due to be drawn.
#[derive(State, Clone, Debug, PartialEq)]
#[expect(missing_docs, reason = "each variant explains its fields")]
pub enum ClientEvent<E, R> {
    /// The player is in the world, with all their state.
    Joined,
    /// The servers have no room yet. The place in the login queue counts from 1.
    Queued { place: u32 },
    /// Another entity came into view.
    Entered { entity: EntityId },
    /// An entity's public state changed, the player's own too. Movement is not reported.
    Updated { entity: EntityId },
    /// An entity went out of view, or despawned.
    Left { entity: EntityId },
    /// The player's private state arrived, or changed.
    PrivateUpdated,
    /// The player's own state is over 1 MiB, and is not given until it is smaller.
    TooLarge,
    /// An entity emitted one of the game's events.
    Event { entity: EntityId, tick: Tick, event: E },
    /// Events were dropped, as more were emitted than the link carries.
    EventsMissed { entity: Option<EntityId>, count: u64 },
    /// A command was carried out, and its effects are stored.
    Reply { command: u64, reply: R },
    /// In place of a command's reply, when it has none for this reason.
    Failed { command: u64, failure: CommandFailure },
    /// A subscription has begun, and the entity's state can be read.
    Subscribed { name: Name },
    /// The public state of a named entity changed.
    NamedUpdated { name: Name },
    /// The public state of a named entity is over 1 MiB, and is not given until it is smaller.
    NamedTooLarge { name: Name },
    /// A named entity emitted one of the game's events.
    Published { name: Name, event: E },
    /// Events of a named entity may have been missed. The subscription goes on.
    PublishedMissed { name: Name },
    /// A subscription was refused or revoked, or there is no such entity any more.
    Unsubscribed { name: Name },
    /// A query's reply.
    Answer { query: u64, reply: R },
    /// In place of a query's reply.
    QueryFailed { query: u64, failure: QueryFailure },
    /// The player is now in another zone. A game has nothing to do about it.
    Handoff { zone: ZoneId },
    /// The player is in an instance. Every entity has just left, and the map is the instance's.
    EnteredInstance { visit: Visit },
    /// All are present, and the match starts at the visit's `start`.
    MatchStarting { visit: Visit },
    /// The player is back in the world, or was not let into an instance.
    Returned { why: Return },
    /// Snapshots flow again after a gap, and no event was missed.
    Resumed,
    /// The world was replaced after a long gap. Every entity has left, and those in view enter again.
    Resynced,
    /// The session is over, and no reconnect will be tried.
    Disconnected { why: Disconnect },
    /// The world has grown. Its bounds and map are the new ones, except in an instance.
    WorldGrew,
}
