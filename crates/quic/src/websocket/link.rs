//! One open WebSocket: its bounded queues, its timeouts and its close reason.
//!
//! If it ends for several reasons, the first is kept. It then lingers until the peer has closed too,
//! because closing a socket with unread data resets it, which can destroy the close code on its way.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use bytes::Bytes;
use quinn_proto::Side;
use tungstenite::protocol::CloseFrame;
use tungstenite::{Error, Message, WebSocket};

use super::stream::{Stream, would_block};
use crate::framed::framing::Writer;
use crate::framed::{Backlog, CloseReason, Dropped};
use crate::limits::DATAGRAM_SEND_BUFFER_BYTES;
use crate::streams::MessageReader;
use crate::{IDLE_TIMEOUT, MAX_CLIENT_MESSAGE_BYTES, MAX_DATAGRAM_BYTES, MAX_SERVER_MESSAGE_BYTES};

const CHANNEL_DATAGRAM: u8 = 0;
const CHANNEL_STREAM: u8 = 1;
/// The most of the message stream that is sent between two turns of the datagrams.
const PIECE_BYTES: usize = 4 << 10;
/// As much as QUIC's send window, so that one connection cannot hold up a flush for longer.
const PIECES_PER_FLUSH: usize = 64;

/// An application's close code is sent as this much more, in the range that browsers may use.
const CLOSE_BASE: u16 = 4000;
const CLOSE_TOO_LARGE: u16 = 4999;
const CLOSE_PROTOCOL_ERROR: u16 = 1002;
const CLOSE_GRACE: Duration = Duration::from_secs(2);

/// A peer that is silent this long is pinged. A client in a login queue sends nothing else.
const PING_AFTER: Duration = Duration::from_secs(5);
/// The most frames in a second that carry nothing, and so escape the application's rate limit.
const MAX_EMPTY_FRAMES: u32 = 64;

pub(crate) enum Arrival {
    Datagram(Result<Bytes, Dropped>),
    Message(Bytes),
}

pub(crate) struct Link {
    socket: WebSocket<Stream>,
    side: Side,
    /// Unsent, each with its channel byte.
    datagrams: VecDeque<Bytes>,
    datagram_bytes: usize,
    writer: Writer,
    reader: MessageReader,
    /// What `reader` has yet to take of the last piece.
    piece: Bytes,
    heard: Instant,
    is_pinged: bool,
    /// How many empty frames have come since when.
    empty_frames: (u32, Instant),
    ended: Option<CloseReason>,
    linger_until: Option<Instant>,
    is_shut_down: bool,
    is_finished: bool,
}

impl Link {
    pub fn new(now: Instant, socket: WebSocket<Stream>, side: Side) -> Link {
        Link {
            socket,
            side,
            datagrams: VecDeque::new(),
            datagram_bytes: 0,
            writer: Writer::default(),
            reader: MessageReader::default(),
            piece: Bytes::new(),
            heard: now,
            is_pinged: false,
            empty_frames: (0, now),
            ended: None,
            linger_until: None,
            is_shut_down: false,
            is_finished: false,
        }
    }

    pub fn stream(&mut self) -> &mut Stream {
        self.socket.get_mut()
    }

    pub fn ended(&self) -> Option<&CloseReason> {
        self.ended.as_ref()
    }

    /// Whether it has ended, and can be dropped.
    pub fn is_finished(&self) -> bool {
        self.is_finished
    }

    /// The next thing that has arrived, within the stream's allowance.
    pub fn poll(&mut self, now: Instant) -> Option<Arrival> {
        while self.ended.is_none() {
            let piece = &mut self.piece;
            let read = |max_bytes: usize| {
                Ok((!piece.is_empty()).then(|| piece.split_to(max_bytes.min(piece.len()))))
            };
            match self.reader.read(max_message_bytes(!self.side), read) {
                Ok(Some(message)) => return Some(Arrival::Message(message)),
                Ok(None) => {}
                Err(end) => {
                    self.close(end.into());
                    break;
                }
            }
            match self.socket.read() {
                Ok(message) => {
                    if let Some(datagram) = self.handle_frame(now, message) {
                        let fits = datagram.len() <= MAX_DATAGRAM_BYTES;
                        let datagram = fits.then_some(datagram).ok_or(Dropped::TooLarge);
                        return Some(Arrival::Datagram(datagram));
                    }
                }
                Err(Error::Io(error)) if would_block(&error) => break,
                Err(error) => self.close(super::reason(error)),
            }
        }
        None
    }

    /// Queues a datagram, and drops the oldest if five full ones are already waiting.
    pub fn send_datagram(&mut self, payload: &[u8]) -> Result<(), Dropped> {
        if self.ended.is_some() {
            return Err(Dropped::NotOpen);
        } else if payload.len() > MAX_DATAGRAM_BYTES {
            return Err(Dropped::TooLarge);
        }
        self.datagrams.push_back([&[CHANNEL_DATAGRAM], payload].concat().into());
        self.datagram_bytes += 1 + payload.len();
        let mut outcome = Ok(());
        while self.datagram_bytes > DATAGRAM_SEND_BUFFER_BYTES
            && let Some(stale) = self.datagrams.pop_front()
        {
            self.datagram_bytes -= stale.len();
            outcome = Err(Dropped::Stale);
        }
        outcome
    }

    pub fn send_message(&mut self, message: Bytes) -> Result<(), Backlog> {
        if message.len() > max_message_bytes(self.side) {
            self.close(CloseReason::MessageTooLarge);
        }
        if self.ended.is_some() { Ok(()) } else { self.writer.push(message) }
    }

    /// Of the queued messages, only one more piece is sent.
    pub fn close(&mut self, reason: CloseReason) {
        if self.ended.is_some() {
            return;
        }
        let code = match reason {
            CloseReason::Local(code) => {
                _ = self.write_turn();
                CLOSE_BASE + code.min((CLOSE_TOO_LARGE - CLOSE_BASE - 1).into()) as u16
            }
            CloseReason::MessageTooLarge => CLOSE_TOO_LARGE,
            _ => CLOSE_PROTOCOL_ERROR,
        };
        // `flush` sends what this cannot.
        _ = self.socket.close(Some(CloseFrame { code: code.into(), reason: "".into() }));
        self.is_finished = reason == CloseReason::TimedOut;
        self.writer = Writer::default();
        self.ended = Some(reason);
    }

    /// Runs the timers, and says whether a `flush` is due.
    pub fn handle_time(&mut self, now: Instant) -> bool {
        let silence = now.saturating_duration_since(self.heard);
        if self.ended.is_some() {
            self.is_finished |= self.linger_until.is_some_and(|until| until <= now);
        } else if silence >= IDLE_TIMEOUT {
            self.close(CloseReason::TimedOut);
        } else if silence >= PING_AFTER && !std::mem::replace(&mut self.is_pinged, true) {
            _ = self.socket.write(Message::Ping(Bytes::new()));
        } else {
            return false;
        }
        true
    }

    /// Sends what the socket takes. Returns whether it stopped early, and so needs another call.
    pub fn flush(&mut self, now: Instant) -> bool {
        if self.ended.is_none() {
            match self.write_queues() {
                Ok(has_more) => return has_more,
                // The socket is full or broken. A broken one is left for the next read to report,
                // after the peer's close code if one came.
                Err(Error::Io(_)) => return false,
                Err(error) => self.close(super::reason(error)),
            }
        }
        self.linger_until.get_or_insert(now + CLOSE_GRACE);
        if !self.is_shut_down
            && !matches!(self.socket.flush(), Err(Error::Io(error)) if would_block(&error))
        {
            self.is_shut_down = self.stream().shut_down();
        }
        self.is_finished |= self.stream().discard_input() && self.is_shut_down;
        false
    }

    fn write_queues(&mut self) -> Result<bool, Error> {
        for _ in 0..PIECES_PER_FLUSH {
            self.socket.flush()?;
            if self.datagrams.is_empty() && self.writer.is_empty() {
                return Ok(false);
            }
            self.write_turn()?;
        }
        Ok(true)
    }

    /// Gives the WebSocket every datagram, and one piece of the stream.
    fn write_turn(&mut self) -> Result<(), Error> {
        while let Some(datagram) = self.datagrams.pop_front() {
            self.datagram_bytes -= datagram.len();
            self.socket.write(Message::Binary(datagram))?;
        }
        if !self.writer.is_empty() {
            let mut piece = vec![CHANNEL_STREAM];
            self.writer.take(PIECE_BYTES, &mut piece);
            self.socket.write(Message::Binary(piece.into()))?;
        }
        Ok(())
    }

    /// Returns the payload if the frame is a datagram.
    fn handle_frame(&mut self, now: Instant, message: Message) -> Option<Bytes> {
        (self.heard, self.is_pinged) = (now, false);
        match message {
            Message::Binary(bytes) if bytes.first() == Some(&CHANNEL_DATAGRAM) => {
                return Some(bytes.slice(1..));
            }
            Message::Binary(bytes) if bytes.len() > 1 && bytes[0] == CHANNEL_STREAM => {
                self.piece = bytes.slice(1..);
            }
            Message::Ping(_) | Message::Pong(_) => {
                if now >= self.empty_frames.1 + Duration::from_secs(1) {
                    self.empty_frames = (0, now);
                }
                self.empty_frames.0 += 1;
                if self.empty_frames.0 > MAX_EMPTY_FRAMES {
                    self.close(CloseReason::Other("the peer sent too many pings".into()));
                }
            }
            Message::Close(frame) => self.close(match frame.map(|frame| u16::from(frame.code)) {
                Some(CLOSE_TOO_LARGE) => CloseReason::MessageTooLarge,
                Some(code @ CLOSE_BASE..) => CloseReason::Application((code - CLOSE_BASE).into()),
                _ => CloseReason::Other("the peer closed the WebSocket".into()),
            }),
            _ => self.close(CloseReason::Other("a WebSocket message is on no channel".into())),
        }
        None
    }
}

fn max_message_bytes(sender: Side) -> usize {
    match sender {
        Side::Client => MAX_CLIENT_MESSAGE_BYTES,
        Side::Server => MAX_SERVER_MESSAGE_BYTES,
    }
}
