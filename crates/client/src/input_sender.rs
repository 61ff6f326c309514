//! The client's recent inputs, already encoded, and the packets that carry them.
//!
//! Every packet repeats the inputs that the zone has not acknowledged, so a lost packet costs nothing
//! if a later one arrives in time.

use std::collections::VecDeque;
use std::ops::Range;

use bytes::Bytes;
use zoneweave::codec::BitWriter;
use zoneweave::{Tick, WorldInfo};
use zoneweave_engine::SubTick;
use zoneweave_wire::{Ack, InputPacket, WireInput};

use crate::clocks::in_ticks;
use crate::input_clock::Sent;

const MAX_REMEMBERED: usize = 128;
/// The fewest and the most inputs that a packet repeats.
const MIN_REPEATED: usize = 3;
const MAX_REPEATED: usize = 15;
/// A client that was not polled for up to this long makes the inputs that it missed. After a longer
/// pause it skips them, so that it never fast-forwards.
const MAX_CATCH_UP_MS: u64 = 270;
/// Without new inputs, a packet is still sent this often, for its ack.
const ACK_EVERY_TICKS: f64 = 2.0;

pub struct InputSender {
    world: WorldInfo,
    /// The last inputs, even consumed ones: the zone's report on a late one is what corrects the clock.
    history: VecDeque<(Tick, WireInput, Sent)>,
    /// The first tick for which no input has been made.
    next: Tick,
    /// The newest input that the zone has.
    received: Tick,
    /// See [`Sent::batched`].
    batched: u8,
    has_new: bool,
    sent_us: u64,
    out: BitWriter,
}

impl InputSender {
    pub fn new(world: WorldInfo) -> InputSender {
        InputSender {
            world,
            history: VecDeque::new(),
            next: Tick(0),
            received: Tick(0),
            batched: 0,
            has_new: false,
            sent_us: 0,
            out: BitWriter::default(),
        }
    }

    /// The ticks to make inputs for now, given the last that is `due` and the last that is `predicted`.
    pub fn take_due(&mut self, due: Tick, predicted: Tick) -> Range<u64> {
        let skips = due.since(self.next) > self.world.ticks(MAX_CATCH_UP_MS);
        let first = if skips { due } else { self.next }.max(predicted + 1);
        self.batched = self.batched.wrapping_add(due.since(first) as u8);
        first.0..due.0.saturating_add(1)
    }

    /// Adds the input for a tick. `drawn` is the time at which the others are being drawn, which the
    /// zone needs for lag compensation. Returns that time as the zone will read it.
    pub fn push(&mut self, now_us: u64, tick: Tick, body: Vec<u8>, drawn: SubTick) -> SubTick {
        let lag = (SubTick::of(tick).0 + 8).saturating_sub(drawn.0) / 16;
        let lag = lag.min(u16::MAX.into());
        let input = WireInput { body: body.into(), lag: lag as u16 };
        let sent = Sent { at: in_ticks(&self.world, now_us), batched: self.batched };
        if self.history.len() == MAX_REMEMBERED {
            self.history.pop_front();
        }
        self.history.push_back((tick, input, sent));
        (self.next, self.has_new) = (tick + 1, true);
        SubTick::of(tick).before(lag * 16)
    }

    /// Notes the newest input that the zone has, and returns when it was sent.
    pub fn handle_received(&mut self, tick: Tick) -> Option<Sent> {
        self.received = tick;
        self.history.iter().rfind(|(made, ..)| *made == tick).map(|(.., sent)| *sent)
    }

    /// A new gateway has none of the inputs, so as many as possible are repeated.
    pub fn handle_new_connection(&mut self) {
        self.received = Tick(0);
    }

    /// Stops repeating the inputs that were made.
    pub fn forget(&mut self) {
        self.history.clear();
    }

    /// A packet, if there are new inputs or an ack is due.
    pub fn poll_packet(&mut self, now_us: u64, ack: Option<Ack>) -> Option<Bytes> {
        let has_new = std::mem::take(&mut self.has_new);
        if !has_new && in_ticks(&self.world, now_us - self.sent_us) < ACK_EVERY_TICKS {
            return None;
        }
        self.sent_us = now_us;
        let last = self.history.back().map_or(Tick(0), |(tick, ..)| *tick);
        let wanted = (last.since(self.received) as usize).clamp(MIN_REPEATED, MAX_REPEATED);
        let newest_first = self.history.iter().rev().zip(0..).take(wanted);
        let consecutive = newest_first.take_while(|((tick, ..), age)| *tick + *age == last).count();
        let inputs = self.history.range(self.history.len() - consecutive..);
        let inputs = inputs.map(|(_, input, _)| input.clone()).collect();
        InputPacket { ack, last_tick: last.0 as u16, inputs }.encode(&mut self.out);
        Some(Bytes::copy_from_slice(self.out.bytes()))
    }
}
