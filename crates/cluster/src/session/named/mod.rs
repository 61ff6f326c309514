//! A gateway's part in subscriptions and queries. It passes clients' requests to the partitions, and fans
//! each entity's entries out to its subscribers. The players' zones take no part.
//!
//! | Module | Owns |
//! |---|---|
//! | `partitions` | The channel to each partition |
//! | `requests` | One client's identity and rate |
//! | `lanes` | What waits to be sent to one client |
//! | `subscriptions`, `queries` | What one client has asked for |

mod lanes;
mod partitions;
mod queries;
mod requests;
mod subscriptions;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use zoneweave::internal::Epoch;
use zoneweave::{EntityId, Tick, ZoneId};
use zoneweave_proto::named_notice::Kind;
use zoneweave_proto::{PartitionDown, Requester, Up};
use zoneweave_wire::named::{ANSWER_LANE, NamedMessage};
use zoneweave_wire::{DisconnectReason, ServerMessage};

use self::lanes::Lanes;
use self::partitions::{Arrival, PartitionChannels};
use self::queries::Queries;
pub use self::requests::Identity;
use self::requests::Requests;
use self::subscriptions::Subscriptions;
use super::ConnectionId;
use crate::{ClusterView, MS, Partitions, SECOND, records};

/// A client may send one message in this long, on average.
const MESSAGE_US: u64 = MS / 2;
/// A client that is this far ahead of that rate is disconnected.
const FLOOD_US: u64 = 10 * SECOND;
/// How often the channels that subscriptions need are marked as used.
const SWEEP_US: u64 = 4 * SECOND;

/// The present, by the gateway's clock and by the world's.
#[derive(Clone, Copy)]
pub struct Now {
    pub local_us: u64,
    pub world_us: u64,
    pub tick: Tick,
}

/// How fast a client is served.
#[derive(Clone, Copy, Default)]
pub struct Pace {
    /// The tick of its newest frame. Its requests wait until its zone has let it in.
    pub last_frame: Option<Tick>,
    /// About how many bytes a second its link carries beside the snapshots, unless that is plenty.
    pub rate: Option<u64>,
}

/// Where one client's subscriptions and queries send things.
struct Outlets<'a> {
    requests: &'a mut Requests,
    channels: &'a mut PartitionChannels,
    lanes: &'a mut Lanes,
}

struct Client {
    subscriptions: Subscriptions,
    queries: Queries,
    requests: Requests,
    lanes: Lanes,
    /// The time up to which it has used its allowance of messages.
    spent_until_us: u64,
}

impl Client {
    fn split<'a>(
        &'a mut self,
        channels: &'a mut PartitionChannels,
    ) -> (&'a mut Subscriptions, &'a mut Queries, Outlets<'a>) {
        let Client { subscriptions, queries, requests, lanes, .. } = self;
        (subscriptions, queries, Outlets { requests, channels, lanes })
    }
}

/// After any `handle_*`, call [`poll_messages`](Self::poll_messages) and then [`poll_ups`](Self::poll_ups).
pub struct NamedRelay {
    /// The connections that have ever asked anything.
    clients: BTreeMap<ConnectionId, Client>,
    subscribers: BTreeSet<(EntityId, ConnectionId)>,
    channels: PartitionChannels,
    /// The clients that the next poll is to serve.
    touched: BTreeSet<ConnectionId>,
    /// The clients that wait for a timer or for a channel to open.
    waiting: BTreeSet<ConnectionId>,
    sweep_us: u64,
}

impl NamedRelay {
    /// `random` must differ for every gateway.
    pub fn new(partitions: Partitions, random: u64) -> NamedRelay {
        let (clients, subscribers, touched, waiting) = Default::default();
        let channels = PartitionChannels::new(partitions, random);
        NamedRelay { clients, subscribers, channels, touched, waiting, sweep_us: 0 }
    }

    /// How many clients, subscriptions and channels it holds.
    pub fn len(&self) -> usize {
        self.clients.len() + self.subscribers.len() + self.channels.len()
    }

    /// Takes a client's message. An error is the reason to disconnect the client.
    pub fn handle_message(
        &mut self,
        now: Now,
        identity: Identity,
        message: NamedMessage,
    ) -> Result<(), DisconnectReason> {
        let id = identity.connection;
        let client = self.clients.entry(id).or_insert_with(|| {
            let (subscriptions, queries, lanes, spent_until_us) = Default::default();
            let requests = Requests::new(identity);
            Client { subscriptions, queries, requests, lanes, spent_until_us }
        });
        client.spent_until_us = client.spent_until_us.max(now.local_us) + MESSAGE_US;
        if client.spent_until_us > now.local_us + FLOOD_US {
            return Err(DisconnectReason::Flood);
        }
        let (subscriptions, queries, mut outlets) = client.split(&mut self.channels);
        match message {
            NamedMessage::Subscribe { lane, name, cursor } => {
                let entity = name.id();
                subscriptions.add(lane, entity, cursor, outlets.lanes)?;
                self.subscribers.insert((entity, id));
            }
            NamedMessage::Unsubscribe(ANSWER_LANE) => return Err(DisconnectReason::Malformed),
            NamedMessage::Unsubscribe(lane) => {
                if let Some(entity) = subscriptions.remove(lane, &mut outlets) {
                    self.subscribers.remove(&(entity, id));
                }
            }
            NamedMessage::Query { number, name, sent_since, body } => {
                queries.add(now, number, (name.id(), body), sent_since, outlets.lanes)?;
            }
            NamedMessage::Received(count) => outlets.lanes.handle_received(count),
        }
        self.touched.insert(id);
        Ok(())
    }

    /// A connection has ended. `may_resume` says whether its client may come back on another.
    pub fn remove(&mut self, id: ConnectionId, may_resume: bool) {
        let Some(mut client) = self.clients.remove(&id) else { return };
        let (subscriptions, _, mut outlets) = client.split(&mut self.channels);
        for entity in subscriptions.entities() {
            self.subscribers.remove(&(entity, id));
        }
        std::mem::take(subscriptions).remove_all(may_resume, &mut outlets);
    }

    /// Takes a message that a partition sent at an epoch.
    pub fn handle_down(&mut self, now_us: u64, from: (ZoneId, Epoch), down: PartitionDown) {
        match self.channels.handle_down(now_us, from, down) {
            Arrival::Stale => {}
            Arrival::Lost => self.end_channel(from.0, None),
            Arrival::Notices { has_opened, notices } => {
                if has_opened {
                    self.touched.append(&mut self.waiting);
                }
                for notice in notices {
                    let Some(kind) = notice.kind else { continue };
                    self.handle_notice(now_us, from, records::id_from_proto(notice.entity), kind);
                }
            }
        }
    }

    /// Does what is due, and follows the partitions that have new owners.
    pub fn handle_time(&mut self, now_us: u64, view: &ClusterView) {
        if now_us >= self.sweep_us {
            self.sweep_us = now_us + SWEEP_US;
            for (entity, _) in &self.subscribers {
                self.channels.require(now_us, *entity);
            }
        }
        for partition in self.channels.handle_time(now_us, view) {
            self.end_channel(partition, None);
        }
        self.touched.append(&mut self.waiting);
    }

    /// Passes on the requests that may go, and returns the messages for clients.
    pub fn poll_messages(
        &mut self,
        now_us: u64,
        pace_of: &dyn Fn(ConnectionId) -> Pace,
    ) -> Vec<(ConnectionId, Bytes)> {
        let mut messages = Vec::new();
        for id in std::mem::take(&mut self.touched) {
            let Some(client) = self.clients.get_mut(&id) else { continue };
            let (subscriptions, queries, mut outlets) = client.split(&mut self.channels);
            let Pace { last_frame, rate } = pace_of(id);
            queries.expire(now_us, outlets.lanes);
            if let Some(last_frame) = last_frame {
                subscriptions.send(now_us, &mut outlets);
                queries.send(now_us, last_frame, &mut outlets);
            }
            while let Some(parts) = outlets.lanes.poll_message(now_us, rate) {
                messages.push((id, ServerMessage::Parts(parts).encode()));
            }
            if subscriptions.has_wanted() || !queries.is_empty() || outlets.lanes.len() > 0 {
                self.waiting.insert(id);
            }
        }
        messages
    }

    /// The messages for partitions.
    pub fn poll_ups(&mut self, now_us: u64, view: &ClusterView) -> Vec<Up> {
        self.channels.poll_ups(now_us, view)
    }

    fn handle_notice(&mut self, now_us: u64, from: (ZoneId, Epoch), entity: EntityId, kind: Kind) {
        let NamedRelay { clients, subscribers, channels, touched, .. } = self;
        match kind {
            Kind::Start(mut start) => {
                start.state.iter_mut().for_each(detach);
                let bytes = start.state.as_ref().map_or(0, |state| state.len() as u64);
                for requester in &start.requesters {
                    let Some(client) = touch(clients, touched, requester.connection) else {
                        continue;
                    };
                    let (subscriptions, _, mut outlets) = client.split(channels);
                    outlets.requests.charge(now_us, bytes.saturating_add(start.replay_bytes));
                    subscriptions.handle_start(entity, requester.number, &start, &mut outlets);
                }
            }
            Kind::Entries(mut entries) => {
                entries.entries.iter_mut().for_each(|entry| detach(&mut entry.body));
                for (_, id) in subscribers.range((entity, 0)..=(entity, ConnectionId::MAX)) {
                    let Some(client) = touch(clients, touched, *id) else { continue };
                    let (subscriptions, _, mut outlets) = client.split(channels);
                    subscriptions.handle_entries(entity, &entries, &mut outlets);
                }
            }
            Kind::Ended(Requester { connection, number }) => {
                if let Some(client) = touch(clients, touched, connection)
                    && client.subscriptions.handle_ended(entity, number, &mut client.lanes)
                {
                    subscribers.remove(&(entity, connection));
                }
            }
            Kind::Retry(Requester { connection, number }) => {
                if let Some(client) = touch(clients, touched, connection) {
                    client.subscriptions.handle_retry(now_us, entity, number);
                }
            }
            Kind::Answer(mut answer) => {
                detach(&mut answer.body);
                let Requester { connection, number } = answer.requester.unwrap_or_default();
                if let Some(client) = touch(clients, touched, connection) {
                    client.requests.charge(now_us, answer.body.len() as u64);
                    client.queries.handle_answer(number, &answer, &mut client.lanes);
                }
            }
            Kind::Stopped(_) => self.end_channel(from.0, Some(from.1)),
        }
    }

    /// Has all that went over a partition's channel asked again over a new one. `stopped` is the
    /// partition's epoch, if it has said that it stopped.
    fn end_channel(&mut self, partition: ZoneId, stopped: Option<Epoch>) {
        self.channels.remove(partition);
        let is_affected = |entity| self.channels.partition_of(entity) == partition;
        for (id, client) in &mut self.clients {
            client.subscriptions.rewind(is_affected, stopped);
            client.queries.rewind(is_affected, stopped.is_none());
            if client.subscriptions.has_wanted() || !client.queries.is_empty() {
                self.touched.insert(*id);
            }
        }
    }
}

fn touch<'a>(
    clients: &'a mut BTreeMap<ConnectionId, Client>,
    touched: &mut BTreeSet<ConnectionId>,
    id: ConnectionId,
) -> Option<&'a mut Client> {
    touched.insert(id);
    clients.get_mut(&id)
}

/// Copies bytes that may wait in a lane, where they would keep the whole batch that brought them in memory.
fn detach(bytes: &mut Bytes) {
    *bytes = Bytes::copy_from_slice(bytes);
}
