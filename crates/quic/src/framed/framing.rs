//! Writes messages to a QUIC stream, and reads them from one.

use std::collections::VecDeque;

use bytes::{Buf, Bytes};
use quinn_proto::{ReadError, RecvStream, SendStream, WriteError};

use super::{Backlog, CloseReason};
use crate::MAX_BACKLOG_BYTES;
use crate::streams::{Chunk, End, MessageReader, PREFIX_BYTES};

/// Messages that wait for flow control to let them into QUIC. When it is full, it refuses new ones.
#[derive(Default)]
pub(crate) struct Writer {
    chunks: VecDeque<Bytes>,
    queued_bytes: usize,
}

impl Writer {
    pub fn push(&mut self, message: Bytes) -> Result<(), Backlog> {
        let framed_bytes = PREFIX_BYTES + message.len();
        if self.queued_bytes + framed_bytes > MAX_BACKLOG_BYTES {
            return Err(Backlog);
        }
        self.queued_bytes += framed_bytes;
        self.chunks.push_back(Bytes::copy_from_slice(&(message.len() as u32).to_le_bytes()));
        if !message.is_empty() {
            self.chunks.push_back(message);
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.chunks.is_empty()
    }

    /// Moves the next bytes of the stream, up to `max_bytes`, to the end of `piece`.
    pub fn take(&mut self, mut max_bytes: usize, piece: &mut Vec<u8>) {
        while max_bytes > 0
            && let Some(chunk) = self.chunks.front_mut()
        {
            let taken = chunk.split_to(max_bytes.min(chunk.len()));
            piece.extend_from_slice(&taken);
            max_bytes -= taken.len();
            self.queued_bytes -= taken.len();
            self.chunks.pop_front_if(|chunk| chunk.is_empty());
        }
    }

    pub fn write(&mut self, mut stream: SendStream<'_>) -> Result<(), CloseReason> {
        while let Some(chunk) = self.chunks.front_mut() {
            let written = match stream.write(chunk) {
                Ok(0) | Err(WriteError::Blocked) => break,
                Ok(written) => written,
                Err(_) => return Err(CloseReason::StreamEnded),
            };
            self.queued_bytes -= written;
            chunk.advance(written);
            if chunk.is_empty() {
                self.chunks.pop_front();
            }
        }
        Ok(())
    }
}

#[derive(Default)]
pub(super) struct Reader(MessageReader);

impl Reader {
    pub fn read(
        &mut self,
        mut stream: RecvStream<'_>,
        limit_bytes: usize,
    ) -> Result<Option<Bytes>, CloseReason> {
        Ok(self.0.read(limit_bytes, |max_bytes| read_chunk(&mut stream, max_bytes))?)
    }
}

pub(crate) fn read_chunk(stream: &mut RecvStream<'_>, max_bytes: usize) -> Chunk {
    let mut chunks = stream.read(true).map_err(|_| End::StreamEnded)?;
    let chunk = chunks.next(max_bytes);
    // Ignore the hint to transmit: both ends always transmit after reading.
    let _ = chunks.finalize();
    match chunk {
        Ok(Some(chunk)) => Ok(Some(chunk.bytes)),
        Err(ReadError::Blocked) => Ok(None),
        Ok(None) | Err(ReadError::Reset(_)) => Err(End::StreamEnded),
    }
}

impl From<End> for CloseReason {
    fn from(end: End) -> CloseReason {
        match end {
            End::Closed(code) => CloseReason::Application(code),
            End::StreamEnded => CloseReason::StreamEnded,
            End::MessageTooLarge => CloseReason::MessageTooLarge,
            End::NotWebTransport(why) => {
                CloseReason::Other(format!("not a WebTransport client: {why}"))
            }
        }
    }
}
