use bytes::Bytes;
use zoneweave_proto::record::Kind;
use zoneweave_proto::{Birth, down};
use zoneweave_store::Response;
use zoneweave_wire::DisconnectReason;

use super::{finish_loads, start_loads};
use crate::records;
use crate::zone::admin::Admin;
use crate::zone::residents::Residents;
use crate::zone::tests::{ANN, Bench, WEST, letter};
use crate::zone::world::AnyWorld;

/// Has the store answer a load of Ann, and says whether she is here for one tick alone.
fn load(bench: &mut Bench, residents: &mut Residents, offline: Option<Bytes>, born: bool) -> bool {
    start_loads(&Admin::default(), residents, &mut bench.deps());
    assert_eq!(bench.requests().len(), 1);
    let found = vec![offline, None, born.then(|| records::encode(Kind::Born(ANN.0)))];
    residents.loader_mut().handle_answer(ANN, Ok(Response::Records(found)), bench.cx.now_us());
    finish_loads(&mut Admin::default(), residents, &mut bench.deps()) == [ANN]
}

fn offline_record(kicked: u64) -> Option<Bytes> {
    let (mut bench, mut residents) = (Bench::new(WEST), Residents::default());
    bench.add_player(ANN, &mut residents);
    let mut record = residents.release(ANN.into(), false, &mut bench.deps())?;
    record.kicked = kicked;
    Some(records::encode(Kind::Resting(record)))
}

#[test]
fn a_first_login_makes_an_entity_unless_the_player_was_born_here_already() {
    for born in [false, true] {
        let (mut bench, mut residents) = (Bench::new(WEST), Residents::default());
        let mut up = bench.attach_message(ANN, 1, 1);
        up.attach.as_mut().unwrap().birth = Some(Birth::default());
        bench.sessions.attach(0, &up, &mut bench.cx);

        assert!(!load(&mut bench, &mut residents, None, born));
        assert_eq!(bench.world.is_visible(ANN.into()), !born);
        assert_eq!(bench.downs(), Vec::from_iter(born.then_some((1, down::Kind::NotHere(true)))));
    }
}

#[test]
fn a_letter_wakes_an_offline_player_for_one_tick_and_out_of_sight() {
    let (mut bench, mut residents) = (Bench::new(WEST), Residents::default());
    bench.deps().router().receive(letter(ANN.into(), ANN.into(), 2));
    assert!(load(&mut bench, &mut residents, offline_record(0), true));
    bench.deps().router().retry_waiting();
    assert_eq!((bench.total(ANN), bench.world.is_visible(ANN.into())), (2, false));
}

#[test]
fn a_kicked_login_cannot_resume() {
    let (mut bench, mut residents) = (Bench::new(WEST), Residents::default());
    bench.attach(ANN, 2, 1);
    load(&mut bench, &mut residents, offline_record(1), true);
    assert_eq!(bench.downs(), [(2, down::Kind::Refused(DisconnectReason::Kicked.code()))]);
}
