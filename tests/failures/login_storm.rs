//! Far more players arrive than one core can carry.

use std::process::Command;
use std::time::Duration;
use std::{fs, thread};

use zoneweave_tests::{Bots, Cluster, RedisServer, wait_until};

/// Keeps this thread, and the processes that it starts, on one core until it is dropped.
struct Pinned {
    /// The cores that it had before, as a list such as `0-3,8`.
    allowed: String,
}

impl Pinned {
    fn new() -> Pinned {
        let status = fs::read_to_string("/proc/thread-self/status").unwrap();
        let allowed = status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:"));
        Pinned { allowed: allowed.unwrap().trim().to_owned() }
    }

    fn to_core(&self, index: usize) {
        let mut cores = self.allowed.split(',').flat_map(|range| {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            first.parse::<u32>().unwrap()..=last.parse().unwrap()
        });
        taskset(&cores.nth(index).expect("this test needs two cores").to_string());
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        taskset(&self.allowed);
    }
}

fn taskset(cores: &str) {
    let thread = fs::read_link("/proc/thread-self").unwrap();
    let output =
        Command::new("taskset").args(["-pc", cores]).arg(thread.file_name().unwrap()).output();
    assert!(output.expect("taskset, of util-linux, is needed").status.success());
}

#[test]
fn fifty_play_on_while_fifteen_hundred_arrive_and_wait_their_turn() {
    let pinned = Pinned::new();
    pinned.to_core(0);
    let cluster = Cluster::start(RedisServer::start, 1, 1, "");
    pinned.to_core(1);
    let mut first = cluster.bots(50, "");
    first.wait_until_playing();

    // Two crowds, so that one can leave while the other still waits.
    let [leaving, staying] = [2, 3].map(|seed| cluster.bots(750, &format!("--seed {seed}")));
    let (gateway, node) = (&cluster.gateways[0], &cluster.nodes[0]);
    for _ in 0..6 {
        thread::sleep(Duration::from_secs(3));
        let lags = [(gateway, "gateway"), (node, "zone")].map(|(service, role)| {
            service.metrics()[&format!("zoneweave_lag_ratio{{role=\"{role}\"}}")]
        });
        let crowds = [&leaving, &staying].map(Bots::playing_and_queued);
        println!("playing and queued: {crowds:?}, lag of the gateway and the node: {lags:.2?}");
    }
    let (playing, queued) = staying.playing_and_queued();
    assert!(queued > 0 && gateway.metric("login_queue") > 0, "one core has carried them all");
    let left = leaving.stop();
    println!("{left:?}");
    let never_waited = left.connected + left.reconnecting - left.queued_joined;
    assert_eq!((left.queued + never_waited, left.disconnects), (750, 0), "each got in or was told");
    assert!(playing + left.connected >= 300, "{playing} and {} got in", left.connected);

    let wanted = playing + queued.min(left.connected / 2);
    wait_until("those who wait take the room", || staying.playing_and_queued().0 >= wanted);
    let first = first.stop().unharmed(50);
    let stayed = staying.stop();
    println!("{stayed:?}");
    assert!(stayed.disconnect_reasons.is_empty() && stayed.queued >= queued);

    let missed = first.percent_of_inputs(first.inputs_missed);
    println!("the first 50 missed {missed:.3}% of their inputs");
    assert!(missed < 2.0);
    let blamed =
        gateway.counted("disconnects", "unavailable") + gateway.metric("store_errors_total");
    assert_eq!(blamed + node.metric("store_errors_total"), 0, "the store was blamed");
    let failed = gateway.counted("dropped", "handshake_failed");
    assert!(failed < 150, "{failed} handshakes were raced or given up");
}
