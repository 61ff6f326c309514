//! Answers a browser that asks whether the gateway can be reached.
//!
//! Chromium delays a page's handshakes for each one that failed, so a page cannot find the end of an
//! outage by trying. The only other UDP that it can send is WebRTC's STUN (RFC 8489). The gateway is
//! no STUN server: it refuses every request, and the refusal is all that the page needs.

const HEADER_BYTES: usize = 20;
const MAGIC_COOKIE: [u8; 4] = [0x21, 0x12, 0xa4, 0x42];
const BINDING: u8 = 1;
const ALLOCATE: u8 = 3;
/// An ERROR-CODE attribute of four bytes, which says 403 and gives no reason.
const FORBIDDEN: [u8; 8] = [0, 9, 0, 4, 0, 0, 4, 3];

/// The answer, if this is a STUN request. At 28 bytes for 20 or more, it is well within the
/// threefold that QUIC may send to a forged address. An answer is never answered.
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
