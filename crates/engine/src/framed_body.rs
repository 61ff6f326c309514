//! A published body with its frame, for recordings and world snapshots.
//!
//! Those hold bodies in their wire form, and hash them. So a body in the world's frame has exactly the
//! forms of a [`Body`], and any other frame follows a code that no body in a world has.

use zoneweave::codec::{self, BitReader, BitWriter, Decoded, Loaded, Loader, Saver, Schema};
use zoneweave::internal::{Frame, read_escape};
use zoneweave::{Body, State};

/// Takes the place of `pos.x`.
const WHOLE_ESCAPE: i32 = i32::MIN;
/// A delta in which none of the three fields has changed.
const DELTA_ESCAPE: (u64, u32) = (0, 3);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct FramedBody(pub Body);

impl FramedBody {
    fn of((frame, mut body): (Frame, Body)) -> FramedBody {
        body.frame = frame;
        FramedBody(body)
    }

    fn parts(&self) -> (Frame, Body) {
        (self.0.frame, self.0)
    }
}

impl State for FramedBody {
    codec::flat_by_stand_in!((Frame, Body), to: FramedBody::parts, from: |parts| Ok(FramedBody::of(parts)));

    fn zero() -> FramedBody {
        FramedBody(Body::default())
    }

    fn describe(schema: &mut Schema) {
        Body::describe(schema);
    }

    fn encode(&self, out: &mut BitWriter) {
        if self.0.frame != Frame::World || self.0.pos.x == WHOLE_ESCAPE {
            WHOLE_ESCAPE.encode(out);
            self.0.frame.encode(out);
        }
        self.0.encode(out);
    }

    fn decode(input: &mut BitReader<'_>) -> Decoded<FramedBody> {
        if i32::decode(&mut input.clone())? != WHOLE_ESCAPE {
            return Body::decode(input).map(FramedBody);
        }
        i32::decode(input)?;
        Ok(FramedBody::of((Frame::decode(input)?, Body::decode(input)?)))
    }

    fn encode_delta(&self, base: &FramedBody, out: &mut BitWriter) {
        if self.0.frame == base.0.frame {
            return self.0.encode_delta(&base.0, out);
        }
        out.bits(DELTA_ESCAPE.0, DELTA_ESCAPE.1);
        self.0.frame.encode_delta(&base.0.frame, out);
        self.0.encode_change(&base.0, out);
    }

    fn decode_delta(base: &FramedBody, input: &mut BitReader<'_>) -> Decoded<FramedBody> {
        Ok(FramedBody::of(match read_escape(input, DELTA_ESCAPE) {
            true => {
                (Frame::decode_delta(&base.0.frame, input)?, Body::decode_change(&base.0, input)?)
            }
            false => (base.0.frame, Body::decode_delta(&base.0, input)?),
        }))
    }

    fn save(&self, out: &mut Saver) {
        if self.0.frame == Frame::World { self.0.save(out) } else { self.parts().save(out) }
    }

    fn load(input: &mut Loader<'_>) -> Loaded<FramedBody> {
        let saved = input.raw()?;
        codec::from_whole_save(saved)
            .map(FramedBody)
            .or_else(|_| codec::from_save(saved).map(FramedBody::of))
    }
}
