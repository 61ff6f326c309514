use std::collections::BTreeSet;

use zoneweave::Vec3;
use zoneweave_proto::{Moved, down, mail};
use zoneweave_store::{Commit, Response};

use super::{Found, PlayerLoader, Residents, Wanted};
use crate::Count;
use crate::zone::mail::Arrival;
use crate::zone::tests::{ANN, Bench, EAST, WEST};
use crate::zone::world::AnyWorld;

/// Each key that a commit writes, and whether it puts a record there.
fn writes(commit: &Commit) -> Vec<(&str, bool)> {
    commit.writes.iter().map(|(_, key, record)| (&**key, record.is_some())).collect()
}

#[test]
fn a_player_who_goes_offline_trades_their_live_record_for_a_cold_one() {
    let (mut bench, mut residents) = (Bench::new(WEST), Residents::default());
    bench.add_player(ANN, &mut residents);
    bench.world.mark_dirty(ANN.into());
    bench.finish_tick();
    residents.stage_dirty(true, &mut bench.world, bench.persistence.journal_mut(), &bench.cx);
    assert_eq!(writes(&bench.commit()), [("entity:0.0.7", true)]);
    assert!(!residents.is_idle());

    residents.take_offline(ANN, &mut bench.deps());
    assert_eq!(writes(&bench.commit()), [("entity:0.0.7", false), ("rest:7", true)]);
    assert!(residents.is_idle());
    residents.check_invariants(&bench.world);
}

#[test]
fn a_handoff_waits_for_the_zone_and_the_store_and_a_second_copy_is_quarantined() {
    let (mut west, mut residents) = (Bench::new(WEST), Residents::default());
    west.add_player(ANN, &mut residents);
    west.attach(ANN, 1, 1);
    assert!(west.world.teleport(ANN.into(), Vec3::new(600_000, 100_000, 0)));
    west.finish_tick();
    assert_eq!(residents.plan_handoffs(&mut west.deps()), []);
    west.hear_from(EAST);
    assert_eq!(residents.plan_handoffs(&mut west.deps()), []);
    west.commit();
    assert_eq!(residents.plan_handoffs(&mut west.deps()), [(ANN.into(), EAST)]);

    assert_eq!(residents.leaving_with(ANN.into(), EAST, &mut west.deps()), [ANN.into()]);
    residents.hand_off(ANN.into(), EAST, 0, None, &mut west.deps());
    assert_eq!(west.downs(), [(1, down::Kind::Moved(Moved { zone: EAST.0, moves: 1 }))]);
    residents.check_invariants(&west.world);
    west.commit();
    let Some(mail::Kind::Handoff(record)) = west.messages().remove(0).mail.remove(0).kind else {
        panic!("the mail is not a handoff");
    };

    let (mut east, mut residents) = (Bench::new(EAST), Residents::default());
    for number in [1, 2] {
        let (entity, record) = (east.world.read_entity(&record).ok(), record.clone());
        residents.arrive(Arrival { from: WEST, number, entity, record }, &mut east.deps());
    }
    assert_eq!(
        (residents.table().moves(ANN.into()), east.cx.counts.get(Count::Quarantined)),
        (1, 1)
    );
    residents.check_invariants(&east.world);
}

#[test]
fn a_load_and_a_watch_are_void_once_the_player_turns_up() {
    let (mut bench, mut loader) = (Bench::new(WEST), PlayerLoader::default());
    let wanted = Wanted { by_session_or_admin: [ANN].into(), by_letter: BTreeSet::new() };
    let watch = loader.watch(ANN, &bench.cx);
    for turns_up in [false, true] {
        loader.start_loads(&wanted, &mut bench.cx, bench.persistence.journal_mut());
        assert_eq!(bench.requests().len(), 1);
        if turns_up {
            loader.void(ANN);
        }
        loader.handle_answer(ANN, Ok(Response::Records(vec![None; 3])), bench.cx.now_us());
        let absent = matches!(
            loader.take_found(bench.cx.now_us())[..],
            [(ANN, Found::Absent { born: false })]
        );
        assert_eq!((absent, loader.watch_stands(ANN, watch)), (!turns_up, !turns_up));
    }
}
