//! The sum of what every process has counted, including the processes that are gone.

use zoneweave_cluster::{Count, Counts, PAST_REACH};

#[derive(Default)]
pub struct Counters(Counts);

impl Counters {
    pub fn totals(&self) -> &Counts {
        &self.0
    }

    /// Adds to a count that a real process's shell keeps, rather than its machines.
    pub fn add(&mut self, count: Count, amount: u64) {
        self.0.add(count, amount);
    }

    /// Adds what a machine counted. A test has no log, so the first search past the game's reach
    /// prints the warning that a node would log.
    pub fn merge(&mut self, counts: &Counts) {
        if counts.get(Count::PastReach) > 0 && self.0.get(Count::PastReach) == 0 {
            eprintln!("warning: {PAST_REACH}");
        }
        for (count, amount) in counts.iter() {
            self.0.add(count, amount);
        }
    }
}
