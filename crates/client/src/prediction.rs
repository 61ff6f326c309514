//! Client-side prediction and server reconciliation of the player's own entity.
//!
//! The entity is run ahead of the server by the inputs that the server has yet to consume. When the
//! server's state differs from what was predicted, those inputs are replayed on top of it. The drawn
//! position is derived from the prediction, and never feeds back into it.

use std::collections::VecDeque;

use zoneweave::internal::EntityAccess;
use zoneweave::{Body, EntityId, Game, Rect, State, Tick, Vec3};
use zoneweave_engine::{SubTick, World, advance};
use zoneweave_mirror::SyncReceiver;

use crate::Stats;
use crate::smoothing::ErrorSmoothing;
use crate::solids::KnownSolids;

/// Past this many pending inputs, the oldest is given up.
const MAX_PENDING: usize = 64;

/// The player's body and predicted state at the end of a tick. A rider's body is in their carrier's frame.
#[derive(Clone, Debug, PartialEq)]
pub struct Motion<P> {
    pub tick: Tick,
    pub body: Body,
    pub predicted: P,
}

/// What runs a predicted tick.
pub enum Predictor<'a, G: Game> {
    /// The game's `predict_in`, within these bounds and among these solids.
    Map(&'a G, Rect, &'a KnownSolids<G>),
    /// The same, among the solids of a lockstep instance, in which this is the player's entity.
    Lockstep(&'a World<G>, EntityId),
    /// The whole world of a rollback instance, in which this is the player's entity.
    World(&'a mut SyncReceiver<G>, EntityId),
    /// Nothing: the player is a lockstep spectator.
    Still,
}

/// When and where the player is drawn.
#[derive(Clone, Copy)]
pub struct Drawing<'a> {
    pub now_us: u64,
    /// The input clock's reading.
    pub input_time: f64,
    /// Puts a rider's body on their carrier as that is drawn. It gives `None` if the carrier is not known.
    pub to_world: &'a dyn Fn(Body) -> Option<Body>,
}

/// An input that the server has yet to consume, and what it is predicted to lead to.
struct Pending<G: Game> {
    input: G::Input,
    /// The time that was being drawn, as the zone is told it.
    seen: SubTick,
    outcome: Motion<G::Predicted>,
}

pub struct Prediction<G: Game> {
    pending: VecDeque<Pending<G>>,
    latest: Motion<G::Predicted>,
    /// The body one tick before the latest.
    previous: Body,
    smoothing: ErrorSmoothing,
}

impl<G: Game> Prediction<G> {
    pub fn new(state: Motion<G::Predicted>) -> Self {
        let (previous, smoothing) = (state.body, ErrorSmoothing::default());
        Prediction { pending: VecDeque::new(), latest: state, previous, smoothing }
    }

    pub fn latest(&self) -> &Motion<G::Predicted> {
        &self.latest
    }

    pub fn pending(&self) -> usize {
        self.pending.len()
    }

    /// Runs the ticks before `tick` that have no input, as the server soon will.
    pub fn idle_until(&mut self, predictor: &mut Predictor<'_, G>, tick: Tick) {
        let first = (self.latest.tick + 1).max(tick - MAX_PENDING as u64);
        for tick in first.0..tick.0 {
            self.run(predictor, Tick(tick), &State::zero(), None);
        }
    }

    fn run(
        &mut self,
        predictor: &mut Predictor<'_, G>,
        tick: Tick,
        input: &G::Input,
        seen: Option<SubTick>,
    ) {
        (self.previous, self.latest.tick) = (self.latest.body, tick);
        let Motion { body, predicted, .. } = &mut self.latest;
        match predictor {
            Predictor::Map(game, bounds, solids) => {
                let solids = solids.for_input(tick, seen);
                advance((*game, *bounds), (tick, &solids), (body, predicted), input);
            }
            Predictor::Lockstep(world, me) => {
                if const { G::AVATAR.is_some() } {
                    world.predict(*me, (tick, seen), (body, predicted), input);
                }
            }
            Predictor::World(receiver, me) => {
                // This keeps the server's hooks out of the client of a game that has no rollback.
                if const { G::AVATAR.is_some() } {
                    receiver.predict(tick, *me, input);
                }
                if let Some(own) = receiver.world().entity(*me) {
                    *body = own.data().motion();
                    predicted.copy_from(own.predicted());
                }
            }
            Predictor::Still => {}
        }
    }

    /// Predicts a tick with a new input.
    pub fn push(
        &mut self,
        predictor: &mut Predictor<'_, G>,
        tick: Tick,
        (input, seen): (G::Input, SubTick),
        stats: &mut Stats,
    ) {
        self.run(predictor, tick, &input, Some(seen));
        if self.pending.len() == MAX_PENDING {
            self.pending.pop_front();
            stats.inputs_missed += 1;
        }
        self.pending.push_back(Pending { input, seen, outcome: self.latest.clone() });
    }

    /// Takes the server's state. If the prediction for that tick differed, starts over from the server's
    /// state and replays the pending inputs.
    ///
    /// Bit `n` of `applied` is set if the server ran the tick `n` before `truth`'s with the client's
    /// input.
    pub fn reconcile(
        &mut self,
        predictor: &mut Predictor<'_, G>,
        truth: Motion<G::Predicted>,
        applied: u32,
        drawing: Drawing<'_>,
        stats: &mut Stats,
    ) {
        let mut predicted = None;
        while let Some(pending) = self.pending.pop_front_if(|p| p.outcome.tick <= truth.tick) {
            let age = truth.tick.since(pending.outcome.tick).min(32) as u32;
            stats.inputs_missed += u64::from(applied.unbounded_shr(age) & 1 == 0);
            predicted = (age == 0).then_some(pending.outcome);
        }
        let right = predicted.as_ref().is_some_and(|guess| {
            (guess.tick, guess.body) == (truth.tick, truth.body)
                && guess.predicted.state_eq(&truth.predicted)
        });
        // In rollback the whole world has just been restored, so it must be replayed in any case.
        if right && !matches!(predictor, Predictor::World(..)) {
            return;
        }
        stats.corrections += u64::from(predicted.is_some() && !right);
        let (was, warps) = (self.position(drawing), self.latest.body.warps);
        (self.previous, self.latest) = (truth.body, truth);
        let mut pending = std::mem::take(&mut self.pending);
        for Pending { input, seen, outcome } in &mut pending {
            self.idle_until(predictor, outcome.tick);
            self.run(predictor, outcome.tick, input, Some(*seen));
            outcome.clone_from(&self.latest);
        }
        self.pending = pending;
        match (was, self.position(drawing)) {
            (Some(was), Some(is)) if warps == self.latest.body.warps => {
                self.smoothing.absorb(drawing.now_us, was, is)
            }
            _ => self.smoothing = ErrorSmoothing::default(),
        }
    }

    /// Interpolates between the last two ticks, so that motion is smooth at any frame rate. Both are put on
    /// the carrier as it is drawn now, so a rider keeps their place on its deck.
    fn position(&self, drawing: Drawing<'_>) -> Option<Vec3> {
        let to = (drawing.to_world)(self.latest.body)?;
        let Some(from) = (drawing.to_world)(self.previous).filter(|from| from.warps == to.warps)
        else {
            return Some(to.pos);
        };
        let fraction = (drawing.input_time - self.latest.tick.0 as f64).clamp(0.0, 1.0);
        Some(from.pos + (to.pos - from.pos).scaled((fraction * 4096.0) as i32, 4096))
    }

    pub fn drawn(&self, drawing: Drawing<'_>) -> Option<Vec3> {
        Some(self.position(drawing)? + self.smoothing.at(drawing.now_us))
    }
}
