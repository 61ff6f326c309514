use zoneweave_engine::SaveRank;
use zoneweave_proto::Peer;

use super::PeerEpoch;
use crate::SECOND;
use crate::zone::tests::{Bench, EAST, WEST};

#[test]
fn an_entity_is_handed_only_to_a_build_that_can_read_it() {
    let Bench { mut peers, mut cx, .. } = Bench::new(WEST);
    let peer = Peer { from: EAST.0, save_version: 2, save_size: 10, ..Peer::default() };
    peers.handle_header(&peer, &mut cx);
    let can_take = [(1, 99), (2, 10), (2, 11), (3, 1)].map(|(version, size)| {
        cx.build.rank = SaveRank { version, size };
        peers.can_take_entities(EAST, &cx)
    });
    assert_eq!(can_take, [true, true, false, false]);
}

#[test]
fn a_silent_zone_is_pinged_and_handed_nothing() {
    let mut bench = Bench::new(WEST);
    bench.hear_from(EAST);
    bench.cx.advance_to(bench.cx.now_us() + SECOND);
    assert!(!bench.peers.can_take_entities(EAST, &bench.cx));
    assert!(matches!(bench.messages()[..], [Peer { to: 1, ping: true, .. }]));
}

#[test]
fn a_deposed_owner_is_not_heard() {
    let Bench { mut peers, mut cx, .. } = Bench::new(WEST);
    let heard = [2, 2, 1].map(|epoch| {
        peers.handle_header(&Peer { from: EAST.0, epoch, ..Peer::default() }, &mut cx)
    });
    assert_eq!(heard, [PeerEpoch::Newer, PeerEpoch::Same, PeerEpoch::Stale]);
}
