//! The client's datagram: what it has received, and its recent inputs.
//!
//! An input's sequence number is the tick that it is meant for. A client makes at most one input
//! for a tick, and never goes back.

use bytes::Bytes;
use zoneweave::codec::{BitReader, BitWriter, DecodeError, Decoded};

use crate::{MAX_INPUT_FORMS, MAX_INPUTS};

/// What a client has applied of one view.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Ack {
    /// The view.
    pub view: u8,
    /// The highest datagram number that the client applied.
    pub number: u16,
    /// Bit `n` is set if the client applied datagram `number - 1 - n`. Rollback and lockstep give
    /// the field [another meaning](crate::full_sync::NO_GAP).
    pub earlier: u32,
    /// How long ago that datagram came, up to 255.
    pub delay_ms: u8,
    /// How many of the view's reliable messages the client has received.
    pub reliables: u64,
    /// The client has abandoned this view, after a desync or a long gap, and asks for a new one.
    pub reset: bool,
}

/// One input, which is only bytes to a gateway.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct WireInput {
    /// The [forms](crate::forms) of the game's input.
    pub body: Bytes,
    /// For lag compensation: how far behind the input's tick the client drew other entities, in
    /// 16ths of a tick.
    pub lag: u16,
}

/// One datagram from a client.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct InputPacket {
    /// Absent until the client has a view.
    pub ack: Option<Ack>,
    /// The low bits of the last input's tick.
    pub last_tick: u16,
    /// Inputs for consecutive ticks, oldest first.
    pub inputs: Vec<WireInput>,
}

/// Writes a 32-bit ack mask. It takes a single bit when all bits are set, as they are on a good
/// link.
#[inline]
pub fn write_ack_mask(mask: u32, out: &mut BitWriter) {
    if out.flag(mask != u32::MAX) {
        out.bits(mask.into(), 32);
    }
}

pub fn read_ack_mask(input: &mut BitReader<'_>) -> Decoded<u32> {
    Ok(if input.flag()? { input.bits(32)? as u32 } else { u32::MAX })
}

impl InputPacket {
    /// Replaces the contents of `out` with the packet.
    pub fn encode(&self, out: &mut BitWriter) {
        out.clear();
        out.flag(false);
        out.flag(self.ack.is_some());
        if let Some(ack) = &self.ack {
            out.bits(ack.view.into(), 8);
            out.bits(ack.number.into(), 16);
            write_ack_mask(ack.earlier, out);
            out.bits(ack.delay_ms.into(), 8);
            out.number(ack.reliables, 2);
            out.flag(ack.reset);
        }
        out.bits(self.last_tick.into(), 16);
        out.number(self.inputs.len() as u64, 2);
        let mut previous = &WireInput::default();
        for input in &self.inputs {
            if out.flag(input.body != previous.body) {
                out.blob(&input.body);
            }
            out.signed(input.lag.wrapping_sub(previous.lag).cast_signed().into(), 2);
            previous = input;
        }
    }

    /// Reads a packet.
    pub fn decode(bytes: &[u8]) -> Decoded<Self> {
        let input = &mut BitReader::new(bytes);
        if input.flag()? {
            return Err(DecodeError::Invalid("kind"));
        }
        let ack = input.flag()?.then(|| {
            Ok(Ack {
                view: input.bits(8)? as u8,
                number: input.bits(16)? as u16,
                earlier: read_ack_mask(input)?,
                delay_ms: input.bits(8)? as u8,
                reliables: input.number(2)?,
                reset: input.flag()?,
            })
        });
        let (ack, last_tick) = (ack.transpose()?, input.bits(16)? as u16);
        let count: usize = input.number(2)?;
        if count > MAX_INPUTS {
            return Err(DecodeError::TooLarge);
        }
        let mut inputs = Vec::with_capacity(count);
        let mut current = WireInput::default();
        for _ in 0..count {
            if input.flag()? {
                current.body = input.blob()?;
            }
            if current.body.len() > MAX_INPUT_FORMS {
                return Err(DecodeError::TooLarge);
            }
            current.lag = current.lag.wrapping_add_signed(input.signed(2)?);
            inputs.push(current.clone());
        }
        input.finish()?;
        Ok(InputPacket { ack, last_tick, inputs })
    }
}
