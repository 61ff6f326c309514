//! Each method of the harness runs its hook, and the outcome lists what that did.

use std::time::Duration;

use zoneweave::{EntityId, LimitError, Login, PlayerId, Spawn};
use zoneweave_testkit::{Harness, Letter, Plan};

use crate::game::{Act, Diary, Entry, at, player, send, tell};

/// An empty world with one player and one rock.
pub fn start() -> (Harness<Diary>, EntityId, EntityId) {
    let mut harness = Harness::empty(Plan::new().check_determinism());
    let (ada, rock) = (harness.join(1, ""), harness.spawn(Spawn::new(at(2000), "rock".into())));
    (harness, ada, rock)
}

pub fn diary(harness: &Harness<Diary>, id: EntityId) -> &[Entry] {
    harness.entity(id).private()
}

#[test]
fn every_zone_is_populated_and_hooks_run_all_over_the_map() {
    let plan = Plan::new().zones(3, 1).zone_size(100).tick_rate(20).seed(5);
    assert!(Harness::<Diary>::empty(plan.clone()).entities().is_empty());
    let mut harness = Harness::<Diary>::new(plan);
    assert_eq!((harness.world().seed(), harness.world().tick_rate_hz()), (5, 20));
    let rocks = harness.entities();
    assert_eq!(
        Vec::from_iter(rocks.iter().map(|rock| rock.body().pos.x)),
        [50_000, 150_000, 250_000]
    );
    let far = rocks[2].id();
    harness.wake(far);
    assert_eq!(diary(&harness, far), [Entry::Woke]);
}

#[test]
fn a_login_reaches_create_and_then_joined_runs() {
    let mut harness = Harness::<Diary>::empty(Plan::new());
    let ada = harness.join_as(&Login::new(PlayerId(7), "Ada", "4000"));
    let entity = harness.entity(ada);
    assert_eq!((ada, entity.public().as_str(), entity.body().pos), (player(7), "Ada", at(4000)));
    assert_eq!(diary(&harness, ada), [Entry::Joined, Entry::Connected]);
}

#[test]
fn the_outcome_lists_all_that_a_hook_asked_for_until_the_next_call() {
    let (mut harness, ada, rock) = start();
    let acts = vec![
        send(player(9), Act::Nothing),
        send(rock, Act::Despawn),
        tell(rock, Act::Emit(9)),
        Act::Call(Act::TimeOfDay.into()),
        Act::Emit(1),
        Act::Notify(2),
        Act::Broadcast(3),
        Act::Spawn,
        Act::Near(5000),
    ];
    assert_eq!(harness.command(ada, Act::All(acts)), Ok(vec![2000]));
    let (outcome, letter) = (harness.outcome(), |to, mail| Letter { from: ada, to, mail });
    assert_eq!(outcome.sent, [letter(player(9), Act::Nothing), letter(rock, Act::Despawn)]);
    assert_eq!(outcome.told, [letter(rock, Act::Emit(9))]);
    assert_eq!(outcome.calls, [(ada, Act::TimeOfDay)]);
    assert_eq!(outcome.emitted, [(ada, 1)]);
    assert_eq!(outcome.notified, [(ada, 2)]);
    assert_eq!(outcome.broadcast, [(ada, 3)]);
    assert_eq!(
        Vec::from_iter(outcome.spawned.iter().map(|id| harness.entity(*id).public())),
        ["child"]
    );

    harness.run_ticks(3);
    let outcome = harness.outcome();
    assert!(outcome.sent.is_empty() && outcome.emitted.is_empty() && outcome.spawned.is_empty());
    assert_eq!(outcome.despawned, [rock]);
    assert!(harness.get(rock).is_none());
    assert_eq!(diary(&harness, ada), [Entry::Joined, Entry::Connected, Entry::Returned(player(9))]);
}

#[test]
fn an_edit_is_seen_by_the_next_hook_of_another_entity() {
    let (mut harness, ada, rock) = start();
    harness.edit(rock, |rock| rock.body_mut().teleport(at(30_000)));
    assert_eq!(harness.command(ada, Act::Near(40_000)), Ok(vec![30_000]));
}

#[test]
fn an_input_lasts_one_tick_and_an_invalid_one_runs_none() {
    let (mut harness, ada, _) = start();
    let (bo, before) = (harness.join(2, ""), harness.tick());
    assert!(!harness.input(ada, -1));
    assert_eq!(harness.tick(), before);
    assert!(harness.input(ada, 50));
    assert_eq!((harness.tick(), harness.entity(ada).body().vel.x), (before + 1, 50));
    harness.run_ticks(1);
    assert_eq!(harness.entity(ada).body().vel.x, 0);
    assert_eq!([ada, bo].map(|id| harness.entity(id).body().pos), [at(1050), at(1000)]);
    assert_eq!(diary(&harness, ada), [Entry::Joined, Entry::Connected, Entry::Acted(50)]);
}

#[test]
fn a_letter_runs_mail_and_is_dead_if_neither_end_exists() {
    let (mut harness, _, rock) = start();
    harness.deliver(Letter { from: player(8), to: rock, mail: Act::Emit(4) });
    assert_eq!(harness.outcome().emitted, [(rock, 4)]);
    assert_eq!(diary(&harness, rock), [Entry::Mail(player(8))]);
    let lost = Letter { from: player(8), to: player(9), mail: Act::Spawn };
    harness.deliver(lost.clone());
    assert_eq!(harness.outcome().dead_letters, [lost]);
}

#[test]
fn a_wake_and_a_timer_fire_at_once_when_asked_and_otherwise_on_time() {
    let (mut harness, ada, _) = start();
    let timer = |millis, event| Act::Timer(millis, Act::Emit(event).into());
    harness.command(ada, Act::All(vec![timer(2000, 2), timer(1000, 1), Act::WakeIn(20)])).unwrap();
    harness.fire_timer(ada);
    assert_eq!(harness.outcome().emitted, [(ada, 1)]);
    harness.wake(ada);
    assert_eq!(
        diary(&harness, ada),
        [Entry::Joined, Entry::Connected, Entry::Mail(ada), Entry::Woke]
    );
    harness.run(Duration::from_millis(1900));
    assert_eq!((harness.outcome().emitted.len(), diary(&harness, ada).len()), (0, 4));
    harness.run_ticks(1);
    assert_eq!(harness.outcome().emitted, [(ada, 2)]);
}

#[test]
fn an_undone_hook_is_listed_and_leaves_nothing() {
    let (mut harness, ada, rock) = start();
    let doomed =
        Act::All(vec![Act::Emit(1), Act::Spawn, send(rock, Act::Nothing), Act::NestTooDeep]);
    assert_eq!(harness.backend_command(ada, doomed), Err(LimitError::TooDeep));
    let outcome = harness.outcome();
    assert_eq!(outcome.undone, [(ada, LimitError::TooDeep)]);
    assert!(outcome.emitted.is_empty() && outcome.spawned.is_empty() && outcome.sent.is_empty());
    assert_eq!(diary(&harness, ada), [Entry::Joined, Entry::Connected]);

    harness.command(ada, send(rock, Act::NestTooDeep)).unwrap();
    harness.run_ticks(2);
    assert_eq!(harness.outcome().undone, [(rock, LimitError::TooDeep)]);
    assert_eq!(diary(&harness, ada), [Entry::Joined, Entry::Connected, Entry::Returned(rock)]);
}

#[test]
fn an_offline_player_is_unseen_and_gets_only_sent_mail_and_backend_commands() {
    let (mut harness, ada, _) = start();
    let bo = harness.join(2, "1500");
    harness.leave(bo);
    let acts = vec![send(bo, Act::Nothing), tell(bo, Act::Nothing), Act::Near(600)];
    assert_eq!(harness.command(ada, Act::All(acts)), Ok(vec![]));
    harness.backend_command(bo, Act::Nothing).unwrap();
    assert_eq!(harness.entities().len(), 2);
    harness.command(ada, send(bo, Act::Nothing)).unwrap();
    harness.join(2, "9000");
    assert_eq!(harness.command(ada, Act::Near(600)), Ok(vec![1500]));
    let mail = Entry::Mail(ada);
    let expected = [
        Entry::Disconnected,
        Entry::Left,
        mail.clone(),
        Entry::Backend,
        mail,
        Entry::Joined,
        Entry::Connected,
    ];
    assert_eq!(diary(&harness, bo)[2..], expected);
}

#[test]
#[should_panic(expected = "`command` for p1 is not deterministic")]
fn the_plan_can_have_determinism_checked() {
    let (mut harness, ada, _) = start();
    _ = harness.command(ada, Act::ReadOutsideState);
}

#[test]
#[should_panic(expected = "is not an online player")]
fn only_an_online_player_gives_commands() {
    let (mut harness, _, rock) = start();
    _ = harness.command(rock, Act::Nothing);
}

#[test]
#[should_panic(expected = "p1 has no timer")]
fn a_timer_that_was_not_set_cannot_be_fired() {
    let (mut harness, ada, _) = start();
    harness.fire_timer(ada);
}

#[test]
#[should_panic(expected = "a client can send 4096")]
fn a_command_that_is_too_large_for_a_client_is_refused() {
    let (mut harness, ada, _) = start();
    _ = harness.command(ada, Act::All(vec![Act::WakeIn(u64::MAX); 1000]));
}

#[test]
#[should_panic(expected = "a client cannot send this command")]
fn a_command_that_is_too_deep_for_a_client_is_refused() {
    let (mut harness, ada, _) = start();
    _ = harness.command(ada, (0..40).fold(Act::Nothing, |inner, _| Act::Call(inner.into())));
}
