//! Everything outside the processes, the clients and the console, which is lent to whichever of them is
//! handling an event. It has no state of its own: each field is a part that guards its state.

use zoneweave::Rng;
use zoneweave_cluster::{AdminRequestId, Counts, Tuning, WorldSpec};
use zoneweave_proto::Outcome;
use zoneweave_store::{Answer, Request};

use crate::builds::Builds;
use crate::counters::Counters;
use crate::digest::Digest;
use crate::game::AnyGame;
use crate::links::ClientLinks;
use crate::network::{Envelope, Network};
use crate::queue::{EventQueue, SimEvent};
use crate::store::{SavedWorld, SimulatedStore};

/// The settings of a simulation. They never change while it runs.
#[derive(Clone, Debug)]
pub struct Config {
    /// Seeds every random choice.
    pub seed: u64,
    /// How many nodes it starts with.
    pub nodes: usize,
    /// How many gateways it starts with.
    pub gateways: usize,
    /// The impairment of each new client's link, as `bots --link` takes it.
    pub link: String,
    /// How often each client is polled.
    pub frame_rate_hz: u32,
    /// Whether a panic in game code ends only its zone, rather than the test.
    pub survive_panics: bool,
    /// Whether zones run the sync test.
    pub check_determinism: bool,
    /// The settings of nodes, zones and gateways.
    pub tuning: Tuning,
}

pub struct Environment {
    pub config: Config,
    pub spec: WorldSpec,
    pub builds: Builds,
    pub queue: EventQueue,
    pub rng: Rng,
    pub network: Network,
    pub store: SimulatedStore,
    pub links: ClientLinks,
    pub counters: Counters,
    pub digest: Digest,
}

impl Environment {
    pub fn new(config: Config, world: SavedWorld, game: Box<dyn AnyGame>) -> Environment {
        let (store, spec) = SimulatedStore::open(world);
        Environment {
            spec,
            builds: Builds::new(game),
            queue: EventQueue::default(),
            rng: Rng::of(&[config.seed, 2]),
            network: Network::default(),
            store,
            links: ClientLinks::default(),
            counters: Counters::default(),
            digest: Digest::from_env(config.seed),
            config,
        }
    }

    pub fn send(&mut self, envelope: Envelope) {
        self.network.send(&mut self.queue, &mut self.rng, envelope);
    }

    /// Sends a node's answer back to the console.
    pub fn send_outcome(&mut self, attempt: AdminRequestId, outcome: Outcome) {
        if !self.network.draw_loss(&mut self.rng) {
            let delay_us = self.network.draw_delay_us(&mut self.rng);
            self.queue.after(delay_us, SimEvent::AdminOutcome(attempt, Some(outcome)));
        }
    }

    /// Asks the store at once, past every fault.
    pub fn ask_store(&mut self, request: Request) -> Answer {
        self.store.apply(self.queue.now_us(), request)
    }

    /// Records what a machine has counted.
    pub fn record(&mut self, counts: &Counts) {
        self.digest.add_counts(counts);
        self.counters.merge(counts);
    }
}
