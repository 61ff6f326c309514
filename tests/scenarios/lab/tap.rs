//! Looks into a client's datagrams and into its zone, tick by tick.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;
use zoneweave::codec::{BitReader, BitWriter};
use zoneweave::{Body, Game, PlayerId, Tick, ZoneId};
use zoneweave_sim::internals::*;
use zoneweave_testkit::{ClientId, Cluster};
use zoneweave_wire::{HEARTBEAT, Header, InputPacket};

/// The snapshots that were sent to a client, whatever then became of them.
pub type Capture = Rc<RefCell<Vec<Bytes>>>;

pub fn pass(bytes: Bytes) -> Vec<(Duration, Bytes)> {
    vec![(Duration::ZERO, bytes)]
}

pub fn header(bytes: &[u8], near: Tick) -> Header {
    Header::decode(&mut BitReader::new(bytes), near).unwrap()
}

pub fn encode(packet: &InputPacket) -> Bytes {
    let mut out = BitWriter::default();
    packet.encode(&mut out);
    Bytes::copy_from_slice(out.bytes())
}

pub fn server_tick<G: Game>(cluster: &Cluster<G>) -> Tick {
    cluster.machine(ZoneId(0)).unwrap().1.world().tick()
}

/// Delays a client's own datagrams, and has `fate` decide on each snapshot by its index from now.
/// Returns the capture of those snapshots.
pub fn tap<G: Game>(
    cluster: &mut Cluster<G>,
    client: ClientId,
    ack_delay: Duration,
    mut fate: impl FnMut(usize, Bytes) -> Vec<(Duration, Bytes)> + 'static,
) -> Capture {
    let capture = Capture::default();
    let recording = capture.clone();
    cluster.tamper(client, move |way, bytes| match way {
        Way::Up => vec![(ack_delay, bytes)],
        Way::Down if bytes == HEARTBEAT => pass(bytes),
        Way::Down => {
            recording.borrow_mut().push(bytes.clone());
            fate(recording.borrow().len() - 1, bytes)
        }
    });
    capture
}

/// Stops right after the event that makes something true, before its snapshot has left.
pub fn step_until<G: Game>(cluster: &mut Cluster<G>, done: impl Fn(&Cluster<G>) -> bool) {
    let limit = cluster.now() + Duration::from_secs(10);
    while !done(cluster) {
        assert!(cluster.now() < limit, "it never happened");
        cluster.step();
    }
}

/// Runs so many ticks, and returns player 1 as the server has them after each.
pub fn trace<G: Game>(
    cluster: &mut Cluster<G>,
    ticks: u64,
) -> BTreeMap<Tick, (Body, G::Predicted)> {
    let next = |_| {
        let last = server_tick(cluster);
        step_until(cluster, |cluster| server_tick(cluster) > last);
        let (_, me) = cluster.entity(PlayerId(1)).unwrap();
        (server_tick(cluster), (*me.body(), me.predicted().clone()))
    };
    (0..ticks).map(next).collect()
}
