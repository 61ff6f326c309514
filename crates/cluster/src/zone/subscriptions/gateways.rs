//! The partition's channels to gateways, and the notices that wait for each.
//!
//! An entity's notices go in order, each once its commit is confirmed. Entities take turns, so that one
//! that is busy, or waits for the store, holds up no other.

use std::collections::{BTreeMap, VecDeque};

use prost::Message;
use zoneweave::EntityId;
use zoneweave::internal::WorldInfoExt;
use zoneweave_proto::named_notice::Kind;
use zoneweave_proto::{
    Down, NamedNotice, NamedRequest, PartitionDown, PartitionUp, Requester, down,
};

use crate::session::{Channel, Segment};
use crate::zone::context::Context;
use crate::zone::output::{GatewayId, ZoneOutput};
use crate::zone::persistence::CommitNumber;
use crate::{SECOND, records};

/// A channel that has been silent for this long is forgotten.
const SILENT_US: u64 = 10 * SECOND;
/// A gateway's requests for an entity are put off while so many bytes of that entity's notices wait for it.
const BUSY_BYTES: usize = 2 << 20;
/// At this many, its subscribers to the entity are paused.
const FULL_BYTES: usize = 8 << 20;
/// While so many bytes wait for a gateway in all, both happen to any entity that has more than `QUIET_BYTES`.
const MAX_GATEWAY_BYTES: usize = 32 << 20;
const QUIET_BYTES: usize = 4 << 10;
/// About what a waiting notice takes in memory, beside its encoded size.
const NOTICE_BYTES: usize = 160;

pub type ChannelId = u64;

/// Where a request came from, and so where its notices go.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Origin {
    pub channel: ChannelId,
    pub requester: Requester,
}

#[derive(Default)]
struct Queue {
    notices: VecDeque<(CommitNumber, NamedNotice, usize)>,
    bytes: usize,
}

#[derive(Default)]
struct Gateway {
    /// It changes when the gateway's stream is made anew, which the channel outlasts.
    stream: GatewayId,
    heard_us: u64,
    channel: Channel<NamedNotice, NamedRequest>,
    /// None of them is empty. `turns` lists the same entities.
    queues: BTreeMap<EntityId, Queue>,
    turns: VecDeque<EntityId>,
    bytes: usize,
}

#[derive(Default)]
pub struct Gateways {
    gateways: BTreeMap<ChannelId, Gateway>,
    confirmed: CommitNumber,
    has_stopped: bool,
}

impl Gateways {
    pub fn len(&self) -> usize {
        self.gateways.len()
    }

    pub fn contains(&self, channel: ChannelId) -> bool {
        self.gateways.contains_key(&channel)
    }

    /// Whether every gateway has all its notices.
    pub fn is_idle(&self) -> bool {
        self.gateways.values().all(|gateway| gateway.bytes == 0 && gateway.channel.is_idle())
    }

    /// Takes a gateway's message, and returns the requests that are now in order.
    pub fn handle_up(
        &mut self,
        stream: GatewayId,
        up: PartitionUp,
        cx: &mut Context,
    ) -> Vec<NamedRequest> {
        let PartitionUp { channel, epoch, is_open, ping, received, first, requests } = up;
        if epoch != cx.epoch.0 || self.has_stopped {
            return Vec::new();
        }
        if is_open && !self.contains(channel) {
            send(stream, PartitionDown { channel, unknown: true, ..PartitionDown::default() }, cx);
            return Vec::new();
        }
        let gateway = self.gateways.entry(channel).or_default();
        (gateway.stream, gateway.heard_us) = (stream, cx.now_us());
        let segment = Segment { received, first, items: requests };
        let requests = gateway.channel.handle(cx.now_us(), segment);
        // A dormant partition answers without a tick.
        if ping {
            gateway.channel.request_segment();
            gateway.flush(channel, self.confirmed, cx);
        }
        requests
    }

    /// Whether a gateway is so far behind with an entity that it is to be given no new work for it.
    pub fn is_busy(&self, channel: ChannelId, entity: EntityId) -> bool {
        self.holds_over(BUSY_BYTES, channel, entity)
    }

    /// Whether a gateway is so far behind with an entity that it is to be sent no more entries.
    pub fn is_full(&self, channel: ChannelId, entity: EntityId) -> bool {
        self.holds_over(FULL_BYTES, channel, entity)
    }

    /// Queues a notice behind the entity's earlier ones. It goes once `commit` is confirmed.
    pub fn push(&mut self, channel: ChannelId, entity: EntityId, commit: CommitNumber, kind: Kind) {
        let Some(gateway) = self.gateways.get_mut(&channel) else { return };
        let notice = notice(entity, kind);
        let bytes = notice.encoded_len() + NOTICE_BYTES;
        let queue = gateway.queues.entry(entity).or_insert_with(|| {
            gateway.turns.push_back(entity);
            Queue::default()
        });
        queue.notices.push_back((commit, notice, bytes));
        queue.bytes += bytes;
        gateway.bytes += bytes;
    }

    /// Sends a refusal ahead of the entity's other notices. It must show nothing of the entity.
    pub fn refuse(&mut self, channel: ChannelId, entity: EntityId, kind: Kind) {
        if let Some(gateway) = self.gateways.get_mut(&channel) {
            gateway.channel.push(notice(entity, kind));
        }
    }

    /// Sends what the confirmed commits allow.
    pub fn flush(&mut self, confirmed: CommitNumber, cx: &mut Context) {
        self.confirmed = confirmed;
        for (channel, gateway) in &mut self.gateways {
            gateway.flush(*channel, confirmed, cx);
        }
    }

    pub fn expire(&mut self, now_us: u64) {
        self.gateways.retain(|_, gateway| now_us < gateway.heard_us + SILENT_US);
    }

    /// After the partition's last commit, sends all that waits, and says that nothing more will come. This
    /// cannot be sent again, so a gateway that misses some of it takes the stop for a crash.
    pub fn stop(&mut self, cx: &mut Context) {
        self.has_stopped = true;
        for (channel, mut gateway) in std::mem::take(&mut self.gateways) {
            for queue in std::mem::take(&mut gateway.queues).into_values() {
                queue.notices.into_iter().for_each(|(_, notice, _)| gateway.channel.push(notice));
            }
            gateway.channel.push(NamedNotice { entity: None, kind: Some(Kind::Stopped(true)) });
            gateway.channel.rewind();
            gateway.send(channel, cx);
        }
    }

    pub fn check_invariants(&self) {
        for gateway in self.gateways.values() {
            let queued: usize = gateway.queues.values().map(|queue| queue.bytes).sum();
            assert_eq!(queued, gateway.bytes, "a gateway's waiting bytes are miscounted");
            assert_eq!(gateway.turns.len(), gateway.queues.len(), "a queue has no turn");
        }
    }

    fn holds_over(&self, limit: usize, channel: ChannelId, entity: EntityId) -> bool {
        self.gateways.get(&channel).is_some_and(|gateway| {
            let limit = if gateway.bytes > MAX_GATEWAY_BYTES { QUIET_BYTES } else { limit };
            gateway.queues.get(&entity).is_some_and(|queue| queue.bytes > limit)
        })
    }
}

impl Gateway {
    fn flush(&mut self, channel: ChannelId, confirmed: CommitNumber, cx: &mut Context) {
        let mut passed_over = 0;
        while passed_over < self.turns.len() && !self.channel.is_full() {
            let entity = self.turns.pop_front().expect("there are turns");
            let queue = self.queues.get_mut(&entity).expect("each turn has a queue");
            passed_over += 1;
            if queue.notices[0].0 <= confirmed {
                let (_, notice, bytes) = queue.notices.pop_front().expect("no queue is empty");
                self.channel.push(notice);
                (queue.bytes, self.bytes, passed_over) =
                    (queue.bytes - bytes, self.bytes - bytes, 0);
            }
            if queue.notices.is_empty() {
                self.queues.remove(&entity);
            } else {
                self.turns.push_back(entity);
            }
        }
        self.send(channel, cx);
    }

    fn send(&mut self, channel: ChannelId, cx: &mut Context) {
        if let Some(Segment { received, first, items: notices }) = self.channel.poll(cx.now_us()) {
            let started = cx.info.tick_at(cx.started_us).0;
            let down = PartitionDown { channel, unknown: false, received, first, notices, started };
            send(self.stream, down, cx);
        }
    }
}

fn notice(entity: EntityId, kind: Kind) -> NamedNotice {
    NamedNotice { entity: records::id_to_proto(entity), kind: Some(kind) }
}

fn send(stream: GatewayId, message: PartitionDown, cx: &mut Context) {
    let kind = Some(down::Kind::Partition(message));
    let down = Down { zone: cx.zone.0, epoch: cx.epoch.0, kind, ..Down::default() };
    cx.emit(ZoneOutput::Down(stream, down));
}
