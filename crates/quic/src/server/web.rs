//! WebTransport, for browsers: as much HTTP/3 as it takes to carry one session on a connection.
//!
//! The client's first stream holds its request, at any path, and later the session's close. Its
//! second holds the messages. Nothing is asked of its one-way streams, so they are read and dropped.

use std::time::{Duration, Instant};

use bytes::{Buf, BufMut, Bytes};
use quinn_proto::crypto::rustls::HandshakeData;
use quinn_proto::{Connection, Dir, ReadError, StreamId};
use web_transport_proto::{
    Capsule, CapsuleError, ConnectError, ConnectRequest, ConnectResponse, Frame, Settings, VarInt,
};

use crate::link::CloseReason;
use crate::link::tunnel::Tunnel;

pub(super) const ALPN: &[u8] = b"h3";
/// The session is named after its request's stream, which is the first.
const SESSION: u8 = 0;
/// The most of the request's stream that may wait to be understood. A request is about 200 bytes.
const MOST_UNREAD_BYTES: usize = 4 << 10;
/// A page learns a close code only from the session's own close, so QUIC outlasts that by this much.
const FAREWELL: Duration = Duration::from_secs(2);
const H3_NO_ERROR: u32 = 0x100;

#[derive(Default)]
struct Session {
    one_way: Vec<StreamId>,
    request: Option<StreamId>,
    /// What has come on the request's stream, and on the frames in that, and is not yet whole.
    frames: Vec<u8>,
    capsules: Vec<u8>,
    accepted: bool,
    messages: Option<StreamId>,
    /// The start of the stream of messages, which names the session.
    preamble: Vec<u8>,
    begun: bool,
    /// The request's stream has ended or broken, so a close would not be heard.
    over: bool,
    farewell_until: Option<Instant>,
}

pub(super) fn open(quic: &mut Connection) -> Option<Box<dyn Tunnel>> {
    let handshake = quic.crypto_session().handshake_data()?.downcast::<HandshakeData>().ok()?;
    handshake.protocol.filter(|protocol| protocol == ALPN)?;
    let (mut settings, mut bytes) = (Settings::default(), Vec::new());
    settings.enable_webtransport(1);
    settings.encode(&mut bytes);
    // A peer that leaves no room for these gets no session, and is closed for its silence.
    if let Some(control) = quic.streams().open(Dir::Uni) {
        let _ = quic.send_stream(control).write(&bytes);
    }
    Some(Box::new(Session::default()))
}

impl Tunnel for Session {
    fn advance(&mut self, quic: &mut Connection) -> Result<Option<StreamId>, CloseReason> {
        self.one_way.extend(std::iter::from_fn(|| quic.streams().accept(Dir::Uni)));
        self.one_way.retain(|stream| read(quic, *stream, usize::MAX, |_| ()).is_ok());
        self.request = self.request.or_else(|| quic.streams().accept(Dir::Bi));
        let Some(request) = self.request.filter(|_| !self.over) else { return Ok(None) };
        self.read_request(quic, request).inspect_err(|_| self.over = true)?;
        if self.accepted {
            self.messages = self.messages.or_else(|| quic.streams().accept(Dir::Bi));
        }
        if let Some(stream) = self.messages.filter(|_| !self.begun) {
            self.begun = self.read_preamble(quic, stream)?;
        }
        Ok(self.messages.filter(|_| self.begun))
    }

    fn wrap(&self, payload: &[u8]) -> Bytes {
        [&[SESSION], payload].concat().into()
    }

    fn unwrap(&self, mut datagram: Bytes) -> Option<Bytes> {
        let session = VarInt::decode(&mut datagram).ok()?;
        (self.accepted && session == SESSION.into()).then_some(datagram)
    }

    fn close(&mut self, now: Instant, quic: &mut Connection, code: u32) -> Option<u32> {
        let Some(request) = self.request.filter(|_| self.accepted && !self.over) else {
            return Some(H3_NO_ERROR);
        };
        let until = *self.farewell_until.get_or_insert_with(|| {
            let (mut capsule, mut frame) = (Vec::new(), Vec::new());
            Capsule::CloseWebTransportSession { code, reason: String::new() }.encode(&mut capsule);
            Frame::DATA.encode(&mut frame);
            VarInt::from_u32(capsule.len() as u32).encode(&mut frame);
            frame.extend(capsule);
            // Without room for it, the peer learns only that the connection has gone.
            let mut stream = quic.send_stream(request);
            let _ = (stream.set_priority(1), stream.write(&frame), stream.finish());
            now + FAREWELL
        });
        (now >= until).then_some(H3_NO_ERROR)
    }

    fn deadline(&self) -> Option<Instant> {
        self.farewell_until
    }
}

impl Session {
    fn read_request(&mut self, quic: &mut Connection, stream: StreamId) -> Result<(), CloseReason> {
        let room = MOST_UNREAD_BYTES + 1 - self.frames.len() - self.capsules.len();
        let more = read(quic, stream, room, |bytes| self.frames.extend(bytes));
        if self.frames.len() + self.capsules.len() > MOST_UNREAD_BYTES {
            return Err(refusal("its request is too long"));
        }
        if !self.accepted {
            self.accept(quic, stream)?;
        }
        if self.accepted {
            self.read_capsules()?;
        }
        more
    }

    fn accept(&mut self, quic: &mut Connection, stream: StreamId) -> Result<(), CloseReason> {
        let mut unread = &self.frames[..];
        match ConnectRequest::decode(&mut unread) {
            Ok(_) => self.frames = unread.to_vec(),
            Err(ConnectError::UnexpectedEnd) => return Ok(()),
            Err(_) => return Err(refusal("it did not ask for a session")),
        }
        let mut response = Vec::new();
        self.accepted = ConnectResponse::OK.encode(&mut response).is_ok()
            && quic.send_stream(stream).write(&response) == Ok(response.len());
        if self.accepted { Ok(()) } else { Err(refusal("it left no room for the response")) }
    }

    fn read_capsules(&mut self) -> Result<(), CloseReason> {
        loop {
            let mut unread = &self.frames[..];
            match Frame::read(&mut unread) {
                Ok((Frame::DATA, payload)) => self.capsules.put(payload),
                Ok((_, mut payload)) => payload.advance(payload.remaining()),
                Err(_) => break,
            }
            self.frames.drain(..self.frames.len() - unread.len());
        }
        loop {
            let mut unread = &self.capsules[..];
            match Capsule::decode(&mut unread) {
                Ok(Capsule::CloseWebTransportSession { code, .. }) => {
                    return Err(CloseReason::Application(code));
                }
                Ok(_) => drop(self.capsules.drain(..self.capsules.len() - unread.len())),
                Err(CapsuleError::UnexpectedEnd | CapsuleError::VarInt(_)) => return Ok(()),
                Err(_) => return Err(refusal("it sent a malformed capsule")),
            }
        }
    }

    /// Says whether all of it has come. It goes byte by byte, so as to take nothing of a message.
    fn read_preamble(&mut self, quic: &mut Connection, id: StreamId) -> Result<bool, CloseReason> {
        loop {
            let (had, mut unread) = (self.preamble.len(), &self.preamble[..]);
            if let Ok(kind) = Frame::decode(&mut unread)
                && let Ok(session) = VarInt::decode(&mut unread)
            {
                let ours = kind == Frame::WEBTRANSPORT && session == SESSION.into();
                return if ours {
                    Ok(true)
                } else {
                    Err(refusal("its stream is not the session's"))
                };
            }
            read(quic, id, 1, |byte| self.preamble.extend(byte))?;
            if self.preamble.len() == had {
                return Ok(false);
            }
        }
    }
}

fn refusal(why: &str) -> CloseReason {
    CloseReason::Other(format!("not a WebTransport client: {why}"))
}

/// Hands over what has arrived, up to a limit. It fails if the stream has ended after that.
fn read(
    quic: &mut Connection,
    stream: StreamId,
    mut most_bytes: usize,
    mut take: impl FnMut(&[u8]),
) -> Result<(), CloseReason> {
    let mut stream = quic.recv_stream(stream);
    let mut chunks = stream.read(true).map_err(|_| CloseReason::StreamEnded)?;
    let mut outcome = Ok(());
    while most_bytes > 0 && outcome.is_ok() {
        match chunks.next(most_bytes) {
            Ok(Some(chunk)) => {
                most_bytes -= chunk.bytes.len();
                take(&chunk.bytes);
            }
            Err(ReadError::Blocked) => break,
            Ok(None) | Err(ReadError::Reset(_)) => outcome = Err(CloseReason::StreamEnded),
        }
    }
    // A server transmits after reading in any case.
    let _ = chunks.finalize();
    outcome
}
