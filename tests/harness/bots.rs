//! A run of the `bots` command, and what it measured.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::{Process, wait_until};

/// Bots at play.
pub struct Bots {
    /// Their process.
    pub process: Process,
    /// How many there are.
    pub count: u64,
}

impl Bots {
    /// Waits until they next report that every one of them is in the world.
    pub fn wait_until_playing(&mut self) {
        let (news, read) = (format!(" {0} of {0} bots in", self.count), self.process.log().len());
        wait_until("all the bots are in the world", || {
            self.process.assert_running();
            self.process.log()[read..].contains(&news)
        });
    }

    /// How many were in the world and how many in the login queue, as they last reported.
    pub fn playing_and_queued(&self) -> (u64, u64) {
        let (log, middle) = (self.process.log(), format!(" of {} bots in the world, ", self.count));
        let counts = log.rsplit_once(&middle).and_then(|(before, after)| {
            Some((before.rsplit(' ').next()?.parse().ok()?, after.split(' ').next()?.parse().ok()?))
        });
        counts.unwrap_or_default()
    }

    /// Logs them out early.
    pub fn stop(self) -> Summary {
        self.process.terminate().json()
    }

    /// Waits until they have played for as long as their flags said.
    pub fn finish(self) -> Summary {
        self.process.wait().succeeded().json()
    }
}

/// The output of `bots --json`. docs/settings.md describes the fields.
#[derive(Debug, Deserialize)]
#[allow(missing_docs)]
pub struct Summary {
    pub bots: u64,
    pub connected: u64,
    pub reconnecting: u64,
    pub disconnects: u64,
    pub queued: u64,
    pub queued_joined: u64,
    pub waiting: u64,
    pub longest_wait_ms: u64,
    pub disconnect_reasons: BTreeMap<String, u64>,
    pub handoffs: u64,
    pub resumes_delta: u64,
    pub resumes_full: u64,
    pub resume_bytes: u64,
    pub inputs_sent: u64,
    pub inputs_missed: u64,
    pub corrections: u64,
    pub hash_mismatches: u64,
    pub flickers: u64,
    pub longest_stall_ms: u64,
    pub own_age_p99_ms: u64,
    pub commands_confirmed: u64,
    pub commands_failed: u64,
    pub matches_finished: u64,
    pub acks_per_s: f64,
    pub visible_mean: f64,
    pub bytes_down_per_s: f64,
}

impl Summary {
    /// Prints the figures, and requires `count` bots in the world, with no disconnect and no hash
    /// mismatch.
    #[track_caller]
    pub fn unharmed(self, count: u64) -> Summary {
        println!("{self:?}");
        let found = (self.bots, self.connected, self.disconnects, self.hash_mismatches);
        assert_eq!(found, (count, count, 0, 0), "bots, connected, disconnects, hash mismatches");
        self
    }

    /// `count` as a percentage of the inputs sent.
    pub fn percent_of_inputs(&self, count: u64) -> f64 {
        100.0 * count as f64 / self.inputs_sent as f64
    }
}
