//! Keeps a carrier's drawn heading even when some of its updates are lost or late.
//!
//! A position goes on by its velocity, but a heading holds until the next version. So each missed
//! version would jolt the deck, and with it the camera of everyone aboard.

use zoneweave::codec::BitWriter;
use zoneweave::internal::Frame;
use zoneweave::{Angle, Body, Deck, State, Tick, Vec3};
use zoneweave_engine::StateHistory;

use crate::smoothing::ErrorSmoothing;

/// After a longer gap, nothing is assumed about the ticks between.
const MAX_GAP_TICKS: u64 = 32;

#[derive(Default)]
pub struct Turning {
    /// The turn of the newest tick, if the carrier is known to turn on every tick. Otherwise 0.
    step: i32,
    /// The error of the heading, in `x`.
    smoothing: ErrorSmoothing,
}

fn turn(from: Deck, to: Deck) -> i32 {
    to.yaw.0.wrapping_sub(from.yaw.0).cast_signed().into()
}

fn turned(mut deck: Deck, turn: i32) -> Deck {
    deck.yaw = Angle(deck.yaw.0.wrapping_add_signed(turn as i16));
    deck
}

impl Turning {
    /// Call it before a version is added. If the carrier seems to have kept turning through ticks whose
    /// versions never came, this adds versions that spread the turn over those.
    pub fn fill_gap<P: State>(
        &mut self,
        history: &mut StateHistory<P>,
        (since, next): (Tick, Body),
        scratch: &mut BitWriter,
    ) {
        let (last, body) = (history.latest().since, history.latest().body);
        let (gap, Some(from), Some(to)) = (since.since(last), body.frame.deck(), next.frame.deck())
        else {
            return self.step = 0;
        };
        let whole = turn(from, to);
        let has_kept_turning =
            self.step != 0 && whole.abs() > self.step.abs() && gap <= MAX_GAP_TICKS;
        self.step = match gap {
            0 => return,
            _ if body.warps != next.warps => return self.step = 0,
            1 => whole,
            _ if has_kept_turning => whole / gap as i32,
            _ => return self.step = 0,
        };
        for ticks in 1..gap {
            let (tick, part) = (last + ticks, whole * ticks as i32 / gap as i32);
            let mut between = history.latest().body_at(tick);
            between.frame = Frame::Carrier(turned(from, part));
            history.record((tick, tick), between, None, scratch);
        }
    }

    /// Keeps the drawn heading where it is, although the history's has jumped from `was` to `is`.
    pub fn absorb(&mut self, now_us: u64, was: Deck, is: Deck) {
        self.smoothing.absorb(now_us, Vec3::new(turn(is, was), 0, 0), Vec3::ZERO);
    }

    /// The history's deck as it is drawn.
    pub fn drawn(&self, now_us: u64, deck: Deck) -> Deck {
        turned(deck, self.smoothing.at(now_us).x)
    }
}
