//! The recent entries of one feed, numbered from 0.

use std::collections::VecDeque;

use zoneweave_proto::FeedEntry;

/// About what an entry takes in memory, beside its body.
const ENTRY_BYTES: usize = 64;

#[derive(Default)]
pub struct Log {
    /// Each with when it was added.
    entries: VecDeque<(u64, FeedEntry)>,
    first: u64,
    bytes: usize,
}

impl Log {
    /// The number that the next entry will have.
    pub fn next(&self) -> u64 {
        self.first + self.entries.len() as u64
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Whether it has every entry from this number on.
    pub fn reaches(&self, number: u64) -> bool {
        (self.first..=self.next()).contains(&number)
    }

    /// The entries from a number that it reaches.
    pub fn since(&self, number: u64) -> impl Iterator<Item = &FeedEntry> {
        self.entries.range((number - self.first) as usize..).map(|(_, entry)| entry)
    }

    pub fn push(&mut self, now_us: u64, entry: FeedEntry) {
        self.bytes += entry.body.len() + ENTRY_BYTES;
        self.entries.push_back((now_us, entry));
    }

    /// Drops the oldest entries, until the rest fit and none was added before `since_us`.
    pub fn trim(&mut self, max_bytes: usize, since_us: u64) {
        while let Some((added_us, entry)) = self.entries.front()
            && (self.bytes > max_bytes || *added_us < since_us)
        {
            self.bytes -= entry.body.len() + ENTRY_BYTES;
            self.entries.pop_front();
            self.first += 1;
        }
        if self.entries.capacity() > 4 * self.entries.len() + 16 {
            self.entries.shrink_to_fit();
        }
    }
}
