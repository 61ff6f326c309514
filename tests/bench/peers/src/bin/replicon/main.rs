//! Replays a trace through bevy_replicon, carrying messages and late acks between the two sides.

mod client;
mod protocol;
mod server;

use std::collections::VecDeque;

use zoneweave_peers::check::{check_view, is_sampled};
use zoneweave_peers::meter::Meter;
use zoneweave_peers::trace::Trace;
use zoneweave_peers::{ACK_DELAY, Result};

use crate::client::{Client, acks_for};
use crate::server::Server;

fn main() -> Result {
    let trace = Trace::read(std::io::stdin().lock())?;
    let mut meter = Meter::new(&trace);
    let mut server = Server::new(&trace.ticks[0]);
    let mut clients: Vec<_> = (0..trace.players)
        .filter(|&viewer| is_sampled(viewer, trace.players))
        .map(|viewer| (viewer, Client::new()))
        .collect();
    let mut acks_in_flight = VecDeque::from(vec![Vec::new(); ACK_DELAY]);

    for (tick, players) in trace.ticks.iter().enumerate() {
        let arrived = acks_in_flight.pop_front().unwrap_or_default();
        meter.time(tick, || server.tick(players, arrived));

        let sent = server.take_sent();
        let bytes = sent.iter().flatten().map(|message| message.bytes.len()).sum();
        meter.count(tick, bytes, server.visible());

        let acks: Vec<_> = sent.iter().map(|messages| acks_for(messages)).collect();
        for (viewer, client) in &mut clients {
            if client.receive(&sent[*viewer]) != acks[*viewer] {
                return Err(format!("tick {tick}: the acks differ from a real client's").into());
            }
            check_view(&trace, tick, *viewer, client.view())?;
        }
        acks_in_flight.push_back(acks);
    }
    meter.report("bevy_replicon");
    Ok(())
}
