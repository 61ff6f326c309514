//! What a client should not send is dropped or refused with a reason, and counted. A bystander in
//! the same zone and on the same gateway notices nothing.

use bytes::Bytes;
use zoneweave::{Game, Login, PlayerId, codec};
use zoneweave_client::Status;
use zoneweave_cluster::Count;
use zoneweave_connection::TransportEvent;
use zoneweave_sim::internals::*;
use zoneweave_testkit::{ClientId, Cluster, Plan};
use zoneweave_wire::{ClientMessage, DisconnectReason, InputPacket, MAX_COMMAND, WireInput};

use crate::lab::tap::{encode, server_tick, step_until};
use crate::lab::{Act, Input, Lab, Reply, at, ms, run_command, secs, walk};

/// Whether a walking bystander misses a snapshot or an input, or is corrected, during a scenario.
fn is_noticed(scenario: impl FnOnce(&mut Cluster<Lab>)) -> bool {
    let mut cluster = Cluster::<Lab>::new(Plan::new());
    let bystander = cluster.join(1, "100,100");
    walk(&mut cluster, bystander, 1, 0);
    cluster.run(secs(1));
    let (before, first) = (cluster.client(bystander).stats(), server_tick(&cluster));
    scenario(&mut cluster);
    cluster.run(secs(1));
    let after = cluster.client(bystander).stats();
    cluster.client(bystander).status() != Status::Playing
        || after.inputs_missed != before.inputs_missed
        || after.corrections + after.hash_mismatches > 0
        || after.acks - before.acks + 1 < server_tick(&cluster).since(first)
        || after.longest_stall > ms(51)
}

fn unnoticed(scenario: impl FnOnce(&mut Cluster<Lab>)) {
    assert!(!is_noticed(scenario), "the bystander noticed");
}

fn assert_refused(cluster: &mut Cluster<Lab>, client: ClientId, reason: DisconnectReason) {
    cluster.run(secs(1));
    assert_eq!(cluster.client(client).status(), Status::Disconnected(reason));
    assert_eq!(cluster.count(Count::Disconnect(reason)), 1);
    assert_eq!(cluster.sessions(cluster.gateways()[0]), 1);
}

/// The offender has not moved from where they joined, and honest play still works for them.
fn assert_plays_on(cluster: &mut Cluster<Lab>, client: ClientId) {
    let pos = |cluster: &Cluster<Lab>| cluster.entity(PlayerId(2)).unwrap().1.body().pos;
    assert_eq!(pos(cluster), at(105, 100));
    walk(cluster, client, 0, 1);
    cluster.run(secs(1));
    assert!(pos(cluster).y > 104_000);
    assert_eq!(run_command(cluster, client, Act::Log(1)), Reply::Done);
}

fn connect(cluster: &mut Cluster<Lab>) -> ClientId {
    cluster.connect_as(&Login::new(PlayerId(2), "", "105,100"))
}

fn say(cluster: &mut Cluster<Lab>, client: ClientId, message: ClientMessage) {
    cluster.inject(client, TransportEvent::Message(message.encode()));
}

#[test]
fn the_bystander_does_notice_a_zone_that_stalls() {
    assert!(is_noticed(|cluster| cluster.pause(cluster.nodes()[0], ms(100))));
}

#[test]
fn malformed_packets_are_dropped() {
    unnoticed(|cluster| {
        let client = cluster.join(2, "105,100");
        let good = encode(&InputPacket::default());
        let bad =
            [vec![], vec![0xff; 1100], vec![0; 40], good[..1].into(), [&good, &[0][..]].concat()];
        bad.into_iter()
            .for_each(|bytes| cluster.inject(client, TransportEvent::Datagram(bytes.into())));
        cluster.run(ms(100));
        assert_eq!(cluster.count(Count::MalformedPacket), 5);
        assert_plays_on(cluster, client);
    });
}

#[test]
fn illegal_input_values_are_dropped() {
    unnoticed(|cluster| {
        let client = cluster.join(2, "105,100");
        cluster.run(ms(500));
        let mut left = 20;
        cluster.script(client, move |_| {
            left -= 1;
            Input { x: if left >= 0 { 100 } else { 0 }, ..Input::default() }
        });
        cluster.run(secs(2));
        assert_eq!(cluster.count(Count::InvalidInput), 20);
        assert_plays_on(cluster, client);
    });
}

#[test]
fn inputs_for_far_ticks_are_dropped_and_do_not_block_later_ones() {
    unnoticed(|cluster| {
        let client = cluster.join(2, "105,100");
        let body = Bytes::from(codec::to_wire(&Input { x: 1, ..Input::default() }));
        for ahead in [70, 10_000, 32_767, 50_000] {
            let last_tick = (server_tick(cluster).0 + ahead) as u16;
            let inputs = vec![WireInput { body: body.clone(), lag: 0 }; 3];
            let packet = encode(&InputPacket { ack: None, last_tick, inputs });
            cluster.inject(client, TransportEvent::Datagram(packet));
        }
        cluster.run(secs(3));
        assert_eq!(cluster.count(Count::InputWindow), 4);
        assert_plays_on(cluster, client);
    });
}

#[test]
fn a_burst_is_thinned_and_a_flood_is_disconnected() {
    unnoticed(|cluster| {
        let (client, packet) = (cluster.join(2, "105,100"), encode(&InputPacket::default()));
        let flood = |cluster: &mut Cluster<Lab>, count| {
            (0..count)
                .for_each(|_| cluster.inject(client, TransportEvent::Datagram(packet.clone())));
        };
        flood(cluster, 300);
        cluster.run(secs(2));
        assert!((60..100).contains(&cluster.count(Count::PacketRate)), "{:?}", cluster.counts());
        assert_plays_on(cluster, client);

        for _ in 0..100 {
            flood(cluster, 100);
            cluster.run(ms(10));
        }
        assert_refused(cluster, client, DisconnectReason::Flood);
    });
}

#[test]
fn commands_past_the_window_are_a_flood() {
    unnoticed(|cluster| {
        let (client, body) = (cluster.join(2, "105,100"), codec::to_wire(&Act::Log(1)));
        for number in 1..=33 {
            let body = body.clone().into();
            say(cluster, client, ClientMessage::Command { number, confirmed: 0, body });
        }
        assert_refused(cluster, client, DisconnectReason::Flood);
    });
}

#[test]
fn a_gap_in_the_numbers_of_commands_is_refused() {
    for answered in [0, 1] {
        unnoticed(|cluster| {
            let (client, body) = (cluster.join(2, "105,100"), codec::to_wire(&Act::Log(1)).into());
            (0..answered).for_each(|_| _ = run_command(cluster, client, Act::Log(1)));
            let (number, confirmed) = (answered + 2, answered);
            say(cluster, client, ClientMessage::Command { number, confirmed, body });
            assert_refused(cluster, client, DisconnectReason::Malformed);
        });
    }
}

#[test]
fn oversized_undecodable_and_misplaced_messages_are_refused() {
    let command = |body: Vec<u8>| {
        ClientMessage::Command { number: 1, confirmed: 0, body: body.into() }.encode()
    };
    let oversized = codec::to_wire(&Act::All(vec![Act::Log(1); MAX_COMMAND]));
    let too_deep = (0..40).fold(Act::Log(1), |act, _| Act::All(vec![act]));
    let messages = [
        command(oversized),
        command(codec::to_wire(&too_deep)),
        command(vec![0xff]),
        ClientMessage::Hello { token: String::new(), resume: None }.encode(),
        Bytes::from_static(&[200]),
    ];
    for message in messages {
        unnoticed(|cluster| {
            let client = cluster.join(2, "105,100");
            cluster.inject(client, TransportEvent::Message(message));
            assert_refused(cluster, client, DisconnectReason::Malformed);
            assert_eq!(cluster.entity(PlayerId(2)).unwrap().1.private().log, [0; 0]);
        });
    }
}

#[test]
fn a_forged_token_is_refused_and_does_not_displace_its_player() {
    unnoticed(|cluster| {
        let client = cluster.connect_with_token("1".into());
        assert_refused(cluster, client, DisconnectReason::BadToken);
        assert_eq!(cluster.count(Count::Login), 1);
    });
}

#[test]
fn another_protocol_version_is_refused() {
    unnoticed(|cluster| {
        let client = connect(cluster);
        step_until(cluster, |cluster| cluster.gateway_of(client).is_some());
        say(cluster, client, ClientMessage::OtherProtocol(1));
        assert_refused(cluster, client, DisconnectReason::UpdateRequired);
    });
}

#[test]
fn another_schema_or_map_is_refused_before_a_body_is_made() {
    let cases = [(1, 0, DisconnectReason::UpdateRequired), (0, 1, DisconnectReason::MapMismatch)];
    for (schema_change, map_change, reason) in cases {
        unnoticed(|cluster| {
            let client = connect(cluster);
            step_until(cluster, |cluster| cluster.count(Count::Login) == 2);
            // So that the client's own, honest message comes too late.
            cluster.freeze(client, ms(200));
            let fingerprint = zoneweave_engine::fingerprint::<Lab>() ^ schema_change;
            let versions = codec::to_wire(&(1u32, vec![fingerprint])).into();
            let map_hash = cluster.game().map_hash() ^ map_change;
            say(
                cluster,
                client,
                ClientMessage::Ready { versions, map_hash, sync_fingerprint: 0, grown_zones: 0 },
            );
            cluster.run(ms(100));
            say(cluster, client, ClientMessage::MapVerdict { map_hash, accepts: false });
            assert_refused(cluster, client, reason);
            assert!(cluster.entity(PlayerId(2)).is_none());
        });
    }
}
