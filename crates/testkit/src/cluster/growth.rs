//! Growing the world.

use std::time::Duration;

use zoneweave::Game;

use super::Cluster;
use crate::adapters::GameAdapter;

/// As long as the console waits.
const DEADLINE: Duration = Duration::from_secs(120);

impl<G: Game> Cluster<G> {
    /// Gives the world so many columns and rows, as `admin grow` does, and lets time pass until every node
    /// runs the new size. Clients learn it a little later. The error is what the operator would be told.
    pub fn grow(&mut self, columns: u32, rows: u32) -> Result<(), String> {
        let call = self.sim.grow(columns, rows);
        let _ = self.run_until(DEADLINE, |cluster| cluster.sim.admin_result(call).is_some());
        self.follow_growth();
        match self.sim.admin_result(call) {
            Some(Ok(_)) => Ok(()),
            Some(Err(refusal)) => Err(refusal.why.clone()),
            None => Err(format!("a node or the store did not answer in {DEADLINE:?}")),
        }
    }

    /// Makes [`game`](Cluster::game) the map of the world's present size.
    pub(crate) fn follow_growth(&mut self) {
        let world = *self.world();
        self.game = GameAdapter::<G>::of_mut(self.sim.build_mut(self.build)).game_at(&world);
    }
}
