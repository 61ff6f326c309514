//! The settings of the admin API's two ends: `console` and `admin`.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Subcommand};
use zoneweave::Mode;
use zoneweave_proto::{Cell, Position};

use super::{Endpoint, InternalKeys, RedisAccess, values};

#[derive(Debug, Args)]
pub struct Console {
    /// The Redis that holds the world: redis://, rediss://, redis+cluster:// or redis+sentinel://
    #[arg(long, value_name = "URL")]
    pub redis: String,
    #[command(flatten)]
    pub redis_access: RedisAccess,
    /// Where to serve the admin API [default: 127.0.0.1:4434, or any free port if that is taken]
    #[arg(long, value_name = "ADDR", value_parser = values::listen)]
    pub listen: Option<SocketAddr>,
    /// Where to serve the live map, /healthz, /readyz and /metrics
    #[arg(long, value_name = "ADDR", value_parser = values::listen)]
    pub http: Option<SocketAddr>,
    #[command(flatten)]
    pub keys: InternalKeys,
    /// The credential that every caller must show
    #[arg(long, value_name = "FILE", help_heading = "Keys")]
    pub admin_secret: Option<PathBuf>,
}

// These flags are global because those from the lower layers are put after the verb.
#[derive(Debug, Args)]
pub struct Admin {
    #[command(subcommand)]
    pub verb: Verb,
    /// The console, as HOST or HOST:PORT
    #[arg(long, global = true, value_name = "ADDR", default_value = "127.0.0.1:4434")]
    pub console: Endpoint,
    /// Print one JSON object
    #[arg(long, global = true)]
    pub json: bool,
    /// A directory as `keygen` writes it, for each file that is not named by its own flag
    #[arg(long, global = true, value_name = "DIR", help_heading = "Keys")]
    pub keys: Option<PathBuf>,
    /// The authority that issued the console's certificate
    #[arg(long, global = true, value_name = "FILE", help_heading = "Keys")]
    pub ca: Option<PathBuf>,
    /// The credential to show
    #[arg(long, global = true, value_name = "FILE", help_heading = "Keys")]
    pub admin_secret: Option<PathBuf>,
}

#[derive(Debug, Subcommand)]
pub enum Verb {
    /// List the live nodes
    Nodes,
    /// List every zone, and the node that runs it
    Zones,
    /// Say where a player is, and whether they are online
    Locate {
        /// The player's number
        player: u64,
    },
    /// Print all of a player's state
    Inspect {
        /// The player's number
        player: u64,
    },
    /// End a player's login, and take their body out of the world
    Kick {
        /// The player's number
        player: u64,
    },
    /// Put a player somewhere else, whether they are online or not
    Teleport {
        /// The player's number
        player: u64,
        /// The place, in metres
        #[arg(value_name = "X,Y[,Z]", allow_hyphen_values = true, value_parser = values::position)]
        position: Position,
    },
    /// Have a node hand its zones over and exit
    Drain {
        /// The node's address, as `nodes` lists it
        node: String,
    },
    /// Move a zone to a node, and keep it there for an hour
    Move {
        /// The zone, or an instance such as i7
        #[arg(value_name = "COLUMN,ROW", value_parser = values::cell)]
        zone: Cell,
        /// The node's address, as `nodes` lists it
        node: String,
    },
    /// List the entities that were set aside because the game panicked for them
    Quarantined,
    /// Put a quarantined entity back
    Release {
        /// Its name, as `quarantined` lists it
        entity: String,
    },
    /// Run one of the game's commands for a player, once for each key
    Command {
        /// The player's number
        player: u64,
        /// The command, such as {"Rename":{"name":"Ada"}}
        #[arg(value_name = "JSON")]
        command: String,
        /// The idempotency key: for 24 hours, the same one gives the first reply and does nothing
        #[arg(long, value_name = "TEXT")]
        key: String,
    },
    /// List the open instances
    Instances,
    /// Make an instance, unless one of that name is open
    Open(Recipe),
    /// Send a player who is online to an open instance
    Enter {
        /// The player's number
        player: u64,
        /// The instance's name
        name: String,
        /// They only watch
        #[arg(long)]
        spectator: bool,
    },
    /// Record a zone's ticks to a file, for `replay`
    Record {
        /// The zone, or an instance such as i7
        #[arg(value_name = "COLUMN,ROW", value_parser = values::cell)]
        zone: Cell,
        /// Where to write it
        file: PathBuf,
        /// For how long, up to 590. Ctrl-C ends it early, and keeps it
        #[arg(long, value_name = "S", default_value = "10", value_parser = values::seconds)]
        seconds: Duration,
    },
}

#[derive(Debug, Args)]
pub struct Recipe {
    /// Players who ask for this name go there
    pub name: String,
    /// How many slots it has
    #[arg(long, value_name = "N")]
    pub capacity: u32,
    /// Which of the game's maps it has
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub kind: u32,
    /// The seed of that map [default: another for each instance]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// The length of its sides
    #[arg(long, value_name = "METRES", default_value_t = 256)]
    pub size: u32,
    /// How it keeps its clients in step: state, rollback or lockstep
    #[arg(long, value_name = "M", default_value = "state")]
    pub mode: Mode,
    /// It starts once every slot is taken
    #[arg(long = "match")]
    pub is_match: bool,
    /// How long it waits for its first player, and for a silent one
    #[arg(long, value_name = "S", default_value = "10", value_parser = values::seconds)]
    pub timeout: Duration,
}
