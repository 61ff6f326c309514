//! No bytes make a decoder panic, and damage to a snapshot is caught.

use zoneweave::{Rng, Vec3};
use zoneweave_mirror::ReceiveError;
use zoneweave_wire::{Ack, ClientMessage, InputPacket, ReliableMessage, ServerMessage};

use crate::oracle::Truth;
use crate::rig::{Client, Server, VERSION};
use crate::vectors;
use crate::yard::{Act, Yard, at, noise};

fn mutate(rng: &mut Rng, mut bytes: Vec<u8>) -> Vec<u8> {
    for _ in 0..=rng.below(3) {
        let at = rng.below(bytes.len() as u32) as usize;
        match rng.below(6) {
            0 => bytes.truncate(at),
            1 => drop(bytes.splice(at..at, noise(rng, 3))),
            // Runs of zeros and ones spell the largest numbers.
            2 => {
                drop(bytes.splice(at..at, [vec![0; rng.below(9) as usize], vec![255; 9]].concat()))
            }
            _ => bytes.get_mut(at).into_iter().for_each(|byte| *byte ^= 1 << rng.below(8)),
        }
    }
    bytes
}

/// A datagram with every kind of record, those that came before it, and the world that it shows.
fn busy_datagram() -> (Vec<u8>, Vec<Vec<u8>>, Server) {
    let (mut server, mut client) = (Server::new(1, 100), Client::new());
    let me = server.players[0];
    let ids = [1, 2, 3].map(|n| server.spawn(at(100 + n, 100), vec![1, 2, 3]));
    let before = server.exchange(&mut client, 1100).datagrams;
    server.tick(|world| {
        world.command(me, Act::Drift(Vec3::new(167, 0, 0)));
        world.command(me, Act::Private(vec![4, 5]));
        world.command(me, Act::Spawn(at(90, 90), vec![6]));
        world.command(ids[0], Act::Push(9));
        world.command(ids[1], Act::Teleport(at(110, 110)));
        world.command(ids[2], Act::Despawn);
    });
    (server.write(0, 1100).datagrams.remove(0), before, server)
}

fn client_after(datagrams: &[Vec<u8>]) -> Client {
    let mut client = Client::new();
    datagrams.iter().for_each(|bytes| _ = client.datagram(bytes).unwrap());
    client
}

#[test]
fn a_flipped_bit_never_puts_a_wrong_state_in_the_mirror() {
    let (datagram, before, server) = busy_datagram();
    let (me, truth, mut by_hash) = (server.players[0], Truth::of(&server.world), 0);
    for bit in 0..datagram.len() * 8 {
        let (mut client, mut damaged) = (client_after(&before), datagram.clone());
        damaged[bit / 8] ^= 1 << (bit % 8);
        match client.datagram(&damaged) {
            // The hash covers versions. The header, entity ids and net ids rest on QUIC's own integrity.
            Ok(_) => {
                truth.check_motion(me, &client.mirror).unwrap();
                for (_, id, history) in client.mirror.entities() {
                    let public_world = server.world.public_world();
                    let mut versions =
                        public_world.replicas().flat_map(|(_, f)| f.history.versions());
                    assert!(
                        versions.any(|v| v.hash() == history.latest().hash()),
                        "{id}, bit {bit}"
                    );
                }
            }
            Err(error) => {
                by_hash += usize::from(error == ReceiveError::Desync);
                client.datagram(&datagram).unwrap();
                assert_eq!(truth.check_all(me, &client.mirror), Ok(()), "after bit {bit}");
            }
        }
    }
    assert!(by_hash > datagram.len() * 2, "only {by_hash} were caught by the hash");
}

#[test]
fn noise_and_damaged_messages_never_panic_a_decoder() {
    let (datagram, before, _) = busy_datagram();
    let mut real: Vec<_> = vectors::encoded().into_iter().map(|(_, bytes)| bytes).collect();
    real.extend([datagram.clone(), datagram.clone(), datagram.clone(), before[0].clone()]);
    let (rng, mut accepted) = (&mut Rng::new(1), [0; 5]);
    for round in 0..100_000 {
        let (len, pick) = (rng.below(40), rng.below(real.len() as u32) as usize);
        let bytes = if round % 4 == 0 { noise(rng, len) } else { mutate(rng, real[pick].clone()) };
        let mut client = client_after(&before);
        let reliable = ReliableMessage::<Yard>::decode(&bytes, VERSION);
        let outcomes = [
            InputPacket::decode(&bytes).is_ok(),
            ClientMessage::decode(&bytes).is_ok(),
            ServerMessage::decode(&bytes).is_ok(),
            client.datagram(&bytes).is_ok(),
            reliable
                .map(|(_, reliable)| client.mirror.apply_reliable(reliable, &mut vec![]))
                .is_ok(),
        ];
        _ = client.datagram(&datagram);
        accepted.iter_mut().zip(outcomes).for_each(|(count, ok)| *count += u32::from(ok));
    }
    assert!(accepted.iter().all(|count| (100..99_000).contains(count)), "{accepted:?}");
}

#[test]
fn false_acks_harm_only_the_view_that_sends_them() {
    let (mut server, mut client, rng) = (Server::new(2, 100), Client::new(), &mut Rng::new(1));
    let mut ids = [0; 10].map(|_| server.spawn(at(101, 100), vec![]));
    for _ in 0..1000 {
        let (index, len) = (rng.below(10) as usize, rng.below(1000));
        ids[index] = server.tick(|world| {
            let next = world.command(ids[index], Act::Spawn(at(101, 100), noise(rng, len)));
            world.command(ids[index], Act::Despawn);
            next.unwrap().unwrap().unwrap()
        });
        server.exchange(&mut client, 1100);
        let mut ack = Ack { earlier: rng.bits() as u32, ..Ack::default() };
        server.write_to(1, 1100, |number, _| ack.number = number);
        ack.number = ack.number.wrapping_add(rng.between(-5, 3) as u16);
        ack.reliables = rng.bits() >> rng.below(64);
        server.replicator.handle_ack(1, &ack);
    }
    server.idle(&mut client, 5);
    assert_eq!(Truth::of(&server.world).check_all(server.players[0], &client.mirror), Ok(()));
}
