//! Owns one of `socket.js`'s sockets.

use zoneweave_wire::DisconnectReason;

use super::Host;

const OPENED: u32 = 1;
const ENDED: u32 = 2;
const CODE_SHIFT: u32 = 2;

#[derive(Clone, Copy)]
pub enum Kind {
    WebTransport = 0,
    WebSocket = 1,
    /// It carries nothing, and counts as opened if the gateway has answered.
    StunCheck = 2,
}

#[derive(Clone, Copy)]
pub enum Channel {
    Datagrams = 0,
    Stream = 1,
}

pub struct Socket {
    host: &'static dyn Host,
    id: u32,
}

impl Socket {
    pub fn open(host: &'static dyn Host, kind: Kind, url: &str, certificate_hash: &[u8]) -> Socket {
        Socket { host, id: host.open(kind as u32, url, certificate_hash) }
    }

    pub fn opened(&self) -> bool {
        self.host.state(self.id) & OPENED != 0
    }

    pub fn ended(&self) -> bool {
        self.host.state(self.id) & ENDED != 0
    }

    /// What the gateway closed it with, if it did.
    pub fn code(&self) -> Option<u32> {
        // The shift keeps the sign, and with it the two reserved codes at the top of the range.
        let code = self.host.state(self.id).cast_signed() >> CODE_SHIFT;
        (code != 0).then_some(code.cast_unsigned())
    }

    pub fn take(&self, channel: Channel) -> Option<Vec<u8>> {
        let mut bytes = vec![0; usize::try_from(self.host.peek(self.id, channel as u32)).ok()?];
        self.host.take(self.id, channel as u32, &mut bytes);
        Some(bytes)
    }

    pub fn send(&self, channel: Channel, bytes: &[u8]) {
        self.host.send(self.id, channel as u32, bytes);
    }

    /// Only the first close counts.
    pub fn close(&self, code: u32) {
        self.host.close(self.id, code);
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        self.close(DisconnectReason::Moved.code());
    }
}
