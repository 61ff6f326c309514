//! The verbs of `admin`, and their arguments.

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::NonEmptyStringValueParser;
use clap::{Args, Subcommand};
use zoneweave::Mode;
use zoneweave_proto::{Cell, Position};

use super::values::{self, Grid};

#[derive(Debug, Subcommand)]
pub enum Verb {
    /// List the live nodes
    Nodes,
    /// List every zone and partition, and the node that runs it
    Zones,
    /// Say where an entity is, and whether a player is online
    Locate(Entity),
    /// Print all of an entity's state
    Inspect(Entity),
    /// End a player's login, and take their body out of the world
    Kick {
        /// The player's number
        player: u64,
    },
    /// List the players, online and resting, a page at a time
    Players {
        /// Which page: the `next` of the page before [default: the first]
        #[arg(long, value_name = "NEXT", allow_hyphen_values = true)]
        page: Option<String>,
        /// About how many players a page has, up to 1,000
        #[arg(long, value_name = "N", default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..))]
        limit: u32,
    },
    /// End a player's session, and refuse their logins
    Ban {
        /// The player's number. They need not have logged in
        player: u64,
        /// How long the ban lasts [default: for good]
        #[arg(long = "for", value_name = "SECONDS")]
        seconds: Option<u64>,
    },
    /// Lift a player's ban
    Unban {
        /// The player's number
        player: u64,
    },
    /// Erase a player, once the game has settled their affairs. If it fails, run it again
    Delete {
        /// The player's number
        player: u64,
        /// Do not wait for the game. A quarantined or unreadable player is erased with no hook
        #[arg(long)]
        force: bool,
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
        /// The zone, an instance such as i7, or a partition such as n3
        #[arg(value_name = "COLUMN,ROW", value_parser = values::cell)]
        zone: Cell,
        /// The node's address, as `nodes` lists it
        node: String,
    },
    /// Add columns in the east and rows in the north, with players online
    Grow {
        /// The size that the world is to have, such as 8x6
        #[arg(value_name = "COLUMNSxROWS")]
        zones: Grid,
    },
    /// List the entities in quarantine, such as those that made the game panic or hang
    Quarantined,
    /// Put a quarantined entity back
    Release(Entity),
    /// List the mail that neither its addressee nor its sender could take
    DeadLetters,
    /// Put a dead letter back in the mail
    Deliver {
        /// The letter's id, as `dead-letters` lists it
        letter: String,
        /// Who gets it, such as p7, guild/Ann or e0.1.42 [default: its addressee]
        #[arg(long, value_name = "ENTITY", value_parser = NonEmptyStringValueParser::new())]
        to: Option<String>,
    },
    /// Destroy a dead letter, and whatever it carries
    Drop {
        /// The letter's id, as `dead-letters` lists it
        letter: String,
    },
    /// Let a player whose body the store has lost start as a new player, or be imported
    Repair {
        /// The player's number
        player: u64,
    },
    /// Run one of the game's commands for an entity, at most once for each idempotency key
    Command {
        #[command(flatten)]
        to: Entity,
        /// The command, such as {"Rename":{"name":"Ada"}}
        #[arg(value_name = "JSON")]
        command: String,
        /// The idempotency key. For 8 days, a repeat with this key runs nothing and returns the
        /// first reply
        #[arg(long, value_name = "TEXT")]
        key: String,
        /// If the player has no body, keep the command and run it at their next login
        #[arg(long)]
        hold: bool,
    },
    /// Print the entries that the game has recorded
    Ledger {
        /// A cursor to go on from, or `now` [default: the oldest entry that is kept]
        #[arg(long, value_name = "CURSOR")]
        from: Option<String>,
        /// Keep printing new entries. With --json, each line is one object
        #[arg(long)]
        follow: bool,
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
        /// Enter as a spectator
        #[arg(long)]
        spectator: bool,
    },
    /// Record a zone's ticks to a file, for `replay`
    Record {
        /// The zone, or an instance such as i7
        #[arg(value_name = "COLUMN,ROW", value_parser = values::cell)]
        zone: Cell,
        /// The file to write
        file: PathBuf,
        /// How many seconds to record, up to 590. Ctrl-C stops early and keeps the recording
        #[arg(long, value_name = "S", default_value = "10", value_parser = values::seconds)]
        seconds: Duration,
    },
}

// The console parses it. So its errors are the API's, and clap never prints a player's text.
#[derive(Debug, Args)]
pub struct Entity {
    /// A player's number, KIND/KEY for a named entity, or an id such as p7 or e0.1.42
    #[arg(allow_hyphen_values = true)]
    pub entity: String,
}

#[derive(Debug, Args)]
pub struct Recipe {
    /// The instance's name, by which players enter it
    pub name: String,
    /// How many player slots the instance has
    #[arg(long, value_name = "N")]
    pub capacity: u32,
    /// Which of the game's maps the instance has
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub kind: u32,
    /// The seed of that map [default: a different one for each instance]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// The length of each side of the instance
    #[arg(long, value_name = "METRES", default_value_t = 256)]
    pub size: u32,
    /// The sync mode: state, rollback or lockstep
    #[arg(long, value_name = "M", default_value = "state")]
    pub mode: Mode,
    /// Make it a match, which starts once every slot is taken
    #[arg(long = "match")]
    pub is_match: bool,
    /// How many seconds the instance waits for its first player, and for a player who falls silent
    #[arg(long, value_name = "S", default_value = "10", value_parser = values::seconds)]
    pub timeout: Duration,
    /// Make it persistent: it survives a crash, and rests when nobody is in it
    #[arg(long = "persistent")]
    pub is_persistent: bool,
    /// The game's own value for the instance, such as {"owner":{"0":7}}
    #[arg(long = "instance-data", value_name = "JSON")]
    pub instance_data: Option<String>,
}
