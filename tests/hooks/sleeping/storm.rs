//! Wakes and far sight through the simulator's faults.

use zoneweave::{EntityId, Rng};
use zoneweave_testkit::{ClientId, Workload, simulate};

use super::moor::*;
use super::sleeper;

/// A player watches a dragon two zones away. Once the faults are over, another comes up to a sleeper.
#[derive(Default)]
struct Vigil {
    dragon: EntityId,
    sleeper: EntityId,
    watcher: Option<ClientId>,
    visitor: Option<ClientId>,
    /// How many of the dragon's and the sleeper's wakes the visitor has been shown.
    shown: usize,
}

impl Vigil {
    fn sleeper_wakes(&self, stage: &Stage) -> u32 {
        stage.entity(self.sleeper).map_or(0, |(_, sleeper)| *sleeper.private())
    }
}

impl Workload<Moor> for Vigil {
    fn start(&mut self, stage: &mut Stage, _: &mut Rng) {
        let client = *self.watcher.insert(stage.join(1, "100"));
        let look = Look { sight_m: Some(690), ..Look::default() };
        let dragon = Beast { look, habit: Habit::Idle(10), speed_mm: -1, ..beast(700) };
        [self.dragon, self.sleeper] =
            [dragon, sleeper(400)].map(|beast| spawn(stage, client, beast));
    }

    fn check(&mut self, stage: &mut Stage) -> Result<(), String> {
        if self.visitor.is_none() && self.sleeper_wakes(stage) > 0 {
            return Err("the sleeper woke with nobody near".into());
        }
        Ok(())
    }

    fn settled(&mut self, stage: &mut Stage) -> Result<(), String> {
        let visitor = *self.visitor.get_or_insert_with(|| stage.join(2, "390"));
        self.shown += wakes(stage, visitor).len();
        let clients = [self.watcher.unwrap(), visitor];
        let sees = clients.map(|client| stage.client(client).other(self.dragon).is_some());
        match (sees, self.shown, self.sleeper_wakes(stage)) {
            ([true, true], 3.., 1) => Ok(()),
            outcome => Err(format!("who sees the dragon, wakes shown and counted: {outcome:?}")),
        }
    }
}

#[test]
fn no_fault_loses_a_wake_or_a_far_seen_entity() {
    for seed in 0..2 {
        let plan = row(4).seed(seed).always_loaded(if seed % 2 == 0 { 0 } else { 64 });
        simulate(plan, &mut Vigil::default()).unwrap_or_else(|failure| panic!("{failure}"));
    }
}
