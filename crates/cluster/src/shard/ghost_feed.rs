//! Streams a zone's own entities to the neighbours that they are near.
//!
//! Every version is sent, each as a delta against the one before, so a neighbour has the same past
//! as the owner. Frames are numbered, and a neighbour that misses one asks to start over.

use std::collections::BTreeMap;

use bytes::Bytes;
use rustc_hash::FxHashMap;
use zoneweave::codec::BitWriter;
use zoneweave::engine::{Audience, Scene, Slot};
use zoneweave::{EntityId, Game, Layout, Rect, State, ZoneId};
use zoneweave_proto::{GhostEvent, GhostFrame};
use zoneweave_wire::record::{write_delta, write_id, write_whole};

use super::Shard;
use super::handoff::Passport;
use super::tick::Shown;
use crate::{SECOND, records};

/// The three bits before each record. All but the last are followed by the sender's slot.
pub mod kind {
    pub const BITS: u32 = 3;
    /// An id, a move count and a whole version.
    pub const ENTER: u64 = 0;
    pub const DELTA: u64 = 1;
    pub const REMOVE: u64 = 2;
    /// The zone that has it now.
    pub const HANDED: u64 = 3;
    pub const END: u64 = 4;
}

/// A feed with nothing to say still sends a frame this often, so that a lost one is noticed. A zone
/// that dozes sends one when it next wakes.
const HEARTBEAT_US: u64 = SECOND;
/// The same between two zones that both doze.
pub const DROWSY_HEARTBEAT_US: u64 = 30 * SECOND;

struct Feed {
    /// The ground on which an entity is a ghost for this neighbour.
    band: Rect,
    /// The last version sent of each slot.
    sent: FxHashMap<Slot, u32>,
    number: u64,
    sent_us: u64,
    /// What the last frame said.
    drowsy: bool,
}

pub struct GhostFeeds {
    feeds: BTreeMap<ZoneId, Feed>,
    /// Where the entities that were handed off in this tick went.
    pub handed: BTreeMap<EntityId, ZoneId>,
    out: BitWriter,
}

impl GhostFeeds {
    pub fn new(layout: Layout, zone: ZoneId, band_mm: i32) -> GhostFeeds {
        let near = layout
            .zones_in(layout.rect(zone).grown(band_mm))
            .filter(|other| *other != zone && zone.instance().is_none());
        let feed = |other| {
            let band = layout.rect(other).grown(band_mm);
            (other, Feed { band, sent: FxHashMap::default(), number: 0, sent_us: 0, drowsy: false })
        };
        GhostFeeds {
            feeds: near.map(feed).collect(),
            handed: BTreeMap::new(),
            out: BitWriter::default(),
        }
    }

    pub fn neighbours(&self) -> impl Iterator<Item = ZoneId> {
        self.feeds.keys().copied()
    }

    pub fn have_begun(&self) -> bool {
        self.feeds.values().all(|feed| feed.number > 0)
    }

    /// Starts a feed over, and says whether it had begun.
    pub fn restart(&mut self, zone: ZoneId) -> bool {
        self.feeds.get_mut(&zone).is_some_and(|feed| {
            feed.sent.clear();
            std::mem::take(&mut feed.number) > 0
        })
    }
}

pub fn event_to_proto((id, audience, event): &Shown) -> GhostEvent {
    let (entity, secret) = (records::id_to_proto(id.entity), *audience == Audience::Confidants);
    GhostEvent { entity, index: id.index, event: event.clone(), secret }
}

impl Feed {
    /// Writes the news of one figure, and says whether it concerns this neighbour.
    fn write<P: State>(
        &mut self,
        (scene, slot): (&Scene<P>, Slot),
        (passports, handed): (&BTreeMap<EntityId, Passport>, &BTreeMap<EntityId, ZoneId>),
        out: &mut BitWriter,
    ) -> bool {
        let (figure, now) = (&scene[slot], scene.tick());
        let sent = self.sent.get(&slot).copied();
        let inside = self.band.contains(figure.pos);
        if sent.is_none() && !(inside && figure.local) {
            return false;
        }
        let start = |out: &mut BitWriter, kind| {
            out.bits(kind, kind::BITS);
            out.number(slot as u64, 6);
        };
        let latest = figure.track.latest();
        match sent.and_then(|number| figure.track.numbered(number)) {
            Some(mut base) => {
                while let Some(next) = figure.track.numbered(base.number.wrapping_add(1)) {
                    start(out, kind::DELTA);
                    write_delta(&next, &base, now, out);
                    base = next;
                }
            }
            None => {
                start(out, kind::ENTER);
                write_id(figure.id, out);
                out.number(passports.get(&figure.id).map_or(0, |passport| passport.moves), 2);
                write_whole(&latest, now, out);
            }
        }
        if inside && figure.local && !figure.removed {
            self.sent.insert(slot, latest.number);
            return true;
        }
        self.sent.remove(&slot);
        match handed.get(&figure.id).filter(|_| inside) {
            Some(zone) => {
                start(out, kind::HANDED);
                out.number(zone.0.into(), 12);
            }
            None => start(out, kind::REMOVE),
        }
        true
    }
}

impl<G: Game> Shard<G> {
    pub(super) fn feed_ghosts(&mut self, events: &[Shown]) {
        let (scene, GhostFeeds { feeds, handed, out }) =
            (self.world.scene(), &mut self.ghost_feeds);
        let own = |id: EntityId| {
            let figure = &scene[scene.slot_of(id)?];
            (figure.local || handed.contains_key(&id)).then_some(figure.pos)
        };
        for (zone, feed) in feeds {
            out.clear();
            let (starting, mut concerned) = (feed.number == 0, false);
            let write =
                |slot| concerned |= feed.write((scene, slot), (&self.passports, handed), out);
            if starting {
                scene.figures().map(|(slot, _)| slot).for_each(write);
            } else {
                scene.touched().iter().copied().for_each(write);
            }
            let empty = !starting && !concerned;
            let drowsy = empty && self.drowsy;
            let both_doze = drowsy && feed.drowsy && self.ghosts.is_drowsy(*zone);
            let heartbeat_us = if both_doze { DROWSY_HEARTBEAT_US } else { HEARTBEAT_US };
            if empty && self.now_us - feed.sent_us < heartbeat_us {
                continue;
            }
            out.bits(kind::END, kind::BITS);
            let near = events.iter().filter(|(id, audience, _)| {
                let seen = matches!(audience, Audience::Observers | Audience::Confidants)
                    && id.tick == scene.tick();
                seen && own(id.entity).is_some_and(|pos| feed.band.contains(pos))
            });
            let events = near.map(event_to_proto);
            self.peers.to(*zone).ghosts = Some(GhostFrame {
                tick: scene.tick().0,
                number: feed.number,
                fingerprint: self.build.0,
                records: Bytes::copy_from_slice(out.bytes()),
                events: events.collect(),
                drowsy,
            });
            (feed.number, feed.sent_us, feed.drowsy) = (feed.number + 1, self.now_us, drowsy);
        }
        handed.clear();
    }
}
