//! The player's own entity, from its first snapshot on: makes the input for each tick, and predicts it.

use zoneweave::codec::ClientVersion;
use zoneweave::internal::{OwnExt, Pose, RideExt, SightExt};
use zoneweave::{Body, EntityId, Game, Other, Own, Ride, Sight, State, Tick, Vec3};
use zoneweave_wire::forms::FormWriter;

use super::visible_world::VisibleWorld;
use crate::Stats;
use crate::clocks::Clocks;
use crate::input_sender::InputSender;
use crate::interpolation::Interpolator;
use crate::prediction::{Drawing, Motion, Prediction, Predictor};
use crate::solids::KnownSolids;

/// The carriers, as they are drawn.
pub struct Carriers<'a, G: Game> {
    pub others: &'a Interpolator<G>,
    pub solids: &'a KnownSolids<G>,
}

impl<G: Game> Carriers<'_, G> {
    /// A carrier that has just come into view is not drawn yet, and is taken to be where it was last heard of.
    fn pose(&self, id: EntityId) -> Option<Pose> {
        let drawn = self.others.get(id).and_then(|carrier| Pose::of_other(&carrier));
        drawn.or_else(|| self.solids.latest_pose(id))
    }

    fn in_world(&self, body: Body) -> Option<Body> {
        let Some(id) = body.frame.carrier() else { return Some(body) };
        Some(self.pose(id)?.to_world(body))
    }
}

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
    pub fn entity<'a>(
        &'a self,
        world: &'a VisibleWorld<G>,
        solids: &KnownSolids<G>,
    ) -> Option<Own<'a, G>> {
        let Motion { body, predicted, .. } = self.prediction.latest();
        let (public, private) = world.own().get()?;
        let in_world = Carriers { others: world.others(), solids }.in_world(*body)?;
        let mut own = Own::new(world.me(), in_world, predicted, public, private);
        own.ride = body.frame.carrier().map(|carrier| Ride::new(carrier, body.pos));
        Some(own)
    }

    pub fn drawn_position(&self, now_us: u64, carriers: &Carriers<'_, G>) -> Option<Vec3> {
        let (input_time, to_world) =
            (self.clocks.input_time(now_us), &|body| carriers.in_world(body));
        self.prediction.drawn(Drawing { now_us, input_time, to_world })
    }

    /// The player's carrier, and where on it they are drawn.
    pub fn drawn_ride(&self, now_us: u64, carriers: &Carriers<'_, G>) -> Option<Ride> {
        let carrier = self.prediction.latest().body.frame.carrier()?;
        let drawn = Body::new(self.drawn_position(now_us, carriers)?, Vec3::ZERO);
        Some(Ride::new(carrier, carriers.pose(carrier)?.to_local(carrier, drawn).pos))
    }

    /// See [`Prediction::reconcile`].
    pub fn reconcile(
        &mut self,
        now_us: u64,
        predictor: &mut Predictor<'_, G>,
        truth: Motion<G::Predicted>,
        applied: u32,
        carriers: &Carriers<'_, G>,
        stats: &mut Stats,
    ) {
        let (input_time, to_world) =
            (self.clocks.input_time(now_us), &|body| carriers.in_world(body));
        let drawing = Drawing { now_us, input_time, to_world };
        self.prediction.reconcile(predictor, truth, applied, drawing, stats);
    }

    /// Asks the game for the input of each tick that is due, predicts it, and queues it for sending.
    pub fn make_inputs(
        &mut self,
        now_us: u64,
        mut chooser: InputChooser<'_, G>,
        predictor: &mut Predictor<'_, G>,
        (world, solids): (&mut VisibleWorld<G>, &KnownSolids<G>),
        inputs: &mut InputSender,
        stats: &mut Stats,
    ) {
        let due = Tick(self.clocks.input_time(now_us) as u64);
        for tick in inputs.take_due(due, self.prediction.latest().tick) {
            let tick = Tick(tick);
            self.prediction.idle_until(predictor, tick);
            let chosen = self.entity(world, solids).map(|me| chooser.choose(tick, me, world));
            let (input, body) = chooser.encode(chosen, stats);
            let seen = inputs.push(now_us, tick, body, self.clocks.render_time());
            stats.inputs_sent += 1;
            self.prediction.push(predictor, tick, (input, seen), stats);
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
