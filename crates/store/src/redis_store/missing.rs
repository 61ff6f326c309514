//! Listens for running processes whose world has gone from Redis. They announce it four times a
//! second.

use std::time::Duration;

use futures::future::select_ok;
use futures::{FutureExt, StreamExt};
use redis::RedisResult;
use tokio::time::timeout;

use super::access::Access;
use super::url::{Host, Topology};
use super::{keys, sentinel};

const LISTEN: Duration = Duration::from_millis(700);
const SUBSCRIBE_TIMEOUT: Duration = Duration::from_secs(4);

pub(super) async fn listen(access: &Access, database: i64) -> Result<bool, String> {
    let hosts = match &access.url.topology {
        Topology::Sentinel { name, login } => {
            vec![sentinel::find(access, name, login).await?.master]
        }
        // A Cluster passes each message to all its nodes, so any one will do.
        Topology::Node | Topology::Cluster => access.url.hosts.clone(),
    };
    let subscribe = async |host: &Host| {
        let mut listener = access.server(host)?.get_async_pubsub().await?;
        listener.subscribe(keys::missing_channel(database)).await?;
        RedisResult::Ok(listener)
    };
    let first = select_ok(hosts.iter().map(|host| subscribe(host).boxed()));
    let first = timeout(SUBSCRIBE_TIMEOUT, first).await.map_err(|_| "Redis did not answer")?;
    let (mut listener, _) = first.map_err(|error| format!("Redis: {}", access.explain(error)))?;
    match timeout(LISTEN, listener.on_message().next()).await {
        Ok(Some(_)) => Ok(true),
        Ok(None) => Err("Redis closed the connection".into()),
        Err(_) => Ok(false),
    }
}
