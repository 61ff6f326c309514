//! The other zones as one zone knows them: their epochs, whether they are up, and the message that
//! is being gathered for each.

use std::collections::BTreeMap;

use zoneweave::{EntityId, Epoch, Game, ZoneId};
use zoneweave_engine::SaveRank;
use zoneweave_proto::Peer;
use zoneweave_proto::instance_head::Phase;

use super::{Ending, ZoneMachine};
use crate::{Count, MS, records};

/// A zone not heard from for this long is not handed anything.
const UP_US: u64 = 150 * MS;

#[derive(Default)]
struct Known {
    epoch: Epoch,
    number: u64,
    heard_us: u64,
    rank: SaveRank,
    over: bool,
    full_families: Vec<EntityId>,
}

#[derive(Default)]
pub struct Peers {
    known: BTreeMap<ZoneId, Known>,
    outgoing: BTreeMap<ZoneId, Peer>,
    sent: u64,
}

impl Peers {
    pub fn to(&mut self, zone: ZoneId) -> &mut Peer {
        self.outgoing.entry(zone).or_default()
    }

    /// The message for a zone, if there is to be one.
    pub fn gathering(&mut self, zone: ZoneId) -> Option<&mut Peer> {
        self.outgoing.get_mut(&zone)
    }

    /// Whether a zone's present owner has sent this one a message of its own.
    pub fn has_heard(&self, zone: ZoneId) -> bool {
        self.known.get(&zone).is_some_and(|known| known.number > 0)
    }

    /// Whether a zone is up and can read this build's saves. If it may not be up, it is asked.
    pub fn can_take(&mut self, now_us: u64, zone: ZoneId, rank: SaveRank) -> bool {
        match self.known.get(&zone).filter(|known| now_us - known.heard_us < UP_US) {
            Some(known) => known.rank >= rank && !known.over,
            None => {
                self.to(zone).ping = true;
                false
            }
        }
    }

    /// The founders of the families that a zone has no room for.
    pub fn full_families(&self, zone: ZoneId) -> &[EntityId] {
        self.known.get(&zone).map_or(&[], |known| &known.full_families)
    }

    /// Whether a zone runs a newer build, so that one is on its way to this zone too.
    pub fn is_newer(&self, zone: ZoneId, rank: SaveRank) -> bool {
        self.known.get(&zone).is_some_and(|known| known.rank > rank)
    }

    /// Whether a zone is up and runs an older build.
    pub fn is_older(&self, now_us: u64, zone: ZoneId, rank: SaveRank) -> bool {
        let known = self.known.get(&zone);
        known.is_some_and(|known| now_us - known.heard_us < UP_US && known.rank < rank)
    }

    pub fn forget(&mut self, gone: impl Fn(ZoneId) -> bool) {
        self.known.retain(|zone, _| !gone(*zone));
    }

    pub fn take_outgoing(
        &mut self,
        (from, epoch): (ZoneId, Epoch),
        SaveRank { version: save_version, size: save_size }: SaveRank,
        over: bool,
    ) -> impl Iterator<Item = Peer> + use<> {
        self.sent += 1;
        let (from, epoch, number) = (from.0, epoch.0, self.sent);
        let address = move |(to, peer): (ZoneId, _)| Peer {
            from,
            epoch,
            to: to.0,
            number,
            save_version,
            save_size,
            over,
            ..peer
        };
        std::mem::take(&mut self.outgoing).into_iter().map(address)
    }
}

impl<G: Game> ZoneMachine<G> {
    /// Another zone has sent something.
    pub fn handle_peer(&mut self, now_us: u64, peer: Peer) {
        self.now_us = self.now_us.max(now_us);
        let (from, epoch) = (ZoneId(peer.from), Epoch(peer.epoch));
        if !(self.info.layout().has(from) || self.doors.heeds(from)) || from == self.zone {
            return;
        }
        if self.post.is_behind(&peer) {
            return self.end(Ending::Forgotten);
        }
        let mail = if self.phase() == Phase::Closing { Vec::new() } else { peer.mail };
        let known = self.peers.known.entry(from).or_default();
        if epoch < known.epoch {
            return self.counts.bump(Count::StaleEpoch);
        }
        if epoch > known.epoch {
            *known = Known { epoch, ..Known::default() };
            self.post.rewind(from);
        }
        known.heard_us = self.now_us;
        known.over |= peer.over;
        known.rank = SaveRank { version: peer.save_version, size: peer.save_size };
        if let Some(frame) = peer.broadcast {
            self.queue_broadcast(frame);
            return self.rouse_if_needed();
        }
        // Mail has numbers of its own. All else is dropped if it comes twice or out of order.
        let in_order = peer.number > known.number;
        known.number = known.number.max(peer.number);
        self.post.handle(from, mail, peer.mail_ack, &mut self.journal);
        if in_order {
            let founders = peer.full_families.into_iter().map(Some).map(records::id_from_proto);
            known.full_families = founders.collect();
            self.letters.queue_tells(peer.tells, &mut self.counts);
            if let Some(frame) = peer.ghosts {
                self.ghosts.queue(from, frame, self.build.0, &mut self.counts);
            }
            if peer.ghost_reset {
                self.counts.add(Count::GhostReset, self.ghost_feeds.restart(from).into());
            }
        }
        self.rouse_if_needed();
        if peer.ping {
            self.peers.to(from);
            self.flush();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entity_is_handed_only_to_a_build_that_can_read_it() {
        let (mut peers, rank) = (Peers::default(), |version, size| SaveRank { version, size });
        peers.known.insert(ZoneId(1), Known { rank: rank(2, 10), ..Known::default() });
        let senders = [rank(1, 99), rank(2, 10), rank(2, 11), rank(3, 1)];
        assert_eq!(
            senders.map(|own| peers.can_take(0, ZoneId(1), own)),
            [true, true, false, false]
        );
    }
}
