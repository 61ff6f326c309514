//! All that a server can send, as a sequence of pieces. The first byte of each says what it is.

#![no_main]

use std::marker::PhantomData;

use zoneweave::codec::{BitReader, ClientVersion};
use zoneweave::{Body, Game, LoadError, Login, Spawn, State, Tick, WorldInfo, ZoneId};
use zoneweave_arena::Arena;
use zoneweave_fuzz::{Tree, pieces};
use zoneweave_mirror::{Change, Mirror};
use zoneweave_wire::{Header, ReliableMessage, ServerMessage};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((game, input)) = input.split_first() else { return };
    match game % 3 {
        // The types of the test vectors in docs/protocol.md.
        0 => receive::<Showing<(i32, Vec<u8>)>>(input),
        1 => receive::<Showing<Tree>>(input),
        _ => receive::<Arena>(input),
    }
});

fn receive<G: Game>(input: &[u8]) {
    let mut mirror = Mirror::<G>::new(0, ZoneId(0), ClientVersion(G::CLIENT_VERSION));
    for (kind, bytes) in pieces(input).filter_map(<[u8]>::split_first) {
        let mut changes = Vec::new();
        match kind % 3 {
            0 => datagram(&mut mirror, bytes, &mut changes),
            1 => {
                if let Ok((_, reliable)) = ReliableMessage::decode(bytes, mirror.version()) {
                    mirror.apply_reliable(reliable, &mut changes);
                }
            }
            _ => {
                if let Ok(message) = ServerMessage::decode(bytes) {
                    assert_eq!(ServerMessage::decode(&message.encode()), Ok(message));
                }
            }
        }
        for change in changes {
            if let Change::Shown(net_id) = change {
                let (_, history) = mirror.entity(net_id).expect("what is shown is held");
                history.latest().body_at(mirror.tick());
            }
        }
    }
}

fn datagram<G: Game>(mirror: &mut Mirror<G>, bytes: &[u8], changes: &mut Vec<Change>) {
    let (input, before) = (&mut BitReader::new(bytes), (mirror.tick(), mirror.ack()));
    let Ok(header) = Header::decode(input, mirror.tick()) else { return };
    if mirror.apply(&header, input, changes).is_err() {
        assert_eq!((mirror.tick(), mirror.ack()), before, "a refused datagram was acknowledged");
        assert_eq!(changes, &[], "a refused datagram changed the view");
    }
}

/// A game of which only the types are used.
struct Showing<P>(PhantomData<P>);

impl<P: State> Game for Showing<P> {
    const NAME: &'static str = "showing";
    type Input = ();
    type Predicted = Vec<u8>;
    type Public = P;
    type Private = Vec<u8>;
    type Hidden = ();
    type Command = ();
    type Reply = ();
    type Mail = ();
    type Event = u32;

    fn load(_: &WorldInfo) -> Result<Self, LoadError> {
        Ok(Showing(PhantomData))
    }

    fn create(&self, _: &Login) -> Spawn<Self> {
        unreachable!("a client creates nothing")
    }

    fn predict(&self, _: Tick, _: &mut Body, _: &mut Vec<u8>, _: &()) {}
}
