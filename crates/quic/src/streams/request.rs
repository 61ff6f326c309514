//! The stream of a WebTransport request: HTTP/3 frames, and capsules inside its DATA frames.
//!
//! Only the request's headers and a close code are kept. All else is skipped as it arrives, so a
//! frame or a capsule of an unknown type may have any size.

use web_transport_proto::{ConnectRequest, Frame, VarInt};

use super::End;

/// The limit that the server's HTTP/3 settings announce. A browser's request is about 200 bytes.
const MAX_HEADERS_BYTES: u64 = 16 << 10;
const CLOSE_CAPSULE: VarInt = VarInt::from_u32(0x2843);
const CODE_BYTES: usize = 4;

/// Two variable-length integers, as they arrive. Frames, capsules and WebTransport streams all
/// begin with such a pair.
#[derive(Default)]
pub(super) struct Header(Vec<u8>);

impl Header {
    /// Gives the pair once this byte completes it, and then starts on the next.
    pub fn push(&mut self, byte: u8) -> Option<(VarInt, VarInt)> {
        self.0.push(byte);
        let mut bytes = &self.0[..];
        let pair = (VarInt::decode(&mut bytes).ok()?, VarInt::decode(&mut bytes).ok()?);
        self.0.clear();
        Some(pair)
    }
}

/// As much of a frame's or a capsule's payload as has arrived.
struct Piece<'a> {
    kind: VarInt,
    /// The length of the whole payload.
    length: VarInt,
    bytes: &'a [u8],
    is_last: bool,
}

/// Splits a sequence of types, lengths and payloads.
#[derive(Default)]
struct Splitter {
    header: Header,
    /// The type and length of the payload that is arriving, and how much of it is still to come.
    payload: Option<(VarInt, VarInt, u64)>,
}

impl Splitter {
    /// Takes the next piece from `input`. A piece is returned as soon as its header is complete, so
    /// it may be empty.
    fn next<'a>(&mut self, input: &mut &'a [u8]) -> Option<Piece<'a>> {
        if input.is_empty() {
            return None;
        }
        while self.payload.is_none() {
            let header = self.header.push(*input.split_off_first()?);
            self.payload = header.map(|(kind, length)| (kind, length, length.into_inner()));
        }
        let (kind, length, missing) = self.payload?;
        let bytes = input.split_off(..missing.min(input.len() as u64) as usize)?;
        let missing = missing - bytes.len() as u64;
        self.payload = (missing > 0).then_some((kind, length, missing));
        Some(Piece { kind, length, bytes, is_last: missing == 0 })
    }
}

#[derive(Default)]
pub(super) struct RequestReader {
    frames: Splitter,
    capsules: Splitter,
    /// The request's HEADERS frame, until it is whole.
    headers: Vec<u8>,
    requested: bool,
    close_code: Vec<u8>,
}

impl RequestReader {
    /// Whether a session has been asked for.
    pub fn is_requested(&self) -> bool {
        self.requested
    }

    pub fn handle_bytes(&mut self, mut bytes: &[u8]) -> Result<(), End> {
        while let Some(piece) = self.frames.next(&mut bytes) {
            match (Frame(piece.kind), self.requested) {
                (Frame::HEADERS, false) => self.handle_headers(piece)?,
                (Frame::DATA | Frame::SETTINGS | Frame::WEBTRANSPORT, false) => {
                    return Err(End::NotWebTransport("it did not ask for a session"));
                }
                (Frame::DATA, true) => self.handle_capsules(piece.bytes)?,
                _ => {}
            }
        }
        Ok(())
    }

    fn handle_headers(&mut self, piece: Piece<'_>) -> Result<(), End> {
        if piece.length.into_inner() > MAX_HEADERS_BYTES {
            return Err(End::NotWebTransport("its request is too long"));
        }
        if self.headers.is_empty() {
            piece.kind.encode(&mut self.headers);
            piece.length.encode(&mut self.headers);
        }
        self.headers.extend(piece.bytes);
        if piece.is_last {
            ConnectRequest::decode(&mut &std::mem::take(&mut self.headers)[..])
                .map_err(|_| End::NotWebTransport("it did not ask for a session"))?;
            self.requested = true;
        }
        Ok(())
    }

    fn handle_capsules(&mut self, mut bytes: &[u8]) -> Result<(), End> {
        while let Some(piece) = self.capsules.next(&mut bytes) {
            if piece.kind != CLOSE_CAPSULE {
                continue;
            }
            // The code is followed by a reason, which nothing uses.
            self.close_code.extend(piece.bytes.iter().take(CODE_BYTES));
            match self.close_code.first_chunk() {
                Some(code) => return Err(End::Closed(u32::from_be_bytes(*code))),
                None if piece.is_last => {
                    return Err(End::NotWebTransport("it sent a malformed capsule"));
                }
                None => {}
            }
        }
        Ok(())
    }
}
