//! Stands in for a cluster's partitions: one world that holds every named entity, and never rests a durable one.

use std::collections::BTreeMap;

use zoneweave::{Entity, EntityId, Game, Name, PlayerId, Tick};
use zoneweave_engine::{EntityExt, World};

/// A transient named entity ends when it has been idle for this long.
const IDLE_MS: u64 = 10_000;

pub(super) struct LonePartition<G: Game> {
    world: World<G>,
    /// When each transient entity was last used. It may hold entities that have despawned.
    transients: BTreeMap<EntityId, Tick>,
}

impl<G: Game> LonePartition<G> {
    pub fn new(world: World<G>) -> Self {
        LonePartition { world, transients: BTreeMap::new() }
    }

    pub fn world(&self) -> &World<G> {
        &self.world
    }

    pub fn world_mut(&mut self) -> &mut World<G> {
        &mut self.world
    }

    /// Inside a tick, has the game make an entity unless it exists. Says whether it exists now.
    pub fn create(&mut self, name: &Name) -> bool {
        if self.world.entity(name.id()).is_none() {
            let Some(entity) = self.world.named().create(name) else { return false };
            if !entity.is_durable() {
                self.transients.insert(entity.id(), self.world.tick());
            }
            self.world.admit(entity, false, 0);
        }
        true
    }

    /// Keeps a transient entity from ending for a while.
    pub fn note_used(&mut self, id: EntityId) {
        if let Some(used) = self.transients.get_mut(&id) {
            *used = self.world.tick();
        }
    }

    pub fn query(&mut self, id: EntityId, player: PlayerId, query: G::Command) -> Option<G::Reply> {
        self.note_used(id);
        self.world.named().query(id, player, query)
    }

    /// Ends the tick, and returns what was spawned in it, which belongs in the open world.
    pub fn finish(&mut self) -> Vec<Entity<G>> {
        let world = &mut self.world;
        world.finish_without_queue();
        world.take_dirty(true);
        let (now, idle_ticks) = (world.tick(), world.setting().info.ticks(IDLE_MS));
        self.transients.retain(|id, used| {
            let Some(entity) = world.entity(*id) else { return false };
            let ends = now.since(*used) >= idle_ticks && entity.next_due().is_none();
            if ends {
                world.release(*id, false);
                world.effects().despawned.push(*id);
            }
            !ends
        });
        world.take_spawns()
    }
}
