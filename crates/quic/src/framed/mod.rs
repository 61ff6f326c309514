//! One QUIC connection, as both the client and the server use it: datagrams, length-prefixed
//! messages on one stream, and a close reason. It has no socket.
//!
//! After `handle_packet` or `handle_timeout`, call `pump`, then the `recv_*` methods, then
//! `poll_transmit`. If a connection ends for several reasons, the first is kept.

mod close;
mod congestion;
pub(crate) mod framing;
pub(crate) mod tuning;
pub(crate) mod tunnel;

pub use close::CloseReason;

use std::{
    net::SocketAddr,
    time::{Duration, Instant},
};

use bytes::Bytes;
use quinn_proto::{
    Connection, ConnectionEvent, ConnectionHandle, Dir, Endpoint, Event, Side, StreamEvent,
    StreamId, VarInt,
};

use self::tunnel::{OpenTunnel, Tunnel};
use crate::{IDLE_TIMEOUT, MAX_CLIENT_MESSAGE_BYTES, MAX_DATAGRAM_BYTES, MAX_SERVER_MESSAGE_BYTES};

/// A gap this long between packets is taken for an outage.
const OUTAGE: Duration = Duration::from_millis(500);
/// The extra congestion window after an outage. It exceeds the loss probes of a whole idle timeout,
/// which QUIC sends on top of the window.
const OUTAGE_HEADROOM_BYTES: u64 = 32 << 10;
/// A new connection pings at this interval, `SETTLING_PINGS` times. QUIC detects a loss when a
/// later packet is acknowledged, and the first messages have no later packets behind them. Without
/// the pings, a lost one would wait for a timer that the handshake has backed off.
const SETTLING_PING: Duration = Duration::from_millis(200);
const SETTLING_PINGS: u8 = 15;

/// The message was refused, because the peer has left
/// [`MAX_BACKLOG_BYTES`](crate::MAX_BACKLOG_BYTES) unread. The connection stays open.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the peer is not reading its messages")]
pub struct Backlog;

/// Why a datagram was dropped.
pub(crate) enum Dropped {
    TooLarge,
    /// The datagram was queued, but older ones were dropped to make room.
    Stale,
    NotOpen,
}

pub(crate) struct FramedConnection {
    handle: ConnectionHandle,
    quic: Connection,
    established: bool,
    open_tunnel: OpenTunnel,
    tunnel: Option<Box<dyn Tunnel>>,
    stream: Option<StreamId>,
    readable: bool,
    reader: framing::Reader,
    writer: framing::Writer,
    last_heard: Instant,
    /// When the next settling ping is due, and how many are left.
    settling: Option<(Instant, u8)>,
    ended: Option<CloseReason>,
    /// This end closed the connection, and so reads nothing more from the peer.
    closed_here: bool,
}

impl FramedConnection {
    pub fn new(
        now: Instant,
        handle: ConnectionHandle,
        quic: Connection,
        open_tunnel: OpenTunnel,
    ) -> Self {
        Self {
            handle,
            quic,
            established: false,
            open_tunnel,
            tunnel: None,
            stream: None,
            readable: false,
            reader: framing::Reader::default(),
            writer: framing::Writer::default(),
            last_heard: now,
            settling: None,
            ended: None,
            closed_here: false,
        }
    }

    /// Whether the handshake has completed, even if the connection has ended since.
    pub fn is_established(&self) -> bool {
        self.established
    }

    pub fn ended(&self) -> Option<&CloseReason> {
        self.ended.as_ref()
    }

    pub fn quic(&self) -> &Connection {
        &self.quic
    }

    pub fn handle_packet(&mut self, now: Instant, packet: ConnectionEvent) {
        // An outage fills the congestion window with lost packets, and only the acknowledgement of
        // a later packet frees it. Widen the window so that one can be sent now, rather than when
        // QUIC's probe timer fires, which has backed off to seconds.
        if now.saturating_duration_since(self.last_heard) >= OUTAGE && !self.closed_here {
            congestion::grant_headroom(&self.quic, OUTAGE_HEADROOM_BYTES);
        }
        self.last_heard = now;
        self.quic.handle_event(packet);
    }

    pub fn next_timeout(&mut self) -> Option<Instant> {
        let closing = self.tunnel.as_ref().filter(|_| !self.quic.is_closed());
        let (closing, settling) = (closing.and_then(|t| t.deadline()), self.settling.map(|s| s.0));
        [self.quic.poll_timeout(), settling, closing].into_iter().flatten().min()
    }

    pub fn handle_timeout(&mut self, now: Instant) {
        self.quic.handle_timeout(now);
        if let Some((_, left)) = self.settling.take_if(|(due, _)| *due <= now)
            && self.ended.is_none()
        {
            // Ping only if a loss timer is running. If only the idle timer is set, everything is
            // acknowledged and there is no loss to detect.
            if self.quic.poll_timeout().is_none_or(|due| due < self.last_heard + IDLE_TIMEOUT / 2) {
                self.quic.ping();
            }
            self.settling = (left > 1).then(|| (now + SETTLING_PING, left - 1));
        }
    }

    /// Processes QUIC's pending events. Once `quic` is drained, `endpoint` may reuse the handle.
    pub fn pump(&mut self, endpoint: &mut Endpoint) {
        while let Some(event) = self.quic.poll_endpoint_events() {
            if let Some(reply) = endpoint.handle_event(self.handle, event) {
                self.quic.handle_event(reply);
            }
        }
        let (mut streams_changed, mut stopped, mut lost) = (false, false, None);
        while let Some(event) = self.quic.poll() {
            match event {
                Event::Connected => {
                    self.established = true;
                    self.settling = Some((self.last_heard + SETTLING_PING, SETTLING_PINGS));
                    if self.quic.side().is_client() {
                        self.stream = self.quic.streams().open(Dir::Bi);
                    }
                    (self.tunnel, streams_changed) = ((self.open_tunnel)(&mut self.quic), true);
                }
                Event::Stream(StreamEvent::Stopped { .. }) => stopped = true,
                Event::Stream(_) => streams_changed = true,
                Event::ConnectionLost { reason } => lost = Some(reason),
                _ => {}
            }
        }
        // Read the streams before handling a close, because the first reason is kept and a tunnel's
        // own close reason says more than QUIC's.
        if streams_changed && self.established {
            self.poll_streams();
        }
        if stopped {
            self.close(CloseReason::StreamEnded);
        }
        if let Some(reason) = lost {
            self.ended.get_or_insert_with(|| CloseReason::from_quic(reason));
        }
    }

    fn poll_streams(&mut self) {
        match self.tunnel.as_mut().map(|tunnel| tunnel.advance(&mut self.quic)) {
            None => self.stream = self.stream.or_else(|| self.quic.streams().accept(Dir::Bi)),
            Some(Ok(stream)) => self.stream = stream,
            Some(Err(reason)) => self.close(reason),
        }
        self.readable = self.stream.is_some();
    }

    pub fn recv_datagram(&mut self) -> Option<Result<Bytes, Dropped>> {
        if !self.established || self.closed_here {
            return None;
        }
        let datagram = self.quic.datagrams().recv()?;
        let payload = match &self.tunnel {
            Some(tunnel) => tunnel.unwrap(datagram),
            None => Some(datagram),
        };
        let Some(payload) = payload else { return Some(Err(Dropped::NotOpen)) };
        Some(if payload.len() > MAX_DATAGRAM_BYTES { Err(Dropped::TooLarge) } else { Ok(payload) })
    }

    /// Whether `recv_message` may have something to read.
    pub fn is_readable(&self) -> bool {
        self.readable && self.established && !self.closed_here
    }

    /// Messages that arrived before the peer closed can still be read.
    pub fn recv_message(&mut self) -> Option<Bytes> {
        if !self.is_readable() {
            return None;
        }
        let limit_bytes = message_limit_bytes(!self.quic.side());
        let read = self.reader.read(self.quic.recv_stream(self.stream?), limit_bytes);
        let message = read.unwrap_or_else(|reason| {
            self.close(reason);
            None
        });
        self.readable = message.is_some();
        message
    }

    pub fn send_datagram(&mut self, payload: Bytes) -> Result<(), Dropped> {
        if payload.len() > MAX_DATAGRAM_BYTES {
            return Err(Dropped::TooLarge);
        }
        if !self.established || self.ended.is_some() {
            return Err(Dropped::NotOpen);
        }
        let payload = match &self.tunnel {
            Some(tunnel) => tunnel.wrap(&payload),
            None => payload,
        };
        let mut datagrams = self.quic.datagrams();
        let fits = payload.len() <= datagrams.send_buffer_space();
        // This fails only if the peer takes smaller datagrams than the protocol needs, or none.
        datagrams.send(payload, true).map_err(|_| Dropped::TooLarge)?;
        if fits { Ok(()) } else { Err(Dropped::Stale) }
    }

    pub fn send_message(&mut self, message: Bytes) -> Result<(), Backlog> {
        if message.len() > message_limit_bytes(self.quic.side()) {
            self.close(CloseReason::MessageTooLarge);
        }
        if self.ended.is_some() { Ok(()) } else { self.writer.push(message) }
    }

    /// Ends the connection. Queued data is sent once ahead of the close, and is not resent.
    pub fn close(&mut self, reason: CloseReason) {
        if self.ended.is_none() {
            self.ended = Some(reason);
            self.closed_here = true;
        }
    }

    /// Replaces the contents of `packet` with the next UDP payload, and says where it goes.
    pub fn poll_transmit(&mut self, now: Instant, packet: &mut Vec<u8>) -> Option<SocketAddr> {
        if let Some(stream) = self.stream
            && !self.writer.is_empty()
            && let Err(reason) = self.writer.write(self.quic.send_stream(stream))
        {
            self.close(reason);
        }
        packet.clear();
        if let Some(transmit) = self.quic.poll_transmit(now, 1, packet) {
            return Some(transmit.destination);
        }
        let code = self.ended.as_ref().filter(|_| !self.quic.is_closed())?.code();
        self.writer = framing::Writer::default();
        // Open the congestion window wide. With data still queued and the window full, quinn would
        // never send the close.
        congestion::grant_headroom(&self.quic, u32::MAX.into());
        let code = match &mut self.tunnel {
            Some(tunnel) => tunnel.close(now, &mut self.quic, code),
            None => Some(code),
        };
        if let Some(code) = code {
            self.quic.close(now, VarInt::from_u32(code), Bytes::new());
        }
        self.quic.poll_transmit(now, 1, packet).map(|transmit| transmit.destination)
    }

    /// Lets a test send what a hostile peer could, past every check of this end.
    #[cfg(test)]
    pub fn quic_mut(&mut self) -> (&mut Connection, StreamId) {
        (&mut self.quic, self.stream.expect("the stream is open"))
    }
}

fn message_limit_bytes(sender: Side) -> usize {
    match sender {
        Side::Client => MAX_CLIENT_MESSAGE_BYTES,
        Side::Server => MAX_SERVER_MESSAGE_BYTES,
    }
}
