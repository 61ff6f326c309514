//! Stored worlds: each format opens in every later release, and what cannot be read is left alone.
//!
//! Earlier releases wrote the files in `fixtures/`. Never change one: add another for a new format.

mod barge;
mod fifth;
mod fourth;
mod growth;
mod heirloom;
mod redis_dumps;
mod relic;
mod second;
mod third;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use prost::Message;
use zoneweave::internal::{EntityIdExt, Epoch};
use zoneweave::{EntityId, Game, Login, Mode, PlayerId, Vec3, ZoneId};
use zoneweave_client::{DisconnectReason, Status};
use zoneweave_cluster::recording::replay;
use zoneweave_cluster::{
    Count, Ending, RECORD_FORMAT, Start, Tuning, WorldSpec, ZoneMachine, ZoneMaps,
};
use zoneweave_proto::record::Kind;
use zoneweave_proto::{Record, ZoneHead, mail};
use zoneweave_sim::internals::*;
use zoneweave_store::{Commit, MemoryStore, Place, Request, Response, Tier};
use zoneweave_testkit::{ClientId, Cluster, Plan};

use self::heirloom::Heirloom;
use self::relic::Relic;

const WEST: ZoneId = ZoneId::at(0, 0);
const EAST: ZoneId = ZoneId::at(1, 0);
const FORMAT_1: &str = include_str!("fixtures/format-1.txt");

type Writes = Vec<(Tier, String, Option<Bytes>)>;

fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

/// Starts a login, without waiting for it.
fn dial<G: Game>(cluster: &mut Cluster<G>, player: u64, data: &str) -> ClientId {
    cluster.connect_as(&Login::new(PlayerId(player), "", data))
}

fn unescape(text: &str) -> Bytes {
    let mut parts = text.split('%');
    let mut bytes = parts.next().unwrap().as_bytes().to_vec();
    for part in parts {
        bytes.push(u8::from_str_radix(&part[..2], 16).unwrap());
        bytes.extend(part[2..].bytes());
    }
    bytes.into()
}

fn fixture(edit: impl FnOnce(&mut Writes)) -> (MemoryStore, u64) {
    store_from(FORMAT_1, edit)
}

/// A fixture in a store whose world is a minute old, with `edit` applied to the western zone.
fn store_from(text: &str, edit: impl FnOnce(&mut Writes)) -> (MemoryStore, u64) {
    let (mut store, mut zones) = (MemoryStore::default(), BTreeMap::<_, Writes>::new());
    let mut ask = |request| store.apply(0, request).unwrap();
    for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        match line.split(' ').collect::<Vec<_>>()[..] {
            ["world", bytes] => _ = ask(Request::CreateWorld(unescape(bytes))),
            ["login", player, home] => {
                let (player, home) = (PlayerId(player.parse().unwrap()), home.parse().unwrap());
                ask(Request::Login { player, home: ZoneId(home), ticket: [0; 16], issued_us: 0 });
            }
            ["place", player, zone, moves] => {
                let place =
                    Place { zone: ZoneId(zone.parse().unwrap()), moves: moves.parse().unwrap() };
                ask(Request::Place(PlayerId(player.parse().unwrap()), place));
            }
            ["instance", zone, name, bytes] => {
                let entry = Some((name.into(), unescape(bytes)));
                ask(Request::RestoreInstance(ZoneId(zone.parse().unwrap()), entry));
            }
            [tier @ ("live" | "cold"), zone, key, bytes] => {
                let tier = if tier == "live" { Tier::Live } else { Tier::Cold };
                let writes = zones.entry(ZoneId(zone.parse().unwrap())).or_default();
                writes.push((tier, key.into(), Some(unescape(bytes))));
            }
            _ => panic!("a bad line: {line}"),
        }
    }
    edit(zones.get_mut(&WEST).unwrap());
    for (zone, writes) in zones {
        ask(Request::Acquire { zone, node: "gone".into(), lease_ms: 1 });
        ask(Request::Commit(Commit::new(zone, Epoch(1), 1, writes)));
    }
    (store, 60_000_000)
}

fn record<'a>(writes: &'a mut Writes, key: &str) -> &'a mut Option<Bytes> {
    &mut writes.iter_mut().find(|write| write.1 == key).unwrap().2
}

fn rewrite(writes: &mut Writes, key: &str, edit: impl FnOnce(&mut Kind)) {
    let bytes = record(writes, key).as_mut().unwrap();
    let mut decoded = Record::decode(bytes.clone()).unwrap();
    edit(decoded.kind.as_mut().unwrap());
    *bytes = decoded.encode_to_vec().into();
}

/// A zone's records in both tiers.
fn records(cluster: &mut Cluster<Relic>, zone: ZoneId) -> Vec<(String, Bytes)> {
    match (cluster.ask_store(Request::Load(zone)), cluster.ask_store(Request::ScanCold(zone))) {
        (Ok(Response::Loaded(live)), Ok(Response::Cold(cold))) => [live.records, cold].concat(),
        other => panic!("the store answered {other:?}"),
    }
}

fn head(format: u32, save_version: u32) -> Bytes {
    let kind = Some(Kind::Head(ZoneHead {
        format,
        save_version,
        save_size: 0,
        tick: 300,
        ..ZoneHead::default()
    }));
    Record { kind }.encode_to_vec().into()
}

#[test]
fn an_instance_in_the_first_format_goes_on_and_sends_its_players_home() {
    let text = include_str!("fixtures/format-1-instance.txt");
    let mut cluster = Cluster::<Relic>::reopen(Plan::new(), store_from(text, |_| {}));
    let visit =
        |cluster: &Cluster<Relic>, player| cluster.entity(PlayerId(player)).unwrap().1.visit();
    let [first, second, watcher] = [1, 2, 3].map(|player| visit(&cluster, player).unwrap());
    assert_eq!([first, second, watcher].map(|visit| visit.slot), [Some(0), Some(1), None]);
    assert!(first.seed == 5 && first.mode == Mode::Lockstep && first.start.is_some());
    assert!(cluster.run_until(secs(15), |cluster| cluster.instances().is_empty()));
    assert_eq!([1, 2, 3].map(|player| visit(&cluster, player)), [None; 3]);
    let audit = cluster.audit();
    assert!(audit.is_clean() && audit.players() == 3, "{audit:?}");
}

#[test]
fn a_match_that_holds_whole_players_is_shown_to_nobody_and_they_keep_everything() {
    let text = include_str!("fixtures/format-1-instance.txt");
    let mut cluster = Cluster::<Relic>::reopen(Plan::new(), store_from(text, |_| {}));
    let belongings = |cluster: &Cluster<Relic>, player| {
        let (_, me) = cluster.entity(PlayerId(player)).unwrap();
        (me.public().clone(), me.private().clone(), me.hidden().clone())
    };
    let before = [1, 2, 3].map(|player| belongings(&cluster, player));
    let clients = [1, 2, 3].map(|player| dial(&mut cluster, player, ""));
    let closed = cluster.run_until(secs(5), |cluster| {
        assert!(clients.iter().all(|client| cluster.client(*client).checked().is_none()));
        cluster.instances().is_empty()
    });
    assert!(closed && cluster.audit().is_clean());
    assert_eq!([1, 2, 3].map(|player| belongings(&cluster, player)), before);
    assert_eq!(cluster.client(clients[0]).me().unwrap().body.pos, Vec3::new(10_000, 5, 0));
}

#[test]
fn a_recording_in_the_first_format_replays() {
    let file = include_bytes!("fixtures/format-1.zwr");
    assert!(replay::<Relic>(&Default::default(), file).unwrap().hashes > 30);
}

#[test]
fn a_world_in_the_first_format_opens_with_everything_in_it() {
    let mut cluster = Cluster::<Relic>::reopen(Plan::new().nodes(2), fixture(|_| {}));
    let mut found = BTreeMap::new();
    cluster.run(secs(2));
    let audit = cluster.audit_with(|entity| {
        let state = (entity.body().pos, entity.private().coins, entity.hidden().wakes);
        found.insert(entity.public().name.clone(), state);
    });
    let at = |x_m: i32, y_m: i32| Vec3::new(x_m * 1000, y_m * 1000, 0);
    let expected = [
        ("Ada", (at(100, 100), 1, 0)),
        ("Bo", (at(110, 100), 2 + 128, 0)),
        ("Cy", (at(260, 100), 4, 0)),
        ("Di", (at(300, 100), 8, 0)),
        ("Ed", (at(120, 100), 16, 0)),
        ("cart", (at(400, 50), 64 + 256, 0)),
        ("chest", (at(90, 90), 32, 6)),
    ];
    assert_eq!(found, expected.map(|(name, state)| (name.to_string(), state)).into());
    assert!(audit.is_clean(), "{audit:?}");
    assert_eq!((audit.players(), audit.totals().get("coins")), (5, 1023));
    assert_eq!((audit.report().quarantined, audit.report().dead_letters), (1, 1));
    let mut keys = |zone| {
        let keys: Vec<_> = records(&mut cluster, zone).into_iter().map(|(key, _)| key).collect();
        keys.join(" ")
    };
    let cold = "born:1 born:2 born:3 born:4 born:5 dead:1:1 quarantine:0.0.5 rest:2";
    assert_eq!(keys(WEST), format!("entity:0.0.1 entity:0.1.1 head pair:1 stub:0.1.2 {cold}"));
    assert_eq!(keys(EAST), "entity:0.0.3 entity:0.0.4 entity:0.1.2 head pair:0");
    assert_eq!(cluster.entity(EntityId::from_parts(WEST, Epoch(1), 2)).unwrap().0, EAST);

    let clients = [1, 2, 3, 4, 5].map(|player| dial(&mut cluster, player, ""));
    cluster.run(secs(1));
    let coins = clients.map(|client| cluster.client(client).me().map(|me| me.private.coins));
    assert_eq!(coins, [Some(1), Some(130), Some(4), Some(8), None]);
    let barred = Status::Disconnected(DisconnectReason::Quarantined);
    assert_eq!(cluster.client(clients[4]).status(), barred);
}

#[test]
fn timers_and_calls_in_the_first_format_each_happen_once() {
    let store = store_from(include_str!("fixtures/format-1-timers.txt"), |_| {});
    let mut cluster = Cluster::<Heirloom>::reopen(Plan::new().nodes(2), store);
    let (sender, keys) = std::sync::mpsc::channel();
    cluster.serve_with(move |call, request| {
        sender.send(call.key.clone()).unwrap();
        (secs(0), Some(request))
    });
    let clients = [1, 2].map(|player| cluster.join(player, ""));
    cluster.run(secs(15));
    for client in clients {
        let purse = cluster.client(client).me().unwrap().private;
        assert_eq!((purse.coins, purse.gifts.join(" ")), (7, "wall game".into()));
        assert_eq!(purse.friend.map(|id| id.parts().1), Some(Epoch(2)));
    }
    let keys: Vec<_> = keys.try_iter().collect();
    assert_eq!(keys, ["1-1b8dac5b400-0-2-17400", "1-1b8dac5b400-0-2-17500"]);
    let audit = cluster.audit();
    assert!(audit.is_clean(), "{audit:?}");
}

#[track_caller]
fn assert_refused(edit: impl FnOnce(&mut Writes), reason: &str) {
    let (mut store, now_us) = fixture(edit);
    let (Ok(Response::World(Some(world))), Ok(Response::Loaded(snapshot))) =
        (store.apply(0, Request::ReadWorld), store.apply(0, Request::Load(WEST)))
    else {
        panic!("the fixture has no world");
    };
    let start = Start {
        zone: WEST,
        epoch: Epoch(2),
        snapshot: snapshot.clone(),
        quarantine: vec![],
        makers: Vec::new(),
        hang: None,
        recent_panics: 0,
        down_us: 0,
    };
    let spec = WorldSpec::decode(&world).unwrap();
    let maps = ZoneMaps::load(Arc::new(Relic), &Default::default(), &spec, &start);
    match ZoneMachine::load(maps, &spec, Tuning::default(), start, now_us) {
        Err(Ending::Unreadable(why)) => assert!(why.starts_with(reason), "{why}"),
        other => panic!("{:?}", other.err()),
    }

    let mut cluster = Cluster::<Relic>::reopen(Plan::new(), (store, now_us));
    let neighbour = cluster.join(4, "");
    cluster.run(secs(15));
    assert!(cluster.count(Count::ZoneUnreadable) > 0 && cluster.node_of(WEST).is_none());
    assert_eq!(cluster.ask_store(Request::Load(WEST)), Ok(Response::Loaded(snapshot)));
    assert_eq!(cluster.client(neighbour).status(), Status::Playing);
}

#[test]
fn a_zone_from_a_newer_build_is_refused_and_left_untouched() {
    let (newer, refusal) = (RECORD_FORMAT + 1, "zone 0,0 cannot read \"head\": it has");
    assert_refused(
        |writes| *record(writes, "head") = Some(head(newer, 1)),
        &format!("{refusal} format {newer}, and this build reads {RECORD_FORMAT}"),
    );
    assert_refused(
        |writes| *record(writes, "head") = Some(head(1, 2)),
        &format!("{refusal} save version 2, and this build reads up to 1"),
    );
}

#[test]
fn a_zone_with_a_damaged_record_is_refused_and_left_untouched() {
    assert_refused(
        |writes| record(writes, "entity:0.1.1").as_mut().unwrap().truncate(30),
        "zone 0,0 cannot read \"entity:0.1.1\": it is damaged",
    );
    assert_refused(
        |writes| *record(writes, "out:1:4") = record(writes, "out:1:3").clone(),
        "zone 0,0 cannot read \"out:1:4\": its contents do not match its key",
    );
    assert_refused(|writes| *record(writes, "head") = None, "zone 0,0 has lost its \"head\"");
}

#[test]
fn a_panic_in_migrate_refuses_the_save_by_name() {
    let age = |kind: &mut Kind| {
        let Kind::Entity(chest) = kind else { panic!("{kind:?}") };
        chest.save_version = 0;
    };
    assert_refused(
        |writes| rewrite(writes, "entity:0.1.1", age),
        "zone 0,0 cannot read \"entity:0.1.1\": it does not migrate from save version 0: `migrate` p",
    );
}

#[test]
fn mail_that_no_build_will_read_is_set_aside_and_holds_nothing_up() {
    let damage = |kind: &mut Kind| {
        let Kind::Outgoing(out) = kind else { panic!("{kind:?}") };
        match out.mail.as_mut().unwrap().kind.as_mut().unwrap() {
            mail::Kind::Handoff(entity_record) => entity_record.state.truncate(20),
            mail::Kind::Letter(letter) => letter.mail.truncate(3),
            other => panic!("{other:?}"),
        }
    };
    // The west's outbox holds Cy's handoff, and behind it a letter with 256 coins for the cart.
    for (key, kept, coins) in
        [("out:1:3", (EAST, "quarantine:0.0.3"), 320), ("out:1:4", (WEST, "dead:2:1"), 64)]
    {
        let store = fixture(|writes| rewrite(writes, key, damage));
        let mut cluster = Cluster::<Relic>::reopen(Plan::new(), store);
        cluster.run(secs(2));
        let cart = cluster.entity(EntityId::from_parts(WEST, Epoch(1), 2)).unwrap().1;
        assert_eq!((cart.private().coins, cluster.collection_sizes()["mail"]), (coins, 0));
        assert!(records(&mut cluster, kept.0).iter().any(|(key, _)| key == kept.1), "{key}");
        let audit = cluster.audit();
        assert_eq!((audit.report().unreadable, audit.report().lost_mail), (1, 0));
    }
}

#[test]
fn a_damaged_offline_player_is_refused_alone_and_left_untouched() {
    let damaged = Bytes::from_static(b"\xff\xff");
    let store = fixture(|writes| *record(writes, "rest:2") = Some(damaged.clone()));
    let mut cluster = Cluster::<Relic>::reopen(Plan::new(), store);
    let [whole, broken] = [1, 2].map(|player| dial(&mut cluster, player, ""));
    cluster.run(secs(2));
    let barred = Status::Disconnected(DisconnectReason::Quarantined);
    assert_eq!([whole, broken].map(|c| cluster.client(c).status()), [Status::Playing, barred]);
    assert!(records(&mut cluster, WEST).contains(&("rest:2".into(), damaged)));
    assert!(cluster.count(Count::Unreadable) > 0);
    assert_eq!(cluster.audit().report().unreadable, 1);
}
