//! Streams a zone's own entities to the neighbours that they are near.
//!
//! Every version is sent, each as a delta against the one before, so a neighbour has the same past
//! as the owner. Frames are numbered, and a neighbour that misses one asks to start over.

pub mod records;

use std::collections::BTreeMap;

use zoneweave::{EntityId, Game, Layout, ZoneId};
use zoneweave_engine::Audience;
use zoneweave_proto::{GhostEvent, GhostFrame};
use zoneweave_replication::keep_fair_share;

use self::records::{Page, Records, Travels};
use super::ZoneMachine;
use super::handoff::Passport;
use super::tick::Shown;
use crate::records::id_to_proto;
use crate::{Count, Counts, SECOND};

/// The most of events in one frame, which must fit a message between zones with all else in it. That is
/// far more than a client is sent.
const MAX_EVENT_BYTES: usize = 2 << 20;
/// About what an event takes there beside its own bytes.
const EVENT_OVERHEAD_BYTES: usize = 32;

/// A feed with nothing to say still sends a frame this often, so that a lost one is noticed. A zone
/// that dozes sends one when it next wakes.
const HEARTBEAT_US: u64 = SECOND;
/// The same between two zones that both doze.
pub const DROWSY_HEARTBEAT_US: u64 = 30 * SECOND;

struct Feed {
    records: Records,
    number: u64,
    sent_us: u64,
    /// What the last frame said.
    dormant: bool,
}

pub struct GhostFeeds {
    feeds: BTreeMap<ZoneId, Feed>,
    /// Where the entities that were handed off in this tick went.
    pub handed: BTreeMap<EntityId, ZoneId>,
    page: Page,
}

impl GhostFeeds {
    pub fn new(layout: Layout, zone: ZoneId, band_mm: i32) -> GhostFeeds {
        let near = layout
            .zones_in(layout.rect(zone).grown(band_mm))
            .filter(|other| *other != zone && zone.instance().is_none());
        let feed = |other| {
            let band = layout.rect(other).grown(band_mm);
            (other, Feed { records: Records::new(band), number: 0, sent_us: 0, dormant: false })
        };
        GhostFeeds {
            feeds: near.map(feed).collect(),
            handed: BTreeMap::new(),
            page: Page::default(),
        }
    }

    pub fn neighbours(&self) -> impl Iterator<Item = ZoneId> {
        self.feeds.keys().copied()
    }

    /// Whether every feed has sent its first frame, and all its news.
    pub fn have_begun(&self) -> bool {
        self.feeds.values().all(|feed| feed.number > 0 && !feed.records.is_behind())
    }

    /// Starts a feed over, and says whether it had begun.
    pub fn restart(&mut self, zone: ZoneId) -> bool {
        self.feeds.get_mut(&zone).is_some_and(|feed| {
            feed.records = Records::new(feed.records.band);
            std::mem::take(&mut feed.number) > 0
        })
    }
}

/// The events for one frame. If they are too much, those who emitted most lose some, which is counted.
pub fn frame_events<'a>(
    events: impl Iterator<Item = &'a Shown>,
    counts: &mut Counts,
) -> Vec<GhostEvent> {
    let mut events: Vec<_> = events.collect();
    let size = |(id, _, event): &&Shown| (id.entity, event.len() + EVENT_OVERHEAD_BYTES);
    let dropped = keep_fair_share(&mut events, (MAX_EVENT_BYTES, None), size);
    counts.add(Count::Event, dropped.len() as u64);
    let to_proto = |(id, audience, event): &Shown| {
        let (entity, secret) = (id_to_proto(id.entity), *audience == Audience::RevealedTo);
        GhostEvent { entity, index: id.index, event: event.clone(), secret }
    };
    events.into_iter().map(to_proto).collect()
}

impl Travels for (&BTreeMap<EntityId, Passport>, &BTreeMap<EntityId, ZoneId>) {
    fn moves(&self, id: EntityId) -> u64 {
        self.0.get(&id).map_or(0, |passport| passport.moves)
    }

    fn handed_to(&self, id: EntityId) -> Option<ZoneId> {
        self.1.get(&id).copied()
    }
}

impl<G: Game> ZoneMachine<G> {
    pub(super) fn feed_ghosts(&mut self, events: &[Shown]) {
        let (public_world, GhostFeeds { feeds, handed, page }) =
            (self.world.public_world(), &mut self.ghost_feeds);
        let own = |id: EntityId| {
            let replica = &public_world[public_world.slot_of(id)?];
            (replica.local || handed.contains_key(&id)).then_some(replica.pos)
        };
        for (zone, feed) in feeds {
            let (starting, travels) = (feed.number == 0, (&self.passports, &*handed));
            let concerned = if starting {
                feed.records.write(
                    (public_world, public_world.replicas().map(|(slot, _)| slot)),
                    &travels,
                    page,
                )
            } else {
                feed.records.write(
                    (public_world, public_world.touched().iter().copied()),
                    &travels,
                    page,
                )
            };
            let empty = !starting && !concerned;
            let dormant = empty && self.dormant;
            let both_doze = dormant && feed.dormant && self.ghosts.is_drowsy(*zone);
            let heartbeat_us = if both_doze { DROWSY_HEARTBEAT_US } else { HEARTBEAT_US };
            if empty && self.now_us - feed.sent_us < heartbeat_us {
                continue;
            }
            let near = events.iter().filter(|(id, audience, _)| {
                let seen = matches!(audience, Audience::Observers | Audience::RevealedTo)
                    && id.tick == public_world.tick();
                seen && own(id.entity).is_some_and(|pos| feed.records.band.contains(pos))
            });
            let events = frame_events(near, &mut self.counts);
            self.peers.to(*zone).ghosts = Some(GhostFrame {
                tick: public_world.tick().0,
                number: feed.number,
                fingerprint: self.build.0,
                records: page.take(),
                events,
                dormant,
            });
            (feed.number, feed.sent_us, feed.dormant) = (feed.number + 1, self.now_us, dormant);
        }
        handed.clear();
        self.counts.add(Count::Oversized, std::mem::take(&mut page.oversized));
    }
}
