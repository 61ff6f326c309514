//! Decides when a client that needs a connection starts another handshake.
//!
//! Gateways that have not been tried are dialled in quick succession, since the first may be dead. One
//! that already has a handshake, or has answered one, is most likely busy, and is given time.

use zoneweave::Rng;
use zoneweave_wire::DisconnectReason;

use crate::transport::{ConnectionHandle, Transport};
use crate::{MS, SECOND};

const MIN_BACKOFF_US: u64 = 250 * MS;
const MAX_BACKOFF_US: u64 = 3 * SECOND;
/// The most gateways that are waited for at once.
const MAX_RACING: usize = 3;

/// How long to wait before dialling again while handshakes are under way. Each wait is stretched at
/// random, up to double.
#[derive(Clone, Copy)]
pub struct DialDelays {
    other_gateway_us: u64,
    /// Dialling the same address again is worth a try, since a load balancer may pick another
    /// process.
    same_gateway_us: u64,
}

impl DialDelays {
    /// Slow, so that retries do not make a login storm worse.
    pub const LOGIN: DialDelays =
        DialDelays { other_gateway_us: 500 * MS, same_gateway_us: 4 * SECOND };
    /// Quick, because the player is standing still until the client has reconnected.
    pub const RESUME: DialDelays =
        DialDelays { other_gateway_us: 250 * MS, same_gateway_us: SECOND };
}

pub struct Handshakes {
    /// Oldest first.
    pending: Vec<ConnectionHandle>,
    /// How many handshakes were started since a connection last worked.
    started: usize,
    /// When the last handshake was started, and the random stretch of the wait after it, in
    /// 1,000ths.
    last: Option<(u64, u64)>,
    not_before_us: u64,
    backoff_us: u64,
    rng: Rng,
}

impl Handshakes {
    pub fn new(rng: Rng) -> Handshakes {
        let (pending, backoff_us) = (Vec::new(), MIN_BACKOFF_US);
        Handshakes { pending, started: 0, last: None, not_before_us: 0, backoff_us, rng }
    }

    /// Has the next handshake start at a random time within `spread_ms`, since many clients are
    /// told to move at once.
    pub fn restart_within(&mut self, now_us: u64, spread_ms: u32) {
        (self.last, self.not_before_us) =
            (None, now_us + u64::from(self.rng.below(spread_ms)) * MS);
    }

    /// Starts a handshake if one is due.
    pub fn dial_if_due(&mut self, now_us: u64, delays: DialDelays, transport: &mut dyn Transport) {
        let (racing, untried) =
            (transport.gateways().clamp(1, MAX_RACING), self.has_untried(transport));
        let wait_us = match self.pending.len() {
            0 => 0,
            _ if self.is_answered(transport) => 2 * delays.same_gateway_us,
            pending if untried || pending < racing => delays.other_gateway_us,
            _ => delays.same_gateway_us,
        };
        let wait_us = wait_us.max(self.backoff_us);
        let due_us = self.last.map_or(0, |(at_us, stretch)| at_us + wait_us * stretch / 1000);
        if now_us < due_us.max(self.not_before_us) {
            return;
        }
        // The oldest handshake is kept, since at a busy gateway it is the nearest to being served.
        if self.pending.len() > racing {
            transport.close(self.pending.remove(1), DisconnectReason::Moved);
        }
        if !untried {
            self.backoff_us = (self.backoff_us * 3 / 2).min(MAX_BACKOFF_US);
        }
        self.pending.push(transport.dial());
        self.started += 1;
        self.last = Some((now_us, 1000 + u64::from(self.rng.below(1000))));
    }

    /// Whether some gateway has not been dialled since a connection last worked.
    pub fn has_untried(&self, transport: &dyn Transport) -> bool {
        self.started < transport.gateways().max(1)
    }

    /// Whether a gateway has answered a handshake that is under way.
    pub fn is_answered(&self, transport: &dyn Transport) -> bool {
        self.pending.iter().any(|connection| transport.is_answered(*connection))
    }

    /// Forgets a handshake that is done or has failed, and says whether it was under way.
    pub fn take(&mut self, connection: ConnectionHandle) -> bool {
        self.pending.extract_if(.., |other| *other == connection).count() > 0
    }

    /// Closes all handshakes that are under way.
    pub fn abandon(&mut self, transport: &mut dyn Transport) {
        for connection in self.pending.drain(..) {
            transport.close(connection, DisconnectReason::Moved);
        }
    }

    /// No connection is needed, so the next search starts afresh.
    pub fn reset(&mut self, transport: &mut dyn Transport) {
        self.abandon(transport);
        (self.started, self.backoff_us) = (0, MIN_BACKOFF_US);
    }
}
