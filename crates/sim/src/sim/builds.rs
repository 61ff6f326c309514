//! Nodes of several builds in one cluster, and rolling from one build to another.

use std::time::Duration;

use super::Sim;
use crate::game::AnyGame;
use crate::{BuildId, ProcessId};

/// How long a rollout waits for one process to become ready, or to exit.
const STEP_TIMEOUT: Duration = Duration::from_secs(120);

impl Sim {
    /// Makes another build known. Nothing runs it yet.
    pub fn add_build(&mut self, game: Box<dyn AnyGame>) -> BuildId {
        self.env.builds.add(game)
    }

    /// The known builds. The first is the one that it was started with.
    pub fn builds(&self) -> impl Iterator<Item = (BuildId, &dyn AnyGame)> {
        self.env.builds.iter()
    }

    /// One build.
    pub fn build(&self, build: BuildId) -> &dyn AnyGame {
        &self.env.builds[build]
    }

    /// One build.
    pub fn build_mut(&mut self, build: BuildId) -> &mut dyn AnyGame {
        &mut self.env.builds[build]
    }

    /// The build that it was started with, or that the latest rollout was to.
    pub fn deployed(&self) -> BuildId {
        self.env.builds.deployed()
    }

    /// Starts a node of any build.
    pub fn add_node_of(&mut self, build: BuildId) -> ProcessId {
        let named_kinds = self.build(build).named_kinds();
        self.processes.add_node(&mut self.env, build, None, named_kinds)
    }

    /// The live nodes of all builds but one, and whether each is draining.
    pub(crate) fn nodes_not_of(&self, build: BuildId) -> Vec<(ProcessId, bool)> {
        let others = self.processes.live_nodes().filter(|(_, node)| node.build() != build);
        others.map(|(id, node)| (id, node.machine().is_draining())).collect()
    }

    /// Replaces each node of another build, and then each gateway, as a rolling update does.
    ///
    /// # Panics
    /// If a process takes over two minutes to become ready or to exit.
    pub fn roll_to(&mut self, build: BuildId) {
        self.env.builds.deploy(build);
        for (old, _) in self.nodes_not_of(build) {
            let new = self.add_node();
            self.replace(old, new);
        }
        for old in self.gateways() {
            let new = self.add_gateway();
            self.replace(old, new);
        }
    }

    fn replace(&mut self, old: ProcessId, new: ProcessId) {
        assert!(self.run_until(|sim| sim.is_ready(new)), "{new:?} did not become ready");
        self.drain(old);
        assert!(self.run_until(|sim| sim.processes.is_gone(old)), "{old:?} did not exit");
    }

    fn run_until(&mut self, done: impl Fn(&Sim) -> bool) -> bool {
        let end = self.now() + STEP_TIMEOUT;
        while !done(self) && self.now() < end {
            self.run(Duration::from_millis(50));
        }
        done(self)
    }
}
