//! Answers a browser's reachability probe, which is a STUN request on the QUIC port.
//!
//! Chromium delays a page's handshakes for each one that has failed, so a page cannot detect the
//! end of an outage by reconnecting. The only other UDP that it can send is WebRTC's STUN (RFC
//! 8489). The gateway is not a STUN server: it refuses every request, and the refusal shows the
//! page that the gateway is reachable.

const HEADER_BYTES: usize = 20;
const MAGIC_COOKIE: [u8; 4] = [0x21, 0x12, 0xa4, 0x42];
const BINDING: u8 = 1;
const ALLOCATE: u8 = 3;
/// An ERROR-CODE attribute of four bytes, which says 403 and gives no reason.
const FORBIDDEN: [u8; 8] = [0, 9, 0, 4, 0, 0, 4, 3];

/// The error response, if `packet` is a STUN request. It has 28 bytes for a request of 20 or more,
/// well within QUIC's threefold limit on amplification. A response is never answered, so two
/// servers cannot be made to loop.
pub(super) fn answer(packet: &[u8]) -> Option<Vec<u8>> {
    let (header, attributes) = packet.split_first_chunk::<HEADER_BYTES>()?;
    let [0, method @ (BINDING | ALLOCATE), high, low, ref transaction @ ..] = *header else {
        return None;
    };
    let is_whole = usize::from(u16::from_be_bytes([high, low])) == attributes.len();
    let error_response = [1, 0x10 | method, 0, FORBIDDEN.len() as u8];
    (is_whole && transaction.starts_with(&MAGIC_COOKIE))
        .then(|| [&error_response[..], transaction, &FORBIDDEN].concat())
}
