//! A failure can be replayed from its seed.

use zoneweave_arena::Arena;
use zoneweave_sim::internals::*;
use zoneweave_testkit::{Cluster, Plan};

use crate::lab::tap::{pass, tap};
use crate::lab::{ms, secs};

/// Every snapshot of one client, and all that can be asked of the cluster at the end.
fn run(seed: u64) -> (Vec<bytes::Bytes>, String) {
    let plan = Plan::new().seed(seed).zones(2, 2).nodes(2).gateways(2).bots(8, "border");
    let mut cluster = Cluster::<Arena>::new(plan.link("rtt=100ms,jitter=30ms,loss=10%"));
    let first = cluster.clients()[0];
    let capture = tap(&mut cluster, first, ms(0), |_, bytes| pass(bytes));
    cluster.run(secs(8));
    cluster.kill(cluster.nodes()[0]);
    cluster.run(secs(8));
    assert!(cluster.total(|stats| stats.handoffs) > 0);
    let stats: Vec<_> = cluster.clients().iter().map(|id| cluster.client(*id).stats()).collect();
    (capture.take(), format!("{:?} {:?} {stats:?}", cluster.entities(), cluster.counts()))
}

#[test]
fn one_seed_gives_the_same_run_and_another_seed_does_not() {
    let first = run(1);
    assert!(first.0.len() > 300);
    assert!(first == run(1));
    assert!(first != run(2));
}

#[test]
fn the_arena_is_deterministic() {
    let plan = Plan::new().zones(2, 2).nodes(2).bots(6, "fight").bots(4, "border");
    let mut cluster = Cluster::<Arena>::new(plan.check_determinism());
    cluster.run(secs(15));
    assert!(cluster.total(|stats| stats.handoffs) > 0 && cluster.audit().is_clean());
}
