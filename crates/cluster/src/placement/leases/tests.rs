//! One zone's lease, with the store's answers given by hand.

use zoneweave::{Layout, Tick};
use zoneweave_proto::Claim;
use zoneweave_store::{Response, Snapshot, StoreError};

use super::lease::{BACKOFF_US, OFFER_US, RETRY_US, SLOW_MOVE_US};
use super::*;

const ZONE: ZoneId = ZoneId(1);

fn claim(epoch: u32) -> Claim {
    Claim { zone: ZONE.0, epoch, address: "other".into(), unloaded: false }
}

fn index(epoch: u32, due_us: Option<u64>) -> Option<Request> {
    Some(Request::IndexZone { zone: ZONE, epoch: Epoch(epoch), due_us })
}

struct Rig {
    leases: Leases,
    view: ClusterView,
    outbox: Outbox,
    used_epoch: Epoch,
}

impl Rig {
    /// A node that has asked for the lease, and knows that the zone has had `known_epoch`.
    fn acquiring(known_epoch: u32) -> Rig {
        let info = WorldInfo::new(1, Layout::new(2, 1, 256).unwrap(), 10).unwrap();
        let (leases, mut view) = (Leases::new("node".into(), 2000, info), ClusterView::default());
        view.handle_claim(&claim(known_epoch));
        let mut rig = Rig { leases, view, outbox: Outbox::default(), used_epoch: Epoch(0) };
        assert!(rig.leases.take(ZONE, 0, Epoch(0), &rig.view, &mut rig.outbox));
        assert!(matches!(rig.request(), Some(Request::Acquire { .. })));
        rig
    }

    fn loading() -> Rig {
        let mut rig = Rig::acquiring(0);
        rig.grant(1);
        assert_eq!((rig.request(), rig.request()), (index(1, Some(0)), None));
        rig.answer(Ok(Response::Done));
        assert_eq!(rig.request(), Some(Request::Load(ZONE)));
        rig
    }

    fn answer(&mut self, answer: Answer) -> Option<LeaseEvent> {
        self.leases.handle_store(0, ZONE, answer, self.used_epoch, &self.view, &mut self.outbox)
    }

    fn grant(&mut self, epoch: u32) -> Option<LeaseEvent> {
        self.answer(Ok(Response::Acquired(Some(Epoch(epoch)))))
    }

    fn load(&mut self) -> Option<LeaseEvent> {
        self.answer(Ok(Response::Loaded(Snapshot::default())))
    }

    fn end(&mut self, epoch: u32, ending: Ending) -> bool {
        self.leases.handle_ending(0, ZONE, Epoch(epoch), ending, &self.view, &mut self.outbox)
    }

    fn advance_to(&mut self, now_us: u64) {
        self.leases.handle_time(now_us, false, true, &self.view, &mut self.outbox);
    }

    fn request(&mut self) -> Option<Request> {
        match self.outbox.pop()? {
            NodeOutput::Store(_, request) => Some(request),
            other => panic!("{other:?} is not a store request"),
        }
    }
}

#[test]
fn a_zone_is_offered_only_after_its_last_commit_and_its_release() {
    let mut rig = Rig::loading();
    assert!(matches!(rig.load(), Some(LeaseEvent::Loaded(Start { epoch: Epoch(1), .. }))));
    assert!(rig.leases.stop(ZONE, Some("next".into()), &mut rig.outbox));
    assert!(matches!(rig.outbox.pop(), Some(NodeOutput::Stop(ZONE))));
    assert!(!rig.end(7, Ending::Stopped) && rig.outbox.pop().is_none());

    assert!(rig.end(1, Ending::Stopped));
    assert_eq!((rig.request(), rig.request()), (Some(Request::Release(ZONE, Epoch(1))), None));
    let released = rig.answer(Ok(Response::Done));
    assert!(matches!(released, Some(LeaseEvent::Released(to, Epoch(1))) if to == "next"));
    rig.advance_to(OFFER_US);
    assert!(rig.leases.is_empty());
}

#[test]
fn a_zone_whose_lease_is_lost_during_its_load_is_not_started() {
    let mut rig = Rig::loading();
    rig.leases.lose(ZONE, Epoch(1), &mut rig.outbox);
    assert!(rig.load().is_none() && rig.leases.is_empty());
}

#[test]
fn an_epoch_that_is_granted_twice_is_reported_and_one_from_before_a_rollback_is_skipped() {
    assert!(matches!(Rig::acquiring(3).grant(3), Some(LeaseEvent::EpochReused)));

    let mut rig = Rig { used_epoch: Epoch(1), ..Rig::acquiring(0) };
    assert!(rig.grant(1).is_none());
    assert!(matches!(rig.request(), Some(Request::Acquire { .. })));
    rig.grant(2);
    assert_eq!(rig.request(), index(2, Some(0)));
}

#[test]
fn a_failed_load_is_retried_soon_but_an_unreadable_zone_is_left_alone() {
    let mut rig = Rig::loading();
    rig.answer(Err(StoreError::Unavailable("down".into())));
    rig.advance_to(RETRY_US);
    assert!(matches!(rig.request(), Some(Request::Acquire { .. })));

    let mut rig = Rig::loading();
    rig.answer(Err(StoreError::Unreadable("damaged".into())));
    rig.advance_to(BACKOFF_US - 1);
    assert!(!rig.leases.take(ZONE, 0, Epoch(0), &rig.view, &mut rig.outbox));
    rig.advance_to(BACKOFF_US);
    assert!(rig.leases.take(ZONE, 0, Epoch(0), &rig.view, &mut rig.outbox));
}

#[test]
fn a_zone_that_was_slow_to_start_is_reported_as_such_and_stays() {
    let mut rig = Rig::loading();
    rig.advance_to(0);
    rig.advance_to(SLOW_MOVE_US);
    rig.load();
    let lease = rig.leases.get(ZONE).unwrap();
    assert!(lease.report(ZONE, false).failing && !lease.is_settled(SETTLE_US));
}

#[test]
fn an_unloaded_zone_is_released_only_once_its_due_time_is_stored() {
    let mut rig = Rig::loading();
    rig.load();
    rig.end(1, Ending::Unloaded { due: Some(Tick(70)) });
    assert_eq!((rig.request(), rig.request()), (index(1, Some(7_000_000)), None));
    rig.answer(Err(StoreError::Unavailable("down".into())));
    rig.advance_to(RETRY_US);
    assert_eq!((rig.request(), rig.request()), (index(1, Some(7_000_000)), None));
    rig.answer(Ok(Response::Done));
    assert_eq!(rig.request(), Some(Request::Release(ZONE, Epoch(1))));
    assert!(matches!(rig.answer(Ok(Response::Done)), Some(LeaseEvent::Unloaded(Epoch(1)))));
    assert!(rig.leases.is_empty());
}

#[test]
fn a_retry_waits_for_a_live_report_and_leaves_a_zone_that_another_node_has_started() {
    let mut rig = Rig::loading();
    rig.answer(Err(StoreError::Unavailable("down".into())));
    rig.leases.handle_time(RETRY_US, false, false, &rig.view, &mut rig.outbox);
    rig.view.handle_claim(&claim(2));
    rig.advance_to(RETRY_US);
    assert!(rig.request().is_none() && rig.leases.is_empty());
}
