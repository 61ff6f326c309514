//! A world of 65,536 zones, of which a few are stored.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use zoneweave::Vec3;
use zoneweave::internal::{Epoch, ZoneIdExt};
use zoneweave_cluster::WorldSpec;
use zoneweave_proto::Pair;
use zoneweave_store::NodeList;

use super::*;
use crate::{Existing, OpenCut, export_as_of, import_player, read_for_audit, repair};

const FAR: ZoneId = ZoneId::at(200, 255);
const HOUR_US: u64 = 3_600_000_000;

fn spec() -> WorldSpec {
    let small = decode(WORLD).unwrap().spec;
    WorldSpec { info: small.info.grown_to(256, 256).unwrap(), ..small }
}

impl Memory {
    /// The fixture's world, grown, with a far zone that the zone index has lost.
    async fn vast() -> Memory {
        let store = Memory::with_world().await;
        store.ask(Request::GrowWorld {
            old: decode(WORLD).unwrap().header.world,
            new: spec().encode(),
        });
        let Response::Loaded(live) = store.ask(Request::Load(ZoneId(1))) else { panic!() };
        let (_, head) = live.records.iter().find(|(key, _)| *key == Key::Head.text()).unwrap();
        store.ask(Request::RaiseEpoch(FAR, Epoch(1)));
        store.write(FAR.0, vec![(Key::Head, Some(records::decode(head).unwrap()))]);
        store
    }

    fn count_requests(&self) -> Arc<AtomicUsize> {
        let count = Arc::new(AtomicUsize::new(0));
        let counter = count.clone();
        self.hook(move |_, _| {
            counter.fetch_add(1, Ordering::Relaxed);
            None
        });
        count
    }

    fn node_list(&self) -> NodeList {
        let Response::NodeList(list) = self.ask(Request::NodeList) else { panic!() };
        list
    }

    fn report_at(&self, ttl_ms: u32, clock_us: u64) {
        self.ask(Request::Report { node: "node".into(), report: "".into(), ttl_ms, clock_us });
    }
}

#[tokio::test]
async fn only_stored_zones_are_exported_and_the_import_has_each_loaded() {
    let (store, copy) = (Memory::vast().await, Memory::default());
    let counts = [store.count_requests(), copy.count_requests()];
    let (stopped, mut live) = (store.export().await.unwrap(), Vec::new());
    let cut = OpenCut::begin(&store, 1).await.unwrap();
    let tally = export_as_of(&store, Some(&cut), &std::env::temp_dir(), &mut live).await.unwrap();
    assert!(tally.zones == 4 && items(&live) == items(&stopped));

    copy.import(&live).await.unwrap();
    assert!(counts.iter().all(|count| count.load(Ordering::Relaxed) < 400), "{counts:?}");
    let visited = vec![ZoneId(0), ZoneId(1), FAR];
    assert_eq!(copy.node_list().zones, visited);
    assert_eq!(copy.ask(Request::ReadSurvey), Response::Survey { mark: Some("".into()), visited });
}

#[tokio::test]
async fn a_zone_that_is_first_taken_during_an_export_with_no_cut_fails_it() {
    let store = Memory::vast().await;
    store.hook(|rows, request| {
        if let Request::ScanPlayers { .. } = request {
            rows.apply(0, Request::RaiseEpoch(ZoneId::at(9, 9), Epoch(1))).unwrap();
        }
        None
    });
    assert_fails(store.export().await, "changed while it was read");
}

#[tokio::test]
async fn downtime_goes_on_through_an_export_and_an_import() {
    let (store, copy) = (Memory::with_world().await, Memory::default());
    let clock_us = store.node_list().clock_us;
    store.report_at(1000, clock_us + HOUR_US);
    store.report_at(0, clock_us + 2 * HOUR_US);
    let before = store.node_list();
    assert!(before.down_us >= 2 * HOUR_US);

    copy.import(&store.export().await.unwrap()).await.unwrap();
    copy.report_at(1000, before.clock_us + HOUR_US);
    assert_eq!(copy.node_list().down_us, before.down_us + HOUR_US);
}

#[tokio::test]
async fn a_repair_fences_a_zone_that_only_its_neighbour_remembers_and_restores_the_index() {
    let (store, lost) = (Memory::vast().await, ZoneId::at(201, 255));
    let pair = Pair { zone: lost.0, received: 3, ..Pair::default() };
    store.write(FAR.0, vec![(Key::Pair(lost), Some(Kind::Pair(pair)))]);
    let count = store.count_requests();
    let (dump, _) = read_for_audit(&store, &spec()).await.unwrap();
    assert_eq!(dump.zones.iter().filter(|stored| stored.zone.is_of_grid()).count(), 5);

    let report = repair(&store, (BUILD, &spec()), 7, |_| Ok(())).await.unwrap();
    assert!(count.load(Ordering::Relaxed) < 2000, "{count:?}");
    assert_eq!(report.empty_zones, ["2,0", "201,255"]);
    assert!(report.findings.iter().any(|found| found.text.contains("has forgotten 3 of 3")));
    let fences = [lost, FAR, ZoneId::at(9, 9)].map(|zone| store.ask(Request::ReadFence(zone)));
    assert_eq!(fences, [(1007, 0), (1007, 3), (0, 0)].map(|(e, n)| Response::Fence(Epoch(e), n)));
    assert_eq!(store.node_list().zones, [ZoneId(0), ZoneId(1), FAR]);
}

#[tokio::test]
async fn a_repair_takes_a_zone_past_the_epochs_that_only_the_index_remembers() {
    let (store, lost) = (Memory::vast().await, ZoneId::at(201, 255));
    let pair = Pair { zone: lost.0, received: 3, ..Pair::default() };
    store.write(FAR.0, vec![(Key::Pair(lost), Some(Kind::Pair(pair)))]);
    store.ask(Request::IndexZone { zone: lost, epoch: Epoch(5000), due_us: None });
    repair(&store, (BUILD, &spec()), 7, |_| Ok(())).await.unwrap();
    assert_eq!(store.ask(Request::ReadFence(lost)), Response::Fence(Epoch(6000), 0));
}

#[tokio::test]
async fn a_player_is_imported_into_a_world_with_no_saved_zone_once_it_has_run() {
    let (store, spec, checked) = (Memory::default(), spec(), check(PLAYER, BUILD).unwrap());
    store.ask(Request::CreateWorld(spec.encode()));
    let position: Vec3 = spec.info.layout().rect(FAR).center();
    let import =
        || import_player(&store, (BUILD, &spec), (&checked, Existing::Refuse), |_| Ok(position));
    assert_fails(import().await, "run the world once");
    assert_eq!(store.node_list().zones, [FAR]);

    store.ask(Request::RaiseEpoch(FAR, Epoch(1)));
    store.write(FAR.0, Vec::new());
    store.ask(Request::IndexZone { zone: FAR, epoch: Epoch(1), due_us: None });
    assert_eq!(import().await.unwrap().zone, FAR);
    assert_eq!(store.node_list().zones, [FAR]);
}
