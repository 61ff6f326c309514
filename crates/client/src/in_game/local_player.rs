//! The player's own entity, from its first snapshot on: makes the input for each tick, and predicts it.

use zoneweave::codec::ClientVersion;
use zoneweave::internal::{OwnExt, SightExt};
use zoneweave::{Game, Other, Own, Sight, State, Tick, Vec3};
use zoneweave_wire::forms::FormWriter;

use super::visible_world::VisibleWorld;
use crate::Stats;
use crate::clocks::Clocks;
use crate::input_sender::InputSender;
use crate::prediction::{Motion, Prediction, Predictor};

pub struct LocalPlayer<G: Game> {
    clocks: Clocks,
    prediction: Prediction<G>,
}

impl<G: Game> LocalPlayer<G> {
    pub fn new(clocks: Clocks, motion: Motion<G::Predicted>) -> Self {
        LocalPlayer { clocks, prediction: Prediction::new(motion) }
    }

    pub fn clocks(&self) -> &Clocks {
        &self.clocks
    }

    pub fn clocks_mut(&mut self) -> &mut Clocks {
        &mut self.clocks
    }

    pub fn pending_inputs(&self) -> usize {
        self.prediction.pending()
    }

    /// The entity as predicted, unless the client lacks part of it.
    pub fn entity<'a>(&'a self, world: &'a VisibleWorld<G>) -> Option<Own<'a, G>> {
        let Motion { body, predicted, .. } = self.prediction.latest();
        let (public, private) = world.own().get()?;
        Some(Own::new(world.me(), *body, predicted, public, private))
    }

    pub fn drawn_position(&self, now_us: u64) -> Vec3 {
        self.prediction.drawn(now_us, self.clocks.input_time(now_us))
    }

    /// See [`Prediction::reconcile`].
    pub fn reconcile(
        &mut self,
        now_us: u64,
        predictor: &mut Predictor<'_, G>,
        truth: Motion<G::Predicted>,
        applied: u32,
        stats: &mut Stats,
    ) {
        self.clocks.set_server_position(truth.body.pos);
        let input_time = self.clocks.input_time(now_us);
        self.prediction.reconcile(predictor, truth, applied, now_us, input_time, stats);
    }

    /// Asks the game for the input of each tick that is due, predicts it, and queues it for sending.
    pub fn make_inputs(
        &mut self,
        now_us: u64,
        mut chooser: InputChooser<'_, G>,
        predictor: &mut Predictor<'_, G>,
        world: &mut VisibleWorld<G>,
        inputs: &mut InputSender,
        stats: &mut Stats,
    ) {
        let due = Tick(self.clocks.input_time(now_us) as u64);
        for tick in inputs.take_due(due, self.prediction.latest().tick) {
            let tick = Tick(tick);
            self.prediction.idle_until(predictor, tick);
            let chosen = self.entity(world).map(|me| chooser.choose(tick, me, world));
            let (input, body) = chooser.encode(chosen, stats);
            inputs.push(now_us, tick, body, self.clocks.render_time());
            stats.inputs_sent += 1;
            self.prediction.push(predictor, tick, input, stats);
            if let Predictor::World(receiver, _) = predictor {
                world.follow(receiver);
            }
        }
    }
}

/// The game's callback for inputs, the map that it is shown, and the link that its inputs are for.
pub struct InputChooser<'a, G: Game> {
    pub game: &'a G,
    pub forms: &'a FormWriter,
    pub version: ClientVersion,
    pub callback: &'a mut dyn FnMut(&Sight<'_, G>) -> G::Input,
}

impl<G: Game> InputChooser<'_, G> {
    fn choose(&mut self, tick: Tick, me: Own<'_, G>, world: &VisibleWorld<G>) -> G::Input {
        let others = || Box::new(world.others().iter()) as Box<dyn Iterator<Item = Other<'_, G>>>;
        (self.callback)(&Sight::new(self.game, tick, me, &others))
    }

    /// The input as the zone will read it, which is what to predict with, and its body. One that cannot be
    /// sent becomes the zero input.
    fn encode(&self, chosen: Option<G::Input>, stats: &mut Stats) -> (G::Input, Vec<u8>) {
        for mut input in chosen.into_iter().chain(std::iter::once_with(<G::Input as State>::zero)) {
            if input.downgrade(self.version) {
                match self.forms.input(&input, self.version) {
                    Some(body) => return (input, body),
                    None => stats.inputs_oversized += 1,
                }
            }
        }
        (State::zero(), Vec::new())
    }
}
