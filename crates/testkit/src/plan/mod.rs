//! What a test's cluster starts with.

mod tuning;

use std::sync::Arc;
use std::time::Duration;

use zoneweave::{Content, Game, Layout, Mode, Side, WorldInfo};
use zoneweave_cluster::Tuning;
use zoneweave_sim::Config;
use zoneweave_sim::internals::PlanInternals;

/// The shape of a test's world and cluster. It starts as one zone of 256 m at 30 Hz, on one node
/// behind one gateway, with clients 20 ms away that draw 60 frames a second.
#[derive(Clone, Debug)]
#[must_use]
pub struct Plan {
    pub(crate) seed: u64,
    pub(crate) zones: (u32, u32),
    pub(crate) zone_size_m: u32,
    pub(crate) tick_rate_hz: u32,
    pub(crate) partitions: u32,
    pub(crate) nodes: usize,
    pub(crate) gateways: usize,
    pub(crate) link: String,
    pub(crate) frame_rate_hz: u32,
    pub(crate) first_tick: u64,
    pub(crate) bots: Vec<(usize, String)>,
    pub(crate) mode: Mode,
    pub(crate) survive_panics: bool,
    pub(crate) check_determinism: bool,
    pub(crate) forgetful_store: bool,
    pub(crate) growing: bool,
    pub(crate) tuning: Tuning,
    pub(crate) content: Content,
    pub(crate) client_content: Option<Content>,
    pub(crate) client_load_time: Duration,
}

impl Default for Plan {
    fn default() -> Plan {
        Plan {
            seed: 1,
            zones: (1, 1),
            zone_size_m: 256,
            tick_rate_hz: 30,
            partitions: 4,
            nodes: 1,
            gateways: 1,
            link: "rtt=20ms".into(),
            frame_rate_hz: 60,
            first_tick: 300,
            bots: Vec::new(),
            mode: Mode::State,
            survive_panics: false,
            check_determinism: false,
            forgetful_store: false,
            growing: false,
            tuning: Tuning::default(),
            content: Content::new(),
            client_content: None,
            client_load_time: Duration::ZERO,
        }
    }
}

impl Plan {
    /// The default plan.
    pub fn new() -> Plan {
        Plan::default()
    }

    /// Seeds the world, the bots and every fault.
    pub fn seed(self, seed: u64) -> Plan {
        Plan { seed, ..self }
    }

    /// A grid of zones.
    pub fn zones(self, columns: u32, rows: u32) -> Plan {
        Plan { zones: (columns, rows), ..self }
    }

    /// The width of a zone.
    pub fn zone_size(self, metres: u32) -> Plan {
        Plan { zone_size_m: metres, ..self }
    }

    /// Ticks a second.
    pub fn tick_rate(self, hz: u32) -> Plan {
        Plan { tick_rate_hz: hz, ..self }
    }

    /// How many partitions the named entities are spread over, from 1 to 1,024. It is 4 unless set. They
    /// run only if the game has [`NAMED_KINDS`](zoneweave::Game::NAMED_KINDS).
    pub fn partitions(self, partitions: u32) -> Plan {
        Plan { partitions, ..self }
    }

    /// How many nodes run the zones.
    pub fn nodes(self, nodes: usize) -> Plan {
        Plan { nodes, ..self }
    }

    /// How many gateways there are.
    pub fn gateways(self, gateways: usize) -> Plan {
        Plan { gateways, ..self }
    }

    /// Every client's network: any of `rtt=150ms,jitter=30ms,loss=20%,rate=64kbit`.
    pub fn link(self, link: impl Into<String>) -> Plan {
        Plan { link: link.into(), ..self }
    }

    /// How often each client is polled.
    pub fn frame_rate(self, hz: u32) -> Plan {
        Plan { frame_rate_hz: hz, ..self }
    }

    /// The files and settings for the game's `load`, on the server and on the clients.
    pub fn content(self, content: Content) -> Plan {
        Plan { content, ..self }
    }

    /// Gives the clients other files and settings than the server's.
    pub fn client_content(self, content: Content) -> Plan {
        Plan { client_content: Some(content), ..self }
    }

    /// How long each `load` takes on a client, in virtual time. The client is polled meanwhile, as a
    /// native one is.
    pub fn client_load_time(self, time: Duration) -> Plan {
        Plan { client_load_time: time, ..self }
    }

    /// Adds bots of the game's own. They are players 1,000,001 and up.
    pub fn bots(mut self, count: usize, pattern: impl Into<String>) -> Plan {
        self.bots.push((count, pattern.into()));
        self
    }

    /// The mode in which those bots play matches.
    pub fn mode(self, mode: Mode) -> Plan {
        Plan { mode, ..self }
    }

    /// A panic in game code restarts its zone, as on a real node, rather than failing the test.
    pub fn survive_panics(self) -> Plan {
        Plan { survive_panics: true, ..self }
    }

    /// Has every hook that changes the world run twice: once as usual, and once on a freshly loaded
    /// game with its entity saved and restored. If the hashes of the results differ, the test fails and
    /// names the hook. That finds fine clocks, hash order, outside randomness, and state kept anywhere
    /// but in an entity. A clock that reads the same both times is not found.
    #[doc(alias = "sync_test")]
    pub fn check_determinism(self) -> Plan {
        Plan { check_determinism: true, ..self }
    }

    /// Adds two faults to [`simulate`](crate::simulate): the store forgets its last writes, and the
    /// store is emptied and then restored from a copy. Both lose what was confirmed, so a workload
    /// that checks for that needs [`went_back`](crate::Workload::went_back).
    pub fn forgetful_store(self) -> Plan {
        Plan { forgetful_store: true, ..self }
    }

    /// Adds a fault to [`simulate`](crate::simulate): the world grows by a column or a row, up to three
    /// times. The new zones are populated, so a workload's totals must allow for that.
    pub fn growing(self) -> Plan {
        Plan { growing: true, ..self }
    }

    /// The world's shape. It panics if the plan is not valid.
    pub(crate) fn world_info(&self) -> WorldInfo {
        let layout =
            Layout::new(self.zones.0, self.zones.1, self.zone_size_m).expect("a valid plan");
        WorldInfo::new(self.seed, layout, self.tick_rate_hz).expect("a valid plan")
    }

    /// Loads the game as the server does. It panics if that fails.
    pub(crate) fn load<G: Game>(&self, world: &WorldInfo) -> Arc<G> {
        let loaded = self.content.load(world, Side::Server);
        Arc::new(loaded.unwrap_or_else(|why| panic!("`load` failed: {why}")))
    }

    pub(crate) fn sim_config(&self) -> Config {
        Config {
            seed: self.seed,
            nodes: self.nodes,
            gateways: self.gateways,
            link: self.link.clone(),
            frame_rate_hz: self.frame_rate_hz,
            survive_panics: self.survive_panics,
            check_determinism: self.check_determinism,
            tuning: self.tuning.clone(),
        }
    }
}

#[doc(hidden)]
impl PlanInternals for Plan {
    fn first_tick(self, tick: u64) -> Plan {
        Plan { first_tick: tick, ..self }
    }

    fn tune(mut self, tune: impl FnOnce(&mut Tuning)) -> Plan {
        tune(&mut self.tuning);
        self
    }
}
