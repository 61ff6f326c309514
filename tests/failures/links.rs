//! Real QUIC over links that lose, delay, throttle or drop everything.

use zoneweave_tests::{Cluster, RedisServer, Summary};

fn play(count: u64, flags: &str) -> Summary {
    let cluster = Cluster::start(RedisServer::start, 2, 1, "zones = '2x2'");
    let summary = cluster.bots(count, flags).finish().unharmed(count);
    cluster.assert_sound(count);
    summary
}

fn percent_missed_at_loss(percent: u32) -> f64 {
    let link = format!("rtt=150ms,jitter=30ms,loss={percent}%");
    let summary = play(100, &format!("--pattern border --seconds 20 --link {link}"));
    let missed = summary.percent_of_inputs(summary.inputs_missed);
    println!("missed: {missed:.3}% of inputs");
    assert!(summary.acks_per_s < 27.0, "the link lost too little");
    missed
}

#[test]
fn under_half_a_percent_of_inputs_are_missed_at_20_percent_loss() {
    assert!(percent_missed_at_loss(20) < 0.5);
}

#[test]
fn under_two_percent_of_inputs_are_missed_at_30_percent_loss() {
    assert!(percent_missed_at_loss(30) < 2.0);
}

#[test]
fn the_own_state_stays_fresh_on_64_kbit_in_a_crowd() {
    // All see each other in so small a world, and these turn often enough to fill the link.
    let cluster = Cluster::start(RedisServer::start, 2, 1, "zones = '2x2'\nzone-size = 48");
    let mut crowd = cluster.bots(380, "--pattern border --seed 1");
    crowd.wait_until_playing();
    let throttled = cluster.bots(20, "--pattern crowd --seed 2 --seconds 20 --link rate=64kbit");
    let (throttled, crowd) = (throttled.finish().unharmed(20), crowd.stop().unharmed(380));

    assert!(crowd.bytes_down_per_s > 8000.0, "the crowd would have fitted the link");
    assert!(throttled.own_age_p99_ms < 300);
}

#[test]
fn a_short_outage_resumes_by_delta_in_fewer_bytes_than_a_long_one_resumes_in_full() {
    // Not fighters, whose shots are most of their bytes and are all new after either gap.
    let short = play(100, "--pattern border --seconds 10 --outage 3");
    let long = play(100, "--pattern border --seconds 18 --outage 8");

    assert_eq!((short.resumes_delta, short.resumes_full), (100, 0));
    assert_eq!((long.resumes_delta, long.resumes_full), (0, 100));
    assert!(0 < short.resume_bytes && short.resume_bytes < long.resume_bytes);
}
