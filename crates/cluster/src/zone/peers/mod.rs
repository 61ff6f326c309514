//! The other zones as this zone knows them: their epochs and builds, whether they are up, and the
//! message that is being gathered for each. Every flush sends those messages.

mod instances;
mod layouts;
#[cfg(test)]
mod tests;
mod wakes;
mod wants;

use std::collections::BTreeMap;

use zoneweave::internal::{Epoch, LayoutExt, ZoneIdExt};
use zoneweave::{EntityId, Game, ZoneId};
use zoneweave_engine::SaveRank;
use zoneweave_proto::{Id, Peer, Tell};
use zoneweave_replication::keep_fair_share;
use zoneweave_store::Answer;

pub use self::instances::KnownInstances;
pub use self::layouts::{BuildLayouts, Layout};
pub use self::wakes::{InstanceWakes, Run};
use self::wants::Wants;
use super::context::Context;
use super::output::ZoneOutput;
use super::world::AnyWorld;
use crate::{Count, MS, OpenInstances, SECOND, records};

/// A zone that has not been heard from for this long is not handed any entity.
const UP_US: u64 = 150 * MS;
/// A zone that was heard from this lately has probably not unloaded.
const LOADED_US: u64 = 3 * SECOND;
/// In a world that unloads, a zone of the grid is forgotten once it has been silent for this long.
const FORGET_US: u64 = 60 * SECOND;
/// The most that the tells in one message take. A message that is too large would be dropped whole.
const MAX_TELL_BYTES: usize = 2 << 20;

#[derive(Default)]
struct KnownPeer {
    epoch: Epoch,
    /// The highest number of a message in this epoch.
    number: u64,
    heard_us: u64,
    rank: SaveRank,
    named_kinds: u32,
    /// The layout in which it is sent ghosts. It is chosen once for each epoch.
    ghost_layout: Option<Layout>,
    /// It is an instance that has ended, or is going to rest.
    over: bool,
    full_families: Vec<EntityId>,
}

/// How the epoch of a message compares with the highest that its zone has shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PeerEpoch {
    Stale,
    Same,
    /// The zone has started anew.
    Newer,
}

#[derive(Default)]
pub struct Peers {
    known: BTreeMap<ZoneId, KnownPeer>,
    outgoing: BTreeMap<ZoneId, Peer>,
    flushes: u64,
    instances: KnownInstances,
    wakes: InstanceWakes,
    wants: Wants,
    /// When the silent zones are next to be forgotten.
    forget_us: u64,
    layouts: BuildLayouts,
    /// The node has been told that this zone needs a newer build.
    is_outdated: bool,
}

impl Peers {
    pub fn new<G: Game>() -> Peers {
        let versions = G::OLDEST_CLIENT_VERSION..=G::CLIENT_VERSION;
        Peers { layouts: BuildLayouts::of::<G::Public, G::Event>(versions), ..Peers::default() }
    }

    pub fn layouts(&self) -> &BuildLayouts {
        &self.layouts
    }

    /// The layout in which to send a zone ghosts. Until it is heard from, it is taken to have this build.
    pub fn ghost_layout(&self, zone: ZoneId) -> Layout {
        let chosen = self.known.get(&zone).and_then(|known| known.ghost_layout);
        chosen.unwrap_or(self.layouts.ghosts.whole())
    }

    pub fn instances(&self) -> &KnownInstances {
        &self.instances
    }

    pub fn instances_mut(&mut self) -> &mut KnownInstances {
        &mut self.instances
    }

    pub fn wakes(&self) -> &InstanceWakes {
        &self.wakes
    }

    pub fn wakes_mut(&mut self) -> &mut InstanceWakes {
        &mut self.wakes
    }

    pub fn handle_wake_answer(&mut self, home: ZoneId, answer: &Answer, now_us: u64) {
        self.wakes.handle_answer(home, answer, &self.instances, now_us);
    }

    /// Replaces the store's answers that are being used. Call it just before the waiting letters are tried
    /// again.
    pub fn use_wake_answers(&mut self, now_us: u64) {
        self.wakes.use_answers(&self.instances, now_us);
    }

    /// Whether messages from a zone count.
    pub fn accepts(&self, from: ZoneId, cx: &Context) -> bool {
        (cx.is_permanent(from) || self.instances.accepts(from)) && from != cx.zone
    }

    /// Notes that a message's sender is up, unless the message is from a deposed owner.
    pub fn handle_header(&mut self, peer: &Peer, cx: &mut Context) -> PeerEpoch {
        let (known, epoch) = (self.known.entry(ZoneId(peer.from)).or_default(), Epoch(peer.epoch));
        if epoch < known.epoch {
            cx.counts.bump(Count::StaleEpoch);
            return PeerEpoch::Stale;
        }
        let restarted = epoch > known.epoch;
        if restarted {
            *known = KnownPeer { epoch, ..KnownPeer::default() };
        }
        known.heard_us = cx.now_us();
        self.wants.note_heard(ZoneId(peer.from));
        known.over |= peer.over;
        known.rank = SaveRank { version: peer.save_version, size: peer.save_size };
        known.named_kinds = peer.named_kinds;
        known.ghost_layout.get_or_insert_with(|| {
            self.layouts.ghosts.for_build(peer.ghost_layout, peer.client_version)
        });
        if peer.holds_entity && known.rank > cx.build.rank {
            self.ask_for_newer_build(cx);
        }
        if restarted { PeerEpoch::Newer } else { PeerEpoch::Same }
    }

    /// Says whether a message is its sender's latest. If so, its list of full families is kept.
    pub fn handle_sequence(&mut self, from: ZoneId, number: u64, full_families: &[Id]) -> bool {
        let known = self.known.entry(from).or_default();
        let is_latest = number > known.number;
        if is_latest {
            known.number = number;
            known.full_families =
                full_families.iter().map(|id| records::id_from_proto(Some(*id))).collect();
        }
        is_latest
    }

    /// The next message for a zone. Asking for it is enough to have it sent.
    pub fn message_to(&mut self, zone: ZoneId) -> &mut Peer {
        self.outgoing.entry(zone).or_default()
    }

    /// The next message for a zone, if there is to be one.
    pub fn pending_message(&mut self, zone: ZoneId) -> Option<&mut Peer> {
        self.outgoing.get_mut(&zone)
    }

    /// The zones for which there is a message.
    pub fn addressees(&self) -> Vec<ZoneId> {
        self.outgoing.keys().copied().collect()
    }

    /// Asks a zone to answer at once. That loads it, and keeps it loaded for a few seconds.
    pub fn ping(&mut self, zone: ZoneId) {
        self.message_to(zone).ping = true;
    }

    /// Whether a zone's present owner has sent a message to this zone in particular.
    pub fn has_heard(&self, zone: ZoneId) -> bool {
        self.known.get(&zone).is_some_and(|known| known.number > 0)
    }

    /// Whether a zone has probably not unloaded.
    pub fn seems_loaded(&self, zone: ZoneId, now_us: u64) -> bool {
        self.known.get(&zone).is_some_and(|known| now_us - known.heard_us < LOADED_US)
    }

    /// Whether a zone is up and can read this build's saves. If it may not be up, it is pinged. If its
    /// build is older, it is told that an entity waits, and so moves to a newer node.
    pub fn can_take_entities(&mut self, zone: ZoneId, cx: &Context) -> bool {
        match self.if_up(zone, cx) {
            Some(known) if known.over => false,
            Some(known) if known.rank >= cx.build.rank => true,
            Some(_) => {
                self.message_to(zone).holds_entity = true;
                false
            }
            None => {
                self.ping(zone);
                false
            }
        }
    }

    /// The founders of the families that a zone has no room for.
    pub fn full_families(&self, zone: ZoneId) -> &[EntityId] {
        self.known.get(&zone).map_or(&[], |known| &known.full_families)
    }

    /// The founders of the families that any zone has no room for. Those zones are pinged, because only
    /// their next messages say whether they have room again.
    pub fn poll_full_families(&mut self) -> Vec<EntityId> {
        let mut founders = Vec::new();
        for (zone, known) in self.known.iter().filter(|(_, known)| !known.full_families.is_empty())
        {
            founders.extend(&known.full_families);
            self.outgoing.entry(*zone).or_default().ping = true;
        }
        founders
    }

    /// Has the node move this zone to a newer build, as soon as it has one to move it to.
    pub fn ask_for_newer_build(&mut self, cx: &mut Context) {
        if !std::mem::replace(&mut self.is_outdated, true) {
            cx.emit(ZoneOutput::Outdated);
        }
    }

    /// A tell could not be read. It is lost, but if a newer build may have sent it, the next need not be.
    pub fn note_unreadable_tell(&mut self, cx: &mut Context) {
        if self.known.values().any(|known| known.rank > cx.build.rank) {
            self.ask_for_newer_build(cx);
        }
    }

    /// Whether a zone's build has named kinds that this one lacks.
    pub fn has_more_kinds(&self, zone: ZoneId, cx: &Context) -> bool {
        let own_kinds = cx.build.named_kinds.len();
        self.known.get(&zone).is_some_and(|known| known.named_kinds as usize > own_kinds)
    }

    /// Whether a zone runs a newer build. A deploy is then under way, and will reach this zone too.
    pub fn runs_newer_build(&self, zone: ZoneId, cx: &Context) -> bool {
        self.known.get(&zone).is_some_and(|known| known.rank > cx.build.rank)
    }

    /// Whether a zone runs an older build. It then gets no handoff until it has moved to a newer node.
    pub fn runs_older_build(&self, zone: ZoneId, cx: &Context) -> bool {
        self.if_up(zone, cx).is_some_and(|known| known.rank < cx.build.rank)
    }

    fn if_up(&self, zone: ZoneId, cx: &Context) -> Option<&KnownPeer> {
        self.known.get(&zone).filter(|known| cx.now_us() - known.heard_us < UP_US)
    }

    /// If more instances have closed since the last call, forgets them and returns the node's list.
    pub fn forget_closed_instances(&mut self) -> Option<OpenInstances> {
        let open = self.instances.take_if_more_closed()?;
        self.known.retain(|zone, _| !open.is_gone(*zone));
        Some(open)
    }

    /// Sends every gathered message. `over` says that this zone is an instance that is no longer open.
    pub fn flush(&mut self, over: bool, world: &dyn AnyWorld, cx: &mut Context) {
        self.flushes += 1;
        if cx.unloads() {
            self.want_silent_zones(cx);
            self.forget_silent_zones(cx.now_us());
        }
        if self.outgoing.is_empty() {
            return;
        }
        let full_families: Vec<_> =
            world.full_families().into_iter().filter_map(records::id_to_proto).collect();
        for (to, mut peer) in std::mem::take(&mut self.outgoing) {
            let describe =
                |tell: &Tell| (records::tell_author(tell), prost::Message::encoded_len(tell));
            let dropped = keep_fair_share(&mut peer.tells, MAX_TELL_BYTES, None, describe);
            cx.counts.add(Count::Tell, dropped.len() as u64);
            cx.emit(ZoneOutput::Peer(Peer {
                from: cx.zone.0,
                epoch: cx.epoch.0,
                to: to.0,
                number: self.flushes,
                save_version: cx.build.rank.version,
                save_size: cx.build.rank.size,
                client_version: self.layouts.ghosts.newest_version(),
                ghost_layout: self.layouts.ghosts.whole().hash,
                named_kinds: cx.build.named_kinds.len() as u32,
                over,
                full_families: full_families.clone(),
                ..peer
            }));
        }
    }

    /// Has the zones loaded for which there is a ping or mail. A tell or an acknowledgement loads none.
    fn want_silent_zones(&mut self, cx: &mut Context) {
        let now_us = cx.now_us();
        for (&zone, peer) in &self.outgoing {
            if (peer.ping || !peer.mail.is_empty()) && cx.info.layout().has(zone) {
                self.wants.note_asked(zone, self.seems_loaded(zone, now_us), now_us);
            }
        }
        for zone in self.wants.take_due(now_us) {
            cx.emit(ZoneOutput::Want(zone));
            self.ping(zone);
        }
    }

    fn forget_silent_zones(&mut self, now_us: u64) {
        if now_us >= self.forget_us {
            self.forget_us = now_us + FORGET_US;
            self.known
                .retain(|zone, known| !zone.is_of_grid() || now_us - known.heard_us < FORGET_US);
        }
    }

    pub fn is_idle(&self) -> bool {
        self.outgoing.is_empty() && self.wants.is_idle()
    }

    pub fn check_invariants(&self, cx: &Context) {
        assert!(!self.known.contains_key(&cx.zone), "a zone is not its own peer");
    }
}
