//! A world snapshot: all that decides a world's future. `world/replay.rs` makes and restores them.

use std::sync::Arc;

use zoneweave::codec::{self, BitReader, BitWriter, DecodeError, Decoded};
use zoneweave::internal::FieldsOf;
use zoneweave::{EntityId, Game, State, Tick};

use crate::framed_body::FramedBody;
use crate::{Letter, Setting, World};

/// Each list of entities is in order of id, so that equal worlds have equal hashes.
#[derive(State, Clone, Debug, PartialEq)]
pub(crate) struct SnapshotData<F, P, M> {
    pub tick: Tick,
    pub next_counter: u64,
    pub entities: Vec<(EntityId, F)>,
    /// The entities that are here only to get mail.
    #[state(name = "resting")]
    pub offline: Vec<EntityId>,
    pub queue: Vec<Letter<M>>,
    /// As much of each replica's state history as a hook can look back on.
    #[state(name = "pasts")]
    pub histories: Vec<(EntityId, Vec<SavedVersion<P>>)>,
}

#[derive(State, Clone, Debug, PartialEq)]
pub(crate) struct SavedVersion<P> {
    pub since: Tick,
    pub body: FramedBody,
    pub public: P,
}

pub(crate) type SnapshotDataOf<G> =
    SnapshotData<FieldsOf<G>, <G as Game>::Public, <G as Game>::Mail>;

/// A whole world between two ticks, for the wire.
pub struct WorldSnapshot<G: Game>(pub(crate) SnapshotDataOf<G>);

impl<G: Game> WorldSnapshot<G> {
    /// The last tick that the world ran.
    pub fn tick(&self) -> Tick {
        self.0.tick
    }

    /// Appends it, as a delta if a base is given.
    pub fn write(&self, base: Option<&Self>, out: &mut BitWriter) {
        match base {
            Some(base) => codec::encode_change(&self.0, &base.0, out),
            None => self.0.encode(out),
        }
    }

    /// Reads what [`write`](WorldSnapshot::write) wrote.
    pub fn read(base: Option<&Self>, input: &mut BitReader<'_>) -> Decoded<Self> {
        match base {
            Some(base) => codec::decode_change(&base.0, input).map(WorldSnapshot),
            None => State::decode(input).map(WorldSnapshot),
        }
    }

    /// A world that goes on exactly as the original would have.
    pub fn to_world(&self, game: Arc<G>, setting: Setting) -> Decoded<World<G>> {
        World::from_snapshot(game, setting, self.0.clone())
            .map_err(|_| DecodeError::Invalid("world"))
    }
}
