//! Events for every client in the world. They go once to each node, and are not repeated. They
//! wake no dormant zone.
//!
//! The sender does not know which builds will get them. So it writes them in each of its layouts, and a
//! receiver reads the first layout that it has too.

use prost::Message;
use zoneweave::Tick;
use zoneweave::codec::ClientVersion;
use zoneweave::internal::WorldInfoExt;
use zoneweave_engine::Audience;
use zoneweave_proto::{EventsInLayout, GhostFrame};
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
const DORMANT_LIFE_MS: u64 = 1000;
/// Past this much in one message, the oldest layouts are left out.
const MAX_OTHER_LAYOUTS_BYTES: usize = 2 << 20;

/// Other zones' broadcasts, each kept until the tick after its own.
#[derive(Default)]
pub struct Broadcasts(Vec<EncodedEvent>);

impl Broadcasts {
    pub fn queue(&mut self, frame: GhostFrame, peers: &Peers, cx: &mut Context) {
        let current = frame.tick.abs_diff(cx.info.tick_at(cx.now_us()).0) <= cx.info.ticks(LIFE_MS);
        let (count, layouts) = (frame.events.len(), peers.layouts());
        let whole = EventsInLayout { layout: frame.layout, events: frame.events };
        let mut offered = std::iter::once(whole).chain(frame.other_layouts);
        let known =
            offered.find_map(|one| Some((layouts.broadcasts.find(one.layout)?, one.events)));
        let Some((layout, events)) = known.filter(|_| current) else {
            return cx.counts.add(Count::Event, count as u64);
        };
        let events = layouts.convert_events(events, layout.version, ClientVersion::ALL);
        let decode = |event| EncodedEvent::from_proto(Tick(frame.tick), Audience::World, event);
        self.0.extend(events.into_iter().map(decode));
        let size =
            |event: &EncodedEvent| (event.id.entity, event.body.len() + EVENT_OVERHEAD_BYTES);
        let dropped = keep_fair_share(&mut self.0, MAX_WAITING_BYTES, None, size);
        cx.counts.add(Count::Event, dropped.len() as u64);
    }

    pub fn take_due(&mut self, now: Tick, events: &mut Vec<EncodedEvent>) {
        events.extend(self.0.extract_if(.., |event| event.id.tick < now));
    }

    /// Call it when a dormant zone wakes. It has left them waiting, and only a player who was on their way
    /// here could lack any.
    pub fn forget_old(&mut self, cx: &Context) {
        let oldest = cx.info.tick_at(cx.now_us()) - cx.info.ticks(DORMANT_LIFE_MS);
        self.0.retain(|event| event.id.tick >= oldest);
    }
}

/// Sends the other zones those of this zone's events that are for everyone.
pub fn send_broadcast(events: &[EncodedEvent], tick: Tick, peers: &mut Peers, cx: &mut Context) {
    let for_everyone = events.iter().filter(|event| event.audience == Audience::World);
    let events = pack_events(for_everyone.collect(), &mut cx.counts);
    if events.is_empty() {
        return;
    }
    let (layouts, mut bytes) = (peers.layouts(), 0);
    let others = layouts.broadcasts.others().iter().map(|layout| EventsInLayout {
        layout: layout.hash,
        events: layouts.convert_events(events.clone(), ClientVersion::ALL, layout.version),
    });
    let fitting = others.take_while(|other| {
        bytes += other.encoded_len();
        bytes <= MAX_OTHER_LAYOUTS_BYTES
    });
    let (other_layouts, layout) = (fitting.collect(), layouts.broadcasts.whole().hash);
    let frame = GhostFrame { tick: tick.0, layout, events, other_layouts, ..GhostFrame::default() };
    peers.message_to(EVERY_ZONE).broadcast = Some(frame);
}
