//! An entity's recent past, as a list of versions.
//!
//! A version holds until the entity departs from steady motion or its state changes. Versions start
//! at strictly rising ticks, so a tick names one. The same list serves as baselines for deltas, as
//! history for lag compensation and as keyframes for interpolation, which is why a server can judge
//! a shot against exactly what its client drew.

use std::collections::VecDeque;

use xxhash_rust::xxh3::xxh3_64_with_seed;
use zoneweave::codec::{self, BitWriter};
use zoneweave::internal::{BodyExt, EntityIdExt, Frame, Placed, Pose};
use zoneweave::{Angle, Body, EntityId, State, Tick, Vec3};

/// A time between ticks, in 256ths of one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct SubTick(pub u64);

impl SubTick {
    /// Sub-ticks in a tick.
    pub const TICK: u64 = 256;

    /// The sub-tick at which a tick falls.
    #[inline]
    pub fn of(tick: Tick) -> SubTick {
        SubTick(tick.0.saturating_mul(Self::TICK))
    }

    /// The last tick at or before it.
    #[inline]
    pub fn tick(self) -> Tick {
        Tick(self.0 / Self::TICK)
    }

    /// So many sub-ticks earlier.
    #[inline]
    pub fn before(self, sub_ticks: u64) -> SubTick {
        SubTick(self.0.saturating_sub(sub_ticks))
    }
}

/// One stretch of steady motion with one state.
#[derive(Debug)]
pub struct Version<'a, P> {
    /// Counts the history's versions, and wraps. It is not the same on two machines.
    pub number: u32,
    /// The tick at which it starts.
    pub since: Tick,
    /// The body at that tick.
    pub body: Body,
    /// The state.
    pub state: &'a P,
    /// The hash of the state alone.
    pub state_hash: u64,
}

impl<P> Version<'_, P> {
    /// The body at a later tick.
    #[inline]
    pub fn body_at(&self, tick: Tick) -> Body {
        self.body.after(tick.since(self.since))
    }

    /// The hash of its tick, body and state.
    pub fn hash(&self) -> u64 {
        version_hash(self.since, self.body, self.state_hash)
    }
}

/// XXH3, seeded with the state's hash, of the tick, position, velocity and warp count. Any frame but the
/// world's is hashed after that.
#[inline]
pub fn version_hash(since: Tick, body: Body, state_hash: u64) -> u64 {
    let mut bytes = [body.warps; 33];
    bytes[..8].copy_from_slice(&since.0.to_le_bytes());
    let parts = [body.pos.x, body.pos.y, body.pos.z, body.vel.x, body.vel.y, body.vel.z];
    for (chunk, part) in bytes[8..].chunks_exact_mut(4).zip(parts) {
        chunk.copy_from_slice(&part.to_le_bytes());
    }
    let hash = xxh3_64_with_seed(&bytes, state_hash);
    if body.frame == Frame::World { hash } else { frame_hash(body.frame, hash) }
}

fn frame_hash(frame: Frame, seed: u64) -> u64 {
    let words: [u64; 3] = match frame {
        Frame::World => return seed,
        Frame::Carrier(deck) => {
            [u64::MAX, deck.radius_mm.cast_unsigned().into(), deck.yaw.0.into()]
        }
        Frame::Rider(carrier) => {
            let (zone, epoch, counter) = carrier.parts();
            [zone.0.into(), epoch.0.into(), counter]
        }
    };
    xxh3_64_with_seed(words.map(u64::to_le_bytes).as_flattened(), seed)
}

/// A version without its state or frame.
#[derive(Clone, Copy, Debug)]
struct Segment {
    since: Tick,
    pos: Vec3,
    vel: Vec3,
    warps: u8,
    state: u32,
}

impl Segment {
    fn new(since: Tick, Body { pos, vel, warps, .. }: Body, state: u32) -> Segment {
        Segment { since, pos, vel, warps, state }
    }
}

/// Each change of frame with its tick, oldest first. Before the first, the frame is the world's.
#[derive(Clone, Debug, Default)]
struct Frames(VecDeque<(Tick, Frame)>);

impl Frames {
    fn at(&self, tick: Tick) -> Frame {
        self.0.iter().rfind(|(since, _)| *since <= tick).map_or(Frame::World, |(_, frame)| *frame)
    }

    fn push(&mut self, since: Tick, frame: Frame) {
        self.0.pop_back_if(|(last, _)| *last == since);
        if self.at(since) != frame {
            self.0.push_back((since, frame));
        }
    }

    fn forget_before(&mut self, tick: Tick) {
        while self.0.get(1).is_some_and(|(since, _)| *since <= tick) {
            self.0.pop_front();
        }
        self.0.pop_front_if(|(_, frame)| *frame == Frame::World);
    }
}

/// The versions of one entity, oldest first. It is never empty.
#[derive(Clone, Debug)]
pub struct StateHistory<P> {
    /// Kept apart from the rest, so that an entity in steady motion reads nothing else.
    last: Segment,
    earlier: VecDeque<Segment>,
    first_number: u32,
    /// Kept apart from the segments, so that moving does not copy the state.
    states: VecDeque<(P, u64)>,
    first_state: u32,
    /// A forgotten state, kept for its memory.
    spare: Option<P>,
    /// Kept apart from the segments, so that only carriers and riders need the memory.
    frames: Option<Box<Frames>>,
}

impl<P: State> StateHistory<P> {
    /// The most versions that a history holds, and so the most that a client needs to.
    pub const MAX_VERSIONS: usize = 256;

    /// With its first version.
    pub fn new(since: Tick, body: Body, state: P, state_hash: u64) -> Self {
        StateHistory {
            last: Segment::new(since, body, 0),
            earlier: VecDeque::new(),
            first_number: 0,
            states: VecDeque::from([(state, state_hash)]),
            first_state: 0,
            spare: None,
            frames: (body.frame != Frame::World)
                .then(|| Box::new(Frames([(since, body.frame)].into()))),
        }
    }

    #[inline]
    fn segment(&self, index: usize) -> &Segment {
        self.earlier.get(index).unwrap_or(&self.last)
    }

    #[inline]
    fn version(&self, index: usize) -> Version<'_, P> {
        let Segment { since, pos, vel, warps, state } = *self.segment(index);
        let mut body = Body::new(pos, vel);
        body.warps = warps;
        if let Some(frames) = &self.frames {
            body.frame = frames.at(since);
        }
        let (state, state_hash) = &self.states[state.wrapping_sub(self.first_state) as usize];
        let number = self.first_number.wrapping_add(index as u32);
        Version { number, since, body, state, state_hash: *state_hash }
    }

    /// Every version, oldest first.
    pub fn versions(&self) -> impl Iterator<Item = Version<'_, P>> {
        (0..=self.earlier.len()).map(|index| self.version(index))
    }

    /// How many copies of the state it holds. Versions that differ only in motion share one.
    #[inline]
    pub fn state_count(&self) -> usize {
        self.states.len()
    }

    /// The oldest version.
    pub fn earliest(&self) -> Version<'_, P> {
        self.version(0)
    }

    /// The newest version.
    #[inline]
    pub fn latest(&self) -> Version<'_, P> {
        self.version(self.earlier.len())
    }

    /// The version with this number, unless it is forgotten.
    #[inline]
    pub fn numbered(&self, number: u32) -> Option<Version<'_, P>> {
        let index = number.wrapping_sub(self.first_number) as usize;
        (index <= self.earlier.len()).then(|| self.version(index))
    }

    /// The version that holds at a tick, unless that is before the oldest.
    pub fn at(&self, tick: Tick) -> Option<Version<'_, P>> {
        // Nearly every caller asks about the last few ticks, so search from the newest.
        let mut index = self.earlier.len();
        while self.segment(index).since > tick {
            index = index.checked_sub(1)?;
        }
        Some(self.version(index))
    }

    /// The carrier that the newest version rides.
    #[inline]
    pub fn carrier(&self) -> Option<EntityId> {
        self.frames.as_ref()?.0.back()?.1.carrier()
    }

    /// The body and state at a sub-tick. The position and a carrier's yaw are interpolated between the ticks
    /// on either side. A rider's body is in its carrier's frame.
    pub fn sample(&self, sub_tick: SubTick) -> Option<(Body, &P)> {
        let (tick, fraction) = (sub_tick.tick(), (sub_tick.0 % SubTick::TICK) as i32);
        let version = self.at(tick)?;
        let mut body = version.body_at(tick);
        if fraction > 0 {
            let next = self.at(tick + 1)?.body_at(tick + 1);
            if next.warps == body.warps && next.frame.carrier() == body.frame.carrier() {
                body.pos += (next.pos - body.pos).scaled(fraction, SubTick::TICK as i32);
                if let (Frame::Carrier(deck), Some(to)) = (&mut body.frame, next.frame.deck()) {
                    let turn = i32::from(to.yaw.0.wrapping_sub(deck.yaw.0).cast_signed());
                    let part = turn * fraction / SubTick::TICK as i32;
                    deck.yaw = Angle(deck.yaw.0.wrapping_add_signed(part as i16));
                }
            }
        }
        Some((body, version.state))
    }

    /// A carrier's pose at a sub-tick, or its oldest if that is before all that is remembered.
    pub fn pose(&self, sub_tick: SubTick) -> Option<Pose> {
        Pose::of(self.sample(sub_tick).map_or_else(|| self.earliest().body, |(body, _)| body))
    }

    /// As [`sample`](Self::sample), in the world's frame. `pose_of` gives a carrier's pose at the same time.
    /// Server and client both place entities by this, so they agree on what was drawn.
    #[inline]
    pub fn place(
        &self,
        sub_tick: SubTick,
        pose_of: impl Fn(EntityId) -> Option<Pose>,
    ) -> Option<(Placed, &P)> {
        let (body, state) = self.sample(sub_tick)?;
        let mut placed = Placed::of(body, &pose_of)?;
        let (next_tick, fraction) = (sub_tick.tick() + 1, (sub_tick.0 % SubTick::TICK) as i32);
        if self.frames.is_some() && fraction > 0 {
            // A step onto or off a deck can be interpolated only in the world's frame.
            let next = self.at(next_tick)?.body_at(next_tick);
            if next.warps == body.warps
                && next.frame.carrier() != body.frame.carrier()
                && let Some(to) = Placed::of(next, &pose_of)
            {
                placed.pos += (to.pos - placed.pos).scaled(fraction, SubTick::TICK as i32);
                if let Some(pose) = body.frame.carrier().and_then(&pose_of) {
                    placed.local_pos = pose.pos_to_local(placed.pos);
                }
            }
        }
        Some((placed, state))
    }

    /// Notes the entity as of `tick`, with `None` for a state known not to have changed, and says
    /// whether that took a new version.
    ///
    /// An update from before the latest version is moved to just after it, but never past `now`: a
    /// version of `now` has not been sent to anyone, so it can still be replaced.
    #[inline]
    pub fn record(
        &mut self,
        (tick, now): (Tick, Tick),
        body: Body,
        state: Option<&P>,
        scratch: &mut BitWriter,
    ) -> bool {
        let latest = self.latest();
        let state = state.filter(|state| !P::state_eq(state, latest.state));
        let since = tick.max(latest.since + 1).min(now.max(latest.since));
        let body = body.after(since.since(tick));
        if state.is_none() && body == latest.body_at(since) {
            return false;
        }
        self.add(since, body, state, scratch);
        true
    }

    #[inline(never)]
    fn add(&mut self, since: Tick, body: Body, state: Option<&P>, scratch: &mut BitWriter) {
        if let Some(state) = state {
            let mut copy = self.spare.take().unwrap_or_else(P::zero);
            copy.copy_from(state);
            self.states.push_back((copy, codec::hash(state, scratch)));
        }
        self.push_segment(since, body);
    }

    /// Adds a version as it was sent. One that is not newer than the latest is ignored.
    pub fn push(&mut self, since: Tick, body: Body, state: P, state_hash: u64) -> bool {
        let latest = self.latest();
        if since <= latest.since {
            return false;
        }
        if !latest.state.state_eq(&state) {
            self.states.push_back((state, state_hash));
        }
        self.push_segment(since, body);
        true
    }

    /// Adds a segment, or replaces the last one if that starts at the same tick.
    fn push_segment(&mut self, since: Tick, body: Body) {
        let state = self.first_state.wrapping_add(self.states.len() as u32 - 1);
        if since != self.last.since {
            if self.earlier.len() + 1 == Self::MAX_VERSIONS {
                self.forget_oldest();
            }
            self.earlier.push_back(self.last);
        }
        self.last = Segment::new(since, body, state);
        if self.frames.is_some() || body.frame != Frame::World {
            self.frames.get_or_insert_default().push(since, body.frame);
        }
    }

    /// Forgets the versions that had ended by this tick.
    pub fn forget_before(&mut self, tick: Tick) {
        while !self.earlier.is_empty() && self.segment(1).since <= tick {
            self.forget_oldest();
        }
    }

    fn forget_oldest(&mut self) {
        self.earlier.pop_front();
        self.first_number = self.first_number.wrapping_add(1);
        let oldest = self.segment(0).since;
        self.frames.take_if(|frames| {
            frames.forget_before(oldest);
            frames.0.is_empty()
        });
        while self.first_state != self.segment(0).state {
            self.spare = self.states.pop_front().map(|(state, _)| state);
            self.first_state = self.first_state.wrapping_add(1);
        }
    }
}
