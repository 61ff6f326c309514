//! New clients: their handshakes must not delay connected clients, and must be answered from the
//! address that they dialled.

use super::*;

#[test]
fn a_storm_of_attempts_waits_behind_open_connections_and_is_accepted_one_at_a_time() {
    let mut rig = Rig::new();
    let (id, now) = (rig.connect(), rig.now);
    (0..40).for_each(|_| rig.dial().flush(now));
    rig.clients[0].connection.send_datagram(pattern(10));
    rig.clients[0].connection.flush(now);

    assert!(rig.server.receive(now));
    assert_eq!(rig.server.poll_event(), Some(ServerEvent::Datagram(id, pattern(10))));
    assert_eq!(rig.server.connections(), 1);
    assert_eq!((0..).take_while(|_| rig.server.accept(now)).count(), 40);
    rig.until(|rig| rig.clients.iter().all(|client| client.connection.is_connected()));
    assert_eq!(rig.server.counters().handshakes_failed, 0);
}

#[test]
fn a_handshake_takes_one_round_trip_and_none_of_it_runs_while_packets_are_read() {
    let mut rig = Rig::new();
    rig.dial();
    (0..2).for_each(|_| rig.step());
    assert!(rig.client().is_connected(), "the server asked for another key exchange");
    rig.server.receive(rig.now);
    assert_eq!((rig.server.poll_event(), rig.server.has_attempts()), (None, true));
}

#[test]
fn a_client_that_repeats_itself_while_it_waits_gets_one_handshake() {
    let mut rig = Rig::new();
    rig.dial();
    for _ in 0..400 {
        rig.now += STEP;
        let now = rig.now;
        rig.client().receive(now);
        rig.client().flush(now);
        rig.server.receive(now);
    }
    assert!(rig.server.counters().packets_received >= 8);
    rig.until(|rig| rig.events.len() == 1);
    assert_eq!((rig.server.connections(), rig.server.counters().packets_stray), (1, 0));
}

#[test]
fn a_connection_that_has_nothing_to_say_sends_next_to_nothing() {
    let mut rig = Rig::new();
    rig.connect();
    rig.run(Duration::from_secs(5));
    let counters = rig.server.counters();
    assert!(counters.packets_received + counters.packets_sent < 20, "{counters:?}");
}

#[cfg(target_os = "linux")]
#[test]
fn a_wildcard_socket_answers_each_client_from_the_address_that_it_dialled() {
    let ipv4 = ["127.0.0.2", "127.0.0.1", "127.0.0.3", "127.0.0.2"];
    for (listen, more) in [("0.0.0.0:0", None), ("[::]:0", Some("::1"))] {
        // Force a Retry for every client, because a Retry is sent by other code than a connection's
        // packets.
        let mut rig = Rig::with(listen, Limits { retry_after_handshakes: 0, ..Limits::default() });
        for host in ipv4.into_iter().chain(more) {
            let address =
                std::net::SocketAddr::new(host.parse().unwrap(), rig.server.local_addr().port());
            let connection = Connection::dial(rig.now, address, "localhost", &rig.dialer).unwrap();
            rig.clients.push(Client { connection, events: Vec::new() });
        }
        rig.until(|rig| rig.events.len() == rig.clients.len());
        for event in std::mem::take(&mut rig.events) {
            let ServerEvent::Connected(id) = event else { panic!("{event:?}") };
            rig.server.send_datagram(id, pattern(10));
        }
        let answer = [ClientEvent::Datagram(pattern(10))];
        rig.until(|rig| rig.clients.iter().all(|client| client.events == answer));
    }
}
