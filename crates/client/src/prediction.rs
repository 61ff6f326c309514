//! The player's own entity, run ahead of the server by the inputs that it has yet to consume.
//!
//! What is drawn is worked out from this and never feeds back into it.

use std::collections::VecDeque;

use zoneweave::{Body, EntityId, Game, Rect, State, Tick, Vec3};
use zoneweave_engine::advance;
use zoneweave_mirror::SyncReceiver;
use zoneweave_wire::WireInput;

use crate::Stats;
use crate::input_clock::Sent;
use crate::smoothing::ErrorSmoothing;

/// Past this many pending inputs, the oldest is given up.
const MAX_PENDING: usize = 64;
const MAX_REMEMBERED: usize = 128;
/// Every packet repeats the unacknowledged inputs, but this many at least and at most.
const MIN_REPEATED: usize = 3;
const MAX_REPEATED: usize = 15;

/// The own state at the end of a tick.
#[derive(Clone, Debug, PartialEq)]
pub struct Outcome<P> {
    pub tick: Tick,
    pub body: Body,
    pub predicted: P,
}

/// What runs the own state on.
pub enum Predictor<'a, G: Game> {
    /// The game's `predict`, within these bounds.
    Map(&'a G, Rect),
    /// The whole of a rollback instance, which has this player in it.
    World(&'a mut SyncReceiver<G>, EntityId),
    /// Nothing, for a spectator.
    Still,
}

struct Pending<G: Game> {
    input: G::Input,
    outcome: Outcome<G::Predicted>,
}

pub struct Prediction<G: Game> {
    pending: VecDeque<Pending<G>>,
    /// The last inputs, consumed or not. A report on one that came late is what corrects the lead.
    history: VecDeque<(Tick, WireInput, Sent)>,
    pub latest: Outcome<G::Predicted>,
    /// The body one tick before the latest.
    previous: Body,
    smoothing: ErrorSmoothing,
}

impl<G: Game> Prediction<G> {
    pub fn new(state: Outcome<G::Predicted>) -> Self {
        Prediction {
            pending: VecDeque::new(),
            history: VecDeque::new(),
            previous: state.body,
            latest: state,
            smoothing: ErrorSmoothing::default(),
        }
    }

    pub fn pending(&self) -> usize {
        self.pending.len()
    }

    pub fn sent(&self, tick: Tick) -> Option<Sent> {
        self.history.iter().rfind(|(made, ..)| *made == tick).map(|(.., sent)| *sent)
    }

    /// Runs the ticks before `tick` that have no input, as the server soon will.
    pub fn idle_until(&mut self, predictor: &mut Predictor<'_, G>, tick: Tick) {
        let first = (self.latest.tick + 1).max(tick - MAX_PENDING as u64);
        (first.0..tick.0).for_each(|tick| self.run(predictor, Tick(tick), &State::zero()));
    }

    fn run(&mut self, predictor: &mut Predictor<'_, G>, tick: Tick, input: &G::Input) {
        (self.previous, self.latest.tick) = (self.latest.body, tick);
        let Outcome { body, predicted, .. } = &mut self.latest;
        match predictor {
            Predictor::Map(game, bounds) => {
                _ = advance((*game, *bounds), tick, (body, predicted), input)
            }
            Predictor::World(receiver, me) => {
                receiver.guess(tick, *me, input);
                if let Some(own) = receiver.world().entity(*me) {
                    *body = *own.body();
                    predicted.copy_from(own.predicted());
                }
            }
            Predictor::Still => {}
        }
    }

    pub fn push(
        &mut self,
        predictor: &mut Predictor<'_, G>,
        (tick, input): (Tick, G::Input),
        (wire, sent): (WireInput, Sent),
        stats: &mut Stats,
    ) {
        self.run(predictor, tick, &input);
        if self.pending.len() == MAX_PENDING {
            self.pending.pop_front();
            stats.inputs_missed += 1;
        }
        self.pending.push_back(Pending { input, outcome: self.latest.clone() });
        if self.history.len() == MAX_REMEMBERED {
            self.history.pop_front();
        }
        self.history.push_back((tick, wire, sent));
        stats.inputs_sent += 1;
    }

    /// The latest consecutive inputs for a packet, and the tick of the last, given the newest that
    /// the zone has.
    pub fn to_send(&self, received: Tick) -> (Tick, Vec<WireInput>) {
        let last = self.history.back().map_or(Tick(0), |(tick, ..)| *tick);
        let wanted = (last.since(received) as usize).clamp(MIN_REPEATED, MAX_REPEATED);
        let newest_first = self.history.iter().rev().zip(0..).take(wanted);
        let count = newest_first.take_while(|((tick, ..), age)| *tick + *age == last).count();
        (
            last,
            self.history
                .range(self.history.len() - count..)
                .map(|(_, wire, _)| wire.clone())
                .collect(),
        )
    }

    /// Takes the server's state, and its word on which of the last 32 ticks had their input. If the
    /// prediction differed, it starts over from that state and replays the pending inputs.
    pub fn reconcile(
        &mut self,
        predictor: &mut Predictor<'_, G>,
        (truth, applied): (Outcome<G::Predicted>, u32),
        (now_us, input_tick): (u64, f64),
        stats: &mut Stats,
    ) {
        let mut predicted = None;
        while let Some(pending) = self.pending.pop_front_if(|p| p.outcome.tick <= truth.tick) {
            let age = truth.tick.since(pending.outcome.tick).min(32) as u32;
            stats.inputs_missed += u64::from(applied.unbounded_shr(age) & 1 == 0);
            predicted = (age == 0).then_some(pending.outcome);
        }
        let right = predicted.as_ref() == Some(&truth);
        // A whole world has just been restored, so it is replayed even if the player was right.
        if right && !matches!(predictor, Predictor::World(..)) {
            return;
        }
        stats.corrections += u64::from(predicted.is_some() && !right);
        let (was, warps) = (self.position(input_tick), self.latest.body.warps);
        (self.previous, self.latest) = (truth.body, truth);
        let mut pending = std::mem::take(&mut self.pending);
        for Pending { input, outcome } in &mut pending {
            self.idle_until(predictor, outcome.tick);
            self.run(predictor, outcome.tick, input);
            outcome.clone_from(&self.latest);
        }
        self.pending = pending;
        if warps == self.latest.body.warps {
            self.smoothing.absorb(now_us, was, self.position(input_tick));
        } else {
            self.smoothing = ErrorSmoothing::default();
        }
    }

    /// Between the last two ticks, so that motion is smooth at any frame rate.
    fn position(&self, input_tick: f64) -> Vec3 {
        let (from, to) = (self.previous, self.latest.body);
        let fraction = (input_tick - self.latest.tick.0 as f64).clamp(0.0, 1.0);
        if from.warps != to.warps {
            return to.pos;
        }
        from.pos + (to.pos - from.pos).scaled((fraction * 4096.0) as i32, 4096)
    }

    pub fn drawn(&self, now_us: u64, input_tick: f64) -> Vec3 {
        self.position(input_tick) + self.smoothing.at(now_us)
    }
}
