//! A hundred bots fight and a backend sends commands while Redis is failed over or resharded on
//! purpose. The processes have real keys, and no setting for Redis but its URL.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use serde_json::{Value, json};
use zoneweave_tests::{Cluster, Redis, RedisCluster, RedisSentinel, Workdir, wait_until};

use crate::BATTLEFIELD;

const BOTS: u64 = 100;
/// With seed 0, the bots are numbered from here.
const FIRST_BOT: u64 = 1 << 63;
const SENDERS: usize = 3;

/// Renames bots through a console, each time under a new key.
struct Backend {
    dir: Workdir,
    flags: String,
    sent: AtomicU64,
    confirmed: Mutex<BTreeSet<u64>>,
}

impl Backend {
    /// Whether the command had been carried out before, or `None` if it got no reply.
    fn send(&self, number: u64) -> Option<bool> {
        let player = FIRST_BOT + number % BOTS;
        let rename = json!({"Rename": {"name": format!("n{number}")}});
        let line = format!("admin {} command {player} {rename} --key {number} --json", self.flags);
        let run = self.dir.run(&line);
        (run.code == Some(0)).then(|| run.json::<Value>()["repeated"] == true)
    }

    fn send_next(&self) {
        let number = self.sent.fetch_add(1, Relaxed);
        if self.send(number).is_some() {
            self.confirmed.lock().unwrap().insert(number);
        }
    }

    fn wait_for_replies(&self) {
        let count = || self.confirmed.lock().unwrap().len();
        let goal = count() + 30;
        wait_until("commands are confirmed", || count() >= goal);
    }

    /// A key is stored with its command's effects, so one that is not remembered was lost.
    fn was_lost(&self, number: u64) -> bool {
        let mut repeated = None;
        wait_until("a repeat is answered", || {
            repeated = self.send(number);
            repeated.is_some()
        });
        repeated == Some(false)
    }
}

fn command_through<R: Redis>(redis: fn() -> R, fault: impl FnOnce(&R)) {
    let cluster = Cluster::start_secure(redis, 2, 1, BATTLEFIELD);
    let console = cluster.service("console");
    let keys = cluster.dir.path().join("keys");
    let backend = Backend {
        dir: Workdir::default(),
        flags: format!("--keys {} --console {}", keys.display(), console.address),
        sent: AtomicU64::new(0),
        confirmed: Mutex::default(),
    };
    let mut bots = cluster.bots(BOTS, "--pattern fight --seed 0");
    bots.wait_until_playing();

    let stop = AtomicBool::new(false);
    std::thread::scope(|scope| {
        for _ in 0..SENDERS {
            scope.spawn(|| {
                while !stop.load(Relaxed) {
                    backend.send_next();
                }
            });
        }
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            backend.wait_for_replies();
            fault(&cluster.redis);
            backend.wait_for_replies();
        }));
        stop.store(true, Relaxed);
        outcome.unwrap_or_else(|panic| resume_unwind(panic));
    });

    cluster.wait_until_spread();
    bots.wait_until_playing();
    let summary = bots.stop();
    let confirmed = backend.confirmed.lock().unwrap();
    let lost: Vec<_> = confirmed.iter().filter(|number| backend.was_lost(**number)).collect();
    let sent = backend.sent.load(Relaxed);
    println!("commands: {sent} sent, {} confirmed, {} lost", confirmed.len(), lost.len());
    assert!(lost.is_empty(), "lost: {lost:?}");
    assert!(backend.was_lost(sent), "a command that was never sent seems to be stored");
    summary.unharmed(BOTS);
    cluster.assert_sound(BOTS);
    for service in cluster.nodes.iter().chain(&cluster.gateways) {
        assert_eq!(service.metric("store_rollbacks_total"), 0);
    }
}

#[test]
fn a_planned_sentinel_failover_loses_no_confirmed_command() {
    command_through(RedisSentinel::start, |group| {
        group.planned_failover();
        group.wait_until_settled();
    });
}

#[test]
fn a_planned_cluster_failover_loses_no_confirmed_command() {
    command_through(RedisCluster::start_with_replicas, |cluster| cluster.planned_failover(&[]));
}

#[test]
fn a_reshard_loses_no_confirmed_command() {
    command_through(RedisCluster::start_with_replicas, |cluster| cluster.reshard(usize::MAX));
}
