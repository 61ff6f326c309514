//! The frames that a body can be in, and the conversions between a deck's and the world's.

use crate::{Angle, Body, Deck, EntityId, Game, Other, Ride, State, Vec3};

/// What a published [`Body`] is relative to. A hook's own body is always in the world's frame.
#[derive(State, Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Frame {
    /// The world.
    #[default]
    World,
    /// The world, and others can ride it. With the deck at hand, placing a rider runs no game code.
    Carrier(Deck),
    /// The deck of this carrier.
    Rider(EntityId),
}

impl Frame {
    /// The carrier, for a rider.
    #[inline]
    pub fn carrier(self) -> Option<EntityId> {
        if let Frame::Rider(carrier) = self { Some(carrier) } else { None }
    }

    /// The deck, for a carrier.
    #[inline]
    pub fn deck(self) -> Option<Deck> {
        if let Frame::Carrier(deck) = self { Some(deck) } else { None }
    }
}

/// Where a carrier's deck is at one time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pose {
    /// The carrier's position.
    pub origin: Vec3,
    /// Its deck.
    pub deck: Deck,
}

impl Pose {
    /// That of a published body, if it is a carrier's.
    #[inline]
    pub fn of(body: Body) -> Option<Pose> {
        Some(Pose { origin: body.pos, deck: body.frame.deck()? })
    }

    /// That of another entity, if it is a carrier.
    pub fn of_other<G: Game>(other: &Other<'_, G>) -> Option<Pose> {
        Some(Pose { origin: other.pos, deck: other.deck()? })
    }

    /// A position on the deck, in the world's frame.
    pub fn pos_to_world(self, local: Vec3) -> Vec3 {
        self.origin + self.deck.to_world(local)
    }

    /// A position in the world, in the deck's frame.
    pub fn pos_to_local(self, pos: Vec3) -> Vec3 {
        self.deck.to_local(pos - self.origin)
    }

    /// A rider's body in the world's frame. The velocity is only turned, so it stays relative to the deck.
    pub fn to_world(self, local: Body) -> Body {
        let (pos, vel) = (self.pos_to_world(local.pos), self.deck.to_world(local.vel));
        Body { pos, vel, frame: Frame::World, ..local }
    }

    /// The inverse of [`to_world`](Pose::to_world). `carrier` is the entity whose pose this is.
    pub fn to_local(self, carrier: EntityId, body: Body) -> Body {
        let (pos, vel) = (self.pos_to_local(body.pos), self.deck.to_local(body.vel));
        Body { pos, vel, frame: Frame::Rider(carrier), ..body }
    }
}

/// A published body, with its place in the world worked out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Placed {
    /// In the world's frame.
    pub pos: Vec3,
    /// Along the world's axes.
    pub vel: Vec3,
    /// That of the published body.
    pub frame: Frame,
    /// The position in that frame.
    pub local_pos: Vec3,
}

impl Placed {
    /// Gives `None` for a rider whose carrier has no pose.
    #[inline]
    pub fn of(body: Body, pose_of: impl Fn(EntityId) -> Option<Pose>) -> Option<Placed> {
        let Body { pos, vel, .. } = match body.frame.carrier() {
            Some(carrier) => pose_of(carrier)?.to_world(body),
            None => body,
        };
        Some(Placed { pos, vel, frame: body.frame, local_pos: body.pos })
    }

    /// Where it would be if it had been carried along by a deck that went from one pose to another.
    pub fn carried(self, from: Pose, to: Pose) -> Placed {
        let turn = Angle(to.deck.yaw.0.wrapping_sub(from.deck.yaw.0));
        let frame = match self.frame {
            Frame::Carrier(deck) => {
                Frame::Carrier(Deck { yaw: Angle(deck.yaw.0.wrapping_add(turn.0)), ..deck })
            }
            other => other,
        };
        let pos = to.origin + turn.rotate(self.pos - from.origin);
        Placed { pos, vel: turn.rotate(self.vel), frame, ..self }
    }
}

/// Makes a [`Ride`].
pub trait RideExt {
    /// From its parts.
    fn new(carrier: EntityId, pos: Vec3) -> Self;
}

impl RideExt for Ride {
    fn new(carrier: EntityId, pos: Vec3) -> Ride {
        Ride { carrier, pos }
    }
}
