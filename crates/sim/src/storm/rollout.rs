//! A rollout to another build, whose steps come among a storm's faults.

use zoneweave::Rng;

use crate::{BuildId, Sim};

/// On average, a step is taken once in this many beats.
const BEATS_PER_STEP: u32 = 50;

pub struct Rollout {
    build: BuildId,
    /// Half of all rollouts take only their first step. One that finished would free whatever waits for an
    /// old node, and so hide a bug.
    stalls: bool,
}

impl Rollout {
    pub fn new(build: BuildId, rng: &mut Rng) -> Rollout {
        Rollout { build, stalls: rng.chance(1, 2) }
    }

    /// Perhaps takes a step, and describes it. A step adds a node of the new build, and may drain an old
    /// one. From the first step on, the nodes that other faults add are of the new build too.
    pub fn advance(&self, sim: &mut Sim, rng: &mut Rng) -> Option<String> {
        let has_begun = sim.deployed() == self.build;
        if (has_begun && self.stalls) || !rng.chance(1, BEATS_PER_STEP) {
            return None;
        }
        let mut old = sim.nodes_not_of(self.build);
        old.retain(|(_, is_draining)| !is_draining);
        let (old, _) = *rng.pick(&old)?;
        sim.env.builds.deploy(self.build);
        let new = sim.add_node();
        // The first step leaves every old node running, so that even a cluster of one node mixes builds.
        if !has_begun {
            return Some(format!("begin the rollout with node {new:?}"));
        }
        sim.drain(old);
        Some(format!("roll node {old:?} to {new:?}"))
    }
}
