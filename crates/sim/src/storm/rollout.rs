//! A rollout to another build, whose steps come among a storm's faults.

use zoneweave::Rng;

use crate::{BuildId, Sim};

/// On average, a step is taken once in this many beats.
const BEATS_PER_STEP: u32 = 60;

/// Perhaps takes a step, and describes it. A step adds a node of the new build, and may drain an old
/// one. From the first step on, the nodes that other faults add are of the new build too.
pub fn advance(sim: &mut Sim, rng: &mut Rng, build: BuildId) -> Option<String> {
    let old: Vec<_> = sim.nodes_not_of(build).into_iter().filter(|(_, drains)| !drains).collect();
    let (old, _) = *rng.pick(&old).filter(|_| rng.chance(1, BEATS_PER_STEP))?;
    let is_first = sim.deployed() != build;
    sim.env.builds.deploy(build);
    let new = sim.add_node();
    // The first step leaves every old node running, so that even a cluster of one node mixes builds.
    if is_first {
        return Some(format!("begin the rollout with node {new:?}"));
    }
    sim.drain(old);
    Some(format!("roll node {old:?} to {new:?}"))
}
