//! A cluster with real keys and a host for each process. The test itself is on one more.

use serde_json::Value;
use zoneweave_tests::{Bots, Cluster, Redis, RedisServer, Service, Workdir, wait_until};

use crate::lan::{Entered, Host, Lan, SUBNET};

pub const BOTS: u64 = 50;
pub const NODE_PORT: u16 = 4435;
const GATEWAYS: usize = 2;

pub struct RemoteRedis {
    server: RedisServer,
    host: Host,
}

impl Redis for RemoteRedis {
    fn url(&self) -> String {
        format!("redis://{}:{}", self.host.ip, self.server.port())
    }
}

pub struct World {
    pub cluster: Cluster<RemoteRedis>,
    /// The hosts of the cluster's nodes and gateways, in the same order.
    pub nodes: Vec<Host>,
    pub gateways: Vec<Host>,
    pub lan: Lan,
    _operator: Entered,
}

impl World {
    /// Waits until two gateways are ready, and each node carries some of four zones.
    pub fn start(nodes: usize) -> World {
        let mut lan = Lan::new();
        let _operator = lan.add_host().enter();
        let (dir, gateways) = (Workdir::default(), [(); GATEWAYS].map(|()| lan.add_host()));
        let names = gateways.each_ref().map(|host| &*host.ip).join(",");
        dir.run(&format!("keygen --keys keys --hosts {names}")).succeeded();
        let redis = || {
            let host = lan.add_host();
            let _inside = host.enter();
            let config = format!("bind 127.0.0.1 {}\nprotected-mode no", host.ip);
            RemoteRedis { server: RedisServer::start_with(&config), host }
        };
        let cluster = Cluster::empty(dir, redis, "keys = 'keys'\nzones = '2x2'\nzone-size = 128");
        let mut world =
            World { cluster, nodes: Vec::new(), gateways: gateways.into(), lan, _operator };
        for _ in 0..nodes {
            let host = world.lan.add_host();
            world.add_node(host.ip.clone(), host);
        }
        let gateways = world.gateways.iter().map(|host| world.spawn(host, "gateway", 4433));
        world.cluster.gateways = gateways.collect();
        world.wait_until_well();
        world.cluster.wait_until_populated();
        world
    }

    /// An address on the bridge that no host has.
    pub fn dead_address() -> String {
        format!("{SUBNET}250")
    }

    /// Starts a node, and does not wait for it.
    pub fn add_node(&mut self, advertise: String, host: Host) {
        let node = self.spawn(&host, &format!("zone --advertise {advertise}"), NODE_PORT);
        self.cluster.nodes.push(node);
        self.nodes.push(host);
    }

    fn spawn(&self, host: &Host, role: &str, port: u16) -> Service {
        let _inside = host.enter();
        let [address, http] = [port, 9090].map(|port| format!("{}:{port}", host.ip));
        Service::spawn(&self.cluster.dir, &format!("{role} --config settings.toml"), address, http)
    }

    /// Starts the bots, and waits until they are crossing borders.
    pub fn play(&mut self) -> Bots {
        let _inside = self.lan.add_host().enter();
        let mut bots = self.cluster.bots(BOTS, "--pattern border");
        bots.wait_until_playing();
        self.cluster.wait_for_handoffs(10);
        bots
    }

    /// Waits until every process is ready, and every node carries zones.
    pub fn wait_until_well(&self) {
        let all = || self.cluster.nodes.iter().chain(&self.cluster.gateways);
        wait_until("every process is ready", || all().all(Service::is_ready));
        self.cluster.wait_until_spread();
    }

    /// Waits until one node is out of service, with all zones on the others, and gives its index.
    /// Requires that it gives the same reason in its log, in `/readyz` and in `status`.
    pub fn wait_for_eviction(&self) -> (usize, String) {
        let (nodes, mut found) = (&self.cluster.nodes, None);
        wait_until("one node is out of service, and says why", || {
            let status = self.cluster.status();
            let listed = status["nodes"].as_array().unwrap();
            let is_out = |node: &&Value| node["unreachable"].is_string() && node["zones"] == 0;
            let why = listed.iter().find(is_out).and_then(|node| node["unreachable"].as_str());
            found = why.filter(|_| status["zones_unowned"] == 0).and_then(|why| {
                let page = (503, format!("not ready: {why}\n"));
                let says_so = |node: &Service| {
                    node.get("/readyz").is_ok_and(|got| got == page)
                        && node.process.log().contains(why)
                };
                Some((nodes.iter().position(says_so)?, why.to_owned()))
            });
            found.is_some()
        });
        let (out, why) = found.unwrap();
        println!("node {out} is out of service: {why}");
        for (index, node) in nodes.iter().enumerate() {
            assert_eq!(node.metric("unreachable"), u64::from(index == out));
            assert_eq!((node.is_ready(), node.counted("zones_ended", "fenced")), (index != out, 0));
        }
        (out, why)
    }

    /// Stops the bots. Requires that none was disconnected or stalled for long, and a clean audit.
    #[track_caller]
    pub fn finish(&self, mut bots: Bots, max_stall_ms: u64) {
        bots.wait_until_playing();
        let summary = bots.stop().unharmed(BOTS);
        assert!(summary.longest_stall_ms < max_stall_ms, "{} ms", summary.longest_stall_ms);
        self.cluster.assert_sound(BOTS);
    }
}
