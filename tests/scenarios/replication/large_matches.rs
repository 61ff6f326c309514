//! Rollback and lockstep, when a tick's updates are more than QUIC's buffer of datagrams holds.

use std::collections::BTreeSet;

use zoneweave::{Instance, Mode};
use zoneweave_client::Status;
use zoneweave_cluster::Count;
use zoneweave_sim::internals::*;
use zoneweave_testkit::{ClientId, Cluster, Plan};

use crate::lab::{Act, Lab, Life, at, ms, secs};

fn duel(mode: Mode, link: &str) -> (Cluster<Lab>, [ClientId; 2]) {
    let mut cluster = Cluster::<Lab>::new(Plan::new().link(link).frame_rate(30));
    let clients = [1, 2].map(|player| cluster.join(player, "10,10"));
    let mut recipe = Instance::new("duel", 2);
    recipe.mode = mode;
    for client in clients {
        cluster.command(client, &Act::Enter(recipe.clone()));
        assert!(cluster.run_until(secs(10), |cluster| cluster.client(client).visit().is_some()));
    }
    cluster.run(secs(3));
    (cluster, clients)
}

#[track_caller]
fn assert_never_started_over(cluster: &Cluster<Lab>, clients: [ClientId; 2]) {
    assert_eq!(clients.map(|client| cluster.client(client).status()), [Status::Playing; 2]);
    assert_eq!((cluster.count(Count::ViewReset), cluster.total(|s| s.hash_mismatches)), (0, 0));
}

#[test]
fn a_large_change_of_a_rollback_state_arrives_at_once() {
    for link in ["rtt=20ms", "rtt=150ms,loss=10%"] {
        let (mut cluster, clients) = duel(Mode::Rollback, link);
        for bytes in [7000, 30_000, 100_000] {
            cluster.client_mut(clients[0]).command(&Act::Bulk(bytes)).unwrap();
            let has_it = |cluster: &mut Cluster<Lab>| {
                cluster.client(clients[0]).me().unwrap().private.bulk.len() == bytes as usize
            };
            assert!(cluster.run_until(ms(2500), has_it), "{bytes} bytes at {link}");
        }
        assert_never_started_over(&cluster, clients);
    }
}

#[test]
fn a_rollback_state_that_changes_much_on_every_tick_keeps_arriving() {
    for (link, min_states) in [("rtt=20ms", 15), ("rtt=100ms,rate=500kbit", 4)] {
        let (mut cluster, clients) = duel(Mode::Rollback, link);
        let bat =
            Act::Spawn(at(128, 128), Life::Transient, vec![Act::Every(1, vec![Act::Wander(99)])]);
        (0..8).for_each(|_| _ = cluster.command(clients[0], &Act::All(vec![bat.clone(); 50])));
        cluster.run(secs(1));
        let (before, mut states) = (cluster.count(Count::SnapshotByte), BTreeSet::new());
        for _ in 0..90 {
            cluster.run(ms(33));
            states.insert(cluster.client(clients[1]).checked().unwrap().0);
        }
        let bytes_each = (cluster.count(Count::SnapshotByte) - before) / 2 / states.len() as u64;
        assert!(
            states.len() > min_states && bytes_each > 6 << 10,
            "{link}: {} of {bytes_each} bytes",
            states.len()
        );
        assert_never_started_over(&cluster, clients);
    }
}

#[test]
fn long_lockstep_tick_logs_arrive_and_each_is_sent_once() {
    let (mut cluster, clients) = duel(Mode::Lockstep, "rtt=150ms");
    let before = cluster.count(Count::SnapshotByte);
    // Each command has 3 kB, and differs from the last.
    for n in 0..30 {
        let act = Act::All(vec![Act::SetHealth(i32::MAX - n * 50_000_000); 380]);
        cluster.client_mut(clients[0]).command(&act).unwrap();
    }
    cluster.run(secs(15));
    let health =
        |client| cluster.client(client).other(zoneweave::PlayerId(1).into()).unwrap().public.health;
    assert_eq!(health(clients[1]), i32::MAX - 29 * 50_000_000);
    let sent_each = (cluster.count(Count::SnapshotByte) - before) / 2;
    assert!((50_000..120_000).contains(&sent_each), "{sent_each} bytes");
    assert_never_started_over(&cluster, clients);
}
