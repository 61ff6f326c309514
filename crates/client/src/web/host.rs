//! What the browser supplies: the functions of `socket.js`, which take only numbers and bytes.

/// The bits of [`Host::abilities`].
pub const HAS_WEB_TRANSPORT: u32 = 1;
pub const HAS_WEBSOCKET: u32 = 2;
pub const PENALISES_FAILED_HANDSHAKES: u32 = 4;

/// Links to `socket.js`. Each method calls the function of the same name there, which describes it.
#[allow(missing_docs)]
pub trait Host: Sync {
    fn now_ms(&self) -> f64;
    fn random(&self) -> f64;
    fn abilities(&self) -> u32;
    fn is_url(&self, url: &str) -> bool;
    fn open(&self, kind: u32, url: &str, certificate_hash: &[u8]) -> u32;
    fn state(&self, socket: u32) -> u32;
    fn peek(&self, socket: u32, channel: u32) -> i32;
    fn take(&self, socket: u32, channel: u32, into: &mut [u8]);
    fn send(&self, socket: u32, channel: u32, bytes: &[u8]);
    fn close(&self, socket: u32, code: u32);
}

pub fn now_us(host: &dyn Host) -> u64 {
    (host.now_ms() * 1000.0) as u64
}
