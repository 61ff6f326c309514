//! WebTransport, from a peer that speaks as a browser does, and from ones that do not.

mod stacks;

use std::net::UdpSocket;
use std::sync::Arc;

use quinn_proto::crypto::rustls::QuicClientConfig;
use quinn_proto::{
    ClientConfig, ConnectionHandle, DatagramEvent, Dir, Endpoint, EndpointConfig, StreamId,
    TransportConfig,
};
use rand_core::{Rng, SeedableRng};
use web_transport_proto::{ConnectRequest, ConnectResponse, Settings};

use super::*;

const PREAMBLE: &[u8] = &[0x40, 0x41, 0];
/// A DATA frame that holds a close with the code 17.
const CLOSE_17: &[u8] = &[0, 7, 0x68, 0x43, 4, 0, 0, 0, 17];

/// The ways in which one QUIC stack may differ from another.
struct Stack {
    endpoint: EndpointConfig,
    transport: TransportConfig,
    first_id_bytes: usize,
    /// How much longer its ClientHello is than ours, as one with a post-quantum key is.
    extra_hello_bytes: usize,
    /// Changes the UDP payloads that it sends together.
    reshape: fn(&mut Vec<Vec<u8>>),
}

impl Default for Stack {
    fn default() -> Stack {
        Stack {
            endpoint: EndpointConfig::default(),
            transport: TransportConfig::default(),
            first_id_bytes: 8,
            extra_hello_bytes: 0,
            reshape: |_| (),
        }
    }
}

/// Gives the rig's server a new certificate, and returns the TLS of a client that trusts it.
fn trust(rig: &mut Rig, extra_hello_bytes: usize) -> QuicClientConfig {
    let made = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    let dir = tempfile::tempdir().unwrap();
    let (certificate, key) = (dir.path().join("cert.pem"), dir.path().join("key.pem"));
    std::fs::write(&certificate, made.cert.pem()).unwrap();
    std::fs::write(&key, made.signing_key.serialize_pem()).unwrap();
    rig.server.set_identity(Identity::from_pem_files(certificate, key).unwrap());

    let mut roots = rustls::RootCertStore::empty();
    roots.add(made.cert.der().clone()).unwrap();
    let builder = rustls::ClientConfig::builder_with_provider(framed::tuning::crypto());
    let builder = builder.with_protocol_versions(&[&rustls::version::TLS13]).unwrap();
    let mut tls = builder.with_root_certificates(roots).with_no_client_auth();
    tls.alpn_protocols = vec![vec![b'x'; 99]; extra_hello_bytes / 100];
    tls.alpn_protocols.push(b"h3".into());
    tls.try_into().unwrap()
}

fn request() -> ConnectRequest {
    ConnectRequest::new(url::Url::parse("https://localhost/").unwrap())
}

fn encoded(request: ConnectRequest) -> Vec<u8> {
    let mut bytes = Vec::new();
    request.encode(&mut bytes).unwrap();
    bytes
}

struct Browser {
    rig: Rig,
    reshape: fn(&mut Vec<Vec<u8>>),
    socket: UdpSocket,
    endpoint: Endpoint,
    handle: ConnectionHandle,
    quic: quinn_proto::Connection,
    request: StreamId,
}

impl Browser {
    fn dial() -> (Browser, ConnectionId) {
        Browser::dial_with(Rig::new(), Stack::default())
    }

    fn dial_with(mut rig: Rig, stack: Stack) -> (Browser, ConnectionId) {
        let Stack { endpoint, transport, first_id_bytes, extra_hello_bytes, reshape } = stack;
        let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
        socket.set_nonblocking(true).unwrap();
        let mut config = ClientConfig::new(Arc::new(trust(&mut rig, extra_hello_bytes)));
        let first_id = move || quinn_proto::ConnectionId::new(&pattern(first_id_bytes));
        config.transport_config(Arc::new(transport)).initial_dst_cid_provider(Arc::new(first_id));
        let mut endpoint = Endpoint::new(Arc::new(endpoint), None, false, None);
        let (handle, quic) =
            endpoint.connect(rig.now, config, rig.server.local_addr(), "localhost").unwrap();
        let request = StreamId::new(quinn_proto::Side::Client, Dir::Bi, 0);
        let mut browser = Browser { rig, reshape, socket, endpoint, handle, quic, request };
        let [ServerEvent::Connected(id)] = browser.run(200)[..] else { panic!("not connected") };
        assert_eq!(browser.quic.streams().open(Dir::Bi), Some(request));
        (browser, id)
    }

    /// Connects, and opens a session and its message stream, on which nothing is sent yet.
    fn enter() -> (Browser, ConnectionId, StreamId) {
        let (mut browser, id) = Browser::dial();
        assert_eq!(browser.trickle(browser.request, &encoded(request())), []);
        ConnectResponse::decode(&mut &browser.read(browser.request)[..]).unwrap();
        let messages = browser.quic.streams().open(Dir::Bi).unwrap();
        (browser, id, messages)
    }

    /// Runs both ends for `millis`, and returns the server's events.
    fn run(&mut self, millis: u64) -> Vec<ServerEvent> {
        let (end, server) =
            (self.rig.now + Duration::from_millis(millis), self.rig.server.local_addr());
        let (mut packet, mut buffer) = (Vec::new(), [0; 1500]);
        while self.rig.now < end {
            let now = self.rig.now;
            while let Ok(size) = self.socket.recv(&mut buffer) {
                let event = self.endpoint.handle(
                    now,
                    server,
                    None,
                    None,
                    buffer[..size].into(),
                    &mut packet,
                );
                if let Some(DatagramEvent::ConnectionEvent(_, event)) = event {
                    self.quic.handle_event(event);
                }
            }
            self.quic.handle_timeout(now);
            while let Some(event) = self.quic.poll_endpoint_events() {
                if let Some(reply) = self.endpoint.handle_event(self.handle, event) {
                    self.quic.handle_event(reply);
                }
            }
            packet.clear();
            let mut payloads = Vec::new();
            while self.quic.poll_transmit(now, 1, &mut packet).is_some() {
                payloads.push(std::mem::take(&mut packet));
            }
            (self.reshape)(&mut payloads);
            for payload in payloads {
                self.socket.send_to(&payload, server).unwrap();
            }
            self.rig.step_server();
        }
        std::mem::take(&mut self.rig.events)
    }

    fn write(&mut self, stream: StreamId, bytes: &[u8]) -> Vec<ServerEvent> {
        assert_eq!(self.quic.send_stream(stream).write(bytes), Ok(bytes.len()));
        self.run(50)
    }

    /// Sends each byte in a packet of its own.
    fn trickle(&mut self, stream: StreamId, bytes: &[u8]) -> Vec<ServerEvent> {
        bytes.chunks(1).flat_map(|byte| self.write(stream, byte)).collect()
    }

    fn read(&mut self, stream: StreamId) -> Vec<u8> {
        let (mut stream, mut bytes) = (self.quic.recv_stream(stream), Vec::new());
        let mut chunks = stream.read(true).unwrap();
        while let Ok(Some(chunk)) = chunks.next(usize::MAX) {
            bytes.extend(chunk.bytes);
        }
        let _ = chunks.finalize();
        bytes
    }
}

#[test]
fn a_session_carries_what_a_native_connection_does() {
    let (mut browser, id, messages) = Browser::enter();
    let control = browser.quic.streams().accept(Dir::Uni).unwrap();
    assert_eq!(
        Settings::decode(&mut &browser.read(control)[..]).unwrap().supports_webtransport(),
        1
    );
    let events = browser.trickle(messages, &[PREAMBLE, b"\x02\0\0\0hi"].concat());
    assert_eq!(events, [ServerEvent::Message(id, "hi".into())]);

    for datagram in [&b"\0ours"[..], b"\x01another session's", b""] {
        browser.quic.datagrams().send(datagram.into(), true).unwrap();
    }
    browser.rig.server.send_message(id, "ho".into()).unwrap();
    browser.rig.server.send_datagram(id, pattern(MAX_DATAGRAM_BYTES));
    assert_eq!(browser.run(50), [ServerEvent::Datagram(id, "ours".into())]);
    assert_eq!(browser.read(messages), b"\x02\0\0\0ho");
    let largest = [&[0][..], &pattern(MAX_DATAGRAM_BYTES)].concat();
    assert_eq!(browser.quic.datagrams().recv().unwrap(), largest);
}

#[test]
fn a_pages_close_code_reaches_the_server() {
    let (mut browser, id, _) = Browser::enter();
    let unknown_capsule = [0, 3, 0x3f, 1, 9];
    let events = browser.trickle(browser.request, &[&unknown_capsule, CLOSE_17].concat());
    assert_eq!(events, [ServerEvent::Closed(id, CloseReason::Application(17))]);
    assert!(browser.quic.is_closed());
}

#[test]
fn the_servers_close_code_reaches_the_page_and_one_that_stays_is_dropped() {
    let (mut browser, id, _) = Browser::enter();
    browser.rig.server.close(id, 17);
    assert_eq!(browser.run(1000), [ServerEvent::Closed(id, CloseReason::Local(17))]);
    assert_eq!(browser.read(browser.request), CLOSE_17);
    assert!(!browser.quic.is_closed());
    assert_eq!(browser.run(4000), []);
    assert_eq!((browser.quic.is_closed(), browser.rig.server.connections()), (true, 0));
}

#[test]
fn a_peer_that_is_no_webtransport_client_is_closed() {
    let assert_refused = |events: Vec<ServerEvent>, why: &str| {
        let [ServerEvent::Closed(_, reason)] = &events[..] else { panic!("{events:?}") };
        assert!(reason.to_string().contains(why), "{reason}");
    };
    let get = [1, 3, 0, 0, 0xd1];
    let headers_of_a_megabyte = [1, 0x80, 0x10, 0, 0];
    for (request, why) in [
        (&get[..], "did not ask for a session"),
        (CLOSE_17, "did not ask for a session"),
        (&headers_of_a_megabyte, "too long"),
    ] {
        let (mut browser, _) = Browser::dial();
        assert_refused(browser.write(browser.request, request), why);
        assert!(browser.quic.is_closed());
    }
    let (mut browser, _, messages) = Browser::enter();
    assert_refused(browser.write(messages, &[0x40, 0x41, 4]), "not the session's");
    let (mut browser, _, _) = Browser::enter();
    let close_with_half_a_code = [0, 5, 0x68, 0x43, 2, 0, 17];
    assert_refused(browser.write(browser.request, &close_with_half_a_code), "malformed capsule");
}

#[test]
fn noise_on_any_stream_never_becomes_a_message() {
    let mut rng = rand_pcg::Pcg32::seed_from_u64(1);
    for round in 0..60 {
        let (mut browser, stream) = match round % 3 {
            0 => (Browser::dial().0, None),
            1 => (Browser::enter().0, None),
            _ => {
                let (browser, _, messages) = Browser::enter();
                (browser, Some(messages))
            }
        };
        // Small bytes make short frames of known kinds, which get further in.
        let noise: Vec<u8> = (0..200).map(|_| rng.next_u32() as u8 >> (round % 7)).collect();
        let one_way = browser.quic.streams().open(Dir::Uni).unwrap();
        assert_eq!(browser.write(one_way, &noise), []);
        let events = browser.write(stream.unwrap_or(browser.request), &noise);
        assert!(matches!(events[..], [] | [ServerEvent::Closed(..)]), "{events:?}");
    }
}

#[test]
fn a_stun_request_is_refused_and_nothing_like_one_is_answered() {
    let (mut rig, socket) = (Rig::new(), UdpSocket::bind("127.0.0.1:0").unwrap());
    let request = b"\0\x01\0\0\x21\x12\xa4\x42transaction!";
    let refusal = b"\x01\x11\0\x08\x21\x12\xa4\x42transaction!\0\x09\0\x04\0\0\x04\x03";
    let no_cookie = b"\0\x01\0\0\0\0\0\0transaction!";
    for packet in [&refusal[..], no_cookie, &request[..19], &[&request[..], b"?"].concat(), request]
    {
        socket.send_to(packet, rig.server.local_addr()).unwrap();
    }
    rig.until(|rig| rig.server.counters().packets_received == 5);
    assert_eq!(rig.server.counters().packets_sent, 1);
    let mut answer = [0; 100];
    let size = socket.recv(&mut answer).unwrap();
    assert_eq!(&answer[..size], refusal);
}
