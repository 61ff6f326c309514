//! What is saved of an entity's ride. The names of the fields are part of the stored format.
//!
//! A rider's place on the deck is the truth, and its body is derived from that. Hooks change only the
//! body, so the ride remembers the body as it was derived, and a difference is a step over the deck.

use super::{EntityData, Frame, Pose};
use crate::codec::{self, BitReader, BitWriter, Decoded, Loaded, Loader, Saver, Schema};
use crate::{Angle, Body, Deck, EntityId, Game, Rect, State, Vec3};

#[derive(State, Clone, Copy, Debug, PartialEq)]
struct Riding {
    carrier: EntityId,
    /// In the deck's frame.
    pos: Vec3,
    vel: Vec3,
    /// The body that was last derived, and the carrier's heading then. A later teleport ends the ride.
    derived: Body,
    yaw: Angle,
    /// Where the rider last stood on the ground.
    boarded_at: Vec3,
}

#[derive(State, Clone, Copy, Debug, Default, PartialEq)]
struct Rides {
    current: Option<Riding>,
    /// The ride in the open world of a player who is in an instance.
    interrupted: Option<Riding>,
}

/// An entity's ride, if it has one.
///
/// Recordings hold [`Fields`](super::Fields) in their wire form, so no ride takes no bits. This is the
/// field before `life`, and announces a ride by a code that no [`Life`](super::Life) has.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SavedRide(Option<Box<Rides>>);

/// The tag of a fourth `Life`, and its length.
const WHOLE_ESCAPE: (u64, u32) = (0b11, 2);
/// A change to that `Life`.
const CHANGE_ESCAPE: (u64, u32) = (0b1111, 4);

/// Reads an escape code if it comes next, and otherwise reads nothing.
pub fn read_escape(input: &mut BitReader<'_>, (code, bits): (u64, u32)) -> bool {
    input.clone().bits(bits) == Ok(code) && input.bits(bits).is_ok()
}

impl SavedRide {
    /// Whether there is neither a ride nor a trace of one.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    #[inline]
    fn current(&self) -> Option<&Riding> {
        self.0.as_ref()?.current.as_ref()
    }

    fn edit(&mut self, edit: impl FnOnce(&mut Rides)) {
        edit(self.0.get_or_insert_default());
        self.0.take_if(|rides| **rides == Rides::default());
    }

    /// Ends the ride, and leaves the body as it is.
    #[inline]
    pub fn end(&mut self) {
        if !self.is_empty() {
            self.edit(|rides| rides.current = None);
        }
    }
}

impl State for SavedRide {
    codec::flat_by_stand_in!(Option<Box<Rides>>, to: |ride| ride.0.clone(), from: |rides| Ok(SavedRide(rides)));

    fn zero() -> SavedRide {
        SavedRide(None)
    }

    fn describe(_: &mut Schema) {}

    fn encode(&self, out: &mut BitWriter) {
        if let Some(rides) = &self.0 {
            out.bits(WHOLE_ESCAPE.0, WHOLE_ESCAPE.1);
            Rides::encode(rides, out);
        }
    }

    fn decode(input: &mut BitReader<'_>) -> Decoded<SavedRide> {
        let rides = read_escape(input, WHOLE_ESCAPE).then(|| Rides::decode(input).map(Box::new));
        Ok(SavedRide(rides.transpose()?))
    }

    fn encode_change(&self, base: &SavedRide, out: &mut BitWriter) {
        if self != base {
            out.bits(CHANGE_ESCAPE.0, CHANGE_ESCAPE.1);
            self.0.encode_delta(&base.0, out);
        }
    }

    fn decode_change(base: &SavedRide, input: &mut BitReader<'_>) -> Decoded<SavedRide> {
        match read_escape(input, CHANGE_ESCAPE) {
            true => State::decode_delta(&base.0, input).map(SavedRide),
            false => Ok(base.clone()),
        }
    }

    fn save(&self, out: &mut Saver) {
        self.0.as_deref().copied().unwrap_or_default().save(out);
    }

    fn load(input: &mut Loader<'_>) -> Loaded<SavedRide> {
        Ok(SavedRide(Some(Box::new(Rides::load(input)?))))
    }
}

impl Riding {
    /// The body in the deck's frame, with what hooks have done to `body` since it was derived.
    fn motion(&self, body: Body) -> Body {
        let deck = Deck::new(0, self.yaw);
        let (mut pos, mut vel) = (self.pos, self.vel);
        if body.pos != self.derived.pos {
            pos += deck.to_local(body.pos - self.derived.pos);
        }
        if body.vel != self.derived.vel {
            vel = deck.to_local(body.vel);
        }
        Body { pos, vel, frame: Frame::Rider(self.carrier), ..body }
    }
}

impl<G: Game> EntityData<G> {
    #[inline]
    fn riding(&self) -> Option<&Riding> {
        self.fields.ride.current().filter(|riding| riding.derived.warps == self.fields.body.warps)
    }

    /// The carrier that it rides.
    #[inline]
    pub fn carrier(&self) -> Option<EntityId> {
        self.riding().map(|riding| riding.carrier)
    }

    /// Its body as it is published and predicted: in its carrier's frame, if it rides.
    #[inline]
    pub fn motion(&self) -> Body {
        self.riding().map_or(self.fields.body, |riding| riding.motion(self.fields.body))
    }

    /// Puts it on a deck with a local position and velocity, and derives its body, which stays within `bounds`.
    /// With no pose, the body stays as it is.
    pub fn set_ride(
        &mut self,
        carrier: EntityId,
        (pos, vel): (Vec3, Vec3),
        pose: Option<Pose>,
        bounds: Rect,
    ) {
        let (mut yaw, boarded_at) = match self.riding() {
            Some(riding) => (riding.yaw, riding.boarded_at),
            None => (Angle(0), self.fields.body.pos),
        };
        let body = &mut self.fields.body;
        if let Some(pose) = pose {
            (body.pos, body.vel) = (bounds.clamp(pose.pos_to_world(pos)), pose.deck.to_world(vel));
            yaw = pose.deck.yaw;
        }
        let riding = Riding { carrier, pos, vel, derived: *body, yaw, boarded_at };
        self.fields.ride.edit(|rides| rides.current = Some(riding));
    }

    /// Ends a ride whose carrier is nowhere to be seen, by a teleport to where it began.
    pub fn return_to_boarding_place(&mut self) {
        if let Some(boarded_at) = self.riding().map(|riding| riding.boarded_at) {
            self.fields.body.teleport(boarded_at);
        }
        self.fields.ride.end();
    }

    /// Drops what is left of a ride that a teleport has ended, and of one that has been resumed.
    pub fn forget_ended_rides(&mut self) {
        let (current, is_away) = (self.riding().copied(), self.membership().is_some());
        self.fields.ride.edit(|rides| {
            *rides = Rides { current, interrupted: rides.interrupted.filter(|_| is_away) };
        });
    }

    /// Ends its ride as it enters an instance. A ride in the open world is kept for its return. Call it
    /// before the entity becomes a member.
    pub fn interrupt_ride(&mut self) {
        if self.fields.ride.is_empty() {
            return;
        }
        let (current, is_away) = (self.riding().copied(), self.membership().is_some());
        self.fields.ride.edit(|rides| {
            *rides = Rides {
                current: None,
                interrupted: if is_away { rides.interrupted } else { current },
            };
        });
    }

    /// Takes up the interrupted ride, if the entity is back where that left it.
    pub fn resume_ride(&mut self) {
        if self.fields.ride.is_empty() {
            return;
        }
        let body = self.fields.body;
        self.fields.ride.edit(|rides| {
            let riding = rides.interrupted.filter(|riding| riding.derived.pos == body.pos);
            rides.current =
                riding.map(|riding| Riding { vel: Vec3::ZERO, derived: body, ..riding });
        });
    }
}
