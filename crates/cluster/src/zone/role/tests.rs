use zoneweave::internal::ZoneIdExt;
use zoneweave::{Instance, PlayerId, Return, Tick, ZoneId, codec};
use zoneweave_engine::EnterRequest;
use zoneweave_proto::{InstanceHead, mail};
use zoneweave_store::Request;

use super::dormancy::Dormancy;
use super::{InstanceRecipe, InstanceState};
use crate::zone::mail::Arrival;
use crate::zone::residents::Residents;
use crate::zone::tests::{ANN, Bench, WEST};
use crate::zone::world::AnyWorld;
use crate::{Count, MS};

/// An instance with one slot.
fn duel() -> (Bench, InstanceState) {
    let loaded = InstanceRecipe {
        recipe: Instance::new("duel", 1),
        map_hash: Some(0),
        whole_fingerprint: 0,
    };
    (Bench::new(ZoneId::of_instance(1)), InstanceState::new(loaded, 0))
}

#[test]
fn a_player_for_whom_there_is_no_slot_is_sent_home() {
    let ((mut bench, mut instance), mut residents) = (duel(), Residents::default());
    for player in [ANN, PlayerId(8)] {
        let (mut home, mut at_home) = (Bench::new(WEST), Residents::default());
        home.add_player(player, &mut at_home);
        home.world
            .try_request_entry(player.into(), EnterRequest::new("duel".into(), false))
            .unwrap();
        let record = at_home.release(player.into(), false, &mut home.deps()).unwrap();
        let entity = bench.world.read_entity(&record).ok();
        let arrival = Arrival { from: WEST, number: player.0, entity, record };
        instance.receive(arrival, &mut residents, &mut bench.deps());
    }
    assert_eq!(bench.world.entity(ANN.into()).unwrap().visit().unwrap().slot, Some(0));
    bench.commit();
    let Some(mail::Kind::Handoff(returned)) = bench.messages().remove(0).mail.remove(0).kind else {
        panic!("the mail is not a handoff");
    };
    assert_eq!(codec::from_save(&returned.entry_refusal).ok(), Some(Return::Full));
}

#[test]
fn a_visited_instance_survives_a_restart_only_from_a_whole_commit() {
    for whole in [true, false] {
        let (mut bench, mut instance) = duel();
        let head = InstanceHead { visited: true, whole, ..InstanceHead::default() };
        instance.restore(head, Tick(1), &mut bench.deps());
        assert_eq!(instance.is_open(), whole);
        assert_eq!(bench.cx.counts.get(Count::InstanceLost), u64::from(!whole));
    }
}

#[test]
fn an_instance_that_nobody_enters_frees_its_name_and_then_asks_to_be_deleted() {
    let (mut bench, mut instance) = duel();
    let mut wind_down = |bench: &mut Bench| {
        for _ in 0..4 {
            assert!(!instance.wind_down(
                false,
                false,
                &mut Residents::default(),
                &mut bench.deps()
            ));
            instance.check_invariants();
        }
        bench.requests()
    };
    assert_eq!(wind_down(&mut bench), []);
    bench.cx.advance_to(bench.cx.now_us() + Instance::new("duel", 1).timeout_ms * MS + 1);
    assert!(matches!(
        wind_down(&mut bench)[..],
        [Request::FreeName(..), Request::CloseInstance(..)]
    ));
}

#[test]
fn a_dormant_zone_wakes_with_its_tick_up_to_date() {
    let (mut bench, mut dormancy) = (Bench::new(WEST), Dormancy::default());
    bench.finish_tick();
    dormancy.begin(&bench.world, &bench.persistence, &bench.cx);
    assert_eq!(dormancy.until().map(|tick| tick.0), Some(60));

    bench.cx.advance_to(1500 * MS);
    dormancy.wake(&mut bench.world, &mut bench.persistence, &bench.cx);
    assert_eq!((dormancy.until(), bench.world.tick().0), (None, 45));
}
