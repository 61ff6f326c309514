//! Messages on a stream: a 32-bit little-endian length, then that many bytes.
//!
//! The length is checked against the limit before any of the body is read. Nothing past the current
//! message is taken from QUIC, so a reader that stops reading also stops granting flow-control
//! credit.

use bytes::{Buf, Bytes};

use super::{Chunk, End};

/// The size of a message's length.
pub const PREFIX_BYTES: usize = 4;

/// The part of one incoming message that has arrived.
#[derive(Default)]
pub struct MessageReader {
    /// Known once the prefix is complete. Until then `partial` holds the prefix.
    body_bytes: Option<usize>,
    partial: Vec<u8>,
}

impl MessageReader {
    /// The next message, if all of it has arrived. `read(n)` must give up to `n` bytes of the
    /// stream.
    pub fn read(
        &mut self,
        limit_bytes: usize,
        mut read: impl FnMut(usize) -> Chunk,
    ) -> Result<Option<Bytes>, End> {
        loop {
            let missing_bytes = self.body_bytes.unwrap_or(PREFIX_BYTES) - self.partial.len();
            if missing_bytes > 0 {
                let Some(chunk) = read(missing_bytes)? else { return Ok(None) };
                self.partial.extend_from_slice(&chunk);
            } else if self.body_bytes.take().is_some() {
                return Ok(Some(std::mem::take(&mut self.partial).into()));
            } else {
                let body_bytes = self.partial.as_slice().get_u32_le() as usize;
                if body_bytes > limit_bytes {
                    return Err(End::MessageTooLarge);
                }
                self.partial.clear();
                self.body_bytes = Some(body_bytes);
            }
        }
    }
}
