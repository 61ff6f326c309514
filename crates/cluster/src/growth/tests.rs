use zoneweave::internal::Epoch;
use zoneweave::{Layout, WorldInfo, ZoneId};
use zoneweave_proto::{NodeReport, PrepareGrowth, ZoneReport, outcome};
use zoneweave_store::{MemoryStore, Request, Response};

use super::ground::compare;
use super::*;
use crate::{Absence, JoinStep, Joiner, SECOND};

fn world(columns: u32, rows: u32) -> WorldSpec {
    let info = WorldInfo::new(1, Layout::new(2, 1, 64).unwrap(), 30).unwrap();
    let partitions = Default::default();
    let first = WorldSpec { game: "any".into(), info, salt: 3, made_unix_ms: 4, partitions };
    first.grown_to(columns, rows).unwrap()
}

fn orders(growth: &mut NodeGrowth) -> Vec<MapOrder> {
    std::iter::from_fn(|| growth.poll_order()).collect()
}

fn load(columns: u32, rows: u32) -> MapOrder {
    MapOrder::Load(Box::new(world(columns, rows)))
}

#[test]
fn a_grown_record_keeps_the_first_size_and_the_worlds_identity() {
    let (first, grown) = (world(2, 1), world(3, 2));
    assert_eq!(WorldSpec::decode(&grown.encode()).as_ref(), Ok(&grown));
    assert_eq!(grown.info.first_layout(), first.info.layout());
    assert!(first.grows_into(&grown) && !grown.grows_into(&first));
    assert!(!grown.grows_into(&world(9, 1)));
    assert!(!first.grows_into(&WorldSpec { salt: 0, ..grown }));
}

#[test]
fn the_old_ground_counts_as_kept_only_if_a_hash_shows_it() {
    let is_kept = |hashes| compare(hashes, true).is_ok();
    assert!(is_kept([(Some(1), 5), (Some(1), 6)]) && is_kept([(None, 5), (None, 5)]));
    assert!(!is_kept([(Some(1), 5), (Some(2), 5)]) && !is_kept([(None, 5), (None, 6)]));
    assert!(!is_kept([(None, 0), (None, 0)]));
    assert!(compare([(None, 0), (None, 0)], false).is_ok());
}

#[test]
fn a_node_reports_a_size_only_once_its_older_machines_have_ended() {
    let (mut growth, zone) = (NodeGrowth::new(&world(2, 1)), ZoneId(0));
    let machines = || [(zone, Epoch(1))].into_iter();
    growth.handle_record(Some(&world(3, 2).encode()));
    (0..2).for_each(|_| growth.follow_store(0, machines()));
    assert!(growth.is_behind() && orders(&mut growth) == [load(3, 2)]);

    growth.handle_verdict(MapVerdict::KeepsGround);
    growth.follow_store(0, machines());
    assert!(!growth.is_behind() && orders(&mut growth) == [MapOrder::Use]);
    assert_eq!([growth.take_reloads(), growth.take_reloads()], [vec![zone], vec![]]);
    assert!(!growth.retain_stale(|_, _| true) && growth.grown_zones() == 0);
    assert!(growth.retain_stale(|_, _| false) && growth.grown_zones() == 6);
}

#[test]
fn a_spare_map_is_kept_from_a_rival_growth_and_dropped_when_nobody_wants_it() {
    let mut growth = NodeGrowth::new(&world(2, 1));
    let to = |columns| PrepareGrowth { columns, rows: 1, grown_zones: 0 };
    growth.prepare(0, &to(3));
    growth.handle_verdict(MapVerdict::KeepsGround);
    assert_eq!(growth.prepare(SECOND, &to(4)), outcome::Kind::Later(true));
    assert!(matches!(growth.prepare(SECOND, &to(3)), outcome::Kind::Done(_)));
    growth.follow_store(400 * SECOND, std::iter::empty());
    assert_eq!(orders(&mut growth), [load(3, 1), MapOrder::Discard]);
}

#[test]
fn an_objection_that_an_earlier_call_never_heard_does_not_refuse_the_next() {
    let mut growth = NodeGrowth::new(&world(2, 1));
    let request = PrepareGrowth { columns: 3, rows: 1, grown_zones: 0 };
    growth.prepare(0, &request);
    growth.handle_verdict(MapVerdict::Failed("no such file".into()));
    assert_eq!(growth.prepare(60 * SECOND, &request), outcome::Kind::Later(true));
    assert_eq!(orders(&mut growth), [load(3, 1), load(3, 1)]);
    growth.handle_verdict(MapVerdict::Failed("still no such file".into()));
    assert!(matches!(growth.prepare(61 * SECOND, &request), outcome::Kind::Refused(_)));
}

#[test]
fn only_a_node_with_no_zone_and_an_older_size_is_catching_up() {
    let mut growth = NodeGrowth::new(&world(2, 1));
    let late = NodeReport::default();
    assert!(!growth.is_catching_up(&late));
    growth.handle_record(Some(&world(3, 2).encode()));
    let reloading = NodeReport { zones: vec![ZoneReport::default()], ..NodeReport::default() };
    let grown = NodeReport { grown_zones: 6, ..NodeReport::default() };
    for growth in [growth, NodeGrowth::new(&world(3, 2))] {
        let answers = [&late, &reloading, &grown].map(|report| growth.is_catching_up(report));
        assert_eq!(answers, [true, false, false]);
    }
}

#[test]
fn a_node_that_cannot_load_the_stored_size_gives_up() {
    let mut growth = NodeGrowth::new(&world(2, 1));
    growth.handle_record(Some(&world(3, 1).encode()));
    growth.follow_store(0, std::iter::empty());
    growth.handle_verdict(MapVerdict::Failed("no such file".into()));
    growth.follow_store(0, std::iter::empty());
    assert!(growth.has_failed() && orders(&mut growth) == [load(3, 1)]);
}

#[test]
fn a_process_joins_its_world_at_any_size_and_restores_a_growth_that_the_store_forgot() {
    let join = |stored: WorldSpec, own| {
        let mut store = MemoryStore::default();
        store.apply(0, Request::CreateWorld(stored.encode())).unwrap();
        let mut joiner = Joiner::new(own, false, 1, None);
        let mut step = joiner.begin();
        while let JoinStep::Store(request) = step {
            step = joiner.handle_store(store.apply(0, request));
        }
        match (step, store.apply(0, Request::ReadWorld)) {
            (JoinStep::Joined(_), Ok(Response::World(Some(record)))) => Ok(record),
            (JoinStep::Absent(absence), _) => Err(absence),
            other => panic!("{other:?}"),
        }
    };
    assert_eq!(join(world(3, 2), world(2, 1)), Ok(world(3, 2).encode()));
    assert_eq!(join(world(2, 1), world(3, 2)), Ok(world(3, 2).encode()));
    assert_eq!(join(world(4, 1), world(3, 2)), Err(Absence::Replaced));
}
