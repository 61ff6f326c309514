//! Starts another build of a game on the world that a cluster saved, or rolls a running cluster to it.

use std::fmt;
use std::time::Duration;

use zoneweave::Game;
use zoneweave_sim::internals::ClusterInternals;

use super::Cluster;
use crate::adapters::GameAdapter;

/// Why a build will not run a saved world, in the words that a node would log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal(String);

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Refusal {}

impl<G: Game> Cluster<G> {
    /// Stops every node cleanly, and starts a cluster of another build, newer or older, on a copy of
    /// the store. It has the same plan, and so the same bots. Other players must join it anew.
    ///
    /// It fails if the build refuses any zone. Offline players are read only when they are needed, so
    /// [`audit`](Cluster::audit) the new cluster to learn whether they all migrate. This cluster stays
    /// stopped, and can be upgraded again.
    ///
    /// # Panics
    /// If the nodes do not stop within a minute, or the new game does not load.
    pub fn upgrade<New: Game>(&mut self) -> Result<Cluster<New>, Refusal> {
        check_name(G::NAME, New::NAME)?;
        for node in self.nodes() {
            self.drain(node);
        }
        let stopped = self.run_until(Duration::from_secs(60), |cluster| cluster.nodes().is_empty());
        assert!(stopped, "the nodes did not stop");
        self.check_readable_by::<New>()?;
        Ok(Cluster::reopen(self.plan.clone(), self.sim.copy_store()))
    }

    /// Replaces each node with one of another build, newer or older, and then each gateway. As in the
    /// chart's rolling update, a new process becomes ready before an old one drains. The clients play on.
    /// Reach the new nodes' entities through [`as_build`](Cluster::as_build).
    ///
    /// It fails, and replaces nothing, if the build refuses any zone as it is stored now.
    ///
    /// # Panics
    /// If a process takes over two minutes to become ready or to exit, or the new game does not load.
    pub fn roll_to<New: Game>(&mut self) -> Result<(), Refusal> {
        check_name(G::NAME, New::NAME)?;
        self.check_readable_by::<New>()?;
        let build = self.as_build::<New>().build;
        self.sim.roll_to(build);
        Ok(())
    }

    fn check_readable_by<New: Game>(&mut self) -> Result<(), Refusal> {
        let game = self.plan.load::<New>(self.world());
        self.sim.check_readable_by(&GameAdapter::new(game, self.plan.clone())).map_err(Refusal)
    }
}

fn check_name(world: &str, build: &str) -> Result<(), Refusal> {
    if world != build {
        return Err(Refusal(format!("the world is of {world:?}, not {build:?}")));
    }
    Ok(())
}
