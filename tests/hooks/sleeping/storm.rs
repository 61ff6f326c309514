//! Wakes and far sight through the simulator's faults.

use zoneweave::{EntityId, Rng};
use zoneweave_testkit::{ClientId, Workload, simulate};

use super::moor::*;
use super::sleeper;
use crate::puppet::secs;

/// A player who watches a dragon two zones away, and a sleeper that nobody comes near until the end.
#[derive(Default)]
struct Vigil(Option<(ClientId, [EntityId; 2])>);

impl Workload<Moor> for Vigil {
    fn start(&mut self, stage: &mut Stage, _: &mut Rng) {
        let client = stage.join(1, "100");
        let look = Look { sight_m: Some(690), ..Look::default() };
        let dragon = Beast { look, habit: Habit::Idle(10), speed_mm: -1, ..beast(700) };
        self.0 = Some((client, [dragon, sleeper(400)].map(|beast| spawn(stage, client, beast))));
    }

    fn check(&mut self, stage: &mut Stage) -> Result<(), String> {
        let (_, [_, sleeper]) = self.0.unwrap();
        match stage.entity(sleeper) {
            Some((_, sleeper)) if *sleeper.private() > 0 => Err("it woke with nobody near".into()),
            _ => Ok(()),
        }
    }

    fn settled(&mut self, stage: &mut Stage) -> Result<(), String> {
        let (_, [dragon, sleeper]) = self.0.unwrap();
        let client = stage.join(2, "390");
        stage.run(secs(1));
        let first = self.0.unwrap().0;
        let sees = [first, client].map(|client| stage.client(client).other(dragon).is_some());
        match (sees, wakes(stage, client).len(), count(stage, sleeper)) {
            ([true, true], 2.., 1) => Ok(()),
            outcome => Err(format!("{outcome:?}")),
        }
    }
}

#[test]
fn no_fault_loses_a_wake_or_a_far_seen_entity() {
    for seed in 0..4 {
        let plan = row(4).seed(seed).always_loaded(if seed % 2 == 0 { 0 } else { 64 });
        simulate(plan, &mut Vigil::default()).unwrap_or_else(|failure| panic!("{failure}"));
    }
}
