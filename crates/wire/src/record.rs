//! One version of one entity, whole or as a delta against a baseline.
//!
//! A delta names its baseline by the tick at which the baseline began, so no counter can wrap. It
//! predicts the position by assuming that the entity kept the baseline's velocity until the last
//! tick, and then took the new one.

use zoneweave::codec::{self, BitReader, BitWriter, DecodeError, Decoded};
use zoneweave::internal::{EntityIdExt, Epoch, Frame};
use zoneweave::{Body, EntityId, State, Tick, Vec3, ZoneId};
use zoneweave_engine::{StateHistory, Version, version_hash};

use crate::MAX_RELIABLE_BYTES;
use crate::reliable::MAX_HEADER_BYTES;

/// Added to the count of warps to say that a frame follows. So a body in the world's frame spends no bit on it.
const HAS_FRAME: u16 = 256;

/// A version as decoded.
#[derive(Clone, Debug, PartialEq)]
pub struct Record<P> {
    /// The tick at which it starts.
    pub since: Tick,
    /// The body at that tick.
    pub body: Body,
    /// The state.
    pub state: P,
    /// The hash of the state alone.
    pub state_hash: u64,
}

impl<P: State> Record<P> {
    /// Reads what [`write_whole`] wrote.
    pub fn read_whole(
        input: &mut BitReader<'_>,
        now: Tick,
        scratch: &mut BitWriter,
    ) -> Decoded<Self> {
        let since = read_since(input, now)?;
        let body = read_body(input)?;
        let state = P::decode(input)?;
        Ok(Record { since, body, state_hash: codec::hash(&state, scratch), state })
    }

    /// Reads what [`write_delta`] wrote, and also returns the tick at which its baseline began.
    pub fn read_delta(
        input: &mut BitReader<'_>,
        now: Tick,
        history: &StateHistory<P>,
        scratch: &mut BitWriter,
    ) -> Decoded<(Self, Tick)> {
        let since = read_since(input, now)?;
        let began = since - 1 - input.number(3)?;
        let base = history.at(began).filter(|base| base.since == began);
        let base = base.ok_or(DecodeError::Invalid("baseline"))?;
        let body = read_body_delta(input, base.body_at(since - 1))?;
        let (state, state_hash) = if input.flag()? {
            let state = P::decode_delta(base.state, input)?;
            let hash = codec::hash(&state, scratch);
            (state, hash)
        } else {
            (base.state.clone(), base.state_hash)
        };
        Ok((Record { since, body, state, state_hash }, began))
    }

    /// The same as the hash of the version that it was written from.
    pub fn hash(&self) -> u64 {
        version_hash(self.since, self.body, self.state_hash)
    }

    /// The version that it was copied from, which had this number.
    pub fn as_version(&self, number: u32) -> Version<'_, P> {
        let Record { since, body, ref state, state_hash } = *self;
        Version { number, since, body, state, state_hash }
    }

    /// A state history that starts with this version.
    pub fn into_history(self) -> StateHistory<P> {
        StateHistory::new(self.since, self.body, self.state, self.state_hash)
    }

    /// Adds this version to a state history, and says whether the history changed.
    pub fn extend(self, history: &mut StateHistory<P>) -> bool {
        history.push(self.since, self.body, self.state, self.state_hash)
    }
}

impl<P: Clone> From<Version<'_, P>> for Record<P> {
    fn from(Version { since, body, state, state_hash, .. }: Version<'_, P>) -> Self {
        Record { since, body, state: state.clone(), state_hash }
    }
}

/// Writes a version that needs no baseline, for a message of tick `now`.
pub fn write_whole<P: State>(version: &Version<'_, P>, now: Tick, out: &mut BitWriter) {
    write_body(now.since(version.since), version.body, out);
    version.state.encode(out);
}

/// Writes a version against an earlier one, for a message of tick `now`.
pub fn write_delta<P: State>(
    version: &Version<'_, P>,
    base: &Version<'_, P>,
    now: Tick,
    out: &mut BitWriter,
) {
    let before = base.body_at(version.since - 1);
    write_body_delta(
        now.since(version.since),
        version.since.since(base.since + 1),
        version.body,
        before,
        out,
    );
    if out.flag(!std::ptr::eq(version.state, base.state) && !version.state.state_eq(base.state)) {
        version.state.encode_delta(base.state, out);
    }
}

/// Whether an encoded state fits a reliable message.
pub fn is_sendable(written: &BitWriter) -> bool {
    written.bytes().len() + MAX_HEADER_BYTES <= MAX_RELIABLE_BYTES
}

/// Writes an entity's id.
pub fn write_id(id: EntityId, out: &mut BitWriter) {
    let (zone, epoch, counter) = id.parts();
    out.number(epoch.0.into(), 0);
    if id.player().is_none() {
        out.number(zone.0.into(), 12);
    }
    out.number(counter, 10);
}

/// Reads what [`write_id`] wrote.
pub fn read_id(input: &mut BitReader<'_>) -> Decoded<EntityId> {
    let epoch = Epoch(input.number(0)?);
    let zone = ZoneId(if epoch.0 == 0 { 0 } else { input.number(12)? });
    Ok(EntityId::from_parts(zone, epoch, input.number(10)?))
}

fn read_since(input: &mut BitReader<'_>, now: Tick) -> Decoded<Tick> {
    now.0.checked_sub(input.number(1)?).map(Tick).ok_or(DecodeError::Invalid("age"))
}

/// `age` counts the ticks from the version's start to the message.
fn write_body(age: u64, body: Body, out: &mut BitWriter) {
    out.number(age, 1);
    write_vector(body.pos, out);
    write_vector(body.vel, out);
    if write_warps(body.warps, body.frame != Frame::World, out) {
        body.frame.encode(out);
    }
}

/// Returns `has_frame`.
fn write_warps(warps: u8, has_frame: bool, out: &mut BitWriter) -> bool {
    out.number((u16::from(warps) + HAS_FRAME * u16::from(has_frame)).into(), 0);
    has_frame
}

fn read_warps(input: &mut BitReader<'_>) -> Decoded<(u8, bool)> {
    let number: u16 = input.number(0)?;
    let valid = (number < 2 * HAS_FRAME).then_some((number as u8, number >= HAS_FRAME));
    valid.ok_or(DecodeError::Invalid("number"))
}

fn read_body(input: &mut BitReader<'_>) -> Decoded<Body> {
    let mut body = Body::new(read_vector(input)?, read_vector(input)?);
    let (warps, has_frame) = read_warps(input)?;
    body.warps = warps;
    if has_frame {
        body.frame = Frame::decode(input)?;
    }
    Ok(body)
}

/// `gap` counts the ticks between the starts of the baseline and the version. `before` is the
/// baseline's body one tick before the version starts.
fn write_body_delta(age: u64, gap: u64, body: Body, before: Body, out: &mut BitWriter) {
    out.number(age, 1);
    out.number(gap, 3);
    write_vector(wrapping(body.vel, before.vel, i32::wrapping_sub), out);
    let error = wrapping(body.pos, before.pos + body.vel, i32::wrapping_sub);
    let has_frame = body.frame != before.frame;
    if out.flag(error != Vec3::ZERO || body.warps != before.warps || has_frame) {
        write_vector(error, out);
        if write_warps(body.warps.wrapping_sub(before.warps), has_frame, out) {
            body.frame.encode_delta(&before.frame, out);
        }
    }
}

fn read_body_delta(input: &mut BitReader<'_>, before: Body) -> Decoded<Body> {
    let mut body = before;
    body.vel = wrapping(body.vel, read_vector(input)?, i32::wrapping_add);
    body.pos += body.vel;
    if input.flag()? {
        body.pos = wrapping(body.pos, read_vector(input)?, i32::wrapping_add);
        let (warps, has_frame) = read_warps(input)?;
        body.warps = body.warps.wrapping_add(warps);
        if has_frame {
            body.frame = Frame::decode_delta(&before.frame, input)?;
        }
    }
    Ok(body)
}

fn wrapping(a: Vec3, b: Vec3, combine: fn(i32, i32) -> i32) -> Vec3 {
    Vec3::new(combine(a.x, b.x), combine(a.y, b.y), combine(a.z, b.z))
}

/// `x` and `y` share one width, as they tend to be alike. Many games leave `z` at zero.
fn write_vector(vector: Vec3, out: &mut BitWriter) {
    if !out.flag(vector != Vec3::ZERO) {
        return;
    }
    let [x, y] = [vector.x, vector.y].map(|part| ((part << 1) ^ (part >> 31)).cast_unsigned());
    let width = u32::BITS - (x | y).leading_zeros();
    out.number(width.into(), 3);
    out.bits(x.into(), width);
    out.bits(y.into(), width);
    if out.flag(vector.z != 0) {
        out.signed(vector.z.into(), 6);
    }
}

fn read_vector(input: &mut BitReader<'_>) -> Decoded<Vec3> {
    if !input.flag()? {
        return Ok(Vec3::ZERO);
    }
    let width = input.number(3)?;
    if width > u32::BITS {
        return Err(DecodeError::Invalid("width"));
    }
    let mut part = || Ok(input.bits(width)? as u32).map(|n| (n >> 1) as i32 ^ -((n & 1) as i32));
    let (x, y) = (part()?, part()?);
    Ok(Vec3::new(x, y, if input.flag()? { input.signed(6)? } else { 0 }))
}
