//! What a server says of its replication, in `INFO`.

use std::collections::BTreeMap;

use redis::{Cmd, InfoDict};

use super::url::Host;

#[derive(Clone, Debug, Default)]
pub(super) struct Replication {
    pub is_master: bool,
    /// Names the stream of writes. A master takes a new id when it starts or is promoted.
    pub id: String,
    /// The id of the master that a promoted server followed.
    pub previous_id: String,
    /// How many bytes of that stream the server has.
    pub offset: u64,
    /// The online replicas, each with the offset that it has acknowledged.
    pub replicas: BTreeMap<Host, u64>,
    /// Whether a replica is connected to its master.
    pub link_up: bool,
}

impl Replication {
    pub(super) fn command() -> Cmd {
        redis::cmd("INFO").arg("replication").to_owned()
    }

    pub(super) fn read(info: &InfoDict) -> Replication {
        let text = |name: &str| info.get::<String>(name).unwrap_or_default();
        let mut replicas = BTreeMap::new();
        let lines = (0..).map_while(|index| info.get::<String>(&format!("slave{index}")));
        for (host, acked) in lines.filter_map(|line| online_replica(&line)) {
            // Behind NAT, several replicas can show one address. Keep the lowest offset among them.
            let slowest = replicas.entry(host).or_insert(acked);
            *slowest = acked.min(*slowest);
        }
        Replication {
            is_master: text("role") != "slave",
            id: text("master_replid"),
            previous_id: text("master_replid2"),
            offset: info.get("master_repl_offset").unwrap_or(0),
            replicas,
            link_up: text("master_link_status") == "up",
        }
    }
}

/// Reads `ip=…,port=…,state=…,offset=…`. A tool such as `redis-cli --rdb` shows with port 0.
fn online_replica(line: &str) -> Option<(Host, u64)> {
    let fields: BTreeMap<_, _> = line.split(',').filter_map(|pair| pair.split_once('=')).collect();
    let port = fields.get("port")?.parse().ok().filter(|port| *port != 0)?;
    let host = ((*fields.get("ip")?).to_owned(), port);
    (*fields.get("state")? == "online").then_some((host, fields.get("offset")?.parse().ok()?))
}
