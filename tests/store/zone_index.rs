//! What every store must do with the zone index, the survey's mark and the count of downtime.

use bytes::Bytes;
use zoneweave::ZoneId;
use zoneweave::internal::Epoch;
use zoneweave_store::{
    LOAD_AHEAD_US, MAX_DUE_ZONES, MAX_REPORT_GAP_US, MAX_ZONES_A_REQUEST, Request, Response,
};

use crate::cases::{Case, cases};
use crate::subject::*;

pub const ZONE_INDEX_CASES: &[Case] = cases![
    a_zone_is_listed_while_it_is_loaded_and_shortly_before_it_is_due,
    a_late_write_to_the_index_never_hides_a_zone,
    a_writer_is_told_if_the_index_has_a_later_entry,
    a_want_only_lowers_a_due_time,
    only_the_earliest_due_zones_are_listed,
    the_survey_has_a_mark_and_every_visited_zone,
    downtime_is_the_long_gaps_between_the_reports_of_nodes,
    stored_zones_are_found_without_the_index,
];

const HOUR_US: u64 = 3_600_000_000;

fn index(store: &mut dyn Subject, epoch: u32, due_us: Option<u64>) -> bool {
    store.call(Request::IndexZone { zone: ZONE, epoch: Epoch(epoch), due_us }).unwrap();
    store.node_list().zones.contains(&ZONE)
}

fn want(store: &mut dyn Subject, due_us: u64) -> bool {
    store.done(Request::WantZones(vec![(ZONE, due_us)]));
    store.node_list().zones.contains(&ZONE)
}

/// Moves the world's age forward by a report.
fn report_at(store: &mut dyn Subject, node: &str, ttl_ms: u32, clock_us: u64) -> u64 {
    let report = Request::Report { node: node.into(), report: Bytes::new(), ttl_ms, clock_us };
    let Ok(Response::NodeList(list)) = store.call(report) else { panic!() };
    list.down_us
}

fn a_zone_is_listed_while_it_is_loaded_and_shortly_before_it_is_due(store: &mut dyn Subject) {
    store.create_world(b"shape");
    assert!(index(store, 1, Some(0)) && !index(store, 1, Some(HOUR_US)));
    store.report_clock(HOUR_US - LOAD_AHEAD_US);
    assert_eq!(store.node_list().zones, [ZONE]);
    assert!(index(store, 2, Some(0)) && !index(store, 2, None));
    assert!(index(store, 3, Some(0)) && !index(store, 3, Some(u64::MAX)));
}

fn a_late_write_to_the_index_never_hides_a_zone(store: &mut dyn Subject) {
    store.create_world(b"shape");
    assert!(!index(store, 9, None) && want(store, 1));
    assert!(index(store, 9, None) && index(store, 8, None) && index(store, 9, Some(HOUR_US)));
    assert!(index(store, 10, Some(0)) && index(store, 9, None));
    assert!(!index(store, 10, None) && !index(store, 9, Some(0)));
    assert!(index(store, 10, Some(0)) && index(store, 10, None));
}

fn a_writer_is_told_if_the_index_has_a_later_entry(store: &mut dyn Subject) {
    store.create_world(b"shape");
    let later = |epoch| Ok(Response::IndexedEpoch(Epoch(epoch)));
    assert_eq!(store.call(Request::HighestIndexedEpoch), later(0));
    let write = |epoch, due_us| Request::IndexZone { zone: ZONE, epoch: Epoch(epoch), due_us };
    [Some(0), Some(0), None, None].into_iter().for_each(|due_us| store.done(write(10, due_us)));
    for late in [write(9, Some(0)), write(9, None), write(10, Some(0))] {
        assert_eq!(store.call(late), later(10));
    }
    store.done(Request::IndexZone { zone: OTHER_ZONE, epoch: Epoch(9), due_us: Some(0) });
    assert_eq!(store.call(Request::HighestIndexedEpoch), later(10));
}

fn a_want_only_lowers_a_due_time(store: &mut dyn Subject) {
    store.create_world(b"shape");
    store.done(Request::WantZones(Vec::new()));
    assert!(!want(store, u64::MAX) && !want(store, HOUR_US));
    assert!(want(store, 5) && want(store, HOUR_US));
    assert!(index(store, 1, Some(0)) && want(store, HOUR_US) && !index(store, 1, None));
}

fn only_the_earliest_due_zones_are_listed(store: &mut dyn Subject) {
    store.create_world(b"shape");
    let count = MAX_ZONES_A_REQUEST as u32;
    // The last ten are at 0, and those before them are due in falling order.
    let wants = (0..count).map(|n| (ZoneId(n), u64::from(count - n).saturating_sub(10)));
    store.done(Request::WantZones(wants.collect()));
    let listed = (count - 10 - MAX_DUE_ZONES as u32..count).map(ZoneId);
    assert_eq!(store.node_list().zones, Vec::from_iter(listed));
}

fn the_survey_has_a_mark_and_every_visited_zone(store: &mut dyn Subject) {
    let survey = |mark: Option<&'static str>, visited: &[ZoneId]| {
        Ok(Response::Survey { mark: mark.map(Bytes::from), visited: visited.to_vec() })
    };
    store.done(Request::SetSurvey("no world".into()));
    assert_eq!(store.call(Request::ReadSurvey), survey(None, &[]));
    store.create_world(b"shape");
    assert_eq!(store.call(Request::ReadSurvey), survey(Some(""), &[]));
    store.done(Request::WantZones(vec![(OTHER_ZONE, HOUR_US)]));
    index(store, 1, None);
    store.done(Request::SetSurvey("done".into()));
    store.create_world(b"shape");
    assert_eq!(store.call(Request::ReadSurvey), survey(Some("done"), &[ZONE, OTHER_ZONE]));
}

fn downtime_is_the_long_gaps_between_the_reports_of_nodes(store: &mut dyn Subject) {
    store.create_world(b"shape");
    assert_eq!(report_at(store, "a", LONG_MS, HOUR_US), 0);
    assert_eq!(report_at(store, "b", LONG_MS, HOUR_US + MAX_REPORT_GAP_US), 0);
    // Neither a gateway nor a withdrawal ends a gap, though the gap so far counts.
    assert_eq!(report_at(store, "gateway/a", LONG_MS, 2 * HOUR_US), HOUR_US - MAX_REPORT_GAP_US);
    report_at(store, "gateway/a", LONG_MS, 2 * HOUR_US + 2_000_000);
    report_at(store, "b", 0, 2 * HOUR_US + 4_000_000);
    assert_eq!(report_at(store, "a", LONG_MS, 2 * HOUR_US + 6_000_000), HOUR_US + 3_000_000);
    assert_eq!(report_at(store, "a", LONG_MS, 2 * HOUR_US + 8_000_000), HOUR_US + 3_000_000);

    store.done(Request::RestoreDowntime { down_us: 7, clock_us: 3 * HOUR_US });
    assert_eq!(store.node_list().down_us, 7);
    assert_eq!(report_at(store, "a", LONG_MS, 4 * HOUR_US), HOUR_US + 7);
}

fn stored_zones_are_found_without_the_index(store: &mut dyn Subject) {
    store.done(Request::WantZones(vec![(ZoneId(1), 0)]));
    store.acquire(ZONE, "a", LONG_MS);
    store.done(Request::RaiseEpoch(ZoneId(299), Epoch(4)));
    let asked = [ZONE].into_iter().chain((0..300).map(ZoneId)).collect();
    let found = store.call(Request::FindStored(asked));
    assert_eq!(found, Ok(Response::Stored(vec![ZONE, ZoneId(299)])));
}
