//! Format 3, which added named entities, diffs and persistent instances, and export format 2.
//!
//! `store-3.rdb` and `world-2.zwb` hold one stopped world of the game in relic.rs. Its bank has 9 coins, a
//! name of 2,000 letters, a wake, and a timer that brings 3 more coins. In Redis the bank has two diffs.
//! The house "first" rests with one chest. The house "second" is in its second run, with two chests and
//! player 2. Both recipes have data. Player 1 is offline.

use std::pin::Pin;
use std::sync::Mutex;

use tokio::runtime::Runtime;
use zoneweave::ZoneId;
use zoneweave::internal::{EntityIdExt, ZoneIdExt};
use zoneweave_backup::{Build, check, export_world, import_world, read_for_audit};
use zoneweave_cluster::audit::audit;
use zoneweave_cluster::recording::replay;
use zoneweave_sim::internals::*;
use zoneweave_store::{
    Answer, MemoryStore, RedisOptions, RedisStore, Request, Response, Store, Wake,
};
use zoneweave_testkit::{Cluster, Plan};

use super::redis_dumps::restored;
use super::relic::{Relic, bank};
use super::{FORMAT_1, secs, store_from};

const WORLD: &[u8] = include_bytes!("fixtures/world-2.zwb");

#[derive(Default)]
struct Memory(Mutex<MemoryStore>);

impl Store for Memory {
    fn call(&self, request: Request) -> Pin<Box<dyn Future<Output = Answer> + Send + '_>> {
        Box::pin(std::future::ready(self.0.lock().unwrap().apply(0, request)))
    }
}

async fn imported(file: &[u8]) -> Memory {
    let store = Memory::default();
    import_world(&store, &check(file, Build::of::<Relic>()).unwrap(), file).await.unwrap();
    store
}

fn assert_has_everything(store: Memory) {
    let a_month_later = (store.0.into_inner().unwrap(), 30 * 24 * 3_600_000_000);
    let mut cluster = Cluster::<Relic>::reopen(Plan::new(), a_month_later);
    let [first, second] = [1, 2].map(ZoneId::of_instance);
    let woken = cluster.ask_store(Request::WakeInstance(first));
    assert_eq!(woken, Ok(Response::Woken(Wake::Open(ZoneId::of_instance(4)))));
    let chests = |cluster: &mut Cluster<Relic>| {
        let chests = cluster.entities().into_iter().filter(|(_, it)| it.public().name == "chest");
        Vec::from_iter(chests.map(|(zone, chest)| (chest.id().parts().0, zone.instance().unwrap())))
    };
    let expected = [(first, 4), (second, 3), (second, 3)];
    assert!(cluster.run_until(secs(3), |cluster| chests(cluster) == expected));

    cluster.run(secs(3));
    let bank = cluster.named(&bank()).unwrap();
    assert_eq!((bank.private().coins, bank.hidden().wakes), (9 + 3, 1));
    assert_eq!(bank.public().name, "ab".repeat(1000));
    let audit = cluster.audit();
    assert!(audit.is_clean(), "{audit:?}");
    assert_eq!((audit.players(), audit.totals().get("coins")), (2, 9 + 3 + 3 * 32));
}

#[test]
fn an_export_in_the_second_format_opens_with_everything_in_it() {
    assert_has_everything(Runtime::new().unwrap().block_on(imported(WORLD)));
}

#[test]
fn a_redis_in_the_third_format_opens_with_everything_in_it() {
    let redis = restored(include_bytes!("fixtures/store-3.rdb"));
    let store = Runtime::new().unwrap().block_on(async {
        let store = RedisStore::connect(&redis.url(), RedisOptions::default()).await.unwrap();
        let mut file = Vec::new();
        export_world(&store, &mut file).await.unwrap();
        // An export leaves out the due index, which the audit compares with the records.
        let spec = check(&file[..], Build::of::<Relic>()).unwrap().spec;
        let (dump, faults) = read_for_audit(&store, &spec).await.unwrap();
        let report = audit(&Relic, &dump, &mut |_| {});
        assert!(report.is_clean() && faults.is_empty(), "{report:?} {faults:?}");
        imported(&file).await
    });
    assert_has_everything(store);
}

#[test]
fn a_world_in_an_earlier_format_can_use_named_entities() {
    for (text, coins) in [(FORMAT_1, 1), (include_str!("fixtures/format-2.txt"), 5)] {
        let mut cluster = Cluster::<Relic>::reopen(Plan::new(), store_from(text, |_| {}));
        let (client, before) = (cluster.join(1, ""), cluster.audit().totals().get("coins"));
        cluster.command(client, &());
        cluster.run(secs(1));
        assert_eq!(cluster.named(&bank()).unwrap().private().coins, coins);
        let audit = cluster.audit();
        assert!(audit.is_clean() && audit.report().named == 1, "{audit:?}");
        assert_eq!(audit.totals().get("coins"), before);
    }
}

/// It is of the second house, as player 2 enters.
#[test]
fn a_recording_in_the_third_format_replays() {
    assert!(
        replay::<Relic>(&Default::default(), include_bytes!("fixtures/format-3.zwr"))
            .unwrap()
            .hashes
            > 30
    );
}
