//! The sending end of one neighbour's ghost feed: its frame numbers and its heartbeat.

use zoneweave::codec::ClientVersion;
use zoneweave::{EntityId, Rect, State, Tick};
use zoneweave_proto::{GhostEvent, GhostFrame};

use super::DORMANT_HEARTBEAT_US;
use super::demand::{GRANT_US, area_to_proto};
use super::encoder::{FeedEncoder, FrameBuffer, Source};
use crate::SECOND;
use crate::zone::context::Context;
use crate::zone::peers::Layout;

/// A feed with no news still sends a frame this often, so that a lost frame is noticed. A dormant zone
/// sends it on its next tick.
const HEARTBEAT_US: u64 = SECOND;

pub struct FeedSender {
    encoder: FeedEncoder,
    layout: Layout,
    next_number: u64,
    sent_us: u64,
    /// Whether the last frame said that this zone is dormant.
    said_dormant: bool,
    /// While the feed is on: when it ends, unless it is asked for again or the world does not unload.
    until_us: Option<u64>,
    /// Where a player of the neighbour would wake one of this zone's entities.
    watched: Option<Rect>,
    said_watched: Option<Rect>,
}

impl FeedSender {
    pub fn new(band: Rect, is_on: bool) -> FeedSender {
        let layout = Layout { hash: 0, version: ClientVersion::ALL };
        let encoder = FeedEncoder::new(band, layout.version);
        let (next_number, sent_us, said_dormant, watched, said_watched) = Default::default();
        let until_us = is_on.then_some(0);
        FeedSender {
            encoder,
            layout,
            next_number,
            sent_us,
            said_dormant,
            until_us,
            watched,
            said_watched,
        }
    }

    /// Has the feed run for a few more seconds.
    pub fn grant(&mut self, now_us: u64) {
        self.until_us = Some(now_us + GRANT_US);
    }

    pub fn end(&mut self) {
        if self.until_us.take().is_some() {
            self.restart();
        }
    }

    pub fn is_on(&self) -> bool {
        self.until_us.is_some()
    }

    /// Whether the feed runs in this tick.
    pub fn goes_on(&mut self, cx: &Context) -> bool {
        if !cx.unloads() {
            self.grant(cx.now_us());
        } else if self.until_us.is_some_and(|until_us| until_us <= cx.now_us()) {
            self.end();
        }
        self.until_us.is_some()
    }

    pub fn set_watched(&mut self, watched: Option<Rect>) {
        self.watched = watched;
    }

    /// The ground on which an entity is a ghost for this neighbour.
    pub fn band(&self) -> Rect {
        self.encoder.band()
    }

    /// Starts the feed over if it has been in another layout.
    pub fn set_layout(&mut self, layout: Layout) {
        if std::mem::replace(&mut self.layout, layout) != layout {
            self.restart();
        }
    }

    /// Starts the feed over, and says whether it had begun.
    pub fn restart(&mut self) -> bool {
        self.encoder = FeedEncoder::new(self.band(), self.layout.version);
        std::mem::take(&mut self.next_number) > 0
    }

    /// Writes this tick's records, and says whether a frame must be sent.
    pub fn encode<P: State>(
        &mut self,
        source: &Source<'_, P, impl Fn(EntityId) -> u64>,
        buffer: &mut FrameBuffer,
    ) -> bool {
        if self.next_number > 0 {
            let has_news = self.encoder.write(source.changed(), source, buffer);
            return has_news || self.watched != self.said_watched;
        }
        let mut all = Vec::new();
        for (slot, _) in source.world.replicas() {
            all.push(slot);
        }
        self.encoder.write(&all, source, buffer);
        true
    }

    pub fn is_heartbeat_due(&self, both_are_dormant: bool, now_us: u64) -> bool {
        let rare = both_are_dormant && self.said_dormant;
        now_us - self.sent_us >= if rare { DORMANT_HEARTBEAT_US } else { HEARTBEAT_US }
    }

    pub fn finish_frame(
        &mut self,
        tick: Tick,
        buffer: &mut FrameBuffer,
        events: Vec<GhostEvent>,
        dormant: bool,
        cx: &Context,
    ) -> GhostFrame {
        let number = self.next_number;
        (self.next_number, self.sent_us, self.said_dormant) = (number + 1, cx.now_us(), dormant);
        self.said_watched = self.watched;
        GhostFrame {
            tick: tick.0,
            number,
            layout: self.layout.hash,
            records: buffer.take(),
            events,
            dormant,
            other_layouts: Vec::new(),
            watched: self.watched.map(area_to_proto),
        }
    }

    /// Whether the feed is off, or has sent its first frame and all its news.
    pub fn is_idle(&self) -> bool {
        self.until_us.is_none() || (self.next_number > 0 && !self.encoder.is_behind())
    }
}
