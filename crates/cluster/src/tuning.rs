//! The settings of the machines that an operator may change.

use zoneweave::Layout;
use zoneweave_store::Retention;

/// Limits and timings. Every process of a world should have the same.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tuning {
    /// How long a silent node keeps its zones.
    pub lease_ms: u32,
    /// How long a player's body stays in the world after their client has gone.
    pub linger_ms: u64,
    /// How often movement is saved.
    pub commit_ms: u64,
    /// How far a player sees. Ghosts reach 20 m past this, or past the game's reach if that is more.
    pub view_radius_mm: i32,
    /// The most that one client is sent in one tick, in snapshots and events together.
    pub budget_bytes: u32,
    /// The most that lag compensation goes back.
    pub rewind_ms: u64,
    /// A zone with this many players has logins wait. It never holds up a handoff.
    pub zone_players: usize,
    /// A gateway with this many sessions has logins wait.
    pub gateway_sessions: usize,
    /// A gateway at which this many logins wait refuses more.
    pub login_queue: usize,
    /// A zone with this much undelivered mail, or this many calls, keeps only a reserve for each sender.
    pub outbox_letters: usize,
    /// A zone with this many entities that hooks have spawned keeps only a reserve for each family.
    pub zone_spawns: usize,
    /// How much of the ledger the store keeps.
    pub ledger: Retention,
    /// A world of at most this many zones keeps them all loaded.
    pub always_loaded: u32,
    /// In a larger world, a zone that has been idle for this long is unloaded.
    pub unload_after_ms: u64,
}

impl Tuning {
    /// Whether a world of this size loads its zones on demand, and unloads them when they are idle.
    pub fn unloads(&self, layout: Layout) -> bool {
        layout.columns() * layout.rows() > self.always_loaded
    }
}

impl Default for Tuning {
    fn default() -> Tuning {
        Tuning {
            lease_ms: 2000,
            linger_ms: 30_000,
            commit_ms: 500,
            view_radius_mm: 80_000,
            budget_bytes: 1100,
            rewind_ms: 400,
            zone_players: 5000,
            gateway_sessions: 20_000,
            login_queue: 10_000,
            outbox_letters: 8192,
            zone_spawns: 250_000,
            ledger: Retention::default(),
            always_loaded: 64,
            unload_after_ms: 30_000,
        }
    }
}
