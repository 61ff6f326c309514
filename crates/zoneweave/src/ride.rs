//! Carriers and their riders, as hooks see them.

use crate::internal::{Pose, Viewpoint};
use crate::{Angle, Entity, EntityId, Game, Other, State, Vec3, Zone};

/// What makes an entity a carrier. See [`Game::carrier`].
///
/// A deck has a frame of its own: the origin is the carrier's position, `x` points along `yaw`, `y` is
/// to the left of that, and `z` is up.
#[derive(State, Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[doc(alias("ship", "vehicle", "mount", "moving platform", "movement base"))]
pub struct Deck {
    /// A rider who goes farther than this from the carrier's position, over the ground, steps off.
    pub radius_mm: i32,
    /// The carrier's heading.
    pub yaw: Angle,
}

impl Deck {
    /// The largest radius.
    pub const MAX_RADIUS_MM: i32 = 100_000;

    /// A radius past [`MAX_RADIUS_MM`](Deck::MAX_RADIUS_MM) is cut off there.
    pub fn new(radius_mm: i32, yaw: Angle) -> Deck {
        Deck { radius_mm: radius_mm.clamp(0, Deck::MAX_RADIUS_MM), yaw }
    }

    /// Turns an offset or a velocity from the deck's axes to the world's.
    pub fn to_world(self, offset: Vec3) -> Vec3 {
        self.yaw.rotate(offset)
    }

    /// Turns an offset or a velocity from the world's axes to the deck's.
    pub fn to_local(self, offset: Vec3) -> Vec3 {
        Angle(self.yaw.0.wrapping_neg()).rotate(offset)
    }
}

/// What an entity rides, and where on it.
#[derive(State, Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[doc(alias("attachment", "parent", "passenger"))]
pub struct Ride {
    /// The carrier.
    pub carrier: EntityId,
    /// The rider's position in the frame of the [`Deck`].
    pub pos: Vec3,
}

/// Why an entity did not board.
#[derive(State, Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum BoardError {
    /// No such entity is within [`Game::REACH_MM`].
    #[error("the carrier is not within reach")]
    NotInReach,
    /// [`Game::carrier`] gives it no deck, or it is a player.
    #[error("the entity is not a carrier")]
    NotACarrier,
    /// The position is past the deck's radius.
    #[error("the position is not on the deck")]
    OffDeck,
    /// `me` is a carrier itself.
    #[error("a carrier cannot ride")]
    Nested,
}

impl<G: Game> Zone<'_, G> {
    /// Puts `me` on a carrier, at rest at a position in its deck's frame. That ends any other ride.
    /// For a player it overrules their prediction.
    #[doc(alias("attach", "mount", "embark"))]
    pub fn board(
        &mut self,
        me: &mut Entity<G>,
        carrier: EntityId,
        local_pos: Vec3,
    ) -> Result<(), BoardError> {
        let other = self.get(carrier).ok_or(BoardError::NotInReach)?;
        let pose = Pose::of_other(&other).ok_or(BoardError::NotACarrier)?;
        let onlooker = Viewpoint { me: carrier, ..self.context.viewpoint };
        if self.view.get(&onlooker, me.id()).is_some_and(|own| own.deck().is_some()) {
            return Err(BoardError::Nested);
        }
        if !local_pos.within(pose.deck.radius_mm, Vec3::ZERO) {
            return Err(BoardError::OffDeck);
        }
        let bounds = self.world().layout().bounds();
        me.data.set_ride(carrier, (local_pos, Vec3::ZERO), Some(pose), bounds);
        me.data.marks.changed = true;
        Ok(())
    }
}

impl<G: Game> Entity<G> {
    /// What it rides, if anything. Its [`body`](Entity::body) still has its position in the world, and
    /// changing that moves it over the deck. Its velocity is relative to the deck, along the world's axes.
    pub fn ride(&self) -> Option<Ride> {
        let motion = self.data.motion();
        Some(Ride { carrier: motion.frame.carrier()?, pos: motion.pos })
    }

    /// Ends its ride, if it has one, and leaves it where it is in the world. A teleport ends a ride too.
    #[doc(alias("detach", "dismount", "disembark"))]
    pub fn step_off(&mut self) {
        self.data.marks.changed |= self.data.carrier().is_some();
        self.data.fields.ride.end();
    }
}

impl<G: Game> Other<'_, G> {
    /// What it rides, if anything.
    pub fn ride(&self) -> Option<Ride> {
        Some(Ride { carrier: self.frame.carrier()?, pos: self.local_pos })
    }

    /// Its deck, if it is a carrier. Between ticks the yaw is interpolated, as the position is.
    pub fn deck(&self) -> Option<Deck> {
        self.frame.deck()
    }
}
