//! Limits, and peers that ignore them.

use std::net::UdpSocket;

use rand_core::{Rng, SeedableRng};

use super::*;

#[test]
fn a_length_over_the_limit_closes_the_connection_before_any_body() {
    for length in [MAX_CLIENT_MESSAGE_BYTES as u32 + 1, u32::MAX] {
        let mut rig = Rig::new();
        let id = rig.connect();
        let (quic, stream) = rig.client().framed.quic_mut();
        quic.send_stream(stream).write(&length.to_le_bytes()).unwrap();
        assert_eq!(rig.client_close_reason(), CloseReason::MessageTooLarge);
        assert_eq!(rig.events, [ServerEvent::Closed(id, CloseReason::MessageTooLarge)]);
        assert_eq!(rig.server.counters().messages_too_large, 1);
    }
}

#[test]
fn sending_a_message_over_the_limit_closes_the_connection() {
    let mut rig = Rig::new();
    let id = rig.connect();
    rig.server.send_message(id, pattern(MAX_SERVER_MESSAGE_BYTES + 1)).unwrap();
    assert_eq!(rig.client_close_reason(), CloseReason::MessageTooLarge);
    rig.connect();
    rig.client().send_message(pattern(MAX_CLIENT_MESSAGE_BYTES + 1)).unwrap();
    assert_eq!(rig.client_close_reason(), CloseReason::MessageTooLarge);
}

#[test]
fn a_peer_that_ends_the_stream_is_closed() {
    let mut rig = Rig::new();
    let id = rig.connect();
    let (quic, stream) = rig.client().framed.quic_mut();
    quic.send_stream(stream).finish().unwrap();
    assert_eq!(rig.client_close_reason(), CloseReason::StreamEnded);
    assert_eq!(rig.events, [ServerEvent::Closed(id, CloseReason::StreamEnded)]);
}

#[test]
fn a_datagram_over_the_limit_is_dropped_and_counted() {
    let mut rig = Rig::new();
    let id = rig.connect();
    let payload = pattern(MAX_DATAGRAM_BYTES + 1);
    rig.server.send_datagram(id, payload.clone());
    rig.client().framed.quic_mut().0.datagrams().send(payload, true).unwrap();
    rig.assert_talks(id);
    rig.run(Duration::from_millis(100));
    assert_eq!(rig.server.counters().datagrams_too_large, 2);
    assert_eq!((rig.events.len(), rig.client_events().len()), (1, 1));
}

#[test]
fn garbage_is_counted_and_disturbs_nobody() {
    let mut rig = Rig::new();
    let id = rig.connect();
    let stranger = UdpSocket::bind("127.0.0.1:0").unwrap();
    let mut rng = rand_pcg::Pcg32::seed_from_u64(1);
    for index in 0..2_000 {
        let mut packet = vec![0; index];
        rng.fill_bytes(&mut packet);
        if index % 3 == 0 && index > 8 {
            // The start of an Initial of QUIC version 1, to get past the first checks.
            packet[..6].copy_from_slice(&[0xC0, 0, 0, 0, 1, 8]);
        }
        stranger.send_to(&packet, rig.server.local_addr()).unwrap();
        stranger.send_to(&packet, rig.client().local_addr().unwrap()).unwrap();
        rig.step();
    }
    rig.assert_talks(id);
    let counters = rig.server.counters();
    assert_eq!(counters.packets_stray + counters.handshakes_failed, 2_000);
    assert_eq!((rig.events.len(), rig.server.connections()), (1, 1));
}

#[test]
fn a_full_server_refuses_until_someone_leaves() {
    let mut rig = Rig::with("127.0.0.1:0", Limits { max_connections: 1, ..Limits::default() });
    let id = rig.connect();
    rig.dial();
    assert_eq!(rig.client_close_reason(), CloseReason::Refused);
    assert_eq!(rig.server.counters().handshakes_refused, 1);
    rig.server.close(id, 0);
    rig.until(|rig| rig.server.connections() == 0);
    rig.connect();
}

#[test]
fn a_crowd_gets_through_address_validation_and_the_handshake_limit() {
    let limits = Limits { max_handshakes: 4, retry_after_handshakes: 2, ..Limits::default() };
    let mut rig = Rig::with("127.0.0.1:0", limits);
    (0..12).for_each(|_| _ = rig.dial());
    rig.until(|rig| rig.events.len() == 12);
    assert!(rig.clients.iter().all(|client| client.connection.is_connected()));
    let counters = rig.server.counters();
    assert!(counters.handshakes_retried >= 10 && counters.handshakes_deferred > 0, "{counters:?}");
}

#[test]
fn peers_that_never_answer_hold_few_places_and_not_for_long() {
    let limits = Limits { max_handshakes: 4, retry_after_handshakes: 2, ..Limits::default() };
    let mut rig = Rig::with("127.0.0.1:0", limits);
    let now = rig.now;
    (0..10).for_each(|_| rig.dial().flush(now));
    let _silent = std::mem::take(&mut rig.clients);
    let id = rig.connect();
    assert_eq!(rig.server.connections(), 3);
    rig.server.close(id, 0);
    rig.until(|rig| rig.server.connections() == 0);
    assert_eq!(rig.server.counters().handshakes_failed, 2);
}

#[test]
fn a_busy_port_is_named_in_one_line() {
    let rig = Rig::new();
    let address = rig.server.local_addr();
    let identity = Identity::self_signed().unwrap();
    let error = Server::bind(address, identity, Limits::default()).err().unwrap();
    assert_eq!(error.cause.kind(), std::io::ErrorKind::AddrInUse);
    assert!(error.to_string().starts_with(&format!("cannot listen on UDP {address}: ")));
}

#[test]
fn a_repeated_first_packet_is_answered_but_amplified_at_most_threefold() {
    let mut rig = Rig::new();
    rig.dial();
    for _ in 0..2_000 {
        let now = rig.now;
        rig.client().flush(now);
        rig.step_server();
        let counters = rig.server.counters();
        // quinn lets the packet that crosses the limit go out whole.
        assert!(counters.bytes_sent < 3 * counters.bytes_received + 1_200, "{counters:?}");
    }
    let counters = rig.server.counters();
    assert!(counters.packets_received >= 40 && counters.packets_sent >= counters.packets_received);
}
