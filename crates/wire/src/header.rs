//! The header of a datagram from the zone: its view, number and tick, and the input ack.

use zoneweave::codec::{BitReader, BitWriter, ClientVersion, DecodeError, Decoded};
use zoneweave::{Tick, ZoneId};

use crate::expand_tick;
use crate::forms::{read_version, write_version};
use crate::input::{read_ack_mask, write_ack_mask};

/// How the newest input arrived. The client steers its clock by this.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Timing {
    /// How long before its tick was due the input reached the zone. Negative if it was late.
    pub early_ms: i16,
    /// Counts, with wrapping, the inputs that reached the gateway only as repeats.
    pub recovered: u8,
}

/// What became of a client's inputs, up to the tick of the snapshot.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct InputAck {
    /// Bit `n` is set if the tick `n` before the snapshot's ran with the client's own input.
    pub applied: u32,
    /// The newest input received.
    pub received: Tick,
    /// The timing of that input, if it arrived since the last snapshot.
    pub timing: Option<Timing>,
}

/// The start of a snapshot datagram.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    /// The view that it belongs to.
    pub view: u8,
    /// Counts the view's datagrams from any start, and wraps.
    pub number: u16,
    /// The tick that it shows. Inputs up to this one are consumed.
    pub tick: Tick,
    /// The zone and the view's client version, until the client has acknowledged the view. The tick is
    /// sent whole until then.
    pub opening: Option<(ZoneId, ClientVersion)>,
    /// How many reliable messages the view has sent, if some are not yet acknowledged.
    pub reliables: Option<u64>,
    /// What became of the client's inputs.
    pub input_ack: InputAck,
}

impl Header {
    /// Appends the header.
    #[inline]
    pub fn encode(&self, out: &mut BitWriter) {
        // One write covers the kind (a clear bit), the view, the number and the `opening` flag.
        let (view, number) = (u64::from(self.view), u64::from(self.number));
        out.bits(view << 1 | number << 9 | u64::from(self.opening.is_some()) << 25, 26);
        match self.opening {
            Some((zone, version)) => {
                out.number(self.tick.0, 16);
                out.number(zone.0.into(), 12);
                write_version(version, out);
            }
            None => out.bits(self.tick.0, 16),
        }
        out.number(self.reliables.unwrap_or(0), 0);
        let InputAck { applied, received, timing } = self.input_ack;
        write_ack_mask(applied, out);
        out.signed(received.0.wrapping_sub(self.tick.0).cast_signed(), 3);
        out.flag(timing.is_some());
        if let Some(timing) = timing {
            out.signed(timing.early_ms.into(), 7);
            out.bits(timing.recovered.into(), 8);
        }
    }

    /// Reads a header. The tick is expanded from 16 bits, so `near` must be within 32,767 of it,
    /// unless the header opens a view.
    pub fn decode(input: &mut BitReader<'_>, near: Tick) -> Decoded<Header> {
        if input.flag()? {
            return Err(DecodeError::Invalid("kind"));
        }
        let (view, number) = (input.bits(8)? as u8, input.bits(16)? as u16);
        let (tick, opening) = match input.flag()? {
            true => {
                (Tick(input.number(16)?), Some((ZoneId(input.number(12)?), read_version(input)?)))
            }
            false => (expand_tick(input.bits(16)? as u16, near), None),
        };
        // The limit is far beyond any real world's age, and keeps arithmetic on times from
        // overflowing.
        if tick.0 >> 40 != 0 {
            return Err(DecodeError::Invalid("tick"));
        }
        let reliables = Some(input.number(0)?).filter(|count| *count > 0);
        let applied = read_ack_mask(input)?;
        let received = Tick(tick.0.saturating_add_signed(input.signed(3)?));
        let timing = input
            .flag()?
            .then(|| Ok(Timing { early_ms: input.signed(7)?, recovered: input.bits(8)? as u8 }));
        let input_ack = InputAck { applied, received, timing: timing.transpose()? };
        Ok(Header { view, number, tick, opening, reliables, input_ack })
    }
}
