//! Every command and setting, defined once. A flag's name gives its environment variable and its
//! key in a settings file, and its parser checks the value wherever that came from.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand, ValueEnum, value_parser};
use zoneweave::Content;

mod admin;
mod engines;
mod file;
mod layers;
mod redis;
#[cfg(test)]
mod tests;
mod tokens;
mod values;
mod verbs;
mod world;

pub use admin::{Admin, Console};
pub use engines::{Bindings, ClientKind, Lang, New, Schema};
pub use layers::{Refusal, read};
pub use redis::RedisAccess;
pub use tokens::TokenParties;
pub use values::{Endpoint, Grid};
pub use verbs::Verb;
pub use world::{Shape, Tunables};

/// Runs, tests and inspects a Zoneweave world.
#[derive(Debug, Parser)]
#[command(name = "zoneweave", version, args_override_self = true)]
#[command(after_help = "A setting such as --zone-size comes from its flag, else from \
    ZONEWEAVE_ZONE_SIZE, else from zone-size in the --config file.")]
pub struct Settings {
    #[command(subcommand)]
    pub command: Command,
    /// A TOML file of settings
    #[arg(long, global = true, value_name = "FILE", help_heading = "Any command")]
    pub config: Option<PathBuf>,
    /// Use well-known keys, and only loopback addresses
    #[arg(long, global = true, help_heading = "Any command")]
    pub insecure_dev: bool,
    /// The directory of the files that the game's `load` reads
    #[arg(long, global = true, value_name = "DIR", help_heading = "Any command")]
    pub content: Option<PathBuf>,
    /// Settings for the game's `load`
    #[arg(long, global = true, value_name = "KEY=VALUE[,KEY=VALUE]", help_heading = "Any command")]
    #[arg(value_delimiter = ',', value_parser = values::game_setting)]
    pub game_setting: Vec<(String, String)>,
    /// What to log: a level, or a list such as info,zoneweave_gateway=debug
    #[arg(long, global = true, value_name = "FILTER", help_heading = "Any command")]
    #[arg(default_value = "info,opentelemetry=warn", value_parser = values::log_filter)]
    pub log: tracing_subscriber::filter::Targets,
    /// How to write each line of the log
    #[arg(long, global = true, value_name = "FORMAT", help_heading = "Any command")]
    #[arg(default_value = "text", ignore_case = true)]
    pub log_format: LogFormat,
}

impl Settings {
    /// What the game's `load` is given.
    pub fn game_content(&self) -> Content {
        let content = self.content.iter().fold(Content::new(), Content::with_dir);
        self.game_setting.iter().fold(content, |all, (key, value)| all.with_setting(key, value))
    }
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

#[derive(Debug, Subcommand)]
#[expect(clippy::large_enum_variant, reason = "a process has only one")]
pub enum Command {
    /// Run a whole world in one process, with no Redis and no keys
    Dev(Dev),
    /// Run a node, which takes a share of the world's zones
    Zone(Zone),
    /// Run a gateway, which clients connect to
    Gateway(Gateway),
    /// Run a console, which serves the admin API and the live map
    Console(Console),
    /// Act on a running world, through a console
    Admin(Admin),
    /// Test a world with scripted players
    Bots(Bots),
    /// Show the nodes, and the zones that they run
    Status(Inspect),
    /// Check that nothing stored is duplicated or lost
    Audit(Inspect),
    /// Make a world consistent again after its store has lost part of its writes
    Repair(Repair),
    /// Write a world, running or stopped, or one player, to a file
    Export(Export),
    /// Read an exported world into an empty store, or a player into a stopped world
    Import(Import),
    /// Run a recording of a zone again, and check the hash of every tick
    Replay(Replay),
    /// Make the keys and certificates of a cluster
    Keygen(Keygen),
    /// Print a login token for a player
    Token(Token),
    /// Print the game's types, client version and fingerprint as JSON, or check a patch against those
    Schema(Schema),
    /// Write the game's types and client for C, C#, GDScript or TypeScript
    Bindings(Bindings),
    /// Make a small game, with its server, its tests and a client
    New(New),
}

#[derive(Debug, Args)]
pub struct Dev {
    /// Where the world is saved
    #[arg(long, value_name = "DIR", default_value = ".zoneweave")]
    pub data: PathBuf,
    /// Where clients connect
    #[arg(long, value_name = "UDP", default_value = "127.0.0.1:4433")]
    #[arg(value_parser = values::listen)]
    pub listen: SocketAddr,
    /// Where to serve the web client, the live map, /healthz, /readyz and /metrics [default:
    /// 127.0.0.1:8080, or any free port if that is taken]
    #[arg(long, value_name = "ADDR", value_parser = values::listen)]
    pub http: Option<SocketAddr>,
    /// A web client to serve: a directory with an index.html
    #[arg(long, value_name = "DIR")]
    pub client: Option<PathBuf>,
    /// Where to serve the admin API [default: 127.0.0.1:4434, or any free port if that is taken]
    #[arg(long, value_name = "ADDR", value_parser = values::listen)]
    pub console_listen: Option<SocketAddr>,
    /// How many bots of its own to run
    #[arg(long, value_name = "N", default_value_t = 0)]
    #[arg(value_parser = value_parser!(u32).range(..=i64::from(MAX_BOTS)))]
    pub bots: u32,
    #[command(flatten)]
    pub tokens: TokenParties,
    #[command(flatten)]
    pub shape: Shape,
    #[command(flatten)]
    pub tuning: Tunables,
}

#[derive(Debug, Args)]
pub struct Zone {
    /// The Redis that holds the world: redis://, rediss://, redis+cluster:// or redis+sentinel://
    #[arg(long, value_name = "URL")]
    pub redis: String,
    #[command(flatten)]
    pub redis_access: RedisAccess,
    /// Where to serve gateways and other nodes [default: the advertised port or a free one, on
    /// loopback unless another host is advertised]
    #[arg(long, value_name = "ADDR", value_parser = values::listen)]
    pub listen: Option<SocketAddr>,
    /// Where gateways and other nodes reach this node, as HOST or HOST:PORT [default: where it
    /// listens]
    #[arg(long, value_name = "ADDR")]
    pub advertise: Option<Endpoint>,
    /// Where to serve /healthz, /readyz and /metrics
    #[arg(long, value_name = "ADDR", value_parser = values::listen)]
    pub http: Option<SocketAddr>,
    #[command(flatten)]
    pub keys: InternalKeys,
    #[command(flatten)]
    pub shape: Shape,
    #[command(flatten)]
    pub tuning: Tunables,
}

#[derive(Debug, Args)]
pub struct Gateway {
    /// The Redis that holds the world: redis://, rediss://, redis+cluster:// or redis+sentinel://
    #[arg(long, value_name = "URL")]
    pub redis: String,
    #[command(flatten)]
    pub redis_access: RedisAccess,
    /// Where clients connect [default: port 4433, or with --insecure-dev any free port if that is
    /// taken]
    #[arg(long, value_name = "UDP", value_parser = values::listen)]
    pub listen: Option<SocketAddr>,
    /// The most connections from one IPv4 address or IPv6 /64 [default: 2000, or any number with
    /// --insecure-dev]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=1_000_000))]
    pub max_per_address: Option<u32>,
    /// Do not listen on TCP for clients that cannot use UDP
    #[arg(long)]
    pub no_websocket: bool,
    /// Where to serve /healthz, /readyz and /metrics
    #[arg(long, value_name = "ADDR", value_parser = values::listen)]
    pub http: Option<SocketAddr>,
    #[command(flatten)]
    pub keys: InternalKeys,
    /// The certificate chain that clients are shown
    #[arg(long, value_name = "FILE", help_heading = "Keys")]
    pub gateway_cert: Option<PathBuf>,
    /// The private key of --gateway-cert
    #[arg(long, value_name = "FILE", help_heading = "Keys")]
    pub gateway_key: Option<PathBuf>,
    /// The public keys that login tokens are checked against
    #[arg(long, value_name = "FILE", help_heading = "Keys")]
    pub token_public_key: Option<PathBuf>,
    /// The address of a JSON Web Key Set, whose keys check login tokens too
    #[arg(long, value_name = "URL", help_heading = "Keys", value_parser = crate::jwks::parse_url)]
    pub token_jwks: Option<reqwest::Url>,
    #[command(flatten)]
    pub tokens: TokenParties,
    #[command(flatten)]
    pub shape: Shape,
    #[command(flatten)]
    pub tuning: Tunables,
}

/// The most bots in one run, because a bot's index takes 20 bits of its player id.
pub const MAX_BOTS: u32 = 1 << 20;

#[derive(Debug, Args)]
pub struct Bots {
    /// The gateways, as HOST:PORT. Bots are spread over them
    #[arg(long, value_name = "ADDR[,ADDR]", value_delimiter = ',')]
    #[arg(default_value = "127.0.0.1:4433")]
    pub gateway: Vec<Endpoint>,
    /// How many bots
    #[arg(long, value_name = "N", default_value_t = 10)]
    #[arg(value_parser = value_parser!(u32).range(1..=i64::from(MAX_BOTS)))]
    pub count: u32,
    /// How long the test lasts
    #[arg(long, value_name = "S", default_value = "10", value_parser = values::seconds)]
    pub seconds: Duration,
    /// Chooses the bots' player numbers and their random decisions
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
    /// How the bots behave. The game defines the patterns
    #[arg(long, value_name = "P", default_value = crate::bots::DEFAULT_PATTERN)]
    pub pattern: String,
    /// The sync mode of the bots' matches: state, rollback or lockstep
    #[arg(long, value_name = "M", default_value = "state")]
    pub mode: zoneweave::Mode,
    /// Simulate a bad network, with any of rtt=150ms,jitter=30ms,loss=20%,rate=64kbit
    #[arg(long, value_name = "L", value_parser = values::impairment)]
    pub link: Option<String>,
    /// Drop every packet for this many seconds, starting a third of the way through the test
    #[arg(long, value_name = "S", value_parser = values::seconds)]
    pub outage: Option<Duration>,
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub keys: SigningKey,
    #[command(flatten)]
    pub tokens: TokenParties,
    /// The authority that issued the gateways' certificates
    #[arg(long, value_name = "FILE", help_heading = "Keys")]
    pub ca: Option<PathBuf>,
}

#[derive(Debug, Args)]
pub struct Location {
    /// The Redis that holds the world
    #[arg(long, value_name = "URL", conflicts_with = "data")]
    pub redis: Option<String>,
    #[command(flatten)]
    pub redis_access: RedisAccess,
    /// The directory of a stopped `dev` world, in place of Redis
    #[arg(long, value_name = "DIR", conflicts_with = "redis")]
    pub data: Option<PathBuf>,
}

#[derive(Debug, Args)]
pub struct Inspect {
    #[command(flatten)]
    pub store: Location,
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
}

#[derive(Debug, Args)]
pub struct Repair {
    #[command(flatten)]
    pub store: Location,
    /// Where to write the report, with the records that are dropped
    #[arg(long, value_name = "DIR", default_value = ".")]
    pub report_dir: PathBuf,
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
}

#[derive(Debug, Args)]
pub struct Export {
    #[command(flatten)]
    pub store: Location,
    /// Export only this player
    #[arg(long, value_name = "N")]
    pub player: Option<u64>,
    /// FILE is a directory: add an export to it, and delete all but the world's newest N
    #[arg(long, value_name = "N", conflicts_with = "player")]
    pub keep: Option<std::num::NonZeroUsize>,
    /// The file to write, which must not exist
    pub file: PathBuf,
}

#[derive(Debug, Args)]
pub struct Import {
    #[command(flatten)]
    pub store: Location,
    /// Let the file's player replace the one that the world has
    #[arg(long)]
    pub replace: bool,
    /// A file that `export` wrote
    pub file: PathBuf,
}

#[derive(Debug, Args)]
pub struct Replay {
    /// A file that `admin record` wrote
    pub file: PathBuf,
}

#[derive(Debug, Args)]
pub struct Keygen {
    /// The directory to write the keys to
    #[arg(long, value_name = "DIR")]
    pub keys: PathBuf,
    /// The names and IP addresses by which clients reach the gateways
    #[arg(long, value_name = "HOST[,HOST]", value_delimiter = ',', value_parser = values::host)]
    #[arg(default_value = "localhost,127.0.0.1,::1")]
    pub hosts: Vec<String>,
    /// A directory that `keygen` wrote earlier. Its certificate authority issues the new
    /// certificates
    #[arg(long, value_name = "DIR")]
    pub authority: Option<PathBuf>,
}

#[derive(Debug, Args)]
pub struct Token {
    /// The player's number
    #[arg(long, value_name = "N")]
    pub player: u64,
    /// The player's name
    #[arg(long, value_name = "TEXT")]
    pub name: Option<String>,
    /// What the game is told at the player's first login
    #[arg(long, value_name = "TEXT")]
    pub login_data: Option<String>,
    /// More claims, for the game's `admit` and `logged_in`
    #[arg(long, value_name = "KEY=VALUE[,KEY=VALUE]", value_delimiter = ',')]
    #[arg(value_parser = values::game_setting)]
    pub claim: Vec<(String, String)>,
    /// How many seconds the token is valid for
    #[arg(long, value_name = "S", default_value = "3600", value_parser = values::seconds)]
    pub valid_for: Duration,
    #[command(flatten)]
    pub keys: SigningKey,
    #[command(flatten)]
    pub tokens: TokenParties,
}

#[derive(Debug, Default, Args)]
pub struct InternalKeys {
    /// A directory that `keygen` wrote, for every key file whose own flag is not given
    #[arg(long, value_name = "DIR", help_heading = "Keys")]
    pub keys: Option<PathBuf>,
    /// The authority that issued the cluster's internal certificates
    #[arg(long, value_name = "FILE", help_heading = "Keys")]
    pub ca: Option<PathBuf>,
    /// This process's certificate, for the name `zoneweave`
    #[arg(long, value_name = "FILE", help_heading = "Keys")]
    pub internal_cert: Option<PathBuf>,
    /// The private key of --internal-cert
    #[arg(long, value_name = "FILE", help_heading = "Keys")]
    pub internal_key: Option<PathBuf>,
}

#[derive(Debug, Args)]
pub struct SigningKey {
    /// A directory that `keygen` wrote, for every key file whose own flag is not given
    #[arg(long, value_name = "DIR", help_heading = "Keys")]
    pub keys: Option<PathBuf>,
    /// The private key that signs login tokens
    #[arg(long, value_name = "FILE", help_heading = "Keys")]
    pub token_key: Option<PathBuf>,
}
