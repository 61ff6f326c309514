//! What a partition asks of its world: making named entities, their queries, and their share of the time.
//!
//! None of this is in the op log, because a partition is neither recorded nor sent to clients.

use zoneweave::codec::{self, MAX_DEPTH};
use zoneweave::internal::{NameExt, new_query, new_zone, spawn_fields};
use zoneweave::{Body, Entity, EntityId, Game, Name, PlayerId, State};

use super::World;
use crate::quota::Holder;
use crate::sync_test::assert_same;
use crate::{EntityExt, Work};

/// About how long saving one byte of an entity takes.
const SAVE_NS_PER_BYTE: u64 = 4;

/// The named entities of one partition.
pub struct Named<'a, G: Game>(pub(super) &'a mut World<G>);

impl<G: Game> Named<'_, G> {
    /// Makes the entity of a name, if the game has one. It is then to be admitted.
    pub fn create(self, name: &Name) -> Option<Entity<G>> {
        let (World { game, public_world, sync_test, effects, .. }, id) = (self.0, name.id());
        name.check(G::NAMED_KINDS).ok()?;
        public_world.hook_monitor().watch(id, || {
            let made = game.create_named(name).map(spawn_fields);
            if let Some(sync_test) = sync_test {
                let again = sync_test.game().create_named(name).map(spawn_fields);
                assert_same("create_named", Some(id), &made, &again);
            }
            let mut fields = made?;
            fields.body = Body::default();
            // An overdue wake would run before the first mail. If it despawned, that mail would make the
            // entity again without end.
            fields.wake.at = fields.wake.at.map(|due| due.max(public_world.tick()));
            Some(effects.make(id, fields).with_name(Some(name.clone())))
        })
    }

    /// Inside a tick, has an entity answer a client's query. Gives `None` if it is not here, refuses, or
    /// gives a reply that nests too deep.
    pub fn query(self, id: EntityId, player: PlayerId, command: G::Command) -> Option<G::Reply> {
        let world = self.0;
        let key = world.residents.living(id)?;
        let context = world.prepare(key, world.tick()).context(&world.setting, id, 0);
        world.effects.budget.begin_hook(Holder { id, founder: id }, 0);
        let mut query =
            new_query(new_zone(context, &world.public_world, &mut world.effects), player);
        let (began_ns, monitor) = (world.stopwatch.now_ns(), world.public_world.hook_monitor());
        let reply =
            monitor.watch(id, || world.game.query(&mut query, &world.residents[key], command));
        world.throttle.charge(id, Work::Clients, world.stopwatch.add_since(began_ns));
        if !reply.nests_within(MAX_DEPTH + 1) {
            codec::discard(reply);
            return None;
        }
        reply
    }

    /// Counts the time that saving an entity has taken against the work that changes it.
    pub fn charge_for_save(self, id: EntityId, bytes: usize) {
        for work in [Work::Mail, Work::Timers] {
            self.0.throttle.charge(id, work, bytes as u64 * SAVE_NS_PER_BYTE);
        }
    }

    /// Counts time that was spent for an entity outside its hooks.
    pub fn charge(self, id: EntityId, work: Work, took_ns: u64) {
        self.0.throttle.charge(id, work, took_ns);
    }

    /// Those of these players who may not subscribe to an entity. That is all, if it is not here.
    pub fn refused_subscribers(self, id: EntityId, players: &[PlayerId]) -> Vec<PlayerId> {
        let (world, mut refused) = (self.0, players.to_vec());
        if let Some(key) = world.residents.living(id) {
            let (began_ns, me) = (world.stopwatch.now_ns(), &world.residents[key]);
            let ask = || refused.retain(|player| !world.game.may_subscribe(me, *player));
            world.public_world.hook_monitor().watch(id, ask);
            world.throttle.charge(id, Work::Clients, world.stopwatch.add_since(began_ns));
        }
        refused
    }
}
