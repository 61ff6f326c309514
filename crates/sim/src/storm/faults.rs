//! Chooses a storm's faults of processes, the network and the store, and the instant of each.

use std::time::Duration;

use zoneweave::{Rng, ZoneId};
use zoneweave_proto::admin_request::Kind;

use crate::{Faults, Sim};

/// No fault lasts longer.
pub const MAX_FAULT_MS: u32 = 6000;

pub fn draw_duration(rng: &mut Rng) -> Duration {
    Duration::from_millis(rng.below(MAX_FAULT_MS).into())
}

/// Usually runs to just after the next commit is sent. Most of what can go wrong does so in the few
/// events around a commit, which a fault at a random time would seldom hit.
pub fn approach_a_commit(sim: &mut Sim, rng: &mut Rng) {
    if rng.chance(2, 3) {
        let before = sim.env.store.commits_requested();
        for _ in 0..2000 {
            if sim.env.store.commits_requested() != before {
                break;
            }
            sim.step();
        }
    }
    for _ in 0..rng.below(12) {
        sim.step();
    }
}

/// Injects one random fault, and describes it.
pub fn inject_one(sim: &mut Sim, rng: &mut Rng) -> String {
    let (duration, partitions) = (draw_duration(rng), sim.partitions());
    if !partitions.is_empty() && rng.chance(1, 5) {
        let partition = *rng.pick(&partitions).expect("a partition");
        return strike_partition(sim, rng, partition, duration);
    }
    let on_node = rng.chance(3, 4);
    let role = if on_node { "node" } else { "gateway" };
    let add = if on_node { Sim::add_node } else { Sim::add_gateway };
    let peers = if on_node { sim.nodes() } else { sim.gateways() };
    let Some(&process) = rng.pick(&peers) else {
        return format!("add {role} {:?}", add(sim));
    };
    let client = rng.pick(&sim.clients()).copied();
    match (rng.below(14), client) {
        (kind @ 0..=3, _) => {
            let verb = if kind == 0 {
                sim.drain(process);
                "drain"
            } else {
                sim.kill(process);
                "kill"
            };
            let replacement = (peers.len() == 1 || rng.chance(2, 3)).then(|| add(sim));
            format!("{verb} {role} {process:?}, add {replacement:?}")
        }
        (4 | 5, _) => {
            sim.pause(process, duration);
            format!("pause {role} {process:?} for {duration:?}")
        }
        (6, _) => {
            sim.partition(process, duration);
            format!("cut {role} {process:?} off its peers for {duration:?}")
        }
        (7, _) => {
            sim.partition_from_store(process, duration);
            format!("cut {role} {process:?} off the store for {duration:?}")
        }
        (8, _) => {
            sim.stop_store(duration / 2);
            format!("stop the store for {:?}", duration / 2)
        }
        (9, _) => {
            let millis = rng.between(-8000, 8000);
            sim.step_store_clock(millis.into());
            format!("step the store's clock by {millis} ms")
        }
        (10, Some(client)) => {
            if rng.chance(1, 2) {
                sim.cut_link(client, duration);
            } else {
                sim.break_connections(client);
            }
            format!("cut {client:?} off")
        }
        (11, _) if peers.len() < 4 => format!("add {role} {:?}", add(sim)),
        _ => {
            // Each kind is off half of the time.
            let mut chance = |max| rng.below(max) * rng.below(2);
            let faults = Faults {
                loss: chance(200),
                duplication: chance(200),
                delay: chance(300),
                longest_delay: duration / 8,
                store_timeout: chance(100),
            };
            sim.set_faults(faults);
            format!("{faults:?}")
        }
    }
}

/// Moves a partition, or holds up its mail. Every other fault reaches it through its node.
fn strike_partition(sim: &mut Sim, rng: &mut Rng, partition: ZoneId, duration: Duration) -> String {
    match rng.pick(&sim.nodes()).filter(|_| rng.chance(2, 3)) {
        Some(node) => {
            sim.admin(partition, None, Kind::MoveTo(node.to_address()));
            format!("move partition {partition} to {node:?}")
        }
        None => {
            sim.isolate_zone(partition, duration);
            format!("cut partition {partition} off the zones for {duration:?}")
        }
    }
}
