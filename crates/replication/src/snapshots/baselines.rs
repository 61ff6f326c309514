//! One client's baselines: the versions that it has acknowledged, against which deltas are encoded,
//! and the datagrams in flight that may advance them.
//!
//! An entity is left out of a datagram only when the client has acknowledged its latest version, so
//! no different version can still be in flight.

use std::collections::VecDeque;

use prefetch_index::prefetch_index;
use zoneweave_wire::reliable::HeldState;

use super::prefetch::prefetch_slice;
use super::view_table::ViewTable;
use crate::version::{StateVersion, VersionTag};

/// A datagram counts as lost once this many later ones are unacknowledged too.
const MAX_IN_FLIGHT: usize = 256;

/// The baseline of one of the client's own states.
#[derive(Clone, Copy, Debug, Default)]
pub struct Baseline {
    /// The newest version that the client has acknowledged.
    pub acked: Option<u32>,
    /// The state has a [chain](super::chains), or was too large to send. Datagrams then leave it out.
    pub in_reliable: bool,
}

impl Baseline {
    #[inline]
    fn advance(&mut self, version: u32) {
        if self.acked.is_none_or(|acked| version.wrapping_sub(acked).cast_signed() > 0) {
            self.acked = Some(version);
        }
    }
}

/// An unacknowledged datagram.
struct SentPacket {
    records: u32,
    motion: Option<u32>,
    private: Option<u32>,
}

pub struct Baselines {
    pub table: ViewTable,
    pub motion: Baseline,
    pub private: Baseline,
    /// The highest datagram that has been acknowledged.
    confirmed: Option<u64>,
    /// Oldest first.
    in_flight: VecDeque<SentPacket>,
    /// The net ids and versions in those datagrams, in the same order.
    records: VecDeque<(u16, VersionTag)>,
    next_number: u64,
}

#[inline]
fn oldest<T>(queue: &VecDeque<T>, count: usize) -> [&[T]; 2] {
    let (front, back) = queue.as_slices();
    [&front[..count.min(front.len())], &back[..count.saturating_sub(front.len())]]
}

impl Baselines {
    pub fn new(first_number: u16) -> Baselines {
        Baselines {
            table: ViewTable::default(),
            motion: Baseline::default(),
            private: Baseline::default(),
            confirmed: None,
            in_flight: VecDeque::new(),
            records: VecDeque::new(),
            next_number: first_number.into(),
        }
    }

    /// Whether any datagram has been acknowledged.
    #[inline]
    pub fn is_opened(&self) -> bool {
        self.confirmed.is_some()
    }

    /// Whether the client is past every datagram about the entities that had a net id before. Until
    /// then, a reliable message for the new entity could overtake a repeated removal, and be undone
    /// by it.
    pub fn is_clear(&self, net_id: u16) -> bool {
        self.confirmed.is_some_and(|confirmed| confirmed >= self.table.clear_from(net_id))
    }

    /// The number of the datagram that is being written.
    #[inline]
    pub fn number(&self) -> u16 {
        self.next_number as u16
    }

    /// Notes a datagram that was sent: its records, and the versions of the own states if it has
    /// them.
    #[inline]
    pub fn on_sent(
        &mut self,
        records: impl ExactSizeIterator<Item = (u16, VersionTag)>,
        motion: Option<u32>,
        private: Option<u32>,
    ) {
        if self.in_flight.len() == MAX_IN_FLIGHT {
            self.resolve_oldest(false);
        }
        self.in_flight.push_back(SentPacket { records: records.len() as u32, motion, private });
        self.records.extend(records);
        self.next_number += 1;
    }

    /// Resolves every datagram up to `number`. Those that the ack does not name count as lost.
    pub fn acknowledge(&mut self, number: u16, earlier: u32) {
        let newer = usize::from(self.number().wrapping_sub(number).wrapping_sub(1));
        let Some(older) = self.in_flight.len().checked_sub(newer + 1) else { return };
        let arrived = u64::from(earlier) << 1 | 1;
        for age in (0..=older as u32).rev() {
            self.resolve_oldest(arrived.unbounded_shr(age) & 1 == 1);
        }
        self.confirmed = Some(self.next_number - 1 - newer as u64);
    }

    fn resolve_oldest(&mut self, arrived: bool) {
        let number = self.next_number - self.in_flight.len() as u64;
        let Some(SentPacket { records, motion, private }) = self.in_flight.pop_front() else {
            return;
        };
        if arrived {
            // Datagrams are resolved in order, so a version is applied before its entity's removal
            // frees the net id. It can never be credited to the id's next entity.
            for records in oldest(&self.records, records as usize) {
                if self.table.advance(records) {
                    for (net_id, _) in records.iter().filter(|(_, tag)| *tag == VersionTag::LEAVING)
                    {
                        self.table.removed(*net_id, number, self.next_number);
                    }
                }
            }
            if let Some(version) = motion {
                self.motion.advance(version);
            }
            if let Some(version) = private {
                self.private.advance(version);
            }
        }
        self.records.drain(..records as usize);
    }

    /// Prefetches what the next ack will read.
    #[inline]
    pub fn prefetch(&self) {
        const MAX_RECORDS: usize = 128;
        prefetch_index(self.in_flight.as_slices().0, 0);
        oldest(&self.records, self.records.len().min(MAX_RECORDS))
            .into_iter()
            .for_each(prefetch_slice);
    }

    /// Prefetches the table entries that the next ack is likely to be about.
    #[inline]
    pub fn prefetch_entries(&self) {
        let count = self.in_flight.front().map_or(0, |packet| packet.records as usize);
        for records in oldest(&self.records, count) {
            for (net_id, _) in records {
                prefetch_index(&self.table.entries, (*net_id).into());
            }
        }
    }

    pub fn reliable_arrived(&mut self, version: StateVersion) {
        match version {
            StateVersion::Entity(net_id, tag) => _ = self.table.advance(&[(net_id, tag)]),
            StateVersion::Motion(version) => self.motion.advance(version),
            StateVersion::Private(version) => self.private.advance(version),
        }
    }

    /// Has datagrams leave a state out, or carry it again.
    pub fn set_in_reliable(&mut self, state: HeldState, in_reliable: bool) {
        match state {
            HeldState::Entity(net_id) => self.table[net_id].set_in_reliable(in_reliable),
            HeldState::Motion => self.motion.in_reliable = in_reliable,
            HeldState::Private => self.private.in_reliable = in_reliable,
        }
    }
}
