//! What a player would notice: where things are drawn on each frame, and what the game is told.

use std::time::Duration;

use zoneweave::{EntityId, Game, PlayerId, Vec3};
use zoneweave_testkit::{ClientId, Cluster};

use crate::lab::{Act, Lab, run_command};

/// Every client is polled exactly once in this time, at the default frame rate.
pub const FRAME: Duration = Duration::from_micros(1_000_000 / 60);

pub fn player(id: u64) -> EntityId {
    PlayerId(id).into()
}

/// Where a client draws an entity, which may be its own.
pub fn drawn<G: Game>(cluster: &Cluster<G>, client: ClientId, id: EntityId) -> Option<Vec3> {
    let client = cluster.client(client);
    match client.me() {
        Some(me) if me.id == id => client.drawn_position(),
        _ => client.other(id).map(|other| other.pos),
    }
}

/// Runs some frames, and returns where each client drew an entity on each. All must draw it on all.
pub fn film<const N: usize>(
    cluster: &mut Cluster<Lab>,
    clients: [ClientId; N],
    id: EntityId,
    frames: usize,
) -> [Vec<Vec3>; N] {
    let mut films = [const { Vec::new() }; N];
    for frame in 0..frames {
        cluster.run(FRAME);
        for (film, client) in films.iter_mut().zip(clients) {
            let pos = drawn(cluster, client, id);
            film.push(pos.unwrap_or_else(|| panic!("{client:?} lost {id:?} on frame {frame}")));
        }
    }
    films
}

/// The shortest and the longest move from one frame to the next.
pub fn strides_mm(film: &[Vec3]) -> (i32, i32) {
    let strides = || film.windows(2).map(|pair| (pair[1] - pair[0]).length());
    (strides().min().unwrap(), strides().max().unwrap())
}

/// Has a client's player do many things, in commands of a legal size.
pub fn run_commands(cluster: &mut Cluster<Lab>, client: ClientId, acts: impl Iterator<Item = Act>) {
    for some in acts.collect::<Vec<_>>().chunks(100) {
        run_command(cluster, client, Act::All(some.to_vec()));
    }
}

/// Missed inputs, corrections, flickers and hash mismatches, over all clients.
pub fn blemishes<G: Game>(cluster: &Cluster<G>) -> [u64; 4] {
    [
        cluster.total(|stats| stats.inputs_missed),
        cluster.total(|stats| stats.corrections),
        cluster.total(|stats| stats.flickers),
        cluster.total(|stats| stats.hash_mismatches),
    ]
}
