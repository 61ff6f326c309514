use zoneweave_proto::ZoneHead;
use zoneweave_proto::record::Kind;
use zoneweave_store::{CommitResult, Response};

use super::{ColdRead, CommitScope};
use crate::MS;
use crate::records::Key;
use crate::zone::output::{Ending, StoreCall, ZoneOutput};
use crate::zone::tests::{ANN, Bench, WEST};

#[test]
fn a_failed_commit_is_repeated_unchanged_after_a_pause() {
    let mut bench = Bench::new(WEST);
    bench.persistence.seal(ZoneHead::default(), &bench.cx);
    bench.persistence.send_commit(&mut bench.cx);
    let first = bench.requests();
    bench.persistence.journal_mut().on_failed(bench.cx.now_us());
    bench.persistence.journal_mut().put(Key::Born(ANN), Kind::Born(ANN.0));

    bench.persistence.send_commit(&mut bench.cx);
    assert_eq!(bench.requests(), []);
    bench.cx.advance_to(bench.cx.now_us() + 100 * MS);
    bench.persistence.send_commit(&mut bench.cx);
    assert_eq!((first.len(), bench.requests()), (1, first));
}

#[test]
fn movement_waits_for_its_interval_and_a_requested_commit_does_not() {
    let Bench { mut persistence, mut cx, .. } = Bench::new(WEST);
    assert_eq!(persistence.plan_commit(true, false, &cx), Some(CommitScope::WithMovement));
    assert_eq!(persistence.plan_commit(true, false, &cx), None);
    persistence.journal_mut().request_commit();
    assert_eq!(persistence.plan_commit(true, false, &cx), Some(CommitScope::Changes));
    cx.advance_to(cx.now_us() + cx.tuning.commit_ms * MS);
    assert_eq!(persistence.plan_commit(true, false, &cx), Some(CommitScope::WithMovement));
}

#[test]
fn a_stopping_zone_stands_still_for_its_last_commit_unless_that_stalls() {
    let Bench { mut persistence, mut cx, .. } = Bench::new(WEST);
    assert!(persistence.is_idle() && persistence.request_stop() && !persistence.is_idle());
    assert_eq!(persistence.plan_commit(false, false, &cx), Some(CommitScope::Last));
    persistence.seal(ZoneHead::default(), &cx);
    persistence.send_commit(&mut cx);
    persistence.check_invariants();
    assert_eq!(persistence.paused_until_us(), Some(u64::MAX));

    persistence.journal_mut().on_failed(cx.now_us());
    persistence.send_commit(&mut cx);
    assert_eq!(persistence.paused_until_us(), Some(cx.now_us()));
}

#[test]
fn only_the_first_ending_is_reported() {
    let mut bench = Bench::new(WEST);
    for result in [CommitResult::Fenced, CommitResult::Gap] {
        assert!(!bench.persistence.handle_commit_result(result, &mut bench.cx));
    }
    assert!(matches!(bench.outputs()[..], [ZoneOutput::Ended(Ending::Fenced)]));
}

#[test]
fn a_cold_read_waits_for_unconfirmed_writes_and_drops_a_voided_answer() {
    let (mut bench, mut read) = (Bench::new(WEST), ColdRead::default());
    let poll = |read: &mut ColdRead, bench: &mut Bench| {
        let journal = bench.persistence.journal_mut();
        let found = read.poll(&[Key::Born(ANN)], StoreCall::AdminRead(1), &mut bench.cx, journal);
        (found, bench.requests().len())
    };
    let answer = Ok(Response::Records(vec![None]));
    bench.persistence.journal_mut().delete(Key::Born(ANN));
    assert_eq!(poll(&mut read, &mut bench), (None, 0));
    bench.commit();
    assert_eq!(poll(&mut read, &mut bench), (None, 1));

    read.void();
    read.handle_answer(&answer);
    assert_eq!(poll(&mut read, &mut bench), (None, 1));
    read.handle_answer(&answer);
    assert_eq!(poll(&mut read, &mut bench), (Some(vec![None]), 0));
}
