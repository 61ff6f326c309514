//! The receiving end of one neighbour's ghost feed: its queued frames, and its timeouts.
//!
//! Frames are numbered. A receiver that misses one is out of step, and asks the sender to start over.

use std::collections::VecDeque;

use zoneweave::Tick;
use zoneweave::codec::{ClientVersion, Decoded};
use zoneweave_engine::Audience;
use zoneweave_proto::GhostFrame;

use super::DORMANT_HEARTBEAT_US;
use crate::zone::context::Context;
use crate::zone::events::EncodedEvent;
use crate::zone::peers::BuildLayouts;
use crate::{Count, MS, SECOND};

/// Past this many waiting frames, the feed is started over.
const MAX_QUEUED: usize = 64;
const ASK_AGAIN_US: u64 = 200 * MS;
/// The ghosts of a silent zone stop moving after this long.
const FREEZE_US: u64 = 400 * MS;
/// They are removed after this long.
const EXPIRE_US: u64 = 6 * SECOND;

pub struct FeedReceiver {
    /// Whether the zone wants this feed.
    is_on: bool,
    /// Whether a frame has been applied since it did.
    has_begun: bool,
    /// The next frame's number, or `None` until the feed starts over.
    next: Option<u64>,
    /// Each frame has its events in this build's own layout, and its records at the version beside it.
    queue: VecDeque<(GhostFrame, ClientVersion)>,
    applied_us: u64,
    frozen: bool,
    /// When the last frame was applied, if it said that its zone is dormant.
    dormant_us: Option<u64>,
    ask_us: u64,
}

impl FeedReceiver {
    pub fn new(is_on: bool) -> FeedReceiver {
        let (next, queue, applied_us, dormant_us, ask_us) = Default::default();
        let (has_begun, frozen) = (false, true);
        FeedReceiver { is_on, has_begun, next, queue, applied_us, frozen, dormant_us, ask_us }
    }

    pub fn start(&mut self) {
        self.is_on = true;
    }

    /// Forgets the feed, and says whether it was on.
    pub fn end(&mut self) -> bool {
        self.is_on && std::mem::replace(self, FeedReceiver::new(false)).is_on
    }

    pub fn is_on(&self) -> bool {
        self.is_on
    }

    pub fn has_begun(&self) -> bool {
        self.has_begun
    }

    /// Whether it has begun, or is about to.
    pub fn has_frames(&self) -> bool {
        self.has_begun || !self.queue.is_empty()
    }

    pub fn queue(&mut self, frame: GhostFrame, layouts: &BuildLayouts, cx: &mut Context) {
        let follows = frame.number == 0 || self.next == Some(frame.number);
        if follows
            && self.queue.len() < MAX_QUEUED
            && let Some(layout) = layouts.ghosts.find(frame.layout)
        {
            self.next = Some(frame.number + 1);
            let events = layouts.convert_events(frame.events, layout.version, ClientVersion::ALL);
            self.queue.push_back((GhostFrame { events, ..frame }, layout.version));
        } else if self.next.take().is_some() || follows {
            cx.counts.bump(Count::GhostFrame);
        }
    }

    pub fn next_frame(&mut self, now: Tick) -> Option<(GhostFrame, ClientVersion)> {
        self.queue.pop_front_if(|(frame, _)| Tick(frame.tick) < now)
    }

    /// `unreadable` is how many of the frame's records could not be read, or an error if they could not
    /// even be told apart.
    pub fn on_applied(
        &mut self,
        frame: GhostFrame,
        unreadable: Decoded<u64>,
        events: &mut Vec<EncodedEvent>,
        cx: &mut Context,
    ) {
        if unreadable.is_err() {
            self.queue.clear();
            self.lose_step();
        }
        cx.counts.add(Count::GhostFrame, unreadable.unwrap_or(1));
        (self.applied_us, self.frozen, self.has_begun) = (cx.now_us(), false, true);
        self.dormant_us = frame.dormant.then_some(cx.now_us());
        let decode = |event| EncodedEvent::from_proto(Tick(frame.tick), Audience::Observers, event);
        events.extend(frame.events.into_iter().map(decode));
    }

    /// The ghosts no longer match the feed, so later deltas cannot be applied.
    pub fn lose_step(&mut self) {
        self.next = None;
    }

    /// True once for each silence.
    pub fn has_just_gone_silent(&mut self, now_us: u64) -> bool {
        let silent = !self.frozen && now_us - self.applied_us > FREEZE_US;
        self.frozen |= silent;
        silent
    }

    /// Whether the sender has been silent for so long that its ghosts should go. Time in which both
    /// zones are dormant does not count, since their heartbeats are rare.
    pub fn has_expired(&mut self, this_zone_is_dormant: bool, now_us: u64) -> bool {
        self.dormant_us.take_if(|at_us| now_us - *at_us > 2 * DORMANT_HEARTBEAT_US);
        if this_zone_is_dormant && self.is_dormant() {
            self.applied_us = now_us;
        }
        now_us - self.applied_us > EXPIRE_US
    }

    pub fn should_ask_to_restart(&mut self, now_us: u64) -> bool {
        let due = self.is_on && self.next.is_none() && now_us >= self.ask_us;
        if due {
            self.ask_us = now_us + ASK_AGAIN_US;
        }
        due
    }

    /// Whether the sending zone is dormant.
    pub fn is_dormant(&self) -> bool {
        self.dormant_us.is_some()
    }

    /// Whether the feed is off, or is in step and has brought nothing but a few empty frames.
    pub fn is_idle(&self) -> bool {
        let is_empty = |(frame, _): &(GhostFrame, _)| {
            frame.number > 0 && frame.events.is_empty() && frame.records.is_empty()
        };
        let is_quiet = self.queue.len() < MAX_QUEUED / 4 && self.queue.iter().all(is_empty);
        !self.is_on || (self.next.is_some() && is_quiet)
    }
}
