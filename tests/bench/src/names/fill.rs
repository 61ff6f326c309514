//! Writes a world's names straight to Redis, as copies of one that a bot has claimed. A million claims would
//! take two hours at the bots' pace.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow, bail, ensure};
use zoneweave::ZoneId;
use zoneweave_cluster::Partitions;
use zoneweave_cluster::records::{self, Key};
use zoneweave_proto::EntityRecord;
use zoneweave_proto::record::Kind;
use zoneweave_store::{
    Commit, CommitResult, RedisOptions, RedisStore, Request, Response, Store, Tier,
};

use super::registry::{SEEDED, taken};

const RECORDS_PER_COMMIT: usize = 2000;

/// Adds to the seeded names until there are so many. No node may be running.
pub fn fill(url: &str, kind: &str, count: u32) -> Result<()> {
    tokio::runtime::Runtime::new()?.block_on(async {
        let store = RedisStore::connect(url, RedisOptions::default()).await?;
        let (partitions, first) = (Partitions::default(), taken(kind, 0).id());
        let found = store
            .call(Request::ReadCold(partitions.of(first), vec![Key::Named(first).text()]))
            .await?;
        let Response::Records(found) = found else { bail!("{found:?}") };
        let [Some(bytes)] = &found[..] else { bail!("the bots have seeded no name") };
        let Kind::Named(original) = records::decode(bytes).map_err(|why| anyhow!(why))? else {
            bail!("a name's record is of another kind");
        };
        let mut numbers = BTreeMap::<ZoneId, Vec<u32>>::new();
        for number in SEEDED..count {
            numbers.entry(partitions.of(taken(kind, number).id())).or_default().push(number);
        }
        for (zone, numbers) in numbers {
            let fence = store.call(Request::ReadFence(zone)).await?;
            let Response::Fence(epoch, last) = fence else { bail!("{fence:?}") };
            for (some, commit_number) in numbers.chunks(RECORDS_PER_COMMIT).zip(last + 1..) {
                let mut commit = Commit::new(zone, epoch, commit_number, Vec::new());
                some.iter().for_each(|number| add_copy(&mut commit, &original, kind, *number));
                let result = store.call(Request::Commit(commit)).await?;
                ensure!(result == Response::Committed(CommitResult::Stored), "{zone}: {result:?}");
            }
        }
        Ok(())
    })
}

fn add_copy(commit: &mut Commit, original: &EntityRecord, kind: &str, number: u32) {
    let name = taken(kind, number);
    let (id, key) = (records::id_to_proto(name.id()), Key::Named(name.id()).text());
    let copy = EntityRecord { id, name: Some(records::name_to_proto(&name)), ..original.clone() };
    if copy.due > 0 {
        commit.due.push((key.clone(), Some(copy.due)));
    }
    commit.writes.push((Tier::Cold, key, Some(records::encode(Kind::Named(copy)))));
}
