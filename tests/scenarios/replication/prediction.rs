//! What a client predicts is what the server then does.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use zoneweave::{Angle, Rng, Vec3};
use zoneweave_arena::{Arena, Input};
use zoneweave_testkit::{ClientId, Cluster, Plan};

use crate::lab::tap::trace;
use crate::lab::{Lab, ms, secs, walk};

/// Of the ticks played, how many were mispredicted, and in how many a wall stopped a step.
fn play_randomly(cluster: &mut Cluster<Arena>, client: ClientId, ticks: u64) -> (usize, usize) {
    let predictions = Arc::new(Mutex::new(BTreeMap::new()));
    let (noted, mut rng, mut input) = (predictions.clone(), Rng::new(7), Input::default());
    cluster.script(client, move |sight| {
        // The state after `input`, noted before the server can have answered it.
        noted.lock().unwrap().insert(sight.tick - 1, (sight.me.body, *sight.me.predicted, input));
        if rng.chance(1, 25) {
            (input.east, input.north) = (rng.between(-1, 2) as i8, rng.between(-1, 2) as i8);
        }
        input.aim = rng.chance(1, 2).then(|| Angle(rng.bits() as u16));
        (input.blaster, input.rifle) = (rng.chance(1, 10), rng.chance(1, 10));
        input
    });
    cluster.run(ms(500));
    let truth = trace(cluster, ticks);
    let (predictions, mut wrong, mut blocked) = (predictions.lock().unwrap(), 0, 0);
    for (tick, (body, predicted)) in &truth {
        let (my_body, my_predicted, input) = &predictions[tick];
        wrong += usize::from((my_body, my_predicted) != (body, predicted));
        let Vec3 { x, y, .. } = body.vel;
        blocked += usize::from((input.east != 0 && x == 0) || (input.north != 0 && y == 0));
    }
    (wrong, blocked)
}

#[test]
fn ten_thousand_random_inputs_are_predicted_bit_for_bit() {
    let mut cluster = Cluster::<Arena>::new(Plan::new().link("rtt=150ms"));
    let client = cluster.join(1, "");
    cluster.run(secs(2));

    let (wrong, blocked) = play_randomly(&mut cluster, client, 10_000);
    assert_eq!(wrong, 0);
    assert!(blocked > 200, "only {blocked} steps met a wall");
    let stats = cluster.client(client).stats();
    assert_eq!((stats.corrections, stats.hash_mismatches), (0, 0));
}

#[test]
fn inputs_that_never_arrive_show_as_mispredictions() {
    let mut cluster = Cluster::<Arena>::new(Plan::new());
    let client = cluster.join(1, "");
    cluster.run(secs(2));
    cluster.cut_link(client, ms(800));

    assert!(play_randomly(&mut cluster, client, 100).0 > 0);
    assert!(cluster.client(client).stats().corrections > 0);
}

#[test]
fn pending_inputs_follow_the_round_trip_and_not_the_time_played() {
    for rtt_ms in [20, 200, 400] {
        let mut cluster = Cluster::<Lab>::new(Plan::new().link(format!("rtt={rtt_ms}ms")));
        let client = cluster.join(1, "100,100");
        walk(&mut cluster, client, 1, 0);
        cluster.run(secs(10));
        let in_flight = rtt_ms * 30 / 1000;
        for _ in 0..1200 {
            cluster.run(ms(100));
            let pending = cluster.client(client).stats().pending_inputs;
            assert!((in_flight..=in_flight + 5).contains(&pending), "{pending} at {rtt_ms} ms");
        }
    }
}

#[test]
fn the_lead_follows_a_round_trip_that_jumps() {
    let mut cluster = Cluster::<Lab>::new(Plan::new());
    let client = cluster.join(1, "100,100");
    for rtt_ms in [20, 200, 400, 20] {
        cluster.set_link(client, &format!("rtt={rtt_ms}ms"));
        cluster.run(secs(10));
        let missed = cluster.client(client).stats().inputs_missed;
        cluster.run(secs(10));
        let (stats, in_flight) = (cluster.client(client).stats(), rtt_ms * 30 / 1000);
        assert_eq!(stats.inputs_missed, missed, "at {rtt_ms} ms");
        assert!((in_flight..=in_flight + 5).contains(&stats.pending_inputs), "{stats:?}");
    }
}
