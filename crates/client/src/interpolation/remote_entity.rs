//! What the client keeps of one other entity, and where that is drawn.
//!
//! A rider's history is in its carrier's frame. It is drawn on the carrier as that is drawn, so the two
//! cannot part, however late either's updates are.

use slab::Slab;
use zoneweave::codec::BitWriter;
use zoneweave::internal::{Frame, Placed, Pose};
use zoneweave::{Body, Deck, EntityId, State, Tick, Vec3};
use zoneweave_engine::{StateHistory, SubTick};
use zoneweave_wire::record::Record;

use super::index::EntityIndex;
use super::revision::Revision;
use super::turning::Turning;
use crate::smoothing::ErrorSmoothing;

/// Whether the present view has an entity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    /// It has, under this net id.
    InView(usize),
    /// Not yet. The entity is known as of this tick, from an earlier view or from an event.
    Unconfirmed(Tick),
    /// The entity is out of view from this tick on.
    Gone(Tick),
}

/// The time that is being drawn.
#[derive(Clone, Copy, Default)]
pub struct RenderTime {
    pub now_us: u64,
    pub sub_tick: SubTick,
}

pub struct RemoteEntity<P> {
    pub history: StateHistory<P>,
    pub presence: Presence,
    /// The hash of the state that the game was last told of, once the entity has entered.
    pub shown: Option<u64>,
    /// Whether `shown` is of the history's last version, so that playback need not read the history.
    pub caught_up: bool,
    /// Whether an event of it is due, so that it must enter even if its history starts later.
    pub must_enter: bool,
    /// When to overwrite the history with the view's version. It is set when a view gives a version
    /// that is no newer than the history, which may be only because the new zone's ghost lags.
    pub recheck: Option<Tick>,
    /// Along the world's axes.
    pub smoothing: ErrorSmoothing,
    pub revision: Revision,
    /// Where a rider is drawn for the rest of a tick in which its carrier has gone.
    pub last_pos: Vec3,
    /// Only a carrier has one.
    pub turning: Option<Box<Turning>>,
}

impl<P: State> RemoteEntity<P> {
    pub fn sample(&self, sub_tick: SubTick) -> (Body, &P) {
        let earliest = || (self.history.earliest().body, self.history.earliest().state);
        self.history.sample(sub_tick).unwrap_or_else(earliest)
    }

    /// Adds a version as it was sent.
    pub fn extend(&mut self, record: Record<P>, scratch: &mut BitWriter) {
        if record.body.frame.deck().is_some() {
            let next = (record.since, record.body);
            self.turning.get_or_insert_default().fill_gap(&mut self.history, next, scratch);
        }
        record.extend(&mut self.history);
    }

    fn drawn_deck(&self, now_us: u64, deck: Deck) -> Deck {
        self.turning.as_ref().map_or(deck, |turning| turning.drawn(now_us, deck))
    }

    pub fn state_hash(&self, tick: Tick) -> u64 {
        self.history.at(tick).unwrap_or_else(|| self.history.earliest()).state_hash
    }
}

/// All the entities at one render time.
pub struct Drawing<'a, P> {
    pub entities: &'a Slab<RemoteEntity<P>>,
    pub index: &'a EntityIndex,
    pub time: RenderTime,
}

impl<'a, P: State> Drawing<'a, P> {
    /// A carrier's pose as it is drawn.
    pub fn pose(&self, carrier: EntityId) -> Option<Pose> {
        let entity = &self.entities[self.index.get(carrier)?];
        let pose = entity.history.pose(self.time.sub_tick)?;
        let origin = pose.origin + entity.smoothing.at(self.time.now_us);
        Some(Pose { origin, deck: entity.drawn_deck(self.time.now_us, pose.deck) })
    }

    /// Whether an entity rides a carrier that cannot be drawn. One that is due anyway need not wait until its
    /// carrier has entered.
    pub fn lacks_carrier(&self, key: usize) -> bool {
        let rider = &self.entities[key];
        let Some(id) = rider.sample(self.time.sub_tick).0.frame.carrier() else { return false };
        let is_early = |carrier: &RemoteEntity<P>| {
            carrier.shown.is_none() && carrier.history.earliest().since > self.time.sub_tick.tick()
        };
        let may_wait = rider.shown.is_none() && !rider.must_enter;
        self.pose(id).is_none()
            || (may_wait && self.index.get(id).is_some_and(|key| is_early(&self.entities[key])))
    }

    /// Where an entity's history has it, without smoothing.
    #[inline]
    pub fn place(&self, key: usize) -> (Placed, &'a P) {
        let (entity, pose_of) = (&self.entities[key], |carrier| self.pose(carrier));
        entity.history.place(self.time.sub_tick, pose_of).unwrap_or_else(|| {
            let (body, public) = entity.sample(self.time.sub_tick);
            let (pos, local_pos) = (entity.last_pos, entity.last_pos);
            let held = Placed { pos, vel: Vec3::ZERO, frame: Frame::World, local_pos };
            (Placed::of(body, pose_of).unwrap_or(held), public)
        })
    }

    /// Where an entity is drawn.
    #[inline]
    pub fn draw(&self, key: usize) -> (Placed, &'a P) {
        let (mut placed, public) = self.place(key);
        if let Frame::Carrier(deck) = &mut placed.frame {
            *deck = self.entities[key].drawn_deck(self.time.now_us, *deck);
        }
        let error = self.entities[key].smoothing.at(self.time.now_us);
        if error != Vec3::ZERO {
            let pose = placed.frame.carrier().and_then(|carrier| self.pose(carrier));
            placed.pos += error;
            placed.local_pos += pose.map_or(error, |pose| pose.deck.to_local(error));
        }
        (placed, public)
    }

    /// An entity's body, with the position that [`place`](Self::place) gives it.
    #[inline]
    pub fn unsmoothed(&self, key: usize) -> Body {
        let entity = &self.entities[key];
        let mut body = entity.sample(self.time.sub_tick).0;
        if body.frame.carrier().or(entity.history.carrier()).is_some() {
            body.pos = self.place(key).0.pos;
        }
        body
    }
}
