//! Looks for settings under which Redis could lose a write that it has acknowledged.
//!
//! Hosted Redis often forbids `CONFIG`, so a setting is taken from `INFO` wherever that shows it. A
//! setting that cannot be read counts as unsafe, because Redis's default for it is unsafe.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures::future::join_all;
use redis::{InfoDict, RedisResult};

use super::access::Access;
use super::connection::{Connection, if_allowed};
use super::replication::Replication;
use super::url::{Host, show};

type Config = BTreeMap<String, String>;

const DEFAULT_NODE_TIMEOUT_MS: u32 = 15_000;

pub(super) struct Findings {
    /// Each is a clause that names a setting and its remedy.
    pub risks: Vec<String>,
    pub masters: Vec<Replication>,
    pub cluster_node_timeout: Option<Duration>,
}

pub(super) async fn inspect(access: &Access, mut connection: Connection) -> RedisResult<Findings> {
    let (infos, configs) = read(&mut connection).await?;
    let mut risks = Vec::from_iter(faults(&infos, &configs).iter().map(|it| format!("it {it}")));

    let masters: Vec<_> = infos.iter().map(Replication::read).collect();
    let in_cluster = connection.is_cluster();
    let hosts = || masters.iter().flat_map(|master| master.replicas.keys());
    let replicas = join_all(hosts().map(|host| replica_faults(access, host, in_cluster))).await;
    for (host, faults) in hosts().map(show).zip(replicas) {
        match faults {
            Ok(faults) => risks.extend(faults.iter().map(|it| format!("its replica {host} {it}"))),
            // A replica that is down must not keep the world from starting.
            Err(why) => {
                tracing::warn!("cannot ask Redis's replica {host}: {}", access.explain(why))
            }
        }
    }

    let timeouts = configs.iter().filter_map(|one| one.get("cluster-node-timeout")?.parse().ok());
    let timeout_ms = timeouts.max().unwrap_or(DEFAULT_NODE_TIMEOUT_MS);
    let cluster_node_timeout = in_cluster.then(|| Duration::from_millis(timeout_ms.into()));
    Ok(Findings { risks, masters, cluster_node_timeout })
}

/// Whether a server has `replica-priority 0`, which Sentinel obeys and a Cluster does not.
pub(super) async fn is_never_promoted(server: &mut Connection) -> RedisResult<bool> {
    let get = redis::cmd("CONFIG").arg(&["GET", "replica-priority"]).to_owned();
    let config: Config = if_allowed(server.query(&get).await)?.unwrap_or_default();
    Ok(config.values().any(|priority| priority == "0"))
}

async fn replica_faults(
    access: &Access,
    host: &Host,
    in_cluster: bool,
) -> RedisResult<BTreeSet<String>> {
    let mut replica = Connection::Node(access.connect_briefly(host, &access.url.login).await?);
    if !in_cluster && is_never_promoted(&mut replica).await? {
        return Ok(BTreeSet::new());
    }
    let (infos, configs) = read(&mut replica).await?;
    Ok(faults(&infos, &configs))
}

/// Each server's `INFO` and settings. Either list is empty if its command is not allowed.
async fn read(connection: &mut Connection) -> RedisResult<(Vec<InfoDict>, Vec<Config>)> {
    let mut config = redis::cmd("CONFIG");
    config.arg(&["GET", "appendfsync", "no-appendfsync-on-rewrite", "cluster-node-timeout"]);
    let infos = if_allowed(connection.ask_masters(redis::cmd("INFO")).await)?;
    let configs = if_allowed(connection.ask_masters(config).await)?;
    Ok((infos.unwrap_or_default(), configs.unwrap_or_default()))
}

/// A set, because the masters of a Cluster mostly share their faults.
fn faults(infos: &[InfoDict], configs: &[Config]) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    let mut has = |name: &str, value: &str, safe: &str| {
        found.insert(format!("has {name} {value} (set {name} {safe})"));
    };
    for info in infos {
        if info.get::<u8>("aof_enabled") == Some(0) {
            has("appendonly", "no", "yes");
        }
        // The volatile policies evict only keys that expire, and none of ours does.
        if let Some(policy) = info.get::<String>("maxmemory_policy")
            && policy.starts_with("allkeys")
        {
            has("maxmemory-policy", &policy, "noeviction");
        }
    }
    for config in configs {
        for (name, safe) in [("appendfsync", "always"), ("no-appendfsync-on-rewrite", "no")] {
            if let Some(value) = config.get(name).filter(|value| *value != safe) {
                has(name, value, safe);
            }
        }
    }
    if configs.is_empty() || configs.iter().any(|config| !config.contains_key("appendfsync")) {
        found.insert("does not show that it has appendfsync always (allow CONFIG GET)".into());
    }
    found
}
