//! Events for every client in the world. They go once to each node, and are not repeated.

use zoneweave::Tick;
use zoneweave::internal::WorldInfoExt;
use zoneweave_engine::Audience;
use zoneweave_proto::GhostFrame;
use zoneweave_replication::keep_fair_share;

use crate::Count;
use crate::zone::context::Context;
use crate::zone::events::{EncodedEvent, pack_events};
use crate::zone::output::EVERY_ZONE;
use crate::zone::peers::Peers;

/// Past this much waiting, the entities that have broadcast most lose some.
const MAX_WAITING_BYTES: usize = 4 << 20;
/// A broadcast counts for more than its bytes, because it is shown to every client.
const EVENT_OVERHEAD_BYTES: usize = 1 << 10;
/// A broadcast whose tick is farther than this from the present is dropped.
const LIFE_MS: u64 = 2000;

/// Other zones' broadcasts, each kept until the tick after its own.
#[derive(Default)]
pub struct Broadcasts(Vec<EncodedEvent>);

impl Broadcasts {
    pub fn queue(&mut self, frame: GhostFrame, cx: &mut Context) {
        let current = frame.tick.abs_diff(cx.info.tick_at(cx.now_us()).0) <= cx.info.ticks(LIFE_MS);
        if !current || frame.fingerprint != cx.build.fingerprint {
            return cx.counts.add(Count::Event, frame.events.len() as u64);
        }
        let decode = |event| EncodedEvent::from_proto(Tick(frame.tick), Audience::World, event);
        self.0.extend(frame.events.into_iter().map(decode));
        let size =
            |event: &EncodedEvent| (event.id.entity, event.body.len() + EVENT_OVERHEAD_BYTES);
        let dropped = keep_fair_share(&mut self.0, MAX_WAITING_BYTES, None, size);
        cx.counts.add(Count::Event, dropped.len() as u64);
    }

    pub fn take_due(&mut self, now: Tick, events: &mut Vec<EncodedEvent>) {
        events.extend(self.0.extract_if(.., |event| event.id.tick < now));
    }

    pub(super) fn is_idle(&self) -> bool {
        self.0.is_empty()
    }
}

/// Sends the other zones those of this zone's events that are for everyone.
pub fn send_broadcast(events: &[EncodedEvent], tick: Tick, peers: &mut Peers, cx: &mut Context) {
    let for_everyone = events.iter().filter(|event| event.audience == Audience::World);
    let events = pack_events(for_everyone.collect(), &mut cx.counts);
    if !events.is_empty() {
        let (tick, fingerprint) = (tick.0, cx.build.fingerprint);
        let frame = GhostFrame { tick, fingerprint, events, ..GhostFrame::default() };
        peers.message_to(EVERY_ZONE).broadcast = Some(frame);
    }
}
