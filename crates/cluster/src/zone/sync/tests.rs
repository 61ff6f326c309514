use zoneweave::Mode;
use zoneweave_proto::{down, outcome};

use super::{ClientSync, SyncDeps, TickReport};
use crate::zone::residents::Residents;
use crate::zone::sessions::InputBuffers;
use crate::zone::tests::{ANN, Bench, Tally, WEST};

/// A zone with one player, and the parts that send her frames.
struct OnePlayer {
    bench: Bench,
    residents: Residents,
    inputs: InputBuffers<Tally>,
    sync: ClientSync<Tally>,
}

impl OnePlayer {
    fn new(mode: Mode) -> OnePlayer {
        let (mut bench, mut residents) = (Bench::new(WEST), Residents::default());
        bench.add_player(ANN, &mut residents);
        OnePlayer {
            sync: ClientSync::new(mode, &bench.cx),
            inputs: InputBuffers::new(),
            bench,
            residents,
        }
    }

    fn log_in(&mut self, login: u64) {
        self.bench.attach(ANN, login, login);
        self.inputs.open_queue(self.bench.sessions.get(ANN).unwrap());
    }

    /// Gives the sessions that were sent frames, and how many players could not be served.
    fn tick(&mut self, has_secrets: bool) -> (Vec<u64>, usize) {
        self.bench.finish_tick();
        let Bench { cx, world, sessions, .. } = &mut self.bench;
        self.sync.take_tick_log(world, cx.now_us());
        let (inputs, table) = (&mut self.inputs, self.residents.table_mut());
        let report = TickReport { events: &mut [], first_own: 0, thin: false, has_secrets };
        let unserved =
            self.sync.publish(report, &mut SyncDeps { cx, world, sessions, inputs, table });
        self.sync.check_invariants(sessions, table);
        self.bench.begin_next_tick();
        let frames =
            self.bench.downs().into_iter().filter(|(_, kind)| matches!(kind, down::Kind::Frame(_)));
        (frames.map(|(session, _)| session).collect(), unserved.len())
    }
}

#[test]
fn in_every_mode_a_new_login_gets_a_view_in_place_of_the_last_ones() {
    for mode in [Mode::State, Mode::Rollback, Mode::Lockstep] {
        let mut zone = OnePlayer::new(mode);
        assert_eq!(zone.tick(false), (vec![], 0));
        for login in [1, 2] {
            zone.log_in(login);
            assert_eq!(zone.tick(false), (vec![login], 0));
            assert_eq!(zone.bench.sessions.open_views(), 1);
        }
    }
}

#[test]
fn a_world_with_secrets_is_sent_whole_to_nobody() {
    let mut zone = OnePlayer::new(Mode::Lockstep);
    zone.log_in(1);
    assert_eq!(zone.tick(true), (vec![], 1));
}

#[test]
fn a_recording_begins_with_the_next_tick_and_can_be_fetched_twice() {
    let mut zone = OnePlayer::new(Mode::State);
    let stop = |zone: &mut OnePlayer| zone.sync.recorder_mut().stop(&zone.bench.cx);
    assert!(matches!(stop(&mut zone), outcome::Kind::Refused(_)) && zone.sync.is_idle());
    zone.sync.recorder_mut().start(&zone.bench.cx);
    assert_eq!(stop(&mut zone), outcome::Kind::Later(true));

    zone.tick(false);
    let file = stop(&mut zone);
    assert!(matches!(&file, outcome::Kind::Done(done) if !done.saved.is_empty()));
    assert_eq!((stop(&mut zone), zone.sync.is_idle()), (file, false));
}
