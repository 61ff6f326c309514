//! A gateway's channels to the partitions that its clients use.
//!
//! A channel is opened when first needed, and carries requests only once the partition has answered. So a
//! partition that stops on purpose knows every gateway that has sent it anything, and can tell them all.

use std::collections::{BTreeMap, BTreeSet};

use zoneweave::internal::Epoch;
use zoneweave::{EntityId, Tick, ZoneId};
use zoneweave_proto::{NamedNotice, NamedRequest, PartitionDown, PartitionUp, Up};

use crate::session::channel::{Channel, Segment};
use crate::{ClusterView, MS, Partitions, SECOND, records};

const OPENING_PING_US: u64 = 100 * MS;
const PING_US: u64 = 500 * MS;
/// An open channel that has been silent for this long is replaced. A partition keeps one for twice as long.
const SILENT_US: u64 = 5 * SECOND;
/// A channel that is unused for this long is dropped. No query waits as long.
const UNUSED_US: u64 = 12 * SECOND;

#[derive(Default)]
struct PartitionChannel {
    id: u64,
    epoch: u32,
    /// When that epoch began, once the channel is open.
    started: u64,
    channel: Channel<NamedRequest, NamedNotice>,
    /// When the partition last answered. The channel is open once it has.
    heard_us: Option<u64>,
    ping_us: u64,
    used_us: u64,
}

pub struct PartitionChannels {
    partitions: Partitions,
    channels: BTreeMap<ZoneId, PartitionChannel>,
    /// The channels that the next poll is to look at.
    touched: BTreeSet<ZoneId>,
    last_id: u64,
}

/// What a message from a partition comes to.
pub enum Arrival {
    Stale,
    /// The partition has forgotten the channel.
    Lost,
    Notices {
        has_opened: bool,
        notices: Vec<NamedNotice>,
    },
}

impl PartitionChannels {
    /// `random` must differ for every gateway.
    pub fn new(partitions: Partitions, random: u64) -> PartitionChannels {
        PartitionChannels {
            partitions,
            channels: BTreeMap::new(),
            touched: BTreeSet::new(),
            last_id: random,
        }
    }

    pub fn len(&self) -> usize {
        self.channels.len()
    }

    pub fn partition_of(&self, entity: EntityId) -> ZoneId {
        self.partitions.of(entity)
    }

    /// Keeps or starts a channel to an entity's partition, and says whether it is open.
    pub fn require(&mut self, now_us: u64, entity: EntityId) -> bool {
        let partition = self.partition_of(entity);
        let channel = self.channels.entry(partition).or_insert_with(|| {
            self.last_id = self.last_id.wrapping_add(1);
            self.touched.insert(partition);
            PartitionChannel { id: self.last_id, ..PartitionChannel::default() }
        });
        channel.used_us = now_us;
        channel.heard_us.is_some()
    }

    /// Whether an entity's partition has run since before a tick, as far as is known.
    pub fn started_before(&self, entity: EntityId, tick: Tick) -> bool {
        self.channels.get(&self.partition_of(entity)).is_none_or(|open| open.started < tick.0)
    }

    /// Queues a request on its partition's channel, which is open.
    pub fn push(&mut self, request: NamedRequest) {
        let partition = self.partition_of(records::id_from_proto(request.entity));
        if let Some(open) = self.channels.get_mut(&partition) {
            open.channel.push(request);
            self.touched.insert(partition);
        }
    }

    pub fn handle_down(
        &mut self,
        now_us: u64,
        (partition, epoch): (ZoneId, Epoch),
        down: PartitionDown,
    ) -> Arrival {
        let open = self.channels.get_mut(&partition);
        let Some(open) = open.filter(|open| (open.id, open.epoch) == (down.channel, epoch.0))
        else {
            return Arrival::Stale;
        };
        if down.unknown {
            return Arrival::Lost;
        }
        let has_opened = open.heard_us.replace(now_us).is_none();
        open.started = down.started;
        self.touched.insert(partition);
        let segment = Segment { received: down.received, first: down.first, items: down.notices };
        Arrival::Notices { has_opened, notices: open.channel.handle(now_us, segment) }
    }

    pub fn remove(&mut self, partition: ZoneId) {
        self.channels.remove(&partition);
    }

    /// Has the next poll look at every channel. Returns the open ones that are of no more use: silent,
    /// unused, or to an earlier owner.
    pub fn handle_time(&mut self, now_us: u64, view: &ClusterView) -> Vec<ZoneId> {
        let is_unused = |open: &PartitionChannel| now_us >= open.used_us + UNUSED_US;
        self.channels.retain(|_, open| open.heard_us.is_some() || !is_unused(open));
        self.touched.extend(self.channels.keys());
        let finished = self.channels.iter().filter(|(partition, open)| {
            open.heard_us.is_some_and(|heard_us| {
                now_us >= heard_us + SILENT_US
                    || open.epoch != view.epoch(**partition).0
                    || is_unused(open)
            })
        });
        finished.map(|(partition, _)| *partition).collect()
    }

    /// The messages that are due.
    pub fn poll_ups(&mut self, now_us: u64, view: &ClusterView) -> Vec<Up> {
        let mut ups = Vec::new();
        while let Some(partition) = self.touched.pop_first() {
            let Some(open) = self.channels.get_mut(&partition) else { continue };
            let is_open = open.heard_us.is_some();
            if !is_open && open.epoch != view.epoch(partition).0 {
                (open.epoch, open.ping_us) = (view.epoch(partition).0, 0);
            }
            let ping = now_us >= open.ping_us;
            if ping {
                open.ping_us = now_us + if is_open { PING_US } else { OPENING_PING_US };
                open.channel.request_segment();
            }
            if let Some(Segment { received, first, items: requests }) = open.channel.poll(now_us) {
                let (channel, epoch) = (open.id, open.epoch);
                let up = PartitionUp { channel, epoch, is_open, ping, received, first, requests };
                ups.push(Up { zone: partition.0, partition: Some(up.into()), ..Up::default() });
            }
        }
        ups
    }
}
