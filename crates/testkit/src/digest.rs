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
use zoneweave_client::transport::LinkEvent;
use zoneweave_cluster::Counts;

use crate::agenda::{Event, Stimulus};

/// When it is dropped, it appends `HASH SEED TEST` to the file that `ZONEWEAVE_DIGESTS` names.
pub struct Digest {
    hasher: Xxh3,
    seed: u64,
    file: PathBuf,
}

impl Digest {
    /// Gives `None` unless `ZONEWEAVE_DIGESTS` is set, because hashing slows the tests down.
    pub fn from_env(seed: u64) -> Option<Digest> {
        let file = std::env::var_os("ZONEWEAVE_DIGESTS")?.into();
        Some(Digest { hasher: Xxh3::new(), seed, file })
    }

    pub fn add_event(&mut self, now_us: u64, event: &Event) {
        now_us.hash(&mut self.hasher);
        match event {
            Event::Process(process, stimulus) => {
                process.0.hash(&mut self.hasher);
                self.add_stimulus(stimulus);
            }
            Event::Store(_, request) => request.hash(&mut self.hasher),
            Event::Outcome(_, Some(outcome)) => self.add_message(outcome),
            _ => {}
        }
    }

    pub fn add_client_traffic(&mut self, event: &LinkEvent) {
        match event {
            LinkEvent::Datagram(bytes) | LinkEvent::Message(bytes) => bytes.hash(&mut self.hasher),
            LinkEvent::Closed(reason) => reason.name().hash(&mut self.hasher),
            LinkEvent::Opened => {}
        }
    }

    pub fn add_counts(&mut self, counts: &Counts) {
        for (count, amount) in counts.iter() {
            (count.metric(), amount).hash(&mut self.hasher);
        }
    }

    fn add_stimulus(&mut self, stimulus: &Stimulus) {
        match stimulus {
            Stimulus::Stamped(_, message) => self.add_stimulus(message),
            Stimulus::Up(_, up) => self.add_message(up),
            Stimulus::Down(down) => self.add_message(down),
            Stimulus::Peer(peer) => self.add_message(peer),
            Stimulus::Claim(claim) => self.add_message(claim),
            Stimulus::AdminRequest(_, order) => self.add_message(order),
            Stimulus::Served(.., answer) => answer.hash(&mut self.hasher),
            _ => {}
        }
    }

    fn add_message(&mut self, message: &impl Message) {
        message.encode_to_vec().hash(&mut self.hasher);
    }
}

impl Drop for Digest {
    fn drop(&mut self) {
        let thread = std::thread::current();
        let test = thread.name().unwrap_or_default();
        let line = format!("{:016x} {} {test}\n", self.hasher.finish(), self.seed);
        let file = OpenOptions::new().create(true).append(true).open(&self.file);
        file.and_then(|mut file| file.write_all(line.as_bytes()))
            .expect("ZONEWEAVE_DIGESTS to name a file that can be written");
    }
}
