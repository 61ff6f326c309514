//! A Redis master with two replicas, watched by three Sentinels.

use std::collections::BTreeMap;

use crate::{RedisServer, wait_until};

const NAME: &str = "world";

/// A Sentinel group. It has two replicas, so that one is left to confirm writes after a failover.
pub struct RedisSentinel {
    /// The master and its replicas, in no fixed roles.
    pub servers: [RedisServer; 3],
    /// The Sentinels, any two of which can fail the master over.
    pub sentinels: [RedisServer; 3],
}

impl RedisSentinel {
    /// Starts the group, and waits until it could fail over.
    pub fn start() -> RedisSentinel {
        let master = RedisServer::start();
        let port = master.port();
        let [first, second] = [(); 2].map(|()| master.start_replica(""));
        let servers = [master, first, second];
        let config = format!(
            "sentinel monitor {NAME} 127.0.0.1 {port} 2\n\
             sentinel down-after-milliseconds {NAME} 1500\n\
             sentinel failover-timeout {NAME} 3000"
        );
        let sentinels = std::array::from_fn(|_| RedisServer::start_sentinel(&config));
        for sentinel in &sentinels {
            wait_until("the Sentinels know the group", || {
                let state: BTreeMap<String, String> = sentinel.query(&["SENTINEL", "MASTER", NAME]);
                state["num-slaves"] == "2" && state["num-other-sentinels"] == "2"
            });
        }
        RedisSentinel { servers, sentinels }
    }

    /// The URL for `--redis`.
    pub fn url(&self) -> String {
        let hosts: Vec<_> = self.sentinels.iter().map(RedisServer::address).collect();
        format!("redis+sentinel://{}/{NAME}", hosts.join(","))
    }

    /// The server that is the master now.
    pub fn master(&mut self) -> &mut RedisServer {
        self.servers.iter_mut().find(|server| server.is_master()).expect("there is no master")
    }

    /// Orders a failover, and waits until every Sentinel names the new master. The old one goes on
    /// taking writes for about ten seconds more.
    pub fn planned_failover(&self) {
        let ask = ["SENTINEL", "GET-MASTER-ADDR-BY-NAME", NAME];
        let old: (String, u16) = self.sentinels[0].query(&ask);
        wait_until("a Sentinel starts the failover", || {
            self.sentinels[0].try_query::<()>(&["SENTINEL", "FAILOVER", NAME]).is_ok()
        });
        wait_until("every Sentinel names the new master", || {
            self.sentinels.iter().all(|sentinel| sentinel.query::<(String, u16)>(&ask) != old)
        });
    }

    /// Waits until there is one master, which both the others follow.
    pub fn wait_until_settled(&self) {
        wait_until("two replicas follow one master", || {
            self.servers.iter().filter(|server| server.follows()).count() == 2
                && self.servers.iter().filter(|server| server.is_master()).count() == 1
        });
    }

    /// Kills the master, waits for the Sentinels to promote a replica, and restarts the old master
    /// as a replica of the new.
    pub fn failover(&mut self) {
        let old = self.servers.iter().position(RedisServer::is_master).expect("there is no master");
        self.servers[old].kill();
        wait_until("a replica is promoted, and the other follows it", || {
            self.servers.iter().any(|server| server.is_master() && server.replicas_online() > 0)
        });
        let port = self.master().port();
        self.servers[old].configure(&format!("replicaof 127.0.0.1 {port}"));
        self.servers[old].restart();
    }
}
