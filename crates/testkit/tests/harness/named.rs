//! Named entities, deferred replies and presence in the harness.

use std::time::Duration;

use zoneweave::{LimitError, Name};
use zoneweave_client::CommandFailure;
use zoneweave_testkit::Letter;

use crate::game::{Act, Entry, ask, club, post, send};
use crate::parts::{diary, start};

#[test]
fn mail_to_a_name_makes_its_entity_and_is_listed_with_its_id() {
    let (mut harness, ada, _) = start();
    let (chess, go) = (club("chess"), club("go"));
    let told = Act::TellNamed(go.clone(), Act::Emit(2).into());
    harness.command(ada, Act::All(vec![post(&chess, Act::Emit(1)), told])).unwrap();
    let letter = |to: &Name, mail| Letter { from: ada, to: to.id(), mail };
    assert_eq!(harness.outcome().sent, [letter(&chess, Act::Emit(1))]);
    assert_eq!(harness.outcome().told, [letter(&go, Act::Emit(2))]);
    assert!(harness.named_entities().is_empty());
    harness.run_ticks(1);
    assert_eq!(harness.outcome().emitted, [(chess.id(), 1), (go.id(), 2)]);
    assert_eq!(harness.entity(chess.id()).name(), Some(&chess));
    assert_eq!((harness.named_entities().len(), harness.entities().len()), (2, 2));
}

#[test]
fn a_named_entity_is_set_up_and_run_by_the_same_methods_as_any_other() {
    let (mut harness, ada, _) = start();
    let chess = harness.create_named(&club("chess"));
    harness.edit(chess, |me| me.private_mut().push(Entry::Left));
    assert_eq!(harness.create_named(&club("chess")), chess);
    harness.deliver(Letter { from: ada, to: chess, mail: Act::Timer(9000, Act::Spawn.into()) });
    harness.fire_timer(chess);
    assert_eq!(harness.entity(harness.outcome().spawned[0]).public(), "child");
    harness.wake(chess);
    assert_eq!(harness.backend_command(chess, Act::Near(40_000)), Ok(vec![]));
    let expected = [Entry::Left, Entry::Mail(ada), Entry::Mail(chess), Entry::Woke, Entry::Backend];
    assert_eq!(diary(&harness, chess), expected);
}

#[test]
fn a_command_runs_until_its_deferred_reply_and_lists_all_that_happened_meanwhile() {
    let (mut harness, ada, rock) = start();
    let (chess, before) = (club("chess"), harness.tick());
    let act = Act::All(vec![Act::Emit(7), Act::Count]);
    assert_eq!(harness.command(ada, ask(&chess, act)), Ok(vec![1]));
    assert_eq!(harness.tick(), before + 3);
    assert_eq!(harness.outcome().sent.len(), 1);
    assert_eq!(harness.outcome().emitted, [(chess.id(), 7)]);
    assert_eq!(harness.backend_command(rock, ask(&chess, Act::Count)), Ok(vec![2]));
    assert_eq!(harness.command(ada, ask(&chess, Act::ReplyTooMuch)), Err(LimitError::TooLarge));
}

#[test]
fn replies_keep_their_order_and_one_that_is_late_fails_after_30_s() {
    let (mut harness, ada, _) = start();
    let bo = harness.join(2, "");
    harness.start_command(ada, Act::AnswerIn(31_000));
    harness.start_command(ada, Act::Count);
    assert_eq!(harness.outcome().replies, []);
    harness.start_command(bo, Act::NestTooDeep);
    assert_eq!(harness.outcome().replies, [(bo, Err(CommandFailure::Undone))]);
    harness.run(Duration::from_secs(29));
    assert_eq!(harness.outcome().replies, []);
    harness.run(Duration::from_secs(3));
    let expected = [(ada, Err(CommandFailure::Unanswered)), (ada, Ok(vec![2]))];
    assert_eq!(harness.outcome().replies, expected);
}

#[test]
fn a_query_and_a_subscription_are_the_entitys_to_refuse() {
    let (mut harness, ada, _) = start();
    let (chess, bo) = (club("chess"), harness.join(2, ""));
    assert_eq!(harness.query(ada, &chess, Act::Count), None);
    assert!(!harness.may_subscribe(ada, &chess) && harness.get(chess.id()).is_none());
    harness.command(ada, ask(&chess, Act::Nothing)).unwrap();
    assert_eq!([ada, bo].map(|player| harness.may_subscribe(player, &chess)), [true, false]);
    assert_eq!(harness.query(bo, &chess, Act::Count), None);
    assert_eq!(harness.query(ada, &chess, Act::Count), Some(vec![1]));
    assert_eq!(harness.outcome().emitted, [(chess.id(), 1)]);
}

#[test]
fn a_transient_named_entity_ends_when_it_has_been_idle_for_10_s() {
    let (mut harness, ada, _) = start();
    let party = harness.create_named(&club("transient"));
    harness.run(Duration::from_secs(9));
    harness.command(ada, send(party, Act::Nothing)).unwrap();
    harness.run(Duration::from_secs(9));
    assert!(harness.get(party).is_some());
    harness.run(Duration::from_secs(2));
    assert_eq!(harness.outcome().despawned, [party]);
    assert!(harness.get(party).is_none());
}

#[test]
fn a_disconnected_player_lingers_and_a_new_login_gets_no_old_reply() {
    let (mut harness, ada, _) = start();
    harness.start_command(ada, Act::AnswerIn(200));
    harness.disconnect(ada);
    assert_eq!(harness.entities().len(), 2);
    harness.join(1, "");
    harness.run(Duration::from_secs(1));
    assert_eq!(harness.outcome().replies, []);
    harness.disconnect(ada);
    harness.leave(ada);
    use Entry::{Connected, Disconnected, Joined, Left, Mail};
    let expected = [Joined, Connected, Disconnected, Connected, Mail(ada), Disconnected, Left];
    assert_eq!(diary(&harness, ada), expected);
}

#[test]
#[should_panic(expected = "a deferred reply did not come within 30 s")]
fn a_command_that_is_never_answered_fails_the_test() {
    let (mut harness, ada, _) = start();
    _ = harness.command(ada, ask(&club("refused"), Act::Count));
}
