//! Who a client is to the partitions, and how fast it may ask things of them.

use bytes::Bytes;
use zoneweave::{EntityId, PlayerId};
use zoneweave_proto::named_request::Kind;
use zoneweave_proto::{NamedRequest, Requester};

use super::partitions::PartitionChannels;
use crate::session::ConnectionId;
use crate::{MS, SECOND, records};

/// What a query or an attempt to subscribe uses of a client's rate. Each can cost a read of the store.
const REQUEST_US: u64 = 20 * MS;
/// What each byte of a state, a replay or a reply uses of it.
const BYTE_US: u64 = 1;
/// A client's requests wait while it is this far ahead of its rate.
const BURST_US: u64 = 4 * SECOND;

#[derive(Clone)]
pub struct Identity {
    pub connection: ConnectionId,
    pub player: PlayerId,
    pub login: u64,
    pub session: u64,
    /// The client versions that it speaks, as it sent them.
    pub versions: Bytes,
}

pub struct Requests {
    identity: Identity,
    /// The time up to which the client has used its rate.
    spent_until_us: u64,
}

impl Requests {
    pub fn new(identity: Identity) -> Requests {
        Requests { identity, spent_until_us: 0 }
    }

    pub fn login(&self) -> u64 {
        self.identity.login
    }

    /// Says whether a request for an entity may be sent now, and if so counts it.
    pub fn admit(
        &mut self,
        now_us: u64,
        entity: EntityId,
        channels: &mut PartitionChannels,
    ) -> bool {
        let may = channels.require(now_us, entity) && self.spent_until_us < now_us + BURST_US;
        if may {
            self.spent_until_us = self.spent_until_us.max(now_us) + REQUEST_US;
        }
        may
    }

    /// Counts the bytes that a request has made a partition send.
    pub fn charge(&mut self, now_us: u64, bytes: u64) {
        let cost_us = bytes.min(u32::MAX.into()) * BYTE_US;
        self.spent_until_us = self.spent_until_us.max(now_us) + cost_us;
    }

    pub fn send(
        &self,
        entity: EntityId,
        number: u64,
        kind: Kind,
        channels: &mut PartitionChannels,
    ) {
        let Identity { connection, player, session, ref versions, .. } = self.identity;
        channels.push(NamedRequest {
            entity: records::id_to_proto(entity),
            requester: Some(Requester { connection, number }),
            player: player.0,
            session,
            client_versions: versions.clone(),
            kind: Some(kind),
        });
    }
}
