//! Audit, export, import and repair of a world with named entities and persistent instances.

use std::sync::Mutex;

use bytes::Bytes;
use futures::FutureExt;
use zoneweave::internal::{EntityIdExt, ZoneIdExt};
use zoneweave::{Game, Instance, Name, ZoneId};
use zoneweave_backup::{Build, FindingKind, check, export_world, import_world, read_for_audit};
use zoneweave_cluster::audit::{Report, audit};
use zoneweave_cluster::records::{self, Key};
use zoneweave_proto::record::Kind;
use zoneweave_proto::{EntityRecord, Letter, QueuedLetter};
use zoneweave_sim::internals::*;
use zoneweave_store::{Commit, MemoryStore, RECIPE, Request, Response};
use zoneweave_testkit::{ClientId, Cluster};

use super::damage::{Moment, ask, plan};
use super::{Frozen, dumps, halt, no_hook, spec, stored_history};
use crate::lab::named::{Act, COINS_EACH, NamedLab};
use crate::lab::named_steps::{assert_coins, guild, have};
use crate::lab::{Life, at, secs};

/// The player's, and those that the chest in the house is made with.
const COINS: i64 = COINS_EACH + 7;
const HOME: ZoneId = ZoneId(1 << 24);

fn bank() -> Name {
    guild("bank")
}

fn enter_house(cluster: &mut Cluster<NamedLab>, client: ClientId) {
    let mut house = Instance::new("house", 2);
    (house.is_persistent, house.timeout_ms) = (true, 2000);
    cluster.command(client, &Act::Enter(house));
    assert!(cluster.run_until(secs(5), |cluster| cluster.client(client).visit().is_some()));
}

/// A bank with 30 coins that logs 1 in a minute, and a resting house with a chest.
fn world() -> (Cluster<NamedLab>, ClientId) {
    let mut cluster = Cluster::<NamedLab>::new(plan());
    let client = cluster.join(1, "32,32");
    cluster.command(client, &Act::Pay((&bank()).into(), 30));
    have(&mut cluster, client, &bank(), Act::After(60_000, Act::Log(1).into()));
    enter_house(&mut cluster, client);
    cluster.command(client, &Act::Spawn(at(5, 5), Life::Durable, vec![Act::Coins(7)]));
    cluster.command(client, &Act::Leave);
    assert!(cluster.run_until(secs(20), |cluster| cluster.instances().is_empty()));
    (cluster, client)
}

fn on_store<T>(moment: &mut Moment, work: impl AsyncFnOnce(&Frozen) -> T) -> T {
    let store = Frozen(Mutex::new((moment.clone(), no_hook())));
    let outcome = work(&store).now_or_never().expect("a store that answers at once");
    *moment = store.0.into_inner().unwrap().0;
    outcome
}

/// As the `audit` command does it.
fn audited(moment: &mut Moment) -> Report {
    let spec = spec(moment);
    let (dump, faults) =
        on_store(moment, async |store| read_for_audit(store, &spec).await.unwrap());
    let mut report = audit(&NamedLab::load(&spec.info).unwrap(), &dump, &mut |_| {});
    report.violations.extend(faults);
    report
}

fn repaired(moment: &mut Moment) -> Vec<FindingKind> {
    let spec = spec(moment);
    let target = (Build::of::<NamedLab>(), &spec);
    let report = on_store(moment, async |store| {
        zoneweave_backup::repair(store, target, 7, |_| Ok(())).await
    });
    report.unwrap().findings.iter().map(|finding| finding.kind).collect()
}

fn write(moment: &mut Moment, zone: ZoneId, puts: &[(Key, Kind)], due: &[(Key, Option<u64>)]) {
    let Response::Fence(epoch, last) = ask(moment, Request::ReadFence(zone)) else { panic!() };
    let put =
        |(key, kind): &(Key, Kind)| (key.tier(), key.text(), Some(records::encode(kind.clone())));
    let due = due.iter().map(|(key, tick)| (key.text(), *tick)).collect();
    let commit = Commit::new(zone, epoch, last + 1, puts.iter().map(put).collect());
    ask(moment, Request::Commit(Commit { due, ..commit }));
}

fn stored(moment: &mut Moment, key: &str) -> (ZoneId, Bytes) {
    let mut all = dumps(moment).into_iter().flat_map(|dump| {
        dump.records.into_iter().map(move |(name, bytes)| (name, dump.zone, bytes))
    });
    all.find(|(name, ..)| name == key).map(|(_, zone, bytes)| (zone, bytes)).unwrap()
}

/// Requires that the bank's timer fires once, that the house has its chest, and that no coin is missing.
fn assert_goes_on(moment: Moment) {
    let mut cluster = Cluster::<NamedLab>::reopen(plan(), moment);
    cluster.skip_time(secs(60));
    cluster.run(secs(3));
    assert_eq!(cluster.named(&bank()).unwrap().private().log, [1]);
    let client = cluster.join(1, "32,32");
    if cluster.client(client).visit().is_none() {
        enter_house(&mut cluster, client);
    }
    assert!(cluster.entities().iter().any(|(_, chest)| chest.id().parts().0 == HOME));
    assert_coins(&mut cluster, COINS);
    assert_eq!(stored_history(&mut cluster.copy_store()).halt, None);
}

#[test]
fn an_export_keeps_named_entities_their_timers_and_a_house_that_rests_or_runs() {
    let (mut cluster, client) = world();
    let resting = cluster.copy_store();
    enter_house(&mut cluster, client);
    cluster.run(secs(1));
    for (mut moment, open) in
        [(resting, vec![]), (cluster.copy_store(), vec![ZoneId::of_instance(2)])]
    {
        // The nodes' reports lapse.
        moment.1 += 5_000_000;
        let (mut file, mut copy) = (Vec::new(), (MemoryStore::default(), moment.1));
        on_store(&mut moment, async |store| export_world(store, &mut file).await.unwrap());
        let checked = check(&file[..], Build::of::<NamedLab>()).unwrap();
        on_store(&mut copy, async |store| import_world(store, &checked, &file[..]).await.unwrap());

        let report = audited(&mut copy);
        assert!(report.is_clean() && report == audited(&mut moment), "{report:?}");
        assert_eq!((report.named, report.totals.get("coins")), (1, COINS));
        assert_eq!(copy.0.instances(), open);
        assert!(format!("{:?}", dumps(&mut copy)) == format!("{:?}", dumps(&mut moment)));
        assert_goes_on(copy);
    }
}

#[test]
fn each_damage_to_a_partition_fails_the_audit_and_is_repaired() {
    let mut sound = world().0.copy_store();
    let (key, other_key) = (Key::Named(bank().id()), Key::Named(guild("other").id()));
    let (partition, bytes) = stored(&mut sound, &key.text());
    let Ok(Kind::Named(record)) = records::decode(&bytes) else { panic!() };
    let misnamed = EntityRecord { id: records::id_to_proto(guild("other").id()), ..record.clone() };
    let copy = || Kind::Named(record.clone());

    use FindingKind::{Damaged, DueIndex, Duplicate};
    let quarantined = (Key::Quarantined(bank().id()), Kind::Quarantined(record.clone()));
    // The counts are of wrong due entries, duplicates, orphans and unreadable records.
    for (zone, put, due, counts, finding) in [
        (partition, None, Some((key, None)), [1, 0, 0, 0], DueIndex),
        (partition, None, Some((key, Some(u64::MAX))), [1, 0, 0, 0], DueIndex),
        (partition, None, Some((other_key, Some(5))), [1, 0, 0, 0], DueIndex),
        (partition, Some(quarantined), None, [0, 1, 0, 0], Duplicate),
        (ZoneId(0), Some((key, copy())), None, [1, 1, 1, 0], Damaged),
        (partition, Some((other_key, Kind::Named(misnamed))), None, [0, 0, 0, 1], Damaged),
    ] {
        let mut moment = sound.clone();
        write(&mut moment, zone, put.as_slice(), due.as_slice());
        let report = audited(&mut moment);
        assert_eq!(
            [report.wrong_due, report.duplicates, report.orphans, report.unreadable],
            counts
        );
        assert_eq!(repaired(&mut moment), [finding]);
        assert_eq!(audited(&mut moment), audited(&mut sound));
    }

    write(&mut sound, partition, &[], &[(key, None)]);
    repaired(&mut sound);
    let Response::Fence(epoch, _) = ask(&mut sound, Request::ReadFence(partition)) else {
        panic!()
    };
    assert!(epoch.0 < 1100, "the hash in a named entity's id was taken for an epoch");
    assert_goes_on(sound);
}

#[test]
fn a_queued_letter_is_in_the_totals_and_a_reply_is_not() {
    let mut moment = world().0.copy_store();
    let (partition, _) = stored(&mut moment, &Key::Named(bank().id()).text());
    let mail = zoneweave::codec::to_save(&Act::Coins(5)).into();
    let letter = Letter { mail, save_version: NamedLab::SAVE_VERSION, ..Letter::default() };
    let reply = Letter { reply_ticket: 1, mail: "not mail".into(), ..letter.clone() };
    let queued = [(1, letter), (2, reply)].map(|(number, letter)| {
        (Key::Queued(number), Kind::Queued(QueuedLetter { number, letter: Some(letter) }))
    });
    write(&mut moment, partition, &queued, &[]);
    let report = audited(&mut moment);
    assert!(report.is_clean() && report.totals.get("coins") == COINS + 5, "{report:?}");
}

#[test]
fn a_halt_alone_changes_nothing_and_a_resting_house_gets_its_head_back() {
    let mut moment = world().0.copy_store();
    halt(&mut moment);
    assert_eq!(repaired(&mut moment), []);

    let Response::Fence(epoch, last) = ask(&mut moment, Request::ReadFence(HOME)) else { panic!() };
    let writes = vec![(Key::Head.tier(), Key::Head.text(), None)];
    ask(&mut moment, Request::Commit(Commit::new(HOME, epoch, last + 1, writes)));
    assert!(!audited(&mut moment).is_clean());
    assert_eq!(repaired(&mut moment), [FindingKind::Zone]);
    assert_goes_on(moment);
}

#[test]
fn a_run_that_the_worlds_lists_have_forgotten_is_opened_again_with_its_player() {
    let (mut cluster, client) = world();
    enter_house(&mut cluster, client);
    cluster.run(secs(1));
    let (mut moment, run) = (cluster.copy_store(), ZoneId::of_instance(2));
    assert_eq!(stored(&mut moment, RECIPE).0, run);
    let Response::Fence(epoch, _) = ask(&mut moment, Request::ReadFence(run)) else { panic!() };
    ask(&mut moment, Request::RestInstance(run, epoch));

    assert!(audited(&mut moment).violations.iter().any(|line| line.contains("listed as resting")));
    assert_eq!(
        (repaired(&mut moment), moment.0.instances()),
        (vec![FindingKind::Instances], vec![run])
    );
    assert_goes_on(moment);
}

#[test]
fn an_audit_finds_a_house_that_wakes_while_it_reads() {
    let mut moment = world().0.copy_store();
    let spec = spec(&mut moment);
    let wake = |moment: &mut Moment, request: &Request| {
        if *request == Request::Load(HOME) {
            ask(moment, Request::WakeInstance(HOME));
        }
        None
    };
    let store = Frozen(Mutex::new((moment, Box::new(wake))));
    let (dump, faults) = read_for_audit(&store, &spec).now_or_never().unwrap().unwrap();
    let report = audit(&NamedLab::load(&spec.info).unwrap(), &dump, &mut |_| {});
    assert!(report.is_clean() && faults.is_empty(), "{report:?} {faults:?}");
    assert_eq!(report.totals.get("coins"), COINS);
}
