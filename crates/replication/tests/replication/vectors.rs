//! Holds the test vectors, limits and close codes of `docs/protocol.md` against the code.

use std::collections::BTreeMap;

use bytes::Bytes;
use zoneweave::codec::{self, BitReader, BitWriter};
use zoneweave::{Body, Layout, Name, PlayerId, State, Tick, Vec3, WorldInfo, ZoneId};
use zoneweave_engine::{Audience, ClientVersions, fingerprint, version_hash};
use zoneweave_wire::forms::{ClientRange, FormWriter};
use zoneweave_wire::named::{self, Cursor, Item, NamedMessage, Part, QueryFailure};
use zoneweave_wire::{
    self as wire, Ack, ClientMessage, DisconnectReason, EventId, Header, InputAck, InputPacket,
    Resume, ServerMessage, Timing, Welcome, WireInput,
};

use crate::oracle::Truth;
use crate::rig::{Client, Server};
use crate::yard::{Act, Health, Public, Yard, at};

const DOCUMENT: &str = include_str!("../../../../docs/protocol.md");

type Vectors = Vec<(&'static str, Vec<u8>)>;

fn bits(write: impl FnOnce(&mut BitWriter)) -> Vec<u8> {
    let mut out = BitWriter::default();
    write(&mut out);
    out.bytes().to_vec()
}

fn whole<T: State>(value: T) -> Vec<u8> {
    let bytes = codec::to_wire(&value);
    assert_eq!(codec::from_wire(&bytes), Ok(value));
    bytes
}

fn delta<T: State>(base: T, value: T) -> Vec<u8> {
    let bytes = bits(|out| value.encode_delta(&base, out));
    assert_eq!(T::decode_delta(&base, &mut BitReader::new(&bytes)), Ok(value));
    bytes
}

fn values() -> Vectors {
    let public = |health, list: &[u8]| Public { health: Health(health), list: list.to_vec() };
    let state_hash = codec::hash(&public(100, &[1, 2, 3]), &mut BitWriter::default());
    let body = Body::new(Vec3::new(1000, 2000, 0), Vec3::new(-5, 0, 0));
    vec![
        ("numbers", bits(|out| [0, 1, 2, 300].into_iter().for_each(|n| out.number(n, 1)))),
        ("largest", bits(|out| out.number(u64::MAX, 4))),
        ("signed", bits(|out| [-1, 1, -300].into_iter().for_each(|n| out.signed(n, 3)))),
        ("text", whole(Some("hé".to_owned()))),
        ("struct", whole(public(100, &[1, 2, 3]))),
        ("struct delta", delta(public(100, &[1, 2, 3]), public(90, &[1, 7, 8, 3]))),
        ("runs", delta(Vec::from_iter(0..20u8), Vec::from_iter((1..20).chain([99])))),
        ("wide", whole(((1u128 << 64) + 2, -2i128, 'é'))),
        ("enum", whole(Act::Health(-2))),
        ("enum delta", delta(Act::Health(-2), Act::Push(5))),
        ("state hash", state_hash.to_le_bytes().into()),
        ("version hash", version_hash(Tick(70_000), body, state_hash).to_le_bytes().into()),
        ("fingerprint", fingerprint::<Yard>().to_le_bytes().into()),
    ]
}

#[derive(zoneweave::State, Clone, Debug, PartialEq)]
enum Grown {
    Old(u8),
    #[state(since = 3)]
    New,
}

fn messages() -> Vectors {
    let up = |message: ClientMessage| {
        assert_eq!(ClientMessage::decode(&message.encode()).as_ref(), Ok(&message));
        message.encode().to_vec()
    };
    let down = |message: ServerMessage| {
        assert_eq!(ServerMessage::decode(&message.encode()).as_ref(), Ok(&message));
        message.encode().to_vec()
    };
    let (ticket, body) = (std::array::from_fn(|n| n as u8), || Bytes::from_static(&[0xab]));
    let hello = |resume| up(ClientMessage::Hello { token: "a.b.c".into(), resume });
    let world = WorldInfo::new(42, Layout::new(2, 3, 256).unwrap(), 30).unwrap();
    let welcome =
        Welcome { player: PlayerId(7), ticket, world, view_radius_mm: 80_000, rewind_ms: 400 };

    let ack = Ack { view: 1, number: 513, earlier: 5, delay_ms: 12, reliables: 3, reset: false };
    let inputs = [(1, 70), (1, 70), (2, 68)];
    let inputs = inputs.map(|(body, lag)| WireInput { body: vec![body].into(), lag }).into();
    let packet = InputPacket { ack: Some(ack), last_tick: 4464, inputs };
    assert_eq!(InputPacket::decode(&bits(|out| packet.encode(out))).as_ref(), Ok(&packet));

    let timing = Some(Timing { early_ms: -20, recovered: 4 });
    let input_ack = InputAck { applied: u32::MAX, received: Tick(70_002), timing };
    let header = Header {
        view: 1,
        number: 513,
        tick: Tick(70_000),
        opening: None,
        reliables: Some(3),
        input_ack,
    };
    let header_bytes = bits(|out| header.encode(out));
    assert_eq!(Header::decode(&mut BitReader::new(&header_bytes), Tick(69_000)), Ok(header));

    let named = |message| up(ClientMessage::Named(message));
    let (name, cursor) = (|| Name::new("g", "é"), Cursor { feed: 9, next: 4 });
    let items = [
        (1, None, body()),
        (1, Some(Item::Start { cursor, missed: true, too_large: false, version: 2 }), body()),
        (1, Some(Item::Event), body()),
        (0, Some(Item::Reply(5)), body()),
        (0, Some(Item::Failed(6, QueryFailure::Busy)), Bytes::new()),
    ];
    let parts = items.map(|(lane, item, bytes)| Part { lane, item, bytes }).into();
    let sent_since = Some(Tick(70_000));
    let versions = codec::to_wire(&ClientVersions::of::<Yard>()).into();
    let farewell = wire::Farewell::new(DisconnectReason::Banned, "é", Some(300));
    vec![
        (
            "subscribe",
            named(NamedMessage::Subscribe { lane: 1, name: name(), cursor: Some(cursor) }),
        ),
        ("unsubscribe", named(NamedMessage::Unsubscribe(1))),
        ("query", named(NamedMessage::Query { number: 5, name: name(), sent_since, body: body() })),
        ("received", named(NamedMessage::Received(300))),
        ("parts", down(ServerMessage::Parts(parts))),
        ("hello", hello(None)),
        ("resume", hello(Some(Resume { ticket, view: 3 }))),
        (
            "ready",
            up(ClientMessage::Ready {
                versions,
                map_hash: 3,
                sync_fingerprint: 0x0102,
                grown_zones: 0,
            }),
        ),
        ("map verdict", up(ClientMessage::MapVerdict { map_hash: 3, accepts: true })),
        (
            "instance map",
            up(ClientMessage::InstanceMap { zone: ZoneId(1 << 24), map_hash: 3, accepts: false }),
        ),
        ("other map", down(ServerMessage::OtherMap(3))),
        ("farewell", down(ServerMessage::Farewell(farewell))),
        (
            "forms",
            FormWriter::of::<Grown>(ClientRange { oldest: 1, newest: 4 })
                .command(&Grown::Old(7))
                .unwrap(),
        ),
        ("command", up(ClientMessage::Command { number: 5, confirmed: 3, body: body() })),
        ("peek", up(ClientMessage::Peek { token: "a.b.c".into(), resuming: true })),
        ("queued", down(ServerMessage::Queued(300))),
        ("welcome", down(ServerMessage::Welcome(Box::new(welcome)))),
        ("reliables", down(ServerMessage::Reliables { view: 1, first: 2, bodies: vec![body()] })),
        ("reply", down(ServerMessage::Reply { number: 5, body: body() })),
        ("move", down(ServerMessage::Move)),
        ("node", down(ServerMessage::Node(0x3fa2))),
        ("input", bits(|out| packet.encode(out))),
        ("heartbeat", wire::HEARTBEAT.into()),
        ("header", header_bytes),
    ]
}

/// One view from its opening, as the real replicator writes it and the real mirror reads it.
fn snapshots() -> Vectors {
    let (mut server, mut client) = (Server::new(1, 98), Client::new());
    let (me, other) = (server.players[0], server.spawn(at(103, 100), vec![1]));
    let mut exchange = |server: &mut Server| {
        let sent = server.exchange(&mut client, 1100);
        assert_eq!(Truth::of(&server.world).check_all(me, &client.mirror), Ok(()));
        (sent.datagrams.concat(), sent.written.reliable_batch.bodies.concat())
    };
    let opening = exchange(&mut server).0;
    server.tick(|world| {
        world.command(me, Act::Drift(Vec3::new(167, 0, 0)));
        world.command(other, Act::Health(9));
    });
    let id = EventId { tick: Tick(101), index: 0, entity: other };
    server.replicator.show(
        server.world.public_world(),
        id,
        Audience::Observers,
        whole(77u32).into(),
    );
    let (deltas, event) = exchange(&mut server);
    server.act(other, Act::Despawn);
    let removal = exchange(&mut server).0;
    server.act(me, Act::Private(vec![0; 300]));
    let (waiting, private) = exchange(&mut server);
    server.act(me, Act::Private(vec![0; 600]));
    let private_delta = exchange(&mut server).1;
    vec![
        ("opening", opening),
        ("deltas", deltas),
        ("event", event),
        ("removal", removal),
        ("waiting", waiting),
        ("private", private),
        ("private delta", private_delta),
    ]
}

pub fn encoded() -> Vectors {
    [values(), messages(), snapshots()].concat()
}

/// The first and last cell of each row of the tables under a heading.
fn rows(document: &str, heading: &str) -> BTreeMap<String, String> {
    let section = document.lines().skip_while(|line| *line != heading).skip(1);
    let rows = section.take_while(|line| !line.starts_with("## ")).filter(|l| l.starts_with("| `"));
    rows.map(|row| {
        let cells: Vec<_> = row.trim_matches('|').split('|').collect();
        let [first, last] = [0, cells.len() - 1].map(|n| cells[n].trim().replace(['`', ','], ""));
        (first, last)
    })
    .collect()
}

/// A long run of zeros is written as its count.
fn hex(bytes: &[u8]) -> String {
    if let Some(start) = bytes.windows(17).position(|window| window == [0; 17]) {
        let zeros = bytes[start..].iter().take_while(|byte| **byte == 0).count();
        let rest = &bytes[start + zeros..];
        let rest = if rest.is_empty() { String::new() } else { format!(" then {}", hex(rest)) };
        return format!("{} then {zeros} zero bytes{rest}", hex(&bytes[..start]));
    }
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn disagreements(document: &str) -> Vec<String> {
    let vectors = encoded().into_iter().map(|(name, bytes)| (name.to_owned(), hex(&bytes)));
    let reasons = (0..256).map(DisconnectReason::from_code);
    let reasons = reasons.map(|reason| (reason.name().to_owned(), reason.code().to_string()));
    let limits = [
        ("MAX_DATAGRAM", wire::MAX_DATAGRAM),
        ("MAX_INPUT", wire::MAX_INPUT),
        ("MAX_INPUT_FORMS", wire::MAX_INPUT_FORMS),
        ("MAX_COMMAND_FORMS", wire::MAX_COMMAND_FORMS),
        ("MAX_INPUTS", wire::MAX_INPUTS),
        ("MAX_COMMAND", wire::MAX_COMMAND),
        ("COMMAND_WINDOW", wire::COMMAND_WINDOW as usize),
        ("MAX_SUBSCRIPTIONS", named::MAX_SUBSCRIPTIONS),
        ("QUERY_WINDOW", named::QUERY_WINDOW),
        ("MAX_RELIABLE_BYTES", wire::MAX_RELIABLE_BYTES),
        ("MAX_VIEW", wire::MAX_VIEW),
        ("DELTA_RESUME_MS", wire::DELTA_RESUME_MS as usize),
        ("MAX_DEPTH", codec::MAX_DEPTH as usize),
        ("MAX_CLIENT_DEPTH", codec::MAX_CLIENT_DEPTH as usize),
        ("MAX_FREE_ITEMS", codec::MAX_FREE_ITEMS),
    ];
    let tables: [(_, BTreeMap<_, _>); 3] = [
        ("## Test vectors", vectors.collect()),
        ("## Close codes", reasons.collect()),
        ("## Limits", limits.map(|(name, limit)| (name.to_owned(), limit.to_string())).into()),
    ];
    let mut faults = Vec::new();
    for (heading, actual) in tables {
        let mut stated = rows(document, heading);
        for (name, value) in actual {
            if stated.remove(&name).as_ref() != Some(&value) {
                faults.push(format!("{name} should be {value}"));
            }
        }
        faults.extend(stated.into_keys().map(|name| format!("{name} is not in the code")));
    }
    faults
}

#[test]
fn the_document_agrees_with_the_code() {
    let faults = disagreements(DOCUMENT);
    assert!(faults.is_empty(), "docs/protocol.md is wrong:\n{}", faults.join("\n"));
}

#[test]
fn the_documented_schema_text_gives_the_fingerprint() {
    let block = DOCUMENT.split("```schema").nth(1).unwrap().split("```").next().unwrap();
    let mut schema = codec::Schema::default();
    block.split_whitespace().for_each(|word| schema.word(if word == "∅" { "" } else { word }));
    assert_eq!(schema.fingerprint(), fingerprint::<Yard>());
}

#[test]
fn a_change_to_the_document_is_noticed() {
    for (name, bytes) in encoded() {
        let mut wrong = bytes.clone();
        wrong[0] ^= 1;
        let [right, wrong] = [bytes, wrong].map(|bytes| format!("`{}` |", hex(&bytes)));
        let faults = disagreements(&DOCUMENT.replace(&right, &wrong));
        assert!(faults.iter().any(|fault| fault.starts_with(name)), "{name}: {faults:?}");
    }
    assert_eq!(disagreements(&DOCUMENT.replace("| `flood` |", "| `deluge` |")).len(), 2);
    assert_eq!(disagreements(&DOCUMENT.replace("| 1,100 |", "| 1,200 |")).len(), 1);
}
