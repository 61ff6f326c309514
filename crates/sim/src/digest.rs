//! A hash of all that a simulated cluster did, to show that a refactoring changed no behaviour.
//!
//! It covers the time and the bytes of every message between processes, every store request and
//! everything sent to or from a client, and the counters. No Rust name goes into it.

use std::fs::OpenOptions;
use std::hash::{Hash, Hasher};
use std::io::Write;
use std::path::PathBuf;

use prost::Message;
use xxhash_rust::xxh3::Xxh3;
use zoneweave_cluster::Counts;
use zoneweave_connection::TransportEvent;

use crate::queue::{ProcessEvent, SimEvent};

/// When it is dropped, it appends `HASH SEED TEST` to the file that `ZONEWEAVE_DIGESTS` names.
pub struct Digest {
    hasher: Xxh3,
    seed: u64,
    /// Without a file nothing is hashed, because hashing slows the tests down.
    file: Option<PathBuf>,
}

impl Digest {
    pub fn from_env(seed: u64) -> Digest {
        let file = std::env::var_os("ZONEWEAVE_DIGESTS").map(PathBuf::from);
        Digest { hasher: Xxh3::new(), seed, file }
    }

    fn hasher(&mut self) -> Option<&mut Xxh3> {
        self.file.is_some().then_some(&mut self.hasher)
    }

    pub fn add_event(&mut self, now_us: u64, event: &SimEvent) {
        let Some(hasher) = self.hasher() else { return };
        now_us.hash(hasher);
        match event {
            SimEvent::Process(process, event) => {
                process.0.hash(hasher);
                hash_process_event(event, hasher);
            }
            SimEvent::Store(_, request) => request.hash(hasher),
            SimEvent::AdminOutcome(_, Some(outcome)) => hash_message(outcome, hasher),
            _ => {}
        }
    }

    pub fn add_client_traffic(&mut self, event: &TransportEvent) {
        let Some(hasher) = self.hasher() else { return };
        match event {
            TransportEvent::Datagram(bytes) | TransportEvent::Message(bytes) => bytes.hash(hasher),
            TransportEvent::Closed(reason) => reason.name().hash(hasher),
            TransportEvent::Opened => {}
        }
    }

    pub fn add_counts(&mut self, counts: &Counts) {
        let Some(hasher) = self.hasher() else { return };
        for (count, amount) in counts.iter() {
            (count.metric(), amount).hash(hasher);
        }
    }
}

fn hash_process_event(event: &ProcessEvent, hasher: &mut Xxh3) {
    match event {
        ProcessEvent::Stamped(.., message) => hash_process_event(message, hasher),
        ProcessEvent::Up(_, up) => hash_message(up, hasher),
        ProcessEvent::Down(down) => hash_message(down, hasher),
        ProcessEvent::Peer(peer) => hash_message(peer, hasher),
        ProcessEvent::Claim(claim) => hash_message(claim, hasher),
        ProcessEvent::AdminRequest(_, request) => hash_message(request, hasher),
        ProcessEvent::ServiceAnswer(.., answer) => answer.hash(hasher),
        _ => {}
    }
}

fn hash_message(message: &impl Message, hasher: &mut Xxh3) {
    message.encode_to_vec().hash(hasher);
}

impl Drop for Digest {
    fn drop(&mut self) {
        let Some(path) = &self.file else { return };
        let thread = std::thread::current();
        let test = thread.name().unwrap_or_default();
        let line = format!("{:016x} {} {test}\n", self.hasher.finish(), self.seed);
        let file = OpenOptions::new().create(true).append(true).open(path);
        file.and_then(|mut file| file.write_all(line.as_bytes()))
            .expect("ZONEWEAVE_DIGESTS to name a file that can be written");
    }
}
