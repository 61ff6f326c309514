//! A connector over a fallback, against a model of the network, in virtual time.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard};

use super::*;
use crate::Connector;

const FRAME_US: u64 = 20 * MS;

#[derive(Default)]
struct Network {
    now_us: u64,
    is_blocked: [bool; 2],
    /// QUIC's handshakes pass, and nothing after them.
    stalls_quic: bool,
    refusals: [Option<DisconnectReason>; 2],
    dials: [u64; 2],
    handshakes: [Vec<ConnectionHandle>; 2],
    open: [BTreeSet<ConnectionHandle>; 2],
}

struct Leg(Arc<Mutex<Network>>, usize);

impl Transport for Leg {
    fn dial(&mut self) -> ConnectionHandle {
        let network = &mut *self.0.lock().unwrap();
        network.dials[self.1] += 1;
        network.handshakes[self.1].push(network.dials[self.1]);
        network.dials[self.1]
    }
    fn gateways(&self) -> usize {
        1
    }
    fn receive(&mut self, events: &mut Vec<(ConnectionHandle, TransportEvent)>) {
        let (network, leg) = (&mut *self.0.lock().unwrap(), self.1);
        if network.is_blocked[leg] {
            return;
        }
        let heartbeat = |open: &_| (*open, TransportEvent::Datagram(Bytes::new()));
        events.extend(
            network.open[leg].iter().filter(|_| leg != QUIC || !network.stalls_quic).map(heartbeat),
        );
        for connection in network.handshakes[leg].drain(..) {
            let refusal = network.refusals[leg];
            network.open[leg].extend(refusal.is_none().then_some(connection));
            events
                .push((connection, refusal.map_or(TransportEvent::Opened, TransportEvent::Closed)));
        }
    }
    fn close(&mut self, connection: ConnectionHandle, _: DisconnectReason) {
        let network = &mut *self.0.lock().unwrap();
        network.handshakes[self.1].retain(|other| *other != connection);
        network.open[self.1].remove(&connection);
    }
    fn send_datagram(&mut self, _: ConnectionHandle, _: Bytes) {}
    fn send_message(&mut self, _: ConnectionHandle, _: Bytes) {}
    fn flush(&mut self) {}
    fn is_finished(&self) -> bool {
        let network = self.0.lock().unwrap();
        network.open[self.1].is_empty() && network.handshakes[self.1].is_empty()
    }
    fn bytes(&self) -> (u64, u64) {
        (0, 0)
    }
}

#[derive(Clone, Copy)]
enum Answer {
    Welcome,
    /// It is lost over QUIC, and a welcome over WebSocket.
    LostOverQuic,
    Queue,
    Refuse(DisconnectReason),
}

struct Player {
    network: Arc<Mutex<Network>>,
    transport: Fallback,
    connector: Connector,
    /// What the gateway says to a hello.
    answer: Answer,
}

impl Player {
    fn new(is_blocked: [bool; 2]) -> Player {
        let network = Arc::new(Mutex::new(Network { is_blocked, ..Network::default() }));
        let (leg, clock) = (|leg| Leg(network.clone(), leg), network.clone());
        let transport =
            Fallback::new(leg(QUIC), leg(WEBSOCKET), move || clock.lock().unwrap().now_us);
        Player { network, transport, connector: Connector::new(7), answer: Answer::Welcome }
    }

    fn network(&self) -> MutexGuard<'_, Network> {
        self.network.lock().unwrap()
    }

    /// Plays for so long, and gives the leg that is then in use.
    fn play(&mut self, millis: u64) -> Result<Option<usize>, DisconnectReason> {
        for _ in 0..millis * MS / FRAME_US {
            self.network().now_us += FRAME_US;
            let (now_us, mut events) = (self.network().now_us, Vec::new());
            let Player { transport, connector, answer, .. } = self;
            transport.receive(&mut events);
            for (handle, event) in events {
                match event {
                    TransportEvent::Opened => {
                        match (connector.handle_opened(now_us, handle, transport), *answer) {
                            (None, _) => {}
                            (_, Answer::LostOverQuic) if !transport.is_websocket(handle) => {}
                            (_, Answer::Welcome | Answer::LostOverQuic) => {
                                _ = connector.handle_welcome(now_us, handle, transport)
                            }
                            (_, Answer::Queue) => {
                                _ = connector.handle_queued(now_us, handle, 9, transport)
                            }
                            (_, Answer::Refuse(reason)) => {
                                transport.close(handle, reason);
                                connector.handle_closed(handle, reason, transport)?;
                            }
                        }
                    }
                    TransportEvent::Closed(reason) => {
                        connector.handle_closed(handle, reason, transport)?
                    }
                    _ if connector.handle_heard(now_us, handle) => connector.handle_snapshot(),
                    _ => {}
                }
            }
            connector.handle_time(now_us, FRAME_US, transport)?;
        }
        let current = self.connector.current();
        Ok(current.and_then(|current| self.transport.open_leg(current)).map(|(leg, _)| leg))
    }
}

#[test]
fn where_quic_works_no_websocket_is_dialed() {
    let mut player = Player::new([false, false]);
    assert_eq!(player.play(30_000), Ok(Some(QUIC)));
    assert_eq!(player.network().dials, [1, 0]);
}

#[test]
fn with_udp_blocked_a_login_takes_a_second_more_and_quic_is_probed_seldom() {
    let mut player = Player::new([true, false]);
    assert_eq!(player.play(1_100), Ok(Some(WEBSOCKET)));
    assert_eq!(player.play(300_000), Ok(Some(WEBSOCKET)));
    assert_eq!(player.network().dials, [8, 1]);
}

#[test]
fn a_player_changes_over_when_udp_is_blocked_in_play_and_back_when_it_is_not() {
    for blocked_ms in [2_100, 5_000, 20_000, 200_000] {
        let mut player = Player::new([false, false]);
        player.play(1_000).unwrap();
        player.network().is_blocked = [true, false];
        assert_eq!(player.play(blocked_ms), Ok(Some(WEBSOCKET)));
        player.network().is_blocked = [false, false];
        assert_eq!(player.play((2 * blocked_ms).min(61_000)), Ok(Some(QUIC)), "{blocked_ms}");
        assert_eq!(player.network().open.each_ref().map(BTreeSet::len), [1, 0]);
    }
}

#[test]
fn where_quic_opens_and_then_dies_a_player_stays_on_a_websocket_until_it_works() {
    for answer in [Answer::Welcome, Answer::LostOverQuic] {
        let mut player = Player::new([false, false]);
        (player.network().stalls_quic, player.answer) = (true, answer);
        assert_eq!(player.play(12_000), Ok(Some(WEBSOCKET)));
        let dials = player.network().dials;
        assert_eq!(player.play(280_000), Ok(Some(WEBSOCKET)));
        assert_eq!(player.network().dials, dials);
        assert_eq!(player.play(40_000), Ok(Some(WEBSOCKET)));
        (player.network().stalls_quic, player.answer) = (false, Answer::Welcome);
        assert_eq!(player.play(310_000), Ok(Some(QUIC)));
    }
}

#[test]
fn stalls_do_not_keep_a_player_from_quic_where_there_is_no_websocket() {
    let mut player = Player::new([false, false]);
    player.network().refusals[WEBSOCKET] = Some(DisconnectReason::Untrusted);
    (player.network().stalls_quic, player.answer) = (true, Answer::LostOverQuic);
    assert_eq!(player.play(11_000), Ok(None));
    assert_eq!(player.network().dials[WEBSOCKET], 1);
    (player.network().stalls_quic, player.answer) = (false, Answer::Welcome);
    assert_eq!(player.play(8_000), Ok(Some(QUIC)));
}

#[test]
fn outages_that_tcp_leaves_first_do_not_strand_the_player() {
    let mut player = Player::new([false, false]);
    player.play(1_000).unwrap();
    for probe_pause_ms in [2_000, 6_000, 18_000] {
        player.network().is_blocked = [true, true];
        player.play(20_000).unwrap();
        player.network().is_blocked = [true, false];
        assert_eq!(player.play(100), Ok(Some(WEBSOCKET)));
        player.network().is_blocked = [false, false];
        assert_eq!(player.play(probe_pause_ms + 100), Ok(Some(QUIC)));
    }
}

#[test]
fn a_return_to_quic_that_is_refused_or_queued_leaves_the_player_playing() {
    for answer in [Answer::Refuse(DisconnectReason::TokenExpired), Answer::Queue] {
        let mut player = Player::new([true, false]);
        player.play(1_100).unwrap();
        (player.network().is_blocked, player.answer) = ([false, false], answer);
        assert_eq!(player.play(30_000), Ok(Some(WEBSOCKET)));
        assert_eq!(player.connector.place(), None);
        player.answer = Answer::Welcome;
        assert_eq!(player.play(61_000), Ok(Some(QUIC)));
    }
}

#[test]
fn a_refusal_over_tcp_ends_a_login_only_if_quic_stays_silent() {
    for (blocked_ms, outcome) in
        [(3_000, Ok(Some(QUIC))), (6_000, Err(DisconnectReason::Untrusted))]
    {
        let mut player = Player::new([true, false]);
        player.network().refusals[WEBSOCKET] = Some(DisconnectReason::Untrusted);
        let played = player.play(blocked_ms).and_then(|_| {
            player.network().is_blocked = [false, false];
            player.play(100)
        });
        assert_eq!(played, outcome);
    }
}

#[test]
fn a_refusal_over_quic_is_final_and_a_failure_falls_back_at_once() {
    for (reason, outcome) in [
        (DisconnectReason::Untrusted, Err(DisconnectReason::Untrusted)),
        (DisconnectReason::Unreachable, Ok(Some(WEBSOCKET))),
    ] {
        let mut player = Player::new([false, false]);
        player.network().refusals[QUIC] = Some(reason);
        assert_eq!(player.play(100), outcome);
    }
}

#[test]
fn leaving_closes_every_leg_and_the_probe() {
    for millis in (0..5_000).step_by(100) {
        let mut player = Player::new([true, false]);
        player.play(millis).unwrap();
        player.connector.close_all(DisconnectReason::Left, &mut player.transport);
        assert!(player.transport.is_finished(), "after {millis} ms");
    }
}
