//! The timed side: a Bevy app with an entity and a connected client for each player.

use bevy::ecs::entity::EntityHashMap;
use bevy::prelude::*;
use bevy_replicon::prelude::*;
use bevy_replicon::server::visibility::client_visibility::ClientVisibility;
use bevy_replicon::server::visibility::filters_mask::FilterBit;
use bevy_replicon::server::visibility::registry::FilterRegistry;
use bevy_replicon::shared::backend::channels::ClientChannel;
use bevy_replicon::shared::replication::registry::ReplicationRegistry;
use zoneweave_peers::interest::Interest;
use zoneweave_peers::trace::Player;

use crate::protocol::{self, Message, Position, Status, split};

/// The size at which replicon starts another message, as in its own tests.
const MAX_MESSAGE: usize = 1200;

pub struct Server {
    app: App,
    interest: Interest,
    in_range: FilterBit,
    entities: Vec<Entity>,
    clients: Vec<Entity>,
    viewers: EntityHashMap<usize>,
}

impl Server {
    /// Spawns and connects `players`, with every view empty.
    pub fn new(players: &[Player]) -> Self {
        let mut app = protocol::app();
        app.world_mut().resource_mut::<NextState<ServerState>>().set(ServerState::Running);
        app.update();

        let world = app.world_mut();
        let in_range = world.resource_scope(|world, mut filters: Mut<FilterRegistry>| {
            world.resource_scope(|world, mut registry: Mut<ReplicationRegistry>| {
                filters.register_scope::<Entity>(world, &mut registry, ScopeLifetime::WhileVisible)
            })
        });
        let entities: Vec<_> =
            players.iter().map(|player| world.spawn((Replicated, split(player))).id()).collect();
        let connect = |own: &Entity| {
            // Entities are visible until they are hidden. A viewer keeps its own, so that in a
            // crowd nothing is hidden and replicon's look-ups end at an empty map.
            let mut visibility = ClientVisibility::default();
            for &entity in entities.iter().filter(|&entity| entity != own) {
                visibility.set(entity, in_range, false);
            }
            world.spawn((ConnectedClient { max_size: MAX_MESSAGE }, visibility)).id()
        };
        let clients: Vec<_> = entities.iter().map(connect).collect();
        let viewers = clients.iter().copied().zip(0..).collect();
        Self { app, interest: Interest::new(players.len()), in_range, entities, clients, viewers }
    }

    /// Takes in each viewer's acks and the new state, and encodes a snapshot for every viewer.
    pub fn tick(&mut self, players: &[Player], acks: Vec<Vec<u8>>) {
        let world = self.app.world_mut();
        let mut messages = world.resource_mut::<ServerMessages>();
        for (&client, acks) in self.clients.iter().zip(acks).filter(|(_, acks)| !acks.is_empty()) {
            messages.insert_received(client, ClientChannel::MutationAcks, acks);
        }
        for (&entity, player) in self.entities.iter().zip(players) {
            let (position, status) = split(player);
            world.get_mut::<Position>(entity).expect("spawned with it").set_if_neq(position);
            world.get_mut::<Status>(entity).expect("spawned with it").set_if_neq(status);
        }
        for event in self.interest.update(players) {
            let client = self.clients[event.viewer];
            let mut view = world.get_mut::<ClientVisibility>(client).expect("spawned with it");
            view.set(self.entities[event.entity], self.in_range, event.enters);
        }
        self.app.update();
    }

    /// The last tick's messages, by viewer.
    pub fn take_sent(&mut self) -> Vec<Vec<Message>> {
        let mut sent: Vec<_> = self.clients.iter().map(|_| Vec::new()).collect();
        let mut messages = self.app.world_mut().resource_mut::<ServerMessages>();
        for (client, channel, bytes) in messages.drain_sent() {
            sent[self.viewers[&client]].push(Message { channel, bytes });
        }
        sent
    }

    pub fn visible(&self) -> usize {
        self.interest.visible()
    }
}
