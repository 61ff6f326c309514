//! All that a browser can send inside QUIC, into the gateway's end of a session.
//!
//! Each piece of the input is one arrival. Its first byte, modulo 8, says where the rest goes: 0 is the
//! request's stream, 1 the stream of messages, 2 to 5 the one-way streams, such as that of the settings,
//! 6 a datagram, and 7 ends the stream that the next byte names.

#![no_main]

use std::collections::VecDeque;

use bytes::Bytes;
use zoneweave_fuzz::pieces;
use zoneweave_quic::MAX_CLIENT_MESSAGE_BYTES;
use zoneweave_quic::streams::{Chunk, End, MessageReader, Session, Streams};

const REQUEST: usize = 0;
const MESSAGES: usize = 1;
const CLIENT_STREAMS: usize = 6;
const DATAGRAM: usize = 6;
/// The server's own one-way stream.
const CONTROL: usize = CLIENT_STREAMS;

/// Stands in for QUIC.
struct Peer {
    /// The most that one read gives.
    chunk_bytes: usize,
    unread: [VecDeque<u8>; CLIENT_STREAMS],
    ended: [bool; CLIENT_STREAMS],
    two_way: std::ops::Range<usize>,
    one_way: std::ops::Range<usize>,
}

impl Streams for Peer {
    type Id = usize;

    fn accept_one_way(&mut self) -> Option<usize> {
        self.one_way.next()
    }

    fn accept_two_way(&mut self) -> Option<usize> {
        self.two_way.next()
    }

    fn open_one_way(&mut self) -> Option<usize> {
        Some(CONTROL)
    }

    fn read(&mut self, stream: usize, max_bytes: usize) -> Chunk {
        let unread = &mut self.unread[stream];
        match unread.len().min(max_bytes).min(self.chunk_bytes) {
            0 if self.ended[stream] => Err(End::StreamEnded),
            0 => Ok(None),
            count => Ok(Some(unread.drain(..count).collect())),
        }
    }

    fn write(&mut self, stream: usize, bytes: &[u8]) -> usize {
        assert!([CONTROL, REQUEST].contains(&stream));
        bytes.len()
    }
}

/// What the gateway is given.
#[derive(Debug, Default, PartialEq)]
struct Outcome {
    messages: Vec<Bytes>,
    datagrams: Vec<Bytes>,
    end: Option<End>,
}

fn play(input: &[u8], chunk_bytes: usize) -> Outcome {
    let mut peer = Peer {
        chunk_bytes,
        unread: Default::default(),
        ended: Default::default(),
        two_way: REQUEST..MESSAGES + 1,
        one_way: MESSAGES + 1..CLIENT_STREAMS,
    };
    let (mut session, mut reader) = (Session::default(), MessageReader::default());
    let mut outcome = Outcome::default();
    let mut arrive = |(place, bytes): (&u8, &[u8])| {
        match (usize::from(place % 8), bytes) {
            (stream @ ..CLIENT_STREAMS, _) if peer.ended[stream] => {}
            (stream @ ..CLIENT_STREAMS, _) => peer.unread[stream].extend(bytes),
            (DATAGRAM, _) => {
                if let Some(payload) = session.unwrap(Bytes::copy_from_slice(bytes)) {
                    assert!(bytes.ends_with(&payload) && payload.len() < bytes.len());
                    assert_eq!(session.unwrap(session.wrap(&payload)).as_ref(), Some(&payload));
                    outcome.datagrams.push(payload);
                }
            }
            (_, [stream, ..]) => peer.ended[usize::from(*stream) % CLIENT_STREAMS] = true,
            (_, []) => {}
        }
        let messages = session.advance(&mut peer)?;
        // Bytes left unread would use up the connection's window, and stall it for good.
        assert!(
            (0..CLIENT_STREAMS).all(|stream| stream == MESSAGES || peer.unread[stream].is_empty())
        );
        let Some(stream) = messages else { return Ok(()) };
        assert_eq!(stream, MESSAGES);
        while let Some(message) =
            reader.read(MAX_CLIENT_MESSAGE_BYTES, |max| peer.read(stream, max))?
        {
            assert!(message.len() <= MAX_CLIENT_MESSAGE_BYTES);
            outcome.messages.push(message);
        }
        Ok(())
    };
    outcome.end = pieces(input).filter_map(<[u8]>::split_first).try_for_each(&mut arrive).err();
    outcome
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    // QUIC may cut a stream anywhere.
    assert_eq!(play(input, usize::MAX), play(input, 1));
});
