//! One connection to a Redis server, or to a whole Cluster.

use std::collections::BTreeMap;
use std::time::Duration;

use redis::aio::{ConnectionLike, MultiplexedConnection};
use redis::cluster::ClusterClient;
use redis::cluster_async::ClusterConnection;
use redis::cluster_routing::{
    MultipleNodeRoutingInfo, Route, RoutingInfo, SingleNodeRoutingInfo, SlotAddr,
};
use redis::{AsyncConnectionConfig, Client, Cmd, FromRedisValue, Pipeline, RedisResult, Value};

pub(super) const CONNECT_TIMEOUT: Duration = Duration::from_secs(1);

pub(super) enum Source {
    Node(Box<Client>),
    Cluster(Box<ClusterClient>),
}

/// A connection has no response timeout of its own, as each call has one that suits its size.
#[derive(Clone)]
pub(super) enum Connection {
    Node(MultiplexedConnection),
    Cluster(ClusterConnection),
}

impl Source {
    pub(super) async fn connect(&self) -> RedisResult<Connection> {
        Ok(match self {
            Source::Node(client) => Connection::Node(connect_node(client, None).await?),
            Source::Cluster(client) => Connection::Cluster(client.get_async_connection().await?),
        })
    }
}

impl Connection {
    pub(super) fn is_cluster(&self) -> bool {
        matches!(self, Connection::Cluster(_))
    }

    pub(super) async fn query<T: FromRedisValue>(&mut self, command: &Cmd) -> RedisResult<T> {
        match self {
            Connection::Node(node) => command.query_async(node).await,
            Connection::Cluster(cluster) => command.query_async(cluster).await,
        }
    }

    /// Sends all the commands to the master of `key`. A reply may be an error of the server's.
    pub(super) async fn pipeline(
        &mut self,
        pipeline: Pipeline,
        key: &[u8],
    ) -> RedisResult<Vec<Value>> {
        let count = pipeline.len();
        match self {
            Connection::Node(node) => node.req_packed_commands(&pipeline, 0, count).await,
            Connection::Cluster(cluster) => {
                // Without an explicit route, the client would send WAIT and INFO to every master.
                let master = Route::with_key(key, SlotAddr::Master);
                let route = SingleNodeRoutingInfo::SpecificNode(master);
                cluster.route_pipeline(pipeline, 0, count, route).await
            }
        }
    }

    /// Each master's reply.
    pub(super) async fn ask_masters<T: FromRedisValue>(
        &mut self,
        command: Cmd,
    ) -> RedisResult<Vec<T>> {
        let Connection::Cluster(cluster) = self else {
            return Ok(vec![self.query(&command).await?]);
        };
        let masters = RoutingInfo::MultiNode((MultipleNodeRoutingInfo::AllMasters, None));
        let by_address: BTreeMap<String, T> = read(cluster.route_command(command, masters).await?)?;
        Ok(by_address.into_values().collect())
    }
}

pub(super) async fn connect_node(
    client: &Client,
    response_timeout: Option<Duration>,
) -> RedisResult<MultiplexedConnection> {
    let config = AsyncConnectionConfig::new()
        .set_connection_timeout(Some(CONNECT_TIMEOUT))
        .set_response_timeout(response_timeout);
    client.get_multiplexed_async_connection_with_config(&config).await
}

/// Converts a reply, which may be or hold an error of the server's.
pub(super) fn read<T: FromRedisValue>(reply: Value) -> RedisResult<T> {
    Ok(redis::from_redis_value(reply.extract_error()?)?)
}

/// `None` if the server does not have the command or does not allow it.
pub(super) fn if_allowed<T>(reply: RedisResult<T>) -> RedisResult<Option<T>> {
    match reply {
        Err(error) if matches!(error.code(), Some("ERR" | "NOPERM")) => Ok(None),
        reply => reply.map(Some),
    }
}
