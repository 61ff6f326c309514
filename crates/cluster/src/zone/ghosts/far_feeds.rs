//! Feeds of far-seen entities, between zones that are too far apart to be neighbours.
//!
//! A zone with a player in its band *watches* every zone within `Game::SIGHT_MM`, and tells them so now
//! and then. A watched zone starts a feed only once it has an entity to show, so most never answer.

use std::collections::BTreeMap;

use zoneweave::internal::LayoutExt;
use zoneweave::{EntityId, State, ZoneId};
use zoneweave_engine::PublicWorld;
use zoneweave_proto::GhostFrame;

use super::demand::overlap;
use super::encoder::{FrameBuffer, Source};
use super::mirror::{GhostMirrors, Target};
use super::owners::GhostOwners;
use super::receiver::FeedReceiver;
use super::sender::FeedSender;
use super::{BAND_SLACK_MM, band_mm, send_frame};
use crate::zone::context::Context;
use crate::zone::events::EncodedEvent;
use crate::zone::peers::Peers;
use crate::{Count, MS, SECOND};

/// How often a watch is renewed. It is just under a dormant zone's period.
const RENEW_US: u64 = 1900 * MS;
/// A watch lasts this long after it was renewed, so one renewal may be lost.
const WATCH_US: u64 = 7 * SECOND;
/// A zone goes on watching for this long after its last player has gone.
const LINGER_US: u64 = 3 * SECOND;

struct Watcher {
    until_us: u64,
    /// A neighbour has none, since its ordinary feed has the far-seen entities too.
    sender: Option<FeedSender>,
}

/// This zone's own watch.
struct Watch {
    until_us: u64,
    renew_us: u64,
}

#[derive(Default)]
pub struct FarFeeds {
    watchers: BTreeMap<ZoneId, Watcher>,
    /// A watcher has come since the last tick.
    has_new_watcher: bool,
    watch: Option<Watch>,
    receivers: BTreeMap<ZoneId, FeedReceiver>,
}

/// Whether a zone is of the grid, and too far off to be a neighbour.
fn is_far(zone: ZoneId, cx: &Context) -> bool {
    let layout = cx.info.layout();
    layout.has(zone) && !overlap(layout.rect(cx.zone).grown(band_mm(cx)), layout.rect(zone))
}

fn new_sender(zone: ZoneId, cx: &Context) -> FeedSender {
    FeedSender::new(cx.info.layout().rect(zone).grown(band_mm(cx)), true)
}

impl FarFeeds {
    /// Whether any other zone may have a player who sees this zone's far-seen entities.
    pub fn is_watched(&self) -> bool {
        !self.watchers.is_empty()
    }

    /// Another zone watches this one. If it does so `anew`, it has nothing of an earlier feed.
    pub fn handle_watch(&mut self, from: ZoneId, anew: bool, cx: &Context) {
        if anew {
            self.watchers.remove(&from);
        }
        self.has_new_watcher |= !self.watchers.contains_key(&from);
        let watcher = self.watchers.entry(from).or_insert(Watcher { until_us: 0, sender: None });
        watcher.until_us = cx.now_us() + WATCH_US;
    }

    /// A zone has just started, and so knows of no watch.
    pub fn handle_start(&self, zone: ZoneId, peers: &mut Peers, cx: &Context) {
        let layout = cx.info.layout();
        let in_sight = layout.rect(cx.zone).grown(cx.build.sight_mm + BAND_SLACK_MM);
        if self.watch.is_some() && layout.has(zone) && overlap(in_sight, layout.rect(zone)) {
            peers.message_to(zone).watches.get_or_insert(false);
        }
    }

    /// Takes a far zone's frame, and its request to start this zone's feed over.
    pub fn handle_peer(
        &mut self,
        from: ZoneId,
        frame: Option<GhostFrame>,
        restart: bool,
        peers: &Peers,
        cx: &mut Context,
    ) {
        if !is_far(from, cx) {
            return;
        }
        if let Some(frame) = frame.filter(|_| self.watch.is_some()) {
            let receiver = self.receivers.entry(from).or_insert_with(|| FeedReceiver::new(true));
            receiver.queue(frame, peers.layouts(), cx);
        }
        // The feed starts even with nothing to show, which removes the ghosts of an earlier one.
        if restart {
            let sender = Some(new_sender(from, cx));
            self.watchers.insert(from, Watcher { until_us: cx.now_us() + WATCH_US, sender });
            cx.counts.bump(Count::GhostReset);
        }
    }

    /// After a tick, begins, renews or ends this zone's watch.
    pub fn pursue_watch(&mut self, has_player: bool, peers: &mut Peers, cx: &Context) {
        let (now_us, anew) = (cx.now_us(), self.watch.is_none());
        if has_player {
            let watch = self.watch.get_or_insert(Watch { until_us: 0, renew_us: 0 });
            watch.until_us = now_us + LINGER_US;
        }
        self.watch.take_if(|watch| watch.until_us <= now_us);
        let Some(watch) = self.watch.as_mut().filter(|watch| watch.renew_us <= now_us) else {
            return;
        };
        watch.renew_us = now_us + RENEW_US;
        let layout = cx.info.layout();
        let in_sight = layout.rect(cx.zone).grown(cx.build.sight_mm + BAND_SLACK_MM);
        for zone in layout.zones_in(in_sight).filter(|zone| *zone != cx.zone) {
            peers.message_to(zone).watches = Some(anew);
        }
    }

    /// Brings the far ghosts up to the previous tick, and adds the events that they emitted.
    pub fn apply_frames<P: State>(
        &mut self,
        mirrors: &mut GhostMirrors<P>,
        (world, owners): (&mut PublicWorld<P>, &mut GhostOwners),
        events: &mut Vec<EncodedEvent>,
        peers: &mut Peers,
        cx: &mut Context,
    ) {
        let (is_watching, now_us) = (self.watch.is_some(), cx.now_us());
        self.receivers.retain(|&from, receiver| {
            let (mirror, target) =
                (mirrors.of_far(from), &mut Target { from, now_us, owners, world });
            while let Some((frame, version)) = receiver.next_frame(target.world.tick()) {
                let unreadable = mirror.apply(&frame, version, target);
                receiver.on_applied(frame, unreadable, events, cx);
            }
            if receiver.has_just_gone_silent(now_us) && mirror.freeze(target) {
                receiver.lose_step();
            }
            if is_watching && receiver.should_ask_to_restart(now_us) {
                peers.message_to(from).ghost_reset = true;
            }
            let is_about_to_begin = receiver.has_frames() && !receiver.has_begun();
            let goes_on =
                is_watching && (is_about_to_begin || !receiver.has_expired(false, now_us));
            if !goes_on {
                mirror.clear(target);
                mirrors.forget_far(from);
            }
            goes_on
        });
    }

    /// Sends this tick's frame to each far watcher that has a feed, or now needs one.
    pub fn send_frames<P: State>(
        &mut self,
        source: &Source<'_, P, impl Fn(EntityId) -> u64>,
        events: &[EncodedEvent],
        buffer: &mut FrameBuffer,
        peers: &mut Peers,
        cx: &mut Context,
    ) {
        let far_seen = source.far_seen;
        let may_begin = std::mem::take(&mut self.has_new_watcher) || !far_seen.changed().is_empty();
        self.watchers.retain(|_, watcher| cx.now_us() < watcher.until_us);
        for (&zone, Watcher { sender, .. }) in &mut self.watchers {
            if sender.is_none() && may_begin && is_far(zone, cx) {
                let new = new_sender(zone, cx);
                *sender =
                    far_seen.slots().any(|slot| source.shows(new.band(), slot)).then_some(new);
            }
            let Some(sender) = sender else { continue };
            sender.set_layout(peers.ghost_layout(zone));
            if sender.encode(source, buffer) || sender.is_heartbeat_due(false, cx.now_us()) {
                send_frame((zone, sender), source, (events, false), buffer, peers, cx);
            }
        }
    }

    /// Whether a tick would send and apply nothing. `has_far_seen` says that this zone has such entities.
    pub fn is_idle(&self, has_far_seen: bool) -> bool {
        !(self.has_new_watcher && has_far_seen)
            && self.watchers.values().flat_map(|watcher| &watcher.sender).all(FeedSender::is_idle)
            && self.receivers.values().all(FeedReceiver::is_idle)
    }
}
