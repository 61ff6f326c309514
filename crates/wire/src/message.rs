//! The messages on a connection's reliable stream. Each starts with a byte for its kind.

use bytes::Bytes;
use zoneweave::codec::{BitReader, BitWriter, DecodeError, Decoded};
use zoneweave::{Layout, PlayerId, State, Tick, WorldInfo, ZoneId};

use crate::named::{NamedMessage, Part};
use crate::{DisconnectReason, Farewell, MAX_COMMAND_FORMS, MAX_VERSIONS_BYTES, PROTOCOL};

/// What a client keeps in order to go on with its login over a new connection.
#[derive(State, Clone, Copy, Debug, PartialEq, Eq)]
pub struct Resume {
    /// From the [`Welcome`].
    pub ticket: [u8; 16],
    /// The last view that the client saw, so that the zone gives new views other numbers.
    pub view: u8,
}

/// From the client.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ClientMessage {
    /// The first message.
    Hello {
        /// The login token.
        token: String,
        /// Present when this is not the login's first connection.
        resume: Option<Resume>,
    },
    /// A hello in another version of the protocol.
    OtherProtocol(u8),
    /// The map is loaded. It is sent again for each larger size of the world.
    Ready {
        /// The client's [`ClientVersions`](zoneweave_engine::ClientVersions), in wire form.
        versions: Bytes,
        /// The hash of the loaded map.
        map_hash: u64,
        /// Its [fingerprint](crate::full_sync::fingerprint) for rollback and lockstep.
        sync_fingerprint: u64,
        /// How many zones the loaded world has, or 0 if it has never grown.
        grown_zones: u32,
    },
    /// The answer to [`ServerMessage::OtherMap`].
    MapVerdict {
        /// The zone's.
        map_hash: u64,
        /// Whether the client's game plays with that map.
        accepts: bool,
    },
    /// The client's map of an instance is not the instance's. It is repeated until it is answered.
    InstanceMap {
        /// The instance.
        zone: ZoneId,
        /// The client's.
        map_hash: u64,
        /// Whether the client's game plays with the instance's map.
        accepts: bool,
    },
    /// A command.
    Command {
        /// Counts the login's commands, from 1.
        number: u64,
        /// The client has the replies up to this one.
        confirmed: u64,
        /// The [forms](crate::forms) of the game's command.
        body: Bytes,
    },
    /// Asks which place in the login queue a hello would get, without taking it.
    Peek {
        /// The login token.
        token: String,
        /// Whether that hello would resume.
        resuming: bool,
    },
    /// About named entities.
    Named(NamedMessage),
}

impl ClientMessage {
    /// Encodes the message.
    pub fn encode(&self) -> Bytes {
        let mut out = BitWriter::default();
        match self {
            Self::Hello { token, resume } => {
                [0, PROTOCOL].encode(&mut out);
                token.encode(&mut out);
                resume.encode(&mut out);
            }
            Self::OtherProtocol(protocol) => [0, *protocol].encode(&mut out),
            Self::Ready { versions, map_hash, sync_fingerprint, grown_zones } => {
                match grown_zones {
                    0 => out.bits(1, 8),
                    zones => out.bits(10 | u64::from(*zones) << 8, 40),
                }
                out.bits(*map_hash, 64);
                out.bits(*sync_fingerprint, 64);
                out.blob(versions);
            }
            Self::MapVerdict { map_hash, accepts } => {
                out.bits(8, 8);
                out.bits(*map_hash, 64);
                out.flag(*accepts);
            }
            Self::InstanceMap { zone, map_hash, accepts } => {
                out.bits(9, 8);
                out.bits(*map_hash, 64);
                (*accepts, *zone).encode(&mut out);
            }
            Self::Command { number, confirmed, body } => {
                out.bits(2, 8);
                (*number, *confirmed).encode(&mut out);
                out.blob(body);
            }
            Self::Peek { token, resuming } => {
                out.bits(3, 8);
                token.encode(&mut out);
                resuming.encode(&mut out);
            }
            Self::Named(message) => message.encode(&mut out),
        }
        Bytes::copy_from_slice(out.bytes())
    }

    /// Decodes a message.
    pub fn decode(bytes: &[u8]) -> Decoded<Self> {
        let input = &mut BitReader::new(bytes);
        let message = match input.bits(8)? {
            0 => match u8::decode(input)? {
                PROTOCOL => {
                    Self::Hello { token: State::decode(input)?, resume: State::decode(input)? }
                }
                other => return Ok(Self::OtherProtocol(other)),
            },
            kind @ (1 | 10) => {
                let grown_zones = if kind == 1 { 0 } else { input.bits(32)? as u32 };
                let (map_hash, sync_fingerprint) = (input.bits(64)?, input.bits(64)?);
                let versions: Bytes = input.blob()?;
                if versions.len() > MAX_VERSIONS_BYTES {
                    return Err(DecodeError::TooLarge);
                }
                Self::Ready { versions, map_hash, sync_fingerprint, grown_zones }
            }
            2 => {
                let (number, confirmed) = State::decode(input)?;
                let body: Bytes = input.blob()?;
                if body.len() > MAX_COMMAND_FORMS {
                    return Err(DecodeError::TooLarge);
                }
                Self::Command { number, confirmed, body }
            }
            3 => Self::Peek { token: State::decode(input)?, resuming: State::decode(input)? },
            8 => Self::MapVerdict { map_hash: input.bits(64)?, accepts: input.flag()? },
            9 => Self::InstanceMap {
                map_hash: input.bits(64)?,
                accepts: input.flag()?,
                zone: State::decode(input)?,
            },
            kind => Self::Named(NamedMessage::decode(kind, input)?),
        };
        input.finish()?;
        Ok(message)
    }
}

/// The answer to a hello.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Welcome {
    /// Who the client is.
    pub player: PlayerId,
    /// The secret with which it can resume.
    pub ticket: [u8; 16],
    /// The world's shape.
    pub world: WorldInfo,
    /// How far the player sees.
    pub view_radius_mm: i32,
    /// How far back the solids that an input meets may be.
    pub rewind_ms: u64,
}

/// Why a command gets no reply. Later commands go on as usual.
#[derive(State, Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CommandFailure {
    /// Its hook passed a [limit](zoneweave::LimitError), and nothing was changed.
    #[error("the command passed a limit of the server, and was undone")]
    Undone,
    /// It was carried out and its effects are stored, but its reply is over 1 MiB.
    #[error("the command was carried out, but its reply is too large to send")]
    ReplyTooLarge,
    /// It was carried out and its reply was [deferred](zoneweave::Zone::defer_reply), but none came
    /// within 30 s. The mail that it sent may still take effect.
    #[error("the command was carried out, but its reply did not come in time")]
    Unanswered,
    /// The player's node runs an older build of the game, which lacks part of the command. It did not run.
    #[error("the server is too old for the command, which did not run")]
    Incompatible,
    /// It was carried out and its effects are stored, but the client version in use lacks its reply.
    #[error("the command was carried out, but this client version has no form for its reply")]
    ReplyIncompatible,
}

/// From the gateway.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ServerMessage {
    /// The login is accepted. Only `Queued` may come before it.
    Welcome(Box<Welcome>),
    /// Consecutive reliable messages of one view.
    Reliables {
        /// The view.
        view: u8,
        /// How many of the view's reliable messages come before these.
        first: u64,
        /// Each is a [`ReliableMessage`](crate::ReliableMessage).
        bodies: Vec<Bytes>,
    },
    /// A command's effects are stored.
    Reply {
        /// The command's number.
        number: u64,
        /// The [form](crate::forms) of the game's reply.
        body: Bytes,
    },
    /// This gateway is stopping, or gets no snapshots for the client: resume over a new connection,
    /// then close this one.
    Move,
    /// The player's zone is now run by the node with this [`node_tag`](crate::node_tag).
    Node(u16),
    /// A new [`InstanceStatus`](crate::InstanceStatus). It precedes the reliable messages of any
    /// view that it applies to.
    InstanceStatus(Bytes),
    /// The tick at which the player came onto the map that the next `InstanceStatus` names.
    Arrived(Tick),
    /// The client's place in a login queue, from 1. Before the welcome that is the gateway's queue,
    /// and after it the zone's. As the answer to a peek, 0 means that there is no wait.
    Queued(u32),
    /// A command gets no reply.
    Failed {
        /// The command's number.
        number: u64,
        /// Why it has no reply.
        failure: CommandFailure,
    },
    /// What subscriptions and queries have brought.
    Parts(Vec<Part>),
    /// The session is over, and the client is to close the connection. It may come before the welcome.
    Farewell(Farewell),
    /// The player's zone has a map with this hash, and its game does not accept the client's. The client
    /// answers with [`ClientMessage::MapVerdict`].
    OtherMap(u64),
    /// This instance plays with the map of a [`ClientMessage::InstanceMap`].
    InstanceMapAccepted(ZoneId),
    /// The world now has so many columns and rows. The client loads its map again.
    Grown(u32, u32),
    /// A kind from a later release, which a client ignores.
    Unknown(u8),
}

impl ServerMessage {
    /// Encodes the message.
    pub fn encode(&self) -> Bytes {
        let mut out = BitWriter::default();
        match self {
            Self::Welcome(welcome) => {
                let Welcome { player, ticket, world, view_radius_mm, rewind_ms } = &**welcome;
                let (layout, present) = (world.first_layout(), world.layout());
                let size_m = layout.zone_size_mm() as u32 / 1000;
                out.bits(if present == layout { 0 } else { 13 }, 8);
                ticket.encode(&mut out);
                [player.0, world.seed()].encode(&mut out);
                [layout.columns(), layout.rows(), size_m, world.tick_rate_hz()].encode(&mut out);
                (*view_radius_mm, *rewind_ms).encode(&mut out);
                if present != layout {
                    (present.columns(), present.rows()).encode(&mut out);
                }
            }
            Self::Reliables { view, first, bodies } => {
                [1, *view].encode(&mut out);
                first.encode(&mut out);
                out.number(bodies.len() as u64, 1);
                bodies.iter().for_each(|body| out.blob(body));
            }
            Self::Reply { number, body } => {
                out.bits(2, 8);
                number.encode(&mut out);
                out.blob(body);
            }
            Self::Move => out.bits(3, 8),
            Self::Node(tag) => out.bits(4 | u64::from(*tag) << 8, 24),
            Self::InstanceStatus(bytes) => {
                out.bits(5, 8);
                out.blob(bytes);
            }
            Self::Arrived(tick) => (6u8, *tick).encode(&mut out),
            Self::Queued(place) => (7u8, *place).encode(&mut out),
            Self::Failed { number, failure } => (8u8, (*number, *failure)).encode(&mut out),
            Self::Parts(parts) => {
                out.bits(9, 8);
                out.number(parts.len() as u64, 1);
                parts.iter().for_each(|part| part.encode(&mut out));
            }
            Self::Farewell(Farewell { reason, text, until_unix_ms }) => {
                (10u8, reason.code()).encode(&mut out);
                text.encode(&mut out);
                until_unix_ms.encode(&mut out);
            }
            Self::OtherMap(map_hash) => {
                out.bits(11, 8);
                out.bits(*map_hash, 64);
            }
            Self::InstanceMapAccepted(zone) => (12u8, *zone).encode(&mut out),
            Self::Grown(columns, rows) => (14u8, (*columns, *rows)).encode(&mut out),
            Self::Unknown(kind) => kind.encode(&mut out),
        }
        Bytes::copy_from_slice(out.bytes())
    }

    /// Decodes a message.
    pub fn decode(bytes: &[u8]) -> Decoded<Self> {
        let input = &mut BitReader::new(bytes);
        let message = match u8::decode(input)? {
            kind @ (0 | 13) => {
                let ticket = State::decode(input)?;
                let [player, seed] = State::decode(input)?;
                let [columns, rows, size_m, rate_hz] = State::decode(input)?;
                let (view_radius_mm, rewind_ms) = State::decode(input)?;
                let present = if kind == 0 { (columns, rows) } else { State::decode(input)? };
                let world = Layout::new(columns, rows, size_m)
                    .and_then(|first| WorldInfo::new(seed, first, rate_hz))
                    .and_then(|first| first.grown_to(present.0, present.1))
                    .map_err(|_| DecodeError::Invalid("world"))?;
                let player = PlayerId(player);
                Self::Welcome(Box::new(Welcome {
                    player,
                    ticket,
                    world,
                    view_radius_mm,
                    rewind_ms,
                }))
            }
            1 => Self::Reliables {
                view: State::decode(input)?,
                first: State::decode(input)?,
                bodies: (0..input.count()?).map(|_| input.blob()).collect::<Decoded<_>>()?,
            },
            2 => Self::Reply { number: State::decode(input)?, body: input.blob()? },
            3 => Self::Move,
            4 => Self::Node(input.bits(16)? as u16),
            5 => Self::InstanceStatus(input.blob()?),
            6 => Self::Arrived(State::decode(input)?),
            7 => Self::Queued(State::decode(input)?),
            8 => Self::Failed { number: State::decode(input)?, failure: State::decode(input)? },
            9 => Self::Parts(
                (0..input.count()?).map(|_| Part::decode(input)).collect::<Decoded<_>>()?,
            ),
            10 => {
                let (code, text, until_unix_ms): (u64, String, _) = State::decode(input)?;
                let reason = DisconnectReason::from_code(code);
                Self::Farewell(Farewell::new(reason, &text, until_unix_ms))
            }
            11 => Self::OtherMap(input.bits(64)?),
            12 => Self::InstanceMapAccepted(State::decode(input)?),
            14 => Self::Grown(State::decode(input)?, State::decode(input)?),
            kind => return Ok(Self::Unknown(kind)),
        };
        input.finish()?;
        Ok(message)
    }
}
