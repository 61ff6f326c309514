//! The timed side: a naia server with an entity and a user for each player.

use std::time::Duration;

use naia_server::transport::Socket;
use naia_server::{ConnectEvent, ServerConfig, UserKey};
use naia_shared::Instant;
use zoneweave_peers::interest::Interest;
use zoneweave_peers::trace::Player;

use crate::protocol::{Avatar, protocol};
use crate::transport::{Network, viewer_at};
use crate::world::{Entity, World};

pub struct Server {
    naia: naia_server::Server<Entity>,
    /// Holds the players in the trace's order, so a player's number is its entity.
    world: World,
    interest: Interest,
    users: Vec<Option<UserKey>>,
}

impl Server {
    /// Spawns `players` and listens for their clients.
    pub fn new(network: &Network, players: &[Player]) -> Self {
        let mut config = ServerConfig { require_auth: false, ..ServerConfig::default() };
        config.connection.bandwidth.target_bytes_per_sec = u32::MAX;
        // Stubs do not answer pings. naia keeps its first guess at the round trip, 200 ms, which is
        // longer than an ack takes, so it sends nothing twice.
        config.ping.ping_interval = Duration::from_secs(86_400);
        let mut naia = naia_server::Server::new(config, protocol());
        naia.listen(Box::new(network.clone()) as Box<dyn Socket>);

        // An entity replicates only from a room. Users stay out of it, so that they see only what
        // is included in their scope.
        let room = naia.create_room().key();
        let mut world = World::default();
        for player in players {
            naia.spawn_entity(&mut world).insert_component(Avatar::new(player)).enter_room(&room);
        }
        let (interest, users) = (Interest::new(players.len()), vec![None; players.len()]);
        Self { naia, world, interest, users }
    }

    /// A tick before the trace starts. A connection has no bandwidth until it has been through one.
    pub fn idle(&mut self) {
        self.receive();
        self.naia.send_all_packets(&mut self.world);
    }

    /// Handles the handshakes and acks that have arrived.
    fn receive(&mut self) {
        let now = Instant::now();
        self.naia.receive_all_packets();
        self.naia.process_all_packets(&mut self.world, &now);
        for user in self.naia.take_world_events().read::<ConnectEvent>() {
            self.users[viewer_at(&self.naia.user(&user).address())] = Some(user);
        }
        self.naia.take_tick_events(&now);
    }

    /// Takes in acks and the new state, and encodes a snapshot for every viewer.
    pub fn tick(&mut self, players: &[Player]) {
        self.receive();
        for (entity, player) in players.iter().enumerate() {
            self.world.get_mut::<Avatar>(entity).expect("spawned with it").set(player);
        }
        for event in self.interest.update(players) {
            let user = self.users[event.viewer].expect("every viewer has connected");
            let mut scope = self.naia.user_scope_mut(&user);
            if event.enters {
                scope.include(&event.entity);
            } else {
                scope.exclude(&event.entity);
            }
        }
        self.naia.send_all_packets(&mut self.world);
    }

    pub fn visible(&self) -> usize {
        self.interest.visible()
    }
}
