//! Redis, nodes and gateways that share one settings file.

use std::fs;
use std::sync::MutexGuard;

use serde_json::Value;
use zoneweave_arena::COINS_PER_ZONE;

use crate::{
    Bots, Finished, RedisCluster, RedisSentinel, RedisServer, Service, Workdir, alone, wait_until,
};

/// Redis, in any of the ways that it is run.
pub trait Redis {
    /// The URL for `--redis`.
    fn url(&self) -> String;
}

impl Redis for RedisServer {
    fn url(&self) -> String {
        RedisServer::url(self)
    }
}

impl Redis for RedisCluster {
    fn url(&self) -> String {
        RedisCluster::url(self)
    }
}

impl Redis for RedisSentinel {
    fn url(&self) -> String {
        RedisSentinel::url(self)
    }
}

/// A running world. There is one at a time, and making another waits for it to be dropped.
pub struct Cluster<R = RedisServer> {
    /// The `zone` processes.
    pub nodes: Vec<Service>,
    /// The `gateway` processes.
    pub gateways: Vec<Service>,
    /// The store.
    pub redis: R,
    /// Where its commands run.
    pub dir: Workdir,
    zones: u64,
    _alone: MutexGuard<'static, ()>,
}

impl<R: Redis> Cluster<R> {
    /// Starts a world with well-known keys, and waits until every node carries zones. `settings`
    /// are more lines of the settings file.
    pub fn start(redis: fn() -> R, nodes: usize, gateways: usize, settings: &str) -> Self {
        let settings = format!("insecure-dev = true\n{settings}");
        Cluster::launch(Workdir::default(), redis, nodes, gateways, &settings)
    }

    /// As [`start`](Cluster::start), but with keys from `keygen`, which are in the folder `keys`.
    pub fn start_secure(redis: fn() -> R, nodes: usize, gateways: usize, settings: &str) -> Self {
        let dir = Workdir::default();
        dir.run("keygen --keys keys").succeeded();
        Cluster::launch(dir, redis, nodes, gateways, &format!("keys = 'keys'\n{settings}"))
    }

    /// Starts a world in a directory that is ready for it.
    pub fn launch(
        dir: Workdir,
        redis: fn() -> R,
        nodes: usize,
        gateways: usize,
        more: &str,
    ) -> Self {
        let mut cluster = Cluster::empty(dir, redis, more);
        cluster.nodes = (0..nodes).map(|_| cluster.service("zone")).collect();
        cluster.gateways = (0..gateways).map(|_| cluster.service("gateway")).collect();
        cluster.wait_until_populated();
        cluster
    }

    /// Starts only the store. Add the servers, and then call
    /// [`wait_until_populated`](Cluster::wait_until_populated).
    pub fn empty(dir: Workdir, redis: impl FnOnce() -> R, more: &str) -> Self {
        let (_alone, redis) = (alone(), redis());
        let settings = format!("redis = '{}'\nseed = 1\n{more}", redis.url());
        fs::write(dir.path().join("settings.toml"), settings).unwrap();
        Cluster { nodes: Vec::new(), gateways: Vec::new(), redis, dir, zones: 0, _alone }
    }

    /// Waits until every node carries zones, and every zone has stored its coins.
    pub fn wait_until_populated(&mut self) {
        self.zones = self.wait_until_spread()["zones"].as_array().unwrap().len() as u64;
        wait_until("every zone has stored its coins", || {
            self.run("audit --json").json::<Value>()["totals"]["coins"] == self.coins()
        });
    }

    /// Runs a command with the cluster's settings.
    pub fn run(&self, line: &str) -> Finished {
        self.dir.run(&format!("{line} --config settings.toml"))
    }

    /// Starts one more node.
    pub fn add_node(&mut self) {
        self.nodes.push(self.service("zone"));
    }

    /// Starts a `zone`, `gateway` or `console` with the cluster's settings.
    pub fn service(&self, role: &str) -> Service {
        Service::start(&self.dir, &format!("{role} --config settings.toml"))
    }

    /// Starts bots that know every gateway. They play until stopped, unless `flags` give a length.
    pub fn bots(&self, count: u64, flags: &str) -> Bots {
        let gateways: Vec<_> = self.gateways.iter().map(|gateway| &*gateway.address).collect();
        let length = if flags.contains("--seconds") { "" } else { "--seconds 300" };
        let process = self.dir.spawn(&format!(
            "bots --config settings.toml --json --gateway {} --count {count} {length} {flags}",
            gateways.join(",")
        ));
        Bots { process, count }
    }

    /// How many zones the world has.
    pub fn zones(&self) -> u64 {
        self.zones
    }

    /// How many coins the world was made with.
    pub fn coins(&self) -> u64 {
        self.zones * u64::from(COINS_PER_ZONE)
    }

    /// The output of `status --json`.
    pub fn status(&self) -> Value {
        self.run("status --json").succeeded().json()
    }

    /// Waits until all zones run, on these nodes alone and some on each. Returns that status.
    pub fn wait_until_spread(&self) -> Value {
        let mut status = Value::Null;
        wait_until("every zone runs, and every node carries some", || {
            status = self.status();
            let listed = status["nodes"].as_array().unwrap();
            let carries = |node: &Service| {
                listed.iter().any(|entry| entry["address"] == node.address && entry["zones"] != 0)
            };
            status["zones_unowned"] == 0
                && listed.len() == self.nodes.len()
                && self.nodes.iter().all(carries)
        });
        status
    }

    /// Waits until each node has taken in `count` more entities, which needs commits at both ends.
    pub fn wait_for_handoffs(&self, count: u64) {
        let handoffs = || self.nodes.iter().map(|node| node.metric("handoffs_total"));
        let before: Vec<_> = handoffs().collect();
        wait_until("every node has had handoffs", || {
            handoffs().zip(&before).all(|(now, before)| now >= before + count)
        });
    }

    /// Requires a clean audit of a world that nobody plays in, with every player and every coin.
    #[track_caller]
    pub fn assert_sound(&self, players: u64) {
        wait_until("the mail is delivered", || {
            self.nodes.iter().all(|node| node.metric("mail_undelivered") == 0)
        });
        let audit: Value = self.run("audit --json").succeeded().json();
        println!("audit: {audit}");
        for count in ["duplicates", "orphans", "lost_mail", "unreadable", "quarantined"] {
            assert_eq!(audit[count], 0, "{count}");
        }
        assert_eq!(audit["players"], players, "players");
        assert_eq!(audit["totals"]["coins"], self.coins(), "coins");
    }
}
