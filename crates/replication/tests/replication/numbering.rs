//! A client may hear from both a deposed zone and its successor, each with a view of its own.

use zoneweave_mirror::Mirror;
use zoneweave_wire::{Ack, MAX_DATAGRAM};

use crate::rig::{Client, Server, VERSION, ZONE};

#[test]
fn only_a_view_with_no_ack_takes_a_new_number() {
    let mut server = Server::new(1, 100);
    server.write(0, MAX_DATAGRAM);
    assert!(server.replicator.renumber(0, 16));

    let mut client = Client { mirror: Mirror::new(16, ZONE, VERSION), ..Client::new() };
    server.tick(|_| {});
    let (header, applied) = client.datagram(&server.write(0, MAX_DATAGRAM).datagrams[0]).unwrap();
    assert_eq!((header.view, header.opening, applied.complete), (16, Some((ZONE, VERSION)), true));

    server.replicator.handle_ack(0, &client.ack());
    assert!(!server.replicator.renumber(0, 32));
    assert_eq!(server.replicator.view(0), 16);
}

#[test]
fn a_view_is_given_up_by_a_reset_or_by_an_ack_of_a_later_one() {
    let (mut server, mut client) = (Server::new(1, 100), Client::new());
    let ack = |view, reset| Ack { view, reset, ..Ack::default() };
    assert!(!server.replicator.is_given_up(0, &ack(16, false)), "it can still open");

    server.idle(&mut client, 1);
    assert!(server.replicator.is_given_up(0, &ack(16, false)));
    assert!(server.replicator.is_given_up(0, &ack(0, true)));
    assert!(!server.replicator.is_given_up(0, &ack(0, false)));
    assert!(!server.replicator.is_given_up(0, &ack(255, true)), "that is of the view before");
}
