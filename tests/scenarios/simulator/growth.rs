//! Storms in which the world grows, and traders are put on the new ground as soon as any node has it.

use zoneweave::{PlayerId, Rng, Vec3, ZoneId};
use zoneweave_client::Status;
use zoneweave_proto::Position;
use zoneweave_proto::admin_request::Kind;
use zoneweave_sim::internals::*;
use zoneweave_testkit::{Cluster, Failure, Plan, Workload, simulate};

use super::trade::Trade;
use super::{passes_every_seed, plan};
use crate::lab::Lab;

/// Trade, in which an operator also teleports players to the world's farthest zone.
struct Settlers(Trade);

impl Workload<Lab> for Settlers {
    fn start(&mut self, cluster: &mut Cluster<Lab>, rng: &mut Rng) {
        self.0.start(cluster, rng);
    }

    fn act(&mut self, cluster: &mut Cluster<Lab>, rng: &mut Rng) {
        self.0.act(cluster, rng);
        let world = *cluster.world();
        if world.layout() != world.first_layout() && rng.chance(1, 10) {
            let Vec3 { x, y, .. } = world.layout().bounds().max;
            let corner = Position { x_mm: x - 62_000, y_mm: y - 62_000, z_mm: 0 };
            let player = PlayerId(1 + u64::from(rng.below(3)));
            cluster.admin(ZoneId(0), Some(player.into()), Kind::Teleport(corner));
        }
    }

    fn check(&mut self, cluster: &mut Cluster<Lab>) -> Result<(), String> {
        self.0.check(cluster)
    }

    fn went_back(&mut self, cluster: &mut Cluster<Lab>) {
        self.0.went_back(cluster);
    }

    fn settled(&mut self, cluster: &mut Cluster<Lab>) -> Result<(), String> {
        for id in cluster.clients() {
            let client = cluster.client(id);
            let is_outside = client.status() == Status::Playing && client.visit().is_none();
            if is_outside && client.world() != Some(cluster.world()) {
                return Err(format!("{id:?} has not learnt the world's size"));
            }
        }
        self.0.settled(cluster)
    }
}

fn settle(plan: Plan, trade: Trade) -> Result<(), Failure> {
    simulate(plan.growing(), &mut Settlers(trade))
}

#[test]
fn items_and_commands_survive_growth_in_every_storm() {
    passes_every_seed(8, |seed| settle(plan(seed), Trade::with_instances()));
}

#[test]
fn items_survive_growth_on_a_store_that_forgets() {
    passes_every_seed(4, |seed| settle(plan(seed).forgetful_store(), Trade::default()));
}

#[test]
fn items_survive_growth_into_a_world_that_unloads() {
    passes_every_seed(4, |seed| settle(plan(seed).always_loaded(4), Trade::default()));
}
