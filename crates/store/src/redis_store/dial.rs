//! Makes a [`ConnectionPool`] from a URL: finds the master, checks that it can be used, and queries
//! its late replicas. Nothing here writes to Redis.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures::future::join_all;
use redis::{Client, InfoDict, RedisResult, Value};
use zoneweave::ZoneId;

use super::access::Access;
use super::connection::{CONNECT_TIMEOUT, Connection, Source, connect_node, if_allowed, read};
use super::pool::{ConnectionPool, IS_REPLICA, lock};
use super::replicas::{ReplicaStatus, Replicas, SILENCE_TIMEOUT};
use super::replication::Replication;
use super::url::{Host, RedisUrl, Topology, show};
use super::{RedisOptions, keys, scripts, sentinel, settings};
use crate::limits;

const DIAL_TIMEOUT: Duration = Duration::from_secs(4);
/// With short pauses between, this rides out a slot's move and still ends within a call's time.
const CLUSTER_RETRIES: u32 = 6;
/// The client waits this long for a silent node whenever it opens a dedicated connection, so this
/// must fit within a call's timeout.
const CLUSTER_CONNECT_TIMEOUT: Duration = Duration::from_millis(350);

pub(super) struct Dialler {
    pub access: Arc<Access>,
    options: RedisOptions,
    replicas: Arc<Mutex<Replicas>>,
    /// Whether replicas can be waited for. The first dial decides it, so that no later one silently
    /// stops waiting for them.
    wait_support: Option<WaitSupport>,
    /// How long writes wait for a silent replica.
    silence_timeout: Duration,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum WaitSupport {
    Possible,
    /// Redis does not allow this command.
    Lacks(&'static str),
}

/// A pool, and what was learnt while connecting it.
pub(super) struct Dialled {
    pub pool: Arc<ConnectionPool>,
    /// The master's replication id. A Cluster has several.
    pub master_id: Option<String>,
    /// Whether no failover is known to be under way.
    settled: bool,
}

impl Dialler {
    pub(super) fn new(url: RedisUrl, options: RedisOptions) -> Result<Dialler, String> {
        let access = Arc::new(Access::new(url, &options)?);
        Ok(Dialler {
            access,
            options,
            replicas: Arc::default(),
            wait_support: None,
            silence_timeout: SILENCE_TIMEOUT,
        })
    }

    pub(super) async fn dial(&mut self) -> Result<Dialled, String> {
        in_time(self.dial_now()).await
    }

    async fn dial_now(&mut self) -> Result<Dialled, String> {
        let (host, candidates, settled) = match &self.access.url.topology {
            Topology::Cluster => (None, vec![], true),
            Topology::Node => (Some(self.access.url.hosts[0].clone()), vec![], true),
            Topology::Sentinel { name, login } => {
                let group = sentinel::find(&self.access, name, login).await?;
                (Some(group.master), group.candidates, group.settled)
            }
        };
        let source = self.source(host).await?;
        let mut shared = source.connect().await.map_err(|error| self.access.explain(error))?;
        self.check(&mut shared).await?;

        let (mut replicas, mut master_id) = (None, None);
        if !self.options.read_only
            && let Some(master) = self.replication(&mut shared).await?
        {
            if !shared.is_cluster() {
                lock(&self.replicas).dialled(Instant::now(), &master, candidates);
                master_id = Some(master.id);
            }
            replicas = Some(self.replicas.clone());
        }
        let pool = Arc::new(ConnectionPool::new(source, shared, replicas, &self.options));
        Ok(Dialled { pool, master_id, settled })
    }

    async fn source(&self, host: Option<Host>) -> Result<Source, String> {
        let explain = |error| self.access.explain(error);
        if let Some(host) = host {
            let client = self.access.server(&host).map_err(explain)?;
            match mode(&client).await.map_err(explain)?.as_str() {
                "cluster" => {}
                "sentinel" => {
                    return Err("it is a Sentinel; use redis+sentinel://host:port/name".into());
                }
                _ => return Ok(Source::Node(Box::new(client))),
            }
        }
        if self.access.url.database != 0 {
            return Err("a Cluster has only database 0".into());
        }
        let builder = self.access.cluster().map_err(explain)?;
        let builder = builder
            .connection_timeout(CLUSTER_CONNECT_TIMEOUT)
            .retries(CLUSTER_RETRIES)
            .min_retry_wait(10)
            .max_retry_wait(100);
        Ok(Source::Cluster(Box::new(builder.build().map_err(explain)?)))
    }

    /// Checks the ACL and the store's format. Unless the store only reads, a replica refuses this.
    async fn check(&self, connection: &mut Connection) -> Result<(), String> {
        let read_only = self.options.read_only;
        let call = scripts::CHECK.call(&[keys::FORMAT]);
        let call = call.arg(keys::ZoneKeys::of(ZoneId(0)).state()).arg(&keys::bucket(0)[0]);
        let call = call.arg(Vec::from_iter(scripts::commands(&self.options)));
        let call = call.arg(connection.is_cluster().then_some(&["ASKING", "PING"]));
        let reply = connection.query(&call.whole(read_only)).await;
        let (denied, mark): (Vec<String>, Option<Vec<u8>>) =
            reply.map_err(|error| self.access.explain(error))?;
        if !denied.is_empty() {
            return Err(format!("its ACL lacks {}", denied.join(" ")));
        }
        mark.as_deref().map_or(Ok(()), limits::check_format)
    }

    /// The state of the master, or `None` if its replicas cannot be waited for.
    async fn replication(
        &mut self,
        connection: &mut Connection,
    ) -> Result<Option<Replication>, String> {
        let ask = async {
            let mut pipeline = redis::pipe();
            pipeline.add_command(Replication::command()).cmd("WAIT").arg(0).arg(1);
            let mut replies = connection.pipeline(pipeline, keys::FORMAT.as_bytes()).await?;
            let wait = replies.pop().unwrap_or(Value::Nil);
            let info = if_allowed(read::<InfoDict>(replies.pop().unwrap_or(Value::Nil)))?;
            RedisResult::Ok((info.as_ref().map(Replication::read), if_allowed(read::<()>(wait))?))
        };
        let (master, wait) = ask.await.map_err(|error| self.access.explain(error))?;
        let found = match &master {
            None => WaitSupport::Lacks("INFO"),
            Some(master) if !master.is_master => return Err(IS_REPLICA.into()),
            Some(master) if wait.is_none() && !master.replicas.is_empty() => {
                WaitSupport::Lacks("WAIT")
            }
            Some(_) => WaitSupport::Possible,
        };
        match (*self.wait_support.get_or_insert(found), found) {
            (WaitSupport::Lacks(_), _) => Ok(None),
            (WaitSupport::Possible, WaitSupport::Possible) => Ok(master),
            (_, WaitSupport::Lacks(command)) => Err(format!("it no longer allows {command}")),
        }
    }

    /// Reads the settings of the masters and their replicas, and lists the ways to lose a write.
    pub(super) async fn inspect(&mut self, pool: &ConnectionPool) -> Result<Vec<String>, String> {
        if self.options.read_only {
            return Ok(vec![]);
        }
        let found = settings::inspect(&self.access, pool.shared());
        let found = in_time(async { found.await.map_err(|e| self.access.explain(e)) }).await?;
        for master in &found.masters {
            lock(&self.replicas).observe(Instant::now(), master);
        }
        if let Some(node_timeout) = found.cluster_node_timeout {
            // By then, a master that is cut off from the Cluster has stopped taking writes.
            self.silence_timeout = SILENCE_TIMEOUT.max(node_timeout * 3 / 2);
        }
        let mut risks = found.risks;
        if let Some(WaitSupport::Lacks(command)) = self.wait_support {
            risks.push(format!("it does not allow {command}, so replicas cannot be waited for"));
        }
        Ok(risks)
    }

    /// Asks each late replica what it is doing, so that writes can go on without one that is gone.
    pub(super) async fn check_late_replicas(&self, dialled: &Dialled) {
        let late = lock(&self.replicas).late(dialled.master_id.as_deref());
        let in_cluster = dialled.pool.shared().is_cluster();
        let check = async |late: &(String, Host)| {
            let status = match self.query_replica(&late.1, in_cluster).await {
                Ok(status) => status,
                Err(error) if error.is_connection_refusal() => ReplicaStatus::Refused,
                Err(_) => ReplicaStatus::Silent,
            };
            let (now, settled) = (Instant::now(), dialled.settled);
            if lock(&self.replicas).handle_status(now, late, status, self.silence_timeout, settled)
            {
                tracing::warn!("writes are confirmed without Redis's replica {}", show(&late.1));
            }
        };
        join_all(late.iter().map(check)).await;
    }

    async fn query_replica(&self, host: &Host, in_cluster: bool) -> RedisResult<ReplicaStatus> {
        let mut replica =
            Connection::Node(self.access.connect_briefly(host, &self.access.url.login).await?);
        if !in_cluster && settings::is_never_promoted(&mut replica).await? {
            return Ok(ReplicaStatus::NeverPromoted);
        }
        let info = replica.query(&Replication::command()).await?;
        Ok(ReplicaStatus::Answered(Replication::read(&info)))
    }
}

async fn in_time<T>(work: impl Future<Output = Result<T, String>>) -> Result<T, String> {
    let late = |_| format!("no answer within {} s", DIAL_TIMEOUT.as_secs());
    tokio::time::timeout(DIAL_TIMEOUT, work).await.map_err(late)?
}

/// What a server says it is: `standalone`, `cluster` or `sentinel`.
async fn mode(client: &Client) -> RedisResult<String> {
    let mut node = connect_node(client, Some(CONNECT_TIMEOUT)).await?;
    let mut hello: BTreeMap<String, Value> = redis::cmd("HELLO").query_async(&mut node).await?;
    Ok(redis::from_redis_value(hello.remove("mode").unwrap_or(Value::Okay))?)
}
