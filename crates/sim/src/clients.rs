//! A test's clients. Each is a real client with a clock of its own, and is polled once a frame until it
//! is disconnected. Their packets are in `links`.

use std::time::Duration;

use zoneweave_client::Status;

use crate::ClientId;
use crate::game::AnyClient;
use crate::queue::{EventQueue, SimEvent};

struct SimulatedClient {
    client: Box<dyn AnyClient>,
    frozen_until_us: u64,
    clock: Duration,
    /// How fast `clock` runs, as a multiple of the true speed.
    clock_speed: f64,
}

pub struct Clients {
    clients: Vec<SimulatedClient>,
    frame_rate_hz: u32,
}

impl Clients {
    pub fn new(frame_rate_hz: u32) -> Clients {
        Clients { clients: Vec::new(), frame_rate_hz }
    }

    pub fn add(&mut self, client: Box<dyn AnyClient>) -> ClientId {
        let clock = Duration::ZERO;
        self.clients.push(SimulatedClient { client, frozen_until_us: 0, clock, clock_speed: 1.0 });
        ClientId(self.clients.len() - 1)
    }

    pub fn ids(&self) -> impl ExactSizeIterator<Item = ClientId> + use<> {
        (0..self.clients.len()).map(ClientId)
    }

    pub fn get(&self, id: ClientId) -> &dyn AnyClient {
        &*self.clients[id.0].client
    }

    pub fn get_mut(&mut self, id: ClientId) -> &mut dyn AnyClient {
        &mut *self.clients[id.0].client
    }

    pub fn freeze(&mut self, id: ClientId, until_us: u64) {
        self.clients[id.0].frozen_until_us = until_us;
    }

    pub fn set_clock_speed(&mut self, id: ClientId, speed: f64) {
        self.clients[id.0].clock_speed = speed;
    }

    /// Runs one frame, and schedules the next. A frozen client's clock goes on.
    pub fn run_frame(&mut self, queue: &mut EventQueue, id: ClientId) {
        let frame_us = 1_000_000 / u64::from(self.frame_rate_hz);
        let SimulatedClient { client, frozen_until_us, clock, clock_speed } =
            &mut self.clients[id.0];
        *clock += Duration::from_micros(frame_us).mul_f64(*clock_speed);
        if queue.now_us() >= *frozen_until_us {
            client.poll(*clock);
        }
        if !matches!(client.status(), Status::Disconnected(_)) {
            queue.after(frame_us, SimEvent::Frame(id));
        }
    }
}
