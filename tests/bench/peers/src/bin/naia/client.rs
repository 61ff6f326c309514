//! The untimed side: real clients, and stubs that ack for the viewers outside the sample.

use naia_client::transport::Socket;
use naia_client::{ClientConfig, JitterBufferType};
use naia_shared::{
    BitReader, BitWriter, Instant, PacketIndex, PacketType, Serde, StandardHeader, WorldRefType,
};
use zoneweave_peers::check::Decoded;
use zoneweave_peers::{ACK_DELAY, Result, TICK};

use crate::protocol::{Avatar, protocol};
use crate::transport::{ACK_WINDOW, Link, Network};
use crate::world::{Entity, World};

pub struct Client {
    naia: naia_client::Client<Entity>,
    link: Link,
    world: World,
    /// For each entity, the ticks since it appeared.
    ages: Vec<usize>,
}

impl Client {
    /// Starts the handshake.
    pub fn new(network: &Network, viewer: usize) -> Self {
        let config = ClientConfig {
            send_handshake_interval: TICK,
            // Applies each snapshot on arrival, so that it can be compared with its own tick.
            jitter_buffer: JitterBufferType::Bypass,
            ..ClientConfig::default()
        };
        let mut naia = naia_client::Client::new(config, protocol());
        let link = network.link(viewer);
        naia.connect(Box::new(link.clone()) as Box<dyn Socket>);
        Self { naia, link, world: World::default(), ages: Vec::new() }
    }

    pub fn is_connected(&self) -> bool {
        self.naia.connection_status().is_connected()
    }

    /// Applies and acks what has arrived.
    pub fn tick(&mut self) {
        let now = Instant::now();
        while self.link.has_packets() {
            self.naia.receive_all_packets();
        }
        // Each call acks what the one before it read.
        self.naia.receive_all_packets();
        self.naia.take_tick_events(&now);
        self.naia.process_all_packets(&mut self.world, &now);
        self.naia.take_world_events();
        self.naia.send_all_packets(&mut self.world);

        self.ages.iter_mut().for_each(|age| *age += 1);
        self.ages.resize(self.world.spawned(), 0);
    }

    pub fn view(&mut self) -> Vec<Decoded> {
        let world = &mut self.world;
        let decode = |entity: Entity| {
            // naia holds back an entity's updates until its spawn is acked.
            let age = self.ages[entity];
            let lag = if age < ACK_DELAY { age } else { 0 };
            Some(Decoded { state: world.get::<Avatar>(entity)?.get(), lag })
        };
        world.entities().into_iter().filter_map(decode).collect()
    }
}

/// Takes over from a connected client, and acks every packet without decoding it.
pub struct Stub {
    link: Link,
    next_packet: PacketIndex,
}

impl Stub {
    pub fn new(network: &Network, viewer: usize) -> Self {
        Self { link: network.link(viewer), next_packet: 0 }
    }

    /// Answers with heartbeats, as a real client does when it has nothing else to say.
    pub fn tick(&mut self) -> Result {
        let mut received = Vec::new();
        while let Some(packet) = self.link.pop() {
            let header = StandardHeader::de(&mut BitReader::new(&packet))
                .map_err(|_| "the server sent a packet without a header")?;
            if header.packet_type == PacketType::Data {
                received.push(header.sender_packet_index);
            }
        }
        for &newest in received.chunks(ACK_WINDOW).filter_map(<[_]>::last) {
            let mut writer = BitWriter::new();
            StandardHeader::new(PacketType::Heartbeat, self.next_packet, newest, u32::MAX)
                .ser(&mut writer);
            self.link.push(writer.to_packet().slice());
            self.next_packet = self.next_packet.wrapping_add(1);
        }
        Ok(())
    }
}
