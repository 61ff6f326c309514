//! Rollback and lockstep: a client has the whole of an instance, and steps it as the server does.
//!
//! A view begins with the events that the client may have missed, and a parcel that holds the world.
//! In lockstep, datagrams then bring the last few turns, and a client that has missed one gets it as
//! a parcel. In rollback they bring the world anew, as a change from the last that the client has
//! acknowledged. A change that is too large for a few datagrams is a parcel too.

use zoneweave::codec::{self, BitReader, BitWriter, Decoded};
use zoneweave::{EntityId, Game};
use zoneweave_engine::{WorldSnapshot, whole_fingerprint};

/// The first byte of such a view's datagrams.
pub const KIND: u8 = 3;
/// How many of the newest turns each datagram has. The count must fit two bits.
pub const REPEATED_TICK_LOGS: u64 = 3;
/// How many turns or states either end keeps for the other.
pub const MAX_KEPT: usize = 256;
/// The most datagrams that one state takes. All must arrive, and QUIC's buffer holds only five.
pub const MAX_PIECES: usize = 4;
/// What an ack's `earlier` is while a lockstep client lacks no turn.
pub const NO_GAP: u32 = u32::MAX;

/// Raise it when these views change in form, so that older clients are told to update.
const REVISION: u64 = 2;

/// What a client must share with the server in order to follow such a view.
pub fn fingerprint<G: Game>() -> u64 {
    whole_fingerprint::<G>().wrapping_add(REVISION)
}

/// One authoritative state.
pub struct Checkpoint<G: Game> {
    pub snapshot: WorldSnapshot<G>,
    /// Each player's input for its tick.
    pub inputs: Vec<(EntityId, G::Input)>,
    pub hash: u64,
}

impl<G: Game> Checkpoint<G> {
    pub fn write(&self, base: Option<&Self>, out: &mut BitWriter) {
        out.bits(self.hash, 64);
        codec::encode_change(&self.inputs, base.map_or(&Vec::new(), |base| &base.inputs), out);
        self.snapshot.write(base.map(|base| &base.snapshot), out);
    }

    pub fn read(base: Option<&Self>, input: &mut BitReader<'_>) -> Decoded<Self> {
        let hash = input.bits(64)?;
        let inputs = codec::decode_change(base.map_or(&Vec::new(), |base| &base.inputs), input)?;
        let snapshot = WorldSnapshot::read(base.map(|base| &base.snapshot), input)?;
        input.finish()?;
        Ok(Checkpoint { snapshot, inputs, hash })
    }
}
