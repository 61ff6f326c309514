use zoneweave::{PlayerId, Tick, codec};
use zoneweave_proto::{Command, CommandCursor, Input, Up, down};
use zoneweave_wire::DisconnectReason;

use super::{Attachment, InputBuffers, InputState, Sessions, refusal};
use crate::zone::residents::Residents;
use crate::zone::tests::{ANN, Bench, Tally, WEST};

#[test]
fn a_higher_session_takes_over_and_a_lower_one_is_told_why() {
    let mut bench = Bench::new(WEST);
    let attempts = [(1, 1), (1, 1), (2, 1), (3, 3), (2, 1)];
    let outcomes = attempts.map(|(session, login)| bench.attach(ANN, session, login));

    use Attachment::{New, Repeated, Resumed};
    assert_eq!(outcomes, [Some(New), Some(Repeated), Some(Resumed), Some(New), None]);
    let (moved, replaced) = (refusal(DisconnectReason::Moved), refusal(DisconnectReason::Replaced));
    assert_eq!(bench.downs(), [(1, moved), (2, replaced.clone()), (2, replaced)]);
    bench.sessions.check_invariants();
}

#[test]
fn a_full_zone_sends_a_login_back_to_its_queue() {
    let mut bench = Bench::new(WEST);
    bench.cx.tuning.zone_players = 1;
    bench.sessions = Sessions::new(&bench.cx);
    bench.attach(ANN, 1, 1);
    assert!(!bench.sessions.turn_away_if_full(ANN, None, 0, &mut bench.cx));
    assert!(bench.sessions.turn_away_if_full(ANN, None, 1, &mut bench.cx));
    assert_eq!(bench.downs(), [(1, down::Kind::NoRoom(false))]);
    assert!(bench.sessions.is_idle());
}

fn attach_with_input(
    bench: &mut Bench,
    buffers: &mut InputBuffers<Tally>,
    player: PlayerId,
    tick: u64,
) {
    bench.attach(player, 1, 1);
    let session = bench.sessions.get_mut(player).unwrap();
    buffers.open_queue(session);
    let input = Input { tick, body: codec::to_wire(&9u8).into(), ..Input::default() };
    let up = Up { player: player.0, inputs: vec![input], ..Up::default() };
    buffers.receive(&up, session, &bench.world, &mut bench.cx);
}

#[test]
fn a_missing_input_is_held_for_six_ticks_even_across_a_handoff() {
    let (mut bench, mut buffers) = (Bench::new(WEST), InputBuffers::new());
    attach_with_input(&mut bench, &mut buffers, ANN, 31);
    let (mut state, session) = (InputState::new(0, Tick(30), None), bench.sessions.get(ANN));
    let here =
        [31, 32, 33].map(|tick| buffers.choose(&Tally, Tick(tick), &mut state, session).input);

    let mut state = InputState::new(3, Tick(33), Some(&buffers.continuity(&mut state)));
    let mut buffers = InputBuffers::new();
    let there =
        [34, 35, 36, 37, 38].map(|tick| buffers.choose(&Tally, Tick(tick), &mut state, None).input);
    assert_eq!((here, there), ([9, 9, 9], [9, 9, 9, 9, 0]));
}

#[test]
fn a_new_session_gets_none_of_the_inputs_of_the_last_user_of_its_queue() {
    let (mut bench, mut buffers) = (Bench::new(WEST), InputBuffers::new());
    attach_with_input(&mut bench, &mut buffers, PlayerId(8), 31);
    bench.sessions.detach(PlayerId(8), None, &mut bench.cx);
    attach_with_input(&mut bench, &mut buffers, ANN, 32);
    let (mut state, session) = (InputState::new(0, Tick(30), None), bench.sessions.get(ANN));
    assert_eq!(
        [31, 32].map(|tick| buffers.choose(&Tally, Tick(tick), &mut state, session).input),
        [0, 9]
    );
}

#[test]
fn a_repeated_command_runs_once_and_is_answered_after_its_commit() {
    let (mut bench, mut cursor) = (Bench::new(WEST), CommandCursor::default());
    bench.add_player(ANN, &mut Residents::default());
    bench.attach(ANN, 1, 1);
    for _ in 0..2 {
        let Bench { sessions, world, persistence, cx, .. } = &mut bench;
        let queue = sessions.get_mut(ANN).unwrap().commands_mut();
        queue.extend(vec![Command { number: 1, confirmed: 0, body: codec::to_wire(&4u32).into() }]);
        queue.run(ANN.into(), &mut cursor, false, world, persistence.journal_mut(), cx).unwrap();
    }
    let replies = |bench: &mut Bench| {
        bench
            .sessions
            .send_confirmed_replies(bench.persistence.journal().confirmed(), &mut bench.cx);
        bench.downs().len()
    };
    assert_eq!((bench.total(ANN), replies(&mut bench)), (4, 0));
    bench.commit();
    assert_eq!(replies(&mut bench), 1);
}
