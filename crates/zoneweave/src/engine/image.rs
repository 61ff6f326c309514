//! Saves, restores and hashes entities and whole worlds.

use std::sync::Arc;

use super::{Letter, Setting, World};
use crate::codec::{self, BitReader, BitWriter, DecodeError, Decoded, Loaded, SaveError};
use crate::entity::{Fields, FieldsOf};
use crate::{Body, Entity, EntityId, Game, State, Tick, Vec3};

impl<G: Game> Entity<G> {
    /// All its state but its id, in the saved form.
    #[doc(hidden)]
    pub fn save(&self) -> Vec<u8> {
        codec::to_save(&self.fields)
    }

    /// Reads what `save` wrote.
    #[doc(hidden)]
    pub fn load(id: EntityId, saved: &[u8]) -> Loaded<Self> {
        Ok(Entity::new(id, codec::from_save(saved)?))
    }
}

/// All that decides a world's future, in order of id.
#[derive(State, Clone, Debug, PartialEq)]
struct SnapshotData<F, P, M> {
    tick: Tick,
    next_counter: u64,
    entities: Vec<(EntityId, F)>,
    /// The entities that are here only to get mail.
    resting: Vec<EntityId>,
    queue: Vec<Letter<M>>,
    /// As much of each figure's past as a hook can look back on.
    pasts: Vec<(EntityId, Vec<Past<P>>)>,
}

#[derive(State, Clone, Debug, PartialEq)]
struct Past<P> {
    since: Tick,
    body: Body,
    public: P,
}

type SnapshotDataOf<G> = SnapshotData<FieldsOf<G>, <G as Game>::Public, <G as Game>::Mail>;

/// A whole world between two ticks, for the wire.
pub struct WorldSnapshot<G: Game>(SnapshotDataOf<G>);

impl<G: Game> WorldSnapshot<G> {
    /// The last tick that the world ran.
    pub fn tick(&self) -> Tick {
        self.0.tick
    }

    /// Appends it, as a change from another if one is given.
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

    /// A world that goes on exactly as the pictured one would have.
    pub fn to_world(&self, game: Arc<G>, setting: Setting) -> Decoded<World<G>> {
        World::from_image(game, setting, self.0.clone()).map_err(|_| DecodeError::Invalid("world"))
    }
}

impl<G: Game> World<G> {
    /// With as much of the past as a hook of the next tick can look back on.
    pub fn snapshot(&self) -> WorldSnapshot<G> {
        WorldSnapshot(self.image())
    }

    /// With all the past that it remembers, which a player who makes up ticks may look back on.
    pub fn long_snapshot(&self) -> WorldSnapshot<G> {
        WorldSnapshot(self.image_since(self.public_world.horizon()))
    }

    fn image(&self) -> SnapshotDataOf<G> {
        self.image_since(super::SubTick::of(self.tick()).before(self.setting.rewind).tick())
    }

    fn image_since(&self, reach: Tick) -> SnapshotDataOf<G> {
        let shared = self.entities().filter(|entity| !self.is_unshared(entity.id));
        let mut entities: Vec<_> = shared.map(|e| (e.id, e.fields.clone())).collect();
        entities.sort_unstable_by_key(|(id, _)| *id);
        let resting = self.residents.iter().filter(|(_, resident)| resident.slot.is_none());
        let mut resting: Vec<_> = resting.map(|(_, resident)| resident.entity.id).collect();
        resting.retain(|id| !self.is_unshared(*id));
        resting.sort_unstable();

        let replicas = self.public_world.replicas().filter(|(_, replica)| !replica.removed);
        let pasts = replicas.map(|(_, replica)| {
            let first = replica.history.at(reach).map_or(Tick(0), |version| version.since);
            let versions = replica.history.versions().filter(|version| version.since >= first);
            let past =
                versions.map(|v| Past { since: v.since, body: v.body, public: v.state.clone() });
            (replica.id, past.collect())
        });
        let mut pasts: Vec<_> = pasts.collect();
        pasts.sort_unstable_by_key(|(id, _)| *id);
        let (tick, next_counter) = (self.tick(), self.effects.next_counter);
        SnapshotData { tick, next_counter, entities, resting, queue: self.queue.clone(), pasts }
    }

    /// The whole world between two ticks, transient entities and ghosts included.
    pub fn save(&self) -> Vec<u8> {
        codec::to_save(&self.image())
    }

    /// A hash of all that [`save`](World::save) holds.
    pub fn hash(&self) -> u64 {
        codec::hash(&self.image(), &mut BitWriter::default())
    }

    /// A world that goes on exactly as the saved one would have.
    pub fn restore(game: Arc<G>, setting: Setting, saved: &[u8]) -> Loaded<Self> {
        World::from_image(game, setting, codec::from_save(saved)?)
    }

    fn from_image(game: Arc<G>, setting: Setting, image: SnapshotDataOf<G>) -> Loaded<Self> {
        if (image.tick.0 | image.next_counter) >> 40 != 0 {
            return Err(SaveError("it is older than any world".into()));
        }
        let mut world = World::new(game, setting, image.tick);
        world.effects.next_counter = image.next_counter;
        for (id, past) in image.pasts {
            for version in past {
                world.public_world.restore_version(id, version.since, version.body, version.public);
            }
        }
        for (id, fields) in image.entities {
            if !world.may_hold(id) {
                return Err(SaveError(format!("{id} is saved twice")));
            }
            let Fields { body, .. } = fields;
            let visible = image.resting.binary_search(&id).is_err();
            let key = world.insert(Entity::new(id, fields), visible);
            world.update_bounds(key);
            world.residents[key].touched = false;
            world.drifting.extend((id.player().is_none() && body.vel != Vec3::ZERO).then_some(id));
        }
        world.touched.clear();
        world.public_world.finish();
        world.queue = image.queue;
        Ok(world)
    }
}
