//! The settings that every process of a world shares: its shape and its tuning.

use clap::{Args, value_parser};
use zoneweave_cluster::Tuning;
use zoneweave_store::Retention;

use super::Grid;

const HOUR_MS: u64 = 3_600_000;

/// What is fixed when a world is made. A value that is not given is taken from the store.
#[derive(Debug, Default, Args)]
#[command(next_help_heading = "World, fixed when it is made")]
pub struct Shape {
    /// Columns by rows [default: 4x4, or 2x2 for dev]
    #[arg(long, value_name = "CxR")]
    pub zones: Option<Grid>,
    /// The width of a zone [default: 256]
    #[arg(long, value_name = "METRES", value_parser = value_parser!(u32).range(32..=2_000_000))]
    pub zone_size: Option<u32>,
    /// Ticks a second [default: 30]
    #[arg(long, value_name = "HZ", value_parser = value_parser!(u32).range(10..=128))]
    pub tick_rate: Option<u32>,
    /// How many partitions the game's named entities are spread over [default: 16]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=1024))]
    pub partitions: Option<u32>,
    /// The seed that the map is generated from [default: random]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Tuning, the same for every process")]
pub struct Tunables {
    /// How long a player's body stays after their client has gone
    #[arg(long, value_name = "SECONDS", default_value_t = Tuning::default().linger_ms / 1000)]
    #[arg(value_parser = value_parser!(u64).range(..=86_400))]
    linger: u64,
    /// The length of a node's lease: how long it keeps its zones once it stops answering
    #[arg(long, value_name = "MS", default_value_t = Tuning::default().lease_ms)]
    #[arg(value_parser = value_parser!(u32).range(1000..=60_000))]
    lease_ms: u32,
    /// How often movement is saved
    #[arg(long, value_name = "MS", default_value_t = Tuning::default().commit_ms)]
    #[arg(value_parser = value_parser!(u64).range(50..=10_000))]
    commit_ms: u64,
    /// How far a player sees
    #[arg(long, value_name = "METRES", default_value_t = Tuning::default().view_radius_mm / 1000)]
    #[arg(value_parser = value_parser!(i32).range(1..=1000))]
    view_radius: i32,
    /// The most bytes that one client is sent in one tick, in snapshots and events together
    #[arg(long, value_name = "BYTES", default_value_t = Tuning::default().budget_bytes)]
    #[arg(value_parser = value_parser!(u32).range(200..=4400))]
    budget_bytes: u32,
    /// The furthest that lag compensation rewinds
    #[arg(long, value_name = "MS", default_value_t = Tuning::default().rewind_ms)]
    #[arg(value_parser = value_parser!(u64).range(..=1000))]
    rewind_ms: u64,
    /// The number of players in a zone at which logins to it must wait
    #[arg(long, value_name = "N", default_value_t = Tuning::default().zone_players as u32)]
    #[arg(value_parser = value_parser!(u32).range(1..=1_000_000))]
    zone_players: u32,
    /// The number of sessions on a gateway at which logins must wait
    #[arg(long, value_name = "N", default_value_t = Tuning::default().gateway_sessions as u32)]
    #[arg(value_parser = value_parser!(u32).range(1..=1_000_000))]
    gateway_sessions: u32,
    /// The most logins that may wait at one gateway. Any more are refused
    #[arg(long, value_name = "N", default_value_t = Tuning::default().login_queue as u32)]
    #[arg(value_parser = value_parser!(u32).range(1..=1_000_000))]
    login_queue: u32,
    /// The number of undelivered letters in a zone at which each entity is limited to four
    #[arg(long, value_name = "N", default_value_t = Tuning::default().outbox_letters as u32)]
    #[arg(value_parser = value_parser!(u32).range(16..=1_000_000))]
    outbox_letters: u32,
    /// The most entities that hooks may have spawned in one zone. A 25th of them may descend from
    /// any one entity
    #[arg(long, value_name = "N", default_value_t = Tuning::default().zone_spawns as u32)]
    #[arg(value_parser = value_parser!(u32).range(1000..=100_000_000))]
    zone_spawns: u32,
    /// How long the ledger keeps an entry
    #[arg(long, value_name = "HOURS", default_value_t = Retention::default().age_ms / HOUR_MS)]
    #[arg(value_parser = value_parser!(u64).range(1..=87_600))]
    ledger_hours: u64,
    /// The most that the ledger holds. Each of its 16 shards gets an equal part, and drops its oldest
    /// entries when that is full
    #[arg(long, value_name = "MIB", default_value_t = Retention::default().bytes >> 20)]
    #[arg(value_parser = value_parser!(u64).range(16..=1_048_576))]
    ledger_mib: u64,
    /// A world of at most this many zones keeps them all loaded. A larger one loads them on demand
    #[arg(long, value_name = "ZONES", default_value_t = Tuning::default().always_loaded)]
    #[arg(value_parser = value_parser!(u32).range(..=65_536))]
    always_loaded: u32,
    /// How long a zone that is loaded on demand stays loaded once it is idle
    #[arg(long, value_name = "SECONDS", default_value_t = Tuning::default().unload_after_ms / 1000)]
    #[arg(value_parser = value_parser!(u64).range(1..=86_400))]
    unload_after: u64,
}

impl Tunables {
    pub fn tuning(&self) -> Tuning {
        Tuning {
            lease_ms: self.lease_ms,
            linger_ms: self.linger * 1000,
            commit_ms: self.commit_ms,
            view_radius_mm: self.view_radius * 1000,
            budget_bytes: self.budget_bytes,
            rewind_ms: self.rewind_ms,
            zone_players: self.zone_players as usize,
            gateway_sessions: self.gateway_sessions as usize,
            login_queue: self.login_queue as usize,
            outbox_letters: self.outbox_letters as usize,
            zone_spawns: self.zone_spawns as usize,
            ledger: Retention { age_ms: self.ledger_hours * HOUR_MS, bytes: self.ledger_mib << 20 },
            always_loaded: self.always_loaded,
            unload_after_ms: self.unload_after * 1000,
        }
    }
}
