//! The codecs alone. The protocol's test vectors need both halves of replication, so they are with the
//! tests of `zoneweave-replication`.

mod forms;

use zoneweave::codec::{BitReader, BitWriter};
use zoneweave_wire::pieces::Assembler;
use zoneweave_wire::snapshot::{TRAILER_BITS, Trailer, read_skip, skip_bits, skip_code};
use zoneweave_wire::{
    ClientMessage, InputPacket, MAX_COMMAND_FORMS, MAX_INPUT_FORMS, MAX_INPUTS, MAX_VIEW, WireInput,
};

#[test]
fn pieces_are_joined_and_those_without_a_beginning_or_without_an_end_are_dropped() {
    let mut assembler = Assembler::default();
    let mut push = |kind: u8, transfer: u8, bytes: &[u8]| {
        assembler.push([&[kind, transfer, 0, 0, 0], bytes].concat().into()).map(Vec::from)
    };
    let (first, middle, last, cancel) = (8, 9, 10, 11);
    assert_eq!(
        [push(first, 1, b"a"), push(first, 2, b"x"), push(middle, 1, b"b")],
        [None, None, None]
    );
    assert_eq!(push(last, 1, b"c"), Some(b"abc".to_vec()));
    assert_eq!(
        [push(last, 1, b"c"), push(cancel, 2, b""), push(last, 2, b"y")],
        [None, None, None]
    );
    push(first, 3, &vec![0; 1 << 20]);
    assert_eq!([push(middle, 3, b"a"), push(last, 3, b"b")], [None, None]);
}

#[test]
fn sizes_are_accepted_up_to_their_limits_and_refused_past_them() {
    let packet = |count, bytes| {
        let inputs = vec![WireInput { body: vec![7; bytes].into(), lag: 9 }; count];
        let (packet, mut out) =
            (InputPacket { ack: None, last_tick: 1, inputs }, Default::default());
        packet.encode(&mut out);
        InputPacket::decode(out.bytes()) == Ok(packet)
    };
    assert!(
        packet(MAX_INPUTS, MAX_INPUT_FORMS)
            && !packet(MAX_INPUTS + 1, 1)
            && !packet(1, MAX_INPUT_FORMS + 1)
    );
    let command = |bytes| {
        let command =
            ClientMessage::Command { number: 1, confirmed: 0, body: vec![7; bytes].into() };
        ClientMessage::decode(&command.encode()) == Ok(command)
    };
    assert!(command(MAX_COMMAND_FORMS) && !command(MAX_COMMAND_FORMS + 1));
}

#[test]
fn every_skip_and_the_trailer_read_back_from_the_words_that_the_packer_writes() {
    for skip in 1..=MAX_VIEW {
        let (mut out, trailer) =
            (BitWriter::default(), Trailer { complete: skip % 2 == 0, hash: skip as u16 });
        out.bits(skip_code(skip, skip_bits(skip)), skip_bits(skip) as u32);
        out.bits(trailer.code(), TRAILER_BITS as u32);
        let input = &mut BitReader::new(out.bytes());
        assert_eq!([read_skip(input), read_skip(input)], [Ok(Some(skip - 1)), Ok(None)]);
        assert_eq!(Trailer::read(input), Ok(trailer));
    }
}
