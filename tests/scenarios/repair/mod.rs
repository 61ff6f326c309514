//! `repair`, on stores whose parts are from different moments.
//!
//! `ZONEWEAVE_SEEDS=N` runs seeds 1 to N of each seeded test.

mod damage;
mod named;

use std::collections::{BTreeMap, BTreeSet};
use std::pin::Pin;
use std::sync::Mutex;

use futures::FutureExt;
use zoneweave::internal::EntityIdExt;
use zoneweave::{EntityId, Layout, PlayerId, Rng, ZoneId};
use zoneweave_backup::{Build, FindingKind, RepairReport};
use zoneweave_cluster::WorldSpec;
use zoneweave_cluster::audit::{Report, ZoneDump, audit};
use zoneweave_cluster::records::{self, Key};
use zoneweave_engine::EntityExt;
use zoneweave_proto::record::Kind;
use zoneweave_sim::dump_store;
use zoneweave_sim::internals::*;
use zoneweave_store::{Answer, Commit, History, Request, Response, Store, StoreError, Tier};
use zoneweave_testkit::Cluster;

use self::damage::*;
use crate::lab::{Act, Lab, Life, at, ms, run_command, secs, spawn};

type Hook = Box<dyn FnMut(&mut Moment, &Request) -> Option<Answer> + Send>;

/// A store at one instant. Its hook may act before each request, or answer it.
struct Frozen(Mutex<(Moment, Hook)>);

impl Store for Frozen {
    fn call(&self, request: Request) -> Pin<Box<dyn Future<Output = Answer> + Send + '_>> {
        let (moment, hook) = &mut *self.0.lock().unwrap();
        let answer = hook(moment, &request).unwrap_or_else(|| Ok(ask(moment, request)));
        Box::pin(std::future::ready(answer))
    }
}

fn no_hook() -> Hook {
    Box::new(|_, _| None)
}

fn spec(moment: &mut Moment) -> WorldSpec {
    WorldSpec::decode(&stored_history(moment).world.unwrap()).unwrap()
}

fn layout(moment: &mut Moment) -> Layout {
    spec(moment).info.layout()
}

fn stored_history(moment: &mut Moment) -> History {
    let Response::History(history) = ask(moment, Request::ReadHistory) else { panic!() };
    history
}

fn halt(moment: &mut Moment) {
    ask(moment, Request::SetHalt(Some("a test".into())));
}

/// Adds the keys of the records that were handed over for the report's file to `kept`.
fn try_repair(
    moment: &mut Moment,
    kept: &mut BTreeSet<(String, String)>,
    hook: Hook,
) -> Result<RepairReport, String> {
    let spec = spec(moment);
    let target = (Build::of::<Lab>(), &spec);
    let store = Frozen(Mutex::new((moment.clone(), hook)));
    let work = zoneweave_backup::repair(&store, target, 7, |report| {
        kept.extend(report.dropped.iter().map(|record| (record.zone.clone(), record.key.clone())));
        Ok(())
    });
    let outcome = work.now_or_never().expect("a store that answers at once");
    *moment = store.0.into_inner().unwrap().0;
    outcome.map_err(|error| format!("{error:#}"))
}

fn repair(moment: &mut Moment) -> RepairReport {
    try_repair(moment, &mut BTreeSet::new(), no_hook()).unwrap()
}

fn dumps(moment: &mut Moment) -> Vec<ZoneDump> {
    let spec = spec(moment);
    dump_store(&mut moment.0, &spec).zones
}

/// The audit, and the saved state of each entity that it saw.
fn inspect(moment: &mut Moment) -> (Report, BTreeMap<EntityId, Vec<u8>>) {
    let (spec, mut states) = (spec(moment), BTreeMap::new());
    let game = <Lab as zoneweave::Game>::load(&spec.info).unwrap();
    let report = audit(&game, &dump_store(&mut moment.0, &spec), &mut |entity| {
        states.insert(entity.id(), entity.save());
    });
    (report, states)
}

fn seeds(usual: u64) -> impl Iterator<Item = u64> {
    1..=std::env::var("ZONEWEAVE_SEEDS").map_or(usual, |text| text.parse().expect("a number"))
}

/// Runs nodes on a damaged store until they halt it, or for a second.
fn run_until_halted(moment: Moment) -> Moment {
    let mut cluster = Cluster::<Lab>::reopen(plan(), moment);
    _ = cluster.run_until(secs(1), |c| stored_history(&mut c.copy_store()).halt.is_some());
    cluster.copy_store()
}

/// A mule may have had an order to despawn in its mail, or have met its own copy before the halt.
fn is_gone(moment: &mut Moment, mule: EntityId) -> bool {
    let mut records = dumps(moment).into_iter().flat_map(|dump| dump.records);
    records.any(|(key, _)| key == Key::Quarantined(mule).text())
        || !inspect(moment).1.contains_key(&mule)
}

/// Requires that the world runs with no halt and no change in its totals, that each player with a
/// body can go everywhere, and that letters reach each mule.
fn assert_playable(mut moment: Moment, report: &RepairReport) {
    let (before, states) = inspect(&mut moment);
    let mut cluster = Cluster::<Lab>::reopen(plan(), moment);
    cluster.run(secs(1));
    for player in states.keys().filter_map(|id| id.player()) {
        let client = cluster.join(player.0, "63,63");
        run_command(&mut cluster, client, Act::Leave);
        assert!(cluster.run_until(secs(10), |c| c.client(client).visit().is_none()));
        for (x, y) in [(0, 0), (0, 1), (1, 1), (1, 0)] {
            run_command(&mut cluster, client, Act::Teleport(at(32 + 64 * x, 32 + 64 * y)));
            let zone = ZoneId::at(x as u32, y as u32);
            let is_there = |c: &mut Cluster<Lab>| c.entity(player).is_some_and(|(z, _)| z == zone);
            assert!(cluster.run_until(secs(10), is_there), "player {player} is stuck");
        }
        // A zone that was emptied has no forwarding addresses, and must get no commit that would give it some.
        let is_traceable = |id: &&EntityId| !report.empty_zones.contains(&id.parts().0.to_string());
        for &mule in states.keys().filter(|id| id.player().is_none()).filter(is_traceable) {
            let mark = player.0 as u32;
            run_command(&mut cluster, client, Act::Send(mule, Act::Push(mark).into()));
            let got_it = |c: &mut Cluster<Lab>| match c.entity(mule) {
                Some((_, mule)) => mule.public().list.contains(&mark),
                None => is_gone(&mut c.copy_store(), mule),
            };
            assert!(cluster.run_until(secs(10), got_it), "no letter reaches {mule}");
        }
        cluster.kill_client(client);
    }
    let after = cluster.audit().report().clone();
    assert_eq!(stored_history(&mut cluster.copy_store()).halt, None);
    assert_eq!((&after.totals, &after.violations), (&before.totals, &before.violations));
}

#[test]
fn a_world_of_parts_from_different_moments_is_repaired_and_played() {
    let mut kinds = BTreeSet::new();
    for seed in seeds(12) {
        let moments = history(seed);
        for attempt in 0..4 {
            println!("seed {seed}, attempt {attempt}");
            let mut moment = mix(&moments, &mut Rng::of(&[seed, attempt]));
            if attempt % 2 == 1 {
                moment = run_until_halted(moment);
            }
            halt(&mut moment);
            let ((before, old), era) = (inspect(&mut moment), stored_history(&mut moment).era);
            let report = repair(&mut moment);
            kinds.extend(report.findings.iter().map(|finding| finding.kind));

            let ((after, new), now) = (inspect(&mut moment), stored_history(&mut moment));
            let bodiless = report.players_without_body.iter();
            let bodiless: Vec<_> = bodiless.map(|n| format!("player {n} has no body")).collect();
            assert_eq!(after.violations, bodiless, "{report:#?}");
            assert!(old.keys().all(|id| new.contains_key(id)), "an entity was lost");
            let dropped = report.dropped.iter().filter(|record| record.why == "duplicate");
            assert!(dropped.count() as u64 >= before.duplicates.min(1));
            assert!(now.halt.is_none() && (era.is_none() || now.era != era));

            let once = format!("{moment:?}");
            assert_eq!(repair(&mut moment).players_without_body, report.players_without_body);
            assert!(format!("{moment:?}") == once, "a second repair wrote");
            assert_playable(moment, &report);
        }
    }
    use FindingKind::*;
    for kind in [Zone, Instances, MailLost, MailForgotten, Duplicate, Recovered, Directory, Route] {
        assert!(kinds.contains(&kind), "no seed led to {kind:?}");
    }
}

#[test]
fn a_repair_that_stops_at_any_write_stays_halted_and_the_next_has_the_same_outcome() {
    for seed in seeds(8) {
        let mut damaged = mix(&history(seed), &mut Rng::new(seed));
        halt(&mut damaged);
        let (mut whole, mut all_kept) = (damaged.clone(), BTreeSet::new());
        let report = try_repair(&mut whole, &mut all_kept, no_hook()).unwrap();
        let expected = inspect(&mut whole);
        for writes in 0.. {
            let (mut moment, mut kept, mut left) = (damaged.clone(), BTreeSet::new(), writes);
            let fail = move |_: &mut Moment, request: &Request| {
                use Request::*;
                left -= i32::from(match request {
                    RaiseEpoch(zone, _) => zone.partition().is_none(),
                    ReadHistory | NodeList | ReadFence(_) | Load(_) | ScanCold(_) => false,
                    ScanDirectory | ScanInstances { .. } | ReadHomes => false,
                    _ => true,
                });
                (left < 0).then(|| Err(StoreError::Unreadable("gone".into())))
            };
            if try_repair(&mut moment, &mut kept, Box::new(fail)).is_ok() {
                break;
            }
            assert!(stored_history(&mut moment).halt.is_some());
            let second = try_repair(&mut moment, &mut kept, no_hook()).unwrap();
            assert!(inspect(&mut moment) == expected, "seed {seed}, after {writes} writes");
            assert_eq!(second.players_without_body, report.players_without_body);
            assert!(kept.is_superset(&all_kept));
        }
    }
}

#[test]
fn a_sound_world_is_left_alone_and_loses_nothing_if_it_was_halted() {
    for mut moment in seeds(20).flat_map(history) {
        ask(&mut moment, Request::NodeList);
        let (rows, before) = (format!("{moment:?}"), inspect(&mut moment));
        assert_eq!(repair(&mut moment).halt, None);
        assert!(format!("{moment:?}") == rows, "it wrote to a sound world");

        halt(&mut moment);
        let report = repair(&mut moment);
        assert_eq!((report.findings, report.players_without_body), (vec![], vec![]));
        assert!(inspect(&mut moment) == before);
    }
}

#[test]
fn a_world_that_only_seems_damaged_as_it_runs_is_not_halted() {
    for seed in seeds(80) {
        let moments = history(seed);
        let (mut moment, mut reads) = (moments[0].clone(), 0);
        // The world goes on in the middle of the first reading, and of the second.
        let go_on = move |moment: &mut Moment, request: &Request| {
            if *request == Request::Load(ZoneId::at(0, 1)) {
                reads += 1;
                *moment = moments[reads.min(2)].clone();
            }
            assert!(!matches!(request, Request::SetHalt(_)), "seed {seed}");
            None
        };
        let report = try_repair(&mut moment, &mut BTreeSet::new(), Box::new(go_on)).unwrap();
        assert_eq!((report.halt, report.players_without_body), (None, vec![]));
    }
}

const WEST: ZoneId = ZoneId::at(0, 0);
const EAST: ZoneId = ZoneId::at(1, 0);

/// The store as it is `now`, but for one zone, which is as it was `then`.
fn put_back(zone: ZoneId, mut then: Moment, mut now: Moment) -> Moment {
    let now_us = now.1;
    let mut mixed = world_of(&mut now, now_us);
    for other in layout(&mut now).zones() {
        copy_zone(if other == zone { &mut then } else { &mut now }, &mut mixed, other, None);
    }
    copy_directory(&mut now, &mut mixed, |_| true);
    mixed
}

/// Player 1 was in the west, and then went east and logged 5. The west has gone back to before that.
fn with_a_duplicate() -> Moment {
    let mut cluster = Cluster::<Lab>::new(plan());
    let client = cluster.join(1, "32,32");
    cluster.run(secs(1));
    let then = cluster.copy_store();
    run_command(&mut cluster, client, Act::Teleport(at(96, 32)));
    cluster.run(secs(1));
    run_command(&mut cluster, client, Act::Log(5));
    put_back(WEST, then, cluster.copy_store())
}

#[test]
fn the_copy_with_more_moves_is_kept_and_the_other_goes_into_the_report() {
    let mut moment = with_a_duplicate();
    let key = Key::Entity(PlayerId(1).into()).text();
    let west = dumps(&mut moment).remove(0).records;
    let (_, old) = west.into_iter().find(|(name, _)| *name == key).unwrap();

    let report = repair(&mut moment);
    assert_eq!(report.halt.as_deref(), Some("a repair is under way"));
    let [dropped] = &report.dropped[..] else { panic!("{report:#?}") };
    assert_eq!((&*dropped.zone, &dropped.key, &dropped.record), ("0,0", &key, &old));
    let saved = dropped.saved.as_ref().unwrap().to_string();
    assert!(saved.contains("\"items\":[10,11,12]"), "{saved}");
    let cluster = Cluster::<Lab>::reopen(plan(), moment);
    let (zone, player) = cluster.entity(PlayerId(1)).unwrap();
    assert_eq!((zone, &player.private().log[..]), (EAST, &[5][..]));
}

#[test]
fn a_player_who_was_quarantined_for_meeting_their_own_copy_plays_again() {
    let mut moment = with_a_duplicate();
    let (id, Response::Fence(epoch, number)) =
        (EntityId::from(PlayerId(1)), ask(&mut moment, Request::ReadFence(EAST)))
    else {
        panic!()
    };
    let is_player = |(name, _): &(String, _)| *name == Key::Entity(id).text();
    let (name, record) = dumps(&mut moment).remove(1).records.into_iter().find(is_player).unwrap();
    let Ok(Kind::Entity(body)) = records::decode(&record) else { panic!() };
    let record = records::encode(Kind::Quarantined(body));
    let writes =
        vec![(Tier::Live, name, None), (Tier::Cold, Key::Quarantined(id).text(), Some(record))];
    ask(&mut moment, Request::Commit(Commit::new(EAST, epoch, number + 1, writes)));

    repair(&mut moment);
    let mut cluster = Cluster::<Lab>::reopen(plan(), moment);
    let client = cluster.join(1, "32,32");
    assert_eq!(cluster.client(client).me().unwrap().private.log, [5]);
}

#[test]
fn nothing_is_dropped_if_the_report_cannot_be_kept() {
    let mut moment = with_a_duplicate();
    let (spec, before) = (spec(&mut moment), inspect(&mut moment));
    let target = (Build::of::<Lab>(), &spec);
    let store = Frozen(Mutex::new((moment, no_hook())));
    let work = zoneweave_backup::repair(&store, target, 7, |_| Err(std::fmt::Error.into()));
    assert!(work.now_or_never().unwrap().is_err());
    assert!(inspect(&mut store.0.into_inner().unwrap().0) == before);
}

#[test]
fn a_commit_that_comes_late_is_fenced_and_a_node_that_ignores_the_halt_stops_the_repair() {
    let mut moment = with_a_duplicate();
    let Response::Fence(epoch, number) = ask(&mut moment, Request::ReadFence(EAST)) else {
        panic!()
    };
    let writes = vec![(Tier::Live, Key::Entity(PlayerId(1).into()).text(), None)];
    let late = Request::Commit(Commit::new(EAST, epoch, number + 1, writes));
    let lease = Request::Acquire { zone: EAST, node: "old".into(), lease_ms: 1 };
    let intrude = |request: Request| {
        let mut moment = moment.clone();
        halt(&mut moment);
        let hook = move |moment: &mut Moment, asked: &Request| {
            if *asked == Request::ScanDirectory {
                ask(moment, request.clone());
            }
            None
        };
        (try_repair(&mut moment, &mut BTreeSet::new(), Box::new(hook)), inspect(&mut moment).0)
    };
    let (outcome, audit) = intrude(late);
    assert!(outcome.is_ok() && audit.is_clean() && audit.players == 1, "{outcome:?} {audit:?}");
    let (outcome, audit) = intrude(lease);
    assert!(outcome.unwrap_err().contains("another process wrote"));
    assert_eq!(audit.duplicates, 1);
}

#[test]
fn sessions_and_epochs_go_on_from_above_those_that_the_store_has_forgotten() {
    let mut cluster = Cluster::<Lab>::new(plan());
    let [.., client] = [1; 3].map(|player| cluster.join(player, "32,32"));
    cluster.run(secs(1));
    let mule = spawn(&mut cluster, client, at(96, 32), Life::Durable, vec![]);
    run_command(&mut cluster, client, Act::Teleport(at(96, 32)));
    cluster.run(secs(1));
    // Only the east is left, and it has both.
    let mut now = cluster.copy_store();
    let mut moment = world_of(&mut now.clone(), now.1);
    copy_zone(&mut now, &mut moment, EAST, None);

    let report = repair(&mut moment);
    assert_eq!(report.empty_zones, ["0,0", "0,1", "1,1"]);
    assert_eq!(next_session(&moment, PlayerId(1)), next_session(&now, PlayerId(1)));
    let Response::Fence(epoch, commits) = ask(&mut moment, Request::ReadFence(WEST)) else {
        panic!()
    };
    assert!(mule.parts().0 == WEST && epoch > mule.parts().1);
    assert_eq!(commits, 0, "it would not be populated");
}

#[test]
fn letters_that_a_zone_wrote_under_used_numbers_before_the_halt_are_delivered_once() {
    let mut cluster = Cluster::<Lab>::new(plan());
    let client = cluster.join(1, "32,32");
    let east = spawn(&mut cluster, client, at(96, 32), Life::Durable, vec![]);
    let give = Act::Send(east, Act::Receive(99).into());
    spawn(&mut cluster, client, at(32, 32), Life::Durable, vec![Act::Every(1, vec![give])]);
    cluster.run(secs(1));
    let mut then = cluster.copy_store();
    cluster.run(ms(3000));
    let mut moment = run_until_halted(put_back(WEST, then.clone(), cluster.copy_store()));
    assert!(stored_history(&mut moment).halt.is_some());

    let sent = |moment: &mut Moment| {
        let records = dumps(moment).remove(0).records;
        let count = |(_, bytes): &(_, _)| match records::decode(bytes) {
            Ok(Kind::Pair(pair)) if pair.zone == EAST.0 => Some(pair.sent as i64),
            _ => None,
        };
        records.iter().find_map(count).unwrap()
    };
    let total = |moment: &mut Moment| inspect(moment).0.totals.get("99");
    let (new, before) = (sent(&mut moment) - sent(&mut then), total(&mut moment));
    assert!(new > 0, "the zone sent nothing before the halt");
    repair(&mut moment);
    assert_eq!(total(&mut moment), before + new);
}
