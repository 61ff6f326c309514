//! All that a client can send. Each decoder gets the whole input.

#![no_main]

use zoneweave::codec::BitWriter;
use zoneweave_arena::{Command, Input};
use zoneweave_fuzz::{Tree, check_wire};
use zoneweave_wire::forms::ClientRange;
use zoneweave_wire::{ClientMessage, InputPacket};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(packet) = InputPacket::decode(bytes) {
        let mut out = BitWriter::default();
        packet.encode(&mut out);
        assert_eq!(InputPacket::decode(out.bytes()), Ok(packet));
    }
    if let Ok(message) = ClientMessage::decode(bytes) {
        assert_eq!(ClientMessage::decode(&message.encode()), Ok(message));
    }
    _ = ClientRange { oldest: 1, newest: 4 }.read_reply::<Tree>(bytes);
    check_wire::<Input>(bytes);
    check_wire::<Command>(bytes);
    check_wire::<Tree>(bytes);
});
