//! The sending end of one neighbour's ghost feed: its frame numbers and its heartbeat.

use zoneweave::codec::ClientVersion;
use zoneweave::{EntityId, Rect, State, Tick};
use zoneweave_proto::{GhostEvent, GhostFrame};

use super::DORMANT_HEARTBEAT_US;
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
}

impl FeedSender {
    pub fn new(band: Rect) -> FeedSender {
        let layout = Layout { hash: 0, version: ClientVersion::ALL };
        let encoder = FeedEncoder::new(band, layout.version);
        FeedSender { encoder, layout, next_number: 0, sent_us: 0, said_dormant: false }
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
            return self.encoder.write(source.world.touched(), source, buffer);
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
        GhostFrame {
            tick: tick.0,
            number,
            layout: self.layout.hash,
            records: buffer.take(),
            events,
            dormant,
            ..GhostFrame::default()
        }
    }

    /// Whether the feed has sent its first frame, and all its news.
    pub fn is_idle(&self) -> bool {
        self.next_number > 0 && !self.encoder.is_behind()
    }
}
