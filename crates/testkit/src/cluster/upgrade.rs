//! Starts another build of a game on the world that a cluster saved.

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
        if New::NAME != G::NAME {
            return Err(Refusal(format!("the world is of {:?}, not {:?}", G::NAME, New::NAME)));
        }
        for node in self.nodes() {
            self.drain(node);
        }
        let stopped = self.run_until(Duration::from_secs(60), |cluster| cluster.nodes().is_empty());
        assert!(stopped, "the nodes did not stop");
        let game = self.plan.load::<New>(self.world());
        self.sim.check_readable_by(&GameAdapter::new(game, self.plan.clone())).map_err(Refusal)?;
        Ok(Cluster::reopen(self.plan.clone(), self.sim.copy_store()))
    }
}
