//! The two ends of a view. A test carries what passes between them, in any order that it likes.

use std::sync::Arc;

use bytes::Bytes;
use zoneweave::codec::{self, BitReader};
use zoneweave::internal::Epoch;
use zoneweave::{EntityId, Layout, Login, PlayerId, Tick, Vec3, WorldInfo, ZoneId};
use zoneweave_engine::{Audience, Setting, World};
use zoneweave_mirror::{Applied, Change, Mirror, ReceiveError};
use zoneweave_replication::{Frame, Replicator, ViewerId, Written};
use zoneweave_wire::pieces::Assembler;
use zoneweave_wire::{Ack, EventId, Header, MAX_DATAGRAM, ReliableMessage};

use crate::yard::{Act, Public, Yard};

pub const RADIUS_MM: i32 = 40_000;
pub const ZONE: ZoneId = ZoneId(0);

pub const VERSION: codec::ClientVersion = codec::ClientVersion(1);

pub struct Server {
    pub world: World<Yard>,
    pub replicator: Replicator<Yard>,
    /// The player of each viewer. All start at 100 m, 100 m.
    pub players: Vec<EntityId>,
    /// The events of the next tick.
    pub emitted: Vec<(EntityId, u32)>,
}

/// What one viewer is sent in one tick.
pub struct Sent {
    pub datagrams: Vec<Vec<u8>>,
    pub written: Written,
}

impl Server {
    pub fn new(viewers: u64, tick: u64) -> Server {
        let info = WorldInfo::new(1, Layout::new(1, 1, 200).unwrap(), 30).unwrap();
        let world = World::new(Arc::new(Yard), Setting::new(info, ZONE, Epoch(1), 1), Tick(tick));
        let mut server = Server {
            world,
            replicator: Replicator::new(RADIUS_MM),
            players: vec![],
            emitted: vec![],
        };
        server.tick(|world| {
            for player in 1..=viewers {
                let entity = world.create(&Login::new(PlayerId(player), "", ""));
                world.admit(entity, true, 0);
            }
        });
        for player in (1..=viewers).map(|player| PlayerId(player).into()) {
            let public_world = server.world.public_world();
            server.replicator.open(
                public_world,
                public_world.slot_of(player).unwrap(),
                0,
                ZONE,
                VERSION,
            );
            server.players.push(player);
        }
        server
    }

    pub fn tick<T>(&mut self, change: impl FnOnce(&mut World<Yard>) -> T) -> T {
        let tick = self.world.tick() + 1;
        self.world.begin(tick, 0);
        let result = change(&mut self.world);
        self.players.iter().for_each(|player| self.world.input(*player, tick, &(), None));
        self.world.finish();
        self.replicator.track(self.world.public_world());
        for (index, (entity, event)) in (0..).zip(self.emitted.drain(..)) {
            let (id, event) = (EventId { tick, index, entity }, codec::to_wire(&event).into());
            self.replicator.show(self.world.public_world(), id, Audience::Observers, event);
        }
        self.replicator.sweep(self.world.public_world());
        result
    }

    /// Runs a tick in which one entity does one thing.
    pub fn act(&mut self, id: EntityId, act: Act) -> Option<EntityId> {
        self.tick(|world| world.command(id, act).unwrap().unwrap())
    }

    pub fn spawn(&mut self, pos: Vec3, list: Vec<u8>) -> EntityId {
        self.act(self.players[0], Act::Spawn(pos, list)).unwrap()
    }

    pub fn write_to(
        &mut self,
        viewer: ViewerId,
        budget_bytes: usize,
        send: impl FnMut(u16, &[u8]),
    ) -> Written {
        let frame =
            Frame { input_ack: Default::default(), budget_bytes, thin: false, settled: true };
        self.replicator.write(viewer, &Yard, &self.world, frame, send)
    }

    pub fn write(&mut self, viewer: ViewerId, budget_bytes: usize) -> Sent {
        let mut datagrams = Vec::new();
        let written = self.write_to(viewer, budget_bytes, |_, bytes| {
            assert!(bytes.len() <= MAX_DATAGRAM, "a datagram of {} bytes", bytes.len());
            datagrams.push(bytes.to_vec());
        });
        Sent { datagrams, written }
    }

    /// Delivers all of this tick to the first viewer's client, and takes its ack.
    pub fn exchange(&mut self, client: &mut Client, budget_bytes: usize) -> Sent {
        let sent = self.write(0, budget_bytes);
        sent.written.reliable_batch.bodies.iter().for_each(|body| _ = client.reliable(body));
        sent.datagrams.iter().for_each(|bytes| _ = client.datagram(bytes).unwrap());
        self.replicator.handle_ack(0, &client.ack());
        sent
    }

    /// Runs some ticks in which nothing happens and nothing is lost.
    pub fn idle(&mut self, client: &mut Client, ticks: u32) {
        for _ in 0..ticks {
            self.tick(|_| {});
            self.exchange(client, MAX_DATAGRAM);
        }
    }
}

pub struct Client {
    pub mirror: Mirror<Yard>,
    /// What the last datagram or reliable message changed.
    pub changes: Vec<Change>,
    pub reliables: u64,
    pub assembler: Assembler,
    /// Each event that has come, and each count of dropped ones.
    pub events: Vec<(EntityId, u32)>,
    pub missed: Vec<(Option<EntityId>, u64)>,
}

impl Client {
    pub fn new() -> Client {
        let (changes, reliables, assembler, events, missed) = Default::default();
        Client {
            mirror: Mirror::new(0, ZONE, VERSION),
            changes,
            reliables,
            assembler,
            events,
            missed,
        }
    }

    pub fn datagram(&mut self, bytes: &[u8]) -> Result<(Header, Applied), ReceiveError> {
        self.changes.clear();
        let input = &mut BitReader::new(bytes);
        let header = Header::decode(input, self.mirror.tick())?;
        Ok((header, self.mirror.apply(&header, input, &mut self.changes)?))
    }

    /// Returns the tick at which it was made, unless it is a piece that others must follow.
    pub fn reliable(&mut self, body: &Bytes) -> Option<Tick> {
        self.changes.clear();
        self.reliables += 1;
        let (made, reliable) =
            ReliableMessage::decode(&self.assembler.push(body.clone())?, VERSION).unwrap();
        match reliable {
            ReliableMessage::Event { id, event, .. } => self.events.push((id.entity, event)),
            ReliableMessage::Missed(counts) => self.missed.extend(counts),
            state => self.mirror.apply_reliable(state, &mut self.changes),
        }
        Some(made)
    }

    pub fn ack(&self) -> Ack {
        Ack { reliables: self.reliables, ..self.mirror.ack() }
    }

    pub fn public(&self, id: EntityId) -> Option<&Public> {
        let (.., history) = self.mirror.entities().find(|(_, held, _)| *held == id)?;
        Some(history.latest().state)
    }
}
