//! The directory, logins and bans on Redis.

use std::collections::BTreeMap;

use futures::{StreamExt, TryStreamExt, stream};
use redis::Value;
use zoneweave::{PlayerId, ZoneId};

use super::connection::read;
use super::history::GuardedPool;
use super::scripts::{self, Script, ScriptCall};
use super::{keys, scans};
use crate::table::damaged;
use crate::{Account, Admission, Answer, Place, Response, StoreError};

type Result<T> = std::result::Result<T, StoreError>;

const SCANS_AT_ONCE: usize = 8;

/// A call to a script on one player's rows.
pub(super) fn on_player(script: &'static Script, player: PlayerId) -> ScriptCall {
    script.call(&keys::player(player)).arg(player.0)
}

pub(super) async fn admit(pool: &GuardedPool<'_>, call: ScriptCall) -> Answer {
    let unreadable = |_| damaged("a login got an unknown answer");
    Ok(match pool.run::<Value>(call).await? {
        Value::Nil => Response::Admitted(None),
        reply @ Value::Array(_) => {
            let (place, session, login): (String, u64, u64) = read(reply).map_err(unreadable)?;
            Response::Admitted(Some(Admission { place: decode_place(&place)?, session, login }))
        }
        reply => Response::Banned { until_unix_ms: read(reply).map_err(unreadable)? },
    })
}

pub(super) async fn locate(pool: &GuardedPool<'_>, player: PlayerId) -> Result<Option<Place>> {
    let [_, places, _] = keys::player(player);
    let entry: Option<String> = pool.query(redis::cmd("HGET").arg(places).arg(player.0)).await?;
    entry.as_deref().map(decode_place).transpose()
}

pub(super) async fn account(pool: &GuardedPool<'_>, player: PlayerId) -> Result<Account> {
    let (place, session, banned_until_unix_ms): (Option<String>, _, _) =
        pool.run(on_player(&scripts::READ_ACCOUNT, player)).await?;
    let place = place.as_deref().map(decode_place).transpose()?;
    Ok(Account { place, session, banned_until_unix_ms })
}

pub(super) async fn read_all(pool: &GuardedPool<'_>) -> Result<Vec<(PlayerId, Place)>> {
    let mut buckets =
        stream::iter(0..keys::BUCKETS)
            .map(|bucket| async move {
                scans::present::<u64, String>(pool, &keys::bucket(bucket)[1]).await
            })
            .buffer_unordered(SCANS_AT_ONCE);
    let mut entries = BTreeMap::new();
    while let Some(bucket) = buckets.try_next().await? {
        for (player, place) in bucket {
            entries.insert(PlayerId(player), decode_place(&place)?);
        }
    }
    Ok(entries.into_iter().collect())
}

pub(super) fn decode_place(entry: &str) -> Result<Place> {
    let place = entry.split_once(' ').and_then(|(zone, moves)| {
        Some(Place { zone: ZoneId(zone.parse().ok()?), moves: moves.parse().ok()? })
    });
    place.ok_or_else(|| damaged("a directory entry is not a zone and a count of moves"))
}

/// The end of a ban, if it is in force.
pub(super) fn decode_ban(row: &str, now_us: u64) -> Result<Option<u64>> {
    let until_unix_ms = row.split_once(' ').and_then(|(until, _)| until.parse::<u64>().ok());
    let until_unix_ms = until_unix_ms.ok_or_else(|| damaged("a ban is not two times"))?;
    Ok((until_unix_ms > now_us / 1000).then_some(until_unix_ms))
}
