//! Events for every client in the world. They go once to each node, and are not repeated.

use zoneweave::{Game, Tick, ZoneId};
use zoneweave_engine::Audience;
use zoneweave_proto::GhostFrame;
use zoneweave_replication::keep_fair_share;

use super::ZoneMachine;
use super::ghost_feed::frame_events;
use super::ghosts::event_from_proto;
use super::tick::Shown;
use crate::Count;

/// The address of a message for all zones but its sender.
pub const EVERY_ZONE: ZoneId = ZoneId(u32::MAX);

/// Past this much waiting, those who have broadcast most lose some. Each counts for more than its bytes,
/// as each is shown to every client.
const MAX_WAITING_BYTES: usize = 4 << 20;
const EVENT_OVERHEAD_BYTES: usize = 1 << 10;

impl<G: Game> ZoneMachine<G> {
    /// Sends the other zones those of this tick's own events that are for everyone.
    pub(super) fn broadcast<'a>(&mut self, events: impl Iterator<Item = &'a Shown>) {
        let events = events.filter(|(_, audience, _)| *audience == Audience::World);
        let events = frame_events(events, &mut self.counts);
        if !events.is_empty() {
            let (tick, fingerprint) = (self.world.tick().0, self.build.0);
            let frame = GhostFrame { tick, fingerprint, events, ..GhostFrame::default() };
            self.peers.to(EVERY_ZONE).broadcast = Some(frame);
        }
    }

    pub(super) fn queue_broadcast(&mut self, frame: GhostFrame) {
        let current =
            frame.tick.abs_diff(self.info.tick_at(self.now_us).0) <= self.info.ticks(2000);
        if !current || frame.fingerprint != self.build.0 {
            return self.counts.add(Count::Event, frame.events.len() as u64);
        }
        let shown = |event| event_from_proto(Tick(frame.tick), Audience::World, event);
        self.broadcasts.extend(frame.events.into_iter().map(shown));
        let size = |(id, _, event): &Shown| (id.entity, event.len() + EVENT_OVERHEAD_BYTES);
        let dropped = keep_fair_share(&mut self.broadcasts, (MAX_WAITING_BYTES, None), size);
        self.counts.add(Count::Event, dropped.len() as u64);
    }

    pub(super) fn due_broadcasts(&mut self) -> impl Iterator<Item = Shown> {
        let now = self.world.tick();
        self.broadcasts.extract_if(.., move |(id, ..)| id.tick < now)
    }
}
