//! Nodes and clients of several builds in one cluster.

use std::ops::{Deref, DerefMut};

use zoneweave::Game;
use zoneweave_sim::{BuildId, Sim};

use super::Cluster;
use crate::adapters::GameAdapter;

/// Holds a cluster's simulation, except while an [`AsBuild`] has it.
pub(super) struct SimSlot(Option<Box<Sim>>);

impl SimSlot {
    pub(super) fn new(sim: Sim) -> SimSlot {
        SimSlot(Some(Box::new(sim)))
    }
}

const LEAKED: &str = "what `as_build` returned to have been dropped";

impl Deref for SimSlot {
    type Target = Sim;

    fn deref(&self) -> &Sim {
        self.0.as_ref().expect(LEAKED)
    }
}

impl DerefMut for SimSlot {
    fn deref_mut(&mut self) -> &mut Sim {
        self.0.as_mut().expect(LEAKED)
    }
}

/// A running cluster with the types of another build. See [`Cluster::as_build`].
#[must_use]
pub struct AsBuild<'a, G: Game> {
    cluster: Cluster<G>,
    lender: &'a mut SimSlot,
}

impl<G: Game> Deref for AsBuild<'_, G> {
    type Target = Cluster<G>;

    fn deref(&self) -> &Cluster<G> {
        &self.cluster
    }
}

impl<G: Game> DerefMut for AsBuild<'_, G> {
    fn deref_mut(&mut self) -> &mut Cluster<G> {
        &mut self.cluster
    }
}

impl<G: Game> Drop for AsBuild<'_, G> {
    fn drop(&mut self) {
        self.lender.0 = self.cluster.sim.0.take();
    }
}

impl<G: Game> Cluster<G> {
    /// The same running cluster, with the types of another build of the game. The nodes, clients and bots
    /// that it starts are of that build, and its audit reads the store as that build does.
    ///
    /// Each client is reached through its own build. [`entity`](Cluster::entity) and
    /// [`entities`](Cluster::entities) see only the zones on a build's own nodes.
    ///
    /// # Panics
    /// If the build is of another game, or does not load.
    pub fn as_build<Other: Game>(&mut self) -> AsBuild<'_, Other> {
        AsBuild { cluster: self.lend_sim(), lender: &mut self.sim }
    }

    pub(crate) fn into_build<Other: Game>(mut self) -> Cluster<Other> {
        self.lend_sim()
    }

    pub(crate) fn build(&self) -> BuildId {
        self.build
    }

    fn lend_sim<Other: Game>(&mut self) -> Cluster<Other> {
        assert_eq!(Other::NAME, G::NAME, "both builds must be of one game");
        let mut builds = self.sim.builds();
        let known =
            builds.find_map(|(id, build)| Some((id, GameAdapter::<Other>::game_of(build)?)));
        drop(builds);
        let (build, game) = known.unwrap_or_else(|| {
            let game = self.plan.load::<Other>(self.world());
            let adapter = GameAdapter::new(game.clone(), self.plan.clone());
            (self.sim.add_build(Box::new(adapter)), game)
        });
        Cluster { plan: self.plan.clone(), game, build, sim: SimSlot(self.sim.0.take()) }
    }
}
