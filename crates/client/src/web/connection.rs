//! One WebTransport session or WebSocket, as transport events. `socket.js` awaits the browser, and
//! this file frames the messages.

use bytes::{Buf, Bytes, BytesMut};
use zoneweave_connection::TransportEvent;
use zoneweave_quic::{CODE_MESSAGE_TOO_LARGE, CODE_STREAM_ENDED, MAX_SERVER_MESSAGE_BYTES};
use zoneweave_wire::DisconnectReason;

use super::socket::{Channel, Socket};
use crate::network::{Conditions, Direction};

const PREFIX_BYTES: usize = 4;

pub struct WebConnection {
    /// `None` until a handshake has succeeded.
    socket: Option<Socket>,
    opened: bool,
    /// The socket has closed, and its `Closed` event is queued in `down`.
    ended: bool,
    /// That event has been reported.
    over: bool,
    unframed: BytesMut,
    pub up: Direction,
    down: Direction,
}

impl WebConnection {
    pub fn new(seed: u64) -> WebConnection {
        let (up, down, unframed) = (Direction::new(seed), Direction::new(!seed), BytesMut::new());
        WebConnection { socket: None, opened: false, ended: false, over: false, unframed, up, down }
    }

    pub fn is_waiting(&self) -> bool {
        self.socket.is_none()
    }

    pub fn attach(&mut self, socket: Socket) {
        self.socket = Some(socket);
    }

    /// Ends a connection that never got a socket.
    pub fn fail(&mut self, conditions: Conditions) {
        self.down.push_reliable(conditions, TransportEvent::Closed(DisconnectReason::Unreachable));
    }

    pub fn is_over(&self) -> bool {
        self.over
    }

    pub fn receive(&mut self, conditions: Conditions, mut report: impl FnMut(TransportEvent)) {
        while let Some(bytes) =
            self.socket.as_ref().and_then(|socket| socket.take(Channel::Datagrams))
        {
            self.down.push_datagram(conditions, bytes.into());
        }
        while !conditions.cut
            && !self.ended
            && let Some(event) = self.next_reliable()
        {
            self.ended = matches!(event, TransportEvent::Closed(_));
            self.down.push_reliable(conditions, event);
        }
        while !self.over
            && let Some(event) = self.down.pop(conditions)
        {
            self.over = matches!(event, TransportEvent::Closed(_));
            report(event);
        }
    }

    fn next_reliable(&mut self) -> Option<TransportEvent> {
        let socket = self.socket.as_ref()?;
        if socket.opened() && !std::mem::replace(&mut self.opened, true) {
            return Some(TransportEvent::Opened);
        }
        loop {
            match self.unframed.first_chunk().map(|prefix| u32::from_le_bytes(*prefix) as usize) {
                Some(length) if length > MAX_SERVER_MESSAGE_BYTES => {
                    socket.close(CODE_MESSAGE_TOO_LARGE);
                    return Some(TransportEvent::Closed(DisconnectReason::Malformed));
                }
                Some(length) if self.unframed.len() >= PREFIX_BYTES + length => {
                    self.unframed.advance(PREFIX_BYTES);
                    return Some(TransportEvent::Message(self.unframed.split_to(length).freeze()));
                }
                _ => match socket.take(Channel::Stream) {
                    Some(chunk) => self.unframed.extend(chunk),
                    None => {
                        return socket
                            .ended()
                            .then(|| TransportEvent::Closed(reason(socket.code())));
                    }
                },
            }
        }
    }

    pub fn flush(&mut self, conditions: Conditions) {
        while let Some((socket, event)) = self.socket.as_ref().zip(self.up.pop(conditions)) {
            match event {
                TransportEvent::Datagram(bytes) => socket.send(Channel::Datagrams, &bytes),
                TransportEvent::Message(bytes) => socket.send(Channel::Stream, &framed(&bytes)),
                TransportEvent::Opened | TransportEvent::Closed(_) => {}
            }
        }
    }

    pub fn close(&self, reason: DisconnectReason) {
        self.socket.as_ref().inspect(|socket| socket.close(reason.code()));
    }
}

fn framed(message: &Bytes) -> Vec<u8> {
    [&(message.len() as u32).to_le_bytes(), &message[..]].concat()
}

fn reason(code: Option<u32>) -> DisconnectReason {
    match code {
        None | Some(CODE_STREAM_ENDED) => DisconnectReason::Unreachable,
        Some(CODE_MESSAGE_TOO_LARGE) => DisconnectReason::Malformed,
        Some(code) => DisconnectReason::from_code(code.into()),
    }
}
