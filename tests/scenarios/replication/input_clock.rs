//! The input clock: its lead under loss, and a zone or a client that runs at the wrong speed.

use zoneweave::Rng;
use zoneweave_client::Status;
use zoneweave_cluster::Count;
use zoneweave_sim::internals::*;
use zoneweave_testkit::{ClientId, Cluster, Plan};

use crate::lab::watching::{blemishes, player};
use crate::lab::{Input, Lab, STEP_MM, ms, secs, walk};

/// Returns the percentage of inputs missed by ten players in a minute, and their mean lead in ticks.
fn play_with_loss(percent: u32) -> (f64, f64) {
    let link = format!("rtt=150ms,jitter=30ms,loss={percent}%");
    let mut cluster =
        Cluster::<Lab>::new(Plan::new().zones(2, 2).nodes(2).link(link).frame_rate(144));
    for id in 1..=10 {
        let (client, mut rng) = (cluster.join(id, "256,256"), Rng::new(id));
        let mut input = Input::default();
        cluster.script(client, move |_| {
            if rng.chance(1, 8) {
                (input.x, input.y) = (rng.between(-1, 2) as i8, rng.between(-1, 2) as i8);
            }
            input
        });
    }
    cluster.run(secs(60));
    for client in cluster.clients().into_iter().map(|id| cluster.client(id)) {
        assert_eq!(client.status(), Status::Playing);
        assert!((client.stats().loss_down * 100.0 - f64::from(percent)).abs() < 20.0);
    }
    assert!(cluster.total(|stats| stats.handoffs) > 10);
    assert_eq!(cluster.count(Count::Resume), 0);
    assert_eq!(blemishes(&cluster)[2..], [0, 0]);
    let missed = cluster.total(|stats| stats.inputs_missed).max(cluster.count(Count::InputMissed));
    let missed = missed as f64 * 100.0 / cluster.total(|stats| stats.inputs_sent) as f64;
    let pending = cluster.total(|stats| stats.pending_inputs as u64) as f64 / 10.0;
    println!("{percent}% loss: {missed:.2}% of inputs missed, {pending} pending");
    (missed, pending)
}

#[test]
fn the_lead_widens_under_loss_so_that_few_inputs_are_missed() {
    let [clean, bad, worse] = [0, 20, 30].map(play_with_loss);
    assert!(clean.0 < 0.05 && bad.0 < 0.5 && worse.0 < 2.0);
    assert!(clean.1 + 1.0 < bad.1 && bad.1 < worse.1);
}

fn most_pending(cluster: &mut Cluster<Lab>, client: ClientId, seconds: u64) -> usize {
    let mut sample = || {
        cluster.run(ms(20));
        cluster.client(client).stats().pending_inputs
    };
    (0..seconds * 50).map(|_| sample()).max().unwrap()
}

#[test]
fn a_slow_zone_builds_a_bounded_backlog_that_clears_within_two_seconds() {
    let mut cluster = Cluster::<Lab>::new(Plan::new());
    let (client, node) = (cluster.join(1, "10,10"), cluster.nodes()[0]);
    walk(&mut cluster, client, 1, 0);
    cluster.run(secs(5));
    let normal = most_pending(&mut cluster, client, 2);

    cluster.slow_node(node, secs(1) / 21);
    let slow = most_pending(&mut cluster, client, 20);
    assert!(cluster.count(Count::TickSkipped) > 150);
    cluster.slow_node(node, ms(0));
    cluster.run(secs(2));
    let (before, stats) = (blemishes(&cluster), cluster.client(client).stats());
    let after = most_pending(&mut cluster, client, 2);
    println!("{normal} pending, {slow} while slow, {after} after");
    assert!(slow <= 20 && after <= normal + 1);
    assert!(stats.own_age < ms(70));
    assert_eq!(blemishes(&cluster), before);
}

#[test]
fn a_client_whose_clock_runs_fast_gains_no_distance() {
    let mut cluster = Cluster::<Lab>::new(Plan::new().zone_size(4000));
    let [honest, fast] = [1, 2].map(|id| cluster.join(id, "10,10"));
    cluster.set_clock_speed(fast, 1.02);
    [honest, fast].into_iter().for_each(|client| walk(&mut cluster, client, 1, 0));
    cluster.run(secs(1));
    let places = |cluster: &Cluster<Lab>| {
        [1, 2].map(|id| cluster.entity(player(id)).unwrap().1.body().pos.x)
    };
    let (start, pending) = (places(&cluster), most_pending(&mut cluster, fast, 600));
    let end = places(&cluster);
    assert_eq!([end[0] - start[0], end[1] - start[1]], [18_000 * STEP_MM; 2]);
    assert!(pending <= 6, "{pending} pending");
    assert_eq!(blemishes(&cluster), [0; 4]);
}
