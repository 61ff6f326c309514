//! Ghosts: the entities of neighbouring zones as they appear in this one, and the feeds that show this
//! zone's entities to its neighbours. Only a zone of the grid has them.
//!
//! A feed sends every version of an entity, each as a delta against the one before, so a neighbour has
//! the same state history as the owner. A frame is applied on the tick after its own, so hooks see
//! ghosts exactly as late as they see local entities.
//!
//! Between two builds, a feed is in the layout of the lower of their client versions. In a world that
//! unloads, it runs only while its receiver needs it.

mod demand;
mod encoder;
mod far_feeds;
mod far_seen;
mod mirror;
mod on_demand;
mod owners;
mod receiver;
mod sender;
#[cfg(test)]
mod tests;

use zoneweave::codec::ClientVersion;
use zoneweave::internal::SOLID_MARGIN_MM;
use zoneweave::{EntityId, Rect, State, ZoneId};
use zoneweave_engine::{Audience, PublicWorld, Slot};
use zoneweave_proto::GhostFrame;

use self::demand::{Demand, PLAYER_PATIENCE_US, area_from_proto};
pub use self::demand::{GRANT_US, cover, point};
use self::encoder::{FrameBuffer, Source};
use self::far_feeds::FarFeeds;
use self::far_seen::FarSeen;
pub use self::mirror::GhostMirrors;
use self::mirror::Target;
use self::owners::GhostOwners;
use self::receiver::FeedReceiver;
use self::sender::FeedSender;
use super::context::Context;
use super::events::{EncodedEvent, pack_events};
use super::peers::Peers;
use crate::{Count, SECOND};

/// How much farther ghosts reach than clients and hooks see. It covers the slack of an AOI, the handoff
/// margin, and how far an entity overshoots that.
const BAND_SLACK_MM: i32 = 20_000;
/// How often a feed between two dormant zones sends an empty frame.
const DORMANT_HEARTBEAT_US: u64 = 30 * SECOND;

/// How far past its border a zone has ghosts.
pub fn band_mm(cx: &Context) -> i32 {
    cx.tuning.view_radius_mm.max(cx.build.reach_mm) + BAND_SLACK_MM
}

struct Neighbour {
    zone: ZoneId,
    sender: FeedSender,
    receiver: FeedReceiver,
}

/// What a zone shows its neighbours of one tick.
pub struct Shown<'a, P, M> {
    pub world: &'a PublicWorld<P>,
    pub events: &'a [EncodedEvent],
    /// Gives an entity's count of handoffs.
    pub moves: M,
    /// The game's `concealed`.
    pub concealed: &'a dyn Fn(&P) -> bool,
    /// Gives from how far clients see a replica.
    pub sight_mm: &'a dyn Fn(Slot) -> i32,
}

pub struct Ghosts {
    /// The ground on which this zone has ghosts.
    band: Rect,
    /// In order of zone.
    neighbours: Vec<Neighbour>,
    demand: Demand,
    far_seen: FarSeen,
    far_feeds: FarFeeds,
    owners: GhostOwners,
    buffer: FrameBuffer,
    /// The zone had a solid before it started.
    expects_solids: bool,
}

impl Ghosts {
    pub fn new(cx: &Context) -> Ghosts {
        let (layout, band_mm) = (cx.info.layout(), band_mm(cx));
        let band = layout.rect(cx.zone).grown(band_mm);
        let mut zones: Vec<_> = layout.zones_in(band).filter(|zone| *zone != cx.zone).collect();
        zones.sort_unstable();
        let neighbour = |zone| Neighbour {
            zone,
            sender: FeedSender::new(layout.rect(zone).grown(band_mm), !cx.unloads()),
            receiver: FeedReceiver::new(!cx.unloads()),
        };
        let neighbours = zones.into_iter().map(neighbour).collect();
        let (demand, far_seen, far_feeds, owners, buffer) = Default::default();
        Ghosts {
            band,
            neighbours,
            demand,
            far_seen,
            far_feeds,
            owners,
            buffer,
            expects_solids: false,
        }
    }

    pub fn expects_solids(&self) -> bool {
        self.expects_solids
    }

    pub fn expect_solids(&mut self) {
        self.expects_solids = true;
    }

    pub fn band(&self) -> Rect {
        self.band
    }

    pub fn owners(&self) -> &GhostOwners {
        &self.owners
    }

    pub fn owners_mut(&mut self) -> &mut GhostOwners {
        &mut self.owners
    }

    pub fn far_feeds_mut(&mut self) -> &mut FarFeeds {
        &mut self.far_feeds
    }

    /// Whether players in other zones may see this zone's far-seen entities.
    pub fn is_watched(&self) -> bool {
        self.far_feeds.is_watched()
    }

    /// The ground of the neighbours that get this zone's ghosts and send it none. It may have players.
    pub fn unseen_onlookers(&self, cx: &Context) -> Vec<Rect> {
        let is_unseen = |other: &&Neighbour| other.sender.is_on() && !other.receiver.is_on();
        self.neighbours
            .iter()
            .filter(is_unseen)
            .map(|other| cx.info.layout().rect(other.zone))
            .collect()
    }

    /// In a zone that has just started, the areas next to the neighbours whose ghosts have yet to come. Inputs
    /// wait there, or a player who stands at a shut gate over the border would walk into it.
    pub fn unheard_borders(&self, cx: &Context) -> Vec<Rect> {
        if !self.expects_solids || cx.now_us() - cx.started_us >= PLAYER_PATIENCE_US {
            return Vec::new();
        }
        let unheard = self.neighbours.iter().filter(|other| !other.receiver.has_begun());
        unheard.map(|other| cx.info.layout().rect(other.zone).grown(SOLID_MARGIN_MM)).collect()
    }

    /// Takes a neighbour's frame, and its request to start this zone's feed over.
    pub fn handle_peer(
        &mut self,
        from: ZoneId,
        frame: Option<GhostFrame>,
        restart: bool,
        peers: &mut Peers,
        cx: &mut Context,
    ) {
        let Ok(index) = self.neighbours.binary_search_by_key(&from, |other| other.zone) else {
            return self.far_feeds.handle_peer(from, frame, restart, peers, cx);
        };
        let neighbour = &mut self.neighbours[index];
        match frame {
            Some(frame) if neighbour.receiver.is_on() => {
                self.demand.set_watched(from, frame.watched.map(area_from_proto));
                neighbour.receiver.queue(frame, peers.layouts(), cx);
            }
            // The feed would otherwise go on until its grant has lapsed.
            Some(_) => peers.message_to(from).wants_ghosts = Some(false),
            None => {}
        }
        if restart {
            neighbour.sender.grant(cx.now_us());
            cx.counts.add(Count::GhostReset, neighbour.sender.restart().into());
        }
    }

    /// Brings the ghosts up to the previous tick, and returns the events that they emitted. `dormant`
    /// says that this tick interrupts the zone's dormancy.
    pub fn apply_frames<P: State>(
        &mut self,
        mirrors: &mut GhostMirrors<P>,
        world: &mut PublicWorld<P>,
        dormant: bool,
        peers: &mut Peers,
        cx: &mut Context,
    ) -> Vec<EncodedEvent> {
        let (now, now_us, mut events) = (world.tick(), cx.now_us(), Vec::new());
        for (index, Neighbour { zone, receiver, .. }) in self.neighbours.iter_mut().enumerate() {
            let mirror = mirrors.of_neighbour(index);
            let target = &mut Target { from: *zone, now_us, owners: &mut self.owners, world };
            if !receiver.has_begun() {
                mirror.clear(target);
            }
            while let Some((frame, version)) = receiver.next_frame(now) {
                let unreadable = mirror.apply(&frame, version, target);
                receiver.on_applied(frame, unreadable, &mut events, cx);
            }
            if receiver.has_just_gone_silent(now_us) && mirror.freeze(target) {
                receiver.lose_step();
            }
            if receiver.has_expired(dormant, now_us) && mirror.clear(target) {
                receiver.lose_step();
            }
            if receiver.should_ask_to_restart(now_us) {
                peers.message_to(*zone).ghost_reset = true;
            }
        }
        self.far_feeds.apply_frames(mirrors, (world, &mut self.owners), &mut events, peers, cx);
        for id in self.owners.take_unclaimed(now_us) {
            mirror::remove_replica(id, world);
        }
        events
    }

    /// Sends each neighbour this tick's frame.
    pub fn send_frames<P: State>(
        &mut self,
        shown: Shown<'_, P, impl Fn(EntityId) -> u64>,
        dormant: bool,
        peers: &mut Peers,
        cx: &mut Context,
    ) {
        let Shown { world, events, moves, concealed, sight_mm } = shown;
        if cx.build.sight_mm > cx.tuning.view_radius_mm {
            let extra_mm = |slot| sight_mm(slot) + BAND_SLACK_MM - band_mm(cx);
            self.far_seen.update(world, |id| self.owners.handed_to(id).is_some(), extra_mm);
            let has_player = world.players().any(|player| self.band.contains(player.pos));
            self.far_feeds.pursue_watch(has_player, peers, cx);
        }
        let (owners, far_seen) = (&self.owners, &self.far_seen);
        let source = Source { world, owners, moves, concealed, far_seen, is_far: false };
        for Neighbour { zone, sender, receiver } in &mut self.neighbours {
            if !sender.goes_on(cx) {
                continue;
            }
            let layout = peers.ghost_layout(*zone);
            sender.set_layout(layout);
            let has_news = sender.encode(&source, &mut self.buffer);
            let dormant = dormant && !has_news;
            // A feed on demand has no rare heartbeats, as there may be none the other way to go by.
            let both_are_dormant = dormant && receiver.is_dormant() && !cx.unloads();
            if !has_news && !sender.is_heartbeat_due(both_are_dormant, cx.now_us()) {
                continue;
            }
            send_frame((*zone, sender), &source, (events, dormant), &mut self.buffer, peers, cx);
        }
        let source = Source { is_far: true, ..source };
        self.far_feeds.send_frames(&source, events, &mut self.buffer, peers, cx);
        self.far_seen.end_tick(world);
        self.owners.end_tick();
        cx.counts.add(Count::Oversized, self.buffer.take_oversized());
    }

    pub fn is_idle(&self) -> bool {
        let is_idle = |other: &Neighbour| other.sender.is_idle() && other.receiver.is_idle();
        self.owners.is_idle()
            && self.far_feeds.is_idle(!self.far_seen.is_empty())
            && self.demand.is_idle()
            && self.neighbours.iter().all(is_idle)
    }

    pub fn check_invariants(&self) {
        self.owners.check_invariants();
    }
}

/// Sends the records in the buffer to a zone, with the events of its ghosts.
fn send_frame<P: State, M>(
    (zone, sender): (ZoneId, &mut FeedSender),
    source: &Source<'_, P, M>,
    (events, dormant): (&[EncodedEvent], bool),
    buffer: &mut FrameBuffer,
    peers: &mut Peers,
    cx: &mut Context,
) {
    let (world, version) = (source.world, peers.ghost_layout(zone).version);
    let mut near = Vec::new();
    for event in events {
        if matches!(event.audience, Audience::Observers | Audience::RevealedTo)
            && event.id.tick == world.tick()
            && let Some(slot) = world.slot_of(event.id.entity)
            && (world[slot].local || source.owners.handed_to(event.id.entity).is_some())
            && source.shows(sender.band(), slot)
            && source.form(slot, world[slot].history.latest().state, version).is_some()
        {
            near.push(event);
        }
    }
    let near = pack_events(near, &mut cx.counts);
    let near = peers.layouts().convert_events(near, ClientVersion::ALL, version);
    let frame = sender.finish_frame(world.tick(), buffer, near, dormant, cx);
    peers.message_to(zone).ghosts = Some(frame);
}
