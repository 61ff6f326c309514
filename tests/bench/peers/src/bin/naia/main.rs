//! Replays a trace through naia, carrying packets and late acks between the two sides.

mod client;
mod protocol;
mod server;
mod transport;
mod world;

use std::collections::VecDeque;

use naia_shared::TestClock;
use zoneweave_peers::check::{check_view, is_sampled};
use zoneweave_peers::meter::Meter;
use zoneweave_peers::trace::Trace;
use zoneweave_peers::{ACK_DELAY, Result, TICK};

use crate::client::{Client, Stub};
use crate::server::Server;
use crate::transport::{Network, Packet};

/// Far more than a handshake takes.
const HANDSHAKE_TICKS: usize = 300;

fn main() -> Result {
    let trace = Trace::read(std::io::stdin().lock())?;
    let mut meter = Meter::new(&trace);
    let network = Network::new(trace.players);
    let mut server = Server::new(&network, &trace.ticks[0]);

    let mut clients = Vec::new();
    let mut stubs = Vec::new();
    for (viewer, client) in connect(&network, &mut server, trace.players)?.into_iter().enumerate() {
        if is_sampled(viewer, trace.players) {
            clients.push((viewer, client));
        } else {
            stubs.push(Stub::new(&network, viewer));
        }
    }
    let mut acks_in_flight: VecDeque<Vec<Packet>> = vec![Vec::new(); ACK_DELAY].into();

    for (tick, players) in trace.ticks.iter().enumerate() {
        advance_clock();
        network.deliver_to_server(acks_in_flight.pop_front().unwrap_or_default());
        meter.time(tick, || server.tick(players));
        meter.count(tick, network.deliver_to_clients(), server.visible());

        for (viewer, client) in &mut clients {
            client.tick();
            check_view(&trace, tick, *viewer, client.view())?;
        }
        for stub in &mut stubs {
            stub.tick()?;
        }
        acks_in_flight.push_back(network.take_from_clients());
    }
    meter.report("naia");
    Ok(())
}

/// Takes a real client through the handshake for every viewer.
fn connect(network: &Network, server: &mut Server, players: usize) -> Result<Vec<Client>> {
    let mut clients: Vec<_> = (0..players).map(|viewer| Client::new(network, viewer)).collect();
    for _ in 0..HANDSHAKE_TICKS {
        advance_clock();
        network.deliver_to_server(network.take_from_clients());
        server.idle();
        network.deliver_to_clients();
        clients.iter_mut().for_each(Client::tick);
        if clients.iter().all(Client::is_connected) {
            return Ok(clients);
        }
    }
    Err("the clients did not connect".into())
}

fn advance_clock() {
    TestClock::advance(TICK.as_millis() as u64);
}
