use zoneweave::{Name, codec};
use zoneweave_proto::admin_request::Kind;
use zoneweave_proto::refusal::Cause;
use zoneweave_proto::{AdminRequest, IdempotencyRecord, KeyedCommand, outcome};

use super::{Admin, idempotency, named_keys};
use crate::zone::output::ZoneOutput;
use crate::zone::residents::{ResidentTable, Residents};
use crate::zone::tests::{ANN, Bench, WEST};
use crate::{ATTEMPT_MS, MS, SECOND, records};

fn grant(amount: u32) -> AdminRequest {
    let command = KeyedCommand { key: "purchase".into(), command: codec::to_save(&amount).into() };
    AdminRequest {
        zone: WEST.0,
        entity: records::id_to_proto(ANN.into()),
        name: None,
        kind: Some(Kind::Command(command)),
    }
}

fn answers(admin: &mut Admin, bench: &mut Bench) -> Vec<outcome::Kind> {
    admin.send_confirmed(bench.persistence.journal().confirmed(), &mut bench.cx);
    admin.check_invariants(bench.persistence.journal());
    let outcome = |output| match output {
        ZoneOutput::Outcome(_, outcome) => outcome.kind,
        _ => None,
    };
    bench.outputs().into_iter().filter_map(outcome).collect()
}

#[test]
fn a_key_runs_one_command_once_and_is_answered_after_the_commit() {
    let (mut bench, mut residents, mut admin) =
        (Bench::new(WEST), Residents::default(), Admin::default());
    bench.add_player(ANN, &mut residents);
    for (id, amount) in [(1, 5), (2, 5), (3, 6)] {
        admin.handle_request(id, grant(amount), &mut bench.cx);
    }
    admin.run(&mut Default::default(), &mut residents, &mut bench.deps());
    assert_eq!((bench.total(ANN), answers(&mut admin, &mut bench)), (5, vec![]));

    bench.commit();
    use outcome::Kind::{Done, Refused};
    let [Done(first), Done(repeat), Refused(reuse)] = &answers(&mut admin, &mut bench)[..] else {
        panic!("the third request alone should be refused");
    };
    assert_eq!((first.repeated, repeat.repeated, reuse.cause()), (false, true, Cause::KeyReused));
    assert!(first.saved == repeat.saved && admin.is_idle());
}

#[test]
fn a_request_waits_for_its_player_until_the_console_has_given_up() {
    let (mut bench, mut residents, mut admin) =
        (Bench::new(WEST), Residents::default(), Admin::default());
    admin.handle_request(1, grant(5), &mut bench.cx);
    admin.run(&mut Default::default(), &mut residents, &mut bench.deps());
    assert!(admin.awaits(ANN, true) && !admin.awaits(ANN, false));

    bench.cx.advance_to(bench.cx.now_us() + ATTEMPT_MS * MS);
    admin.run(&mut Default::default(), &mut residents, &mut bench.deps());
    assert_eq!(answers(&mut admin, &mut bench), [outcome::Kind::Later(true)]);
}

#[test]
fn a_deferred_reply_is_not_given_until_it_has_come_and_an_empty_one_was_too_large() {
    let waiting = IdempotencyRecord { reply_ticket: 5, ..IdempotencyRecord::default() };
    assert!(idempotency::result_of(&waiting, true).unwrap().deferred);
    let answered = IdempotencyRecord { reply_ticket: 0, ..waiting };
    assert_eq!(idempotency::result_of(&answered, true).unwrap_err().cause(), Cause::ReplyLost);
}

#[test]
fn a_named_entity_that_awaits_too_many_replies_gives_up_only_the_old_ones() {
    let (id, mut table) = (Name::new("guild", "a").id(), ResidentTable::default());
    let made_at = |made_us| IdempotencyRecord { made_us, reply_ticket: 5, ..Default::default() };
    table.idempotency_records(id, 0).extend((0..1024).map(|n| made_at(n / 1000 * SECOND)));
    let refused = named_keys::make_room(id, &mut table, 29 * SECOND).unwrap_err();
    assert_eq!(refused.cause(), Cause::TooManyKeys);
    assert_eq!(named_keys::make_room(id, &mut table, 30 * SECOND), Ok(()));
    assert_eq!(table.idempotency_records(id, 0).len(), 24);
}
