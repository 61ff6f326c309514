//! An operator delivers and drops dead letters.

use zoneweave::EntityId;
use zoneweave::internal::{EntityIdExt, Epoch};
use zoneweave_cluster::records;
use zoneweave_proto::admin_request::Kind;
use zoneweave_proto::refusal::Cause;
use zoneweave_proto::{DeadLetter, DeadLetterAction, record};
use zoneweave_sim::internals::*;
use zoneweave_store::{Request, Response};
use zoneweave_testkit::ClientId;

use super::puppet::*;

/// An entity in the western zone does something, and despawns. Returns its id.
fn last_words(stage: &mut Stage, client: ClientId, act: Act) -> EntityId {
    let habit = vec![Act::All(vec![act, Act::Despawn])];
    let id = stage.command(client, &Act::Launch(100, 0, habit)).unwrap();
    stage.run(secs(2));
    id
}

fn dead(stage: &mut Stage) -> Vec<DeadLetter> {
    let Ok(Response::Cold(cold)) = stage.ask_store(Request::ScanCold(WEST)) else { panic!() };
    let dead = |(_, bytes)| match records::decode(&bytes) {
        Ok(record::Kind::DeadLetter(dead)) => Some(dead),
        _ => None,
    };
    cold.into_iter().filter_map(dead).collect()
}

/// The admin request that delivers or drops the only dead letter.
fn dead_letter_request(stage: &mut Stage, to: Option<EntityId>) -> Kind {
    let [DeadLetter { epoch, index, .. }] = dead(stage)[..] else { panic!("{:?}", dead(stage)) };
    Kind::DeadLetter(DeadLetterAction { epoch, index, to: to.and_then(records::id_to_proto) })
}

#[test]
fn the_answer_to_a_call_whose_caller_despawned_can_be_given_to_an_offline_player() {
    let mut stage = Stage::new(two_zones());
    stage.serve_with(|_, request| (ms(300), Some(request)));
    let (client, target) = (join(&mut stage, 1, 100), join(&mut stage, 2, 400));
    rest(&mut stage, target);
    last_words(&mut stage, client, Act::Call(7));
    let request = dead_letter_request(&mut stage, Some(player(2)));
    operate(&mut stage, WEST, None, request).unwrap();
    stage.run(secs(1));
    assert_eq!((notes(&mut stage, player(2)), dead(&mut stage)), (vec![7], vec![]));
    assert_eq!(stored(&mut stage, player(2)).last_mail, Some((player(2), false)));
}

#[test]
fn a_dead_letter_is_delivered_once_whatever_is_repeated_and_whenever_its_node_dies() {
    let mut stage = Stage::new(two_zones());
    let client = join(&mut stage, 1, 100);
    for round in 0..10 {
        // Its addressee logs in only afterwards.
        let number = 10 + u64::from(round);
        let sender = last_words(&mut stage, client, send(player(number), Act::Note(round)));
        let addressee = join(&mut stage, number, if round % 2 == 0 { 100 } else { 400 });
        let request = dead_letter_request(&mut stage, Some(player(number)));
        let calls = [(); 3].map(|()| stage.admin(WEST, None, request.clone()));
        stage.run(ms((round * 15).into()));
        if round < 8 {
            crash(&mut stage, WEST);
        }
        stage.run(secs(6));
        let done = calls.iter().filter(|call| stage.admin_result(**call).unwrap().is_ok()).count();
        assert!(done == 1 || (done == 0 && round < 8), "round {round}");
        let diary = stored(&mut stage, player(number));
        assert_eq!((diary.notes.len(), diary.last_mail), (1, Some((sender, false))));
        assert_eq!(dead(&mut stage), []);
        rest(&mut stage, addressee);
    }
}

#[test]
fn a_dropped_letter_is_gone() {
    let mut stage = Stage::new(two_zones());
    let client = join(&mut stage, 1, 100);
    last_words(&mut stage, client, send(player(9), Act::Note(1)));
    let (drop, deliver) =
        (dead_letter_request(&mut stage, None), dead_letter_request(&mut stage, Some(player(1))));
    operate(&mut stage, WEST, None, drop).unwrap();
    assert_eq!(operate(&mut stage, WEST, None, deliver).unwrap_err().cause(), Cause::NotFound);
    assert_eq!((notes(&mut stage, player(1)), dead(&mut stage)), (vec![], vec![]));
}

#[test]
fn a_recipient_that_is_not_a_player_is_found_by_its_forwarding_addresses() {
    let mut stage = Stage::new(two_zones());
    let client = join(&mut stage, 1, 100);
    let chest = stage.command(client, &Act::Spawn(400, Look::default())).unwrap();
    last_words(&mut stage, client, send(player(9), Act::Note(1)));
    let nobody = EntityId::from_parts(WEST, Epoch(9), 9);
    let found = [chest, nobody].map(|id| {
        operate(&mut stage, WEST, Some(id), Kind::Locate(true)).err().map(|why| why.cause())
    });
    assert_eq!(found, [None, Some(Cause::NoEntity)]);
    let request = dead_letter_request(&mut stage, Some(chest));
    operate(&mut stage, WEST, None, request).unwrap();
    stage.run(secs(1));
    assert_eq!(notes(&mut stage, chest), [1]);
}
