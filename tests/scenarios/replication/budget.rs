//! The snapshot budget, in a crowd that has far more to say than a slow link can carry.

use std::time::Duration;

use zoneweave::{Login, PlayerId, Vec3};
use zoneweave_cluster::Count;
use zoneweave_sim::internals::*;
use zoneweave_testkit::{ClientId, Cluster, Plan};

use crate::lab::watching::{player, run_commands};
use crate::lab::{Act, Input, Lab, Life, at, ms, secs};

const SLOW_LINKS: [&str; 2] = ["rate=64kbit", "rate=64kbit,rtt=150ms,jitter=30ms"];
/// What 64 kbit/s carries in a tick, less the headers of IP, UDP and QUIC.
const SLOW_BYTES: u64 = 8000 / 30 - 58;

struct Crowd {
    cluster: Cluster<Lab>,
    client: ClientId,
    /// Each place where the server has had the player, and from when.
    trail: Vec<(Vec3, Duration)>,
}

#[derive(Debug)]
struct Measurements {
    true_age_p99: Duration,
    own_age_p99: Duration,
    bytes_a_tick: u64,
}

impl Crowd {
    /// 300 entities that turn on every tick, and a player who walks a square among them.
    fn new(seed: u64, link: &str) -> Crowd {
        let plan = Plan::new().seed(seed).zone_size(512).frame_rate(144).linger(Duration::ZERO);
        let mut cluster = Cluster::new(plan);
        let (maker, fidget) =
            (cluster.join(2, "500,500"), vec![Act::Every(1, vec![Act::Wander(100)])]);
        let spawn = |n| Act::Spawn(at(90 + n % 20, 90 + n / 20), Life::Transient, fidget.clone());
        run_commands(&mut cluster, maker, (0..300).map(spawn));
        cluster.client_mut(maker).leave();
        let client = cluster.connect_as(&Login::new(PlayerId(1), "", "100,100"));
        cluster.set_link(client, link);
        cluster.script(client, |sight| {
            let (x, y) = [(1, 0), (0, 1), (-1, 0), (0, -1)][(sight.tick.0 / 60 % 4) as usize];
            Input { x, y, pulse: false }
        });
        assert!(cluster.run_until(secs(10), |cluster| cluster.client(client).me().is_some()));
        let mut crowd = Crowd { cluster, client, trail: Vec::new() };
        crowd
            .trail
            .push((crowd.cluster.client(client).server_position().unwrap(), crowd.cluster.now()));
        crowd
    }

    /// The true age is how long ago the server put the player where the client last heard it had.
    fn measure(&mut self, seconds: u64) -> Measurements {
        let Crowd { cluster, client, trail } = self;
        let (before, mut true_ages, mut own_ages) =
            (cluster.count(Count::SnapshotByte), vec![], vec![]);
        for _ in 0..seconds * 200 {
            let now = cluster.now();
            cluster.run(ms(5));
            let pos = cluster.entity(player(1)).unwrap().1.body().pos;
            if trail.last().is_none_or(|(last, _)| *last != pos) {
                trail.push((pos, now));
            }
            let heard = cluster.client(*client).server_position().unwrap();
            true_ages.push(cluster.now() - trail.iter().rfind(|(pos, _)| *pos == heard).unwrap().1);
            own_ages.push(cluster.client(*client).stats().own_age);
        }
        let p99 = |mut ages: Vec<Duration>| {
            ages.sort();
            ages[ages.len() * 99 / 100]
        };
        let bytes_a_tick = (cluster.count(Count::SnapshotByte) - before) / (seconds * 30);
        Measurements { true_age_p99: p99(true_ages), own_age_p99: p99(own_ages), bytes_a_tick }
    }

    fn assert_fresh_and_full(&mut self, seconds: u64, label: &str) {
        let measured = self.measure(seconds);
        println!("{label}: {measured:?}");
        assert!(measured.true_age_p99 < ms(300) && measured.own_age_p99 < ms(300));
        assert!(measured.true_age_p99.abs_diff(measured.own_age_p99) < ms(40));
        assert!(measured.bytes_a_tick > SLOW_BYTES * 3 / 4);
        assert_eq!(self.cluster.client(self.client).stats().hash_mismatches, 0);
    }
}

#[test]
fn the_own_state_stays_fresh_on_a_full_link() {
    for (seed, link) in (1..).zip(SLOW_LINKS) {
        let mut crowd = Crowd::new(seed, link);
        crowd.measure(1);
        crowd.assert_fresh_and_full(30, link);
        // The delay of a standing queue must not be mistaken for the path's own round trip.
        crowd.assert_fresh_and_full(30, link);
        assert_eq!(crowd.cluster.client(crowd.client).stats().visible, 300);
    }
}

#[test]
fn random_loss_does_not_shrink_the_budget() {
    for link in ["rtt=20ms", "rtt=20ms,loss=30%", "rtt=150ms,jitter=30ms,loss=30%"] {
        let mut crowd = Crowd::new(1, link);
        crowd.measure(5);
        let measured = crowd.measure(20);
        println!("{link}: {measured:?}");
        assert!(measured.bytes_a_tick > 1000, "about five times what the slow link carries");
    }
}

#[test]
fn the_budget_follows_a_link_that_narrows_and_widens() {
    for link in SLOW_LINKS {
        let fast = link.replace("64kbit", "10000kbit");
        let mut crowd = Crowd::new(1, &fast);
        crowd.measure(5);
        crowd.cluster.set_link(crowd.client, link);
        println!("narrowing: {:?}", crowd.measure(4));
        crowd.assert_fresh_and_full(10, link);
        crowd.cluster.set_link(crowd.client, &fast);
        crowd.measure(12);
        assert!(crowd.measure(2).bytes_a_tick > 1000);
    }
}

#[test]
fn a_link_that_was_found_full_is_not_flooded_after_a_quiet_spell() {
    let mut crowd = Crowd::new(1, SLOW_LINKS[1]);
    crowd.measure(10);
    crowd.cluster.client_mut(crowd.client).command(&Act::Teleport(at(400, 400))).unwrap();
    crowd.measure(5);
    assert!(crowd.measure(25).bytes_a_tick < 30);
    crowd.cluster.client_mut(crowd.client).command(&Act::Teleport(at(100, 100))).unwrap();
    crowd.assert_fresh_and_full(10, "back in the crowd");
}

#[test]
fn a_longer_path_is_not_taken_for_a_full_link_for_long() {
    let mut crowd = Crowd::new(1, "rtt=20ms");
    crowd.measure(5);
    crowd.cluster.set_link(crowd.client, "rtt=200ms");
    crowd.measure(3);
    assert!(crowd.measure(2).bytes_a_tick > 1000);
}
