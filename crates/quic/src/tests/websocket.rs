//! WebSockets: the native client, and a raw one that can misbehave.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;

use super::certificates::{load, pem_pair};
use super::*;

const PROTOCOL: &str = "Sec-WebSocket-Protocol: chat, zoneweave.1\r\n";
const BINARY: u8 = 0x82;

struct Tcp {
    rig: Rig,
    native: Vec<(WebSocketConnection, Vec<ClientEvent>)>,
    /// Each with what it has read, and whether the server has closed it.
    raw: Vec<(TcpStream, Vec<u8>, bool)>,
}

impl Tcp {
    fn new() -> Tcp {
        Tcp::with(Limits::default(), 100, true)
    }

    fn with(limits: Limits, max_sockets: usize, insecure_loopback: bool) -> Tcp {
        let options = WebSocketOptions { max_sockets, insecure_loopback };
        let listening = |_| {
            let mut rig = Rig::with("127.0.0.1:0", limits);
            rig.server.listen_for_websockets(options).is_ok().then_some(rig)
        };
        Tcp { rig: (0..32).find_map(listening).unwrap(), native: Vec::new(), raw: Vec::new() }
    }

    #[track_caller]
    fn until(&mut self, done: impl Fn(&Tcp) -> bool) {
        let start = self.rig.now;
        while !done(self) {
            let counters = self.rig.server.counters();
            assert!(self.rig.now - start < Duration::from_secs(60), "{counters:?}");
            self.rig.step();
            for (connection, events) in &mut self.native {
                connection.receive(self.rig.now);
                events.extend(std::iter::from_fn(|| connection.poll_event(self.rig.now)));
                connection.flush(self.rig.now);
            }
            for (stream, read, is_closed) in &mut self.raw {
                *is_closed |=
                    !stream.read_to_end(read).is_err_and(|e| e.kind() == ErrorKind::WouldBlock);
            }
        }
    }

    fn run(&mut self, seconds: u64) {
        let end = self.rig.now + Duration::from_secs(seconds);
        self.until(|tcp| tcp.rig.now >= end);
    }

    /// Adds a native client, and waits until it has opened or failed.
    fn dial(&mut self) -> bool {
        let Rig { now, server, dialer, .. } = &self.rig;
        let connection = WebSocketConnection::dial(*now, server.local_addr(), "localhost", dialer);
        self.native.push((connection.unwrap(), Vec::new()));
        let newest = self.native.len() - 1;
        self.until(|tcp| tcp.native[newest].0.has_opened() || tcp.close_reason().is_some());
        self.client().has_opened()
    }

    fn connect(&mut self) -> ConnectionId {
        assert!(self.dial(), "{:?}", self.close_reason());
        let Some(ServerEvent::Connected(id)) = self.rig.events.pop() else { panic!() };
        id
    }

    fn client(&mut self) -> &mut WebSocketConnection {
        &mut self.native.last_mut().unwrap().0
    }

    fn close_reason(&self) -> Option<CloseReason> {
        let ClientEvent::Closed(reason) = self.native.last()?.1.last()? else { return None };
        Some(reason.clone())
    }

    fn open_raw(&mut self, bytes: &[u8]) {
        let mut stream = TcpStream::connect(self.rig.server.local_addr()).unwrap();
        stream.set_nodelay(true).unwrap();
        stream.write_all(bytes).unwrap();
        stream.set_nonblocking(true).unwrap();
        self.raw = vec![(stream, Vec::new(), false)];
    }

    /// Asks for a WebSocket in the clear, and returns the status if HTTP answers.
    fn upgrade(&mut self, headers: &str) -> Option<u16> {
        let request = format!(
            "GET / HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\
             Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n{headers}\r\n"
        );
        self.open_raw(request.as_bytes());
        self.until(|tcp| tcp.raw[0].2 || tcp.raw[0].1.ends_with(b"\r\n\r\n"));
        let answer = String::from_utf8(std::mem::take(&mut self.raw[0].1)).ok()?;
        answer.strip_prefix("HTTP/1.1 ")?[..3].parse().ok()
    }
}

/// A client's frame, masked with zeros.
fn frame(head: u8, payload: &[u8]) -> Vec<u8> {
    let length = match u8::try_from(payload.len()) {
        Ok(short @ ..126) => vec![0x80 | short],
        _ => [&[0xfe][..], &(payload.len() as u16).to_be_bytes()].concat(),
    };
    [&[head][..], &length, &[0; 4], payload].concat()
}

#[test]
fn the_largest_of_everything_arrives_and_a_datagram_overtakes_a_long_message() {
    let mut tcp = Tcp::new();
    let id = tcp.connect();
    let [datagram, up, down] =
        [MAX_DATAGRAM_BYTES, MAX_CLIENT_MESSAGE_BYTES, MAX_SERVER_MESSAGE_BYTES].map(pattern);
    tcp.client().send_datagram(&datagram);
    tcp.client().send_message(up.clone()).unwrap();
    tcp.client().send_message(Bytes::new()).unwrap();
    tcp.rig.server.send_message(id, down.clone()).unwrap();
    tcp.until(|tcp| tcp.rig.events.len() == 3);
    tcp.rig.server.send_datagram(id, datagram.clone());
    tcp.until(|tcp| tcp.native[0].1.len() == 2);
    assert!(
        tcp.native[0].1 == [ClientEvent::Datagram(datagram.clone()), ClientEvent::Message(down)]
    );
    let messages = [up, Bytes::new()].map(|message| ServerEvent::Message(id, message));
    assert!(
        tcp.rig.events[0] == ServerEvent::Datagram(id, datagram) && tcp.rig.events[1..] == messages
    );
    assert!(tcp.rig.server.counters().tcp_bytes_sent > MAX_SERVER_MESSAGE_BYTES as u64);
}

#[test]
fn a_close_code_reaches_either_end_and_frees_the_socket() {
    let mut tcp = Tcp::new();
    let id = tcp.connect();
    // Unread input must not turn the close into a reset.
    tcp.client().send_datagram(b"late");
    tcp.native[0].0.flush(tcp.rig.now);
    tcp.rig.server.close(id, 6);
    tcp.until(|tcp| tcp.native[0].0.is_finished() && tcp.rig.server.connections() == 0);
    assert_eq!(tcp.close_reason(), Some(CloseReason::Application(6)));
    assert_eq!(tcp.rig.events, [ServerEvent::Closed(id, CloseReason::Local(6))]);

    let id = tcp.connect();
    tcp.client().close(1);
    tcp.until(|tcp| tcp.native[1].0.is_finished() && tcp.rig.server.connections() == 0);
    assert_eq!(tcp.rig.events[1..], [ServerEvent::Closed(id, CloseReason::Application(1))]);
}

#[test]
fn trust_is_as_over_quic_and_follows_a_new_certificate() {
    let mut tcp = Tcp::new();
    let (certificate, key) = pem_pair("localhost");
    for trust in [Trust::PublicRoots, Trust::Pem(certificate.clone().into())] {
        tcp.rig.dialer = Dialer::new(trust).unwrap();
        assert!(!tcp.dial() && matches!(tcp.close_reason(), Some(CloseReason::Tls(_))));
    }
    tcp.rig.server.set_identity(load(&certificate, &key).unwrap());
    tcp.connect();
}

#[test]
fn only_development_takes_a_websocket_in_the_clear_and_only_from_its_own_pages() {
    assert_eq!(Tcp::with(Limits::default(), 100, false).upgrade(PROTOCOL), None);
    let mut tcp = Tcp::new();
    assert_eq!([tcp.upgrade(PROTOCOL), tcp.upgrade("")], [Some(101), Some(400)]);
    for (origin, status) in [
        ("http://localhost:8080", 101),
        ("http://[::1]", 101),
        ("https://localhost.example", 403),
        ("null", 403),
    ] {
        assert_eq!(
            tcp.upgrade(&format!("{PROTOCOL}Origin: {origin}\r\n")),
            Some(status),
            "{origin}"
        );
    }
}

#[test]
fn bad_frames_close_their_own_connection_with_a_code() {
    let mut tcp = Tcp::new();
    tcp.connect();
    let too_long = (MAX_CLIENT_MESSAGE_BYTES as u32 + 1).to_le_bytes();
    for (bytes, code) in [
        (frame(0x81, b"text"), 1002_u16),
        (frame(BINARY, &[]), 1002),
        (frame(BINARY, &[1]), 1002),
        (frame(BINARY, &[2, 0]), 1002),
        (vec![BINARY, 1, 0], 1002),
        (frame(0x89, &[]).repeat(100), 1002),
        (frame(BINARY, &[&[1][..], &too_long].concat()), 4999),
        (frame(BINARY, &[0; 20_000]), 4999),
        ([frame(0x02, &[0; 10_000]), frame(0x80, &[0; 10_000])].concat(), 4999),
        ([&[BINARY][..], &[0xff; 13]].concat(), 4999),
    ] {
        assert_eq!(tcp.upgrade(PROTOCOL), Some(101));
        tcp.rig.events.clear();
        tcp.raw[0].0.write_all(&bytes).unwrap();
        tcp.until(|tcp| tcp.raw[0].2);
        let close = [&[0x88, 2][..], &code.to_be_bytes()].concat();
        assert!(tcp.raw[0].1.windows(4).any(|sent| sent == close), "{:?}", &bytes[..3]);
        tcp.until(|tcp| tcp.rig.server.connections() == 1);
        assert!(matches!(tcp.rig.events[..], [ServerEvent::Closed(..)]));
    }
    assert_eq!(tcp.close_reason(), None);
}

#[test]
fn a_long_datagram_is_dropped_and_a_burst_past_one_read_is_read_whole() {
    let mut tcp = Tcp::new();
    tcp.upgrade(PROTOCOL);
    let [long, full] = [2, 1].map(|more| frame(BINARY, &vec![0; MAX_DATAGRAM_BYTES + more]));
    tcp.raw[0].0.write_all(&[long, full.repeat(30)].concat()).unwrap();
    tcp.until(|tcp| tcp.rig.events.len() == 31);
    assert_eq!(tcp.rig.server.counters().datagrams_too_large, 1);
}

#[test]
fn a_reader_that_stops_loses_datagrams_and_then_messages_are_refused() {
    let mut tcp = Tcp::new();
    let id = tcp.connect();
    let Rig { server, now, .. } = &mut tcp.rig;
    let flushed = (0..20_000).any(|_| {
        server.send_datagram(id, pattern(MAX_DATAGRAM_BYTES));
        server.flush(*now);
        server.counters().datagrams_stale > 100
    });
    assert!(flushed);
    server.send_datagram(id, Bytes::from_static(b"newest"));
    let queued = (0..5).filter(|_| server.send_message(id, vec![0; 1_000_000].into()).is_ok());
    assert_eq!(queued.count(), 4);
    let newest = ClientEvent::Datagram(Bytes::from_static(b"newest"));
    tcp.until(|tcp| tcp.native[0].1.contains(&newest));
}

#[test]
fn slow_handshakes_and_dead_peers_time_out_and_a_quiet_one_does_not() {
    let mut tcp = Tcp::new();
    tcp.connect();
    tcp.open_raw(b"GET / HT");
    tcp.run(11);
    assert!(tcp.raw[0].2 && tcp.rig.server.counters().handshakes_failed == 1);
    // A health check leaves without a word, which is no failure.
    tcp.open_raw(b"");
    tcp.upgrade(PROTOCOL);
    tcp.run(16);
    assert!(matches!(tcp.rig.events[..], [_, ServerEvent::Closed(_, CloseReason::TimedOut)]));
    assert_eq!((tcp.close_reason(), tcp.rig.server.connections()), (None, 1));
    assert_eq!(tcp.rig.server.counters().handshakes_failed, 1);
}

#[test]
fn both_protocols_count_against_the_same_limits() {
    let limits = Limits::default();
    for limits in [Limits { max_per_address: 2, ..limits }, Limits { max_connections: 2, ..limits }]
    {
        let mut tcp = Tcp::with(limits, 100, false);
        let over_quic = tcp.rig.connect();
        let over_tcp = tcp.connect();
        assert!(over_quic != over_tcp && !tcp.dial());
        tcp.rig.dial();
        assert_eq!(tcp.rig.client_close_reason(), CloseReason::Refused);
        tcp.rig.server.close(over_tcp, 1);
        tcp.until(|tcp| tcp.rig.server.websockets() == Some(0));
        tcp.connect();
    }
    let mut tcp = Tcp::with(Limits { max_handshakes: 1, ..limits }, 100, false);
    tcp.open_raw(b"\x16");
    assert!(!tcp.dial() && tcp.rig.server.counters().handshakes_deferred == 1);
}

#[test]
fn at_its_limit_of_sockets_a_server_still_takes_quic() {
    let mut tcp = Tcp::with(Limits::default(), 1, false);
    tcp.connect();
    assert!(!tcp.dial() && tcp.rig.server.counters().handshakes_refused == 1);
    tcp.rig.connect();
}

#[test]
fn silent_sockets_leave_handshakes_for_quic() {
    let mut tcp = Tcp::with(Limits { max_handshakes: 16, ..Limits::default() }, 100, false);
    let _silent = [(); 16].map(|()| TcpStream::connect(tcp.rig.server.local_addr()).unwrap());
    tcp.until(|tcp| tcp.rig.server.counters().handshakes_deferred == 14);
    tcp.rig.connect();
    assert_eq!(tcp.rig.server.websockets(), Some(2));
    tcp.run(11);
    tcp.connect();
}
