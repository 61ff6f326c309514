//! Behaviour that QUIC and HTTP/3 allow other client stacks, and that our own client never shows.

use quinn_proto::{RandomConnectionIdGenerator, VarInt};

use super::*;

const LONG_HEADER: u8 = 0x80;

/// Firefox fills a datagram with zeros after its packets, where others pad inside the last one.
fn pad_with_zeros(payloads: &mut [Vec<u8>]) {
    let handshake = payloads.iter_mut().filter(|payload| payload[0] & LONG_HEADER != 0);
    handshake.for_each(|payload| payload.resize(1_350, 0));
}

/// A frame or a capsule of a type below 64, with that many bytes in it.
fn unit(kind: u8, length: u32) -> Vec<u8> {
    [&[kind][..], &(0x8000_0000 | length).to_be_bytes(), &pattern(length as usize)].concat()
}

/// Sends `request`, and then a message and the largest datagram each way, and then closes.
#[track_caller]
fn assert_plays((mut browser, id): (Browser, ConnectionId), request: &[u8]) {
    assert_eq!(browser.write(browser.request, request), []);
    let messages = browser.quic.streams().open(Dir::Bi).unwrap();
    let events = browser.write(messages, &[PREAMBLE, b"\x02\0\0\0hi"].concat());
    let control = browser.quic.streams().accept(Dir::Uni).unwrap();
    let (mut settings, mut response, mut events) = (Vec::new(), Vec::new(), events);
    for _ in 0..20 {
        settings.extend(browser.read(control));
        response.extend(browser.read(browser.request));
        events.extend(browser.run(20));
    }
    assert_eq!(Settings::decode(&mut &settings[..]).unwrap().supports_webtransport(), 1);
    ConnectResponse::decode(&mut &response[..]).unwrap();
    assert_eq!(events, [ServerEvent::Message(id, "hi".into())]);

    let largest = [&[0][..], &pattern(MAX_DATAGRAM_BYTES)].concat();
    browser.quic.datagrams().send(largest.clone().into(), true).unwrap();
    browser.rig.server.send_datagram(id, pattern(MAX_DATAGRAM_BYTES));
    browser.rig.server.send_message(id, "ho".into()).unwrap();
    assert_eq!(browser.run(50), [ServerEvent::Datagram(id, pattern(MAX_DATAGRAM_BYTES))]);
    assert_eq!(browser.quic.datagrams().recv().unwrap(), largest);
    assert_eq!(browser.read(messages), b"\x02\0\0\0ho");

    browser.rig.server.close(id, 17);
    let mut close_frame = Vec::new();
    for _ in 0..5 {
        browser.run(20);
        close_frame.extend(browser.read(browser.request));
        if close_frame.len() >= CLOSE_17.len() {
            break;
        }
    }
    assert_eq!(close_frame, CLOSE_17);
}

/// With a Retry, and without.
#[track_caller]
fn assert_connects(stack: impl Fn() -> Stack) {
    for retry_after_handshakes in [1, 0] {
        let rig = Rig::with("127.0.0.1:0", Limits { retry_after_handshakes, ..Limits::default() });
        assert_plays(Browser::dial_with(rig, stack()), &encoded(request()));
    }
}

#[test]
fn a_stack_that_pads_after_its_packets_connects() {
    for extra_hello_bytes in [0, 1_500] {
        let reshape = |payloads: &mut Vec<_>| pad_with_zeros(payloads);
        assert_connects(|| Stack { reshape, extra_hello_bytes, ..Stack::default() });
    }
}

#[test]
fn a_hello_in_several_packets_connects_in_any_order_and_when_they_are_doubled() {
    let reshapes: [fn(&mut Vec<Vec<u8>>); 3] = [
        |_| (),
        |payloads| payloads.reverse(),
        |payloads| *payloads = payloads.iter().flat_map(|one| [one.clone(), one.clone()]).collect(),
    ];
    for reshape in reshapes {
        assert_connects(|| Stack { reshape, extra_hello_bytes: 3_000, ..Stack::default() });
    }
}

#[test]
fn connection_ids_of_any_length_connect_with_the_fixed_bit_greased_or_not() {
    for (own_id_bytes, first_id_bytes, grease) in [(0, 8, false), (3, 13, true), (20, 20, true)] {
        assert_connects(|| {
            let mut endpoint = EndpointConfig::default();
            endpoint.grease_quic_bit(grease);
            endpoint
                .cid_generator(move || Box::new(RandomConnectionIdGenerator::new(own_id_bytes)));
            Stack { endpoint, first_id_bytes, ..Stack::default() }
        });
    }
}

#[test]
fn a_stack_with_the_smallest_packets_and_tiny_windows_connects() {
    assert_connects(|| {
        let mut stack = Stack::default();
        stack.endpoint.max_udp_payload_size(1_200).unwrap();
        stack.transport.stream_receive_window(VarInt::from_u32(8));
        stack
    });
}

#[test]
fn an_unknown_version_is_answered_with_the_list_of_known_ones() {
    let (mut rig, socket) = (Rig::new(), UdpSocket::bind("127.0.0.1:0").unwrap());
    let mut packet = vec![0xc0, 0x1a, 0x2a, 0x3a, 0x4a, 0, 0];
    packet.resize(1_200, 0);
    socket.send_to(&packet, rig.server.local_addr()).unwrap();
    rig.until(|rig| rig.server.counters().packets_sent == 1);
    let size = socket.recv(&mut packet).unwrap();
    assert_eq!(packet[1..7], [0; 6]);
    assert!(packet[7..size].chunks(4).any(|version| version == [0, 0, 0, 1]));
}

#[test]
fn unknown_frames_and_capsules_of_any_size_are_skipped() {
    let (greased, unassigned) = (0x21, 0x2f);
    let capsule = unit(0x3f, 6_000);
    let data = [&[0][..], &(0x4000 | capsule.len() as u16).to_be_bytes(), &capsule].concat();
    let (before, after) = ([unit(greased, 0), unit(unassigned, 3)], unit(greased, 6_000));
    assert_plays(Browser::dial(), &[before.concat(), encoded(request()), after, data].concat());
}

#[test]
fn a_request_may_be_as_long_as_the_servers_settings_say() {
    let value = "x".repeat(15_000).parse().unwrap();
    assert_plays(
        Browser::dial(),
        &encoded(request().with_header("cookie".parse().unwrap(), value)),
    );
}
