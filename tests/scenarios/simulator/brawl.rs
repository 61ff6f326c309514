//! The arena's own bots shoot, loot and give across borders, and no coin may come or go.

use zoneweave::Rng;
use zoneweave_arena::Arena;
use zoneweave_testkit::{Cluster, Workload};

#[derive(Default)]
pub struct Brawl {
    minted: i64,
}

impl Workload<Arena> for Brawl {
    fn start(&mut self, cluster: &mut Cluster<Arena>, _: &mut Rng) {
        self.minted = cluster.audit().totals().get("coins");
        assert!(self.minted > 0);
        for pattern in ["fight", "fight", "fight", "fight", "border"] {
            cluster.add_bot(pattern);
        }
    }

    fn check(&mut self, cluster: &mut Cluster<Arena>) -> Result<(), String> {
        match cluster.audit().totals().get("coins") {
            coins if coins == self.minted => Ok(()),
            coins => Err(format!("there are {coins} coins of {}", self.minted)),
        }
    }
}
