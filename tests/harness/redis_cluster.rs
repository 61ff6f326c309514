//! A Redis Cluster of three masters, with or without a replica each.

use std::time::{Duration, Instant};

use crate::{RedisServer, free_port, wait_until};

const SLOTS: [[&str; 2]; 3] = [["0", "5460"], ["5461", "10922"], ["10923", "16383"]];

/// A Redis Cluster. Kill and restart its members through [`nodes`](Self::nodes).
pub struct RedisCluster {
    /// The three that start as masters, and then their replicas in the same order.
    pub nodes: Vec<RedisServer>,
}

impl RedisCluster {
    /// Starts three masters.
    pub fn start() -> RedisCluster {
        RedisCluster::launch(SLOTS.len())
    }

    /// Starts three masters and a replica of each.
    pub fn start_with_replicas() -> RedisCluster {
        RedisCluster::launch(2 * SLOTS.len())
    }

    fn launch(count: usize) -> RedisCluster {
        let bus_ports: Vec<_> = (0..count).map(|_| free_port().to_string()).collect();
        let start = |bus_port| {
            RedisServer::start_with(&format!(
                "cluster-enabled yes\ncluster-port {bus_port}\ncluster-node-timeout 2000"
            ))
        };
        let nodes: Vec<_> = bus_ports.iter().map(start).collect();
        for (index, (master, [first, last])) in nodes.iter().zip(SLOTS).enumerate() {
            master.query::<()>(&["CLUSTER", "ADDSLOTSRANGE", first, last]);
            master.query::<()>(&["CLUSTER", "SET-CONFIG-EPOCH", &(index + 1).to_string()]);
        }
        // Introducing every pair is quicker than waiting for gossip.
        for (index, (node, bus_port)) in nodes.iter().zip(&bus_ports).enumerate() {
            let port = node.port().to_string();
            for earlier in &nodes[..index] {
                earlier.query::<()>(&["CLUSTER", "MEET", "127.0.0.1", &port, bus_port]);
            }
        }
        for (master, replica) in nodes.iter().zip(&nodes[SLOTS.len()..]) {
            let id: String = master.query(&["CLUSTER", "MYID"]);
            wait_until("a replica knows its master", || {
                replica.try_query::<()>(&["CLUSTER", "REPLICATE", &id]).is_ok()
            });
        }
        for master in &nodes[..count - SLOTS.len()] {
            wait_until("a replica follows", || master.replicas_online() == 1);
        }
        let cluster = RedisCluster { nodes };
        cluster.wait_until_whole();
        cluster
    }

    /// The URL for `--redis`.
    pub fn url(&self) -> String {
        let hosts: Vec<_> = self.nodes.iter().map(RedisServer::address).collect();
        format!("redis+cluster://{}", hosts.join(","))
    }

    /// Kills every node.
    pub fn kill(&mut self) {
        self.nodes.iter_mut().for_each(RedisServer::kill);
    }

    /// Restarts every node on its files, and waits until all slots are served.
    pub fn restart(&mut self) {
        self.nodes.iter_mut().for_each(RedisServer::restart);
        self.wait_until_whole();
    }

    /// Has each replica take over from its master. `how` is nothing, `FORCE` or `TAKEOVER`.
    pub fn planned_failover(&self, how: &[&str]) {
        let replicas: Vec<_> = self.nodes.iter().filter(|node| !node.is_master()).collect();
        for replica in replicas {
            // A failover that takes over 5 s is dropped, so it is requested again until it has happened.
            wait_until("a replica has taken over", || {
                let ordered = Instant::now();
                let _ = replica.try_query::<()>(&[&["CLUSTER", "FAILOVER"], how].concat());
                wait_until("the order ends", || {
                    replica.is_master() || ordered.elapsed() > Duration::from_secs(6)
                });
                replica.is_master()
            });
            // A replica is listed as online before it has acknowledged anything, with offset 0.
            wait_until("its old master follows it", || {
                let info: String = replica.query(&["INFO", "replication"]);
                info.contains("state=online") && !info.contains(",offset=0,")
            });
            self.wait_until_whole();
        }
    }

    /// Moves slots that have keys to the next master, up to `most` from each, in the steps that
    /// `redis-cli --cluster reshard` takes. Keys go one at a time, so a slot is split meanwhile.
    pub fn reshard(&self, most: usize) {
        let masters: Vec<_> = self.nodes.iter().filter(|node| node.is_master()).collect();
        let id = |node: &RedisServer| node.query::<String>(&["CLUSTER", "MYID"]);
        let slots = |node: &&RedisServer| {
            let mut keys: Vec<String> = node.query(&["KEYS", "*"]);
            // The world's own keys and the zones' come before the directory's many.
            keys.sort_by_key(|key| (key.contains("{dir:"), key.clone()));
            let mut slots: Vec<u16> =
                keys.iter().map(|key| node.query(&["CLUSTER", "KEYSLOT", key])).collect();
            slots.dedup();
            slots.truncate(most);
            slots
        };
        for (index, slots) in Vec::from_iter(masters.iter().map(slots)).into_iter().enumerate() {
            let (from, to) = (masters[index], masters[(index + 1) % masters.len()]);
            for slot in slots.iter().map(u16::to_string) {
                let set = |node: &RedisServer, state, other| {
                    node.query::<()>(&["CLUSTER", "SETSLOT", &slot, state, &id(other)]);
                };
                set(to, "IMPORTING", from);
                set(from, "MIGRATING", to);
                let next = || from.query::<Vec<String>>(&["CLUSTER", "GETKEYSINSLOT", &slot, "1"]);
                while let Some(key) = next().pop() {
                    let port = to.port().to_string();
                    from.query::<()>(&["MIGRATE", "127.0.0.1", &port, &key, "0", "30000"]);
                }
                [to, from]
                    .into_iter()
                    .chain(masters.clone())
                    .for_each(|node| set(node, "NODE", to));
            }
        }
        self.wait_until_whole();
    }

    fn wait_until_whole(&self) {
        let replicas = self.nodes.len() - SLOTS.len();
        for node in &self.nodes {
            wait_until("the Cluster is whole", || {
                node.query::<String>(&["CLUSTER", "INFO"]).contains("cluster_state:ok")
                    && node.query::<String>(&["CLUSTER", "NODES"]).matches("slave").count()
                        == replicas
            });
        }
    }
}
