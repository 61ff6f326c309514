//! WebTransport, for browsers: as much HTTP/3 as it takes to carry one session on a connection.
//!
//! The client's first two-way stream carries its request, for any path, and later the session's
//! close. The second carries the messages. Its one-way streams carry HTTP/3 settings, which the
//! server does not need, so they are read and discarded.

use bytes::Bytes;
use web_transport_proto::{Capsule, ConnectResponse, Frame, Settings, VarInt};

use super::request::{Header, RequestReader};
use super::{Chunk, End};

/// A session's id is that of its request's stream, which is always the first.
const SESSION: u8 = 0;

/// The streams of one connection, at the server.
pub trait Streams {
    /// Names a stream.
    type Id: Copy;

    /// The next one-way stream that the client has opened.
    fn accept_one_way(&mut self) -> Option<Self::Id>;
    /// The next two-way stream that the client has opened.
    fn accept_two_way(&mut self) -> Option<Self::Id>;
    /// `None` while the client allows no more.
    fn open_one_way(&mut self) -> Option<Self::Id>;
    /// Takes up to `max_bytes` of what has arrived.
    fn read(&mut self, stream: Self::Id, max_bytes: usize) -> Chunk;
    /// Says how many of the bytes flow control let through.
    fn write(&mut self, stream: Self::Id, bytes: &[u8]) -> usize;
}

/// The server's end of a session.
pub struct Session<Id> {
    one_way: Vec<Id>,
    control: Option<Id>,
    unsent_settings: Vec<u8>,
    request: Option<Id>,
    request_reader: RequestReader,
    unsent_response: Vec<u8>,
    messages: Option<Id>,
    /// The start of the stream of messages, which names the session. `None` once it has been read.
    preamble: Option<Header>,
    ended: bool,
}

impl<Id> Default for Session<Id> {
    fn default() -> Self {
        let (mut unsent_settings, mut unsent_response) = (Vec::new(), Vec::new());
        let mut settings = Settings::default();
        settings.enable_webtransport(1);
        settings.encode(&mut unsent_settings);
        ConnectResponse::OK.encode(&mut unsent_response).expect("a constant response is valid");
        Session {
            one_way: Vec::new(),
            control: None,
            unsent_settings,
            request: None,
            request_reader: RequestReader::default(),
            unsent_response,
            messages: None,
            preamble: Some(Header::default()),
            ended: false,
        }
    }
}

impl<Id: Copy> Session<Id> {
    /// Reads and answers all that it can. Call it whenever a stream has opened, or has become
    /// readable or writable. It gives the stream of messages once that has begun.
    pub fn advance(&mut self, streams: &mut impl Streams<Id = Id>) -> Result<Option<Id>, End> {
        self.control = self.control.or_else(|| streams.open_one_way());
        if let Some(control) = self.control {
            send(streams, control, &mut self.unsent_settings);
        }
        self.one_way.extend(std::iter::from_fn(|| streams.accept_one_way()));
        self.one_way.retain(|stream| drain(streams, *stream, |_| Ok(())).is_ok());

        self.request = self.request.or_else(|| streams.accept_two_way());
        let Some(request) = self.request.filter(|_| !self.ended) else { return Ok(None) };
        drain(streams, request, |bytes| self.request_reader.handle_bytes(bytes))
            .inspect_err(|_| self.ended = true)?;
        if self.request_reader.is_requested() {
            send(streams, request, &mut self.unsent_response);
        }
        if self.is_accepted() { self.read_preamble(streams) } else { Ok(None) }
    }

    /// Wraps a payload in a datagram of this session.
    pub fn wrap(&self, payload: &[u8]) -> Bytes {
        [&[SESSION], payload].concat().into()
    }

    /// The payload of a datagram, if it is this session's.
    pub fn unwrap(&self, mut datagram: Bytes) -> Option<Bytes> {
        let session = VarInt::decode(&mut datagram).ok()?;
        (self.is_accepted() && session == SESSION.into()).then_some(datagram)
    }

    /// The stream on which to tell the client of a close, and the last bytes to write on it. `None`
    /// if there is no session to close.
    pub fn close_frame(&self, code: u32) -> Option<(Id, Vec<u8>)> {
        let request = self.request.filter(|_| self.is_accepted() && !self.ended)?;
        let (mut capsule, mut frame) = (Vec::new(), Vec::new());
        Capsule::CloseWebTransportSession { code, reason: String::new() }.encode(&mut capsule);
        Frame::DATA.encode(&mut frame);
        VarInt::from_u32(capsule.len() as u32).encode(&mut frame);
        frame.extend(capsule);
        Some((request, frame))
    }

    fn is_accepted(&self) -> bool {
        self.unsent_response.is_empty()
    }

    /// Reads the header of the message stream. It reads byte by byte, so as not to consume any of
    /// the first message.
    fn read_preamble(&mut self, streams: &mut impl Streams<Id = Id>) -> Result<Option<Id>, End> {
        self.messages = self.messages.or_else(|| streams.accept_two_way());
        let Some(stream) = self.messages else { return Ok(None) };
        while let Some(preamble) = &mut self.preamble {
            let Some(&[byte]) = streams.read(stream, 1)?.as_deref() else { return Ok(None) };
            match preamble.push(byte) {
                Some(pair) if pair == (Frame::WEBTRANSPORT.0, SESSION.into()) => {
                    self.preamble = None;
                }
                Some(_) => return Err(End::NotWebTransport("its stream is not the session's")),
                None => {}
            }
        }
        Ok(Some(stream))
    }
}

fn send<S: Streams>(streams: &mut S, stream: S::Id, unsent: &mut Vec<u8>) {
    if !unsent.is_empty() {
        let sent_bytes = streams.write(stream, unsent);
        *unsent = unsent.split_off(sent_bytes);
    }
}

/// Passes everything that has arrived to `take`. It then fails if the stream has ended.
fn drain<S: Streams>(
    streams: &mut S,
    stream: S::Id,
    mut take: impl FnMut(&[u8]) -> Result<(), End>,
) -> Result<(), End> {
    while let Some(chunk) = streams.read(stream, usize::MAX)? {
        take(&chunk)?;
    }
    Ok(())
}
