//! Durable entities outlast the instance that they were left in.

use zoneweave::{EntityId, Mode, PlayerId, ZoneId};
use zoneweave_cluster::Count;
use zoneweave_proto::admin_request::Kind;
use zoneweave_sim::internals::*;
use zoneweave_testkit::{Cluster, Plan};

use super::*;
use crate::lab::{Life, at, spawn};

/// Player 1 puts an item in a chest in an instance, and then leaves, or the instance's node crashes.
fn abandon(mode: Mode, crash: bool, parting: Vec<Act>) -> (Cluster<Lab>, ClientId, EntityId) {
    let mut cluster = Cluster::<Lab>::new(Plan::new().nodes(2).survive_panics());
    let ada = cluster.join(1, "10,10");
    go(&mut cluster, ada, Act::Enter(recipe("cave", 1, mode)));
    let chest = spawn(&mut cluster, ada, at(30, 30), Life::Durable, vec![Act::Parting(parting)]);
    spawn(&mut cluster, ada, at(30, 30), Life::Transient, vec![]);
    cluster.command(ada, &Act::Give(chest, 10));
    cluster.run(secs(1));
    if crash {
        cluster.kill(cluster.node_of(cluster.instances()[0]).unwrap());
    } else {
        cluster.command(ada, &Act::Leave);
    }
    assert_all_closed(&mut cluster);
    cluster.run(secs(2));
    (cluster, ada, chest)
}

fn cases() -> impl Iterator<Item = (Mode, bool)> {
    MODES.into_iter().flat_map(|mode| [(mode, false), (mode, true)])
}

#[test]
fn what_the_game_does_not_dispose_of_is_kept_counted_and_can_be_released() {
    for (mode, crash) in cases() {
        let (mut cluster, _, chest) = abandon(mode, crash, vec![]);
        assert_eq!(
            (cluster.audit().report().quarantined, cluster.count(Count::LeftBehind)),
            (1, 1)
        );
        assert!(cluster.entity(chest).is_none());
        cluster.admin(ZoneId(0), Some(chest), Kind::Release(true));
        cluster.run(secs(1));
        assert_eq!(cluster.entity(chest).unwrap().1.private().items, [10]);
        assert_all_closed(&mut cluster);
    }
}

#[test]
fn the_game_is_given_what_an_instance_leaves() {
    for (mode, crash) in cases() {
        let (mut cluster, ada, _) = abandon(mode, crash, vec![Act::Bequeath(PlayerId(1).into())]);
        assert_eq!(cluster.client(ada).me().unwrap().private.items, [11, 12, 10]);
        assert_eq!(
            (cluster.audit().report().quarantined, cluster.count(Count::LeftBehind)),
            (0, 0)
        );
    }
}

#[test]
fn one_that_makes_the_game_panic_is_kept_too() {
    let (mut cluster, ..) = abandon(Mode::State, false, vec![Act::Panic]);
    assert_eq!(cluster.audit().report().quarantined, 1);
}
