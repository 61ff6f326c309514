//! Carries a WebTransport [`Session`] on a QUIC connection.

use std::time::{Duration, Instant};

use bytes::Bytes;
use quinn_proto::crypto::rustls::HandshakeData;
use quinn_proto::{Connection, Dir, StreamId};

use crate::framed::CloseReason;
use crate::framed::framing::read_chunk;
use crate::framed::tunnel::Tunnel;
use crate::streams::{Chunk, Session, Streams};

pub(super) const ALPN: &[u8] = b"h3";
/// How long QUIC stays open after the session's close is sent. A page learns the close code only
/// from the session's close, so that must have time to arrive.
const CLOSE_GRACE: Duration = Duration::from_secs(2);
const H3_NO_ERROR: u32 = 0x100;

#[derive(Default)]
struct WebTunnel {
    session: Session<StreamId>,
    close_deadline: Option<Instant>,
    close_sent_bytes: usize,
}

pub(super) fn open(quic: &mut Connection) -> Option<Box<dyn Tunnel>> {
    let handshake = quic.crypto_session().handshake_data()?.downcast::<HandshakeData>().ok()?;
    handshake.protocol.filter(|protocol| protocol == ALPN)?;
    Some(Box::new(WebTunnel::default()))
}

impl Tunnel for WebTunnel {
    fn advance(&mut self, quic: &mut Connection) -> Result<Option<StreamId>, CloseReason> {
        Ok(self.session.advance(&mut QuicStreams(quic))?)
    }

    fn wrap(&self, payload: &[u8]) -> Bytes {
        self.session.wrap(payload)
    }

    fn unwrap(&self, datagram: Bytes) -> Option<Bytes> {
        self.session.unwrap(datagram)
    }

    fn close(&mut self, now: Instant, quic: &mut Connection, code: u32) -> Option<u32> {
        let Some((request, close_frame)) = self.session.close_frame(code) else {
            return Some(H3_NO_ERROR);
        };
        let until = *self.close_deadline.get_or_insert(now + CLOSE_GRACE);
        let unsent = close_frame.get(self.close_sent_bytes..).unwrap_or_default();
        if !unsent.is_empty() {
            // If flow control blocks this until the deadline, the peer learns only that the
            // connection has gone.
            let mut stream = quic.send_stream(request);
            let _ = stream.set_priority(1);
            self.close_sent_bytes += stream.write(unsent).unwrap_or(0);
            if self.close_sent_bytes == close_frame.len() {
                let _ = stream.finish();
            }
        }
        (now >= until).then_some(H3_NO_ERROR)
    }

    fn deadline(&self) -> Option<Instant> {
        self.close_deadline
    }
}

struct QuicStreams<'a>(&'a mut Connection);

impl Streams for QuicStreams<'_> {
    type Id = StreamId;

    fn accept_one_way(&mut self) -> Option<StreamId> {
        self.0.streams().accept(Dir::Uni)
    }

    fn accept_two_way(&mut self) -> Option<StreamId> {
        self.0.streams().accept(Dir::Bi)
    }

    fn open_one_way(&mut self) -> Option<StreamId> {
        self.0.streams().open(Dir::Uni)
    }

    fn read(&mut self, stream: StreamId, max_bytes: usize) -> Chunk {
        read_chunk(&mut self.0.recv_stream(stream), max_bytes)
    }

    fn write(&mut self, stream: StreamId, bytes: &[u8]) -> usize {
        // Ignore an error. If the peer has stopped the stream, the connection gets a `Stopped`
        // event.
        self.0.send_stream(stream).write(bytes).unwrap_or(0)
    }
}
