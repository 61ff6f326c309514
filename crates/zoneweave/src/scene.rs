//! What [`Game::predict_in`] sees: the solids around a player, as their client knew them.

use crate::internal::{Found, Frame, Pose, SOLID_MARGIN_MM, SolidView, solid_extent_mm};
use crate::{Body, EntityId, Game, Other, Rect, Tick, Vec3};

/// The surroundings of one input. The server and the client give the same scene to the same input.
///
/// Solids are as the client was drawing them when it made the input, within the rewind limit.
#[doc(alias("collision", "moving platform"))]
pub struct Scene<'a, G: Game> {
    game: &'a G,
    view: &'a dyn SolidView<G>,
    tick: Tick,
    bounds: Rect,
    /// Where the player was in the world before this input.
    origin: Vec3,
    /// It is kept here and not in the body, which the game may replace with a new one.
    ride: Option<(Other<'a, G>, Pose)>,
    /// The body's count of teleports when the ride was last checked.
    warps: u8,
}

impl<'a, G: Game> Scene<'a, G> {
    /// The tick that the input is for.
    pub fn tick(&self) -> Tick {
        self.tick
    }

    /// The ground of the world or the instance. It does not bound a position on a deck.
    pub fn bounds(&self) -> Rect {
        self.bounds
    }

    /// The [solids](Game::solid_mm) and [carriers](Game::carrier) that extend to within 8 m of where the
    /// player stood before this input, in order of id. Their positions are in the world.
    pub fn solids(&self) -> impl Iterator<Item = Other<'a, G>> + use<'a, G> {
        let mut found = Found::new();
        self.view.candidates(self.origin, &mut found);
        found.retain(|other| {
            solid_extent_mm(self.game, other.public, other.deck()).is_some_and(|extent_mm| {
                other.pos.within(extent_mm.saturating_add(SOLID_MARGIN_MM), self.origin)
            })
        });
        found.sort_unstable_by_key(|other| other.id);
        found.into_iter()
    }

    /// What the player rides. While there is one, the body is in its frame, and not in the world's.
    pub fn carrier(&self) -> Option<Other<'a, G>> {
        self.ride.map(|(carrier, _)| carrier)
    }

    /// Starts a ride where the player stands, and turns `body` into the carrier's frame. It does nothing
    /// and returns `false` unless that is a carrier among the [`solids`](Scene::solids), and the player is
    /// within its deck's radius.
    #[doc(alias("mount", "attach"))]
    pub fn board(&mut self, body: &mut Body, carrier: EntityId) -> bool {
        self.end_ride_if_teleported(body);
        if self.carrier().is_some_and(|ridden| ridden.id == carrier) {
            return true;
        }
        let found = self.solids().find(|other| other.id == carrier);
        let Some((other, pose)) = found.and_then(with_pose) else { return false };
        let in_world = self.ride.map_or(*body, |(_, from)| from.to_world(*body));
        let local = pose.to_local(carrier, in_world);
        let is_aboard = is_on_deck(&other, local.pos);
        if is_aboard {
            (*body, self.ride) = (local, Some((other, pose)));
        }
        is_aboard
    }

    /// Ends the ride, if there is one, and turns `body` into the world's frame. A player who leaves the
    /// deck's radius steps off without this.
    #[doc(alias("dismount", "detach"))]
    pub fn step_off(&mut self, body: &mut Body) {
        self.end_ride_if_teleported(body);
        if let Some((_, pose)) = self.ride.take() {
            *body = pose.to_world(*body);
        }
    }

    fn end_ride_if_teleported(&mut self, body: &Body) {
        // `Body::new` sets the count back to 0, which is no teleport.
        let is_replaced = body.warps == 0 && self.warps != u8::MAX;
        if body.warps != self.warps && !is_replaced {
            self.ride = None;
        }
        self.warps = body.warps;
    }
}

fn with_pose<G: Game>(carrier: Other<'_, G>) -> Option<(Other<'_, G>, Pose)> {
    Some((carrier, Pose::of_other(&carrier)?))
}

fn is_on_deck<G: Game>(carrier: &Other<'_, G>, local: Vec3) -> bool {
    carrier.deck().is_some_and(|deck| local.within(deck.radius_mm, Vec3::ZERO))
}

/// Calls [`Game::predict_in`], and leaves `body` in the frame that the player ends up in.
///
/// A rider whose carrier is not known stands still, as their position would mean nothing to the game.
#[inline]
pub fn predict_in_scene<G: Game>(
    (game, bounds): (&G, Rect),
    (tick, view): (Tick, &dyn SolidView<G>),
    (body, predicted): (&mut Body, &mut G::Predicted),
    input: &G::Input,
) {
    let ride = match body.frame.carrier().map(|id| view.carrier(id).and_then(with_pose)) {
        Some(None) => return body.vel = Vec3::ZERO,
        known => known.flatten(),
    };
    let origin = ride.map_or(body.pos, |(_, pose)| pose.to_world(*body).pos);
    let mut scene = Scene { game, view, tick, bounds, origin, ride, warps: body.warps };
    game.predict_in(&mut scene, body, predicted, input);
    scene.end_ride_if_teleported(body);
    if scene.carrier().is_some_and(|carrier| !is_on_deck(&carrier, body.pos)) {
        scene.step_off(body);
    }
    body.frame = scene.carrier().map_or(Frame::World, |carrier| Frame::Rider(carrier.id));
}
