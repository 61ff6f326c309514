//! Asks the Sentinels where the master and its replicas are.

use std::collections::BTreeMap;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use redis::RedisResult;

use super::access::Access;
use super::url::{Host, Login};

type Fields = BTreeMap<String, String>;

pub(super) struct Group {
    pub master: Host,
    /// The other servers that a failover could promote.
    pub candidates: Vec<Host>,
    /// Whether at least half of the Sentinels agree on the master, and none is replacing it.
    pub settled: bool,
}

/// Asks all Sentinels at once, and uses the newest view among the first majority to answer. So
/// neither a silent Sentinel nor one that missed a failover gets in the way.
pub(super) async fn find(access: &Access, name: &str, login: &Login) -> Result<Group, String> {
    let hosts = &access.url.hosts;
    let mut asked: FuturesUnordered<_> =
        hosts.iter().map(|host| ask(access, host, name, login)).collect();
    let (mut views, mut failure) = (Vec::new(), String::new());
    while views.len() <= hosts.len() / 2
        && let Some(view) = asked.next().await
    {
        match view {
            Ok(view) => views.push(view),
            Err(error) => failure = access.explain(error),
        }
    }
    let Some((_, newest)) = views.iter().max_by_key(|(epoch, _)| *epoch) else {
        let hint = " (a Sentinel's are ?sentinel_user=NAME&sentinel_password=PASSWORD)";
        let hint = if failure.contains("password") { hint } else { "" };
        return Err(format!("no Sentinel gave the address of {name}: {failure}{hint}"));
    };
    let master = newest.master.clone();
    let settled = 2 * views.len() >= hosts.len()
        && views.iter().all(|(_, view)| view.settled && view.master == master);
    let candidates = views.into_iter().flat_map(|(_, view)| view.candidates);
    let candidates = candidates.filter(|host| *host != master).collect();
    Ok(Group { master, candidates, settled })
}

/// One Sentinel's config epoch, which orders views, and its view.
async fn ask(access: &Access, host: &Host, name: &str, login: &Login) -> RedisResult<(u64, Group)> {
    let mut sentinel = access.connect_briefly(host, login).await?;
    let question = |what| redis::cmd("SENTINEL").arg(what).arg(name).to_owned();
    let state: Fields = question("MASTER").query_async(&mut sentinel).await?;
    // In the middle of a failover this has the new address, while the state still has the old.
    let master = question("GET-MASTER-ADDR-BY-NAME").query_async(&mut sentinel).await?;
    let replicas: Vec<Fields> = question("REPLICAS").query_async(&mut sentinel).await?;

    let candidates = replicas.iter().chain([&state]).filter_map(candidate).collect();
    let settled = !has_flag(&state, &["failover_in_progress", "s_down", "o_down"]);
    let epoch = state.get("config-epoch").and_then(|epoch| epoch.parse().ok()).unwrap_or(0);
    Ok((epoch, Group { master, candidates, settled }))
}

/// A server's address, unless it is down or is a replica that has yet to connect.
fn candidate(server: &Fields) -> Option<Host> {
    let is = |field: &str, value: &str| server.get(field).is_some_and(|found| found == value);
    let in_use = is("master-link-status", "ok") || is("role-reported", "master");
    let host = (server.get("ip")?.clone(), server.get("port")?.parse().ok()?);
    (in_use && !has_flag(server, &["s_down", "disconnected"])).then_some(host)
}

fn has_flag(server: &Fields, any: &[&str]) -> bool {
    server.get("flags").is_some_and(|flags| flags.split(',').any(|flag| any.contains(&flag)))
}
