use zoneweave::internal::{EntityIdExt, Epoch};
use zoneweave::{EntityId, PlayerId, ZoneId, codec};
use zoneweave_engine::Delivery;
use zoneweave_proto::{DirectoryWrite, Letter, Peer, mail};

use crate::zone::residents::Residents;
use crate::zone::tests::{ANN, Bench, EAST, WEST, letter};
use crate::{Count, MS};

/// A zone with a letter for Ann in its outbox, and the zone that has her.
fn sender_and_receiver() -> (Bench, Bench) {
    let (mut west, mut east) = (Bench::new(WEST), Bench::new(EAST));
    east.add_player(ANN, &mut Residents::default());
    west.hear_from(EAST);
    let gift = mail::Kind::Letter(letter(ANN.into(), PlayerId(8).into(), 5));
    west.mail.send(EAST, gift, &west.cx, west.persistence.journal_mut());
    (west, east)
}

fn receive(bench: &mut Bench, message: &Peer) {
    let (from, mut deps) = (ZoneId(message.from), bench.deps());
    deps.mail.channels_mut().handle(from, message.mail.clone(), message.mail_ack, deps.journal);
    let (mail, deps) = deps.mail_and_deps();
    assert!(mail.next_arrival(from, deps).is_none());
    mail.check_invariants();
}

#[test]
fn mail_leaves_after_its_commit_is_applied_once_and_is_acknowledged_after_the_receivers_commit() {
    let (mut west, mut east) = sender_and_receiver();
    assert_eq!(west.messages(), []);
    west.commit();
    let message = west.messages().remove(0);

    receive(&mut east, &message);
    receive(&mut east, &message);
    assert_eq!((east.total(ANN), east.messages()), (5, vec![]));

    east.commit();
    assert!(!west.mail.is_idle());
    receive(&mut west, &east.messages()[0]);
    assert!(west.mail.is_idle() && east.mail.is_idle());
}

#[test]
fn a_pending_directory_write_holds_the_acknowledgement_back() {
    let (mut west, mut east) = sender_and_receiver();
    west.commit();
    receive(&mut east, &west.messages()[0]);
    let write = DirectoryWrite { from: WEST.0, number: 1, player: ANN.0, moves: 1 };
    east.mail.write_directory(write, east.persistence.journal_mut());
    east.commit();
    assert_eq!(east.messages(), []);

    east.mail.directory_mut().handle_answer(
        WEST,
        1,
        true,
        &east.cx,
        east.persistence.journal_mut(),
    );
    assert_eq!(east.messages()[0].mail_ack, 1);
}

#[test]
fn a_letter_that_finds_nobody_goes_back_and_is_kept_if_its_sender_is_gone_too() {
    let (mut bench, gone) =
        (Bench::new(WEST), |counter| EntityId::from_parts(WEST, Epoch(1), counter));
    bench.deps().router().receive(letter(gone(1), ANN.into(), 5));
    assert!(matches!(bench.mail.waiting().letters(), [back] if back.returned));
    assert!(bench.mail.waiting().awaits(ANN));

    bench.deps().router().receive(letter(gone(1), gone(2), 5));
    assert_eq!(bench.cx.counts.get(Count::DeadLetter), 1);
}

#[test]
fn a_call_starts_after_its_commit_and_is_retried_after_a_pause() {
    let mut bench = Bench::new(WEST);
    let start = |bench: &mut Bench| {
        bench.mail.check_invariants();
        let confirmed = bench.persistence.journal().confirmed();
        bench.mail.calls_mut().start_next(confirmed, bench.cx.now_us()).map(|(id, _)| id)
    };
    bench
        .deps()
        .router()
        .dispatch(vec![(Delivery::Call, letter(ANN.into(), ANN.into(), 1))], vec![]);
    assert_eq!(start(&mut bench), None);
    bench.commit();
    let id = start(&mut bench).unwrap();

    bench.mail.calls_mut().end_attempt(id, None, &mut bench.cx);
    assert_eq!(start(&mut bench), None);
    bench.cx.advance_to(bench.cx.now_us() + 250 * MS);
    assert_eq!(start(&mut bench), Some(id));
}

#[test]
fn a_waiting_letter_that_this_build_cannot_read_becomes_a_dead_letter() {
    let (mut bench, bob) = (Bench::new(WEST), PlayerId(8));
    let mut residents = Residents::default();
    bench.add_player(ANN, &mut residents);
    bench.add_player(bob, &mut residents);
    let of_another_type = codec::to_save(&"five".to_owned()).into();
    let gift = Letter { mail: of_another_type, ..letter(ANN.into(), bob.into(), 0) };
    bench.deps().router().receive(gift);
    bench.deps().router().retry_waiting();
    assert_eq!(bench.mail.waiting().letters(), []);
    assert_eq!(bench.cx.counts.get(Count::DeadLetter), 1);
}
